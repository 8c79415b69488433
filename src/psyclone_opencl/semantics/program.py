"""The root of the resolver: finds a program's modules and external procedures."""

import re
from functools import cached_property

from psyclone_opencl.errors import Refusal
from psyclone_opencl.semantics import library, types
from psyclone_opencl.semantics.kinds import DefaultKinds
from psyclone_opencl.semantics.scopes import CATEGORIES, Scope
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.outline import outline
from psyclone_opencl.source.sources import GAP, SourceFile, Sources
from psyclone_opencl.source.syntax import look_up, word

_ENTRY = re.compile(r"entry\s+(\w+)", re.I)
_CONDITIONAL = re.compile(r"^[ \t]*#\s*if", re.M)


class Program:
    """Makes each scope once, and parses a file only when one of its scopes is asked for.

    `precision` is "single" or "double", or None to take `go_wp` from the sources.
    """

    def __init__(
        self, sources: Sources, precision: str | None = None, kinds: DefaultKinds | None = None
    ) -> None:
        self.sources = sources
        self.precision = precision
        self.kinds = kinds or DefaultKinds()
        #: Whether the compiler's flags give every local variable the SAVE attribute.
        self.saves_locals = False
        #: Files whose modules and procedures win over those of the search path.
        self.preferred: list[SourceFile] = []
        #: Why each module that was found, but counts as unseen, could not be parsed.
        self.unparsable: dict[str, Refusal] = {}
        #: Whether a file was parsed with all its #if branches, so that a type may be in doubt.
        self.has_unknown_branches = False
        self._scopes: dict[tuple[SourceFile, int], Scope] = {}
        self._words: dict[SourceFile, set[str]] = {}
        self._externals: dict[str, list[Scope]] = {}

    def units(self, file: SourceFile) -> list[Scope]:
        """The program units of a file. Raises Refusal if it cannot be parsed."""
        nodes = file.tree.content if file.statements else ()
        return [self._unit(file, node) for node in nodes if look_up(CATEGORIES, node)]

    def module_file(self, name: str, near: SourceFile | None = None) -> SourceFile | None:
        """The file that defines a module, as the file `near` sees it."""
        own = (file for file in (near, *self.preferred) if file and name in file.modules)
        return next(own, None) or self.sources.module(name)

    def module(self, name: str, near: SourceFile | None = None) -> Scope | None:
        """A module, or None if its source is missing or cannot be parsed."""
        file = self.module_file(name, near)
        return self.module_in(file, name) if file else None

    def module_in(self, file: SourceFile, name: str) -> Scope | None:
        """A module of a given file. If that cannot be parsed, `unparsable` says why."""
        try:
            nodes = file.tree.content
        except Refusal as refusal:
            self.unparsable[name] = refusal
            return None
        modules = (self._unit(file, n) for n in nodes if look_up(CATEGORIES, n) == "module")
        return next((scope for scope in modules if scope.name == name), None)

    def submodule(self, module: str, name: str, near: SourceFile) -> Scope | None:
        """A submodule of a module, or the module itself if that submodule's source is missing."""
        found = map(self.sources.file, self.sources.matching(r"\bsubmodule\b"))
        for file in (near, *self.preferred, *found):
            if f"{module}:{name}" in outline(file).submodules:
                for node in file.tree.content:
                    is_submodule = look_up(CATEGORIES, node) == "submodule"
                    if is_submodule and word(node.content[0].items[1]) == name:
                        return self._unit(file, node)
        return self.module(module, near)

    def externals(self, name: str, near: SourceFile | None = None) -> list[Scope]:
        """The external procedures, and those of submodules, that a name may stand for.

        Raises Refusal if the file of one cannot be parsed.
        """
        if near and name in external_names(near):
            return self._procedures([near], name)
        if name not in self._externals:
            self._externals[name] = self._procedures(self._defining(name), name)
        return self._externals[name]

    @cached_property
    def working_kind(self) -> int | None:
        """The value of `go_wp`, or None if the user's kind_params_mod leaves it unclear."""
        if self.precision is not None or not self.module_file("kind_params_mod"):
            return 4 if self.precision == "single" else 8
        scope = self.module("kind_params_mod")
        return types.constant(scope, "go_wp") if scope else None

    def library_constant(self, symbol: Symbol) -> int | None:
        """The value of a library's name, if it is an integer constant in the table."""
        if (symbol.module, symbol.name) == ("kind_params_mod", "go_wp"):
            return self.working_kind
        return library.CONSTANTS.get(symbol.module, {}).get(symbol.name)

    def words(self, file: SourceFile) -> set[str]:
        """Every word in a file's statements, found without parsing it."""
        if file not in self._words:
            text = " ".join(statement.bare for statement in file.statements).lower()
            self._words[file] = set(re.findall(r"[\w$]+", text))
        return self._words[file]

    def _unit(self, file: SourceFile, node: object) -> Scope:
        if (file, id(node)) not in self._scopes:
            self.has_unknown_branches |= bool(_CONDITIONAL.search(file.text))
            self._scopes[file, id(node)] = Scope(self, file, node)
        return self._scopes[file, id(node)]

    def _defining(self, name: str) -> list[SourceFile]:
        """A file with another main program cannot be linked with this one."""
        own = [file for file in self.preferred if name in external_names(file)]
        pattern = rf"\b(subroutine|function|procedure|entry){GAP}{re.escape(name)}\b"
        files = map(self.sources.file, self.sources.matching(pattern))
        return own or [f for f in files if name in external_names(f) and not f.has_program]

    def _procedures(self, files: list[SourceFile], name: str) -> list[Scope]:
        units = [unit for file in files for unit in self.units(file)]
        units += [p for unit in units if unit.category == "submodule" for p in unit.contained]
        procedures = (unit for unit in units if unit.category == "procedure")
        return [unit for unit in procedures if name == unit.name or name in unit.entries]


def external_names(file: SourceFile) -> list[str]:
    """The procedures that a file defines outside modules, found without parsing it."""
    found = outline(file)
    names = found.procedures if found.submodules else found.externals
    entries = (_ENTRY.match(statement.bare) for statement in file.statements if names)
    return sorted(names.union(match[1].lower() for match in entries if match))
