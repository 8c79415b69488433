"""psyclone-opencl profile."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.api import profiling
from psyclone_opencl.api.profiling import ProfileResult
from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress
from psyclone_opencl.toolchain.timeline import ProfileEntry

_EXAMPLES = """\b
Examples:
  psyclone-opencl profile model.f90 -d kernels -- 1024 100
  psyclone-opencl profile model.f90 --json > profile.json
  psyclone-opencl profile model.f90 -np 4 --trace timeline.json
"""
_FORMAT_VERSION = 1
_MOST_ROWS = 20
_ROW = "{:>9} {:>6} {:>8} {:>8} {:>8}  {}"


@click.command(epilog=_EXAMPLES, short_help="Run a program, and show where its time goes.")
@click.argument("program", type=common.FILE)
@click.argument("arguments", nargs=-1, metavar="[-- ARGUMENTS]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option(
    "--trace",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a timeline to this file, in Chrome's trace format.",
)
@common.build_flags
@common.quiet_flag
@common.source_flags
def profile(
    program: Path, arguments: tuple[str, ...], as_json: bool, quiet: bool, **flags: Any
) -> None:
    """Run PROGRAM, and list its launches and transfers by time, with the lines that caused them.

    It is built as by `run`. The program's own output goes to stderr.
    """
    with showing_progress(quiet) as progress:
        keywords = common.keywords_from(**flags)
        result = profiling.profile(program, arguments, _progress=progress, **keywords)
    if as_json:
        described = {name: value for name, value in asdict(result).items() if name != "warnings"}
        click.echo(json.dumps({"version": _FORMAT_VERSION, **described}, indent=2))
    else:
        click.echo("\n".join(_table(result)))


def _table(result: ProfileResult) -> list[str]:
    speed = f", which copies {result.copy_speed / 1e9:.1f} GB/s" if result.copy_speed else ""
    ranks = f"; the rows add up {result.ranks} ranks" * (result.ranks > 1)
    lines = [f"{result.seconds:.3f} s on {result.device}{speed}{ranks}", ""]
    lines.append(_ROW.format("seconds", "share", "count", "GB/s", "of copy", "what"))
    whole = result.seconds * result.ranks

    def row(
        seconds: float, what: str, count: object = "", rates: tuple[str, str] = ("", "")
    ) -> str:
        return _ROW.format(f"{seconds:.4f}", f"{seconds / whole:.1%}", count, *rates, what)

    for entry in result.entries[:_MOST_ROWS]:
        what = f"{entry.kind} {entry.name}".strip()
        lines.append(row(entry.seconds, what, entry.count, _rates(entry, result.copy_speed)))
        # A host statement's name is its place.
        places = (x for x in entry.where if Path(x).name not in entry.name.split("+"))
        lines += [_ROW.format("", "", "", "", "", f"  {place}") for place in places]
    if rest := result.entries[_MOST_ROWS:]:
        lines.append(row(sum(x.seconds for x in rest), f"{len(rest)} more, which --json lists"))
    unseen = max(0.0, whole - sum(entry.seconds for entry in result.entries))
    lines.append(row(unseen, "host code, start-up and the driver"))
    if result.shares_memory:
        lines.append(
            "\nThis device works in the host's arrays. To see the transfers that a GPU would need,"
            "\nset PSYCLONE_OPENCL_ZERO_COPY=0."
        )
    return lines


def _rates(entry: ProfileEntry, copy_speed: float | None) -> tuple[str, str]:
    if not (entry.bytes and entry.seconds):
        return "", ""
    speed = entry.bytes / entry.seconds
    share = f"{speed / copy_speed:.0%}" if copy_speed and entry.kind == "launch" else ""
    return f"{speed / 1e9:.1f}", share
