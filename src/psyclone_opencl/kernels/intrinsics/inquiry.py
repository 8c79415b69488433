"""Intrinsics that ask about kinds, shapes and arguments."""

from collections.abc import Callable

from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, expressions, numbers, pointers, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics.table import constant, dimension, intrinsic, of_kind
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.values import Dim, Value
from psyclone_opencl.semantics import kinds


def _model(
    name: str, signature: str, answer: Callable[[Type], numbers.Number], same: bool = False
) -> None:
    """A property of the argument's kind, as a default integer or in the `same` kind."""

    @intrinsic(name, signature)
    def ask(frame: Frame, x: Value) -> Value:
        type = x.intrinsic if same else declarations.default_integer(frame)
        return values.scalar(build.const(answer(x.intrinsic), type))


_model("huge", "x:n", numbers.huge, same=True)
_model("tiny", "x:r", numbers.tiny, same=True)
_model("epsilon", "x:r", lambda type: 2.0 ** (1 - numbers.MODELS[type][0]), same=True)
_model("bit_size", "i:i", numbers.bits, same=True)
_model("storage_size", "a:n", numbers.bits)
_model("radix", "x:n", lambda type: 2)
_model("digits", "x:n", lambda t: numbers.MODELS[t][0] if t.is_real else numbers.bits(t) - 1)
_model("minexponent", "x:r", lambda type: numbers.MODELS[type][1])
_model("maxexponent", "x:r", lambda type: numbers.MODELS[type][2])
_model("precision", "x:r", lambda type: kinds.REAL_MODELS[type.bytes][0])
_model(
    "range",
    "x:n",
    lambda t: kinds.REAL_MODELS[t.bytes][1] if t.is_real else kinds.INTEGER_RANGES[t.bytes],
)


@intrinsic("kind", "x")
def _kind(frame: Frame, x: Value) -> Value:
    if isinstance(x.type, values.Character):
        return expressions.whole_number(frame, 1)
    if x.intrinsic is Type.BOOL and all(x is not item for item in expressions.LOGICALS.values()):
        raise Unsupported("'kind' of a logical is not supported", "name the kind itself")
    kind = frame.kinds.integer if x.type is Type.BOOL else x.intrinsic.bytes
    return expressions.whole_number(frame, kind)


@intrinsic("selected_int_kind", "r:i")
def _selected_int_kind(frame: Frame, r: Value) -> Value:
    return expressions.whole_number(frame, kinds.selected_int_kind(constant(frame, r) or 0))


@intrinsic("selected_real_kind", "p:i? r:i?")
def _selected_real_kind(frame: Frame, p: Value | None, r: Value | None) -> Value:
    digits, span = constant(frame, p) or 0, constant(frame, r) or 0
    return expressions.whole_number(frame, kinds.selected_real_kind(digits, span))


def _per_dimension(
    frame: Frame, array: Value, dim: Value | None, kind: Value | None, ask: Callable[[Dim], Expr]
) -> Value:
    answers = [of_kind(frame, ask(item), kind) for item in array.dims]
    if dim and build.known(dim.expr) is not None:
        return values.scalar(answers[dimension(frame, dim, len(answers)) or 0])
    type = of_kind(frame, build.ZERO, kind).type
    every = expressions.listed(frame, type, {(): answers} if answers else {}, len(answers))
    if dim is None:
        return every
    return values.scalar(every.at((build.subtract(build.cast(dim.expr, Type.I32), build.ONE),)))


def _unless_empty(dim: Dim, bound: Expr, otherwise: Expr) -> Expr:
    """An empty dimension has the bounds 1 and 0."""
    if dim.lower == build.ONE:
        return bound
    return build.select(build.binary("==", dim.extent, 0), otherwise, bound)


@intrinsic("size", "array dim:i? kind:i?")
def _size(frame: Frame, array: Value, dim: Value | None, kind: Value | None) -> Value:
    if dim:
        return _per_dimension(frame, array, dim, kind, lambda item: item.extent)
    total = of_kind(frame, build.ONE, kind)
    for number, extent in enumerate(array.extents):
        factor = of_kind(frame, extent, kind)
        total = build.binary("*", total, factor) if number else factor
    return values.scalar(total)


@intrinsic("shape", "source kind:i?")
def _shape(frame: Frame, source: Value, kind: Value | None) -> Value:
    return _per_dimension(frame, source, None, kind, lambda item: item.extent)


@intrinsic("lbound", "array dim:i? kind:i?")
def _lbound(frame: Frame, array: Value, dim: Value | None, kind: Value | None) -> Value:
    return _per_dimension(frame, array, dim, kind, lambda d: _unless_empty(d, d.lower, build.ONE))


@intrinsic("ubound", "array dim:i? kind:i?")
def _ubound(frame: Frame, array: Value, dim: Value | None, kind: Value | None) -> Value:
    return _per_dimension(frame, array, dim, kind, lambda d: _unless_empty(d, d.upper, build.ZERO))


@intrinsic("present", "a")
def _present(frame: Frame, a: Value) -> Value:
    if a.absent:
        return values.scalar(build.FALSE)
    return values.scalar(a.present() if a.present else build.TRUE)


@intrinsic("allocated", "array")
def _allocated(frame: Frame, array: Value) -> Value:
    if array.allocated is None:
        raise Invalid("'allocated' or 'associated' is given a plain variable")
    return values.scalar(array.allocated())


@intrinsic("associated", "pointer target?")
def _associated(frame: Frame, pointer: Value, target: Value | None) -> Value:
    if target is None:
        return _allocated(frame, pointer)
    return values.scalar(pointers.is_associated_with(pointer, target))
