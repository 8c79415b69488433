"""Replaces invokes by calls of the PSy layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from psyclone_opencl.host.invokes import Invoke
from psyclone_opencl.host.plan import HostPlan
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import links, spelling

#: The name under which a rewritten file knows go_wp, whatever else it calls that.
WORKING_KIND = "psy_layer_wp"


@dataclass(frozen=True)
class PsyCall:
    """The routine of the PSy layer that stands for an invoke, and its actual arguments."""

    invoke: Invoke
    module: str
    routine: str
    arguments: tuple[str, ...]


def psy_name(program: Program, file: SourceFile) -> str:
    """What PSyclone names a file's PSy module after."""
    return program.units(file)[0].name or "main"


def routine_name(invoke: Invoke, index: int) -> str:
    """What PSyclone calls the routine for the invoke at this place in its file."""
    only = f"_{invoke.kernels[0].name}" if len(invoke.kernels) == 1 else ""
    return f"invoke_{(invoke.label or f'{index}{only}').removeprefix('invoke_')}"


def psyclone_calls(program: Program, file: SourceFile, invokes: list[Invoke]) -> list[PsyCall]:
    """The calls that fit the PSy layer of PSyclone's own generator, which takes no literals."""
    calls, module = [], f"psy_{psy_name(program, file)}"
    for index, invoke in enumerate(invokes):
        nodes = (node for kernel in invoke.kernels for node in kernel.arguments if links(node))
        actuals = {str(node).lower(): spelling(node) for node in nodes}
        calls.append(PsyCall(invoke, module, routine_name(invoke, index), tuple(actuals.values())))
    return calls


def boundaries_of(calls: Sequence[PsyCall], plan: HostPlan) -> dict[str, Boundary]:
    """What each routine of a PSy layer must transfer itself."""
    planned = (call for call in calls if call.invoke.step in plan.boundaries)
    return {
        call.routine: replace(plan.boundaries[call.invoke.step], exchanges=plan.exchanges.how)
        for call in planned
    }


def write_calls(rewrite: Rewrite, calls: Sequence[PsyCall]) -> None:
    """Put each call in place of its invoke, with the USE statements that it needs."""
    for call in calls:
        step = call.invoke.step
        rewrite.use(step, call.module, call.routine)
        if any(WORKING_KIND in argument for argument in call.arguments):
            # Renaming it from kind_params_mod would hide go_wp from the user's own USE.
            rewrite.use(step, call.module, f"{WORKING_KIND} => go_wp")
        rewrite.replace(step, f"call {call.routine}({', '.join(call.arguments)})")
