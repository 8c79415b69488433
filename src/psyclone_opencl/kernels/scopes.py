"""What the declarations of a module, procedure or BLOCK say, before anything is evaluated."""

from __future__ import annotations

import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

from fparser.two.Fortran2003 import Name
from fparser.two.utils import walk

from psyclone_opencl.errors import Location
from psyclone_opencl.source.sources import SourceFile

SUBPROGRAMS = ("Subroutine_Subprogram", "Function_Subprogram")
_ATTRIBUTE_STATEMENTS = "Allocatable Pointer Target Optional Value Save External Intrinsic Intent"


def kind_of(node: Any) -> str:
    """The grammar rule of an fparser2 node. Its classes for Fortran 2003 and 2008 share names."""
    return type(node).__name__


def items(node: Any) -> list[Any]:
    """The members of a list node, which may be missing or a single member."""
    if node is None:
        return []
    return list(node.items) if kind_of(node).endswith("_List") else [node]


def word(node: Any) -> str:
    """A name or generic specification in the form that scopes use as a key."""
    text = str(node).lower().replace(" ", "")
    for old, new in DOTTED.items():
        text = text.replace(old, new)
    return text


DOTTED = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">="}


class Role(Enum):
    DATA = auto()
    PROCEDURE = auto()
    GENERIC = auto()
    TYPE = auto()


@dataclass(eq=False)
class Symbol:
    name: str
    scope: Scope
    role: Role = Role.DATA
    node: Any = None  # Its definition, or the first statement that declares it.
    type: Any = None
    shape: Any = None
    initial: Any = None
    attributes: set[str] = field(default_factory=set)
    specifics: list[str] = field(default_factory=list)  # Of a generic name or a binding.
    previous: Symbol | None = None  # The enumerator before this one.
    data: list[Any] = field(default_factory=list)  # The DATA sets that mention it.

    @property
    def is_character(self) -> bool:
        return word(self.type).startswith("character")

    @property
    def location(self) -> Location:
        return self.scope.file.locate(self.node or self.scope.node)


@dataclass(frozen=True)
class Use:
    module: str
    renames: dict[str, str]  # Local name to the module's.
    wildcard: bool

    def remote(self, name: str) -> str | None:
        """The module's name for a local one, if this statement could supply it."""
        if name in self.renames:
            return self.renames[name]
        return name if self.wildcard else None


