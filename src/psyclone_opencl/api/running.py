"""`run`: from the main program's file to what the program printed."""

import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from psyclone_opencl.api.keywords import (
    BUILDING,
    PathName,
    checked_ranks,
    existing_file,
    program_arguments,
    settings_of,
)
from psyclone_opencl.api.warning_filter import WarningFilter
from psyclone_opencl.errors import Diagnostic, Error
from psyclone_opencl.toolchain.build import build, launch
from psyclone_opencl.toolchain.settings import MESSAGES, Progress, Settings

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
    With `check`, a status other than 0 raises ProgramFailed.

    This is `psyclone-opencl run`. Further keywords are those of `generate`, and `build_dir`,
    `ldflags`, `dl_esm_inf` and `fortcl`.
    """
    words = program_arguments(arguments)
    settings = settings_of(keywords, BUILDING, backend=backend, mpi=bool(checked_ranks(ranks)))
    executable, warnings = built(program, settings, keywords, _progress)
    if build_only:
        return RunResult(executable, warnings)
    start = launch(executable, words, ranks)
    done = subprocess.run(
        start.command,
        cwd=cwd,
        env={**start.environment, **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    result = RunResult(executable, warnings, done.returncode, done.stdout, done.stderr)
    if check and result.status:
        raise ProgramFailed(result)
    return result


def built(
    program: PathName, settings: Settings, keywords: Mapping[str, object], shown: Progress
) -> tuple[Path, tuple[Diagnostic, ...]]:
    """The executable, brought up to date, and the warnings about its source."""
    progress = WarningFilter(keywords, settings, shown, is_our_build=True)
    executable = build(existing_file("program", program), settings, progress)
    shown.finish()
    return executable, progress.kept
