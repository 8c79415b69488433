"""Meets every need of host code: by a hook where one can go, else at the invokes' boundaries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host import report
from psyclone_opencl.host.boundaries import Boundaries
from psyclone_opencl.host.facts import Copy, How, ProcedureCall
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.invokes import Invoke
from psyclone_opencl.host.kept import KeptData
from psyclone_opencl.host.needs import Action, Need, Needs, Obstacle
from psyclone_opencl.host.order import Event, TimeSteps, called_from, entered_after
from psyclone_opencl.host.placement import Hook, Placement, is_sealed, without_subscripts
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference, fields_in, is_field
from psyclone_opencl.host.regions import enclosing_region
from psyclone_opencl.host.search import main_programs
from psyclone_opencl.host.unannounced import Unannounced
from psyclone_opencl.ir.boundary import ALWAYS, Boundary
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.parsing import deeply
from psyclone_opencl.source.sources import SourceFile


@dataclass
class HostPlan:
    """The transfers that a program's host code needs, and where each one is made."""

    hooks: list[Hook] = field(default_factory=list)
    #: The calls of copy_field that stay on the device, with their arguments.
    copies: dict[Step, tuple[str, ...]] = field(default_factory=dict)
    #: The assignments of fields that stay on the device, each with its target and its source.
    assignments: dict[Step, tuple[Reference, Reference]] = field(default_factory=dict)
    #: The lines that replace an assignment of objects that hold fields, component by component.
    replacements: dict[Step, tuple[str, ...]] = field(default_factory=dict)
    #: The module arrays, of those that kernels read, that each statement may change.
    table_writes: dict[Step, set[str]] = field(default_factory=dict)
    #: For each invoke, the module arrays whose every change is in `table_writes`.
    watched_tables: dict[Step, set[str]] = field(default_factory=dict)
    boundaries: dict[Step, Boundary] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    transfers: list[report.Transfer] = field(default_factory=list)
    #: The files that the plan depends on.
    files: list[SourceFile] = field(default_factory=list)

    def changes(self, file: SourceFile) -> bool:
        steps = [*self.copies, *self.assignments, *self.replacements, *self.table_writes]
        steps += [hook.step for hook in self.hooks]
        return any(step.scope.file is file for step in steps)


def plan_host(
    semantics: Program,
    invokes: Sequence[Invoke],
    may_edit: Callable[[SourceFile], bool],
    program: Sequence[SourceFile] = (),
) -> HostPlan:
    """Decide where data must move so that the host code round `invokes` sees current values.

    Hooks go only into files that `may_edit` accepts. `program` is all the files of the program;
    without it they are looked for.
    """
    return deeply(lambda: _plan(semantics, [invoke.step for invoke in invokes], may_edit, program))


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
) -> HostPlan:
    algorithms = list(dict.fromkeys(step.scope.file for step in steps))
    try:
        files = [*algorithms, *(program or main_programs(semantics, algorithms))]
        mains = _mains(semantics, [f for f in files if f.has_program or f in algorithms])
        if program and mains:
            return _Planner(HostProgram(semantics, mains, []), may_edit).plan(steps, True)
        return _part_of_program(semantics, steps, may_edit, mains)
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
    plan = _Planner(whole, may_edit).plan(steps, False)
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
        return _Planner(HostProgram(semantics, [], _procedures(semantics, files)), may_edit).plan(
            [], False
        )
    except Refusal:
        return HostPlan()


def _procedures(semantics: Program, files: list[SourceFile]) -> list[Scope]:
    units = (unit for file in files for unit in semantics.units(file))
    return [procedure for unit in units for procedure in unit.procedures()]


