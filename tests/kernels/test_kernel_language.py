"""Statements, procedures and intrinsics give what gfortran gives."""

import re
from fractions import Fraction

import direct
import pytest

from psyclone_opencl.kernels.intrinsics import TABLE

KERNELS = {**direct.collection("language.txt"), **direct.collection("intrinsics.txt")}
TOLERANCES = {"rounded double": 2e-14, "rounded single": 2e-6}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    found = direct.compare(tmp_path_factory.mktemp("language"), list(KERNELS.values()))
    return dict(zip(KERNELS, found, strict=True))


@pytest.mark.parametrize("name", KERNELS)
def test_same_as_gfortran(outcomes, name):
    outcomes[name].check(TOLERANCES.get(name, 0.0))


def test_every_intrinsic_is_compared():
    called = set(re.findall(r"(\w+)\(", "".join(KERNELS.values())))
    assert set(TABLE) - called == {"allocated", "random_number"}  # These need a whole program.


def test_constant_powers_multiply_in_the_order_of_optimised_gfortran(tmp_path):
    lines = [f"=> b(i,j)**({n})" for n in (*range(3, 65), -2, -5, -7, -13)]
    (outcome,) = direct.compare(tmp_path, ["\n".join(lines)], fflags="-O2")
    outcome.check()


def test_contraction_fuses_each_form_but_not_across_parentheses(tmp_path):
    text = """real(8) :: x, y, p
        x = a(i,j); y = b(i,j); p = x * y
        => x * y - p
        => p - x * y
        => -x * y + p
        => (x * y) - p"""
    (outcome,) = direct.compare(tmp_path, [text], contracted=True)
    error, reverse, negated, kept = outcome.reals[1][:4]
    x, y = (map(Fraction, field[2]) for field in direct.inputs()[:2])
    exact = [float(u * v - Fraction(float(u * v))) for u, v in zip(x, y, strict=True)]
    assert list(error[1:-1]) in (exact[1:-1], [0] * (direct.NX - 2))  # A device need not have FMA.
    assert list(reverse) == list(negated) == list(-error)
    assert not kept.any()
