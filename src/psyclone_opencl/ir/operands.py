"""What a kernel call is given, and how it uses it.

Strings of Fortran are expressions in the scope of the invoke's PSy routine.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from psyclone_opencl.errors import Location
from psyclone_opencl.ir.kernel import Import, Type

#: A distance from the point (i, j) along each axis: (-1, 0) is the neighbour to the west.
Offset = tuple[int, ...]
HERE: Offset = (0, 0)
#: Stands for an offset that cannot be bounded.
FAR = 2**30


@dataclass(frozen=True)
class Reach:
    """The least and greatest offsets from the point (i, j)."""

    west: int = 0
    east: int = 0
    south: int = 0
    north: int = 0

    def __or__(self, other: Reach) -> Reach:
        return Reach(
            min(self.west, other.west),
            max(self.east, other.east),
            min(self.south, other.south),
            max(self.north, other.north),
        )

    @property
    def depth(self) -> int:
        return max(-self.west, self.east, -self.south, self.north)


@dataclass(frozen=True)
class Access:
    """How code uses one array."""

    read: bool = False
    written: bool = False
    reach: Reach = Reach()
    #: The known offsets that are read.
    offsets: frozenset[Offset] = frozenset()
    #: Some subscript is not a fixed offset from (i, j).
    irregular: bool = False
    #: The dummy has its own row length, so its (i, j) may be any point of the field.
    repitched: bool = False
    #: The first read of another point, and the first that neither masks nor scalars steer.
    neighbour: Location | None = None
    unguarded: Location | None = None

    def __or__(self, other: Access) -> Access:
        return Access(
            self.read or other.read,
            self.written or other.written,
            self.reach | other.reach,
            self.offsets | other.offsets,
            self.irregular or other.irregular,
            self.repitched or other.repitched,
            self.neighbour or other.neighbour,
            self.unguarded or other.unguarded,
        )

    @property
    def pointwise(self) -> bool:
        return self.reach.depth == 0 and not self.repitched


@dataclass(frozen=True)
class CertainRead:
    """A read that a kernel makes at every point."""

    dummy: str
    offset: Offset
    location: Location


@dataclass(frozen=True)
class Field:
    name: str  # The PSy routine's dummy argument.
    text: str  # As the algorithm spells it.
    #: If not 0, this is an array of at most so many fields, which `Point.layer` picks from.
    most_layers: int = 0


@dataclass(frozen=True)
class Grid:
    """A grid array. The optimised launches have one grid, so the owner is not compared."""

    path: str  # Such as "%grid%dx_t".
    type: Type
    owner: Field = field(compare=False)

    @property
    def name(self) -> str:
        return self.path.rpartition("%")[2]


@dataclass(frozen=True)
class Columns:
    """A module's array that `has_columns`."""

    module: str
    name: str


@dataclass(frozen=True)
class Scalar:
    text: str
    type: Type


@dataclass(frozen=True)
class Table:
    """An array of the host, flattened, that a host statement uses on the device."""

    text: str
    type: Type
    #: Its own name, if it is an array of columns. No other is written.
    columns: str = ""
    is_written: bool = False
    #: A point uses an element or two of its column, not all of it.
    is_one_level: bool = False
    #: The name under which the host may announce its changes.
    watched: str = ""


@dataclass(frozen=True)
class Box:
    """Loop bounds, as Fortran."""

    i1: str
    i2: str
    j1: str
    j2: str


Array = Field | Grid | Columns
Argument = Field | Grid | Scalar | Table | Import
