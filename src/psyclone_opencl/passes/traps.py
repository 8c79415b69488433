"""Lowers traps: a point that reaches one takes back its stores, and is marked for the host.

    a[0,0] = a[0,0] + 1                     a_before = a[0,0]
    if (b[0,0] < 0) trap        -->         a[0,0] = a[0,0] + 1
                                            if (b[0,0] < 0) trap = 1, goto end
                                            end: if (trap != 0) a[0,0] = a_before, mark(trap)

Results that wait in registers are simply not stored. The host runs Fortran at the marked points.
"""

from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import Launch, Load, MarkTrap, Stage, Store, TrapSite
from psyclone_opencl.ir.operands import HERE
from psyclone_opencl.ir.slots import FieldEntry, TrapEntry
from psyclone_opencl.ir.walk import spliced, walk

_NUMBER = ir.Var("trap_number", Type.I32)
_END = "trap_end"


def lower_traps(launch: Launch) -> Launch:
    marks = launch.entries(TrapEntry)
    if not marks:
        return launch
    sites: dict[TrapSite, int] = {}
    # Stages at an offset only repeat a copy, and stand for no call.
    calls = (x for x in launch.body if isinstance(x, Stage) and x.offset == HERE)
    numbers = {id(stage): number for number, stage in enumerate(calls)}

    def lowered(stage: Stage) -> Stage:
        def expand(node: ir.Stmt) -> ir.Body:
            if not isinstance(node, ir.Trap):
                return (node,)
            site = TrapSite(numbers[id(stage)], node.location, node.stops)
            number = sites.setdefault(site, len(sites) + 1)
            return ir.Assign(_NUMBER, ir.Const(number, Type.I32)), ir.Leave(_END)

        return replace(stage, body=spliced(stage.body, expand))

    work = tuple([lowered(x) if isinstance(x, Stage) else x for x in launch.body])
    saved = {x.name: ir.Var(f"{x.name}_before", x.type) for x in _to_restore(launch)}
    undoing = [Store(name, HERE, before) for name, before in saved.items()]
    is_trapped = ir.Binary("!=", _NUMBER, ir.Const(0, Type.I32), Type.BOOL)
    body = (
        *(ir.Assign(before, Load(name, HERE, before.type)) for name, before in saved.items()),
        ir.Assign(_NUMBER, ir.Const(0, Type.I32)),
        ir.Block(_END, work),
        ir.If((ir.Branch(is_trapped, (*undoing, MarkTrap(marks[0].name, _NUMBER))),)),
    )
    added = (ir.Local(x.name, x.type) for x in (_NUMBER, *saved.values()))
    return replace(launch, body=body, registers=(*launch.registers, *added), traps=tuple(sites))


def _to_restore(launch: Launch) -> list[FieldEntry]:
    """The fields that stages store in, if the host might read the old value when it takes over."""
    stages = [node for node in launch.body if isinstance(node, Stage)]
    stored = {node.array for node in walk(stages) if isinstance(node, Store)}
    fields = launch.entries(FieldEntry)
    return [x for x in fields if x.name in stored and (x.is_read or not launch.distinct)]
