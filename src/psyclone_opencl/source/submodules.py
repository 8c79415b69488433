"""Respells a submodule's `module procedure` bodies, which fparser rejects, as full procedures.

    module procedure drag            module function drag(u); real :: u, drag
      drag = u * u            ->       drag = u * u
    end procedure                    end function

The heading and the declarations come from the interface in the module or a parent submodule.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from psyclone_opencl.source.respelling import respelt
from psyclone_opencl.source.structure import SourcePart, without_parentheses

if TYPE_CHECKING:
    from psyclone_opencl.source.sources import SourceFile

#: The files that hold a module and its submodules, given the module's name.
Family = Callable[[str], Iterator["SourceFile"]]

_ANCESTOR = re.compile(r"submodule\s*\(\s*(\w+)", re.I)
_USE = re.compile(r"use\b[^=]*(?:=>.*)?$", re.I)
_IMPLICIT = re.compile(r"(?:implicit|import)\b[^=]*$", re.I)


def complete_separate_procedures(lines: list[str], file: SourceFile, family: Family) -> None:
    """Change `lines`, one for each statement of `file`. A body with no interface stays as it is."""
    for unit in file.parts:
        ancestor = _ANCESTOR.match(file.statements[unit.first].bare)
        for body in (part for part in unit.inner if part.category == "separate"):
            name = ancestor[1].lower() if ancestor else unit.name
            interface = _interface(file, name, body.name) or next(
                filter(None, (_interface(other, name, body.name) for other in family(name))), None
            )
            if interface:
                _complete(lines, body, interface)


def _interface(file: SourceFile, module: str, name: str) -> list[str] | None:
    """The statements of a separate procedure's interface, without the END."""
    for unit in file.parts:
        ancestor = _ANCESTOR.match(file.statements[unit.first].bare)
        if (ancestor[1].lower() if ancestor else unit.name) == module:
            blocks = (block for block in unit.inner if block.category == "interface")
            for part in (part for block in blocks for part in block.inner if part.name == name):
                return list(map(respelt, file.statements[part.first : part.last]))
    return None


def _complete(lines: list[str], body: SourcePart, interface: list[str]) -> None:
    """USE statements must come first, and declarations after the body's own USE and IMPLICIT."""
    heading, *rest = interface
    uses = [line for line in rest if _USE.match(line)]
    declarations = [line for line in rest if line not in uses and not _IMPLICIT.match(line)]
    place = body.first
    while _USE.match(lines[place + 1]) or _IMPLICIT.match(lines[place + 1]):
        place += 1
    lines[body.first] = "; ".join([heading, *uses])
    lines[place] = "; ".join([lines[place], *declarations])
    is_function = "function" in without_parentheses(heading.lower()).split()
    lines[body.last] = "end function" if is_function else "end subroutine"
