"""Which calls give the same results in a rank's halo as in the neighbour's interior."""

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.operands import FAR, Table
from psyclone_opencl.ir.plan import CallGroup, KernelCall
from psyclone_opencl.ir.walk import walk


def why_not_recomputed(call: KernelCall, group: CallGroup) -> str:
    """Empty if nothing in the code stands in the way. The values are checked at run time."""
    for other in group.calls:
        if other.traps or other.kernel.reductions:
            return f"{other.name} {'may need the host' if other.traps else 'is a reduction'}"
        if any(use.written and not use.pointwise for use in other.accesses.values()):
            return f"{other.name} reads neighbours of a field that it writes"
    kernel, accesses = call.kernel, call.accesses.values()
    if kernel.uses_random:
        return f"{call.name} draws random numbers"
    if any(use.irregular or use.reach.depth >= FAR for use in accesses):
        return f"{call.name} reads at offsets that are not fixed"
    if any(_depends_on_rank(node, kernel) for node in walk(kernel.body)):
        return f"{call.name} uses its indices or its arrays' extents, which differ between ranks"
    if any(
        isinstance(x, Table) or (isinstance(x, ir.Import) and x.is_array)
        for x in call.arguments.values()
    ):
        return f"{call.name} reads an array of a module"
    return ""


def _depends_on_rank(node: ir.Node, kernel: ir.Kernel) -> bool:
    """A point at a fixed offset is a `Near`, which holds no index."""
    is_index = isinstance(node, ir.Var | ir.Address) and node.name in (kernel.i, kernel.j)
    return is_index or isinstance(node, ir.Extent)
