"""Costly functions of scalars are computed once."""

import pytest
from lowering import launch, statements

from psyclone_opencl.passes.hoist import hoist


def test_the_largest_expression_is_hoisted_through_locals_and_shared_by_stages():
    after = hoist(launch("x = 2 * s\na = a * sin(exp(x)) + exp(x) + cos(t)", "b = cos(t)"))
    assert statements(after) == [
        "once1 = exp((2.0 * s));",
        "once2 = sin(exp((2.0 * s)));",
        "once3 = cos(t);",
        "x_ = 2.0 * s;",
        "a[0,0] = a[0,0] * once2 + once1 + once3;",
        "b[0,0] = once3;",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a = sin(s * i)",
        "a = sin(s * b)",
        "a = sqrt(s)",
        "x = s\nif (a > 0) x = t\na = sin(x)",
        "if (a > 0) then\nx = s\na = sin(x)\nend if",
        "if (s > 1) a = sin(dble(7 / int(s)))",
    ],
)
def test_what_varies_is_cheap_or_may_trap_stays(text):
    assert hoist(launch(text)) == launch(text)
