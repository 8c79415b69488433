"""OpenMP and OpenACC regions of host code, which the parser sees only as comments."""

import re
from functools import lru_cache

from psyclone_opencl.host.flow import Step
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.statements import Statement

_DIRECTIVE = re.compile(r"\s*!(\$omp|\$acc|dir\$|gcc\$)\s*(&?)\s*(.*)", re.I)
_OPENS = re.compile(r"(parallel|kernels|target|teams)\b(?!\s*(do|loop|teams|update|enter|exit))")
_CLOSES = re.compile(r"end\s*(parallel|kernels|target|teams)\b(?!\s*(do|loop|teams))")


@lru_cache(maxsize=64)
def _gaps(file: SourceFile) -> dict[Statement, list[str]]:
    """The lines between each statement and the one before it."""
    lines, gaps, last = file.text.split("\n"), {}, 0
    for statement in file.statements:
        gaps[statement] = lines[last : statement.first - 1]
        last = statement.last
    return gaps


def _directive(line: str) -> str:
    match = _DIRECTIVE.match(line)
    return match[3].lower() if match and not match[2] else ""


def directives_before(file: SourceFile, statement: Statement) -> list[str]:
    """The lines above a statement that nothing may come between: its directives."""
    gap, start = _gaps(file)[statement], None
    for number, line in enumerate(gap):
        if _directive(line).startswith("end") or line.lstrip().startswith("#"):
            start = None
        elif _directive(line) and start is None:
            start = number
    return [] if start is None else gap[start:]


def closing_lines(file: SourceFile, statement: Statement) -> int:
    """How many lines below a statement its last END directive is; 0 if it has none."""
    count = 0
    for number, line in enumerate(file.text.split("\n")[statement.last :], 1):
        if _directive(line).startswith("end"):
            count = number
        elif _directive(line) or line.strip()[:1] not in ("", "!"):
            break
    return count


def enclosing_region(step: Step) -> Step | None:
    """The first statement of the outermost parallel region that holds a step."""
    starts = _region_starts(step.scope.file)
    for inner in reversed([step, *step.outwards()] if starts else []):
        if inner.parent and inner.statement in starts:
            siblings = (s for s in inner.parent.body if s.statement is starts[inner.statement])
            return next(siblings, inner)
    return None


@lru_cache(maxsize=64)
def _region_starts(file: SourceFile) -> dict[Statement, Statement]:
    """For each statement in a parallel region, the region's first statement.

    The region of a combined directive such as `parallel do` is only the DO statement: its body
    is found from the tree.
    """
    starts: dict[Statement, Statement] = {}
    opened: list[Statement] = []
    for statement, gap in _gaps(file).items():
        for directive in filter(None, map(_directive, gap)):
            if _OPENS.match(directive):
                opened.append(statement)
            elif _CLOSES.match(directive):
                opened = opened[:-1]
            elif re.match(r"parallel|kernels|target\s*teams|do\b|simd|loop|taskloop", directive):
                starts[statement] = statement
        if opened:
            starts[statement] = opened[0]
    return starts
