"""Scalars that every point writes become totals, with a way to merge two parts."""

from dataclasses import replace

import pytest
from lowering import bound, call, listing, outline, steps

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.plan import CallGroup, Near
from psyclone_opencl.ir.walk import rewrite
from psyclone_opencl.kernels.host_code.reductions import with_reductions
from psyclone_opencl.passes.fuse import fuse
from psyclone_opencl.passes.lower import launch_of


def reducing(text):
    """The kernel of `text`, with its locals x and y as scalar arguments."""
    kernel = call(text).kernel
    scalars = [ir.Dummy(f"{name}_", ir.Type.F64, False, name) for name in "xy"]
    own = tuple(item for item in kernel.locals if item.name == "k_")
    return with_reductions(replace(kernel, dummies=(*kernel.dummies, *scalars), locals=own))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = a + (x - b)\nif (a > 0) x = x + 1", ["+"]),
        ("x = max(a, x, b)\ny = y * a", ["max", "*"]),
        ("if (b > 0 .and. x < a) then\nx = a\ny = i\nend if", [">"]),
        ("x = 2 * a\ny = y + x", ["+", "="]),
        ("if (abs(a) > x) x = abs(a)\nif (a**2 / 4 < y) y = a**2 / 4", ["max", "min"]),
        ("if (a > x) x = a\nif (abs(a) >= y) y = abs(a)", [">", ">="]),
        ("if (s * abs(a) > x) x = s * abs(a)\nif (sqrt(a) > y) y = sqrt(a)", [">", ">"]),
    ],
)
def test_what_is_a_reduction(text, expected):
    kernel = reducing(text)
    assert ([item.how for item in kernel.reductions], kernel.problems) == (expected, ())


@pytest.mark.parametrize(
    "text",
    [
        "x = a - x",
        "x = 2 * x + a",
        "x = x + a\nb = x",
        "x = x + a\nx = max(x, b)",
        "if (a > x) x = b",
        "if (a > x) then\nx = a\nb = 1\nend if",
        "if (a > 0) x = a\nb = x",
    ],
)
def test_a_value_carried_between_points_is_a_problem(text):
    (problem,) = reducing(text).problems
    assert "it writes the scalar argument 'x'" in problem.cause


def group_of(text):
    def as_point(node):
        i, j = (ir.Var(name, ir.Type.I32) for name in ("i_", "j_"))
        return ir.Point(node.array, i, j, node.type) if isinstance(node, Near) else node

    kernel = reducing(text)
    return CallGroup((bound(replace(kernel, body=rewrite(kernel.body, as_point)), 9),), True)


def test_a_sum_starts_from_nothing_and_an_extreme_from_the_hosts_value():
    lines = listing(launch_of(group_of("x = x + a\nif (a > y) y = a")), "start")
    assert lines[1:4] == ["total.x_ = -0.0;", "total.y_ = y;", "total.y_place = -1L;"]
    assert lines[lines.index("merge {") + 1 :][:2] == [
        "total.x_ = total.x_ + other.x_;",
        "if (other.y_ > total.y_ || (other.y_ == total.y_ && other.y_place < total.y_place)) {",
    ]


def test_no_call_is_moved_past_a_reduction():
    first, last = steps("b = 2 * a", "c = s * a")
    plan = fuse((first, group_of("x = x + d"), last), ir.Type.F64, True)
    assert outline(plan) == ["launch k1", "launch k1", "launch k2"]
