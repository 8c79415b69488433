"""A kernel as typed scalar code for one point.

Every conversion is a `Cast`, so the operands of a `Binary` have one type. Expressions have no
side effects: a call that changes something is a `CallStatement`. Array syntax, derived
types, optional arguments and generic names are gone. Fields and grid arrays appear only in a
kernel's own body, never in a `Function`.

Names are valid in OpenCL C and end in an underscore, which no name of the backend does. Those
of functions and constant arrays identify their content across a whole program.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum

from psyclone_opencl.errors import Diagnostic, Location
from psyclone_opencl.text import shortened


class Type(Enum):
    """A scalar type; the value is its name in OpenCL C."""

    I8 = "char"
    I16 = "short"
    I32 = "int"
    I64 = "long"
    F32 = "float"
    F64 = "double"
    BOOL = "bool"

    @property
    def stored(self) -> str:
        """Its name in a table or a kernel argument, where a bool's size is the device's choice."""
        return "int" if self is Type.BOOL else self.value

    @property
    def is_real(self) -> bool:
        return self in (Type.F32, Type.F64)

    @property
    def is_integer(self) -> bool:
        return self not in (Type.F32, Type.F64, Type.BOOL)

    @property
    def bytes(self) -> int:
        return {"char": 1, "short": 2, "long": 8, "double": 8}.get(self.value, 4)


class Node:
    """Anything that `ir.walk` descends into."""


class Expr(Node):
    type: Type


class Assignable(Expr):
    """A node of `ir.launch` that an `Assign` may have as its target."""


class Stmt(Node):
    pass


Body = tuple[Stmt, ...]


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: int | float | bool
    type: Type

    def __eq__(self, other: object) -> bool:
        """Unlike Python's numbers, 0.0 and -0.0 differ: neither may stand in for the other."""
        return isinstance(other, Const) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self.value)

    def _key(self) -> tuple[float, Type, float]:
        return self.value, self.type, math.copysign(1, self.value)


@dataclass(frozen=True)
class Var(Expr):
    name: str
    type: Type


@dataclass(frozen=True)
class Element(Expr):
    """An element of a local, constant or imported array, by its offset from 0."""

    array: str
    offset: Expr
    type: Type
    #: For a module's array that may have a column for each point: its first two subscripts, until
    #: the footprint has been found.
    column: tuple[Expr, ...] = field(default=(), repr=False)
    location: Location | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Point(Expr):
    """A point of a field or grid array. `i` and `j` are I32 and count from 1."""

    array: str
    i: Expr
    j: Expr
    type: Type
    location: Location | None = field(default=None, compare=False)
    #: For a dummy that is an array of fields: which of them, from 0.
    layer: Expr | None = None


@dataclass(frozen=True)
class Extent(Expr):
    """The size of a field or grid array along `dim`, 1 or 2."""

    array: str
    dim: int
    type: Type = Type.I32


@dataclass(frozen=True)
class Unary(Expr):
    op: str  # - ! ~
    operand: Expr
    type: Type


@dataclass(frozen=True)
class Binary(Expr):
    op: str  # As in C: + - * / % & | ^ < <= > >= == != && ||
    left: Expr
    right: Expr
    type: Type


@dataclass(frozen=True)
class Paren(Expr):
    """The source's parentheses, which no multiply-add may be fused across."""

    operand: Expr
    type: Type


@dataclass(frozen=True)
class Cast(Expr):
    operand: Expr
    type: Type


@dataclass(frozen=True)
class Select(Expr):
    condition: Expr
    if_true: Expr
    if_false: Expr
    type: Type


@dataclass(frozen=True)
class Builtin(Expr):
    """A function of OpenCL C or of the backend's library. `min` and `max` are on integers."""

    name: str
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True)
class Address(Expr):
    """A local scalar or a whole array, passed by reference. Never a field or its point."""

    name: str
    type: Type
    is_array: bool = False


@dataclass(frozen=True)
class Call(Expr):
    """The value of a `Function` that changes none of its arguments."""

    function: str
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True)
class Assign(Stmt):
    target: Var | Element | Point | Assignable
    value: Expr


@dataclass(frozen=True)
class CallStatement(Stmt):
    """A call of a `Function` without a result. It may change what it is given by `Address`."""

    function: str
    args: tuple[Expr, ...]


@dataclass(frozen=True)
class If(Stmt):
    """The body of the first condition that holds, or else `otherwise`."""

    branches: tuple[Branch, ...]
    otherwise: Body = ()


@dataclass(frozen=True)
class Branch(Node):
    condition: Expr
    body: Body


@dataclass(frozen=True)
class Do(Stmt):
    """Fortran's counted loop: `body` changes neither `stop` nor `step`; `var` ends one past."""

    var: Var
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    #: No compiler may run its iterations side by side.
    is_serial: bool = False


@dataclass(frozen=True)
class Loop(Stmt):
    """Repeats until a `Leave`."""

    body: Body
    is_serial: bool = False


@dataclass(frozen=True)
class Block(Stmt):
    """A region that `Leave` jumps to the end of. Labels are unique in a kernel or function."""

    label: str
    body: Body


@dataclass(frozen=True)
class Leave(Stmt):
    """EXIT, CYCLE and RETURN."""

    label: str


