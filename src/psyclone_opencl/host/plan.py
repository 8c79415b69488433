"""Decides which program the invokes belong to, and has its transfers planned."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host import report
from psyclone_opencl.host.exchanges import OwnExchanges
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.invokes import Invoke
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.planner import HostPlan, Offload, plan_program
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.search import main_programs
from psyclone_opencl.host.unannounced import Unannounced
from psyclone_opencl.ir.boundary import ALWAYS
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.parsing import deeply
from psyclone_opencl.source.sources import SourceFile

__all__ = ["HostPlan", "Offload", "check_host", "plan_host"]


def plan_host(
    semantics: Program,
    invokes: Sequence[Invoke],
    may_edit: Callable[[SourceFile], bool],
    program: Sequence[SourceFile] = (),
    offload: Offload | None = None,
) -> HostPlan:
    """Decide where data must move so that the host code round `invokes` sees current values.

    Hooks go only into files that `may_edit` accepts. `program` is all the files of the program;
    without it they are looked for.
    """
    steps = [invoke.step for invoke in invokes]
    return deeply(lambda: _plan(semantics, steps, may_edit, program, offload))


def check_host(semantics: Program, invokes: Sequence[Invoke]) -> list[Diagnostic]:
    """Warnings about the host code round `invokes` that sync=device would get wrong."""

    def check() -> list[Diagnostic]:
        files = list(dict.fromkeys(invoke.step.scope.file for invoke in invokes))
        try:
            mains = _mains(semantics, main_programs(semantics, files))
            others = [invoke.step.unit for invoke in invokes]
            return Unannounced(HostProgram(semantics, mains, others)).warnings()
        except Refusal as refusal:
            return list(map(report.unchecked, refusal.diagnostics))

    return deeply(check)


def _mains(semantics: Program, files: Sequence[SourceFile]) -> list[Scope]:
    units = (unit for file in dict.fromkeys(files) for unit in semantics.units(file))
    return [unit for unit in units if unit.category == "program"]


def _plan(
    semantics: Program,
    steps: list[Step],
    may_edit: Callable[[SourceFile], bool],
    program: Sequence[SourceFile],
    offload: Offload | None,
) -> HostPlan:
    algorithms = list(dict.fromkeys(step.scope.file for step in steps))
    try:
        files = [*algorithms, *(program or main_programs(semantics, algorithms))]
        mains = _mains(semantics, [f for f in files if f.has_program or f in algorithms])
        if program and mains:
            return plan_program(HostProgram(semantics, mains, []), steps, may_edit, True, offload)
        return _part_of_program(semantics, steps, may_edit, mains, offload)
    except Refusal as refusal:
        plan = _alone(semantics, algorithms, may_edit)
        plan.boundaries = dict.fromkeys(steps, ALWAYS)
        plan.warnings = [report.unreadable(diagnostic) for diagnostic in refusal.diagnostics]
        return plan


def _part_of_program(
    semantics: Program,
    steps: list[Step],
    may_edit: Callable[[SourceFile], bool],
    mains: list[Scope],
    offload: Offload | None,
) -> HostPlan:
    """A main program that was only found by searching may not be the one that gets built.

    If it runs no invoke in a loop, as a unit test, counting on it would gain nothing. Otherwise
    the user is told, unless it is in a folder that they gave.
    """
    whole = HostProgram(semantics, mains, [step.unit for step in steps]) if mains else None
    found = [main for main in mains if main.file not in semantics.preferred]
    if whole is None or (found == mains and not _has_time_loop(whole)):
        files = list(dict.fromkeys(step.scope.file for step in steps))
        whole, found = HostProgram(semantics, [], _procedures(semantics, files)), []
    plan = plan_program(whole, steps, may_edit, False, offload)
    trees = [tree.resolve() for tree in semantics.sources.trees]
    guessed = [m for m in found if not any(map(m.file.path.resolve().is_relative_to, trees))]
    if guessed == mains:
        plan.warnings += map(report.assumed_main, guessed)
    return plan


def _has_time_loop(program: HostProgram) -> bool:
    invokes = Event(program, lambda step: step.is_invoke)
    reached = (step for step in program.facts if step.unit in program.reached)
    return any(
        invokes.repeats(s) or (s.is_jump_target and invokes.in_unit(s.unit)) for s in reached
    )


def _alone(
    semantics: Program, files: list[SourceFile], may_edit: Callable[[SourceFile], bool]
) -> HostPlan:
    """The hooks of files whose callers cannot be read: other files' invokes count on them."""
    try:
        whole = HostProgram(semantics, [], _procedures(semantics, files))
        return replace(plan_program(whole, [], may_edit, False), exchanges=OwnExchanges())
    except Refusal:
        return HostPlan()


def _procedures(semantics: Program, files: list[SourceFile]) -> list[Scope]:
    units = (unit for file in files for unit in semantics.units(file))
    return [procedure for unit in units for procedure in unit.procedures()]
