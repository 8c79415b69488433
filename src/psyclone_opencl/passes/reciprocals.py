"""Marks the divisions whose divisors are made of scalars and grid arrays alone.

Division is slow. In a specialised build where those scalars have kept their values and those
arrays are uniform, the divisor is a constant, and backend/divide.cl multiplies instead.
"""

from dataclasses import replace

from psyclone_opencl.analysis.costs import is_costly
from psyclone_opencl.analysis.invariants import Invariance
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import ConstantDivision, Launch, Load, Stage
from psyclone_opencl.ir.slots import MOST_ARGUMENT_BYTES, GridEntry, ScalarEntry, argument_bytes
from psyclone_opencl.ir.walk import rewrite, walk


def use_reciprocals(launch: Launch) -> Launch:
    if launch.space.listed:
        return launch
    body = tuple([_marked(x, launch) if isinstance(x, Stage) else x for x in launch.body])
    inputs = {name for x in walk(body) if isinstance(x, ConstantDivision) for name in x.inputs}
    arguments = tuple(
        replace(x, may_be_constant=True) if isinstance(x, ScalarEntry) and x.name in inputs else x
        for x in launch.arguments
    )
    if argument_bytes(arguments) > MOST_ARGUMENT_BYTES:
        return launch
    return replace(launch, body=body, arguments=arguments)


def _marked(stage: Stage, launch: Launch) -> Stage:
    grids = {entry.name: ir.Var(entry.name, entry.type) for entry in launch.entries(GridEntry)}
    scalars = [ir.Var(entry.name, entry.type) for entry in launch.entries(ScalarEntry)]

    def as_if_uniform(node: ir.Node) -> ir.Node:
        return grids.get(node.array, node) if isinstance(node, Load) else node

    invariance = Invariance(rewrite(stage, as_if_uniform), [*scalars, *grids.values()])

    def change(node: ir.Node) -> ir.Node:
        match node:
            case ir.Binary("/", dividend, divisor, ir.Type.F64):
                parts = list(walk(invariance.value(rewrite(divisor, as_if_uniform)) or ()))
                inputs = [part for part in parts if isinstance(part, ir.Var)]
                can_fix = all(item.type in (ir.Type.F64, ir.Type.I32) for item in inputs)
                if parts and can_fix and not any(map(is_costly, parts)):
                    names = tuple(sorted({item.name for item in inputs}))
                    return ConstantDivision(dividend, divisor, names, node.type)
        return node

    return rewrite(stage, change)
