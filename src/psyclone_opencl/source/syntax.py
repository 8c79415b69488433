"""Helpers for fparser2 trees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fparser.two.utils import Base

from psyclone_opencl.source.statements import is_code, pieces

T = TypeVar("T")

_DOTTED = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">="}
_NAMES = ("Name", "Type_Name", "Intrinsic_Name")
_SELECTIONS = ("Data_Ref", "Procedure_Designator", "Proc_Component_Ref", "Data_Pointer_Object")

#: The classes that fparser gives to `name(...)`, since it cannot tell which one is meant.
APPLICATIONS = frozenset(
    {
        "Part_Ref",
        "Structure_Constructor",
        "Function_Reference",
        "Intrinsic_Function_Reference",
        "Array_Section",
        "Substring",
    }
)


def rule_of(node: Any) -> str:
    """The name of a node's grammar rule, which is the same in Fortran 2003 and 2008."""
    return type(node).__name__


def look_up(table: Mapping[type, T], node: Any) -> T | None:
    """The entry for a node's class. Fortran 2008's classes extend those of Fortran 2003."""
    return next((table[cls] for cls in type(node).__mro__ if cls in table), None)


def word(node: Any) -> str:
    """A node's text in lower case and without blanks."""
    return str(node).lower().replace(" ", "")


def identifier(node: Any) -> str:
    """A name, operator or generic specification in one spelling: `.EQ.` becomes `==`."""
    text = word(node)
    for old, new in _DOTTED.items() if "." in text else ():
        text = text.replace(old, new)
    return text


def base_name(designator: Base) -> str:
    """The variable that `a(i)%b` and the like are part of."""
    while rule_of(designator) in ("Part_Ref", "Data_Ref", "Array_Section", "Substring"):
        designator = designator.items[0]
    return word(designator)


def spelling(node: Any) -> str:
    """A node's text, without the blanks that fparser puts round `%`."""
    found = (piece for piece, _ in pieces(str(node)))
    return "".join(piece.replace(" % ", "%") if is_code(piece) else piece for piece in found)


def items(node: Any) -> list[Any]:
    """The members of a list node; nothing for None, and any other node alone."""
    if node is None:
        return []
    return list(node.children) if rule_of(node).endswith("_List") else [node]


def children(node: Any) -> Iterator[Any]:
    for child in node if isinstance(node, list | tuple) else node.children:
        if isinstance(child, list | tuple):
            yield from children(child)
        elif isinstance(child, Base):
            yield child


def descendants(node: Any) -> Iterator[Any]:
    """A node and all those below it, in source order, however deep they nest."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(list(children(current)))


def arguments(node: Any) -> list[tuple[str | None, Any]]:
    """The keyword, if any, and the value of each member of an argument list."""
    keyed = ("Actual_Arg_Spec", "Component_Spec")
    return [
        (word(item.children[0]), item.children[1]) if rule_of(item) in keyed else (None, item)
        for item in items(node)
    ]


@dataclass(frozen=True)
class Link:
    """A name in a designator or procedure reference, with its list in brackets if it has one."""

    name: str
    bracketed: bool = False
    listed: Any = None


def links(node: Any) -> list[Link] | None:
    """A designator or procedure reference from left to right; None for any other expression."""
    if rule_of(node) in _NAMES:
        return [Link(word(node))]
    if rule_of(node) in _SELECTIONS:
        parts = [links(child) for child in children(node)]
        return None if None in parts else [link for part in parts for link in part or ()]
    if rule_of(node) in APPLICATIONS and (head := links(node.children[0])):
        last = head[-1] if head[-1].bracketed else Link(head[-1].name, True, node.children[1])
        return [*head[:-1], last]
    return None
