"""Splits free-form Fortran into statements, without parsing them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

_PIECE = re.compile(r"""'[^']*'?|"[^"]*"?|!.*|;|[^'"!;]+""")
_LABEL = re.compile(r"(\d+)\s+")


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement, with its continuation lines joined and its comments removed."""

    label: str
    text: str
    #: Its lines in the text that was split, counted from 1.
    first: int
    last: int

    @cached_property
    def bare(self) -> str:
        """The text with its strings blanked out, for searching. Columns are unchanged."""
        found = (piece for piece, _ in pieces(self.text))
        return "".join(piece if is_code(piece) else "'" * len(piece) for piece in found)

    def __str__(self) -> str:
        return f"{self.label} {self.text}".lstrip()


def is_code(piece: str) -> bool:
    """Whether a piece of a line is neither a string nor a comment."""
    return piece[0] not in "'\"!"


def pieces(line: str, quote: str = "") -> Iterator[tuple[str, str]]:
    """The strings, code, semicolons and comment of a line, each with the quote left open after it.

    `quote` is the one that the line before left open; it is put in front of the first piece.
    """
    for piece in _PIECE.findall(quote + line):
        unclosed = piece[0] in "'\"" and (len(piece) == 1 or piece[-1] != piece[0])
        yield piece, piece[0] if unclosed and piece.rstrip().endswith("&") else ""


def split(text: str) -> list[Statement]:
    """The statements of `text`. Preprocessor lines are passed over like comments."""
    found: list[Statement] = []
    code, quote, first = "", "", 0
    for number, line in enumerate(text.split("\n"), 1):
        start = line.lstrip()
        if not start or start[0] in "!#":
            continue
        if first and start[0] == "&":
            line = start[1:]
        elif not quote:
            line = " " + start
        first = first or number
        reopened = len(quote)
        for piece, still_open in pieces(line, quote):
            if piece == ";":
                found += _statement(code, first, number)
                code, first = "", number
            elif piece[0] != "!":
                code += piece.replace("\t", " ") if is_code(piece) else piece[reopened:]
            quote, reopened = still_open, 0
        if code.rstrip().endswith("&"):
            code = code.rstrip()[:-1]
        else:
            found += _statement(code, first, number)
            code, quote, first = "", "", 0
    return found + _statement(code, first, first)


def _statement(code: str, first: int, last: int) -> list[Statement]:
    code = code.strip()
    if label := _LABEL.match(code):
        return [Statement(label[1], code[label.end() :], first, last)]
    return [Statement("", code, first, last)] if code else []


def closing(text: str, start: int) -> int:
    """The index of the bracket that closes the first one at or after `start`."""
    depth = 0
    for bracket in re.compile(r"[()]").finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return bracket.start()
    return len(text)
