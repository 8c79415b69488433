"""Finds boundary kernels: those that write nothing where the mask says that all is sea.

For such a kernel it keeps just the tests of the mask, as a guard that finds the points to visit:

    if (tmask(i,j) >= 0) return        if (tmask(i,j) >= 0) return
    x(i,j) = level                -->  active = .true.
"""

import operator
from collections.abc import Callable, Collection
from typing import Any

from psyclone_opencl.analysis.footprints import assigned
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import ACTIVE
from psyclone_opencl.ir.plan import Near
from psyclone_opencl.ir.walk import walk

_SEA = 1
_END = "guard_end_"
_GIVE_UP: ir.Body = (ir.Assign(ACTIVE, ir.Const(True, ir.Type.BOOL)), ir.Leave(_END))
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs}


def boundary_guard(kernel: ir.Kernel, masks: Collection[str]) -> ir.Body | None:
    """The kernel's tests of the mask, if they rule out every write where all is sea.

    The result sets ACTIVE wherever the kernel might write. It gives up, and sets it, as soon as
    control depends on anything that can change from one call to the next.
    """
    pitched = {dummy.name for dummy in kernel.dummies if dummy.pitch is not None}
    slicer = _Slicer({*masks} - pitched, {kernel.i, kernel.j})
    guard = (ir.Block(_END, slicer.body(kernel.body)),)
    return guard if _outcome(guard, {}) is None else None


class _Slicer:
    def __init__(self, masks: set[str], fixed: set[str]) -> None:
        self._masks = masks
        #: Variables that depend only on the mask and the point, and those that once did not.
        self._fixed = fixed
        self._changing: set[str] = set()

    def body(self, body: ir.Body) -> ir.Body:
        kept: list[ir.Stmt] = []
        for node in body:
            kept += self._statement(node)
            if kept and isinstance(kept[-1], ir.Leave):
                break
        return tuple(kept)

    def _statement(self, node: ir.Stmt) -> ir.Body:
        match node:
            case ir.Assign(ir.Var(name), value) if self._is_fixed(value):
                self._fixed.add(name)
                return (node,)
            case ir.Block(label, body):
                return (ir.Block(label, self.body(body)),)
            case ir.Leave():
                return (node,)
            case ir.If(branches, otherwise):
                fixed = [self._is_fixed(branch.condition) for branch in branches]
                if count := [*fixed, False].index(False):
                    rest = (ir.If(branches[count:], otherwise),) if fixed[count:] else otherwise
                    kept = [ir.Branch(x.condition, self.body(x.body)) for x in branches[:count]]
                    return (ir.If(tuple(kept), self.body(rest)),)
        self._changing |= assigned([node])
        return _GIVE_UP if _matters(node) else ()

    def _is_fixed(self, expression: ir.Expr) -> bool:
        for node in walk(expression):
            match node:
                case ir.Var(name) if name not in self._fixed or name in self._changing:
                    return False
                case Near(array) | ir.Point(array) if array not in self._masks:
                    return False
                case ir.Element() | ir.Address():
                    return False
        return True


def _matters(statement: ir.Stmt) -> bool:
    """Whether it may write a field, trap, or jump out of itself."""
    nodes = list(walk(statement))
    own = {node.label for node in nodes if isinstance(node, ir.Block)}
    return any(
        (isinstance(node, ir.Leave) and node.label not in own)
        or isinstance(node, ir.Trap)
        or (isinstance(node, ir.Assign) and isinstance(node.target, Near | ir.Point))
        for node in nodes
    )


def _outcome(body: ir.Body, values: dict[str, Any]) -> str | None:
    """Run a guard in open sea: the label that it leaves for, or ACTIVE's name if it may be set."""
    for node in body:
        result = None
        match node:
            case ir.Assign(ir.Var(name), value):
                values[name] = _value(value, values)
                result = name if name == ACTIVE.name else None
            case ir.Leave(label):
                result = label
            case ir.Block(label, inner):
                result = _outcome(inner, values)
                result = None if result == label else result
            case ir.If():
                result = _outcome(_taken(node, values), values)
        if result:
            return result
    return None


def _taken(choice: ir.If, values: dict[str, Any]) -> ir.Body:
    for branch in choice.branches:
        holds = _value(branch.condition, values)
        if holds is None:
            return _GIVE_UP
        if holds:
            return branch.body
    return choice.otherwise


def _value(node: ir.Expr, values: dict[str, Any]) -> Any:
    """The value in open sea, or None if it is not known."""
    match node:
        case ir.Const(value):
            return value
        case Near() | ir.Point():
            return _SEA
        case ir.Var(name):
            return values.get(name)
        case ir.Paren(operand):
            return _value(operand, values)
        case ir.Cast(operand) if operand.type.is_integer:
            return _value(operand, values)
        case ir.Unary("-" | "!" as op, operand) if (value := _value(operand, values)) is not None:
            return -value if op == "-" else not value
        case ir.Binary("&&" | "||" as op, left, right):
            sides, decisive = (_value(left, values), _value(right, values)), op == "||"
            return decisive if decisive in sides else None if None in sides else not decisive
        case ir.Binary(op, left, right) if op in _OPERATORS:
            return _applied(_OPERATORS[op], (left, right), values)
        case ir.Builtin(name, args) if name in _FUNCTIONS:
            return _applied(_FUNCTIONS[name], args, values)
    return None


def _applied(
    function: Callable[..., Any], args: tuple[ir.Expr, ...], values: dict[str, Any]
) -> Any:
    known = [_value(arg, values) for arg in args]
    return None if None in known else function(*known)
