"""Respells common statements that fparser rejects. Only the parser sees the result."""

import re

from psyclone_opencl.source.statements import Statement, closing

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
_TRANSFER = re.compile(r"\b(read|write)\s*\(", re.I)


def respelt(statement: Statement) -> str:
    """The statement on one line, with the same effect on data."""
    text = statement.text
    if statement.label and re.fullmatch(r"format\s*\([^=]*\)", statement.bare, re.I):
        text = "format(a)"
    elif match := _PROCEDURES.fullmatch(text):
        text = "; ".join(match[1] + binding for binding in match[2].split(","))
    elif match := _TRANSFER.search(statement.bare):
        end = closing(statement.bare, match.start()) + 1
        is_statement = not match.start() or statement.bare[: match.start()].rstrip()[-1] == ")"
        text = text[:end] + re.sub(r"^\s*,", " ", text[end:]) if is_statement else text
    for pattern, replacement in _RULES:
        if pattern.fullmatch(statement.bare):
            text = pattern.sub(replacement, text)
    return f"{statement.label} {text}".lstrip()
