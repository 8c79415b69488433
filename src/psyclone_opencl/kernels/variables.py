"""Binds the data names of a scope to values, each when it is first needed."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.kernels import (
    allocatables,
    assignment,
    build,
    declarations,
    imports,
    layout,
    pointers,
    problems,
    text,
    values,
)
from psyclone_opencl.kernels.frames import Binding, Frame, Procedure
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Index
from psyclone_opencl.kernels.values import (
    AnyType,
    Character,
    Dim,
    Dims,
    Storage,
    Structure,
    Value,
)
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import rule_of

_LARGE_TABLE = 512  # Elements.
_TINY_TABLE = 128  # Bytes. These may be a stencil's offsets, which the analysis must see.


def value_of(user: Frame, symbol: Symbol) -> Binding:
    """What a data symbol stands for in code that goes into the user's unit."""
    constant = "parameter" in symbol.attributes
    if symbol.scope.is_module:
        return (
            _module_parameter(user, symbol) if constant else imports.module_variable(user, symbol)
        )
    if symbol.scope.category == "submodule" and not constant:
        raise Unsupported(
            f"'{symbol.name}' is a variable of a submodule, which the host cannot pass",
            "declare it in the module",
        )
    frame = user.owner(symbol)
    if frame.is_on_host and not constant and user.unit is not frame.unit:
        return imports.host_variable(user, symbol)
    value = _bound(frame, symbol)
    return value if constant else frame.bound(symbol.name, user.unit)


def _module_parameter(user: Frame, symbol: Symbol) -> Binding:
    """The host supplies one that cannot be worked out here, or would fill constant memory."""
    home = user.owner(symbol)
    if symbol in user.shared.unfolded and not user.scope.is_module:
        return imports.module_variable(user, symbol)
    try:
        value = _bound(home, symbol)
    except Unsupported:
        could_be_kind = not symbol.shape and symbol.base == "integer"
        if user.scope.is_module or could_be_kind:
            raise
        user.shared.unfolded.add(symbol)
        return imports.module_variable(user, symbol)
    if not isinstance(value, Value) or _is_resident(user, symbol, value):
        return value
    return _sent(imports.module_variable(user, symbol), value)


def _is_resident(user: Frame, symbol: Symbol, value: Value) -> bool:
    """Module parameters may take half of constant memory; local ones have nowhere else to go."""
    resident, size = user.shared.resident, _bytes(value.type, value.dims)
    if size <= _TINY_TABLE or symbol in resident:
        return True
    room = problems.CONSTANT_BYTES // 2 - sum(resident.values())
    if size <= room and (build.known(values.size(value.dims)) or 0) <= _LARGE_TABLE:
        resident[symbol] = size
    return symbol in resident


def _bytes(type: AnyType, dims: Dims) -> int:
    if isinstance(type, Structure):
        each = sum(_bytes(*type.member(name)) for name in type.components)
    else:
        each = type.bytes if isinstance(type, Type) else type.length.capacity or 0
    return each * (build.known(values.size(dims)) or 0)


def _sent(table: Value, value: Value) -> Value:
    """The host's `table` where a subscript varies, and elsewhere the constant `value`."""

    def at(index: Index) -> Any:
        if None in map(build.known, index):
            return table.at(index)
        if isinstance(value.type, Structure):
            return lambda name: _sent(table.at(index)(name), value.at(index)(name))
        return value.at(index)

    return replace(table, at=at)


def _bound(frame: Frame, symbol: Symbol) -> Binding:
    if symbol.name not in frame.values:
        if symbol.name in frame.pending:
            raise Invalid(f"the declaration of '{symbol.name}' depends on itself")
        frame.pending.add(symbol.name)
        try:
            with frame.unit.capture() as code:
                frame.values[symbol.name] = _bind(frame, symbol)
            frame.entry.extend(code)
        finally:
            frame.pending.discard(symbol.name)
    return frame.values[symbol.name]


