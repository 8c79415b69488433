"""Parses a file round the procedures that fparser rejects, so that each spoils only itself.

Such a procedure keeps its heading, and its declarations if they can be parsed. The rest of it
becomes one statement, on the line that was rejected:

    call psyclone_opencl_unparsed(first_dummy, second_dummy)
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from psyclone_opencl.errors import Refusal
from psyclone_opencl.source.parsing import parse
from psyclone_opencl.source.statements import Statement
from psyclone_opencl.source.structure import SourcePart, is_declaration

UNPARSED = "psyclone_opencl_unparsed"

_DUMMIES = re.compile(r"\b(?:subroutine|function)\s+\w+\s*\(([^()]*)\)", re.I)


@dataclass(frozen=True)
class Unparsed:
    """What is known of a procedure whose body could not be parsed."""

    #: Says which line was rejected.
    refusal: Refusal
    #: Every word of its statements, in lower case.
    words: frozenset[str]


@dataclass(frozen=True)
class Failure:
    """A procedure, the index of the statement in it that was rejected, and why."""

    procedure: SourcePart
    statement: int
    reason: str


def set_aside(
    lines: list[str],
    statements: Sequence[Statement],
    parts: Sequence[SourcePart],
    kept: Collection[int],
) -> Iterator[Failure]:
    """Change `lines`, one for each statement, so that all the procedures in `parts` parse.

    A procedure that holds one of the statements in `kept` is left as it is.
    """
    for part in (part for part in parts if part.category != "type"):
        if part.category == "interface":
            _loosen(lines, part)
            continue
        if not part.is_procedure:
            yield from set_aside(lines, statements, part.inner, kept)
            continue
        if _rejected(lines, part) is None:
            continue
        yield from set_aside(lines, statements, part.inner, kept)
        failure = _rejected(lines, part)
        is_kept = any(part.first <= number <= part.last for number in kept)
        if failure and not is_kept and part.first < failure.statement < part.last:
            _replace_body(lines, statements, failure)
            yield failure


def _loosen(lines: list[str], interface: SourcePart) -> None:
    """Respell the assumed types and ranks of C bindings as the nearest that fparser takes."""
    for number in range(interface.first, interface.last):
        typed = re.sub(r"^type\s*\(\s*\*\s*\)", "class(*)", lines[number], flags=re.I)
        lines[number] = re.sub(r"\(\s*\.\.\s*\)", "(*)", typed)


def _rejected(lines: Sequence[str], procedure: SourcePart) -> Failure | None:
    tree, line, reason = parse("\n".join(lines[procedure.first : procedure.last + 1]) + "\n")
    if tree is not None:
        return None
    # An unclosed construct is noticed only at the END statement.
    return Failure(procedure, min(procedure.first + line, procedure.last) - 1, reason)


def _replace_body(lines: list[str], statements: Sequence[Statement], failure: Failure) -> None:
    procedure = failure.procedure
    others = (n for n in procedure.own_statements()[1:] if not is_declaration(statements[n]))
    start = next(others, procedure.last)
    if failure.statement < start:
        start = procedure.first + 1
    dummies = _DUMMIES.search(lines[procedure.first])
    names = ", ".join(re.findall(r"[\w$]+", dummies[1])) if dummies else ""
    lines[start : procedure.last] = [""] * (procedure.last - start)
    lines[failure.statement] = f"call {UNPARSED}({names})"
