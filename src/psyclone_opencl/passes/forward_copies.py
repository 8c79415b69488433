"""Lets a stencil share a launch with the copy that produces its input.

Another work-item may not have copied the neighbour yet, so each point repeats the copy at the
offsets that it needs, into registers:

    b[0,0] = a[0,0]                 at (-1, 0): b_w1 = a[-1,0], or outside the copy's box b[-1,0]
    c[0,0] = b[-1,0]      -->       b[0,0] = a[0,0]
                                    c[0,0] = b_w1
"""

from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Launch, Load, Stage, Store, Within, register_for
from psyclone_opencl.ir.operands import HERE
from psyclone_opencl.ir.slots import FieldEntry
from psyclone_opencl.ir.walk import rewrite, walk


def forward_copies(launch: Launch) -> Launch:
    """`analysis.dependences` lets such calls share a launch only if nothing else writes a or b."""
    fields = {entry.name for entry in launch.entries(FieldEntry)}
    copies: dict[str, tuple[Stage, str]] = {}
    for stage in launch.body:
        match stage:
            case Stage(body=(Store(target, (0, 0), Load(source, (0, 0))),)) if source in fields:
                copies[target] = stage, source
    if not copies:
        return launch
    loads = (node for node in walk(launch.body) if isinstance(node, Load))
    needed = {x: None for x in loads if x.array in copies and x.offset != HERE}
    registers = {load: register_for(load.array, load.offset, load.type) for load in needed}
    repeats = [_repeated(*copies[load.array], load, registers[load]) for load in needed]
    body = rewrite(launch.body, lambda x: registers.get(x, x) if isinstance(x, Load) else x)
    return replace(
        launch,
        body=(*repeats, *body),
        registers=(*launch.registers, *(ir.Local(x.name, x.type) for x in registers.values())),
        space=launch.space.narrowed(Within(x, y.offset) for y in repeats for x in (y.box, None)),
    )


def _repeated(copy: Stage, source: str, load: Load, register: ir.Var) -> Stage:
    return replace(
        copy,
        offset=load.offset,
        body=(ir.Assign(register, replace(load, array=source, early=True)),),
        otherwise=(ir.Assign(register, replace(load, early=True)),),
    )
