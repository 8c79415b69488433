"""Multiply-adds are made in one way, whatever the driver."""

import pytest
from lowering import call, launch, statements

from psyclone_opencl.backend.c.definitions import definitions
from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.passes.contract import contract
from psyclone_opencl.passes.lower import launch_of


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x * y + s", "muladd(x_, y_, s)"),
        ("s - x * y", "muladd(-x_, y_, s)"),
        ("x * y - s * t", "muladd(x_, y_, -(s * t))"),
        ("(x * y) + s", "(x_ * y_) + s"),
        ("i * j + k", "(double)(i * j + k_)"),
    ],
)
def test_contraction(before, after):
    assert statements(contract(launch(f"a = {before}"))) == [f"a[0,0] = {after};"]


def test_called_functions_are_contracted_too():
    function = "real(8) function f(p)\nreal(8) :: p\nf = p * p + 1\nend function"
    outer = call("a = f(a)", procedures=function)
    assert "muladd" in definitions([contract(launch_of(CallGroup((outer,))))])
