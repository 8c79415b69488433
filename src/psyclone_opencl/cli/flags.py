"""psyclone-opencl flags."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.api.keywords import BUILDING, settings_of
from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress
from psyclone_opencl.toolchain.build import link_flags, whole_linkage
from psyclone_opencl.toolchain.stage import load_options
from psyclone_opencl.toolchain.tools import find_compiler

_CMAKE_FILE = Path(__file__).parent.parent / "toolchain" / "PSycloneOpenCL.cmake"
_EXAMPLES = """\b
Examples, in a Makefile:
  FFLAGS += $(shell FC='$(FC)' psyclone-opencl flags --fflags)
  LDLIBS += $(shell FC='$(FC)' psyclone-opencl flags --libs)
"""


@click.command(epilog=_EXAMPLES, short_help="Print the flags that your own build needs.")
@click.option("--fflags", "for_compiler", is_flag=True, help="Print the compiler's flags.")
@click.option("--libs", "for_linker", is_flag=True, help="Print the libraries to link.")
@click.option("--cmake", is_flag=True, help="Print the path of the file with the CMake function.")
@click.option("--mpi", "--dm", is_flag=True, help="The MPI runtime, for `generate --dm`.")
@common.words_flag(
    "--with-fflags",
    "fflags",
    help="Compile the runtime with these too, such as -fdefault-integer-8.",
)
@common.backend_flag
@common.library_flags
@common.config_flag
@common.option_flag("precision")
@common.option_flag("fp_mode")
def flags(
    for_compiler: bool, for_linker: bool, cmake: bool, mpi: bool, backend: str, **given: Any
) -> None:
    """Print what a build of generated code needs, on one line and quoted for a shell.

    The bundled runtime is compiled into the user's cache on first use, by the compiler in FC.
    """
    if cmake == (for_compiler or for_linker):
        raise click.UsageError("give --fflags, --libs or both, or --cmake alone")
    if cmake:
        click.echo(os.fsencode(_CMAKE_FILE))
        return
    settings = settings_of(common.keywords_from(**given), BUILDING, backend=backend, mpi=mpi)
    compiler, options = find_compiler(mpi=settings.mpi), load_options(settings)
    with showing_progress() as progress:
        linkage = whole_linkage(compiler, settings, options, progress)
    words = []
    if for_compiler:
        words += compiler.needed_flags(strict=options.fp_mode == "strict")
        words += [f"-I{library.folder}" for library in linkage.libraries]
    if for_linker:
        words += link_flags(linkage, compiler, settings)
    click.echo(os.fsencode(shlex.join(words)))
