"""The ways in which translation stops, and the limits that keep it quick."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from psyclone_opencl.errors import Diagnostic, Location

NESTING_DEPTH = 64  # Constructs inside one another, after inlining.
CALL_DEPTH = 100
PRIVATE_BYTES = 64 * 1024  # The local arrays of one point, those of called procedures included.
PASSED_BYTES = 4096  # A larger array is kept out of functions, so that it can go to device memory.
WORK_BYTES = 2**27  # One local array of one point.
CONSTANT_ELEMENTS = 65_536  # One array constructor or constant array.
CONSTANT_BYTES = 64_000  # Those of one OpenCL file. A device need have only 64 KiB for them.
INLINED_STATEMENTS = 20_000  # What inlining may add to one kernel or function.

REDUCE_INSTEAD = "write to a field, and reduce that with sum or maxval after the invoke"


class Unsupported(Exception):
    """A statement cannot be translated. The statements after it are still examined."""

    def __init__(self, cause: str, remedy: str = "", location: Location | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy or "write it another way"
        self.location = location


class OverLimit(Unsupported):
    """A limit is passed, or all else fails, so nothing more of the kernel is examined."""


class Invalid(Unsupported):
    """Source that a Fortran compiler would reject as well."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "correct the source")


class NotConstant(Unsupported):
    """Something that should be known before the run is not."""


class NeedsHost(Unsupported):
    """A statement that the host can run for the points that reach it, if they are few."""

    def __init__(self, cause: str, remedy: str, stops: bool) -> None:
        super().__init__(cause, remedy)
        self.stops = stops  # Whether it ends the program.


class NeedsInlining(Exception):
    """The procedure being made into a function depends on something that its caller knows."""


#: A procedure's name, and the statement that calls it.
CallSite = tuple[str, Location]
_LISTED = 3  # Further places of one cause.


@dataclass(frozen=True)
class Problem:
    """What stops one statement, and one chain of calls that leads to it from the kernel."""

    location: Location
    cause: str
    remedy: str
    calls: tuple[CallSite, ...] = field(default=(), compare=False)


def diagnostics(kernel: str, found: Iterable[Problem]) -> Iterator[Diagnostic]:
    """One message for each cause: at its first place, with the calls that lead there."""
    by_cause: dict[str, list[Problem]] = {}
    for problem in dict.fromkeys(found):
        by_cause.setdefault(problem.cause, []).append(problem)
    for cause, (first, *others) in by_cause.items():
        text = f"kernel '{kernel}': {cause}"
        if first.calls:
            links = (f"in '{name}', called at {place}" for name, place in reversed(first.calls))
            text += f" ({' '.join(links)})"
        if others:
            text += f"; also at {', '.join(str(other.location) for other in others[:_LISTED])}"
            text += f" and {len(others) - _LISTED} more" if others[_LISTED:] else ""
        yield Diagnostic(first.location, text, first.remedy)
