"""Kernels write their own columns of module arrays, which host code may use in any way."""

import re

import harness
import pytest
import sketches
from transfers import bytes_moved

from psyclone_opencl import Refusal, explain, generate, verify

LEVELS = """module levels_mod
use kind_params_mod, only: go_wp
implicit none
integer :: nz
real(go_wp), allocatable :: temp(:,:,:), tracers(:,:,:,:)
integer :: visits(40,26) = 0
contains
subroutine relax(column, by)
real(go_wp), intent(inout) :: column(:)
real(go_wp), intent(in) :: by
column(2:) = column(2:) + by * (column(:size(column) - 1) - column(2:))
end subroutine relax
real(go_wp) function bottom(i, j)
integer, intent(in) :: i, j
bottom = temp(i,j,nz)
end function bottom
subroutine warm(by)
real(go_wp), intent(in) :: by
temp(:,:,2) = temp(:,:,2) + by
end subroutine warm
subroutine deepen()
real(go_wp), allocatable :: deeper(:,:,:)
allocate(deeper(0:ubound(temp, 1), -1:ubound(temp, 2), nz + 1), source=0.5_go_wp)
deeper(:,:,:nz) = temp
call move_alloc(deeper, temp)
nz = nz + 1
end subroutine deepen
end module levels_mod
"""
START = """nz = 4
allocate(temp(0:grid%nx, -1:grid%ny, nz), tracers(grid%nx, grid%ny, 2, 3), source=0.25_go_wp)
temp(1:,1:,1) = b%data"""
SHOW = "print *, sum(temp), temp(5,6,:), sum(tracers), sum(visits)"


def kernel(name, body, dummies="w:x"):
    return sketches.kernel(name, dummies, body, uses="use levels_mod")


MIX = kernel(
    "mix",
    """temp(i,j,1) = temp(i,j,1) + 0.1_go_wp * x(i,j)
call relax(temp(i,j,:), 0.3_go_wp)
visits(i,j) = visits(i,j) + 1
x(i,j) = 0.5_go_wp * bottom(i, j)""",
)
STIR = kernel("stir", "tracers(i,j,:,2:) = tracers(i,j,:,:2) + temp(i,j,2) * x(i,j)")
SLOPE = kernel("slope", "x(i,j) = x(i,j) + temp(i+1,j,2) - temp(i,j-1,2) + visits(4,4)")
GUARDED = kernel(
    "guarded",
    "temp(i,j,3) = temp(i,j,3) + x(i,j)\nif (temp(i,j,3) > top) stop 7",
    "w:x s:top",
)
ALL = [MIX, STIR, SLOPE, GUARDED]
INVOKE = "call invoke(mix(a), stir(b), slope(c))"


def files(step, kernels=ALL, **choices):
    body = f"{START}\ndo step = 1, 8 + 8 * command_argument_count()\n{step}\nend do\n{SHOW}"
    found = sketches.program(kernels, body, head="use levels_mod", **choices)
    return {**found, "levels_mod.f90": LEVELS}


def written(folder, *arguments, **choices):
    harness.write(folder, files(*arguments, **choices))
    return folder / "main.f90"


def same_as_fortran(folder, sources, **choices):
    program = harness.build(folder, sources, fp_mode="strict", **choices)
    flags = "-ffp-contract=off"
    wanted = harness.build(folder / "plain", sources, backend="fortran", fflags=flags).run().stdout
    for memory in harness.MEMORY_MODES:
        assert program.run(**memory).stdout == wanted
    return program, wanted


def test_columns_stay_on_the_device_and_calls_that_keep_to_them_are_fused(tmp_path):
    fade = kernel("fade", "temp(i,j,2) = 0.9_go_wp * temp(i,j,2) + tracers(i,j,1,2)")
    feed = kernel("feed", "tracers(i,j,1,1) = temp(i,j,2) * x(i,j)")
    sources = files("call invoke(mix(a), fade(a), feed(b), slope(c))", [*ALL, fade, feed])
    program, wanted = same_as_fortran(tmp_path, sources)
    assert program.log == ""
    assert bytes_moved(program) == bytes_moved(program, "longer")
    profile = program.run(PSYCLONE_OPENCL_PROFILE="1").stderr
    assert re.findall(r"launch (\S+)", profile) == ["mix_code", "fade_code+feed_code", "slope_code"]
    assert program.run_under_oclgrind().stdout == wanted


