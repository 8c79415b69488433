"""Lets launches assume that the fields are on one grid, and that no written one is passed twice.

The invoke checks that at every call, and takes its general path if it does not hold.
"""

from dataclasses import replace

from psyclone_opencl.ir.plan import CallGroup, Steps


def assume_distinct(steps: Steps) -> Steps:
    return tuple(replace(x, optimised=True) if isinstance(x, CallGroup) else x for x in steps)
