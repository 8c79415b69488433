"""Groups of calls become launches, with one table of arguments."""

import lowering
from lowering import WHOLE, call, group, launch, listing

from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.ir.slots import argument_bytes
from psyclone_opencl.passes.lower import launch_of


def test_each_call_is_a_stage_and_arguments_are_shared():
    calls = call("b = s * a(i-1,j+1)"), call("k = i + j\nc = b + a(k,j) * dx(1,j) + s", 2, WHOLE)
    assert listing(launch_of(CallGroup(calls, optimised=True)), "arguments") == [
        "arguments: a, b, c, nx, ny, dx, dx_grid_stride_i, dx_grid_stride_j, dx_grid_value, "
        "box1_i1, box1_i2, box1_j1, box1_j2, box2_i1, box2_i2, box2_j1, box2_j2, s",
        "points: interior within box1[0,0] box2[0,0]",
        "stage k1 in box1 {",
        "b[0,0] = s * a[-1,1];",
        "}",
        "stage k2 in box2 {",
        "k_ = i + j;",
        "c[0,0] = b[0,0] + a[position(k_, j, nx)] * dx(1, j) + s;",
        "}",
    ]


def test_the_general_form_has_extents_for_each_field():
    general = launch_of(group("b = size(a(:,:), 2)", optimised=False))
    assert listing(general, "arguments")[0].startswith(
        "arguments: a, b, a_field_nx, a_field_ny, b_field_nx, b_field_ny, box1_i1"
    )
    assert lowering.statements(general) == ["b[0,0] = (double)a_field_ny;"]


def test_the_size_of_the_arguments_counts_padding():
    window, field, extents, box, padding, scalar = 28, 8, 8, 16, 4, 8
    assert argument_bytes(launch("a = s").arguments) == sum(
        (window, padding, field, extents, box, scalar)
    )


def test_launches_are_equal_only_if_their_code_is():
    assert launch("a = 0.0d0") == launch("a = 0.0d0")
    assert launch("a = 0.0d0") != launch("a = -0.0d0")
