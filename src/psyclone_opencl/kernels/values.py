"""What a Fortran expression stands for: a type, a shape and a way to get each element.

Arrays are lazy, so sections and array expressions need no storage. `layout` gives variables theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.semantics.symbols import Symbol

Path = tuple[str, ...]  # Of component names.


@dataclass(frozen=True)
class Dim:
    """One dimension of an array."""

    extent: Expr
    lower: Expr = build.ONE
    limit: int | None = None  # An extent that is not constant is at most this.
    within: Expr | None = None  # Or, if no constant is known, at most this.

    @property
    def capacity(self) -> int | None:
        return build.known(self.extent) if isinstance(self.extent, ir.Const) else self.limit

    @property
    def pitch(self) -> Expr:
        """How many elements a variable of this shape has in storage along it."""
        return self.extent if self.capacity is None else build.const(self.capacity)

    @property
    def room(self) -> Expr:
        """The pitch, in a form that shows all that is known about its largest value."""
        if self.capacity is None and self.within is not None:
            return build.builtin("min", self.extent, self.within)
        return self.pitch

    def part(self, extent: Expr) -> Dim:
        """The dimension of a section that has `extent` of these elements."""
        return Dim(extent, limit=self.capacity, within=self.room)

    @property
    def upper(self) -> Expr:
        return build.add(self.lower, self.extent, -1)


Dims = tuple[Dim, ...]


@dataclass(eq=False)
class Structure:
    """A derived type as a device holds it, with its inherited members among its own.

    Components are described on demand, so that unused ones need not translate.
    """

    name: str
    components: dict[str, Symbol]
    bindings: dict[str, Symbol]
    parent: Structure | None
    describe: Callable[[Symbol], tuple[AnyType, Dims]]
    has_final: bool = False

    def member(self, name: str) -> tuple[AnyType, Dims]:
        if name not in self.components:
            raise Invalid(f"the type '{self.name}' has no component '{name}'")
        return self.describe(self.components[name])

    def ancestors(self) -> Iterator[Structure]:
        """Itself, then the types that it extends."""
        yield self
        if self.parent:
            yield from self.parent.ancestors()


@dataclass(eq=False)
class Complex(Structure):
    """A complex type, held as a structure of the reals `re` and `im`."""

    part: Type = Type.F32


def _complex(part: Type) -> Complex:
    components = {name: Symbol(name) for name in ("re", "im")}
    return Complex(f"complex({part.bytes})", components, {}, None, lambda _: (part, ()), part=part)


#: The complex type whose parts have a real type.
COMPLEX = {part: _complex(part) for part in (Type.F32, Type.F64)}


@dataclass(frozen=True)
class Character:
    """A character type. `known` is None while its length is assumed or deferred."""

    known: Dim | None = None

    @property
    def length(self) -> Dim:
        if self.known is None:
            raise Unsupported("a character variable has no length of its own", "declare its length")
        return self.known


class HostQuery(Protocol):
    def __call__(self, type: Type, spelling: str, offset: Expr | None = None) -> Expr:
        """The value of Fortran in which `{}` is a module variable; with `offset`, an element."""


@dataclass(frozen=True)
class Text:
    """A character scalar. If it is module data, the host can answer questions about it."""

    code: Callable[[Expr], Expr]  # The byte at a position, from 0.
    spelling: str = ""  # Fortran for it, to be used in what `ask` is given.
    ask: HostQuery | None = None


AnyType = Type | Structure | Character


@dataclass(eq=False)
class Storage:
    """The variable that a value is, or is a part of."""

    name: str
    fixed: Unsupported | None = None  # Why it may not be written.
    written: bool = False
    is_field: bool = False
    in_module: bool = False
    choices: tuple[Storage, ...] = ()  # The variables that a pointer may stand for.

    def write(self) -> None:
        if self.fixed:
            raise self.fixed
        self.written = True
        for choice in self.choices:
            choice.write()

    def variables(self) -> set[Storage]:
        """Those that it may be."""
        return {self}.union(*(choice.variables() for choice in self.choices))


class Dynamic:
    """What a local allocatable or pointer has besides its value."""


@dataclass(frozen=True)
class Value:
    """The value of an expression, whose elements are worked out only when they are asked for.

    For arrays `a + b`, `at(index)` gives the `Expr` for the sum of their elements at that index.
    For a derived type it gives a function from a component's name to its `Value`, and for
    characters a `Text`.
    """

    type: AnyType
    at: Callable[[Index], Any]
    dims: Dims = ()
    storage: Storage | None = None
    whole: str | None = None  # The private array that holds exactly these elements, in order.
    absent: bool = False  # An optional argument that was not passed.
    origin: tuple[Value, Index] | None = None  # The array that it is an element of, and where.
    typeless: bool = False  # A BOZ literal.
    allocated: Callable[[], Expr] | None = None  # Of an allocatable; of a pointer, associated.
    dynamic: Dynamic | None = None
    present: Callable[[], Expr] | None = None  # Of an optional dummy that is given either.
    declared: Structure | None = None  # Of a CLASS dummy, whose `type` is that of its actual.

    @property
    def extents(self) -> Index:
        return tuple(dim.extent for dim in self.dims)

    @property
    def intrinsic(self) -> Type:
        if not isinstance(self.type, Type):
            raise Unsupported(
                f"a value of {type_name(self.type)} is used where a device needs a number",
                "use numeric and logical values only",
            )
        return self.type

    @property
    def expr(self) -> Expr:
        """The value of a scalar of intrinsic type."""
        type = self.intrinsic
        if self.dims:
            raise Invalid(f"an array of {type_name(type)} is used where a scalar is needed")
        return self.at(())

    def element(self, index: Index) -> Value:
        """One element. A scalar is the same everywhere."""
        if not self.dims:
            return self
        item = self.at(index)
        return Value(self.type, lambda _: item, storage=self.storage, declared=self.declared)

    def view(self, dims: Sequence[Dim], place: Callable[[Index], Index]) -> Value:
        """The same elements in another arrangement."""
        view = Value(self.type, lambda index: self.at(place(index)), tuple(dims), self.storage)
        return replace(view, declared=self.declared) if self.declared else view

    def as_declared(self) -> Value:
        """What generic resolution, assignment and a dummy that is not CLASS see of it."""
        return replace(self, type=self.declared, declared=None) if self.declared else self

    def rebased(self) -> Value:
        """With the lower bounds of an expression."""
        return replace(self, dims=tuple(replace(dim, lower=build.ONE) for dim in self.dims))


def type_name(type: AnyType) -> str:
    if isinstance(type, Structure):
        return type.name if isinstance(type, Complex) else f"type({type.name})"
    if isinstance(type, Character):
        return "character type"
    if type is Type.BOOL:
        return "logical"
    return f"{'real' if type.is_real else 'integer'}({type.bytes})"


def is_numeric(value: Value) -> bool:
    return isinstance(value.type, Type) and value.type is not Type.BOOL


def is_number(value: Value) -> bool:
    """Whether it is integer, real or complex."""
    return is_numeric(value) or isinstance(value.type, Complex)


def scalar(node: Expr, storage: Storage | None = None) -> Value:
    return Value(node.type, lambda _: node, storage=storage)


def sizes(dims: Dims) -> list[int] | None:
    """The shape, if it is constant."""
    found = [int(dim.extent.value) for dim in dims if isinstance(dim.extent, ir.Const)]
    return found if len(found) == len(dims) else None


def size(dims: Dims) -> Expr:
    total: Expr = build.ONE
    for dim in dims:
        total = build.multiply(total, dim.extent)
    return total


def flatten(index: Index, extents: Index, outer: Expr = build.ZERO) -> Expr:
    """The place of a position in array element order, after `outer` whole arrays."""
    for position, extent in zip(index[::-1], extents[::-1], strict=True):
        outer = build.add(position, build.multiply(extent, outer))
    return outer


def unflatten(offset: Expr, extents: Index) -> Index:
    index = []
    for extent in extents[:-1]:
        index.append(build.binary("%", offset, extent))
        offset = build.binary("/", offset, extent)
    return (*index, offset)[: len(extents)]


def reshaped(value: Value, dims: Dims, first: Expr = build.ZERO) -> Value:
    """Sequence association: the elements of `value` from `first` on, in the shape `dims`."""
    extents = tuple(dim.extent for dim in dims)
    if first == build.ZERO and extents[:-1] == value.extents[:-1] and value.dims:
        result = value.view(dims, lambda index: index)
    else:
        result = value.view(
            dims, lambda index: unflatten(build.add(flatten(index, extents), first), value.extents)
        )
    complete = first == build.ZERO and size(dims) == size(value.dims)
    return replace(result, whole=value.whole if complete else None)


def conforming(values: Sequence[Value]) -> Dims:
    """The shape of an elemental operation, from the operands that say most about it."""
    shapes = [value.dims for value in values if value.dims]
    if len({len(dims) for dims in shapes}) > 1:
        raise Invalid("arrays of different ranks are combined")
    result = []
    for dims in zip(*shapes, strict=True):
        if len({dim.extent for dim in dims if isinstance(dim.extent, ir.Const)}) > 1:
            raise Invalid("arrays of different shapes are combined")
        best = min(dims, key=lambda dim: (build.known(dim.extent) is None, dim.capacity is None))
        result.append(replace(best, lower=build.ONE))
    return tuple(result)


def broadcast(unit: Unit, value: Value) -> Value:
    """A scalar operand of an array operation is evaluated once, before any element is stored."""
    if value.dims or value.absent or not isinstance(value.type, Type):
        return value
    return scalar(unit.freeze(value.expr))


def elementwise(unit: Unit, function: Callable[..., Expr], *values: Value) -> Value:
    """Apply a function of scalar expressions to scalars or conforming arrays."""
    types = [value.intrinsic for value in values]
    dims = conforming(values)
    if not dims:
        return scalar(function(*[value.at(()) for value in values]))
    with unit.capture():
        type = function(*[ir.Var("", type) for type in types]).type
    operands = [broadcast(unit, value) for value in values]
    return Value(type, lambda index: function(*[item.at(index) for item in operands]), dims)


def mapped(unit: Unit, function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function of scalar values, of any type, to scalars or conforming arrays."""
    dims = conforming(operands)
    if not dims:
        return function(*operands)
    spread = [broadcast(unit, operand) for operand in operands]

    def one(index: Index) -> Value:
        return function(*[operand.element(index) for operand in spread])

    with unit.capture():
        type = one((build.ZERO,) * len(dims)).type
    return Value(type, lambda index: one(index).at(()), dims)


