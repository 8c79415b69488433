"""`run`: from the main program's file to what the program printed."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psyclone_opencl.api.keywords import (
    BUILDING,
    PathName,
    checked_ranks,
    existing_file,
    listed,
    program_arguments,
    settings_of,
)
from psyclone_opencl.api.warning_filter import WarningFilter
from psyclone_opencl.errors import Diagnostic, Error
from psyclone_opencl.toolchain.build import build, launch
from psyclone_opencl.toolchain.saved_fields import read_fields
from psyclone_opencl.toolchain.settings import MESSAGES, Progress, Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LINES_OF_STDERR = 20


@dataclass(frozen=True)
class RunResult:
    """A run of a program. With `build_only`, the status is 0 and there is no output."""

    executable: Path
    warnings: tuple[Diagnostic, ...]
    #: The exit status, or minus the number of the signal that ended the program.
    status: int = 0
    stdout: str = ""
    stderr: str = ""
    #: The internal points of each field that was asked for, indexed [i, j] from 0.
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict, compare=False)


class ProgramFailed(Error):
    """The user's program ended with a status other than 0. `result` holds its output."""

    def __init__(self, result: RunResult) -> None:
        self.result = result
        last = result.stderr.splitlines()[-_LINES_OF_STDERR:]
        super().__init__("\n".join([f"the program ended with status {result.status}", *last]))


def run(
    program: PathName,
    arguments: Iterable[object] = (),
    *,
    fields: str | Iterable[str] = (),
    ranks: int | None = None,
    backend: str = "opencl",
    build_only: bool = False,
    cwd: PathName | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
    _progress: Progress = MESSAGES,
    **keywords: object,
) -> RunResult:
    """Generate, compile and run the program whose main file is `program`, and keep its output.

    It runs in the folder `cwd`, with the variables in `env` added, and reads the text `stdin`.
    With `check`, a status other than 0 raises ProgramFailed. The result holds the `fields` that are
    named, as they were after the main program's last statement that runs an invoke.

    This is `psyclone-opencl run`. Further keywords are those of `generate`, and `build_dir`,
    `ldflags`, `dl_esm_inf` and `fortcl`.
    """
    words = program_arguments(arguments)
    settings = settings_of(keywords, BUILDING, backend=backend, mpi=bool(checked_ranks(ranks)))
    settings = replace(settings, fields=listed("fields", fields))
    executable, warnings = built(program, settings, keywords, _progress)
    if build_only:
        return RunResult(executable, warnings)
    start = launch(executable, words, ranks)
    with tempfile.TemporaryDirectory(prefix="psyclone-opencl-run-") as folder:
        saved = Path(folder, "fields")
        done = subprocess.run(
            start.command,
            cwd=cwd,
            env={**start.environment, **(env or {}), "PSYCLONE_OPENCL_FIELDS": str(saved)},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        found = read_fields(saved, settings.fields) if settings.fields else {}
    result = RunResult(executable, warnings, done.returncode, done.stdout, done.stderr, found)
    if check and result.status:
        raise ProgramFailed(result)
    if check and found.keys() != set(settings.fields):
        raise Error("the program stopped before the end of its time loop, where 'fields' are taken")
    return result


def built(
    program: PathName, settings: Settings, keywords: Mapping[str, object], shown: Progress
) -> tuple[Path, tuple[Diagnostic, ...]]:
    """The executable, brought up to date, and the warnings about its source."""
    progress = WarningFilter(keywords, settings, shown, is_our_build=True)
    executable = build(existing_file("program", program), settings, progress)
    shown.finish()
    return executable, progress.kept
