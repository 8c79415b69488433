"""What the intrinsics do with complex arguments.

The square root and the inverse functions follow Kahan's "Branch cuts for complex elementary
functions" (1987), so the sign of a zero chooses the side of a cut.
"""

from collections.abc import Callable
from functools import partial

import mpmath

from psyclone_opencl.ir.kernel import Expr
from psyclone_opencl.kernels import build, complex_numbers, declarations, values
from psyclone_opencl.kernels.build import builtin
from psyclone_opencl.kernels.complex_numbers import Pair, add, over, pair, subtract, times
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics import reductions
from psyclone_opencl.kernels.intrinsics.table import (
    TABLE,
    constant,
    for_complex,
    intrinsic,
)
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Complex, Value

_Function = Callable[[Unit, Pair], Pair]


def _sqrt(unit: Unit, z: Pair) -> Pair:
    z = z.held(unit)
    mean = add(over(builtin("fabs", z.re), 2), over(complex_numbers.magnitude(z), 2))
    large = unit.share(builtin("sqrt", mean))
    quotient = over(builtin("fabs", z.im), times(large, 2))
    small = unit.share(build.select(build.binary("==", large, 0), large, quotient))
    root = Pair(small, large).select(build.binary("<", z.re, 0), Pair(large, small))
    return Pair(root.re, builtin("copysign", root.im, z.im))


def _hyperbolic(first: str, second: str, unit: Unit, z: Pair) -> Pair:
    re = times(builtin(first, z.re), builtin("cos", z.im))
    return Pair(re, times(builtin(second, z.re), builtin("sin", z.im)))


_sinh, _cosh = partial(_hyperbolic, "sinh", "cosh"), partial(_hyperbolic, "cosh", "sinh")


def _tanh(unit: Unit, z: Pair) -> Pair:
    """(tanh x + i tan y) / (1 + i tanh x tan y), multiplied out so that nothing overflows."""
    h, t = unit.share(builtin("tanh", z.re)), unit.share(builtin("tan", z.im))
    both, sech = unit.share(times(h, t)), unit.share(over(z.real(1), builtin("cosh", z.re)))
    scale = unit.share(add(times(both, both), 1))
    return Pair(over(add(h, times(both, t)), scale), over(times(times(t, sech), sech), scale))


def _roots(unit: Unit, first: Pair, z: Pair) -> tuple[Pair, Pair]:
    return _sqrt(unit, first).held(unit), _sqrt(unit, Pair(add(z.re, 1), z.im)).held(unit)


def _one_minus(z: Pair) -> Pair:
    return Pair(subtract(z.real(1), z.re), build.negate(z.im))


def _asin(unit: Unit, z: Pair) -> Pair:
    a, b = _roots(unit, _one_minus(z), z)
    re = builtin("atan2", z.re, subtract(times(a.re, b.re), times(a.im, b.im)))
    return Pair(re, builtin("asinh", subtract(times(a.re, b.im), times(a.im, b.re))))


def _acos(unit: Unit, z: Pair) -> Pair:
    a, b = _roots(unit, _one_minus(z), z)
    im = builtin("asinh", subtract(times(b.re, a.im), times(b.im, a.re)))
    return Pair(times(builtin("atan2", a.re, b.re), 2), im)


def _acosh(unit: Unit, z: Pair) -> Pair:
    a, b = _roots(unit, Pair(subtract(z.re, 1), z.im), z)
    re = builtin("asinh", add(times(a.re, b.re), times(a.im, b.im)))
    return Pair(re, times(builtin("atan2", a.im, b.re), 2))


def _atanh(unit: Unit, z: Pair) -> Pair:
    x, square = unit.share(builtin("fabs", z.re)), unit.share(times(z.im, z.im))
    gap = unit.share(subtract(z.real(1), x))
    re = over(builtin("log1p", over(times(x, 4), add(times(gap, gap), square))), 4)
    im = builtin("atan2", times(z.im, 2), subtract(times(gap, add(x, 1)), square))
    return Pair(builtin("copysign", re, z.re), over(im, 2))


def _times_i(z: Pair) -> Pair:
    return Pair(build.negate(z.im), z.re)


def _turned(function: _Function) -> _Function:
    """-i f(iz), which makes sin of sinh, and so on."""
    return lambda unit, z: _times_i(function(unit, _times_i(z))).negative()


