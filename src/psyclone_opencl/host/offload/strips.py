"""Recognises statements that copy an edge of a field from elsewhere in the same field.

    u%data(1, :) = u%data(nx - 1, :)
    do i = 1, nx
      v%data(i, ny) = v%data(i, 2)
    end do

They need no kernel. The runtime treats them as it does the library's periodic wraps, which share
launches and join sweeps.
"""

from collections import Counter

from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.capture import Capture, Surroundings
from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    difference,
    linear,
    text_of,
    variable_of,
)
from psyclone_opencl.host.offload.loops import DO_LOOPS, loop_header, members
from psyclone_opencl.host.offload.outline import Outline, Strip
from psyclone_opencl.host.references import RANGES, Reference
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.source.syntax import rule_of, word

_WIDEST = 8
_NO_STRIP = "it does not copy a strip within a field"


def strip_copies(step: Step, around: Surroundings) -> Outline:
    """For an assignment, or a loop that holds only assignments."""
    capture = _StripCapture(step.scope, around, {})
    for statement in capture.start(step):
        if statement.rule != "Assignment_Stmt":
            raise StaysOnHost(_NO_STRIP)
        capture.add(statement.node)
    if not capture.outline.strips:
        raise StaysOnHost(_NO_STRIP)
    return capture.outline


class _StripCapture(Capture):
    #: The loop's index, and its first and last value.
    _index = ""
    _ends: tuple[str, ...] = ()

    def start(self, step: Step) -> list[Step]:
        #: By field: the axis that the loop runs along, and what is added to its index.
        self._along: dict[str, tuple[int, int]] = {}
        indices, mask = loop_header(step)
        if step.rule not in DO_LOOPS or len(indices) != 1:
            return [step]
        [index] = indices
        name = variable_of(self.scope, index.name)
        if mask is not None or index.step is not None or name is None:
            raise StaysOnHost(_NO_STRIP)
        self._index = word(index.name)
        self._ends = self.on_host(index.first), self.on_host(index.last)
        self.assigns(name)
        self.assigned[self._index] = self.local(Type.I32)
        self.outline.epilogue += [f"{index.name} = ({self._ends[1]}) + 1"] * index.outlives
        return members(step)

    def add(self, assignment: Base) -> None:
        target, source = (self._data(node) for node in assignment.items[::2])
        pairs = list(zip(target.parts[-1].subscripts, source.parts[-1].subscripts, strict=True))
        is_alike = all((rule_of(x) in RANGES) == (rule_of(y) in RANGES) for x, y in pairs)
        is_one_field = text_of(target.whole()) == text_of(source.whole())
        if not (is_alike and is_one_field and any(self._is_apart(*pair) for pair in pairs)):
            raise StaysOnHost(_NO_STRIP)
        operand, layer = self.operand(target)
        if layer:
            raise StaysOnHost(_NO_STRIP)
        operand.is_written = True
        self.outline.strips.append(Strip(operand, self._box(source), self._box(target)))

    def _data(self, node: Base) -> Reference:
        found = variable_of(self.scope, node)
        is_data = found and self.is_on_device(found) and not found.is_grid_array
        if not (found and is_data and len(found.parts[-1].subscripts) == 2):
            raise StaysOnHost(_NO_STRIP)
        return found

    def _is_apart(self, one: Base, other: Base) -> bool:
        """Whether two subscripts take few indices, and seem to have none in common."""
        width = 1
        if rule_of(one) in RANGES:
            if None in (*one.items[:2], other.items[0]):
                return False
            span = self._distance(one.items[1], one.items[0])
            width, one, other = (
                _WIDEST + 1 if span is None else span + 1,
                one.items[0],
                other.items[0],
            )
        distance = self._distance(one, other)
        return width <= _WIDEST and (distance is None or abs(distance) >= width)

    def _distance(self, one: Base, other: Base) -> int | None:
        return difference(linear(self.scope, one), linear(self.scope, other))

    def _box(self, section: Reference) -> tuple[str, ...]:
        """Each pass of a loop must keep to its own row or column of a field."""
        array, box, moving = text_of(section.whole()), [], []
        for axis, subscript in enumerate(section.parts[-1].subscripts, 1):
            added = difference(linear(self.scope, subscript), Counter([self._index]))
            if rule_of(subscript) in RANGES:
                first, last, stride = (*subscript.items, None)[:3]
                if stride is not None:
                    raise StaysOnHost(_NO_STRIP)
                ends = (("lbound", first), ("ubound", last))
                box += [self.on_host(x) if x else f"{end}({array}, {axis})" for end, x in ends]
            elif self._index and added is not None:
                moving.append((axis, added))
                box += [f"({end}) + ({added})" for end in self._ends]
            else:
                box += [self.on_host(subscript)] * 2
        if self._index and (
            len(moving) != 1 or self._along.setdefault(array, moving[0]) != moving[0]
        ):
            raise StaysOnHost(_NO_STRIP)
        return tuple(box)
