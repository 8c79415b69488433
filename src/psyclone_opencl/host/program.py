"""The procedures that a program can run, with the facts of each of their statements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.aliases import OUTSIDE, Aliases
from psyclone_opencl.host.callees import Callees
from psyclone_opencl.host.facts import DataUse, Facts, How, ProcedureCall
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.references import Part, Reference
from psyclone_opencl.host.scan import Scanner
from psyclone_opencl.host.search import used_files
from psyclone_opencl.host.sentinels import check_sentinels
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import links, rule_of

_DATA_MACRO = re.compile(r"^[ \t]*#\s*define.*%\s*(get_)?data\b", re.I | re.M)


class HostProgram:
    """The procedures that the main programs can reach, with the facts of their statements.

    Raises Refusal if a file that may touch fields cannot be read.
    """

    def __init__(self, semantics: Program, mains: list[Scope], others: list[Scope]) -> None:
        """`others` are procedures to analyse even if no main program reaches them."""
        self.semantics = semantics
        self.callees = Callees(semantics)
        self.modules: list[Scope] = []
        self.files: list[SourceFile] = []
        #: Procedures that may be called from where we cannot see, at any time.
        self.open: dict[Scope, None] = {}
        self._scan(mains)
        self.reached = set(self.units)
        self.open.update(dict.fromkeys(unit for unit in others if unit not in self.reached))
        if not self.reached.issuperset(others):
            self._scan(mains)
        self.sites: dict[Scope, list[ProcedureCall]] = defaultdict(list)
        self._uses: dict[Symbol, list[DataUse]] = defaultdict(list)
        for facts in self.facts.values():
            for call in facts.calls:
                self.sites[call.callee].append(call)
            for use in facts.uses:
                self._uses[self.aliases.unaliased(use.reference).root].append(use)
        self._is_written = cache(self._find_write)

    def _scan(self, mains: list[Scope]) -> None:
        """Indirect calls and overriding depend on what has been found, so scan until it settles."""
        self._add_files([unit.file for unit in (*mains, *self.open)])
        known = None
        while known != self._extent():
            known = self._extent()
            self.aliases = Aliases()
            self.facts: dict[Step, Facts] = {}
            self.units = list(dict.fromkeys([*mains, *self.open, *self.callees.indirect]))
            seen = set(self.units)
            for unit in self.units:
                new = [callee for callee in self._scan_unit(unit) if callee not in seen]
                self.units += dict.fromkeys(new)
                seen.update(new)
            self._add_files([unit.file for unit in self.units])
            if any(facts.unseen for facts in self.facts.values()):
                self.open.update(self.callees.indirect)
        for dummy in (dummy for unit in self.open for dummy in unit.dummies if dummy.derived):
            self.aliases.add(dummy, Reference((Part(OUTSIDE),)))

    def _extent(self) -> tuple[int, ...]:
        return len(self.callees.indirect), len(self.callees.types), len(self.open)

    def _scan_unit(self, unit: Scope) -> Iterator[Scope]:
        check_sentinels(unit, self.callees)
        for step in body_of(unit).walk():
            self.facts[step] = Scanner(step, self.callees, self.aliases).scan()
            yield from (call.callee for call in self.facts[step].calls)

    def _add_files(self, start: list[SourceFile]) -> None:
        if set(self.files).issuperset(start):
            return
        for file in used_files(self.semantics, start):
            if file not in self.files:
                self.files.append(file)
                for unit in self._units_of(file):
                    self._add_declarations(unit)

    def _units_of(self, file: SourceFile) -> list[Scope]:
        if macro := _DATA_MACRO.search(file.text):
            where = file.at(file.text.count("\n", 0, macro.end()) + 1)
            remedy = "use 'psyclone-opencl generate', which expands macros"
            raise Refusal(Diagnostic(where, "this macro may hide the data of a field", remedy))
        try:
            return self.semantics.units(file)
        except Refusal:
            if file.modules and self.callees.is_harmless(file.modules[0]):
                return []
            raise

    def _add_declarations(self, scope: Scope) -> None:
        self.modules += [scope] * (scope.category in ("module", "submodule"))
        for entity in scope.symbols.values():
            if entity.role is Role.TYPE and entity.known_type:
                self.callees.types.append(entity.known_type)
                for name in entity.known_type.finals:
                    self.open.update(self.callees.named(scope, name).units)
        for node in scope.declarations:
            target = links(node.children[-1]) if rule_of(node) == "Proc_Decl" else None
            for link in target or ():
                self.callees.indirect.update(self.callees.named(scope, link.name).units)
        for inner in scope.contained:
            self._add_declarations(inner)

    def writes(self, use: DataUse) -> bool:
        """Whether a use may change the values of what it names."""
        if use.how is How.PASS:
            return any(map(self._is_written, use.dummies))
        return use.how not in (How.READ, How.FETCH)

    def _find_write(self, start: Symbol) -> bool:
        """Follow a dummy argument through the procedures that it is passed on to."""
        dummies = [start]
        for dummy in dummies:
            if dummy.has("intent(in)", "value") and not dummy.has("pointer"):
                continue
            uses = self._uses[dummy]
            if dummy.has("intent(out)", "namelist") or any(
                u.how is not How.PASS and self.writes(u) for u in uses
            ):
                return True
            dummies += {next_one for use in uses for next_one in use.dummies}.difference(dummies)
        return False
