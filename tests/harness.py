"""Builds a program once, in this process and at -O0, and runs it in several environments.

    program = harness.build(tmp_path, {"main.f90": text, "kernel_mod.f90": text}, fuse=False)
    for environment in harness.MEMORY_MODES:
        assert program.run(**environment).stdout == expected

conftest.py points the caches at a folder that lasts for one run of the tests.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from psyclone_opencl.options import Options
from psyclone_opencl.source.sources import Sources
from psyclone_opencl.toolchain import build as toolchain
from psyclone_opencl.toolchain.settings import Progress, Settings
from psyclone_opencl.toolchain.tools import find_compiler

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
SUPPORT = CASES / "support"
KERNELS = CASES / "kernels"
SEARCH = (SUPPORT, KERNELS)
WORKLOADS = ROOT / "tests" / "workloads"
WORKLOAD_SEARCH = (SUPPORT, WORKLOADS / "support")
EXAMPLES = ROOT / "examples"

SEPARATE = {"PSYCLONE_OPENCL_ZERO_COPY": "0"}
ZERO_COPY = {"PSYCLONE_OPENCL_ZERO_COPY": "1"}
MEMORY_MODES = (SEPARATE, ZERO_COPY)
SWEEPING = {"PSYCLONE_OPENCL_SWEEP_AFTER": "2"}
PASSES_OFF = {"fuse": False, "specialise": False, "compact": False, "tune": False}
# Races are found from the accesses, not by timing, so more threads would only contend for locks.
_OCLGRIND = ("oclgrind", "--data-races", "--check-api", "--num-threads", "1")
_SECONDS = 600
# The real FortCL lists the devices on stdout, which plain Fortran does not.
_DEVICE_LIST = re.compile(r"^(Number of OpenCL|Device \(#|Creating OpenCL Context).*\n", re.M)

# What pytest's own options ask for; conftest.py fills these in.
chosen = {"options": {}, "dl_esm_inf": None, "dl_esm_inf_mpi": None, "fortcl": None}


class _Log(Progress):
    def __init__(self):
        self.messages = []

    def message(self, text):
        self.messages.append(text)


@dataclass(frozen=True)
class Program:
    """A built program. `log` holds the translator's and the compiler's warnings."""

    executable: Path
    folder: Path
    log: str

    def generated(self, pattern):
        """The text of the generated files whose names match, such as "*.cl"."""
        paths = sorted((self.folder / "build" / "generated").glob(pattern))
        return "\n".join(path.read_text(errors="replace") for path in paths)

    def run(self, *arguments, ranks=None, check=True, stdin="", prefix=(), **environment):
        """Run in `folder` with these variables added, and return the CompletedProcess."""
        start = toolchain.launch(self.executable, list(map(str, arguments)), ranks)
        variables = {**start.environment, **environment}
        done = execute([*prefix, *start.command], self.folder, variables, check, stdin)
        if chosen["fortcl"]:
            done.stdout = _DEVICE_LIST.sub("", done.stdout)
        return done

    def run_under_oclgrind(self, *arguments, partial_writes=False, **environment):
        """Run on Oclgrind's device; any race, bad access or uninitialised value fails.

        When the host writes part of a buffer, Oclgrind forgets that the rest was initialised; and
        it takes a new buffer to be as short as a released one. So that check is left out for a
        program that does either, with `partial_writes`.
        """
        log = self.folder / "oclgrind.log"
        variables = {**SEPARATE, "PSYCLONE_OPENCL_CACHE": "off", **environment}
        prefix = [*_OCLGRIND, "--log", log, *([] if partial_writes else ["--uninitialized"])]
        done = self.run(*arguments, prefix=prefix, **variables)
        assert log.read_text() == "", log.read_text()[:4000]
        return done


def write(folder, files):
    """Write {relative name: text or bytes} under `folder`."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def build(folder, source, *, search=SEARCH, script=None, **choices):
    """Generate and build under `folder`.

    `source` is the main program's path, or {name: text} with the main program first. `choices`
    are options (`fuse=False`) and fields of Settings (`backend="fortran"`, `mpi=True`,
    `fflags="-Wall"`, `defines=("X",)`).
    """
    if isinstance(source, dict):
        write(folder / "src", source)
        source = folder / "src" / next(iter(source))
    log = _Log()
    settings = replace(_settings(choices), search=tuple(search), build_dir=folder / "build")
    return Program(toolchain.build(source, settings, log, script), folder, "\n".join(log.messages))


