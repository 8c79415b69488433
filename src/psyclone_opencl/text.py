"""The layout of generated code: indentation, and lines and names that are too long."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

#: Fortran 2003 allows no longer name.
LONGEST_NAME = 63


@dataclass(frozen=True)
class Continuation:
    """How a language lets a line go on: what ends the first part, and what starts the next."""

    end: str
    start: str
    #: What ends the first part if it is cut inside a word. The next is then not indented.
    #: None if `end` and `start` serve there too.
    end_inside_word: str | None = None


#: With an ampersand on both sides, a line may be cut anywhere, even inside a string.
FORTRAN = Continuation("&", "&")
C = Continuation("", "", "\\")
C_DIRECTIVE = Continuation(" \\", "", "\\")


def fits(line: str, width: int) -> bool:
    """Compilers count bytes, not characters."""
    return len(line.encode("utf-8", "surrogateescape")) <= width


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def wrapped(line: str, width: int, style: Continuation) -> list[str]:
    """The line in parts of at most `width` bytes, cut after a comma or blank where there is one."""
    if not fits(line, width) and len(line) - len(line.lstrip()) > width // 2:
        line = line.lstrip()
    margin = line[: len(line) - len(line.lstrip())] + "    "
    parts = []
    while not fits(line, width):
        limit = next(n for n in range(width - 2, 0, -1) if fits(line[:n], width - 2))
        places = (line.rfind(gap, limit * 2 // 3, limit) + len(gap) for gap in (", ", " ", ","))
        gap = next((place for place in places if place > 2), None)
        # The last part must hold more than the ampersand of a line that was continued already.
        cut = min(gap or limit, len(line.rstrip("& ")) - 1)
        first, rest = line[:cut], line[cut:]
        if style.end_inside_word is None:
            first, line = first + style.end, margin + style.start + rest
        elif cut == gap:
            first, line = first.rstrip() + style.end, margin + rest
        else:
            first, line = first + style.end_inside_word, rest
        parts.append(first)
    return [*parts, line]


def shortened(name: str, limit: int = LONGEST_NAME) -> str:
    """`name` if it is short enough; otherwise its start, kept distinct by a digest."""
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return name if len(name) <= limit else f"{name[: limit - 7]}_{digest}"


class NamePool:
    """Hands out distinct names, valid in C and Fortran, with room left for a suffix."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, text: str) -> str:
        stem = shortened(re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_"), 44)
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name
