"""What the user asked for, apart from the program itself."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psyclone_opencl.errors import Diagnostic


@dataclass(frozen=True)
class Settings:
    """The command's flags. `options` holds only those of `options.SPECS` that were given."""

    search: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    config: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    backend: str = "opencl"
    verify: bool = False
    profile: bool = False
    #: Fields for the main program to save.
    fields: tuple[str, ...] = ()
    mpi: bool = False
    build_dir: Path | None = None
    dl_esm_inf: Path | None = None
    fortcl: Path | None = None
    compiler: str | None = None  # In place of FC.
    fflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()

    def flag_values(self, flag: str) -> list[str]:
        """What follows each `-I`, `-D` or the like in `fflags` and `ldflags`."""
        words = (*self.fflags, *self.ldflags)
        pairs = zip(words, (*words[1:], ""), strict=False)
        return [word[len(flag) :] or after for word, after in pairs if word.startswith(flag)]


class Progress:
    """Receives reports of progress. This base class drops them; the command's prints them."""

    def step(self, text: str, done: int = 0, total: int = 0) -> None:
        """Work has started or, with a total, moved on."""

    def message(self, text: str) -> None:
        """A warning of the translator or of the compiler, ready to print."""

    def warnings(self, items: Sequence[Diagnostic]) -> None:
        """The translator's warnings, which come before anything is compiled."""
        for item in items:
            self.message(item.render("warning"))

    def finish(self) -> None:
        """The build is over, and the program is about to use the terminal."""


class MessagePrinter(Progress):
    """Prints the warnings on stderr, and nothing else."""

    def message(self, text: str) -> None:
        print(text, file=sys.stderr)


SILENT, MESSAGES = Progress(), MessagePrinter()
