"""psyclone-opencl verify."""

import sys
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.api import verifying
from psyclone_opencl.api.verifying import DOUBLE_RTOL, SINGLE_RTOL
from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress

_EXAMPLES = """\b
Examples:
  psyclone-opencl verify model.f90 -d kernels
  psyclone-opencl verify model.f90 --bitwise -np 4
  psyclone-opencl verify model.f90 --rtol 1e-13 --plot difference.png -- 64 10
"""


@click.command(epilog=_EXAMPLES, short_help="Compare OpenCL with Fortran, point by point.")
@click.argument("program", type=common.FILE)
@click.argument("arguments", nargs=-1, metavar="[-- ARGUMENTS]")
@click.option(
    "--rtol",
    type=click.FloatRange(min=0),
    help="The error allowed, relative to the field's largest value.  "
    f"[default: {DOUBLE_RTOL}; in single precision, {SINGLE_RTOL}]",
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
def verify(program: Path, arguments: tuple[str, ...], quiet: bool, **flags: Any) -> None:
    """Run PROGRAM with every kernel on both the device and the host, and compare all points.

    Each kernel starts from Fortran's values, so errors do not build up. The exit status is 1
    at the first difference past the tolerance, or if host code reads stale data or changes data
    that the device would not see. The program's own output goes to stderr.
    """
    with showing_progress(quiet) as progress:
        keywords = common.keywords_from(**flags)
        result = verifying.verify(program, arguments, _progress=progress, **keywords)
    click.echo(str(result))
    if not result.passed:
        sys.exit(1)
