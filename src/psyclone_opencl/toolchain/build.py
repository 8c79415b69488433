"""From a main program to an executable, and the command line that runs it."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from psyclone_opencl.driver.reading import read_sources
from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.files import (
    digest,
    file_digest,
    locked,
    make_folder,
    read_record,
    write_files,
    write_record,
)
from psyclone_opencl.options import Options
from psyclone_opencl.source.bundled import BUNDLED, bundled_modules
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.text import shortened
from psyclone_opencl.toolchain.cache import cached_folder
from psyclone_opencl.toolchain.compile import BuildError, BuildStep, compile_steps, run_steps
from psyclone_opencl.toolchain.inputs import inputs_for_our_build
from psyclone_opencl.toolchain.libraries import (
    BuiltLibrary,
    bundled_library,
    given_libraries,
    module_files,
    runtime_switches,
    support_library,
)
from psyclone_opencl.toolchain.settings import SILENT, Progress, Settings
from psyclone_opencl.toolchain.stage import Script, stage
from psyclone_opencl.toolchain.tools import Compiler, find_compiler, launcher, opencl_link_flags

_MISSING_MODULE = re.compile(r"(?:open module file|Source file) .(\w+)\.mod")


@dataclass(frozen=True)
class CommandLine:
    """A command line, and the whole environment to run it in."""

    command: list[str]
    environment: dict[str, str]


@dataclass
class Linkage:
    """What a program is compiled and linked against."""

    libraries: list[BuiltLibrary] = field(default_factory=list)
    sources: list[SourceFile] = field(default_factory=list)  # Bundled files to compile with it.
    needs_opencl: bool = False


def build(
    program: Path, settings: Settings, progress: Progress = SILENT, script: Script | None = None
) -> Path:
    """Generate, compile and link what has changed, and return the executable.

    `script` transforms each PSy layer before it is translated or printed.
    """
    compiler = find_compiler(settings.compiler, settings.mpi)
    given = given_libraries(settings)
    built = {name for library in given.values() for name in library.modules}
    view = read_sources(inputs_for_our_build(program, settings, compiler, built))
    if settings.backend == "opencl" and not any(map(_may_use_device, view.files)):
        progress.warnings([_no_invoke(program)])
    name = _executable_name(program, settings)
    folder = settings.build_dir.absolute() if settings.build_dir else cached_folder("builds", name)
    with locked(folder):
        # The empty file keeps searches out of these two; `folder` may hold the user's sources.
        for part in ("generated", "objects"):
            make_folder(folder / part)
            write_files({folder / part / ".psyclone-opencl-build": b""})
        staged = stage(view, settings, folder / "generated", progress, script)
        try:
            executable = link(
                staged.files, name, settings, staged.options, folder, progress, staged.support
            )
        except BuildError as error:
            raise _explained(error, view.files, settings) from error
        if settings.profile:
            write_record(executable.with_suffix(".json"), {"places": staged.places})
        return executable


def source_places(executable: Path) -> Mapping[str, Sequence[str]]:
    """The source lines that the events of a program built for the profile refer to."""
    return read_record(executable.with_suffix(".json")).get("places", {})


def link(
    files: Sequence[SourceFile],
    name: str,
    settings: Settings,
    options: Options,
    folder: Path,
    progress: Progress = SILENT,
    support: SourceFile | None = None,
) -> Path:
    """Compile plain Fortran files, in any order, into an executable under `folder`.

    `support` is one of them that is compiled once for all programs, unless it uses a module that
    this program has replaced.
    """
    compiler = find_compiler(settings.compiler, settings.mpi)
    flags = compiler_flags(compiler, settings, options)
    linkage = find_linkage(files, compiler, settings, options, progress, folder)
    searched = [Path(value).absolute() for value in settings.flag_values("-I")]
    searched += [library.folder for library in linkage.libraries]
    modules = {key: path for place in searched[::-1] for key, path in module_files(place).items()}
    own = {
        name for file in [*files, *linkage.sources] if file is not support for name in file.modules
    }
    if support and own.isdisjoint(support.uses):
        library = support_library(support, compiler, flags, modules, progress, folder)
        files = [file for file in files if file is not support]
        linkage.libraries.insert(0, library)
        modules |= library.modules
    switches = runtime_switches(settings.mpi, options.precision) if linkage.sources else ()
    extra = [
        *(f"-I{path}" for path in searched),
        *(f"-D{d}" for d in (*settings.defines, *switches)),
    ]
    steps = compile_steps([*files, *linkage.sources], compiler, [*flags, *extra], modules)
    objects = [step.outputs[0] for step in steps]
    libraries = link_flags(linkage, compiler, settings)
    command = [*compiler.command, *flags, "-o", name, *objects, *libraries]
    steps.append(BuildStep("linked", command, [name], objects, _libraries_stamp(libraries)))
    make_folder(folder / "objects")
    run_steps(folder / "objects", steps, compiler, progress, modules)
    return folder / "objects" / name


def launch(
    executable: Path, arguments: Sequence[str] = (), ranks: int | None = None
) -> CommandLine:
    """How to run a built program: alone, or on `ranks` MPI ranks."""
    prefix, variables = launcher(ranks) if ranks else ([], {})
    return CommandLine([*prefix, str(executable), *arguments], {**os.environ, **variables})


def compiler_flags(compiler: Compiler, settings: Settings, options: Options) -> list[str]:
    """Our flags and then the user's, which win because they come last."""
    needed = compiler.needed_flags(strict=options.fp_mode == "strict")
    return ["-O2", *needed, *_anchored(settings.fflags)]


