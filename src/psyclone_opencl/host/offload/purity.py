"""Finds the PURE procedures that need not be pure, so that they may launch operations.

The generated file drops the word. That is valid if a procedure is only ever called by its own name,
and never from where Fortran demands a pure one.
"""

import re
from functools import cached_property

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.flow import body_of
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.regions import enclosing_region
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.syntax import APPLICATIONS, descendants, rule_of, word

#: Statements that name a procedure without calling it.
_MENTIONS = ("Function_Stmt", "End_Function_Stmt", "Only_List", "Access_Id_List")
_CALLS = (*APPLICATIONS, "Call_Stmt")


class Purity:
    def __init__(self, program: HostProgram) -> None:
        self._program = program

    @cached_property
    def _names(self) -> list[Base]:
        trees = [file.tree for file in self._program.files]
        return [node for node in descendants(trees) if isinstance(node, F.Name | F.Type_Name)]

    def dropped_for(self, unit: Scope, within: tuple[Scope, ...] = ()) -> set[Scope] | None:
        """A pure procedure and those that call it, which must all lose PURE; None if one cannot."""
        program = self._program
        is_plain = unit.prefixes & {"pure", "elemental", "module"} == {"pure"}
        has_body = rule_of(unit.node) in ("Function_Subprogram", "Subroutine_Subprogram")
        if not (is_plain and has_body) or unit.contained or unit in (*within, *program.open):
            return None
        if unit.parent is None or any(x.unparsed for x in program.units):
            return None
        calls = [call.step for call in program.sites[unit]]
        found = {unit}
        for step in calls:
            around = (step, *step.outwards())
            if enclosing_region(step) or any(
                _needs_pure(x.rule) or x.is_concurrent for x in around
            ):
                return None
            if step.unit.prefixes & {"pure", "elemental"}:
                if (callers := self.dropped_for(step.unit, (*within, unit))) is None:
                    return None
                found |= callers
        known = {id(x) for x in descendants([unit.node, *(step.node for step in calls)])}
        for name in (x for x in self._names if word(x) == unit.name):
            is_called = rule_of(name.parent) in _CALLS and name.parent.items[0] is name
            is_own = any(name is x for x in descendants(unit.node))
            if not (
                is_own or rule_of(name.parent) in _MENTIONS or (is_called and id(name) in known)
            ):
                return None
        return found


def _needs_pure(rule: str) -> bool:
    return rule in ("Declaration", "Forall_Stmt", "Stmt_Function_Stmt")


def drop_pure(rewrite: Rewrite, unit: Scope) -> None:
    heading = body_of(unit)
    rewrite.replace(heading, re.sub(r"\bpure\s+", "", heading.statement.text, count=1, flags=re.I))
