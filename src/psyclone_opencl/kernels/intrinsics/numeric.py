"""Numeric, mathematical and conversion intrinsics, and random numbers."""

from functools import partial, reduce

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import assignment, build, declarations, numbers, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics.table import (
    constant,
    elemental,
    intrinsic,
    truncated,
    unified,
)
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Value


def _real_function(builtin: str, names: str, signature: str = "x:r") -> None:
    elemental(names, signature)(lambda _, *args: build.builtin(builtin, *unified(*args)))


_PLAIN = "sqrt exp sin cos tan asin acos sinh cosh tanh asinh acosh atanh erf erfc"
for _name in _PLAIN.split():
    _real_function(_name, f"{_name} d{_name}")
_real_function("log", "log alog dlog")
_real_function("log10", "log10 alog10 dlog10")
_real_function("tgamma", "gamma dgamma")
_real_function("lgamma", "log_gamma algama dlgama")
_real_function("erfc_scaled", "erfc_scaled")
_real_function("hypot", "hypot", "x:r y:r")
_real_function("atan2", "atan2 datan2", "y:r x:r")


@intrinsic("atan datan", "y:r? x:r?", is_elemental=True)
def _atan(frame: Frame, y: Value | None, x: Value | None) -> Value:
    given = [item for item in (y, x) if item]
    if not given:
        raise Invalid("the argument X of 'atan' is missing")
    name = "atan" if len(given) == 1 else "atan2"
    return values.elementwise(frame.unit, lambda *a: build.builtin(name, *unified(*a)), *given)


def _bessel(builtin: str, unit: Unit, n: Expr, x: Expr) -> Expr:
    return build.builtin(builtin, x, build.cast(n, Type.I32))


for _name in ("bessel_j", "bessel_y"):
    elemental(f"{_name}n", "n:i x:r")(partial(_bessel, _name))
    for _n in (build.ZERO, build.ONE):
        elemental(f"{_name}{_n.value}", "x:r")(
            lambda unit, x, name=_name, n=_n: _bessel(name, unit, n, x)
        )


def _by_type(real: str, integer: str, *args: Expr) -> Expr:
    operands = unified(*args)
    return build.builtin(real if operands[0].type.is_real else integer, *operands)


def larger(a: Expr, b: Expr) -> Expr:
    return _by_type("fmax", "max", a, b)


def smaller(a: Expr, b: Expr) -> Expr:
    return _by_type("fmin", "min", a, b)


_MANY = "a1:n a2:n..."
elemental("max max0 amax1 dmax1", _MANY)(lambda _, *args: reduce(larger, args))
elemental("min min0 amin1 dmin1", _MANY)(lambda _, *args: reduce(smaller, args))
elemental("amax0", _MANY, "real")(lambda _, *args: reduce(larger, args))
elemental("amin0", _MANY, "real")(lambda _, *args: reduce(smaller, args))
elemental("max1", _MANY, "integer")(lambda _, *args: reduce(larger, args))
elemental("min1", _MANY, "integer")(lambda _, *args: reduce(smaller, args))
elemental("abs iabs dabs", "a:n")(lambda _, a: _by_type("fabs", "iabs", a))
elemental("sign isign dsign", "a:n b:n")(lambda _, a, b: _by_type("copysign", "isign", a, b))
elemental("modulo", "a:n p:n")(lambda _, a, p: _by_type("modulo", "imodulo", a, p))
elemental("dprod", "x:r y:r", "double")(
    lambda _, x, y: build.binary("*", build.cast(x, Type.F64), y)
)


@elemental("mod amod dmod", "a:n p:n")
def _mod(unit: Unit, a: Expr, p: Expr) -> Expr:
    a, p = unified(a, p)
    return build.builtin("fmod", a, p) if a.type.is_real else build.binary("%", a, p)


@elemental("dim idim ddim", "x:n y:n")
def _dim(unit: Unit, x: Expr, y: Expr) -> Expr:
    x, y = unified(x, y)
    if x.type.is_real:
        return build.builtin("fdim", x, y)
    return larger(build.binary("-", x, y), build.const(0, x.type))


def _to_integer(builtin: str, names: str) -> None:
    @elemental(names, "a:r kind:i?", "integer")
    def convert(unit: Unit, a: Expr, kind: int) -> Expr:
        return build.cast(build.builtin(builtin, a), declarations.kinded("integer", kind))


def _to_whole(builtin: str, names: str) -> None:
    @elemental(names, "a:r kind:i?")
    def convert(unit: Unit, a: Expr, kind: int | None) -> Expr:
        return build.cast(
            build.builtin(builtin, a), declarations.kinded("real", kind or a.type.bytes)
        )


_to_integer("round", "nint idnint")
_to_integer("floor", "floor")
_to_integer("ceil", "ceiling")
_to_whole("trunc", "aint dint")
_to_whole("round", "anint dnint")


