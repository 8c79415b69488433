"""Passes a launch's scalars in one buffer, if they are too many for a device to take one by one."""

from dataclasses import replace

from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.slots import (
    MOST_ARGUMENT_BYTES,
    MOST_ARGUMENTS,
    WINDOW_SLOTS,
    argument_bytes,
    slots_of,
)


def pack_scalars(launch: Launch) -> Launch:
    """This goes by the least that OpenCL allows, since the device is not yet known."""
    slots = (*WINDOW_SLOTS, *slots_of(launch.arguments))
    count = sum(not (slot.is_fixable and launch.specialised) for slot in slots)
    too_many = count > MOST_ARGUMENTS or argument_bytes(launch.arguments) > MOST_ARGUMENT_BYTES
    return replace(launch, packed=too_many)
