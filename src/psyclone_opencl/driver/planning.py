"""From a schedule to the plan of its invoke."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from psyclone_opencl.analysis.dependences import forwarded, obstacle
from psyclone_opencl.backend.text import place
from psyclone_opencl.driver import halos
from psyclone_opencl.driver.binding import Binder, Bound, on_host
from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.ir.boundary import ALWAYS, Boundary
from psyclone_opencl.ir.plan import CallGroup, Exchange, InvokePlan, KernelCall, ModuleOptions, Step
from psyclone_opencl.options import Options
from psyclone_opencl.passes.pipeline import run_passes
from psyclone_opencl.psyclone_api.schedule import Schedule


@dataclass
class Planner:
    module: str
    binder: Binder
    options: Options
    settings: ModuleOptions
    distributed: bool
    warnings: list[Diagnostic] = field(default_factory=list)

    def plan(self, schedule: Schedule, boundary: Boundary) -> InvokePlan:
        """Raise Refusal with all the problems of the invoke."""
        name, options = schedule.name, self.options
        bound = [
            self.binder.bind(site, number, f"{self.module} {name}")
            for number, site in enumerate(schedule.sites, 1)
        ]
        if problems := [*self._problems(bound), *_unsafe_nests(schedule, bound)]:
            raise Refusal(*problems)
        column_reads = _column_reads(bound) if self.distributed else ()
        _keep_written_columns(bound)
        steps: list[Step] = []
        anywhere: list[Diagnostic] = []
        deep: list[halos.DeepRead] = []
        for site, item in zip(schedule.sites, bound, strict=True):
            if self.distributed:
                anywhere += halos.unbounded(item.call) if item.call else ()
                deep += halos.deep_reads(site, item.call)
                if fields := halos.needed_halos(site, item.call):
                    steps.append(Exchange(tuple(fields), required=site.exchanges))
            if item.call and options.fp_mode == "strict":
                item.problems += _inexact_reductions(item.call)
            on_device = item.call if not item.problems else None
            steps.append(CallGroup((on_device,)) if on_device else item.fortran)
            self.warnings += on_host(item) or item.warnings
        self.warnings += anywhere
        plan = InvokePlan(
            name,
            tuple(schedule.fields.values()),
            tuple(steps),
            boundary={"always": ALWAYS, "device": Boundary()}.get(options.sync, boundary),
            end_barrier=options.sync == "device"
            if options.end_barrier is None
            else options.end_barrier,
            one_rank_only=_stop_message(anywhere[0]) if anywhere else "",
            deep_reads=tuple(dict.fromkeys(deep)),
            column_reads=column_reads,
        )
        if plan.boundary.everything or plan.boundary.names_buffers:
            options = replace(options, sweeps=False)
        return run_passes(plan, options, replace(self.settings, distributed=self.distributed))

    def _problems(self, bound: list[Bound]) -> list[Diagnostic]:
        problems = []
        if self.options.on_unsupported == "error":
            problems += [
                Diagnostic(x.location, x.cause, f"{x.remedy}; or set on_unsupported=host")
                for item in bound
                for x in item.problems
            ]
        return problems


def _column_reads(bound: list[Bound]) -> tuple[tuple[str, str], ...]:
    """Whether kernels write these arrays is known only when the program runs."""
    found = (
        (array.name, f"{place(use.neighbour)}: kernel {item.call.name}")
        for item in bound
        if item.call
        for array, use in item.call.columns.items()
        if use.neighbour
    )
    return tuple(dict.fromkeys(found))


def _keep_written_columns(bound: list[Bound]) -> None:
    """An array that the invoke only reads is a table like any other."""
    written = {array for item in bound if item.call for array in item.call.written_columns}
    for item in bound:
        if item.call:
            kept = {x: use for x, use in item.call.columns.items() if x in written}
            item.call = replace(item.call, columns=kept)


def _inexact_reductions(call: KernelCall) -> list[Diagnostic]:
    """Such a kernel runs on the host, whatever on_unsupported says."""
    cause = f"kernel '{call.name}': a device adds its points in another order than Fortran does"
    remedy = "use fp_mode=contract if the last bits of the sum may differ"
    is_inexact = any(reduction.depends_on_order for reduction in call.kernel.reductions)
    return [Diagnostic(call.kernel.location, cause, remedy)] * is_inexact


def _stop_message(item: Diagnostic) -> str:
    where = item.location
    place = f"{where.path.rpartition('/')[2]}:{where.line}: " if where else ""
    return f"{place}{item.cause.partition(', so')[0]}; run on one rank"


def _unsafe_nests(schedule: Schedule, bound: list[Bound]) -> list[Diagnostic]:
    """Loops that a script has fused are run apart, which must not change their meaning."""
    problems = []
    for _, nest in groupby(zip(schedule.sites, bound, strict=True), lambda pair: pair[0].nest):
        calls = [item.call for _, item in nest if item.call]
        reason = obstacle(calls) or ("a copy's neighbours are read" if forwarded(calls) else None)
        if reason:
            cause = f"the fused loops of '{schedule.name}' depend on their order: {reason}"
            remedy = "do not fuse the loops in the script; that is done here where it is safe"
            problems.append(Diagnostic(calls[0].kernel.location, cause, remedy))
    return problems
