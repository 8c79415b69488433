"""Reads the heading and the declarations of a scoping unit into its `Scope`."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from fparser.two import Fortran2003 as F
from fparser.two import Fortran2008
from fparser.two.utils import Base

from psyclone_opencl.semantics.kinds import TypeSpec, type_spec
from psyclone_opencl.semantics.symbols import DerivedType, Role, Symbol
from psyclone_opencl.semantics.uses import Use
from psyclone_opencl.source.syntax import base_name, children, identifier, items, look_up, word

if TYPE_CHECKING:
    from psyclone_opencl.semantics.scopes import Scope

#: The parts that start with a CONTAINS statement.
CONTAINS = (F.Module_Subprogram_Part, F.Internal_Subprogram_Part)
_SUBPROGRAMS = (F.Subroutine_Subprogram, F.Function_Subprogram)


def read(scope: Scope) -> None:
    for part in scope.node.content:
        match part:
            case F.Subroutine_Stmt() | F.Function_Stmt():
                _heading(scope, part)
            case F.Module_Stmt() | F.Program_Stmt():
                scope.name = word(part.items[1])
            case Fortran2008.Submodule_Stmt():
                scope.name = word(part.items[1])
                module, parent = part.items[0].items
                scope.parent = scope.program.module(word(module), scope.file)
                if parent is not None:
                    scope.parent = scope.program.submodule(word(module), word(parent), scope.file)
            case F.Specification_Part():
                _part(scope, part)
            case F.Execution_Part():
                for statement in (s for s in part.content if isinstance(s, F.Data_Stmt)):
                    _data(scope, statement)
                for statement in (s for s in part.content if isinstance(s, F.Entry_Stmt)):
                    _entry(scope, statement)
            case F.Module_Subprogram_Part() | F.Internal_Subprogram_Part():
                for node in (n for n in part.content if isinstance(n, _SUBPROGRAMS)):
                    for name in (word(node.content[0].items[1]), *_entry_names(node)):
                        scope.symbols[name] = Symbol(name, scope, Role.PROCEDURE, node)


def _entry_names(part: Base) -> Iterator[str]:
    for inner in part.content:
        if isinstance(inner, F.Entry_Stmt):
            yield word(inner.items[0])
        elif isinstance(inner, F.Specification_Part | F.Implicit_Part | F.Execution_Part):
            yield from _entry_names(inner)


def _entry(scope: Scope, statement: Base) -> None:
    name, dummies, suffix = statement.items
    scope.entries[word(name)] = [scope.symbol(dummy) for dummy in items(dummies)]
    for dummy in scope.entries[word(name)]:
        dummy.attributes.add("dummy")
    if scope.result:
        result = scope.symbol((isinstance(suffix, F.Suffix) and suffix.items[0]) or name)
        result.attributes.add("result")
        scope.results.append(result)


def _heading(scope: Scope, statement: Base) -> None:
    prefix, name, dummies, suffix = statement.items
    scope.name = word(name)
    scope.dummies = [scope.symbol(dummy) for dummy in items(dummies)]
    for dummy in scope.dummies:
        dummy.attributes.add("dummy")
    if isinstance(statement, F.Function_Stmt):
        scope.result = scope.symbol((isinstance(suffix, F.Suffix) and suffix.items[0]) or name)
        scope.result.attributes.add("result")
        scope.results.append(scope.result)
    if ")bind(c" in word(statement) or isinstance(suffix, F.Language_Binding_Spec):
        scope.prefixes.add("bind(c)")
    for spec in prefix.items if prefix else ():
        if isinstance(spec, F.Prefix_Spec):
            scope.prefixes.add(word(spec))
        elif scope.result:
            _set_type(scope.result, spec)


def _part(scope: Scope, part: Base) -> None:
    for statement in part.content:
        (look_up(READERS, statement) or _unread)(scope, statement)


def _unread(scope: Scope, statement: Base) -> None:
    scope.unread.append(statement)


def _nothing(scope: Scope, statement: Base) -> None:
    """The statement changes neither what a name means nor its type."""


def _set_type(symbol: Symbol, spec: Base) -> None:
    symbol.declared = type_spec(spec)
    if symbol.declared.is_class:
        symbol.attributes.add("class")


def _set_shape(symbol: Symbol, shape: Base | None) -> None:
    if isinstance(shape, F.Assumed_Size_Spec):
        symbol.shape, symbol.rank = shape, len(items(shape.items[0])) + 1
        symbol.attributes.add("assumed-size")
    elif shape is not None:
        symbol.shape, symbol.rank = shape, len(items(shape))


def _describe(symbol: Symbol, statement: Base, entity: Base) -> None:
    """Record what a declaration of variables or components says about one of them."""
    symbol.node = statement
    _set_type(symbol, statement.items[0])
    shape = entity.items[1]
    for attribute in items(statement.items[1]):
        if isinstance(attribute, F.Dimension_Attr_Spec | F.Dimension_Component_Attr_Spec):
            shape = shape or attribute.items[1]
        else:
            symbol.attributes.add(word(attribute))
    _set_shape(symbol, shape)
    if entity.items[3] is not None:
        symbol.initial = entity.items[3].items[1]
        symbol.attributes.add("save")


def _note_access(scope: Scope, name: str, attributes: set[str]) -> None:
    for access in attributes & {"public", "private"}:
        scope.access[name] = access == "public"


def _type_declaration(scope: Scope, statement: Base) -> None:
    scope.declarations.append(statement)
    for entity in items(statement.items[2]):
        symbol = scope.symbol(entity.items[0])
        _describe(symbol, statement, entity)
        _note_access(scope, symbol.name, symbol.attributes)


def _procedure_names(scope: Scope, statement: Base) -> Iterator[tuple[str, set[str]]]:
    """The names and attributes in `procedure(f), pointer :: p => g, q`."""
    for entity in items(statement.items[2]):
        if "=>" in word(entity):
            scope.declarations.append(entity)
        yield word(entity).partition("=>")[0], {"external", *map(word, items(statement.items[1]))}


def _procedure_declaration(scope: Scope, statement: Base) -> None:
    for name, attributes in _procedure_names(scope, statement):
        scope.symbol(name, statement).attributes |= attributes
        _note_access(scope, name, attributes)


def _shaped(scope: Scope, entity: Base, statement: Base) -> Symbol:
    """Declare `name` or `name(shape)`."""
    name, shape = (entity, None) if isinstance(entity, F.Name) else entity.items[:2]
    symbol = scope.symbol(name, statement)
    _set_shape(symbol, shape)
    return symbol


def _attribute(attribute: str, scope: Scope, statement: Base) -> None:
    if attribute == "intent":
        attribute = f"intent({word(statement.items[0])})"
    entities = items(statement.items[-1])
    scope.saves_all |= attribute == "save" and not entities
    for entity in entities:
        if not isinstance(entity, F.Saved_Entity):  # That is a COMMON block's name.
            _shaped(scope, entity, statement).attributes.add(attribute)


def _use(scope: Scope, statement: Base) -> None:
    *_, module, only, names = statement.items
    listed = {}
    for item in items(names):
        local, _, remote = identifier(item).partition("=>")
        listed[local] = remote or local
    scope.uses.append(Use(word(module), listed, "ONLY" in (only or "").upper()))


def _implicit(scope: Scope, statement: Base) -> None:
    if isinstance(statement.items[0], str):
        scope.implicit = dict.fromkeys(string.ascii_lowercase)
        return
    for spec in items(statement.items[0]):
        for first, last in (letters.items for letters in items(spec.items[1])):
            for code in range(ord(first.lower()), ord((last or first).lower()) + 1):
                scope.implicit[chr(code)] = type_spec(spec.items[0])


def _access(scope: Scope, statement: Base) -> None:
    for name in items(statement.items[1]) or [""]:
        scope.access[identifier(name)] = word(statement.items[0]) == "public"


def _parameter(scope: Scope, statement: Base) -> None:
    for definition in items(statement.items[1]):
        symbol = scope.symbol(definition.items[0], statement)
        symbol.attributes.add("parameter")
        symbol.initial = definition.items[1]


def _dimension(scope: Scope, statement: Base) -> None:
    for name, shape in statement.items[0]:
        _set_shape(scope.symbol(name, statement), shape)


def _common(scope: Scope, statement: Base) -> None:
    for _, members in statement.items[0]:
        for member in items(members):
            _shaped(scope, member, statement).attributes |= {"common", "save"}


def _equivalence(scope: Scope, statement: Base) -> None:
    """Like a target, such a variable may be changed under another name."""
    for group in items(statement.items[1]):
        for member in (group.items[0], *items(group.items[1])):
            scope.symbol(base_name(member), statement).attributes |= {"equivalence", "target"}


def _namelist(scope: Scope, statement: Base) -> None:
    for name, listed in statement.items:
        group = Symbol(word(name), scope, Role.NAMELIST, statement)
        scope.symbols.setdefault(group.name, group).specifics += map(word, items(listed))


def _data(scope: Scope, statement: Base) -> None:
    for group in statement.items:
        for name in dict.fromkeys(_data_names(group.items[0])):
            symbol = scope.symbol(name, statement)
            symbol.data.append(group)
            symbol.attributes.add("save")


def _data_names(objects: Base) -> Iterator[str]:
    for item in items(objects):
        if isinstance(item, F.Data_Implied_Do):
            yield from _data_names(item.items[0])
        else:
            yield base_name(item)


def _enumeration(scope: Scope, definition: Base) -> None:
    previous = None
    for statement in definition.content[1:-1]:
        for entry in items(statement.items[1]):
            name, *rest = (entry,) if isinstance(entry, F.Name) else entry.items
            symbol = scope.symbol(name, statement)
            symbol.declared = TypeSpec("integer", 4)  # That of C's int.
            symbol.attributes |= {"parameter", "enumerator"}
            symbol.initial, symbol.previous = rest[-1] if rest else None, previous
            previous = symbol


def _interface(scope: Scope, block: Base) -> None:
    specifics: list[str] = []
    for member in block.content[1:-1]:
        if isinstance(member, F.Procedure_Stmt):
            specifics += map(word, items(member.items[0]))
        elif isinstance(member, F.Subroutine_Body | F.Function_Body):
            symbol = scope.symbol(member.content[0].items[1], member)
            symbol.attributes.add("external")
            if re.search(r"\bbind\s*\(\s*c\b", str(member.content[0]), re.I):
                symbol.attributes.add("bind(c)")
            specifics.append(symbol.name)
    name = block.content[0].items[0]
    if name is not None and not isinstance(name, str):  # The string is ABSTRACT.
        generic = Symbol(identifier(name), scope, Role.GENERIC, block)
        scope.generics.setdefault(generic.name, generic).specifics += specifics


def _derived_type(scope: Scope, definition: Base) -> None:
    attributes, name, parameters = definition.content[0].items
    derived = DerivedType(word(name), scope, definition, has_parameters=parameters is not None)
    symbol = Symbol(derived.name, scope, Role.TYPE, definition, known_type=derived)
    scope.symbols[symbol.name] = symbol
    _note_access(scope, symbol.name, set(map(word, items(attributes))))
    for attribute in items(attributes):
        if word(attribute).startswith("extends("):
            derived.extends = word(attribute.items[1])
    for part in definition.content:
        if isinstance(part, F.Component_Part | F.Type_Bound_Procedure_Part):
            for statement in children(part):
                _member(scope, derived, statement)
    is_private = any(isinstance(part, F.Private_Components_Stmt) for part in definition.content)
    for component in derived.components.values():
        component.attributes.add("component")
        if is_private and not component.has("public"):
            component.attributes.add("private")


def _member(scope: Scope, derived: DerivedType, statement: Base) -> None:
    match statement:
        case F.Data_Component_Def_Stmt():
            for entity in items(statement.items[2]):
                component = Symbol(word(entity.items[0]), scope)
                _describe(component, statement, entity)
                derived.components[component.name] = component
        case F.Proc_Component_Def_Stmt():
            for name, attributes in _procedure_names(scope, statement):
                component = Symbol(name, scope, node=statement, attributes=attributes)
                derived.components[name] = component
        case F.Specific_Binding():
            _, listed, _, name, target = statement.children
            binding = Symbol(word(name), scope, Role.PROCEDURE, statement)
            binding.attributes = set(map(word, items(listed)))
            binding.specifics = [word(target or name)]
            derived.bindings[binding.name] = binding
        case F.Generic_Binding():
            _, name, listed = statement.children
            generic = Symbol(identifier(name), scope, Role.GENERIC, statement)
            derived.bindings.setdefault(generic.name, generic).specifics += map(word, items(listed))
        case F.Final_Binding():
            derived.finals += map(word, items(statement.children[1]))


#: What to do with each class of statement in a specification part.
READERS: dict[type, Callable[[Scope, Base], None]] = {
    F.Implicit_Part: _part,
    F.Use_Stmt: _use,
    F.Implicit_Stmt: _implicit,
    F.Access_Stmt: _access,
    F.Type_Declaration_Stmt: _type_declaration,
    F.Procedure_Declaration_Stmt: _procedure_declaration,
    F.Derived_Type_Def: _derived_type,
    F.Interface_Block: _interface,
    F.Enum_Def: _enumeration,
    F.Parameter_Stmt: _parameter,
    F.Dimension_Stmt: _dimension,
    F.Common_Stmt: _common,
    F.Equivalence_Stmt: _equivalence,
    F.Namelist_Stmt: _namelist,
    F.Data_Stmt: _data,
    F.Entry_Stmt: _entry,
    F.Stmt_Function_Stmt: lambda scope, statement: scope.declarations.append(statement),
    F.Allocatable_Stmt: partial(_attribute, "allocatable"),
    F.External_Stmt: partial(_attribute, "external"),
    F.Intent_Stmt: partial(_attribute, "intent"),
    F.Intrinsic_Stmt: partial(_attribute, "intrinsic"),
    F.Optional_Stmt: partial(_attribute, "optional"),
    F.Pointer_Stmt: partial(_attribute, "pointer"),
    F.Save_Stmt: partial(_attribute, "save"),
    F.Target_Stmt: partial(_attribute, "target"),
    F.Value_Stmt: partial(_attribute, "value"),
    **dict.fromkeys((F.Comment, F.Format_Stmt, F.Import_Stmt, F.Protected_Stmt), _nothing),
    **dict.fromkeys((F.Asynchronous_Stmt, F.Bind_Stmt, F.Volatile_Stmt), _unread),
    **dict.fromkeys((F.Cray_Pointer_Stmt, F.Include_Stmt), _unread),
}