class _Planner:
    """Meets each need at its statement, else before its procedure's calls, else at invokes."""

    def __init__(self, program: HostProgram, may_edit: Callable[[SourceFile], bool]) -> None:
        self._program = program
        self._facts = program.facts
        self._may_edit = may_edit
        threaded = [
            c.callee for s, f in self._facts.items() for c in f.calls if enclosing_region(s)
        ]
        #: The procedures that threads or kernels run, where a hook has no place.
        self._threaded = called_from(program, [*threaded, *program.kernels])
        self._in_kernels = called_from(program, list(program.kernels))
        self._invokes = Event(program, self._is_invoke)
        self._late = entered_after(program, self._invokes)
        self._launches = Event(program, lambda s: self._is_invoke(s) or self._may_copy(s))
        self._repoints = Event(program, self._is_repointing)
        rebinds = Event(program, lambda s: self._is_repointing(s) or self._is_replacing(s))
        self._needs = Needs(program, self._launches)
        self._placement = Placement(program, self._launches, rebinds)
        self._boundaries = Boundaries(program)
        self._settled: set[tuple] = set()
        self._hooks: list[Hook] = []

    def plan(self, invokes: list[Step], is_complete: bool) -> HostPlan:
        """With `is_complete`, an unreached invoke is dead, and unseen code is a library."""
        for step, facts in self._facts.items():
            for need, place in self._needs.of(step):
                self._settle(need, place)
            if facts.copy and not self._may_copy(step):
                self._copy_on_host(step, facts.copy)
        self._allow_for_foreign_code(is_complete)
        copies = self._device_copies()
        hooks = _without_unsafe_boxes(self._hooks)
        live = [step for step in invokes if step.unit in self._program.reached or not is_complete]
        reporter = report.Reporter(self._program, TimeSteps(self._program, self._invokes))
        reporter.add_hooks(hooks)
        reporter.add_library_calls(filter(self._is_late, self._facts))
        reporter.add_boundaries(self._boundaries.causes(live))
        boundaries = {step: self._boundaries.of(step) for step in invokes}
        return HostPlan(
            hooks=hooks,
            copies=copies,
            boundaries=boundaries,
            warnings=reporter.warnings,
            transfers=reporter.transfers,
            files=self._program.files,
        )

    def _allow_for_foreign_code(self, is_complete: bool) -> None:
        late = [step for step in self._facts if self._is_late(step) or self._invokes.at(step)]
        kept = KeptData(self._program)
        for step in filter(kept.is_reached_at, late):
            for need in kept.needs(step):
                if not need.obstacle and self._launches.at(step):
                    self._boundaries.add(need, Obstacle.IN_USE)
                else:
                    self._settle(need, step)
        foreign = [step for step in late if self._facts[step].foreign]
        unseen = [step for step in foreign if self._facts[step].unseen and not is_complete]
        if foreign:
            self._boundaries.expose([*unseen, *foreign][0], self._program.modules if unseen else [])

    def _device_copies(self) -> dict[Step, tuple[str, ...]]:
        """A field that is transferred at boundaries must always be current on the host."""
        copies = {}
        for step, facts in self._facts.items():
            if facts.copy and self._may_copy(step):
                fields = facts.copy.source, facts.copy.target
                if step.unit in self._program.reached and not any(
                    map(self._boundaries.covers, fields)
                ):
                    copies[step] = facts.copy.arguments
                else:
                    self._copy_on_host(step, facts.copy)
        return copies

    def _is_invoke(self, step: Step) -> bool:
        """Unseen code that is given a field may hold an invoke."""
        exposed = (use.reference for use in self._facts[step].uses if use.how is How.EXPOSE)
        return step.is_invoke or any(fields_in(reference, True) for reference in exposed)

    def _may_copy(self, step: Step) -> bool:
        if not self._facts[step].copy or not self._is_editable(step.unit):
            return False
        return self._is_late(step) and not enclosing_region(step) and not is_sealed(step)

    def _is_repointing(self, step: Step) -> bool:
        pointers = (pointer for pointer, _ in self._facts[step].associations)
        return any(p.type or self._program.aliases.fields(p.last) for p in pointers)

    def _is_replacing(self, step: Step) -> bool:
        uses = (use for use in self._facts[step].uses if use.how in (How.ASSIGN, How.DISCARD))
        return any(fields_in(use.reference, True) for use in uses)

    def _is_editable(self, unit: Scope) -> bool:
        is_pure = bool(unit.prefixes & {"pure", "elemental"}) and "impure" not in unit.prefixes
        is_closed = is_pure or unit in self._threaded or self._program.callees.is_unparsed(unit)
        return self._may_edit(unit.file) and not is_closed

    def _is_late(self, step: Step) -> bool:
        """Whether an invoke may have run before a statement does."""
        is_kernel = step.unit in self._in_kernels
        return is_kernel or step.unit in self._late or self._invokes.before(step)

    def _copy_on_host(self, step: Step, copy: Copy) -> None:
        if copy.fills_halo and not self._is_editable(step.unit):
            self._settle(Need(Action.HALOS, copy.target, step), step)
            return
        self._settle(Need(Action.READ, copy.source, step), step)
        self._settle(Need(Action.WRITE, copy.target, step), step)

    def _settle(self, need: Need, step: Step) -> None:
        reference = need.reference
        box = tuple(map(str, need.box))
        key = (step, need.action, reference and reference.root, str(reference), box, need.obstacle)
        if key in self._settled or (reference and self._is_never_on_device(reference, step)):
            return
        self._settled.add(key)
        is_momentary = need.obstacle is Obstacle.DYNAMIC_TYPE and not self._launches.at(step)
        if need.obstacle and (self._is_late(step) or not is_momentary):
            self._boundaries.add(need, need.obstacle)
        if need.obstacle or not self._is_late(step):
            return
        if need.is_pointer and (obstacle := self._prepare_pointer(need, step)):
            self._boundaries.add(need, obstacle)
        elif self._is_editable(step.unit) and (hook := self._placement.place(need, step)):
            self._hooks.append(self._safe(hook))
        elif need.action is not Action.RELEASE:
            self._lift(need, step)

    def _safe(self, hook: Hook) -> Hook:
        """Hooks that come in pairs must not have the field fetched or used between them."""
        need, step = hook.need, hook.step
        if need.action is Action.HALOS:
            is_safe = step.rule == "Call_Stmt" and self._only_copies(step)
        elif need.action is Action.REPLACE and self._facts[step].has_calls:
            is_safe = self._is_out_of_reach(need, step)
        else:
            return hook
        return hook if is_safe else replace(hook, need=need.moved(need.reference))

    def _only_copies(self, step: Step) -> bool:
        """Whether the procedures that a statement calls have no dealings with the device."""
        units = called_from(self._program, [call.callee for call in self._facts[step].calls])
        inside = (self._facts[inner] for unit in units for inner in body_of(unit).walk())
        return not any(map(self._is_editable, units)) and not any(
            facts.foreign or facts.invoked or facts.asks_device
            for facts in (self._facts[step], *inside)
        )

    def _is_out_of_reach(self, need: Need, step: Step) -> bool:
        """Whether the procedures on the right of an assignment cannot use the field on its left."""
        assert need.reference
        root, unit = need.reference.root, step.unit
        uses = [use for use in self._facts[step].uses if use.reference.root is root]
        is_own = (
            root.declared_in is not None and root.declared_in.unit is unit and not unit.contained
        )
        is_shared = need.reference.has("pointer", "target", "dummy", "save")
        is_aliased = any(
            owner.unit is unit for owner, _ in self._program.aliases.selectors.values()
        )
        return is_own and len(uses) == 1 and not is_shared and not is_aliased

    def _is_never_on_device(self, reference: Reference, step: Step) -> bool:
        """A copy, or a local field of a procedure that launches nothing."""
        root = reference.root
        if reference.has("pointer") or len(self._program.aliases.origins(root)) > 1:
            return False
        is_local = root.declared_in is not None and root.declared_in.unit is step.unit
        is_kept = root.is_kept or self._program.semantics.saves_locals
        quiet = is_local and not is_kept and not self._launches.in_unit(step.unit)
        return root.has("computed") or (quiet and not reference.has("allocatable"))

    def _prepare_pointer(self, need: Need, step: Step) -> Obstacle | None:
        """A hook finds a pointer's field by its address. Returns why it cannot, if so."""
        assert need.reference
        pointer = need.reference.last
        if not self._program.aliases.is_only_field_data(pointer) or pointer.rank > 2:
            return Obstacle.MIXED_POINTER
        places = [item for item in self._needs.associations(pointer) if self._is_late(item[0])]
        for unit in (step.unit, *(place.unit for place, _ in places)):
            if not self._is_editable(unit):
                return self._obstacle(unit)
        for place, target in places:
            self._settle(Need(Action.READ, target, place), place)
        return None

    def _obstacle(self, unit: Scope) -> Obstacle:
        return Obstacle.NO_PLACE if self._may_edit(unit.file) else Obstacle.NOT_REWRITTEN

    def _lift(self, need: Need, step: Step) -> None:
        """Meet a need before each call of the procedure that has it."""
        unit, reference = step.unit, need.reference
        if reference:
            reference = without_subscripts(self._program.aliases.unaliased(reference))
        own = reference and reference.root.declared_in and reference.root.declared_in.unit is unit
        movable = reference and reference.has("pointer", "allocatable")
        if (
            unit.category == "program"
            or unit in self._program.open
            or self._launches.before(step)
            or need.is_pointer
            or (reference and reference.root.has("computed"))
            or (reference and own and not reference.root.has("dummy"))
            or (movable and self._repoints.before(step))
        ):
            self._boundaries.add(need, self._obstacle(unit))
            return
        if need.action is Action.HALOS:
            need = replace(need, reference=reference)
        else:
            need = need.moved(reference)
        for call in self._program.sites[unit]:
            # A launch may come between one hook and the last of a statement's several calls.
            is_repeated = self._launches.at(call.step) and self._facts[call.step].call_count > 1
            for lifted in _at_call(need, call) if own else [need]:
                obstacle = lifted.obstacle or (Obstacle.IN_USE if is_repeated else None)
                self._settle(replace(lifted, obstacle=obstacle), call.step)


