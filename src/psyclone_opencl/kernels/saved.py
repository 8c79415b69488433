"""Finds the saved variables that carry nothing from one call to the next.

`logical :: frozen = .false.` is saved. If every call assigns it before reading it, each point
can have its own. This goes by the procedure's whole source, not by the branches that one kernel
takes, since another caller could read what the kernel leaves behind.
"""

from collections.abc import Sequence
from typing import Any

from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import arguments, children, descendants, items, rule_of, word

_CHOICES = {
    "If_Construct": ("If_Then_Stmt", "Else_If_Stmt", "Else_Stmt"),
    "Case_Construct": ("Case_Stmt",),
}
_ENDINGS = ("Return_Stmt", "Stop_Stmt", "Error_Stop_Stmt")
_JUMPS = ("Goto_Stmt", "Computed_Goto_Stmt", "Arithmetic_If_Stmt", "Alt_Return_Spec")


class _Carried(Exception):
    """The value from an earlier call may be read."""


def is_scratch(symbol: Symbol) -> bool:
    """Whether every call gives the variable a value before it reads it."""
    scope = symbol.scope
    if scope.unread or symbol.has("target", "allocatable"):
        return False
    parts = scope.node.content
    declared = [p for p in parts if rule_of(p) == "Specification_Part"]
    hidden = ("Namelist_Stmt", "Stmt_Function_Stmt")
    if any(
        rule_of(n) in hidden and _mentions(n, {symbol.name})
        for p in declared
        for n in descendants(p)
    ):
        return False
    body = [node for part in parts if rule_of(part) == "Execution_Part" for node in part.content]
    if scope.category == "block":
        body = [node for node in parts if rule_of(node) != "Specification_Part"]
    try:
        _Walk(symbol).sequence(body)
    except _Carried:
        return False
    return True


def _mentions(node: Any, names: set[str]) -> bool:
    return any(rule_of(n) in ("Name", "Type_Name") and word(n) in names for n in descendants(node))


def _parts(symbol: Symbol) -> set[str]:
    """The spellings of its components, or of the elements of a short vector."""
    if symbol.has("pointer"):
        return set()
    if symbol.derived and not symbol.rank:
        names = (name for type in symbol.derived.lineage() for name in type.components)
        return {f"{symbol.name}%{name}" for name in names}
    size = word(symbol.shape)
    return {
        f"{symbol.name}({k + 1})"
        for k in range(int(size) if size.isdigit() and len(size) < 3 else 0)
    }


