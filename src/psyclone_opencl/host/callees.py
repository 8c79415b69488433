"""Finds the procedures that a call may run, and pairs their dummies with its actual arguments."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.host.references import Reference
from psyclone_opencl.host.search import used_files
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, DerivedType, Role, Symbol
from psyclone_opencl.semantics.types import type_of, type_of_symbol

_REACHES = re.compile(r"\b(field_mod|grid_mod|pointer|external|interface)\b")


@dataclass(frozen=True)
class ActualArgument:
    """An argument of a call. `reference` is None unless it is a designator."""

    keyword: str | None
    node: Any
    reference: Reference | None


@dataclass
class Targets:
    """What a call may run. Each procedure comes with the dummy that takes the passed object."""

    procedures: list[tuple[Scope, str | None]] = field(default_factory=list)
    unseen: bool = False
    #: Whether the types, kinds and ranks of the arguments decide among the procedures.
    is_generic: bool = False

    @property
    def units(self) -> dict[Scope, None]:
        return {procedure: None for procedure, _ in self.procedures}

    def __iadd__(self, other: "Targets") -> "Targets":
        self.procedures += other.procedures
        self.unseen |= other.unseen
        self.is_generic |= other.is_generic
        return self


class Callees:
    """Finds the procedures behind a name or a binding, among those of the program so far."""

    def __init__(self, semantics: Program) -> None:
        self.semantics = semantics
        #: The derived types of the program, and the procedures that it passes or points at.
        self.types: list[DerivedType] = []
        self.indirect: dict[Scope, None] = {}

    def named(self, scope: Scope, name: str, within: tuple = ()) -> Targets:
        """The user's procedures that a name may stand for."""
        found = Targets()
        for entity in scope.meanings(name):
            if entity.role is Role.PROCEDURE:
                found.procedures.append((entity.procedure, None))
            elif entity.role is Role.GENERIC and entity not in within:
                found.is_generic = True
                for specific in entity.specifics:
                    found += self.named(entity.scope, specific, (*within, entity))
            elif entity.has("result"):
                found.procedures.append((entity.scope, None))
            elif entity.has("dummy", "pointer"):
                found.procedures += [(procedure, None) for procedure in self.indirect]
            elif entity.is_data:
                external = self.external(entity.name)
                # C reaches nothing but its arguments.
                found += Targets(external.procedures) if entity.has("bind(c)") else external
        return found

    def external(self, name: str) -> Targets:
        found = self.semantics.externals(name)
        return Targets([(p, None) for p in found], not found and not library.is_procedure(name))

    def bound(self, derived: DerivedType, name: str) -> Targets:
        """The procedures behind a binding or procedure component, overriding ones included."""
        found = Targets(unseen=UNSEEN_TYPE in derived.lineage())
        if (component := derived.component(name)) and component.has("external"):
            found.procedures += [(p, _passed(p, component.attributes)) for p in self.indirect]
        family = dict.fromkeys([*derived.lineage(), *self.extensions(derived)])
        bindings = [binding for member in family for binding in member.bindings.values()]
        generics = [b for b in bindings if b.name == name and b.role is Role.GENERIC]
        found.is_generic = bool(generics)
        names = {name, *(specific for generic in generics for specific in generic.specifics)}
        for binding in bindings:
            if (
                binding.name in names
                and binding.role is Role.PROCEDURE
                and not binding.has("deferred")
            ):
                named = self.named(binding.scope, binding.specifics[0])
                found.procedures += [(p, _passed(p, binding.attributes)) for p in named.units]
                found.unseen |= named.unseen
        return found

    def is_harmless(self, module: str) -> bool:
        """Whether a module that cannot be parsed can reach nothing but its arguments."""
        file = self.semantics.module_file(module)
        files = used_files(self.semantics, [file]) if file else []
        texts = (statement.bare.lower() for used in files for statement in used.statements)
        return bool(files) and not any(map(_REACHES.search, texts))

    def extensions(self, derived: DerivedType | None) -> list[DerivedType]:
        return [other for other in self.types if derived in list(other.lineage())[1:]]


def _passed(procedure: Scope, attributes: Iterable[str]) -> str | None:
    for attribute in attributes:
        if attribute == "nopass":
            return None
        if attribute.startswith("pass("):
            return attribute[len("pass(") : -1]
    return procedure.dummies[0].name if procedure.dummies else None


def pairings(
    scope: Scope, targets: Targets, actuals: list[ActualArgument], owner: ActualArgument | None
) -> list[tuple[Scope, dict[Symbol, ActualArgument]]]:
    """Each procedure that a call in `scope` may run, with the actual argument for each dummy.

    A generic's specific procedure is left out only if an argument certainly does not fit it.
    """
    found = list(_candidates(scope, targets, actuals, owner))
    if not targets.is_generic or len(found) < 2:
        return found
    fitting = [(callee, pairs) for callee, pairs in found if _may_match(scope, callee, pairs)]
    return fitting if fitting and not scope.program.has_unknown_branches else found


def _may_match(scope: Scope, callee: Scope, pairs: dict[Symbol, ActualArgument]) -> bool:
    ranks = "elemental" not in callee.prefixes
    return not any(
        type_of(scope, actual.node).differs_from(type_of_symbol(callee, dummy), ranks)
        for dummy, actual in pairs.items()
    )


def _candidates(
    scope: Scope, targets: Targets, actuals: list[ActualArgument], owner: ActualArgument | None
) -> Iterator[tuple[Scope, dict[Symbol, ActualArgument]]]:
    """The procedures that the number, keywords and derived types of the arguments allow."""
    for procedure, passed in dict.fromkeys(targets.procedures):
        dummies = {dummy.name: dummy for dummy in procedure.dummies}
        given = {dummies.pop(passed): owner} if owner and passed in dummies else {}
        order = list(dummies)
        keys = [a.keyword or "".join(order[n : n + 1]) for n, a in enumerate(actuals)]
        if not all(key in dummies for key in keys):
            continue
        pairs = {dummies[key]: actual for key, actual in zip(keys, actuals, strict=True)}
        complete = all(dummy in pairs or dummy.has("optional") for dummy in dummies.values())
        if complete and all(_fits(scope, dummy, a.reference) for dummy, a in pairs.items()):
            yield procedure, {**given, **pairs}


def _fits(scope: Scope, dummy: Symbol, actual: Reference | None) -> bool:
    """False only where the types certainly differ."""
    if actual is None or dummy.type is None or dummy.type.name == "*" or dummy.has("external"):
        return True
    wanted, given = dummy.derived, actual.type
    vague = (UNSEEN_TYPE, library.PLAIN_TYPE, library.FIELD_BASE)
    if wanted in vague or given in vague or not (given or type_of_symbol(scope, actual.last).base):
        return True
    if wanted is None or given is None:
        return wanted is given
    return wanted in given.lineage() or given in wanted.lineage()
