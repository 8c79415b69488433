"""Writes two nested loops over the points of fields as a kernel: DO, DO CONCURRENT or FORALL.

Loops further in, such as one over layers, stay loops in the kernel.
"""

from collections import Counter
from itertools import takewhile

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.capture import at_offset, storage_index
from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    difference,
    linear,
    may_be_array,
    names_in,
    text_of,
    variable_of,
    variables_in,
)
from psyclone_opencl.host.offload.loops import (
    LoopIndex,
    jump_target,
    loop_header,
    members,
    whole_node,
)
from psyclone_opencl.host.offload.nest_parts import NestParts
from psyclone_opencl.host.offload.nest_variables import NestVariables
from psyclone_opencl.host.offload.outline import Alignment, Operand, Outline
from psyclone_opencl.host.offload.searches import FOUND
from psyclone_opencl.host.offload.windows import window
from psyclone_opencl.host.references import Reference
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.semantics.symbols import Role
from psyclone_opencl.semantics.types import constant, type_of
from psyclone_opencl.source.syntax import (
    APPLICATIONS,
    descendants,
    items,
    links,
    rule_of,
    word,
)

#: The name of the construct that holds a point's statements, if it must do more after a CYCLE.
_POINT = "ocl_point"


class NestCapture(NestVariables):
    def nest(self, outer: Step) -> Outline:
        parts = self._parts = NestParts(outer)
        inner, self._indices = parts.inner, parts.indices
        self._assigning = False
        #: Where the kernel's point is in the storage, from the loops' indices.
        self._own_offset: tuple[int, ...] = (0, 0)
        self._aligned: set[Operand] = set()
        #: By the id of its node, what stands for each statement that only the host can run.
        self._stand_ins = {
            id(whole_node(step)): "continue" if place else FOUND
            for branch in parts.host_branches
            for place, step in enumerate(branch)
        }
        self._inner_names = {name: name for name in parts.inner_names}
        self.look_for_a_field(descendants(whole_node(outer)))
        for step in parts.prefix:
            if any(map(self.is_resident, variables_in(self.scope, step.node))):
                raise StaysOnHost(f"line {step.location.line} is between its two loops")
        statements = [whole_node(x) for x in (*parts.prefix, *members(inner))]
        statements += [inner.node.items[1]] if inner.rule == "Forall_Stmt" else []
        self.outline.reads_first = inner.rule == "Forall_Stmt" and inner is outer
        self.outline.host_only = parts.host_only
        declarations = self._declare_scratch_arrays()
        self._name_variables(outer)
        if any(
            self.outline.locals[self.assigned[word(x.name)]] is not Type.I32 for x in self._indices
        ):
            raise StaysOnHost("its loop variables are not default integers")
        self._anchor(statements)
        lines = self._point(statements)
        self.outline.body += (
            ["block", *declarations, *lines, "end block"] if declarations else lines
        )
        self._list_operands_of_host_branches()
        return self.outline

    def _point(self, statements: list[Base]) -> list[str]:
        parts = self._parts
        masks = filter(None, (loop_header(loop)[1] for loop in parts.loops))
        skips = [f"if (.not. ({self.text(mask)})) {self._next_point()}" for mask in masks]
        lines = [*skips, *(line for x in statements for line in self.text(x).split("\n"))]
        if parts.suffix or parts.levels:
            lines = [f"{_POINT}: block", *lines, f"end block {_POINT}", *self._adding_subtotals()]
        for level in reversed(parts.levels):
            limits = map(self.text, filter(None, (level.first, level.last, level.step)))
            lines = [f"do {self.text(level.name)} = {', '.join(limits)}", *lines, "end do"]
        return lines

    def _next_point(self) -> str:
        return f"exit {_POINT}" if self._parts.suffix or self._parts.levels else "return"

    def _adding_subtotals(self) -> list[str]:
        """Their factors must be the same all along the row."""
        steady = {word(x.node.items[0]) for x in self._parts.prefix} | {word(self._indices[0].name)}
        changing = {x.last.name for x in self.outline.changed} - steady
        for step in self._parts.suffix:
            target, _, value = step.node.items
            found = variables_in(self.scope, step.node)
            uses_fields = any(self.is_resident(x) and not x.is_grid_array for x in found)
            is_total = self.text(target) not in self.outline.locals
            if uses_fields or not is_total or (names_in(value) - names_in(target)) & changing:
                raise StaysOnHost(f"line {step.location.line} is between its two loops")
        return [self.text(step.node) for step in self._parts.suffix]

    def _list_operands_of_host_branches(self) -> None:
        """So their fields too are fetched if the host must run the nest."""
        for node in descendants([step.node for step in self.outline.host_only]):
            is_whole = links(node) and rule_of(node.parent) != "Data_Ref"
            if is_whole and (reference := variable_of(self.scope, node)):
                if self.has_columns(reference):
                    raise StaysOnHost(f"a branch that the host must take uses '{reference}'")
                if self.is_on_device(reference) and not reference.is_grid_array:
                    self.operand(reference)

    def _anchor(self, statements: list[Base]) -> None:
        """The kernel's point is the element that is written, or failing that the first one read.

        It is an element of columns only if there is no field.
        """
        nodes = [x for statement in statements for x in descendants(statement)]
        targets = [x.items[0] for x in nodes if isinstance(x, F.Assignment_Stmt)]
        certain = self._always_used(statements)
        named = ((x, variable_of(self.scope, x)) for x in (*targets, *filter(links, nodes)))
        found = [(node, x) for node, x in named if x and not x.is_grid_array]
        fields = [(node, x) for node, x in found if self.is_on_device(x)]
        given = [x for node in nodes if links(node) and (x := self._given_whole(node))]
        self._counts_from_one = bool(given)
        point = tuple(index.name for index in self._indices[::-1])
        fields += [(None, x.element(point)) for x in given if x.field and len(point) == 2]
        for node, reference in fields or [(node, x) for node, x in found if self.has_columns(x)]:
            for axes in self._choices_of_axes(reference):
                self._axes, self._own_offset = axes, (0, 0)
                if origin := self._offset(reference):
                    self._own_offset = origin
                    self._set_points(reference, any(node is x for x in certain))
                    return
        raise StaysOnHost("its loops are not along the two axes of a field")

    def _choices_of_axes(self, element: Reference) -> list[list[LoopIndex]]:
        """The ways in which the loops may run along i and j of an element, the likeliest first."""
        return [self._indices[::-1], self._indices]

    def _always_used(self, statements: list[Base]) -> list[Base]:
        """The parts of the assignments that every point runs before anything else."""
        if any(loop_header(loop)[1] is not None for loop in self._parts.loops):
            return []
        return [*descendants([*takewhile(lambda x: isinstance(x, F.Assignment_Stmt), statements)])]

    def _offset(self, reference: Reference) -> tuple[int, ...] | None:
        """How far an element is from the kernel's point, if that is fixed."""
        subscripts, found = reference.parts[-1].subscripts, []
        subscripts = subscripts[:2] if self.has_columns(reference) else subscripts
        if len(subscripts) != 2 or reference.rank:
            return None
        for axis, (subscript, index) in enumerate(zip(subscripts, self._axes, strict=True)):
            stored = storage_index(reference, axis, linear(self.scope, subscript))
            if (distance := difference(stored, linear(self.scope, index.name))) is None:
                return None
            found.append(distance - self._own_offset[axis])
        return tuple(found)

    def _set_points(self, anchor: Reference, is_always_used: bool) -> None:
        self._ranges: list[tuple[str, str]] = []
        self.outline.rows_first = self._axes[0] is self._indices[-1]
        for axis, index in enumerate(self._axes):
            step = 1 if index.step is None else constant(self.scope, index.step)
            if not step:
                raise StaysOnHost("the step of a loop is not a constant")
            is_ragged = self._is_ragged(index)
            if is_ragged:
                first, last = self._widest(anchor, axis, is_always_used and step == 1)
            else:
                first, last = self.on_host(index.first), self.on_host(index.last)
            self._ranges.append((first, last) if step > 0 else (last, first))
            if not any(index is x for x in self._indices):
                continue
            self.outline.forwards &= step > 0
            own, least = self.assigned[word(index.name)], self._ranges[-1][0]
            shift = self.integer(f"({least}) - ocl_box({2 * axis + 1})")
            if self._counts_from_one and anchor.field:
                # So it can be seen which points a procedure uses of the arrays that it is given.
                shift = f"({-self._own_offset[axis]})"
                lowest = f"lbound({text_of(anchor.whole())}, {axis + 1})"
                self.guard(anchor.whole())
                self.outline.guards[f"{lowest} == 1"] = None
            self.outline.body.append(f"{own} = ocl_{'ij'[axis]} + {shift}")
            if abs(step) != 1:
                self.outline.body.append(
                    f"if (mod({own} - {self.integer(first)}, {step}) /= 0) return"
                )
            if index.outlives and not is_ragged:
                trips = f"((({last}) - ({first})) / ({step}) + 1)"
                self.outline.epilogue.append(f"{index.name} = ({first}) + ({step}) * {trips}")
        self._align(self.anchor_operand(anchor), anchor, (0, 0))
        inner = self._indices[-1]
        if self._is_ragged(inner):
            own, (low, high) = self.text(inner.name), map(self.text, (inner.first, inner.last))
            self.outline.body.append(f"if ({own} < ({low}) .or. {own} > ({high})) return")

    def _is_ragged(self, index: LoopIndex) -> bool:
        outer = self._indices[:-1]
        return any(word(x.name) in names_in([index.first, index.last]) for x in outer)

    def _widest(self, anchor: Reference, axis: int, is_simple: bool) -> tuple[str, str]:
        """For an inner loop whose bounds depend on the outer one: all that its index can be.

        Every pass uses the anchor, so in a valid program the index keeps that inside its array.
        """
        outer, index = self._indices
        changed = {x.last.name for x in self.outline.changed} - {word(outer.name)}
        bounds = [index.first, index.last]
        found = variables_in(self.scope, bounds)
        if (
            not is_simple
            or self._axes[axis] is not index
            or names_in(bounds) & changed
            or any(map(self.is_resident, found))
            or any(type_of(self.scope, x).base != "integer" for x in bounds)
            or any(self.varies(s) for part in anchor.parts[:-1] for s in part.subscripts)
            or (index.outlives and self._is_live(index.name, self._parts.outer))
        ):
            raise StaysOnHost("the bounds of a loop change as the nest runs")
        subscript = linear(self.scope, anchor.parts[-1].subscripts[axis])
        added, array = difference(subscript, Counter([word(index.name)])), text_of(anchor.whole())
        low, high = (f"{end}({array}, {axis + 1}) - ({added})" for end in ("lbound", "ubound"))
        return low, high

    def _align(self, operand: Operand, element: Reference, offset: tuple[int, ...]) -> None:
        """One element settles where an operand's indices start, and so all its other offsets."""
        if operand in self._aligned:
            return
        self._aligned.add(operand)
        indices = []
        for subscript, index, ends in zip(
            element.parts[-1].subscripts[:2], self._axes, self._ranges, strict=True
        ):
            added = difference(linear(self.scope, subscript), linear(self.scope, index.name))
            indices += [f"({end}) + ({added})" if added else end for end in ends]
        self.outline.alignments.append(Alignment(operand, tuple(indices), offset))

    def change(self, node: Base) -> Base | str | None:
        if id(node) in self._stand_ins:
            return self._stand_ins[id(node)]
        if rule_of(node) == "If_Stmt" and id(node.items[1]) in self._stand_ins:
            return f"if ({self.text(node.items[0])}) then\n{FOUND}\nend if"
        if (chain := links(node)) and chain[0].name in self._inner_names:
            if len(chain) > 1:
                raise StaysOnHost(f"it uses a component of '{chain[0].name}'")
            return None if chain[0].bracketed else self._inner_names[chain[0].name]
        if chain and (array := self._given_whole(node)):
            return self.operand(array, apart=True)[0].name
        if isinstance(node, F.Assignment_Stmt):
            self._assigning = True
            target = self.text(node.items[0])
            self._assigning = False
            return _with_items(node, (target, "=", self.text(node.items[2])))
        if isinstance(node, F.Call_Stmt):
            return self._call_statement(node)
        if isinstance(node, F.Cycle_Stmt | F.Exit_Stmt):
            return self._jump(node)
        if isinstance(node, F.Else_Stmt) or rule_of(node).startswith("End_"):
            return node  # Its name is that of a construct.
        return super().change(node)

    def _call_statement(self, node: Base) -> Base:
        if not isinstance(node.items[0], F.Name):
            raise StaysOnHost("it calls a type-bound procedure")
        given = ", ".join(map(self.text, items(node.items[1])))
        return _with_items(node, (node.items[0], given or None))

    def _given_whole(self, node: Base) -> Reference | None:
        """The data of a field, or a grid array, if a node passes all of it to a procedure."""
        call = node.parent
        while rule_of(call).endswith(("_Spec", "_List")):
            call = call.parent
        is_call = rule_of(call) in (*APPLICATIONS, "Call_Stmt") and call.items[0] is not node
        called = self.scope.lookup(word(call.items[0])) if is_call else None
        if not called or called.role not in (Role.PROCEDURE, Role.GENERIC):
            return None
        array = variable_of(self.scope, node)
        if not array or array.parts[-1].subscripts or not self.is_on_device(array):
            return None
        is_fixed = not any(self.varies(x) for part in array.parts for x in part.subscripts)
        return array if is_fixed and (array.field or array.is_grid_array) else None

    def _jump(self, node: Base) -> Base | str:
        """CYCLE of the inner loop ends the point. Other jumps must stay inside the point."""
        step = next(x for x in self._parts.steps if x.node is node)
        target = jump_target(step)
        if target is self._parts.inner and isinstance(node, F.Cycle_Stmt):
            return self._next_point()
        if target not in self._parts.steps:
            raise StaysOnHost(f"line {step.location.line} leaves the loops early")
        return node

    def array_reference(self, reference: Reference) -> str:
        assigning, self._assigning = self._assigning, False
        if reference.rank:
            return self._array(reference, assigning)
        if sum(may_be_array(self.scope, x) for x in reference.parts[-1].subscripts) > 1:
            raise StaysOnHost(f"'{reference}' may have several vector subscripts")
        if self.has_columns(reference):
            indices = list(map(self.text, reference.parts[-1].subscripts))
            return self.column_element(reference, indices, self._offset(reference), assigning)
        if not self.is_on_device(reference):
            return self._table_element(reference)
        offset = self._offset(reference)
        is_apart = self.outline.reads_first and not assigning and offset != (0, 0)
        operand, layer = self.operand(reference, is_apart)
        if offset:
            self._align(operand, reference, offset)
            return at_offset(operand, offset, layer)
        pairs = zip(reference.parts[-1].subscripts, self.shifts(operand), strict=True)
        return f"{operand.name}({', '.join(f'({self.text(x)}) + {y}' for x, y in pairs)}{layer})"

    def _array(self, reference: Reference, assigning: bool) -> str:
        """An array that each point reads, such as weights or a window of a field."""
        if assigning or self.has_columns(reference):
            raise StaysOnHost(f"it uses the array '{reference}' inside its loops")
        if not self.is_on_device(reference):
            return self.as_it_is(reference)
        elements, shape = window(self.scope, reference)
        self.outline.has_windows = True
        listed = f"[{', '.join(map(self.array_reference, elements))}]"
        return f"reshape({listed}, {shape})" if len(shape) > 1 else listed

    def _table_element(self, reference: Reference) -> str:
        places = [n for n, x in enumerate(reference.parts) if any(map(self.varies, x.subscripts))]
        if len(places) != 1:
            raise StaysOnHost(f"'{reference}' cannot be sent as one array")
        subscripts = list(map(self.text, reference.parts[places[0]].subscripts))
        return self.table_element(reference, places[0], subscripts)


def _with_items(node: Base, new: tuple[object, ...]) -> Base:
    copy = object.__new__(type(node))
    vars(copy).update(vars(node), items=new)
    return copy
