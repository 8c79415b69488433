"""Where host code may change the large ordinary arrays that offloaded statements read.

    where (wet) u%data = u%data + dt * self%wind

Comparing such an array with the device's copy takes far longer than the launch. If every change is
announced, the runtime instead trusts an array that is still at the same address. As in the alias
analysis, a component counts as one variable, whichever object it belongs to.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Part, Reference
from psyclone_opencl.host.tables import has_other_names, qualified_name
from psyclone_opencl.host.time_steps import TimeSteps
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.semantics.types import constant
from psyclone_opencl.source.syntax import items

_LEAVING_VALUES = (How.READ, How.PASS, How.POINT, How.DISCARD, How.EXPIRE, How.FETCH, How.SEND)
_REMEDY = "keep its values in a field, or in a whole array that no pointer or unseen code can reach"


def statement_table_writes(
    program: HostProgram, places: Callable[[Step], list[Step] | None], is_complete: bool
) -> tuple[set[str], dict[Step, set[str]]]:
    """As `table_writes`, with the arrays' qualified names."""
    readers: dict[str, list[tuple[Step, Reference]]] = defaultdict(list)
    for step, facts in program.facts.items():
        for table in facts.tables:
            readers[qualified_name(table.last)].append((step, table))
    watched: set[str] = set()
    writes: dict[Step, set[str]] = defaultdict(set)
    for name, found in readers.items():
        changes = [x and places(x) for x in _Changes(program, [x for _, x in found]).steps()]
        hooks = [place for each in changes for place in each or ()]
        steps = [*hooks, *(step for step, _ in found)]
        if None not in changes and (is_complete or _will_be_written(hooks, steps)):
            watched.add(name)
            for place in hooks:
                writes[place].add(name)
    return watched, writes


def compared_tables(
    program: HostProgram, watched: set[str], steps: TimeSteps
) -> Iterator[Diagnostic]:
    """A warning for each array that is not watched, unless its size is fixed."""
    for step, facts in program.facts.items():
        for table in facts.tables:
            sizes = [spec.items[1] for spec in items(table.last.shape)]
            is_fixed = all(size and constant(table.last.scope, size) for size in sizes)
            is_often = steps.switches(step) is not None
            if is_often and not is_fixed and qualified_name(table.last) not in watched:
                cause = f"this statement has '{table}' checked for changes in every step"
                yield Diagnostic(step.location, cause, _REMEDY)


def _will_be_written(hooks: list[Step], all_steps: list[Step]) -> bool:
    """A file that is generated apart may not see the main program, and then offloads nothing."""
    in_modules = any(not step.scope.file.has_program for step in hooks)
    return not in_modules or len({step.scope.file for step in all_steps}) == 1


class _Changes:
    def __init__(self, program: HostProgram, tables: list[Reference]) -> None:
        self._program = program
        self._tables = [program.aliases.unaliased(table) for table in tables]
        #: All the variables and components that the tables may be.
        self._arrays = {x for table in self._tables for x in program.aliases.origins(table.last)}
        self._holds = cache(self._find_whether_it_holds)

    def steps(self) -> Iterator[Step | None]:
        """The statements that may change the arrays. None stands for changes that are not seen."""
        if not (all(map(_is_whole, self._tables)) and all(map(self._is_plain, self._arrays))):
            yield None
            return
        for step, facts in self._program.facts.items():
            if not self._arrays.isdisjoint(facts.columns):
                yield None
            for use in facts.uses:
                yield from self._of_use(step, use)
            for variable, target in facts.associations:
                if variable.last in self._arrays:
                    yield None
                elif self._holds(variable.last) and not (target and variable.last.has("pointer")):
                    yield step
            for dummy, actual in (pair for call in facts.calls for pair in call.actuals.items()):
                is_copy = dummy.has("value") or not actual or self._is_computed(actual)
                if is_copy and self._holds(dummy):
                    yield None

    def _of_use(self, step: Step, use: DataUse) -> Iterator[Step | None]:
        reference = self._program.aliases.unaliased(use.reference)
        is_out_of_sight = use.is_kept or use.how in (How.ESCAPE, How.EXPOSE)
        if reference.last in self._arrays:
            may_be_aimed_at = any(dummy.has("target", "pointer") for dummy in use.dummies)
            # Different sections may be packed into the same temporary.
            is_packed = not (_is_whole(reference) or self._arrays.isdisjoint(use.dummies))
            if is_out_of_sight or use.how is How.POINT or may_be_aimed_at or is_packed:
                yield None
            elif self._program.writes(use):
                # A call inside an offloaded statement would not be made when the device runs that.
                yield None if self._program.facts[step].part_of else step
        elif self._holds(reference.last) and (is_out_of_sight or use.how not in _LEAVING_VALUES):
            yield None if is_out_of_sight else step

    def _is_plain(self, array: Symbol) -> bool:
        """Whether it changes only where it is named. Other components may have default values."""
        if array.has("grid array"):
            return True
        if array.declared_in is None or array.has("value", "result", "computed"):
            return False
        if array.has("dummy") and array.scope.unit in self._program.open:
            return False
        is_reset = array.has("component") and not array.has("allocatable")
        return not is_reset and not has_other_names((array,))

    def _is_computed(self, actual: Reference) -> bool:
        return self._program.aliases.unaliased(actual).has("computed")

    def _find_whether_it_holds(self, variable: Symbol) -> bool:
        if not variable.derived:
            return False
        parts = contents(Reference((Part(variable),)), self._program.dynamic_types)
        return any(part.last in self._arrays for part, _ in parts)


def _is_whole(array: Reference) -> bool:
    *outer, last = array.parts
    return not last.subscripts and not any(part.rank for part in outer)
