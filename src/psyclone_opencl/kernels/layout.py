"""Lays values out in private variables and in constant arrays.

A variable of derived or complex type is one variable or array for each intrinsic component, and a
character variable is an array of bytes.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, problems, values
from psyclone_opencl.kernels.problems import OverLimit, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit, positions
from psyclone_opencl.kernels.values import (
    AnyType,
    Character,
    Dims,
    Path,
    Storage,
    Structure,
    Text,
    Value,
)


def laid_out(
    type: AnyType,
    dims: Dims,
    leaf: Callable[[Path, Type, Expr], Expr],
    path: Path = (),
    outer: Expr = build.ZERO,
) -> Value:
    """A value whose intrinsic components each lie in an array that `leaf` indexes."""
    pitches = tuple(dim.pitch for dim in dims)

    def at(index: Index) -> Any:
        offset = values.flatten(index, pitches, outer) if dims else outer
        if isinstance(type, Structure):
            return lambda name: laid_out(*type.member(name), leaf, (*path, name), offset)
        if isinstance(type, Character):
            first = build.multiply(type.length.pitch, offset)
            return Text(lambda k: leaf(path, Type.I8, build.add(first, k)))
        return leaf(path, type, offset)

    return Value(type, at, dims)


def allocate(unit: Unit, name: str, type: AnyType, dims: Dims) -> Value:
    """A variable of which each point has its own."""
    room = [unit.reserve(name, dim.room) for dim in (*dims, *_length(type))]
    return in_room(unit, name, type, dims, room)


def in_room(unit: Unit, name: str, type: AnyType, dims: Dims, room: list[Expr]) -> Value:
    """A variable for which `Unit.reserve` has given the room along each dimension."""
    places: dict[Path, ir.Var | str] = {}

    def leaf(path: Path, leaf_type: Type, offset: Expr) -> Expr:
        if path not in places:
            hint = "_".join((name, *path))
            factors = [*room, *(dim.room for dim in _inner_dims(type, path))]
            places[path] = (
                unit.array(hint, leaf_type, *factors) if factors else unit.scalar(hint, leaf_type)
            )
        place = places[path]
        return ir.Element(place, offset, leaf_type) if isinstance(place, str) else place

    value = replace(laid_out(type, dims, leaf), storage=Storage(name))
    shape = values.sizes(dims)
    if isinstance(type, Type) and shape and math.prod(shape) * type.bytes <= problems.PASSED_BYTES:
        leaf((), type, build.ZERO)
        return replace(value, whole=str(places[()]))
    return value


def _length(type: AnyType) -> Dims:
    return (type.length,) if isinstance(type, Character) else ()


def _inner_dims(type: AnyType, path: Path) -> Dims:
    dims: Dims = ()
    for name in path:
        assert isinstance(type, Structure)
        type, more = type.member(name)
        dims += more + _length(type)
    return dims


def leaves(value: Value) -> dict[Path, list[Expr]]:
    """The elements of each intrinsic component of a value of constant shape."""
    found: dict[Path, list[Expr]] = {}
    shape = values.sizes(value.dims)
    if shape is None:
        raise Unsupported("the shape of this array must be constant", "give it constant bounds")
    check_length(math.prod(shape))
    for index in positions(shape):
        if isinstance(value.type, Type):
            found.setdefault((), []).append(value.at(index))
            continue
        for prefix, part in values.parts(value.element(index)):
            for path, items in leaves(part).items():
                found.setdefault((*prefix, *path), []).extend(items)
    return found


def check_length(length: int) -> None:
    if length > problems.CONSTANT_ELEMENTS:
        raise OverLimit(
            f"a constant array or array constructor has {length} elements; "
            f"the limit is {problems.CONSTANT_ELEMENTS}",
            "make it a module variable",
        )


class Tables:
    """The constant arrays of a program, named after their content."""

    def __init__(self) -> None:
        self.arrays: dict[str, ir.ConstantArray] = {}

    def value(self, hint: str, type: AnyType, dims: Dims, data: dict[Path, list[Any]]) -> Value:
        """A value with constant elements. It needs an array only where a subscript varies."""
        names: dict[Path, str] = {}

        def leaf(path: Path, leaf_type: Type, offset: Expr) -> Expr:
            items = data.get(path) or [build.const(0, leaf_type)]
            if isinstance(offset, ir.Const) and 0 <= offset.value < len(items):
                return items[int(offset.value)]
            if path not in names:
                values = tuple(item.value for item in items)
                names[path] = content_name("_".join((hint, *path)), (leaf_type, values))
                self.arrays[names[path]] = ir.ConstantArray(names[path], leaf_type, values)
            return ir.Element(names[path], offset, leaf_type)

        return laid_out(type, dims, leaf)


def all_constant(data: dict[Path, list[Expr]]) -> bool:
    return all(isinstance(item, ir.Const) for items in data.values() for item in items)


def content_name(hint: str, content: object) -> str:
    digest = hashlib.sha256(repr(content).encode()).hexdigest()[:8]
    return f"{hint.replace('$', '_')}_{digest}_"
