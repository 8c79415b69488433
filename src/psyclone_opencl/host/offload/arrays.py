"""Writes array expressions, array assignments and WHERE as kernels.

The first section of a field that is met sets the points. Each other array is read at the same
position in its own section, which is a fixed offset from the point if the two sections' bounds
differ by constants. Where the arrays have more axes than two, each point loops over the others.
"""

from collections import Counter
from dataclasses import dataclass

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.capture import Capture, at_offset, storage_index
from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    difference,
    is_elemental,
    linear,
    text_of,
    variable_of,
)
from psyclone_opencl.host.offload.outline import Alignment, Operand, Origin, Outline
from psyclone_opencl.host.references import RANGES, Reference
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.semantics.types import constant, type_of
from psyclone_opencl.source.syntax import (
    arguments,
    descendants,
    items,
    links,
    rule_of,
    spelling,
    word,
)

#: Intrinsics that look only at the type of their argument.
_OF_TYPES = ("epsilon", "huge", "tiny", "kind")
#: Those that give one value of the type of their array.
_OF_VALUES = ("sum", "product", "maxval", "minval")
#: Those that move elements to other points, with the names of their arguments.
_REARRANGING = {
    "cshift": ("array", "shift", "dim"),
    "eoshift": ("array", "shift", "boundary", "dim"),
    "spread": ("source", "dim", "ncopies"),
}


@dataclass(frozen=True)
class Section:
    """The indices of an array along one axis."""

    first: str
    last: str
    step: int
    #: Where `first` seems to be in the storage.
    start: Counter[str]

    @property
    def extent(self) -> str:
        return f"(({self.last}) - ({self.first}) + ({self.step})) / ({self.step})"