def find_linkage(
    files: Sequence[SourceFile],
    compiler: Compiler,
    settings: Settings,
    options: Options,
    progress: Progress,
    fallback: Path | None = None,
) -> Linkage:
    """Choose, and compile if need be, the libraries whose modules `files` use."""
    given = given_libraries(settings)
    defined = {name for file in files for name in file.modules}
    used = {name for file in files for name in file.uses} - defined
    elsewhere = {name for place in settings.flag_values("-I") for name in module_files(Path(place))}
    flags = compiler_flags(compiler, settings, options)
    switches = runtime_switches(settings.mpi, options.precision)
    linkage = Linkage(needs_opencl=any("clfortran" in file.uses for file in files))
    for name in BUNDLED:
        own = bundled_modules(name, switches)
        wanted = used & own.keys()
        linkage.needs_opencl |= name == "fortcl" and bool(wanted)
        if name in given:
            linkage.libraries += [given[name]] if used & given[name].modules.keys() else []
        elif wanted and defined & own.keys():
            # The rest of the library has to be compiled against the user's version of a module.
            linkage.sources += _closure(wanted, own, defined)
        elif wanted - elsewhere:
            library = bundled_library(name, compiler, flags, switches, progress, fallback)
            linkage.libraries.append(library)
    return linkage


def whole_linkage(
    compiler: Compiler, settings: Settings, options: Options, progress: Progress
) -> Linkage:
    """Every library that a program may use, for a build that is not ours."""
    given, is_opencl = given_libraries(settings), settings.backend == "opencl"
    flags = compiler_flags(compiler, settings, options)
    switches = runtime_switches(settings.mpi, options.precision)
    libraries = [
        given.get(name) or bundled_library(name, compiler, flags, switches, progress)
        for name in BUNDLED
        if is_opencl or name != "fortcl"
    ]
    return Linkage(libraries, needs_opencl=is_opencl)


def link_flags(linkage: Linkage, compiler: Compiler, settings: Settings) -> list[str]:
    archives = [path for library in linkage.libraries for path in library.archives]
    flags = [*map(str, archives), *_anchored(settings.ldflags)]
    flags += [f"-Wl,-rpath,{path.parent}" for path in archives if path.suffix == ".so"]
    if linkage.needs_opencl and not any(re.search("-lOpenCL|libOpenCL", flag) for flag in flags):
        flags += opencl_link_flags(compiler)
    return [*flags, "-pthread"] if linkage.needs_opencl else flags


def _may_use_device(file: SourceFile) -> bool:
    return file.has_invoke or not {"fortcl", "clfortran"}.isdisjoint(file.uses)


def _no_invoke(program: Path) -> Diagnostic:
    cause = f"{program} and its modules hold no `call invoke`, so nothing will use the device"
    remedy = "give the algorithm's source, not PSyclone's output; -d and -D may bring in the rest"
    return Diagnostic(None, cause, remedy, "no-invoke")


def _closure(
    wanted: Collection[str], own: Mapping[str, SourceFile], defined: Collection[str]
) -> list[SourceFile]:
    names = sorted(wanted)
    for name in names:
        names += [used for used in own[name].uses if used in own.keys() - {*defined, *names}]
    return list(dict.fromkeys(own[name] for name in names))


def _executable_name(program: Path, settings: Settings) -> str:
    """A name that differs with the settings, so that concurrent runs cannot swap executables."""
    stem = shortened(re.sub(r"\W", "_", program.stem, flags=re.A), 64)
    ordered = replace(settings, options=dict(sorted(settings.options.items())))
    return f"{stem}-{digest(str(program.resolve()), ordered, os.environ.get('FC'))[:10]}"


def _anchored(flags: Sequence[str]) -> list[str]:
    """Make relative paths absolute, because the compiler runs in the build folder."""
    anchored = []
    for before, flag in zip(("", *flags), flags, strict=False):
        if flag[:2] in ("-I", "-L") and flag[2:]:
            flag = flag[:2] + os.path.abspath(flag[2:])
        elif before in ("-I", "-L") or (not flag.startswith("-") and os.path.isfile(flag)):
            flag = os.path.abspath(flag)
        anchored.append(flag)
    return anchored


def _libraries_stamp(flags: Sequence[str]) -> str:
    """Changes when one of the archives or objects that `flags` name does."""
    linker = Settings(ldflags=tuple(flags))
    paths = [Path(flag) for flag in flags if flag.endswith((".a", ".o"))]
    for folder in linker.flag_values("-L"):
        paths += [Path(folder, f"lib{name}.a") for name in linker.flag_values("-l")]
    return digest(*map(file_digest, paths))


def _explained(error: BuildError, files: Sequence[SourceFile], settings: Settings) -> Exception:
    """Say what to do about the failures that a flag of ours cures."""
    missing = _MISSING_MODULE.search(str(error))
    name = missing[1] if missing else ""
    where = next(filter(None, (file.use_of(name) for file in files)), None)
    if where and not any(name in file.modules for file in files):
        remedy = "add the folder of its source with -d, or of its .mod file with --fflags=-IDIR"
        if name in ("mpi", "mpi_f08") and not settings.mpi:
            remedy = "run with -np N, which builds with MPI"
        return Refusal(Diagnostic(where, f"module '{name}' was not found", remedy))
    if not settings.mpi and re.search(r"undefined (reference|symbol).{1,8}mpi_", str(error), re.I):
        return BuildError(f"{error}\n  remedy: run with -np N, which builds with MPI")
    return error
