"""Reads the headers of DO, DO CONCURRENT and FORALL, and finds the loops that are nests."""

from dataclasses import dataclass, replace

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.source.syntax import descendants, items, rule_of, word

DO_LOOPS = ("Block_Nonlabel_Do_Construct", "Block_Label_Do_Construct")
_LOOPS = (*DO_LOOPS, "Action_Term_Do_Construct", "Forall_Construct", "Forall_Stmt")


@dataclass(frozen=True)
class LoopIndex:
    name: Base
    first: Base
    last: Base
    step: Base | None
    #: The variable of a DO loop has a value after the loop; that of FORALL is its own.
    outlives: bool


def is_nest(step: Step) -> bool:
    """Whether a statement opens two loops or more, or opens one and holds another.

    FORALL reads everything first, which a point's own loop over a third index would not do.
    """
    count = len(loop_header(step)[0])
    if count > 2:
        return step.rule in DO_LOOPS
    return count == 2 or (count == 1 and inner_loop(step) is not None)


def members(loop: Step) -> list[Step]:
    """What a loop holds, without a CONTINUE that closes it."""
    is_closed = bool(loop.body) and loop.body[-1].rule == "Continue_Stmt"
    return loop.body[:-1] if is_closed else loop.body


def inner_loop(outer: Step) -> Step | None:
    """The loop in another's body that only assignments follow.

    If the two share a label, the parser gives the inner one no body.
    """
    body = members(outer)
    for place, step in enumerate(body):
        if step.rule == "Label_Do_Stmt":
            body = [*body[:place], replace(step, rule=outer.rule, body=body[place + 1 :])]
            break
    last = next((step for step in reversed(body) if step.rule != "Assignment_Stmt"), None)
    return last if last and len(loop_header(last)[0]) == 1 else None


def loop_header(step: Step) -> tuple[list[LoopIndex], Base | None]:
    """The indices of a loop, the outermost first, and its mask."""
    if step.rule not in _LOOPS:
        return [], None
    header = next((x for x in descendants(step.node) if isinstance(x, F.Forall_Header)), None)
    if header is not None:
        triplets = reversed(items(header.items[0]))
        return [
            LoopIndex(x.items[0], x.items[1], x.items[2], x.items[3], False) for x in triplets
        ], header.items[1]
    control = step.node.items[-1]
    if control is None or not control.items[1]:
        return [], None
    name, limits = control.items[1]
    first, last, stride = (*limits, None)[:3]
    return [LoopIndex(name, first, last, stride, outlives=True)], None


def whole_node(step: Step) -> Base:
    """A statement, or all of the construct that it opens."""
    return step.node if rule_of(step.node) == step.rule else step.node.parent


def jump_target(jump: Step) -> Step:
    """The construct that an EXIT or CYCLE names, or else the innermost loop."""
    name = jump.node.items[1] and word(jump.node.items[1])
    around = jump.outwards()
    return next(x for x in around if not x.parent or (_name_of(x) == name if name else x.is_loop))


def _name_of(step: Step) -> str | None:
    name = getattr(getattr(step.node, "item", None), "name", None)
    return name and name.lower()
