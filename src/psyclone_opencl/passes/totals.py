"""Lowers a kernel's reductions: what each total starts from, and how two parts are merged.

The kernel's own statements, such as `total = total + x`, accumulate within one part.
"""

from collections.abc import Callable, Iterator

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import Total

#: The place of totals that no point has set.
_NOWHERE = ir.Const(-1, Type.I64)


def totals_of(reduction: ir.Reduction) -> list[Total]:
    variables = [*reduction.variables, *filter(None, [reduction.place])]
    return [Total(variable.name, variable.type) for variable in variables]


def first_values(
    reduction: ir.Reduction, passed: Callable[[ir.Var], ir.Expr]
) -> Iterator[ir.Assign]:
    """A sum or product starts from nothing, and the host adds its own value at the end.

    Any other starts from the host's value in every part, since taking that twice changes nothing.
    """
    for variable in reduction.variables:
        neutral = {"+": -0.0 if variable.type.is_real else 0, "*": 1}.get(reduction.how)
        value = passed(variable) if neutral is None else ir.Const(neutral, variable.type)
        yield ir.Assign(Total(variable.name, variable.type), value)
    if reduction.place:
        yield ir.Assign(Total(reduction.place.name, Type.I64), _NOWHERE)


def merging(reduction: ir.Reduction) -> ir.Body:
    how, totals = reduction.how, totals_of(reduction)
    first = totals[0]
    if how in ("max", "min"):
        function = f"f{how}" if first.type.is_real else how
        return (ir.Assign(first, ir.Builtin(function, (first, _other(first)), first.type)),)
    if reduction.place is None:
        return (ir.Assign(first, ir.Binary(how, first, _other(first), first.type)),)
    taking = tuple(ir.Assign(total, _other(total)) for total in totals)
    return (ir.If((ir.Branch(_other_wins(how, first, totals[-1]), taking),)),)


def _other_wins(how: str, key: Total, place: Total) -> ir.Expr:
    """Of equal values, `>` keeps the first that Fortran meets, and `>=` the last."""
    wins_tie = _test(">" if "=" in how else "<", _other(place), place)
    if how == "=":
        return wins_tie
    ties = _test("&&", _test("==", _other(key), key), wins_tie)
    return _test("||", _test(how[0], _other(key), key), ties)


def _other(total: Total) -> Total:
    return Total(total.name, total.type, other=True)


def _test(op: str, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    return ir.Binary(op, left, right, Type.BOOL)
