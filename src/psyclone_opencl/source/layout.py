"""Makes free-form Fortran keep to the standard's limits, which strict compilers enforce."""

import re
import textwrap

from psyclone_opencl.source.statements import is_code, pieces
from psyclone_opencl.text import FORTRAN, fits, wrapped

_WIDTH = 132
#: A comment that a compiler may read as a directive or as code. Each continuation repeats it.
_SENTINEL = re.compile(r"\s*(!\$(?:omp|acc|(?= )))", re.I)


def standard_form(text: str) -> str:
    """Replace tabs in code, and continue the lines that are too long."""
    result, quote = [], ""
    for line in text.rstrip().split("\n"):
        if line.lstrip().startswith("#"):
            result.append(line)
            continue
        if line.lstrip().startswith("!"):
            result += _comment_lines(line.expandtabs())
            continue
        code, comment, reopened = "", "", len(quote)
        for piece, still_open in pieces(line, quote):
            if piece[0] == "!":
                comment = piece
            else:
                code += piece.replace("\t", "  ") if is_code(piece) else piece[reopened:]
            quote, reopened = still_open, 0
        if fits(code + comment, _WIDTH):
            result.append(code + comment)
        else:
            result += _comment_lines(comment) if comment else []
            result += wrapped(code.rstrip(), _WIDTH, FORTRAN)
    return "\n".join(result) + "\n"


def _comment_lines(line: str) -> list[str]:
    if fits(line, _WIDTH):
        return [line]
    if sentinel := _SENTINEL.match(line):
        first, *rest = wrapped(line, _WIDTH - len(sentinel[1]) - 1, FORTRAN)
        return [first, *(f"{sentinel[1]} {more.lstrip()}" for more in rest)]
    width = _WIDTH - 2 if line.isascii() else _WIDTH // 3
    return [f"! {part}" for part in textwrap.wrap(line.strip().lstrip("!"), width)]
