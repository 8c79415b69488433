"""Puts generated Fortran into PSyclone's tree of a PSy module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from psyclone.gocean1p0 import GOInvokeSchedule, GOKern
from psyclone.psyir.nodes import Container, FileContainer, Reference, Routine
from psyclone.psyir.symbols import (
    ContainerSymbol,
    DataSymbol,
    ImportInterface,
    UnresolvedType,
    UnsupportedFortranType,
)

from psyclone_opencl.backend.psy import PsyText, psy_text
from psyclone_opencl.backend.support import hooks_module
from psyclone_opencl.backend.text import continued
from psyclone_opencl.ir.plan import ModulePlan
from psyclone_opencl.psyclone_api.kernels import separate_namesakes
from psyclone_opencl.psyclone_api.schedule import Schedule, ScheduleNode, import_tag, repair_dummies
from psyclone_opencl.psyclone_api.verbatim import Verbatim
from psyclone_opencl.source.sources import GENERATED


@dataclass
class TranslatedModule:
    """The invokes of one PSy module that have been translated so far; each `apply` adds some."""

    plan: ModulePlan
    #: The kernel file, if it was created for this module and so may be replaced.
    own_file: Path | None = None
    #: The tag of the program's support file, if the module does not carry its own support code.
    shared_support: str | None = None
    #: The bytes that the translation took some literals to have, which the module checks.
    sizes: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def text(self) -> PsyText:
        return psy_text(self.plan, self.shared_support, self.sizes)

    def extended(self, plan: ModulePlan) -> "TranslatedModule":
        return replace(self, plan=replace(plan, invokes=(*self.plan.invokes, *plan.invokes)))


class OpenCLContainer(Container):
    """A PSy module that is written with its support modules before it.

    PSyclone prints the module alone, not the file that holds it, so this is the only way in.
    """

    translated: TranslatedModule

    def lower_to_language_level(self) -> Any:
        for schedule in self.walk(GOInvokeSchedule):
            if schedule.name not in self.translated.text.bodies:
                tag = self.translated.shared_support or self.name
                _announce_host_invoke(schedule, hooks_module(tag))
        super().lower_to_language_level()
        support = Verbatim([GENERATED, *self.translated.text.modules.split("\n")])
        if self.parent is None:
            return FileContainer(self.name, children=[support, self])
        self.parent.children.insert(0, support)
        return self.parent


def translated_with(schedule: ScheduleNode) -> TranslatedModule | None:
    """What has been translated already in the PSy module that holds `schedule`."""
    container = schedule.ancestor(Container)
    return container.translated if isinstance(container, OpenCLContainer) else None


def install(schedules: Sequence[Schedule], translated: TranslatedModule) -> None:
    """Replace the schedules' loops by launches. Those that were replaced earlier stay valid."""
    container = schedules[0].node.ancestor(Container)
    container.__class__ = OpenCLContainer
    container.translated = translated
    separate_namesakes(container)
    for schedule in schedules:
        _replace_body(schedule, translated.text)
    called = {x.lower() for body in translated.text.bodies.values() for x in body.procedures}
    _drop_unused_kernels(container, called)


def _replace_body(schedule: Schedule, text: PsyText) -> None:
    node, body = schedule.node, text.bodies[schedule.node.name]
    table = node.symbol_table
    repair_dummies(node)
    node.children = []
    for symbol in sorted(table.symbols, key=lambda item: isinstance(item, ContainerSymbol)):
        if not symbol.is_argument and symbol is not node.symbol:
            _remove(table, symbol)
    for old, new in schedule.renamed.items():
        table.rename_symbol(table.lookup(old), new)
    table.add(ContainerSymbol(text.entry, wildcard_import=True))
    for (module, variable, passed_as), name in schedule.imports.items():
        _import(table, module, name, variable, import_tag(passed_as))
    for number, declaration in enumerate(body.variables):
        table.add(DataSymbol(f"ocl_declaration{number}", UnsupportedFortranType(declaration)))
    node.addchild(Verbatim(continued(body.lines)))


def _remove(table: Any, symbol: Any) -> None:
    """SymbolTable.remove() takes few kinds of symbol."""
    del table.symbols_dict[symbol.name.lower()]
    for tag in [tag for tag, tagged in table.tags_dict.items() if tagged is symbol]:
        del table.tags_dict[tag]


def _import(table: Any, module: str, name: str, original: str, tag: str) -> None:
    if module not in table:
        table.add(ContainerSymbol(module))
    interface = ImportInterface(table.lookup(module), orig_name=original)
    table.add(DataSymbol(name, UnresolvedType(), interface=interface), tag)


def _drop_unused_kernels(container: Any, called: set[str]) -> None:
    """Remove the routines that a script inlined, once nothing calls them."""
    called |= {kern.name.lower() for kern in container.walk(GOKern)}
    inlined = {
        x.name.lower(): x for x in container.walk(Routine) if not isinstance(x, GOInvokeSchedule)
    }
    kept = [inlined.pop(name) for name in sorted(called) if name in inlined]
    for routine in kept:
        names = {reference.name.lower() for reference in routine.walk(Reference)}
        kept += [inlined.pop(name) for name in sorted(names) if name in inlined]
    table = container.symbol_table
    for name, routine in inlined.items():
        container.children = [child for child in container.children if child is not routine]
        if name in table:
            _remove(table, table.lookup(name))


def _announce_host_invoke(schedule: Any, hooks: str) -> None:
    """An invoke that stays in Fortran is host code, so it needs current data."""
    lines: dict[str, None] = {}
    for kern in schedule.walk(GOKern):
        for argument in kern.arguments.args:
            if argument.argument_type == "field":
                hook = "ocl_host_read" if argument.access.name == "READ" else "ocl_host_write"
                lines[f"call {hook}({argument.name})"] = None
    if lines and hooks not in schedule.symbol_table:
        schedule.symbol_table.add(ContainerSymbol(hooks, wildcard_import=True))
        schedule.children.insert(0, Verbatim(list(lines)))
