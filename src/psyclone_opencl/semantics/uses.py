"""Follows USE statements, with their renames and each module's accessibility."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.sources import SourceFile

if TYPE_CHECKING:
    from psyclone_opencl.semantics.program import Program
    from psyclone_opencl.semantics.scopes import Scope


@dataclass(frozen=True)
class Use:
    """One USE statement."""

    module: str
    #: The module's name for each local name that the statement lists.
    listed: dict[str, str]
    only: bool


def local_meanings(scope: Scope, name: str, read_libraries: bool = False) -> Iterator[Symbol]:
    """What a name stands for by declaration or USE in a scope, leaving its host aside.

    A module is parsed only when the iteration reaches it and its text may supply the name.
    A library's names come from the table in `library`, or with `read_libraries` from its source.
    """
    return _Search(scope.program, read_libraries).in_scope(scope, name)


class _Search:
    """One look-up of a name."""

    def __init__(self, program: Program, read_libraries: bool) -> None:
        self._program = program
        self._read_libraries = read_libraries
        self._visited: set[tuple[Scope, str]] = set()
        self._has_found = False

    def in_scope(self, scope: Scope, name: str) -> Iterator[Symbol]:
        if (scope, name) in self._visited:
            return
        self._visited.add((scope, name))
        for table in (scope.generics, scope.symbols):
            if name in table:
                self._has_found = True
                yield table[name]
        if name in scope.symbols and not (name in scope.generics or _is_type(scope, name)):
            return
        for module, remote, is_listed in _suppliers(scope, name):
            for symbol in self._in_module(module, remote, scope.file, is_listed):
                self._has_found = True
                yield symbol

    def _in_module(
        self, module: str, name: str, near: SourceFile, is_listed: bool
    ) -> Iterator[Symbol]:
        if known := self._known(module, name):
            yield known
            return
        if not self._is_closed(module):
            file = self._file(module, near)
            if file and not is_listed and not self._may_supply(file, name, set()):
                return
            scope = self._program.module_in(file, module) if file else None
            if scope is None:
                if file or is_listed or library.may_define(module, name):
                    yield _unseen(name, module, is_listed)
                return
            if not scope.is_public(name):
                return
            yield from self.in_scope(scope, name)
            if self._has_found:
                return
        if is_listed and not self._read_libraries:
            # The name exists, and only a library that was not read can have supplied it.
            yield library.member(module, name)

    def _known(self, module: str, name: str) -> Symbol | None:
        if name in library.CONSTANTS.get(module, ()):
            return library.member(module, name)
        return None if self._read_libraries else library.export(module, name)

    def _is_closed(self, module: str) -> bool:
        """Whether a module is known only by the table of libraries."""
        if not self._read_libraries:
            return library.is_module(module)
        return module in library.CONSTANTS and not self._program.module_file(module)

    def _file(self, module: str, near: SourceFile) -> SourceFile | None:
        return self._program.module_file(module, near) or library.bundled(module)

    def _may_supply(self, file: SourceFile, name: str, seen: set[str]) -> bool:
        """Judge from the text alone, since parsing is slow."""
        if name.partition("(")[0] in self._program.words(file):
            return True
        for module in file.uses:
            if self._known(module, name):
                return True
            if module not in seen and not self._is_closed(module):
                seen.add(module)
                used = self._file(module, file)
                if used is None or self._may_supply(used, name, seen):
                    return True
        return False


def _is_type(scope: Scope, name: str) -> bool:
    """A type may share its name with a generic interface from a module."""
    return scope.symbols[name].role is Role.TYPE


def _suppliers(scope: Scope, name: str) -> list[tuple[str, str, bool]]:
    """Each module that may supply a name, its own name for it, and whether a USE lists it.

    A rename hides the old name from every USE of that module, so here `a` is not from `m`:

        use m
        use m, only: b => a
    """
    renaming = {use.module for use in scope.uses if name in use.listed.values()}
    found = [
        (use.module, use.listed.get(name, name), name in use.listed)
        for use in scope.uses
        if name in use.listed or not (use.only or use.module in renaming)
    ]
    # The likeliest and cheapest come first.
    return sorted(
        found, key=lambda f: (not f[2], f[0] not in library.CONSTANTS, library.is_module(f[0]))
    )


@cache
def _unseen(name: str, module: str, is_listed: bool) -> Symbol:
    """The attribute "listed" says that a USE names it, so that it certainly comes from there."""
    attributes = {"listed"} if is_listed else set()
    return Symbol(name, role=Role.UNSEEN, attributes=attributes, module=module)
