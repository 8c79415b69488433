"""Local pointers, each of which stands for one of the few targets that statements give it.

A pointer is an integer variable: 0 if it is null, and otherwise the number of its target. Using
it chooses among the targets that have been seen so far.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr
from psyclone_opencl.kernels import (
    assignment,
    build,
    declarations,
    expressions,
    layout,
    values,
    variables,
)
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid, NeedsInlining, Unsupported
from psyclone_opencl.kernels.values import Dims, Dynamic, Storage, Value
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import base_name, descendants, items, rule_of, word

_REMEDY = "use the variable itself, or ASSOCIATE"


@dataclass(eq=False)
class Candidates:
    """What some pointers may stand for. Pointers that are assigned to each other share one."""

    values: list[Value] = field(default_factory=list)
    #: The loops in which one of the pointers has been used, and so cannot gain a target.
    used_in: set[object] = field(default_factory=set)
    #: Whether a target is another element or section each time round a loop.
    moves: bool = False


@dataclass(eq=False)
class Pointer(Dynamic):
    symbol: Symbol
    frame: Frame
    number: ir.Var
    targets: Candidates
    stand_in: Value  # Its value while it has no target.
    depth: int  # Of loops, where it came to exist.
    #: The statements that have set it, each with the loops that it is in.
    settings: list[tuple[ir.Stmt, list[object]]] = field(default_factory=list)

    def set(self, number: Expr) -> None:
        unit = self.frame.unit
        unit.assign(self.number, number)
        self.settings.append((unit.code[-1], self.loops()))

    def note_use(self) -> None:
        """In a loop it may have a target from the round before, unless it has been set since."""
        fresh = [loops for setting, loops in self.settings if self.frame.unit.has_run(setting)]
        self.targets.used_in.update(self.loops()[max(map(len, fresh), default=0) :])

    def loops(self) -> list[object]:
        """Those that the current statement is in, and that the pointer outlives."""
        return self.frame.unit.enclosing_loops[self.depth :]

    def value(self) -> Value:
        """What it stands for now."""
        self.note_use()
        first, *others = self.targets.values or [self.stand_in]
        found = first
        number = self.frame.unit.copy(self.number, "target") if others else self.number
        for place, other in enumerate(others, 2):
            found = values.chosen(build.binary("==", number, place), other, found)
        if others:
            choices = tuple(item.storage for item in self.targets.values if item.storage)
            found = replace(found, storage=Storage(self.symbol.name, choices=choices))
        return replace(found, dynamic=self, allocated=lambda: build.binary("!=", self.number, 0))


def variable(frame: Frame, symbol: Symbol) -> Value:
    unit = frame.unit
    if unit.is_function:
        raise NeedsInlining
    if symbol.has("class", "external"):
        raise Unsupported(f"'{symbol.name}' is a polymorphic or procedure pointer", _REMEDY)
    partners = (frame.values.get(name) for name in _partners(frame, symbol.name))
    known = (item.dynamic for item in partners if isinstance(item, Value))
    targets = next((item.targets for item in known if isinstance(item, Pointer)), Candidates())
    stand_in = replace(variables.absent(frame, symbol), absent=False)
    number = unit.copy(build.ZERO, symbol.name)
    pointer = Pointer(symbol, frame, number, targets, stand_in, len(unit.enclosing_loops))
    return replace(stand_in, dynamic=pointer)


def _partners(frame: Frame, name: str) -> set[str]:
    """The names that `a => b` statements link with this one, by way of local pointers."""
    local = {k for k, item in frame.scope.symbols.items() if item.has("pointer")}
    local -= set(frame.scope.dummy_names)
    links = [
        {word(node.items[0]), word(node.items[2])}
        for node in descendants(frame.scope.node)
        if rule_of(node) == "Pointer_Assignment_Stmt" and node.items[1] is None
    ]
    found = {name}
    for _ in links:
        found = found.union(*(link for link in links if link & found and link <= local))
    return found


def current(value: Value) -> Value:
    """The value itself, or for a local pointer its target."""
    return value.dynamic.value() if isinstance(value.dynamic, Pointer) else value


def named(frame: Frame, node: Any) -> Pointer | None:
    """The local pointer that a node names. This does not count as a use of it."""
    found = expressions.binding(frame, node).dynamic if rule_of(node) == "Name" else None
    return found if isinstance(found, Pointer) else None


def _assignable(frame: Frame, node: Any) -> Pointer:
    pointer = named(frame, node)
    if pointer is None:
        raise Unsupported(f"it associates '{node}', which is not a local pointer", _REMEDY)
    return pointer


def nullify(frame: Frame, node: Any) -> None:
    for item in items(node.items[1]):
        _assignable(frame, item).set(build.ZERO)


def associate(frame: Frame, node: Any) -> None:
    """`pointer(bounds) => source`."""
    left, bounds, source = node.items
    pointer, other = _assignable(frame, left), named(frame, source)
    targets = pointer.targets
    if word(source).startswith("null(") and frame.find("null", libraries=False) is None:
        pointer.set(build.ZERO)
    elif other and other.targets is targets and bounds is None:
        if targets.moves and pointer.loops():
            raise _in_loop(pointer)
        other.note_use()
        pointer.set(other.number)
    else:
        target, is_associated = _target(frame, pointer, bounds, source)
        number = build.const(_number(pointer, target))
        pointer.set(build.select(is_associated, number, build.ZERO))


def allocate(frame: Frame, pointer: Pointer, dims: Callable[[], Dims]) -> Value:
    """ALLOCATE gives a pointer a new variable as its target."""
    unit, symbol = frame.unit, pointer.symbol
    if pointer.loops() and frame is not pointer.frame:
        raise _in_loop(pointer)
    pointer.targets.moves |= bool(pointer.loops())
    with unit.copying(bool(pointer.loops())):
        type = declarations.declared_type(pointer.frame, symbol)
        target = layout.allocate(unit, symbol.name, type, dims())
    pointer.set(build.const(_number(pointer, target)))
    return target


def _number(pointer: Pointer, target: Value) -> int:
    targets = pointer.targets
    for number, known in enumerate(targets.values, 1):
        if (known.at, known.dims) == (target.at, target.dims):
            return number
    if targets.used_in.intersection(pointer.loops()):
        raise _in_loop(pointer)
    targets.values.append(target)
    return len(targets.values)


def _target(frame: Frame, pointer: Pointer, bounds: Any, source: Any) -> tuple[Value, Expr]:
    unit, name = frame.unit, pointer.symbol.name
    if pointer.loops():
        _check_repeated(frame, pointer, source)
        pointer.targets.moves |= bounds is not None or "(" in str(source)
    with unit.copying(bool(pointer.loops())):
        value = expressions.evaluate(frame, source)
        if value.storage is None:
            raise Unsupported(f"the target of the pointer '{name}' is not a variable", _REMEDY)
        is_associated = value.allocated() if value.allocated else build.TRUE
        if rule_of(source) != "Name":
            value = assignment.snapshot(unit, value, name)
        value = _bounded(frame, value.as_declared(), items(bounds))
    declared = declarations.declared_type(pointer.frame, pointer.symbol)
    if not variables.accepts(pointer.symbol, declared, value.type):
        raise Invalid(f"the pointer '{name}' is given {values.type_name(value.type)}")
    if len(value.dims) != pointer.symbol.rank:
        raise Invalid(f"the pointer '{name}' is given another rank")
    plain = replace(value, allocated=None, dynamic=None, present=None, absent=False, origin=None)
    return plain, is_associated


def _check_repeated(frame: Frame, pointer: Pointer, source: Any) -> None:
    """In a loop, the target must not hang on variables that change while the pointer keeps it."""
    base = frame.find(base_name(source))
    value = base if isinstance(base, Value) else None
    if isinstance(base, Symbol) and base.is_data:
        found = variables.value_of(frame, base)
        value = found if isinstance(found, Value) else None
    hangs = value and isinstance(value.dynamic, Pointer) and value.dynamic.targets.moves
    if frame is not pointer.frame or hangs:
        raise _in_loop(pointer)


def _bounded(frame: Frame, value: Value, bounds: list[Any]) -> Value:
    if not bounds:
        return value
    if rule_of(bounds[0]) == "Bounds_Remapping":
        return values.reshaped(value, declarations.explicit_dims(frame, [b.items for b in bounds]))
    lowers = (declarations.lower_bound(frame, bound.items[0]) for bound in bounds)
    dims = (replace(dim, lower=lower) for dim, lower in zip(value.dims, lowers, strict=True))
    return replace(value, dims=tuple(dims))


def _in_loop(pointer: Pointer) -> Unsupported:
    return Unsupported(
        f"the pointer '{pointer.symbol.name}' gets new targets in a loop, which cannot be followed",
        "associate it in each round before it is used, or use ASSOCIATE",
    )


def is_associated_with(pointer: Value, target: Value) -> Expr:
    """ASSOCIATED with a TARGET, where each of the two is one of some whole variables."""
    found: Expr = build.FALSE
    for first, one in _cases(pointer):
        for second, other in _cases(target):
            if one.at is other.at and one.extents == other.extents:
                both = build.logical("&&", first, second)
                for extent in one.extents:
                    both = build.logical("&&", both, build.binary(">", extent, 0))
                found = build.logical("||", found, both)
            elif not _are_distinct(one, other):
                raise Unsupported(
                    "'associated' compares parts of one variable, or module data", _REMEDY
                )
    return found


def _cases(value: Value) -> list[tuple[Expr, Value]]:
    if not isinstance(value.dynamic, Pointer):
        return [(value.allocated() if value.allocated else build.TRUE, value)]
    number, targets = value.dynamic.number, value.dynamic.targets.values
    return [(build.binary("==", number, n), item) for n, item in enumerate(targets, 1)]


def _are_distinct(one: Value, other: Value) -> bool:
    """Two fields may be the same, and so may two names for module data."""
    first, second = (item.storage.variables() if item.storage else set() for item in (one, other))
    shared = [any(x.is_field or x.in_module for x in group) for group in (first, second)]
    return first.isdisjoint(second) and not all(shared)
