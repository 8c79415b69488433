"""Fortran's intrinsic operators, by the types of their operands."""

from functools import cache, partial

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, complex_numbers, text, values
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import Character, Complex, Value

_LOGICAL = {".and.": "&&", ".or.": "||", ".eqv.": "==", ".neqv.": "!=", ".xor.": "!="}

# Optimising gfortran forms x**n as x**k * x**(n-k). k is n/2 for even n, and this for 1, 3, 5...
_ODD_SPLITS = (
    0, 1, 2, 3, 3, 5, 3, 6, 1, 3, 9, 10, 8, 9, 5, 5,
    16, 16, 4, 13, 16, 3, 18, 3, 17, 17, 24, 11, 26, 25, 1, 27,
)  # fmt: skip
_LARGEST_CHAIN = 2 * len(_ODD_SPLITS)


def unary(unit: Unit, op: str, operand: Value) -> Value | None:
    """The result, or None if Fortran does not define this operation itself."""
    if op == ".not." and operand.type is Type.BOOL:
        return values.elementwise(unit, build.invert, operand)
    if op in ("+", "-") and values.is_numeric(operand):
        return values.elementwise(unit, build.negate if op == "-" else lambda x: x, operand)
    if op in ("+", "-") and isinstance(operand.type, Complex):
        return complex_numbers.each(unit, lambda z: z.negative() if op == "-" else z, operand)
    return None


def binary(unit: Unit, op: str, left: Value, right: Value) -> Value | None:
    """The result, or None if Fortran does not define this operation itself."""
    op = op.replace("/=", "!=")
    if isinstance(left.type, Character) and isinstance(right.type, Character):
        if op == "//":
            return values.mapped(unit, text.concatenated, left, right)
        if op in build.COMPARISONS:
            return values.mapped(unit, partial(text.compare, unit, op), left, right)
    if left.type is right.type is Type.BOOL and op in _LOGICAL:
        combine = build.logical if op in (".and.", ".or.") else build.binary
        return values.elementwise(unit, partial(combine, _LOGICAL[op]), left, right)
    if values.is_numeric(left) and values.is_numeric(right):
        if op == "**":
            return values.elementwise(unit, partial(power, unit), left, right)
        if op in ("+", "-", "*", "/", *build.COMPARISONS):
            return values.elementwise(unit, partial(build.binary, op), left, right)
    elif values.is_number(left) and values.is_number(right):
        return complex_numbers.binary(unit, op, left, right)
    return None


def power(unit: Unit, base: Expr, exponent: Expr) -> Expr:
    type = build.common_type(base.type, exponent.type)
    base = build.cast(base, type)
    n = (
        exponent.value
        if isinstance(exponent, ir.Const) and not isinstance(base, ir.Const)
        else None
    )
    if exponent.type.is_real:
        if n in (-1, 0, 1, 2):  # These are exact, so gfortran does not call pow either.
            return _constant_power(unit, base, int(n))
        return build.builtin("pow", base, build.cast(exponent, type))
    if type.is_integer:
        if n is not None and 0 <= n <= 4:
            return _constant_power(unit, base, int(n))
        return build.builtin("ipow", base, build.cast(exponent, Type.I64))
    if n is not None and (
        -1 <= n <= 2 or (abs(n) <= _LARGEST_CHAIN and exponent.type is not Type.I64)
    ):
        return _constant_power(unit, base, int(n))
    if exponent.type is Type.I64 and not all(isinstance(x, ir.Const) for x in (base, exponent)):
        # With a 64-bit exponent, gfortran takes the reciprocal first rather than last.
        base, exponent = unit.share(base), unit.share(exponent)
        inverse = build.binary("/", build.const(1, type), base)
        base = build.select(build.binary("<", exponent, 0), inverse, base)
        exponent = build.builtin("iabs", exponent)
    return build.builtin("powi", base, build.cast(exponent, Type.I64))


def _constant_power(unit: Unit, base: Expr, n: int) -> Expr:
    one = build.const(1, base.type)
    if n < 0:
        return build.binary("/", one, _constant_power(unit, base, -n))
    if n < 2:
        return base if n else one
    if n == 2 and not isinstance(base, ir.Var):
        return build.builtin("square", base)

    @cache
    def factor(k: int) -> Expr:
        return unit.share(product(k) if k > 1 else base)

    def product(k: int) -> Expr:
        part = _ODD_SPLITS[k // 2] if k % 2 else k // 2
        return build.binary("*", factor(part), factor(k - part))

    return product(n)
