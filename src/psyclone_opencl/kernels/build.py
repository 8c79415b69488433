"""Constructors of expressions that fold constants and keep index arithmetic plain."""

import math
from contextlib import suppress

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Const, Expr, Type
from psyclone_opencl.kernels import numbers

ZERO, ONE = Const(0, Type.I32), Const(1, Type.I32)
FALSE, TRUE = Const(False, Type.BOOL), Const(True, Type.BOOL)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def const(value: numbers.Number, type: Type = Type.I32) -> Const:
    return Const(numbers.convert(value, type), type)


def known(node: Expr) -> int | None:
    """The value of an integer expression, if it is a constant."""
    return int(node.value) if isinstance(node, Const) else None


def cast(node: Expr, type: Type) -> Expr:
    if node.type is type:
        return node
    if isinstance(node, Const):
        with suppress(OverflowError):
            return const(node.value, type)
    return ir.Cast(node, type)


def subscript(node: Expr) -> Expr:
    """An integer as I32. Sums are narrowed term by term, so that `i + 1_8` is still `i + 1`."""
    match node:
        case ir.Cast(operand, Type.I64) if operand.type is Type.I32:
            return operand
        case ir.Binary("+" | "-" as op, left, Const(value), Type.I64) if abs(value) < 2**16:
            return binary(op, subscript(left), int(value))
    return cast(node, Type.I32)


def reinterpret(node: Expr, type: Type) -> Expr:
    """The same bits as another type of the same size."""
    if isinstance(node, Const):
        value = numbers.reinterpret(node.value, node.type, type)
        if math.isfinite(value):
            return Const(value, type)
    return ir.Builtin(f"as_{type.value}", (node,), type)


def common_type(*types: Type) -> Type:
    """The type of mixed-mode arithmetic."""
    return max(types, key=lambda type: (type.is_real, type.bytes))


def _folded(name: str, args: tuple[Expr, ...], type: Type) -> Const | None:
    values = [arg.value for arg in args if isinstance(arg, Const)]
    value = numbers.fold(name, values, type) if len(values) == len(args) else None
    return None if value is None else Const(value, type)


def binary(op: str, left: Expr, right: Expr | int) -> Expr:
    """Arithmetic or a comparison. A Python integer takes the type of the other operand."""
    if isinstance(right, int):
        right = const(right, left.type)
    type = common_type(left.type, right.type)
    left, right = cast(left, type), cast(right, type)
    result = Type.BOOL if op in COMPARISONS else type
    return _folded(op, (left, right), result) or ir.Binary(op, left, right, result)


def builtin(name: str, *args: Expr, type: Type | None = None) -> Expr:
    type = type or args[0].type
    return _folded(name, args, type) or ir.Builtin(name, args, type)


def negate(node: Expr) -> Expr:
    if isinstance(node, Const):
        with suppress(OverflowError):
            return const(-node.value, node.type)
    return ir.Unary("-", node, node.type)


def invert(node: Expr) -> Expr:
    """Logical or bitwise NOT."""
    if isinstance(node, Const):
        return Const(not node.value if node.type is Type.BOOL else ~int(node.value), node.type)
    return ir.Unary("!" if node.type is Type.BOOL else "~", node, node.type)


def logical(op: str, left: Expr, right: Expr) -> Expr:
    """&& or ||."""
    neutral = TRUE if op == "&&" else FALSE
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Const):
            return other if one == neutral else one
    return ir.Binary(op, left, right, Type.BOOL)


def select(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    if isinstance(condition, Const):
        return if_true if condition.value else if_false
    return ir.Select(condition, if_true, if_false, if_true.type)


def paren(node: Expr) -> Expr:
    """Parentheses, where they stop a multiply-add from being fused."""
    operation = isinstance(node, ir.Binary | ir.Unary)
    return ir.Paren(node, node.type) if operation and node.type.is_real else node


def linear(*terms: tuple[int, Expr], plus: int = 0) -> Expr:
    """A sum of multiples of I32 expressions with like terms collected: (i+1) - (i-1) is 2."""
    factors: dict[Expr, int] = {}
    pending = list(reversed(terms))
    while pending:
        factor, node = pending.pop()
        match node:
            case Const(value):
                plus += factor * int(value)
            case ir.Binary("+" | "-" as op, left, right):
                pending += [(factor if op == "+" else -factor, right), (factor, left)]
            case ir.Binary("*", Const(value), other) | ir.Binary("*", other, Const(value)):
                pending.append((factor * int(value), other))
            case ir.Unary("-", operand):
                pending.append((-factor, operand))
            case _:
                factors[node] = factors.get(node, 0) + factor
    parts = [(factor, node) for node, factor in factors.items() if factor]
    return _sum([*parts, (plus, ONE)] if plus else parts)


def _sum(parts: list[tuple[int, Expr]]) -> Expr:
    total: Expr = ZERO
    for factor, node in sorted(parts, key=lambda part: part[0] < 0):
        size = Const(numbers.wrapped(abs(factor), Type.I32), Type.I32)
        term = node if size == ONE else binary("*", size, node)
        if total is ZERO and factor > 0:
            total = term
        else:
            total = binary("+" if factor > 0 else "-", total, term)
    return total


def add(left: Expr, right: Expr, plus: int = 0) -> Expr:
    return linear((1, left), (1, right), plus=plus)


def subtract(left: Expr, right: Expr, plus: int = 0) -> Expr:
    return linear((1, left), (-1, right), plus=plus)


def multiply(left: Expr, right: Expr) -> Expr:
    return linear((1, binary("*", left, right)))


def trips(start: Expr, stop: Expr, step: Expr = ONE) -> Expr:
    """How many values an I32 triplet has."""
    span = linear((1, stop), (-1, start), (1, step))
    if isinstance(span, ir.Extent) and step == ONE:
        return span
    return builtin("max", span if step == ONE else binary("/", span, step), ZERO)
