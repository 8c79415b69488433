"""The list of passes, which takes an invoke's plan from one launch for each call to final code."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.plan import CallGroup, InvokePlan, ModuleOptions, Steps
from psyclone_opencl.options import Options
from psyclone_opencl.passes.alternate import alternate
from psyclone_opencl.passes.checks import lower_checks
from psyclone_opencl.passes.clean_halos import drop_clean_exchanges
from psyclone_opencl.passes.compact import compact
from psyclone_opencl.passes.contract import contract
from psyclone_opencl.passes.forward_copies import forward_copies
from psyclone_opencl.passes.fuse import fuse, keep_apart
from psyclone_opencl.passes.hoist import hoist
from psyclone_opencl.passes.lower import lower
from psyclone_opencl.passes.mirror import mirror
from psyclone_opencl.passes.overlap import overlap
from psyclone_opencl.passes.pack import pack_scalars
from psyclone_opencl.passes.parts import add_parts
from psyclone_opencl.passes.probe import add_probes
from psyclone_opencl.passes.reciprocals import use_reciprocals
from psyclone_opencl.passes.registers import keep_in_registers
from psyclone_opencl.passes.rounding import require_rounding
from psyclone_opencl.passes.specialise import specialise
from psyclone_opencl.passes.sum_order import keep_sum_order
from psyclone_opencl.passes.tabulate import tabulate, use_tables
from psyclone_opencl.passes.traps import lower_traps
from psyclone_opencl.passes.unalias import assume_distinct
from psyclone_opencl.passes.widen import widen


@dataclass(frozen=True)
class Pass:
    name: str
    run: Callable[[Steps], Steps]
    wanted: bool = True
    #: The paths of the invoke that it runs on.
    paths: tuple[str, ...] = ("optimised",)


_BOTH = ("general", "optimised")


def passes(options: Options, module: ModuleOptions) -> list[Pass]:
    inexact = module.fp_mode != "strict"
    may_defer = options.fuse and options.specialise and module.managed and not module.verify
    before: list[Callable[[Launch], Launch]] = [
        *[use_tables] * inexact,
        hoist,
        *[use_reciprocals] * inexact,
    ]
    after = [*[contract] * inexact, *[keep_sum_order] * (module.fp_mode != "fast")]
    return [
        Pass("assume distinct fields", assume_distinct),
        Pass("drop clean exchanges", drop_clean_exchanges),
        Pass(
            "drop clean exchanges",
            lambda steps: drop_clean_exchanges(steps, distinct=False),
            module.distributed,
            ("general",),
        ),
        Pass("fuse", lambda steps: fuse(steps, module.wp, options.compact), options.fuse),
        Pass("keep calls apart", keep_apart, not options.fuse),
        Pass("widen", widen, module.distributed and options.fuse and not module.verify),
        Pass("overlap exchanges", overlap, options.overlap and not module.debug, _BOTH),
        Pass("lower", lower, paths=_BOTH),
        Pass("probe", add_probes, paths=_BOTH),
        Pass("mirror", _each(mirror), module.verify, ("general",)),
        Pass("compact", _each(compact), options.compact),
        Pass("alternate", alternate, options.fuse),
        Pass("specialise", _each(specialise), options.specialise),
        Pass("forward copies", _each(forward_copies), options.fuse),
        Pass("tabulate", _each(tabulate), options.specialise and inexact),
        Pass("hoist", _each(hoist)),
        Pass("reciprocals", _each(use_reciprocals), options.specialise and inexact),
        Pass("traps", _each(lower_traps), paths=_BOTH),
        Pass("checks", _each(lower_checks), paths=_BOTH),
        Pass("registers", _each(keep_in_registers)),
        Pass("contract", _each(contract), inexact, _BOTH),
        Pass("sum order", _each(keep_sum_order), module.fp_mode != "fast", _BOTH),
        Pass("rounding", _each(require_rounding), not inexact, _BOTH),
        Pass("pack scalars", _each(pack_scalars), paths=_BOTH),
        Pass("parts", lambda steps: add_parts(steps, before, after), options.sweeps and may_defer),
    ]


def run_passes(plan: InvokePlan, options: Options, module: ModuleOptions) -> InvokePlan:
    """Add the optimised path, and lower both. The general one is for when assumptions fail."""
    history = [("as written", plan)]
    # DEBUG_MODE names the kernel at fault, so each must be a launch of its own.
    is_wanted = (options.fuse or options.compact or options.specialise) and not module.debug
    if is_wanted and any(plan.calls()):
        plan = replace(plan, optimised=plan.general)
    for item in passes(options, module):
        paths = [path for path in item.paths if item.wanted and getattr(plan, path)]
        for path in paths:
            steps = item.run(getattr(plan, path))
            plan = (
                replace(plan, general=steps)
                if path == "general"
                else replace(plan, optimised=steps)
            )
        history += [(item.name, plan)] * bool(paths)
    return replace(plan, history=tuple(history))


def _each(change: Callable[[Launch], Launch]) -> Callable[[Steps], Steps]:
    """A pass that looks at one launch at a time."""
    return lambda steps: tuple(
        replace(step, lowered=change(step.launch)) if isinstance(step, CallGroup) else step
        for step in steps
    )
