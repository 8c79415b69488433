"""Starts each sweep at the rows where the last one ended, which are still in the cache."""

from dataclasses import replace
from itertools import cycle

from psyclone_opencl.ir.plan import CallGroup, Step, Steps


def alternate(steps: Steps) -> Steps:
    directions = cycle((False, True))
    result: list[Step] = []
    for step in steps:
        if isinstance(step, CallGroup) and not step.launch.space.listed:
            space = replace(step.launch.space, southwards=next(directions))
            step = replace(step, lowered=replace(step.launch, space=space))
        result.append(step)
    return tuple(result)
