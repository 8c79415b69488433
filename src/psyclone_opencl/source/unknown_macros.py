"""Finds out whether a procedure depends on preprocessor lines that were left to the compiler.

It works on the text, with all the branches of each such #if, because that text may declare a name
twice or not parse at all. From each word of the procedure it goes to every statement that may
define it, and on from the words of those.
"""

import contextlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.source.directives import OPENING, Line, line_at
from psyclone_opencl.source.flags import STATE_FLAGS
from psyclone_opencl.source.outline import outline
from psyclone_opencl.source.sources import GAP, SourceFile, Sources
from psyclone_opencl.source.statements import Statement
from psyclone_opencl.source.structure import SourcePart, is_declaration, without_parentheses

_WORD = re.compile(r"(?<![\w%])[A-Za-z_]\w*")
_USE = re.compile(r"use(?:\s*,\s*\w+\s*::|\s*::|\s)\s*(\w+)\s*(?:,\s*(only\s*:)?(.*))?$")
_ANCESTOR = re.compile(r"submodule\s*\(\s*(\w+)", re.I)
_IMPLICIT = re.compile(r"implicit\b(?!\s+none)")
#: Statements in which any word may be a name that they say something about.
_UNLISTED = re.compile(r"(?:parameter|data|common|equivalence)\b")
_OPENMP_CODE = re.compile(r"\s*!\$\s+(?!use\b)\S", re.I)
_REMEDY = f"{STATE_FLAGS}; give the compiler's own macros there too, with -D or -U"


@dataclass(frozen=True)
class _Doubt:
    """A line that was left to the compiler, and what must be known to carry it out."""

    where: Location
    needs: str


def unknown_macro(
    sources: Sources, file: SourceFile, unit: str, name: str, stated: Collection[str] = ()
) -> Diagnostic | None:
    """The first such line that the procedure `name`, as the program unit `unit` sees it, needs.

    A kernel's metadata counts too. The constants in `stated` have values from elsewhere.
    """
    if sources.has_preprocessor or not (_doubts(sources, file) or sources.matching(r"#|!\$")):
        return None
    search = _MacroSearch(sources, stated)
    for part in (part for part in file.parts if part.name == unit):
        bound = (x for x in part.inner if x.category == "type" and name in _words_in(file, x))
        for wanted in (name, *(x.name for x in bound)):
            search.look_up(file, part, wanted)
    if not search.found:
        return None
    doubt = search.found[0]
    return Diagnostic(doubt.where, f"it depends on {doubt.needs}", _REMEDY)


class _MacroSearch:
    def __init__(self, sources: Sources, stated: Collection[str]) -> None:
        self.found: list[_Doubt] = []
        self._sources = sources
        self._stated = stated
        self._visited: set[SourcePart | Statement] = set()
        self._defines: dict[tuple[SourcePart, str], bool] = {}

    def look_up(self, file: SourceFile, scope: SourcePart, name: str) -> bool:
        """Visit whatever may give a name its meaning in a scope, and say whether anything does."""
        if (scope, name) not in self._defines and name not in self._stated and not self.found:
            self._defines[scope, name] = False
            is_local = self._declared(file, scope, name) | self._imported(file, scope, name)
            self._defines[scope, name] = is_local
            is_generic = any(x.category == "interface" and x.name == name for x in scope.inner)
            if is_generic or not is_local:
                for home, host in self._hosts(file, scope):
                    self._defines[scope, name] |= self.look_up(home, host, name)
        return self._defines.get((scope, name), False)

    def _declared(self, file: SourceFile, scope: SourcePart, name: str) -> bool:
        parts = [part for part in scope.inner if part.name == name]
        blocks = (block for block in scope.inner if block.category == "interface")
        bodies = [part for block in blocks for part in block.inner if part.name == name]
        statements = [item for item, names in _declarations(file, scope) if name in names]
        for part in (*parts, *bodies):
            self._visit(file, part)
        if bodies or any(re.search(r"\b(external|procedure)\b", x.bare, re.I) for x in statements):
            self._visit_external(name)
        for statement in statements:
            self._follow(file, scope, statement)
        return bool(parts or bodies or statements)

    def _imported(self, file: SourceFile, scope: SourcePart, name: str) -> bool:
        is_found = False
        for statement, names in _declarations(file, scope):
            if "*" in names:
                self._follow(file, scope, statement)
            if not (use := _USE.match(statement.bare.lower())):
                continue
            items = (
                re.findall(r"\w+", item.partition("(")[0]) for item in (use[3] or "").split(",")
            )
            listed = [item[-1] for item in items if item[:1] == [name]]
            remotes = listed or ([] if use[2] else [name])
            supplied = [
                self.look_up(*m, remote) for remote in remotes for m in self._module(use[1])
            ]
            if listed or any(supplied):
                is_found = True
                self._check(file, statement.first, statement.last)
        return is_found

    def _hosts(
        self, file: SourceFile, scope: SourcePart
    ) -> Iterator[tuple[SourceFile, SourcePart]]:
        if scope.parent:
            yield file, scope.parent
        elif ancestor := _ANCESTOR.match(file.statements[scope.first].bare):
            for member in self._sources.family(ancestor[1].lower()):
                yield from ((member, unit) for unit in member.parts if unit is not scope)

    def _module(self, name: str) -> Iterator[tuple[SourceFile, SourcePart]]:
        with contextlib.suppress(Refusal):  # If the kernel needs that file, reading it says why.
            if file := self._sources.module(name):
                yield from ((file, unit) for unit in file.parts if unit.name == name)

    def _visit_external(self, name: str) -> None:
        pattern = rf"\b(subroutine|function|procedure){GAP}{name}\b"
        for path in self._sources.matching(pattern):
            with contextlib.suppress(Refusal):
                file = self._sources.file(path)
                inner = (
                    x for unit in file.parts if unit.category == "submodule" for x in unit.inner
                )
                for part in (x for x in (*file.parts, *inner) if x.is_procedure and x.name == name):
                    self._visit(file, part)

    def _visit(self, file: SourceFile, part: SourcePart) -> None:
        if part not in self._visited:
            self._visited.add(part)
            self._check(file, file.statements[part.first].first, file.statements[part.last].last)
            for number in part.own_statements():
                self._follow(file, part, file.statements[number])
            for name in ("operator", "assignment") if part.is_procedure else ():
                self.look_up(file, part, name)

    def _follow(self, file: SourceFile, scope: SourcePart, statement: Statement) -> None:
        if statement in self._visited:
            return
        self._visited.add(statement)
        self._check(file, statement.first, statement.last)
        if not _USE.match(statement.bare.lower()):
            for word in _WORD.findall(statement.bare.lower()):
                if not self.look_up(file, scope, word) and word in outline(file).references:
                    self._visit_external(word)

    def _check(self, file: SourceFile, first: int, last: int) -> None:
        doubts = _doubts(self._sources, file)
        self.found += [doubts[line] for line in range(first, last + 1) if line in doubts]


