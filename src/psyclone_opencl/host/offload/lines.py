"""Writes a statement that sets one row or one column of a field as a kernel.

    do i = xs, xe
      eta%data(i, 2) = height * sin(phase + i)
    end do
    u%data(2, ys:ye) = inflow(ys:ye)

The host could do that on a few points' worth of transfers, but the device would stand idle
meanwhile. So a statement is taken only if that cannot turn out dearer: it uses no other field and
no other point, gives nothing back, and reads no ordinary array but vectors.
"""

from collections.abc import Sequence

from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.arrays import ArrayCapture, Section, array_statement
from psyclone_opencl.host.offload.capture import Capture, Surroundings, storage_index
from psyclone_opencl.host.offload.expressions import StaysOnHost, linear, variable_of
from psyclone_opencl.host.offload.loops import LoopIndex, loop_header
from psyclone_opencl.host.offload.nests import NestCapture
from psyclone_opencl.host.offload.outline import Origin, Outline
from psyclone_opencl.host.references import RANGES, Reference
from psyclone_opencl.source.syntax import rule_of


def may_be_line(step: Step) -> bool:
    """Whether it is one loop, or assigns a section of rank 1, and sets an array of rank 2."""
    nodes = (
        x.node.items[1] if x.rule in ("Where_Stmt", "Forall_Stmt") else x.node for x in step.walk()
    )
    assigned = (x.items[0] for x in nodes if rule_of(x) == "Assignment_Stmt")
    targets = [x for node in assigned if (x := variable_of(step.scope, node)) and x.last.rank == 2]
    if len(loop_header(step)[0]) == 1:
        return any(x.rank == 0 for x in targets)
    return step.rule.startswith(("Assignment", "Where")) and any(x.rank == 1 for x in targets)


def line(step: Step, around: Surroundings) -> Outline:
    if loop_header(step)[0]:
        return _LoopCapture(step.scope, around, {}).nest(step)
    return array_statement(_SectionCapture(step.scope, around, {}), step)


def is_cheap(outline: Outline) -> bool:
    """For an outline that has been translated."""
    fields = [x for x in outline.operands if x.origin is not Origin.GRID]
    if len(fields) != 1 or fields[0].origin not in (Origin.FIELD, Origin.ARRAY):
        return False
    return fields[0].is_written and not any(
        x.is_written or x.is_imported_table for x in outline.values
    )


class _VectorsOnly(Capture):
    def table_element(self, reference: Reference, place: int, subscripts: Sequence[str]) -> str:
        if len(subscripts) > 1:
            raise StaysOnHost(f"all of '{reference}' would be sent for one row")
        return super().table_element(reference, place, subscripts)


class _LoopCapture(_VectorsOnly, NestCapture):
    def _choices_of_axes(self, element: Reference) -> list[list[LoopIndex]]:
        """The subscript that stays the same is taken as a loop with one pass."""
        subscripts = element.parts[-1].subscripts
        if len(subscripts) != 2 or len(self._indices) != 1:
            return []
        i, j = (LoopIndex(x, x, x, None, outlives=False) for x in subscripts)
        return [[self._indices[0], j]] if self.varies(i.name) else [[i, self._indices[0]]]


class _SectionCapture(_VectorsOnly, ArrayCapture):
    #: The axis that the first section runs along, from 0.
    _along = -1

    def _sections(self, reference: Reference) -> tuple[Section, ...]:
        subscripts = reference.parts[-1].subscripts
        ranges = [axis for axis, x in enumerate(subscripts) if rule_of(x) in RANGES]
        is_line = len(subscripts) == 2 and len(ranges) == reference.rank == 1
        if not is_line or self._along not in (-1, ranges[0]):
            raise StaysOnHost(f"'{reference}' is not a row like the others")
        self._along = axis = ranges[0]
        fixed = subscripts[1 - axis]
        start = storage_index(reference, 1 - axis, linear(self.scope, fixed))
        across = Section(self.on_host(fixed), self.on_host(fixed), 1, start)
        along = self._section(reference, axis)
        return (across, along) if axis else (along, across)

    def _rearranged(self, name: str, node: Base) -> str:
        raise StaysOnHost(f"{name.upper()} is applied to a row")

    def array_reference(self, reference: Reference) -> str:
        if self.is_resident(reference) or not reference.rank:
            return super().array_reference(reference)
        return self.vector_element(reference, self._along)
