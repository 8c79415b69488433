"""Builds each peer's program. `programs/` in the build folder is all that a run needs."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from click import ClickException
from models import EXAMPLES, HERE

PASSES = ("fuse", "specialise", "compact", "tune")
WITHOUT = tuple(f"ours-no-{name}" for name in PASSES)
ON_HOST = ("fortran", "openmp")
PEERS = (*ON_HOST, "upstream", "ours", *WITHOUT)
#: The calls that fortran/device_meter_mod.f90 sees.
_METERED = (
    "clCreateBuffer",
    "clReleaseMemObject",
    "clEnqueueNDRangeKernel",
    "clEnqueueCopyBuffer",
    "clEnqueueCopyBufferRect",
    "clEnqueueFillBuffer",
)
_WRAPS = "-Wl," + ",".join(f"--wrap={name}" for name in _METERED)
_OPENMP = "--fflags=-O3 -march=native -fopenmp"
_RECORD_VERSION = 1


def execute(
    words: Sequence[object],
    folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command that must succeed."""
    command = list(map(str, words))
    environment = {**os.environ, **(variables or {})}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired as error:
        raise ClickException("timed out") from error
    except OSError as error:
        raise ClickException(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        said = (done.stdout + done.stderr)[-4000:]
        raise ClickException(f"{shlex.join(command)} gave status {done.returncode}\n{said}")
    return done


@dataclass(frozen=True)
class Programs:
    """Where one model's programs are."""

    build_dir: Path
    model: str

    @property
    def probe(self) -> Path:
        return self.build_dir / "programs" / "probe"

    def file(self, peer: str, suffix: str = "") -> Path:
        return self.probe.with_name(f"{self.model}-{peer}{suffix}")

    def scratch(self, name: str) -> Path:
        return self.build_dir / self.model / name

    def compile(self, main: Path, name: str, target: Path, *flags: object) -> None:
        """Build with `psyclone-opencl run` in a scratch folder; copy the program to `target`."""
        target.parent.mkdir(parents=True, exist_ok=True)
        words = [sys.executable, "-m", "psyclone_opencl", "run", main, "--build-only"]
        words += ["--build-dir", self.scratch(name), *flags]
        shutil.copy(execute(words).stdout.strip(), target)

    def build_probe(self, *flags: object) -> None:
        source = HERE / "fortran/probe.f90"
        flags = (f"--ldflags={_WRAPS}", *flags, "--backend=fortran")
        Programs(self.build_dir, "probe").compile(source, "probe", self.probe, *flags)

    def meter_flag(self) -> str:
        """Links the device meter, which `build_probe` has compiled, into a program."""
        meter = next(Programs(self.build_dir, "probe").scratch("probe").rglob("device_meter_mod.o"))
        return f"--ldflags={shlex.join([str(meter), _WRAPS])}"

    def generation_seconds(self, peer: str) -> float | None:
        path = self.file(peer, ".json")
        record = json.loads(path.read_text()) if path.is_file() else {}
        return record["generation_seconds"] if record.get("version") == _RECORD_VERSION else None


@dataclass(frozen=True)
class Builder:
    """`main` is the scratch copy of the model; `flags` go to every `psyclone-opencl run`."""

    programs: Programs
    main: Path
    flags: tuple[str, ...]

    def build(self, peers: Sequence[str]) -> None:
        self.programs.build_probe(*self.flags)
        with ThreadPoolExecutor(max_workers=os.cpu_count()) as pool:
            list(pool.map(self._build_peer, peers))

    def time_generation(self, peers: Sequence[str]) -> None:
        """Both through the `psyclone` command, one at a time."""
        scripts = {"upstream": HERE / "peers/upstream.py", "ours": EXAMPLES / "opencl_script.py"}
        for peer in peers:
            started = time.perf_counter()
            self._psyclone(f"{peer}-timed", scripts[peer])
            seconds = time.perf_counter() - started
            record = {"version": _RECORD_VERSION, "generation_seconds": seconds}
            self.programs.file(peer, ".json").write_text(json.dumps(record))

    def _build_peer(self, peer: str) -> None:
        target = self.programs.file(peer)
        if peer.startswith("ours"):
            switch = [peer.replace("ours", "-")] if peer in WITHOUT else []
            self._compile(self.main, peer, target, *switch)
            return
        # The other peers owe nothing to our generator: it only compiles what PSyclone wrote.
        folder = self._psyclone(peer, None if peer == "fortran" else HERE / f"peers/{peer}.py")
        if peer == "upstream":
            (folder / "psy.f90").write_text(repair_upstream((folder / "psy.f90").read_text()))
            shutil.copyfile(folder / "opencl_kernels_0.cl", self.programs.file(peer, ".cl"))
        flags = ["--backend=fortran", "-d", self.main.parent, *[_OPENMP] * (peer == "openmp")]
        self._compile(folder / "alg.f90", peer, target, *flags)

    def _psyclone(self, name: str, script: Path | None) -> Path:
        folder = self.programs.scratch(f"{name}-psyclone")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        command = shutil.which("psyclone", path=Path(sys.executable).parent) or "psyclone"
        words = [command, "-api", "gocean", "-nodm", "-I", self.main.parent]
        words += ["-oalg", "alg.f90", "-opsy", "psy.f90", *(["-s", script] if script else [])]
        execute([*words, self.main], folder)
        return folder

    def _compile(self, main: Path, name: str, target: Path, *flags: object) -> None:
        meter = [] if name in ON_HOST else [self.programs.meter_flag()]
        self.programs.compile(main, name, target, *meter, *self.flags, *flags)


def repair_upstream(psy: str) -> str:
    """Make the PSy layer of PSyclone 3.4's own GOOpenCLTrans compile and give the right answer.

    It keeps Fortran copies of the kernels, which do not compile, and never assigns the bounds of
    a kernel that runs over GO_EVERY point.
    """
    psy = re.sub(r"(?ms)^ *subroutine (\w+_inlined_\d*)\(.*?^ *end subroutine \1$", "", psy)
    psy = re.sub(r"(?m)^ *private :: \w+_inlined_.*", "", psy)

    def with_bounds(call: re.Match[str]) -> str:
        field, tag = call["field"], call["tag"]
        if re.search(rf"\bxstart{tag} = ", psy):
            return call[0]
        x = f"xstart{tag} = 1; xstop{tag} = size({field}%data, 1)"
        y = f"ystart{tag} = 1; ystop{tag} = size({field}%data, 2)"
        return f"{x}; {y}; {call[0]}"

    set_args = r"call \w+_set_args\(\w+, (?P<field>\w+)_cl_mem,.*\bxstart(?P<tag>\w*)"
    return re.sub(set_args, with_bounds, psy)
