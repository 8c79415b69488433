"""Scoping units, and host association between them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from fparser.two import Fortran2003 as F
from fparser.two import Fortran2008
from fparser.two.utils import Base, walk

from psyclone_opencl.semantics import library, specification
from psyclone_opencl.semantics.kinds import TypeSpec, type_spec
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, DerivedType, Role, Symbol
from psyclone_opencl.semantics.uses import Use, local_meanings
from psyclone_opencl.source.recovery import Unparsed
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import identifier, look_up, word

if TYPE_CHECKING:
    from psyclone_opencl.semantics.program import Program

Category = Literal["module", "submodule", "program", "procedure", "block", "associate"]

CATEGORIES: dict[type, Category] = {
    F.Module: "module",
    Fortran2008.Submodule: "submodule",
    F.Main_Program: "program",
    F.Main_Program0: "program",
    F.Subroutine_Subprogram: "procedure",
    F.Function_Subprogram: "procedure",
    Fortran2008.Block_Construct: "block",
}


class Scope:
    """A program unit, procedure or BLOCK; or, with no node, the names that ASSOCIATE makes."""

    def __init__(
        self, program: Program, file: SourceFile, node: Base, parent: Scope | None = None
    ) -> None:
        self.program, self.file, self.node = program, file, node
        #: The scope whose names this one sees by host association.
        self.parent = parent
        self.category: Category = look_up(CATEGORIES, node) or "associate"
        self.name = ""
        self.symbols: dict[str, Symbol] = {}
        #: Apart from `symbols`, since a generic name may also be a type's or a procedure's.
        self.generics: dict[str, Symbol] = {}
        self.uses: list[Use] = []
        #: The type that IMPLICIT statements give to each letter; None under IMPLICIT NONE.
        self.implicit: dict[str, TypeSpec | None] = {}
        #: Whether a name is public. The key "" holds the default.
        self.access: dict[str, bool] = {}
        self.saves_all = False
        self.prefixes: set[str] = set()
        self.dummies: list[Symbol] = []
        self.result: Symbol | None = None
        #: The dummy arguments of each of its ENTRY statements, by name.
        self.entries: dict[str, list[Symbol]] = {}
        #: `result`, and the results of its ENTRY statements.
        self.results: list[Symbol] = []
        #: The declarations that may hold expressions to evaluate or procedures to point at.
        self.declarations: list[Base] = []
        #: Statements of the specification part whose meaning `symbols` does not show.
        self.unread: list[Base] = []
        #: A place for the host analysis to keep its form of the executable part.
        self.body: Any = None
        self._inner: dict[int, Scope] = {}
        self._meanings: dict[str, list[Symbol]] = {}
        if node is not None:
            specification.read(self)

    @property
    def is_module(self) -> bool:
        return self.category == "module"

    @property
    def unit(self) -> Scope:
        """The procedure, program or module that this scope is, or is a construct of."""
        is_construct = self.category in ("block", "associate")
        return self.parent.unit if self.parent and is_construct else self

    @cached_property
    def unparsed(self) -> Unparsed | None:
        """What is known of a procedure whose statements could not be parsed."""
        return self.file.unparsed(self.node) if self.category == "procedure" else None

    @cached_property
    def dummy_names(self) -> list[str]:
        return [dummy.name for dummy in self.dummies]

    @cached_property
    def length(self) -> int:
        """The number of its statements."""
        return self.node.content[-1].item.span[0] - self.node.content[0].item.span[0]

    @cached_property
    def contained(self) -> list[Scope]:
        """The procedures after its CONTAINS statement."""
        parts = self.node.content if self.node is not None else ()
        nodes = (n for p in parts if isinstance(p, specification.CONTAINS) for n in p.content)
        return [self.inner(node) for node in nodes if look_up(CATEGORIES, node)]

    def inner(self, node: Base) -> Scope:
        """The scope of a contained procedure or a BLOCK."""
        if id(node) not in self._inner:
            self._inner[id(node)] = Scope(self.program, self.file, node, self)
        return self._inner[id(node)]

    def associate(self, pairs: Iterable[tuple[Base, Base]]) -> Scope:
        """A scope inside this one, in which each name stands for its selector."""
        scope = Scope(self.program, self.file, None, self)
        for name, selector in pairs:
            scope.symbol(name).selector = selector
        return scope

    def type_guard(self, select: Base, guard: Base) -> Scope:
        """The scope of one branch of SELECT TYPE, in which the name has that branch's type."""
        name, selector = select.children
        scope = self.associate([(name or selector, selector)])
        if guard.children[1] is not None:
            scope.symbol(name or selector).declared = type_spec(guard.children[1])
        if word(guard.children[0]) == "classis":
            scope.symbol(name or selector).attributes.add("class")
        return scope

    def outwards(self) -> Iterator[Scope]:
        """This scope and then its hosts."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def procedures(self) -> Iterator[Scope]:
        """This unit, if it can be executed, and those inside it."""
        if self.category in ("program", "procedure"):
            yield self
        for inner in self.contained:
            yield from inner.procedures()

    def symbol(self, name: Base | str, statement: Base | None = None) -> Symbol:
        """Its own symbol of this name, which is declared now if it is new."""
        key = identifier(name)
        if key not in self.symbols:
            self.symbols[key] = Symbol(key, self, node=statement)
        return self.symbols[key]

    def is_public(self, name: str) -> bool:
        return self.access.get(name, self.access.get("", True))

    def implicit_type(self, name: str) -> TypeSpec | None:
        """The type that a name has here if none is declared."""
        for scope in self.outwards():
            if name[0] in scope.implicit:
                return scope.implicit[name[0]]
        return TypeSpec("integer" if name[0] in "ijklmn" else "real")

    def mentions(self, name: str) -> bool:
        """Whether the name occurs here, other than in contained procedures."""
        if self.is_module:
            return name in self.access
        content = self.node.content if self.node is not None else ()
        parts = [part for part in content if not isinstance(part, specification.CONTAINS)]
        return any(word(node) == name for node in walk(parts, F.Name))

    def meanings(self, name: str) -> list[Symbol]:
        """All that a name may stand for here: innermost first, and unseen ones last.

        There are several for a generic name, and where a module without source may supply it.
        """
        if name not in self._meanings:
            found = list(dict.fromkeys(local_meanings(self, name)))
            extensible = (Role.GENERIC, Role.UNSEEN)
            if self.parent and all(symbol.role in extensible for symbol in found):
                is_hidden = any(symbol.has("listed") for symbol in found)
                outer = self.parent.meanings(name)
                found += [s for s in outer if s.role in extensible or not is_hidden]
            self._meanings[name] = sorted(found, key=lambda symbol: symbol.role is Role.UNSEEN)
        return self._meanings[name]

    def lookup(self, name: str) -> Symbol | None:
        """The first of the name's meanings."""
        return next(iter(self.meanings(name)), None)

    def variable(self, name: str) -> Symbol | None:
        """What the name stands for, if that has the role DATA."""
        found = self.lookup(name)
        return found if found and found.is_data else None

    def derived(self, name: str) -> DerivedType | None:
        """The derived type of this name, or a stand-in for a library's or an unseen one."""
        if not name:
            return None
        found = [] if name == "*" else self.meanings(name)
        is_plain = all(symbol.role is Role.LIBRARY for symbol in found)
        default = library.PLAIN_TYPE if is_plain else UNSEEN_TYPE
        return next((symbol.known_type for symbol in found if symbol.role is Role.TYPE), default)
