"""Tells a loop nest that sweeps over a field from loops that visit a few of its points."""

import re
from collections.abc import Iterable, Sequence

from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.references import RANGES
from psyclone_opencl.source.syntax import rule_of, word

_NAME = re.compile(r"(?<![\w%.])[a-z]\w*")
_LITERAL_BOUNDS = re.compile(r"[^=]*=([+-]?\d+),([+-]?\d+)")
_OFFSET = re.compile(r"(.*?)((?:^|[+-])\d+)?")
#: A loop of no more passes picks out the corners of a cell or the sides of the domain.
_FEW_PASSES = 8


def names_in(node: Base | str) -> set[str]:
    """The variables and functions in an expression, without their components."""
    return set(_NAME.findall(re.sub(r"\.[a-z]+\.", " ", word(node))))


def is_short(loop: Step) -> bool:
    bounds = _LITERAL_BOUNDS.fullmatch(word(loop.node))
    return bounds is not None and int(bounds[2]) - int(bounds[1]) < _FEW_PASSES


def span_count(box: Iterable[Base | None]) -> int:
    """How many subscripts may run far across the field, unlike `i` and `i - 1:i + 1`."""
    return sum(s is None or (rule_of(s) in RANGES and not _is_narrow(s)) for s in box)


def is_broad(box: Sequence[Base | None]) -> bool:
    """Whether a section may grow with the field along both axes, unlike `(10:40, 20:50)`."""
    return span_count(box) == 2 and not any(re.fullmatch(r"\d+:\d+", word(s)) for s in box)


def _is_narrow(section: Base) -> bool:
    ends = [_OFFSET.fullmatch(word(end)) for end in section.children[:2] if end is not None]
    if len(ends) < 2 or not (ends[0] and ends[1]) or ends[0][1] != ends[1][1]:
        return False
    return int(ends[1][2] or 0) - int(ends[0][2] or 0) < _FEW_PASSES


def sources(subscripts: Iterable[Base], nest: Step) -> set[str]:
    """The names in `subscripts`, and all that the assignments of a loop nest make them from."""
    assignments = [s.node.children[::2] for s in nest.walk() if s.rule == "Assignment_Stmt"]
    found = {name for subscript in subscripts for name in names_in(subscript)}
    while True:
        rights = (right for left, right in assignments if word(left) in found)
        if not (new := set().union(*map(names_in, rights)) - found):
            return found
        found |= new
