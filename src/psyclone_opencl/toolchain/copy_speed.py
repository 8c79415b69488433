"""Measures a device's memory, as the yardstick for a launch."""

from psyclone_opencl.toolchain.devices import list_devices

#: Well past the caches. A CPU's buffers are smaller, because it is slow to fill them.
_GPU_BYTES, _OTHER_BYTES = 2**28, 2**26
_COPIES = 3


def copy_speed(device_name: str) -> float | None:
    """The bytes read and written in a second by the fastest of a few copies between two buffers.

    It is None if the device is another machine's, or has no room.
    """
    named = (item for item in list_devices() if item.name.split() == device_name.split())
    if (device := next(named, None)) is None:
        return None
    import pyopencl as cl

    size = min(_GPU_BYTES if device.kind == "gpu" else _OTHER_BYTES, device.memory // 8)
    try:
        context = cl.Context([device.handle])
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        one, other = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
        cl.enqueue_copy(queue, other, one)  # A driver may allocate only now.
        copies = [cl.enqueue_copy(queue, one, other) for _ in range(_COPIES)]
        queue.finish()
        nanoseconds = min(copy.profile.end - copy.profile.start for copy in copies)
    except cl.Error:
        return None
    return 2e9 * size / nanoseconds if nanoseconds else None
