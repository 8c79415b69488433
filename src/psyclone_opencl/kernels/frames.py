"""The names that are visible at a point of the translation, and what they stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.errors import Refusal
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.shared import SharedState
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import Value
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.kinds import DefaultKinds
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.semantics.uses import local_meanings


@dataclass(frozen=True)
class Procedure:
    """A specific procedure, with the frame of the module or procedure that contains it."""

    scope: Scope
    host: Frame | None


@dataclass(frozen=True)
class StatementFunction:
    """A definition such as `area(r) = pi * r**2`, which is expanded at each use."""

    dummies: tuple[str, ...]
    body: Any
    frame: Frame


Binding = Value | Procedure | StatementFunction
Entity = Symbol | int  # An integer is a constant of a module that has no source.


@dataclass(eq=False)
class Frame:
    """The values of a scope's names during one call, or the names that a construct adds.

    A procedure that is inlined twice has one `Scope` and two frames.
    """

    shared: SharedState
    unit: Unit
    scope: Scope
    host: Frame | None = None
    values: dict[str, Binding] = field(default_factory=dict)
    is_construct: bool = False
    #: It is round a host statement, so its variables are passed as those of a module are.
    is_on_host: bool = False
    actuals: dict[str, Any] = field(default_factory=dict)  # What its dummies are given.
    pending: set[str] = field(default_factory=set)  # Names whose declarations are being evaluated.

    def __post_init__(self) -> None:
        self.entry = self.unit.code  # Where the statements that its declarations need go.

    @property
    def kinds(self) -> DefaultKinds:
        return self.shared.program.kinds

    def with_names(self, values: dict[str, Binding]) -> Frame:
        return Frame(self.shared, self.unit, self.scope, self, values, is_construct=True)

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
        return module_frame(self.shared, symbol.scope)

    def meanings(self, name: str, libraries: bool = True) -> Iterator[Entity | Binding]:
        """What a name may mean, innermost first. `libraries` has their source searched too."""
        missing: list[str] = []  # The modules without source that could supply it.
        for frame in self.chain():
            hiding = list(missing)
            if name in frame.values and (frame.is_construct or name not in frame.scope.symbols):
                yield frame.bound(name, self.unit)
            elif not frame.is_construct:
                for entity in _entities(frame.scope, name, libraries, missing):
                    if hiding and isinstance(entity, Symbol) and not _is_bundled(entity.scope):
                        raise _missing_module(name, hiding)
                    yield entity
        if missing and libraries:
            raise _missing_module(name, missing)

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


def _entities(scope: Scope, name: str, libraries: bool, missing: list[str]) -> Iterator[Entity]:
    """A scope's own meanings of a name. Modules that only might supply it go into `missing`."""
    program = scope.program
    for symbol in local_meanings(scope, name, libraries):
        if symbol.role is Role.UNSEEN:
            if symbol.module in program.unparsable:
                raise unsupported(program.unparsable[symbol.module])
            if symbol.has("listed"):
                raise _missing_module(symbol.name, [symbol.module])
            missing.append(symbol.module)
        elif symbol.declared_in:
            yield symbol
        elif (value := program.library_constant(symbol)) is not None:
            yield value
        elif not libraries:  # It is a library's after all, so its source must be read.
            yield from _entities(scope, name, True, missing)
            return


def unsupported(refusal: Refusal) -> Unsupported:
    """A file that cannot be parsed stops only the statements that need it."""
    first = refusal.diagnostics[0]
    return Unsupported(first.cause, first.remedy, first.location)


def _missing_module(name: str, modules: list[str]) -> Unsupported:
    listed = " or ".join(f"'{module}'" for module in dict.fromkeys(modules))
    return Unsupported(
        f"'{name}' may come from the module {listed}, whose source was not found",
        "add the folder that holds the module's source with -d, or give its USE an ONLY list",
    )


def _is_bundled(scope: Scope) -> bool:
    return scope.is_module and library.is_bundled(scope.name)


def refuse_library_member(name: str, home: Scope | None) -> None:
    """Refuse a library's procedure or variable, since it works on the host's state."""
    if home and _is_bundled(home):
        raise Unsupported(
            f"'{name}' belongs to the library module '{home.name}', which works only on the host",
            "use it outside the invoke, and pass the result as an argument",
        )


def module_frame(shared: SharedState, scope: Scope) -> Frame:
    if scope not in shared.frames:
        host = module_frame(shared, scope.parent) if scope.parent else None  # Of a submodule.
        shared.frames[scope] = Frame(shared, Unit(scope.file.locate(scope.node)), scope, host)
    return shared.frames[scope]
