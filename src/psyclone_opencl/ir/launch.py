"""One OpenCL kernel, with every decision made: what the printers print.

A launch runs `body` at each point (i, j) of its iteration space. The body is made of the nodes
of `ir.kernel` and of those below. Arrays and scalars go by their names in the table of arguments,
and every offset is from the launch's own point.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TypeVar

from psyclone_opencl.errors import Location
from psyclone_opencl.ir.kernel import (
    Address,
    Assign,
    Assignable,
    Binary,
    Body,
    Const,
    ConstantArray,
    Expr,
    Function,
    Local,
    Node,
    Stmt,
    Subscript,
    Type,
    Var,
)
from psyclone_opencl.ir.operands import HERE, Offset, Reach
from psyclone_opencl.ir.probe import Probe
from psyclone_opencl.ir.slots import Entry, Slot
from psyclone_opencl.ir.walk import rewrite

E = TypeVar("E", bound=Entry)

#: The launch's point, counted from 1.
INDICES = (Var("i", Type.I32), Var("j", Type.I32))
#: The variable that a launch's `selection` sets.
ACTIVE = Var("active", Type.BOOL)


@dataclass(frozen=True)
class Load(Expr):
    """The value in memory of a field or grid array, at an offset."""

    array: str
    offset: Offset
    type: Type
    #: It was moved ahead of the tests that kept it inside the array, so it gives 0 outside.
    early: bool = False


@dataclass(frozen=True)
class Store(Stmt):
    array: str
    offset: Offset
    value: Expr


@dataclass(frozen=True)
class Position(Expr):
    """Where a point is, from 0, in an array whose rows are `pitch` long.

    A field at a point that is no fixed offset is the `Element` at such a position.
    """

    indices: tuple[Expr, ...]
    pitch: Expr
    type: Type = Type.I64


@dataclass(frozen=True)
class GridElement(Expr):
    """A grid array at a point that is no fixed offset."""

    array: str
    indices: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True)
class LayerElement(Assignable):
    """An element of one of an array of fields."""

    array: str
    layer: Expr
    position: Expr
    type: Type


@dataclass(frozen=True)
class Total(Assignable):
    """A variable that lives from one point to the next.

    In a launch's `merge`, `other` is the same total for another part of the points.
    """

    name: str
    type: Type
    other: bool = False


@dataclass(frozen=True)
class WorkElement(Assignable):
    """An element of the work-item's part of a work array."""

    array: str
    offset: Expr
    type: Type


@dataclass(frozen=True)
class MarkTrap(Stmt):
    """Tells the host that this point reached the launch's trap of this number, if it is not 0."""

    marks: str
    number: Expr


@dataclass(frozen=True)
class ReportFault(Stmt):
    """Tells the host of this point's bad subscript, if it has had one."""

    faults: str
    fault: Address


@dataclass(frozen=True)
class TrapSite:
    #: Which of the launch's calls it is in, from 0.
    call: int
    location: Location
    stops: bool


@dataclass(frozen=True)
class BoundsCheck:
    """A line reads an array this far from every point of a box, so those points must exist."""

    array: str
    box: str
    reach: Reach
    location: Location
    kernel: str
    #: The array's name in the kernel's source.
    spelling: str


class Rounding(IntEnum):
    """Which single-precision operations the device must round as IEEE 754 does."""

    ANY = 0
    #: Sums and products, down to subnormal numbers.
    PRODUCTS = 1
    #: Quotients and square roots too.
    DIVISION = 2


@dataclass(frozen=True)
class Stage(Stmt):
    """A kernel's code. `body` runs if the point at `offset` is in `box`; if not, `otherwise`."""

    name: str
    box: str
    body: Body
    locals: tuple[Local, ...] = ()
    offset: Offset = HERE
    otherwise: Body = ()
    #: Of the Fortran kernel. A host statement has none, since its place is its name.
    location: Location | None = None


@dataclass(frozen=True)
class InVectorLoop(Expr):
    """True at the interior points of a build for a CPU, whose loop over them is vectorised."""

    type: Type = Type.BOOL


@dataclass(frozen=True)
class EagerUse(Stmt):
    """Does nothing, but may stop the compiler from sinking the variable's load into a branch."""

    variable: Var


@dataclass(frozen=True)
class Hoisted(Expr):
    """`value`, which is also the launch's invariant of this name. Each build takes the cheaper."""

    name: str
    value: Expr
    type: Type


@dataclass(frozen=True)
class Invariant(Node):
    """A value that a work-item computes once, before its points."""

    name: str
    value: Expr


@dataclass(frozen=True)
class ConstantDivision(Expr):
    """`dividend / divisor`, done as a multiplication in a build where `inputs` are constants."""

    dividend: Expr
    divisor: Expr
    #: The scalars and grid arrays that the divisor is made of.
    inputs: tuple[str, ...]
    type: Type


@dataclass(frozen=True)
class Within:
    """The condition that the point at an offset lies in a box; with no box, in the arrays."""

    box: str | None
    offset: Offset = HERE


