"""Gives each stage of a launch a form in which the support code can fuse it across invokes.

    b[0,0] = a[-1,0] + a[1,0]      -->      *b_here = a_w1 + a_e1

A part uses no field. The sweep that calls it supplies each value that it reads, from memory or
from another part, and decides what becomes of its results. docs/sweeps.md has the whole story.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from psyclone_opencl.analysis.costs import is_costly, operations
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.assigned import read_before_assigned
from psyclone_opencl.ir.launch import (
    GridElement,
    Launch,
    Load,
    Part,
    Stage,
    Store,
    flag_for,
    register_for,
)
from psyclone_opencl.ir.operands import HERE, Reach
from psyclone_opencl.ir.plan import CallGroup, Steps
from psyclone_opencl.ir.slots import (
    BoxEntry,
    ExtentsEntry,
    FieldEntry,
    GridEntry,
    ScalarEntry,
    TableEntry,
)
from psyclone_opencl.ir.walk import rewrite, spliced, walk
from psyclone_opencl.passes.lower import launch_of
from psyclone_opencl.passes.registers import keep_in_registers

_PLAIN_ENTRIES = (FieldEntry, ExtentsEntry, GridEntry, BoxEntry, ScalarEntry, TableEntry)

Change = Callable[[Launch], Launch]


def add_parts(steps: Steps, before: Sequence[Change], after: Sequence[Change]) -> Steps:
    """`before` and `after` are the passes on arithmetic that come either side of `registers`.

    A part goes through the same ones as its launch did, so that the two round alike.
    """

    def with_parts(group: CallGroup) -> CallGroup:
        launch = group.launch
        plain = replace(launch, body=launch_of(group).body, registers=(), invariants=())
        if not _may_wait(group, plain):
            return group
        alone = (_changed(replace(plain, body=(x,), selection=()), before) for x in plain.body)
        parts = tuple(_part(each, after) for each in alone)
        if any(part.code.arguments != launch.arguments for part in parts):
            return group
        return replace(group, lowered=replace(launch, parts=parts))

    return tuple(with_parts(x) if isinstance(x, CallGroup) else x for x in steps)


def _changed(launch: Launch, changes: Sequence[Change]) -> Launch:
    return reduce(lambda result, change: change(result), changes, launch)


def _may_wait(group: CallGroup, launch: Launch) -> bool:
    """Whether it can be put off, and says all that it does to fields in fixed offsets."""
    fields = {entry.name: entry for entry in launch.entries(FieldEntry)}
    is_placed = any(call.queue != 1 or call.local_size for call in group.calls)
    if is_placed or launch.probe or launch.packed:
        return False
    if any(x.is_written or (x.actual and x.actual.columns) for x in launch.entries(TableEntry)):
        return False
    if not all(isinstance(entry, _PLAIN_ENTRIES) for entry in launch.arguments):
        return False
    return not any(entry.most_layers for entry in fields.values()) and not any(
        (isinstance(node, ir.Element) and node.array in fields)
        or (isinstance(node, Store) and node.offset != HERE)
        for node in walk(launch.body)
    )


def _part(launch: Launch, after: Sequence[Change]) -> Part:
    """`launch` has one stage."""
    (stage,) = launch.body
    assert isinstance(stage, Stage)
    types = {entry.name: entry.type for entry in launch.entries(FieldEntry)}
    stores = (node for node in walk(stage) if isinstance(node, Store))
    results = list(dict.fromkeys(Load(x.array, HERE, types[x.array]) for x in stores))
    loads = dict.fromkeys(x for x in walk(stage) if isinstance(x, Load) and x.array in types)

    def in_variables(node: ir.Node) -> ir.Node:
        match node:
            case Load(array, offset) if array in types:
                return register_for(array, offset, types[array])
            case Store(array, offset, value):
                return ir.Assign(register_for(array, offset, types[array]), value)
        return node

    free = rewrite(stage, in_variables)
    arrays = {register_for(x.array, HERE, x.type): x.array for x in results}

    def needing_old_values(body: ir.Body) -> frozenset[str]:
        names = read_before_assigned(body, launch.functions, {x.name for x in arrays})
        return frozenset(array for variable, array in arrays.items() if variable.name in names)

    updated = needing_old_values(free.body)
    masked = needing_old_values((*free.body, *(ir.Assign(x, x) for x in arrays))) - updated

    def flagged(node: ir.Stmt) -> list[ir.Stmt]:
        if isinstance(node, Store) and node.array in masked:
            return [node, ir.Assign(flag_for(node.array), ir.Const(True, ir.Type.BOOL))]
        return [node]

    free = rewrite(replace(stage, body=spliced(stage.body, flagged)), in_variables)
    code = _changed(keep_in_registers(replace(launch, body=(free,))), after)
    return Part(
        code,
        reads=tuple(load for load in loads if load not in results),
        results=tuple(results),
        updated=updated,
        masked=masked,
        arguments=tuple(_used_entries(code)),
        reach=_grid_reach(code),
        cost=operations(stage.body),
        has_branches=any(isinstance(x, ir.If) or is_costly(x) for x in walk(stage.body)),
        is_copy=_is_copy(stage, types),
        trusts_inputs=any(map(_loops_or_indexes, walk(code.code))),
    )


def _used_entries(code: Launch) -> Iterator[str]:
    names = {"nx"}  # Loads of grid arrays are guarded by the extents.
    for node in walk(code.code):
        match node:
            case (
                ir.Var(name) | ir.Address(name) | ir.Element(name) | Load(name) | GridElement(name)
            ):
                names.add(name)
    for entry in code.arguments:
        if any(slot.name in names for slot in entry.slots):
            yield entry.name


def _grid_reach(code: Launch) -> Reach:
    offsets = (x.offset for x in walk(code.body) if isinstance(x, Load) and x.early)
    return reduce(Reach.__or__, (Reach(i, i, j, j) for i, j in offsets), Reach())


def _loops_or_indexes(node: ir.Node) -> bool:
    if isinstance(node, ir.Builtin):
        return "bessel" in node.name
    return isinstance(node, ir.Do | ir.Loop | ir.Element | GridElement)


def _is_copy(stage: Stage, fields: dict[str, ir.Type]) -> bool:
    match stage.body:
        case (Store(target, (0, 0), Load(source, (0, 0))),):
            return source in fields and source != target
    return False
