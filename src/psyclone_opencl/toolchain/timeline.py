"""Reads the events that a profiled program recorded, adds them up, and makes a trace of them.

runtime/support/psyocl_profile.f90 describes the files.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from psyclone_opencl.files import MachineError

#: How the name of a reduction's buffer starts. The launch's label follows.
_TOTALS = "the totals of "


@dataclass(frozen=True)
class TimedEvent:
    """One launch, wait, transfer, exchange or build. The times are in seconds."""

    process: int
    kind: str
    name: str
    where: tuple[str, ...]
    count: int
    start: float
    seconds: float
    bytes: int


@dataclass(frozen=True)
class ProfileEntry:
    """The total of the events of one kind, name and place, over all ranks."""

    #: One of launch, wait, to-device, from-device, on-device, exchange and build.
    kind: str
    #: A launch's kernels, or what was moved, such as "field h".
    name: str
    #: The "file:line" of each kernel, or of the statement that caused a transfer, if known.
    where: tuple[str, ...]
    count: int
    seconds: float
    bytes: int


def read_events(folder: Path, places: Mapping[str, Sequence[str]]) -> Iterator[TimedEvent]:
    """`places` gives the source lines of each kernel's name, and of each site's number."""
    for process, path in enumerate(sorted(folder.iterdir()), 1):
        #: A field that the host changes is sent later, on behalf of the statement that changed it.
        changed_at: dict[str, str] = {}
        with path.open(errors="replace") as lines:
            for line in lines:
                if not line.endswith("\n"):
                    raise MachineError(f"the record of events in {folder} was cut short")
                kind, count, end, seconds, size, site, *words = line.split()
                name, duration = " ".join(words), float(seconds)
                if kind == "changed":
                    changed_at[name] = site
                    continue
                if kind == "to-device":
                    site = changed_at.pop(name, site)
                if kind == "from-device" and name.startswith(_TOTALS):
                    kind, name = "wait", name.removeprefix(_TOTALS)
                keys = name.split("+") if kind in ("launch", "wait") else [site] * (kind != "build")
                where = tuple(dict.fromkeys(x for key in keys for x in places.get(key, ())))
                start = float(end) - duration
                yield TimedEvent(process, kind, name, where, int(count), start, duration, int(size))


def totals(events: Iterable[TimedEvent]) -> list[ProfileEntry]:
    """The costliest comes first."""
    found: dict[tuple[str, str, tuple[str, ...]], ProfileEntry] = {}
    for event in events:
        key = event.kind, event.name, event.where
        old = found.get(key) or ProfileEntry(*key, 0, 0.0, 0)
        found[key] = replace(
            old,
            count=old.count + event.count,
            seconds=old.seconds + event.seconds,
            bytes=old.bytes + event.bytes,
        )
    return sorted(found.values(), key=lambda entry: -entry.seconds)


def chrome_trace(events: Sequence[TimedEvent]) -> dict[str, object]:
    """The events in Chrome's trace format, in microseconds, with a track for each kind."""
    origin = min((event.start for event in events), default=0.0)
    tracks = {kind: number for number, kind in enumerate(sorted({x.kind for x in events}), 1)}
    titles = [
        {"ph": "M", "name": "thread_name", "pid": pid, "tid": tracks[kind], "args": {"name": kind}}
        for pid, kind in sorted({(event.process, event.kind) for event in events})
    ]
    spans = [
        {
            "ph": "X",
            "name": event.name or event.kind,
            "cat": event.kind,
            "pid": event.process,
            "tid": tracks[event.kind],
            "ts": round(1e6 * (event.start - origin), 3),
            "dur": round(1e6 * event.seconds, 3),
            "args": {"bytes": event.bytes, "where": event.where},
        }
        for event in events
    ]
    return {"traceEvents": [*titles, *spans], "otherData": {"version": 1}}