@dataclass(frozen=True)
class IterationSpace:
    """The points to visit, which are those of all the boxes, and the order to take them in."""

    #: A point that meets all of these is interior: every stage runs, and every load is safe.
    #: The code for such points has none of the tests.
    interior: tuple[Within, ...]
    #: Only the points that the launch's `selection` picks are visited, if they are few.
    listed: bool = False
    #: The rows are taken from north to south.
    southwards: bool = False
    #: Each work-item does the opposite point. That is Fortran's order backwards, on a CPU.
    mirrored: bool = False

    def narrowed(self, conditions: Iterable[Within]) -> IterationSpace:
        return replace(self, interior=tuple(dict.fromkeys([*self.interior, *conditions])))


@dataclass(frozen=True)
class Launch:
    arguments: tuple[Entry, ...]
    space: IterationSpace
    body: Body
    #: Variables of a point that all its stages can use.
    registers: tuple[Local, ...] = ()
    invariants: tuple[Invariant, ...] = ()
    #: Code that sets ACTIVE wherever `body` might write, from the mask alone; or none.
    selection: Body = ()
    #: The first value of each `Total`. With any, the points are taken in fixed tiles, so that no
    #: result depends on the shape of the work-groups.
    totals: tuple[Assign, ...] = ()
    #: Code that adds the totals of another part of the points to those of one part.
    merge: Body = ()
    functions: tuple[Function, ...] = ()  # Callees first.
    constants: tuple[ConstantArray, ...] = ()
    #: The invoke has checked that the fields have one shape, and the written ones are distinct.
    distinct: bool = False
    #: It is built again for each set of values of its fixable slots.
    specialised: bool = False
    #: Every slot that is not a buffer reaches the kernel in one buffer, as eight bytes.
    packed: bool = False
    #: Finds out whether the points may run at once. With none, they may.
    probe: Probe | None = None
    #: Numbered from 1.
    traps: tuple[TrapSite, ...] = ()
    #: The subscripts that the device checks. The host must then look after each launch.
    checks: tuple[Subscript, ...] = ()
    bounds_checks: tuple[BoundsCheck, ...] = ()
    rounding: Rounding = Rounding.ANY
    #: One for each stage, if the launch may be put off and run as part of a sweep.
    parts: tuple[Part, ...] = ()

    def entries(self, category: type[E]) -> list[E]:
        return [entry for entry in self.arguments if isinstance(entry, category)]

    @property
    def code(self) -> tuple[Node, ...]:
        """All its nodes, for `walk`."""
        called = (node for function in self.functions for node in function.body)
        return (*called, *self.invariants, *self.totals, *self.body, *self.selection, *self.merge)

    def rewritten(self, change: Callable[[Node], Node]) -> Launch:
        """With `change` applied to all of `code`, from the leaves up."""
        return replace(
            self,
            functions=tuple(replace(x, body=rewrite(x.body, change)) for x in self.functions),
            invariants=rewrite(self.invariants, change),
            body=rewrite(self.body, change),
            selection=rewrite(self.selection, change),
        )


@dataclass(frozen=True)
class Part:
    """A stage as a function from the values of fields at one point to its results there."""

    #: Has the one stage, in which each value of a field is the variable of `register_for`.
    code: Launch
    #: The values that it is given, other than those of `results`.
    reads: tuple[Load, ...]
    results: tuple[Load, ...]
    #: The arrays of those results whose old value it reads.
    updated: frozenset[str]
    #: The others that it may leave as they were. It sets the variable of `flag_for` if it does not.
    masked: frozenset[str]
    #: The names of the other entries that it uses.
    arguments: tuple[str, ...]
    #: How far away it loads grid arrays ahead of its own tests.
    reach: Reach
    #: Roughly its number of instructions.
    cost: int
    has_branches: bool
    is_copy: bool
    #: Whether wrong inputs could do more than give wrong results: it has a loop or a subscript.
    trusts_inputs: bool

    @property
    def stage(self) -> Stage:
        return next(node for node in self.code.body if isinstance(node, Stage))

    @property
    def slots(self) -> list[Slot]:
        return [slot for x in self.code.arguments if x.name in self.arguments for slot in x.slots]


def index_at(offset: Offset) -> tuple[Expr, ...]:
    """The indices of the point at an offset."""
    return tuple(
        Binary("+-"[step < 0], index, Const(abs(step), Type.I32), Type.I32) if step else index
        for index, step in zip(INDICES, offset, strict=True)
    )


def register_for(array: str, offset: Offset, type: Type) -> Var:
    """The variable for an array's value at an offset: `u_field` at (-1, 0) is in `u_w1`."""
    steps = zip(offset, ("we", "sn"), strict=True)
    where = "".join(f"{compass[step > 0]}{abs(step)}" for step, compass in steps if step)
    return Var(f"{array.rpartition('_')[0]}_{where or 'here'}", type)


def flag_for(array: str) -> Var:
    """The variable that says whether the array has been given a value at this point."""
    return Var(f"{array.rpartition('_')[0]}_changed", Type.BOOL)
