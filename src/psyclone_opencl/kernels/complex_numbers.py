"""Complex arithmetic, as operations on pairs of reals.

Sums, products and quotients are formed as gfortran forms them, so they give the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, numbers, values
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import COMPLEX, Complex, Value

add, subtract, times, over = (partial(build.binary, op) for op in "+-*/")


@dataclass(frozen=True)
class Pair:
    """A complex scalar."""

    re: Expr
    im: Expr

    @property
    def type(self) -> Type:
        return self.re.type

    @property
    def value(self) -> Value:
        return Value(COMPLEX[self.type], lambda _: lambda name: values.scalar(getattr(self, name)))

    def real(self, number: float) -> Expr:
        return build.const(number, self.type)

    def held(self, unit: Unit) -> Pair:
        """The same number, in a form that is cheap to repeat."""
        return Pair(unit.share(self.re), unit.share(self.im))

    def conjugate(self) -> Pair:
        return Pair(self.re, build.negate(self.im))

    def negative(self) -> Pair:
        return Pair(build.negate(self.re), build.negate(self.im))

    def select(self, condition: Expr, other: Pair) -> Pair:
        """Itself where the condition holds, and otherwise `other`."""
        pick = partial(build.select, condition)
        return Pair(pick(self.re, other.re), pick(self.im, other.im))


def part_type(*operands: Value) -> Type:
    """The type of the parts of a result from these numbers, of which one is complex."""
    types = (x.type.part if isinstance(x.type, Complex) else x.intrinsic for x in operands)
    return build.common_type(*types)


def pair(value: Value, type: Type | None = None) -> Pair:
    """An integer, real or complex scalar as a complex number with parts of this type."""
    type = type or part_type(value)
    if isinstance(value.type, Complex):
        return Pair(*(build.cast(part.expr, type) for _, part in values.parts(value)))
    return Pair(build.cast(value.expr, type), build.const(0, type))


def converted(value: Value, type: Type | Complex) -> Value:
    """A conversion to or from a complex type. An integer or real takes the real part."""
    if isinstance(type, Complex):
        return Value(type, lambda at: pair(value.element(at), type.part).value.at(()), value.dims)
    return Value(type, lambda at: build.cast(pair(value.element(at)).re, type), value.dims)


def rounded_once(result: Pair, function: Callable[..., Any], *operands: Pair) -> Pair:
    """If all is constant, the correctly rounded value of `function`, which a compiler gives.

    The signs are those of `result`, since mpmath has no signed zero to choose a branch by.
    """
    nodes = [node for item in (result, *operands) for node in (item.re, item.im)]
    known = [node.value for node in nodes if isinstance(node, ir.Const)]
    if len(known) < len(nodes):
        return result
    with suppress(ArithmeticError, ValueError), mpmath.workprec(200):
        exact = mpmath.mpc(function(*map(mpmath.mpc, known[2::2], known[3::2])))
        parts = (numbers.convert(numbers.exactly(x), result.type) for x in (exact.real, exact.imag))
        return Pair(*map(result.real, map(math.copysign, parts, known)))
    return result


def multiply(unit: Unit, a: Pair, b: Pair) -> Pair:
    a, b = a.held(unit), b.held(unit)
    re = subtract(times(a.re, b.re), times(a.im, b.im))
    result = Pair(re, add(times(a.re, b.im), times(a.im, b.re)))
    return rounded_once(result, lambda x, y: x * y, a, b)


def divide(unit: Unit, a: Pair, b: Pair) -> Pair:
    """Smith's method, which scales by the larger part of the divisor."""
    a, b = a.held(unit), b.held(unit)
    steep = unit.share(build.binary("<", build.builtin("fabs", b.re), build.builtin("fabs", b.im)))
    ordered = Pair(b.im, b.re).select(steep, b).held(unit)
    large, small = ordered.re, ordered.im
    ratio = unit.share(over(small, large))
    scale = unit.share(add(times(small, ratio), large))
    re, im = times(a.re, ratio), times(a.im, ratio)
    top = Pair(add(re, a.im), subtract(im, a.re))
    top = top.select(steep, Pair(add(im, a.re), subtract(a.im, re)))
    return rounded_once(Pair(over(top.re, scale), over(top.im, scale)), lambda x, y: x / y, a, b)


