"""Evaluates declarations: types, kinds, shapes, derived types and constant values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, expressions, numbers, text, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.scopes import (
    Role,
    Symbol,
    base_name,
    describe,
    items,
    kind_of,
    word,
)
from psyclone_opencl.kernels.values import CHARACTER, AnyType, Derived, Dim, Dims, Value

Bounds = list[tuple[Any, Any]]  # The nodes of each dimension; an assumed upper bound is None.


def integer_constant(frame: Frame, node: Any) -> int:
    with frame.unit.constant():
        value = build.known(expressions.integer(frame, node))
    if value is None:
        frame.unit.needs_caller(f"'{node}' is not a constant", "use a literal or a parameter")
    return value


def kinded(base: str, kind: int) -> Type:
    """The type `integer(kind)` or `real(kind)`."""
    kinds = numbers.REAL_KINDS if base == "real" else numbers.INTEGER_KINDS
    if kind not in kinds:
        raise Unsupported(
            f"devices have no {base}({kind})", f"use one of the kinds {', '.join(map(str, kinds))}"
        )
    return kinds[kind]


def type_of(frame: Frame, spec: Any) -> AnyType:
    """The type that a type specification names."""
    if kind_of(spec) == "Declaration_Type_Spec":
        return derived(frame, frame.derived_type(word(spec.items[1])))
    if kind_of(spec) != "Intrinsic_Type_Spec":
        return derived(frame, frame.derived_type(word(spec)))
    base, selector = word(spec.items[0]), spec.items[1]
    if "complex" in base:
        raise complex_numbers()
    if base == "character":
        return CHARACTER
    if base == "logical":
        return Type.BOOL
    if base in ("doubleprecision", "byte"):
        return Type.I8 if base == "byte" else Type.F64
    return kinded(base, integer_constant(frame, selector.items[1]) if selector else 4)


def complex_numbers() -> Unsupported:
    return Unsupported("devices have no complex type", "use pairs of reals")


def declared_type(frame: Frame, symbol: Symbol) -> AnyType:
    """The type of a symbol of `frame`, by its declaration or its first letter."""
    if "enumerator" in symbol.attributes:
        return Type.I32
    letter = symbol.name[0]
    if symbol.type is None and letter not in symbol.scope.implicit:
        return Type.I32 if letter in "ijklmn" else Type.F32
    spec = symbol.type or symbol.scope.implicit[letter]
    if spec is None:
        raise Invalid(f"'{symbol.name}' is not declared")
    try:
        return type_of(frame, spec)
    except Unsupported as error:
        raise Unsupported(f"'{symbol.name}': {error.cause}", error.remedy, error.location) from None


def bounds(symbol: Symbol) -> Bounds:
    shape = symbol.shape
    if kind_of(shape) == "Assumed_Size_Spec":
        return [*(spec.items for spec in items(shape.items[0])), (shape.items[1], None)]
    return [spec.items for spec in items(shape)]


def assumes_shape(symbol: Symbol) -> bool:
    """Whether it is declared with colons."""
    return kind_of(symbol.shape).startswith(("Assumed_Shape", "Deferred_Shape"))


def lower_bound(frame: Frame, node: Any) -> Expr:
    return build.ONE if node is None else frame.unit.freeze(expressions.index(frame, node))


def explicit_dims(frame: Frame, declared: Bounds) -> Dims:
    dims = []
    for first, last in declared:
        lower = build.ONE if first is None else expressions.index(frame, first)
        extent = build.trips(lower, expressions.index(frame, last))
        dims.append(Dim(frame.unit.freeze(extent), frame.unit.freeze(lower)))
    return tuple(dims)


def refuse_dynamic(symbol: Symbol) -> None:
    if "pointer" in symbol.attributes:
        raise Unsupported(
            f"'{symbol.name}' is a pointer, which a device cannot follow",
            "use the variable itself, or ASSOCIATE",
        )
    if "allocatable" in symbol.attributes:
        raise Unsupported(
            f"'{symbol.name}' is allocatable, and a device cannot allocate",
            "declare it with constant bounds",
        )


def derived(user: Frame, symbol: Symbol) -> Derived:
    if symbol not in user.program.types:
        user.program.types[symbol] = _define(user.owner(symbol), symbol)
    return user.program.types[symbol]


def _define(frame: Frame, symbol: Symbol) -> Derived:
    attributes, _, parameters = symbol.node.content[0].items
    if parameters is not None:
        raise Unsupported(f"the type '{symbol.name}' has type parameters")
    extends = [item for item in items(attributes) if word(item).startswith("extends(")]
    parent = derived(frame, frame.derived_type(word(extends[0].items[1]))) if extends else None

    @cache
    def member(component: Symbol) -> tuple[AnyType, Dims]:
        refuse_dynamic(component)
        home = frame.owner(component)
        with home.unit.constant():
            return declared_type(home, component), explicit_dims(home, bounds(component))

    components = dict(parent.components) if parent else {}
    components.update((item.name, item) for item in _components(symbol))
    bindings = dict(parent.bindings) if parent else {}
    for binding in _bindings(symbol):
        if binding.role is Role.GENERIC and binding.name in bindings:
            binding.specifics += bindings[binding.name].specifics
        bindings[binding.name] = binding
    return Derived(symbol.name, components, bindings, parent, member)


def _statements(definition: Symbol, part: str) -> Iterator[Any]:
    for node in definition.node.content:
        if kind_of(node) == part:
            yield from node.content


def _components(definition: Symbol) -> Iterator[Symbol]:
    hidden = "Private_Components_Stmt" in map(kind_of, definition.node.content)
    for statement in _statements(definition, "Component_Part"):
        if kind_of(statement) == "Data_Component_Def_Stmt":
            for entity in items(statement.items[2]):
                component = Symbol(word(entity.items[0]), definition.scope)
                describe(component, statement, entity)
                if hidden and "public" not in component.attributes:
                    component.attributes.add("private")
                yield component


def _bindings(definition: Symbol) -> Iterator[Symbol]:
    for statement in _statements(definition, "Type_Bound_Procedure_Part"):
        kind, parts = kind_of(statement), statement.children
        if kind == "Specific_Binding":
            binding = Symbol(word(parts[3]), definition.scope, Role.PROCEDURE, statement)
            binding.attributes = set(map(word, items(parts[1])))
            binding.specifics = [word(parts[4] or parts[3])]
            yield binding
        elif kind == "Generic_Binding":
            names = list(map(word, items(parts[2])))
            yield Symbol(word(parts[1]), definition.scope, Role.GENERIC, statement, specifics=names)
        elif kind == "Final_Binding":
            yield Symbol("(final)", definition.scope, Role.PROCEDURE, statement)


def converted(value: Value, type: AnyType, dims: Dims) -> Value:
    """What assigning `value` to a variable of this type and shape would store."""
    if value.dims and not dims:
        raise Invalid("an array is given to a scalar")
    if value.dims:
        values.conforming([value, Value(type, value.at, dims)])
    if isinstance(type, Type) and (type is Type.BOOL) == (value.intrinsic is Type.BOOL):
        return Value(type, lambda index: build.cast(value.at(index), type), dims)
    if type is not value.type:
        names = values.type_name(value.type), values.type_name(type)
        raise Invalid("a value of {} cannot be converted to {}".format(*names))
    return Value(type, value.at, dims)


def constant_value(frame: Frame, symbol: Symbol) -> Value:
    """The value of a parameter, or the initial value of a variable or component."""
    type = declared_type(frame, symbol)
    with frame.unit.constant():
        if symbol.initial is None and "enumerator" in symbol.attributes:
            before = expressions.named(frame, symbol.previous.name) if symbol.previous else None
            return values.scalar(build.add(before.expr, build.ONE) if before else build.ZERO)
        if symbol.initial is None:
            return _from_data(frame, symbol, type)
        value = expressions.evaluate(frame, symbol.initial)
        if type is CHARACTER:
            return text.declared(frame, symbol, value)
        dims = _constant_dims(frame, symbol, value)
        data = values.leaves(converted(value, type, dims))
    if not values.all_constant(data):
        raise Unsupported(
            f"the value of '{symbol.name}' cannot be worked out before the run",
            "write it with literals, or make it a module variable",
            symbol.location,
        )
    return frame.program.tables.value(symbol.name, type, dims, data)


def _constant_dims(frame: Frame, symbol: Symbol, value: Value) -> Dims:
    declared = bounds(symbol)
    if declared and declared[-1][1] is None:  # The shape is implied.
        pairs = zip(value.dims, declared, strict=False)
        return tuple(replace(dim, lower=lower_bound(frame, first)) for dim, (first, _) in pairs)
    return explicit_dims(frame, declared)


def _from_data(frame: Frame, symbol: Symbol, type: AnyType) -> Value:
    """Run the DATA statements that mention a variable, on stand-ins that only show offsets."""
    dims = explicit_dims(frame, bounds(symbol))
    leaf_type = Value(type, lambda _: None).intrinsic
    length = build.known(values.size(dims)) or 0
    values.check_length(length)
    elements: list[Expr] = [build.const(0, leaf_type)] * length
    for group in symbol.data:
        sources = _data_values(frame, group.items[1])
        for target, source in zip(_data_targets(frame, group.items[0]), sources, strict=False):
            offset = build.known(target.offset)
            if target.array == symbol.name and offset is not None and 0 <= offset < length:
                elements[offset] = converted(source, type, ()).expr
    return frame.program.tables.value(symbol.name, type, dims, {(): elements})


def _data_values(frame: Frame, nodes: Any) -> Iterator[Value]:
    for node in items(nodes):
        count, source = node.items if kind_of(node) == "Data_Stmt_Value" else (None, node)
        value = expressions.evaluate(frame, source)
        yield from (value for _ in range(integer_constant(frame, count) if count else 1))


def _data_targets(frame: Frame, nodes: Any) -> Iterator[Any]:
    for node in items(nodes):
        if kind_of(node) == "Data_Implied_Do":
            inner, name, *control = node.items
            for each in expressions.implied_do(frame, name, control):
                yield from _data_targets(each, inner)
        else:
            stand_in = frame.with_names({base_name(node): _stand_in(frame, base_name(node))})
            yield from values.leaves(expressions.evaluate(stand_in, node)).get((), [])


def _stand_in(frame: Frame, name: str) -> Value:
    dims = explicit_dims(frame, bounds(frame.scope.symbols[name]))
    return values.laid_out(Type.I32, dims, lambda _, type, offset: ir.Element(name, offset, type))
