"""Runs a program that was built to compare OpenCL with Fortran, and reads what it found.

runtime/support/psyocl_verify.f90 describes each rank's files of the comparison. The check of
transfers, psyocl_shadows.f90, has these, of one item a line:

    only      given: the only fields to poison; all of them if the file is absent
    ignored   given: the checks at which the program raises the invalid flag by itself
    last      given: the check after which to stop
    poisoned  the fields that have been poisoned
    flagged   the checks that found the invalid flag raised
    suspect   the first of those, or of the checks that saw poison, since anything was poisoned
    missed    the message about a host write that the device would not see
"""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from psyclone_opencl.files import read_bytes
from psyclone_opencl.toolchain.build import launch

#: A launcher's status is this plus the number of the signal that ended a rank.
_KILLED = 128


@dataclass(frozen=True)
class Comparison:
    """The worst point of one field after one kernel, or the first past the tolerance."""

    failed: bool
    invoke: str
    kernel: str
    field: str
    call: int
    i: int
    j: int
    fortran: float
    device: float
    error: float
    #: On several ranks, the one whose point (i, j) is, counted from 1.
    rank: int | None = None


@dataclass(frozen=True)
class NonFinite:
    """A field in which plain Fortran has NaN or infinity, and where that was first seen."""

    invoke: str
    kernel: str
    field: str
    call: int
    i: int
    j: int
    value: float
    #: The most such points that the field had at once, on any one rank.
    points: int
    rank: int | None = None


@dataclass(frozen=True)
class Verification:
    status: int
    comparisons: list[Comparison]
    #: Both arrays of the worst comparison, for `picture`.
    points: bytes
    #: Describes a host write that the device would not have seen.
    missed_write: str = ""
    #: Host code read stale data of this field, or of one of these. Each is like "field h".
    stale_reads: tuple[str, ...] = ()
    #: Stretches of host code in which the program's own invalid operations could hide such a read.
    unchecked: int = 0
    non_finite: tuple[NonFinite, ...] = ()

    @property
    def difference(self) -> Comparison | None:
        failures = (item for item in self.comparisons if item.failed)
        return min(failures, key=lambda item: item.call, default=None)

    def worst_by_field(self) -> list[Comparison]:
        worst: dict[tuple[str, str], Comparison] = {}
        for item in self.comparisons:
            key = item.invoke, item.field
            worst[key] = max(worst.get(key, item), item, key=lambda x: x.error)
        return list(worst.values())


@dataclass(frozen=True)
class _Run:
    found: Verification
    poisoned: list[str]
    flagged: list[str]
    #: Where poison may have been read: a check's number, or the signal that ended the program.
    suspect: str


def verify_program(
    executable: Path,
    arguments: Sequence[str],
    rtol: float | None,
    cwd: Path | None = None,
    ranks: int | None = None,
) -> Verification:
    """`rtol` None compares bits. The program's own output goes to stderr.

    The invalid flag does not say what raised it. So a program that may have read stale data is
    run again: without poison, to learn where it raises the flag anyway, and then with fewer and
    fewer fields poisoned.
    """
    run = partial(_run, executable, arguments, rtol, cwd, ranks)
    first = run(silent=False)
    if not first.suspect:
        return first.found
    control = run(only=[])
    if control.found.status < 0:
        return control.found
    run = partial(run, ignored=control.flagged)
    second = run(silent=first.suspect not in control.flagged)
    if second.suspect:
        return replace(second.found, stale_reads=_culprits(run, second))
    found = second.found
    if found.status and not (found.difference or found.missed_write or control.flagged):
        # The run cannot be repeated, perhaps because it has used up its input.
        return replace(first.found, stale_reads=tuple(first.poisoned))
    return replace(found, unchecked=len(control.flagged))


