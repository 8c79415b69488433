"""Each stage becomes a function of values, which the support code can put into a sweep."""

import pytest
from lowering import group, statements

from psyclone_opencl.ir.operands import Reach
from psyclone_opencl.passes.contract import contract
from psyclone_opencl.passes.lower import lower
from psyclone_opencl.passes.parts import add_parts


def parts(*texts, after=()):
    (step,) = add_parts(lower((group(*texts),)), (), after)
    return step.launch.parts


def test_a_part_is_given_values_and_touches_no_field():
    stencil, copy = parts("b = a(i-1,j) * a + dx(i+1,j)", "c = b", after=[contract])
    assert [(x.array, x.offset) for x in stencil.reads] == [
        ("a_field", (-1, 0)),
        ("a_field", (0, 0)),
    ]
    assert statements(stencil.code) == [
        "dx_e1 = dx[1,0]?;",
        "use_now(dx_e1);",
        "b_here = muladd(a_w1, a_here, dx_e1);",
    ]
    assert stencil.reach == Reach(0, 1, 0, 0)
    assert (stencil.is_copy, copy.is_copy) == (False, True)


@pytest.mark.parametrize(
    ("text", "write"),
    [
        ("b = a", "overwrites"),
        ("b = a\nb = 2 * b", "overwrites"),
        ("if (a > 0) then\nb = 1\nelse\nb = 2\nend if", "overwrites"),
        ("b = b + a", "updates"),
        ("if (a > 0) b = 1\nb = 2 * b", "updates"),
        ("if (a > 0) b = 1", "masked"),
        ("if (a > 0) return\nb = 1\nb = 2 * b", "masked"),
        ("do k = 1, i\nb = a\nend do", "masked"),
    ],
)
def test_a_result_is_given_its_old_value_only_if_some_path_reads_it(text, write):
    (part,) = parts(text)
    assert part.updated == ({"b_field"} if write == "updates" else set())
    assert part.masked == ({"b_field"} if write == "masked" else set())
    assert ("b_changed = true;" in " ".join(statements(part.code))) == (write == "masked")


def test_a_launch_that_reads_a_field_at_no_fixed_offset_has_no_parts():
    assert parts("c = a", "k = mod(i, 3) + 1\nb = a(k,j)") == ()


def test_a_square_costs_what_a_product_does():
    (square,), (product,) = parts("b = (a + 1)**2"), parts("b = (a + 1) * a")
    assert (square.cost, square.has_branches) == (product.cost, False)
