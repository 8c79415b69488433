"""Times a model as plain Fortran, with OpenMP, with upstream's OpenCL and with ours."""

import json
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click
from flags import FOLDER, build_flags, check_build_flags, passed_on
from measure import Case, Plan, Run, choose_device, copy_speed, disagreements, plan_for
from models import MODELS, Model, copy_with_clock, find_sources
from programs import ON_HOST, PASSES, PEERS, WITHOUT, Builder, Programs

REPORT_VERSION = 1
_EXAMPLES = """\b
Examples:
  python benchmarks/compare.py --model basin --size 1024 --json
  python benchmarks/compare.py --size 256 --size 4096 --grid uniform --grid varying --passes
  python benchmarks/compare.py --model nemolite2d --nemolite2d PSycloneBench --startup
  python benchmarks/compare.py --build-dir bench --build-only
  python benchmarks/compare.py --build-dir bench --run-only --peer upstream --peer ours
"""


@click.command(epilog=_EXAMPLES)
@click.option("--model", type=click.Choice(list(MODELS)), default="basin", show_default=True)
@click.option(
    "--size",
    type=click.IntRange(8),
    multiple=True,
    default=[1024],
    show_default=True,
    help="Points along each side. Repeatable.",
)
@click.option(
    "--grid",
    type=click.Choice(["uniform", "varying"]),
    multiple=True,
    default=["uniform"],
    help="With varying, every grid array varies in both directions. Repeatable.",
)
@click.option("--peer", type=click.Choice(PEERS), multiple=True, help="Only this one. Repeatable.")
@click.option("--passes", is_flag=True, help="Also time ours with each pass switched off.")
@click.option("--startup", is_flag=True, help="Also time generation, and a warm first step.")
@click.option("--block", type=click.IntRange(1), help="Steps in each timed block.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each size and grid.")
@click.option("--nemolite2d", type=FOLDER, help="PSycloneBench, or its nemolite2d folder.")
@build_flags
def main(**flags: Any) -> None:
    """Time a model's steady state under each peer, and check that their answers agree.

    All run on one device: the first of FORTCL_PLATFORM, or else of the first platform with a GPU.
    """
    model = MODELS[flags["model"]]
    chosen = {*(flags["peer"] or model.peers), *(("ours", *WITHOUT) if flags["passes"] else ())}
    peers = [peer for peer in PEERS if peer in chosen]
    _check(model, peers, flags)
    with tempfile.TemporaryDirectory() as temporary:
        programs = Programs(flags["build_dir"] or Path(temporary), model.name)
        try:
            if not flags["run_only"]:
                _build(programs, model, peers, flags)
        except OSError as error:
            raise click.ClickException(str(error)) from error
        if not flags["build_only"]:
            _compare(programs, model, peers, flags)


def _check(model: Model, peers: Sequence[str], flags: dict[str, Any]) -> None:
    if "upstream" in peers and "upstream" not in model.peers:
        raise click.UsageError(f"upstream cannot run {model.name}")
    if not set(flags["grid"]) <= model.floor.keys():
        raise click.UsageError(f"{model.name} has only a uniform grid")
    check_build_flags(flags)


def _build(programs: Programs, model: Model, peers: Sequence[str], flags: dict[str, Any]) -> None:
    root = find_sources(model, flags["nemolite2d"])
    click.echo(f"building {model.name}: {', '.join(peers)}", err=True)
    given = passed_on(flags)
    builder = Builder(programs, copy_with_clock(model, root, programs.scratch("source")), given)
    builder.build(peers)
    if flags["startup"]:
        builder.time_generation([peer for peer in peers if peer in ("upstream", "ours")])


def _compare(programs: Programs, model: Model, peers: Sequence[str], flags: dict[str, Any]) -> None:
    device = choose_device(programs)
    speed = copy_speed(programs, device)
    for size, grid in product(flags["size"], flags["grid"]):
        case, runs = Case(programs, model, device, size, grid), {}
        for peer in peers:
            click.echo(f"running {model.name} at {size}, {grid}: {peer}", err=True)
            runs[peer] = case.run(peer, plan_for(peer, size, device, flags["block"]))
        problems = disagreements(runs)
        agree = not problems if problems or len(runs) > 1 else None
        report = {**_report(case, runs, speed), "answers_agree": agree}
        if "ours" in runs and model.name == "waves":
            report |= _kernel_time(case, runs["ours"])
        if flags["startup"]:
            report |= _startup(case, [peer for peer in peers if peer in ("upstream", "ours")])
        click.echo(json.dumps(report) if flags["as_json"] else _text(report))
        if problems:
            raise click.ClickException("the answers differ:\n" + "\n".join(problems))


def _report(case: Case, runs: dict[str, Run], speed: float) -> dict[str, Any]:
    seconds = {peer: run.seconds_per_step for peer, run in runs.items()}
    floor = case.model.floor[case.grid] * case.size**2 / speed
    on_device = [peer for peer in runs if peer not in ON_HOST]
    report = {
        "version": REPORT_VERSION,
        "model": case.model.name,
        "size": case.size,
        "grid": case.grid,
        "device": case.device.name,
        "seconds_per_step": seconds,
        "steps": {peer: run.plan.steps for peer, run in runs.items()},
        "device_bytes": {peer: runs[peer].usage.device_bytes for peer in on_device},
        "copy_bytes_per_second": speed,
        "floor_bytes_per_point": case.model.floor[case.grid],
        "floor_seconds_per_step": floor,
    }
    if "ours" in seconds:
        slower = {peer: value / seconds["ours"] for peer, value in seconds.items()}
        others = [peer for peer in seconds if not peer.startswith("ours")]
        report |= {f"speedup_vs_{peer}": slower[peer] for peer in others}
        report["fraction_of_floor"] = floor / seconds["ours"]
        passes = zip(PASSES, WITHOUT, strict=True)
        if without := {name: slower[peer] for name, peer in passes if peer in slower}:
            report["slowdown_without"] = without
    return report


def _kernel_time(case: Case, timed: Run) -> dict[str, float]:
    """From a second run: profiling adds waits, and the first run has done the tuning."""
    seconds = case.run("ours", timed.plan, profile=True).kernel_seconds / timed.plan.steps
    if not seconds:
        raise click.ClickException("the profile lists no launches")
    return {
        "kernel_seconds_per_step": seconds,
        "step_over_kernels": timed.seconds_per_step / seconds,
    }


def _startup(case: Case, peers: Sequence[str]) -> dict[str, Any]:
    """The first step opens the device, builds from the caches just filled, and sends the fields."""
    return {
        "first_step_seconds": {peer: case.run(peer, Plan(1, 1, 0)).laps[1] for peer in peers},
        "generation_seconds": {peer: case.programs.generation_seconds(peer) for peer in peers},
    }


def _text(report: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {shown(item)}" for name, item in value.items())
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    rows = [(name.replace("_", " "), value) for name, value in report.items() if name != "version"]
    return "".join(f"{name:24}{shown(value)}\n" for name, value in rows)


if __name__ == "__main__":
    main()
