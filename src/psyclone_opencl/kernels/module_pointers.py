"""Decides whether a module's pointer may point at a field's data.

A kernel is sent what such a pointer points at on the host. A field's data may be out of date
there, so the pointer is accepted only if every statement that could associate it is harmless.
All the sources that hold its name are searched.
"""

import re
from collections.abc import Iterator
from typing import Any

from psyclone_opencl.errors import Location, Refusal
from psyclone_opencl.kernels.frames import unsupported
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import CATEGORIES, Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import arguments, children, links, look_up, rule_of, word

FIELD_TYPES = ("field_type", "grid_type")


def check(pointer: Symbol) -> None:
    """Refuse a pointer to reals unless it certainly points at something other than a field."""
    try:
        doubt = next(_doubts(pointer, set()), None)
    except Refusal as refusal:
        raise unsupported(refusal) from None
    if doubt:
        raise Unsupported(
            f"the pointer '{pointer.name}' may point at a field's data, which is on the device; "
            f"see {doubt}",
            "pass the field as an argument, or make the variable allocatable",
        )


def _doubts(pointer: Symbol, seen: set[Symbol]) -> Iterator[Location]:
    """The statements that may make it point at a field."""
    if pointer in seen:
        return
    seen.add(pointer)
    if pointer.has("dummy", "result", "common"):
        yield pointer.location
    program = pointer.scope.program
    names = {pointer.name, *_types_with(pointer)}
    for file in _files_with(program, names, pointer.scope.file):
        for unit in program.units(file):
            for scope, statement, node in _nodes(unit, unit.node, unit.node):
                if _may_associate(scope, node, pointer, names):
                    sources = _sources(scope, node)
                    if sources is None:
                        yield file.locate(statement)
                    for source in sources or ():
                        yield from _doubts(source, seen)
            for procedure in unit.procedures():
                unparsed = file.unparsed(procedure.node)
                if unparsed and not names.isdisjoint(unparsed.words):
                    yield file.locate(procedure.node)


def _types_with(pointer: Symbol) -> Iterator[str]:
    """The type that it is a component of, whose constructor can associate it."""
    for symbol in pointer.scope.symbols.values():
        if symbol.known_type and pointer in symbol.known_type.components.values():
            yield symbol.name


def _files_with(program: Program, names: set[str], home: SourceFile) -> list[SourceFile]:
    pattern = rf"\b({'|'.join(map(re.escape, names))})\b"
    found = [
        home,
        *program.preferred,
        *map(program.sources.file, program.sources.matching(pattern)),
    ]
    return [
        file
        for file in dict.fromkeys(found)
        if not names.isdisjoint(program.words(file))
        and not any(map(library.is_bundled, file.modules))
    ]


def _nodes(scope: Scope, statement: Any, node: Any) -> Iterator[tuple[Scope, Any, Any]]:
    """Each node, with the scope and the statement that it is in."""
    for child in children(node):
        inner = scope.inner(child) if look_up(CATEGORIES, child) else scope
        if rule_of(child) in ("Associate_Construct", "Select_Type_Construct"):
            inner = scope.associate(_associations(child.content[0]))
        within = child if getattr(child, "item", None) else statement
        yield inner, within, child
        yield from _nodes(inner, within, child)


def _associations(head: Any) -> list[tuple[Any, Any]]:
    if rule_of(head) == "Select_Type_Stmt":
        return [(head.items[0] or head.items[1], head.items[1])]
    return [(item.items[0], item.items[2]) for _, item in arguments(head.items[1])]


def _may_be(scope: Scope, node: Any, pointer: Symbol) -> bool:
    """Whether an expression may be the pointer itself. A component is told by its name alone."""
    chain = links(node)
    if not chain or chain[-1].name != pointer.name or chain[-1].bracketed:
        return False
    if len(chain) > 1 or pointer.has("component"):
        return len(chain) > 1 and pointer.has("component")
    found = scope.meanings(pointer.name)
    is_other = len(found) == 1 and found[0].is_data and not _is_twin(found[0], pointer)
    return not is_other


def _is_twin(symbol: Symbol, pointer: Symbol) -> bool:
    """A file that has been rewritten declares its variables a second time."""
    return symbol.scope.unit.name == pointer.scope.unit.name


def _may_associate(scope: Scope, node: Any, pointer: Symbol, names: set[str]) -> bool:
    rule = rule_of(node)
    if rule == "Pointer_Assignment_Stmt":
        return _may_be(scope, node.items[0], pointer)
    if rule == "Rename":
        return word(node.items[-1]) in names
    if rule == "Type_Attr_Spec":  # An extension's constructor has another name.
        return word(node.items[1]) in names
    if rule not in ("Call_Stmt", "Part_Ref", "Structure_Constructor", "Function_Reference"):
        return False
    callee = word(node.items[0])
    if callee in names - {pointer.name}:
        return True
    if not any(_may_be(scope, actual, pointer) for _, actual in arguments(node.items[1])):
        return False
    found = scope.meanings(callee) if rule_of(node.items[0]) == "Name" else []
    if len(found) != 1 or found[0].role is not Role.PROCEDURE:
        return True
    return any(dummy.has("pointer") for dummy in found[0].procedure.dummies)


def _sources(scope: Scope, node: Any) -> list[Symbol] | None:
    """The other pointers that `p => target` copies from; None if the target may be a field."""
    chain = links(node.items[2]) if rule_of(node) == "Pointer_Assignment_Stmt" else None
    if not chain:
        return None
    found = scope.meanings(chain[0].name)
    if chain[0].name == "null" and not found:
        return []
    symbol = found[0] if len(found) == 1 else None
    if symbol and (symbol.selector is not None or (symbol.has("dummy") and len(chain) == 1)):
        return None
    for link in chain[1:]:
        derived = symbol.derived if symbol and symbol.is_data else None
        if derived is None or any(item.name in FIELD_TYPES for item in derived.lineage()):
            return None
        symbol = derived.component(link.name)
    if symbol is None or not symbol.is_data or symbol.has("external") or not symbol.declared_in:
        return None
    if library.is_bundled(symbol.scope.name):
        return None
    return [symbol] if symbol.has("pointer") else []