class Scope:
    """One scoping unit. A generic name that is also a type's or procedure's is in `generics`."""

    def __init__(self, file: SourceFile, node: Any, host: Scope | None = None) -> None:
        self.file, self.node, self.host = file, node, host
        self.symbols: dict[str, Symbol] = {}
        self.generics: dict[str, Symbol] = {}
        self.uses: list[Use] = []
        self.implicit: dict[str, Any] = dict(host.implicit) if host else {}
        self.access: dict[str, bool] = {}  # Whether a name is public; "" holds the default.
        self.saves_all = False
        self.dummies: list[str] = []
        self.result: str | None = None
        self.prefixes: set[str] = set()
        self._inner: dict[int, Scope] = {}
        self._heading(node.content[0])
        for statement in _declarations(node):
            self._declare(statement)

    @property
    def is_module(self) -> bool:
        return kind_of(self.node) == "Module"

    @cached_property
    def name(self) -> str:
        return word(self.node.content[0].items[1])

    @cached_property
    def length(self) -> int:
        """In statements."""
        return self.node.content[-1].item.span[0] - self.node.content[0].item.span[0]

    def is_public(self, name: str) -> bool:
        return self.access.get(name, self.access.get("", True))

    def mentions(self, name: str) -> bool:
        """Whether the name occurs here, other than in contained procedures."""
        if self.is_module:
            return name in self.access
        parts = [part for part in self.node.content if kind_of(part) != "Internal_Subprogram_Part"]
        return any(word(node) == name for node in walk(parts, Name))

    def inner(self, node: Any) -> Scope:
        """The scope of a contained procedure or BLOCK."""
        if id(node) not in self._inner:
            self._inner[id(node)] = Scope(self.file, node, self)
        return self._inner[id(node)]

    def symbol(self, name: Any, statement: Any = None) -> Symbol:
        key = word(name)
        return self.symbols.setdefault(key, Symbol(key, self, node=statement))

    def _heading(self, statement: Any) -> None:
        if kind_of(statement) not in ("Subroutine_Stmt", "Function_Stmt"):
            return
        prefix, name, dummies, suffix = statement.items
        self.dummies = [self.symbol(dummy).name for dummy in items(dummies)]
        if kind_of(statement) == "Function_Stmt":
            named = kind_of(suffix) == "Suffix" and suffix.items[0]
            self.result = self.symbol(named or name).name
        for spec in prefix.items if prefix else ():
            if kind_of(spec) == "Prefix_Spec":
                self.prefixes.add(word(spec))
            elif self.result:
                self.symbols[self.result].type = spec

    def _declare(self, statement: Any) -> None:
        kind = kind_of(statement)
        if kind in SUBPROGRAMS:
            name = word(statement.content[0].items[1])
            self.symbols[name] = Symbol(name, self, Role.PROCEDURE, statement)
        elif kind.removesuffix("_Stmt") in _ATTRIBUTE_STATEMENTS.split():
            self._attribute(kind.removesuffix("_Stmt").lower(), statement)
        elif handler := getattr(self, f"_on_{kind.lower()}", None):
            handler(statement)

    def _attribute(self, attribute: str, statement: Any) -> None:
        if attribute == "intent":
            attribute = f"intent({word(statement.items[0])})"
        entities = items(statement.items[-1])
        self.saves_all |= attribute == "save" and not entities
        for entity in entities:
            if kind_of(entity) != "Saved_Entity":
                self._shaped(entity, statement).attributes.add(attribute)

    def _shaped(self, entity: Any, statement: Any) -> Symbol:
        """Declare `name` or `name(shape)`."""
        name, shape = entity.items[:2] if hasattr(entity, "items") else (entity, None)
        symbol = self.symbol(name, statement)
        symbol.shape = shape or symbol.shape
        return symbol

    def _on_type_declaration_stmt(self, statement: Any) -> None:
        for entity in items(statement.items[2]):
            symbol = self.symbol(entity.items[0])
            describe(symbol, statement, entity)
            self._note_access(symbol.name, symbol.attributes)

    def _on_procedure_declaration_stmt(self, statement: Any) -> None:
        for entity in items(statement.items[2]):
            name = entity.items[0] if hasattr(entity, "items") else entity
            attributes = {"external", *map(word, items(statement.items[1]))}
            self.symbol(name, statement).attributes |= attributes
            self._note_access(word(name), attributes)

    def _note_access(self, name: str, attributes: set[str]) -> None:
        for access in attributes & {"public", "private"}:
            self.access[name] = access == "public"

    def _on_use_stmt(self, statement: Any) -> None:
        _, _, module, only, names = statement.items
        pairs = [
            item.items[1:] if kind_of(item) == "Rename" else (item, item) for item in items(names)
        ]
        renames = {word(local): word(remote) for local, remote in pairs}
        self.uses.append(Use(word(module), renames, "ONLY" not in (only or "").upper()))

    def _on_implicit_stmt(self, statement: Any) -> None:
        if isinstance(statement.items[0], str):
            self.implicit = dict.fromkeys(string.ascii_lowercase)
            return
        for spec in items(statement.items[0]):
            for first, last in (letters.items for letters in items(spec.items[1])):
                for code in range(ord(first.lower()), ord((last or first).lower()) + 1):
                    self.implicit[chr(code)] = spec.items[0]

    def _on_access_stmt(self, statement: Any) -> None:
        for name in items(statement.items[1]) or [""]:
            self.access[word(name)] = word(statement.items[0]) == "public"

    def _on_parameter_stmt(self, statement: Any) -> None:
        for definition in items(statement.items[1]):
            symbol = self.symbol(definition.items[0], statement)
            symbol.attributes.add("parameter")
            symbol.initial = definition.items[1]

    def _on_dimension_stmt(self, statement: Any) -> None:
        for name, shape in statement.items[0]:
            self.symbol(name, statement).shape = shape

    def _on_common_stmt(self, statement: Any) -> None:
        for _, members in statement.items[0]:
            for member in items(members):
                self._shaped(member, statement).attributes.add("common")

    def _on_equivalence_stmt(self, statement: Any) -> None:
        for group in items(statement.items[1]):
            for member in (group.items[0], *items(group.items[1])):
                self.symbol(base_name(member), statement).attributes.add("equivalence")

    def _on_data_stmt(self, statement: Any) -> None:
        for group in statement.items:
            for name in dict.fromkeys(_data_names(group.items[0])):
                self.symbol(name, statement).data.append(group)

    def _on_enum_def(self, definition: Any) -> None:
        previous = None
        for statement in definition.content[1:-1]:
            for entry in items(statement.items[1]):
                name, *rest = getattr(entry, "items", (entry,))
                symbol = self.symbol(name, statement)
                symbol.attributes |= {"parameter", "enumerator"}
                symbol.initial, symbol.previous = rest[-1] if rest else None, previous
                previous = symbol

    def _on_derived_type_def(self, definition: Any) -> None:
        attributes, name, _ = definition.content[0].items
        self.symbols[word(name)] = Symbol(word(name), self, Role.TYPE, definition)
        self._note_access(word(name), set(map(word, items(attributes))))

    def _on_interface_block(self, block: Any) -> None:
        specifics: list[str] = []
        for member in block.content[1:-1]:
            if kind_of(member) == "Procedure_Stmt":
                specifics += map(word, items(member.items[0]))
            elif hasattr(member, "content"):
                symbol = self.symbol(member.content[0].items[1], member)
                symbol.attributes.add("external")
                specifics.append(symbol.name)
        name = block.content[0].items[0]
        if name is not None and not isinstance(name, str):
            generic = Symbol(word(name), self, Role.GENERIC, block)
            self.generics.setdefault(generic.name, generic).specifics += specifics


def describe(symbol: Symbol, statement: Any, entity: Any) -> None:
    """Record what a declaration of variables or components says about one of them."""
    symbol.node, symbol.type = statement, statement.items[0]
    for attribute in items(statement.items[1]):
        if kind_of(attribute).startswith("Dimension"):
            symbol.shape = attribute.items[1]
        else:
            symbol.attributes.add(word(attribute))
    symbol.shape = entity.items[1] or symbol.shape
    if entity.items[3] is not None:
        symbol.initial = entity.items[3].items[1]


def base_name(designator: Any) -> str:
    """The variable that `a(i)%b` and the like are part of."""
    while kind_of(designator) in ("Part_Ref", "Data_Ref", "Array_Section", "Substring"):
        designator = designator.items[0]
    return word(designator)


def _data_names(objects: Any) -> Iterator[str]:
    for item in items(objects):
        if kind_of(item) == "Data_Implied_Do":
            yield from _data_names(item.items[0])
        else:
            yield base_name(item)


def _declarations(node: Any) -> Iterator[Any]:
    for part in node.content:
        kind = kind_of(part)
        if kind in ("Specification_Part", "Implicit_Part") or kind.endswith("Subprogram_Part"):
            yield from _declarations(part)
        elif kind == "Execution_Part":
            yield from (item for item in part.content if kind_of(item) == "Data_Stmt")
        else:
            yield part
