"""OpenCL devices as Python sees them: the list, the default, and test builds of kernels."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from psyclone_opencl.files import MachineError

_INSTALL_DRIVER = (
    "install your GPU's OpenCL driver, or PoCL for the CPU (sudo apt-get install pocl-opencl-icd)"
)


@dataclass(frozen=True)
class Device:
    """Both numbers count from 1, and a device's runs on from one platform to the next."""

    number: int
    name: str
    kind: str
    platform_number: int
    platform: str
    has_double: bool
    memory: int
    driver: str
    handle: Any = None


def list_devices() -> list[Device]:
    cl = _pyopencl()
    platforms = []
    devices: list[Device] = []
    with contextlib.suppress(cl.Error):
        platforms = cl.get_platforms()
    kinds = {cl.device_type.GPU: "gpu", cl.device_type.CPU: "cpu"}
    for platform_number, platform in enumerate(platforms, 1):
        with contextlib.suppress(cl.Error):
            for handle in platform.get_devices():
                device = Device(
                    number=len(devices) + 1,
                    name=handle.name.strip(),
                    kind=next((kind for bit, kind in kinds.items() if handle.type & bit), "other"),
                    platform_number=platform_number,
                    platform=platform.name.strip(),
                    has_double="cl_khr_fp64" in handle.extensions,
                    memory=handle.global_mem_size,
                    driver=handle.driver_version,
                    handle=handle,
                )
                devices.append(device)
    return devices


def default_device(devices: Sequence[Device], double: bool = True) -> Device:
    """The device that a generated program picks in this environment."""
    if not devices:
        raise MachineError(f"no OpenCL device was found; {_INSTALL_DRIVER}")
    if platform := os.environ.get("FORTCL_PLATFORM", "").strip():
        devices = [device for device in devices if str(device.platform_number) == platform]
        if not devices:
            raise MachineError(f"FORTCL_PLATFORM={platform} is not a platform with a device")
    if wanted := os.environ.get("PSYCLONE_OPENCL_DEVICE", "").strip():
        numbered = enumerate(devices, 1)
        devices = [device for at, device in numbered if _matches(device, at, wanted.lower())]
        if not devices:
            raise MachineError(f"PSYCLONE_OPENCL_DEVICE={wanted} matches no device")
    able = [device for device in devices if device.has_double or not double]
    if not able:
        raise MachineError(f"{devices[0].name} has no double precision; use --precision single")
    return min(able, key=lambda device: ("gpu", "cpu", "other").index(device.kind))


def build_kernels(name: str, source: str, device: Device) -> bytes:
    """Build a .cl file in its general form, and return the device's binary."""
    cl = _pyopencl()
    exact = device.handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    options = ["-cl-fp32-correctly-rounded-divide-sqrt"] if exact else []
    # A program passes its kernels one more argument on this driver, to learn of loops cut short.
    options += ["-DPSY_LLVMPIPE"] * device.name.startswith("llvmpipe")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pyopencl warns of any text in the build log.
            program = cl.Program(cl.Context([device.handle]), source)
            return bytes(program.build(options, cache_dir=False).binaries[0])
    except cl.Error as error:
        raise MachineError(f"{name} does not build on {device.name}:\n{error}") from error


def _matches(device: Device, position: int, wanted: str) -> bool:
    if wanted.isdigit():
        return position == int(wanted)
    return device.kind == wanted if wanted in ("gpu", "cpu") else wanted in device.name.lower()


def _pyopencl() -> Any:
    try:
        import pyopencl
    except ImportError as error:
        raise MachineError(f"pyopencl is needed here (pip install pyopencl): {error}") from error
    return pyopencl
