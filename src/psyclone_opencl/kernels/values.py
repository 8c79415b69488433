"""What a Fortran expression stands for: a type, a shape and a way to get each element.

Arrays are lazy, so sections and array expressions need no storage. A variable of derived type is
one variable or array for each intrinsic component.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, problems
from psyclone_opencl.kernels.problems import Invalid, OverLimit, Unsupported
from psyclone_opencl.kernels.unit import Index, Unit, positions

if TYPE_CHECKING:
    from psyclone_opencl.semantics.symbols import Symbol

Path = tuple[str, ...]  # Of component names.


@dataclass(frozen=True)
class Dim:
    """One dimension of an array."""

    extent: Expr
    lower: Expr = build.ONE
    limit: int | None = None  # An extent that is not constant is at most this.

    @property
    def capacity(self) -> int | None:
        return build.known(self.extent) if isinstance(self.extent, ir.Const) else self.limit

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


class Character:
    """The character types. Their only use on a device is in comparisons that the host makes."""


CHARACTER = Character()
AnyType = Type | Structure | Character


@dataclass(eq=False)
class Storage:
    """The variable that a value is, or is a part of."""

    name: str
    fixed: Unsupported | None = None  # Why it may not be written.
    written: bool = False
    is_field: bool = False

    def write(self) -> None:
        if self.fixed:
            raise self.fixed
        self.written = True


@dataclass(frozen=True)
class Value:
    """The value of an expression, whose elements are worked out only when they are asked for.

    For arrays `a + b`, `at(index)` gives the `Expr` for the sum of their elements at that index.
    For a derived type it gives a function from a component's name to its `Value`.
    """

    type: AnyType
    at: Callable[[Index], Any]
    dims: Dims = ()
    storage: Storage | None = None
    whole: str | None = None  # The private array that holds exactly these elements, in order.
    absent: bool = False  # An optional argument that was not passed.
    origin: tuple[Value, Index] | None = None  # The array that it is an element of, and where.
    typeless: bool = False  # A BOZ literal.
    allocated: Callable[[], Expr] | None = None  # Of module data.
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
        return f"type({type.name})"
    if isinstance(type, Character):
        return "character type"
    if type is Type.BOOL:
        return "logical"
    return f"{'real' if type.is_real else 'integer'}({type.bytes})"


def is_numeric(value: Value) -> bool:
    return isinstance(value.type, Type) and value.type is not Type.BOOL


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


def component(value: Value, name: str) -> Value:
    """`value%name`, of a scalar."""
    assert isinstance(value.type, Structure)
    for ancestor in value.type.ancestors():
        if ancestor.name == name and name not in value.type.components:
            return replace(value, type=ancestor, declared=None)
    if name not in value.type.components:
        raise Invalid(f"the type '{value.type.name}' has no component '{name}'")
    return replace(value.at(())(name), storage=value.storage)


def laid_out(
    type: AnyType,
    dims: Dims,
    leaf: Callable[[Path, Type, Expr], Expr],
    path: Path = (),
    outer: Expr = build.ZERO,
) -> Value:
    """A value whose intrinsic components each lie in an array that `leaf` indexes."""
    pitches = tuple(build.const(dim.capacity or 0) for dim in dims)

    def at(index: Index) -> Any:
        offset = flatten(index, pitches, outer) if dims else outer
        if isinstance(type, Structure):
            return lambda name: laid_out(*type.member(name), leaf, (*path, name), offset)
        return leaf(path, Value(type, at).intrinsic, offset)

    return Value(type, at, dims)


def allocate(unit: Unit, name: str, type: AnyType, dims: Dims) -> Value:
    """A private variable."""
    if any(dim.capacity is None for dim in dims):
        unit.needs_caller(
            f"the size of '{name}' is not known until run time, and a device cannot allocate",
            "declare it with constant bounds",
        )
    places: dict[Path, ir.Var | str] = {}

    def leaf(path: Path, leaf_type: Type, offset: Expr) -> Expr:
        if path not in places:
            hint, all_dims = "_".join((name, *path)), dims + _inner_dims(type, path)
            length = math.prod(dim.capacity or 0 for dim in all_dims)
            places[path] = (
                unit.array(hint, leaf_type, length) if all_dims else unit.scalar(hint, leaf_type)
            )
        place = places[path]
        return ir.Element(place, offset, leaf_type) if isinstance(place, str) else place

    value = replace(laid_out(type, dims, leaf), storage=Storage(name))
    if isinstance(type, Type) and dims and sizes(dims) is not None:
        leaf((), type, build.ZERO)
        return replace(value, whole=str(places[()]))
    return value


def _inner_dims(type: AnyType, path: Path) -> Dims:
    dims: Dims = ()
    for name in path:
        assert isinstance(type, Structure)
        type, more = type.member(name)
        dims += more
    return dims


def leaves(value: Value) -> dict[Path, list[Expr]]:
    """The elements of each numeric or logical component of a value of constant shape."""
    found: dict[Path, list[Expr]] = {}
    shape = sizes(value.dims)
    if shape is None:
        raise Unsupported("the shape of this array must be constant", "give it constant bounds")
    check_length(math.prod(shape))
    for index in positions(shape):
        if isinstance(value.type, Type):
            found.setdefault((), []).append(value.at(index))
        elif isinstance(value.type, Structure):
            record = value.element(index)
            numeric = (
                name for name, item in value.type.components.items() if not item.is_character
            )
            for name in numeric:
                for path, items in leaves(component(record, name)).items():
                    found.setdefault((name, *path), []).extend(items)
    return found


def check_length(length: int) -> None:
    if length > problems.CONSTANT_ELEMENTS:
        raise OverLimit(
            f"a constant array or array constructor has {length} elements; "
            f"the limit is {problems.CONSTANT_ELEMENTS}",
            "make it a module variable",
        )


class Tables:
    """The constant arrays of a program, named after their content."""

    def __init__(self) -> None:
        self.arrays: dict[str, ir.ConstantArray] = {}

    def value(self, hint: str, type: AnyType, dims: Dims, data: dict[Path, list[Any]]) -> Value:
        """A value with constant elements. It needs an array only where a subscript varies."""
        names: dict[Path, str] = {}

        def leaf(path: Path, leaf_type: Type, offset: Expr) -> Expr:
            items = data.get(path) or [build.const(0, leaf_type)]
            if isinstance(offset, ir.Const) and 0 <= offset.value < len(items):
                return items[int(offset.value)]
            if path not in names:
                values = tuple(item.value for item in items)
                names[path] = content_name("_".join((hint, *path)), (leaf_type, values))
                self.arrays[names[path]] = ir.ConstantArray(names[path], leaf_type, values)
            return ir.Element(names[path], offset, leaf_type)

        return laid_out(type, dims, leaf)


def all_constant(data: dict[Path, list[Expr]]) -> bool:
    return all(isinstance(item, ir.Const) for items in data.values() for item in items)


def content_name(hint: str, content: object) -> str:
    digest = hashlib.sha256(repr(content).encode()).hexdigest()[:8]
    return f"{hint.replace('$', '_')}_{digest}_"
