"""Designators such as `state%tracer(k)%data(i, j)`, and which of their parts are fields."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import DerivedType, Symbol
from psyclone_opencl.source.syntax import rule_of, word

RANGES = ("Subscript_Triplet", "Substring_Range")


@dataclass(frozen=True, eq=False)
class Part:
    """One name of a designator with its subscripts, such as `tracer(k)`."""

    variable: Symbol
    subscripts: tuple[Any, ...] = ()
    #: The name that the statement uses, which a USE may have changed.
    local_name: str = ""

    @property
    def rank(self) -> int:
        if not self.subscripts:
            return self.variable.rank
        return sum(rule_of(subscript) in RANGES for subscript in self.subscripts)

    def __str__(self) -> str:
        listed = ", ".join(map(str, self.subscripts))
        return (self.local_name or self.variable.name) + (f"({listed})" if listed else "")


@dataclass(frozen=True, eq=False)
class Reference:
    """A designator whose names are resolved: `state%tracer(k)%data` has three parts."""

    parts: tuple[Part, ...]
    #: Made by get_data, so the host's copy is current at this moment.
    fetched: bool = False

    def __str__(self) -> str:
        return "%".join(map(str, self.parts))

    @property
    def root(self) -> Symbol:
        return self.parts[0].variable

    @property
    def path(self) -> tuple[Symbol, ...]:
        """Its variable and components, less parent components, which name nothing new."""
        return tuple(part.variable for part in self.parts if not part.variable.has("parent"))

    @property
    def last(self) -> Symbol:
        """The variable or component that is meant; a parent component is its whole object."""
        return self.path[-1]

    @property
    def type(self) -> DerivedType | None:
        return self.parts[-1].variable.derived

    @property
    def rank(self) -> int:
        return max(part.rank for part in self.parts)

    @property
    def field(self) -> Reference | None:
        """The field, if this is its data array or a piece of that."""
        return Reference(self.parts[:-1]) if self.last is library.DATA else None

    @property
    def is_grid_array(self) -> bool:
        return self.last.has("grid array")

    def has(self, *attributes: str) -> bool:
        return any(part.variable.has(*attributes) for part in self.parts)

    def select(self, *variables: Symbol) -> Reference:
        return Reference((*self.parts, *map(Part, variables)))

    def element(self, subscripts: tuple[Any, ...]) -> Reference:
        """The same reference with these subscripts in its last part."""
        return replace(
            self, parts=(*self.parts[:-1], replace(self.parts[-1], subscripts=subscripts))
        )

    def whole(self) -> Reference:
        """The same reference without the subscripts of its last part."""
        return replace(self, parts=(*self.parts[:-1], Part(self.parts[-1].variable)))


def is_field(derived: DerivedType | None) -> bool:
    return derived is not None and library.FIELD in derived.lineage()


def paths_to(
    derived: DerivedType | None, wanted: DerivedType, pointers: bool = False, within: tuple = ()
) -> Iterator[tuple[Symbol, ...]]:
    """The components that lead to each object of type `wanted` in a value of type `derived`."""
    if derived is None or derived in within:
        return
    for ancestor in derived.lineage():
        if ancestor is wanted:
            yield ()
        for component in ancestor.components.values():
            if pointers or not component.has("pointer"):
                for rest in paths_to(component.derived, wanted, pointers, (*within, derived)):
                    yield (component, *rest)


def holds_grid(reference: Reference, pointers: bool = False) -> bool:
    return next(paths_to(reference.type, library.GRID, pointers), None) is not None


def fields_in(reference: Reference, pointers: bool = False) -> list[Reference]:
    return [reference.select(*path) for path in paths_to(reference.type, library.FIELD, pointers)]


def without_subscripts(reference: Reference) -> Reference:
    """All the elements of each array in a designator, except where a literal picks one."""
    return Reference(
        tuple(
            part
            if all(word(s).isdigit() for s in part.subscripts) and part.subscripts
            else Part(part.variable)
            for part in reference.parts
        )
    )
