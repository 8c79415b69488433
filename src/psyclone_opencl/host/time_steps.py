"""Finds the statements that run in every time step, at once or when a switch is on."""

from functools import cache

from psyclone_opencl.host.conditions import EITHER, NEITHER, Conditions
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.semantics.scopes import Scope

_LEAVES = ("Return_Stmt", "Cycle_Stmt", "Goto_Stmt")
_ENDINGS = ("Stop_Stmt", "Error_Stop_Stmt")

#: The conditions that must be set the right way. None stands for a statement that runs seldom.
Switches = tuple[Step, ...] | None


class TimeSteps:
    """A time step is a pass of a loop that holds an invoke."""

    def __init__(self, program: HostProgram, invokes: Event) -> None:
        self._program = program
        self._invokes = invokes
        self._conditions = Conditions(program, list(filter(invokes.repeats, program.facts)))
        self._entered: dict[Scope, Switches] = {}
        self._jumps = cache(_jumps)

    def switches(self, step: Step) -> Switches:
        """What it takes for a statement to run in every step, or in all but a few."""
        if self._invokes.repeats(step) and step.is_while:
            return ()
        found: tuple[Step, ...] = ()
        for outer in step.outwards():
            if (here := self._reaching(step, outer)) is None:
                return None
            found += here
            if self._invokes.repeats(outer):
                return found
            step = outer
        entry = self._entry(step.unit)
        return None if entry is None else found + entry

    def _entry(self, unit: Scope) -> Switches:
        if unit not in self._entered:
            self._entered[unit] = None
            ways = (self.switches(call.step) for call in self._program.sites[unit])
            self._entered[unit] = min((x for x in ways if x is not None), key=len, default=None)
        return self._entered[unit]

    def _reaching(self, step: Step, construct: Step) -> Switches:
        """From the start of a construct to a statement of its body."""
        before = construct.body[: step.index]
        start = max((x.index for x in before if x.is_clause), default=0)
        rest = next((x.index for x in construct.body[step.index :] if x.is_clause), None)
        if any(x.rule in _ENDINGS for x in construct.body[step.index : rest]):
            return None
        wanted = _tests(construct, step) if construct.is_branch else []
        for jump in self._jumps(construct):
            path = [x for x in (jump, *jump.outwards()) if construct in x.outwards()]
            if not start <= path[-1].index < step.index:
                continue
            tests = [test for x in path[:-1] if x.parent for test in _tests(x.parent, x)]
            avoiding = [(x, not holds) for x, holds in tests if (not holds) in self._outcomes(x)]
            if not avoiding:
                return None
            wanted.append(min(avoiding, key=lambda test: len(self._outcomes(test[0]))))
        if not all(holds in self._outcomes(test) for test, holds in wanted):
            return None
        return tuple(test for test, _ in wanted if self._outcomes(test) == EITHER)

    def _outcomes(self, test: Step) -> frozenset[bool]:
        if test.rule == "Select_Type_Construct":
            return EITHER
        if test.rule == "Case_Construct":
            return self._conditions.of_selector(test.node.children[0], test)
        is_if = test.rule in ("If_Construct", "If_Stmt", "Else_If_Stmt")
        return self._conditions.outcomes(test.node.children[0], test) if is_if else NEITHER


def _tests(construct: Step, step: Step) -> list[tuple[Step, bool]]:
    """The statements whose conditions lead to `step` in a construct, with their results."""
    if not construct.is_branch:
        return []
    if construct.rule in ("Case_Construct", "Select_Type_Construct"):
        return [(construct, True)]
    *earlier, own = [construct, *(x for x in construct.body[: step.index + 1] if x.is_clause)]
    is_inside = own is not step and own.rule != "Else_Stmt"
    return [(test, False) for test in earlier] + [(own, True)] * is_inside


def _jumps(construct: Step) -> list[Step]:
    """The statements in a construct that skip the rest of it."""
    return [step for inner in construct.body for step in inner.walk() if _skips(step, construct)]


def _skips(step: Step, construct: Step) -> bool:
    if step.rule != "Cycle_Stmt":
        return step.rule in _LEAVES
    loop = next((outer for outer in step.outwards() if outer.is_loop), None)
    return loop is construct or loop in list(construct.outwards())