def enter(frame: Frame) -> None:
    """Do what Fortran does on entry: fix dummies and bounds, and initialise structures."""
    for symbol in list(frame.scope.symbols.values()):
        if symbol.role is not Role.DATA or "parameter" in symbol.attributes:
            continue
        needs_code = symbol.base in ("derived", "character") or symbol.has("pointer", "allocatable")
        if symbol.name in frame.scope.dummy_names or symbol.shape or needs_code:
            with suppress(Unsupported):  # It is raised again wherever the name is used.
                value_of(frame, symbol)


def saved_write(symbol: Symbol) -> Unsupported:
    return Unsupported(
        f"it writes the saved variable '{symbol.name}', which all points share",
        "remove SAVE and any initial value from its declaration, or keep the value in a field",
    )


def _bind(frame: Frame, symbol: Symbol) -> Binding:
    if "parameter" in symbol.attributes:
        return declarations.constant_value(frame, symbol)
    for attribute in sorted(symbol.attributes & {"common", "equivalence"}):
        raise Unsupported(
            f"'{symbol.name}' shares its storage through {attribute.upper()}",
            "use a module variable",
        )
    if symbol.name in frame.scope.dummy_names:
        return _dummy(frame, symbol, frame.actuals.get(symbol.name))
    is_carried = frame.shared.is_carried(symbol)
    if symbol.has("allocatable"):
        return allocatables.variable(frame, symbol)
    if symbol.has("pointer") and not is_carried:
        return pointers.variable(frame, symbol)
    if symbol.has("pointer"):
        raise Unsupported(
            f"the saved pointer '{symbol.name}' may keep its target from one call to the next",
            "associate it at the start of every call",
        )
    if is_carried:
        initial = symbol.initial or symbol.data
        value = declarations.constant_value(frame, symbol) if initial else _local(frame, symbol)
        return replace(value, storage=Storage(symbol.name, saved_write(symbol)), whole=None)
    return _local(frame, symbol)


def _local(frame: Frame, symbol: Symbol) -> Value:
    type = declarations.declared_type(frame, symbol)
    if declarations.assumes_shape(symbol) or rule_of(symbol.shape) == "Assumed_Size_Spec":
        raise Invalid(f"'{symbol.name}' has no bounds")
    dims = declarations.explicit_dims(frame, declarations.bounds(symbol))
    outside, frame.unit.location = frame.unit.location, symbol.location
    try:
        value = layout.allocate(frame.unit, symbol.name, type, dims)
    finally:
        frame.unit.location = outside
    initialise(frame, value)
    return value


def initialise(frame: Frame, variable: Value) -> None:
    """Give the components of a structure their default values."""
    type = variable.type
    if not isinstance(type, Structure):
        return
    if type.has_final:
        raise Unsupported(f"the type '{type.name}' has a FINAL procedure")
    if isinstance(type, values.Complex):
        return

    def visit(record: Value) -> None:
        for name, symbol in type.components.items():
            if symbol.attributes & {"pointer", "allocatable"}:
                continue
            part = values.component(record, name)
            if symbol.initial is None:
                initialise(frame, part)
            else:
                default = declarations.constant_value(frame.owner(symbol), symbol)
                assignment.store(frame.unit, part, default)

    frame.unit.each(variable.extents, lambda index: visit(variable.element(index)))


def _dummy(frame: Frame, symbol: Symbol, value: Value | Procedure | None) -> Binding:
    if value is None:
        return absent(frame, symbol)
    if isinstance(value, Procedure):
        return value
    type = declarations.declared_type(frame, symbol)
    if isinstance(type, Structure):
        is_class = symbol.has("class")
        value = replace(value, declared=type) if is_class else value.as_declared()
    if not accepts(symbol, type, value.type):
        raise Invalid(
            f"'{symbol.name}' of '{frame.scope.name}' is {values.type_name(type)}, "
            f"but is given {values.type_name(value.type)}"
        )
    if symbol.has("pointer", "allocatable"):
        return _dynamic_dummy(frame, symbol, value)
    present = (value.present or value.allocated) if symbol.has("optional") else None
    value = replace(value, allocated=None, dynamic=None)
    if isinstance(type, Character) and type.known not in (None, text.length(value)):
        value = _with_declared_length(symbol, value, type)
    value = replace(_with_declared_shape(frame, symbol, value), present=present)
    if "value" in symbol.attributes:
        return replace(assignment.stored(frame.unit, value, symbol.name), present=present)
    if "intent(out)" in symbol.attributes:
        initialise(frame, value)
    return value


