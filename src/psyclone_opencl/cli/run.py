"""psyclone-opencl run."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.api import running
from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress
from psyclone_opencl.toolchain.build import launch

_EXAMPLES = """\b
Examples:
  psyclone-opencl run model.f90
  psyclone-opencl run model.f90 -d kernels -d ../common -np 4
  psyclone-opencl run model.f90 --backend fortran --fflags="-O3 -march=native"
  psyclone-opencl run model.f90 --precision single -- 512 100
"""


@click.command(epilog=_EXAMPLES, short_help="Generate, compile and run a program.")
@click.argument("program", type=common.FILE)
@click.argument("arguments", nargs=-1, metavar="[-- ARGUMENTS]")
@common.backend_flag
@common.build_flags
@click.option("--build-only", is_flag=True, help="Print the executable's path; do not run it.")
@common.quiet_flag
@common.source_flags
def run(
    program: Path, arguments: tuple[str, ...], build_only: bool, quiet: bool, **flags: Any
) -> None:
    """Generate, compile and run PROGRAM, the file that holds the main program.

    Its modules are found through `use` statements, in its own folder and under each -d. Only
    what has changed is built again, and nothing is written beside the sources. The program runs
    in the current folder; its input, output and exit status pass through.
    """
    with showing_progress(quiet) as progress:
        keywords = common.keywords_from(**flags)
        built = running.run(program, build_only=True, _progress=progress, **keywords)
    if build_only:
        click.echo(os.fsencode(built.executable))
        return
    # The program takes the place of this process, so that signals and the terminal are its own.
    start = launch(built.executable, arguments, flags["ranks"])
    sys.stderr.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(start.command[0], start.command, start.environment)
