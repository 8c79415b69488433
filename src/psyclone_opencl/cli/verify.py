"""psyclone-opencl verify."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress
from psyclone_opencl.errors import Error
from psyclone_opencl.files import write_files
from psyclone_opencl.toolchain.build import build
from psyclone_opencl.toolchain.stage import load_options
from psyclone_opencl.toolchain.verification import Comparison, Verification, picture, verify_program

_EXAMPLES = """\b
Examples:
  psyclone-opencl verify model.f90 -d kernels
  psyclone-opencl verify model.f90 --bitwise
  psyclone-opencl verify model.f90 --rtol 1e-13 --plot difference.png -- 64 10
"""
_DOUBLE_RTOL, _SINGLE_RTOL = 1e-11, 1e-4
_PICTURES = (".png", ".svg", ".pdf")


@click.command(epilog=_EXAMPLES, short_help="Compare OpenCL with Fortran, point by point.")
@click.argument("program", type=common.FILE)
@click.argument("arguments", nargs=-1, metavar="[-- ARGUMENTS]")
@click.option(
    "--rtol",
    type=click.FloatRange(min=0),
    help="The error allowed, relative to the field's largest value.  "
    f"[default: {_DOUBLE_RTOL}; in single precision, {_SINGLE_RTOL}]",
)
@click.option("--bitwise", is_flag=True, help="Allow no difference. fp_mode defaults to strict.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    is_flag=False,
    flag_value="verify.png",
    help="Draw the worst field and its difference in this .png, .svg or .pdf file.",
)
@common.build_flags
@common.quiet_flag
@common.source_flags
def verify(
    program: Path,
    arguments: tuple[str, ...],
    rtol: float | None,
    bitwise: bool,
    plot: Path | None,
    quiet: bool,
    **flags: Any,
) -> None:
    """Run PROGRAM with every kernel on both the device and the host, and compare all points.

    Each kernel starts from Fortran's values, so errors do not build up. The exit status is 1
    at the first difference past the tolerance, or if host code reads stale data or changes data
    that the device would not see. The program's own output goes to stderr.
    """
    if bitwise and rtol is not None:
        raise click.UsageError("give --rtol or --bitwise, not both")
    if (flags.pop("ranks") or 1) > 1:
        raise click.UsageError("verify runs on one rank; leave out -np")
    if plot and plot.suffix.lower() not in _PICTURES:
        raise click.UsageError(f"--plot takes a file that ends in {', '.join(_PICTURES)}")
    if bitwise:
        flags["fp_mode"] = flags["fp_mode"] or "strict"
    settings = replace(common.settings_from(**flags), verify=True)
    if rtol is None and not bitwise:
        rtol = _SINGLE_RTOL if load_options(settings).precision == "single" else _DOUBLE_RTOL
    with showing_progress(quiet) as progress:
        executable = build(program, settings, progress)
    found = verify_program(executable, arguments, rtol)
    if plot and found.points:
        write_files({plot: picture(found, plot.suffix[1:].lower())})
    wanted = "bit for bit" if rtol is None else f"within {rtol:g}"
    if found.difference:
        click.echo(f"OpenCL does not match Fortran {wanted}. The first difference:")
        click.echo(_described(found.difference))
        sys.exit(1)
    if found.stale_reads or found.missed_write:
        click.echo(f"A transfer is missing: {_missing_transfer(found)}.")
        sys.exit(1)
    if found.status:
        raise Error(f"the program ended with status {found.status} before any difference was found")
    if not found.comparisons:
        raise Error("nothing was compared: the program ran no kernel on the device")
    for item in found.worst_by_field():
        where = f" (call {item.call}, kernel {item.kernel}, point ({item.i}, {item.j}))"
        text = f"{item.invoke}: field {item.field}: largest error {item.error:.3g}"
        click.echo(text + where * bool(item.error))
    if found.unchecked:
        click.echo(
            f"The host code has invalid operations of its own at {found.unchecked} places between "
            "invokes, where a read of stale data could go unnoticed."
        )
    click.echo(f"OpenCL matches Fortran {wanted}.")


def _missing_transfer(found: Verification) -> str:
    if not found.stale_reads:
        return found.missed_write
    return (
        f"the host read {' or '.join(found.stale_reads)} while the device had newer values; "
        "call get_data or read_from_device first, or generate with sync=auto"
    )


def _described(item: Comparison) -> str:
    rows = {
        "invoke": item.invoke,
        "call": item.call,
        "kernel": item.kernel,
        "field": item.field,
        "point": f"({item.i}, {item.j})",
        "Fortran": repr(item.fortran),
        "OpenCL": repr(item.device),
        "error": f"{item.error:.3g}",
    }
    return "\n".join(f"  {name:8}{value}" for name, value in rows.items())
