"""Intrinsics that reduce an array. Elements are combined in array element order."""

from collections.abc import Callable, Sequence
from functools import partial

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, expressions, numbers, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics.numeric import larger, smaller
from psyclone_opencl.kernels.intrinsics.table import constant, dimension, intrinsic
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Value

State = Sequence[Expr]
Reducer = Callable[[Value, Value | None], Expr]  # From an array and its mask.


def accumulate(
    unit: Unit,
    extents: Index,
    state: State,
    step: Callable[[State, Index], State],
    mask: Value | None,
) -> State:
    """Fold `step` over the positions where the mask holds: as one expression, while it can."""
    in_variables = not unit.unrolls(extents)
    if in_variables:
        state = [unit.copy(item, "total") for item in state]

    def visit(index: Index) -> None:
        nonlocal state, in_variables
        test = mask.at(index) if mask else build.TRUE
        if not in_variables and isinstance(test, ir.Const):
            state = step(state, index) if test.value else state
            state = [unit.share(item) for item in state] if len(state) > 1 else state
            return
        if not in_variables:
            state, in_variables = [unit.copy(item, "total") for item in state], True
        with unit.guarded(test):
            new = step(state, index)
            new = [unit.copy(item) for item in new] if len(new) > 1 else new
            for variable, item in zip(state, new, strict=True):
                unit.assign(variable, item)

    unit.each(extents, visit)
    return state


def fold(
    unit: Unit, start: Expr, combine: Callable[[Expr, Expr], Expr], array: Value, mask: Value | None
) -> Expr:
    def step(state: State, index: Index) -> State:
        return [combine(state[0], array.at(index))]

    return accumulate(unit, array.extents, [start], step, mask)[0]


def _reduced(
    frame: Frame, reducer: Reducer, array: Value, dim: Value | None, mask: Value | None
) -> Value:
    return reduced(frame, lambda *line: values.scalar(reducer(*line)), array, dim, mask)


def reduced(
    frame: Frame,
    reducer: Callable[[Value, Value | None], Value],
    array: Value,
    dim: Value | None,
    mask: Value | None,
) -> Value:
    """Apply a reducer to a whole array, or to each of its lines along `dim`."""
    if not array.dims:
        raise Invalid("a scalar is given to an intrinsic that reduces an array")
    mask = mask and values.broadcast(frame.unit, mask)
    dims = values.conforming([array, *([mask] if mask else [])])
    axis = dimension(frame, dim, len(dims))
    if axis is None or len(dims) == 1:
        return reducer(array.view(dims, lambda index: index), mask)

    def at(rest: Index) -> Value:
        def line(value: Value) -> Value:
            return value.view([dims[axis]], lambda k: (*rest[:axis], *k, *rest[axis:]))

        return reducer(line(array), mask and line(mask))

    with frame.unit.capture():
        type = at((build.ZERO,) * (len(dims) - 1)).type
    return Value(type, lambda rest: at(rest).at(()), dims[:axis] + dims[axis + 1 :])


def _least(type: Type) -> numbers.Number:
    return -numbers.huge(type) - type.is_integer


def _reduction(
    name: str, kind: str, start: Callable[[Type], numbers.Number], combine: Callable[..., Expr]
) -> None:
    signature = "mask:l dim:i?" if kind == "l" else f"array:{kind} dim:i? mask:l?"

    @intrinsic(name, signature)
    def reduce(frame: Frame, array: Value, dim: Value | None, mask: Value | None = None) -> Value:
        first = build.const(start(array.intrinsic), array.intrinsic)
        return _reduced(frame, partial(fold, frame.unit, first, combine), array, dim, mask)


_reduction("sum", "n", lambda _: 0, partial(build.binary, "+"))
_reduction("product", "n", lambda _: 1, partial(build.binary, "*"))
_reduction("maxval", "n", _least, larger)
_reduction("minval", "n", numbers.huge, smaller)
_reduction("iall", "i", lambda _: -1, partial(build.binary, "&"))
_reduction("iany", "i", lambda _: 0, partial(build.binary, "|"))
_reduction("iparity", "i", lambda _: 0, partial(build.binary, "^"))
_reduction("all", "l", lambda _: True, partial(build.logical, "&&"))
_reduction("any", "l", lambda _: False, partial(build.logical, "||"))
_reduction("parity", "l", lambda _: False, partial(build.binary, "!="))


