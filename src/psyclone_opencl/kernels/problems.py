"""The ways in which translation stops, and the limits that keep it quick."""

from psyclone_opencl.errors import Location

NESTING_DEPTH = 64  # Constructs inside one another, after inlining.
CALL_DEPTH = 100
PRIVATE_BYTES = 64 * 1024  # The local arrays of one point, those of called procedures included.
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


class NeedsInlining(Exception):
    """The procedure being made into a function depends on something that its caller knows."""
