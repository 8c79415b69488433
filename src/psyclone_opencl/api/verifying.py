"""`verify`: compares OpenCL with Fortran, and puts what was found into words."""

from collections.abc import Iterable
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
from psyclone_opencl.errors import Diagnostic, Error, OptionError
from psyclone_opencl.files import write_files
from psyclone_opencl.toolchain.settings import MESSAGES, Progress
from psyclone_opencl.toolchain.stage import load_options
from psyclone_opencl.toolchain.verification import (
    Comparison,
    NonFinite,
    Verification,
    picture,
    verify_program,
)

DOUBLE_RTOL, SINGLE_RTOL = 1e-11, 1e-4
_PICTURES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class VerifyResult:
    """What `verify` found. It is true if `passed`, and prints as the command's report."""

    #: The error that was allowed; None if bits were compared.
    rtol: float | None
    #: The first point past the tolerance.
    difference: Comparison | None
    #: Describes host code that read or wrote a field without the transfer that it needs.
    missing_transfer: str
    #: The largest error of each field in each invoke.
    errors: tuple[Comparison, ...]
    #: The fields in which plain Fortran has NaN or infinity, in the order in which they arose.
    non_finite: tuple[NonFinite, ...]
    #: Stretches of host code in which the program's own invalid operations could hide a stale read.
    unchecked: int
    warnings: tuple[Diagnostic, ...]

    @property
    def passed(self) -> bool:
        return not (self.difference or self.missing_transfer)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        wanted = "bit for bit" if self.rtol is None else f"within {self.rtol:g}"
        notes = list(map(_non_finite_note, self.non_finite))
        if self.difference:
            heading = f"OpenCL does not match Fortran {wanted}. The first difference:"
            return "\n".join([heading, _described(self.difference), *notes])
        if self.missing_transfer:
            return f"A transfer is missing: {self.missing_transfer}."
        if self.unchecked:
            notes.append(
                f"The host code has invalid operations of its own at {self.unchecked} places "
                "between invokes, where a read of stale data could go unnoticed."
            )
        caveat = ", but some of Fortran's own values are NaN or infinite" * bool(self.non_finite)
        verdict = f"OpenCL matches Fortran {wanted}{caveat}."
        return "\n".join([*map(_largest_error, self.errors), *notes, verdict])


def verify(
    program: PathName,
    arguments: Iterable[object] = (),
    *,
    ranks: int | None = None,
    rtol: float | None = None,
    bitwise: bool = False,
    plot: PathName | None = None,
    cwd: PathName | None = None,
    _progress: Progress = MESSAGES,
    **keywords: object,
) -> VerifyResult:
    """Run the program with every kernel on both the device and the host, and compare all points.

    A difference is a result, not an exception. The program's own output goes to stderr.

    This is `psyclone-opencl verify`. Further keywords are those of `run`.
    """
    if bitwise and rtol is not None:
        raise OptionError("give --rtol or --bitwise, not both")
    if rtol is not None and not (isinstance(rtol, int | float) and rtol >= 0):
        raise OptionError(f"'rtol' should be a number that is not negative, not {rtol!r}")
    if plot and Path(plot).suffix.lower() not in _PICTURES:
        raise OptionError(f"--plot takes a file that ends in {', '.join(_PICTURES)}")
    if bitwise:
        keywords["fp_mode"] = keywords.get("fp_mode") or "strict"
    words = program_arguments(arguments)
    settings = replace(settings_of(keywords, BUILDING, mpi=bool(checked_ranks(ranks))), verify=True)
    if rtol is None and not bitwise:
        rtol = SINGLE_RTOL if load_options(settings).precision == "single" else DOUBLE_RTOL
    executable, warnings = built(program, settings, keywords, _progress)
    found = verify_program(executable, words, rtol, Path(cwd) if cwd else None, ranks)
    if plot and found.points:
        write_files({Path(plot): picture(found, Path(plot).suffix[1:].lower())})
    result = VerifyResult(
        rtol=rtol,
        difference=found.difference,
        missing_transfer=_missing_transfer(found),
        errors=tuple(found.worst_by_field()),
        non_finite=found.non_finite,
        unchecked=found.unchecked,
        warnings=warnings,
    )
    if result.passed and found.status:
        ended = f"the program ended with status {found.status} before any difference was found"
        raise Error("\n".join([ended, *map(_non_finite_note, found.non_finite)]))
    if result.passed and not found.comparisons:
        raise Error("nothing was compared: the program ran no kernel on the device")
    return result


def _largest_error(item: Comparison) -> str:
    # A reduction's result has no point.
    kind, point = ("field", f", point ({item.i}, {item.j})") if item.i else ("total", "")
    where = f" (call {item.call}, kernel {item.kernel}{point}{_on(item.rank)})"
    text = f"{item.invoke}: {kind} {item.field}: largest error {item.error:.3g}"
    return text + where * bool(item.error)


def _non_finite_note(item: NonFinite) -> str:
    return (
        f"{item.invoke}: field {item.field}: Fortran's own values are NaN or infinite at up to "
        f"{item.points} points (first {item.value} in call {item.call}, kernel {item.kernel}, "
        f"point ({item.i}, {item.j}){_on(item.rank)})"
    )


def _on(rank: int | None) -> str:
    return f" on rank {rank}" * bool(rank)


def _missing_transfer(found: Verification) -> str:
    if not found.stale_reads:
        return found.missed_write
    return (
        f"the host read {' or '.join(found.stale_reads)} while the device had newer values; "
        "call get_data or read_from_device first, or generate with sync=auto"
    )


def _described(item: Comparison) -> str:
    rows = {
        "invoke": item.invoke,
        "call": item.call,
        "kernel": item.kernel,
        "field": item.field,
        **({"rank": item.rank} if item.rank else {}),
        **({"point": f"({item.i}, {item.j})"} if item.i else {}),
        "Fortran": repr(item.fortran),
        "OpenCL": repr(item.device),
        "error": f"{item.error:.3g}",
    }
    return "\n".join(f"  {name:8}{value}" for name, value in rows.items())
