"""Where no hook can go, the invokes transfer the fields concerned, and a warning says why."""

import re

import harness
import pytest
from host_routes import SEARCH, generated

from psyclone_opencl.host.invokes import invokes_of
from psyclone_opencl.host.plan import plan_host
from psyclone_opencl.ir.boundary import ALWAYS, Boundary
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import Sources

STEP = """\
module step_mod
  use field_mod
  use smooth_mod, only: assign
contains
  subroutine step(new, old)
    type(r2d_field) :: new, old
    call invoke(assign(new, old))
  end subroutine
end module
"""
MAIN = """\
program main
  use iso_c_binding
  use grid_mod
  use field_mod
  use step_mod
  {use}
  type(grid_type) :: grid
  type(r2d_field), target :: a, b, spare
  real(8), pointer :: p(:,:)
  {before}
  do n = 1, 9
    call step(a, b)
    {inside}
  end do
end program
"""


def plan(folder, files):
    """For step_mod.f90 alone, as under `psyclone -s`."""
    harness.write(folder, {"step_mod.f90": STEP, **files})
    names = Program(Sources([folder], [folder, *SEARCH], defines=None))
    names.preferred = [names.sources.file(folder / "step_mod.f90")]
    found = plan_host(names, invokes_of(names, names.preferred[0]), lambda file: file.has_invoke)
    (boundary,) = found.boundaries.values()
    return boundary, "\n".join(warning.render("warning") for warning in found.warnings)


def main(use="", before="", inside=""):
    return {"main.f90": MAIN.format(use=use, before=before, inside=inside)}


@pytest.mark.parametrize(
    "files",
    [
        main(before="a%data = 1; call copy_field(a, b); grid%tmask = 1; call unseen(n)"),
        main(inside="spare%data = size(a%data) + a%internal%xstart"),
        main(inside="if (n == 9) then; p => a%get_data(); print *, p(2,2); end if"),
        main(use="use mpi; use dl_timer", inside="call mpi_barrier(0, i); call timer_stop(i)"),
        main(use="!$ use omp_lib", inside="!$ call omp_set_num_threads(2)\n!$ print *, 'a', n"),
        main(inside="!$ i = (grid%nx + a%internal%xstop) / &\n!$& omp_get_max_threads()"),
        {
            **main(use="use odd_mod", inside="call odd(n)"),
            "odd_mod.f90": "module odd_mod\nnot Fortran\nend module",
        },
    ],
)
def test_nothing_moves_for_harmless_host_code(tmp_path, files):
    assert plan(tmp_path, files) == (Boundary(), "")


FETCH_NEW = Boundary(fetch=frozenset({"new"}))
RESEND_OLD = Boundary(resend=frozenset({"old"}))


@pytest.mark.parametrize(
    ("files", "boundary", "line", "reason"),
    [
        (main(inside="print *, a%data(1,1)"), FETCH_NEW, 13, "not rewritten"),
        (main(inside="\n#ifdef DEBUG\nprint *, a%data\n#endif"), FETCH_NEW, 15, "not rewritten"),
        (main(before="p => a%get_data()", inside="x = p(1,1)"), FETCH_NEW, 13, "not rewritten"),
        (main(inside="p => b%get_data(); p = 0"), RESEND_OLD, 13, "not rewritten"),
        (main(before="print *, c_loc(b%data)"), RESEND_OLD, 10, "address is taken"),
        (main(before="real :: f; f(i) = b%data(i,1)"), RESEND_OLD, 10, "address is taken"),
        (main(inside="grid%area_t = 1"), Boundary(grids=True), 13, "grid arrays"),
        (
            main(use="use absent_mod", inside="call stir(b)"),
            Boundary(resend=frozenset({"old"}), grids=True),
            13,
            "source of 'stir' was not found",
        ),
    ],
)
def test_boundaries_cover_only_the_fields_concerned(tmp_path, files, boundary, line, reason):
    found, warnings = plan(tmp_path, files)
    assert found == boundary
    assert f"main.f90:{line}: warning" in warnings
    assert reason in warnings


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({}, "step_mod.f90:7: warning: .* no main program"),
        (main(inside="include 'absent.inc'"), "main.f90:13: warning: cannot find"),
        (main(use="\n#ifdef X\n#define A a%data\n#endif"), "main.f90:8: warning: this macro"),
        (main(inside="not Fortran"), "main.f90:13: warning: cannot parse"),
        (main(inside="!$ A % DATA(2,2) = 0"), "main.f90:13: warning: this line behind"),
        (main(inside="!$ x = 1 + &\n!$& p(2,2)"), "main.f90:13: warning: this line behind"),
        (main(inside="!$ grid%tmask = 0"), "main.f90:13: warning: this line behind"),
        (main(inside="!$ if (n > 2) call stir()"), "main.f90:13: warning: this line behind"),
    ],
)
def test_everything_moves_when_the_callers_are_unknown(tmp_path, files, reason):
    boundary, warnings = plan(tmp_path, files)
    assert boundary == ALWAYS
    assert re.search(reason, warnings)


