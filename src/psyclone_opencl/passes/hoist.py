"""Computes costly functions of scalars, such as `sin(omega * time)`, once for all the points.

Left in a CPU's loop over a row, they would stop it from being vectorised.
"""

from dataclasses import replace

from psyclone_opencl.analysis.costs import is_costly
from psyclone_opencl.analysis.invariants import Invariance
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Hoisted, Invariant, Launch, Stage
from psyclone_opencl.ir.slots import ScalarEntry
from psyclone_opencl.ir.walk import children, rewrite


def hoist(launch: Launch) -> Launch:
    scalars = [ir.Var(entry.name, entry.type) for entry in launch.entries(ScalarEntry)]
    names: dict[ir.Expr, str] = {}

    def hoisted(stage: Stage) -> Stage:
        found = _largest_invariants(stage, Invariance(stage, scalars))

        def change(node: ir.Node) -> ir.Node:
            if isinstance(node, ir.Builtin) and (value := found.get(rewrite(node, _unhoisted))):
                return Hoisted(names.setdefault(value, f"once{len(names) + 1}"), node, node.type)
            return node

        return rewrite(stage, change) if found else stage

    body = tuple([hoisted(node) if isinstance(node, Stage) else node for node in launch.body])
    invariants = tuple(Invariant(name, value) for value, name in names.items())
    return replace(launch, body=body, invariants=invariants)


def _largest_invariants(stage: Stage, invariance: Invariance) -> dict[ir.Node, ir.Expr]:
    found: dict[ir.Node, ir.Expr] = {}
    pending: list[ir.Node] = list(stage.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ir.Builtin) and is_costly(node) and (value := invariance.value(node)):
            found[node] = value
        else:
            pending += children(node)
    return found


def _unhoisted(node: ir.Node) -> ir.Node:
    """`exp(x)` may be hoisted both alone and as part of `sin(exp(x))`."""
    return node.value if isinstance(node, Hoisted) else node
