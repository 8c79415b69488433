"""Arithmetic on constants, correctly rounded to their kind as a Fortran compiler's is."""

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import mpmath

from psyclone_opencl.ir.kernel import Type

Number = int | float | bool

INTEGER_KINDS = {1: Type.I8, 2: Type.I16, 4: Type.I32, 8: Type.I64}
REAL_KINDS = {4: Type.F32, 8: Type.F64}
#: DIGITS, MINEXPONENT and MAXEXPONENT.
MODELS = {Type.F32: (24, -125, 128), Type.F64: (53, -1021, 1024)}


def bits(type: Type) -> int:
    return 8 * type.bytes


def huge(type: Type) -> Number:
    if type.is_integer:
        return (1 << bits(type) - 1) - 1
    digits, _, top = MODELS[type]
    return math.ldexp(1 - 2.0**-digits, top)


def tiny(type: Type) -> float:
    return math.ldexp(0.5, MODELS[type][1])


def wrapped(value: int, type: Type) -> int:
    """The integer of this kind with the same low bits."""
    half = 1 << bits(type) - 1
    return (value + half) % (2 * half) - half


def convert(value: Any, type: Type) -> Number:
    """An exact value in the given kind. Raises OverflowError if it does not fit."""
    if type is Type.BOOL:
        return bool(value)
    if type.is_integer:
        if wrapped(int(value), type) != int(value):
            raise OverflowError(value)
        return int(value)
    if value == 0 or (type is Type.F64 and math.isfinite(value)):
        return float(value)
    digits, bottom, _ = MODELS[type]
    unit = Fraction(2) ** (max(math.frexp(value)[1], bottom) - digits)
    result = math.copysign(round(Fraction(value) / unit) * unit, value)
    if abs(result) > huge(type):
        raise OverflowError(value)
    return result


def reinterpret(value: Number, old: Type, new: Type) -> Number:
    codes = dict(zip((*INTEGER_KINDS.values(), *REAL_KINDS.values()), "bhiqfd", strict=True))
    return struct.unpack(codes[new], struct.pack(codes[old], value))[0]


def _next_after(x: float, towards: float, type: Type) -> Number:
    if x == 0:
        return math.copysign(reinterpret(1, INTEGER_KINDS[type.bytes], type), towards)
    pattern = reinterpret(x, type, INTEGER_KINDS[type.bytes])
    return reinterpret(
        pattern + (1 if (towards > x) == (x > 0) else -1), INTEGER_KINDS[type.bytes], type
    )


def _divide(a: Any, b: Any) -> Any:
    # Rounding to double first cannot change a single-precision result of + - * or /.
    return a / b if isinstance(a, float) else int(Fraction(a, b))


def _modulo(a: float, p: float) -> float:
    rest = math.fmod(a, p)
    return math.copysign(0, p) if rest == 0 else rest + p if (a < 0) != (p < 0) else rest


def _integer_power(base: int, n: int) -> int:
    if abs(base) > 1 and n > 64:
        raise OverflowError(n)
    return base**n if n >= 0 else int(Fraction(1, base)) ** -n


def exactly(number: mpmath.mpf) -> Fraction:
    if not math.isfinite(number):
        raise ValueError(number)
    return int(mpmath.sign(number)) * int(number.man) * Fraction(2) ** int(number.exp)


def _precisely(function: Callable[..., Any]) -> Callable[..., Any]:
    def evaluate(*args: float) -> Fraction | float:
        with mpmath.workprec(200):
            result = function(*map(mpmath.mpf, args))
            if not isinstance(result, mpmath.mpf) or not math.isfinite(result):
                raise ValueError(args)
            if float(result) == 0:
                return math.copysign(0, result or (args[0] if args[0] == 0 else 1))
            return exactly(result)

    return evaluate


def _whole(choose: Callable[[Fraction], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(choose(Fraction(x)), x)


_SAME_IN_MPMATH = "sqrt exp log log1p log10 sin cos tan asin acos atan hypot erf erfc "
_SAME_IN_MPMATH += "sinh cosh tanh asinh acosh atanh"

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    **{name: _precisely(getattr(mpmath, name)) for name in _SAME_IN_MPMATH.split()},
    "atan2": _precisely(lambda y, x: mpmath.atan2(y, x)),
    "tgamma": _precisely(mpmath.gamma),
    "lgamma": _precisely(lambda x: mpmath.re(mpmath.loggamma(x))),
    "erfc_scaled": _precisely(lambda x: mpmath.exp(x * x) * mpmath.erfc(x)),
    "bessel_j": _precisely(lambda x, n: mpmath.besselj(n, x)),
    "bessel_y": _precisely(lambda x, n: mpmath.bessely(n, x)),
    "pow": _precisely(mpmath.power),
    "powi": _precisely(mpmath.power),
    "ipow": _integer_power,
    "min": min,
    "max": max,
    "fmin": min,
    "fmax": max,
    "fabs": abs,
    "iabs": abs,
    "copysign": math.copysign,
    "isign": lambda a, b: abs(a) if b >= 0 else -abs(a),
    "fmod": math.fmod,
    "modulo": _modulo,
    "imodulo": operator.mod,
    "fdim": lambda a, b: max(a - b, 0.0),
    "trunc": _whole(int),
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "round": _whole(lambda x: int(abs(x) + Fraction(1, 2))),
    "ldexp": math.ldexp,
    "ilogb": lambda x: math.frexp(x)[1] - 1,
    "shifta": operator.rshift,
}


def _on_bits(name: str, type: Type, value: int, shift: int = 0) -> int:
    unsigned = value % (1 << bits(type))
    if name == "popcount":
        return unsigned.bit_count()
    if name == "clz":
        return bits(type) - unsigned.bit_length()
    if name == "trailz":
        return (unsigned & -unsigned).bit_length() - 1 if unsigned else bits(type)
    shift = min(shift, bits(type))
    return wrapped(unsigned << shift if name == "shiftl" else unsigned >> shift, type)


def fold(name: str, args: list[Any], type: Type) -> Number | None:
    """The value of an operator or builtin; None leaves it to the device, as for 1/0."""
    try:
        if name in ("shiftl", "shiftr", "popcount", "clz", "trailz"):
            return _on_bits(name, type, *args)
        if name == "nextafter":
            return convert(_next_after(args[0], args[1], type), type)
        if name == "atan2" and args[0] == 0:  # mpmath has no signed zero.
            return convert(math.atan2(*args), type)
        return convert(_OPERATIONS[name](*args), type) if name in _OPERATIONS else None
    except (ArithmeticError, ValueError):
        return None
