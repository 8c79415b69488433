"""A launch's probe: code that only notes which points of its fields the launch may touch.

The support code runs it to learn whether any point reads what another one writes.
"""

from dataclasses import dataclass

from psyclone_opencl.errors import Location
from psyclone_opencl.ir.kernel import Body, Expr, Stmt, Type, Var

#: False in a first run, whose verdict holds for all values of the probe's `inputs`.
BY_VALUE = Var("probe_by_value", Type.BOOL)


@dataclass(frozen=True)
class NoteRead(Stmt):
    array: str
    indices: tuple[Expr, ...]


@dataclass(frozen=True)
class NoteWrite(Stmt):
    """The point may write its own element of a field."""

    array: str


@dataclass(frozen=True)
class NoteAnywhere(Stmt):
    """The point may touch an element of a field that is not known."""

    array: str


@dataclass(frozen=True)
class MaskValue(Expr):
    """A point of a mask, or 0 outside the mask's `extents`."""

    array: str
    indices: tuple[Expr, ...]
    extents: tuple[str, ...]
    type: Type


@dataclass(frozen=True)
class Reader:
    """A field whose neighbours a kernel reads, and where it first does."""

    array: str
    kernel: str
    location: Location


@dataclass(frozen=True)
class Probe:
    body: Body
    readers: tuple[Reader, ...]
    #: The scalars and tables that it reads.
    inputs: tuple[str, ...]