def _dynamic_dummy(frame: Frame, symbol: Symbol, value: Value) -> Value:
    if symbol.rank != len(value.dims):
        raise Invalid(f"'{symbol.name}' of '{frame.scope.name}' is given another rank")
    if symbol.has("allocatable") and symbol.has("intent(out)"):
        assignment.writable(value)
        allocatables.release(frame.unit, value)
    is_pointer = isinstance(value.dynamic, pointers.Pointer)
    value = value if is_pointer == symbol.has("pointer") else replace(value, dynamic=None)
    return replace(value, allocated=value.allocated or (lambda: build.TRUE))


def _with_declared_length(symbol: Symbol, value: Value, type: Character) -> Value:
    """A dummy is the first characters of its actual."""
    if symbol.shape and type.length.extent != text.length(value).extent:
        raise Unsupported(
            f"the array '{symbol.name}' may be given characters of another length",
            "declare it with len=*",
        )
    if symbol.shape or type.length.extent == text.length(value).extent:
        return replace(value, type=type)
    return replace(text.string(type.length, text.codes(value)), storage=value.storage)


def accepts(dummy: Symbol, declared: AnyType, given: AnyType) -> bool:
    if isinstance(given, Structure) and dummy.has("class"):
        return any(declared is type for type in given.ancestors())
    return declared is given or (isinstance(declared, Character) and isinstance(given, Character))


def _with_declared_shape(frame: Frame, symbol: Symbol, value: Value) -> Value:
    declared = declarations.bounds(symbol)
    if declarations.assumes_shape(symbol) or not declared:
        if len(declared) != len(value.dims):
            raise Invalid(f"'{symbol.name}' of '{frame.scope.name}' is given another rank")
        lowers = [declarations.lower_bound(frame, first) for first, _ in declared]
        dims = [replace(dim, lower=lower) for dim, lower in zip(value.dims, lowers, strict=True)]
        return replace(value, dims=tuple(dims))
    if not value.dims and value.origin is None:
        raise Invalid(f"the array '{symbol.name}' of '{frame.scope.name}' is given a scalar")
    source, start = value.origin or (value, ())
    first = frame.unit.freeze(values.flatten(start, source.extents)) if start else build.ZERO
    source = replace(source, type=value.type, declared=value.declared)
    return values.reshaped(source, shaped_like(frame, symbol, source), first)


def shaped_like(frame: Frame, symbol: Symbol, source: Value) -> Dims:
    """The shape of an explicit-shape or assumed-size dummy that lies over `source`."""
    declared = declarations.bounds(symbol)
    lower, upper = declared[-1]
    shape = declarations.explicit_dims(frame, declared[:-1] if upper is None else declared)
    if upper is None:
        inner = values.size(shape)  # The last of these may be incomplete.
        last = build.binary("/", build.add(values.size(source.dims), inner, -1), inner)
        shape += (Dim(last, declarations.lower_bound(frame, lower)),)
    total = values.size(source.dims)
    limit = build.known(total)
    return tuple(replace(dim, limit=limit, within=total) for dim in shape)


def absent(frame: Frame, symbol: Symbol) -> Value:
    """A stand-in, since code that uses an absent argument is valid as long as it does not run."""
    type = declarations.declared_type(frame, symbol)
    type = Character(Dim(build.ZERO)) if isinstance(type, Character) else type
    place = layout.allocate(frame.unit, symbol.name, type, ())
    if isinstance(type, Type):
        frame.unit.assign(place.expr, build.const(0, type))
    extent = frame.unit.copy(build.ZERO) if symbol.shape else build.ZERO
    dims = [Dim(extent, limit=1) for _ in declarations.bounds(symbol)]
    return replace(place.view(dims, lambda _: ()), absent=True, allocated=lambda: build.FALSE)