def characters(value: Value) -> Value:
    """A character scalar as an array of bytes."""
    if not isinstance(value.type, Character) or value.dims:
        raise Invalid(f"{type_name(value.type)} is used where a character scalar is needed")
    code = value.at(()).code
    return Value(Type.I8, lambda index: code(index[0]), (value.type.length,), value.storage)


def parts(value: Value) -> Iterator[tuple[Path, Value]]:
    """The components of a scalar structure, or the bytes of a character scalar."""
    if isinstance(value.type, Structure):
        yield from (((name,), component(value, name)) for name in value.type.components)
    else:
        yield (), characters(value)


def chosen(condition: Expr, if_true: Value, if_false: Value) -> Value:
    """One of two values of the same type and rank. It can be assigned to if both can."""
    if isinstance(condition, ir.Const):
        return if_true if condition.value else if_false

    def pick(first: Expr, second: Expr) -> Expr:
        return first if first == second else build.select(condition, first, second)

    def dim(first: Dim, second: Dim) -> Dim:
        limits = first.capacity, second.capacity
        limit = None if None in limits else max(filter(None, limits), default=0)
        return Dim(pick(first.extent, second.extent), pick(first.lower, second.lower), limit)

    def at(index: Index) -> Any:
        first, second = if_true.at(index), if_false.at(index)
        if isinstance(type, Structure):
            return lambda name: chosen(condition, first(name), second(name))
        if isinstance(type, Character):
            return Text(lambda k: pick(first.code(k), second.code(k)))
        return pick(first, second)

    type = if_true.type
    if isinstance(type, Character) and isinstance(if_false.type, Character):
        type = Character(dim(type.length, if_false.type.length))
    elif type is not if_false.type or len(if_true.dims) != len(if_false.dims):
        raise Unsupported("it chooses between values of different types or ranks")
    return Value(type, at, tuple(map(dim, if_true.dims, if_false.dims)))


def component(value: Value, name: str) -> Value:
    """`value%name`, of a scalar."""
    assert isinstance(value.type, Structure)
    for ancestor in value.type.ancestors():
        if ancestor.name == name and name not in value.type.components:
            return replace(value, type=ancestor, declared=None)
    if name not in value.type.components:
        raise Invalid(f"the type '{value.type.name}' has no component '{name}'")
    return replace(value.at(())(name), storage=value.storage)
