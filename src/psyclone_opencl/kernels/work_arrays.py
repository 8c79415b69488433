"""Decides where a kernel's local arrays live: in private memory, or in device memory.

An array whose size the host must work out before the launch goes to device memory. So do the
largest of the others, if together they are too large for private memory. All those of one type
lie side by side in one `WorkArray`.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import reduce

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.ir.walk import rewrite, spliced, walk
from psyclone_opencl.kernels import build, problems, sizes
from psyclone_opencl.kernels.problems import OverLimit
from psyclone_opencl.kernels.shared import SharedState
from psyclone_opencl.kernels.unit import UNROLLED, Unit, referenced

#: What is kept in private memory, in bytes, once some arrays have to leave it.
_KEPT = problems.PRIVATE_BYTES // 8


def place(
    unit: Unit,
    uniform: Collection[str],
    shared: SharedState,
    functions: Iterable[ir.Function],
) -> tuple[ir.WorkArray, ...]:
    """Give each array in the unit's code its length, or its part of a work array."""
    lengths = _varying_lengths(unit, uniform, shared)
    names = referenced(unit.code)
    private = [item for name, item in unit.locals.items() if name in names and name not in lengths]
    in_functions = [item for function in functions for item in function.locals]
    total = sum(map(_bytes, (*private, *in_functions)))
    if total > problems.PRIVATE_BYTES and unit.is_own_launch:
        passed = {node.name for node in walk(unit.code) if isinstance(node, ir.Address)}
        for item in sorted(private, key=_bytes, reverse=True):
            if total > _KEPT and item.name not in passed and _bytes(item):
                lengths[item.name] = build.const(item.length or 0)
                total -= _bytes(item)
    if total > problems.PRIVATE_BYTES:
        left = (item for item in (*private, *in_functions) if item.name not in lengths)
        raise OverLimit(
            f"its local arrays, such as '{max(left, key=_bytes).name.rstrip('_')}', need {total} "
            f"bytes of private memory for each point; the limit is {problems.PRIVATE_BYTES}",
            "make them smaller, or gather them into a few large arrays",
        )
    return _moved(unit, lengths)


def _bytes(item: ir.Local) -> int:
    """Small arrays do not count, because compilers turn them into scalars."""
    return item.length * item.type.bytes if item.length and item.length > UNROLLED else 0


def _varying_lengths(unit: Unit, uniform: Collection[str], shared: SharedState) -> dict[str, Expr]:
    """Those that no constant bounds. The other arrays of run-time size get their length."""
    if not unit.reserved:
        return {}
    bounds = sizes.largest(tuple(unit.code), unit.reserved, uniform, shared)

    def without_reservations(node: ir.Stmt) -> list[ir.Stmt]:
        is_one = isinstance(node, ir.Assign) and getattr(node.target, "name", "") in bounds
        return [] if is_one else [node]

    unit.code = list(spliced(tuple(unit.code), without_reservations))
    lengths: dict[str, Expr] = {}
    for name in (name for name in referenced(unit.code) if name in unit.sized):
        factors: list[Expr] = []
        for factor in unit.sized[name]:
            if isinstance(factor, ir.Var):
                bound = bounds.get(factor.name, build.ZERO)
                if bound is None or not (unit.is_own_launch or isinstance(bound, ir.Const)):
                    unit.add(unit.reserved[factor.name])
                    bound = build.ONE
                factor = bound
            factors.append(factor)
        type, most = unit.locals[name].type, [sizes.ceiling(factor) for factor in factors]
        constants = [factor for factor in most if isinstance(factor, ir.Const)]
        size = math.prod(factor.value for factor in constants) * type.bytes
        if most == factors or (constants == most and size <= problems.PASSED_BYTES):
            length = unit.checked_length(name.rstrip("_"), type, constants)
            unit.locals[name] = replace(unit.locals[name], length=length)
        else:
            lengths[name] = reduce(build.multiply, factors)
    return lengths


def _moved(unit: Unit, lengths: dict[str, Expr]) -> tuple[ir.WorkArray, ...]:
    work: dict[Type, ir.WorkArray] = {}
    places: dict[str, tuple[str, Expr]] = {}
    with unit.capture() as starts:
        for name, length in lengths.items():
            type = unit.locals[name].type
            if type not in work:
                work[type] = ir.WorkArray(unit.name(f"work_{type.value}"), type, build.ZERO)
            array = work[type]
            start = array.length
            if not isinstance(start, ir.Const):
                start = unit.copy(start, f"{name}start")
            places[name] = array.name, start
            work[type] = replace(array, length=build.add(array.length, length))

    def moved(node: ir.Node) -> ir.Node:
        if not (isinstance(node, ir.Element) and node.array in places):
            return node
        array, start = places[node.array]
        return ir.Element(array, build.add(start, node.offset), node.type)

    if places:
        unit.code = [*starts, *rewrite(tuple(unit.code), moved)]
    return tuple(work.values())
