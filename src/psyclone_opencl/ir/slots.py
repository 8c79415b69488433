"""The table of a launch's arguments.

Each entry stands for one thing that the host passes, such as a field or a box, and fills one or
more slots, which are the parameters of the OpenCL kernel. The kernel's signature, its set_args
routine and the size of its arguments all follow from this table, in this order.

What only the caller spells, such as the name of a field, is left out of comparisons. So two
launches that do the same thing to different fields are equal, and share their code.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from psyclone_opencl.ir.kernel import Expr, Import, Type
from psyclone_opencl.ir.operands import Box, Field, Scalar, Table

#: The room for arguments that every OpenCL device has.
MOST_ARGUMENT_BYTES = 1024
MOST_ARGUMENTS = 128
CORNERS = ("i1", "i2", "j1", "j2")
#: Steps that are taken in turn: each is a function, or an operator and its right operand.
Formula = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Slot:
    """One parameter of an OpenCL kernel."""

    name: str
    type: Type
    is_buffer: bool = False
    is_written: bool = False
    #: A specialised build of the kernel has its value as a constant, and drops the parameter.
    is_fixable: bool = False


@dataclass(frozen=True)
class Entry:
    """Its name ends in its category, so no user's name can become a keyword or another's name."""

    name: str

    @property
    def slots(self) -> tuple[Slot, ...]:
        raise NotImplementedError


@dataclass(frozen=True)
class FieldEntry(Entry):
    type: Type
    #: The `ExtentsEntry` that has its shape.
    extents: str
    is_read: bool
    is_written: bool
    reads_neighbours: bool
    actual: Field = field(compare=False)
    #: For an array of fields: a slot for each that it can hold, and then one for their number.
    most_layers: int = 0
    #: If it is passed twice, the launch's probe decides whether the order of the points matters.
    is_guarded: bool = False

    @property
    def slots(self) -> tuple[Slot, ...]:
        buffer = Slot(self.name, self.type, is_buffer=True, is_written=self.is_written)
        if not self.most_layers:
            return (buffer,)
        layers = (replace(buffer, name=f"{self.name}_{n}") for n in range(self.most_layers))
        return *layers, Slot(f"{self.name}_count", Type.I32, is_fixable=True)


@dataclass(frozen=True)
class ExtentsEntry(Entry):
    """The length and number of a field's rows. The name is a prefix, and may be empty."""

    field: str

    @property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(Slot(name, Type.I32, is_fixable=True) for name in extent_names(self.name))


@dataclass(frozen=True)
class GridEntry(Entry):
    """A grid array, stored without the axes that it is constant along."""

    type: Type
    #: The field whose grid it is, in the set_args routine, and the way there, such as "%grid%dx_t".
    owner: str
    path: str
    #: If there is one, the kernel is given these functions of the array that `source` names.
    formula: Formula = ()
    source: str = ""

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (
            Slot(self.name, self.type, is_buffer=True),
            *(Slot(f"{self.name}_stride_{axis}", Type.I32, is_fixable=True) for axis in "ij"),
            Slot(f"{self.name}_value", self.type, is_fixable=True),
        )


@dataclass(frozen=True)
class BoxEntry(Entry):
    actual: Box = field(compare=False)

    @property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(Slot(f"{self.name}_{x}", Type.I32, is_fixable=True) for x in CORNERS)


@dataclass(frozen=True)
class ScalarEntry(Entry):
    """A scalar that the invoke passes as `actual`, or that comes from a module as `imported`."""

    type: Type
    imported: Import | None = None
    actual: Scalar | None = field(default=None, compare=False)
    #: A specialised build has it as a constant, for as long as it keeps its first value.
    may_be_constant: bool = False

    @property
    def slots(self) -> tuple[Slot, ...]:
        value = Slot(self.name, self.type)
        if not self.may_be_constant:
            return (value,)
        is_constant = Slot(f"{self.name}_is_constant", Type.I32, is_fixable=True)
        return value, is_constant, Slot(f"{self.name}_value", self.type, is_fixable=True)


@dataclass(frozen=True)
class TableEntry(Entry):
    """An array, flattened, that comes as `actual` or from a module as `imported`."""

    type: Type
    imported: Import | None = None
    actual: Table | None = field(default=None, compare=False)
    #: Each point writes its own column.
    is_written: bool = False

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (Slot(self.name, self.type, is_buffer=True, is_written=self.is_written),)


@dataclass(frozen=True)
class WorkEntry(Entry):
    """Device memory with `length` elements for each work-item. `length` names other slots."""

    type: Type
    length: Expr

    @property
    def slots(self) -> tuple[Slot, ...]:
        buffer = Slot(self.name, self.type, is_buffer=True, is_written=True)
        return buffer, Slot(f"{self.name}_length", Type.I32, is_fixable=True)


@dataclass(frozen=True)
class TrapEntry(Entry):
    """Whether any point has reached a trap, and then the number of each point's trap, or 0."""

    @property
    def slots(self) -> tuple[Slot, ...]:
        buffer = Slot(self.name, Type.I16, is_buffer=True, is_written=True)
        return buffer, Slot(f"{self.name}_pitch", Type.I32, is_fixable=True)


@dataclass(frozen=True)
class FaultEntry(Entry):
    """Whether any point has had a bad subscript, and then what each point's was."""

    @property
    def slots(self) -> tuple[Slot, ...]:
        buffer = Slot(self.name, Type.I32, is_buffer=True, is_written=True)
        return buffer, Slot(f"{self.name}_pitch", Type.I32, is_fixable=True)


#: The first parameters of every kernel: the rectangle to visit, or a list of points. A launch with
#: totals has its buffer of partial totals in place of the list.
WINDOW_SLOTS = (
    *(Slot(f"window_{corner}", Type.I32) for corner in CORNERS),
    Slot("points", Type.I32, is_buffer=True, is_written=True),
    Slot("point_count", Type.I32),
)


def extent_names(prefix: str) -> tuple[str, str]:
    return f"{prefix}nx", f"{prefix}ny"


def slots_of(entries: Iterable[Entry]) -> list[Slot]:
    return [slot for entry in entries for slot in entry.slots]


def slot_numbers(entries: Iterable[Entry]) -> dict[str, int]:
    """The place of each slot in the support code's list of arguments, from 1."""
    return {slot.name: number for number, slot in enumerate(slots_of(entries), 1)}


def argument_bytes(entries: Iterable[Entry]) -> int:
    """The size of a kernel's parameters, each aligned to its own size."""
    total = 0
    for slot in (*WINDOW_SLOTS, *slots_of(entries)):
        size = 8 if slot.is_buffer else slot.type.bytes
        total += -total % size + size
    return total
