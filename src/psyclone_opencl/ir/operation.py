"""A host statement that runs on the device."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.plan import InvokePlan


@dataclass(frozen=True)
class Accumulation:
    """What the host does round the launch for an intrinsic such as SUM."""

    #: The type of the result.
    type: Type
    #: The scalars that the kernel accumulates in, each with its type and its first value.
    totals: Mapping[str, tuple[Type, str]]
    #: Fortran that makes the result, which it calls `{}`, from the totals.
    finish: tuple[str, ...]
    #: The length of the result, if that is an array.
    length: int = 0
    #: `finish` adds it up over the MPI ranks.
    is_global: bool = False

    @property
    def has_result(self) -> bool:
        return any("{}" in line for line in self.finish)


@dataclass(frozen=True)
class OperationArgument:
    """A scalar, or an ordinary array, that the statement's own scope passes."""

    name: str
    type: Type
    is_table: bool = False
    is_written: bool = False
    #: As the statement spells it.
    label: str = ""


@dataclass(frozen=True)
class Operation:
    """Its plan has one kernel call, whose fields are the operands that the host has listed."""

    plan: InvokePlan
    #: The number of the operand for each of the plan's fields.
    operands: tuple[int, ...]
    arguments: tuple[OperationArgument, ...]
    #: The most fields that each operand, grid arrays included, may consist of.
    limits: tuple[int, ...]
    #: All the statement's reads come before its writes, as in an array assignment.
    reads_first: bool
    accumulation: Accumulation | None = None
    #: With verify: for each real sum, the total that gives the scale of its rounding.
    magnitudes: Mapping[str, str] = field(default_factory=dict)
    #: By operand, the name and type of each array of columns that it writes.
    written_columns: Mapping[int, tuple[str, Type]] = field(default_factory=dict)

    @property
    def result(self) -> str:
        """The module variable that takes the result of an intrinsic."""
        return f"{self.plan.name}_result"
