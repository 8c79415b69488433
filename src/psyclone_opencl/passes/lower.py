"""Turns each group of calls into a `Launch`, with a stage for each call and nothing optimised."""

from collections.abc import Iterator
from dataclasses import replace

from psyclone_opencl.analysis.arguments import ArgumentTable
from psyclone_opencl.analysis.dependences import is_own_point_check
from psyclone_opencl.errors import Location
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import (
    INDICES,
    BoundsCheck,
    GridElement,
    IterationSpace,
    Launch,
    LayerElement,
    Load,
    Position,
    Stage,
    Store,
    Total,
    Within,
    WorkElement,
    index_at,
)
from psyclone_opencl.ir.operands import Field, Reach
from psyclone_opencl.ir.plan import CallGroup, KernelCall, Near, Steps
from psyclone_opencl.ir.slots import WorkEntry, extent_names
from psyclone_opencl.ir.walk import rewrite, spliced, walk
from psyclone_opencl.passes.totals import first_values, merging, totals_of


def lower(steps: Steps) -> Steps:
    return tuple(replace(x, lowered=launch_of(x)) if isinstance(x, CallGroup) else x for x in steps)


def launch_of(group: CallGroup) -> Launch:
    table = ArgumentTable(group)
    calls = [_CallLowering(table, call, number) for number, call in enumerate(group.calls, 1)]
    is_boundary = group.optimised and all(call.guard for call in group.calls)
    kernels = [call.kernel for call in group.calls]
    reductions = [(x, item.passed) for item in calls for x in item.call.kernel.reductions]
    return Launch(
        (*table.entries, *(entry for item in calls for entry in item.work())),
        IterationSpace(tuple(map(Within, table.boxes.values()))),
        tuple(item.stage(item.needed_code(group.optimised)) for item in calls),
        selection=tuple(item.stage(item.call.guard or ()) for item in calls if is_boundary),
        totals=tuple(x for pair in reductions for x in first_values(*pair)),
        merge=tuple(x for reduction, _ in reductions for x in merging(reduction)),
        functions=tuple({x.name: x for kernel in kernels for x in kernel.functions}.values()),
        constants=tuple({x.name: x for kernel in kernels for x in kernel.constants}.values()),
        distinct=group.optimised,
        bounds_checks=tuple(x for item in calls for x in item.bounds_checks(group.optimised)),
    )


class _CallLowering:
    """Rewrites a kernel's code in terms of the launch's point and arguments."""

    def __init__(self, table: ArgumentTable, call: KernelCall, number: int) -> None:
        self.call = call
        self._table = table
        self._label = f"call{number}"
        kernel = call.kernel
        self._indices = {kernel.i: INDICES[0].name, kernel.j: INDICES[1].name}
        self._totals = {x.name for item in kernel.reductions for x in totals_of(item)}
        self._work = {x.name: f"{x.name}{number}_work" for x in kernel.work}
        self._pitches = {x.name: x.pitch for x in kernel.dummies if x.pitch is not None}

    def stage(self, body: ir.Body) -> Stage:
        used = {
            node.array if isinstance(node, ir.Element) else node.name
            for node in walk(body)
            if isinstance(node, ir.Var | ir.Address | ir.Element)
        }
        variables = tuple(item for item in self.call.kernel.locals if item.name in used)
        box = self._table.boxes[self.call.box]
        where = self.call.kernel.location if self.call.fortran.procedure else None
        return Stage(self.call.name, box, rewrite(body, self._change), variables, location=where)

    def needed_code(self, one_shape: bool) -> ir.Body:
        """Boxes lie within the written fields, so with `one_shape` a point's own elements exist."""
        call = self.call
        if not (one_shape and call.has_checks and any(x.written for x in call.footprint.values())):
            return call.kernel.body
        return spliced(call.kernel.body, lambda x: () if is_own_point_check(x, call) else (x,))

    def work(self) -> Iterator[WorkEntry]:
        for array in self.call.kernel.work:
            yield WorkEntry(self._work[array.name], array.type, rewrite(array.length, self._change))

    def bounds_checks(self, one_shape: bool) -> Iterator[BoundsCheck]:
        """One for each line that reads an array further away than those before it do.

        Boxes lie within the written fields, so with `one_shape` a point's own elements exist.
        """
        spellings = {dummy.name: dummy.source_name for dummy in self.call.kernel.dummies}
        writes = any(access.written for access in self.call.footprint.values())
        covered = {dummy: Reach() for dummy in spellings if one_shape and writes}
        lines: dict[tuple[str, Location], Reach] = {}
        for read in self.call.certain_reads:
            (i, j), line, before = read.offset, (read.dummy, read.location), covered.get(read.dummy)
            reach = Reach(i, i, j, j)
            covered[read.dummy] = (before or reach) | reach
            if covered[read.dummy] != before and read.dummy not in self._pitches:
                lines[line] = lines.get(line, reach) | reach
        box = self._table.boxes[self.call.box]
        for (dummy, where), reach in lines.items():
            yield BoundsCheck(
                self._name(dummy), box, reach, where, self.call.name, spellings[dummy]
            )

    def passed(self, variable: ir.Var) -> ir.Expr:
        """The value that the host passes for a scalar dummy."""
        return replace(variable, name=self._name(variable.name))

    def _name(self, name: str) -> str:
        if name in self.call.arguments:
            return self._table.of(self.call, name).name
        return self._indices.get(name, name)

    def _change(self, node: ir.Node) -> ir.Node:
        match node:
            case ir.Var(name, type) if name in self._totals:
                return Total(name, type)
            case ir.Var(name) | ir.Address(name):
                return replace(node, name=self._name(name))
            case ir.Element(array, index, type) if array in self._work:
                return WorkElement(self._work[array], index, type)
            case ir.Element(array):
                return replace(node, array=self._name(array))
            case ir.Extent(array, dim):
                return self._extent(array, dim)
            case Near(array, offset, type) if array not in self._pitches:
                return Load(self._name(array), offset, type)
            case Near(array, offset, type):
                return self._anywhere(array, index_at(offset), type)
            case ir.Point(array, i, j, type, layer=layer) if layer is not None:
                position = Position((i, j), self._extent(array, 1))
                return LayerElement(self._name(array), layer, position, type)
            case ir.Point(array, i, j, type):
                return self._anywhere(array, (i, j), type)
            case ir.Assign(Load(array, offset), value):
                return Store(array, offset, value)
            case ir.Leave(label) | ir.Block(label):
                return replace(node, label=label + self._label)
        return node

    def _extent(self, array: str, dim: int) -> ir.Expr:
        return ir.Var(extent_names(self._table.shape_of(self.call, array))[dim - 1], Type.I32)

    def _anywhere(self, array: str, indices: tuple[ir.Expr, ...], type: Type) -> ir.Expr:
        """A point that is no fixed offset, or one of a dummy that declares its own row length."""
        stored = self._extent(array, 1)
        declared = rewrite(self._pitches[array], self._change) if array in self._pitches else stored
        position = Position(indices, declared)
        if isinstance(self.call.arguments[array], Field):
            return ir.Element(self._name(array), position, type)
        if array in self._pitches:
            indices = tuple(_plus(ir.Binary(op, position, stored, Type.I64), 1) for op in "%/")
        return GridElement(self._name(array), indices, type)


def _plus(value: ir.Expr, step: int) -> ir.Expr:
    return ir.Binary("+", value, ir.Const(step, value.type), value.type) if step else value
