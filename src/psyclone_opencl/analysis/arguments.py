"""Works out the table of arguments that a group of calls needs."""

from dataclasses import replace

from psyclone_opencl.ir.kernel import Import
from psyclone_opencl.ir.operands import Access, Argument, Box, Columns, Field, Grid, Scalar, Table
from psyclone_opencl.ir.plan import CallGroup, KernelCall
from psyclone_opencl.ir.slots import (
    BoxEntry,
    Entry,
    ExtentsEntry,
    FaultEntry,
    FieldEntry,
    GridEntry,
    ScalarEntry,
    TableEntry,
    TrapEntry,
)
from psyclone_opencl.text import NamePool


class ArgumentTable:
    """An optimised group has one entry for each actual argument, shared by its calls.

    The general form of a call has one for each dummy argument, so it serves for any actuals.
    """

    def __init__(self, group: CallGroup) -> None:
        self._group = group
        self._names = NamePool()
        self._entries: dict[object, Entry] = {}
        self._fields: dict[Field, FieldEntry] = {}
        boxes = dict.fromkeys(call.box for call in group.calls)
        self.boxes: dict[Box, str] = {box: f"box{n}" for n, box in enumerate(boxes, 1)}
        # A grid array's entry names that of its field, so the fields come first.
        for category in (Field, Grid, Scalar, Table, Import):
            for call in group.calls:
                for name, argument in call.arguments.items():
                    is_needed = category is not Grid or name in call.footprint
                    if isinstance(argument, category) and is_needed:
                        self._add(call, name, argument)

    @property
    def entries(self) -> tuple[Entry, ...]:
        """Fields come before boxes, which the host cuts back to the fields that are written."""
        found = list(self._entries.values())
        fields = [x for x in found if isinstance(x, FieldEntry)]
        shapes = {x.extents: ExtentsEntry(x.extents, _one_of(x)) for x in reversed(fields)}
        return (
            *fields,
            *reversed(shapes.values()),
            *(x for x in found if isinstance(x, GridEntry)),
            *(BoxEntry(name, box) for box, name in self.boxes.items()),
            *(x for x in found if isinstance(x, ScalarEntry | TableEntry)),
            *[TrapEntry("traps")] * any(call.traps for call in self._group.calls),
            *[FaultEntry("faults")] * any(call.has_checks for call in self._group.calls),
        )

    def of(self, call: KernelCall, name: str) -> Entry:
        """The entry behind one of a kernel's own names."""
        return self._entries[self._key(call, name)]

    def shape_of(self, call: KernelCall, name: str) -> str:
        """The `ExtentsEntry` for one of a kernel's fields or grid arrays."""
        argument = call.arguments[name]
        entry = self._fields[argument.owner] if isinstance(argument, Grid) else self.of(call, name)
        assert isinstance(entry, FieldEntry)
        return entry.extents

    def _key(self, call: KernelCall, name: str) -> object:
        argument = call.arguments[name]
        if not self._group.optimised:
            return name
        # Kernels have their own names for one module variable.
        return replace(argument, name="") if isinstance(argument, Import) else argument

    def _add(self, call: KernelCall, name: str, argument: Argument) -> None:
        key = self._key(call, name)
        if key not in self._entries:
            is_shared = self._group.optimised and isinstance(argument, Field | Grid)
            stem = self._names.new(getattr(argument, "name", name) if is_shared else name)
            self._entries[key] = self._entry(call, name, argument, stem)

    def _entry(self, call: KernelCall, name: str, argument: Argument, stem: str) -> Entry:
        match argument:
            case Field():
                entry = self._field_entry(call, name, argument, f"{stem}_field")
                self._fields.setdefault(argument, entry)
                return entry
            case Grid(path, type, owner):
                return GridEntry(f"{stem}_grid", type, _one_of(self._fields[owner]), path)
            case Scalar(_, type):
                return ScalarEntry(f"{stem}_arg", type, actual=argument)
            case Table(_, type):
                return TableEntry(f"{stem}_table", type, None, argument, argument.is_written)
        if argument.is_array:
            use = self._group.accesses.get(Columns(argument.module, argument.variable), Access())
            return TableEntry(f"{stem}_table", argument.type, argument, is_written=use.written)
        return ScalarEntry(f"{stem}_arg", argument.type, imported=argument)

    def _field_entry(self, call: KernelCall, dummy: str, field: Field, name: str) -> FieldEntry:
        group = self._group
        use = group.accesses.get(field) if group.optimised else call.footprint.get(dummy)
        use = use or Access()
        type = next(item.type for item in call.kernel.dummies if item.name == dummy)
        extents = "" if group.optimised else f"{name}_"
        neighbours = bool(use.neighbour) or use.repitched
        uses = use.read, use.written, neighbours
        is_guarded = not group.optimised and dummy in call.guarded
        return FieldEntry(name, type, extents, *uses, field, field.most_layers, is_guarded)


def _one_of(entry: FieldEntry) -> str:
    return f"{entry.name}(1)%field" if entry.most_layers else entry.name
