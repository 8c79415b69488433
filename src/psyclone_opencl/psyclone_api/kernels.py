"""Finds the Fortran behind a kernel call: the user's file, or PSyIR that a script has changed."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from psyclone.gocean1p0 import GOKern
from psyclone.psyGen import InvokeSchedule
from psyclone.psyir.backend.fortran import FortranWriter
from psyclone.psyir.nodes import Container, Reference, Routine
from psyclone.psyir.symbols import ContainerSymbol, ImportInterface, RoutineSymbol

from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.ir.kernel import Kernel
from psyclone_opencl.kernels import KernelReader
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.unknown_macros import unknown_macro
from psyclone_opencl.text import shortened

_INLINED = "kernels_inlined_by_the_script"


def procedure_name(kern: Any) -> str:
    """The kernel's name in its own module, which inlining does not change."""
    return str(kern._name).lower()


def kernel_path(kern: Any) -> Path | None:
    """The file that PSyclone took the kernel's metadata from."""
    reader = getattr(kern._module_code, "reader", None)
    path = Path(str(getattr(reader, "id", "")))
    return path if path.suffix and path.is_file() else None


def _namesake(kern: Any) -> Any:
    """The earlier call whose procedure plain PSyclone runs for this call too, if there is one.

    That happens when the kernels of two modules have procedures of the same name.
    """
    calls = kern.ancestor(Container).walk(GOKern)
    first = next(call for call in calls if procedure_name(call) == procedure_name(kern))
    return first if first.module_name.lower() != kern.module_name.lower() else None


def namesake_warning(kern: Any, location: Location | None = None) -> Diagnostic | None:
    """A warning if plain PSyclone's code would not run the procedure that the metadata names."""
    first = _namesake(kern)
    if first is None:
        return None
    cause = (
        f"modules '{first.module_name}' and '{kern.module_name}' both have a kernel procedure "
        f"'{procedure_name(kern)}'. This code runs each kernel's own, but plain PSyclone 3.4 runs "
        f"the one in '{first.module_name}' for both, so its results differ"
    )
    return Diagnostic(
        location, cause, "give the two procedures different names", "duplicate-procedure"
    )


def _is_mixed_up(kern: Any) -> bool:
    symbol = kern.routine.symbol
    home = symbol.interface.container_symbol.name if symbol.is_import else kern.module_name
    return bool(home.lower() != kern.module_name.lower())


def called_name(kern: Any) -> str:
    """The name by which the PSy layer knows a kernel's procedure, after `separate_namesakes`."""
    if not _is_mixed_up(kern):
        return str(kern.name)
    return shortened(f"{procedure_name(kern)}_of_{kern.module_name.lower()}", 63)


def separate_namesakes(container: Any) -> None:
    """Make each call in a PSy module use its own module's procedure, under a name of its own."""
    table = container.symbol_table
    for kern in filter(_is_mixed_up, container.walk(GOKern)):
        module = table.find_or_create(kern.module_name, symbol_type=ContainerSymbol)
        interface = ImportInterface(module, orig_name=procedure_name(kern))
        symbol = table.find_or_create(
            called_name(kern), symbol_type=RoutineSymbol, interface=interface
        )
        kern.routine = Reference(symbol)


class Kernels:
    """Gives the IR of the kernel behind each call, and translates each kernel only once."""

    def __init__(self, program: Program, checks_bounds: bool) -> None:
        self._sources = program.sources
        self._stated = ["go_wp"] if program.precision else []
        self.kinds = program.kinds
        self.reader = KernelReader(program, checks_bounds)
        self._read: dict[tuple[Any, ...], Kernel] = {}

    def of(self, kern: Any) -> Kernel:
        """The kernel that this call's metadata names."""
        routine = kern._schedules[0] if kern._schedules else None
        key = (kern.module_name.lower(), procedure_name(kern), id(routine))
        if key not in self._read:
            self._read[key] = self._translate(kern, routine)
        return self._read[key]

    def _translate(self, kern: Any, routine: Any) -> Kernel:
        module, name = kern.module_name.lower(), procedure_name(kern)
        path = kernel_path(kern)
        file = self._sources.file(path) if path else self._sources.module(module)
        if file is None:
            cause = f"cannot find module '{module}' of kernel '{name}'"
            raise Refusal(Diagnostic(None, cause, "add its folder with -d"))
        doubt = unknown_macro(self._sources, file, module, name, self._stated)
        if doubt is None:
            return self._read_from(file, kern, routine)
        doubt = replace(doubt, cause=f"kernel '{name}': {doubt.cause}")
        try:
            return replace(self._read_from(file, kern, routine), problems=(doubt,))
        except Refusal:
            raise Refusal(doubt) from None

    def _read_from(self, file: SourceFile, kern: Any, routine: Any) -> Kernel:
        module, name = kern.module_name.lower(), procedure_name(kern)
        # PSyIR garbles some statements, so it is used only where it says something new.
        if routine is None or _essence(routine) == _essence(_pristine(kern)):
            return self.reader.read(file, module, name)
        printed = Path(f"{file.path} (as transformed)")
        container = routine.ancestor(Container)
        if not container.walk(InvokeSchedule):
            return self.reader.read(SourceFile(printed, _print(container)), module, name)
        text = f"module {_INLINED}\nuse kind_params_mod\ncontains\n"
        text += "".join(map(_print, _with_callees(routine, container))) + "end module\n"
        return self.reader.read(SourceFile(printed, text), _INLINED, routine.name.lower())


def _pristine(kern: Any) -> Any:
    """The kernel's PSyIR as read from its file, before any transformation."""
    untouched = copy.copy(kern)
    untouched._schedules = untouched.routine = None
    return untouched.get_callees()[0]


def _essence(routine: Any) -> list[str]:
    """A routine's text without what inlining changes: its name and its imports."""
    first, *lines, _ = _print(routine).strip().split("\n")
    return [first.partition("(")[2], *(x for x in lines if not x.lstrip().startswith("use "))]


def _with_callees(routine: Any, container: Any) -> list[Any]:
    """An inlined routine, and the other inlined routines that it may call."""
    others = [item for item in container.walk(Routine) if not isinstance(item, InvokeSchedule)]
    found = [routine]
    for caller in found:
        text = _print(caller).lower()
        known = {item.name for item in found}
        found += [x for x in others if x.name not in known and x.name.lower() in text]
    return found


def _print(node: Any) -> str:
    return str(FortranWriter(check_global_constraints=False)(node))
