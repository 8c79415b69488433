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
real(go_wp), allocatable :: temp(:,:,:), tracers(:,:,:,:), old(:,:,:)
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


def files(step, kernels=ALL, head="use levels_mod", steps=8, **choices):
    body = f"{START}\ndo step = 1, {steps} * (1 + command_argument_count())\n{step}\nend do\n{SHOW}"
    found = sketches.program(kernels, body, head=head, **choices)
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


DECLARED = """use levels_mod
real(go_wp) :: most, weights(4) = [0.5, 0.25, 0.125, 2.0], start(40,26,4) = 0.125
integer :: i, j, k, warm_ones"""
ON_THE_DEVICE = """old = temp
call invoke(mix(a), stir(b), slope(c))
temp = 0.75_go_wp * temp + 0.25_go_wp * old
call warm(gain)
where (old > 0.3_go_wp)
  temp = temp - 0.01_go_wp
elsewhere
  old = 0.5_go_wp * temp
end where
tracers(2:30:2,3:,:,1) = tracers(2:30:2,3:,:,2) + temp(1:15,3:,4:2:-2) * old(3,3,1)
temp(1:20,1:20,:) = temp(1:20,1:20,:) + start(3:22,2:21,:)
do k = 1, nz
  b%data = b%data + weights(k) * temp(1:,1:,k)
  where (grid%tmask > 0) temp(1:,1:,k) = 0.9_go_wp * temp(1:,1:,k)
  do j = -1, 20
    do i = 0, 30
      temp(i,j,k) = temp(i,j,k) + 0.01_go_wp * (old(i+1,j,k) - old(i,j+1,k))
    end do
  end do
end do
most = 0
do j = 2, 20
  do i = 2, 30
    do k = 2, size(temp, 3)
      temp(i-1,j,k) = temp(i-1,j,k) + 0.1_go_wp * temp(i-1,j,k-1) / (1 + abs(c%data(i,j)))
      most = max(most, temp(i-1,j,k))
    end do
    a%data(i,j) = temp(i-1,j,nz)
  end do
end do
do j = 1, 26
  visits(:,j) = visits(:,j) + j
end do
warm_ones = count(temp > 0.3_go_wp)
print *, most, warm_ones, maxval(tracers), minval(temp, mask=old > 0.26), sum(visits)
print *, maxval(temp(:,:,3:2))
if (minval(temp) < -1e9) print *, temp"""


def test_statements_over_columns_run_on_the_device(tmp_path):
    sources = files(ON_THE_DEVICE, head=DECLARED, steps=3)
    program, wanted = same_as_fortran(tmp_path, sources)
    assert program.log == ""
    growth = bytes_moved(program, "longer") - bytes_moved(program)
    assert growth < 1000  # Only the results of reductions.
    assert program.run_under_oclgrind().stdout == wanted


def test_statements_over_columns_that_the_device_must_not_take(tmp_path):
    step = f"""{INVOKE}
temp(1:,:,1) = temp(:grid%nx-1,:,1)
call invoke(mix(a))
temp(:,:,2:) = temp(:,:,:nz-1) + 0.1_go_wp
call invoke(mix(a))
temp(:,:,1) = temp(:,:,1) - temp(5,5,1)
call invoke(mix(a))
do j = 2, 20
  do i = 2, 30
    temp(i,j,2) = 0.5_go_wp * (temp(i-1,j,2) + b%data(i,j))
  end do
end do
call invoke(mix(a))
do j = 2, 20
  do i = 2, 30
    b%data(i,j) = bottom(i, j)
  end do
end do
associate (alias => temp)
  temp(1:9,1:9,1) = alias(2:10,1:9,1)
end associate
call invoke(mix(a))
temp(6,6,1) = maxval(temp(1:,1:,1) * b%data * temp(6,6,1))
b%data(6,6) = maxval(b%data * b%data(6,6))
if (step == 4) call deepen()
call invoke(mix(b))
old = temp
if (maxval(a%data) > -1e9) then
  call invoke(mix(a))
  print *, maxloc(temp(:,:,2))
  print *, temp(4,4,:), maxloc(old)
end if"""
    same_as_fortran(tmp_path, files(step, head=DECLARED, steps=5))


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
    program = written(tmp_path, f"{INVOKE}\ncall warm(gain)\nold = temp")
    result = verify(program, search=harness.SUPPORT, fflags="-O0", bitwise=True)
    assert result.passed and {"temp", "tracers", "visits", "old"} <= {
        x.field for x in result.errors
    }
    rounded = verify(program, search=harness.SUPPORT, fflags="-O0", rtol=1e-300)
    assert not rounded.passed


def test_a_use_in_every_step_is_warned_of(tmp_path):
    program = written(tmp_path, f"{INVOKE}\nprint *, temp(3,:,:)")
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
