"""Lets calls compute in the halo as well, so that the exchange of their results need send nothing.

    exchange h                            exchange h
    flux over its box                     flux over its box, and into the halo if h is valid there
    exchange flux              -->        exchange flux, unless it is valid 1 point deep
    divergence                            divergence

How far a box goes depends on the halo's width and on what has run before, so it is a variable
that psyocl_recompute sets.
"""

from collections.abc import Iterator
from dataclasses import replace

from psyclone_opencl.analysis.recomputation import why_not_recomputed
from psyclone_opencl.ir.operands import Box, Field
from psyclone_opencl.ir.plan import CallGroup, Exchange, KernelCall, Step, Steps, Widening


def widen(steps: Steps) -> Steps:
    return tuple(_changed(step, steps[place + 1 :]) for place, step in enumerate(steps))


def _changed(step: Step, later: Steps) -> Step:
    if isinstance(step, Exchange):
        depths = {field: _depth_needed(field, later) for field in step.fields}
        return replace(step, depths={field: n for field, n in depths.items() if n})
    if not isinstance(step, CallGroup):
        return step
    calls = list(step.calls)
    for place, call in enumerate(step.calls):
        if not why_not_recomputed(call, step):
            calls[place] = _widened(call, (CallGroup(step.calls[place + 1 :]), *later))
    return replace(step, calls=tuple(calls))


def _widened(call: KernelCall, later: Steps) -> KernelCall:
    written = (x for x, use in call.accesses.items() if use.written and isinstance(x, Field))
    widening = Widening(call.box, frozenset(x for x in written if _is_exchanged_next(x, later)))
    box = Box(*(f"ocl_boxes({side}, {call.number})" for side in range(1, 5)))
    return replace(call, fortran=replace(call.fortran, box=box), widening=widening)


def _is_exchanged_next(field: Field, later: Steps) -> bool:
    """Whether an exchange fills the halo before its values can reach anything else."""
    for step in later:
        if isinstance(step, Exchange):
            if field in step.fields:
                return True
        elif not isinstance(step, CallGroup) or any(_passes_on(x, field) for x in step.calls):
            return False
    return False


def _passes_on(call: KernelCall, field: Field) -> bool:
    """Whether a call may take values from the field's halo that outlive the exchange."""
    if call.traps:
        return True
    is_internal = all("%internal%" in bound.replace(" ", "") for bound in vars(call.box).values())
    results = [x for x, use in call.accesses.items() if use.written]
    only_updates = results == [field] and not call.kernel.reductions
    return field in call.accesses and not (is_internal or only_updates)


def _depth_needed(field: Field, later: Steps) -> int:
    """At least the one point that PSyclone promises, which host code may count on; 0 for all."""
    depths = list(_depths_read(field, later))
    return 0 if None in depths else max(filter(None, [1, *depths]))


def _depths_read(field: Field, later: Steps) -> Iterator[int | None]:
    for step in later:
        if isinstance(step, Exchange):
            if field in step.fields:
                return
        elif not isinstance(step, CallGroup):
            yield None
        elif use := step.accesses.get(field):
            is_known = not use.repitched and not any(call.traps for call in step.calls)
            yield use.reach.depth if is_known else None
