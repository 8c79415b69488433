"""Private: plan-to-plan optimisations, each of which an option of the same name switches off."""

from dataclasses import replace

from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.plan import InvokePlan, Launch
from psyclone_opencl.options import Options
from psyclone_opencl.passes.fuse import fuse
from psyclone_opencl.passes.marks import (
    alternate,
    compact,
    drop_clean_exchanges,
    overlap,
    specialise,
)


def optimise(plan: InvokePlan, options: Options, wp: Type) -> InvokePlan:
    """Add the optimised steps. The general ones stay, for when their assumptions fail."""
    general = plan.general
    steps = tuple(replace(x, optimised=True) if isinstance(x, Launch) else x for x in general)
    steps = drop_clean_exchanges(steps)
    if options.fuse:
        steps = fuse(steps, wp, options.compact)
    else:
        steps = tuple(
            replace(x, reason="fuse is off") if isinstance(x, Launch) else x for x in steps
        )
    if options.compact:
        steps = compact(steps)
    if options.fuse:
        steps = alternate(steps)
    if options.specialise:
        steps = specialise(steps, options.fp_mode == "strict")
    if options.overlap:
        steps, general = overlap(steps), overlap(general)
    wanted = (options.fuse or options.compact or options.specialise) and any(plan.calls())
    return replace(plan, general=general, optimised=steps if wanted else ())
