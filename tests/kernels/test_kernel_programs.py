"""Awkward kernels in whole programs: module data, private variables and random numbers."""

import re
from pathlib import Path

import direct
import harness
import numpy as np
import pytest
import whole

from psyclone_opencl.errors import Refusal
from psyclone_opencl.kernels import problems

KERNELS = direct.collection("programs.txt")
EXTERNALS = """function limiter(r)
  use kind_params_mod
  real(go_wp) :: limiter, r
  limiter = max(0.0_go_wp, min(1.0_go_wp, r))
end function limiter
subroutine relax(x, goal)
  use kind_params_mod
  real(go_wp) :: x, goal
  x = x + (goal - x) / 3
end subroutine relax
"""


def test_module_data_and_calls_give_fortrans_bits(tmp_path):
    steps = "".join(f"call invoke({name}(u, a))\ncall report('{name}', u)\n" for name in KERNELS)
    body = f"do step = 1, 2\ncall change(step)\ncall change_physics(step)\n{steps}end do"
    files = whole.files(KERNELS, body, "use changes_mod\nuse physics_mod, only: change_physics")
    for name in ("modules.f90", "physics.f90", "submodules.f90"):
        files[name] = (Path(__file__).parent / name).read_text()
    files["externals.f90"] = EXTERNALS
    flags = "-ffp-contract=off -fcheck=bounds"
    wanted = harness.build(tmp_path / "fortran", files, backend="fortran", fflags=flags).run()
    program = harness.build(tmp_path / "opencl", files, fp_mode="strict", fflags=flags)
    assert len(harness.results(wanted.stdout)) == 2 * len(KERNELS)
    for done in (program.run(), program.run_under_oclgrind()):
        assert harness.results(done.stdout) == harness.results(wanted.stdout)
    assert "modules_opened.f90" in program.log  # The user is told of the copy.


def test_kernels_near_the_limits_pass_through_the_whole_pipeline(tmp_path):
    depth = problems.NESTING_DEPTH
    terms = " &\n".join(f"- {n}.1_go_wp * a(i,j) + {n} / a(i+1,j)" for n in range(240))
    horner = "0.5_go_wp + a(i-1,j) / 3 * ( &\n" * 120 + "1" + ")" * 120
    kernels = {
        "long": f"u(i,j) = {terms}",
        "deep": "if (a(i,j) > -1) then\n" * depth + f"u(i,j) = {horner}" + "\nend if" * depth,
        "wide": "real(go_wp) :: v(8000)\nv = a(i,j)\nv(i * j) = 1\nu(i,j) = sum(v)",
    }
    body = "".join(f"call invoke({name}(u, a))\ncall report('{name}', u)\n" for name in kernels)
    files = whole.files(kernels, body, size=(300, 20))
    wanted = harness.build(tmp_path / "fortran", files, backend="fortran").run()
    found = harness.build(tmp_path / "opencl", files).run()
    harness.assert_same_results(found.stdout, wanted.stdout)


def test_module_parameters_beyond_constant_memory_are_sent(tmp_path):
    ramp = "[(n / {}.0_go_wp, n = 1, {})]".format
    tables = [f"real(go_wp), parameter :: t{k}(500) = {ramp(k, 500)}" for k in range(1, 18)]
    text = [
        "u(i,j) = book%curve(book%last - i) + book%curve(2) + t17(3)",
        *(f"u(i,j) = u(i,j) + t{k}(i * j)" for k in range(1, 18)),
        "---\ninteger :: n",
        "type :: pages\ninteger :: last\nreal(go_wp) :: curve(9000)\nend type",
        f"type(pages), parameter :: book = pages(9000, {ramp(7, 9000)})",
        *tables,
    ]
    kernel = direct.read("\n".join(text).replace("u(i,j)", "r(i,1)").replace("go_wp", "8"))
    assert kernel.problems == ()
    assert sum(8 * len(table.values) for table in kernel.constants) <= problems.CONSTANT_BYTES
    files = whole.files({"lut": "\n".join(text)}, "call invoke(lut(u, a))\ncall report('u', u)")
    wanted = harness.build(tmp_path / "fortran", files, backend="fortran").run()
    found = harness.build(tmp_path / "opencl", files).run()
    harness.assert_same_results(found.stdout, wanted.stdout)


def test_a_scalar_argument_written_through_a_call_is_refused(tmp_path):
    text = "call bump(j)\n---\n---\nsubroutine bump(k)\ninteger :: k\nk = k + 1\nend subroutine"
    with pytest.raises(Refusal, match=r"writer_mod.f90:\d+: .*scalar argument 'j'"):
        harness.build(tmp_path, whole.files({"writer": text}, "call invoke(writer(u, a))"))


NOISE = {
    "uniform": "call random_number(u(i,j))",
    "mixed": """real :: few(3)
        call random_number(few)
        u(i,j) = sum(few) + draw() - draw()
---
---
real(go_wp) function draw()
  call random_number(draw)
end function""",
}
DRAWS = """call invoke(uniform(u, a), uniform(v, a))
call show(u)
call show(v)
do step = 1, 2
  call invoke(mixed(u, a))
  call show(u)
end do"""
SHOW = """module show_mod
contains
  subroutine show(f)
    use kind_params_mod
    use field_mod
    type(r2d_field), target :: f
    real(go_wp), pointer :: p(:,:)
    p => f%get_data()
    write(*, '("FIELD", *(1x, es24.17))') p(2:f%internal%xstop, 2:f%internal%ystop)
  end subroutine
end module"""
SIDE = 150


def noise(folder, **options):
    files = whole.files(NOISE, DRAWS, "use show_mod", (SIDE, SIDE)) | {"show_mod.f90": SHOW}
    output = harness.build(folder, files, **options).run().stdout
    lines = re.findall(r"^FIELD(.*)", output, re.M)
    return np.array([line.split() for line in lines], float).reshape(4, SIDE, SIDE)


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    return noise(tmp_path_factory.mktemp("noise"))


def test_random_numbers_are_uniform(fields):
    drawn = np.sort(fields[:2].ravel())
    assert 0 <= drawn[0] < drawn[-1] < 1
    assert len(set(drawn)) == drawn.size
    kolmogorov = np.abs(drawn - np.linspace(0, 1, drawn.size)).max() * np.sqrt(drawn.size)
    assert kolmogorov < 1.95  # Exceeded by one true sample in a thousand.


def test_draws_within_a_point_are_independent(fields):
    """Five draws, of both kinds, from an array and a function, add up as independent ones do."""
    assert fields[2:].mean() == pytest.approx(1.5, abs=0.012)
    assert fields[2:].var() == pytest.approx(5 / 12, abs=0.012)


def test_neighbours_calls_and_steps_are_uncorrelated(fields):
    first = fields[0]
    neighbours = [(first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]
    for one, other in [*neighbours, fields[:2], fields[2:]]:
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 4 / SIDE


def test_random_numbers_depend_on_the_seed_and_not_on_the_passes(fields, tmp_path):
    assert np.array_equal(noise(tmp_path / "plain", **harness.PASSES_OFF), fields)
    assert not np.any(noise(tmp_path / "seeded", random_seed=2**40) == fields)
