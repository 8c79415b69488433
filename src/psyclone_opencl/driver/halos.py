"""Which halos a call needs on more than one rank."""

from collections.abc import Iterator

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.ir.operands import FAR, Field
from psyclone_opencl.ir.plan import KernelCall
from psyclone_opencl.psyclone_api.schedule import Site


def needed_halos(site: Site, call: KernelCall | None) -> list[Field]:
    """Those that PSyclone exchanges, the metadata declares or the code reads."""
    fields = [*site.exchanges, *(x.field for x in site.actuals if x.field and x.stencil)]
    accesses = call.accesses.items() if call else ()
    fields += [x for x, access in accesses if isinstance(x, Field) and access.reach.depth]
    return list(dict.fromkeys(fields))


def too_deep(call: KernelCall) -> Iterator[Diagnostic]:
    """Reads that are known to go past the halo, which is one point deep."""
    for array, access in call.accesses.items():
        if 1 < access.reach.depth < FAR:
            cause = (
                f"kernel '{call.name}': its stencil on {array.name} is {access.reach.depth} "
                "points deep, but the halo that is exchanged is 1 deep"
            )
            remedy = "split it into kernels that reach one point, or use one rank (psyclone -nodm)"
            yield Diagnostic(access.neighbour, cause, remedy)


def unbounded(call: KernelCall) -> Iterator[Diagnostic]:
    """Reads that may lie anywhere, and so on another rank."""
    for array, access in call.accesses.items():
        if access.reach.depth >= FAR:
            cause = (
                f"kernel '{call.name}': it reads {array.name} at points that may lie beyond the "
                "halo, so the program will stop if it runs on more than one rank"
            )
            remedy = "read only at fixed offsets from the kernel's own point, or use one rank"
            yield Diagnostic(access.neighbour, cause, remedy, "one-rank")