@dataclass(frozen=True)
class Trap(Stmt):
    """The start of a rare path that only the host can take, such as one that prints and stops.

    The device abandons the point, and the host runs the Fortran kernel there. Never in a Function.
    """

    location: Location
    #: The path is certain to end the program.
    stops: bool = False


@dataclass(frozen=True)
class Subscript:
    """One subscript in the source. Its number is its own among kernels that are read together."""

    number: int
    #: Functions are named after their `repr`, which must not depend on where the files lie.
    location: Location = field(repr=False)
    spelling: str  # Of the array.
    dimension: int


@dataclass(frozen=True)
class Check(Stmt):
    """Ends the program unless `position` is from 0 to `extent` - 1. It changes no variable."""

    site: Subscript
    position: Expr
    extent: Expr
    #: The subscript that position 0 stands for.
    lower: Expr


@dataclass(frozen=True)
class WorkArray:
    """Device memory of which each point has `length` elements to itself.

    It is used through `Element`, and never in a `Function` or by `Address`.
    """

    name: str
    type: Type
    #: Integer arithmetic, `min` and `max` on constants, scalar dummies, imports and extents.
    length: Expr


@dataclass(frozen=True)
class Local:
    """A private scalar, or an array of `length` elements."""

    name: str
    type: Type
    length: int | None = None


@dataclass(frozen=True)
class ConstantArray:
    name: str
    type: Type
    values: tuple[int | float | bool, ...]


@dataclass(frozen=True)
class Parameter:
    """An argument of a `Function`: a value, or a pointer into the address space `space`."""

    name: str
    type: Type
    space: str | None = None


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    result: Var | None  # One of `locals`.
    locals: tuple[Local, ...]
    body: Body


@dataclass(frozen=True)
class Dummy:
    """An argument that the invoke passes: a field or grid array, or a scalar."""

    name: str
    type: Type
    is_array: bool
    source_name: str
    #: The row length of an explicit-shape or assumed-size dummy, from scalar dummies, imports and
    #: extents. Its `Point` is then element (i - 1) + (j - 1) * pitch of the field's storage.
    pitch: Expr | None = None


@dataclass(frozen=True)
class Reduction:
    """Scalar dummies to which every point contributes, and how two contributions are combined.

    `how` is "+" or "*"; "max", "min", "&&" or "||"; one of "<", "<=", ">" and ">=", for
    `if (x > first) then; first = x; others = ...`; or "=", for what the last point assigns.
    """

    how: str
    variables: tuple[Var, ...]
    #: For a comparison and for "=": an I64 that the body sets, beside the variables, to a number
    #: from 0 up that grows along Fortran's order of the points. It decides ties.
    place: Var | None = None

    @property
    def depends_on_order(self) -> bool:
        """Whether its rounding differs from Fortran's, which takes the points one by one."""
        return self.how in ("+", "*") and self.variables[0].type.is_real


@dataclass(frozen=True)
class Import:
    """Module data that the host passes with its value at the time of the invoke.

    `value` and `defined` are Fortran with `{}` for the variable: `{}%time%dt`, `lbound({}, 1)`,
    `allocated({})`. An array is flattened; its bounds are imports of their own.
    """

    name: str
    type: Type
    module: str
    variable: str
    value: str = "{}"
    is_array: bool = False
    #: When false, the host passes zero or an empty array. Parts joined by " .and. " must be
    #: tested in order, each only if those before it hold.
    defined: str | None = None
    hidden: bool = False  # Private: reachable only through the opened copy of the module.
    #: It is a plain array of numbers with two dimensions or more, in which a kernel may write the
    #: column that has its own (i, j) as the first two subscripts. No other import is ever written.
    has_columns: bool = False

    @property
    def source_module(self) -> str:
        """The module that the PSy layer takes it from."""
        return opened_name(self.module) if self.hidden else self.module


def opened_name(module: str) -> str:
    """The name of a module's copy in which nothing is private."""
    return shortened(f"{module.lower()}_ocl_opened")


#: What a kernel with `uses_random` may read: the seed, a number that differs for every kernel
#: call of a run, and what to add to i and j for the indices in the whole domain.
RANDOM_INPUTS = (
    Var("random_seed_0_", Type.I64),
    Var("random_call_0_", Type.I64),
    Var("random_i_shift_0_", Type.I32),
    Var("random_j_shift_0_", Type.I32),
)


@dataclass(frozen=True)
class Kernel:
    name: str  # Of the Fortran procedure, in lower case.
    location: Location
    i: str
    j: str
    dummies: tuple[Dummy, ...]  # The Fortran arguments after i and j, in order.
    imports: tuple[Import, ...]
    locals: tuple[Local, ...]
    body: Body
    functions: tuple[Function, ...] = ()  # Callees first.
    constants: tuple[ConstantArray, ...] = ()
    uses_random: bool = False
    reductions: tuple[Reduction, ...] = ()
    work: tuple[WorkArray, ...] = ()
    #: The path of a `Trap` may set a variable that the kernel imports, and so change later points.
    traps_change_imports: bool = False
    #: Why no device can run it. The body then holds only the statements that translated.
    problems: tuple[Diagnostic, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
