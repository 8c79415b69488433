"""Ordinary arrays that offloaded statements read or write stay on the device, and stay right."""

import re

import harness
import pytest
from host_routes import generated
from statements import HERE
from transfers import bytes_moved

MODEL = """module model_mod
use kind_params_mod, only: go_wp
use field_mod
implicit none
real(go_wp), allocatable :: history(:,:,:)
type forcing
  real(go_wp), allocatable :: wind(:,:)
contains
  procedure :: push
end type
contains
subroutine push(self, f)
  class(forcing), intent(in) :: self
  type(r2d_field), intent(inout) :: f
  f%data = f%data + self%wind
end subroutine
subroutine relax(f, goal)
  type(r2d_field), intent(inout) :: f
  real(go_wp), intent(in) :: goal(:,:)
  f%data = (f%data + goal) / 2
end subroutine
subroutine double(values)
  real(go_wp) :: values(:,:)
  values = 2 * values
end subroutine
real(go_wp) function steepest(f, rows, step)
  type(r2d_field), intent(in) :: f
  integer, intent(in) :: rows, step
  real(go_wp) :: slope(size(f%data, 1) - 1, rows)
  slope = f%data(2:,:rows) - f%data(:size(slope, 1),:rows)
  steepest = maxval(slope)
  if (step == 4) return
  if (step == 5) print *, slope(3,3)
  if (step == 6) slope(2,2) = 99
  steepest = maxval(slope)
end function
subroutine smooth(f, step)
  type(r2d_field), intent(inout) :: f
  integer, intent(in) :: step
  real(go_wp), allocatable :: copy(:,:)
  integer :: i, j, k
  allocate(copy(0:size(f%data, 1) + 1, size(f%data, 2)))
  copy = 0
  if (step == 7) then
    do k = 1, 2
      deallocate(copy)
      allocate(copy(0:size(f%data, 1) + 1, size(f%data, 2)))
      call set_to_three(copy)
    end do
  end if
  copy(1:size(f%data, 1),:) = f%data
  do j = 1, size(f%data, 2)
    do i = 1, size(f%data, 1)
      f%data(i,j) = max(copy(i - 1,j), copy(i + 1,j))
    end do
  end do
  deallocate(copy)
end subroutine
subroutine set_to_three(values)
  real(go_wp), intent(out) :: values(:,:)
  values = 3
end subroutine
end module
"""
MAIN = """program main
use kind_params_mod, only: go_wp
use grid_mod
use field_mod
use case_support_mod
use stir_mod, only: stir
use model_mod
implicit none
type(grid_type), target :: grid
type(r2d_field) :: a, b
type(forcing) :: calm, gale
real(go_wp), allocatable :: goal(:,:), other(:,:), mean(:,:)
real(go_wp), allocatable, target :: aimed(:,:)
real(go_wp), pointer :: p(:,:)
logical, allocatable :: wet(:,:), sea(:,:)
real(go_wp) :: most
integer, allocatable :: tmask(:,:)
integer :: step, i, j, k
call start_case()
call make_grid(grid, 31, 19)
a = r2d_field(grid, GO_T_POINTS)
b = a
goal = reshape([(mod(k, 7), k = 1, size(a%data))], shape(a%data))
other = -goal
tmask = grid%tmask
aimed = goal
mean = 0 * goal
sea = goal > 2
calm%wind = goal / 8
gale%wind = goal
allocate(history(grid%nx, grid%ny, 2), source=0.0_go_wp)
do step = 1, 12 + 10 * command_argument_count()
call invoke(stir(a, step), stir(b, step))
{step}
print *, maxval(a%data), minval(a%data), count(a%data > b%data)
end do
print *, a%data, mean, history
call finish_case()
end program
"""
READING = """call calm%push(a)
call relax(a, goal)
call relax(a, other)
call relax(a, grid%dx_t)
if (step == 2) grid%dx_t(7,7) = 80
if (step == 11) call grid_init(grid, 3.0_go_wp, 3.0_go_wp, tmask)
where (sea) a%data = a%data + goal
if (step == 3) goal(4,4) = 50
if (step == 4) call double(other)
if (step == 5) calm%wind(5,5) = -60
if (step == 6) calm = gale
if (step == 7) sea = .not. sea
if (step == 8) then
  associate (w => calm%wind)
    w(6,6) = 70
  end associate
end if
if (step == 9) then
  deallocate(goal)
  allocate(goal, source=other)
end if
if (step == 10) call move_alloc(gale%wind, calm%wind)"""
WRITING = """mean = mean + a%data
wet = a%data > 0
where (wet) b%data = mean
history(:,:,1 + mod(step, 2)) = b%data
a%data = a%data + history(:,:,1)
call smooth(a, step)
most = steepest(a, merge(9, 7, step /= 9), step)
print *, most, count(wet)
if (step == 3) print *, mean(4,4), wet(:,3)
if (step == 4) mean(4,4) = 50
if (step == 5) mean = 0
if (step == 6) call double(mean)
if (step == 8) then
  deallocate(mean)
  allocate(mean, source=goal)
end if"""


def files(step):
    stir = (HERE / "program" / "stir_mod.f90").read_text()
    return {"main.f90": MAIN.format(step=step), "model_mod.f90": MODEL, "stir_mod.f90": stir}