def link(folder, files, **choices):
    """Build plain Fortran, with no generation: paths or {name: text}, in any order."""
    if isinstance(files, dict):
        write(folder / "src", files)
        files = [folder / "src" / name for name in files]
    log, settings = _Log(), _settings(choices)
    sources = [Sources(defines=settings.defines).file(path) for path in files]
    options = Options(**settings.options)
    executable = toolchain.link(sources, "program", settings, options, folder / "build", log)
    return Program(executable, folder, "\n".join(log.messages))


def checking_flags():
    """For `fflags`: as strict as the compiler can be, when compiling and when running."""
    return "-std=f2018 -Wall -fcheck=all" if find_compiler().is_gnu else ""


def libraries(mpi):
    """The real libraries that pytest was given; None stands for the bundled one."""
    return {
        "dl_esm_inf": chosen["dl_esm_inf_mpi" if mpi else "dl_esm_inf"],
        "fortcl": chosen["fortcl"],
    }


def as_flags(choices):
    """{"fuse": False, "fp_mode": "strict"} as the command's flags. None gives no flag."""
    named = {name.replace("_", "-"): value for name, value in choices.items() if value is not None}
    return [
        f"--{name}" if value is True else f"--no-{name}" if value is False else f"--{name}={value}"
        for name, value in named.items()
    ]


def _settings(choices):
    choices = {**chosen["options"], **choices}
    fields = {name: choices.pop(name) for name in [*choices] if name in Settings.__annotations__}
    if fields.get("fflags") and checking_flags() in fields["fflags"]:
        choices.setdefault("check_bounds", False)  # That would keep sweeps and point lists off.
    fields["fflags"] = ("-O0", *shlex.split(fields.get("fflags", "")))
    fields["ldflags"] = tuple(shlex.split(fields.get("ldflags", "")))
    return Settings(**{**libraries(fields.get("mpi")), **fields, "options": choices})


def command(*arguments, cwd=None, check=True, stdin="", **environment):
    """Run psyclone-opencl in a process of its own, with these variables added."""
    words = [sys.executable, "-m", "psyclone_opencl", *arguments]
    done = execute(words, cwd, {**os.environ, **environment}, check, stdin)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def execute(words, cwd=None, environment=None, check=True, stdin=""):
    """Run any command; with `check`, a non-zero status fails the test and shows the output."""
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=environment,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_SECONDS,
    )
    assert not (check and done.returncode), (
        f"{shlex.join(done.args)} gave status {done.returncode}\n{done.stdout}\n{done.stderr}"
    )
    return done


def results(text):
    """The `RESULT name magnitude total weighted` lines, as (name, numbers)."""
    lines = [line.split() for line in text.splitlines() if line.startswith("RESULT ")]
    return [(words[1], [float(word) for word in words[2:]]) for words in lines]


def assert_same_results(actual, expected, tolerance=1e-11):
    """Names match in order, and each number is within `tolerance` of its line's magnitude."""
    got, wanted = results(actual), results(expected)
    assert wanted, "there is no RESULT line to compare with"
    assert [name for name, _ in got] == [name for name, _ in wanted], actual
    for (name, values), (_, right) in zip(got, wanted, strict=True):
        close = (abs(a - b) <= tolerance * right[0] for a, b in zip(values, right, strict=True))
        assert all(close), f"{name}: {values} should be {right}"
