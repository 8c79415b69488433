"""Every form of DO."""

from collections.abc import Callable, Sequence
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.kernels import assignment, build, expressions, statements, values
from psyclone_opencl.kernels.flow import Flow
from psyclone_opencl.kernels.frames import Binding, Frame
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index
from psyclone_opencl.kernels.values import Dim, Dims
from psyclone_opencl.source.syntax import items, rule_of, word


def loop(frame: Frame, flow: Flow, node: Any) -> None:
    _loop(frame, flow, node.content, statements.construct_name(node))


def _loop(frame: Frame, flow: Flow, content: Sequence[Any], name: str | None) -> None:
    control = content[0].items[-1]
    condition, counter, _, concurrent = control.items if control else (None,) * 4
    with flow.construct(name, is_loop=True) as construct:

        def body(inner: Frame) -> None:
            assert construct.cycle
            with construct.cycle.region(frame.unit):
                _body(inner, flow, content[1:])

        if counter:
            _counted(frame, counter, body)
        elif concurrent:
            _concurrent(frame, concurrent, body)
        else:
            with frame.unit.repeated() as code:
                if condition is not None:
                    with frame.unit.guarded(build.invert(expressions.condition(frame, condition))):
                        construct.exit.jump(frame.unit)
                body(frame)
            frame.unit.code.append(ir.Loop(tuple(code)))


def _body(frame: Frame, flow: Flow, nodes: Sequence[Any]) -> None:
    """fparser leaves a DO that shares its last statement with an outer one among its siblings."""
    shared = next((n for n, node in enumerate(nodes) if rule_of(node) == "Label_Do_Stmt"), None)
    statements.sequence(frame, flow, nodes[:shared])
    if shared is not None:
        with frame.unit.statement(frame.scope.file.locate(nodes[shared])):
            _loop(frame, flow, nodes[shared:], None)


def _limits(frame: Frame, nodes: Sequence[Any]) -> list[ir.Expr]:
    limits = [expressions.integer(frame, node) for node in nodes if node is not None]
    if build.known((*limits, build.ONE)[2]) == 0:
        raise Invalid("a loop has a step of zero")
    return [*limits, build.ONE][:3]


def _counted(frame: Frame, counter: Any, body: Callable[[Frame], None]) -> None:
    variable = expressions.named(frame, counter[0])
    assignment.writable(variable)
    var = variable.expr
    if not var.type.is_integer:
        raise Unsupported(f"the DO variable '{counter[0]}' is not an integer", "count in integers")
    start, stop, step = _limits(frame, counter[1])
    if not isinstance(var, ir.Var):
        raise Unsupported(
            f"the DO variable '{counter[0]}' stands for an array element or a pointer's target",
            "count in a local",
        )
    with frame.unit.counted(var, start, stop, step):
        body(frame)


def index_space(frame: Frame, header: Any) -> tuple[Dims, Callable[[Index], Frame]]:
    """The shape of a FORALL or DO CONCURRENT, and a frame with its indices at any position."""
    unit, dims, counters = frame.unit, [], []
    for name, *nodes in (triplet.items for triplet in items(header.items[0])):
        start, stop, step = (build.cast(limit, ir.Type.I32) for limit in _limits(frame, nodes))
        dims.append(Dim(unit.freeze(build.trips(start, stop, step), "extent")))
        type = expressions.counter_type(frame, word(name))
        counters.append((word(name), type, unit.freeze(start), unit.freeze(step)))

    def at(index: Index) -> Frame:
        names: dict[str, Binding] = {
            name: values.scalar(build.cast(build.add(start, build.multiply(step, k)), type))
            for (name, type, start, step), k in zip(counters, index, strict=True)
        }
        return frame.with_names(names)

    return tuple(dims), at


def _concurrent(frame: Frame, header: Any, body: Callable[[Frame], None]) -> None:
    dims, at = index_space(frame, header)

    def visit(index: Index) -> None:
        inner, mask = at(index), header.items[1]
        with frame.unit.guarded(expressions.condition(inner, mask) if mask else build.TRUE):
            body(inner)

    frame.unit.loops([dim.extent for dim in dims], visit)