def same_as_fortran(folder, step, fflags=""):
    plain = harness.build(folder / "fortran", files(step), backend="fortran", fflags=fflags)
    program = harness.build(folder, files(step), fp_mode="strict", fflags=fflags)
    for memory in harness.MEMORY_MODES:
        assert program.run(**memory).stdout == plain.run().stdout
    return program


def named_in(program, routine):
    return set(re.findall(rf"call ocl_host_{routine}\('(.*)'\)", program.generated("main_alg.f90")))


def test_arrays_that_are_read_are_compared_only_after_a_change(tmp_path, sweeping):
    program = same_as_fortran(tmp_path, READING)
    wanted = {"main.goal", "main.sea", "model_mod.relax.goal", "model_mod.wind"}
    assert named_in(program, "watch_table") == wanted
    assert program.log == ""


@pytest.mark.parametrize(
    "step",
    [
        "p => aimed\na%data = a%data + aimed\np(4,4) = step",
        "call relax(a, goal + step)",
        "call relax(a, history(:,:,1))\ncall relax(a, goal)",
        "call push(forcing(goal * step), a)",
        "a%data = a%data + goal\n!$ goal(4,4) = step",
        "do j = 1, 9\ndo i = 1, 9\ngoal(1,1) = max(goal(1,1), b%data(i,j) * step)\nend do\nend do\n"
        "a%data = a%data + goal",
    ],
    ids=["pointer", "expression", "section", "constructor", "sentinel", "total of a nest"],
)
def test_arrays_that_may_change_unseen_are_always_compared(tmp_path, step):
    program = same_as_fortran(tmp_path, step)
    assert named_in(program, "watch_table") == set()
    assert "checked for changes in every step" in program.log


def test_arrays_that_each_step_makes_from_fields_stay_on_the_device(tmp_path, sweeping):
    program = same_as_fortran(tmp_path, WRITING, "-O2")
    assert named_in(program, "follow_columns") == {
        *("main.mean", "main.wet", "history"),
        *("model_mod.steepest.slope", "model_mod.smooth.copy"),
    }
    assert program.log == ""
    assert bytes_moved(program, "longer") - bytes_moved(program) < 2000  # Results of reductions.


def test_verify_follows_such_arrays(tmp_path):
    harness.write(tmp_path, files(f"{READING}\n{WRITING}"))
    words = ["verify", "-d", harness.SUPPORT, "main.f90", "--build-dir", "build", "--fflags=-O0"]
    said = harness.command(*words, cwd=tmp_path).stdout
    assert "OpenCL matches Fortran" in said and " mean: largest error" in said


@pytest.mark.parametrize(
    "step",
    [
        "mean = mean + a%data\nprint *, mean(4,4)",
        "mean = mean + a%data\n!$ if (step == 4) mean(4,4) = 0",
        "mean = mean + a%data\nif (step == 4) call relax(b, mean)",
    ],
    ids=["read in each step", "sentinel", "passed to an operation"],
)
def test_arrays_that_the_host_needs_stay_there(tmp_path, step):
    assert named_in(same_as_fortran(tmp_path, step), "follow_columns") == set()


APART = """module apart_mod
use kind_params_mod, only: go_wp
use field_mod
use model_mod
use stir_mod, only: stir
use table_mod, only: table
contains
subroutine now_and_then(f, wind, step)
  type(r2d_field) :: f
  type(forcing) :: wind
  integer :: step
  call invoke(stir(f, step))
  if (mod(step, 4) == 0) then
    table = step
    history(3,3,1) = history(4,4,1) + step
    wind%wind(5,5) = step
  end if
end subroutine
end module
"""


def test_a_file_that_is_generated_without_its_main_program_keeps_its_arrays_right(tmp_path):
    step = """call invoke(assign(a, b))
history(:,:,1) = history(:,:,1) + a%data
a%data = a%data + calm%wind
call now_and_then(b, calm, step)"""
    sources = files(step)
    main = sources.pop("main.f90").replace(
        "implicit none", "use apart_mod\nuse smooth_mod, only: assign", 1
    )
    sources["apart_mod.f90"] = APART
    sources["table_mod.f90"] = "module table_mod\nreal(8) :: table(3) = 0\nend module\n"
    sources["smooth_mod.f90"] = (
        (harness.KERNELS / "smooth_mod.f90")
        .read_text()
        .replace("implicit none", "use table_mod\nimplicit none")
        .replace("= from(i,j)", "= from(i,j) + table(2)")
    )
    plain = harness.build(tmp_path / "fortran", {"main.f90": main, **sources}, backend="fortran")
    harness.write(tmp_path / "modules", sources)
    search = [harness.SUPPORT, tmp_path / "modules"]
    made = generated(tmp_path / "main", {"main.f90": main}, "opencl", search=search).files
    made |= generated(tmp_path / "modules", {"apart_mod.f90": APART}, "opencl", search=search).files
    del sources["apart_mod.f90"]
    sources["case_support_mod.f90"] = (harness.SUPPORT / "case_support_mod.f90").read_text()
    sources |= {name: text for name, text in made.items() if name.endswith(".f90")}
    program = harness.link(tmp_path, sources)
    got, wanted = (x.run(**harness.SEPARATE).stdout.split() for x in (program, plain))
    assert list(map(float, got)) == pytest.approx(list(map(float, wanted)))
