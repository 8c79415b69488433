"""A host statement written as a kernel, with all that the host must give it."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto

from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.references import Reference
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operands import Offset
from psyclone_opencl.ir.operation import Operation


class Origin(Enum):
    """How the host names an operand."""

    FIELD = auto()
    #: One field for each element of an array, such as `h(k)%data` in a loop over k.
    LAYERS = auto()
    #: A pointer, dummy argument or associate name, whose field is found by its address.
    ARRAY = auto()
    GRID = auto()
    #: A module's array that lives on the device, such as `temp(i,j,k)`. The kernel sees a table.
    COLUMNS = auto()


@dataclass(eq=False)
class Operand:
    """An array that is on the device already, or is put there."""

    number: int  # From 1.
    name: str  # In the kernel.
    origin: Origin
    #: The whole array, such as `h(k)%data`. For LAYERS, k is `ocl_layer`.
    array: Reference
    type: Type
    #: For LAYERS: the array of layers, the axis along which they lie, and the most there may be.
    layers: tuple[Reference, int] | None = None
    most_layers: int = 0
    #: Conditions, in order, without which it does not exist.
    guards: tuple[str, ...] = ()
    is_written: bool = False
    #: It is read at points other than the one that is written. Known after translation.
    reads_neighbours: bool = False
    #: For COLUMNS: something for each different way in which a point picks its column. None
    #: stands for a way that may lead several points to the same one.
    columns: set[Hashable] = field(default_factory=set)

    @property
    def is_field(self) -> bool:
        return self.origin not in (Origin.GRID, Origin.COLUMNS)


@dataclass(frozen=True)
class Alignment:
    """What the kernel assumes: that these indices of an operand lie at `offset` from its points.

    The first one fixes the points. Without an offset, only the shape is assumed to be the same.
    """

    operand: Operand | None
    #: Fortran for the first and last index along i, and then along j.
    indices: tuple[str, ...]
    offset: Offset | None
    steps: tuple[int, ...] = (1, 1)


@dataclass(frozen=True)
class Strip:
    """A copy within an operand. Each box is as `Alignment.indices`."""

    operand: Operand
    source: tuple[str, ...]
    target: tuple[str, ...]


@dataclass(frozen=True)
class HostValue:
    """A scalar or an ordinary array that the kernel is given."""

    name: str  # In the kernel.
    text: str  # At the statement.
    type: Type
    is_table: bool = False
    #: A scalar that the statement assigns.
    is_written: bool = False
    #: For a table that is on the device already.
    operand: Operand | None = None
    #: A module's array, which a procedure that the statement calls reads.
    is_imported_table: bool = False
    #: For a table that is large, and so has its changes announced: the array.
    large: Reference | None = None


@dataclass
class Outline:
    """`body` is the Fortran for the point (ocl_i, ocl_j) of the operands' storage."""

    body: list[str] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)
    values: list[HostValue] = field(default_factory=list)
    locals: dict[str, Type] = field(default_factory=dict)
    alignments: list[Alignment] = field(default_factory=list)
    #: In place of a body and alignments, if the statement only copies.
    strips: list[Strip] = field(default_factory=list)
    #: Conditions, in order, without which the values and alignments cannot be evaluated.
    guards: dict[str, None] = field(default_factory=dict)
    #: All its reads come before its writes, as in an array assignment.
    reads_first: bool = False
    #: Fortran's inner loop is over i; and neither loop runs backwards.
    rows_first: bool = True
    forwards: bool = True
    #: Statements that leave the loops' variables as the loops would have.
    epilogue: list[str] = field(default_factory=list)
    #: The scalars that the statement assigns, its loops' variables included.
    changed: list[Reference] = field(default_factory=list)
    #: The uses of field data that the kernel takes over.
    absorbed: list[Reference] = field(default_factory=list)
    #: Likewise the uses of arrays of columns.
    absorbed_columns: list[Reference] = field(default_factory=list)
    #: The kernel's local arrays that stand for the program's, and so must carry nothing over.
    scratch_arrays: list[str] = field(default_factory=list)
    #: How often each local is assigned between the two loops. Nothing else may change it.
    of_rows: Counter[str] = field(default_factory=Counter)
    #: The statements of the branches that only the host can take. See searches.py.
    host_only: list[Step] = field(default_factory=list)
    #: Whether a section of a field has become a list of its values, which must not be assigned.
    has_windows: bool = False
    #: The (module, renaming) of each variable that the statement's procedure must import.
    imports: list[tuple[str, str]] = field(default_factory=list)

    @property
    def indices(self) -> tuple[str, ...]:
        """Fortran for the bounds of its points."""
        return self.strips[0].target if self.strips else self.alignments[0].indices

    @property
    def plane_operands(self) -> list[Operand]:
        """The fields and grid arrays."""
        return [operand for operand in self.operands if operand.origin is not Origin.COLUMNS]

    @property
    def column_operands(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.origin is Origin.COLUMNS]


@dataclass(frozen=True)
class Offloaded:
    """An operation that stands for a whole statement, or for the reduction `node` in one."""

    #: None if it only copies strips.
    operation: Operation | None
    outline: Outline
    node: Base | None = None
