"""Works out which procedure a reference means, and which argument goes to which dummy."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from psyclone_opencl.errors import Refusal
from psyclone_opencl.kernels import (
    assignment,
    declarations,
    expressions,
    intrinsics,
    procedures,
    values,
    variables,
)
from psyclone_opencl.kernels.frames import (
    Binding,
    Frame,
    Procedure,
    StatementFunction,
    module_frame,
    refuse_library_member,
    unsupported,
)
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.procedures import Actuals
from psyclone_opencl.kernels.values import Character, Structure, Value
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import rule_of, word

Argument = tuple[str | None, Value | Procedure]  # With its keyword, if it has one.
Meaning = Binding | Symbol | None  # A symbol is a generic name or type; None is an intrinsic.


def meaning(frame: Frame, name: str) -> Meaning:
    """What a name means when parentheses follow it, or CALL comes before it."""
    is_intrinsic = intrinsics.is_known(name)
    found = frame.find(name, libraries=not is_intrinsic)
    if isinstance(found, int):
        raise Invalid(f"'{name}' is not an array or function")
    if not isinstance(found, Symbol):
        return found or (None if is_intrinsic else _external(frame, name))
    if found.role is Role.PROCEDURE:
        return Procedure(found.procedure, frame.owner(found))
    if found.role is not Role.DATA:
        return found
    is_data = found.shape or name in found.scope.dummy_names or "pointer" in found.attributes
    is_data = is_data or (found.is_character and not found.has("external"))
    if is_data or (name in frame.owner(found).values and not found.has("external")):
        return variables.value_of(frame, found)
    if "intrinsic" in found.attributes or (is_intrinsic and "external" not in found.attributes):
        return None
    return _external(frame, name, found.scope)


def _external(frame: Frame, name: str, declared_in: Scope | None = None) -> Procedure:
    """An external procedure, or the body in a submodule of an interface in `declared_in`."""
    try:
        found = frame.shared.program.externals(name, frame.scope.file)
    except Refusal as refusal:
        raise unsupported(refusal) from None
    separate = [x for x in found if x.parent and declared_in in list(x.parent.outwards())]
    scope = next(iter(separate or [x for x in found if x.parent is None]), None)
    if scope is None:
        raise Unsupported(
            f"the source of the procedure '{name}' was not found",
            "add the folder that holds its Fortran source with -d",
        )
    return Procedure(scope, module_frame(frame.shared, scope.parent) if scope.parent else None)


def result_of(name: Any, result: Value | None) -> Value:
    if result is None:
        raise Invalid(f"the subroutine '{name}' is used as a function")
    return result


def _arguments(frame: Frame, nodes: Iterable[Any]) -> list[Argument]:
    found: list[Argument] = []
    for node in nodes:
        keyed = rule_of(node) in ("Actual_Arg_Spec", "Component_Spec")
        keyword, given = (word(node.items[0]), node.items[1]) if keyed else (None, node)
        found.append(
            (keyword, _procedure_argument(frame, given) or expressions.evaluate(frame, given))
        )
    return found


def _procedure_argument(frame: Frame, node: Any) -> Procedure | None:
    if rule_of(node) != "Name":
        return None
    found = frame.find(word(node))
    if isinstance(found, Symbol) and "intrinsic" in found.attributes:
        raise Unsupported(
            f"the intrinsic '{found.name}' is passed as an argument", "wrap it in a function"
        )
    if isinstance(found, Symbol) and found.role is not Role.PROCEDURE:
        if "external" not in found.attributes and found.name not in found.scope.dummy_names:
            return None
    elif not isinstance(found, Symbol | Procedure):
        return None
    target = meaning(frame, word(node))
    return target if isinstance(target, Procedure) else None


def associate(name: str, dummies: Sequence[str], arguments: Sequence[Argument]) -> Actuals:
    """The arguments by the names of their dummies. An absent one that is passed on is left out."""
    actuals: Actuals = {}
    for number, (keyword, value) in enumerate(arguments):
        dummy = keyword or (dummies[number] if number < len(dummies) else None)
        if dummy is None or dummy not in dummies or dummy in actuals:
            raise Invalid(f"the arguments do not match those of '{name}'")
        if not (isinstance(value, Value) and value.absent):
            actuals[dummy] = value
    return actuals


def call(frame: Frame, name: str, found: Meaning, nodes: Iterable[Any]) -> Value | None:
    """Call what `meaning` found. A subroutine gives None."""
    if found is None:
        intrinsics.require(name)
    arguments = _arguments(frame, nodes)
    if isinstance(found, Procedure):
        return _specific(frame, found, arguments)
    if isinstance(found, StatementFunction):
        return _statement_function(frame, name, found, arguments)
    if isinstance(found, Value):
        raise Invalid(f"'{name}' is not a procedure")
    if found is not None:
        if chosen := _choose(frame, _specifics(frame, name), _as_declared(arguments)):
            return _specific(frame, chosen, arguments)
        if not intrinsics.is_known(name):
            return _structure(frame, name, arguments)
        intrinsics.require(name)
    return intrinsics.call(frame, name, arguments)


def _specific(frame: Frame, procedure: Procedure, arguments: Sequence[Argument]) -> Value | None:
    scope = procedure.scope
    refuse_library_member(scope.name, scope.parent)
    procedures.require_parsed(scope)
    actuals = associate(scope.name, scope.dummy_names, arguments)
    if missing := _missing(procedure, actuals):
        raise Invalid(f"the argument '{missing[0]}' of '{scope.name}' is missing")
    return procedures.call(frame, procedure, actuals)


def _missing(procedure: Procedure, actuals: Actuals) -> list[str]:
    symbols = procedure.scope.symbols
    absent = (name for name in procedure.scope.dummy_names if name not in actuals)
    return [name for name in absent if "optional" not in symbols[name].attributes]


def _specifics(frame: Frame, name: str) -> Iterator[Procedure]:
    """Those of all the generic interfaces of this name that are visible."""
    for generic in frame.meanings(
        name, libraries="(" not in name and not intrinsics.is_known(name)
    ):
        if isinstance(generic, Symbol) and generic.role is Role.GENERIC:
            refuse_library_member(name, generic.scope)
            yield from (_named(frame.owner(generic), specific) for specific in generic.specifics)


def _named(frame: Frame, name: str) -> Procedure:
    """A specific procedure, even if a generic interface has the same name."""
    for found in frame.meanings(name):
        if isinstance(found, Symbol) and found.role is Role.PROCEDURE:
            return Procedure(found.procedure, frame.owner(found))
        if isinstance(found, Symbol) and found.has("external"):
            return _external(frame, name, found.scope)
    return _external(frame, name)


def _as_declared(arguments: Sequence[Argument]) -> list[Argument]:
    return [(key, x.as_declared() if isinstance(x, Value) else x) for key, x in arguments]


def _choose(
    frame: Frame, candidates: Iterable[Procedure], arguments: Sequence[Argument]
) -> Procedure | None:
    """An elemental procedure is chosen only if no other fits."""
    elemental = None
    for procedure in candidates:
        if _fits(frame, procedure, arguments, ranks=True):
            return procedure
        if "elemental" in procedure.scope.prefixes and _fits(frame, procedure, arguments, False):
            elemental = elemental or procedure
    return elemental


def _fits(frame: Frame, procedure: Procedure, arguments: Sequence[Argument], ranks: bool) -> bool:
    scope, probe = procedure.scope, procedures.probe(frame, procedure)
    procedures.require_parsed(scope)
    with suppress(Unsupported):  # A dummy of a type that devices lack fits no argument.
        actuals = associate(scope.name, scope.dummy_names, arguments)
        for name, value in actuals.items():
            dummy = scope.symbols[name]
            if isinstance(value, Value) and not (
                variables.accepts(dummy, declarations.declared_type(probe, dummy), value.type)
                and (not ranks or len(declarations.bounds(dummy)) == len(value.dims))
            ):
                return False
        return not _missing(procedure, actuals)
    return False


def _statement_function(
    frame: Frame, name: str, function: StatementFunction, arguments: Sequence[Argument]
) -> Value:
    if len(arguments) != len(function.dummies) or name in function.frame.pending:
        raise Invalid(f"the statement function '{name}' is wrongly used")
    names: dict[str, Binding] = {
        dummy: assignment.snapshot(frame.unit, Value(value.type, value.at), dummy)
        for dummy, (_, value) in zip(function.dummies, arguments, strict=True)
        if isinstance(value, Value)
    }
    function.frame.pending.add(name)
    try:
        procedures.count_inlined(frame.unit, 1)
        result = expressions.evaluate(function.frame.with_names(names), function.body)
    finally:
        function.frame.pending.discard(name)
    scope = function.frame.scope
    type = declarations.declared_type(function.frame, scope.symbols.get(name, Symbol(name, scope)))
    return declarations.converted(result, type, ())


def _structure(frame: Frame, name: str, arguments: Sequence[Argument]) -> Value:
    """A structure constructor, unless the name is only generic."""
    if not any(getattr(item, "role", None) is Role.TYPE for item in frame.meanings(name)):
        raise Unsupported(f"no procedure of the generic '{name}' takes these arguments")
    type = declarations.derived(frame, frame.derived_type(name))
    parents = [item.name for item in type.ancestors() if item is not type]
    given = associate(name, [*type.components, *parents], arguments)
    for parent in (given.get(key) for key in parents if key not in type.components):
        if isinstance(parent, Value) and isinstance(parent.type, Structure):
            given |= {key: values.component(parent, key) for key in parent.type.components}

    def component(key: str) -> Value:
        symbol, value = type.components[key], given.get(key)
        if not isinstance(value, Value):
            if symbol.initial is None:
                raise Invalid(f"the component '{key}' of '{name}' is given no value")
            return declarations.constant_value(frame.owner(symbol), symbol)
        member_type, dims = type.member(key)
        return declarations.converted(value, member_type, dims)

    return Value(type, lambda _: component)


def _bound_specifics(
    frame: Frame, type: Structure, name: str
) -> Iterator[tuple[Symbol, Procedure]]:
    binding = type.bindings[name]
    names = binding.specifics if binding.role is Role.GENERIC else [name]
    for specific in (type.bindings[item] for item in names):
        yield specific, _named(frame.owner(specific), specific.specifics[0])


def bound(frame: Frame, owner: Value, name: str, nodes: Iterable[Any]) -> Value | None:
    """A type-bound procedure. Dynamic types are known here, so the type settles which."""
    if not isinstance(owner.type, Structure) or name not in owner.type.bindings:
        raise Unsupported(f"'{name}' is not a type-bound procedure", "call a procedure by name")
    given = _arguments(frame, nodes)
    for binding, procedure in _bound_specifics(frame, owner.type, name):
        arguments, declared = list(given), _as_declared(given)
        if "nopass" not in binding.attributes:
            dummies = procedure.scope.dummy_names
            place = [n for n, dummy in enumerate(dummies) if f"pass({dummy})" in binding.attributes]
            first = place[0] if place else 0
            positional = sum(keyword is None for keyword, _ in given) >= first
            for each in (arguments, declared):
                each.insert(first if positional else len(given), (dummies[first], owner))
        if binding.name == name or _choose(frame, [procedure], declared):
            return _specific(frame, procedure, arguments)
    raise Unsupported(f"no procedure of the generic '{name}' takes these arguments")


def _defined(frame: Frame, key: str, operands: Sequence[Value]) -> Procedure | None:
    """The procedure for `operator(op)` or `assignment(=)` on these operands."""
    arguments: list[Argument] = [(None, operand) for operand in operands]
    types = [item.type for item in operands if isinstance(item.type, Structure)]
    candidates = [
        procedure
        for type in types
        if key in type.bindings
        for _, procedure in _bound_specifics(frame, type, key)
    ]
    interfaced = _choose(frame, _specifics(frame, key), _as_declared(arguments))
    return interfaced or _choose(frame, candidates, arguments)


def operation(frame: Frame, op: str, operands: Sequence[Value]) -> Value:
    """An operator that an interface defines."""
    procedure = _defined(frame, f"operator({op})", operands)
    if procedure is None:
        types = " and ".join(values.type_name(operand.type) for operand in operands)
        raise Unsupported(f"the operator {op} is not defined, or not supported, for {types}")
    return result_of(op, _specific(frame, procedure, [(None, item) for item in operands]))


def defined_assignment(frame: Frame, target: Value, source: Value) -> Procedure | None:
    numeric = values.is_number(target) and values.is_number(source)
    textual = isinstance(target.type, Character) and isinstance(source.type, Character)
    same = target.type is source.type and not isinstance(target.type, Structure)
    plain = numeric or textual or same
    return None if plain else _defined(frame, "assignment(=)", [target, source])


def assign(frame: Frame, target: Value, source: Value, mask: Value | None = None) -> None:
    """Assignment, intrinsic or defined by an interface."""
    procedure = defined_assignment(frame, target, source)
    if procedure is None:
        _refuse_inner_assignment(target.type)
        assignment.assign(frame.unit, target, source.as_declared(), mask)
    elif mask:
        raise Unsupported("a defined assignment is masked by WHERE", "use a DO loop")
    else:
        copy = assignment.snapshot(frame.unit, Value(source.type, source.at, source.dims), "t")
        copy = replace(copy, declared=source.declared)
        _specific(frame, procedure, [(None, target), (None, copy)])


def _refuse_inner_assignment(type: values.AnyType) -> None:
    if isinstance(type, Structure):
        for name in type.components:
            inner = type.member(name)[0]
            if isinstance(inner, Structure) and "assignment(=)" in inner.bindings:
                raise Unsupported(
                    f"the component '{name}' has a defined assignment", "assign each component"
                )
            _refuse_inner_assignment(inner)
