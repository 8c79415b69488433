"""What may have happened before a statement runs."""

from collections.abc import Callable
from functools import cache

from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.semantics.scopes import Scope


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
