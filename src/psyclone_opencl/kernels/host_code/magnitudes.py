"""For `verify`: measures how much rounding a sum may have suffered.

A sum whose terms cancel may differ from Fortran's by far more than its own size suggests. Adding
up the sizes of its partial sums gives the scale that its error should be judged by.
"""

from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.walk import spliced


def with_magnitudes(kernel: ir.Kernel) -> tuple[ir.Kernel, dict[str, str]]:
    """The kernel with a further total for each real sum; and their names, by those of the sums."""
    sums = [x.variables[0] for x in kernel.reductions if x.how == "+" and x.depends_on_order]
    sizes: dict[ir.Expr, ir.Var] = {x: ir.Var(f"{x.name}size_", Type.F64) for x in sums}

    def measuring(node: ir.Stmt) -> list[ir.Stmt]:
        if not (isinstance(node, ir.Assign) and isinstance(node.target, ir.Var)):
            return [node]
        if (size := sizes.get(node.target)) is None:
            return [node]
        term = ir.Builtin("fabs", (ir.Cast(node.target, Type.F64),), Type.F64)
        return [node, ir.Assign(size, ir.Binary("+", size, term, Type.F64))]

    added = [ir.Dummy(x.name, Type.F64, False, x.name.rstrip("_")) for x in sizes.values()]
    kernel = replace(
        kernel,
        dummies=(*kernel.dummies, *added),
        body=spliced(kernel.body, measuring),
        reductions=(*kernel.reductions, *(ir.Reduction("+", (x,)) for x in sizes.values())),
    )
    return kernel, {x.name.rstrip("_"): sizes[x].name.rstrip("_") for x in sums}
