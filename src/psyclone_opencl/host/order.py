"""What may have happened before a statement runs, and what runs in every time step."""

from collections.abc import Callable
from functools import cache

from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.semantics.scopes import Scope

_LEAVES = ("Return_Stmt", "Cycle_Stmt", "Goto_Stmt")


class Event:
    """Something that statements do, themselves or through the procedures that they call."""

    def __init__(self, program: HostProgram, happens: Callable[[Step], bool]) -> None:
        self._program = program
        self._at = {step for step in program.facts if happens(step)}
        self._within: set[Step] = set()
        pending = list(self._at)
        while pending:
            step = pending.pop()
            self._at.add(step)
            for outer in (step, *step.outwards()):
                if outer not in self._within and outer.parent is None:
                    pending += [call.step for call in program.sites[outer.unit]]
                self._within.add(outer)
        self._follows = cache(self._followers)

    def at(self, step: Step) -> bool:
        """Whether it may happen in a statement, or in the one that opens a construct."""
        return step in self._at

    def within(self, step: Step) -> bool:
        return step in self._within

    def in_conditions(self, construct: Step) -> bool:
        """Whether it may happen as a construct opens, or as it tests for another branch."""
        return self.at(construct) or any(self.at(s) for s in construct.body if s.is_clause)

    def in_unit(self, unit: Scope) -> bool:
        return self.within(body_of(unit))

    def before(self, step: Step) -> bool:
        """Whether it may happen between the entry to a procedure and one of its steps."""
        return step in self._follows(step.unit)

    def _followers(self, unit: Scope) -> set[Step]:
        found: set[Step] = set()
        has_directives = "#" in unit.file.text and body_of(unit).has_preprocessor_lines

        def visit(step: Step, happened: bool) -> bool:
            """Returns whether it may have happened once the step is over."""
            happened = happened or step.is_jump_target or (self.repeats(step) and step.is_while)
            found.update([step] * happened)
            entered = now = after = happened or self.at(step) or self.repeats(step)
            for inner in step.body:
                if inner.is_clause and step.is_branch and not has_directives:
                    # No branch follows another.
                    now = entered = entered or self.at(inner)
                now = visit(inner, now)
                after = after or now
            return after

        if self.in_unit(unit):
            visit(body_of(unit), False)
        return found

    def repeats(self, step: Step) -> bool:
        return step.is_loop and self.within(step)


def entered_after(program: HostProgram, event: Event) -> set[Scope]:
    """The procedures that may be entered once the event has happened."""
    pending = list(program.open)
    for step, facts in program.facts.items():
        if event.before(step) or (event.at(step) and facts.call_count > 1):
            pending += [call.callee for call in facts.calls]
    return called_from(program, pending)


def called_from(program: HostProgram, pending: list[Scope]) -> set[Scope]:
    """These procedures and all that they call."""
    found: set[Scope] = set()
    while pending:
        if (unit := pending.pop()) not in found:
            found.add(unit)
            steps = body_of(unit).walk()
            pending += [call.callee for step in steps for call in program.facts[step].calls]
    return found


class TimeSteps:
    """Tells whether a statement runs in every pass of a loop that holds an invoke."""

    def __init__(self, program: HostProgram, invokes: Event) -> None:
        self._program = program
        self._invokes = invokes
        self._entered: dict[Scope, bool] = {}
        self._first_exit = cache(_first_exit)

    def always_run(self, step: Step) -> bool:
        if self._invokes.repeats(step) and step.is_while:
            return True
        for outer in step.outwards():
            if outer.is_branch or step.index > self._first_exit(outer):
                return False
            if self._invokes.repeats(outer):
                return True
            step = outer
        if step.unit not in self._entered:
            self._entered[step.unit] = False
            sites = self._program.sites[step.unit]
            self._entered[step.unit] = any(self.always_run(call.step) for call in sites)
        return self._entered[step.unit]


def _first_exit(construct: Step) -> int:
    """The position in a construct's body after which the rest may be skipped."""
    exits = (s.index for s in construct.body if any(_skips(i, construct) for i in s.walk()))
    return next(exits, len(construct.body))


def _skips(step: Step, construct: Step) -> bool:
    """Whether a statement jumps over the rest of `construct`."""
    if step.rule != "Cycle_Stmt":
        return step.rule in _LEAVES
    loop = next((outer for outer in step.outwards() if outer.is_loop), None)
    return loop is construct or loop in list(construct.outwards())
