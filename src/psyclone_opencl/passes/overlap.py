"""Runs a launch's interior points, which need no halo, during the exchange just before it."""

from dataclasses import replace

from psyclone_opencl.ir.plan import CallGroup, Exchange, Step, Steps


def overlap(steps: Steps) -> Steps:
    result: list[Step] = []
    for step in steps:
        before = result[-1] if result else None
        if (
            isinstance(step, CallGroup)
            and isinstance(before, Exchange)
            and not step.has_reductions
            and not any(access.repitched for access in step.accesses.values())
        ):
            result[-1] = replace(step, during=before)
        else:
            result.append(step)
    return tuple(result)
