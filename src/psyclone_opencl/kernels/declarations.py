"""Evaluates declarations: types, kinds, shapes, derived types and constant values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import (
    build,
    complex_numbers,
    expressions,
    layout,
    numbers,
    text,
    values,
)
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.values import (
    COMPLEX,
    AnyType,
    Character,
    Complex,
    Dim,
    Dims,
    Path,
    Structure,
    Value,
)
from psyclone_opencl.semantics.kinds import TypeSpec
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import base_name, items, rule_of

Bounds = list[tuple[Any, Any]]  # The nodes of each dimension; an assumed upper bound is None.


def integer_constant(frame: Frame, node: Any) -> int:
    with frame.unit.constant():
        value = build.known(expressions.integer(frame, node))
    if value is None:
        frame.unit.needs_caller(f"'{node}' is not a constant", "use a literal or a parameter")
    return value


def kinded(base: str, kind: int) -> Type:
    """The type `integer(kind)` or `real(kind)`."""
    kinds = numbers.INTEGER_KINDS if base == "integer" else numbers.REAL_KINDS
    if kind not in kinds:
        raise Unsupported(
            f"devices have no {base}({kind})", f"use one of the kinds {', '.join(map(str, kinds))}"
        )
    return kinds[kind]


def default_integer(frame: Frame) -> Type:
    return kinded("integer", frame.kinds.integer)


def check_character_kind(kind: int | None) -> None:
    if kind != 1:
        raise Unsupported("devices have characters of kind 1 only", "use default characters")


def type_of(frame: Frame, spec: TypeSpec, symbol: Symbol | None = None) -> AnyType:
    """The device's form of a Fortran type."""
    match spec.base:
        case "derived":
            return derived(frame, frame.derived_type(spec.name))
        case "complex":
            return COMPLEX[numeric_type(frame, spec)]
        case "character":
            return text.declared(frame, spec.node, symbol)
        case "logical":
            return Type.BOOL
    return numeric_type(frame, spec)


def numeric_type(frame: Frame, spec: TypeSpec) -> Type:
    """The device's form of an integer or real type. Its kind may be any constant expression."""

    def evaluate(selector: Any) -> int:
        if not isinstance(selector, str):
            return integer_constant(frame, selector)
        kind = build.known(expressions.named(frame, selector).expr)
        if kind is None:
            raise Invalid(f"the kind '{selector}' is not a constant")
        return kind

    return kinded(spec.base, spec.kind(frame.kinds, evaluate) or 0)


def declared_type(frame: Frame, symbol: Symbol) -> AnyType:
    """The type of a symbol of `frame`, by its declaration or its first letter."""
    spec = symbol.type
    if spec is None:
        raise Invalid(f"'{symbol.name}' is not declared")
    try:
        return type_of(frame, spec, symbol)
    except Unsupported as error:
        if error.location:  # The fault is elsewhere, and the same for every name.
            raise
        raise Unsupported(f"'{symbol.name}': {error.cause}", error.remedy) from None


def bounds(symbol: Symbol) -> Bounds:
    shape = symbol.shape
    if rule_of(shape) == "Assumed_Size_Spec":
        return [*(spec.items for spec in items(shape.items[0])), (shape.items[1], None)]
    return [spec.items for spec in items(shape)]


def assumes_shape(symbol: Symbol) -> bool:
    """Whether it is declared with colons."""
    return rule_of(symbol.shape).startswith(("Assumed_Shape", "Deferred_Shape"))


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
    """Refuse a pointer or allocatable where only a procedure's own variable may be one."""
    for attribute in sorted(symbol.attributes & {"pointer", "allocatable"}):
        what = "component" if symbol.has("component") else "variable"
        raise Unsupported(
            f"the {attribute} {what} '{symbol.name}' is not one that a device can hold",
            "use a plain variable with constant bounds",
        )


def derived(user: Frame, symbol: Symbol) -> Structure:
    if symbol not in user.shared.types:
        user.shared.types[symbol] = _define(user.owner(symbol), symbol)
    return user.shared.types[symbol]


