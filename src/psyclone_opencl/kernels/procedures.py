"""Calls of the user's procedures: as functions of OpenCL C where possible, otherwise inlined."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.kernels import (
    assignment,
    build,
    declarations,
    layout,
    pointers,
    problems,
    statements,
    values,
    variables,
)
from psyclone_opencl.kernels.frames import Frame, Procedure, unsupported
from psyclone_opencl.kernels.problems import NeedsInlining, OverLimit, Problem, Unsupported
from psyclone_opencl.kernels.shared import SharedState
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Dim, Storage, Value
from psyclone_opencl.semantics.scopes import Scope

Actuals = dict[str, Value | Procedure]
_Form = tuple[str, Type, tuple[int, ...]]  # A dummy that is present, and its actual's shape.

_PRIVATE = "__private"
_COPIED = 64  # A constant array or a section of more elements than this is not copied for a call.


@dataclass(frozen=True)
class _Compiled:
    name: str
    result: Type | None  # If any dummy is written, it comes back through a last parameter.
    written: frozenset[str]
    imports: tuple[ir.Import, ...]
    problems: tuple[Problem, ...]
    call_depth: int


def require_parsed(scope: Scope) -> None:
    if unparsed := scope.file.unparsed(scope.node):
        raise unsupported(unparsed.refusal)


def probe(frame: Frame, procedure: Procedure) -> Frame:
    """An activation that serves only to evaluate declarations."""
    return Frame(frame.shared, frame.unit.scratch(), procedure.scope, procedure.host)


def call(frame: Frame, procedure: Procedure, actuals: Actuals) -> Value | None:
    given = {name: value for name, value in actuals.items() if isinstance(value, Value)}
    if "elemental" in procedure.scope.prefixes and any(value.dims for value in given.values()):
        return _elemental(frame, procedure, given)
    unit = frame.unit
    given = {k: assignment.snapshot(unit, v, k) if v.dims else v for k, v in given.items()}
    forms = _forms(procedure.scope, given) if len(given) == len(actuals) else None
    compiled = None if forms is None else _compiled(frame, procedure, forms)
    if compiled is None or _overlap(compiled, given):
        given = {k: v if v.dims else assignment.snapshot(unit, v, k) for k, v in given.items()}
        return _inline(frame, procedure, {**actuals, **given})
    _check_depth(frame.shared, procedure.scope, compiled.call_depth)
    unit.call_depth = max(unit.call_depth, len(frame.shared.calls) + compiled.call_depth)
    for problem in compiled.problems:  # It may have been compiled for another call.
        calls = (*unit.calls, (procedure.scope.name, unit.location), *problem.calls[1:])
        unit.add(replace(problem, calls=calls))
    return _invoke(unit, compiled, {name: given[name] for name, _, _ in forms or ()})


def _overlap(compiled: _Compiled, given: dict[str, Value]) -> bool:
    """Whether a written argument may be part of another, as in `call step(x, x)`.

    Fortran forbids that, but compilers pass addresses and programs rely on it. A function would
    work on copies.
    """
    stores = {name: value.storage.variables() for name, value in given.items() if value.storage}
    pairs = ((one, other) for one in compiled.written for other in stores if other != one)
    return any(stores.get(one, set()) & stores[other] for one, other in pairs)


def _elemental(frame: Frame, procedure: Procedure, given: dict[str, Value]) -> Value | None:
    scope, unit = procedure.scope, frame.unit
    tests = {
        name: value.present or value.allocated
        for name, value in given.items()
        if scope.symbols[name].has("optional")
    }
    certain = [value for name, value in given.items() if not tests.get(name)]
    dims = values.conforming(certain) or values.conforming(list(given.values()))
    given = {name: values.broadcast(unit, value) for name, value in given.items()}

    def one(index: Index) -> Value | None:
        elements: Actuals = {
            name: replace(item.element(index), present=tests.get(name))
            for name, item in given.items()
        }
        return call(frame, procedure, elements)

    if scope.result is None:
        for name, value in given.items():
            if "intent(in)" in scope.symbols[name].attributes and value.storage is None:
                given[name] = assignment.snapshot(unit, value, name)
        unit.each([dim.extent for dim in dims], one)
        return None
    type = declarations.declared_type(probe(frame, procedure), scope.result)
    result = Value(type, lambda index: one(index).at(()), dims)  # type: ignore[union-attr]
    return assignment.snapshot(unit, result, "t") if "impure" in scope.prefixes else result


def _forms(scope: Scope, given: dict[str, Value]) -> tuple[_Form, ...] | None:
    """What a function would be specialised for, or None if the arguments rule one out."""
    forms = []
    for name in scope.dummy_names:
        if value := given.get(name):
            shape = values.sizes(value.dims)
            if shape is None or not isinstance(value.type, Type):
                return None
            dummy = scope.symbols[name]
            may_be_absent = dummy.has("optional") and (value.allocated or value.present)
            if may_be_absent or dummy.has("pointer", "allocatable"):
                return None
            if dummy.shape and not (shape and _can_pass(value)):
                return None
            forms.append((name, value.type, tuple(shape)))
    return tuple(forms)


def _can_pass(array: Value) -> bool:
    shared = array.storage and any(
        x.is_field or x.in_module or x.fixed for x in array.storage.variables()
    )
    small = (build.known(values.size(array.dims)) or 0) <= _COPIED
    return bool(array.whole) or (small and not shared)


def _check_depth(shared: SharedState, scope: Scope, below: int) -> None:
    if len(shared.calls) - 1 + below > problems.CALL_DEPTH:
        raise OverLimit(
            f"calls are nested more than {problems.CALL_DEPTH} deep through '{scope.name}'",
            "merge some of the procedures",
        )


@contextmanager
def _active(frame: Frame) -> Iterator[None]:
    calls, unit, scope = frame.shared.calls, frame.unit, frame.scope
    if scope in calls:
        cycle = " -> ".join(item.name for item in (*calls[calls.index(scope) :], scope))
        raise Unsupported(
            f"'{scope.name}' is recursive ({cycle}), and a device has no call stack",
            "write the recursion as a loop",
        )
    _check_depth(frame.shared, scope, 1)
    outside = unit.location, unit.calls
    unit.calls += ((scope.name, unit.location),) if calls else ()
    calls.append(scope)
    unit.call_depth = max(unit.call_depth, len(calls))
    try:
        yield
    finally:
        calls.pop()
        unit.location, unit.calls = outside


def run(frame: Frame) -> Value | None:
    """Translate a procedure's body in its frame, and give its result."""
    require_parsed(frame.scope)
    with _active(frame):
        variables.enter(frame)
        statements.procedure_body(frame)
        if frame.scope.result is None:
            return None
        result = variables.value_of(frame, frame.scope.result)
        assert isinstance(result, Value)
        if frame.scope.result.has("pointer"):
            return replace(pointers.current(result), dynamic=None)
        return replace(result.rebased(), storage=None, allocated=None, dynamic=None)