@intrinsic("count", "mask:l dim:i? kind:i?")
def _count(frame: Frame, mask: Value, dim: Value | None, kind: Value | None) -> Value:
    type = declarations.kinded("integer", constant(frame, kind) or frame.kinds.integer)

    def add(total: Expr, test: Expr) -> Expr:
        return build.binary("+", total, build.cast(test, type))

    return _reduced(frame, partial(fold, frame.unit, build.const(0, type), add), mask, dim, None)


@intrinsic("norm2", "x:r dim:i?")
def _norm2(frame: Frame, x: Value, dim: Value | None) -> Value:
    """The sum of squares is kept relative to the largest element so far, so it cannot overflow."""
    unit, one = frame.unit, build.const(1, x.intrinsic)

    def norm(array: Value, _: Value | None) -> Expr:
        def step(state: State, index: Index) -> State:
            total, scale = state
            size = unit.share(build.builtin("fabs", array.at(index)))
            top = unit.share(larger(scale, size))
            ratio = unit.share(build.binary("/", smaller(scale, size), top))
            square = unit.share(build.binary("*", ratio, ratio))
            rescaled = build.binary("+", build.binary("*", square, total), one)
            grows = build.binary("<", scale, size)
            return [build.select(grows, rescaled, build.binary("+", total, square)), top]

        total, scale = accumulate(unit, array.extents, [build.const(0, one.type), one], step, None)
        return build.binary("*", scale, build.builtin("sqrt", total))

    return _reduced(frame, norm, x, dim, None)


def _located(
    frame: Frame,
    better: Callable[[Expr, Expr, Expr], Expr],
    array: Value,
    options: Sequence[Value | None],
) -> Value:
    """`better` judges an element, given the best so far and whether there is none yet."""
    unit, (dim, mask, kind) = frame.unit, options
    type = declarations.kinded("integer", constant(frame, kind) or frame.kinds.integer)

    def places(array: Value, mask: Value | None) -> list[Expr]:
        def step(state: State, index: Index) -> State:
            item = unit.share(array.at(index))
            take = unit.share(better(item, state[0], build.binary("==", state[1], 0)))
            new = [item, *(build.add(position, build.ONE) for position in index)]
            return [build.select(take, *pair) for pair in zip(new, state, strict=True)]

        start = [build.const(0, array.intrinsic), *(build.ZERO for _ in array.dims)]
        found = accumulate(unit, array.extents, start, step, mask)[1:]
        return [build.cast(position, type) for position in found]

    if dim or not array.dims:
        return _reduced(frame, lambda *line: places(*line)[0], array, dim, mask)
    return expressions.listed(frame, type, {(): places(array, mask)}, len(array.dims))


def _extreme(op: str, frame: Frame, array: Value, *options: Value | None) -> Value:
    back = options[-1].expr if options[-1] else build.FALSE

    def better(item: Expr, best: Expr, first: Expr) -> Expr:
        tie = build.logical("&&", back, build.binary("==", item, best))
        return build.logical("||", build.logical("||", first, build.binary(op, item, best)), tie)

    return _located(frame, better, array, options[:-1])


_LOCATION = "dim:i? mask:l? kind:i? back:l?"
intrinsic("maxloc", f"array:n {_LOCATION}")(partial(_extreme, ">"))
intrinsic("minloc", f"array:n {_LOCATION}")(partial(_extreme, "<"))


@intrinsic("findloc", f"array value {_LOCATION}")
def _findloc(frame: Frame, array: Value, value: Value, *options: Value | None) -> Value:
    wanted, back = frame.unit.freeze(value.expr), options[-1].expr if options[-1] else build.FALSE

    def better(item: Expr, best: Expr, first: Expr) -> Expr:
        return build.logical(
            "&&", build.binary("==", item, wanted), build.logical("||", first, back)
        )

    return _located(frame, better, array, options[:-1])


@intrinsic("dot_product", "vector_a vector_b")
def dot_product(frame: Frame, a: Value, b: Value) -> Value:
    if len(a.dims) != 1 or len(b.dims) != 1 or values.is_numeric(a) != values.is_numeric(b):
        raise Invalid("a product needs two vectors or matrices, both numeric or both logical")
    operate = build.binary if values.is_numeric(a) else build.logical
    times, plus = ("*", "+") if values.is_numeric(a) else ("&&", "||")
    terms = values.elementwise(frame.unit, partial(operate, times), a, b)
    zero = build.const(0, terms.intrinsic)
    return values.scalar(fold(frame.unit, zero, partial(operate, plus), terms, None))
