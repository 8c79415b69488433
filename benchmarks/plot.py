"""Plots the time of a step, from the lines that compare.py or targets.py prints with `--json`."""

import json
from pathlib import Path
from typing import IO, Any

import click
from compare import REPORT_VERSION
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

_LINES = {
    "fortran": ("Fortran, one core", "0.55"),
    "openmp": ("Fortran, OpenMP", "tab:green"),
    "upstream": ("PSyclone's own OpenCL", "tab:orange"),
    "ours": ("psyclone-opencl", "tab:blue"),
}
_BARS = {
    "upstream": _LINES["upstream"],
    "jax": ("Rewritten in JAX", "tab:purple"),
    "ours": _LINES["ours"],
    "yardstick": ("Moving the bytes once", "0.55"),
}


def _draw_programs(axes: Any, reports: list[dict[str, Any]]) -> None:
    """A group of bars for each program, with one for each peer that was timed."""
    place, middles, legend = 0.0, [], {}
    for report in reports:
        peers = [peer for peer in _BARS if peer in report["seconds_per_step"]]
        middles.append(place + (len(peers) - 1) / 2)
        for peer in peers:
            label, colour = _BARS[peer]
            legend[label] = axes.barh(place, 1000 * report["seconds_per_step"][peer], 1, fc=colour)
            axes.bar_label(legend[label], fmt="%.3g", padding=2, size=7)
            place += 1
        place += 0.8
    names = [f"{x['program']}, {x['grid']}".removesuffix(", uniform") for x in reports]
    axes.set_yticks(middles, names)
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.set(xlabel="milliseconds a step")
    axes.legend(legend.values(), legend, fontsize=9)


def _draw_growth(axes: Any, reports: list[dict[str, Any]]) -> None:
    reports = sorted(reports, key=lambda report: report["size"])
    sizes = [report["size"] for report in reports]
    for peer, (label, colour) in _LINES.items():
        timed = [report for report in reports if peer in report["seconds_per_step"]]
        if timed:
            times = [1000 * report["seconds_per_step"][peer] for report in timed]
            axes.loglog([report["size"] for report in timed], times, "o-", c=colour, label=label)
    floor = [1000 * report["floor_seconds_per_step"] for report in reports]
    axes.loglog(sizes, floor, "k:", label="bandwidth floor")
    for report in reports:
        if speedup := report.get("speedup_vs_upstream"):
            point = (report["size"], 1000 * report["seconds_per_step"]["ours"])
            axes.annotate(f"{speedup:.1f}x", point, (-8, 7), textcoords="offset points", size=9)
    axes.set_xticks(sizes, [f"{size}\N{SUPERSCRIPT TWO}" for size in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="grid points", ylabel="milliseconds a step")
    axes.grid(alpha=0.3)
    axes.legend()


def _title(report: dict[str, Any]) -> str:
    if "targets" in report:
        return f"{report['size']}\N{SUPERSCRIPT TWO} points\n{report['device']}"
    return f"{report['model']}, {report['grid']} grid\n{report['device']}"


@click.command()
@click.argument("results", type=click.File())
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
def main(results: IO[str], picture: Path) -> None:
    """Draw RESULTS in PICTURE.

    Those of compare.py get a panel for each model, grid and device, against the grid's size.
    Those of targets.py get one for each size and device, with bars for each program.
    """
    panels: dict[str, list[dict[str, Any]]] = {}
    try:
        for report in map(json.loads, filter(str.strip, results)):
            if not isinstance(report, dict) or report.get("version") != REPORT_VERSION:
                raise ValueError(f"a line is not a report of version {REPORT_VERSION}")
            if report.get("seconds_per_step"):
                panels.setdefault(_title(report), []).append(report)
        if not panels:
            raise ValueError("it holds no times")
    except ValueError as error:
        raise click.ClickException(f"{results.name}: {error}") from error
    figure = Figure(figsize=(5.5 * len(panels), 4.4), layout="constrained")
    row = figure.subplots(ncols=len(panels), squeeze=False)[0]
    for axes, (title, reports) in zip(row, panels.items(), strict=True):
        (_draw_programs if "targets" in reports[0] else _draw_growth)(axes, reports)
        axes.set_title(title, size=10)
    try:
        figure.savefig(picture, dpi=100)
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
