"""The names that are visible at a point of the translation, and what they stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.kernels import library
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.program import Entity, Program, Search, missing_module
from psyclone_opencl.kernels.scopes import Role, Scope, Symbol
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import Value


@dataclass(frozen=True)
class Procedure:
    """A specific procedure, with the activation of its host."""

    scope: Scope
    host: Frame | None


@dataclass(frozen=True)
class StatementFunction:
    dummies: tuple[str, ...]
    body: Any
    frame: Frame


Binding = Value | Procedure | StatementFunction


@dataclass(eq=False)
class Frame:
    """An activation of a scope, or a construct such as ASSOCIATE that only adds names."""

    program: Program
    unit: Unit
    scope: Scope
    host: Frame | None = None
    values: dict[str, Binding] = field(default_factory=dict)
    is_construct: bool = False
    actuals: dict[str, Any] = field(default_factory=dict)  # What its dummies are given.
    pending: set[str] = field(default_factory=set)  # Names whose declarations are being evaluated.

    def __post_init__(self) -> None:
        self.entry = self.unit.code  # Where the statements that its declarations need go.

    def with_names(self, values: dict[str, Binding]) -> Frame:
        return Frame(self.program, self.unit, self.scope, self, values, is_construct=True)

    def chain(self) -> Iterator[Frame]:
        """Itself and its hosts."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.host

    def owner(self, symbol: Symbol) -> Frame:
        """The activation that a visible symbol belongs to."""
        for frame in self.chain():
            if frame.scope is symbol.scope and not frame.is_construct:
                return frame
        return module_frame(self.program, symbol.scope)

    def meanings(self, name: str, libraries: bool = True) -> Iterator[Entity | Binding]:
        """What a name may mean, innermost first."""
        search = Search(libraries)
        for frame in self.chain():
            hiding = list(search.missing)
            if name in frame.values and (frame.is_construct or name not in frame.scope.symbols):
                yield frame.bound(name, self.unit)
            elif not frame.is_construct:
                for entity in self.program.find(frame.scope, name, search):
                    if hiding and _is_users(entity):
                        raise missing_module(name, hiding)
                    yield entity
        if search.missing and libraries:
            raise missing_module(name, search.missing)

    def find(self, name: str, libraries: bool = True) -> Entity | Binding | None:
        return next(self.meanings(name, libraries), None)

    def bound(self, name: str, user: Unit) -> Binding:
        """What the name is bound to here, for code that goes into `user`."""
        if user is not self.unit:
            user.needs_caller(f"'{name}' is not a constant", "make it a parameter")
        return self.values[name]

    def derived_type(self, name: str) -> Symbol:
        for entity in self.meanings(name):
            if isinstance(entity, Symbol) and entity.role is Role.TYPE:
                return entity
        raise Unsupported(f"the type '{name}' is not one that a device can hold")


def _is_users(entity: Entity) -> bool:
    if isinstance(entity, int):
        return False
    return not (entity.scope.is_module and library.is_library(entity.scope.name))


def module_frame(program: Program, scope: Scope) -> Frame:
    if scope not in program.frames:
        program.frames[scope] = Frame(program, Unit(scope.file.locate(scope.node)), scope)
    return program.frames[scope]
