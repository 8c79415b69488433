"""The things that a name in host code can stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psyclone_opencl.host.scopes import Scope


@dataclass(eq=False)
class Variable:
    """A variable, a component of a type, or an ASSOCIATE name."""

    name: str
    scope: Scope | None = None
    #: An intrinsic type, the name of a derived one, or "" when it is not declared.
    type_name: str = ""
    rank: int = 0
    attributes: set[str] = field(default_factory=set)
    #: The expression that an ASSOCIATE or SELECT TYPE name stands for.
    selector: Any = None
    #: Set for the library's components, whose types need no look-up.
    known_type: Derived | None = None

    @property
    def type(self) -> Derived | None:
        """Its derived type; UNSEEN_TYPE if that is not in the sources; None for other types."""
        if self.known_type or self.scope is None or "derived" not in self.attributes:
            return self.known_type
        return self.scope.derived(self.type_name)

    @property
    def is_kept(self) -> bool:
        """Whether a procedure's variable has a value from before the procedure was entered."""
        saves_all = self.scope is not None and "save" in self.scope.unit.prefixes
        return saves_all or self.has("dummy", "save")

    def has(self, *attributes: str) -> bool:
        return not self.attributes.isdisjoint(attributes)


@dataclass(eq=False)
class Derived:
    """A derived type."""

    name: str
    scope: Scope | None = None
    node: Any = None
    extends: str = ""
    components: dict[str, Variable] = field(default_factory=dict)
    #: The procedure behind each specific binding, and the binding's attributes.
    bindings: dict[str, tuple[str, set[str]]] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)
    finals: list[str] = field(default_factory=list)

    def lineage(self) -> Iterator[Derived]:
        """This type and then those that it extends."""
        seen = []
        current: Derived | None = self
        while current and current not in seen:
            seen.append(current)
            yield current
            current = current.scope.derived(current.extends) if current.scope else None

    def component(self, name: str) -> Variable | None:
        for ancestor in self.lineage():
            if name in ancestor.components:
                return ancestor.components[name]
            if ancestor is not self and name == ancestor.name:
                return Variable(name, attributes={"parent"}, known_type=ancestor)
        return None


@dataclass(eq=False)
class Generic:
    """A generic interface: its specific procedures by name, each with the scope that names it."""

    specifics: list[tuple[Scope, str]]


@dataclass(frozen=True)
class Library:
    """A name from dl_esm_inf or another library whose effects are known."""

    name: str


@dataclass(frozen=True)
class Unseen:
    """A name whose source is not on the search path."""

    name: str
    module: str = ""


UNSEEN_TYPE = Derived("")
