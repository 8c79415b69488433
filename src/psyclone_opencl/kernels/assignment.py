"""Assignment of scalars, arrays and structures. The right side is complete before any store."""

import math
from collections.abc import Iterable
from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import build, declarations, layout, problems, values
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit, referenced
from psyclone_opencl.kernels.values import Value


def writable(target: Value) -> None:
    if target.storage is None:
        raise Invalid("something that is not a variable is written")
    target.storage.write()


def assign(unit: Unit, target: Value, source: Value, mask: Value | None = None) -> None:
    writable(target)
    if target.dims:
        source = values.broadcast(unit, source)
        shape = values.conforming([target, source, *([mask] if mask else [])])
        target = replace(target, dims=shape)
    source = declarations.converted(source, target.type, target.dims)
    if isinstance(target.type, values.Character) and not target.dims:
        target = values.characters(target)
        source = replace(values.characters(source), dims=target.dims)
    if not isinstance(target.type, ir.Type):
        source = stored(unit, source, "t", mask)
    elif target.dims:
        with unit.capture() as direct:
            overlaps = store(unit, target, source, mask)
        if not overlaps:
            unit.code.extend(direct)
            return
        source = stored(unit, source, "t", mask)
    store(unit, target, source, mask)


def stored(unit: Unit, value: Value, hint: str, mask: Value | None = None) -> Value:
    """A private copy, which later assignments leave alone."""
    copy = layout.allocate(unit, hint, value.type, value.dims)
    store(unit, copy, value, mask)
    return copy


def store(unit: Unit, target: Value, source: Value, mask: Value | None = None) -> bool:
    """Copy element by element. Says whether an element depends on another of the target."""
    overlaps = False

    def visit(index: Index) -> None:
        nonlocal overlaps
        with unit.guarded(mask.at(index) if mask else build.TRUE):
            if not isinstance(target.type, ir.Type):
                _store_parts(unit, target.element(index), source.element(index))
                return
            value, place = source.at(index), target.at(index)
            if isinstance(place, ir.Element) and target.dims:
                _check_subscript(place)
            overlaps |= bool(target.dims) and _reads_others([*unit.code, value], place)
            unit.assign(place, value)

    unit.each(target.extents, visit)
    return overlaps


def _store_parts(unit: Unit, target: Value, source: Value) -> None:
    for (_, place), (_, value) in zip(values.parts(target), values.parts(source), strict=False):
        store(unit, place, value)


def _check_subscript(place: ir.Element) -> None:
    if place.array in referenced([place.offset]):
        raise Unsupported("the subscripts of an array assignment depend on the array assigned")


def _reads_others(code: Iterable[ir.Node], place: ir.Expr) -> bool:
    if isinstance(place, ir.Select):  # A pointer, which may be any part of its targets.
        return not referenced(code).keys().isdisjoint(_arrays(place))
    name = getattr(place, "array", None)
    return any(
        node.name == name if isinstance(node, ir.Address) else node.array == name and node != place
        for node in walk(code)
        if isinstance(node, ir.Address | ir.Element | ir.Point)
    )


def _arrays(place: ir.Expr) -> set[str]:
    if isinstance(place, ir.Select):
        return _arrays(place.if_true) | _arrays(place.if_false)
    return {place.array} if isinstance(place, ir.Element | ir.Point) else set()


def snapshot(unit: Unit, value: Value, hint: str) -> Value:
    """What a dummy or associate name refers to: the same variable, or an expression's value now."""
    if value.dims or not isinstance(value.type, ir.Type):
        if value.storage or _is_on_host(value) or _is_constant(unit, value):
            return value
        return replace(stored(unit, value, hint), storage=None)
    node = value.expr
    if value.storage is None:
        return values.scalar(unit.freeze(node, hint))
    place = _pinned(unit, node)
    return replace(value, at=lambda _: place)


def _pinned(unit: Unit, place: ir.Expr) -> ir.Expr:
    """The same place, whatever happens to the variables in its subscripts."""
    match place:
        case ir.Element():
            column = tuple(map(unit.freeze, place.column))
            return replace(place, offset=unit.freeze(place.offset), column=column)
        case ir.Point():
            layer = place.layer and unit.freeze(place.layer)
            return replace(place, i=unit.freeze(place.i), j=unit.freeze(place.j), layer=layer)
        case ir.Select(condition, first, second, type):
            return ir.Select(
                unit.freeze(condition), _pinned(unit, first), _pinned(unit, second), type
            )
    return place


def _is_on_host(value: Value) -> bool:
    """Whether it is text that is made of module data alone, and so cannot change."""
    is_text = isinstance(value.type, values.Character) and not value.dims
    return is_text and value.at(()).ask is not None


def _is_constant(unit: Unit, value: Value) -> bool:
    length = (value.type.length,) if isinstance(value.type, values.Character) else ()
    shape = values.sizes((*value.dims, *length))
    if shape is None or math.prod(shape) > problems.CONSTANT_ELEMENTS:
        return False
    with unit.capture() as code:
        data = layout.leaves(value)
    return not code and layout.all_constant(data)
