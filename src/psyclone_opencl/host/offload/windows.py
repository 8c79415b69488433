"""Writes a small section of a field inside a nest, such as `a%data(i-1:i+1, j)`, point by point."""

from itertools import product

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.offload.expressions import StaysOnHost, difference, linear
from psyclone_opencl.host.references import RANGES, Reference
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.types import constant
from psyclone_opencl.source.syntax import rule_of

_MOST_POINTS = 49


def window(scope: Scope, section: Reference) -> tuple[list[Reference], list[int]]:
    """Its elements in Fortran's order, and its shape."""
    last = section.parts[-1]
    axes = [_indices(scope, subscript) for subscript in last.subscripts]
    if len(axes) != 2 or not 0 < len(axes[0]) * len(axes[1]) <= _MOST_POINTS or last.rank == 0:
        raise StaysOnHost(f"it uses the array '{section}' inside its loops")
    points = [(i, j) for j, i in product(axes[1], axes[0])]
    shape = [len(x) for x, y in zip(axes, last.subscripts, strict=True) if rule_of(y) in RANGES]
    return list(map(section.element, points)), shape


def _indices(scope: Scope, subscript: Base) -> list[Base]:
    """None at all if their number is not a small constant."""
    if rule_of(subscript) not in RANGES:
        return [subscript]
    first, last, stride = (*subscript.items, None)[:3]
    step = 1 if stride is None else constant(scope, stride)
    if first is None or last is None or not step:
        return []
    span = difference(linear(scope, last), linear(scope, first))
    if span is None or abs(span) > _MOST_POINTS:
        return []
    distances = range(0, span + (1 if step > 0 else -1), step)
    return [F.Expr(f"({first}) + ({distance})") for distance in distances]
