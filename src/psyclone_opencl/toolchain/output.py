"""The folder that `generate` fills: generated files, their manifest and a depfile."""

import difflib
import graphlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psyclone_opencl.errors import OptionError
from psyclone_opencl.files import MachineError, encode, locked, read_bytes, write_files
from psyclone_opencl.source.sources import SourceFile

if TYPE_CHECKING:
    from psyclone_opencl.driver.generation import GeneratedFiles

MANIFEST = "psyclone-opencl.json"
DEPFILE = "psyclone-opencl.d"
_MANIFEST_VERSION = 1


@dataclass(frozen=True)
class Output:
    """What a folder should hold after one generation."""

    folder: Path
    manifest: Path
    algorithms: Sequence[Path]
    inputs: Sequence[Path]
    generation: "GeneratedFiles"
    settings: Mapping[str, Any]

    def contents(self) -> dict[Path, bytes]:
        """The manifest comes last, so that it never lists a file that is not there yet."""
        files = {self.folder / name: encode(text) for name, text in self.generation.files.items()}
        return {**files, self.manifest: encode(json.dumps(self._described(), indent=2) + "\n")}

    def fortran(self) -> list[str]:
        """The names of the Fortran files, each after those that it uses."""
        return list(self._compile_order)

    @cached_property
    def _compile_order(self) -> list[str]:
        return _in_compile_order(self.generation.files)

    def kernels(self) -> list[str]:
        return sorted(name for name in self.generation.files if name.endswith(".cl"))

    def depfile(self, stamp: Path | None) -> bytes:
        """Make's syntax. Each input gets an empty rule, so that deleting one is not an error."""
        targets = " ".join(map(_for_make, [stamp] if stamp else self.contents()))
        inputs = list(map(_for_make, self.inputs))
        rule = " \\\n  ".join([f"{targets}:", *inputs])
        return encode("\n".join([rule, "", *(f"{name}:" for name in inputs), ""]))

    def write(self, extra: Mapping[Path, bytes]) -> list[Path]:
        """Bring the folder up to date, with `extra` files too. Return those that changed."""
        contents = {**extra, **self.contents()}
        if clash := {path.resolve() for path in contents} & {p.resolve() for p in self.inputs}:
            raise OptionError(f"the output would replace the source {min(clash)}; change -o")
        if not self.folder.absolute().parent.is_dir():
            raise MachineError(f"cannot create {self.folder}: its parent folder does not exist")
        with locked(self.folder):
            obsolete = self._obsolete()
            changed = write_files(contents)
            for path in obsolete:
                path.unlink()
        return changed

    def differences(self) -> Iterator[bytes]:
        """A unified diff from what the folder holds to what it should."""
        for path, wanted in {**self.contents(), **dict.fromkeys(self._obsolete(), b"")}.items():
            name, present = os.fsencode(path), read_bytes(path) or b""
            lines = present.splitlines(keepends=True), wanted.splitlines(keepends=True)
            yield from difflib.diff_bytes(
                difflib.unified_diff, *lines, name, name + b" (generated)"
            )

    def _described(self) -> dict[str, Any]:
        files, replaces = self.generation.files, self.generation.replaces
        return {
            "version": _MANIFEST_VERSION,
            "settings": dict(self.settings),
            "algorithms": list(map(self._relative, self.algorithms)),
            "inputs": sorted(map(self._relative, self.inputs)),
            "fortran": self.fortran(),
            "kernels": self.kernels(),
            "replaces": dict(sorted((self._relative(p), name) for p, name in replaces.items())),
            "sha256": {n: hashlib.sha256(encode(files[n])).hexdigest() for n in sorted(files)},
        }

    def _relative(self, path: Path) -> str:
        """So that a committed folder is up to date in any checkout."""
        return os.path.relpath(path.resolve(), self.folder.resolve())

    def _obsolete(self) -> list[Path]:
        """What an earlier generation from the same algorithms wrote, and this one does not."""
        try:
            earlier = json.loads(read_bytes(self.manifest) or b"")
            related = set(earlier["algorithms"]) & set(map(self._relative, self.algorithms))
            names = [Path(name).name for name in earlier["sha256"]] if related else []
        except (ValueError, KeyError, TypeError):
            return []
        paths = [self.folder / name for name in names if name not in self.generation.files]
        return [path for path in paths if path.is_file()]


def _in_compile_order(texts: Mapping[str, str]) -> list[str]:
    files = {n: SourceFile(Path(n), texts[n]) for n in sorted(texts) if not n.endswith(".cl")}
    home = {module: name for name, file in files.items() for module in file.modules}
    needs = {n: [home[m] for m in f.uses if home.get(m, n) != n] for n, f in files.items()}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError:
        return list(files)  # The compiler will name the modules that use each other.


def _for_make(path: Path) -> str:
    return re.sub(r"[ #:]", r"\\\g<0>", str(path)).replace("$", "$$")
