"""The things that a name can stand for, and derived types."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from fparser.two.utils import Base

from psyclone_opencl.errors import Location
from psyclone_opencl.semantics.kinds import TypeSpec

if TYPE_CHECKING:
    from psyclone_opencl.semantics.scopes import Scope


class Role(Enum):
    #: A variable, constant, component or associate name. With the attribute "external", it is
    #: an external procedure, a dummy procedure or a procedure pointer.
    DATA = auto()
    #: A module procedure, an internal procedure or a specific binding.
    PROCEDURE = auto()
    GENERIC = auto()
    TYPE = auto()
    NAMELIST = auto()
    #: A name from one of the modules that `library` lists.
    LIBRARY = auto()
    #: A name that may come from a module whose source is missing or cannot be parsed.
    UNSEEN = auto()


@dataclass(eq=False)
class Symbol:
    """One meaning of a name, as its declarations give it. Nothing in it is evaluated."""

    name: str
    #: None for what has no declaration in the user's source, such as a library's component.
    declared_in: Scope | None = None
    role: Role = Role.DATA
    #: Its definition, or the statement that declares it.
    node: Base | None = None
    #: The type that is written for it. `type` also applies implicit typing.
    declared: TypeSpec | None = None
    #: Its derived type, where that needs no look-up; for Role.TYPE, the type that it names.
    known_type: DerivedType | None = None
    shape: Base = None
    rank: int = 0
    initial: Base | None = None
    #: Fortran's attributes as `word` spells them, implied ones included, and "dummy", "result",
    #: "component", "class", "assumed-size", "enumerator", "common", "equivalence".
    attributes: set[str] = field(default_factory=set)
    #: The names of the procedures behind a generic name or a binding; a namelist's members.
    specifics: list[str] = field(default_factory=list)
    #: The enumerator before this one.
    previous: Symbol | None = None
    #: The sets of DATA statements that mention it.
    data: list[Base] = field(default_factory=list)
    #: The expression that an ASSOCIATE or SELECT TYPE name stands for.
    selector: Base | None = None
    #: The module of a library's or an unseen name.
    module: str = ""

    @property
    def scope(self) -> Scope:
        """The scope of a symbol that is known to be declared in the source."""
        assert self.declared_in is not None
        return self.declared_in

    @property
    def location(self) -> Location:
        return self.scope.file.locate(self.node or self.scope.node)

    @property
    def procedure(self) -> Scope:
        """The scope of the module procedure or internal procedure that it names."""
        return self.scope.inner(self.node)

    @property
    def is_data(self) -> bool:
        return self.role is Role.DATA

    @property
    def type(self) -> TypeSpec | None:
        """Its type by declaration or by its first letter; None if neither gives it one."""
        if self.declared or self.declared_in is None:
            return self.declared
        is_implicit = self.is_data and self.selector is None and not self.has("external")
        return self.scope.implicit_type(self.name) if is_implicit else None

    @property
    def base(self) -> str:
        """The `base` of its type, or "" if that is unknown."""
        if self.known_type:
            return "derived"
        return spec.base if (spec := self.type) else ""

    @property
    def is_character(self) -> bool:
        return self.base == "character"

    @property
    def derived(self) -> DerivedType | None:
        """Its derived type; UNSEEN_TYPE if that is not in the sources; None for other types."""
        if self.known_type or self.declared_in is None:
            return self.known_type
        return self.scope.derived(spec.name) if (spec := self.type) else None

    @property
    def is_saved(self) -> bool:
        """Whether a procedure's variable keeps its value from one call to the next."""
        if self.has("parameter", "dummy", "result"):
            return False
        return self.has("save") or bool(self.declared_in and self.declared_in.saves_all)

    @property
    def is_kept(self) -> bool:
        """Whether a procedure's variable has a value from before the procedure was entered."""
        saves_all = self.declared_in is not None and self.declared_in.unit.saves_all
        return saves_all or self.has("dummy") or self.is_saved

    def has(self, *attributes: str) -> bool:
        """Whether it has any of these attributes."""
        return not self.attributes.isdisjoint(attributes)


@dataclass(eq=False)
class DerivedType:
    """A type definition. It lists its own members only; `lineage` leads to inherited ones."""

    name: str
    #: None for a type that is known without its source.
    scope: Scope | None = None
    node: Base | None = None
    #: The name of its parent type.
    extends: str = ""
    components: dict[str, Symbol] = field(default_factory=dict)
    #: Specific and generic bindings.
    bindings: dict[str, Symbol] = field(default_factory=dict)
    finals: list[str] = field(default_factory=list)
    has_parameters: bool = False

    def lineage(self) -> Iterator[DerivedType]:
        """This type and then those that it extends."""
        seen = []
        current: DerivedType | None = self
        while current and current not in seen:
            seen.append(current)
            yield current
            current = current.scope.derived(current.extends) if current.scope else None

    def component(self, name: str) -> Symbol | None:
        """A component of its own, an inherited one, or the parent component of an ancestor."""
        for ancestor in self.lineage():
            if name in ancestor.components:
                return ancestor.components[name]
            if ancestor is not self and name == ancestor.name:
                return Symbol(name, attributes={"parent"}, known_type=ancestor)
        return None


#: Stands for every type whose definition is not in the sources.
UNSEEN_TYPE = DerivedType("")
