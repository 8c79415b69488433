"""The step that turns invoke schedules into OpenCL kernels and the Fortran that launches them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from psyclone_opencl.driver.binding import Binder
from psyclone_opencl.driver.kernel_files import write_numbered
from psyclone_opencl.driver.planning import Planner
from psyclone_opencl.errors import Diagnostic, Error, OptionError, Refusal
from psyclone_opencl.files import encode, write_files
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.plan import SWEEP_SWITCHES, InvokePlan, ModuleOptions, ModulePlan
from psyclone_opencl.kernels import opened_copy
from psyclone_opencl.options import SPECS, Options
from psyclone_opencl.psyclone_api.configuration import psyclone_settings
from psyclone_opencl.psyclone_api.kernels import Kernels, namesake_warning
from psyclone_opencl.psyclone_api.psy_layer import TranslatedModule, install, translated_with
from psyclone_opencl.psyclone_api.schedule import (
    Schedule,
    ScheduleNode,
    module_name,
    read_schedule,
    schedule_name,
)
from psyclone_opencl.source.sources import GENERATED, SourceFile, Sources
from psyclone_opencl.source.unknown_macros import first_unknown

#: The option behind each setting whose name differs.
_OPTION_OF = {"wp": "precision", "managed": "sync", "debug": "DEBUG_MODE"}


@dataclass
class PendingTranslation:
    """Translated schedules of one PSy module, which take effect with `write` and `install`."""

    _schedules: list[Schedule]
    _translated: TranslatedModule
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
        """Put the generated Fortran into PSyclone's tree, in place of the schedules' loops."""
        install(self._schedules, self._translated)


def translate_schedules(
    schedules: Sequence[ScheduleNode],
    options: Options,
    sources: Sources,
    kernels: Kernels,
    boundaries: Mapping[str, Boundary],
    verify: bool,
    shared_support: str | None = None,
) -> PendingTranslation:
    """Translate schedules of one PSy module, or raise Refusal with the problems of them all.

    `boundaries` holds the transfers that each invoke must do itself, by its routine's name.
    """
    module = module_name(schedules[0])
    settings = module_options(options, kernels.reader.wp, verify)
    earlier = translated_with(schedules[0])
    if earlier:
        _check_same(earlier.plan.settings, settings)
    binder, distributed = Binder(kernels, options.random_seed), psyclone_settings().distributed
    planner = Planner(module, binder, options, settings, distributed)
    read, plans, problems = [], [], list[Diagnostic]()
    for node in schedules:
        try:
            read.append(read_schedule(node))
            plans.append(planner.plan(read[-1], boundaries.get(schedule_name(node), Boundary())))
        except Refusal as refusal:
            problems += refusal.diagnostics
    if problems:
        raise Refusal(*problems)
    plan = ModulePlan(module, tuple(plans), settings)
    private = _files_with_private_imports(plans, sources)
    calls = (site.kern for schedule in read for site in schedule.sites)
    namesakes = (namesake_warning(kern, kernels.of(kern).location) for kern in calls)
    warnings = dict.fromkeys([*planner.warnings, *filter(None, namesakes), *private.values()])
    copies = {file.path: opened_copy(file) for file in private}
    if problems := [x for file in private if (x := first_unknown(sources, file))]:
        raise Refusal(*problems)
    translated = TranslatedModule(plan, None, shared_support, kernels.kinds.samples)
    if earlier:
        if earlier.sizes != translated.sizes:
            raise _conflict("fflags")
        translated = earlier.extended(plan)
    return PendingTranslation(read, translated, tuple(warnings), copies)


def module_wide_options(schedule: ScheduleNode) -> dict[str, object]:
    """The options that an earlier translation has fixed for the whole PSy module of `schedule`."""
    earlier = translated_with(schedule)
    if earlier is None:
        return {}
    settings = earlier.plan.settings
    return {
        **{name: value for name, value in vars(settings).items() if name in SPECS},
        "sync": "auto" if settings.managed else "device",
        "precision": "double" if settings.wp.bytes == 8 else "single",
    }


def module_options(options: Options, wp: Type, verify: bool) -> ModuleOptions:
    """The options and PSyclone's settings that hold for a whole generated module."""
    config = psyclone_settings()
    return ModuleOptions(
        wp=wp,
        fp_mode=options.fp_mode,
        managed=options.sync != "device",
        specialise=options.specialise,
        tune=options.tune,
        enable_profiling=options.enable_profiling,
        out_of_order=options.out_of_order,
        devices_per_node=config.devices_per_node,
        debug=config.debug,
        verify=verify,
        **{name: getattr(options, name) for name in SWEEP_SWITCHES},
    )


def _check_same(earlier: ModuleOptions, settings: ModuleOptions) -> None:
    for item in fields(ModuleOptions):
        if getattr(earlier, item.name) != getattr(settings, item.name):
            raise _conflict(_OPTION_OF.get(item.name, item.name))


def _conflict(option: str) -> OptionError:
    return OptionError(
        f"option '{option}' conflicts with its value for an earlier invoke; it holds for a whole "
        "PSy module, so give it the same value"
    )


def _files_with_private_imports(
    plans: list[InvokePlan], sources: Sources
) -> dict[SourceFile, Diagnostic]:
    """The files with private variables that kernels read, each with a note for the user."""
    found: dict[SourceFile, Diagnostic] = {}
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
            found.setdefault(
                file, Diagnostic(call.kernel.location, cause, remedy, "private-variable")
            )
    return found
