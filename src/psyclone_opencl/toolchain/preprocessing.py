"""Has the user's compiler preprocess the source, so that we read the same lines as it does."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.files import MachineError, encode
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.reading import read_text
from psyclone_opencl.toolchain.tools import Compiler

#: Flags that would make the preprocessor write files, or leave out its line markers.
_UNWANTED = re.compile(r"-(P|M|MM|MD|MMD|MP|save-temps.*|d[MDNI]|nocpp)")
_UNWANTED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
_PLACE = re.compile(r"^(.+?):(\d+):(?:\d+:)?", re.M)
_CAUSE = re.compile(r"[Ee]rror: (.*)")


@dataclass(frozen=True)
class CompilersPreprocessor:
    """A `source.sources.Preprocessor` that runs `FC -E`."""

    compiler: Compiler
    flags: CompilerFlags

    def __call__(self, path: Path, folders: Sequence[Path]) -> str:
        if path.suffix.lower() != ".x90":
            return self._run(path, path, folders)
        with tempfile.TemporaryDirectory() as folder:  # Compilers do not know that suffix.
            copy = Path(folder, f"{path.stem}.F90")
            copy.write_bytes(encode(read_text(path)))
            return self._run(path, copy, [path.parent, *folders])

    def _run(self, path: Path, given: Path, folders: Sequence[Path]) -> str:
        words = self.flags.words
        flags = [
            word
            for before, word in zip(("", *words), words, strict=False)
            if not _UNWANTED.fullmatch(word) and {before, word}.isdisjoint(_UNWANTED_WITH_VALUE)
        ]
        flags += ["-cpp"] if self.compiler.is_gnu or self.compiler.is_flang else []
        name = f"./{given}" if str(given).startswith(("-", "@")) else str(given)
        command = [*self.compiler.command, *flags, *(f"-I{x}" for x in folders), "-E", name]
        environment = {**os.environ, **self.compiler.environment, "LC_ALL": "C"}
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, check=False
            )
        except OSError as error:
            raise MachineError(f"cannot run {command[0]}: {error.strerror}") from error
        if done.returncode:
            raise _refusal(path, os.fsdecode(done.stderr).replace(name, str(path)))
        return done.stdout.decode("utf-8", "surrogateescape")


def _refusal(path: Path, said: str) -> Refusal:
    """Compilers give the place of an error before its cause, on the same line or an earlier one."""
    cause = _CAUSE.search(said)
    places = _PLACE.findall(said[: cause.start()]) if cause else []
    where = Location(places[-1][0], int(places[-1][1])) if places else Location(str(path), 1)
    remedy = "check -D and --fflags, and that included files are in a folder given with -d"
    text = cause[1] if cause else said.strip()
    return Refusal(Diagnostic(where, f"preprocessing failed: {text}", remedy))
