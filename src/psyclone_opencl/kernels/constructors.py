"""Array constructors whose size is known only at run time: `[0.0, (f(k), k = 1, nz)]`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from psyclone_opencl.ir.kernel import Expr
from psyclone_opencl.kernels import assignment, build, declarations, expressions, layout, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.unit import Index
from psyclone_opencl.kernels.values import AnyType, Dim, Value
from psyclone_opencl.source.syntax import items, rule_of, word


@dataclass(frozen=True)
class _Piece:
    """One item of a constructor."""

    type: AnyType
    size: Dim
    #: Emits the code that stores its elements in a vector, from an offset on.
    store: Callable[[Value, Expr], None]


def filled(frame: Frame, nodes: Any, type: AnyType | None) -> Value:
    """A temporary array with the constructor's elements."""
    whole = _pieces(frame, nodes)
    array = layout.allocate(frame.unit, "t", type or whole.type, (whole.size,))
    whole.store(array, build.ZERO)
    return replace(array, storage=None)


def _pieces(frame: Frame, nodes: Any) -> _Piece:
    pieces = [
        _implied_do(frame, node) if rule_of(node) == "Ac_Implied_Do" else _item(frame, node)
        for node in items(nodes)
    ]

    def store(array: Value, offset: Expr) -> None:
        for piece in pieces:
            piece.store(array, offset)
            offset = build.add(offset, piece.size.extent)

    extent = reduce(build.add, (piece.size.extent for piece in pieces))
    most = reduce(build.add, (piece.size.room for piece in pieces))
    return _Piece(pieces[0].type, Dim(frame.unit.freeze(extent), within=most), store)


def _item(frame: Frame, node: Any) -> _Piece:
    value = expressions.evaluate(frame, node)

    def store(array: Value, offset: Expr) -> None:
        def place(index: Index) -> Index:
            return (build.add(offset, values.flatten(index, value.extents)),)

        source = declarations.converted(value, array.type, value.dims)
        assignment.store(frame.unit, array.view(value.dims, place), source)

    most = values.size(tuple(Dim(dim.room) for dim in value.dims))
    return _Piece(value.type, Dim(values.size(value.dims), within=most), store)


def _implied_do(frame: Frame, node: Any) -> _Piece:
    unit, (name, control) = frame.unit, node.items[1].items
    start, stop, step, *_ = (
        *(unit.freeze(expressions.index(frame, x)) for x in control),
        build.ONE,
    )
    trips = unit.freeze(build.trips(start, stop, step), "extent")

    def one(k: Expr) -> _Piece:
        count = build.add(start, build.multiply(step, k))
        counter = values.scalar(build.cast(count, expressions.counter_type(frame, word(name))))
        return _pieces(frame.with_names({word(name): counter}), node.items[0])

    with unit.capture():
        sample = one(unit.scalar("k", trips.type))
    each = sample.size.extent
    if build.known(each) is None:
        raise Unsupported("an item of an implied DO must have a constant size", "use a DO loop")

    def store(array: Value, offset: Expr) -> None:
        def visit(index: Index) -> None:
            one(index[0]).store(array, build.add(offset, build.multiply(each, index[0])))

        unit.loops([trips], visit)

    return _Piece(sample.type, Dim(build.multiply(each, trips)), store)
