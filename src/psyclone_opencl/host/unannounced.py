"""Finds the host statements that sync=device gets wrong, since nothing announces them."""

from collections.abc import Callable, Iterator

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host.facts import Facts, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.needs import Action, Needs
from psyclone_opencl.host.order import Event, entered_after
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference
from psyclone_opencl.semantics.symbols import Symbol

_REMEDY = (
    "generate with sync=auto and apply GOOpenCLAlgTrans, or use psyclone_opencl.script; "
    "or use get_data and set_data here"
)


class Unannounced:
    """Looks for uses of data that the program does not fetch before, or send after, by itself."""

    def __init__(self, program: HostProgram) -> None:
        self._program = program
        self._fields = program.aliases.all_fields
        self._invokes = Event(program, lambda step: step.is_invoke)
        self._late = entered_after(program, self._invokes)
        everything = program.facts.values()
        self._changed = self._fields([r for facts in everything for r in facts.results])
        self._used = self._fields([r for facts in everything for r in facts.invoked.values()])

    def warnings(self) -> list[Diagnostic]:
        needs = Needs(self._program, self._invokes, lambda step: False)
        found: dict[Step, str] = {}
        for step, facts in self._program.facts.items():
            if facts.sent or not (step.unit in self._late or self._invokes.before(step)):
                continue
            accesses = [(need.action, need.reference) for need, _ in needs.of(step)]
            if facts.copy:
                accesses += [(Action.READ, facts.copy.source), (Action.WRITE, facts.copy.target)]
            for action, reference in accesses:
                if cause := self._fault(action, reference, step):
                    found.setdefault(step, f"with sync=device, this statement {cause}")
        return [Diagnostic(step.location, cause, _REMEDY) for step, cause in found.items()]

    def _fault(self, action: Action, reference: Reference | None, step: Step) -> str:
        if reference is None:
            return "changes a grid, which the device will not see"
        fields = self._fields([reference])
        reads = action in (Action.READ, Action.WRITE) and fields & self._changed
        writes = action in (Action.WRITE, Action.OVERWRITE, Action.REPLACE) and fields & self._used
        if writes and not self._is_near(step, fields, _sent, True, set()):
            return f"changes '{reference}', which the device will not see"
        if reads and not writes and not self._is_near(step, fields, _fetched, False, set()):
            return f"reads the host's copy of '{reference}', which may be out of date"
        return ""

    def _is_near(
        self,
        step: Step,
        fields: set[Symbol],
        moved: Callable[[Facts], list[Reference]],
        forwards: bool,
        seen: set[Step],
    ) -> bool:
        """Whether the library moves one of `fields` between a statement and the nearest invoke."""
        moves = Event(self._program, lambda s: bool(fields & self._fields(moved(self._facts(s)))))
        for other in _neighbours(step, forwards):
            if moves.within(other) or self._invokes.within(other):
                return moves.within(other)
        callers = [call.step for call in self._program.sites[step.unit] if call.step not in seen]
        seen.update(callers)
        if step.unit.category == "program":
            return forwards and not any(map(self._invokes.repeats, step.outwards()))
        return all(self._is_near(caller, fields, moved, forwards, seen) for caller in callers)

    def _facts(self, step: Step) -> Facts:
        return self._program.facts[step]


def _fetched(facts: Facts) -> list[Reference]:
    return facts.fetched + [use.reference for use in facts.uses if use.how is How.FETCH]


def _sent(facts: Facts) -> list[Reference]:
    return facts.sent + [use.reference for use in facts.uses if use.how is How.SEND]


def _neighbours(step: Step, forwards: bool) -> Iterator[Step]:
    """The steps after or before one in its procedure, nearest first, and round its loops."""
    for outer in step.outwards():
        later, earlier = outer.body[step.index + 1 :], outer.body[: step.index]
        if forwards:
            yield from later + earlier * outer.is_loop
        else:
            yield from reversed(later * outer.is_loop + earlier)
        step = outer