def _define(frame: Frame, symbol: Symbol) -> Structure:
    definition = symbol.known_type
    assert definition is not None
    if definition.has_parameters:
        raise Unsupported(f"the type '{symbol.name}' has type parameters")
    parent = derived(frame, frame.derived_type(definition.extends)) if definition.extends else None

    @cache
    def member(component: Symbol) -> tuple[AnyType, Dims]:
        refuse_dynamic(component)
        home = frame.owner(component)
        with home.unit.constant():
            return declared_type(home, component), explicit_dims(home, bounds(component))

    components = dict(parent.components) if parent else {}
    components.update((k, c) for k, c in definition.components.items() if not c.has("external"))
    bindings = dict(parent.bindings) if parent else {}
    for name, binding in definition.bindings.items():
        if binding.role is Role.GENERIC and name in bindings:
            binding = replace(binding, specifics=binding.specifics + bindings[name].specifics)
        bindings[name] = binding
    has_final = bool(definition.finals or (parent and parent.has_final))
    return Structure(symbol.name, components, bindings, parent, member, has_final)


def converted(value: Value, type: AnyType, dims: Dims) -> Value:
    """What assigning `value` to a variable of this type and shape would store."""
    if value.dims and not dims:
        raise Invalid("an array is given to a scalar")
    if value.dims:
        values.conforming([value, Value(type, value.at, dims)])
    if isinstance(type, Character) and isinstance(value.type, Character):
        return replace(text.resized(value, type), dims=dims)
    is_mixed = isinstance(type, Complex) or isinstance(value.type, Complex)
    if is_mixed and isinstance(type, Type | Complex) and type not in (Type.BOOL, value.type):
        return replace(complex_numbers.converted(value, type), dims=dims)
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
        type = value.type if type == Character() else type
        dims = _constant_dims(frame, symbol, value)
        data = layout.leaves(converted(value, type, dims))
    if not layout.all_constant(data):
        raise Unsupported(
            f"the value of '{symbol.name}' cannot be worked out before the run",
            "write it with literals, or make it a module variable",
            symbol.location,
        )
    return frame.shared.tables.value(symbol.name, type, dims, data)


def _constant_dims(frame: Frame, symbol: Symbol, value: Value) -> Dims:
    declared = bounds(symbol)
    if declared and declared[-1][1] is None:  # The shape is implied.
        pairs = zip(value.dims, declared, strict=False)
        return tuple(replace(dim, lower=lower_bound(frame, first)) for dim, (first, _) in pairs)
    return explicit_dims(frame, declared)


def _from_data(frame: Frame, symbol: Symbol, type: AnyType) -> Value:
    """Run the DATA statements that mention a variable, on stand-ins that only show offsets."""
    dims = explicit_dims(frame, bounds(symbol))
    length = build.known(values.size(dims)) or 0
    layout.check_length(length)
    given: dict[int, dict[Path, list[Expr]]] = {}
    for group in symbol.data:
        sources = _data_values(frame, group.items[1])
        for target, source in zip(_data_targets(frame, group.items[0]), sources, strict=False):
            offset = build.known(target.offset)
            if target.array == symbol.name and offset is not None and 0 <= offset < length:
                given[offset] = layout.leaves(converted(source, type, ()))
    zero = layout.leaves(layout.laid_out(type, (), lambda _, leaf, __: build.const(0, leaf)))
    data = {
        path: [item for offset in range(length) for item in given.get(offset, zero)[path]]
        for path in zero
    }
    return frame.shared.tables.value(symbol.name, type, dims, data)


def _data_values(frame: Frame, nodes: Any) -> Iterator[Value]:
    for node in items(nodes):
        count, source = node.items if rule_of(node) == "Data_Stmt_Value" else (None, node)
        value = expressions.evaluate(frame, source)
        yield from (value for _ in range(integer_constant(frame, count) if count else 1))


def _data_targets(frame: Frame, nodes: Any) -> Iterator[Any]:
    for node in items(nodes):
        if rule_of(node) == "Data_Implied_Do":
            inner, name, *control = node.items
            for each in expressions.implied_do(frame, name, control):
                yield from _data_targets(each, inner)
        else:
            stand_in = frame.with_names({base_name(node): _stand_in(frame, base_name(node))})
            yield from layout.leaves(expressions.evaluate(stand_in, node)).get((), [])


def _stand_in(frame: Frame, name: str) -> Value:
    dims = explicit_dims(frame, bounds(frame.scope.symbols[name]))
    return layout.laid_out(Type.I32, dims, lambda _, type, offset: ir.Element(name, offset, type))
