"""Times `waves` with its halos sent through MPI, on one device, beside the serial program."""

import json
import re
import statistics
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from flags import build_flags, check_build_flags, passed_on
from measure import choose_device
from models import EXAMPLES
from programs import Programs, execute
from whole_steps import Answer, Runner, check_answer

REPORT_VERSION = 1
_BUILDS = {"serial": (), "exchanging": ("-np", "1")}
#: The program starts with no launcher, daemon or network, and is its own eight neighbours.
_ALONE = {
    "DL_ESM_SELF_EXCHANGE": "1",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_btl": "self",
    "UCX_TLS": "self",
    "HWLOC_COMPONENTS": "-opencl",
}
#: The steps of the shorter run, which covers the set-up.
_SHORT = 100
_TOLERANCE = 1e-11


@click.command()
@click.option(
    "--size",
    type=click.IntRange(8),
    multiple=True,
    default=[1024, 4096],
    show_default=True,
    help="Points along each side. Repeatable.",
)
@click.option(
    "--steps", type=click.IntRange(1), default=5000, show_default=True, help="Steps to time."
)
@click.option(
    "--halo-width",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    help="With 1, a step has three exchanges; with 2, one.",
)
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each size.")
@build_flags
def main(**flags: Any) -> None:
    """Time a step of examples/waves on one rank that sends its halos to itself.

    That has every cost of an exchange but the network's. A step's time is the median difference
    between a long run and a short one. The two programs must give the same checksums.
    """
    check_build_flags(flags)
    if flags["dl_esm_inf"]:
        raise click.UsageError("only the bundled dl_esm_inf exchanges periodic halos")
    with tempfile.TemporaryDirectory() as temporary:
        programs = Programs(flags["build_dir"] or Path(temporary), "waves")
        if not flags["run_only"]:
            programs.build_probe(*passed_on(flags))
            for name, switches in _BUILDS.items():
                source = EXAMPLES / "waves" / "waves.f90"
                programs.compile(source, name, programs.file(name), *passed_on(flags), *switches)
        if not flags["build_only"]:
            _time_all(programs, flags)


def _time_all(programs: Programs, flags: dict[str, Any]) -> None:
    device = choose_device(programs)
    variables = {**device.variables, **_ALONE}
    _check_exchanges(programs.file("exchanging"), variables)
    runners = {x: Runner(programs.file(x), variables, time.monotonic() + 86400) for x in _BUILDS}
    for size in flags["size"]:
        times = _milliseconds_per_step(
            runners, (size, flags["halo_width"]), flags["steps"], flags["repeats"]
        )
        serial, exchanging = times["serial"], times["exchanging"]
        report = {
            "version": REPORT_VERSION,
            "size": size,
            "halo_width": flags["halo_width"],
            "steps": flags["steps"],
            "device": device.name,
            "milliseconds_per_step": times,
        }
        text = (
            f"{device.name}, {size} by {size}: serial {serial:.4g} ms, exchanging "
            f"{exchanging:.4g} ms; {exchanging / serial:.3g} times, {exchanging - serial:+.3g} ms"
        )
        click.echo(json.dumps(report) if flags["as_json"] else text)


def _check_exchanges(executable: Path, variables: Mapping[str, str]) -> None:
    done = execute([executable, 8, 1], variables={**variables, "PSYCLONE_OPENCL_PROFILE": "1"})
    if not re.search(r"profile: exchange count [1-9]", done.stderr):
        raise click.ClickException(f"{executable} exchanged no halo")


def _milliseconds_per_step(
    runners: Mapping[str, Runner], grid: tuple[int, int], steps: int, repeats: int
) -> dict[str, float]:
    # These runs also build and tune the kernels for this size.
    answers = {name: _run(runner, grid, _SHORT)[1] for name, runner in runners.items()}
    check_answer(answers["exchanging"], answers["serial"], _TOLERANCE)
    extra: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(repeats):
        for name, runner in runners.items():
            extra[name].append(
                _run(runner, grid, _SHORT + steps)[0] - _run(runner, grid, _SHORT)[0]
            )
    times = {name: 1000 * statistics.median(seconds) / steps for name, seconds in extra.items()}
    if min(times.values()) <= 0:
        raise click.ClickException("the steps took less time than the noise; raise --steps")
    return times


def _run(runner: Runner, grid: tuple[int, int], steps: int) -> tuple[float, Answer]:
    """The wall time and the checksums, for a grid's size and halo width."""
    size, halo_width = grid
    started = time.perf_counter()
    output = runner.output([size, steps, halo_width])
    seconds = time.perf_counter() - started
    sums = re.findall(r"(\w+) checksum +(\S+)", output)
    return seconds, {name: [float(value)] for name, value in sums}


if __name__ == "__main__":
    main()
