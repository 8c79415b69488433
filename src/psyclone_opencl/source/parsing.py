"""Runs fparser2 so that no statement can exhaust the stack or take unbounded time."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from psyclone_opencl.source.fparser_state import private_fparser, replaced

T = TypeVar("T")

EXPRESSION_DEPTH = 1000  # Operators and parentheses on a path through one expression.

_FRAMES = 50 * EXPRESSION_DEPTH
_STACK_BYTES = 256 * 2**20
_STRING = r"""'[^']*'|"[^"]*\""""
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[de][-+]?\d+)?(?:_\w+)?"
_TOKEN = re.compile(
    rf"{_STRING}|\.[a-z]+\.|\d+(?=\.[a-z]+\.)|{_NUMBER}|[\w$]+|\*\*|\(/|/\)|\S", re.I
)
_OPERATOR = re.compile(r"[-+*/]|\*\*|\.(?!true|false)[a-z]+\.", re.I)
_OPEN, _CLOSE = ("(", "(/", "["), (")", "/)", "]")
_TWO_OPERATORS = re.compile(r"[-+*/]\s*[-+]")
_NO_EXPRESSIONS = re.compile(r"(?:\d+\s+)?(?:data|format)\b(?!.*\)\s*=)|.*; data ", re.I)


def deeply(work: Callable[[], T]) -> T:
    """Run `work` on a thread whose stack is large enough for the deepest expression allowed."""
    limit, size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(size)


@lru_cache(maxsize=256)
def parse(text: str) -> tuple[Any, int, str]:
    """Parse text that has one statement a line, and return (tree, line, reason).

    The tree is None if the text cannot be parsed; the other two then say where and why.
    """
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > EXPRESSION_DEPTH and _depth(line) > EXPRESSION_DEPTH:
            return None, number, f": it is over the limit of {EXPRESSION_DEPTH} operations deep"
    return deeply(lambda: _parse("\n".join(map(_with_signs_enclosed, lines))))


def _parse(text: str) -> tuple[Any, int, str]:
    # Imported late: a build with nothing to regenerate never parses.
    from fparser.common.readfortran import FortranStringReader
    from fparser.common.sourceinfo import FortranFormat
    from fparser.two.Fortran2003 import Program

    with private_fparser(), _without_double_parsing():
        reader = FortranStringReader(text, include_dirs=[])
        reader.set_format(FortranFormat(True, False))
        try:
            tree = Program(reader)
        except RecursionError:
            return None, reader.linecount, ": it is too deeply nested"
        except (Exception, SystemExit):  # fparser has no one class for input that it rejects.
            return None, reader.linecount, ""
    return tree, reader.linecount, ""


@contextmanager
def _without_double_parsing() -> Iterator[None]:
    """Stop fparser from trying `f(x)` as a component reference when it has no `%`.

    It would parse x twice, so that n nested calls would take 2**n steps.
    """
    from fparser.common.splitline import string_replace_map
    from fparser.two.Fortran2003 import Data_Ref

    original = Data_Ref.match

    def match(text: str) -> Any:
        return original(text) if "%" in text and "%" in string_replace_map(text)[0] else None

    with replaced(Data_Ref, "match", staticmethod(match)):
        yield


def _depth(statement: str) -> int:
    """An upper bound on the depth of the deepest expression in a statement."""
    outer: list[tuple[int, int, int]] = []
    done = operators = inner = 0  # The deepest earlier item of a list, and this one's two parts.
    for token in _TOKEN.findall(statement):
        if token in _OPEN:
            outer.append((done, operators, inner))
            done = operators = inner = 0
        elif token in _CLOSE and outer:
            depth = 1 + max(done, operators + inner)
            done, operators, inner = outer.pop()
            inner = max(inner, depth)
        elif token == ",":
            done, operators, inner = max(done, operators + inner), 0, 0
        else:
            operators += bool(_OPERATOR.fullmatch(token))
    return max(done, operators + inner, len(outer))


def _with_signs_enclosed(statement: str) -> str:
    """Compilers accept `x**-2` and `a * -b`, which the standard and fparser do not."""
    if not _TWO_OPERATORS.search(statement) or _NO_EXPRESSIONS.match(statement):
        return statement
    found = list(_TOKEN.finditer(statement))
    tokens = [*(token[0] for token in found), ""]
    inserts = []
    for number, token in enumerate(tokens):
        if token in ("+", "-") and tokens[number - 1] in ("+", "-", "*", "/", "**"):
            last = min(_factor_end(tokens, number + 1), len(found)) - 1
            inserts += [(found[number].start(), "("), (found[last].end(), ")")]
    for place, bracket in sorted(inserts, reverse=True):
        statement = statement[:place] + bracket + statement[place:]
    return statement


def _factor_end(tokens: list[str], number: int) -> int:
    """The first token after the operand that starts here, with its subscripts and exponent."""
    depth, wanted = 0, True
    for end, token in enumerate(tokens[number:], number):
        if token in _OPEN or (depth and token in _CLOSE):
            depth, wanted = depth + (1 if token in _OPEN else -1), False
        elif not depth:
            if not wanted and token not in ("%", "**"):
                return end
            wanted = token in ("%", "**", "+", "-")
    return len(tokens)
