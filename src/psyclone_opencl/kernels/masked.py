"""WHERE and FORALL, whose masks and right sides are complete before anything is stored."""

from collections.abc import Callable
from typing import Any

from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.kernels import (
    assignment,
    build,
    calls,
    expressions,
    loops,
    statements,
    values,
)
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Dims, Value
from psyclone_opencl.source.syntax import rule_of


def execute(frame: Frame, node: Any, mask: Value | None = None) -> None:
    kind = rule_of(node)
    if kind == "Assignment_Stmt":
        target = expressions.evaluate(frame, node.items[0])
        calls.assign(frame, target, expressions.evaluate(frame, node.items[2]), mask)
    elif kind == "Where_Stmt":
        _where(frame, [(node, [node.items[1]])], mask)
    elif kind == "Where_Construct":
        headings = ("Where_Construct_Stmt", "Masked_Elsewhere_Stmt", "Elsewhere_Stmt")
        _where(frame, list(statements.sections(node, *headings)), mask)
    elif kind == "Forall_Stmt":
        _forall(frame, node.items[0], [node.items[1]])
    else:
        _forall(frame, node.content[0].items[1], node.content[1:-1])


def _where(frame: Frame, parts: list[tuple[Any, list[Any]]], pending: Value | None) -> None:
    unit = frame.unit
    for head, body in parts:
        control = pending
        if rule_of(head) != "Elsewhere_Stmt":
            unit.location = frame.scope.file.locate(head)
            control = _held(unit, expressions.evaluate(frame, head.items[0]), pending)
            pending = _without(pending, control)
        for node in body:
            with unit.statement(frame.scope.file.locate(node)):
                execute(frame, node, control)


def _held(unit: Unit, test: Value, within: Value | None) -> Value:
    """A stored mask. `test` is evaluated only where `within` holds."""
    if test.type is not Type.BOOL or not test.dims:
        raise Invalid("a mask should be a logical array")
    if within is None:
        return assignment.stored(unit, test, "mask")
    dims = values.conforming([test, within])
    mask = assignment.stored(unit, Value(Type.BOOL, lambda _: build.FALSE, dims), "mask")
    assignment.store(unit, mask, test, within)
    return mask


def _without(pending: Value | None, taken: Value) -> Value:
    def at(index: Index) -> Any:
        left = pending.at(index) if pending else build.TRUE
        return build.logical("&&", left, build.invert(taken.at(index)))

    return Value(Type.BOOL, at, taken.dims)


def _forall(frame: Frame, header: Any, body: list[Any]) -> None:
    unit, (dims, at) = frame.unit, loops.index_space(frame, header)
    mask = None
    if header.items[1] is not None:
        mask = _held(unit, _spread(unit, dims, at, header.items[1]), None)
    for node in body:
        with unit.statement(frame.scope.file.locate(node)):
            if rule_of(node) != "Assignment_Stmt":
                raise Unsupported("FORALL may hold only assignments here", "use DO loops")
            target, source = (_spread(unit, dims, at, node.items[side]) for side in (0, 2))
            inner = len(target.dims) - len(dims)
            if len(source.dims) < len(target.dims):
                source = _repeated(source, target.dims, inner)
            calls.assign(frame, target, source, mask and _repeated(mask, target.dims, inner))


def _repeated(value: Value, dims: Dims, inner: int) -> Value:
    return value.view(dims, lambda index: index[inner:])


def _spread(unit: Unit, space: Dims, at: Callable[[Index], Frame], node: Any) -> Value:
    """An expression over a whole index space, as an array with the space's dimensions last."""
    with unit.capture():
        sample = expressions.evaluate(at(tuple(unit.scalar("k", Type.I32) for _ in space)), node)
    if values.sizes(sample.dims) is None:
        raise Unsupported("a section inside FORALL must have a constant size", "use DO loops")
    rank = len(sample.dims)

    def element(index: Index) -> Any:
        return expressions.evaluate(at(index[rank:]), node).at(index[:rank])

    return Value(sample.type, element, sample.rebased().dims + space, sample.storage)