_FUNCTIONS: dict[str, _Function] = {
    "sqrt csqrt cdsqrt zsqrt": _sqrt,
    "exp cexp cdexp zexp": complex_numbers.exponential,
    "log clog cdlog zlog": complex_numbers.logarithm,
    "sin csin cdsin zsin": _turned(_sinh),
    "cos ccos cdcos zcos": lambda unit, z: _cosh(unit, _times_i(z)),
    "tan": _turned(_tanh),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "asin": _asin,
    "acos": _acos,
    "atan": _turned(_atanh),
    "asinh": _turned(_asin),
    "acosh": _acosh,
    "atanh": _atanh,
}


def _mathematical(name: str, function: _Function, frame: Frame, x: Value) -> Value:
    def one(z: Pair) -> Pair:
        z = z.held(frame.unit)
        return complex_numbers.rounded_once(function(frame.unit, z), getattr(mpmath, name), z)

    return complex_numbers.each(frame.unit, one, x)


def _plain(function: Callable[[Pair], Pair | Expr], frame: Frame, z: Value) -> Value:
    return complex_numbers.each(frame.unit, function, z)


for _names, _function in _FUNCTIONS.items():
    for_complex(_names, "x:z")(partial(_mathematical, _names.split()[0], _function))
for_complex("abs cabs cdabs zabs", "a:z")(partial(_plain, complex_numbers.magnitude))
for_complex("aimag dimag", "z:z")(partial(_plain, lambda z: z.im))
for_complex("conjg dconjg", "z:z")(partial(_plain, Pair.conjugate))


def _of_real_part(name: str, frame: Frame, z: Value, *rest: Value | None) -> Value | None:
    return TABLE[name].function(frame, _plain(lambda x: x.re, frame, z), *rest)


for_complex("int", "a:z kind:i?")(partial(_of_real_part, "int"))
for_complex("dble dreal", "a:z")(partial(_of_real_part, "dble"))


@for_complex("real", "a:z kind:i?")
def _real(frame: Frame, a: Value, kind: Value | None) -> Value:
    type = declarations.kinded("real", constant(frame, kind) or complex_numbers.part_type(a).bytes)
    return _plain(lambda z: build.cast(z.re, type), frame, a)


def _inquiry(name: str, frame: Frame, z: Value) -> Value | None:
    return TABLE[name].function(frame, values.scalar(build.const(0, complex_numbers.part_type(z))))


for _name in ("kind", "precision", "range"):
    for_complex(_name, "x:z")(partial(_inquiry, _name))


def _made(frame: Frame, x: Value, y: Value | None, kind: int) -> Value:
    type = declarations.kinded("real", kind)
    if y is None:
        return values.mapped(frame.unit, lambda number: pair(number, type).value, x)

    def one(*parts: Value) -> Value:
        return Pair(*(build.cast(part.expr, type) for part in parts)).value

    return values.mapped(frame.unit, one, x, y)


@intrinsic("cmplx", "x:x y:n? kind:i?")
def _cmplx(frame: Frame, x: Value, y: Value | None, kind: Value | None) -> Value:
    return _made(frame, x, y, constant(frame, kind) or frame.kinds.real)


intrinsic("dcmplx", "x:x y:n?")(lambda frame, x, y: _made(frame, x, y, frame.kinds.double))


def _fold(unit: Unit, op: str, array: Value, mask: Value | None) -> Value:
    def step(state: reductions.State, index: Index) -> reductions.State:
        result = complex_numbers.binary(unit, op, Pair(*state).value, array.element(index))
        assert result is not None
        return [part.expr for _, part in values.parts(result)]

    start = [build.const(x, complex_numbers.part_type(array)) for x in (op == "*", 0)]
    return Pair(*reductions.accumulate(unit, array.extents, start, step, mask)).value


def _reduction(op: str, frame: Frame, array: Value, dim: Value | None, mask: Value | None) -> Value:
    return reductions.reduced(frame, partial(_fold, frame.unit, op), array, dim, mask)


for_complex("sum", "array:z dim:i? mask:l?")(partial(_reduction, "+"))
for_complex("product", "array:z dim:i? mask:l?")(partial(_reduction, "*"))


def sum_of_products(frame: Frame, a: Value, b: Value) -> Value:
    terms = complex_numbers.binary(frame.unit, "*", a, b)
    if terms is None or len(a.dims) != 1 or len(b.dims) != 1:
        raise Invalid("a product needs two vectors or matrices")
    return _fold(frame.unit, "+", terms, None)


@for_complex("dot_product", "vector_a:x vector_b:x")
def _dot_product(frame: Frame, a: Value, b: Value) -> Value:
    a = _plain(Pair.conjugate, frame, a) if isinstance(a.type, Complex) else a
    return sum_of_products(frame, a, b)
