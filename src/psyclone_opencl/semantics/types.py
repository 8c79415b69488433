"""The type, kind and rank of symbols and expressions, and the values of kind parameters.

Nothing here refuses. What cannot be told is "" or None, and callers must assume the worst.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base, BinaryOpBase, UnaryOpBase

from psyclone_opencl.semantics import kinds, library
from psyclone_opencl.semantics.kinds import TypeSpec
from psyclone_opencl.semantics.symbols import DerivedType, Role, Symbol
from psyclone_opencl.source.syntax import Link, arguments, identifier, items, links, word

if TYPE_CHECKING:
    from psyclone_opencl.semantics.scopes import Scope

_NUMERIC = ("integer", "real", "complex")
_ARITHMETIC: dict[str, Callable[[int, int], int | None]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: (abs(a) // abs(b)) * (1 if a * b > 0 else -1) if b else None,
    "**": lambda a, b: a**b if 0 <= b < 64 else None,
}
_COMPARISONS = ("==", "/=", "<", "<=", ">", ">=")
_LOGICAL = (".and.", ".or.", ".eqv.", ".neqv.", ".not.")
#: Elemental intrinsics of one argument, by the type of their result.
_CONVERSIONS = {
    **dict.fromkeys(("int", "nint", "floor", "ceiling"), TypeSpec("integer")),
    **dict.fromkeys(("real", "float"), TypeSpec("real")),
    "dble": TypeSpec("real", is_double=True),
}
_LIKE_ARGUMENTS = "abs sqrt exp log log10 sin cos tan asin acos atan atan2 tanh min max mod sign"
#: The constants that are being evaluated, so that a circular definition ends.
_Pending = tuple[Symbol, ...]


@dataclass(frozen=True)
class DataType:
    """What is known of a value. The default is to know nothing."""

    #: As in `TypeSpec`, or "".
    base: str = ""
    kind: int | None = None
    rank: int | None = None
    derived: DerivedType | None = None

    def differs_from(self, other: DataType, ranks: bool = True) -> bool:
        """Whether the two certainly differ in intrinsic type, kind or rank."""
        pairs = [(self.base or None, other.base or None), (self.kind, other.kind)]
        pairs += [(self.rank, other.rank)] if ranks else []
        return any(None not in (mine, theirs) and mine != theirs for mine, theirs in pairs)


def type_of_symbol(scope: Scope, symbol: Symbol, pending: _Pending = ()) -> DataType:
    """The type of a variable, constant or component that is used in `scope`."""
    home, spec = symbol.declared_in or scope, symbol.type
    if not symbol.is_data or symbol.has("external") or symbol in pending:
        return DataType()
    found = DataType(rank=symbol.rank)
    if symbol.selector is not None and home.parent:
        found = type_of(home.parent, symbol.selector, pending)
        if spec is None:
            return found
    if spec and spec.name == "*":
        return DataType(rank=found.rank)
    if symbol.derived or spec is None:
        return DataType(symbol.base, None, found.rank, symbol.derived)
    if symbol.declared_in is None and spec.selector == "go_wp":
        return DataType(spec.base, scope.program.working_kind, found.rank)
    return _specified(home, spec, found.rank, (*pending, symbol))


def type_of(scope: Scope, node: Base, pending: _Pending = ()) -> DataType:
    """The type of an expression."""
    if chain := links(node):
        return _designator(scope, chain, pending)
    match node:
        case (
            F.Int_Literal_Constant()
            | F.Signed_Int_Literal_Constant()
            | F.Real_Literal_Constant()
            | F.Signed_Real_Literal_Constant()
            | F.Logical_Literal_Constant()
        ):
            return _specified(scope, kinds.literal_type(node), 0, pending)
        case F.Char_Literal_Constant():
            return DataType("character", None, 0)
        case F.Parenthesis():
            return type_of(scope, node.items[1], pending)
        case F.Array_Constructor() if isinstance(node.items[1], F.Ac_Spec):
            return _specified(scope, kinds.type_spec(node.items[1].items[0]), 1, pending)
        case F.Array_Constructor():
            return replace(type_of(scope, items(node.items[1])[0], pending), rank=1)
        case UnaryOpBase() | BinaryOpBase():
            operands = [type_of(scope, operand, pending) for operand in _operands(node)]
            return _operation(scope, identifier(node.items[-2]), operands)
    return DataType()


def constant(scope: Scope, node: Base | str, pending: _Pending = ()) -> int | None:
    """The value of a scalar integer constant, of the forms that are usual for a kind."""
    match node:
        case str() | F.Name():
            return _named_constant(scope, word(node), pending)
        case F.Int_Literal_Constant() | F.Signed_Int_Literal_Constant():
            return int(word(node.items[0]))
        case F.Parenthesis():
            return constant(scope, node.items[1], pending)
        case UnaryOpBase() | BinaryOpBase() if word(node.items[-2]) in _ARITHMETIC:
            left, right = [0, *(constant(scope, x, pending) for x in _operands(node))][-2:]
            apply = _ARITHMETIC[word(node.items[-2])]
            return None if left is None or right is None else apply(left, right)
    chain = links(node) or []
    if len(chain) == 1 and _is_intrinsic(scope, chain[0].name):
        return _intrinsic_constant(scope, chain[0], pending)
    return None


def _operands(node: Base) -> list[Base]:
    return [item for item in node.items if isinstance(item, Base)]


def _specified(scope: Scope, spec: TypeSpec, rank: int | None, pending: _Pending) -> DataType:
    kind = spec.kind(scope.program.kinds, lambda node: constant(scope, node, pending))
    return DataType(spec.base, kind, rank, scope.derived(spec.name))


def _certain(scope: Scope, name: str) -> Symbol | None:
    """What a name stands for, unless a generic or a module without source leaves a doubt."""
    found = scope.meanings(name)
    is_local = bool(found) and found[0].declared_in is scope and found[0].is_data
    return found[0] if len(found) == 1 or is_local else None


def _is_intrinsic(scope: Scope, name: str) -> bool:
    is_declared = not all(symbol.has("intrinsic") for symbol in scope.meanings(name))
    return not is_declared and library.is_intrinsic(name, is_subroutine=False)


def _named_constant(scope: Scope, name: str, pending: _Pending) -> int | None:
    symbol = _certain(scope, name)
    if symbol is None or symbol in pending:
        return None
    if symbol.role is Role.LIBRARY:
        return scope.program.library_constant(symbol)
    if symbol.has("parameter") and symbol.initial and symbol.base == "integer" and not symbol.rank:
        return constant(symbol.scope, symbol.initial, (*pending, symbol))
    return None


def _intrinsic_constant(scope: Scope, call: Link, pending: _Pending) -> int | None:
    given = arguments(call.listed)
    if call.name in ("kind", "precision", "range") and len(given) == 1:
        found = type_of(scope, given[0][1], pending)
        if call.name == "kind" or found.kind is None:
            return found.kind
        if found.base == "integer":
            return kinds.INTEGER_RANGES.get(found.kind)
        model = kinds.REAL_MODELS.get(found.kind)
        return model[call.name == "range"] if model else None
    values = [value for _, x in given if (value := constant(scope, x, pending)) is not None]
    if not given or len(values) < len(given):
        return None
    if call.name == "selected_real_kind" and len(given) <= 2:
        named = {key or "pr"[n]: values[n] for n, (key, _) in enumerate(given)}
        return kinds.selected_real_kind(named.get("p", 0), named.get("r", 0))
    if call.name == "selected_int_kind":
        return kinds.selected_int_kind(values[0])
    return {"min": min(values), "max": max(values)}.get(call.name)


def _highest(ranks: list[int | None]) -> int | None:
    """The rank of operands that conform: that of any array among them."""
    return max((rank for rank in ranks if rank), default=None if None in ranks else 0)


def _operation(scope: Scope, symbol: str, operands: list[DataType]) -> DataType:
    """An intrinsic operation. Any other may be defined to give anything."""
    bases, ranks = {x.base for x in operands}, [x.rank for x in operands]
    conforms = None not in ranks and len(set(ranks) - {0}) < 2
    if not conforms and scope.meanings(f"operator({symbol})"):
        return DataType()
    rank, is_numeric = _highest(ranks), bases <= set(_NUMERIC)
    if symbol in _ARITHMETIC and is_numeric:
        return replace(_promoted(operands), rank=rank)
    if symbol in _COMPARISONS and (bases <= {"integer", "real"} or bases == {"character"}):
        return DataType("logical", scope.program.kinds.integer, rank)
    if (symbol in _LOGICAL and bases == {"logical"}) or (symbol, bases) == ("//", {"character"}):
        return DataType(operands[0].base, None, rank)
    return DataType()


def _promoted(operands: list[DataType]) -> DataType:
    """An integer takes the kind of a real that it is combined with."""
    base = max((operand.base for operand in operands), key=_NUMERIC.index)
    deciding = [x.kind for x in operands if base == "integer" or x.base != "integer"]
    return DataType(base, None if None in deciding else max(filter(None, deciding), default=None))


def _designator(scope: Scope, chain: list[Link], pending: _Pending) -> DataType:
    first = chain[0]
    symbol = _certain(scope, first.name)
    if len(chain) == 1 and first.bracketed:
        if _is_intrinsic(scope, first.name):
            return _intrinsic_result(scope, first, pending)
        if symbol and symbol.role is Role.PROCEDURE:
            return _function_result(scope, symbol.procedure, first, pending)
    if symbol and symbol.role is Role.LIBRARY and scope.program.library_constant(symbol):
        return DataType("integer", scope.program.kinds.integer, 0)
    found, ranks = DataType(), []
    for link in chain:
        if link is not first:
            symbol = found.derived.component(link.name) if found.derived else None
        if symbol is None:
            return DataType()
        found = type_of_symbol(scope, symbol, pending)
        if link.bracketed and not found.rank:  # A substring, or a function with no interface.
            return DataType()
        ranks.append(_section_rank(scope, link, pending) if link.bracketed else found.rank)
    return replace(found, rank=_highest(ranks))


def _section_rank(scope: Scope, link: Link, pending: _Pending) -> int | None:
    ranks = [
        1 if isinstance(item, F.Subscript_Triplet) else type_of(scope, item, pending).rank
        for item in items(link.listed)
    ]
    return None if None in ranks else sum(filter(None, ranks))


def _function_result(scope: Scope, function: Scope, call: Link, pending: _Pending) -> DataType:
    found = type_of_symbol(function, function.result, pending) if function.result else DataType()
    if "elemental" not in function.prefixes:
        return found
    ranks = [type_of(scope, node, pending).rank for _, node in arguments(call.listed)]
    return replace(found, rank=_highest(ranks))


def _intrinsic_result(scope: Scope, call: Link, pending: _Pending) -> DataType:
    given = arguments(call.listed)
    operands = [type_of(scope, node, pending) for _, node in given]
    if not given or given[0][0] or any(x.base not in ("integer", "real") for x in operands):
        return DataType()
    if call.name in _CONVERSIONS:
        spec = replace(_CONVERSIONS[call.name], selector=given[1][1] if given[1:] else None)
        return _specified(scope, spec, operands[0].rank, pending)
    if call.name in _LIKE_ARGUMENTS.split():
        return replace(_promoted(operands), rank=_highest([x.rank for x in operands]))
    if call.name in ("sum", "product", "maxval", "minval") and len(given) == 1:
        return replace(operands[0], rank=0)
    if call.name in ("size", "kind") and len(given) == 1:
        return DataType("integer", scope.program.kinds.integer, 0)
    return DataType()
