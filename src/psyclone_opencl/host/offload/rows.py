"""Writes a loop over the rows, or the columns, of fields as a kernel.

    do j = 2, ny
      c%data(2:nx, j) = f(j) * a%data(1:nx-1, j-1)
      total = total + sum(c%data(2:nx, j))
    end do

The loop's index is taken as a section along one axis. Since the rows run in turn, no field may be
both written and read at another point.
"""

from collections import Counter

from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.arrays import ArrayCapture, Section
from psyclone_opencl.host.offload.capture import storage_index
from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    difference,
    linear,
    names_in,
    substituted,
    text_of,
    variable_of,
    variables_in,
)
from psyclone_opencl.host.offload.loops import loop_header, members
from psyclone_opencl.host.offload.outline import Operand, Outline
from psyclone_opencl.host.offload.subtotals import added_term
from psyclone_opencl.host.references import RANGES, Reference
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.semantics.types import constant
from psyclone_opencl.source.syntax import arguments, items, links, rule_of, word


def is_loop_of_rows(step: Step) -> bool:
    """Whether a DO loop holds only assignments and WHERE, and uses `x(:, j)` or `x(j, :)`."""
    indices, mask = loop_header(step)
    if len(indices) != 1 or mask is not None or not rule_of(step.node).endswith("_Do_Stmt"):
        return False
    if any(not x.rule.startswith(("Assignment", "Where")) for x in members(step)):
        return False
    found = variables_in(step.scope, [x.node for x in step.walk()])
    return any(
        x.rank == 1
        and x.last.rank == 2
        and word(indices[0].name) in names_in(x.parts[-1].subscripts)
        for x in found
    )


class RowCapture(ArrayCapture):
    #: The axis that the loop runs along, from 0.
    _across = -1

    def rows(self, loop: Step) -> Outline:
        [self._index] = loop_header(loop)[0]
        name = variable_of(self.scope, self._index.name)
        has_step = self._index.step is not None and constant(self.scope, self._index.step) != 1
        if (
            name is None
            or text_of(name) != word(self._index.name)
            or self.type_of(name) is not Type.I32
            or has_step
        ):
            raise StaysOnHost("its loop does not count a default integer up by one")
        self.assigns(name)
        own = self.assigned[text_of(name)] = self.local(Type.I32)
        totals = {x: total for x in members(loop) if (total := self._total(x))}
        first, last = self._ends = self.on_host(self._index.first), self.on_host(self._index.last)
        self.anchor_in(*(x.node for x in loop.walk() if x is not loop))
        self.outline.body.append(f"{own} = {self.integer(first)} + {self.position(self._across)}")
        for step in members(loop):
            is_sum = step in totals
            self.outline.body += [self._adding(step, totals[step])] if is_sum else self.masked(step)
        if self._index.outlives:
            self.outline.epilogue.append(f"{self._index.name} = ({last}) + 1")
        return self.outline

    def _total(self, step: Step) -> str | None:
        """The kernel's name for the scalar that a statement assigns, if it assigns one."""
        is_assignment = step.rule == "Assignment_Stmt"
        total = variable_of(self.scope, step.node.items[0]) if is_assignment else None
        if total is None or total.rank:
            return None
        text = text_of(total)
        if total.type or self.is_resident(total) or any(x.subscripts for x in total.parts):
            raise StaysOnHost(f"it assigns to '{total}' for each row")
        if text not in self.assigned:
            self.guard(total)
            self.assigns(total)
            self.assigned[text] = self.value(text, self.type_of(total), written=True)
        return self.assigned[text]

    def _adding(self, step: Step, total: str) -> str:
        """`total = total + factor * sum(row)`, or `total = max(total, maxval(row))`."""
        target, _, value = step.node.items
        if term := added_term(self.scope, step.node, self._is_sum):
            product = " * ".join(f"({self.text(x)})" for x in items(term.items[1]))
            own = next(x for x in value.items[::2] if word(x) == word(target))
            given = {id(term): f"({product})", id(own): total}
            return f"{total} = {substituted(value, lambda x: given.get(id(x)) or self.change(x))}"
        name, pair = self._intrinsic(value)
        others = [x for x in pair if word(x) != word(target)]
        if name in ("max", "min") and len(pair) == 2 and len(others) == 1:
            inner, rows = self._intrinsic(others[0])
            if inner == f"{name}val" and len(rows) == 1 and self._holds_a_row(rows[0]):
                element = f"({self.text(rows[0])})"
                return f"if ({element} {'>' if name == 'max' else '<'} {total}) {total} = {element}"
        raise StaysOnHost(f"line {step.location.line} does more than add up a row")

    def _is_sum(self, node: Base) -> bool:
        name, given = self._intrinsic(node)
        is_known = (name, len(given)) in (("sum", 1), ("dot_product", 2))
        return is_known and all(map(self._holds_a_row, given))

    def _intrinsic(self, node: Base) -> tuple[str, list[Base]]:
        """The name and arguments of a call of one without keywords."""
        chain = links(node) or []
        if len(chain) != 1 or not chain[0].bracketed or self.scope.meanings(chain[0].name):
            return "", []
        given = arguments(node.items[1])
        return ("", []) if any(key for key, _ in given) else (chain[0].name, [x for _, x in given])

    def _holds_a_row(self, node: Base) -> bool:
        found = filter(None, (variable_of(self.scope, x) for x in self._operands_in(node)))
        return any(x.rank for x in found)

    def change(self, node: Base) -> Base | str | None:
        found = variable_of(self.scope, node)
        if found and text_of(found) in self.assigned and word(node) != word(self._index.name):
            raise StaysOnHost(f"it reads '{found}' while it adds to it")
        return super().change(node)

    def operand(self, reference: Reference, apart: bool = False) -> tuple[Operand, str]:
        if any(self.varies(x) for part in reference.parts[:-1] for x in part.subscripts):
            raise StaysOnHost(f"each row is of another field in '{reference}'")
        return super().operand(reference, apart)

    def _sections(self, reference: Reference) -> tuple[Section, ...]:
        subscripts = reference.parts[-1].subscripts
        single = [axis for axis, x in enumerate(subscripts) if rule_of(x) not in RANGES]
        is_row = len(subscripts) == 2 and len(single) == reference.rank == 1
        if not is_row or self._across not in (-1, single[0]):
            raise StaysOnHost(f"'{reference}' is not a row like the others")
        self._across = axis = single[0]
        added = difference(linear(self.scope, subscripts[axis]), Counter([word(self._index.name)]))
        if added is None:
            raise StaysOnHost(f"'{reference}' does not move with the loop")
        start = storage_index(reference, axis, linear(self.scope, self._index.first))
        start[""] += added
        first, last = (f"({end}) + ({added})" for end in self._ends)
        along, across = self._section(reference, 1 - axis), Section(first, last, 1, start)
        return (along, across) if axis else (across, along)

    def _rearranged(self, name: str, node: Base) -> str:
        raise StaysOnHost(f"{name.upper()} is applied to a row")

    def array_reference(self, reference: Reference) -> str:
        """A vector, such as `f(j)` or `x(2:nx)`, is a table. Rows are as other sections."""
        part = reference.parts[-1]
        if self.is_on_device(reference) or part.variable.rank != 1:
            return super().array_reference(reference)
        return self.vector_element(reference, 1 - self._across)