def _culprits(run: Callable[..., _Run], suspected: _Run) -> tuple[str, ...]:
    """Halve the poisoned fields for as long as one half raises the same suspicion."""
    fields, place = suspected.poisoned, suspected.suspect
    while len(fields) > 1:
        halves = fields[: len(fields) // 2], fields[len(fields) // 2 :]
        guilty = next((x for x in halves if run(only=x, last=[place]).suspect == place), None)
        if guilty is None:
            break
        fields = guilty
    return tuple(fields)


def _run(
    executable: Path,
    arguments: Sequence[str],
    rtol: float | None,
    cwd: Path | None,
    ranks: int | None,
    silent: bool = True,
    **given: list[str],
) -> _Run:
    start = launch(executable, arguments, ranks)
    output = subprocess.DEVNULL if silent else 2
    given["tolerance"] = [repr(-1.0 if rtol is None else rtol)]
    with tempfile.TemporaryDirectory(prefix="psyclone-opencl-verify-") as name:
        folders = [Path(name, str(rank + 1)) for rank in range(ranks or 1)]
        for folder in folders:
            folder.mkdir()
            for file, items in given.items():
                (folder / file).write_text("".join(f"{item}\n" for item in items))
        environment = {**start.environment, "PSYCLONE_OPENCL_VERIFY": name}
        sys.stderr.flush()
        status = subprocess.call(
            start.command, cwd=cwd, env=environment, stdout=output, stderr=output
        )
        return _findings(folders, _KILLED - status if ranks and status > _KILLED else status)


def _findings(folders: Sequence[Path], status: int) -> _Run:
    """What the ranks have written, put together."""

    def by_rank(file: str) -> Iterator[tuple[str, int | None]]:
        for rank, folder in enumerate(folders, 1):
            text = (read_bytes(folder / file) or b"").decode(errors="replace")
            # A rank that another one has stopped may leave half a line.
            yield from ((line, rank if folders[1:] else None) for line in text.split("\n")[:-1])

    def lines(file: str) -> list[str]:
        return list(dict.fromkeys(line for line, _ in by_rank(file)))

    missed = (line + f" (on rank {rank})" * bool(rank) for line, rank in by_rank("missed"))
    found = Verification(
        status,
        [_comparison(*each) for each in by_rank("report")],
        points=b"",
        missed_write=next(missed, ""),
        non_finite=_first_of_each_field([_non_finite(*each) for each in by_rank("non-finite")]),
    )
    if shown := found.difference or max(found.comparisons, key=lambda x: x.error, default=None):
        found = replace(found, points=read_bytes(folders[(shown.rank or 1) - 1] / "points") or b"")
    killed = [f"signal {-status}"] if status < 0 and lines("poisoned") else []
    suspects = [] if found.difference else [*sorted(lines("suspect"), key=int), *killed]
    return _Run(found, lines("poisoned"), lines("flagged"), next(iter(suspects), ""))


def _comparison(line: str, rank: int | None) -> Comparison:
    failed, invoke, kernel, field, call, i, j, fortran, device, error = line.split()
    numbers = int(call), int(i), int(j), float(fortran), float(device), float(error)
    return Comparison(failed == "T", invoke, kernel, field, *numbers, rank)


def _non_finite(line: str, rank: int | None) -> NonFinite:
    invoke, kernel, field, call, i, j, points, value = line.split()
    numbers = int(call), int(i), int(j), float(value), int(points)
    return NonFinite(invoke, kernel, field, *numbers, rank)


def _first_of_each_field(items: list[NonFinite]) -> tuple[NonFinite, ...]:
    found: dict[tuple[str, str], NonFinite] = {}
    for item in items:
        known = found.get((item.invoke, item.field), item)
        first = min(known, item, key=lambda each: each.call)
        found[item.invoke, item.field] = replace(first, points=max(known.points, item.points))
    return tuple(found.values())


def picture(verification: Verification, file_type: str) -> bytes:
    """The worst field as Fortran and OpenCL have it, and their difference."""
    import numpy
    from matplotlib.figure import Figure

    points = verification.points
    nx, ny = map(int, numpy.frombuffer(points, numpy.int32, 2, offset=8))
    fortran, device = numpy.frombuffer(points, numpy.float64, 2 * nx * ny, 16).reshape(2, ny, nx)
    title = points[16 + 16 * nx * ny :].partition(b"\n")[0].decode()
    with numpy.errstate(invalid="ignore", over="ignore"):
        difference = numpy.ma.masked_invalid(device - fortran)
    limit = float(abs(difference).filled(0).max()) or 1.0
    panels = {
        "Fortran": (fortran, {}),
        "OpenCL": (device, {}),
        "OpenCL minus Fortran": (difference, {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}),
    }
    figure = Figure(figsize=(13, 4), layout="constrained")
    figure.suptitle(title.replace(" ", ": field ", 1), parse_math=False)
    for axes, (name, (values, style)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        extent = (0.5, nx + 0.5, 0.5, ny + 0.5)
        figure.colorbar(axes.imshow(values, origin="lower", extent=extent, aspect="auto", **style))
        axes.set(title=name, xlabel="i", ylabel="j")
        if first := verification.difference:
            axes.plot(first.i, first.j, "o", markersize=12, color="black", fillstyle="none")
    output = io.BytesIO()
    figure.savefig(output, format=file_type)
    return output.getvalue()