def _at_call(need: Need, call: ProcedureCall) -> Iterator[Need]:
    """A need of a dummy argument, in terms of the actual one."""
    assert need.reference
    dummy, *rest = need.reference.parts
    actual = call.actuals.get(dummy.variable)
    if actual is None:
        return
    actual = actual.whole() if dummy.variable.rank else actual
    lifted = Reference((*actual.parts, *rest))
    known = actual.type and rest and actual.type.component(rest[0].variable.name)
    if not (known if rest else is_field(actual.type)):
        yield replace(need, reference=lifted, obstacle=Obstacle.DYNAMIC_TYPE)
    elif len({part.variable for part in lifted.parts}) < len(lifted.parts):
        # Recursion along a linked list would make the designator grow without end.
        yield replace(need, reference=lifted, obstacle=Obstacle.NOT_REWRITTEN)
    else:
        yield replace(need, reference=lifted)


def _without_unsafe_boxes(hooks: list[Hook]) -> list[Hook]:
    """A strip is sent after its loop, so a hook inside the loop could fetch over the changes."""
    inside = {outer for hook in hooks for outer in hook.step.outwards()}
    return [
        replace(hook, need=hook.need.moved(hook.need.reference))
        if hook.need.box and hook.need.action is Action.WRITE and hook.step in inside
        else hook
        for hook in hooks
    ]
