"""Loads a point's inputs first, keeps them in registers between stages, and stores results last.

    stage: if (m) b[0,0] = a[-1,0]          a_w1 = a[-1,0]; b_here = b[0,0]; b_changed = false
    stage: c[0,0] = b[0,0]             -->  stage: if (m) b_here = a_w1, b_changed = true
                                            stage: c_here = b_here, c_changed = true
                                            if (b_changed) b[0,0] = b_here; ...

That saves reloading what an earlier stage wrote, and lets a GPU have all the loads in flight at
once. It needs the launch's fields to be distinct.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import (
    EagerUse,
    InVectorLoop,
    Launch,
    Load,
    Stage,
    Store,
    Within,
    flag_for,
    register_for,
)
from psyclone_opencl.ir.operands import HERE
from psyclone_opencl.ir.slots import FieldEntry, GridEntry
from psyclone_opencl.ir.walk import rewrite, spliced, walk

#: An array read further away than this is not loaded first, since few points would be interior.
_FURTHEST_LOAD = 8


def keep_in_registers(launch: Launch) -> Launch:
    uses = _Uses(launch)
    loads = list(uses.worth_keeping())
    registers = {(x.array, x.offset): register_for(x.array, x.offset, x.type) for x in loads}
    results = [load for load in loads if load.array in uses.written]
    flags = {load.array: flag_for(load.array) for load in results}

    def from_register(node: ir.Node) -> ir.Node:
        return registers.get((node.array, node.offset), node) if isinstance(node, Load) else node

    def to_register(node: ir.Stmt) -> list[ir.Stmt]:
        if not (isinstance(node, Store) and node.array in flags):
            return [node]
        changed = ir.Assign(flags[node.array], ir.Const(True, ir.Type.BOOL))
        return [ir.Assign(registers[node.array, HERE], node.value), changed]

    body = (
        *(ir.Assign(registers[x.array, x.offset], uses.first_value(x)) for x in loads),
        # A CPU stores a whole vector faster than a masked one, so it writes unchanged values back.
        *(ir.Assign(flag, InVectorLoop()) for flag in flags.values()),
        *(EagerUse(registers[x.array, x.offset]) for x in loads if x.array in uses.read_first),
        *spliced(rewrite(launch.body, from_register), to_register),
        *(_store(load.array, registers[load.array, HERE], flags[load.array]) for load in results),
    )
    added = (ir.Local(x.name, x.type) for x in (*registers.values(), *flags.values()))
    space = launch.space.narrowed(Within(None, load.offset) for load in loads)
    return replace(launch, body=body, registers=(*launch.registers, *added), space=space)


class _Uses:
    """How the stages of a launch use its fields and grid arrays."""

    def __init__(self, launch: Launch) -> None:
        self._arrays = [x for x in launch.arguments if isinstance(x, FieldEntry | GridEntry)]
        self._offsets: dict[str, set[tuple[int, ...]]] = defaultdict(set)
        #: Arrays that are used at points which are no fixed offset, or written at a neighbour.
        self._irregular: set[str] = set()
        self.written: set[str] = set()
        #: Arrays that a stage reads when no earlier stage has written them.
        self.read_first: set[str] = set()
        for stage in launch.body:
            # What `otherwise` loads lies outside the stage's box, where the launch does not write.
            self._add(stage.body if isinstance(stage, Stage) else (stage,))

    def _add(self, body: ir.Body) -> None:
        earlier = set(self.written)
        for node in walk(body):
            match node:
                case Load(array, offset):
                    self._offsets[array].add(offset)
                    self.read_first |= {array} - earlier
                case Store(array, offset):
                    self.written.add(array)
                    self._irregular |= {array} if offset != HERE else set()
                case ir.Assign(ir.Element(array)):
                    self.written.add(array)
                case ir.Element(array):
                    self._irregular.add(array)

    def worth_keeping(self) -> Iterator[Load]:
        """A written array stays in memory unless each point uses only its own element."""
        for entry in self._arrays:
            offsets = self._offsets[entry.name]
            if entry.name in self.written:
                is_private = offsets <= {HERE} and entry.name not in self._irregular
                offsets = {HERE} if is_private else set()
            for offset in sorted(offsets, key=lambda offset: offset[::-1]):
                if max(map(abs, offset)) <= _FURTHEST_LOAD:
                    yield Load(entry.name, offset, entry.type, early=True)

    def first_value(self, load: Load) -> ir.Expr:
        """An array that is only written is loaded just where its old value may be written back."""
        if self._offsets[load.array]:
            return load
        return ir.Select(InVectorLoop(), load, ir.Const(0, load.type), load.type)


def _store(array: str, register: ir.Var, changed: ir.Var) -> ir.Stmt:
    return ir.If((ir.Branch(changed, (Store(array, HERE, register),)),))
