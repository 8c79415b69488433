"""Compiles and links incrementally, with ninja.

A step's command holds the digest of its source. So a file is compiled again when its content
changes, whatever its date says, and ninja never has to spell one of the user's paths.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from psyclone_opencl.files import (
    MachineError,
    digest,
    encode,
    file_digest,
    read_bytes,
    read_record,
    write_files,
    write_record,
)
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.outline import outline
from psyclone_opencl.source.reading import has_directives, read_text
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.toolchain.settings import Progress
from psyclone_opencl.toolchain.tools import Compiler

_STATUS = re.compile(r"@@ (\d+) (\d+) (.*)")


class BuildError(MachineError):
    """The compiler or the linker failed."""


@dataclass(frozen=True)
class BuildStep:
    """One command. Its outputs and inputs are plain names in the folder where it runs."""

    description: str
    command: Sequence[str]
    outputs: Sequence[str]
    inputs: Sequence[str] = ()
    stamp: str = ""  # Stands for the inputs that lie elsewhere.


def compile_steps(
    files: Sequence[SourceFile],
    compiler: Compiler,
    flags: Sequence[str],
    library_modules: Mapping[str, Path],
) -> list[BuildStep]:
    """A step for each file, with its object as the first output."""
    objects = dict(zip(files, _object_names(files), strict=True))
    provider = {name: f"{name}.mod" for file in files for name in file.modules}
    extended = {name: objects[file] for file in files for name in _parent_names(file)}
    steps = []
    for file, target in objects.items():
        source = file.path.absolute()
        outputs = [target, *(provider[name] for name in file.modules)]
        inputs = [provider[name] for name in file.uses if name in provider]
        inputs += [extended[up] for up in outline(file).submodules.values() if up in extended]
        outside = [library_modules[name] for name in file.uses if name in library_modules]
        stamp = digest(inputs, *map(file_digest, [source, *file.includes, *outside]))
        extra = [f"-I{path.absolute().parent}" for path in file.includes]
        is_fixed_form = CompilerFlags(tuple(flags)).is_fixed_form(source)
        extra += ["-cpp"] if has_directives(read_text(source), is_fixed_form) else []
        command = [*compiler.command, *flags, *extra, "-c", str(source), "-o", target]
        inputs = [name for name in inputs if name not in outputs]
        steps.append(BuildStep(f"compiled {source.name}", command, outputs, inputs, stamp))
    return steps


def run_steps(
    folder: Path,
    steps: Sequence[BuildStep],
    compiler: Compiler,
    progress: Progress,
    library_modules: Mapping[str, Path],
) -> None:
    """Bring the steps' outputs up to date. The caller holds the folder's lock."""
    outputs = [name for step in steps for name in step.outputs]
    # Compilers look in the working folder first, so these hide stale ones beside the sources.
    copies = {
        folder / f"{name}.mod": read_bytes(path) or b""
        for name, path in library_modules.items()
        if f"{name}.mod" not in outputs
    }
    _remove_untrusted(folder, outputs, copies)
    write_files({**copies, folder / "build.ninja": encode(_ninja_file(steps, compiler))})
    try:
        _run_ninja(folder, compiler, progress)
    finally:
        write_record(folder / "built.json", {name: file_digest(folder / name) for name in outputs})


def _object_names(files: Iterable[SourceFile]) -> list[str]:
    names: list[str] = []
    for file in files:
        stem = re.sub(r"\W", "_", file.path.stem, flags=re.A)
        taken = f"{stem}.o" in names
        names.append(f"{stem}-{digest(str(file.path))}.o" if taken else f"{stem}.o")
    return names


def _parent_names(file: SourceFile) -> list[str]:
    """What a submodule can name as its parent."""
    return [*file.modules, *outline(file).submodules]


def _remove_untrusted(folder: Path, outputs: Sequence[str], copies: Iterable[Path]) -> None:
    """Remove damaged outputs, and module files whose source has left the program."""
    built = read_record(folder / "built.json")
    for name in outputs:
        if built.get(name) != file_digest(folder / name):
            (folder / name).unlink(missing_ok=True)
    for path in set(folder.glob("*.mod")) - {*copies, *(folder / name for name in outputs)}:
        if "-" not in path.name:  # flang names a submodule's file ancestor-name.mod.
            path.unlink()


def _ninja_file(steps: Iterable[BuildStep], compiler: Compiler) -> str:
    lines = ["rule run", "  command = $words", "  description = $what", "  restat = 1"]
    for step in steps:
        words = f"{shlex.join(step.command)} # {digest(step.stamp, compiler)}"
        if re.search("[\r\n]", words):
            raise BuildError(f"a path or flag holds a line break; rename it: {words!r}")
        lines += [
            f"build {' '.join(map(_escaped, step.outputs))}: run "
            + " ".join(map(_escaped, step.inputs)),
            f"  words = {words.replace('$', '$$')}",
            f"  what = {step.description.replace('$', '$$')}",
        ]
    return "\n".join(lines) + "\n"


def _escaped(name: str) -> str:
    return re.sub(r"[$ :]", r"$\g<0>", name)


def _run_ninja(folder: Path, compiler: Compiler, progress: Progress) -> None:
    environment = {**os.environ, **compiler.environment, "NINJA_STATUS": "@@ %f %t "}
    environment.pop("MAKEFLAGS", None)
    said = []
    with subprocess.Popen(
        [_ninja_program()],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as ninja:
        for line in ninja.stdout or ():
            if status := _STATUS.match(line):
                progress.step(status[3], int(status[1]), int(status[2]))
            elif not line.startswith(("ninja: no work", "ninja: build stopped", "ninja: warning")):
                said.append(line)
    output = "".join(said).rstrip()
    if ninja.returncode:
        raise BuildError(f"the build in {folder} failed:\n{output}")
    if output:
        progress.message(output)


def _ninja_program() -> str:
    """The ninja package's program is not on PATH unless its environment is active."""
    try:
        from ninja import BIN_DIR as folder
    except ImportError:
        folder = None
    found = shutil.which("ninja", path=folder) or shutil.which("ninja")
    if found is None:
        raise MachineError("ninja is missing; install it (pip install ninja)")
    return found
