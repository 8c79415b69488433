"""Finds where a file's program units and procedures start and end, without parsing it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from psyclone_opencl.source.statements import Statement

_PARENTHESES = re.compile(r"\([^()]*\)")
_UNIT = re.compile(r"(program|module|submodule)\s+(\w+)$|block\s*data\b[\w\s]*$")
_PROCEDURE = re.compile(r"(?:[\w*]+\s+)*?(?:subroutine|function)\s+(\w+)")
_SEPARATE = re.compile(r"module\s+procedure\s+(\w+)$")
_INTERFACE = re.compile(r"(?:abstract\s+)?interface(?:\s+(\w+))?$")
_TYPE = re.compile(r"type\s*(?:,[^:]*::|::|\s)\s*(?!is$)(\w+)$")
_END = re.compile(
    r"end(?:\s*(?:program|(?:sub)?module|subroutine|function|procedure|interface|type|block\s*data)"
    r"\b[\w\s]*)?$"
)
_DECLARATION = re.compile(
    r"(?:use|import|implicit|parameter|integer|real|double\s*(?:precision|complex)|complex|logical"
    r"|character|byte|type|class|procedure|dimension|common|data|equivalence|external|intrinsic"
    r"|save|namelist|allocatable|pointer|target|optional|intent|value|volatile|contiguous|enum"
    r"|enumerator|end\s*enum|asynchronous|bind)\b(?:.*::.*|[^=]*|\s*,.*=>.*|\s+\w+\s*,.*)$"
)

Category = Literal["module", "submodule", "program", "procedure", "separate", "interface", "type"]


@dataclass(eq=False)
class SourcePart:
    """A program unit, a procedure, an interface block or a type definition.

    A "separate" part is a submodule's `module procedure` body.
    """

    category: Category
    name: str
    #: The indices of its first and last statements in the file.
    first: int
    last: int
    parent: "SourcePart | None" = None
    inner: list["SourcePart"] = field(default_factory=list)

    @property
    def is_procedure(self) -> bool:
        return self.category in ("procedure", "separate")

    def walk(self) -> Iterator["SourcePart"]:
        """This part and those inside it, outermost first."""
        yield self
        for part in self.inner:
            yield from part.walk()

    def own_statements(self) -> list[int]:
        """The indices of the statements that are in none of its inner parts."""
        taken = {n for part in self.inner for n in range(part.first, part.last + 1)}
        return [n for n in range(self.first, self.last + 1) if n not in taken]


def parts_of(statements: Sequence[Statement]) -> list[SourcePart]:
    """The outermost parts of a file. One whose END is missing runs to the end of the file."""
    outermost: list[SourcePart] = []
    current: SourcePart | None = None
    for number, statement in enumerate(statements):
        plain = without_parentheses(statement.bare.lower())
        if _END.match(plain):
            if current:
                current.last, current = number, current.parent
        elif start := _start(statement, plain, current):
            part = SourcePart(*start, number, len(statements) - 1, current)
            (current.inner if current else outermost).append(part)
            current = part
    return outermost


def _start(
    statement: Statement, plain: str, within: SourcePart | None
) -> tuple[Category, str] | None:
    """The category and the name of the part that a statement opens, if it opens one."""
    if within is None and (match := _UNIT.match(plain)):
        categories: dict[str, Category] = {"program": "program", "submodule": "submodule"}
        return categories.get(match[1], "module"), match[2] or ""
    if match := _PROCEDURE.match(plain):
        return "procedure", match[1]
    if within is None:  # The PROGRAM statement is optional.
        return None if plain.startswith("include") else ("program", "")
    if within.category != "interface" and (match := _SEPARATE.match(plain)):
        return "separate", match[1]
    if match := _INTERFACE.match(plain):
        return "interface", match[1] or ""
    if (match := _TYPE.match(plain)) and not re.match(r"type\s*\(", statement.bare, re.I):
        return "type", match[1]
    return None


def without_parentheses(statement: str) -> str:
    """`real(8) function f(x)` becomes `real  function f`."""
    count = 1
    while count:
        statement, count = _PARENTHESES.subn(" ", statement)
    return statement.strip()


def is_declaration(statement: Statement) -> bool:
    """Whether a statement belongs in a specification part. A statement function does not count."""
    return bool(_DECLARATION.match(without_parentheses(statement.bare.lower())))
