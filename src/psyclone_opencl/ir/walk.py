"""Generic traversal and rewriting of kernel nodes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from psyclone_opencl.ir.kernel import Node

T = TypeVar("T")


def children(node: Node) -> Iterator[Node]:
    for value in vars(node).values():
        if isinstance(value, Node):
            yield value
        elif isinstance(value, tuple):
            yield from value


def walk(nodes: Node | Iterable[Node]) -> Iterator[Node]:
    """Every node, parents first, in source order."""
    stack = [nodes] if isinstance(nodes, Node) else list(nodes)[::-1]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(list(children(node))[::-1])


def rewrite(item: T, change: Callable[[Node], Node]) -> T:
    """A copy of a node or tuple of nodes, with `change` applied from the leaves up."""
    result: Any = item
    if isinstance(item, tuple):
        result = tuple([rewrite(member, change) for member in item])
    elif isinstance(item, Node):
        parts = {
            name: rewrite(value, change)
            for name, value in vars(item).items()
            if isinstance(value, Node | tuple)
        }
        result = change(replace(result, **parts) if parts else item)
    return result
