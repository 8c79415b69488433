"""Chooses the host statements to run on the device, and takes their uses out of the host's facts.

Only statements that may run again and again between invokes are chosen. For one that runs once,
fetching its fields costs less than building a kernel.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count

from fparser.two.utils import Base

from psyclone_opencl.host.columns import resident_arrays
from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload import intrinsics, lines
from psyclone_opencl.host.offload.arrays import (
    ArrayCapture,
    array_statement,
    elemental_call,
)
from psyclone_opencl.host.offload.capture import Surroundings
from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    is_elemental,
    names_in,
    variable_of,
)
from psyclone_opencl.host.offload.loops import is_nest
from psyclone_opencl.host.offload.nests import NestCapture
from psyclone_opencl.host.offload.obstacles import Obstacles
from psyclone_opencl.host.offload.outline import Offloaded, Origin, Outline
from psyclone_opencl.host.offload.places import has_room, has_room_round
from psyclone_opencl.host.offload.purity import Purity
from psyclone_opencl.host.offload.rows import RowCapture, is_loop_of_rows
from psyclone_opencl.host.offload.searches import SEARCH
from psyclone_opencl.host.offload.strips import strip_copies
from psyclone_opencl.host.offload.targets import TargetNote, Targets
from psyclone_opencl.host.offload.translation import Translator
from psyclone_opencl.host.offload.work_arrays import WorkArrays
from psyclone_opencl.host.order import Event, called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operation import Operation
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import arguments, descendants, rule_of, word

#: The statements in whose expressions reductions are looked for.
_WITH_EXPRESSIONS = (
    *("Assignment_Stmt", "Where_Stmt", "Call_Stmt", "Print_Stmt", "Write_Stmt"),
    *("If_Stmt", "If_Construct", "Else_If_Stmt", "Case_Construct", "Where_Construct"),
)


@dataclass
class OffloadPlan:
    #: For each statement, its reductions from the innermost out, and then the statement itself.
    sites: dict[Step, list[Offloaded]] = field(default_factory=dict)
    notes: list[TargetNote] = field(default_factory=list)
    #: The statements that sweep over fields in the time loop but stay on the host, and why.
    reasons: dict[Step, str] = field(default_factory=dict)
    #: The procedures that lose their PURE, since they launch operations.
    made_impure: set[Scope] = field(default_factory=set)

    @property
    def operations(self) -> list[tuple[Step, Operation]]:
        sites = self.sites.items()
        return [(step, x.operation) for step, found in sites for x in found if x.operation]


class Selector:
    def __init__(
        self,
        program: HostProgram,
        translator: Translator,
        is_editable: Callable[[Scope], bool],
        is_whole_program: bool,
    ) -> None:
        self._program = program
        self._translator = translator
        self._is_editable = is_editable
        self._is_whole_program = is_whole_program
        self._targets = Targets(program, self._may_precede)
        self._invokes = Event(program, lambda step: step.is_invoke)
        loops = [step for step in program.facts if self._invokes.repeats(step)]
        self._in_loops = {inner: None for loop in loops for inner in loop.walk()}
        calls = (call for step in self._in_loops for call in program.facts[step].calls)
        self._callees = called_from(program, [call.callee for call in calls])
        self._numbers = count(1)
        self._impure_for = cache(Purity(program).dropped_for)
        self._plan = OffloadPlan()
        self._in_kernels = called_from(program, list(program.kernels))
        self._columns = resident_arrays(program, filter(self._is_repeated, program.facts))
        self._work = WorkArrays(program, self._invokes, is_editable, self._targets.is_data_use)
        self._obstacles = Obstacles(program, self._targets, self._invokes, self._columns)

    def select(self) -> OffloadPlan:
        repeated = filter(self._is_repeated, self._program.facts)
        work = self._work.hoped_for(repeated, self._columns)
        self._columns |= work
        self._choose()
        while work and (
            needed := self._work.needed_on_host(work, self._plan.sites, self._uses_left())
        ):
            work -= needed
            self._columns -= needed
            self._choose()
        self._update_facts()
        return self._plan

    def _choose(self) -> None:
        self._plan, self._numbers = OffloadPlan(), count(1)
        for unit in (unit for unit in self._program.units if unit in self._program.reached):
            self._search(body_of(unit))
        while self._drop_unsafe():
            pass

    def _is_repeated(self, step: Step) -> bool:
        return step in self._in_loops or step.unit in self._callees

    def _around(self, step: Step) -> Surroundings:
        """The columns that a kernel's own code uses are no business of the host's."""
        columns = () if step.unit in self._in_kernels else self._columns
        return replace(self._targets.surroundings, columns=columns)

    def _is_resident(self, step: Step, reference: Reference) -> bool:
        is_columns = reference.root in self._around(step).columns
        return is_columns or (reference.rank == 2 and self._targets.is_field_array(reference))

    def _may_precede(self, step: Step) -> bool:
        return self._is_editable(step.unit) and has_room(step)

    def _may_launch(self, unit: Scope) -> bool:
        return self._is_editable(unit) or bool(self._to_make_impure(unit))

    def _to_make_impure(self, unit: Scope) -> set[Scope]:
        """Only the whole program shows every caller, and none may be a kernel or a thread."""
        found = self._impure_for(unit) if self._is_whole_program else None
        if not found or not all(x.parent and self._is_editable(x.parent) for x in found):
            return set()
        callers = {call.step.unit for x in found for call in self._program.sites[x]}
        return found if all(map(self._is_editable, callers - found)) else set()

    def _search(self, construct: Step) -> None:
        for step in construct.body:
            is_wanted = self._is_repeated(step) and self._touches_fields(step)
            found = self._try(step) if is_wanted else []
            if found:
                self._plan.sites[step] = found
            if not found or found[-1].node is not None:
                self._search(step)
        # A nest that is not offloaded may hold one that is, such as in a loop over layers.
        if any(step in self._plan.sites for step in construct.body):
            self._plan.reasons.pop(construct, None)

    def _touches_fields(self, step: Step) -> bool:
        uses = (use for inner in step.walk() for use in self._program.facts[inner].uses)
        columns = self._around(step).columns
        return any(
            self._targets.is_data_use(use) or use.how is How.FETCH or use.reference.root in columns
            for use in uses
        )

    def _try(self, step: Step) -> list[Offloaded]:
        if step.is_loop and not step.is_while and self._invokes.within(step):
            return []
        if copies := self._try_strips(step):
            return copies
        reductions = self._reductions_in(step)
        is_sweep = bool(reductions) or is_nest(step) or is_loop_of_rows(step)
        if not is_sweep and lines.may_be_line(step):
            return self._try_line(step)
        if not (is_sweep or self._is_array_statement(step) or self._is_elemental_call(step)):
            return []
        try:
            if not (self._may_launch(step.unit) and has_room_round(step)):
                raise StaysOnHost(
                    "it is in a pure procedure, a parallel region or a file that is not rewritten"
                )
            found = self._offloaded(step, reductions)
            self._obstacles.check(step, found)
            return found
        except StaysOnHost as reason:
            self._plan.reasons[step] = str(reason)
            return []

    def _try_strips(self, step: Step) -> list[Offloaded]:
        try:
            found = [Offloaded(None, strip_copies(step, self._around(step)))]
            self._obstacles.check(step, found)
        except StaysOnHost:
            return []
        return found if self._may_launch(step.unit) and has_room_round(step) else []

    def _try_line(self, step: Step) -> list[Offloaded]:
        """One that stays on the host moves only its points, so no reason is kept."""
        is_one_of_many = any(x.is_loop and not self._invokes.within(x) for x in step.outwards())
        if is_one_of_many or not (self._is_editable(step.unit) and has_room_round(step)):
            return []
        try:
            found = [self._whole(step, lines.line(step, self._around(step)))]
            self._obstacles.check(step, found)
        except StaysOnHost:
            return []
        return found if lines.is_cheap(found[0].outline) else []

    def _reductions_in(self, step: Step) -> list[tuple[str, Base]]:
        """Those in a statement's own expressions, innermost first, if any is of field data."""
        if not (step.rule in _WITH_EXPRESSIONS or step.is_while) or step.is_invoke:
            return []
        root = step.node.items[0] if step.rule == "If_Stmt" else step.node
        named = ((intrinsics.reduction_name(step.scope, x), x) for x in descendants(root))
        found = [(name, x) for name, x in named if name][::-1]
        return found if any(self._sweeps(step, *each) for each in found) else []

    def _sweeps(self, step: Step, name: str, node: Base, made: Collection[int] = ()) -> bool:
        """`made` has the ids of the reductions inside it that have been seen to."""
        skipped = {
            id(x) for inner in descendants(node) if id(inner) in made for x in descendants(inner)
        }
        nodes = (x for x in descendants(node) if id(x) not in skipped)
        references = filter(None, (variable_of(step.scope, x) for x in nodes))
        return name == "field_checksum" or any(
            reference.rank >= 2 and self._is_resident(step, reference) for reference in references
        )

    def _is_array_statement(self, step: Step) -> bool:
        if step.rule != "Assignment_Stmt":
            return step.rule in ("Where_Stmt", "Where_Construct")
        if self._program.facts[step].assignment:
            return False  # The two fields share storage, which is quicker than a copy.
        target = variable_of(step.scope, step.node.items[0])
        return bool(target and target.rank >= 2 and self._is_resident(step, target))

    def _is_elemental_call(self, step: Step) -> bool:
        if step.rule != "Call_Stmt" or rule_of(step.node.items[0]) != "Name":
            return False
        given = (variable_of(step.scope, value) for _, value in arguments(step.node.items[1]))
        is_sweep = any(x and x.rank >= 2 and self._is_resident(step, x) for x in given)
        return is_sweep and is_elemental(step.scope, word(step.node.items[0]))

    def _offloaded(self, step: Step, reductions: list[tuple[str, Base]]) -> list[Offloaded]:
        around, found = self._around(step), list[Offloaded]()
        results: dict[int, tuple[str, Type, int]] = {}
        for name, node in reductions:
            try:
                found.append(self._reduction(step, name, node, results))
            except StaysOnHost:
                # One of ordinary or grid arrays needs no transfer, so the host may keep it.
                if self._sweeps(step, name, node, results):
                    raise
        if is_nest(step):
            outline = NestCapture(step.scope, around, results).nest(step)
        elif is_loop_of_rows(step):
            outline = RowCapture(step.scope, around, results).rows(step)
        elif self._is_array_statement(step):
            outline = array_statement(ArrayCapture(step.scope, around, results), step)
        elif self._is_elemental_call(step):
            outline = elemental_call(ArrayCapture(step.scope, around, results), step)
        else:
            self._check_the_rest(step, found)
            return found
        return [*found, self._whole(step, outline)]

    def _whole(self, step: Step, outline: Outline) -> Offloaded:
        if any(self._program.facts[inner].unseen for inner in step.walk()):
            raise StaysOnHost("it calls a procedure whose source was not found")
        search = SEARCH if outline.host_only else None
        return Offloaded(self._translator.operation(self._name(), step, outline, search), outline)

    def _reduction(
        self, step: Step, name: str, node: Base, results: dict[int, tuple[str, Type, int]]
    ) -> Offloaded:
        """Adds its own result to `results`."""
        if names_in(node) & self._program.facts[step].indices:
            raise StaysOnHost("a reduction in it depends on an implied loop")
        capture = ArrayCapture(step.scope, self._around(step), results)
        call = intrinsics.captured(capture, name, node)
        capture.borrow_field(step.node.items[0] if step.rule == "If_Stmt" else step.node)
        outline = capture.outline
        type = self._translator.element_type(step, outline, call.element)
        body, accumulation = intrinsics.accumulation(call, type)
        outline.body += capture.at_each_level(body)
        outline.locals["ocl_element"] = type
        operation = self._translator.operation(self._name(), step, outline, accumulation)
        results[id(node)] = operation.result, accumulation.type, accumulation.length
        return Offloaded(operation, outline, node)

    def _name(self) -> str:
        return f"ocl_operation_{next(self._numbers)}"

    def _check_the_rest(self, step: Step, found: list[Offloaded]) -> None:
        """Beside its reductions, a statement may read only single points, and ELSE IF none."""
        for use in self._remaining(step, found):
            is_point = use.how is How.READ and not (
                use.reference.rank or use.passed or step.is_clause
            )
            if self._targets.is_data_use(use) and not is_point:
                raise StaysOnHost(f"it also uses '{use.reference}' on the host")

    def _remaining(self, step: Step, found: list[Offloaded]) -> Iterator[DataUse]:
        """The uses of one statement that its operations do not take over."""
        absorbed = Counter(str(x) for item in found for x in item.outline.absorbed)
        summed = {str(x.field) for item in found for x in item.outline.absorbed}
        is_whole = found[-1].node is None
        columns = [x for item in found for x in item.outline.absorbed_columns]
        absorbed.update(map(str, columns))
        for use in self._program.facts[step].uses:
            text = str(use.reference)
            is_taken = self._targets.is_data_use(use) or any(
                use.reference.root is x.root for x in columns
            )
            if is_taken and (is_whole or (absorbed[text] > 0 and not self._program.writes(use))):
                absorbed[text] -= 1
            elif not (use.how is How.FETCH and text in summed and self._only_checksums(step)):
                yield use

    def _only_checksums(self, step: Step) -> bool:
        return names_in(step.node).isdisjoint({"get_data", "read_from_device"})

    def _uses_left(self) -> dict[Step, list[DataUse]]:
        left = {step: facts.uses for step, facts in self._program.facts.items()}
        for site, found in self._plan.sites.items():
            for step in site.walk() if found[-1].node is None else [site]:
                left[step] = list(self._remaining(step, found))
        return left

    def _device_dummies(self, left: dict[Step, list[DataUse]]) -> set[Symbol]:
        """The dummy arrays that are only used by operations, or passed on to such dummies."""
        passed = (d for step in left for dummies in self._targets.passing(step) for d in dummies)
        found = {d for d in passed if not d.has("pointer") and self._targets.is_traceable(d)}
        uses = [use for each in left.values() for use in each if use.reference.root in found]
        while needed := {
            use.reference.root
            for use in uses
            if use.reference.root in found
            and (use.how is not How.PASS or not found.issuperset(use.dummies))
        }:
            found -= needed
        return found - self._associated()

    def _associated(self) -> set[Symbol]:
        """Dummies that an ASSOCIATE name stands for are used where their own uses do not show."""
        return {x.root for _, x in self._program.aliases.selectors.values() if x}

    def _is_lent(self, use: DataUse, dummies: set[Symbol]) -> bool:
        return (
            use.how is How.PASS
            and self._targets.is_data_use(use)
            and dummies.issuperset(use.dummies)
        )

    def _drop_unsafe(self) -> bool:
        """Leave on the host the statements that run while a caller holds field data there."""
        left = self._uses_left()
        dummies = self._device_dummies(left)
        holders = [
            step
            for step, uses in left.items()
            for use in uses
            if use.passed and self._targets.is_data_use(use) and not self._is_lent(use, dummies)
            if use.reference.rank or self._program.writes(use) or any(d.rank for d in use.dummies)
        ]
        # So does a nest, if it has to run on the host after all.
        wholes = [site for site, found in self._plan.sites.items() if found[-1].node is None]
        holders += [step for site in wholes for step in site.walk()]
        calls = [call.callee for step in holders for call in self._program.facts[step].calls]
        exposed = called_from(self._program, calls)
        # The fields of a pure procedure are fetched by its caller, which must not see it launch.
        exposed |= {
            site.unit
            for site in self._plan.sites
            for unit in self._to_make_impure(site.unit)
            for step in body_of(unit).walk()
            for use in left[step]
            if self._targets.is_data_use(use) and not self._is_lent(use, dummies)
        }
        unsafe = [
            site
            for site, found in self._plan.sites.items()
            if site.unit in exposed or not self._can_trace(site, found)
        ]
        for site in unsafe:
            del self._plan.sites[site]
            self._plan.reasons[site] = "its procedure is given field data that the host also uses"
        return bool(unsafe)

    def _notes(self, found: list[Offloaded]) -> list[TargetNote]:
        arrays = (x for item in found for x in item.outline.operands if x.origin is Origin.ARRAY)
        return [note for operand in arrays for note in self._targets.notes(operand.array.last)]

    def _can_trace(self, site: Step, found: list[Offloaded]) -> bool:
        """Each PSy file has its own list of notes, unless the whole program is generated."""
        files = {note.step.scope.file for note in self._notes(found)}
        return self._is_whole_program or files <= {site.scope.file}

    def _update_facts(self) -> None:
        left = self._uses_left()
        dummies = self._device_dummies(left)
        for step, facts in self._program.facts.items():
            facts.uses = [use for use in left[step] if not self._is_lent(use, dummies)]
        for site, found in self._plan.sites.items():
            facts = self._program.facts[site]
            facts.is_offloaded = True
            facts.tables = [x.large for item in found for x in item.outline.values if x.large]
            for step in site.walk() if found[-1].node is None else ():
                self._program.facts[step].part_of = site
            self._plan.made_impure |= self._to_make_impure(site.unit)
            self._plan.notes += self._notes(found)
            for operand in (x for item in found for x in item.outline.operands):
                if operand.origin is Origin.COLUMNS:
                    facts.columns.append(operand.array.root)
                elif operand.is_field:
                    named = operand.array.field or operand.array
                    facts.invoked[str(named)] = named
                    facts.results += [named] * operand.is_written
