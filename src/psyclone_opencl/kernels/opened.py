"""A copy of a module through which the PSy layer can read private variables.

The module's body moves, with nothing private, to a module of another name. The original name
becomes a facade that exports what it did before, so the rest of the program is unaffected.
"""

import re
from collections.abc import Iterator
from typing import Any

from psyclone_opencl.ir.kernel import opened_name
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.layout import standard_form
from psyclone_opencl.source.sources import SourceFile, Sources
from psyclone_opencl.source.syntax import rule_of

_PRIVATE_ATTRIBUTE = re.compile(r",\s*private\b(?=[^'\"]*::)", re.I)


def opened_copy(file: SourceFile) -> str:
    """The file with the body of each module made public, behind a facade of the old name."""
    edits: dict[int, list[str]] = {}
    for scope in Program(Sources()).units(file):
        if scope.is_module:
            edits.update((id(file.statement(node)), new) for node, new in _edits(scope))
    return _applied(file, edits)


def _edits(scope: Scope) -> Iterator[tuple[Any, list[str]]]:
    file, module = scope.file, scope.node
    opened = opened_name(scope.name)
    yield module.content[0], [f"module {opened}"]
    for node in _specifications(module):
        kind, text = rule_of(node), file.statement(node).text
        if kind == "Private_Components_Stmt" or kind == "Access_Stmt":
            yield node, []
        elif _PRIVATE_ATTRIBUTE.search(text):
            yield node, [_PRIVATE_ATTRIBUTE.sub("", text, count=1)]
    default = scope.is_public("")
    exceptions = [name for name, public in scope.access.items() if name and public != default]
    facade = [f"module {scope.name}", f"  use {opened}", "  public" if default else "  private"]
    facade += [f"  {'private' if default else 'public'} :: {name}" for name in exceptions]
    yield module.content[-1], [f"end module {opened}", "", *facade, f"end module {scope.name}"]


def _specifications(node: Any) -> Iterator[Any]:
    for part in node.content:
        if rule_of(part) in ("Specification_Part", "Derived_Type_Def", "Component_Part"):
            yield from _specifications(part)
        elif not hasattr(part, "content"):
            yield part


def _applied(file: SourceFile, edits: dict[int, list[str]]) -> str:
    """Lines that hold no edited statement stay as they are, with their comments and directives."""
    groups: list[list[Any]] = []
    for statement in file.statements:
        if groups and statement.first <= groups[-1][-1].last:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    lines = file.text.split("\n")
    for group in reversed(groups):
        if any(id(statement) in edits for statement in group):
            texts = [text for item in group for text in edits.get(id(item), [str(item)])]
            lines[group[0].first - 1 : group[-1].last] = texts
    return standard_form("\n".join(lines))
