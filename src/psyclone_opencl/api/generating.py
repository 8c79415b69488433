"""`generate`: the files for a build of the user's own."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from psyclone_opencl.api.keywords import READING, PathName, existing_files, settings_of
from psyclone_opencl.api.warning_filter import WarningFilter
from psyclone_opencl.driver.reading import Coverage, read_sources
from psyclone_opencl.errors import Diagnostic, OptionError, Refusal
from psyclone_opencl.toolchain.devices import build_kernels as build_on_device
from psyclone_opencl.toolchain.devices import default_device, list_devices
from psyclone_opencl.toolchain.inputs import inputs_for_own_build
from psyclone_opencl.toolchain.output import DEPFILE, MANIFEST, Output
from psyclone_opencl.toolchain.settings import MESSAGES, Progress, Settings
from psyclone_opencl.toolchain.stage import load_options


@dataclass(frozen=True)
class GenerateResult:
    """What `generate` made."""

    #: The generated Fortran files, each after those that it uses.
    fortran: tuple[Path, ...]
    #: The .cl files.
    kernels: tuple[Path, ...]
    #: For each of your files that must not be compiled, the one to compile instead.
    replaces: Mapping[Path, Path]
    #: The files that this call wrote. It is empty if they were up to date, and with `check`.
    changed: tuple[Path, ...]
    #: With `check`, a unified diff from the folder to what it should hold; empty if it is current.
    diff: str
    warnings: tuple[Diagnostic, ...]


def generate(
    algorithms: PathName | Iterable[PathName],
    output: PathName = "generated",
    *,
    whole_program: bool = False,
    follow: bool = True,
    distributed: bool = False,
    backend: str = "opencl",
    check: bool = False,
    build_kernels: bool = False,
    save_binary: bool = False,
    manifest: PathName | None = None,
    depfile: PathName | None = None,
    stamp: PathName | None = None,
    _progress: Progress = MESSAGES,
    **keywords: object,
) -> GenerateResult:
    """Write the algorithm, PSy and OpenCL files for the files that hold invokes into `output`.

    This is `psyclone-opencl generate`. Further keywords are the options, such as `fp_mode`, and
    `search`, `defines`, `config`, `quiet_warnings`, `fail_on` and `all_warnings`.
    """
    if check and (save_binary or stamp):
        raise OptionError("--check writes nothing, so it takes no --save-binary or --stamp")
    if whole_program and not follow:
        raise OptionError("--whole-program follows every `use`, so it takes no --no-follow")
    paths, folder = existing_files("algorithms", algorithms), Path(output)
    settings = settings_of(keywords, READING, backend=backend, mpi=distributed)
    coverage = Coverage.PROGRAM if whole_program else Coverage.USED if follow else Coverage.NAMED
    progress = WarningFilter(keywords, settings, _progress)
    progress.step("generating")
    made = _generated(paths, coverage, settings, folder, Path(manifest or folder / MANIFEST))
    progress.warnings(made.generation.warnings)
    binaries = _built(made, progress) if build_kernels or save_binary else {}
    changed: list[Path] = []
    if not check:
        extra = {Path(depfile or folder / DEPFILE): made.depfile(Path(stamp) if stamp else None)}
        changed = made.write({**binaries, **extra} if save_binary else extra)
        progress.step(f"wrote {len(changed)} files" if changed else f"{folder} is up to date")
    if stamp:
        Path(stamp).touch()
    return GenerateResult(
        fortran=tuple(folder / name for name in made.fortran()),
        kernels=tuple(folder / name for name in made.kernels()),
        replaces={path: folder / name for path, name in made.generation.replaces.items()},
        changed=tuple(changed),
        diff=os.fsdecode(b"".join(made.differences())) if check else "",
        warnings=progress.kept,
    )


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
            binaries[(output.folder / name).with_suffix(".bin")] = build_on_device(
                name, text, device
            )
    return binaries
