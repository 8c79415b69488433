"""`profile`: runs a program, and says where its time went."""

import heapq
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from psyclone_opencl.api.keywords import (
    BUILDING,
    PathName,
    checked_ranks,
    program_arguments,
    settings_of,
)
from psyclone_opencl.api.running import built
from psyclone_opencl.errors import Diagnostic, Error
from psyclone_opencl.files import MachineError, encode, write_files
from psyclone_opencl.toolchain.build import launch, source_places
from psyclone_opencl.toolchain.copy_speed import copy_speed
from psyclone_opencl.toolchain.settings import MESSAGES, Progress
from psyclone_opencl.toolchain.timeline import (
    ProfileEntry,
    TimedEvent,
    chrome_trace,
    read_events,
    totals,
)

#: Trace viewers cannot load many more.
_LONGEST_TRACE = 200_000


@dataclass(frozen=True)
class ProfileResult:
    """Where a program's time went."""

    device: str
    #: Whether the device works in the host's arrays, so that fields need no transfers.
    shares_memory: bool
    ranks: int
    #: From the program's start to its end.
    seconds: float
    #: The bytes that a copy on the device reads and writes in a second, if that could be measured.
    copy_speed: float | None
    #: The costliest comes first.
    entries: tuple[ProfileEntry, ...]
    warnings: tuple[Diagnostic, ...]


def profile(
    program: PathName,
    arguments: Iterable[object] = (),
    *,
    ranks: int | None = None,
    trace: PathName | None = None,
    cwd: PathName | None = None,
    _progress: Progress = MESSAGES,
    **keywords: object,
) -> ProfileResult:
    """Run the program, timing each launch and transfer. `trace` is a timeline to write.

    The program's own output goes to stderr.

    This is `psyclone-opencl profile`. Further keywords are those of `run`.
    """
    words = program_arguments(arguments)
    settings = replace(
        settings_of(keywords, BUILDING, mpi=bool(checked_ranks(ranks))), profile=True
    )
    if trace and not Path(trace).absolute().parent.is_dir():
        raise MachineError(f"cannot write {trace}: its folder does not exist")
    executable, warnings = built(program, settings, keywords, _progress)
    places, start = source_places(executable), launch(executable, words, ranks)
    with tempfile.TemporaryDirectory(prefix="psyclone-opencl-profile-") as folder:
        switches = {"PSYCLONE_OPENCL_PROFILE": "1", "PSYCLONE_OPENCL_EVENTS": folder}
        sys.stderr.flush()
        began = time.perf_counter()
        status = subprocess.call(start.command, cwd=cwd, env=start.environment | switches, stdout=2)
        seconds = time.perf_counter() - began
        if status:
            raise Error(f"the program ended with status {status}, so its profile is incomplete")
        devices: list[TimedEvent] = []

        def costs() -> Iterator[TimedEvent]:
            for event in read_events(Path(folder), places):
                if event.kind == "device":
                    devices.append(event)
                else:
                    yield event

        entries = tuple(totals(costs()))
        if not devices:
            raise Error("there is nothing to profile: the program did not use the device")
        if trace:
            first = heapq.nsmallest(_LONGEST_TRACE, costs(), key=lambda event: event.start)
            write_files({Path(trace): encode(json.dumps(chrome_trace(first)) + "\n")})
    name, shares_memory = devices[0].name, bool(devices[0].count)
    return ProfileResult(
        name, shares_memory, ranks or 1, seconds, copy_speed(name), entries, warnings
    )
