"""What an invoke does on the device: its kernel calls, and the launches that carry them out.

Strings of Fortran are expressions in the scope of the invoke's PSy routine.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from psyclone_opencl.errors import Location
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.ir.kernel import Body, Expr, Import, Kernel, Type, Var

#: Stands for an offset that cannot be bounded.
FAR = 2**30


@dataclass(frozen=True)
class Near(Expr):
    """A `Point` that is known to lie at (i + di, j + dj)."""

    array: str
    di: int
    dj: int
    type: Type


#: The variable that a call's `guard` sets.
ACTIVE = Var("active", Type.BOOL)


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
    offsets: frozenset[tuple[int, int]] = frozenset()
    #: Some subscript is not a fixed offset from (i, j).
    irregular: bool = False
    #: The dummy has its own row length, so its (i, j) may be any point of the field.
    repitched: bool = False
    #: The first read of another point, and the first that no condition on the mask guards.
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
class Field:
    name: str  # The PSy routine's dummy argument.
    text: str  # As the algorithm spells it.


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
class Scalar:
    text: str
    type: Type


@dataclass(frozen=True)
class Box:
    """Loop bounds, as Fortran."""

    i1: str
    i2: str
    j1: str
    j2: str


Array = Field | Grid
Argument = Field | Grid | Scalar | Import


@dataclass(frozen=True)
class HostCall:
    """A kernel call as Fortran loops."""

    name: str
    procedure: str
    actuals: tuple[str, ...]
    box: Box
    reads: tuple[Field, ...]
    writes: tuple[Field, ...]
    writes_grid: bool = False


@dataclass(frozen=True, eq=False)
class KernelCall:
    """A kernel call for the device. `kernel.body` has `Near` wherever that is known."""

    number: int  # In the invoke, from 1.
    kernel: Kernel
    #: What each dummy, import and random input of the kernel stands for.
    arguments: Mapping[str, Argument]
    #: By dummy, for the arrays whose points the code uses.
    footprint: Mapping[str, Access]
    fortran: HostCall
    queue: int = 1
    local_size: int = 0  # 0 leaves it to the device.
    #: For a kernel that does nothing in open sea: code that reads only the mask, and sets
    #: `ACTIVE` wherever the kernel might write.
    guard: Body | None = None

    @property
    def name(self) -> str:
        return self.fortran.name

    @property
    def box(self) -> Box:
        return self.fortran.box

    @cached_property
    def accesses(self) -> dict[Array, Access]:
        merged: dict[Array, Access] = {}
        for dummy, access in self.footprint.items():
            array = self.arguments[dummy]
            assert isinstance(array, Array)
            merged[array] = merged.get(array, Access()) | access
        return merged


@dataclass(frozen=True)
class Exchange:
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Launch:
    """One kernel on the device, which does `calls` in order at each point."""

    calls: tuple[KernelCall, ...]
    #: Assumes one grid and distinct fields, and keeps values in registers.
    optimised: bool = False
    #: Has its geometry built in at run time.
    specialised: bool = False
    #: Divides by what is built in with a multiplication and a correction.
    reciprocals: bool = False
    #: Runs over a list of points where they are few.
    compact: bool = False
    #: Takes the rows from north to south.
    southwards: bool = False
    #: Its interior points run while these halos are in flight.
    during: Exchange | None = None
    #: Why it is not part of the launch before.
    reason: str = ""

    @cached_property
    def accesses(self) -> dict[Array, Access]:
        merged: dict[Array, Access] = {}
        for call in self.calls:
            for array, access in call.accesses.items():
                merged[array] = merged.get(array, Access()) | access
        return merged


Step = Launch | Exchange | HostCall


@dataclass(frozen=True)
class InvokePlan:
    name: str
    fields: tuple[Field, ...]
    #: Right for any arguments: one launch for each call, in the program's order.
    general: tuple[Step, ...]
    #: Taken when the fields are on one grid and the written ones are distinct.
    optimised: tuple[Step, ...] = ()
    boundary: Boundary = field(default_factory=Boundary)
    end_barrier: bool = False
    #: Why the invoke is wrong on more than one rank.
    one_rank_only: str = ""

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.optimised or self.general

    def calls(self) -> Iterator[KernelCall]:
        return (call for step in self.general if isinstance(step, Launch) for call in step.calls)


@dataclass(frozen=True)
class ModuleOptions:
    """The choices that hold for a whole PSy module."""

    wp: Type = Type.F64
    fp_mode: str = "contract"
    managed: bool = True  # The host's accesses are announced or fall at invoke boundaries.
    specialise: bool = True
    tune: bool = True
    enable_profiling: bool = False
    out_of_order: bool = False
    devices_per_node: int = 1
    debug: bool = False
    verify: bool = False


@dataclass(frozen=True)
class ModulePlan:
    name: str
    invokes: tuple[InvokePlan, ...]
    settings: ModuleOptions
