"""Small helpers for writing indented code, and free-form Fortran in particular."""

from collections.abc import Iterable

_WIDTH = 120
_LONGEST_STRING = 200


def quoted(text: str) -> str:
    """A character constant for a message. Only plain ASCII survives every compiler and cpp."""
    plain = "".join(c if " " <= c <= "~" and c not in "\\'\"" else "?" for c in text)
    return f"'{plain if len(plain) <= _LONGEST_STRING else plain[: _LONGEST_STRING - 3] + '...'}'"


def logical(value: bool) -> str:
    return ".true." if value else ".false."


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def block(head: str, lines: Iterable[str], end: str) -> list[str]:
    return [head, *indent(lines), end]


def continued(lines: Iterable[str]) -> list[str]:
    """Break long lines, after a comma if possible. With & on both sides any place is legal."""
    result = []
    for line in lines:
        margin = " " * (len(line) - len(line.lstrip()) + 2)
        while len(line) > _WIDTH and not line.endswith("&"):
            comma = line.rfind(", ", _WIDTH // 2, _WIDTH - 1)
            cut = comma + 2 if comma > 0 else _WIDTH - 1
            result.append(f"{line[:cut]}&")
            line = f"{margin}&{line[cut:]}"
        result.append(line)
    return result
