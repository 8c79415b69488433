"""Nests that only look for a point at which to do something that a kernel cannot.

    do j = 2, ny
      do i = 2, nx
        if (abs(a%data(i,j)) > limit) error stop 'blown up'
      end do
    end do

The kernel only finds out whether any point takes such a branch. If one does, the host runs the
whole nest. So the rest of the nest must change nothing.
"""

from collections.abc import Collection, Sequence

from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload.loops import jump_target
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operation import Accumulation
from psyclone_opencl.semantics.symbols import Role
from psyclone_opencl.source.syntax import word

FOUND = "ocl_found = .true.\nreturn"
SEARCH = Accumulation(
    Type.BOOL, {"ocl_found": (Type.BOOL, ".false.")}, ("if (ocl_found) call ocl_give_up()",)
)
_OF_THE_HOST = ("Print_Stmt", "Write_Stmt", "Stop_Stmt", "Error_Stop_Stmt", "Return_Stmt")


def host_branches(steps: Sequence[Step], inner_loop: Step) -> list[list[Step]]:
    """The statements of each branch of a nest that holds what only the host can do."""
    found = {}
    for step in (x for x in steps if _needs_host(x, steps, inner_loop)):
        member = next(
            (x for x in (step, *step.outwards()) if x.parent and x.parent.is_branch), step
        )
        if member.parent in steps and member.parent and member.parent.is_branch:
            branch = _branch_of(member, member.parent.body)
            found[branch[0]] = branch
    nested = {
        x for branch in found.values() for step in branch for x in step.walk() if x is not step
    }
    return [branch for first, branch in found.items() if first not in nested]


def _needs_host(step: Step, steps: Collection[Step], inner_loop: Step) -> bool:
    if step.rule in ("Exit_Stmt", "Cycle_Stmt"):
        target = jump_target(step)
        return target not in steps and (target is not inner_loop or step.rule == "Exit_Stmt")
    if step.rule == "Call_Stmt":
        called = step.scope.lookup(word(step.node.items[0]))
        return bool(called and called.role is Role.LIBRARY) or _ends_or_prints(step)
    return step.rule in _OF_THE_HOST


def _ends_or_prints(call: Step) -> bool:
    called = call.scope.lookup(word(call.node.items[0]))
    if called is None or called.role is not Role.PROCEDURE:
        return False
    return any(x.rule in _OF_THE_HOST[:-1] for x in body_of(called.procedure).walk())


def _branch_of(member: Step, body: Sequence[Step]) -> list[Step]:
    start = max((x.index + 1 for x in body[: member.index] if x.is_clause), default=0)
    end = next((x.index for x in body[member.index :] if x.is_clause), len(body))
    return list(body[start:end])
