"""The scoping units of host code, and Fortran's rules for finding a name in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from psyclone_opencl.errors import Refusal
from psyclone_opencl.host import library
from psyclone_opencl.host.declarations import Declarations
from psyclone_opencl.host.entities import (
    UNSEEN_TYPE,
    Derived,
    Generic,
    Library,
    Unseen,
    Variable,
)
from psyclone_opencl.source.sources import SourceFile, Sources
from psyclone_opencl.source.syntax import children, items, sort, word

_UNITS = {
    "Module": "module",
    "Submodule": "submodule",
    "Main_Program": "program",
    "Main_Program0": "program",
    "Subroutine_Subprogram": "procedure",
    "Function_Subprogram": "procedure",
    "Subroutine_Body": "interface",
    "Function_Body": "interface",
    "Block_Construct": "block",
}


class Scope:
    """A program unit, procedure, interface body or BLOCK; or, with no node, associate names."""

    def __init__(self, names: Names, file: SourceFile, node: Any, parent: Scope | None) -> None:
        self.names = names
        self.file = file
        self.node = node
        self.parent = parent
        self.kind = _UNITS.get(sort(node), "associate")
        self.name = ""
        self.prefixes: set[str] = set()
        self.dummies: list[Variable] = []
        self.result: Variable | None = None
        self.entities: dict[str, Any] = {}
        self.contained: list[Scope] = []
        self.declarations = Declarations(self)
        #: Its executable part, once `flow.body_of` has built it.
        self.body: Any = None
        self._meanings: dict[str, list[Any]] = {}
        if node is not None:
            self._read(node)

    def _read(self, node: Any) -> None:
        for part in node.content:
            if sort(part) in ("Subroutine_Stmt", "Function_Stmt"):
                self._read_heading(part)
            elif sort(part) in ("Module_Stmt", "Program_Stmt"):
                self.name = word(part.children[1])
            elif sort(part) == "Submodule_Stmt":
                self.name = word(part.children[1])
                self.parent = self.names.module(word(part.children[0].children[0]))
            elif sort(part) == "Specification_Part":
                self.declarations.read(part)
            elif sort(part).endswith("Subprogram_Part"):
                self.contained = [self.inner(n) for n in part.content if sort(n) in _UNITS]
        self.entities.update({procedure.name: procedure for procedure in self.contained})

    def _read_heading(self, statement: Any) -> None:
        prefix, name, dummies, suffix = statement.children
        self.name = word(name)
        self.dummies = [self.declarations.variable(word(dummy)) for dummy in items(dummies)]
        for dummy in self.dummies:
            dummy.attributes.add("dummy")
        if sort(statement) == "Function_Stmt":
            result = suffix.children[0] if sort(suffix) == "Suffix" else name
            self.result = self.declarations.variable(word(result))
            self.result.attributes.add("result")
        for item in children(prefix) if prefix else ():
            if self.result and sort(item).endswith("Type_Spec"):
                self.declarations.set_type(self.result, item)
            else:
                self.prefixes.add(word(item))

    def inner(self, node: Any) -> Scope:
        return self.names.scope(self.file, node, self)

    @property
    def unit(self) -> Scope:
        """The procedure, program or module that this scope is, or is a construct of."""
        return self.parent.unit if self.parent and self.kind in ("block", "associate") else self

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def procedures(self) -> Iterator[Scope]:
        """This unit, if it can be executed, and those inside it."""
        if self.kind in ("program", "procedure"):
            yield self
        for inner in self.contained:
            yield from inner.procedures()

    def meanings(self, name: str) -> list[Any]:
        """All that a name stands for here, innermost first. Only generics have several."""
        if name not in self._meanings:
            found = self.own(name, ())
            if self.parent and all(isinstance(entity, Generic | Unseen) for entity in found):
                found += self.parent.meanings(name)
            self._meanings[name] = sorted(found, key=lambda entity: isinstance(entity, Unseen))
        return self._meanings[name]

    def lookup(self, name: str) -> Any:
        return next(iter(self.meanings(name)), None)

    def derived(self, name: str) -> Derived | None:
        if not name:
            return None
        found = self.meanings(name)
        plain = name == "*" or all(isinstance(entity, Library) for entity in found)
        default = library.PLAIN_TYPE if plain else UNSEEN_TYPE
        return next((entity for entity in found if isinstance(entity, Derived)), default)

    def own(self, name: str, within: tuple[Scope, ...]) -> list[Any]:
        """What a name stands for by declaration or USE here, leaving the host aside."""
        generic = self.declarations.generics.get(name)
        found: list[Any] = [generic] if generic else []
        if name in self.entities:
            return [*found, self.entities[name]]
        for use in self.declarations.uses:
            for original in use.originals(name):
                found += self._imported(use.module, original, name in use.names, (*within, self))
        return list(dict.fromkeys(found))

    def _imported(self, module: str, name: str, named: bool, within: tuple[Scope, ...]) -> list:
        if library.is_module(module):
            entity = library.export(module, name)
            return [entity or Library(name)] if entity or named else []
        scope = self.names.module(module)
        if scope is None:
            return [Unseen(name, module)]
        if scope in within or not scope.declarations.is_public(name):
            return []
        return scope.own(name, within) or ([Library(name)] if named else [])


class Names:
    """Makes each scope once. A module is parsed only when a name is looked for in it."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        #: Files whose modules win over the search path's.
        self.preferred: list[SourceFile] = []
        #: Why each module that was found, but counts as unseen, could not be parsed.
        self.unparsable: dict[str, Refusal] = {}
        self._scopes: dict[tuple[SourceFile, int], Scope] = {}
        self._modules: dict[str, Scope | None] = {}

    def scope(self, file: SourceFile, node: Any, parent: Scope | None) -> Scope:
        if (file, id(node)) not in self._scopes:
            self._scopes[file, id(node)] = Scope(self, file, node, parent)
        return self._scopes[file, id(node)]

    def units(self, file: SourceFile) -> list[Scope]:
        if not file.statements:
            return []
        return [self.scope(file, node, None) for node in file.tree.content if sort(node) in _UNITS]

    def module_file(self, name: str) -> SourceFile | None:
        own = (file for file in self.preferred if name in file.modules)
        return next(own, None) or self.sources.module(name)

    def module(self, name: str) -> Scope | None:
        if name not in self._modules:
            file = self.module_file(name)
            try:
                nodes = file.tree.content if file else []
            except Refusal as refusal:
                self.unparsable[name], nodes = refusal, []
            for node in nodes:
                if file and sort(node) == "Module" and word(node.content[0].children[1]) == name:
                    self._modules[name] = self.scope(file, node, None)
        return self._modules.setdefault(name, None)
