"""Procedures that are so common that their calls are understood, and replaced, as a whole."""

import re

from psyclone_opencl.host.flow import body_of
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.syntax import word

_HALO_LOOP = re.compile(
    r"do(?P<n>\w+)=1,(?P<f>\w+)%num_halos(,1)?;"
    r"callcopy_field\((?P=f),(?P=f)%halo\((?P=n)\)%source,(?P=f)%halo\((?P=n)\)%dest\)"
)


def fills_halos(procedure: Scope) -> bool:
    """Whether all that a subroutine does is to copy each periodic halo of its one argument."""
    if procedure.result or len(procedure.dummies) != 1:
        return False
    if procedure.meanings("copy_field") != [library.export("field_mod", "copy_field")]:
        return False
    body = body_of(procedure)
    *steps, _ = (step for step in body.walk() if step.rule not in ("Body", "Declaration"))
    match = _HALO_LOOP.fullmatch(";".join(word(step.node) for step in steps))
    if not match or steps[1].parent is not steps[0] or body.has_preprocessor_lines:
        return False
    return match["f"] == procedure.dummies[0].name and match["n"] in procedure.symbols
