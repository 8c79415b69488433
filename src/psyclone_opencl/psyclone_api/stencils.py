"""How far the metadata of a kernel says that it reads."""

from psyclone.gocean1p0 import GOKern

_STEPS = (-1, 0, 1)


def stencil_depths(kern: GOKern) -> list[int]:
    """The depth of each argument's GO_STENCIL, or 0 where it has none."""
    return [
        max(argument.stencil.depth(i, j) for i in _STEPS for j in _STEPS if i or j)
        if argument.argument_type == "field" and argument.stencil.has_stencil
        else 0
        for argument in kern.arguments.args
    ]
