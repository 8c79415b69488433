"""Keeps a build folder's generated files up to date. If they are, no translator is loaded."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from psyclone_opencl.driver.reading import SourceView
from psyclone_opencl.errors import Diagnostic, Location
from psyclone_opencl.files import (
    digest,
    encode,
    file_digest,
    make_folder,
    read_record,
    write_files,
    write_record,
)
from psyclone_opencl.options import Options
from psyclone_opencl.source.sources import SourceFile, Sources
from psyclone_opencl.toolchain.settings import Progress, Settings

Script = Callable[[Any], None]


@dataclass(frozen=True)
class Staged:
    """The files to compile, and the options that they were generated with."""

    files: list[SourceFile]
    options: Options
    #: The one of `files` that holds the support code, which is the same for every program.
    support: SourceFile | None = None
    #: For the profile: see `GeneratedFiles.places`.
    places: Mapping[str, list[str]] = field(default_factory=dict)


def load_options(settings: Settings) -> Options:
    """Load PSyclone's configuration, and combine its [opencl] section with the flags."""
    from psyclone_opencl.psyclone_api.configuration import load_config, resolve_options

    load_config(settings.config)
    return resolve_options(settings.options)


def stage(
    view: SourceView,
    settings: Settings,
    folder: Path,
    progress: Progress,
    script: Script | None = None,
) -> Staged:
    """Bring the generated files in `folder` up to date, and list all the files to compile."""
    make_folder(folder)
    key = _key(view, settings)
    record = read_record(folder / "generated.json")
    if script or record.get("key") != key or not _unchanged(record["digests"]):
        progress.step("generating")
        record = {**_generate(view, settings, folder, script), "key": not script and key}
        write_record(folder / "generated.json", record)
    progress.warnings(list(map(_diagnostic, record["diagnostics"])))
    kept = [file for file in view.files if str(file.path.resolve()) not in record["replaced"]]
    options, reader = Options(**record["options"]), Sources()
    generated = [reader.file(folder / name) for name in record["names"] if not name.endswith(".cl")]
    support = reader.file(folder / record["support"]) if record.get("support") else None
    return Staged(
        [*generated, *(_compilable(file, folder) for file in kept)],
        options,
        support,
        record["places"],
    )


def _generate(
    view: SourceView,
    settings: Settings,
    folder: Path,
    script: Script | None,
) -> dict[str, Any]:
    from psyclone_opencl.driver.generation import generate

    options = load_options(settings)
    generation = generate(
        view,
        options,
        backend=settings.backend,
        distributed=settings.mpi,
        verify=settings.verify,
        profile=settings.profile,
        saved_fields=settings.fields,
        script=script,
        support_stem="psyclone_opencl",
    )
    contents = {folder / name: encode(text) for name, text in generation.files.items()}
    write_files(contents)
    for name in read_record(folder / "generated.json").get("names", ()):
        if name not in generation.files:
            (folder / name).unlink(missing_ok=True)
    return {
        "names": list(generation.files),
        "support": generation.support,
        "replaced": [str(path.resolve()) for path in generation.replaces],
        "digests": {str(p.absolute()): file_digest(p) for p in [*generation.inputs, *contents]},
        "diagnostics": list(map(asdict, generation.warnings)),
        "places": generation.places,
        "options": asdict(options),
    }


def _diagnostic(stored: dict[str, Any]) -> Diagnostic:
    location = stored["location"] and Location(**stored["location"])
    return Diagnostic(**{**stored, "location": location})


def _key(view: SourceView, settings: Settings) -> str:
    """A digest of everything that decides the generated text."""
    package = Path(__file__).parents[1]
    ours = [path for pattern in ("*.py", "*.[fF]90", "*.cl") for path in package.rglob(pattern)]
    return digest(
        [(str(file.path.resolve()), file.text) for file in view.files],
        (settings.backend, settings.mpi, settings.verify, settings.profile, view.sources.flags),
        settings.fields,
        sorted(settings.options.items()),
        _configuration_digest(settings),
        [metadata.version(name) for name in ("psyclone", "fparser")],
        [file_digest(path) for path in sorted(ours)],
    )


def _configuration_digest(settings: Settings) -> str | None:
    from psyclone_opencl.psyclone_api.configuration import default_config_file

    path = settings.config or default_config_file()
    return file_digest(path) if path else None


def _unchanged(digests: dict[str, str]) -> bool:
    return all(file_digest(Path(path)) == value for path, value in digests.items())


def _compilable(file: SourceFile, folder: Path) -> SourceFile:
    """Compilers do not know the suffix .x90, so such a file is compiled from a copy."""
    if file.path.suffix.lower() != ".x90":
        return file
    copy = folder / f"{file.path.stem}_x90.f90"
    write_files({copy: encode(file.text)})
    return SourceFile(copy, file.text)
