"""Recognises the ways in which the points of a kernel may all write one scalar argument.

    total = total + x                   a sum; likewise a product, MAX, MIN, .AND. and .OR.
    if (x > most) then                  an extreme, and values that go with it
      most = x; at_i = i
    end if
    if (x < 0) last = x                 what the last point assigns, if no point reads an earlier's

Any other use carries a value from point to point, which only a serial loop can do.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.assigned import read_before_assigned
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.walk import changed_by, spliced, walk, without_checks

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_STRICT = {">": "max", "<": "min"}
_EXTREMES = {"max": "max", "fmax": "max", "min": "min", "fmin": "min"}


def with_reductions(kernel: ir.Kernel, rows_first: bool = True) -> ir.Kernel:
    """The kernel with its `reductions`, or with a problem for each scalar that is not one.

    With `rows_first`, Fortran's inner loop is that over i.
    """
    scalars = {x.name: ir.Var(x.name, x.type) for x in kernel.dummies if not x.is_array}
    changed = {name for node in walk(kernel.body) if (name := changed_by(node)) in scalars}
    if not changed:
        return kernel
    finder = _Finder(replace(kernel, body=without_checks(kernel.body)), changed)
    found: list[ir.Reduction] = []
    problems = list(kernel.problems)
    for variable in (scalars[name] for name in scalars if name in changed):
        if reduction := finder.folded(variable) or finder.extreme(variable):
            found.append(reduction)
    for dummy in (x for x in kernel.dummies if x.name in changed):
        if not any(scalars[dummy.name] in reduction.variables for reduction in found):
            if reduction := finder.last(scalars[dummy.name]):
                found.append(reduction)
            else:
                problems.append(_carried(kernel, dummy))
    body = _noting_places(kernel, found, rows_first)
    return replace(kernel, body=body, reductions=tuple(found), problems=tuple(problems))


class _Finder:
    def __init__(self, kernel: ir.Kernel, changed: set[str]) -> None:
        self._kernel = kernel
        self._body = kernel.body
        self._changed = changed
        self._nodes = list(walk(kernel.body))
        self._mentions = Counter(x.name for x in self._nodes if isinstance(x, ir.Var | ir.Address))

    def _assignments(self, variable: ir.Var) -> list[ir.Assign]:
        return [x for x in self._nodes if isinstance(x, ir.Assign) and x.target == variable]

    def folded(self, variable: ir.Var) -> ir.Reduction | None:
        """Every mention is in an assignment that combines it with something else, in one way."""
        assignments = self._assignments(variable)
        ways = {_combination(item.value, variable) for item in assignments}
        if len(ways) != 1 or self._mentions[variable.name] != 2 * len(assignments):
            return None
        return ir.Reduction(how, (variable,)) if (how := ways.pop()) else None

    def extreme(self, key: ir.Var) -> ir.Reduction | None:
        """It is mentioned only in one `if (x > key) key = x`, which alone sets the followers."""
        if self._mentions[key.name] != 2:
            return None
        for node in self._nodes:
            match node:
                case ir.If((ir.Branch(condition, body),), ()) if test := _test(condition, key):
                    how, value = test
                    assignments = [x for x in body if isinstance(x, ir.Assign)]
                    targets = [x.target for x in assignments if isinstance(x.target, ir.Var)]
                    followers = [x for x in targets if x != key]
                    if (
                        len(targets) == len(body)
                        and any(x.target == key and _bare(x.value) == value for x in assignments)
                        and all(x.name in self._changed for x in followers)
                        and all(self._mentions[x.name] == 1 for x in followers)
                    ):
                        if how in _STRICT and not followers and self._ties_are_alike(value):
                            return ir.Reduction(_STRICT[how], (key,))
                        return ir.Reduction(how, (key, *followers), _place_of(key))
        return None

    def _ties_are_alike(self, value: ir.Expr) -> bool:
        """Whether equal values have the same bits, so that it cannot matter which came first."""
        return value.type.is_integer or self._has_no_sign(value, set())

    def _has_no_sign(self, value: ir.Expr, followed: set[str]) -> bool:
        """Whether a real is sure to be neither negative nor -0.0."""
        parts: Sequence[ir.Expr] = ()
        match _bare(value):
            case ir.Builtin("fabs" | "square"):
                return True
            case ir.Const(number):
                return math.copysign(1, number) > 0
            case ir.Binary("*", ir.Var() as left, right) if left == right:
                return True
            case ir.Binary("+" | "*" | "/", left, right):
                parts = (left, right)
            case ir.Builtin("sqrt" | "fmax" | "fmin", args):
                parts = args
            case ir.Var(name) if name not in followed and self._is_plain_local(name):
                parts = [item.value for item in self._assignments(ir.Var(name, value.type))]
                followed = followed | {name}
        return bool(parts) and all(self._has_no_sign(part, followed) for part in parts)

    def _is_plain_local(self, name: str) -> bool:
        """Whether it is the kernel's own, and only assignments change it."""
        changes = (node for node in self._nodes if changed_by(node) == name)
        is_local = any(item.name == name for item in self._kernel.locals)
        return is_local and all(isinstance(node, ir.Assign) for node in changes)

    def last(self, variable: ir.Var) -> ir.Reduction | None:
        is_only_assigned = not any(
            changed_by(node) == variable.name and not isinstance(node, ir.Assign)
            for node in self._nodes
        )
        body, functions = self._kernel.body, self._kernel.functions
        if is_only_assigned and not read_before_assigned(body, functions, {variable.name}):
            return ir.Reduction("=", (variable,), _place_of(variable))
        return None