def magnitude(z: Pair) -> Expr:
    return build.builtin("hypot", z.re, z.im)


def logarithm(unit: Unit, z: Pair) -> Pair:
    """Near the unit circle, log|z| is found from |z|**2 - 1, which keeps its digits."""
    z = z.held(unit)
    x, y = build.builtin("fabs", z.re), build.builtin("fabs", z.im)
    size = unit.share(magnitude(z))
    large, small = (unit.share(build.builtin(name, x, y)) for name in ("fmax", "fmin"))
    excess = add(times(subtract(large, 1), add(large, 1)), times(small, small))
    near = build.binary("<", build.builtin("fabs", subtract(size, 1)), z.real(0.5))
    re = build.select(near, over(build.builtin("log1p", excess), 2), build.builtin("log", size))
    return Pair(re, build.builtin("atan2", z.im, z.re))


def exponential(unit: Unit, z: Pair) -> Pair:
    size, angle = unit.share(build.builtin("exp", z.re)), unit.share(z.im)
    return Pair(*(times(size, build.builtin(name, angle)) for name in ("cos", "sin")))


def is_zero(z: Pair) -> Expr:
    return build.logical("&&", build.binary("==", z.re, 0), build.binary("==", z.im, 0))


def _power(unit: Unit, base: Pair, exponent: Pair) -> Pair:
    base, exponent = base.held(unit), exponent.held(unit)
    result = exponential(unit, multiply(unit, exponent, logarithm(unit, base)))
    of_zero = Pair(build.cast(is_zero(exponent), base.type), base.real(0))
    return rounded_once(of_zero.select(is_zero(base), result), mpmath.power, base, exponent)


def _whole_power(unit: Unit, base: Pair, exponent: Expr) -> Pair:
    """By repeated squaring."""
    base, one, n = base.held(unit), Pair(base.real(1), base.real(0)), build.known(exponent)
    if n is not None:
        result = base if n else one
        for bit in bin(abs(n))[3:]:
            result = result.held(unit)
            result = multiply(unit, result, result)
            result = multiply(unit, result, base) if bit == "1" else result
        return rounded_once(divide(unit, one, result) if n < 0 else result, lambda x: x**n, base)

    def store(target: Pair, source: Pair) -> None:
        re = unit.copy(source.re)
        unit.assign(target.im, source.im)
        unit.assign(target.re, re)

    exponent = unit.share(exponent)
    start = divide(unit, one, base).select(build.binary("<", exponent, 0), base)
    result, factor = (Pair(unit.copy(z.re), unit.copy(z.im)) for z in (one, start))
    rest = unit.copy(build.builtin("iabs", exponent), "rest")
    zeros = build.cast(build.builtin("clz", rest), Type.I32)

    def step(_: object) -> None:
        with unit.guarded(build.binary("!=", build.binary("&", rest, 1), 0)):
            store(result, multiply(unit, result, factor))
        store(factor, multiply(unit, factor, factor))
        unit.assign(rest, over(rest, 2))

    unit.loops([build.subtract(build.const(numbers.bits(rest.type)), zeros)], step)
    return result


def _binary(unit: Unit, op: str, left: Value, right: Value) -> Value:
    type = part_type(left, right)
    a = pair(left, type)
    if op == "**" and isinstance(right.type, Type) and right.type.is_integer:
        return _whole_power(unit, a, right.expr).value
    b = pair(right, type)
    if op in ("*", "/", "**"):
        return {"*": multiply, "/": divide, "**": _power}[op](unit, a, b).value
    re, im = build.binary(op, a.re, b.re), build.binary(op, a.im, b.im)
    if op in ("+", "-"):
        return Pair(re, im).value
    return values.scalar(build.logical("&&" if op == "==" else "||", re, im))


def binary(unit: Unit, op: str, left: Value, right: Value) -> Value | None:
    """An operation on numbers of which one is complex; None if Fortran does not define it."""
    if op not in ("+", "-", "*", "/", "**", "==", "!="):
        return None
    return values.mapped(unit, partial(_binary, unit, op), left, right)


def each(unit: Unit, function: Callable[[Pair], Pair | Expr], value: Value) -> Value:
    """Apply a function to each element of a complex value."""

    def one(element: Value) -> Value:
        result = function(pair(element))
        return result.value if isinstance(result, Pair) else values.scalar(result)

    return values.mapped(unit, one, value)
