"""Respells common statements that fparser rejects. Only the parser sees the result."""

import re

from psyclone_opencl.source.statements import Statement, closing
from psyclone_opencl.source.structure import without_parentheses

_RULES = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in (
        (r"(implicit\s+none)\s*\(.*", r"\1"),
        (r"import\s*,.*", "import"),
        (r"type\s*\(\s*((?:real|integer|logical)\s*(?:\([^()]*\))?)\s*\)(.*)", r"\1 \2"),
        (r"(.*\bstop\b.*),\s*quiet\s*=.*", r"\1"),
    )
]
_PROCEDURES = re.compile(r"(procedure\b.*::)(.*,.*)", re.I)
_OLD_DECLARATION = re.compile(
    r"(?:integer|real|double\s*(?:precision|complex)|complex|logical|character|byte)\b[^=]*/[^=]*$",
    re.I,
)
_INITIALISED = re.compile(r"([a-z][\w$]*)\s*(?:\*\s*\d*\s*)?(/[^/]*/)", re.I)
_TRANSFER = re.compile(r"\b(read|write)\s*\(", re.I)


def respelt(statement: Statement) -> str:
    """The statement on one line, with the same effect on data."""
    text = statement.text
    if statement.label and re.fullmatch(r"format\s*\([^=]*\)", statement.bare, re.I):
        text = "format(a)"
    elif match := _PROCEDURES.fullmatch(text):
        text = "; ".join(match[1] + binding for binding in match[2].split(","))
    elif "/" in text and _OLD_DECLARATION.match(without_parentheses(statement.bare)):
        text = _with_data_statements(statement)
    elif match := _TRANSFER.search(statement.bare):
        end = closing(statement.bare, match.start()) + 1
        is_statement = not match.start() or statement.bare[: match.start()].rstrip()[-1] == ")"
        text = text[:end] + re.sub(r"^\s*,", " ", text[end:]) if is_statement else text
    for pattern, replacement in _RULES:
        if pattern.fullmatch(statement.bare):
            text = pattern.sub(replacement, text)
    return f"{statement.label} {text}".lstrip()


def _with_data_statements(statement: Statement) -> str:
    """`real*8 g /9.81d0/, w(2) /2*0.5/` becomes `real*8 g, w(2); data g /9.81d0/; data w ...`."""
    flat, count = statement.bare, 1
    while count:  # Blanks in place of all that is in parentheses keep the columns.
        flat, count = re.subn(r"\([^()]*\)", lambda match: " " * len(match[0]), flat)
    text, data = statement.text, list[str]()
    for match in reversed(list(_INITIALISED.finditer(flat))):
        start, end = match.span(2)
        data.insert(0, f"data {match[1]} {text[start:end]}")
        text = text[:start] + text[end:]
    return "; ".join([text, *data])
