"""Small helpers for writing indented code, and free-form Fortran in particular."""

from collections.abc import Iterable, Sequence

from psyclone_opencl.errors import Location
from psyclone_opencl.text import FORTRAN, indent, wrapped

_WIDTH = 120
_LONGEST_STRING = 200


def quoted(text: str) -> str:
    """A character constant for a message. Only plain ASCII survives every compiler and cpp."""
    plain = "".join(c if " " <= c <= "~" and c not in "\\'\"" else "?" for c in text)
    return f"'{plain if len(plain) <= _LONGEST_STRING else plain[: _LONGEST_STRING - 3] + '...'}'"


def place(location: Location) -> str:
    """A file and line for a message at run time, when the folder may mean nothing."""
    return f"{location.path.rpartition('/')[2]}:{location.line}"


def logical(value: bool) -> str:
    return ".true." if value else ".false."


def block(head: str, lines: Iterable[str], end: str) -> list[str]:
    return [head, *indent(lines), end]


def either(test: str, if_true: Sequence[str], if_false: Sequence[str]) -> list[str]:
    otherwise = ["else", *indent(if_false)] if if_false else []
    return [f"if ({test}) then", *indent(if_true), *otherwise, "end if"]


def continued(lines: Iterable[str]) -> list[str]:
    """Fortran lines, with those that are too long continued. PSyclone may indent them further."""
    return [
        part
        for line in lines
        for part in ([line] if line.endswith("&") else wrapped(line, _WIDTH, FORTRAN))
    ]
