"""Runs the built programs and reads what their clock prints."""

import math
import os
import re
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from click import ClickException
from models import HERE, Model
from programs import ON_HOST, Programs, execute

_TOLERANCE = 1e-9
#: Where we, PoCL and NVIDIA's driver keep compiled kernels.
_CACHES = ("PSYCLONE_OPENCL_CACHE", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
#: Points updated in one timed block: tens of milliseconds on a GPU, tenths of a second on a CPU.
_GPU_BLOCK, _CPU_BLOCK = 2 * 10**8, 10**7
#: Past this many point updates, the peers on the host take fewer steps than the others.
_HOST_LIMIT = 2 * 10**8


@dataclass(frozen=True)
class Device:
    platform: str
    is_gpu: bool
    name: str
    driver: str
    #: A folder for the kernel caches, in place of the user's own.
    caches: Path | None = None

    @property
    def variables(self) -> dict[str, str]:
        """Upstream can choose only a platform, so that is how every peer is given its device."""
        caches = {name: str(self.caches / name.lower()) for name in _CACHES if self.caches}
        return {"FORTCL_PLATFORM": self.platform, "PSYCLONE_OPENCL_DEVICE": self.name, **caches}


@dataclass(frozen=True)
class Plan:
    """Untimed steps, which cover building and tuning, and then the blocks that are timed."""

    warm_up: int
    block: int
    blocks: int

    @property
    def steps(self) -> int:
        return self.warm_up + self.block * self.blocks


@dataclass(frozen=True)
class Usage:
    """What a whole process took. The device meter gives the last two, where it is linked in."""

    seconds: float
    device_bytes: int | None
    launches_and_copies: int | None

    @classmethod
    def of(cls, output: str, started: float) -> "Usage":
        """For a process that has just ended. `started` is on the clock of `time.perf_counter`."""
        counts = (next(map(int, _lines(output, kind)), None) for kind in ("memory", "commands"))
        return cls(time.perf_counter() - started, *counts)


@dataclass(frozen=True)
class Run:
    """What one run of one peer printed. `laps` and `checksums` are by the steps done."""

    plan: Plan
    laps: dict[int, float]
    checksums: dict[int, list[float]]
    usage: Usage
    kernel_seconds: float

    @property
    def seconds_per_step(self) -> float:
        timed = [seconds for step, seconds in self.laps.items() if step > self.plan.warm_up]
        return statistics.median(timed) / self.plan.block


def _lines(output: str, kind: str) -> list[str]:
    return [text.strip() for text in re.findall(rf"(?m)^BENCHMARK {kind} (.*)", output)]


def list_devices(programs: Programs) -> list[Device]:
    """The first device of each platform."""
    output = execute([programs.probe]).stdout
    drivers = dict(line.partition(" ")[::2] for line in _lines(output, "driver"))
    rows = [line.split(maxsplit=2) for line in _lines(output, "platform")]
    return [Device(n, kind == "gpu", name, drivers.get(n, "")) for n, kind, name in rows]


def choose_device(programs: Programs) -> Device:
    """The first device of FORTCL_PLATFORM; without that, of the first platform with a GPU."""
    devices = list_devices(programs)
    if wanted := os.environ.get("FORTCL_PLATFORM"):
        devices = [device for device in devices if device.platform == wanted]
    if not devices:
        raise ClickException("found no OpenCL device" + (" on FORTCL_PLATFORM" if wanted else ""))
    return max(devices, key=lambda device: device.is_gpu)


def copy_speed(programs: Programs, device: Device) -> float:
    """Bytes a second, read and written, between buffers far larger than any cache."""
    variables = {**device.variables, "FORTCL_KERNELS_FILE": str(HERE / "fortran/copy.cl")}
    done = execute([programs.probe, 1024 if device.is_gpu else 256], variables=variables)
    return float(_lines(done.stdout, "copy")[0])


def plan_for(peer: str, size: int, device: Device, block: int | None) -> Plan:
    def steps_in(updates: int) -> int:
        return block or max(1, min(updates // size**2, 1000))

    plan = Plan(100, block or max(steps_in(_GPU_BLOCK if device.is_gpu else _CPU_BLOCK), 5), 5)
    if peer in ON_HOST and plan.steps * size**2 > _HOST_LIMIT:
        return Plan(2, steps_in(_CPU_BLOCK), 3)
    return plan


@dataclass(frozen=True)
class Case:
    """One model at one size on one device."""

    programs: Programs
    model: Model
    device: Device
    size: int
    grid: str

    def run(self, peer: str, plan: Plan, profile: bool = False) -> Run:
        variables = {
            **self.device.variables,
            "BENCHMARK_PLAN": f"{plan.warm_up} {plan.block} {plan.blocks}",
            "BENCHMARK_GRID": self.grid,
        }
        if profile:
            variables["PSYCLONE_OPENCL_PROFILE"] = "1"
        if peer == "upstream":
            variables["DL_ESM_ALIGNMENT"] = "64"
            variables["FORTCL_KERNELS_FILE"] = str(self.programs.file(peer, ".cl"))
        with tempfile.TemporaryDirectory() as folder:
            arguments = self.model.configure(self.size, self.grid, Path(folder))
            started = time.perf_counter()
            done = execute([self.programs.file(peer), *arguments], Path(folder), variables)
            usage = Usage.of(done.stdout, started)
        laps = {int(step): float(lap) for step, lap in map(str.split, _lines(done.stdout, "lap"))}
        if plan.steps not in laps:
            raise ClickException(f"{peer} stopped early:\n{(done.stdout + done.stderr)[-4000:]}")
        if peer not in ON_HOST and _lines(done.stdout, "device") != [self.device.name]:
            raise ClickException(f"{peer} did not run on {self.device.name}")
        sums = map(str.split, _lines(done.stdout, "checksums"))
        launches = re.findall(r"profile: launch \S+ count \d+ seconds +(\S+)", done.stderr)
        return Run(
            plan,
            laps,
            {int(step): list(map(float, values)) for step, *values in sums},
            usage,
            sum(map(float, launches)),
        )


def disagreements(runs: dict[str, Run]) -> list[str]:
    """Compare each checksum with that of the first peer to report one at the same step."""
    first: dict[int, str] = {}
    found = []
    for peer, run in runs.items():
        for step, sums in run.checksums.items():
            other = first.setdefault(step, peer)
            wanted = runs[other].checksums[step]
            if not all(math.isfinite(value) and value for value in sums):
                found.append(f"after step {step}, {peer} has the checksums {sums}")
            elif any(abs(a - b) > _TOLERANCE * b for a, b in zip(sums, wanted, strict=True)):
                found.append(f"after step {step}, {peer} has {sums} but {other} has {wanted}")
    return found