def count_inlined(unit: Unit, statements: int) -> None:
    unit.inlined += statements
    if unit.inlined > problems.INLINED_STATEMENTS:
        raise OverLimit(
            f"inlining its calls takes more than {problems.INLINED_STATEMENTS} statements",
            "pass scalars or whole local arrays to the procedures that are called most often",
        )


def _inline(frame: Frame, procedure: Procedure, actuals: Actuals) -> Value | None:
    count_inlined(frame.unit, procedure.scope.length)
    return run(Frame(frame.shared, frame.unit, procedure.scope, procedure.host, actuals=actuals))


def _compiled(frame: Frame, procedure: Procedure, forms: tuple[_Form, ...]) -> _Compiled | None:
    cache, key = frame.shared.compiled, (procedure.scope, forms)
    if key not in cache:
        try:
            cache[key] = _compile(frame, procedure, forms)
        except NeedsInlining:
            cache[key] = None
    return cache[key]


def _compile(caller: Frame, procedure: Procedure, forms: tuple[_Form, ...]) -> _Compiled:
    shared, scope = caller.shared, procedure.scope
    unit = Unit(caller.unit.location, is_function=True)
    names = {name: unit.name(name) for name, _, _ in forms}
    dummies = {name: _parameter(names[name], type, shape) for name, type, shape in forms}
    unit.stable |= {names[name] for name in names if "intent(in)" in scope.symbols[name].attributes}
    result = run(Frame(shared, unit, scope, procedure.host, actuals=dict(dummies)))
    if result and (result.dims or not isinstance(result.type, Type)):
        raise NeedsInlining
    written = frozenset(
        name for name, item in dummies.items() if item.storage and item.storage.written
    )
    parameters = [
        ir.Parameter(names[name], type, _PRIVATE)
        if shape
        else _by_reference(unit, ir.Var(names[name], type), copy_in=True)
        if name in written
        else ir.Parameter(names[name], type)
        for name, type, shape in forms
    ]
    returned = result.expr if result else None
    assert returned is None or isinstance(returned, ir.Var)
    if returned and written:
        parameters.append(_by_reference(unit, returned, copy_in=False))
        returned = None
    variables, imports = unit.finish([*unit.code, *([returned] if returned else [])])
    for item in (unit.imports[key] for key in imports):
        parameters.append(ir.Parameter(item.name, item.type, "__global" if item.is_array else None))
    function = ir.Function("", tuple(parameters), returned, variables, tuple(unit.code))
    name = layout.content_name(scope.name, function)
    shared.functions.setdefault(name, replace(function, name=name))
    type = result.intrinsic if result else None
    depth = unit.call_depth - len(shared.calls)
    return _Compiled(name, type, written, tuple(imports), tuple(unit.problems), depth)


