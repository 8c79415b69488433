"""Names followed by subscripts, arguments or components."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import assignment, build, calls, expressions, pointers, text, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.subscripts import Axis
from psyclone_opencl.kernels.unit import Index
from psyclone_opencl.kernels.values import Character, Dim, Structure, Value
from psyclone_opencl.source.syntax import items, rule_of, word

#: What one subscript adds to the shape, and the position that it picks, given its own.
_Subscript = tuple[Dim | None, Callable[[Expr], Expr]]


def reference(frame: Frame, node: Any) -> Value:
    if rule_of(node) == "Data_Ref":
        value = expressions.evaluate(frame, node.items[0])
        for part in node.items[1:]:
            value = _member(frame, value, part)
        return value
    head, arguments = node.items[0], items(node.items[1])
    if rule_of(head) == "Procedure_Designator":
        owner = expressions.evaluate(frame, head.items[0])
        return calls.result_of(head, calls.bound(frame, owner, word(head.items[2]), arguments))
    found = calls.meaning(frame, word(head))
    if isinstance(found, Value):
        return subscripted(frame, pointers.current(found), arguments, word(head))
    return calls.result_of(head, calls.call(frame, word(head), found, arguments))


def _member(frame: Frame, owner: Value, part: Any) -> Value:
    name, subscripts = (part, None) if rule_of(part) == "Name" else part.items
    if not isinstance(owner.type, Structure):
        raise Invalid(f"'{name}' is not a component of {values.type_name(owner.type)}")
    if word(name) in owner.type.bindings:
        return calls.result_of(name, calls.bound(frame, owner, word(name), items(subscripts)))

    def select(record: Value) -> Value:
        value = values.component(record, word(name))
        return subscripted(frame, value, items(subscripts), word(name)) if subscripts else value

    if not owner.dims:
        return select(owner)
    with frame.unit.capture():
        first = select(owner.element((build.ZERO,) * len(owner.dims)))
    if first.dims:
        raise Invalid(f"'{name}' is an array inside an array")
    dims = owner.rebased().dims
    return Value(first.type, lambda at: select(owner.element(at)).at(()), dims, owner.storage)


def subscripted(frame: Frame, array: Value, nodes: Sequence[Any], name: str) -> Value:
    """An element or section."""
    is_range = len(nodes) == 1 and rule_of(nodes[0]) == "Subscript_Triplet"
    if isinstance(array.type, Character) and not array.dims and is_range:
        return text.substring(frame, array, nodes[0])
    if len(nodes) != len(array.dims):
        raise Invalid(f"'{name}' has rank {len(array.dims)} but {len(nodes)} subscripts")
    given = [
        None if rule_of(node) == "Subscript_Triplet" else expressions.evaluate(frame, node)
        for node in nodes
    ]
    if any(value and not value.intrinsic.is_integer for value in given):
        raise Invalid(f"a subscript of '{name}' is not an integer")
    axes = [Axis(frame, name, number, dim) for number, dim in enumerate(array.dims, 1)]
    if all(value and not value.dims for value in given):
        index = tuple(x.checked(x.position(v.expr)) for v, x in zip(given, axes, strict=True) if v)
        if not isinstance(array.type, Type):
            index = tuple(map(frame.unit.freeze, index))
        return replace(array.element(index), origin=(array, index))
    subscripts = [
        _picked(frame, value, axis) if value else _triplet(frame, node, axis)
        for value, node, axis in zip(given, nodes, axes, strict=True)
    ]
    section = _section(array, subscripts)
    complete = all(str(node) == ":" for node in nodes)
    return replace(section, whole=array.whole) if complete else section


def _section(array: Value, subscripts: Sequence[_Subscript]) -> Value:
    def place(index: Index) -> Index:
        remaining = iter(index)
        return tuple(pick(next(remaining) if dim else build.ZERO) for dim, pick in subscripts)

    return array.view([dim for dim, _ in subscripts if dim], place)


def _picked(frame: Frame, subscript: Value, axis: Axis) -> _Subscript:
    """A scalar or vector subscript."""
    if len(subscript.dims) > 1:
        raise Invalid("a vector subscript must have rank 1")
    if not subscript.dims:
        position = axis.checked(frame.unit.freeze(axis.position(subscript.expr)))
        return None, lambda _: position
    vector = assignment.snapshot(frame.unit, replace(subscript, storage=None), "picks")
    return vector.rebased().dims[0], lambda k: axis.checked(axis.position(vector.at((k,))))


def _triplet(frame: Frame, node: Any, axis: Axis) -> _Subscript:
    dim = axis.dim
    if not any(node.items):
        return replace(dim, lower=build.ONE), lambda k: k
    start, stop, step = [
        default if part is None else expressions.index(frame, part)
        for part, default in zip(node.items, (dim.lower, dim.upper, build.ONE), strict=True)
    ]
    if step == build.ZERO:
        raise Invalid("a section has a stride of zero")
    extent = frame.unit.freeze(build.trips(start, stop, step), "extent")
    first, stride = frame.unit.freeze(axis.position(start), "first"), frame.unit.freeze(step)
    axis.check_section(first, stride, extent)
    return dim.part(extent), lambda k: build.add(first, build.multiply(stride, k))
