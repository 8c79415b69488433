"""Which expressions of a launch can be evaluated without any field's data, and how to do it safely.

Real arithmetic does not count, since two builds of it may round differently.
"""

from collections.abc import Collection

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import INDICES, GridElement, Launch, Load, Position, index_at
from psyclone_opencl.ir.probe import MaskValue
from psyclone_opencl.ir.slots import FieldEntry, GridEntry, extent_names
from psyclone_opencl.ir.walk import rewrite, walk

TRUE = ir.Const(True, Type.BOOL)
#: Real functions that never round.
_EXACT = frozenset({"fabs", "copysign", "fmin", "fmax", "round", "trunc", "floor", "ceil"})


class KnownValues:
    """`known` names the variables and tables whose values may be used.

    A `speculative` expression is evaluated at points where the kernel itself may skip it, so it
    must not index a table or call a function that could fail there.
    """

    def __init__(self, launch: Launch) -> None:
        shapes = {entry.name: entry.extents for entry in launch.entries(FieldEntry)}
        masks = (x for x in launch.entries(GridEntry) if x.type.is_integer and x.owner in shapes)
        self._masks = {mask.name: extent_names(shapes[mask.owner]) for mask in masks}
        self._constants = {item.name: len(item.values) for item in launch.constants}
        extents = (name for prefix in shapes.values() for name in extent_names(prefix))
        #: The variables that every point knows from the start.
        self.geometry = {*extents, *(index.name for index in INDICES)}
        #: The functions whose results are exact, and those of them that cannot fail.
        self._exact: set[str] = set()
        self._safe: set[str] = set()
        for function in launch.functions:
            nodes = list(walk(function.body))
            called = {x.function for x in nodes if isinstance(x, ir.Call | ir.CallStatement)}
            if called <= self._exact and not any(map(_is_inexact, nodes)):
                self._exact.add(function.name)
                if called <= self._safe and not any(map(_may_fail, nodes)):
                    self._safe.add(function.name)

    def value(self, node: ir.Expr, known: Collection[str], speculative: bool) -> ir.Expr | None:
        """The expression in a form that cannot fail, or None if its value is not known."""
        if all(self._is_known(part, known, speculative) for part in walk(node)):
            return rewrite(node, self._harmless)
        return None

    def may_be(self, outcome: bool, condition: ir.Expr, known: Collection[str]) -> ir.Expr:
        """A test that holds wherever `condition` may have this outcome.

        `tmask[0,0] < 0 && u[0,0] > 0` may be true where `tmask[0,0] < 0`, and false anywhere.
        """
        if value := self.value(condition, known, speculative=True):
            return value if outcome else negated(value)
        match condition:
            case ir.Paren(operand):
                return self.may_be(outcome, operand, known)
            case ir.Unary("!", operand):
                return self.may_be(not outcome, operand, known)
            case ir.Binary("&&" | "||" as op, left, right):
                one, other = (self.may_be(outcome, side, known) for side in (left, right))
                needs_both = (op == "&&") == outcome
                if TRUE in (one, other):
                    return (other if one == TRUE else one) if needs_both else TRUE
                return ir.Binary("&&" if needs_both else "||", one, other, Type.BOOL)
        return TRUE

    def _is_known(self, node: ir.Node, known: Collection[str], speculative: bool) -> bool:
        match node:
            case ir.Var(name) | ir.Address(name):
                return name in known or name in self._constants
            case ir.Element(array):
                return array in self._constants or (array in known and not speculative)
            case Load(array) | GridElement(array):
                return array in self._masks
            case ir.Call(function):
                return function in (self._safe if speculative else self._exact)
            case ir.Unary() | ir.Binary() | ir.Builtin() | ir.Cast():
                return not _is_inexact(node)
        return isinstance(node, ir.Const | ir.Paren | ir.Select | Position)

    def _harmless(self, node: ir.Node) -> ir.Node:
        match node:
            case Load(array, offset, type):
                return MaskValue(array, index_at(offset), self._masks[array], type)
            case GridElement(array, indices, type):
                return MaskValue(array, indices, self._masks[array], type)
            case ir.Element(array, offset, type) if array in self._constants:
                limits = (ir.Const(x, offset.type) for x in (0, self._constants[array] - 1))
                return ir.Element(array, ir.Builtin("clamp", (offset, *limits), offset.type), type)
            case ir.Binary(op, left, right, type) if _may_fail(node):
                return ir.Binary(op, left, _not_zero(right), type)
            case ir.Builtin(name, (left, right), type) if _may_fail(node):
                return ir.Builtin(name, (left, _not_zero(right)), type)
        return node


def negated(condition: ir.Expr) -> ir.Expr:
    if isinstance(condition, ir.Unary) and condition.op == "!":
        return condition.operand
    return ir.Unary("!", condition, Type.BOOL)


def _is_inexact(node: ir.Node) -> bool:
    if isinstance(node, ir.Builtin):
        return node.type.is_real and node.name not in _EXACT
    return isinstance(node, ir.Binary) and node.type.is_real


def _may_fail(node: ir.Node) -> bool:
    match node:
        case ir.Binary("/" | "%", _, divisor) | ir.Builtin("imodulo", (_, divisor)):
            return not isinstance(divisor, ir.Const)
    return isinstance(node, ir.Element | ir.Do | ir.Loop)


def _not_zero(divisor: ir.Expr) -> ir.Expr:
    zero, one = (ir.Const(value, divisor.type) for value in (0, 1))
    return ir.Select(ir.Binary("==", divisor, zero, Type.BOOL), one, divisor, divisor.type)
