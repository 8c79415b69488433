"""The executable part of a procedure, as a tree of statements and constructs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from psyclone_opencl.errors import Location
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.reading import is_directive
from psyclone_opencl.source.statements import Statement
from psyclone_opencl.source.syntax import items, rule_of, word

_LOOPS = re.compile(r"\w*Do_Construct|Forall_Construct")
_BRANCHES = ("If_Construct", "If_Stmt", "Case_Construct", "Select_Type_Construct")
_CLAUSES = (
    "Else_If_Stmt",
    "Else_Stmt",
    "Case_Stmt",
    "Type_Guard_Stmt",
    "Masked_Elsewhere_Stmt",
    "Elsewhere_Stmt",
)
_DO = r"(\w+\s*:)?\s*do\s*(\d*)\s*,?\s*"
_WHILE = re.compile(rf"{_DO}while\s*\(", re.I)
_CONCURRENT = re.compile(rf"{_DO}concurrent\s*\(", re.I)
_ENDS = re.compile(r"End_\w+_Stmt|Contains_Stmt")


@dataclass(eq=False)
class Step:
    """A statement, or a construct with the steps inside it."""

    #: The statement; for a construct, the one that opens it.
    node: Any
    scope: Scope
    parent: Step | None = None
    #: The grammar rule of the whole construct, or of the statement.
    rule: str = ""
    body: list[Step] = field(default_factory=list)
    #: The END statement of a construct that has one.
    end: Any = None
    #: The position in the parent's body.
    index: int = 0

    @cached_property
    def statement(self) -> Statement:
        return self.scope.file.statement(self.node)

    @property
    def location(self) -> Location:
        return self.scope.file.at(self.statement.first)

    @property
    def unit(self) -> Scope:
        return self.scope.unit

    @property
    def is_loop(self) -> bool:
        return bool(_LOOPS.fullmatch(self.rule))

    @property
    def is_branch(self) -> bool:
        return self.rule in _BRANCHES

    @property
    def is_clause(self) -> bool:
        """Whether this starts a further branch of its parent."""
        return self.rule in _CLAUSES

    @property
    def is_invoke(self) -> bool:
        return self.rule == "Call_Stmt" and word(self.node.children[0]) == "invoke"

    @property
    def is_while(self) -> bool:
        return self.is_loop and bool(_WHILE.match(self.statement.bare))

    @property
    def is_concurrent(self) -> bool:
        concurrent = self.is_loop and _CONCURRENT.match(self.statement.bare)
        return self.rule == "Forall_Construct" or bool(concurrent)

    @property
    def ends_loop(self) -> bool:
        """Whether this is the labelled statement that a DO loop names as its last."""
        loops = (outer for outer in self.outwards() if outer.is_loop)
        label = self.rule != "Body" and self.statement.label
        return bool(label) and any(_end_label(loop) == label for loop in loops)

    @property
    def is_jump_target(self) -> bool:
        labelled = self.rule not in ("Body", "Format_Stmt") and self.statement.label
        return (bool(labelled) and not self.ends_loop) or self.rule == "Entry_Stmt"

    @property
    def has_preprocessor_lines(self) -> bool:
        if "#" not in self.scope.file.text:
            return False
        *_, last = self.walk()
        lines = self.scope.file.text.split("\n")[self.statement.first : last.statement.last]
        return any(map(is_directive, lines))

    def walk(self) -> Iterator[Step]:
        yield self
        for step in self.body:
            yield from step.walk()

    def outwards(self) -> Iterator[Step]:
        """The constructs round this step, innermost first, ending with the procedure's body."""
        step = self.parent
        while step:
            yield step
            step = step.parent

    def add(self, node: Any, scope: Scope, kind: str) -> Step:
        self.body.append(Step(node, scope, self, kind, index=len(self.body)))
        return self.body[-1]


def _end_label(loop: Step) -> str:
    match = re.match(_DO, loop.statement.bare, re.I)
    return match[2] if match else ""


def body_of(unit: Scope) -> Step:
    """A procedure's declarations, its statements, and last the one at which it returns."""
    if unit.body is None:
        unit.body = _body(unit)
    return unit.body


def _body(unit: Scope) -> Step:
    root = Step(unit.node, unit, rule="Body")
    _fill(root, unit.node.content, unit)
    parts = [part for part in unit.node.content if rule_of(part).endswith("Subprogram_Part")]
    root.add(parts[0].content[0] if parts else unit.node.content[-1], unit, "Return_Stmt")
    return root


def _fill(owner: Step, parts: list[Any], scope: Scope) -> None:
    for node in scope.declarations:
        owner.add(node, scope, "Declaration")
    for part in parts:
        if rule_of(part) == "Execution_Part":
            for node in part.content:
                _add(owner, node, scope)


def _add(parent: Step, node: Any, scope: Scope) -> None:
    kind = rule_of(node)
    if kind == "If_Stmt":
        _add(parent.add(node, scope, kind), node.children[1], scope)
    elif not hasattr(node, "content"):
        parent.add(node, scope, kind)
    elif kind == "Block_Construct":
        inner, step = scope.inner(node), parent.add(node.content[0], scope, kind)
        _fill(step, [], inner)
        _add_members(
            step, [n for n in node.content[1:] if rule_of(n) != "Specification_Part"], inner
        )
        step.add(step.end, inner, "End_Block_Stmt")
    elif kind in ("Execution_Part", "Do_Body", "Do_Block"):
        _add_members(parent, node.content, scope)
    else:
        _add_members(parent.add(node.content[0], scope, kind), node.content[1:], scope)


def _add_members(step: Step, members: list[Any], scope: Scope) -> None:
    inner = scope
    if step.rule == "Associate_Construct":
        inner = scope.associate([item.children[::2] for item in items(step.node.children[1])])
    for node in members:
        if _ENDS.fullmatch(rule_of(node)):
            step.end = node
            continue
        if rule_of(node) == "Type_Guard_Stmt":
            inner = scope.type_guard(step.node, node)
        _add(step, node, inner)
