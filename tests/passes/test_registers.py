"""Inputs are loaded first and results stored last."""

import pytest
from lowering import launch, listing, statements

from psyclone_opencl.passes.registers import keep_in_registers


def test_a_value_passes_between_stages_in_a_register():
    assert listing(keep_in_registers(launch("b = a(i-1,j)", "c = b"))) == [
        "points: interior within box1[0,0] arrays[-1,0] arrays[0,0]",
        "a_w1 = a[-1,0]?;",
        "b_here = b[0,0]?;",
        "c_here = in_vector_loop ? c[0,0]? : 0.0;",
        "b_changed = in_vector_loop;",
        "c_changed = in_vector_loop;",
        "use_now(a_w1);",
        *("stage k1 in box1 {", "b_here = a_w1;", "b_changed = true;", "}"),
        *("stage k2 in box1 {", "c_here = b_here;", "c_changed = true;", "}"),
        *("if (b_changed) {", "b[0,0] = b_here;", "}"),
        *("if (c_changed) {", "c[0,0] = c_here;", "}"),
    ]


@pytest.mark.parametrize("point", ["i-1,j", "k,j"])
def test_a_written_field_whose_other_points_are_read_stays_in_memory(point):
    before = launch(f"k = mod(i, 3)\nif (j == 1) a = a({point})")
    assert keep_in_registers(before) == before


def test_a_distant_point_is_loaded_where_it_is_used():
    assert "b_here = a[9,0] + a_e8;" in statements(
        keep_in_registers(launch("b = a(i+9,j) + a(i+8,j)"))
    )
