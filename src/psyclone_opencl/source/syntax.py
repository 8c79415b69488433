"""Helpers for fparser2 trees. Nodes are told apart by class name, whatever their standard."""

from collections.abc import Iterator
from typing import Any

from fparser.two.utils import Base

from psyclone_opencl.source.statements import is_code, pieces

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


def sort(node: Any) -> str:
    return type(node).__name__


def word(node: Any) -> str:
    """A node's text in lower case and without blanks."""
    return str(node).lower().replace(" ", "")


def spelling(node: Any) -> str:
    """A node's text, without the blanks that fparser puts round `%`."""
    found = (piece for piece, _ in pieces(str(node)))
    return "".join(piece.replace(" % ", "%") if is_code(piece) else piece for piece in found)


def items(node: Any) -> list[Any]:
    """The members of a list node; nothing for None, and any other node alone."""
    if node is None:
        return []
    return list(node.children) if sort(node).endswith("_List") else [node]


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
        (word(item.children[0]), item.children[1]) if sort(item) in keyed else (None, item)
        for item in items(node)
    ]