def _converted(frame: Frame, a: Value, type: Type) -> Value:
    if a.typeless and type.is_real:
        raise Unsupported("a BOZ literal is converted to a real", "write the real as a literal")
    convert = truncated if a.typeless else build.cast
    return values.elementwise(frame.unit, lambda x: convert(x, type), a)


@intrinsic("int ifix idint", "a:n kind:i?", is_elemental=True)
def _int(frame: Frame, a: Value, kind: Value | None) -> Value:
    return _converted(
        frame, a, declarations.kinded("integer", constant(frame, kind) or frame.kinds.integer)
    )


@intrinsic("real float sngl", "a:n kind:i?", is_elemental=True)
def _real(frame: Frame, a: Value, kind: Value | None) -> Value:
    return _converted(
        frame, a, declarations.kinded("real", constant(frame, kind) or frame.kinds.real)
    )


@intrinsic("dble dfloat", "a:n", is_elemental=True)
def _dble(frame: Frame, a: Value) -> Value:
    return _converted(frame, a, declarations.kinded("real", frame.kinds.double))


elemental("logical", "l:l kind:i?")(lambda _, value, kind: value)


@intrinsic("merge", "tsource fsource mask:l", is_elemental=True)
def _merge(frame: Frame, if_true: Value, if_false: Value, mask: Value) -> Value:
    if not isinstance(if_true.type, Type):

        def one(test: Value, first: Value, second: Value) -> Value:
            choice = values.chosen(frame.unit.freeze(test.expr), first, second)
            return Value(choice.type, choice.at)

        return values.mapped(frame.unit, one, mask, if_true, if_false)
    if_false = declarations.converted(if_false, if_true.intrinsic, if_false.dims)
    return values.elementwise(frame.unit, build.select, mask, if_true, if_false)


@elemental("exponent", "x:r", "integer")
def _exponent(unit: Unit, x: Expr) -> Expr:
    x = unit.share(x)
    is_zero = build.binary("==", x, 0)
    if is_zero == build.TRUE:
        return build.ZERO
    power = build.add(build.builtin("ilogb", x, type=Type.I32), build.ONE)
    return build.select(is_zero, build.ZERO, power)


@elemental("scale", "x:r i:i")
def _scale(unit: Unit, x: Expr, i: Expr) -> Expr:
    return build.builtin("ldexp", x, build.cast(i, Type.I32))


@elemental("fraction", "x:r")
def _fraction(unit: Unit, x: Expr) -> Expr:
    x = unit.share(x)
    return _scale(unit, x, build.negate(_exponent(unit, x)))


@elemental("set_exponent", "x:r i:i")
def _set_exponent(unit: Unit, x: Expr, i: Expr) -> Expr:
    return _scale(unit, _fraction(unit, x), i)


@elemental("rrspacing", "x:r")
def _rrspacing(unit: Unit, x: Expr) -> Expr:
    return _set_exponent(unit, build.builtin("fabs", x), build.const(numbers.MODELS[x.type][0]))


@elemental("spacing", "x:r")
def _spacing(unit: Unit, x: Expr) -> Expr:
    x = unit.share(x)
    digits, bottom, _ = numbers.MODELS[x.type]
    least = build.const(bottom - 1)
    power = larger(build.binary("-", _exponent(unit, x), digits), least)
    return _scale(
        unit, build.const(1, x.type), build.select(build.binary("==", x, 0), least, power)
    )


@elemental("nearest", "x:r s:r")
def _nearest(unit: Unit, x: Expr, s: Expr) -> Expr:
    far = build.const(numbers.huge(x.type), x.type)
    towards = build.select(build.binary("<", s, 0), build.negate(far), far)
    return build.builtin("nextafter", x, towards)


@elemental("isnan ieee_is_nan", "x:r")
def _is_nan(unit: Unit, x: Expr) -> Expr:
    return build.binary("!=", build.builtin("isnan", x, type=Type.I32), 0)


@elemental("ieee_is_finite", "x:r")
def _is_finite(unit: Unit, x: Expr) -> Expr:
    return build.binary("!=", build.builtin("isfinite", x, type=Type.I32), 0)


@intrinsic("random_number", "harvest:r")
def _random_number(frame: Frame, harvest: Value) -> None:
    unit = frame.unit
    if not unit.point:
        unit.needs_caller("random_number is called outside a kernel", "call it in the kernel")
    assignment.writable(harvest)
    draws = unit.draws = unit.draws or unit.scalar("draws", Type.I32)
    seed, call, *shifts = ir.RANDOM_INPUTS
    place = [build.add(index, shift) for index, shift in zip(unit.point, shifts, strict=True)]

    def draw(index: Index) -> None:
        number = ir.Builtin("random", (seed, call, *place, draws), harvest.intrinsic)
        unit.assign(harvest.at(index), number)
        unit.assign(draws, build.add(draws, build.ONE))

    unit.each(harvest.extents, draw)
