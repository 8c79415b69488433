"""How a file links to others apart from `use`: external procedures and submodules."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from psyclone_opencl.source.sources import SourceFile

_PARENTHESES = re.compile(r"\([^()]*\)")
_UNIT = re.compile(r"(?:program|module)\s+\w+$|block\s*data\b")
_SUBMODULE = re.compile(r"submodule\s*\(\s*(\w+)\s*(?::\s*(\w+)\s*)?\)\s*(\w+)$")
_PROCEDURE = re.compile(r"(?:[\w*]+\s+)*?(?:subroutine|function)\s+(\w+)")
_SEPARATE = re.compile(r"module\s+procedure\s+(\w+)$")
_INTERFACE = re.compile(r"(?:abstract\s+)?interface(?:\s+\w+)?$")
_END = re.compile(
    r"end(?:\s*(?:program|(?:sub)?module|subroutine|function|procedure|interface|block\s*data)"
    r"\b[\w\s]*)?$"
)
_REFERENCE = re.compile(r"\bcall\s+(\w+)|(\w+)\s*\(")
_DECLARES_EXTERNAL = re.compile(r"\bexternal\b|^procedure\s*\(")


@dataclass
class Outline:
    """What a file defines and refers to, in lower case. A submodule is `ancestor:name`."""

    is_main: bool = False
    externals: set[str] = field(default_factory=set)  # Procedures defined outside any unit.
    procedures: set[str] = field(default_factory=set)  # All that are defined.
    references: set[str] = field(default_factory=set)  # Whatever may be a procedure in use.
    submodules: dict[str, str] = field(default_factory=dict)  # Each with its parent.


@lru_cache(maxsize=4096)
def outline(file: SourceFile) -> Outline:
    """Scan a file's statements with regular expressions, which is far quicker than parsing."""
    found = Outline(is_main=file.has_program)
    scopes: list[str] = []
    for statement in (item.bare.lower() for item in file.statements):
        plain = _without_parentheses(statement)
        separate = None if scopes[-1:] == ["interface"] else _SEPARATE.match(plain)
        if _END.match(plain):
            del scopes[-1:]
        elif match := _SUBMODULE.match(statement):
            ancestor, parent, name = match.groups()
            found.submodules[f"{ancestor}:{name}"] = f"{ancestor}:{parent}" if parent else ancestor
            scopes.append("unit")
        elif _INTERFACE.match(plain):
            found.procedures.update(plain.partition("interface")[2].split())  # A generic name.
            scopes.append("interface")
        elif match := separate or _PROCEDURE.match(plain):
            is_elsewhere = "interface" in scopes and "module" not in plain.split()
            (found.references if is_elsewhere else found.procedures).add(match[1])
            found.externals.update([] if scopes else [match[1]])
            scopes.append("procedure")
        else:
            if not scopes and not plain.startswith("include"):
                found.is_main |= not _UNIT.match(plain)  # The program statement is optional.
                scopes.append("unit")
            found.references |= _references(statement)
    return found


def _without_parentheses(statement: str) -> str:
    count = 1
    while count:
        statement, count = _PARENTHESES.subn(" ", statement)
    return statement.strip()


def _references(statement: str) -> set[str]:
    if _DECLARES_EXTERNAL.search(statement):
        return set(re.findall(r"\w+", statement))
    return {called or applied for called, applied in _REFERENCE.findall(statement)}
