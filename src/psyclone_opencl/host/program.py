"""The procedures that a program can run, with the facts of each of their statements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from fparser.two.utils import Base

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.aliases import OUTSIDE, Aliases
from psyclone_opencl.host.callees import Callees
from psyclone_opencl.host.facts import DataUse, Facts, How, ProcedureCall
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.references import Part, Reference
from psyclone_opencl.host.scan import Scanner
from psyclone_opencl.host.search import used_files
from psyclone_opencl.host.sentinels import behind_sentinels
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import DerivedType, Role, Symbol
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import links, rule_of, word

_DATA_MACRO = re.compile(r"^[ \t]*#\s*define.*%\s*(get_)?data\b", re.I | re.M)
#: A Cray pointer gets its target from `loc`, which already counts as an escape.
_HARMLESS_DECLARATIONS = ("Asynchronous_Stmt", "Bind_Stmt", "Volatile_Stmt", "Cray_Pointer_Stmt")


def _not_understood(scope: Scope, node: Base) -> Diagnostic:
    where = scope.file.locate(node)
    if rule_of(node) == "Include_Stmt":
        return Diagnostic(where, "cannot find this file", "give the folder that holds it with -d")
    return Diagnostic(where, "this declaration is not understood", "write it in Fortran 2008")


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
        #: The procedures of the kernels that invokes name.
        self.kernels: set[Scope] = set()
        self._callable_from_c: dict[Scope, None] = {}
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
        #: The allocatable variables whose storage may pass to another name.
        self._moving = {
            origin for variable in self._moved() for origin in self.aliases.origins(variable)
        }
        self._is_written = cache(self._find_write)

    @property
    def names_buffers(self) -> bool:
        """Code that launches kernels of its own counts on each field keeping its buffer."""
        return any("device_ptr" in self.semantics.words(file) for file in self.files)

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
                self.callees.escaped.update(self.callees.indirect)
            if any(facts.foreign for facts in self.facts.values()):
                self.callees.escaped.update(self._callable_from_c)
            self.open.update(self.callees.escaped)
        for dummy in (dummy for unit in self.open for dummy in unit.dummies):
            if dummy.derived or dummy.has("pointer"):
                self.aliases.add(dummy, Reference((Part(OUTSIDE),)))

    def _extent(self) -> tuple[int, ...]:
        callees = self.callees
        found = (callees.indirect, callees.types, callees.escaped, self.open)
        return (*map(len, found), callees.has_unseen_values)

    def _scan_unit(self, unit: Scope) -> Iterator[Scope]:
        unread = [] if unit in self.kernels else behind_sentinels(unit, self.callees)
        for step in body_of(unit).walk():
            self.facts[step] = Scanner(step, self.callees, self.aliases).scan()
            called = [call.callee for call in self.facts[step].calls]
            self.kernels.update(called if step.is_invoke else ())
            yield from called
        self.facts[body_of(unit)].uses += [DataUse(variable, How.ESCAPE) for variable in unread]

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
        if "bind(c)" in scope.prefixes:
            self._callable_from_c[scope] = None
        for node in scope.unread:
            if rule_of(node) not in _HARMLESS_DECLARATIONS:
                raise Refusal(_not_understood(scope, node))
        for node in scope.declarations:
            target = links(node.children[-1]) if rule_of(node) == "Proc_Decl" else None
            for link in target or ():
                self.callees.indirect.update(self.callees.named(scope, link.name).units)
        for inner in scope.contained:
            self._add_declarations(inner)

    def dynamic_types(self, variable: Symbol) -> list[DerivedType]:
        """The types that a polymorphic variable may have, going by what it is associated with."""
        origins, possible = self.aliases.origins(variable), self.callees.dynamic_types(variable)
        is_free = (x.has("class") and x.has("allocatable", "pointer", "computed") for x in origins)
        if not any(is_free) and not self.aliases.is_outside(variable):
            return [derived for derived in possible if any(x.derived is derived for x in origins)]
        if not (variable.type and variable.type.name == "*"):
            return possible
        # What CLASS(*) holds can be used only through SELECT TYPE, or under another name.
        guards = (name for name in self.aliases.selectors if name.declared)
        names = [*origins, *(name for name in guards if self.aliases.named_origins(name) & origins)]
        declared = {name.derived for name in names}
        return [derived for derived in possible if not declared.isdisjoint(derived.lineage())]

    def is_fixed_name(self, reference: Reference) -> bool:
        """Whether a designator means the same storage wherever its root is in scope."""
        parts = reference.parts
        is_literal = all(word(index).isdigit() for part in parts for index in part.subscripts)
        is_movable = reference.has("pointer", "computed")
        origins = (origin for part in parts for origin in self.aliases.origins(part.variable))
        return is_literal and not is_movable and self._moving.isdisjoint(origins)

    def _moved(self) -> Iterator[Symbol]:
        """The variables that are given to move_alloc, or to a procedure that could do that."""
        for step, facts in self.facts.items():
            pointers = [
                pointer for pointer, _ in facts.associations if step.rule != "Allocate_Stmt"
            ]
            found = [x for x in pointers if not x.last.has("pointer")]
            found += [
                use.reference
                for use in facts.uses
                if any(d.has("allocatable") and not d.has("intent(in)") for d in use.dummies)
                or (use.how is How.WRITE and "move_alloc" in step.statement.bare.lower())
            ]
            yield from ((reference.field or reference).last for reference in found)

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
            if dummy.has("intent(out)") or any(
                u.how is not How.PASS and self.writes(u) for u in uses
            ):
                return True
            dummies += {next_one for use in uses for next_one in use.dummies}.difference(dummies)
        return False
