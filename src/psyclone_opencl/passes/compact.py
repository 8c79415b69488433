"""Lets a launch of boundary kernels visit a list of the points where they might write."""

from dataclasses import replace

from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.slots import FaultEntry


def compact(launch: Launch) -> Launch:
    """Not where subscripts are checked, since a point that writes nothing may still read."""
    listed = bool(launch.selection) and not launch.entries(FaultEntry)
    return replace(launch, space=replace(launch.space, listed=listed))
