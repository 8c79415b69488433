"""Finds what round a statement, or in what it calls, keeps it on the host though it translates."""

import re
from collections.abc import Collection
from itertools import takewhile

from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload.expressions import StaysOnHost, names_in
from psyclone_opencl.host.offload.loops import is_nest
from psyclone_opencl.host.offload.outline import Offloaded, Outline
from psyclone_opencl.host.offload.targets import Targets
from psyclone_opencl.host.order import Event, called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference, fields_in, holds_grid
from psyclone_opencl.semantics.symbols import Role, Symbol

#: The subscripts that pick a field, as in `h(k)%internal%xstart`.
_FIELD_SUBSCRIPTS = re.compile(r"\([^()]*\)%")
_WITH_OWN_NAMES = ("Associate_Construct", "Block_Construct", "Select_Type_Construct")


class Obstacles:
    def __init__(
        self, program: HostProgram, targets: Targets, invokes: Event, columns: Collection[Symbol]
    ) -> None:
        self._program = program
        self._targets = targets
        self._invokes = invokes
        self._columns = columns

    def check(self, step: Step, found: list[Offloaded]) -> None:
        """Raises StaysOnHost if there is one."""
        self._check_extent(step, found)
        self._check_callees(step, found)
        self._check_passing(step, found)
        if found[-1].outline.has_windows:
            self._check_windows(step)
        if found[-1].outline.host_only:
            self._check_search(step, found[-1].outline)

    def _check_extent(self, step: Step, found: list[Offloaded]) -> None:
        """A host loop over blocks would launch a kernel for each."""
        loops = takewhile(lambda outer: not self._invokes.within(outer), step.outwards())
        indices = {name for loop in loops for name in self._program.facts[loop].indices}
        bounds = " ".join(x for item in found for x in item.outline.indices)
        if indices.intersection(
            re.findall(r"(?<![\w%])\w+\b(?![(%])", _FIELD_SUBSCRIPTS.sub("%", bounds.lower()))
        ):
            raise StaysOnHost("its section moves with a loop round it")

    def _check_callees(self, step: Step, found: list[Offloaded]) -> None:
        """A procedure that uses fields by itself would see them at the wrong time or place.

        The subroutine that a reduction's result is passed to starts later, so it may do anything.
        """
        facts, is_whole = self._program.facts, found[-1].node is None
        direct = [
            call.callee
            for inner in (step.walk() if is_whole else [step])
            for call in facts[inner].calls
            if is_whole or call.callee.result is not None
        ]
        units = called_from(self._program, direct)
        # What a nest gives to these is part of its kernel.
        given = {x for unit in units for x in unit.dummies if x.rank and not x.has("pointer")}
        for unit in units:
            steps = list(body_of(unit).walk())
            uses = [use for x in steps for use in facts[x].uses]
            if is_whole and is_nest(step):
                uses = [x for x in uses if x.reference.field or x.reference.last not in given]
            if is_whole or self._elements_call(step, found):
                is_unsafe = any(
                    self._targets.is_data_use(x) and x.reference.last.rank for x in uses
                )
            else:
                uses = list(filter(self._program.writes, uses))
                is_unsafe = any(x.reference.field for x in uses)
            if arrays := [x.reference.root for x in uses if x.reference.root in self._columns]:
                raise StaysOnHost(f"it calls '{unit.name}', which uses '{arrays[0].name}' itself")
            if is_unsafe or unit is step.unit or any(x.is_invoke for x in steps):
                raise StaysOnHost(f"it calls '{unit.name}', which uses fields itself")

    def _check_passing(self, step: Step, found: list[Offloaded]) -> None:
        """An element that is given to a dummy array brings its neighbours' columns with it."""
        arrays = {x.array.root for item in found for x in item.outline.column_operands}
        steps = step.walk() if found[-1].node is None else [step]
        for use in (use for inner in steps for use in self._program.facts[inner].uses):
            if use.reference.root in arrays and any(dummy.rank for dummy in use.dummies):
                raise StaysOnHost(f"it passes '{use.reference}' as an array")

    def _check_windows(self, nest: Step) -> None:
        for use in (use for step in nest.walk() for use in self._program.facts[step].uses):
            is_section = use.reference.rank and (
                use.reference.parts[-1].subscripts or not use.passed
            )
            is_array = (is_section or use.reference.root.selector) and self._targets.is_data_use(
                use
            )
            if is_array and self._program.writes(use):
                raise StaysOnHost(f"it may change the array '{use.reference}' inside its loops")

    def _check_search(self, nest: Step, outline: Outline) -> None:
        """The host may run it again from the start, and must then need only its operands."""
        line, facts = outline.host_only[0].location.line, self._program.facts
        if any(x.is_written for x in outline.operands) or any(x.is_written for x in outline.values):
            raise StaysOnHost(f"it has results, and only the host can take line {line}")
        calls = [call.callee for step in outline.host_only for call in facts[step].calls]
        called = [x for unit in called_from(self._program, calls) for x in body_of(unit).walk()]
        subscripts = [part.subscripts for x in outline.operands for part in x.array.parts]
        picking = set(filter(None, map(nest.scope.lookup, names_in(subscripts))))
        for step in (*outline.host_only, *called):
            own = facts[step]
            changed = [use.reference for use in own.uses if self._program.writes(use)]
            counters = map(step.scope.lookup, own.indices)
            if (
                (step in outline.host_only and step.rule in _WITH_OWN_NAMES)
                or own.foreign
                or own.associations
                or own.asks_device
                or not all(map(_is_plain_scalar, changed))
                or picking.intersection([*counters, *(x.root for x in changed)])
                or any(_holds_fields(use.reference) for use in own.uses)
                or (step in called and any(map(self._targets.is_data_use, own.uses)))
            ):
                raise StaysOnHost(f"line {line} may do more than report what it has found")

    def _elements_call(self, step: Step, found: list[Offloaded]) -> bool:
        """Whether a reduction's elements may call a procedure."""
        names = names_in([item.node for item in found])
        return any(
            x.role is not Role.LIBRARY and not x.is_data
            for name in names
            for x in step.scope.meanings(name)
        )


def _is_plain_scalar(reference: Reference) -> bool:
    has_other_names = reference.has("pointer", "common", "equivalence") or reference.root.selector
    return not (has_other_names or reference.last.rank or reference.type)


def _holds_fields(reference: Reference) -> bool:
    return bool(fields_in(reference, pointers=True)) or holds_grid(reference, pointers=True)
