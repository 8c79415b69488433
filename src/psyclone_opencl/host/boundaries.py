"""The needs that no hook can meet, and what each invoke must transfer on their account."""

from collections.abc import Iterator
from dataclasses import dataclass

from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.facts import How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.needs import Action, Need, Obstacle
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.ir.boundary import ALWAYS, Boundary
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol

EVERY_FIELD = "every field"


@dataclass(frozen=True)
class Cause:
    """A statement that costs transfers at the boundaries of invokes, and why."""

    step: Step
    action: Action
    name: str
    obstacle: Obstacle
    fields: frozenset[Symbol] = frozenset()
    #: Fills the gap in the obstacle's reason.
    detail: str = ""


class Boundaries:
    """Collects the fields that invokes must fetch as they end, or send again as they start."""

    def __init__(self, program: HostProgram) -> None:
        self._program = program
        self._aliases = program.aliases
        self._causes: dict[Cause, None] = {}

    def add(self, need: Need, obstacle: Obstacle, detail: str = "") -> None:
        need = need.moved(need.reference)
        detail = detail or "".join(self._program.facts[need.origin].foreign[:1])
        fields = frozenset(
            self._aliases.named_origins(need.reference.last) if need.reference else ()
        )
        name = str(need.reference or "")
        self._causes[Cause(need.origin, need.action, name, obstacle, fields, detail)] = None

    def expose(self, step: Step, modules: list[Scope]) -> None:
        """Unseen code runs here. It may use the fields of `modules`, and any it was ever given."""
        variables = (entity for module in modules for entity in module.symbols.values())
        reachable = [(step, Reference((Part(v),))) for v in variables if v.is_data]
        for place, facts in self._program.facts.items():
            reachable += [(place, use.reference) for use in facts.uses if use.how is How.EXPOSE]
        for place, reference in reachable:
            is_missing = bool(self._program.facts[place].unseen)
            for need in self._exposed(reference, place):
                self.add(need, Obstacle.UNSEEN_CALL if is_missing else Obstacle.KEPT)

    def _exposed(self, reference: Reference, step: Step) -> Iterator[Need]:
        home = reference.root.declared_in
        is_shared = home is not None and home.category == "module"
        for part, _ in contents(reference, self._program.dynamic_types, pointers=True):
            if is_field(part.type) or (is_shared and not part.type and part.last.has("pointer")):
                yield Need(Action.WRITE, part, step)
            if library.is_grid(part.type):
                yield Need(Action.GRIDS, None, step)

    def _about(self, reference: Reference) -> list[Cause]:
        origins = self._aliases.origins(reference.last)
        return [cause for cause in self._causes if not origins.isdisjoint(cause.fields)]

    def covers(self, reference: Reference) -> bool:
        return bool(self._about(reference)) or self._aliases.is_outside(reference.last)

    def of(self, invoke: Step) -> Boundary:
        if invoke.unit not in self._program.reached:
            return ALWAYS
        fetch, resend = set(), set()
        for text, reference in self._program.facts[invoke].invoked.items():
            actions = {cause.action for cause in self._about(reference)}
            if Action.WRITE in actions or self._aliases.is_outside(reference.last):
                resend.add(text)
            elif actions:
                fetch.add(text)
        grids = any(cause.action is Action.GRIDS for cause in self._causes)
        return Boundary(
            frozenset(fetch),
            frozenset(resend),
            grids=grids,
            names_buffers=self._program.names_buffers,
        )

    def causes(self, invokes: list[Step]) -> list[Cause]:
        """Those that affect any of these invokes."""
        found = []
        for step in invokes:
            if step.unit not in self._program.reached:
                found.append(Cause(step, Action.WRITE, EVERY_FIELD, Obstacle.NO_MAIN))
                continue
            found += [cause for cause in self._causes if cause.action is Action.GRIDS]
            for text, reference in self._program.facts[step].invoked.items():
                found += self._about(reference)
                if self._aliases.is_outside(reference.last):
                    found.append(Cause(step, Action.WRITE, text, Obstacle.UNSEEN_FIELD))
        return list(dict.fromkeys(found))