def test_warnings_quote_the_name_of_a_field(tmp_path):
    assert "has 'a' copied to the host" in plan(tmp_path, main(inside="print *, a%data"))[1]


def test_a_condition_that_runs_an_invoke_makes_later_data_stale(tmp_path):
    inside = "p => a%get_data()\nif (stepped()) then\nprint *, p\nend if"
    function = "contains\nlogical function stepped()\ncall step(a, b)\nend function\nend program"
    text = main(inside=inside)["main.f90"].replace("end program", function)
    assert plan(tmp_path, {"main.f90": text})[0] == FETCH_NEW


def test_recursion_along_a_list_of_fields_ends(tmp_path):
    lists = """module list_mod
use field_mod
type node
  type(r2d_field) :: field
  type(node), pointer :: next
end type
contains
recursive subroutine show(first)
  type(node) :: first
  print *, first%field%data
  if (associated(first%next)) call show(first%next)
end subroutine
end module"""
    inside = "call step(list%field, b); call show(list)"
    files = {"list_mod.f90": lists, **main("use list_mod", "type(node) :: list", inside)}
    assert plan(tmp_path, files)[0] == FETCH_NEW


def test_a_main_program_is_found_through_an_external_procedure(tmp_path):
    files = {
        "driver.f90": "subroutine drive(a, b)\nuse step_mod\ntype(r2d_field) :: a, b\n"
        "do n = 1, 9\ncall step(a, b)\nend do\nend",
        "main.f90": "program main\nuse field_mod\ntype(r2d_field) :: a, b\ncall drive(a, b)\n"
        "print *, a%data\nend",
    }
    assert plan(tmp_path, files)[0] == FETCH_NEW


GENERIC = """module look_mod
use field_mod
{kinds}
interface look
  module procedure coarse, fine, many
end interface
contains
subroutine coarse(f, x)
  type(r2d_field) :: f
  real(low) :: x
end subroutine
subroutine fine(f, x)
  type(r2d_field) :: f
  real(kind(1d0)) :: x
  print *, f%data
end subroutine
subroutine many(f, x)
  type(r2d_field) :: f
  real(low) :: x(:)
  print *, f%data
end subroutine
end module"""
LOW = "integer, parameter :: low = selected_real_kind(6)"


@pytest.mark.parametrize(
    ("argument", "kinds", "boundary"),
    [
        ("2.0 * n", LOW, Boundary()),
        ("2d0 * n", LOW, FETCH_NEW),
        ("[1.0, 2.0]", LOW, FETCH_NEW),
        ("transfer(n, 1.0)", LOW, FETCH_NEW),
        ("2.0", f"#ifdef A\ninteger, parameter :: low = 10\n#else\n{LOW}\n#endif", FETCH_NEW),
    ],
)
def test_a_generic_is_resolved_only_by_what_is_certain(tmp_path, argument, kinds, boundary):
    files = main("use look_mod", "integer :: n", f"call look(a, {argument})")
    assert plan(tmp_path, {**files, "look_mod.f90": GENERIC.format(kinds=kinds)})[0] == boundary


def test_local_fields_are_released_at_each_exit(tmp_path):
    local = """type(r2d_field) :: work
type(r2d_field), save :: kept
call invoke(assign(work, old), assign(kept, old))
if (new%num_halos > 0) return
block
type(r2d_field) :: inner
call invoke(assign(inner, old))
if (new%num_halos < 0) return
end block"""
    step = STEP.replace("call invoke(assign(new, old))", local)
    text = generated(tmp_path, {"step_mod.f90": step, **main()}, "opencl").files["step_mod_alg.f90"]
    released = re.findall(r"call ocl_host_release\((\w+)\)", text)
    assert released == ["work", "inner", "work", "inner", "work"]
