"""Measures the project's targets for speed, launches, memory and start-up in one run."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import click
from flags import FOLDER, build_flags, check_build_flags, passed_on
from measure import Device, choose_device, copy_speed, list_devices
from models import MODELS, copy_with_clock, find_sources
from programs import Builder, Programs
from trials import IN_JAX, PROFILED, UNFUSED, Bench, Setup, Trial
from whole_steps import BYTES_PER_POINT, Shallow, Workload

REPORT_VERSION = 1
PROGRAMS = (*BYTES_PER_POINT, *MODELS)
_FROM_PSYCLONEBENCH = ("shallow", "nemolite2d")
_LARGE, _SMALL, _ON_CPU, _SMALLEST = 4096, 256, 1024, 24
_POCL = "Portable Computing Language"
_EXAMPLES = """\b
Examples:
  python benchmarks/targets.py --psyclonebench PSycloneBench --jax jax-venv/bin/python
  python benchmarks/targets.py --program adaptive --program waves --shrink 8
"""


@dataclass(frozen=True)
class Target:
    """`value` gives None if the trial lacks a figure that it needs."""

    setup: Setup
    quantity: str
    value: Callable[[Trial], float | None]
    at_most: float | None = None
    at_least: float | None = None

    def verdict(self, trial: Trial) -> str:
        value = self.value(trial)
        if value is None:
            return "failed" if trial.errors else "not measured"
        met = value <= self.at_most if self.at_least is None else value >= self.at_least
        return "met" if met else "missed"


def _times(slower: str, faster: str) -> Callable[[Trial], float | None]:
    return lambda trial: _ratio(*map(trial.seconds_per_step.get, (slower, faster)))


def _ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None


def all_targets() -> list[Target]:
    def over(peer: str, setup: Setup, least: float) -> Target:
        return Target(
            setup, f"times as fast as {peer}", _times(peer.lower(), "ours"), at_least=least
        )

    def launches(trial: Trial) -> float | None:
        return trial.launches_and_copies_per_step

    def memory(trial: Trial) -> float | None:
        return _ratio(trial.device_bytes, trial.unfused_device_bytes)

    targets = [
        *(
            Target(Setup(name, _LARGE), "times the yardstick", _times("ours", "yardstick"), 1.5)
            for name in BYTES_PER_POINT
        ),
        *(over("JAX", Setup(name, _LARGE), 1.3) for name in ("waves", "adaptive")),
        Target(Setup("solver", _LARGE), "times as slow as JAX", _times("ours", "jax"), 1.2),
        *(
            over("upstream", Setup(name, _LARGE, grid), least)
            for grid, least in (("uniform", 4.3), ("varying", 2.5))
            for name in ("nemolite2d", "basin")
        ),
        over("upstream", Setup("nemolite2d", _SMALL, processes=5), 4.5),
        Target(Setup("shallow", _SMALL), "launches and copies a step", launches, 2),
        over("upstream", Setup("basin", _ON_CPU, on_pocl=True), 6),
        *(
            Target(Setup(name, _LARGE), "times as slow profiled", _times(PROFILED, "ours"), 1.1)
            for name in BYTES_PER_POINT
        ),
    ]
    setups = dict.fromkeys(target.setup for target in targets)
    targets += [Target(setup, "times the unfused memory", memory, 1.5) for setup in setups]
    return targets + [
        Target(setup, "seconds for a cold cache", lambda trial: trial.cold_cache_seconds, 20)
        for setup in setups
    ]


@click.command(epilog=_EXAMPLES)
@click.option(
    "--program", type=click.Choice(PROGRAMS), multiple=True, help="Only this one. Repeatable."
)
@click.option("--psyclonebench", type=FOLDER, help="PSycloneBench, for Shallow and NemoLite2D.")
@click.option(
    "--jax",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    metavar="PYTHON",
    help="An interpreter that has JAX.",
)
@click.option(
    "--shrink",
    type=click.IntRange(1),
    default=1,
    help="Divide the grids' sides by this, to rehearse.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    help="Seconds for all the runs of one workload, or of JAX, at one size.",
)
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each program and grid.")
@build_flags
def main(**flags: Any) -> None:
    """Measure each target, check every answer, and say which targets are met.

    A target whose program, peer or driver is absent is not measured. The status is 1 if a program
    fails or gives a wrong answer; a missed target does not change it.
    """
    check_build_flags(flags)
    chosen = [name for name in PROGRAMS if name in (flags["program"] or PROGRAMS)]
    with tempfile.TemporaryDirectory() as temporary:
        folder = flags["build_dir"] or Path(temporary)
        if flags["run_only"]:
            built = [name for name in chosen if Programs(folder, name).file("ours").exists()]
        else:
            absent = () if flags["psyclonebench"] else _FROM_PSYCLONEBENCH
            built = [name for name in chosen if name not in absent]
            try:
                _build(folder, built, flags["psyclonebench"], passed_on(flags))
            except OSError as error:
                raise click.ClickException(str(error)) from error
        if not flags["build_only"]:
            targets = [target for target in all_targets() if target.setup.program in chosen]
            _measure(Bench(folder, flags["jax"], flags["timeout"]), targets, built, flags)


def _build(folder: Path, names: Sequence[str], root: Path | None, given: tuple[str, ...]) -> None:
    def build_workload(name: str, peer: str) -> None:
        programs = Programs(folder, name)
        main, *search = (Shallow(root) if name == "shallow" else Workload(name)).sources()
        flags = [*search, *given, programs.meter_flag(), *["--no-fuse"] * (peer == UNFUSED)]
        programs.compile(main, peer, programs.file(peer), *flags)

    click.echo(f"building {', '.join(names)}", err=True)
    Programs(folder, "probe").build_probe(*given)
    workloads = [name for name in names if name not in MODELS]
    with ThreadPoolExecutor(max_workers=os.cpu_count()) as pool:
        for job in [
            pool.submit(build_workload, x, y) for x in workloads for y in ("ours", UNFUSED)
        ]:
            job.result()
    for model in (MODELS[name] for name in names if name in MODELS):
        programs = Programs(folder, model.name)
        main = copy_with_clock(model, find_sources(model, root), programs.scratch("source"))
        peer = "fortran" if model.name in IN_JAX else "upstream"
        Builder(programs, main, given).build([peer, "ours", UNFUSED])


def _measure(
    bench: Bench, targets: Sequence[Target], built: Sequence[str], flags: dict[str, Any]
) -> None:
    probe = Programs(bench.build_dir, "probe")
    main_device = choose_device(probe)
    pocl = next((device for device in list_devices(probe) if device.driver == _POCL), None)
    speed = copy_speed(probe, main_device)
    trials, names = {}, {}
    for stated in dict.fromkeys(target.setup for target in targets):
        setup = replace(stated, size=max(stated.size // flags["shrink"], _SMALLEST))
        device, trial = pocl if setup.on_pocl else main_device, Trial()
        names[stated] = _name(setup)
        if device and setup.program in built:
            click.echo(f"running {names[stated]}", err=True)
            trial = bench.measure(setup, device)
        if trial.seconds_per_step and setup.program in BYTES_PER_POINT:
            moved = BYTES_PER_POINT[setup.program] * setup.size**2
            trial.seconds_per_step["yardstick"] = moved / speed
        trials[stated] = trial
        if flags["as_json"]:
            its_targets = [target for target in targets if target.setup == stated]
            click.echo(json.dumps(_report(setup, device, trial, its_targets)))
    if not flags["as_json"]:
        click.echo(f"{main_device.name}, copying {speed / 1e9:.0f} GB/s")
        if flags["shrink"] > 1 or not main_device.is_gpu:
            click.echo("A rehearsal: the targets are for full sizes and, but for PoCL's, a GPU.")
        click.echo(_figures(trials, names))
        click.echo(_verdicts(targets, trials, names))
    errors = [(names[x], *item) for x, trial in trials.items() for item in trial.errors.items()]
    if errors:
        raise click.ClickException(
            "\n".join(f"{name}, {peer}: {text}" for name, peer, text in errors)
        )


def _name(setup: Setup) -> str:
    grid = "" if setup.grid == "uniform" else f" {setup.grid}"
    return f"{setup.program} {setup.size}{grid}{' on PoCL' * setup.on_pocl}"


def _report(
    setup: Setup, device: Device | None, trial: Trial, targets: Sequence[Target]
) -> dict[str, Any]:
    judged = {
        target.quantity: {
            "value": target.value(trial),
            "at_most": target.at_most,
            "at_least": target.at_least,
            "verdict": target.verdict(trial),
        }
        for target in targets
    }
    report = {"version": REPORT_VERSION, **asdict(setup), "device": device and device.name}
    return {**report, **asdict(trial), "targets": judged}


def _figures(trials: dict[Setup, Trial], names: dict[Setup, str]) -> str:
    peers = ("ours", "yardstick", "jax", "upstream")
    lines = ["", "Milliseconds, and launches and copies, a step; device memory in MB"]
    lines.append(_row("", *peers, "launches", "memory", "unfused"))
    for setup, trial in trials.items():
        times = [_ratio(trial.seconds_per_step.get(peer), 1e-3) for peer in peers]
        memory = [_ratio(size, 1e6) for size in (trial.device_bytes, trial.unfused_device_bytes)]
        lines.append(_row(names[setup], *times, trial.launches_and_copies_per_step, *memory))
    return "\n".join(lines)


def _verdicts(
    targets: Sequence[Target], trials: dict[Setup, Trial], names: dict[Setup, str]
) -> str:
    lines, heading = [], None
    for target in targets:
        if heading != target.quantity:
            heading = target.quantity
            lines += ["", heading[0].upper() + heading[1:]]
        trial = trials[target.setup]
        bound = f"<= {target.at_most}" if target.at_least is None else f">= {target.at_least}"
        row = _row(names[target.setup], target.value(trial), bound)
        lines.append(f"{row}  {target.verdict(trial)}")
    return "\n".join(lines)


def _row(name: str, *cells: float | str | None) -> str:
    shown = ("-" if x is None else x if isinstance(x, str) else f"{x:.4g}" for x in cells)
    return f"  {name:24}" + "".join(f"{cell:>10}" for cell in shown)


if __name__ == "__main__":
    main()
