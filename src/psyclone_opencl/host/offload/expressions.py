"""Small tools for the expressions of host code: rewriting, resolving and comparing them."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base, BinaryOpBase, UnaryOpBase

from psyclone_opencl.host.references import RANGES, Part, Reference
from psyclone_opencl.kernels.intrinsics import TABLE
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.kinds import TypeSpec
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.semantics.types import constant, type_of
from psyclone_opencl.source.syntax import (
    arguments,
    children,
    descendants,
    items,
    links,
    rule_of,
    spelling,
    word,
)

_GUARDS = {"optional": "present", "allocatable": "allocated", "pointer": "associated"}
_INTEGER, _REAL = TypeSpec("integer"), TypeSpec("real", "go_wp")
#: The scalar components of dl_esm_inf's types, and the components that lead to more of them.
_LIBRARY_SCALARS = {
    **dict.fromkeys(("xstart", "xstop", "ystart", "ystop", "nx", "ny"), _INTEGER),
    **dict.fromkeys(("global_nx", "global_ny", "defined_on"), _INTEGER),
    **dict.fromkeys(("dx", "dy"), _REAL),
}
_LIBRARY_RECORDS = ("internal", "whole", "subdomain", "global")
_LIBRARY_TYPES = (library.FIELD, library.FIELD_BASE, library.GRID, library.PLAIN_TYPE)


class StaysOnHost(Exception):
    """Its text says why a statement is not moved to the device."""


def substituted(node: Any, change: Callable[[Base], Base | str | None]) -> Any:
    """A copy of a tree in which each node for which `change` has something else is replaced."""
    if isinstance(node, list | tuple):
        return type(node)(substituted(member, change) for member in node)
    if not isinstance(node, Base):
        return node
    if (new := change(node)) is not None:
        return new if isinstance(new, Base) else _printing(new)
    copy = object.__new__(type(node))
    vars(copy).update(vars(node))
    for key in vars(node).keys() & {"items", "content"}:
        setattr(copy, key, substituted(getattr(node, key), change))
    return copy


def _printing(text: str) -> Base:
    node = object.__new__(F.Name)
    vars(node).update(string=text, parent=None, item=None)
    return node


def variable_of(scope: Scope, node: Base) -> Reference | None:
    """The variable, constant or part of one that a node names; None if it is anything else."""
    chain = links(node)
    symbol = scope.lookup(chain[0].name) if chain else None
    if not chain or symbol is None or not symbol.is_data or symbol.has("external"):
        return None
    parts: list[Part] = []
    for link in chain:
        symbol = _component(parts[-1].variable, link.name) if parts else symbol
        if symbol is None or symbol.has("external") or (link.bracketed and not symbol.rank):
            return None
        parts.append(Part(symbol, tuple(items(link.listed))))
    return Reference(tuple(parts))


def variables_in(scope: Scope, node: Any) -> Iterator[Reference]:
    """All that `variable_of` finds in a tree, or in a list of them."""
    return filter(None, (variable_of(scope, each) for each in descendants(node)))


def _component(owner: Symbol, name: str) -> Symbol | None:
    derived = owner.derived
    if derived is None:
        return None
    if found := derived.component(name):
        return found
    if not any(ancestor in _LIBRARY_TYPES for ancestor in derived.lineage()):
        return None
    if name in _LIBRARY_RECORDS:
        return Symbol(name, known_type=library.PLAIN_TYPE)
    return Symbol(name, declared=_LIBRARY_SCALARS[name]) if name in _LIBRARY_SCALARS else None


def text_of(reference: Reference, spell: Callable[[Base], str] = spelling) -> str:
    return "%".join(
        part.variable.name + f"({', '.join(map(spell, part.subscripts))})" * bool(part.subscripts)
        for part in reference.parts
    )


def guards(reference: Reference) -> Iterator[str]:
    """Conditions under which a reference is valid. Each may be tested only if those before hold."""
    for number, part in enumerate(reference.parts):
        array = text_of(Reference(reference.parts[: number + 1]).whole())
        yield from (f"{test}({array})" for key, test in _GUARDS.items() if part.variable.has(key))
        for axis, subscript in enumerate(part.subscripts, 1):
            if rule_of(subscript) not in RANGES:
                index = spelling(subscript)
                yield f"lbound({array}, {axis}) <= {index} .and. {index} <= ubound({array}, {axis})"


def names_in(node: Any) -> set[str]:
    """Every name in a tree, those of components too."""
    return {word(each) for each in descendants(node) if isinstance(each, F.Name)}


def linear(scope: Scope, node: Base) -> Counter[str]:
    """An integer expression as a sum of terms, each with its factor. The key "" is the constant."""
    if (value := constant(scope, node)) is not None:
        return Counter({"": value})
    if isinstance(node, F.Parenthesis):
        return linear(scope, node.items[1])
    if isinstance(node, UnaryOpBase | BinaryOpBase) and node.items[-2] in ("+", "-"):
        total = linear(scope, node.items[0]) if isinstance(node, BinaryOpBase) else Counter()
        (total.update if node.items[-2] == "+" else total.subtract)(linear(scope, node.items[-1]))
        return total
    return Counter({word(node): 1})


def difference(one: Counter[str], other: Counter[str]) -> int | None:
    """`one - other`, if that is a constant."""
    is_constant = all(one[term] == other[term] for term in {*one, *other} - {""})
    return one[""] - other[""] if is_constant else None


def is_elemental(scope: Scope, name: str) -> bool:
    meanings = scope.meanings(name)
    if all(x.role is Role.LIBRARY for x in meanings):
        return name in TABLE and TABLE[name].is_elemental
    specifics = [x for x in meanings if x.role is not Role.GENERIC]
    for generic in (x for x in meanings if x.role is Role.GENERIC):
        specifics += filter(None, map(generic.scope.lookup, generic.specifics))
    return all(x.role is Role.PROCEDURE and "elemental" in x.procedure.prefixes for x in specifics)


def may_be_array(scope: Scope, node: Base) -> bool:
    if (rank := type_of(scope, node).rank) is not None:
        return rank > 0
    chain = links(node)
    if chain and (reference := variable_of(scope, node)):
        subscripts = (x for part in reference.parts for x in part.subscripts)
        return reference.rank > 0 or any(may_be_array(scope, x) for x in subscripts)
    if chain and not (len(chain) == 1 and is_elemental(scope, chain[0].name)):
        return True
    operands = [value for _, value in arguments(chain[0].listed)] if chain else children(node)
    return any(may_be_array(scope, operand) for operand in operands)
