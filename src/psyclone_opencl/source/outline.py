"""How a file links to others apart from `use`: external procedures and submodules."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.structure import SourcePart, without_parentheses

_SUBMODULE = re.compile(r"submodule\s*\(\s*(\w+)\s*(?::\s*(\w+)\s*)?\)\s*(\w+)$")
_REFERENCE = re.compile(r"\bcall\s+(\w+)|(\w+)\s*\(")
_DECLARES_EXTERNAL = re.compile(r"\bexternal\b|^procedure\s*\(")


@dataclass
class FileOutline:
    """What a file defines and refers to, in lower case. A submodule is `ancestor:name`."""

    is_main: bool = False
    externals: set[str] = field(default_factory=set)  # Procedures defined outside any unit.
    procedures: set[str] = field(default_factory=set)  # All that are defined.
    references: set[str] = field(default_factory=set)  # Whatever may be a procedure in use.
    submodules: dict[str, str] = field(default_factory=dict)  # Each with its parent.


@lru_cache(maxsize=4096)
def outline(file: SourceFile) -> FileOutline:
    """Scan a file's statements with regular expressions, which is far quicker than parsing."""
    found = FileOutline(is_main=any(unit.category == "program" for unit in file.parts))
    for part in (part for unit in file.parts for part in unit.walk()):
        own = [file.statements[number].bare.lower() for number in part.own_statements()]
        if match := _SUBMODULE.match(own[0]):
            ancestor, parent, name = match.groups()
            found.submodules[f"{ancestor}:{name}"] = f"{ancestor}:{parent}" if parent else ancestor
        elif part.category == "interface":
            found.procedures.update(part.name.split())  # A generic name.
        elif part.is_procedure:
            is_elsewhere = (
                _in_interface(part) and "module" not in without_parentheses(own[0]).split()
            )
            (found.references if is_elsewhere else found.procedures).add(part.name)
            found.externals.update([] if part.parent else [part.name])
        has_heading = part.category != "program" or bool(part.name)
        found.references.update(*map(_references, own[has_heading:]))
    return found


def _in_interface(part: SourcePart) -> bool:
    return part.parent is not None and part.parent.category == "interface"


def _references(statement: str) -> set[str]:
    if _DECLARES_EXTERNAL.search(statement):
        return set(re.findall(r"\w+", statement))
    return {called or applied for called, applied in _REFERENCE.findall(statement)}
