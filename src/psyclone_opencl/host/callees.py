"""Finds the procedures that a call may run, and pairs their dummies with its actual arguments."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.host.facts import Facts
from psyclone_opencl.host.references import Reference, is_field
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
class CallTargets:
    """What a call may run. Each procedure comes with the dummy that takes the passed object."""

    procedures: list[tuple[Scope, str | None]] = field(default_factory=list)
    unseen: bool = False
    #: Whether the types, kinds and ranks of the arguments decide among the procedures.
    is_generic: bool = False
    #: The interface bodies of procedures that are written in C.
    foreign: list[Scope] = field(default_factory=list)

    @property
    def units(self) -> dict[Scope, None]:
        return {procedure: None for procedure, _ in self.procedures}

    def __iadd__(self, other: "CallTargets") -> "CallTargets":
        self.procedures += other.procedures
        self.unseen |= other.unseen
        self.foreign += other.foreign
        self.is_generic |= other.is_generic
        return self


class Callees:
    """Finds the procedures behind a name or a binding, among those of the program so far."""

    def __init__(self, semantics: Program) -> None:
        self.semantics = semantics
        #: The derived types of the program, and the procedures that it passes or points at.
        self.types: list[DerivedType] = []
        self.indirect: dict[Scope, None] = {}
        #: Whether it may also pass or point at procedures whose source is unseen.
        self.has_unseen_values = False
        #: The procedures that foreign code may call back.
        self.escaped: dict[Scope, None] = {}
        #: What evaluating each statement function does, by its procedure and name.
        self.statement_functions: dict[tuple[Scope, str], Facts] = {}

    @property
    def has_finalisers(self) -> bool:
        return any(derived.finals for derived in self.types)

    def named(self, scope: Scope, name: str, within: tuple = ()) -> CallTargets:
        """The user's procedures that a name may stand for."""
        found = CallTargets()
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
                found += CallTargets([(p, None) for p in self.indirect], self.has_unseen_values)
            elif entity.has("bind(c)"):
                own = self.external(entity.name).procedures
                found += CallTargets(own, foreign=[] if own else [entity.scope.inner(entity.node)])
            elif entity.is_data and not entity.has("intrinsic"):
                found += self.external(entity.name)
            elif entity.role is Role.UNSEEN and within:
                found.unseen |= entity.has("listed")
        return found

    def external(self, name: str) -> CallTargets:
        found = self.semantics.externals(name)
        return CallTargets([(p, None) for p in found], not found and not library.is_procedure(name))

    def bound(self, derived: DerivedType, name: str) -> CallTargets:
        """The procedures behind a binding or procedure component, overriding ones included."""
        found = CallTargets(unseen=UNSEEN_TYPE in derived.lineage())
        if (component := derived.component(name)) and component.has("external"):
            found.unseen |= self.has_unseen_values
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
                found.unseen |= named.unseen or not named.procedures
        return found

    def is_harmless(self, module: str) -> bool:
        """Whether a module that cannot be parsed can reach nothing but its arguments."""
        file = self.semantics.module_file(module)
        files = used_files(self.semantics, [file]) if file else []
        texts = (statement.bare.lower() for used in files for statement in used.statements)
        return bool(files) and not any(map(_REACHES.search, texts))

    def extensions(self, derived: DerivedType | None) -> list[DerivedType]:
        return [other for other in self.types if derived in list(other.lineage())[1:]]

    def dynamic_types(self, variable: Symbol) -> list[DerivedType]:
        """The types, other than the declared one, that a polymorphic variable may have."""
        if variable.type and variable.type.name == "*":
            return [library.FIELD, library.GRID, *self.types]
        if variable.derived is library.FIELD_BASE:
            return [library.FIELD, *self.extensions(library.FIELD)]
        return self.extensions(variable.derived)

    def added_component(self, derived: DerivedType, name: str) -> Symbol | None:
        """A component of a field or grid that `library` does not model, if it is harmless.

        A model's own grid_mod may add arrays for kernels, so an unknown one counts as such.
        """
        if plain := library.plain_component(derived, name):
            return plain
        is_grid = library.is_grid(derived)
        if name in library.FIELD_METHODS | library.GRID_METHODS or not (
            is_grid or is_field(derived)
        ):
            return None
        module = self.semantics.module("grid_mod" if is_grid else "field_mod")
        own = module.derived((library.GRID if is_grid else library.FIELD).name) if module else None
        declared = own.component(name) if own else None
        if is_grid and (declared or not own):
            return library.grid_array(name)
        is_harmless = declared and not declared.has("pointer") and not declared.derived
        return declared if is_harmless else None


def _passed(procedure: Scope, attributes: Iterable[str]) -> str | None:
    for attribute in attributes:
        if attribute == "nopass":
            return None
        if attribute.startswith("pass("):
            return attribute[len("pass(") : -1]
    return procedure.dummies[0].name if procedure.dummies else None


def pairings(
    scope: Scope, targets: CallTargets, actuals: list[ActualArgument], owner: ActualArgument | None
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
    scope: Scope, targets: CallTargets, actuals: list[ActualArgument], owner: ActualArgument | None
) -> Iterator[tuple[Scope, dict[Symbol, ActualArgument]]]:
    """The procedures that the number, keywords and derived types of the arguments allow."""
    signatures = (
        (procedure, passed, listed)
        for procedure, passed in dict.fromkeys(targets.procedures)
        for listed in (procedure.dummies, *procedure.entries.values())
    )
    for procedure, passed, listed in signatures:
        # Alternate returns are all called "*".
        dummies = {d.name.replace("*", str(n)): d for n, d in enumerate(listed)}
        given = {dummies.pop(passed): owner} if owner and passed in dummies else {}
        order = list(dummies)
        keys = [a.keyword or "".join(order[n : n + 1]) for n, a in enumerate(actuals)]
        if not all(key in dummies for key in keys):
            continue
        pairs = {dummies[key]: actual for key, actual in zip(keys, actuals, strict=True)}
        complete = all(dummy in pairs or dummy.has("optional") for dummy in dummies.values())
        if complete and all(fits(scope, dummy, a.reference) for dummy, a in pairs.items()):
            yield procedure, {**given, **pairs}


def fits(scope: Scope, dummy: Symbol, actual: Reference | None) -> bool:
    """False only where the types certainly differ."""
    if actual is None or dummy.type is None or dummy.type.name == "*" or dummy.has("external"):
        return True
    wanted, given = dummy.derived, actual.type
    vague = (UNSEEN_TYPE, library.PLAIN_TYPE, library.FIELD_BASE)
    if wanted in vague or given in vague or not (given or type_of_symbol(scope, actual.last).base):
        return True
    if wanted is None or given is None:
        return wanted is given
    may_extend = actual.parts[-1].variable.has("class") and given in wanted.lineage()
    return wanted in given.lineage() or may_extend
