"""psyclone-opencl explain."""

import json
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from psyclone_opencl.api import explaining
from psyclone_opencl.cli import common

_EXAMPLES = """\b
Examples:
  psyclone-opencl explain model.f90 -d kernels
  psyclone-opencl explain model.f90 --dm --json
  psyclone-opencl explain model.f90 --graph plan.svg
"""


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
@click.option(
    "--dm/--no-dm", "distributed", default=False, help="Plan for MPI, with halo exchanges."
)
@common.fflags_flag
@common.source_flags
def explain(
    files: tuple[Path, ...],
    as_json: bool,
    as_graph: bool,
    as_ir: bool,
    **flags: Any,
) -> None:
    """Show what each invoke of FILES will do on the device, and what the host code will move.

    Given a main program, this is the plan of `run`; given other files, that of `generate`.
    """
    result = explaining.explain(files, **common.keywords_from(**flags))
    if as_ir:
        click.echo(result.ir())
    elif as_json or as_graph:
        click.echo(json.dumps(result.data, indent=2) if as_json else result.dot())
    else:
        _print_tables(result.data)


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
    for item in data["edge_copies"]:
        show(item, "copies an edge on the device")
    for item in data["left_on_host"]:
        show(item, f"stays on the host: {item['because']}")
    if not data["invokes"]:
        console.print("There is no invoke.")
    elif not data["transfers"]:
        console.print("No host statement needs a transfer of its own.")
    for item in data["transfers"]:
        when = " (in every step)" * (item["every_step"] and "every step" not in item["what"])
        show(item, f"{item['field']}: {item['what']}{when}")


def _notes(step: dict[str, Any]) -> list[str]:
    if step["kind"] == "exchange":
        width, cause = step["avoided_by_halo_width"], step["unavoidable_because"]
        if width:
            return [f"halo_width={width} avoids this split: the halos are then recomputed"]
        return [f"no halo_width avoids this split: {cause}"] if cause else []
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
