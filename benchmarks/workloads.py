"""Times whole time steps, host code included, against the time to move their bytes."""

import json
import os
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
from flags import FOLDER, build_flags, check_build_flags, passed_on
from measure import Device, choose_device, copy_speed
from programs import Programs
from whole_steps import (
    BYTES_PER_POINT,
    PEER_TOLERANCE,
    Runner,
    Shallow,
    Timing,
    Workload,
    check_answer,
)

REPORT_VERSION = 1
_PEER_FLAGS = {"ours": (), "fortran": ("--backend=fortran", "--fflags=-O3")}
_EXAMPLES = """\b
Examples:
  python benchmarks/workloads.py --size 4096 --psyclonebench PSycloneBench
  python benchmarks/workloads.py --workload solver --fortran --json
  python benchmarks/workloads.py --build-dir bench --build-only
"""


@click.command(epilog=_EXAMPLES)
@click.option(
    "--workload",
    type=click.Choice(list(BYTES_PER_POINT)),
    multiple=True,
    help="Only this one. Repeatable.",
)
@click.option(
    "--size",
    type=click.IntRange(24),
    multiple=True,
    default=[1024],
    show_default=True,
    help="Points along each side. Repeatable.",
)
@click.option("--steps", type=click.IntRange(200), default=200, show_default=True)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=300,
    show_default=True,
    help="Seconds for all the runs of one program at one size.",
)
@click.option(
    "--fortran", is_flag=True, help="Also time plain Fortran at -O3, and compare answers."
)
@click.option(
    "--json", "as_json", is_flag=True, help="One line of JSON for each workload and size."
)
@click.option("--psyclonebench", type=FOLDER, help="PSycloneBench, for its Shallow.")
@build_flags
def main(**flags: Any) -> None:
    """Time the programs of tests/workloads, unedited, and check their answers.

    The yardstick is the time to move a step's bytes at the copy speed measured in this run. A
    program that fails, is wrong or times out does not stop the others, but the status is 1.
    """
    check_build_flags(flags)
    usual = [name for name in BYTES_PER_POINT if name != "shallow" or flags["psyclonebench"]]
    workloads = [
        Shallow(flags["psyclonebench"]) if name == "shallow" else Workload(name)
        for name in dict.fromkeys(flags["workload"] or usual)
    ]
    peers = ["ours", *["fortran"] * flags["fortran"]]
    with tempfile.TemporaryDirectory() as temporary:
        folder = flags["build_dir"] or Path(temporary)
        try:
            if not flags["run_only"]:
                _build(folder, workloads, peers, passed_on(flags))
        except OSError as error:
            raise click.ClickException(str(error)) from error
        if not flags["build_only"]:
            _time_all(folder, workloads, peers, flags)


def _build(
    folder: Path,
    workloads: Sequence[Workload | Shallow],
    peers: Sequence[str],
    given: Sequence[str],
) -> None:
    def build_one(workload: Workload | Shallow, peer: str) -> None:
        programs, (main, *search) = Programs(folder, workload.name), workload.sources()
        programs.compile(main, peer, programs.file(peer), *search, *given, *_PEER_FLAGS[peer])

    click.echo(f"building {', '.join(workload.name for workload in workloads)}", err=True)
    with ThreadPoolExecutor(max_workers=os.cpu_count()) as pool:
        jobs = [pool.submit(build_one, workload, peer) for workload in workloads for peer in peers]
        Programs(folder, "probe").build_probe(*given)
        for job in jobs:
            job.result()


def _time_all(
    folder: Path,
    workloads: Sequence[Workload | Shallow],
    peers: Sequence[str],
    flags: dict[str, Any],
) -> None:
    probe = Programs(folder, "probe")
    device = choose_device(probe)
    speed = copy_speed(probe, device)
    if not flags["as_json"]:
        click.echo(f"{device.name}, copying {speed / 1e9:.0f} GB/s; milliseconds a step")
        click.echo(_row("workload", "size", *peers, "yardstick", "ratio"))
    problems = []
    for size in flags["size"]:
        for workload in workloads:
            seconds, errors = _time_one(folder, workload, peers, device, size, flags)
            yardstick = BYTES_PER_POINT[workload.name] * size**2 / speed
            report = {
                "version": REPORT_VERSION,
                "workload": workload.name,
                "size": size,
                "steps": flags["steps"],
                "device": device.name,
                "copy_bytes_per_second": speed,
                "yardstick_bytes_per_point": BYTES_PER_POINT[workload.name],
                "yardstick_milliseconds": 1000 * yardstick,
                "milliseconds_per_step": {peer: 1000 * value for peer, value in seconds.items()},
                "times_yardstick": seconds["ours"] / yardstick if "ours" in seconds else None,
                "errors": errors,
            }
            click.echo(json.dumps(report) if flags["as_json"] else _text(report, peers))
            problems += [
                f"{workload.name} at {size}, {key}: {text}" for key, text in errors.items()
            ]
    if problems:
        raise click.ClickException("\n".join(problems))


def _time_one(
    folder: Path,
    workload: Workload | Shallow,
    peers: Sequence[str],
    device: Device,
    size: int,
    flags: dict[str, Any],
) -> tuple[dict[str, float], dict[str, str]]:
    """Seconds a step for each peer that was right, and what went wrong for the others."""
    timings: dict[str, Timing] = {}
    errors = {}
    for peer in reversed(peers):  # Fortran first: its answer is the reference.
        executable = Programs(folder, workload.name).file(peer)
        runner = Runner(executable, device.variables, time.monotonic() + flags["timeout"])
        try:
            workload.check_stock_answer(runner)
            timing = workload.timed(runner, size, flags["steps"])
            check_answer(timing.answer, timings.get("fortran", timing).answer, PEER_TOLERANCE)
            timings[peer] = timing
        except click.ClickException as error:
            errors[peer] = error.message
    return {peer: timing.seconds_per_step for peer, timing in timings.items()}, errors


def _text(report: dict[str, Any], peers: Sequence[str]) -> str:
    numbers = [report["milliseconds_per_step"].get(peer) for peer in peers]
    numbers += [report["yardstick_milliseconds"], report["times_yardstick"]]
    shown = ["-" if number is None else f"{number:.4g}" for number in numbers]
    return _row(report["workload"], report["size"], *shown)


def _row(name: str, *cells: object) -> str:
    return f"{name:10}" + "".join(f"{cell:>11}" for cell in cells)


if __name__ == "__main__":
    main()
