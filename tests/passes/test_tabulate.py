"""Costly functions of one grid array are read from tables."""

import pytest
from lowering import launch, statements

from psyclone_opencl.ir.slots import GridEntry
from psyclone_opencl.passes.tabulate import tabulate


def test_stages_share_a_table_at_any_offset_and_the_source_is_dropped():
    after = tabulate(launch("a = s * sin(dx * 2)", "b = sin(2 * dx(i+1,j))"))
    (table,) = after.entries(GridEntry)
    assert table.formula == (("*", 2.0), ("sin", 0.0))
    name = table.name.removesuffix("_grid")
    assert statements(after) == [f"a[0,0] = s * {name}[0,0];", f"b[0,0] = {name}[1,0];"]


def test_the_largest_function_is_found_through_locals():
    after = tabulate(launch("x = 1 - dx / 4\na = exp(-cos(x)) * dx"))
    source, table = after.entries(GridEntry)
    assert table.source == source.name
    assert [name for name, _ in table.formula] == ["/", "*", "+", "cos", "*", "exp"]


@pytest.mark.parametrize(
    "text",
    [
        "a = sin(dx * s)",
        "a = sin(dx * b)",
        "a = sin(dx + dx(i+1,j))",
        "a = sin(1 / dx)",
        "a = sqrt(dx)",
        "a = sin(real(dx))",
        "a = sin(dble(tmask))",
        "x = dx\nif (a > 0) x = t\na = sin(x)",
    ],
)
def test_anything_else_stays(text):
    assert tabulate(launch(text)) == launch(text)
