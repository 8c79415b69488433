"""Turns the expressions of a host statement into those of a kernel, and collects its arguments.

    h(k)%data(i+1, j) * weight(k) / grid%dx
    -->  ocl_field1(ocl_i + 1, ocl_j, k - first) * ocl_table2(k - first) / ocl_value3

Numbers and arrays of them get new names. Constants, procedures, text and objects keep theirs, since
the kernel is translated inside the statement's own scope. Anything that is not understood raises
StaysOnHost.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    guards,
    names_in,
    substituted,
    text_of,
    variable_of,
)
from psyclone_opencl.host.offload.outline import HostValue, Operand, Origin, Outline
from psyclone_opencl.host.references import Part, Reference, fields_in
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.semantics.types import constant, type_of_symbol
from psyclone_opencl.source.syntax import (
    APPLICATIONS,
    arguments,
    base_name,
    children,
    items,
    links,
    rule_of,
    spelling,
    word,
)

_TYPES = {
    **{("integer", type.bytes): type for type in (Type.I8, Type.I16, Type.I32, Type.I64)},
    **{("real", type.bytes): type for type in (Type.F32, Type.F64)},
}
_SHAPE_INQUIRIES = ("size", "lbound", "ubound")
#: What an expression that the host evaluates early may call: these have no effects.
_PLAIN = (*_SHAPE_INQUIRIES, "min", "max", "abs", "int", "nint", "merge", "mod", "modulo")
_NOT_PLAIN = ("pointer", "allocatable", "volatile")
LAYER = "ocl_layer"


@dataclass(frozen=True)
class Surroundings:
    """What capturing needs to know about the rest of the program."""

    #: Whether a pointer, dummy or associate name may stand for the data of a field.
    may_be_field_data: Callable[[Symbol], bool]
    #: Whether that field can then be found at run time.
    is_traceable: Callable[[Symbol], bool]
    #: The modules' arrays that live on the device.
    columns: Collection[Symbol] = ()


class Capture:
    """Subclasses say, in `array_reference`, which element of an array a point uses."""

    def __init__(
        self, scope: Scope, around: Surroundings, results: Mapping[int, tuple[str, Type, int]]
    ) -> None:
        self.scope = scope
        self.outline = Outline()
        self._around = around
        #: By the id of its node: the variable, type and rank of each reduction made beforehand.
        self._results = results
        #: The kernel's name for each variable that the statement assigns, by its text.
        self.assigned: dict[str, str] = {}
        self._operands: dict[tuple[str, bool], Operand] = {}
        self._values: dict[str, HostValue] = {}
        self._grids_are_tables = False

    def text(self, node: Base) -> str:
        """The kernel's Fortran for an expression or statement."""
        return str(substituted(node, self.change))

    def change(self, node: Base) -> Base | str | None:
        if self.is_precomputed(node):
            name, type, rank = self._results[id(node)]
            if rank:
                raise StaysOnHost("it uses the position of an extreme as an array")
            return self.value(name, type)
        if rule_of(node) in ("Actual_Arg_Spec", "Component_Spec"):
            return f"{node.items[0]} = {self.text(node.items[1])}"
        if not links(node):
            return None
        if reference := variable_of(self.scope, node):
            return self._renamed_scalar(reference, node) or self._variable(reference)
        return self._not_a_variable(node)

    def is_precomputed(self, node: Base) -> bool:
        return id(node) in self._results

    def shifts(self, operand: Operand) -> list[str]:
        """What the kernel adds to the statement's indices of an operand, to count from 1."""
        return [self.integer(f"ocl_shift({operand.number}, {axis})") for axis in (1, 2)]

    def array_reference(self, reference: Reference) -> str:
        """The kernel's Fortran for a reference to an array or to a part of one."""
        raise NotImplementedError

    def call(self, name: str, node: Base) -> str:
        """The kernel's Fortran for a call of a function."""
        return f"{name}({', '.join(map(self.text, items(node.items[1])))})"

    def _not_a_variable(self, node: Base) -> str:
        chain = links(node) or []
        symbol = self.scope.lookup(chain[0].name)
        if len(chain) == 1 and not chain[0].bracketed and symbol and symbol.role is Role.LIBRARY:
            return word(node)
        if len(chain) == 2 and [x.bracketed for x in chain] == [False, True]:
            owner = variable_of(self.scope, F.Name(chain[0].name))
            if owner and owner.type and not owner.rank:
                applied = node.items[-1] if rule_of(node) == "Data_Ref" else node
                return self.call(f"{self.as_it_is(owner)}%{chain[1].name}", applied)
        if len(chain) > 1 or rule_of(node) not in APPLICATIONS:
            raise StaysOnHost(f"'{spelling(node)}' is not a variable of a known type")
        if symbol is None and chain[0].name in _SHAPE_INQUIRIES:
            given = arguments(node.items[1])
            if len(given) > 2 or any(key == "kind" for key, _ in given):
                raise StaysOnHost(f"'{spelling(node)}' is given KIND")
            if chain[0].name != "size" and len(given) < 2:
                raise StaysOnHost(f"'{spelling(node)}' is an array")
            return self.integer(self.on_host(node))
        return self.call(chain[0].name, node)

    def _renamed_scalar(self, reference: Reference, node: Base) -> str | None:
        """A reference holds the declared name, which USE may have changed."""
        if not isinstance(node, F.Name) or word(node) == reference.root.name:
            return None
        is_plain = not (reference.rank or reference.type or reference.has(*_NOT_PLAIN))
        if not is_plain:
            raise StaysOnHost(f"'{reference.root.name}' has another name here")
        self._check_unchanged(reference)
        if reference.has("parameter"):
            return word(node)
        return self.value(word(node), self.type_of(reference))

    def _check_name(self, reference: Reference) -> None:
        if self.scope.lookup(reference.root.name) is not reference.root:
            raise StaysOnHost(f"'{reference.root.name}' has another name here")

    def _variable(self, reference: Reference) -> str:
        text = text_of(reference)
        if text in self.assigned:
            return self.assigned[text]
        if reference.type or (reference.last.is_character and not reference.rank):
            return self.as_it_is(reference)
        self._check_unchanged(reference)
        is_varying = any(map(self.varies, (s for x in reference.parts for s in x.subscripts)))
        if self.is_resident(reference) or reference.rank or is_varying:
            return self.array_reference(reference)
        if reference.root.has("parameter") and text == reference.root.name:
            return text
        self.guard(reference)
        return self.value(text, self.type_of(reference))

    def as_it_is(self, reference: Reference) -> str:
        """Leave it to the translator to ask the host for the parts of a variable that are read."""
        if reference.root.selector is not None or fields_in(reference, pointers=True):
            raise StaysOnHost(f"it uses the whole of '{reference}'")
        if any(part.variable.declared_in is None for part in reference.parts):
            raise StaysOnHost(f"it uses '{reference}', which belongs to a library")
        self._check_name(reference)
        return text_of(reference, self.text)

    def assigns(self, reference: Reference) -> None:
        """Note that the statement changes a scalar. The caller names it in `assigned`."""
        if reference.has("pointer", "equivalence", "volatile") or reference.root.selector:
            raise StaysOnHost(f"it assigns '{reference}', which may have another name")
        self._check_name(reference)
        self._check_unchanged(reference)
        self.outline.changed.append(reference)

    def _check_unchanged(self, reference: Reference) -> None:
        """A variable that the statement assigns must not be reached under another spelling."""
        selected = self._selected() if reference.root.selector is not None else set()
        for other in self.outline.changed:
            is_shared = other.has("target") and reference.has("pointer", "target")
            in_two_commons = other.has("common") and reference.has("common")
            is_shared |= in_two_commons and other.root.declared_in is not reference.root.declared_in
            if (
                (reference.last is other.last and not self._are_apart(reference, other))
                or (is_shared and not self.is_on_device(reference))
                or other.root.name in selected
            ):
                raise StaysOnHost(f"'{reference}' may be the same as '{other}', which it assigns")

    def _selected(self) -> set[str]:
        """The variables that the ASSOCIATE constructs round the statement give other names."""
        symbols = (x for scope in self.scope.outwards() for x in scope.symbols.values())
        return {base_name(x.selector) for x in symbols if x.selector is not None}

    def _are_apart(self, one: Reference, other: Reference) -> bool:
        """Whether they are different elements of one array, as `sums(1)` and `sums(2)` are."""
        if len(one.parts) > 1 or len(other.parts) > 1:
            return False
        pairs = zip(one.parts[0].subscripts, other.parts[0].subscripts, strict=False)
        values = [{constant(self.scope, x) for x in pair} for pair in pairs]
        return any(len(pair) == 2 and None not in pair for pair in values)

    def varies(self, node: Base) -> bool:
        """Whether an expression may differ from one point to the next."""
        changing = {reference.last.name for reference in self.outline.changed}
        return not names_in(node).isdisjoint({*changing, "data"})

    def is_on_device(self, reference: Reference) -> bool:
        """Whether it is the data of a field, or a grid array."""
        symbol = reference.last
        if reference.is_grid_array:
            return not self._grids_are_tables
        if reference.field:
            return True
        is_alias = symbol.rank or symbol.has("pointer") or symbol.selector is not None
        return bool(is_alias) and not reference.type and self._around.may_be_field_data(symbol)

    def has_columns(self, reference: Reference) -> bool:
        return reference.root in self._around.columns

    def is_resident(self, reference: Reference) -> bool:
        return self.is_on_device(reference) or self.has_columns(reference)

    def look_for_a_field(self, nodes: Iterable[Base]) -> None:
        """The device reaches grid arrays through a field. Without one, they are sent as tables."""
        found = list(filter(None, (variable_of(self.scope, node) for node in nodes)))
        has_field = any(self.is_on_device(x) and not x.is_grid_array for x in found)
        self._grids_are_tables = not has_field and any(map(self.has_columns, found))

    def type_of(self, reference: Reference) -> Type:
        found = type_of_symbol(self.scope, reference.last)
        spec = reference.last.type
        if found.base == "logical" and spec and spec.selector is None:
            return Type.BOOL
        if (type := _TYPES.get((found.base, found.kind or 0))) is None:
            raise StaysOnHost(f"'{reference}' is not of a type that a device has")
        return type

    def guard(self, reference: Reference) -> None:
        """Have the host check that it may evaluate a reference, before the statement runs."""
        self._check_name(reference)
        if reference.has("assumed-size", "volatile"):
            raise StaysOnHost(f"'{reference}' is volatile, or its size is not known")
        for subscript in (s for part in reference.parts for s in part.subscripts):
            self.on_host(subscript)
        self.outline.guards.update(dict.fromkeys(guards(reference)))

    def on_host(self, node: Base) -> str:
        """An integer expression that the host evaluates once, before the statement."""
        chain = links(node)
        if self.is_precomputed(node):
            raise StaysOnHost("a subscript or bound holds a reduction")
        if chain and (reference := variable_of(self.scope, node)):
            if reference.rank or self.is_resident(reference) or text_of(reference) in self.assigned:
                raise StaysOnHost(f"a subscript or bound depends on '{reference}'")
            self._check_unchanged(reference)
            if not isinstance(node, F.Name) or reference.has("optional", *_NOT_PLAIN):
                self.guard(reference)
        elif chain and (symbol := self.scope.lookup(chain[0].name)):
            if symbol.role is not Role.LIBRARY or chain[0].bracketed:
                raise StaysOnHost(f"a subscript or bound holds '{spelling(node)}'")
        elif chain:
            self._plain_call(node, chain[0].name)
        else:
            if isinstance(node, F.Array_Constructor):
                raise StaysOnHost("a subscript or bound is an array")
            if isinstance(node, F.Add_Operand) and node.items[1] == "/":
                self.outline.guards[f"{self.on_host(node.items[2])} /= 0"] = None
            for child in children(node):
                self.on_host(child)
        return spelling(node)

    def _plain_call(self, node: Base, name: str) -> None:
        if name not in _PLAIN or rule_of(node) not in APPLICATIONS:
            raise StaysOnHost(f"a subscript or bound holds '{spelling(node)}'")
        given = [value for _, value in arguments(node.items[1])]
        if name in _SHAPE_INQUIRIES and (array := variable_of(self.scope, given[0])):
            self.guard(array)
            del given[0]
        for value in given:
            self.on_host(value)
        if name in ("mod", "modulo"):
            self.outline.guards[f"{spelling(given[-1])} /= 0"] = None

    def value(
        self, text: str, type: Type, *, table: Reference | None = None, written: bool = False
    ) -> str:
        """The kernel's name for something that the host passes."""
        if text not in self._values:
            name = f"ocl_{'table' if table else 'value'}{len(self._values) + 1}"
            large = table if table and table.last.rank >= 2 else None
            self._values[text] = HostValue(name, text, type, bool(table), written, large=large)
            self.outline.values.append(self._values[text])
        return self._values[text].name

    def integer(self, text: str) -> str:
        return text if text.isdigit() else self.value(f"int({text}, 4)", Type.I32)

    def local(self, type: Type) -> str:
        name = f"ocl_local{len(self.outline.locals) + 1}"
        self.outline.locals[name] = type
        return name

    def table_element(self, reference: Reference, place: int, subscripts: Sequence[str]) -> str:
        """An element of an ordinary array. Its part at `place` has the kernel's `subscripts`."""
        parts = list(reference.parts)
        parts[place] = Part(parts[place].variable)
        array, after = Reference(tuple(parts[: place + 1])), parts[place + 1 :]
        if any(x.rank or x.variable.has("pointer", "allocatable") for x in after):
            raise StaysOnHost(f"'{reference}' cannot be sent as one array")
        self.guard(array)
        for subscript in (s for part in after for s in part.subscripts):
            self.on_host(subscript)
        whole = Reference(tuple(parts))
        table = self.value(text_of(whole), self.type_of(reference), table=whole)
        offset = "0"
        for axis, subscript in reversed(list(enumerate(subscripts, 1))):
            low, high = (f"{end}({text_of(array)}, {axis})" for end in ("lbound", "ubound"))
            extent = self.integer(f"{high} - {low} + 1")
            offset = f"({subscript}) - {self.integer(low)} + {extent} * ({offset})"
        return f"{table}({offset})"

    def column_element(
        self, reference: Reference, subscripts: Sequence[str], column: Hashable, assigned: bool
    ) -> str:
        """An element of an array of columns. `column` is as in `Operand.columns`."""
        operand = self._column_operand(reference)
        operand.columns.add(column)
        operand.is_written |= assigned
        if assigned and reference.root.name in self._selected():
            raise StaysOnHost(f"'{reference.root.name}' has another name here")
        self.outline.absorbed_columns.append(reference)
        return self.table_element(reference, 0, subscripts)

    def anchor_operand(self, reference: Reference) -> Operand:
        """The operand that sets the points. Setting them is not a use of its data."""
        if self.has_columns(reference):
            return self._column_operand(reference)
        operand, _ = self.operand(reference)
        self.outline.absorbed.pop()
        return operand

    def _column_operand(self, reference: Reference) -> Operand:
        array, name = reference.whole(), reference.root.name
        if (name, False) not in self._operands:
            self.guard(array)
            number, type = len(self._operands) + 1, self.type_of(array)
            operand = Operand(number, f"ocl_columns{number}", Origin.COLUMNS, array, type)
            self._operands[name, False] = operand
            self._values[name] = HostValue(operand.name, name, type, True, operand=operand)
            self.outline.operands.append(operand)
            self.outline.values.append(self._values[name])
        return self._operands[name, False]

    def operand(self, reference: Reference, apart: bool = False) -> tuple[Operand, str]:
        """The operand for field data or a grid array, and any subscript that picks its layer.

        With `apart`, where all reads come first, it is another operand than the one written.
        """
        self.outline.absorbed.append(reference)
        earlier, self.outline.guards = self.outline.guards, {}
        array, layers = self._without_layer(reference.whole())
        self.guard(layers[0] if layers else array)
        own, self.outline.guards = tuple(self.outline.guards), earlier | self.outline.guards
        key = text_of(array), apart and self.outline.reads_first
        if key not in self._operands:
            number = len(self._operands) + 1
            origin = Origin.LAYERS if layers else self._origin(array)
            operand = Operand(number, f"ocl_field{number}", origin, array, self.type_of(array))
            if layers:
                operand.layers, operand.most_layers = layers, self._declared_layers(*layers)
            operand.guards = own
            self._operands[key] = operand
            self.outline.operands.append(operand)
        if not layers:
            return self._operands[key], ""
        picked = self.text(reference.parts[len(layers[0].parts) - 1].subscripts[layers[1] - 1])
        first = self.integer(f"lbound({text_of(layers[0])}, {layers[1]})")
        return self._operands[key], f", ({picked}) - {first}"

    def _origin(self, array: Reference) -> Origin:
        if array.field or array.is_grid_array:
            return Origin.FIELD if array.field else Origin.GRID
        if array.last.rank != 2 or not self._around.is_traceable(array.last):
            raise StaysOnHost(f"it cannot be told which field '{array}' is the data of")
        return Origin.ARRAY

    def _without_layer(self, array: Reference) -> tuple[Reference, tuple[Reference, int] | None]:
        """If one subscript on the way to a field varies, the field is one of several layers."""
        if any(part.rank for part in array.parts[:-1]):
            raise StaysOnHost(f"'{array}' is a section of an array of fields")
        varying = [
            (place, axis)
            for place, part in enumerate(array.parts)
            for axis, subscript in enumerate(part.subscripts)
            if self.varies(subscript)
        ]
        if not varying:
            return array, None
        if len(varying) > 1 or not array.field:
            raise StaysOnHost(f"more than one subscript picks the field of '{array}'")
        (place, axis), parts = varying[0], list(array.parts)
        subscripts = list(parts[place].subscripts)
        for other in (s for x in parts for s in x.subscripts if not self.varies(s)):
            self.on_host(other)
        subscripts[axis] = F.Name(LAYER)
        parts[place] = replace(parts[place], subscripts=tuple(subscripts))
        layers = Reference(tuple(parts[: place + 1])).whole()
        return Reference(tuple(parts)), (layers, axis + 1)

    def _declared_layers(self, layers: Reference, axis: int) -> int:
        """Their number, if the declaration gives it; otherwise 0."""
        low, high = declared_bounds(layers.last, axis - 1)
        return 0 if low is None or high is None else max(high - low + 1, 1)


def declared_bounds(symbol: Symbol, axis: int) -> tuple[int | None, int | None]:
    """The bounds of an array along an axis, from 0, where they are constants."""
    specs = items(symbol.shape)
    if symbol.declared_in is None or len(specs) != symbol.rank or symbol.selector is not None:
        return None, None
    low, high = specs[axis].items
    first = 1 if low is None else constant(symbol.scope, low)
    return first, None if high is None else constant(symbol.scope, high)


def storage_index(array: Reference, axis: int, index: Counter[str]) -> Counter[str]:
    """An index counted from 1, if the array starts where it seems to. The host checks that."""
    low = None if array.last is library.DATA else declared_bounds(array.last, axis)[0]
    result = Counter(index)
    result[""] += 0 if low is None else 1 - low
    return result


def at_offset(operand: Operand, offset: Sequence[int], layer: str = "") -> str:
    return f"{operand.name}(ocl_i + ({offset[0]}), ocl_j + ({offset[1]}){layer})"
