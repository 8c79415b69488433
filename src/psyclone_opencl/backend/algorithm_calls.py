"""Replaces invokes by calls of the PSy layer."""

import hashlib
from dataclasses import dataclass

from psyclone_opencl.analysis.host.invokes import Invoke
from psyclone_opencl.backend.algorithm import Rewrite

#: The name under which a rewritten file knows go_wp, whatever else it calls that.
WORKING_KIND = "psy_layer_wp"


@dataclass(frozen=True)
class PsyCall:
    """The routine of the PSy layer that stands for an invoke, and its actual arguments."""

    invoke: Invoke
    module: str
    routine: str
    arguments: tuple[str, ...]


def shortened(name: str, limit: int) -> str:
    """`name` if it is short enough; otherwise its start, kept distinct by a digest."""
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return name if len(name) <= limit else f"{name[: limit - 7]}_{digest}"


def write_calls(rewrite: Rewrite, calls: list[PsyCall]) -> None:
    for call in calls:
        step = call.invoke.step
        rewrite.use(step, call.module, call.routine)
        if any(WORKING_KIND in argument for argument in call.arguments):
            rewrite.use(step, "kind_params_mod", f"{WORKING_KIND} => go_wp")
        rewrite.replace(step, f"call {call.routine}({', '.join(call.arguments)})")