class ArrayCapture(Capture):
    _anchor: tuple[Section, ...] = ()
    _assigning = False
    #: Inside SPREAD, the axis that its vectors run along, from 0.
    _spread_along: int | None = None
    #: For each axis after the second: the kernel's counter, from 0, and the host's extent.
    levels: tuple[tuple[str, str], ...] = ()

    def anchor_in(self, *nodes: Base) -> None:
        """Take the points from the first section of a field here, or else from that of columns."""
        operands = [each for root in nodes for each in self._operands_in(root)]
        self.look_for_a_field(operands)
        sections = [x for node in operands if (x := variable_of(self.scope, node)) and x.rank]
        found = [*filter(self.is_on_device, sections), *filter(self.has_columns, sections)]
        if not found:
            raise StaysOnHost("it sweeps over no field")
        self._set_anchor(found[0])

    def at_each_level(self, lines: list[str]) -> list[str]:
        for counter, extent in self.levels:
            lines = [f"do {counter} = 0, {self.integer(extent)} - 1", *lines, "end do"]
        return lines

    def borrow_field(self, statement: Base) -> None:
        """A sweep over grid arrays alone needs a field for its shape: take one from nearby."""
        if any(x.origin is not Origin.GRID for x in self.outline.operands):
            return
        for node in descendants(statement):
            if (reference := variable_of(self.scope, node)) and reference.field:
                self.operand(reference)
                self.outline.absorbed.pop()
                return

    def _operands_in(self, root: Base) -> list[Base]:
        skipped = {
            id(inner)
            for node in descendants(root)
            if self.is_precomputed(node) or self._is_inquiry(node)
            for inner in descendants(node)
        }
        return [node for node in descendants(root) if id(node) not in skipped and links(node)]

    def _is_inquiry(self, node: Base) -> bool:
        chain = links(node) or []
        return any(
            x.bracketed and x.name in ("size", "lbound", "ubound", *_OF_TYPES) for x in chain[:1]
        )

    def _set_anchor(self, reference: Reference) -> None:
        self._anchor = self._sections(reference)
        if any(section.step < 0 for section in self._anchor):
            raise StaysOnHost(f"'{reference}' is taken backwards")
        operand = self.anchor_operand(reference)
        if self.has_columns(reference):
            deeper = self._deeper_sections(reference).values()
            self.levels = tuple((self.local(Type.I32), section.extent) for section in deeper)
        self._align(operand, self._anchor, (0, 0))
        for axis, section in enumerate(self._anchor):
            if section.step != 1:
                skip = f"if (mod({self._distance(axis)}, {section.step}) /= 0) return"
                self.outline.body.append(skip)

    def _distance(self, axis: int) -> str:
        return f"ocl_{'ij'[axis]} - {self.integer(f'ocl_box({2 * axis + 1})')}"

    def position(self, axis: int) -> str:
        """The place of the point in each section along an axis, from 0."""
        return f"({self._distance(axis)}) / {self._anchor[axis].step}"

    def _sections(self, reference: Reference) -> tuple[Section, ...]:
        part = reference.parts[-1]
        has_levels = part.variable.rank > 2 and not self.is_on_device(reference)
        if not (part.variable.rank == 2 or has_levels) or part.rank < 2:
            raise StaysOnHost(f"'{reference}' is not a section along both axes of an array")
        return self._section(reference, 0), self._section(reference, 1)

    def _deeper_sections(self, reference: Reference) -> dict[int, Section]:
        """By axis, from 0, those after the first two."""
        part = reference.parts[-1]
        return {
            axis: self._section(reference, axis)
            for axis in range(2, part.variable.rank)
            if not part.subscripts or rule_of(part.subscripts[axis]) in RANGES
        }

    def _section(self, reference: Reference, axis: int) -> Section:
        subscripts, array = reference.parts[-1].subscripts, text_of(reference.whole())
        if subscripts and rule_of(subscripts[axis]) not in RANGES:
            raise StaysOnHost(f"'{reference}' is not a section along both axes of an array")
        first, last, stride = (*(subscripts[axis].items if subscripts else ()), *[None] * 3)[:3]
        step = 1 if stride is None else constant(self.scope, stride)
        if not step:
            raise StaysOnHost(f"the stride of '{reference}' is not a constant")
        start = Counter({"": 1})
        if first is not None:
            start = storage_index(reference, axis, linear(self.scope, first))
        ends = (
            f"{default}({array}, {axis + 1})" if bound is None else self.on_host(bound)
            for bound, default in ((first, "lbound"), (last, "ubound"))
        )
        return Section(next(ends), next(ends), step, start)

    def _align(
        self,
        operand: Operand | None,
        sections: tuple[Section, ...],
        offset: tuple[int, ...] | None,
    ) -> None:
        indices = tuple(end for section in sections for end in (section.first, section.last))
        alignment = Alignment(operand, indices, offset, tuple(x.step for x in sections))
        if alignment not in self.outline.alignments:
            self.outline.alignments.append(alignment)

    def array_reference(self, reference: Reference) -> str:
        subscripts = reference.parts[-1].subscripts
        if self._spread_along is not None and reference.rank:
            return self.vector_element(reference, self._spread_along)
        if self.has_columns(reference) and not reference.rank:
            self.guard(reference)
            indices = [self.integer(self.on_host(x)) for x in subscripts]
            return self.column_element(reference, indices, None, assigned=False)
        if not self.is_on_device(reference):
            return self._in_table(reference)
        if not reference.rank:
            operand, _ = self.operand(reference, apart=True)
            return self._anywhere(operand, [self.integer(self.on_host(x)) for x in subscripts])
        sections = self._sections(reference)
        pairs = list(zip(sections, self._anchor, strict=True))
        offset = [difference(x.start, y.start) if x.step == y.step else None for x, y in pairs]
        # Bounds that are spelt differently, as `u%internal` and `v%internal`, may be the same.
        if self._assigning and any(step is None for step in offset):
            offset = [0, 0]
        operand, _ = self.operand(reference, apart=not self._assigning and offset != [0, 0])
        known = tuple(step for step in offset if step is not None)
        self._align(operand, sections, known if len(known) == 2 else None)
        if len(known) == 2:
            return at_offset(operand, known)
        return self._anywhere(operand, self._indices(sections))

    def _in_table(self, reference: Reference) -> str:
        """The point's element of an ordinary array, or of an array of columns."""
        sections, part = self._sections(reference), reference.parts[-1]
        self.guard(reference if part.variable.rank > 2 else reference.whole())
        self._align(None, sections, None)
        moving = dict(enumerate(self._indices(sections)))
        deeper = self._deeper_sections(reference)
        if len(deeper) != len(self.levels):
            raise StaysOnHost(f"'{reference}' has not as many axes as the other arrays")
        for (axis, section), (counter, extent) in zip(deeper.items(), self.levels, strict=True):
            moving[axis] = f"{self.integer(section.first)} + ({section.step}) * {counter}"
            if section.extent != extent:
                self.outline.guards[f"{section.extent} == {extent}"] = None
        indices = [
            moving.get(axis) or self.integer(self.on_host(part.subscripts[axis]))
            for axis in range(part.variable.rank)
        ]
        if self.has_columns(reference):
            return self.column_element(reference, indices, tuple(moving.items()), self._assigning)
        return self.table_element(reference, len(reference.parts) - 1, indices)

    def vector_element(self, reference: Reference, axis: int) -> str:
        """The point's element of an ordinary vector, whose sections run along this axis."""
        part = reference.parts[-1]
        is_scattered = any(
            x.rank or any(map(self.varies, x.subscripts)) for x in reference.parts[:-1]
        )
        if is_scattered or part.variable.rank != 1 or self.is_resident(reference):
            raise StaysOnHost(f"'{reference}' cannot be sent as one array")
        if not reference.rank:
            index = self.text(part.subscripts[0])
        else:
            self.guard(reference.whole())
            sections = list(self._anchor)
            sections[axis] = self._section(reference, 0)
            self._align(None, tuple(sections), None)
            index = self._indices(tuple(sections))[axis]
        return self.table_element(reference, len(reference.parts) - 1, [index])

    def _indices(self, sections: tuple[Section, ...]) -> list[str]:
        return [
            f"{self.integer(section.first)} + ({section.step}) * ({self.position(axis)})"
            for axis, section in enumerate(sections)
        ]

    def _anywhere(self, operand: Operand, indices: list[str]) -> str:
        pairs = zip(indices, self.shifts(operand), strict=True)
        return f"{operand.name}({', '.join(f'{index} + {shift}' for index, shift in pairs)})"

    def call(self, name: str, node: Base) -> str:
        given = [value for _, value in arguments(node.items[1])]
        if not self.scope.lookup(name) and name in _OF_TYPES:
            if (reference := variable_of(self.scope, given[0])) is None:
                return super().call(name, node)
            return f"{name}({self.local(self.type_of(reference))})"
        if not is_elemental(self.scope, name) and any(
            type_of(self.scope, x).rank != 0 for x in given
        ):
            if name in _REARRANGING and not self.scope.lookup(name):
                return self._rearranged(name, node)
            if name in _OF_VALUES and not self.scope.lookup(name) and len(given) == 1:
                return self._of_ordinary_array(node, given[0])
            raise StaysOnHost(f"'{name}' is not elemental")
        return super().call(name, node)

    def _of_ordinary_array(self, node: Base, argument: Base) -> str:
        """The host works out such as `sum(weights)` beforehand."""
        array = variable_of(self.scope, argument)
        if array is None or self.is_resident(array) or self.varies(argument):
            raise StaysOnHost(f"'{spelling(node)}' is not elemental")
        self.guard(array)
        return self.value(spelling(node), self.type_of(array))

    def _rearranged(self, name: str, node: Base) -> str:
        keys, listed = _REARRANGING[name], arguments(node.items[1])
        given = {key or keys[n]: value for n, (key, value) in enumerate(listed)}
        dim = constant(self.scope, given["dim"]) if "dim" in given else 1
        if dim is None or dim not in (1, 2) or self._spread_along is not None:
            raise StaysOnHost(f"{name.upper()} is not along one of the two axes of a field")
        return (
            self._spread(given, dim - 1) if name == "spread" else self._shift(name, given, dim - 1)
        )

    def _spread(self, given: dict[str, Base], axis: int) -> str:
        """SPREAD of an expression of ordinary vectors."""
        if self.levels:
            raise StaysOnHost("SPREAD is used with more than two axes")
        self.outline.guards[f"{self.on_host(given['ncopies'])} == {self._anchor[axis].extent}"] = (
            None
        )
        self._spread_along = 1 - axis
        element = self.text(given["source"])
        self._spread_along = None
        return f"({element})"

    def _shift(self, name: str, given: dict[str, Base], axis: int) -> str:
        """CSHIFT or EOSHIFT of a section of a field, by a scalar."""
        reference = variable_of(self.scope, given["array"])
        scalars = [given[key] for key in ("shift", "boundary") if key in given]
        is_plain = all(type_of(self.scope, x).rank == 0 for x in scalars)
        if not (reference and self.is_on_device(reference) and is_plain):
            raise StaysOnHost(f"{name.upper()} is given more than a section of a field and scalars")
        sections = self._sections(reference)
        operand, _ = self.operand(reference, apart=True)
        self._align(operand, sections, None)
        along, indices = sections[axis], self._indices(sections)
        extent = self.integer(along.extent)
        moved = f"{self.position(axis)} + {self.integer(self.on_host(given['shift']))}"
        wrapped = f"modulo({moved}, {extent})"
        indices[axis] = f"{self.integer(along.first)} + ({along.step}) * {wrapped}"
        element = self._anywhere(operand, indices)
        if name == "cshift":
            return element
        zero = f"{'0.0' if operand.type.is_real else '0'}_{operand.type.bytes}"
        beyond = self.text(given["boundary"]) if "boundary" in given else zero
        return f"merge({element}, {beyond}, {wrapped} == {moved})"

    def change(self, node: Base) -> Base | str | None:
        if rule_of(node) == "Array_Constructor":
            raise StaysOnHost("it holds an array constructor")
        is_defined = isinstance(node, F.Expr | F.Level_1_Expr)
        if is_defined and not is_elemental(self.scope, f"operator({word(node.items[-2])})"):
            raise StaysOnHost(f"the operator {node.items[-2]} is not elemental")
        return super().change(node)

    def assignment(self, node: Base) -> str:
        reference = variable_of(self.scope, node.items[0])
        if not (reference and reference.rank and self.is_resident(reference)):
            raise StaysOnHost("it assigns to an array that is not the data of a field")
        self._assigning = True
        target = self.text(node.items[0])
        self._assigning = False
        return f"{target} = {self.text(node.items[2])}"

    def masked(self, step: Step) -> list[str]:
        """WHERE as IF. Later masks see earlier assignments at their own point, as in Fortran."""
        node = step.node
        match step.rule:
            case "Assignment_Stmt":
                return [self.assignment(node)]
            case "Where_Stmt":
                return [f"if ({self.text(node.items[0])}) {self.assignment(node.items[1])}"]
            case "Masked_Elsewhere_Stmt":
                return [f"else if ({self.text(node.items[0])}) then"]
            case "Elsewhere_Stmt":
                return ["else"]
            case "Where_Construct":
                inside = [line for member in step.body for line in self.masked(member)]
                return [f"if ({self.text(node.items[0])}) then", *inside, "end if"]
        raise StaysOnHost("it holds a statement that is not an assignment")


def array_statement(capture: ArrayCapture, step: Step) -> Outline:
    """An assignment to a section of a field or of columns, or a WHERE statement or construct."""
    members = [s.node.items[1] if s.rule == "Where_Stmt" else s.node for s in step.walk()]
    targets = [node.items[0] for node in members if rule_of(node) == "Assignment_Stmt"]
    capture.outline.reads_first = not step.body
    capture.anchor_in(*targets[:1], *(member.node for member in step.walk()))
    capture.outline.body += capture.at_each_level(capture.masked(step))
    return capture.outline


def elemental_call(capture: ArrayCapture, step: Step) -> Outline:
    """A call of an elemental subroutine that is given sections of fields."""
    name, given = word(step.node.items[0]), items(step.node.items[1])
    capture.anchor_in(*given)
    call = f"call {name}({', '.join(map(capture.text, given))})"
    capture.outline.body += capture.at_each_level([call])
    return capture.outline
