"""Finds expressions that are the same at every point: functions of scalars, and divisors."""

from collections import Counter

from psyclone_opencl.analysis.costs import is_costly
from psyclone_opencl.analysis.footprints import changed_by
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.plan import Grid, KernelCall, Near
from psyclone_opencl.ir.walk import children, rewrite, walk

#: Bounds what substituting one local variable into the next can grow to.
_LARGEST = 200


def invariants(kernel: ir.Kernel) -> dict[ir.Node, ir.Expr]:
    """The largest such expressions, each with its value in terms of the scalar arguments.

    They cannot trap, so they may be evaluated where the kernel would not have.
    """
    values = _constant_variables(kernel)
    found: dict[ir.Node, ir.Expr] = {}
    pending: list[ir.Node] = list(kernel.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ir.Builtin) and is_costly(node) and (value := _value(node, values)):
            found[node] = value
        else:
            pending += children(node)
    return dict(reversed(found.items()))


def steady_divisors(call: KernelCall) -> dict[ir.Node, set[str]]:
    """Double-precision divisors that are constants once these scalars and grid arrays are."""
    values = _constant_variables(call.kernel)
    grids = {name for name, argument in call.arguments.items() if isinstance(argument, Grid)}

    def as_variable(node: ir.Node) -> ir.Node:
        is_grid = isinstance(node, Near) and node.array in grids
        return ir.Var(node.array, node.type) if isinstance(node, Near) and is_grid else node

    values |= {name: ir.Var(name, ir.Type.F64) for name in grids}
    found: dict[ir.Node, set[str]] = {}
    for node in walk(call.kernel.body):
        match node:
            case ir.Binary("/", _, divisor, ir.Type.F64):
                value = _value(rewrite(divisor, as_variable), values)
                parts = list(walk(value or ()))
                inputs = [part for part in parts if isinstance(part, ir.Var)]
                plain = all(x.type in (ir.Type.F64, ir.Type.I32) for x in inputs)
                if value and plain and not any(map(is_costly, parts)):
                    found[divisor] = {x.name for x in inputs}
    return found


def _constant_variables(kernel: ir.Kernel) -> dict[str, ir.Expr]:
    """Scalar arguments, and locals whose only assignment is at the top level and invariant."""
    inputs: list[ir.Dummy | ir.Import] = [*kernel.dummies, *kernel.imports]
    values: dict[str, ir.Expr] = {x.name: ir.Var(x.name, x.type) for x in inputs if not x.is_array}
    changes = Counter(filter(None, map(changed_by, walk(kernel.body))))
    for node in (y for x in kernel.body for y in (x.body if isinstance(x, ir.Block) else [x])):
        match node:
            case ir.Assign(ir.Var(name), source) if changes[name] == 1:
                if value := _value(source, values):
                    values[name] = ir.Paren(value, value.type)
    return values


def _value(expression: ir.Expr, values: dict[str, ir.Expr]) -> ir.Expr | None:
    for node in walk(expression):
        match node:
            case ir.Var(name) if name in values:
                pass
            case ir.Binary("/" | "%") | ir.Builtin() if not node.type.is_real:
                return None
            case ir.Const() | ir.Unary() | ir.Binary() | ir.Paren() | ir.Cast() | ir.Builtin():
                pass
            case _:
                return None
    value = rewrite(expression, lambda x: values[x.name] if isinstance(x, ir.Var) else x)
    return value if sum(1 for _ in walk(value)) <= _LARGEST else None
