"""The form of the translated code, on which the analyses and the device's compiler depend."""

import re
from pathlib import Path

import direct
import harness
import numpy as np
import pytest

from psyclone_opencl.backend.c.definitions import definitions, uses_double
from psyclone_opencl.backend.c.launches import kernel_text
from psyclone_opencl.backend.c.printer import Printer
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import KernelReader
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile, Sources

FOLLOWS_WP = """module wave_mod
use kind_params_mod
use unrelated_mod
contains
subroutine wave(i, j, h, dt)
real(go_wp) :: h(:,:), dt, noise
real(go_wp), parameter :: pi = 4 * atan(1d0)
call random_number(noise)
h(i,j) = modulo(h(i,j), pi)**i + 0.1_go_wp * dt**2 + erfc_scaled(dt) + bessel_y0(dt) + noise
end subroutine
end module"""


def read_wave(sources, precision):
    file = SourceFile(Path("wave_mod.f90"), FOLLOWS_WP)
    return KernelReader(Program(sources, precision)).read(file, "wave_mod", "wave")


@pytest.fixture
def sources(tmp_path):
    harness.write(tmp_path, {"u.f90": "module unrelated_mod\nnot even Fortran\nend module"})
    return Sources([tmp_path])


def points(kernel):
    text = Printer().expr
    found = (node for node in walk(kernel.body) if isinstance(node, ir.Point))
    return [f"{text(node.i)}, {text(node.j)}" for node in found if node.array == "a_"]


def test_a_plain_kernel_is_plain_code():
    kernel = direct.read("real(8) :: x\nx = a(i,j)\nx = -x**2 + 2 * (x - 0.5) / abs(x)")
    assert Printer().body(kernel.body[1:]) == ["x_ = -(x_ * x_) + 2.0 * (x_ - 0.5) / fabs(x_);"]


def test_subscripts_stay_offsets_from_the_point():
    text = """=> sum(a(i-1:i+1:2, j)) + north(a, i + 1, j)
        ---
        ---
        real(8) function north(f, p, q)
          real(8) :: f(0:, 0:)
          integer :: p, q
          north = f(p - 1, q)
        end function"""
    assert sorted(points(direct.read(text))) == ["i_ + 1, j_", "i_ + 1, j_ + 1", "i_ - 1, j_"]


def test_an_explicit_shape_field_keeps_its_own_row_length():
    text = "module m\ncontains\nsubroutine k(i, j, a, nx)\nreal(8) a(0:nx, *)\na(i,j) = 1\nend\nend"
    kernel = KernelReader(Program(Sources())).read(SourceFile(Path("m.f90"), text), "m", "k")
    assert Printer().expr(kernel.dummies[0].pitch) == "max(nx_ + 1, 0)"
    assert points(kernel) == ["i_ + 1, j_"]


def test_single_precision_code_holds_no_double(sources):
    kernel = read_wave(sources, "single")
    assert kernel.problems == ()
    launch = direct.lowered(kernel, contracted=True)
    assert not uses_double(launch)
    assert uses_double(direct.lowered(read_wave(sources, "double")))
    code = definitions([launch]) + kernel_text("wave", launch)
    assert "double" not in code
    assert re.findall(r"\d\.\d*(?:e[-+]?\d+)?\b(?!\w)|0x1p-\d+\b", code) == []


def test_precision_follows_the_users_kind_params_mod(tmp_path):
    text = "module kind_params_mod\ninteger, parameter :: go_wp = selected_real_kind(6)\nend module"
    harness.write(tmp_path, {"kind_params_mod.f90": text})
    assert KernelReader(Program(Sources([tmp_path]))).wp is ir.Type.F32
    assert KernelReader(Program(Sources([tmp_path]), "double")).wp is ir.Type.F64


def test_library_constants_are_known_without_their_source():
    kernel = direct.read(
        "use grid_mod\nuse field_mod, only: t => GO_T_POINTS\n#> 10 * GO_OFFSET_NE + t"
    )
    assert [statement.value.value for statement in kernel.body] == [32]


def test_signs_may_follow_operators(tmp_path):
    text = "=> b(i,j)**-2 * 3 + a(i,j) * -b(i,j)**2 - -1.e-1 + 2 / -b(i,j) * 3"
    direct.compare(tmp_path, [text])[0].check()


def test_the_generator_is_philox():
    """The published answers for a counter and key of all zeros, and of all ones."""
    source = definitions([direct.lowered(direct.read("real(8) :: x\ncall random_number(x)"))])
    source += """__kernel void draw(__global double *out) {
        out[0] = fortran_random_double(0, 0, 0, 0, 0);
        out[1] = fortran_random_double(-1, 0xFFFFFFFFL, -1, -1, -1);
    }"""
    drawn = np.zeros(2)
    direct.launch(source, (1,), drawn)
    assert list(drawn) == [
        (bits >> 11) / 2**53 for bits in (0x6627E8D5E169C58D, 0x408F276D41C83B0E)
    ]
