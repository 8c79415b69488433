"""Decides where each need of a program's statements is met."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host import assignments, report
from psyclone_opencl.host.boundaries import Boundaries
from psyclone_opencl.host.columns import ColumnPlan, module_uses, plan_columns
from psyclone_opencl.host.editing import Editing
from psyclone_opencl.host.exchanges import OwnExchanges, own_exchanges
from psyclone_opencl.host.facts import Copy, How, ProcedureCall
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.kept import KeptData
from psyclone_opencl.host.needs import Action, Need, Needs, Obstacle
from psyclone_opencl.host.order import Event, called_from, entered_after
from psyclone_opencl.host.placement import (
    Hook,
    Placement,
    is_sealed,
    with_distinct_name,
    without_subscripts,
)
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference, fields_in, is_field
from psyclone_opencl.host.regions import enclosing_region
from psyclone_opencl.host.statement_tables import compared_tables, statement_table_writes
from psyclone_opencl.host.tables import module_writes, table_writes
from psyclone_opencl.host.time_steps import TimeSteps
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.sources import SourceFile

#: Moves statements to the device, by changing their facts. It is told which units may be edited.
Offload = Callable[[HostProgram, Callable[[Scope], bool]], None]

_MOVES = (Action.HAND_OVER, Action.TAKE_OVER)
_Places = Callable[[Step, tuple[Step, ...]], list[Step] | None]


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
    #: The arrays, of those that kernels and offloaded statements read, that a step may change.
    table_writes: dict[Step, set[str]] = field(default_factory=dict)
    #: For each invoke, the arrays whose every change is in `table_writes`.
    watched_tables: dict[Step, set[str]] = field(default_factory=dict)
    #: The uses of the module arrays that kernels write; and for each invoke, those followed.
    columns: ColumnPlan = field(default_factory=ColumnPlan)
    followed_columns: dict[Step, set[str]] = field(default_factory=dict)
    boundaries: dict[Step, Boundary] = field(default_factory=dict)
    #: What becomes of the program's own halo exchanges, with distributed memory.
    exchanges: OwnExchanges = field(default_factory=OwnExchanges)
    warnings: list[Diagnostic] = field(default_factory=list)
    transfers: list[report.Transfer] = field(default_factory=list)
    #: The files that the plan depends on.
    files: list[SourceFile] = field(default_factory=list)

    def changes(self, file: SourceFile) -> bool:
        steps = [*self.copies, *self.assignments, *self.replacements, *self.table_writes]
        steps += [*self.columns.reads, *self.columns.writes, *self.exchanges.replaced]
        steps += [*self.columns.ends, *(body_of(x.scope) for x in self.columns.targets)]
        steps += [hook.step for hook in self.hooks]
        return any(step.scope.file is file for step in steps)


def plan_program(
    program: HostProgram,
    invokes: list[Step],
    may_edit: Callable[[SourceFile], bool],
    is_complete: bool,
    offload: Offload | None = None,
) -> HostPlan:
    """With `is_complete`, an unreached invoke is dead, and unseen code is a library.

    A field that is transferred at boundaries must always be current on the host. So the plan is
    made again, without the device operations that turn out to touch one.
    """
    editing = Editing(program, may_edit)
    if offload:
        offload(program, editing.allows)
    on_host: set[Step] = set()
    while True:
        planner = _TransferPlanner(program, editing, on_host)
        planner.settle_all(is_complete)
        if not (misplaced := planner.misplaced()):
            return planner.result(invokes, is_complete)
        on_host |= misplaced


class _TransferPlanner:
    """Meets each need at its statement, else before its procedure's calls, else at invokes."""

    def __init__(self, program: HostProgram, editing: Editing, on_host: set[Step]) -> None:
        self._program = program
        self._facts = program.facts
        self._may_edit = editing.may_edit
        self._is_editable, self._obstacle = editing.allows, editing.obstacle
        self._in_kernels = called_from(program, list(program.kernels))
        self._invokes = Event(program, self._is_invoke)
        self._late = entered_after(program, self._invokes)
        self._on_host = on_host
        self._assignments = assignments.device_assignments(program, self._may_replace)
        #: The statements that run on the device, with the variables that each reads and writes.
        self._operations = self._device_operations()
        self._launches = Event(
            program,
            lambda s: self._is_invoke(s) or s in self._operations or self._facts[s].is_offloaded,
        )
        self._repoints = Event(program, self._is_repointing)
        rebinds = Event(program, lambda s: self._is_repointing(s) or self._is_replacing(s))
        self._needs = Needs(program, self._launches, self._takes_hooks)
        self._placement = Placement(program, self._launches, rebinds)
        self._boundaries = Boundaries(program)
        self._settled: set[tuple] = set()
        self._hooks: list[Hook] = []
        references = (use.reference for facts in self._facts.values() for use in facts.uses)
        self._every_field = {(reference.field or reference).last for reference in references}

    def settle_all(self, is_complete: bool) -> None:
        for step, facts in self._facts.items():
            is_replaced = step in self._operations and not facts.copy
            for need, place in self._needs.of(step):
                if not (is_replaced and need.reference):
                    self._settle(need, place)
            if facts.copy and step not in self._operations:
                self._copy_on_host(step, facts.copy)
            if facts.move and is_replaced:
                for side, action in zip(facts.move, _MOVES, strict=True):
                    self._hooks += [Hook(Need(action, side.field, step), step)] * bool(side.field)
        for spare, step in assignments.dead_spares(
            self._program, self._assignments, self._may_be_late
        ):
            self._settle(Need(Action.RELEASE, spare, step), step)
        self._allow_for_foreign_code(is_complete)

    def misplaced(self) -> set[Step]:
        """The device operations on fields that are transferred at boundaries."""
        return {
            step
            for step, sides in self._operations.items()
            for side in sides
            if any(map(self._boundaries.covers, _fields_of(side)))
        }

    def result(self, invokes: list[Step], is_complete: bool) -> HostPlan:
        plan = HostPlan(hooks=self._without_unsafe_boxes(), files=self._program.files)
        for step, (source, target) in self._operations.items():
            if copy := self._facts[step].copy:
                plan.copies[step] = copy.arguments
            elif self._facts[step].assignment and target.type in (library.FIELD, None):
                plan.assignments[step] = target, source
            elif target.type:
                plan.replacements[step] = assignments.by_components(target, source)
        plan.exchanges = own_exchanges(self._program, self._is_in_rewritten_file)
        live = [step for step in invokes if step.unit in self._program.reached or not is_complete]
        offloaded = [step for step, facts in self._facts.items() if facts.is_offloaded]
        plan.boundaries = {step: self._boundaries.of(step) for step in (*invokes, *offloaded)}
        steps = TimeSteps(self._program, self._invokes)
        of_arrays = self._plan_ordinary_arrays(plan, invokes, steps, is_complete)
        assigned = [(_fields_of(x), _fields_of(y)) for x, y in self._operations.values()]
        reporter = report.Reporter(self._program, steps, assigned)
        reporter.add_hooks(plan.hooks)
        reporter.add_library_calls(filter(self._is_late, self._facts))
        reporter.add_boundaries(self._boundaries.causes(live))
        plan.warnings, plan.transfers = [*reporter.warnings, *of_arrays], reporter.transfers
        plan.hooks = list(map(with_distinct_name, plan.hooks))
        return plan

    def _plan_ordinary_arrays(
        self, plan: HostPlan, invokes: list[Step], steps: TimeSteps, is_complete: bool
    ) -> list[Diagnostic]:
        """Fills in their part of the plan, and gives the warnings about them."""
        program, columns = self._program, self._column_places
        late = () if is_complete else filter(self._may_be_late, self._facts)
        unseen = next((step for step in late if self._facts[step].unseen), None)
        plan.columns = plan_columns(program, columns, self._takes_hooks, steps, unseen)
        watched: set[str] = set()
        if not program.reached:
            plan.table_writes = module_writes(program, self._table_places)
            plan.columns.reads, plan.columns.writes = module_uses(program, columns)
        elif not unseen:
            watched, plan.table_writes = table_writes(program, self._table_places)
            more, writes = statement_table_writes(program, self._table_places, is_complete)
            watched |= more
            for step, names in writes.items():
                plan.table_writes.setdefault(step, set()).update(names)
        reached = [step for step in invokes if step.unit in program.reached]
        plan.watched_tables = {step: watched for step in reached if watched}
        followed = plan.columns.followed
        plan.followed_columns = {step: followed for step in reached if followed}
        return [*plan.columns.warnings, *compared_tables(program, watched, steps)]

    def _device_operations(self) -> dict[Step, tuple[Reference, Reference]]:
        """The copies, assignments and moves that stay on the device, with source and target."""
        replaced = {*self._assignments, *assignments.device_moves(self._program, self._may_replace)}
        found = {}
        for step, facts in self._facts.items():
            if facts.copy and self._may_run_on_device(step):
                found[step] = facts.copy.source, facts.copy.target
            elif step in replaced and (sides := facts.move or facts.assignment):
                found[step] = sides if facts.move else sides[::-1]
        return found

    def _may_run_on_device(self, step: Step) -> bool:
        is_possible = step not in self._on_host and step.unit in self._program.reached
        return is_possible and self._is_late(step) and self._takes_hooks(step)

    def _may_replace(self, step: Step) -> bool:
        """Whether an assignment or move may run on the device, its subscripts needing no data."""
        facts = self._facts[step]
        sides = facts.move or facts.assignment or ()
        others = (use.reference for use in facts.uses if use.reference not in sides)
        needs_data = any(r.field or r.has("pointer") or r.root.selector for r in others)
        return not needs_data and not facts.is_offloaded and self._may_run_on_device(step)

    def _is_in_rewritten_file(self, step: Step) -> bool:
        return self._may_edit(step.scope.file) and not step.has_preprocessor_lines

    def _takes_hooks(self, step: Step) -> bool:
        return self._is_editable(step.unit) and not enclosing_region(step) and not is_sealed(step)

    def _table_places(self, step: Step, within: tuple[Step, ...] = ()) -> list[Step] | None:
        """The statements before which to announce that a step changes a module's array."""
        return None if self._launches.at(step) else self._places(step, within, self._table_places)

    def _column_places(self, step: Step, within: tuple[Step, ...] = ()) -> list[Step] | None:
        """The same for any use of an array that kernels write. Invokes see to their kernels."""
        step = self._facts[step].part_of or step
        facts = self._facts[step]
        if step.is_invoke and within and within[-1].unit in self._program.kernels:
            return []
        if step.is_invoke or facts.part_of:
            return [step] if self._takes_hooks(step) else None
        if facts.is_offloaded:
            # Only its reductions are. A hook before it must come before each use, and last.
            launches = any(self._launches.in_unit(call.callee) for call in facts.calls)
            is_plain = not (launches or step.is_while or step.is_clause)
            return [step] if is_plain and self._takes_hooks(step) else None
        return None if self._launches.at(step) else self._places(step, within, self._column_places)

    def _places(self, step: Step, within: tuple[Step, ...], for_call: _Places) -> list[Step] | None:
        """At the step if it can take a hook, or else wherever `for_call` says for each call."""
        if not self._is_late(step) or step in within:
            return []
        if self._is_editable(step.unit):
            hook = self._placement.place(Need(Action.GRIDS, None, step), step)
            if hook and not hook.each_test:
                return [hook.step]
        has_main = bool(self._program.reached)
        if has_main and (step.unit.category == "program" or step.unit in self._program.open):
            return None
        calls = self._program.sites[step.unit]
        found = [for_call(call.step, (*within, step)) for call in calls]
        if has_main and None in found:
            return None
        return [place for places in found for place in places or ()]

    def _allow_for_foreign_code(self, is_complete: bool) -> None:
        late = list(filter(self._may_be_late, self._facts))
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

    def _is_invoke(self, step: Step) -> bool:
        """Unseen code that is given a field may hold an invoke."""
        exposed = (use.reference for use in self._facts[step].uses if use.how is How.EXPOSE)
        return step.is_invoke or any(fields_in(reference, True) for reference in exposed)

    def _is_repointing(self, step: Step) -> bool:
        pointers = (pointer for pointer, _ in self._facts[step].associations)
        return any(p.type or self._program.aliases.fields(p.last) for p in pointers)

    def _is_replacing(self, step: Step) -> bool:
        uses = (use for use in self._facts[step].uses if use.how in (How.ASSIGN, How.DISCARD))
        return any(fields_in(use.reference, True) for use in uses)

    def _is_late(self, step: Step) -> bool:
        """Whether an invoke may have run before a statement does."""
        is_kernel = step.unit in self._in_kernels
        return is_kernel or step.unit in self._late or self._invokes.before(step)

    def _may_be_late(self, step: Step) -> bool:
        """Whether an invoke may have run before a statement is over."""
        return self._is_late(step) or self._invokes.at(step)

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
        if (key, need.over) in self._settled:
            return
        self._settled.add((key, need.over))
        if reference and self._is_never_on_device(reference, step):
            self._mark_copy(need, step)
            return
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

    def _mark_copy(self, need: Need, step: Step) -> None:
        """A copy still names its source's buffer. A hook clears that before it is copied again."""
        uses = self._facts[step].uses
        is_copied = any(use.how is How.READ and fields_in(use.reference) for use in uses)
        if is_copied and need.action is Action.READ and self._is_late(step):
            hook = self._placement.place(need, step) if self._is_editable(step.unit) else None
            self._hooks += [hook] if hook else []

    def _without_unsafe_boxes(self) -> list[Hook]:
        """A strip is sent after its loop, so a hook inside could fetch over the changes."""
        inside: dict[Step, set[Symbol]] = defaultdict(set)
        for hook in self._hooks:
            for outer in hook.step.outwards():
                inside[outer] |= self._origins(hook.need)
        return [
            replace(hook, need=hook.need.moved(hook.need.reference))
            if hook.need.box
            and hook.need.action is Action.WRITE
            and self._origins(hook.need) & inside[hook.step]
            else hook
            for hook in self._hooks
        ]

    def _origins(self, need: Need) -> set[Symbol]:
        """Where the callers are unseen, any two dummy arguments may be one field."""
        origins = self._program.aliases.origins(need.reference.last) if need.reference else set()
        is_outside = need.reference and self._program.aliases.is_outside(need.reference.last)
        return self._every_field if is_outside else origins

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
        associations = self._needs.pointers.associations(pointer)
        places = [item for item in associations if self._is_late(item[0])]
        for unit in (step.unit, *(place.unit for place, _ in places)):
            if not self._is_editable(unit):
                return self._obstacle(unit)
        for place, target in places:
            self._settle(Need(Action.POINT, target, place), place)
        return None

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


def _fields_of(side: Reference) -> list[Reference]:
    """The fields in one side of a copy, assignment or move."""
    return [side.field] if side.field else fields_in(side)
