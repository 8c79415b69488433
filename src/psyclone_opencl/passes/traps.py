"""Lowers traps: a point that reaches one takes back its stores, and is marked for the host.

    stage: a[0,0] = a[0,0] + 1              a_before = a[0,0]
           if (b[0,0] < 0) trap     -->     stage: a[0,0] = a[0,0] + 1
    stage: c[0,0] = a[0,0]                         if (b[0,0] < 0) trap = 1, leave the stage
                                            if (trap == 0) stage: c[0,0] = a[0,0]
                                            if (trap != 0) a[0,0] = a_before
                                            mark_trap(trap)

The host then runs the Fortran of every stage at the marked points.
"""

from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import Launch, Load, MarkTrap, Stage, Store, TrapSite
from psyclone_opencl.ir.operands import HERE
from psyclone_opencl.ir.slots import FieldEntry, TrapEntry
from psyclone_opencl.ir.walk import spliced, walk

_NUMBER = ir.Var("trap_number", Type.I32)
_NONE = ir.Const(0, Type.I32)


def lower_traps(launch: Launch) -> Launch:
    marks = launch.entries(TrapEntry)
    if not marks:
        return launch
    sites: dict[TrapSite, int] = {}
    stages, calls = [], 0
    for node in launch.body:
        # A stage at an offset only repeats a copy, and stands for no call.
        if isinstance(node, Stage) and node.offset == HERE:
            node = _lowered(node, calls, sites)
            calls += 1
        stages.append(node)
    saved = {x.name: ir.Var(f"{x.name}_before", x.type) for x in _to_restore(launch)}
    undoing = tuple(Store(name, HERE, before) for name, before in saved.items())
    body = (
        *(ir.Assign(before, Load(name, HERE, before.type)) for name, before in saved.items()),
        ir.Assign(_NUMBER, _NONE),
        *stages,
        *([_if_number("!=", undoing)] if undoing else []),
        MarkTrap(marks[0].name, _NUMBER),
    )
    added = (ir.Local(x.name, x.type) for x in (_NUMBER, *saved.values()))
    return replace(launch, body=body, registers=(*launch.registers, *added), traps=tuple(sites))


def _lowered(stage: Stage, call: int, sites: dict[TrapSite, int]) -> ir.Stmt:
    """Adds the stage's traps to `sites`, which has those of the stages before it."""
    label, may_be_trapped = f"trapped{call + 1}", bool(sites)

    def expand(node: ir.Stmt) -> ir.Body:
        if not isinstance(node, ir.Trap):
            return (node,)
        number = sites.setdefault(TrapSite(call, node.location, node.stops), len(sites) + 1)
        return ir.Assign(_NUMBER, ir.Const(number, Type.I32)), ir.Leave(label)

    block = ir.Block(label, (replace(stage, body=spliced(stage.body, expand)),))
    return _if_number("==", (block,)) if may_be_trapped else block


def _if_number(comparison: str, body: ir.Body) -> ir.Stmt:
    return ir.If((ir.Branch(ir.Binary(comparison, _NUMBER, _NONE, Type.BOOL), body),))


def _to_restore(launch: Launch) -> list[FieldEntry]:
    """The fields that stages store in, if the host might read the old value when it takes over."""
    stored = {node.array for node in walk(launch.body) if isinstance(node, Store)}
    fields = launch.entries(FieldEntry)
    return [x for x in fields if x.name in stored and (x.is_read or not launch.distinct)]
