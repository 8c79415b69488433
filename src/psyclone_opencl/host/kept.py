"""Data that foreign code was once given, and may use again whenever it next runs.

call register(b%data)  ! A library without source. It may keep a pointer.
call invoke(smooth(b, a))
x = mean_square()      ! So b must be current here, and may change.
"""

from collections.abc import Iterator
from dataclasses import replace

from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.needs import Action, Need, Obstacle
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference, is_field, without_subscripts
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import Symbol


class KeptData:
    """The fields and grids that foreign code may hold on to."""

    def __init__(self, program: HostProgram) -> None:
        self._program = program
        self._aliases = program.aliases
        self._needs = [
            need
            for step, facts in program.facts.items()
            for use in facts.uses
            if use.is_kept
            for need in self._of_use(use, step)
        ]

    def is_reached_at(self, step: Step) -> bool:
        """Whether a statement runs foreign code, or uses a pointer that came from there."""
        facts = self._program.facts[step]
        outside = (self._aliases.is_outside(use.reference.last) for use in facts.uses)
        return bool(self._needs) and (bool(facts.foreign) or any(outside))

    def needs(self, step: Step) -> Iterator[Need]:
        """What must be done before a statement that reaches them."""
        return (need if need.obstacle else replace(need, origin=step) for need in self._needs)

    def _of_use(self, use: DataUse, step: Step) -> Iterator[Need]:
        whole = self._aliases.unaliased(use.reference)
        for part, is_hidden in contents(whole, self._program.dynamic_types, pointers=True):
            is_constant = use.how is How.READ and not (is_hidden and part.has("pointer"))
            action = Action.READ if is_constant else Action.WRITE
            if library.is_grid(part.type) or self._aliases.reaches_grid(part.last):
                yield from [] if is_constant else [Need(Action.GRIDS, None, step)]
            if part.field and part is not whole:
                continue
            part = part.field or part
            if is_field(part.type) or (not part.type and self._aliases.fields(part.last)):
                homes = None if is_hidden else self._homes(part, ())
                if homes is None:
                    yield Need(action, part, step, obstacle=Obstacle.KEPT)
                yield from (Need(action, home, step) for home in homes or ())

    def _homes(self, reference: Reference, within: tuple[Symbol, ...]) -> list[Reference] | None:
        """Names of the fields that hold good at any later time, or None if there are none."""
        reference = self._aliases.unaliased(reference)
        reference = without_subscripts(reference.field or reference)
        root, *rest = (part.variable for part in reference.parts)
        if not self._program.is_fixed_name(reference):
            return None
        if not root.has("dummy"):
            return [reference] if is_field(reference.type) else []
        if root in within or root.scope in self._program.open:
            return None
        found = []
        for call in self._program.sites[root.scope]:
            if actual := call.actuals.get(root):
                if rest and not (actual.type and actual.type.component(rest[0].name)):
                    return None
                outer = Reference((*actual.parts, *reference.parts[1:]))
                if (homes := self._homes(outer, (*within, root))) is None:
                    return None
                found += homes
        return found
