"""Recognises totals that are made row by row, to which each point may as well add directly.

do j = 2, ny
  row = 0
  do i = 2, nx
    row = row + a%data(i,j)
  end do
  total = total + weight(j) * row
end do
"""

from collections.abc import Callable, Collection, Sequence

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.expressions import StaysOnHost
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.types import type_of
from psyclone_opencl.source.syntax import descendants, word


def added_term(scope: Scope, statement: Base, is_term: Callable[[Base], bool]) -> Base | None:
    """The `term` of `total = total + factor * term / divisor`, with any number of factors.

    It is None unless adding a part of the term at a time changes only the rounding.
    """
    target, _, value = statement.items
    if not isinstance(value, F.Level_2_Expr):
        return None
    left, sign, right = value.items
    if sign == "+" and word(right) == word(target):
        left, right = right, left
    return _factor(scope, right, is_term) if word(left) == word(target) else None


def _factor(scope: Scope, node: Base, is_term: Callable[[Base], bool]) -> Base | None:
    if isinstance(node, F.Parenthesis):
        return _factor(scope, node.items[1], is_term)
    if not isinstance(node, F.Add_Operand):
        return node if is_term(node) else None
    left, operator, right = node.items
    if operator == "/":
        return _factor(scope, left, is_term) if type_of(scope, left).base == "real" else None
    return _factor(scope, left, is_term) or _factor(scope, right, is_term)


def subtotals(before: Sequence[Step], loop: Step, after: Sequence[Step]) -> set[str]:
    """The variables that start from zero `before` an inner loop, and are added up `after` it."""
    zeroed = {word(x.node.items[0]) for x in before if _is_zero(x.node.items[2])}
    terms = [added_term(x.scope, x.node, lambda node: word(node) in zeroed) for x in after]
    for step, term in zip(after, terms, strict=True):
        is_sum = isinstance(term, F.Name) and _mentions(step.node, zeroed) == 1
        if not is_sum or not _is_only_added_to(word(term), before, loop):
            raise StaysOnHost(f"line {step.location.line} is between its two loops")
    return set(map(word, terms))


def _is_zero(node: Base) -> bool:
    is_number = isinstance(node, F.Int_Literal_Constant | F.Real_Literal_Constant)
    return is_number and float(word(node.items[0]).replace("d", "e").replace("q", "e")) == 0


def _mentions(node: Base | list[Base], names: Collection[str]) -> int:
    return sum(isinstance(x, F.Name) and word(x) in names for x in descendants(node))


def _is_only_added_to(name: str, before: Sequence[Step], loop: Step) -> bool:
    """Whether all that the loop does with a variable is `name = name + ...`."""
    updates = [
        step
        for step in loop.walk()
        if step.rule == "Assignment_Stmt" and word(step.node.items[0]) == name
    ]
    for step in updates:
        target, _, value = step.node.items
        first = value
        while isinstance(first, F.Level_2_Expr):
            first = first.items[0]
        bases = type_of(step.scope, target).base, type_of(step.scope, value).base
        if word(first) != name or not (bases[0] == "real" or bases == ("integer", "integer")):
            return False
    statements = [
        step.node for step in loop.walk() if step.parent and step.parent.rule != "If_Stmt"
    ]
    is_set_once = _mentions([step.node for step in before], {name}) == 1
    return is_set_once and _mentions(statements, {name}) == 2 * len(updates)
