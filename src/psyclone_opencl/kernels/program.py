"""Finds what a name means across modules, parsing as few files as it can."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.errors import Refusal
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.kernels import library
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.scopes import SUBPROGRAMS, Scope, Symbol, kind_of, word
from psyclone_opencl.kernels.values import Tables
from psyclone_opencl.source.sources import SourceFile, Sources

Entity = Symbol | int  # An integer is a constant of a module that has no source.


@dataclass
class Search:
    """One look-up of a name."""

    libraries: bool  # Whether the libraries' modules could supply it through a wildcard.
    missing: list[str] = field(default_factory=list)  # Modules without source that could.
    visited: set[tuple[Scope, str]] = field(default_factory=set)


def missing_module(name: str, modules: list[str]) -> Unsupported:
    listed = " or ".join(f"'{module}'" for module in dict.fromkeys(modules))
    return Unsupported(
        f"'{name}' may come from the module {listed}, whose source was not found",
        "add the folder that holds the module's source with -d, or give its USE an ONLY list",
    )


class Program:
    """What all the kernels of a program share."""

    def __init__(self, sources: Sources, wp: ir.Type) -> None:
        self.sources, self.wp = sources, wp
        self.tables = Tables()
        self.functions: dict[str, ir.Function] = {}  # Callees first.
        self.compiled: dict[object, Any] = {}  # By procedure and the form of its arguments.
        self.frames: dict[Scope, Any] = {}  # Of modules.
        self.types: dict[Symbol, Any] = {}
        self.unfolded: set[Symbol] = set()  # Parameters whose values only the host can work out.
        self.resident: dict[Symbol, int] = {}  # Module parameters in constant memory, with bytes.
        self.calls: list[Scope] = []  # The procedures being translated, outermost first.
        self.constants = library.constants(wp)
        self._scopes: dict[tuple[SourceFile, str], Scope | None] = {}
        self._words: dict[SourceFile, set[str]] = {}
        self._failures: dict[SourceFile, Unsupported] = {}

    def top_level(self, file: SourceFile, name: str) -> Scope | None:
        """A module or external procedure of a file."""
        if (file, name) not in self._scopes:
            nodes = [
                node
                for node in self._tree(file).content
                if kind_of(node) in ("Module", *SUBPROGRAMS)
                and word(node.content[0].items[1]) == name
            ]
            self._scopes[file, name] = Scope(file, nodes[0]) if nodes else None
        return self._scopes[file, name]

    def external(self, name: str, near: SourceFile) -> Scope | None:
        """A procedure outside any module."""
        paths = self.sources.matching(rf"\b(?:subroutine|function)[\s&]+{re.escape(name)}\b")
        for file in (near, *map(self.sources.file, paths)):
            if scope := self.top_level(file, name):
                return scope
        return None

    def find(self, scope: Scope, name: str, search: Search) -> Iterator[Entity]:
        """What a scope declares or uses by this name. Only generic names have several meanings."""
        if (scope, name) in search.visited:
            return
        search.visited.add((scope, name))
        if name in scope.generics:
            yield scope.generics[name]
        if name in scope.symbols:
            yield scope.symbols[name]
        for module, remote, named in self._suppliers(scope, name):
            if remote in self.constants.get(module, ()):
                yield self.constants[module][remote]
            elif module in self.constants and not self.sources.module(module):
                continue
            elif named or search.libraries or not library.is_library(module):
                yield from self._exported(module, remote, scope.file, named, search)

    def _suppliers(self, scope: Scope, name: str) -> list[tuple[str, str, bool]]:
        """The modules that could supply a name, and their names for it; the likeliest first."""
        renamed = {use.module for use in scope.uses if name in use.renames.values()}
        found = [
            (use.module, remote, name in use.renames)
            for use in scope.uses
            if (remote := use.remote(name)) and (name in use.renames or use.module not in renamed)
        ]
        return sorted(
            found, key=lambda f: (not f[2], f[0] not in self.constants, library.is_library(f[0]))
        )

    def _exported(
        self, module: str, name: str, near: SourceFile, named: bool, search: Search
    ) -> Iterator[Entity]:
        file = self._file(module, near)
        if file is None and named:
            raise missing_module(name, [module])
        if file is None:
            search.missing += [module] if library.may_define(module, name) else []
        elif named or self._could_supply(file, name, search, set()):
            scope = self.top_level(file, module)
            if scope and scope.is_public(name):
                yield from self.find(scope, name, search)

    def _file(self, module: str, near: SourceFile) -> SourceFile | None:
        if module in near.modules:
            return near
        return self.sources.module(module) or library.bundled(module)

    def _could_supply(self, file: SourceFile, name: str, search: Search, seen: set[str]) -> bool:
        """Judged from the text alone, since parsing is slow."""
        if file not in self._words:
            text = " ".join(item.bare for item in file.statements).lower()
            self._words[file] = set(re.findall(r"[\w$]+", text))
        if name.partition("(")[0] in self._words[file]:
            return True
        for module in file.uses:
            if name in self.constants.get(module, ()):
                return True
            if module in self.constants and not self.sources.module(module):
                continue
            if module not in seen and (search.libraries or not library.is_library(module)):
                seen.add(module)
                used = self._file(module, file)
                if used is None or self._could_supply(used, name, search, seen):
                    return True
        return False

    def _tree(self, file: SourceFile) -> Any:
        if file not in self._failures:
            try:
                return file.tree
            except Refusal as error:
                first = error.diagnostics[0]
                self._failures[file] = Unsupported(first.cause, first.remedy, first.location)
        raise self._failures[file]
