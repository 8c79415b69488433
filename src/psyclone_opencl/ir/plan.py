"""What an invoke does on the device: its kernel calls, and which of them share a launch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.ir.kernel import Body, Check, Expr, Kernel, Trap, Type
from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.operands import (
    Access,
    Argument,
    Array,
    Box,
    CertainRead,
    Columns,
    Field,
    Offset,
)
from psyclone_opencl.ir.walk import walk


@dataclass(frozen=True)
class Near(Expr):
    """A `Point` that is known to lie at a fixed offset from (i, j)."""

    array: str
    offset: Offset
    type: Type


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


@dataclass(frozen=True)
class Widening:
    """Marks a call whose box is a variable, so that it can compute in the halo as well."""

    #: The box as the program has it.
    box: Box
    #: Those of its results whose halos an exchange of this invoke fills before they are used.
    exchanged_next: frozenset[Field]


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
    #: The dummies that it writes, or reads neighbours of, only under some condition.
    guarded: frozenset[str] = frozenset()
    certain_reads: tuple[CertainRead, ...] = ()
    #: Its use of module arrays that have columns. In a plan, only those that the invoke writes.
    columns: Mapping[Columns, Access] = field(default_factory=dict)
    widening: Widening | None = None

    @property
    def name(self) -> str:
        return self.fortran.name

    @property
    def box(self) -> Box:
        return self.fortran.box

    @cached_property
    def traps(self) -> list[Trap]:
        return [node for node in walk(self.kernel.body) if isinstance(node, Trap)]

    @cached_property
    def has_checks(self) -> bool:
        bodies = (self.kernel.body, *(function.body for function in self.kernel.functions))
        return any(isinstance(node, Check) for body in bodies for node in walk(body))

    @property
    def is_redone_whole(self) -> bool:
        """Whether the host must take every point, from saved fields, once any point traps."""
        kernel, accesses = self.kernel, self.accesses.values()
        writes_elsewhere = any(access.written and access.repitched for access in accesses)
        needs_all = kernel.traps_change_imports or kernel.reductions or writes_elsewhere
        return bool(self.traps and (needs_all or self.written_columns))

    @property
    def written_columns(self) -> list[Columns]:
        return [array for array, access in self.columns.items() if access.written]

    @property
    def is_barrier(self) -> bool:
        """Whether it may change the host's variables, which later calls may be given."""
        goes_on = any(not trap.stops for trap in self.traps)
        return bool(self.kernel.reductions) or goes_on or self.is_redone_whole

    @cached_property
    def accesses(self) -> dict[Array, Access]:
        merged: dict[Array, Access] = dict(self.columns.items())
        for dummy, access in self.footprint.items():
            array = self.arguments[dummy]
            assert isinstance(array, Array)
            merged[array] = merged.get(array, Access()) | access
        return merged


@dataclass(frozen=True)
class Exchange:
    """Brings the halos of these fields up to date."""

    fields: tuple[Field, ...]
    #: Those that plain PSyclone exchanges here.
    required: tuple[Field, ...] = ()
    #: Those that are exchanged only if they turn out to be one of these other, written fields.
    if_one_of: Mapping[Field, tuple[Field, ...]] = field(default_factory=dict)
    #: How deep a halo must be valid, where that is less than all of it.
    depths: Mapping[Field, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CallGroup:
    """Calls that share one launch, which does them in order at each point."""

    calls: tuple[KernelCall, ...]
    #: May assume one grid, and that no written field is passed twice.
    optimised: bool = False
    #: Its interior points run while these halos are in flight.
    during: Exchange | None = None
    #: Why it is not part of the launch before.
    reason: str = ""
    #: The code, once the plan has been lowered.
    lowered: Launch | None = None

    @property
    def has_reductions(self) -> bool:
        return any(call.kernel.reductions for call in self.calls)

    @property
    def launch(self) -> Launch:
        assert self.lowered, "the plan has not been lowered"
        return self.lowered

    @cached_property
    def accesses(self) -> dict[Array, Access]:
        merged: dict[Array, Access] = {}
        for call in self.calls:
            for array, access in call.accesses.items():
                merged[array] = merged.get(array, Access()) | access
        return merged


Step = CallGroup | Exchange | HostCall
Steps = tuple[Step, ...]


@dataclass(frozen=True)
class InvokePlan:
    name: str
    fields: tuple[Field, ...]
    #: Right for any arguments: one launch for each call, in the program's order.
    general: Steps
    #: Taken when the fields are on one grid and the written ones are distinct.
    optimised: Steps = ()
    boundary: Boundary = field(default_factory=Boundary)
    end_barrier: bool = False
    #: Why the invoke is wrong on more than one rank.
    one_rank_only: str = ""
    #: Reads more than one point away: a field on the grid, the distance, and who reads what.
    deep_reads: tuple[tuple[Field, int, str], ...] = ()
    #: With MPI, each module array of which other columns may be read, and who reads it.
    column_reads: tuple[tuple[str, str], ...] = ()
    #: The name of each pass that has run, and the plan as that pass left it.
    history: tuple[tuple[str, InvokePlan], ...] = ()

    @property
    def steps(self) -> Steps:
        return self.optimised or self.general

    def calls(self) -> Iterator[KernelCall]:
        return (call for group in groups(self.general) for call in group.calls)


def groups(steps: Steps) -> Iterator[CallGroup]:
    return (step for step in steps if isinstance(step, CallGroup))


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
    distributed: bool = False
    recompute: bool = True
    share_copies: bool = True
    omit_stores: bool = True
    join_wraps: bool = True
    join_reductions: bool = True


#: The options that the support code follows when it plans a sweep.
SWEEP_SWITCHES = ("recompute", "share_copies", "omit_stores", "join_wraps", "join_reductions")


@dataclass(frozen=True)
class ModulePlan:
    name: str
    invokes: tuple[InvokePlan, ...]
    settings: ModuleOptions
