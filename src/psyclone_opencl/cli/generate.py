"""psyclone-opencl generate."""

import os
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.api import generating
from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress
from psyclone_opencl.toolchain.output import DEPFILE, MANIFEST

_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_EXAMPLES = """\b
Examples:
  psyclone-opencl generate model.f90 -d kernels -o generated
  psyclone-opencl generate model.f90 -d kernels -o generated --whole-program
  psyclone-opencl generate model.f90 step_mod.f90 -o generated --dm
  psyclone-opencl generate model.f90 -o generated --check --build-kernels
"""


@click.command(epilog=_EXAMPLES, short_help="Write the generated files for your own build.")
@click.argument("algorithms", type=common.FILE, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=common.NEW_FOLDER,
    default="generated",
    show_default=True,
    help="Where to write. It is created if its parent exists.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing; print a diff and exit with 1 if the folder is stale.",
)
@click.option(
    "--build-kernels",
    is_flag=True,
    help="Build the .cl files on the default device, as a test.",
)
@click.option(
    "--save-binary",
    is_flag=True,
    help="Build each NAME.cl and save NAME.bin, for FORTCL_KERNELS_FILE.",
)
@click.option("--dm/--no-dm", "distributed", help="Distributed memory, for MPI.  [default: off]")
@click.option(
    "--follow/--no-follow",
    default=True,
    help="Also generate for the used modules that hold invokes.  [default: on]",
)
@click.option(
    "--whole-program",
    is_flag=True,
    help="Rewrite any file of the program, as `run` does. Name the main program's file.",
)
@click.option("--manifest", type=_NEW_FILE, help=f"[default: {MANIFEST} in the output folder]")
@click.option("--depfile", type=_NEW_FILE, help=f"[default: {DEPFILE} in the output folder]")
@click.option(
    "--stamp", type=_NEW_FILE, help="Touch this file at the end, and make it the depfile's target."
)
@common.backend_flag
@common.quiet_flag
@common.fflags_flag
@common.source_flags
def generate(algorithms: tuple[Path, ...], output: Path, quiet: bool, **flags: Any) -> None:
    """Generate the algorithm, PSy and OpenCL files for ALGORITHMS, the files that hold invokes.

    It needs no device, and no compiler, though it has the one in FC preprocess the source. File
    names are stable, and a file whose content has not changed is not touched. The manifest says
    what to compile, and in place of what.
    """
    with showing_progress(quiet) as progress:
        keywords = common.keywords_from(**flags)
        result = generating.generate(algorithms, output, _progress=progress, **keywords)
    if result.diff:
        click.echo(os.fsencode(result.diff), nl=False)
        click.echo(f"psyclone-opencl: {output} is stale; run again without --check", err=True)
        raise SystemExit(1)
