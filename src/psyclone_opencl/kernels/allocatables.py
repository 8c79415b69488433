"""Local allocatable variables.

Such a variable has room for the largest shape that any statement gives it, which `sizes` works
out in the end. Allocating it only sets the variables that hold its bounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr
from psyclone_opencl.kernels import (
    assignment,
    build,
    calls,
    declarations,
    expressions,
    layout,
    pointers,
    text,
    values,
    variables,
)
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid, NeedsInlining, Unsupported
from psyclone_opencl.kernels.unit import Unit, referenced
from psyclone_opencl.kernels.values import Character, Dim, Dims, Dynamic, Value
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import items, rule_of, word

#: gfortran's STAT and ERRMSG if the variable is allocated already, and if it is not yet.
_ALREADY = 5014, b"Attempt to allocate an allocated object"
_NOT_YET = 1, b"Attempt to deallocate an unallocated object"


@dataclass(frozen=True)
class Allocatable(Dynamic):
    name: str
    is_allocated: ir.Var
    #: The variables for the bounds of each dimension, and then for a deferred length.
    dims: Dims
    room: tuple[ir.Var, ...]

    def reshape(self, unit: Unit, dims: Dims) -> None:
        if len(dims) != len(self.dims):
            raise Invalid(f"'{self.name}' is given another rank")
        new = [
            (unit.freeze(dim.room), unit.freeze(dim.extent), unit.freeze(dim.lower)) for dim in dims
        ]
        for own, room, (most, extent, lower) in zip(self.dims, self.room, new, strict=True):
            unit.reserve(self.name, most, room)
            # The minimum changes no value, but tells `sizes` how large the extent can be.
            unit.assign(
                own.extent, extent if extent == most else build.builtin("min", extent, most)
            )
            if own.lower != build.ONE:  # A length has no lower bound.
                unit.assign(own.lower, lower)
        unit.assign(self.is_allocated, build.TRUE)


def variable(frame: Frame, symbol: Symbol) -> Value:
    unit, name = frame.unit, symbol.name
    if unit.is_function:
        raise NeedsInlining
    if symbol.has("class") or symbol.is_saved:
        raise Unsupported(
            f"'{name}' is allocatable, and saved or polymorphic", "make it a plain local"
        )
    type = declarations.declared_type(frame, symbol)
    dims = tuple(
        Dim(unit.copy(build.ZERO, f"{name}_size"), unit.copy(build.ONE, f"{name}_first"))
        for _ in range(symbol.rank)
    )
    varying, fixed = dims, []
    if type == Character():
        type = Character(Dim(unit.copy(build.ZERO, f"{name}_length")))
        varying += (type.length,)
    elif isinstance(type, Character):
        fixed = [unit.reserve(name, type.length.room)]
    room = tuple(unit.scalar(f"{name}_room", ir.Type.I32) for _ in varying)
    state = Allocatable(name, unit.copy(build.FALSE, f"{name}_allocated"), varying, room)
    value = layout.in_room(unit, name, type, dims, [*room, *fixed])
    return replace(value, dynamic=state, allocated=lambda: state.is_allocated)


def _state(frame: Frame, node: Any) -> tuple[Value, Allocatable]:
    value = expressions.evaluate(frame, node)
    if not isinstance(value.dynamic, Allocatable):
        assignment.writable(value)
        raise Unsupported(
            f"'{node}' is not a local allocatable variable, and a device has no heap",
            "make it one",
        )
    return value, value.dynamic


def _options(frame: Frame, nodes: Any) -> dict[str, Value]:
    found = {word(n.items[0]): expressions.evaluate(frame, n.items[1]) for n in items(nodes)}
    if "stat" in found:
        assignment.assign(frame.unit, found["stat"], values.scalar(build.ZERO))
    return found


def _fail(
    frame: Frame, options: dict[str, Value], condition: Expr, fault: tuple[int, bytes]
) -> Expr:
    """Set STAT where the condition holds, and say whether the statement goes on."""
    if "stat" not in options:
        return build.TRUE
    with frame.unit.guarded(condition):
        frame.unit.assign(options["stat"].expr, build.const(fault[0]))
        if "errmsg" in options:
            assignment.assign(frame.unit, options["errmsg"], text.constant(frame, fault[1]))
    return build.invert(condition)


def allocate(frame: Frame, node: Any) -> None:
    unit, (spec, listed, extras) = frame.unit, node.items
    options = _options(frame, extras)
    model = options.get("source") or options.get("mold")
    for item in items(listed):
        name, shape = item.items if rule_of(item) == "Allocation" else (item, None)
        dims = partial(_shape, frame, shape, model)
        if pointer := pointers.named(frame, name):
            _fill(frame, pointers.allocate(frame, pointer, dims), options.get("source"))
            continue
        value, state = _state(frame, name)
        with unit.guarded(_fail(frame, options, state.is_allocated, _ALREADY)):
            length: Dims = ()
            if len(state.dims) > len(value.dims):
                length = (text.length(model) if model else text.declared(frame, spec).length,)
            state.reshape(unit, dims() + length)
            _fill(frame, value, options.get("source"))


def _shape(frame: Frame, shape: Any, model: Value | None) -> Dims:
    if shape is None and model:
        return model.dims
    return declarations.explicit_dims(frame, [bounds.items for bounds in items(shape)])


def _fill(frame: Frame, value: Value, source: Value | None) -> None:
    if source:
        assignment.assign(frame.unit, value, source)
    else:
        variables.initialise(frame, value)


def deallocate(frame: Frame, node: Any) -> None:
    unit, options = frame.unit, _options(frame, node.items[1])
    for item in items(node.items[0]):
        pointer = pointers.named(frame, item)
        state = pointer.number if pointer else _state(frame, item)[1].is_allocated
        nothing = build.const(0, state.type)
        _fail(frame, options, build.binary("==", state, nothing), _NOT_YET)
        unit.assign(state, nothing)


def move(frame: Frame, source: Value, target: Value) -> None:
    """MOVE_ALLOC, which copies here."""
    if not (isinstance(source.dynamic, Allocatable) and isinstance(target.dynamic, Allocatable)):
        raise Unsupported("'move_alloc' is given other than local variables", "copy the values")
    release(frame.unit, target)
    with frame.unit.guarded(source.dynamic.is_allocated):
        assign(frame, target, source)
    release(frame.unit, source)


def release(unit: Unit, value: Value) -> None:
    if isinstance(value.dynamic, Allocatable):
        unit.assign(value.dynamic.is_allocated, build.FALSE)


def assign(frame: Frame, target: Value, source: Value) -> None:
    """Intrinsic assignment, which gives a variable of another shape that of the source."""
    unit, state = frame.unit, target.dynamic
    assert isinstance(state, Allocatable)
    is_deferred = len(state.dims) > len(target.dims)
    if (source.dims or is_deferred) and _depends(unit, source, state):
        source = assignment.stored(unit, _pinned(unit, source), "t")
    dims = source.dims or target.dims
    pairs = list(zip(target.dims, dims, strict=False))
    differs = _differs(state, target.dims, dims)
    kept = [replace(new, lower=build.select(differs, new.lower, own.lower)) for own, new in pairs]
    state.reshape(unit, (*kept, *([text.length(source)] if is_deferred else [])))
    shape = tuple(replace(new, lower=own.lower) for own, new in pairs)
    calls.assign(frame, replace(target, dims=shape), source)


def _depends(unit: Unit, value: Value, state: Allocatable) -> bool:
    """Whether a value may change when the variable is given new bounds."""
    if not isinstance(value.type, ir.Type):
        return True
    with unit.capture() as code:
        element = value.at(tuple(ir.Var("", ir.Type.I32) for _ in value.dims))
    bounds = (node for dim in value.dims for node in (dim.extent, dim.lower, dim.room))
    own = referenced(node for dim in state.dims for node in (dim.extent, dim.lower))
    return not own.keys().isdisjoint(referenced([*code, element, *bounds]))


def _pinned(unit: Unit, value: Value) -> Value:
    """With bounds that keep their values when an allocatable's change."""

    def pinned(dim: Dim) -> Dim:
        within = dim.within and unit.freeze(dim.within)
        return Dim(unit.freeze(dim.extent), unit.freeze(dim.lower), dim.limit, within)

    type = Character(pinned(value.type.length)) if isinstance(value.type, Character) else value.type
    return replace(value, type=type, dims=tuple(map(pinned, value.dims)))


def _differs(state: Allocatable, old: Sequence[Dim], new: Sequence[Dim]) -> Expr:
    found = build.invert(state.is_allocated)
    for own, other in zip(old, new, strict=False):
        found = build.logical("||", found, build.binary("!=", own.extent, other.extent))
    return found
