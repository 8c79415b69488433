"""What a launch costs: bytes through memory, registers and arithmetic."""

from collections.abc import Sequence

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.operands import Array, Grid
from psyclone_opencl.ir.plan import CallGroup, KernelCall
from psyclone_opencl.ir.walk import walk

#: Intrinsics that are a few instructions without a branch.
_CHEAP = frozenset(
    {"abs", "iabs", "fabs", "min", "max", "fmin", "fmax", "clamp", "sign", "copysign", "isnan"}
    | {"square", "muladd", "sqrt", "floor", "ceil", "trunc", "rint"}
)


def bytes_a_point(calls: Sequence[KernelCall], wp: ir.Type, grids: bool = True) -> int:
    """Each array is read once, unless the launch has just written it, and written once.

    Without `grids`, real grid arrays are taken to be uniform, and so free. A mask is bytes.
    """
    read: set[Array] = set()
    written: set[Array] = set()
    for call in calls:
        read |= {x for x, access in call.accesses.items() if access.read and x not in written}
        written |= {x for x, access in call.accesses.items() if access.written}
    return sum(
        (1 if array.type.is_integer else array.type.bytes * grids)
        if isinstance(array, Grid)
        else wp.bytes
        for array in (*read, *written)
    )


def live_values(calls: Sequence[KernelCall]) -> int:
    """An estimate of the values that a point holds in registers: its inputs and local arrays."""
    accesses = CallGroup(tuple(calls)).accesses.values()
    private = sum(local.length or 0 for call in calls for local in call.kernel.locals)
    return private + sum(max(len(access.offsets), 1) for access in accesses)


def operations(body: ir.Body) -> int:
    """Roughly the instructions that a point takes. A loop or a call counts as very many."""

    def weight(node: ir.Node) -> int:
        match node:
            case ir.Binary("/") | ir.Builtin("sqrt"):
                return 12
            case ir.Builtin():
                return 40 if is_costly(node) else 1
            case ir.Binary() | ir.Select() | ir.Branch():
                return 1
        return 200 * is_costly(node)

    return sum(map(weight, walk(body)))


def is_light(call: KernelCall) -> bool:
    """Whether the call adds next to nothing to a launch, and leaves it vectorisable."""
    if any(x.written and not x.pointwise for x in call.accesses.values()):
        return False
    return not any(map(is_costly, walk(call.kernel.body)))


def is_costly(node: ir.Node) -> bool:
    """Whether the node itself takes loops or branches, which stop a CPU from vectorising."""
    if isinstance(node, ir.Builtin):
        return node.name not in _CHEAP
    return isinstance(node, ir.Loop | ir.Do | ir.Call | ir.CallStatement)
