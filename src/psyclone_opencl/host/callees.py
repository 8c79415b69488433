"""Finds the procedures that a call may run, and pairs their dummies with its actual arguments."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.host import library
from psyclone_opencl.host.entities import UNSEEN_TYPE, Derived, Generic, Variable
from psyclone_opencl.host.references import Reference
from psyclone_opencl.host.scopes import Names, Scope
from psyclone_opencl.host.search import defining, used_files

_REACHES = re.compile(r"\b(field_mod|grid_mod|pointer|external|interface)\b")


@dataclass(frozen=True)
class Actual:
    keyword: str | None
    node: Any
    reference: Reference | None


@dataclass
class Targets:
    """What a call may run. Each procedure comes with the dummy that takes the passed object."""

    procedures: list[tuple[Scope, str | None]] = field(default_factory=list)
    unseen: bool = False

    @property
    def units(self) -> dict[Scope, None]:
        return {procedure: None for procedure, _ in self.procedures}

    def __iadd__(self, other: "Targets") -> "Targets":
        self.procedures += other.procedures
        self.unseen |= other.unseen
        return self


class Callees:
    def __init__(self, names: Names) -> None:
        self.names = names
        #: The derived types of the program, and the procedures that it passes or points at.
        self.types: list[Derived] = []
        self.indirect: dict[Scope, None] = {}
        self._externals: dict[str, list[Scope]] = {}

    def named(self, scope: Scope, name: str, within: tuple = ()) -> Targets:
        """The user's procedures that a name may stand for."""
        found = Targets()
        for entity in scope.meanings(name):
            if isinstance(entity, Scope):
                found.procedures.append((entity, None))
            elif isinstance(entity, Generic) and entity not in within:
                for home, specific in entity.specifics:
                    found += self.named(home, specific, (*within, entity))
            elif isinstance(entity, Variable) and entity.has("result") and entity.scope:
                found.procedures.append((entity.scope, None))
            elif isinstance(entity, Variable) and entity.has("dummy", "pointer"):
                found.procedures += [(procedure, None) for procedure in self.indirect]
            elif isinstance(entity, Variable):
                external = self.external(entity.name)
                # C reaches nothing but its arguments.
                found += Targets(external.procedures) if entity.has("bind(c)") else external
        return found

    def external(self, name: str) -> Targets:
        if name not in self._externals:
            units = [unit for file in defining(self.names, name) for unit in self.names.units(file)]
            units += [p for unit in units if unit.kind == "submodule" for p in unit.contained]
            self._externals[name] = [u for u in units if (u.kind, u.name) == ("procedure", name)]
        found = self._externals[name]
        return Targets([(p, None) for p in found], not found and not library.is_procedure(name))

    def bound(self, derived: Derived, name: str) -> Targets:
        """The procedures behind a binding or procedure component, overriding ones included."""
        found = Targets(unseen=UNSEEN_TYPE in derived.lineage())
        if (component := derived.component(name)) and component.has("external"):
            found.procedures += [(p, _passed(p, component.attributes)) for p in self.indirect]
        family = dict.fromkeys([*derived.lineage(), *self.extensions(derived)])
        specifics = [name, *(s for member in family for s in member.generics.get(name, ()))]
        for member in family:
            for target, attributes in (
                member.bindings[s] for s in specifics if s in member.bindings
            ):
                if member.scope and "deferred" not in attributes:
                    named = self.named(member.scope, target)
                    found.procedures += [(p, _passed(p, attributes)) for p, _ in named.procedures]
                    found.unseen |= named.unseen
        return found

    def is_harmless(self, module: str) -> bool:
        """Whether a module that cannot be parsed can reach nothing but its arguments."""
        file = self.names.module_file(module)
        files = used_files(self.names, [file]) if file else []
        texts = (statement.bare.lower() for used in files for statement in used.statements)
        return bool(files) and not any(map(_REACHES.search, texts))

    def extensions(self, derived: Derived | None) -> list[Derived]:
        return [other for other in self.types if derived in list(other.lineage())[1:]]


def _passed(procedure: Scope, attributes: Iterable[str]) -> str | None:
    for attribute in attributes:
        if attribute == "nopass":
            return None
        if attribute.startswith("pass("):
            return attribute[len("pass(") : -1]
    return procedure.dummies[0].name if procedure.dummies else None


def pairings(
    targets: Targets, actuals: list[Actual], owner: Actual | None
) -> Iterator[tuple[Scope, dict[Variable, Actual]]]:
    """Each procedure that these arguments may fit, with the actual for each dummy."""
    for procedure, passed in dict.fromkeys(targets.procedures):
        dummies = {dummy.name: dummy for dummy in procedure.dummies}
        given = {dummies.pop(passed): owner} if owner and passed in dummies else {}
        order = list(dummies)
        keys = [a.keyword or "".join(order[n : n + 1]) for n, a in enumerate(actuals)]
        if not all(key in dummies for key in keys):
            continue
        pairs = {dummies[key]: actual for key, actual in zip(keys, actuals, strict=True)}
        complete = all(dummy in pairs or dummy.has("optional") for dummy in dummies.values())
        if complete and all(_fits(dummy, actual.reference) for dummy, actual in pairs.items()):
            yield procedure, {**given, **pairs}


def _fits(dummy: Variable, actual: Reference | None) -> bool:
    """False only where the types certainly differ."""
    if actual is None or dummy.type_name in ("", "*") or dummy.has("external"):
        return True
    wanted, given = dummy.type, actual.type
    vague = (UNSEEN_TYPE, library.PLAIN_TYPE, library.FIELD_BASE)
    if wanted in vague or given in vague or not (given or actual.last.type_name):
        return True
    if wanted is None or given is None:
        return wanted is given
    return wanted in given.lineage() or given in wanted.lineage()
