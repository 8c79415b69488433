"""psyclone-opencl generate."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from psyclone_opencl.cli import common
from psyclone_opencl.cli.progress import showing_progress
from psyclone_opencl.driver.reading import Coverage, read_sources
from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.toolchain.devices import build_kernels, default_device, list_devices
from psyclone_opencl.toolchain.inputs import inputs_for_own_build
from psyclone_opencl.toolchain.output import DEPFILE, MANIFEST, Output
from psyclone_opencl.toolchain.settings import Progress, Settings
from psyclone_opencl.toolchain.stage import load_options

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
    "folder",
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
    "test_build",
    is_flag=True,
    help="Build the .cl files on the default device, as a test.",
)
@click.option(
    "--save-binary",
    is_flag=True,
    help="Build each NAME.cl and save NAME.bin, for FORTCL_KERNELS_FILE.",
)
@click.option("--dm/--no-dm", "mpi", help="Distributed memory, for MPI.  [default: off]")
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
def generate(
    algorithms: tuple[Path, ...],
    folder: Path,
    check: bool,
    test_build: bool,
    save_binary: bool,
    follow: bool,
    whole_program: bool,
    manifest: Path | None,
    depfile: Path | None,
    stamp: Path | None,
    quiet: bool,
    **flags: Any,
) -> None:
    """Generate the algorithm, PSy and OpenCL files for ALGORITHMS, the files that hold invokes.

    It needs no device, and no compiler, though it has the one in FC preprocess the source. File
    names are stable, and a file whose content has not changed is not touched. The manifest says
    what to compile, and in place of what.
    """
    if check and (save_binary or stamp):
        raise click.UsageError("--check writes nothing, so it takes no --save-binary or --stamp")
    if whole_program and not follow:
        raise click.UsageError("--whole-program follows every `use`, so it takes no --no-follow")
    settings = common.settings_from(**flags)
    coverage = Coverage.PROGRAM if whole_program else Coverage.USED if follow else Coverage.NAMED
    with showing_progress(quiet) as progress:
        progress.step("generating")
        output = _generated(algorithms, coverage, settings, folder, manifest or folder / MANIFEST)
        for warning in dict.fromkeys(output.generation.warnings):
            progress.message(warning.render("warning"))
        binaries = _built(output, progress) if test_build or save_binary else {}
        if not check:
            extra = {depfile or folder / DEPFILE: output.depfile(stamp)}
            changed = output.write({**binaries, **extra} if save_binary else extra)
            progress.step(f"wrote {len(changed)} files" if changed else f"{folder} is up to date")
    if stamp:
        stamp.touch()
    if check and (differences := b"".join(output.differences())):
        click.echo(differences, nl=False)
        click.echo(f"psyclone-opencl: {folder} is stale; run again without --check", err=True)
        raise SystemExit(1)


def _generated(
    paths: Sequence[Path], coverage: Coverage, settings: Settings, folder: Path, manifest: Path
) -> Output:
    from psyclone_opencl.driver import generation

    options = load_options(settings)
    view = read_sources(inputs_for_own_build(paths, coverage, settings, options))
    if not any(file.has_invoke for file in view.files):
        cause = f"no `call invoke` was found in {', '.join(map(str, paths))}"
        raise Refusal(Diagnostic(None, cause, "name the files that hold invokes, or use -d or -D"))
    made = generation.generate(view, options, backend=settings.backend, distributed=settings.mpi)
    algorithms = [file.path for file in view.algorithms]
    read = [*made.inputs, *filter(None, [settings.config])]
    inputs = list({path.resolve(): path for path in read}.values())
    described = {"backend": settings.backend, "distributed": settings.mpi, **asdict(options)}
    return Output(folder, manifest, algorithms, inputs, made, described)


def _built(output: Output, progress: Progress) -> Mapping[Path, bytes]:
    device = default_device(list_devices(), double=output.settings["precision"] != "single")
    binaries = {}
    for name, text in output.generation.files.items():
        if name.endswith(".cl"):
            progress.step(f"building {name} on {device.name}")
            binaries[(output.folder / name).with_suffix(".bin")] = build_kernels(name, text, device)
    return binaries