def _parameter(name: str, type: Type, shape: tuple[int, ...]) -> Value:
    if not shape:
        return values.scalar(ir.Var(name, type), Storage(name))
    dims = tuple(Dim(build.const(size)) for size in shape)
    array = layout.laid_out(type, dims, lambda _, __, offset: ir.Element(name, offset, type))
    return replace(array, storage=Storage(name), whole=name)


def _by_reference(unit: Unit, variable: ir.Var, copy_in: bool) -> ir.Parameter:
    """A pointer parameter that a local is stored through at the end."""
    pointer = unit.name(f"{variable.name}at")
    place = ir.Element(pointer, build.ZERO, variable.type)
    unit.locals[variable.name] = ir.Local(variable.name, variable.type)
    if copy_in:
        unit.code.insert(0, ir.Assign(variable, place))
    unit.assign(place, variable)
    return ir.Parameter(pointer, variable.type, _PRIVATE)


def _invoke(unit: Unit, compiled: _Compiled, given: dict[str, Value]) -> Value | None:
    arguments: list[ir.Expr] = []
    copies = []
    for name, value in given.items():
        written = name in compiled.written
        if written:
            assignment.writable(value)
        if not (value.dims or written):
            arguments.append(value.expr)
            continue
        passed = value
        if not (value.whole or (not value.dims and isinstance(value.expr, ir.Var))):
            value = assignment.snapshot(unit, value, name)
            passed = assignment.stored(unit, value, name)
            copies += [(value, passed)] if written else []
        arguments.append(
            ir.Address(passed.whole or passed.at(()).name, value.intrinsic, bool(value.dims))
        )
    for item in compiled.imports:
        name = unit.imported(item)
        arguments.append(
            ir.Address(name, item.type, True) if item.is_array else ir.Var(name, item.type)
        )
    if compiled.result and not compiled.written:
        return values.scalar(ir.Call(compiled.name, tuple(arguments), compiled.result))
    result = unit.scalar("result", compiled.result) if compiled.result else None
    arguments += [ir.Address(result.name, result.type)] if result else []
    unit.code.append(ir.CallStatement(compiled.name, tuple(map(unit.shallow, arguments))))
    for value, passed in copies:
        assignment.store(unit, value, passed)
    return values.scalar(result) if result else None
