"""What a pointer to data may point at, at a given statement."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol

#: A statement that aims a pointer, and its target.
Association = tuple[Step, Reference]


class Pointers:
    """Traces pointers back to the statements that aimed them."""

    def __init__(self, program: HostProgram, launches: Event) -> None:
        self._program = program
        self._aliases = program.aliases
        self._launches = launches
        self._with_jumps = {step.unit for step in program.facts if step.is_jump_target}
        self._associations: dict[Symbol, list[tuple[Step, Reference | None]]] = defaultdict(list)
        for step, facts in program.facts.items():
            for pointer, target in facts.associations:
                self._associations[pointer.last].append((step, target))

    def only_target(self, pointer: Reference) -> Association | None:
        """The association of a pointer that is aimed by just one statement of the program."""
        variable = pointer.last
        found = self._associations[variable]
        if len(pointer.parts) > 1 or variable.has("dummy", "computed") or len(found) != 1:
            return None
        ((place, target),) = found
        if target is None or not (target := self._aliases.unaliased(target)).field:
            return None
        home = target.root.declared_in
        if home is None or variable.has("common"):
            return None
        # A pointer may outlast one call of a procedure, and with it the meaning of a name.
        is_static = home.category != "block" and home.unit.category != "procedure"
        is_local = (
            variable.declared_in is home and not variable.is_kept and not variable.has("result")
        )
        return (place, target) if is_static or is_local else None

    def reaching(self, pointer: Reference, step: Step) -> list[Association] | None:
        """The associations that a pointer may have here, if no launch can have followed them."""
        variable, unit = pointer.last, step.unit
        associations = self._associations[variable]
        if len(pointer.parts) > 1 or variable.has("computed"):
            return None
        if unit in self._with_jumps:
            return self._all_associations(variable, unit)
        local = self._is_local(variable, unit)
        found: list[tuple[Step, Any]] = []
        for earlier, certain in _backwards(step, self._launches):
            inside = set(earlier.walk())
            calls = any(
                self._program.facts[s].calls or self._program.facts[s].foreign for s in inside
            )
            if self._launches.within(earlier) or (calls and not local):
                return None
            found += [(place, target) for place, target in associations if place in inside]
            if any(target is None for _, target in found):
                return None
            if certain and not earlier.body and any(place is earlier for place, _ in found):
                return found
        return found if local and not variable.is_kept and not self._launches.before(step) else None

    def _is_local(self, pointer: Symbol, unit: Scope) -> bool:
        is_own = pointer.declared_in is not None and pointer.declared_in.unit is unit
        return is_own and all(place.unit is unit for place, _ in self._associations[pointer])

    def _all_associations(self, pointer: Symbol, unit: Scope) -> list[tuple[Step, Any]] | None:
        """Where GO TO hides the order, any of a procedure's associations may hold."""
        found = self._associations[pointer]
        confined = self._is_local(pointer, unit) and not pointer.is_kept
        known = all(target for _, target in found)
        return found if confined and known and not self._launches.in_unit(unit) else None

    def associations(self, pointer: Symbol) -> Iterator[Association]:
        """Each statement that may give a pointer its target, with that target's field."""
        origins = self._aliases.origins(pointer)
        for variable, associations in list(self._associations.items()):
            for step, target in associations if variable in origins else ():
                if target and (field := self._aliases.unaliased(target).field):
                    yield step, field


def _backwards(step: Step, launches: Event) -> Iterator[tuple[Step, bool]]:
    """What may run before a step, the latest first, and whether it must have."""
    if step.is_while:
        yield step, False
    for outer in step.outwards():
        for earlier in reversed(outer.body[: step.index]):
            if earlier.is_clause:
                break
            yield earlier, True
        if outer.is_loop or launches.in_conditions(outer):
            yield outer, False
        step = outer