class _Walk:
    """Follows the statements that run while the variable has not been assigned."""

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol
        self.parts = _parts(symbol)
        #: Naming any of these may read it. So may calling a contained procedure.
        self.readers = {symbol.name}
        if any(_mentions(inner.node, self.readers) for inner in symbol.scope.contained):
            self.readers |= {inner.name for inner in symbol.scope.contained}

    def sequence(self, nodes: Sequence[Any]) -> bool:
        """Whether the variable is assigned on each path that reaches the end."""
        missing = set(self.parts)
        for node in nodes:
            if rule_of(node) == "Assignment_Stmt" and word(node.items[0]) in self.parts:
                self._check(node.items[2])
                missing.discard(word(node.items[0]))
                if not missing:
                    return True
            elif self._statement(node):
                return True
        return False

    def _check(self, *nodes: Any) -> None:
        for node in children(nodes):
            if _mentions(node, self.readers):
                raise _Carried
            for inner in descendants(node):
                named_exit = rule_of(inner) == "Exit_Stmt" and inner.items[1] is not None
                if named_exit or rule_of(inner) in _JUMPS or _has_label_spec(inner):
                    raise _Carried

    def _statement(self, node: Any) -> bool:
        rule = rule_of(node)
        if rule in _CHOICES:
            return self._choice(node, _CHOICES[rule])
        if rule == "If_Stmt":
            self._check(node.items[0])
            self._statement(node.items[1])
            return False
        if rule.endswith("Do_Construct"):
            return self._loop(node)
        if rule in ("Assignment_Stmt", "Pointer_Assignment_Stmt") and self._is_whole(node.items[0]):
            self._check(node.items[1:])
            if (rule == "Assignment_Stmt") == self.symbol.has("pointer"):
                raise _Carried
            return True
        if rule == "Nullify_Stmt" and any(map(self._is_whole, items(node.items[1]))):
            return True
        if rule == "Call_Stmt" and self._is_output(node):
            return True
        self._check(node)
        return rule in _ENDINGS

    def _is_whole(self, node: Any) -> bool:
        name, colons = self.symbol.name, ",".join(":" * self.symbol.rank)
        return word(node) in (name, f"{name}({colons})")

    def _choice(self, node: Any, headings: tuple[str, ...]) -> bool:
        content = node.content[:-1]
        starts = [number for number, item in enumerate(content) if rule_of(item) in headings]
        self._check(content[0], *(content[start] for start in starts))
        ends = [*starts[1:], len(content)]
        arms = [self.sequence(content[a + 1 : b]) for a, b in zip(starts, ends, strict=False)]
        heads = (word(content[start]) for start in starts)
        is_complete = any(head.startswith("casedefault") for head in heads)
        return all(arms) and (is_complete or any(rule_of(item) == "Else_Stmt" for item in content))

    def _loop(self, node: Any) -> bool:
        head, *body = node.content
        control = head.items[-1]
        counter = control.items[1] if control else None
        if counter and word(counter[0]) == self.symbol.name:
            self._check(counter[1])
            return True
        self._check(head)
        if counter and self._fills(node):
            return True
        self.sequence(body)
        return False

    def _fills(self, loop: Any) -> bool:
        """Whether a nest of loops over the declared bounds begins by assigning each element."""
        ranges: dict[str, list[str]] = {}
        first = loop
        while rule_of(first).endswith("Do_Construct"):
            head, *body = first.content
            counter = head.items[-1] and head.items[-1].items[1]
            if not counter or any(rule_of(node) == "Label_Do_Stmt" for node in body):
                return False
            ranges[word(counter[0])] = list(map(word, counter[1]))
            first = next((node for node in body if _mentions(node, self.readers)), None)
        if rule_of(first) != "Assignment_Stmt" or rule_of(first.items[0]) != "Part_Ref":
            return False
        name, subscripts = first.items[0].items
        looped = [ranges.pop(word(subscript), None) for subscript in items(subscripts)]
        declared = [[word(x or 1) for x in bounds.items] for bounds in items(self.symbol.shape)]
        if ranges or word(name) != self.symbol.name or looped != declared:
            return False
        self._check(first.items[2])
        if any(rule_of(node) in ("Exit_Stmt", "Cycle_Stmt", *_JUMPS) for node in descendants(loop)):
            return False
        # After that, the loops may use the same element, but no other.
        uses = [n for n in descendants(loop) if rule_of(n) == "Name" and word(n) in self.readers]
        return all(word(use.parent) == word(first.items[0]) for use in uses)

    def _is_output(self, call: Any) -> bool:
        """Whether a CALL passes the variable to an INTENT(OUT) dummy, and does not read it."""
        found, given = self.symbol.scope.lookup(word(call.items[0])), arguments(call.items[1])
        if found is None or found.role is not Role.PROCEDURE or self.symbol.has("pointer"):
            return False
        callee = found.procedure
        for number, (keyword, actual) in enumerate(given[: len(callee.dummies)]):
            dummy = callee.symbols.get(keyword) if keyword else callee.dummies[number]
            if self._is_whole(actual) and dummy and dummy.has("intent(out)") and not dummy.rank:
                self._check(call.items[0], *(node for _, node in given if node is not actual))
                return True
        return False


def _has_label_spec(node: Any) -> bool:
    return rule_of(node).endswith("_Spec") and word(node).startswith(("err=", "end=", "eor="))