def _bare(node: ir.Expr) -> ir.Expr:
    return _bare(node.operand) if isinstance(node, ir.Paren) else node


def _combination(value: ir.Expr, variable: ir.Var) -> str | None:
    """The one operation, repeated or not, that leads from `value` down to `variable`."""
    how, _ = _operation(value)
    return how if how and variable in _operands(value, how) else None


def _operation(node: ir.Expr) -> tuple[str | None, tuple[ir.Expr, ...]]:
    """What a node does, and the operands that it does that to. `a - b` adds only `a`."""
    match _bare(node):
        case ir.Binary("+" | "*" | "&&" | "||" as op, left, right):
            return op, (left, right)
        case ir.Binary("-", left, _):
            return "+", (left,)
        case ir.Builtin(name, args) if name in _EXTREMES:
            return _EXTREMES[name], args
    return None, ()


def _operands(node: ir.Expr, how: str) -> Iterator[ir.Expr]:
    own, operands = _operation(node)
    if own == how:
        yield from (leaf for operand in operands for leaf in _operands(operand, how))
    else:
        yield _bare(node)


def _test(condition: ir.Expr, key: ir.Var) -> tuple[str, ir.Expr] | None:
    """For `x > key`, alone or as one of several conditions that must all hold: ">" and x."""
    for part in _operands(condition, "&&"):
        match part:
            case ir.Binary(op, left, right) if op in _MIRRORED and key in (left, right):
                return (op, _bare(left)) if right == key else (_MIRRORED[op], _bare(right))
    return None


def _place_of(variable: ir.Var) -> ir.Var:
    """No name of a kernel's own ends like this."""
    return ir.Var(f"{variable.name}place", Type.I64)


def _noting_places(kernel: ir.Kernel, found: list[ir.Reduction], rows_first: bool) -> ir.Body:
    places: dict[ir.Expr, ir.Var] = {x.variables[0]: x.place for x in found if x.place}
    inner, outer = (ir.Cast(ir.Var(name, Type.I32), Type.I64) for name in (kernel.i, kernel.j))
    if not rows_first:
        inner, outer = outer, inner
    row = ir.Binary("*", outer, ir.Const(2**31, Type.I64), Type.I64)
    place = ir.Binary("+", row, inner, Type.I64)

    def noting(node: ir.Stmt) -> list[ir.Stmt]:
        if (
            isinstance(node, ir.Assign)
            and isinstance(node.target, ir.Var)
            and node.target in places
        ):
            return [node, ir.Assign(places[node.target], place)]
        return [node]

    return spliced(kernel.body, noting) if places else kernel.body


def _carried(kernel: ir.Kernel, dummy: ir.Dummy) -> Diagnostic:
    cause = (
        f"kernel '{kernel.name}': it writes the scalar argument '{dummy.source_name}', which all "
        "points share, and what one point does with it depends on the points before"
    )
    remedy = "only add to it, or take its maximum or minimum; or copy it to a local variable"
    return Diagnostic(kernel.location, cause, remedy)