def _words_in(file: SourceFile, part: SourcePart) -> list[str]:
    held = file.statements[part.first : part.last + 1]
    return _WORD.findall(" ".join(statement.bare for statement in held).lower())


@lru_cache(maxsize=1024)
def _declarations(file: SourceFile, scope: SourcePart) -> list[tuple[Statement, set[str]]]:
    """A scope's declarations, each with the names that it is about; "*" stands for any name."""
    own = [file.statements[number] for number in scope.own_statements()[1:]]
    texts = {x: x.bare.lower() for x in own if is_declaration(x) and scope.category != "interface"}
    enumerators = " ".join(text for text in texts.values() if text.startswith("enumerator"))
    found = []
    for statement, text in texts.items():
        if _USE.match(text) or text.startswith(("import", "implicit")):
            names = ["*"] if _IMPLICIT.match(text) else []
        elif text.startswith("enumerator"):  # Each takes its value from the one before.
            names = _WORD.findall(enumerators)
        elif _UNLISTED.match(text):
            names = re.findall(r"(\w+)\s*=", text) if text[0] == "p" else _WORD.findall(text)
        else:
            entities = without_parentheses(re.sub(r"\[[^\]]*\]", " ", text)).rpartition("::")[2]
            names = _WORD.findall(re.sub(r"=[^,]*", "", entities))[int("::" not in text) :]
        found.append((statement, set(names)))
    return found


@lru_cache(maxsize=1024)
def _doubts(sources: Sources, file: SourceFile) -> dict[int, _Doubt]:
    """By their numbers, the lines that may be absent or different when the file is compiled."""
    doubts: dict[int, _Doubt] = {}
    opened: list[_Doubt] = []
    unsure: dict[str, _Doubt] = {}  # Macros that are defined or undefined under such an #if.
    known = set(sources.flags.macros)
    for number, text in enumerate(file.text.split("\n"), 1):
        line = line_at(replace(file.at(number), text=text))
        if line.directive in (*OPENING, "elif"):
            earlier = opened.pop() if opened and line.directive == "elif" else None
            inherited = next((unsure[name] for name in line.names if name in unsure), None)
            vague = _Doubt(line.where, "a macro whose value is unknown")
            opened.append(inherited or _needed(line, known) or earlier or vague)
        elif line.directive == "endif":
            del opened[-1:]
        elif line.directive in ("define", "undef") and line.names:
            if opened:
                unsure[line.names[0]] = opened[0]
            else:
                known.add(line.names[0])
        elif line.directive == "include":
            doubts[number] = _Doubt(line.where, f"the file {line.rest}, which was not found")
        elif _OPENMP_CODE.match(text) and not sources.flags.is_complete:
            doubts[number] = _Doubt(line.where, "whether it is compiled with OpenMP")
        elif line.directive is None and text.strip()[:1] not in ("", "!"):
            used = (
                unsure[word] for word in _WORD.findall(text.partition("!")[0]) if word in unsure
            )
            if doubt := opened[0] if opened else next(used, None):
                doubts[number] = doubt
    return doubts


def _needed(test: Line, known: Collection[str]) -> _Doubt | None:
    names = " and ".join(f"'{name}'" for name in dict.fromkeys(test.names) if name not in known)
    return _Doubt(test.where, f"the macro {names}, whose value is unknown") if names else None


def first_unknown(sources: Sources, file: SourceFile) -> Diagnostic | None:
    """The first line of a file that only the compiler can carry out, if there is one."""
    for doubt in _doubts(sources, file).values():
        if line_at(doubt.where).directive:
            cause = f"this file must be rewritten, but it depends on {doubt.needs}"
            return Diagnostic(doubt.where, cause, _REMEDY)
    return None
