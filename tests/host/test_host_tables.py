"""A launch skips comparing a module array only if every change of that array is announced."""

import harness
import pytest
from host_routes import generated

KERNEL = (
    (harness.KERNELS / "smooth_mod.f90")
    .read_text()
    .replace("implicit none", "use table_mod\nimplicit none")
    .replace("= from(i,j)", "= from(i,j) + table(2) + model%rates(1)")
)
TABLES = """module table_mod
type settings
  real(8) :: rates(3) = 0, time = 0
end type
type(settings) :: model
real(8), allocatable{attributes} :: table(:)
contains
subroutine bump(values)
real(8) :: values(:)
values = values + 1
end subroutine
subroutine refresh()
table = 2 * table
end subroutine
end module
"""
MAIN = """program main
use grid_mod
use field_mod
use case_support_mod
use table_mod
use smooth_mod, only: assign
type(grid_type), target :: grid
type(r2d_field) :: a, b
real(8), pointer :: p(:)
character(40) :: text
namelist /edit/ table
call start_case()
call make_grid(grid, 9, 9)
a = r2d_field(grid, GO_T_POINTS)
b = a
table = [1, 2, 3]
do n = 1, 9
call invoke(assign(b, a), assign(a, b))
{inside}
end do
call report('a', a)
contains
subroutine through(values)
real(8) :: values(:)
call invoke(assign(b, a))
values = 1
end subroutine
end program
"""


def files(inside, attributes=""):
    tables = TABLES.format(attributes=attributes)
    return {
        "main.f90": MAIN.format(inside=inside),
        "table_mod.f90": tables,
        "smooth_mod.f90": KERNEL,
    }


@pytest.mark.parametrize(
    ("inside", "attributes", "is_watched", "announcements"),
    [
        ("model%time = n; print *, table", "", True, 0),
        ("call refresh()", "", True, 1),
        ("do k = 1, 3\ntable(k) = n\nend do", ", target", True, 1),
        ("p => table", ", target", False, 0),
        ("call through(table)", "", False, 0),
        ("call unseen()", "", False, 0),
        ("continue", ", volatile", False, 0),
    ],
)
def test_which_arrays_are_watched(tmp_path, inside, attributes, is_watched, announcements):
    made = generated(tmp_path, files(inside, attributes), "opencl", search=[harness.SUPPORT])
    text = made.files["main_alg.f90"]
    assert ("ocl_host_watch_table('table')" in text) == is_watched
    assert text.count("call ocl_host_table_changed(") == announcements


def test_every_kind_of_change_reaches_the_kernel(tmp_path):
    changes = [
        "table(2) = 5",
        "call bump(table)",
        "call refresh()",
        "text = '&edit table(2)=0.5 /'; read(text, edit)",
        "associate (t => table); t(2) = 7; end associate",
        "deallocate(table); allocate(table(3), source=4d0)",
        "model%rates(1) = 3",
        "model = settings(6)",
    ]
    cases = "".join(f"case ({n})\n{change}\n" for n, change in enumerate(changes, 1))
    source, search = files(f"select case (n)\n{cases}end select"), [harness.SUPPORT]
    plain = harness.build(tmp_path / "plain", source, search=search, backend="fortran")
    program = harness.build(
        tmp_path / "device", source, search=search, specialise=False, tune=False
    )
    assert "ocl_host_watch_table('model')" in program.generated("main_alg.f90")
    harness.assert_same_results(program.run(**harness.SEPARATE).stdout, plain.run().stdout)
