"""Statements, procedures and intrinsics give what gfortran gives."""

import re
from fractions import Fraction

import direct
import pytest

from psyclone_opencl.kernels.intrinsics import TABLE
from psyclone_opencl.semantics.kinds import DefaultKinds

KERNELS = {
    name: text
    for file in ("language.txt", "intrinsics.txt", "physics.txt")
    for name, text in direct.collection(file).items()
}
TOLERANCES = {
    **dict.fromkeys(("rounded double", "complex functions"), 2e-14),
    **dict.fromkeys(("rounded single", "single complex functions"), 2e-6),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    found = direct.compare(tmp_path_factory.mktemp("language"), list(KERNELS.values()))
    return dict(zip(KERNELS, found, strict=True))


@pytest.mark.parametrize("name", KERNELS)
def test_same_as_gfortran(outcomes, name):
    outcomes[name].check(TOLERANCES.get(name, 0.0))


def test_every_intrinsic_is_compared():
    called = set(re.findall(r"(\w+)\(", "".join(KERNELS.values())))
    assert set(TABLE) - called == {"random_number"}  # This needs a whole program.


def test_constant_powers_multiply_in_the_order_of_optimised_gfortran(tmp_path):
    lines = [f"=> b(i,j)**({n})" for n in (*range(3, 65), -2, -5, -7, -13)]
    (outcome,) = direct.compare(tmp_path, ["\n".join(lines)], fflags="-O2")
    outcome.check()


def test_default_kinds_follow_the_compilers_flags(tmp_path):
    results = """1; 1.0; 1d0; x; k; d; .true.; i; real(i); float(k); sngl(d); dble(k); int(x)
        nint(x); floor(x); ceiling(x); amax0(k, 1); max1(x, x); exponent(x); popcnt(k); leadz(k)
        maskl(k); size(v); count(v > 0); maxloc(v, 1); lbound(v, 1); digits(x); kind(x); range(x)
        selected_int_kind(3); selected_real_kind(3); real64; [(l, l = 1, 2)]"""
    lines = [f"#> kind({item.strip()})" for item in re.split("[;\n]", results)]
    text = """double precision :: d
        real :: v(3)
        x = 0.1 * a(i,j); k = i * 2**33; v = [(a(l,j), l = i - 1, i + 1)] / 3
        => x + real(k + 1) + sum(v)
        #> k + nint(1e12 * x) + huge(k) / 2 + leadz(k)
        """
    flags = "-fdefault-real-8 -fdefault-double-8 -fdefault-integer-8"
    kinds = DefaultKinds(integer=8, real=8, double=8)
    (outcome,) = direct.compare(tmp_path, [text + "\n".join(lines)], flags, kinds=kinds)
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
