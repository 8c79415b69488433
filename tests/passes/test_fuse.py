"""Calls are reordered and merged where no dependence forbids it."""

import pytest
from lowering import outline, steps

from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.passes.fuse import fuse

WALL = "if (tmask <= 0) c = sin(d)"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (("b = a(i+1,j)", "c = 2 * b"), ["k1+k2"]),
        (("a = 2 * a", "b = a(i+1,j)"), ["k1", "k2"]),
        (("b = a(i+1,j)", "a = 2 * a"), ["k1", "k2"]),
        (("a = 2 * a", "b = a(i+1,j)", "c = 3 * a"), ["k1+k3", "k2"]),
        (("b = a", "c = b(i+1,j)"), ["k1+k2"]),
        (("b = a", "c = b(i+1,j)", "a = 2 * a"), ["k1+k2", "k3"]),
        (("b = 2 * a", WALL), ["k1", "k2"]),
    ],
)
def test_fusion(calls, expected):
    assert outline(fuse(steps(*calls), Type.F64, True)) == [f"launch {x}" for x in expected]


def test_a_costly_boundary_kernel_is_fused_if_it_cannot_have_a_list():
    assert outline(fuse(steps("b = 2 * a", WALL), Type.F64, False)) == ["launch k1+k2"]


def test_exchanges_move_up_and_merge():
    plan = steps("exchange a", "b = a(i+1,j)", "exchange d", "c = d(i+1,j)")
    assert outline(fuse(plan, Type.F64, True)) == ["exchange a, d", "launch k2+k4"]


def test_the_reason_for_a_new_launch_is_kept():
    _, second = fuse(steps("a = 2 * a", "b = a(i+1,j)"), Type.F64, True)
    assert second.reason == "k2 reads neighbours of a, which k1 has written"
