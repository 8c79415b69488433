"""Writes SUM, MAXVAL and the other reductions of sections of fields as kernels.

Rare results, such as the greatest of values that are all NaN, are left to the host, so that they
are the compiler's own.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.offload.arrays import ArrayCapture
from psyclone_opencl.host.offload.expressions import StaysOnHost, text_of, variable_of
from psyclone_opencl.host.references import is_field
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operation import Accumulation
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role
from psyclone_opencl.semantics.types import type_of
from psyclone_opencl.source.syntax import arguments, links

#: The names of each one's arguments, as far as they are understood.
_DUMMIES = {
    **dict.fromkeys(("sum", "product", "maxval", "minval", "maxloc", "minloc"), ("array", "mask")),
    **dict.fromkeys(("count", "any", "all"), ("mask",)),
    "norm2": ("x",),
    "field_checksum": ("field", "xstart", "xstop", "ystart", "ystop"),
}
_GIVE_UP = "call ocl_give_up()"


@dataclass
class ReductionCall:
    """A reduction, with its elements and its mask as expressions of the kernel."""

    name: str
    element: str
    mask: str | None
    #: The position of the point in the section along each axis, from 0.
    positions: list[str] = field(default_factory=list)
    #: Whether each point loops over further axes, which may be empty.
    has_levels: bool = False


def reduction_name(scope: Scope, node: Base) -> str | None:
    """The name of the reduction that a node calls, if it does."""
    chain = links(node)
    if not chain or len(chain) > 1 or not chain[0].bracketed or chain[0].name not in _DUMMIES:
        return None
    meanings = scope.meanings(chain[0].name)
    if chain[0].name == "field_checksum":
        return chain[0].name if [x.role for x in meanings] == [Role.LIBRARY] else None
    return None if meanings else chain[0].name


def captured(capture: ArrayCapture, name: str, node: Base) -> ReductionCall:
    dummies, listed = _DUMMIES[name], arguments(node.items[1])
    given = {key or "".join(dummies[n : n + 1]): value for n, (key, value) in enumerate(listed)}
    if not given.keys() <= set(dummies) or dummies[0] not in given:
        raise StaysOnHost(f"{name.upper()} is given DIM, KIND or BACK")
    array = _summed(capture.scope, given) if name == "field_checksum" else given[dummies[0]]
    mask = given.get("mask") if dummies[0] == "array" else None
    if mask is not None and type_of(capture.scope, mask).base == "integer":
        raise StaysOnHost(f"{name.upper()} is given DIM, KIND or BACK")
    capture.anchor_in(array, *([] if mask is None else [mask]))
    if name.endswith("loc") and capture.levels:
        raise StaysOnHost(f"{name.upper()} is given more than two axes")
    element = f"({capture.text(array)})"
    positions = [capture.position(axis) for axis in (0, 1) if name.endswith("loc")]
    condition = mask and capture.text(mask)
    return ReductionCall(name, element, condition, positions, bool(capture.levels))


def _summed(scope: Scope, given: dict[str, Base]) -> Base:
    """What field_checksum adds the absolute values of."""
    reference = variable_of(scope, given["field"])
    if reference and is_field(reference.type) and not reference.rank:
        owner = text_of(reference)
        ends = [f"{owner}%internal%{end}" for end in _DUMMIES["field_checksum"][1:]]
        return F.Data_Ref("{}%data({}:{}, {}:{})".format(owner, *ends))
    if len(given) > 1:
        raise StaysOnHost("field_checksum is given an array and its bounds")
    return given["field"]


def accumulation(call: ReductionCall, type: Type) -> tuple[list[str], Accumulation]:
    """The kernel's statements for elements of this type, and the host's before and after it."""
    body, host = _WRITERS[call.name](call, type)
    return ([f"if ({call.mask}) then", *body, "end if"] if call.mask else body), host


_Written = tuple[list[str], Accumulation]


def _folding(step: str, start: str, result: Type | None = None) -> Callable[..., _Written]:
    def write(call: ReductionCall, type: Type) -> _Written:
        total = result or type
        is_global = call.name == "field_checksum"
        finish = (*["call global_sum(ocl_total)"] * is_global, "{} = ocl_total")
        host = Accumulation(total, {"ocl_total": (total, start)}, finish, is_global=is_global)
        return [f"ocl_total = {step.format(call.element)}"], host

    return write


def _extreme(call: ReductionCall, type: Type) -> _Written:
    """With no element, gfortran gives the least number of the type, or the position (0, 0)."""
    is_most, is_position = call.name.startswith("max"), bool(call.positions)
    start = f"-huge(ocl_best){' - 1' * type.is_integer}" if is_most else "huge(ocl_best)"
    places = {f"ocl_at{axis}": place for axis, place in enumerate(call.positions, 1)}
    totals = {"ocl_best": (type, start), **dict.fromkeys(places, (Type.I32, "0"))}
    body = [
        f"ocl_element = {call.element}",
        f"if (ocl_element {'>' if is_most else '<'} ocl_best) then",
        "ocl_best = ocl_element",
        *(f"{name} = {place} + 1" for name, place in places.items()),
        "end if",
    ]
    # If no element beats the start, they are NaNs or as extreme as it, and the host must decide.
    is_in_doubt = f".not. ocl_best {'>' if is_most else '<'} {start}"
    if call.mask or call.has_levels:
        totals["ocl_seen"] = Type.I32, "0"
        body.append("ocl_seen = max(ocl_seen, 1)")
        is_in_doubt += " .and. ocl_seen > 0"
    result = "[ocl_at1, ocl_at2]" if is_position else "ocl_best"
    after = (f"if ({is_in_doubt}) {_GIVE_UP}", f"{{}} = {result}")
    return body, Accumulation(Type.I32 if is_position else type, totals, after, 2 * is_position)


def _norm(call: ReductionCall, type: Type) -> _Written:
    """Where the squares might overflow or underflow, the host's scaled sum is needed."""
    totals = {"ocl_total": (type, "0"), "ocl_best": (type, "0")}
    body = [
        f"ocl_element = {call.element}",
        "ocl_total = ocl_total + ocl_element * ocl_element",
        "ocl_best = max(ocl_best, abs(ocl_element))",
    ]
    is_tiny = "ocl_best > 0 .and. ocl_best < sqrt(tiny(ocl_best)) / epsilon(ocl_best)"
    unsafe = f"({is_tiny}) .or. .not. ocl_total <= huge(ocl_total)"
    return body, Accumulation(type, totals, (f"if ({unsafe}) {_GIVE_UP}", "{} = sqrt(ocl_total)"))


_WRITERS: dict[str, Callable[..., _Written]] = {
    "sum": _folding("ocl_total + {}", "0"),
    "product": _folding("ocl_total * {}", "1"),
    "field_checksum": _folding("ocl_total + abs({})", "0"),
    "count": _folding("ocl_total + merge(1, 0, {})", "0", Type.I32),
    "any": _folding("ocl_total .or. {}", ".false.", Type.BOOL),
    "all": _folding("ocl_total .and. {}", ".true.", Type.BOOL),
    "norm2": _norm,
    **dict.fromkeys(("maxval", "minval", "maxloc", "minloc"), _extreme),
}
