"""Makes the program's own halo exchanges meet those of its invokes.

In plain PSyclone both are `halo_exchange`, so one rank may call that while another is in an
invoke. Our invokes send other messages than the library does. So every such call is replaced by
one that sends ours; if one cannot be, the invokes must use the library's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from psyclone_opencl.backend.support import support_name
from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.ir.boundary import Exchanges

_JUMPS = ("Return_Stmt", "Cycle_Stmt", "Exit_Stmt")


@dataclass(frozen=True)
class OwnExchanges:
    how: Exchanges = Exchanges.APART
    #: The arguments of the call that replaces each.
    replaced: dict[Step, tuple[str, ...]] = field(default_factory=dict)
    warnings: tuple[Diagnostic, ...] = ()

    def write(self, rewrite: Rewrite, psy_module: str) -> None:
        for step, arguments in self.replaced.items():
            if step.scope.file is rewrite.file:
                rewrite.use(step, support_name(psy_module, "halos"), "ocl_halo_exchange")
                rewrite.replace(step, f"call ocl_halo_exchange({', '.join(arguments)})")


def own_exchanges(program: HostProgram, may_edit: Callable[[Step], bool]) -> OwnExchanges:
    found = {step: x.exchange for step, x in program.facts.items() if x.exchange is not None}
    kept = [step for step, arguments in found.items() if not (arguments and may_edit(step))]
    if not kept:
        return OwnExchanges(Exchanges.BY_US, found) if found else OwnExchanges()
    if not _any_invoke_may_be_skipped(program):
        return OwnExchanges()
    cause = (
        "this halo exchange cannot be rewritten, and another rank may meet it in an invoke; "
        "so invokes exchange one field at a time, through the library"
    )
    remedy = "use the field's own halo_exchange, in a file that has an invoke"
    return OwnExchanges(Exchanges.BY_LIBRARY, {}, (Diagnostic(kept[0].location, cause, remedy),))


def _any_invoke_may_be_skipped(program: HostProgram) -> bool:
    """If every rank runs every invoke, an exchange outside them can only meet its like."""
    invokes = Event(program, lambda step: step.is_invoke)
    for unit in filter(invokes.in_unit, program.units):
        *steps, _ = body_of(unit).walk()  # The last is the return at its end.
        for step in steps:
            is_jump = step.rule in _JUMPS or step.is_jump_target
            if is_jump or (step.is_branch and invokes.within(step)):
                return True
    return False
