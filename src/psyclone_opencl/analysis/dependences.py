"""Which kernel calls may share one sweep over the points."""

from collections.abc import Sequence

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.operands import HERE, Access, Array, Field
from psyclone_opencl.ir.plan import KernelCall, Near


def is_own_point_check(node: ir.Stmt, call: KernelCall) -> bool:
    """Whether it checks only that a field or grid array has the point (i, j)."""
    match node:
        case ir.Check(_, ir.Binary("-", ir.Var(index), ir.Const(1)), ir.Extent(_, dim)):
            return index == (call.kernel.i, call.kernel.j)[dim - 1]
    return False


def copied(call: KernelCall) -> tuple[Field, Field] | None:
    """The destination and source, if all that the call does is to copy one field to another."""
    match [node for node in call.kernel.body if not is_own_point_check(node, call)]:
        case (ir.Assign(Near(target, (0, 0)), Near(source, (0, 0))),):
            to, origin = call.arguments[target], call.arguments[source]
            regular = all(access.pointwise for access in call.accesses.values())
            if regular and isinstance(to, Field) and isinstance(origin, Field) and to != origin:
                return to, origin
    return None


def forwarded(calls: Sequence[KernelCall]) -> dict[Array, KernelCall]:
    """Each field that a call copies into and a later call reads the neighbours of, with that copy.

    The calls can share a launch only because passes/forward_copies.py reads the source instead.
    """
    return {
        array: users[0][0]
        for array, users in _users(calls).items()
        if _can_forward(array, users, calls) and not all(x.pointwise for _, x in users)
    }


def obstacle(calls: Sequence[KernelCall]) -> str | None:
    """Why doing these calls point by point may differ from doing them one after the other."""
    for array, users in _users(calls).items():
        writers = [call for call, access in users if access.written]
        for call, access in users:
            others = [writer for writer in writers if writer is not call]
            if access.repitched and writers and len(users) > 1:
                return f"{call.name} declares its own shape for {array.name}"
            if others and not access.pointwise and not _can_forward(array, users, calls):
                verb = "has written" if others[0].number < call.number else "overwrites"
                return (
                    f"{call.name} reads neighbours of {array.name}, which {others[0].name} {verb}"
                )
    return None


def reads_before_its_test(call: KernelCall) -> bool:
    """Whether it reads neighbours of a written field even at points that it does not write.

    Those reads would race with the writes, unless the launch has nothing else to do there.
    """
    written = {dummy for dummy, access in call.footprint.items() if access.written}
    return any(read.offset != HERE and read.dummy in written for read in call.certain_reads)


def _users(calls: Sequence[KernelCall]) -> dict[Array, list[tuple[KernelCall, Access]]]:
    users: dict[Array, list[tuple[KernelCall, Access]]] = {}
    for call in calls:
        for array, access in call.accesses.items():
            users.setdefault(array, []).append((call, access))
    return users


def _can_forward(
    array: Array, users: list[tuple[KernelCall, Access]], calls: Sequence[KernelCall]
) -> bool:
    """A copy writes the array before anything reads it, and its source stays as it is."""
    (first, _), *later = users
    pair = copied(first)
    if pair is None or pair[0] != array:
        return False
    if any(access.written or access.irregular for _, access in later):
        return False
    return not any(call.accesses.get(pair[1], Access()).written for call in calls)
