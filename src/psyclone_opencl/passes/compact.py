"""Lets a launch of boundary kernels visit a list of the points where they might write."""

from dataclasses import replace

from psyclone_opencl.ir.launch import Launch


def compact(launch: Launch) -> Launch:
    return replace(launch, space=replace(launch.space, listed=bool(launch.selection)))