def test_host_code_sees_and_changes_the_columns_wherever_it_is(tmp_path):
    step = f"""{INVOKE}
if (step == 2) print *, temp(3,3,2), bottom(4, 4)
if (step == 3) call warm(gain)
if (step == 4) call deepen()
if (step == 5) b%data(2:9,2:9) = b%data(2:9,2:9) + tracers(2:9,2:9,1,3)
associate (alias => visits)
call invoke(slope(b))
if (step == 6) alias(4,4) = -3
end associate
if (step == 7) call invoke(guarded(c, 1e9_go_wp), slope(a))"""
    program, _ = same_as_fortran(tmp_path, files(step))
    assert program.log == ""


def test_an_array_that_cannot_be_followed_is_right_and_warned_of(tmp_path):
    sources = files(
        "call advance(a, temp)",
        procedures="""subroutine advance(a, same)
type(r2d_field) :: a
real(go_wp), volatile :: same(:,:,:)
call invoke(mix(a))
same(6,6,1) = same(7,7,2)
end subroutine advance""",
    )
    program, _ = same_as_fortran(tmp_path, sources)
    assert "'temp' cannot be followed here" in program.log


@pytest.mark.parametrize("choices", [{"sync": "always"}, {"fuse": False, "specialise": False}])
def test_other_options_give_the_same_answer(tmp_path, choices):
    same_as_fortran(tmp_path, files(f"{INVOKE}\nif (step == 3) call warm(gain)"), **choices)


def test_a_kernel_on_the_host_shares_the_columns(tmp_path):
    sweep = kernel("sweep", "temp(i,j,1) = 0.5_go_wp * (temp(i-1,j,1) + temp(i,j,2))")
    sources = files("call invoke(mix(a), sweep(b), stir(c))", [MIX, STIR, sweep])
    same_as_fortran(tmp_path, sources, on_unsupported="host")


def test_an_error_path_stops_where_fortran_does(tmp_path):
    sources = files("call invoke(mix(a), guarded(b, 3.0_go_wp))\nprint *, step")
    wanted = harness.build(tmp_path / "plain", sources, backend="fortran").run(check=False)
    done = harness.build(tmp_path, sources).run(check=False, **harness.SEPARATE)
    assert (done.returncode, done.stdout) == (7, wanted.stdout) and done.stdout


def test_verify_compares_the_columns(tmp_path):
    program = written(tmp_path, f"{INVOKE}\ncall warm(gain)")
    result = verify(program, search=harness.SUPPORT, fflags="-O0", bitwise=True)
    assert result.passed and {"temp", "tracers", "visits"} <= {x.field for x in result.errors}
    rounded = verify(program, search=harness.SUPPORT, fflags="-O0", rtol=1e-300)
    assert not rounded.passed


def test_a_use_in_every_step_is_warned_of(tmp_path):
    program = written(tmp_path, f"{INVOKE}\nprint *, maxval(temp)")
    (warning,) = explain(program, search=harness.SUPPORT).warnings
    assert (warning.kind, "'temp' copied to the host" in warning.cause) == ("transfer", True)


def test_on_several_ranks_only_a_read_of_other_columns_stops_the_program(tmp_path):
    step = "call invoke(mix(a), stir(b))\nif (step > 8) call invoke(slope(c))"
    program = harness.build(tmp_path, files(step), mpi=True, specialise=False)
    harness.assert_same_results(program.run(ranks=2).stdout, program.run(ranks=1).stdout)
    done = program.run("longer", ranks=2, check=False)
    assert done.returncode and "kernel slope_code may read other columns of" in done.stderr


@pytest.mark.parametrize(
    "body",
    [
        "temp(i+1,j,1) = x(i,j)",
        "temp(j,i,1) = x(i,j)",
        "temp(1,1,1) = x(i,j)",
        "temp(i,j,1) = temp(i-1,j,2)",
        "temp(i,j,1) = bottom(i, j - 1)",
        "temp(i,j,1) = sum(temp(:,j,2))",
        "temp(i,:,1) = 0",
        "visits(i,j) = visits(2,2)",
        "call relax(temp(:,j,1), x(i,j))",
        "integer :: k\nk = i\nassociate (t => temp(k+1,j,1))\nk = k - 1\nt = 0\nend associate",
    ],
)
def test_a_use_outside_the_own_column_of_a_written_array_is_refused(tmp_path, body):
    program = written(tmp_path, "call invoke(stray(a))", [kernel("stray", body)])
    with pytest.raises(Refusal, match=r"(?s)_mod\.f90:\d+.*may not be in its own column"):
        generate(program, tmp_path / "out", search=harness.SUPPORT)
