"""Assignment of scalars, arrays and structures. The right side is complete before any store."""

from collections.abc import Iterable
from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import build, declarations, text, values
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit, referenced
from psyclone_opencl.kernels.values import CHARACTER, Structure, Value


def writable(target: Value) -> None:
    if target.storage is None:
        raise Invalid("something that is not a variable is written")
    target.storage.write()


def assign(unit: Unit, target: Value, source: Value, mask: Value | None = None) -> None:
    writable(target)
    if target.type is CHARACTER:
        raise text.unsupported("a character variable is assigned")
    if target.dims:
        source = values.broadcast(unit, source)
        shape = values.conforming([target, source, *([mask] if mask else [])])
        target = replace(target, dims=shape)
    source = declarations.converted(source, target.type, target.dims)
    if isinstance(target.type, Structure):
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
    if value.type is CHARACTER:
        return value
    if any(dim.capacity is None for dim in value.dims):
        unit.needs_caller(
            "this needs a temporary array whose size is not known until run time",
            "use a DO loop, or sections of constant size",
        )
    copy = values.allocate(unit, hint, value.type, value.dims)
    store(unit, copy, value, mask)
    return copy


def store(unit: Unit, target: Value, source: Value, mask: Value | None = None) -> bool:
    """Copy element by element. Says whether an element depends on another of the target."""
    overlaps = False

    def visit(index: Index) -> None:
        nonlocal overlaps
        with unit.guarded(mask.at(index) if mask else build.TRUE):
            if isinstance(target.type, Structure):
                _store_components(unit, target.element(index), source.element(index))
                return
            value, place = source.at(index), target.at(index)
            if isinstance(place, ir.Element) and target.dims:
                _check_subscript(place)
            overlaps |= bool(target.dims) and _reads_others([*unit.code, value], place)
            unit.assign(place, value)

    unit.each(target.extents, visit)
    return overlaps


def _store_components(unit: Unit, target: Value, source: Value) -> None:
    assert isinstance(target.type, Structure)
    for name, symbol in target.type.components.items():
        if not symbol.is_character:  # Reading one is refused.
            store(unit, values.component(target, name), values.component(source, name))


def _check_subscript(place: ir.Element) -> None:
    if place.array in referenced([place.offset]):
        raise Unsupported("the subscripts of an array assignment depend on the array assigned")


def _reads_others(code: Iterable[ir.Node], place: ir.Expr) -> bool:
    name = getattr(place, "array", None)
    return any(
        node.name == name if isinstance(node, ir.Address) else node.array == name and node != place
        for node in walk(code)
        if isinstance(node, ir.Address | ir.Element | ir.Point)
    )


def snapshot(unit: Unit, value: Value, hint: str) -> Value:
    """What a dummy or associate name refers to: the same variable, or an expression's value now."""
    if value.dims or not isinstance(value.type, ir.Type):
        if value.storage or _is_constant(unit, value):
            return value
        return replace(stored(unit, value, hint), storage=None)
    node = value.expr
    if value.storage is None:
        return values.scalar(unit.freeze(node, hint))
    if isinstance(node, ir.Element):
        node = replace(node, offset=unit.freeze(node.offset))
    elif isinstance(node, ir.Point):
        node = replace(node, i=unit.freeze(node.i), j=unit.freeze(node.j))
    return replace(value, at=lambda _: node)


def _is_constant(unit: Unit, value: Value) -> bool:
    if values.sizes(value.dims) is None:
        return False
    with unit.capture() as code:
        data = values.leaves(value)
    return not code and values.all_constant(data)
