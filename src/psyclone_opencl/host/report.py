"""Tells the user which statements cost transfers, and how to avoid those of every step."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from psyclone_opencl.errors import Diagnostic, Location
from psyclone_opencl.host.boundaries import EVERY_FIELD, Cause
from psyclone_opencl.host.facts import How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.needs import Action, Obstacle
from psyclone_opencl.host.placement import Hook
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference
from psyclone_opencl.host.sweeps import is_broad
from psyclone_opencl.host.time_steps import Switches, TimeSteps
from psyclone_opencl.semantics.scopes import Scope

_TO_HOST, _TO_DEVICE = frozenset({"host"}), frozenset({"device"})
_DIRECTIONS = {
    Action.READ: _TO_HOST,
    Action.OVERWRITE: _TO_DEVICE,
    Action.REPLACE: _TO_DEVICE,
    Action.GRIDS: frozenset[str](),
}
_NO_TRANSFER = (Action.RELEASE, Action.POINT, Action.HAND_OVER, Action.TAKE_OVER)
_WHAT = {
    _TO_HOST: "copied to the host",
    _TO_DEVICE: "copied to the device",
    _TO_HOST | _TO_DEVICE: "copied to the host and back",
    frozenset(): "checked for changes",
}
_GRIDS = "the grid arrays"
_RARER = "do this in a kernel, or only at the steps that need it"
_SWITCHED = "do this only at the steps that need it, or make the switch a parameter that is off"
_REACH = Obstacle.NOT_REWRITTEN.remedy


@dataclass(frozen=True)
class Transfer:
    """A movement of data that a statement causes, as the user is told of it."""

    location: Location
    field: str
    what: str
    #: Whether it happens in every pass of a loop that holds an invoke, if a switch lets it.
    in_loop: bool


@dataclass(frozen=True)
class _Cost:
    """A transfer, less its direction."""

    location: Location
    name: str
    is_partial: bool
    when: str
    in_loop: bool
    #: Only a cost that has one is worth a warning.
    remedy: str


def unreadable(problem: Diagnostic) -> Diagnostic:
    cause = f"{problem.cause}; so every invoke copies all its fields to the device and back"
    return Diagnostic(problem.location, cause, problem.remedy)


def unchecked(problem: Diagnostic) -> Diagnostic:
    cause = f"{problem.cause}; so host code that sync=device gets wrong cannot be looked for"
    return Diagnostic(problem.location, cause, problem.remedy)


def assumed_main(main: Scope) -> Diagnostic:
    cause = "transfers are planned for this main program, and may be wrong for any other"
    remedy = "if this is the one that gets built, give its folder with -d; if not, give the other's"
    return Diagnostic(main.file.locate(main.node), cause, remedy, "assumed-main")


class Reporter:
    """Turns a plan's hooks and boundaries into a list of transfers, and into warnings."""

    def __init__(
        self,
        program: HostProgram,
        steps: TimeSteps,
        assigned: list[tuple[list[Reference], list[Reference]]],
    ) -> None:
        """`assigned` holds the source and target fields of each assignment or move."""
        self._program = program
        self._fields = program.aliases.all_fields
        self._steps = steps
        self._costs: dict[_Cost, frozenset[str]] = defaultdict(frozenset)
        everything = program.facts.values()
        self._changed = self._fields(r for facts in everything for r in facts.results)
        # A value that only the host has changed is assigned on the host.
        flows = [(self._fields(sources), self._fields(targets)) for sources, targets in assigned]
        while (
            new := {f for froms, to in flows if froms & self._changed for f in to} - self._changed
        ):
            self._changed |= new
        self._used = self._fields(r for facts in everything for r in facts.invoked.values())

    def _described(self) -> list[tuple[_Cost, str]]:
        costs = sorted(self._costs, key=lambda cost: (cost.location.path, cost.location.line))
        return [(c, f"{'partly ' * c.is_partial}{_WHAT[self._costs[c]]}{c.when}") for c in costs]

    @property
    def transfers(self) -> list[Transfer]:
        return [Transfer(c.location, c.name, what, c.in_loop) for c, what in self._described()]

    @property
    def warnings(self) -> list[Diagnostic]:
        names = defaultdict(list)
        for cost, what in self._described():
            if cost.in_loop and cost.remedy:
                quoted = cost.name if cost.name in (_GRIDS, EVERY_FIELD) else f"'{cost.name}'"
                names[cost.location, what, cost.remedy].append(quoted)
        return [
            Diagnostic(location, f"this statement has {', '.join(listed)} {what}", remedy)
            for (location, what, remedy), listed in names.items()
        ]

    def _add(self, cost: _Cost, action: Action) -> None:
        self._costs[cost] |= _DIRECTIONS.get(action, _TO_HOST | _TO_DEVICE)

    def _moves(self, reference: Reference | None, action: Action) -> bool:
        """A field is never read back unless the device changes it, nor sent unless it uses it."""
        if reference is None or action in _NO_TRANSFER:
            return reference is None
        concerned = self._changed if action is Action.READ else self._changed | self._used
        return not concerned.isdisjoint(self._fields([reference]))

    def add_hooks(self, hooks: Iterable[Hook]) -> None:
        for hook in hooks:
            need = hook.need
            if not self._moves(need.reference, need.action):
                continue
            switches = self._steps.switches(hook.step)
            always, when = switches is not None, _when(switches)
            remedy = (
                "" if need.box and not is_broad(need.box) else _SWITCHED if switches else _RARER
            )
            if hook.step.unit is not need.origin.unit:
                when += f", at each call of '{need.origin.unit.name}'"
                remedy = _RARER if need.origin.scope.file.has_invoke else _REACH
            partial = bool(need.box) or need.action is Action.HALOS
            name = _name(need.reference)
            self._add(_Cost(need.origin.location, name, partial, when, always, remedy), need.action)

    def add_library_calls(self, steps: Iterable[Step]) -> None:
        for step in steps:
            for use in self._program.facts[step].uses:
                action = {How.FETCH: Action.READ, How.SEND: Action.OVERWRITE}.get(use.how)
                if action and self._moves(use.reference, action):
                    switches = self._steps.switches(step)
                    when, always = _when(switches), switches is not None
                    name, remedy = _name(use.reference), _SWITCHED if switches else _RARER
                    self._add(_Cost(step.location, name, False, when, always, remedy), action)

    def add_boundaries(self, causes: Iterable[Cause]) -> None:
        for cause in causes:
            when = f" at every invoke, because {cause.obstacle.reason.format(cause.detail)}"
            name = cause.name or _name(None)
            cost = _Cost(cause.step.location, name, False, when, True, cause.obstacle.remedy)
            self._add(cost, cause.action)


def _when(switches: Switches) -> str:
    if not switches:
        return "" if switches is None else " in every step"
    return f" in every step, depending on the condition at {switches[-1].location}"


def _name(reference: Reference | None) -> str:
    return str(reference or _GRIDS)
