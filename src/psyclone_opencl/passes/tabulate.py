"""Reads a costly function of a grid array from a table, which the host works out once.

    f = omega * sin(latitude[0,0] * 0.01745)      -->      f = omega * latitude_5d1e09c2[0,0]

The table is a grid array like any other, so it is a constant or a single row if its source is. The
host's function may round otherwise than the device's, as Fortran's does.
"""

import hashlib
import math
from dataclasses import replace
from typing import cast

from psyclone_opencl.analysis.invariants import Invariance
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import GridElement, Launch, Load, Stage, register_for
from psyclone_opencl.ir.slots import MOST_ARGUMENT_BYTES, Formula, GridEntry, argument_bytes
from psyclone_opencl.ir.walk import children, rewrite, walk

#: Those that psyocl_formulas.f90 has.
_FUNCTIONS = ("sin", "cos", "tan", "atan", "tanh", "exp", "log")


def tabulate(launch: Launch) -> Launch:
    """Also drops each source that is then no longer read."""
    after = use_tables(launch)
    read = {x.array for x in walk(after.code) if isinstance(x, Load | GridElement)}
    read |= {check.array for check in after.bounds_checks}
    unused = {entry.source for entry in after.entries(GridEntry) if entry.formula} - read
    after = replace(after, arguments=tuple(x for x in after.arguments if x.name not in unused))
    return launch if argument_bytes(after.arguments) > MOST_ARGUMENT_BYTES else after


def use_tables(launch: Launch) -> Launch:
    """Adds the entries of those tables that the launch does not have yet."""
    if launch.space.listed or launch.probe:
        return launch
    grids = {x.source or x.name: x for x in launch.entries(GridEntry) if x.type.is_real}
    arguments = {entry.name: entry for entry in launch.arguments}

    def with_tables(stage: Stage) -> Stage:
        tables: dict[ir.Node, ir.Node] = {}
        for node, (load, formula) in _largest_functions(stage, set(grids)).items():
            digest = hashlib.sha256(repr(formula).encode()).hexdigest()[:8]
            name = f"{load.array.rpartition('_')[0]}_{digest}_grid"
            table = replace(grids[load.array], name=name, source=load.array, formula=formula)
            arguments.setdefault(name, table)
            tables[node] = replace(load, array=name)
        return rewrite(stage, lambda node: tables.get(node, node)) if tables else stage

    body = tuple([with_tables(x) if isinstance(x, Stage) else x for x in launch.body])
    return replace(launch, body=body, arguments=tuple(arguments.values()))


def _largest_functions(stage: Stage, grids: set[str]) -> dict[ir.Node, tuple[Load, Formula]]:
    loads = (node for node in walk(stage) if isinstance(node, Load) and node.array in grids)
    variables = {x: register_for(x.array, x.offset, x.type) for x in loads}
    sources = {variable: load for load, variable in variables.items()}

    def as_variable(node: ir.Node) -> ir.Node:
        return variables.get(node, node) if isinstance(node, Load) else node

    invariance = Invariance(rewrite(stage, as_variable), sources)
    found: dict[ir.Node, tuple[Load, Formula]] = {}
    pending: list[ir.Node] = list(stage.body) if sources else []
    while pending:
        node = pending.pop()
        is_function = isinstance(node, ir.Builtin) and node.name in _FUNCTIONS
        value = invariance.value(rewrite(cast(ir.Expr, node), as_variable)) if is_function else None
        chain = _chain(value) if value else None
        if chain and all(math.isfinite(number) for _, number in chain[1]):
            found[node] = sources[chain[0]], chain[1]
        else:
            pending += children(node)
    return found


def _chain(node: ir.Expr) -> tuple[ir.Var, Formula] | None:
    """The one variable that an expression starts from, and the steps that are then taken."""
    step: Formula
    match node:
        case ir.Var():
            return node, ()
        case ir.Paren(inner):
            step = ()
        case ir.Builtin(name, (inner,)) if name in _FUNCTIONS:
            step = ((name, 0.0),)
        case ir.Unary("-", inner):
            step = (("*", -1.0),)
        case ir.Binary("+" | "-" | "*" | "/" as op, inner, ir.Const(number)) | ir.Binary(
            "+" | "*" as op, ir.Const(number), inner
        ):
            step = ((op, float(number)),)
        case ir.Binary("-", ir.Const(number), inner):
            step = (("*", -1.0), ("+", float(number)))
        case _:
            return None
    before = _chain(inner) if inner.type is node.type else None
    return (before[0], before[1] + step) if before else None
