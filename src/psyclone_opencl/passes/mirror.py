"""For `verify`: takes the points backwards.

A CPU device keeps Fortran's order, and so would hide a kernel that depends on it.
"""

from dataclasses import replace

from psyclone_opencl.ir.launch import Launch


def mirror(launch: Launch) -> Launch:
    """A launch with totals keeps its order, which decides between equal values."""
    return replace(launch, space=replace(launch.space, mirrored=not launch.totals))
