"""dl_esm_inf, FortCL and dl_timer: the bundled ones, compiled on demand, or the user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from psyclone_opencl.files import (
    MachineError,
    digest,
    encode,
    file_digest,
    locked,
    make_folder,
    read_bytes,
    write_files,
)
from psyclone_opencl.source.bundled import bundled_modules
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.toolchain.cache import cached_folder
from psyclone_opencl.toolchain.compile import BuildStep, compile_steps, run_steps
from psyclone_opencl.toolchain.settings import Progress, Settings
from psyclone_opencl.toolchain.tools import Compiler, find_archiver

_ARCHIVE_PATTERNS = ("*.a", "*.so")


@dataclass(frozen=True)
class BuiltLibrary:
    """A folder of module files, and the archives that go with them."""

    folder: Path
    archives: tuple[Path, ...]

    @property
    def modules(self) -> dict[str, Path]:
        return module_files(self.folder)


def module_files(folder: Path) -> dict[str, Path]:
    return {path.stem.lower(): path for path in sorted(folder.glob("*.mod"))}


def given_libraries(settings: Settings) -> dict[str, BuiltLibrary]:
    """The libraries that the user has built, by the name of the bundled one that each replaces."""
    given = {}
    if settings.dl_esm_inf:
        library = _built_library(settings.dl_esm_inf, "--dl-esm-inf", "field_mod")
        given["dl_esm_inf"] = _with_mpi_as_asked(library, settings.mpi)
    if settings.fortcl:
        given["fortcl"] = _built_library(settings.fortcl, "--fortcl", "fortcl")
    return given


def _built_library(folder: Path, flag: str, module: str) -> BuiltLibrary:
    """The library that the user built in `folder`, or installed with that prefix."""
    folder = folder.absolute()
    places = (folder, folder / "include", folder / "src", folder / "finite_difference" / "src")
    home = next((place for place in places if module in module_files(place)), None)
    if home is None:
        raise MachineError(f"{flag}: {folder} holds no {module}.mod; build the library first")
    for place in (home, folder, folder / "lib"):
        for pattern in _ARCHIVE_PATTERNS:
            if archives := sorted(place.glob(pattern)):
                return BuiltLibrary(home, tuple(archives))
    raise MachineError(f"{flag}: {folder} holds no archive (*.a); build the library first")


def _with_mpi_as_asked(library: BuiltLibrary, mpi: bool) -> BuiltLibrary:
    """Keep dl_esm_inf's serial or MPI archive. Their names do not tell them apart."""
    suited = [path for path in library.archives if _calls_mpi(path) == mpi]
    if mpi and not suited:
        raise MachineError(f"the dl_esm_inf in {library.folder} was built without MPI; drop -np")
    return BuiltLibrary(library.folder, tuple(suited or library.archives))


def _calls_mpi(archive: Path) -> bool:
    return b"mpi_init" in (read_bytes(archive) or b"").lower()


def runtime_switches(mpi: bool, precision: str | None) -> tuple[str, ...]:
    """The macros that choose a variant of the bundled sources."""
    chosen = {"MPI": mpi, "SINGLE": precision == "single"}
    return tuple(f"PSYCLONE_OPENCL_{name}" for name, is_on in chosen.items() if is_on)


def bundled_library(
    name: str,
    compiler: Compiler,
    flags: Sequence[str],
    switches: tuple[str, ...],
    progress: Progress,
    fallback: Path | None = None,
) -> BuiltLibrary:
    """Compile a bundled library, once for each compiler, set of flags and variant."""
    files = list(bundled_modules(name, switches).values())
    flags = ["-fPIC", *flags]  # So that it can go into a shared library.
    key = digest(compiler, flags, switches, [(str(file.path), file.text) for file in files])
    folder = cached_folder("runtime", f"{name}-{key}", fallback)
    steps = compile_steps(files, compiler, [*flags, *(f"-D{item}" for item in switches)], {})
    archive, objects = f"lib{name}.a", [step.outputs[0] for step in steps]
    command = [find_archiver(), "rcs", archive, *objects]
    with locked(folder):
        last = BuildStep(f"archived {archive}", command, [archive], objects)
        run_steps(folder, [*steps, last], compiler, progress, {})
    return BuiltLibrary(folder, (folder / archive,))


def support_library(
    support: SourceFile,
    compiler: Compiler,
    flags: Sequence[str],
    modules: Mapping[str, Path],
    progress: Progress,
    fallback: Path,
) -> BuiltLibrary:
    """Compile the support code, once for each compiler, set of flags and set of `modules`."""
    used = [file_digest(modules[name]) for name in support.uses if name in modules]
    searched = sorted({f"-I{modules[name].parent}" for name in support.uses if name in modules})
    key = digest(compiler, flags, used, searched, support.text)
    folder = cached_folder("runtime", f"support-{key}", fallback)
    copy = SourceFile(folder / "generated" / support.path.name, support.text)
    with locked(folder):
        make_folder(copy.path.parent)
        write_files({copy.path: encode(copy.text)})
        [step] = compile_steps([copy], compiler, [*flags, *searched], modules)
        run_steps(folder, [step], compiler, progress, {})
    return BuiltLibrary(folder, (folder / step.outputs[0],))
