"""The pipeline from invoke schedules to a PSy layer and its kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from types import MappingProxyType
from typing import Any

from psyclone.configuration import Config
from psyclone.psyir.nodes import Container

from psyclone_opencl.driver.binding import Binder
from psyclone_opencl.driver.kernel_files import write_numbered
from psyclone_opencl.driver.planning import Planner
from psyclone_opencl.errors import Diagnostic, Error, OptionError, Refusal
from psyclone_opencl.files import encode, write_files
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.plan import InvokePlan, ModuleOptions, ModulePlan
from psyclone_opencl.kernels import opened_copy
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.kernels import Kernels
from psyclone_opencl.psyclone_api.psy_layer import Translated, install, translated_in
from psyclone_opencl.psyclone_api.schedule import Schedule, read_schedule
from psyclone_opencl.source.sources import GENERATED, SourceFile, Sources

#: The option behind each setting whose name differs.
_OPTION_OF = {"wp": "precision", "managed": "sync", "debug": "DEBUG_MODE"}


@dataclass
class Translation:
    """The result for some schedules of one PSy module. Nothing has been changed or written."""

    _schedules: list[Schedule]
    _translated: Translated
    warnings: tuple[Diagnostic, ...]
    #: For each file with private variables that a kernel reads: the copy to compile instead.
    module_copies: dict[Path, str]

    @property
    def plan(self) -> ModulePlan:
        return self._translated.plan

    @property
    def kernel_source(self) -> str:
        """The kernels of all the module's invokes that have been translated so far."""
        return self._translated.text.kernel_source

    def write(self, folder: Path) -> None:
        """Write the module copies, and the kernel file in place of this module's earlier one."""
        write_files(
            {
                folder / f"{path.stem}_opened.f90": encode(f"{GENERATED}\n{text}")
                for path, text in self.module_copies.items()
            }
        )
        translated = self._translated
        translated.own_file = write_numbered(folder, self.kernel_source, translated.own_file)

    def install(self) -> None:
        install(self._schedules, self._translated)


def translate(
    schedules: Sequence[Any],
    options: Options,
    sources: Sources,
    boundaries: Mapping[str, Boundary] = MappingProxyType({}),
    verify: bool = False,
) -> Translation:
    """Raise Refusal with the problems of all the schedules. `boundaries` goes by their names."""
    container = schedules[0].ancestor(Container)
    kernels = Kernels(sources, options.precision)
    settings = _settings(options, kernels.reader.wp, verify)
    earlier = translated_in(container)
    if earlier:
        _check_same(earlier.plan.settings, settings)
    binder, distributed = Binder(kernels, options.random_seed), Config.get().distributed_memory
    planner = Planner(container.name, binder, options, settings, distributed)
    read, plans, problems = [], [], list[Diagnostic]()
    for node in schedules:
        try:
            read.append(read_schedule(node))
            plans.append(planner.plan(read[-1], boundaries.get(node.name.lower(), Boundary())))
        except Refusal as refusal:
            problems += refusal.diagnostics
    if problems:
        raise Refusal(*problems)
    plan = ModulePlan(container.name, tuple(plans), settings)
    opened = _opened_files(plans, sources)
    warnings = dict.fromkeys([*planner.warnings, *opened.values()])
    copies = {file.path: opened_copy(file) for file in opened}
    translated = earlier.extended(plan) if earlier else Translated(plan)
    return Translation(read, translated, tuple(warnings), copies)


def _settings(options: Options, wp: Type, verify: bool) -> ModuleOptions:
    config = Config.get()
    return ModuleOptions(
        wp=wp,
        fp_mode=options.fp_mode,
        managed=options.sync != "device",
        specialise=options.specialise,
        tune=options.tune,
        enable_profiling=options.enable_profiling,
        out_of_order=options.out_of_order,
        devices_per_node=config.ocl_devices_per_node or 1,
        debug=config.api_conf("gocean").debug_mode,
        verify=verify,
    )


def _check_same(earlier: ModuleOptions, settings: ModuleOptions) -> None:
    for item in fields(ModuleOptions):
        if getattr(earlier, item.name) != getattr(settings, item.name):
            raise OptionError(
                f"option '{_OPTION_OF.get(item.name, item.name)}' conflicts with its value for an "
                "earlier invoke; it holds for a whole PSy module, so give it the same value"
            )


def _opened_files(plans: list[InvokePlan], sources: Sources) -> dict[SourceFile, Diagnostic]:
    """The files with private variables that kernels read, each with a note for the user."""
    opened: dict[SourceFile, Diagnostic] = {}
    for call in (call for plan in plans for call in plan.calls()):
        for item in (item for item in call.kernel.imports if item.hidden):
            file = sources.module(item.module)
            if file is None:
                raise Error(f"cannot find module '{item.module}'; add its folder with -d")
            cause = (
                f"kernel '{call.name}' reads '{item.variable}', which is private to module "
                f"'{item.module}', so {file.path.stem}_opened.f90 is a copy that gives access to it"
            )
            remedy = (
                f"compile that copy in place of {file.path.name}, as `psyclone-opencl run` does, "
                "or make the variable public"
            )
            opened.setdefault(file, Diagnostic(call.kernel.location, cause, remedy))
    return opened
