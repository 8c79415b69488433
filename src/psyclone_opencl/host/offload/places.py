"""Tells where calls can be put round a statement without changing what the program means."""

import re

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.placement import is_sealed
from psyclone_opencl.host.regions import directives_before, enclosing_region

#: The intrinsics that the calls round a statement use, and those that its kernel adds.
_NEEDED = """lbound ubound int logical allocated associated present abs max merge mod modulo"""
#: Directives that only share out or vectorise the statement that follows them.
_HARMLESS = re.compile(r"\s*(!(dir|gcc)\$|!\$omp\s*(&|parallel|do|simd|workshare)|!(?!\$)|$)", re.I)
#: Code that only OpenMP compiles, and directives of OpenACC and of OpenMP's devices.
_HIDDEN = re.compile(r"\s*!\$(\s|&|acc|omp\s*target)", re.I)


def has_room(step: Step) -> bool:
    """Whether a call can be put directly before a statement."""
    is_free = not (step.is_clause or enclosing_region(step) or _directives(step))
    return is_free and _is_open(step)


def has_room_round(step: Step) -> bool:
    """Whether an operation can stand for a statement, together with its directives."""
    if step.has_preprocessor_lines or not _is_open(step) or _hides_code(step):
        return False
    if step.rule == "Else_If_Stmt":
        return not enclosing_region(step) and not _directives(step) and _may_be_split(step)
    if not (enclosing_region(step) or _directives(step)):
        return not step.is_clause
    # The statement's text stays as it is only if it has no reduction of its own to replace.
    siblings = step.parent.body if step.parent else []
    is_alone = not any(enclosing_region(x) is step for x in siblings if x is not step)
    is_loop = step.is_loop and not step.is_while and not step.statement.label
    return is_loop and is_alone and all(map(_HARMLESS.match, _directives(step)))


def _directives(step: Step) -> list[str]:
    return directives_before(step.scope.file, step.statement)


def _is_open(step: Step) -> bool:
    if step.rule in ("Declaration", "Body") or is_sealed(step):
        return False
    return not any(map(step.scope.lookup, _NEEDED.split()))


def _may_be_split(clause: Step) -> bool:
    """An ELSE IF becomes an IF inside an ELSE, which takes over the END IF of the construct."""
    construct = clause.parent
    if construct is None or construct.node.item.name or construct.has_preprocessor_lines:
        return False
    return not (clause.statement.label or clause.scope.file.statement(construct.end).label)


def _hides_code(step: Step) -> bool:
    file = step.scope.file
    if "!$" not in file.text:
        return False
    *_, last = step.walk()
    end = file.statement(step.end) if step.end else last.statement
    return any(map(_HIDDEN.match, file.text.split("\n")[step.statement.first : end.last]))
