"""The unedited programs whose steps are timed: how each is built, checked and clocked."""

import math
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from click import ClickException
from measure import Usage
from models import HERE
from programs import execute

_TESTS = HERE.parent / "tests"
#: The yardsticks, which tests/workloads/README.md derives.
BYTES_PER_POINT = {
    "adaptive": 57,
    "solver": 89,
    "runge": 155,
    "layers": 486,
    "gauges": 57,
    "shallow": 96,
}
_TOLERANCE = 1e-11
#: Sums are added in another order on the device, and an iterative solver magnifies that.
PEER_TOLERANCE = 1e-6
_SHALLOW_U_CHECKSUM = 3258.842842531374
#: Two runs of Shallow must differ by this much, to drown the noise of their set-up.
_LEAST_SECONDS = 5.0

#: Each result's numbers by its name. The first is the scale for the error of all.
Answer = dict[str, list[float]]


@dataclass(frozen=True)
class Runner:
    """Runs one executable, until the `deadline` on the clock of `time.monotonic`."""

    executable: Path
    variables: Mapping[str, str]
    deadline: float
    #: Arguments that come first, such as the script for an interpreter.
    leading: tuple[object, ...] = ()

    def output(self, arguments: Sequence[int] = (), folder: Path | None = None) -> str:
        left = max(round(self.deadline - time.monotonic(), 1), 0)
        words = [self.executable, *self.leading, *arguments]
        return execute(words, folder, self.variables, left).stdout


@dataclass(frozen=True)
class Timing:
    seconds_per_step: float
    answer: Answer


def check_answer(answer: Answer, wanted: Answer, tolerance: float) -> None:
    """A NaN or an infinity agrees with nothing, not even itself."""
    if not wanted or answer.keys() != wanted.keys():
        raise ClickException(f"wrong answer: the results are {[*answer]}, not {[*wanted]}")
    for name, right in wanted.items():
        errors = [abs(a - b) for a, b in zip(answer[name], right, strict=True)]
        if not all(math.isfinite(error) and error <= tolerance * right[0] for error in errors):
            raise ClickException(f"wrong answer: {name} is {answer[name]}, not {right}")


@dataclass(frozen=True)
class Workload:
    """A program of tests/workloads. It clocks the second half of its steps itself."""

    name: str

    def sources(self) -> list[object]:
        """The main program, and the flags that find its modules."""
        main = _TESTS / "workloads" / self.name / "alg.f90"
        return [main, "-d", _TESTS / "workloads/support", "-d", _TESTS / "cases/support"]

    def check_stock_answer(self, runner: Runner) -> None:
        expected = (_TESTS / "workloads" / self.name / "expected.txt").read_text()
        check_answer(self._answer(runner.output()), self._answer(expected), _TOLERANCE)

    def run(self, runner: Runner, size: int, steps: int) -> tuple[Usage, Answer]:
        started = time.perf_counter()
        output = runner.output([size, steps])
        return Usage.of(output, started), self._answer(output)

    def timed(self, runner: Runner, size: int, steps: int) -> Timing:
        output = runner.output([size, steps])
        clock = re.search(r"MILLISECONDS A STEP +([\d.]+)", output)
        if clock is None:
            raise ClickException(f"it printed no time:\n{output[-2000:]}")
        return Timing(float(clock[1]) / 1000, self._answer(output))

    @staticmethod
    def _answer(output: str) -> Answer:
        lines = re.findall(r"(?m)^RESULT (\S+) (.*)", output)
        return {name: list(map(float, numbers.split())) for name, numbers in lines}


@dataclass(frozen=True)
class Shallow:
    """PSycloneBench's Shallow. `root` is PSycloneBench, which only the build needs."""

    root: Path | None
    name: str = "shallow"

    def sources(self) -> list[object]:
        if self.root is None:
            raise ClickException("give the folder of PSycloneBench with --psyclonebench")
        # Shallow's Makefile links dl_esm_inf's infrastructure_mod in; NemoLite2D has a copy.
        kernels = self.root / "benchmarks/nemo/nemolite2d/kernels/fortran"
        return [self.root / "benchmarks/shallow/SEQ/shallow_alg.f90", "-d", kernels]

    def check_stock_answer(self, runner: Runner) -> None:
        _, answer = self.run(runner, 128, 2000)
        check_answer({"U": answer.get("U", [math.nan])}, {"U": [_SHALLOW_U_CHECKSUM]}, _TOLERANCE)

    def timed(self, runner: Runner, size: int, steps: int) -> Timing:
        """Its own timers do not wait for the device, so two whole runs are subtracted."""
        _, answer = self.run(runner, size, steps)  # Builds and tunes the kernels for this size.

        def seconds(count: int) -> float:
            return self.run(runner, size, count)[0].seconds

        short, extra = seconds(steps), steps
        while (difference := seconds(steps + extra) - short) < _LEAST_SECONDS:
            extra = round(extra * 1.5 * _LEAST_SECONDS / max(difference, _LEAST_SECONDS / 10))
        return Timing(difference / extra, answer)

    @staticmethod
    def run(runner: Runner, size: int, steps: int) -> tuple[Usage, Answer]:
        """The answer is the final checksums."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "namelist").write_text(
                f"&global_domain m={size} n={size} itmax={steps} mprint={steps + 1} /\n"
                "&io_control l_out=.true. /\n"
            )
            # At the start it writes a line of text for every point, unless it cannot open the file.
            for field in ("psi", "p", "u", "v"):
                Path(folder, f"{field}fld.dat.0").mkdir()
            started = time.perf_counter()
            output = runner.output(folder=Path(folder))
            usage = Usage.of(output, started)
        sums = re.findall(r"(\w) CHECKSUM after .* = +(\S+)", output)
        return usage, {name: [float(value)] for name, value in sums}
