"""The ways in which translation stops, and the limits that keep it quick."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from psyclone_opencl.errors import Location

T = TypeVar("T")

EXPRESSION_DEPTH = 2000  # Operators on the longest path through one expression.
NESTING_DEPTH = 64  # Constructs inside one another, after inlining.
CALL_DEPTH = 100
PRIVATE_BYTES = 64 * 1024  # The local arrays of one point, those of called procedures included.
CONSTANT_ELEMENTS = 65_536  # One array constructor or constant array.
INLINED_STATEMENTS = 20_000  # What inlining may add to one kernel or function.

ON_HOST = "or run this kernel on the host with on_unsupported=host"


class Unsupported(Exception):
    """A statement cannot be translated. The statements after it are still examined."""

    def __init__(self, cause: str, remedy: str = "", location: Location | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy or "write it another way"
        self.location = location


class OverLimit(Unsupported):
    """A limit is passed, so nothing more of the kernel is examined."""


class Invalid(Unsupported):
    """Source that a Fortran compiler would reject as well."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "correct the source")


class NeedsInlining(Exception):
    """The procedure being made into a function depends on something that its caller knows."""


def too_deep() -> OverLimit:
    return OverLimit(
        f"an expression is more than {EXPRESSION_DEPTH} operations deep",
        "split it into several statements",
    )


def deeply(work: Callable[[], T]) -> T:
    """Run `work` with stack enough for anything within the limits, whatever the caller has left."""
    limit, size = sys.getrecursionlimit(), threading.stack_size(256 * 2**20)
    sys.setrecursionlimit(max(limit, 20 * EXPRESSION_DEPTH))
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(size)
