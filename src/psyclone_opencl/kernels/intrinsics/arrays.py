"""Intrinsics that rearrange arrays, and MATMUL."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import (
    allocatables,
    assignment,
    build,
    complex_numbers,
    declarations,
    layout,
    values,
)
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics.complex_functions import sum_of_products
from psyclone_opencl.kernels.intrinsics.reductions import State, accumulate, dot_product
from psyclone_opencl.kernels.intrinsics.table import constant, dimension, intrinsic
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.unit import Index
from psyclone_opencl.kernels.values import Dim, Value


def _result(view: Value) -> Value:
    """A rearranged variable is an expression, not the variable."""
    return replace(view.rebased(), storage=None, whole=None)


def _members(frame: Frame, vector: Value) -> list[Value]:
    length = constant(frame, values.scalar(values.size(vector.dims))) or 0
    return [vector.element((build.const(k),)) for k in range(length)]


@intrinsic("transpose", "matrix")
def _transpose(frame: Frame, matrix: Value) -> Value:
    return _result(matrix.view(matrix.dims[::-1], lambda index: index[::-1]))


@intrinsic("spread", "source dim:i ncopies:i")
def _spread(frame: Frame, source: Value, dim: Value, copies: Value) -> Value:
    axis = dimension(frame, dim, len(source.dims) + 1) or 0
    source = values.broadcast(frame.unit, source)
    extent = frame.unit.freeze(build.trips(build.ONE, build.cast(copies.expr, Type.I32)))
    dims = [*source.dims[:axis], Dim(extent), *source.dims[axis:]]
    return _result(source.view(dims, lambda index: index[:axis] + index[axis + 1 :]))


@intrinsic("reshape", "source shape:i pad? order:i?")
def _reshape(
    frame: Frame, source: Value, shape: Value, pad: Value | None, order: Value | None
) -> Value:
    extents = (frame.unit.freeze(build.subscript(size.expr)) for size in _members(frame, shape))
    dims = [Dim(extent) for extent in extents]
    axes = list(range(len(dims)))
    if order:
        axes = [(constant(frame, axis) or 0) - 1 for axis in _members(frame, order)]
    if sorted(axes) != list(range(len(dims))):
        raise Invalid("the ORDER of 'reshape' is not a permutation")
    filled = values.reshaped(_padded(source, pad) if pad else source, tuple(dims[a] for a in axes))
    return _result(filled.view(dims, lambda index: tuple(index[axis] for axis in axes)))


def _padded(source: Value, pad: Value) -> Value:
    """The elements of the source, and then those of the pad over and over."""
    length = values.size(source.dims)

    def at(index: Index) -> Expr:
        beyond = build.binary("%", build.subtract(index[0], length), values.size(pad.dims))
        inside = build.binary("<", index[0], length)
        if isinstance(inside, ir.Const):
            chosen, offset = (source, index[0]) if inside.value else (pad, beyond)
            return chosen.at(values.unflatten(offset, chosen.extents))
        last = build.builtin("min", index[0], build.subtract(length, build.ONE))
        padding = pad.at(values.unflatten(build.builtin("max", beyond, build.ZERO), pad.extents))
        return build.select(inside, source.at(values.unflatten(last, source.extents)), padding)

    return Value(source.intrinsic, at, (Dim(build.const(2**31 - 1)),))


def _moved(index: Index, axis: int, shift: Value) -> Expr:
    return build.add(index[axis], build.cast(shift.at(index[:axis] + index[axis + 1 :]), Type.I32))


@intrinsic("cshift", "array shift:i dim:i?")
def _cshift(frame: Frame, array: Value, shift: Value, dim: Value | None) -> Value:
    axis = dimension(frame, dim or values.scalar(build.ONE), len(array.dims)) or 0
    shift = values.broadcast(frame.unit, shift)

    def place(index: Index) -> Index:
        position = build.builtin("imodulo", _moved(index, axis, shift), array.extents[axis])
        return (*index[:axis], position, *index[axis + 1 :])

    return _result(array.view(array.dims, place))


@intrinsic("eoshift", "array shift:i boundary? dim:i?")
def _eoshift(
    frame: Frame, array: Value, shift: Value, boundary: Value | None, dim: Value | None
) -> Value:
    unit, type = frame.unit, array.intrinsic
    axis = dimension(frame, dim or values.scalar(build.ONE), len(array.dims)) or 0
    shift = values.broadcast(unit, shift)
    fill = values.broadcast(unit, boundary or values.scalar(build.const(0, type)))

    def at(index: Index) -> Expr:
        position = unit.share(_moved(index, axis, shift))
        last = build.subtract(array.extents[axis], build.ONE)
        nearest = build.builtin("min", build.builtin("max", position, build.ZERO), last)
        item = array.at((*index[:axis], nearest, *index[axis + 1 :]))
        outside = fill.at(index[:axis] + index[axis + 1 :])
        return build.select(build.binary("==", position, nearest), item, build.cast(outside, type))

    return Value(type, at, array.rebased().dims)


@intrinsic("pack", "array mask:l")
def _pack(frame: Frame, array: Value, mask: Value) -> Value:
    unit = frame.unit
    packed = layout.allocate(unit, "packed", array.intrinsic, (Dim(values.size(array.dims)),))
    count = _selected(frame, array, mask, lambda k, at: unit.assign(packed.at((k,)), array.at(at)))
    return Value(array.type, packed.at, (packed.dims[0].part(count),))


@intrinsic("unpack", "vector mask:l field")
def _unpack(frame: Frame, vector: Value, mask: Value, field: Value) -> Value:
    unit, dims = frame.unit, values.conforming([mask, field])
    result = assignment.stored(unit, declarations.converted(field, vector.type, dims), "unpacked")
    _selected(frame, result, mask, lambda k, at: unit.assign(result.at(at), vector.at((k,))))
    return _result(result)


def _selected(
    frame: Frame, array: Value, mask: Value, visit: Callable[[Expr, Index], None]
) -> Expr:
    """Visit the positions where the mask holds, with their number from 0, and count them."""

    def step(state: State, index: Index) -> State:
        visit(state[0], index)
        return [build.add(state[0], build.ONE)]

    values.conforming([array, mask])
    return accumulate(frame.unit, array.extents, [build.ZERO], step, mask)[0]


intrinsic("move_alloc", "from to")(lambda *given: allocatables.move(*given))


@intrinsic("matmul", "matrix_a matrix_b")
def _matmul(frame: Frame, a: Value, b: Value) -> Value:
    if sorted((len(a.dims), len(b.dims))) not in ([1, 2], [2, 2]):
        raise Invalid("'matmul' needs a matrix, and a matrix or vector")
    a, b = (assignment.snapshot(frame.unit, item, "factor") for item in (a, b))
    rows = len(a.dims) - 1

    is_complex = isinstance(a.type, values.Complex) or isinstance(b.type, values.Complex)

    def at(index: Index) -> Any:
        row = a.view(a.dims[-1:], lambda k: index[:rows] + k)
        column = b.view(b.dims[:1], lambda k: k + index[rows:])
        return (sum_of_products if is_complex else dot_product)(frame, row, column).at(())

    part = complex_numbers.part_type(a, b)
    type = values.COMPLEX[part] if is_complex else part
    return _result(Value(type, at, a.dims[:-1] + b.dims[1:]))
