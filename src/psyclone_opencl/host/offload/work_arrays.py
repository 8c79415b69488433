"""Chooses the ordinary arrays that live on the device because each step makes them from fields.

    speed = hypot(u%data, v%data)
    dt = limit / maxval(speed)

They are treated as the arrays are in which kernels write their columns. The choice is first made
hopefully, and then cut down to the arrays that the host can leave alone.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from itertools import takewhile

from psyclone_opencl.host.columns import is_temporary, may_reside
from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload.expressions import names_in
from psyclone_opencl.host.offload.outline import Offloaded
from psyclone_opencl.host.order import Event, called_from, entered_after
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.tables import gives_away, read_by_kernels
from psyclone_opencl.host.time_steps import TimeSteps
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol

_ALLOCATING = ("Allocate_Stmt", "Deallocate_Stmt")


class WorkArrays:
    def __init__(
        self,
        program: HostProgram,
        invokes: Event,
        is_editable: Callable[[Scope], bool],
        is_data_use: Callable[[DataUse], bool],
    ) -> None:
        self._program = program
        self._invokes = invokes
        self._is_editable = is_editable
        self._is_data_use = is_data_use

    @cached_property
    def _time_steps(self) -> TimeSteps:
        return TimeSteps(self._program, self._invokes)

    @cached_property
    def _late_units(self) -> set[Scope]:
        return entered_after(self._program, self._invokes)

    def hoped_for(self, repeated: Iterable[Step], resident: Collection[Symbol]) -> set[Symbol]:
        """The arrays that `repeated` statements make from fields, or from such arrays in turn."""
        sources: dict[Symbol, list[DataUse]] = {}
        for step in repeated:
            for use in self._program.facts[step].uses:
                array = use.reference.root
                if use.how in (How.ASSIGN, How.WRITE) and array.rank >= 2 and array not in resident:
                    sources.setdefault(array, []).extend(self._uses_round(step))
        in_kernels = read_by_kernels(self._program) if sources else {}
        possible = [x for x in sources if x not in in_kernels and self._may_stay(x)]
        found: set[Symbol] = set()

        def is_source(use: DataUse) -> bool:
            return self._is_data_use(use) or use.reference.root in (*found, *resident)

        while new := {x for x in possible if x not in found and any(map(is_source, sources[x]))}:
            found |= new
        return found

    def _uses_round(self, step: Step) -> list[DataUse]:
        """Those of a statement, or of the whole nest or WHERE that it is in."""
        around = takewhile(lambda x: x.parent and not self._invokes.within(x), step.outwards())
        sweeps = [x for x in around if x.is_loop or x.rule.startswith("Where")]
        return [use for x in (step, *sweeps)[-1].walk() for use in self._program.facts[x].uses]

    def _may_stay(self, array: Symbol) -> bool:
        if not may_reside(array) or array.has("dummy", "result", "namelist"):
            return False
        home = array.scope
        if home.is_module:
            return not any(facts.unseen for facts in self._program.facts.values())
        if home is not home.unit or array.node is None or not self._is_editable(home):
            return False
        return not is_temporary(array) or self._is_made_anew(array)

    def _is_made_anew(self, array: Symbol) -> bool:
        """Whether no call can see the values of another. Compilers keep arrays of fixed size."""
        unit, facts = array.scope, self._program.facts
        steps = list(body_of(unit).walk())
        callees = called_from(
            self._program, [x.callee for step in steps for x in facts[step].calls]
        )
        if unit in callees or unit in self._program.open or self._program.semantics.saves_locals:
            return False
        if array.has("allocatable"):
            return any(x.rule == "Allocate_Stmt" and array.name in names_in(x.node) for x in steps)
        bounds = filter(None, map(unit.variable, names_in(array.shape)))
        return any(x.has("dummy") or not (x.rank or x.has("parameter")) for x in bounds)

    def needed_on_host(
        self,
        arrays: set[Symbol],
        sites: Mapping[Step, list[Offloaded]],
        uses_left: Mapping[Step, list[DataUse]],
    ) -> set[Symbol]:
        """Those that the device does not write in every step, or that the host uses in each."""
        written = {
            operand.array.root
            for site, found in sites.items()
            for operand in found[-1].outline.column_operands
            if operand.is_written and self._time_steps.switches(site) is not None
        }
        launches = Event(self._program, lambda step: step.is_invoke or step in sites)
        needed = arrays - written
        for step, use in ((step, use) for step, uses in uses_left.items() for use in uses):
            array = self._program.aliases.unaliased(use.reference).root
            is_late = step.unit in self._late_units or self._invokes.before(step)
            if array not in arrays or not (is_late or gives_away(use, array)):
                continue
            is_often = self._time_steps.switches(step) is not None and step.rule not in _ALLOCATING
            has_no_place = launches.at(step) or not self._is_editable(step.unit)
            if is_often or has_no_place or gives_away(use, array):
                needed.add(array)
        return needed
