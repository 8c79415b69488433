"""Generic traversal and rewriting of the nodes of kernels and launches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from psyclone_opencl.ir.kernel import Address, Assign, Body, Check, Do, If, Node, Stmt, Var

T = TypeVar("T")


def children(node: Node) -> Iterator[Node]:
    for value in vars(node).values():
        if isinstance(value, Node):
            yield value
        elif isinstance(value, tuple):
            yield from (member for member in value if isinstance(member, Node))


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


def spliced(body: Body, expand: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """A copy of `body` with each statement, at any depth, replaced by any number of them."""
    return tuple([new for node in body for new in expand(_with_spliced_bodies(node, expand))])


def without_checks(body: Body) -> Body:
    return spliced(body, lambda node: () if isinstance(node, Check) else (node,))


def _with_spliced_bodies(node: Any, expand: Callable[[Stmt], Iterable[Stmt]]) -> Any:
    parts = {
        name: spliced(value, expand) if name in ("body", "otherwise") else value
        for name, value in vars(node).items()
    }
    if isinstance(node, If):
        parts["branches"] = tuple([_with_spliced_bodies(x, expand) for x in node.branches])
    return replace(node, **parts)


def changed_by(node: Node) -> str | None:
    """The local or scalar argument that a node may change."""
    match node:
        case Assign(Var(name)) | Do(Var(name)) | Address(name):
            return name
    return None
