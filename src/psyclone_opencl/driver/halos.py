"""Which halos a call needs on more than one rank."""

from collections.abc import Iterator

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.ir.operands import FAR, Field, Grid
from psyclone_opencl.ir.plan import KernelCall
from psyclone_opencl.psyclone_api.schedule import Site
from psyclone_opencl.psyclone_api.stencils import stencil_depths

#: A field on the grid, how many points away the read is, and the start of a message about it.
DeepRead = tuple[Field, int, str]


def needed_halos(site: Site, call: KernelCall | None) -> list[Field]:
    """Those that PSyclone exchanges, the metadata declares or the code reads."""
    fields = [*site.exchanges, *(x.field for x in site.actuals if x.field and x.stencil)]
    accesses = call.accesses.items() if call else ()
    fields += [x for x, access in accesses if isinstance(x, Field) and access.reach.depth]
    return list(dict.fromkeys(fields))


def deep_reads(site: Site, call: KernelCall | None) -> list[DeepRead]:
    """Reads more than one point away. Whether the halo has those points is known only at run time.

    The metadata is all that is known of a kernel that could not be translated.
    """
    if call is None:
        return [
            (x.field, depth, f"kernel '{site.called_name}' reads {x.field.text}")
            for x, depth in zip(site.actuals, stencil_depths(site.kern), strict=True)
            if x.field and depth > 1
        ]
    first = next(x.field for x in site.actuals if x.field)
    return [
        (x, access.reach.depth, f"kernel '{call.name}' reads {x.text}")
        if isinstance(x, Field)
        else (first, access.reach.depth, f"kernel '{call.name}' reads {x.name}")
        for x, access in call.accesses.items()
        if isinstance(x, Field | Grid) and 1 < access.reach.depth < FAR
    ]


def unbounded(call: KernelCall) -> Iterator[Diagnostic]:
    """Reads of points that this rank may not have, however wide its halo is."""
    stops = "so the program will stop if it runs on more than one rank"
    for array, access in call.accesses.items():
        if access.reach.depth >= FAR:
            cause = (
                f"kernel '{call.name}': it reads {array.name} at points that may lie beyond the "
                f"halo, {stops}"
            )
            remedy = "read only at fixed offsets from the kernel's own point, or use one rank"
            yield Diagnostic(access.neighbour, cause, remedy, "one-rank")
        elif access.reach.depth > 1 and isinstance(array, Grid) and array.name == "tmask":
            cause = (
                f"kernel '{call.name}': it reads tmask {access.reach.depth} points away, but "
                f"grid_init keeps only one point of the mask's halo, {stops}"
            )
            remedy = "pass the mask as a field, or use one rank"
            yield Diagnostic(access.neighbour, cause, remedy, "one-rank")
