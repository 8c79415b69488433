"""Tells which way a condition in the time loop can go step after step. Only warnings rest on it.

if (debug)                  either way, since nothing in the loop changes a namelist switch
if (mod(step, 10) == 0)     only false
if (step > spin_up)         only true
if (time >= next_output)    not known, so neither
"""

import operator
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from fparser.two.utils import Base

from psyclone_opencl.host.facts import How, ProcedureCall
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.order import called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import is_field
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.semantics.types import constant
from psyclone_opencl.source.syntax import arguments, children, identifier, links, rule_of, word

EITHER, NEITHER = frozenset({True, False}), frozenset[bool]()
_COMPARISONS = {
    "==": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
#: The variables and functions that are being followed, to stop at a cycle.
_Pending = tuple[Symbol, ...]


class Conditions:
    """Knows what the time loops change."""

    def __init__(self, program: HostProgram, loops: Collection[Step]) -> None:
        self._program = program
        self._undeclared = cache(Symbol)
        inside = {step for loop in loops for step in loop.walk()}
        callees = [call.callee for step in inside for call in program.facts[step].calls]
        self._inside = inside.union(*(body_of(x).walk() for x in called_from(program, callees)))
        self._counters = {symbol for loop in loops for symbol in self._indices(loop)}
        #: The statements in the loops that may change each variable or component.
        self._writers: dict[Symbol, list[Step]] = defaultdict(list)
        for step in self._inside:
            uses = program.facts[step].uses
            written = [x.reference.last for x in uses if x.how not in (How.READ, How.PASS)]
            written += [self._undeclared(x.name) for x in written if not step.scope.lookup(x.name)]
            for variable in (*written, *self._indices(step)):
                for origin in program.aliases.named_origins(variable):
                    self._writers[origin].append(step)

    def _indices(self, step: Step) -> list[Symbol]:
        return [self._meaning(step, name) for name in self._program.facts[step].indices]

    def _meaning(self, step: Step, name: str) -> Symbol:
        """Undeclared names that are spelt alike count as one variable."""
        return step.scope.lookup(name) or self._undeclared(name)

    def outcomes(self, node: Base, step: Step, pending: _Pending = ()) -> frozenset[bool]:
        """The values that a condition of `step` may keep for all the steps, or all but a few."""
        if (fixed := _constant_condition(step.scope, node)) is not None:
            return frozenset({fixed})
        symbol, parts = _operator(node), list(children(node))
        if rule_of(node) == "Parenthesis" or symbol == ".not.":
            inner = self.outcomes(parts[0], step, pending)
            return frozenset(value != (symbol == ".not.") for value in inner)
        if symbol in (".and.", ".or."):
            left, right = (self.outcomes(part, step, pending) for part in parts)
            decisive = symbol == ".or."
            return (left & right) | ((left | right) & {decisive})
        if found := self._sources(node, step, pending):
            variable, sources = found
            return NEITHER.union(*(self.outcomes(*x, (*pending, variable)) for x in sources))
        if self._is_steady(node, step, pending):
            return EITHER
        if symbol in ("==", "/="):
            return frozenset({symbol == "/="})
        for counter, limit, rises in ((0, 1, ">"), (1, 0, "<")) if symbol in _COMPARISONS else ():
            if self._is_counter(parts[counter], step) and self._is_steady(parts[limit], step):
                return frozenset({symbol.startswith(rises)})
        return NEITHER

    def of_selector(self, node: Base, step: Step) -> frozenset[bool]:
        """As `outcomes`, for whether SELECT CASE takes one of its cases."""
        return EITHER if self._is_steady(node, step) else NEITHER

    def _is_counter(self, node: Base, step: Step, pending: _Pending = ()) -> bool:
        if found := self._sources(node, step, pending):
            return all(self._is_counter(*x, (*pending, found[0])) for x in found[1])
        return rule_of(node) == "Name" and self._meaning(step, word(node)) in self._counters

    def _is_steady(self, node: Base, step: Step, pending: _Pending = ()) -> bool:
        """Whether an expression has the same value in every step."""
        if found := self._sources(node, step, pending):
            return all(self._is_steady(*x, (*pending, found[0])) for x in found[1])
        chain = links(node)
        if chain is None:
            return all(self._is_steady(child, step, pending) for child in children(node))
        symbol: Symbol | None = self._meaning(step, chain[0].name)
        for link, following in zip(chain, [*chain[1:], None], strict=True):
            values = (value for _, value in arguments(link.listed))
            if not all(self._is_steady(value, step, pending) for value in values):
                return False
            if symbol and not self._stays(symbol, pending):
                return False
            derived = symbol.derived if symbol and symbol.is_data else None
            symbol = derived.component(following.name) if derived and following else None
            if following and symbol is None:
                return False  # A type-bound function.
        return True

    def _stays(self, symbol: Symbol, pending: _Pending) -> bool:
        """Whether a variable keeps its value, or a function its value for the same arguments."""
        if symbol.role is Role.PROCEDURE and symbol not in pending:
            unit, facts = symbol.procedure, self._program.facts
            inner = [facts[step] for step in body_of(unit).walk() if step in facts]
            paths = (use.reference.path for each in inner for use in each.uses)
            outer = (x for path in paths for x in path if x.declared_in is not unit or x.is_saved)
            has_calls = any(each.has_calls for each in inner)
            return not has_calls and all(self._stays(x, (*pending, symbol)) for x in outer)
        if not symbol.is_data:
            return symbol.role is Role.LIBRARY
        origins = self._program.aliases.origins(symbol)
        is_unknown = symbol.has("external") or not all(origin.name for origin in origins)
        return not (is_unknown or is_field(symbol.derived) or origins & self._writers.keys())

    def _sources(
        self, node: Base, step: Step, pending: _Pending
    ) -> tuple[Symbol, list[tuple[Base, Step]]] | None:
        """A variable with the expressions that it stands for, if it is a dummy or is set once."""
        variable = step.scope.variable(word(node)) if rule_of(node) == "Name" else None
        if variable is None or variable in pending:
            return None
        writers = self._writers.get(variable, [])
        if variable.has("dummy") and not writers:
            calls = [x for x in self._program.sites[variable.scope] if x.step in self._inside]
            actuals = [(_actual(call, variable), call.step) for call in calls]
            is_known = calls and all(actual is not None for actual, _ in actuals)
            return (variable, actuals) if is_known else None
        if len(writers) != 1 or writers[0].rule != "Assignment_Stmt":
            return None
        (writer,), places = writers, (step, *step.outwards())
        comes_first = any(x.parent is writer.parent and x.index > writer.index for x in places)
        return (variable, [(writer.node.children[2], writer)]) if comes_first else None


def _actual(call: ProcedureCall, dummy: Symbol) -> Base | None:
    """The expression that a CALL statement gives for a dummy argument."""
    if call.step.rule != "Call_Stmt" or call.callee.result:
        return None
    given = arguments(call.step.node.children[1])
    passed_objects = max(0, len(call.actuals) - len(given))
    names = call.callee.dummy_names[passed_objects:]
    pairs = zip(names, given, strict=False)
    return next((value for name, (key, value) in pairs if (key or name) == dummy.name), None)


def _operator(node: Base) -> str:
    found = [] if links(node) else [item for item in node.children if isinstance(item, str)]
    return identifier(found[0]) if found else ""


def _constant_condition(scope: Scope, node: Base, pending: _Pending = ()) -> bool | None:
    """The value of a logical literal or parameter, or of a comparison of integer constants."""
    if rule_of(node) == "Logical_Literal_Constant":
        return word(node).startswith(".true.")
    if (symbol := _operator(node)) in _COMPARISONS:
        left, right = (constant(scope, part) for part in children(node))
        return None if left is None or right is None else _COMPARISONS[symbol](left, right)
    name = scope.variable(word(node)) if rule_of(node) == "Name" else None
    if name and name.has("parameter") and name.initial and name not in pending:
        return _constant_condition(name.scope, name.initial, (*pending, name))
    return None
