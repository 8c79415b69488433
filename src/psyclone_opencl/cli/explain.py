"""psyclone-opencl explain."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from psyclone_opencl.cli import common
from psyclone_opencl.driver.reading import Coverage, read_sources
from psyclone_opencl.errors import warn
from psyclone_opencl.files import MachineError, encode, write_files
from psyclone_opencl.toolchain.inputs import inputs_for_own_build
from psyclone_opencl.toolchain.stage import load_options

_EXAMPLES = """\b
Examples:
  psyclone-opencl explain model.f90 -d kernels
  psyclone-opencl explain model.f90 --dm --json
  psyclone-opencl explain model.f90 --graph plan.svg
"""
_DOT_SUFFIXES = (".dot", ".gv")


@click.command(epilog=_EXAMPLES, short_help="Show launches, fusion and transfers.")
@click.argument("files", nargs=-1, required=True, type=common.FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
@click.option("--dot", "as_graph", is_flag=True, help="Print Graphviz source in place of tables.")
@click.option("--ir", "as_ir", is_flag=True, help="Print the IR after each pass, not tables.")
@click.option(
    "--graph",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw the plan in this file: .dot, or with Graphviz installed .svg, .png or .pdf.",
)
@click.option("--dm/--no-dm", "mpi", default=False, help="Plan for MPI, with halo exchanges.")
@common.fflags_flag
@common.source_flags
def explain(
    files: tuple[Path, ...],
    as_json: bool,
    as_graph: bool,
    as_ir: bool,
    graph: Path | None,
    **flags: Any,
) -> None:
    """Show what each invoke of FILES will do on the device, and what the host code will move.

    Given a main program, this is the plan of `run`; given other files, that of `generate`.
    """
    from psyclone_opencl.driver.generation import generate
    from psyclone_opencl.toolchain.explanation import as_dot, explanation, ir_listing

    settings = common.settings_from(**flags)
    options = load_options(settings)
    view = read_sources(inputs_for_own_build(files, Coverage.PROGRAM_IF_MAIN, settings, options))
    generation = generate(view, options, distributed=settings.mpi)
    warn(generation.warnings)
    data = explanation(generation)
    if graph:
        write_files({graph: _picture(as_dot(data), graph.suffix.lower())})
    if as_ir:
        click.echo(ir_listing(generation))
    elif as_json or as_graph:
        click.echo(json.dumps(data, indent=2) if as_json else as_dot(data))
    else:
        _print_tables(data)


def _picture(source: str, suffix: str) -> bytes:
    if suffix in _DOT_SUFFIXES:
        return encode(source + "\n")
    if not shutil.which("dot"):
        raise MachineError("drawing needs Graphviz: install it, or name a .dot file")
    command = ["dot", f"-T{suffix[1:] or 'svg'}"]
    done = subprocess.run(command, input=encode(source), capture_output=True, check=False)
    if done.returncode:
        raise MachineError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _print_tables(data: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160

    def show(item: dict[str, Any], text: str) -> None:
        line = f"{item['file']}:{item['line']}: {text}"
        console.print(f"{line}\n    {item['statement']}", soft_wrap=True)

    for invoke in data["invokes"]:
        console.print(
            f"{invoke['name']} in {invoke['file']}\n"
            f"kernel calls: {invoke['kernel_calls']}, launches: {invoke['launches']}; "
            f"bytes a point: {invoke['bytes_per_point']}, on a uniform grid "
            f"{invoke['bytes_per_point_uniform']}, unfused {invoke['bytes_per_point_unfused']}"
        )
        table = Table("Step", "Kernels", "Writes", "Bytes a point", "Notes", show_lines=True)
        for step in invoke["steps"]:
            kernels, writes = "\n".join(step["kernels"]), "\n".join(step["writes"])
            cost = str(step.get("bytes_per_point", ""))
            table.add_row(step["kind"], kernels, writes, cost, "\n".join(_notes(step)))
        console.print(table)
        for key, words in (("read_back", "Read back after"), ("sent_again", "Sent before")):
            if invoke[key]:
                console.print(f"{words} every call: {', '.join(invoke[key])}")
    for item in data["operations"]:
        show(item, f"runs on the device, {item['bytes_per_point']} bytes a point")
    for item in data["left_on_host"]:
        show(item, f"stays on the host: {item['because']}")
    if not data["invokes"]:
        console.print("There is no invoke.")
    elif not data["transfers"]:
        console.print("No host statement needs a transfer of its own.")
    for item in data["transfers"]:
        when = " (in every step)" * item["every_step"]
        show(item, f"{item['field']}: {item['what']}{when}")


def _notes(step: dict[str, Any]) -> list[str]:
    if step["kind"] != "launch":
        return []
    notes = {
        f"fused: {len(step['kernels'])} calls": len(step["kernels"]) > 1,
        f"not fused with the launch before: {step['not_fused_because']}": step["not_fused_because"],
        "runs over a list of points, if they are few": step["compact"],
        f"reads the copy's source for {', '.join(step['forwarded'])}": step["forwarded"],
        "interior runs during the exchange": step["overlaps_exchange"],
        f"queue {step['queue']}": step["queue"] != 1,
    }
    return [note for note, applies in notes.items() if applies]
