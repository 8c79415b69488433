"""Error paths and arrays of run-time size, in one program that is compared with plain Fortran."""

import direct
import harness
import pytest
import whole

from psyclone_opencl.backend.c.printer import Printer
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk

MODEL = """module model_mod
  use kind_params_mod
  use field_mod, only: r2d_field
  implicit none
  type(r2d_field), target :: state  ! Only the error paths below use it by this name.
  integer :: nz = 0, fault = 0, status = 0
  logical :: warned = .false., verbose = .true.
  character(60) :: message = 'none'
  real(go_wp), allocatable :: thickness(:)
  integer :: widths(2) = [1, 2]
  logical :: corner = .false.
contains
  pure integer function faces()
    faces = nz + 1
  end function

  subroutine set_levels(n)
    integer, intent(in) :: n
    integer :: k
    nz = n
    thickness = [(1 + 0.1_go_wp * k, k = 1, n)]
  end subroutine

  subroutine model_abort(text, value)
    character(*), intent(in) :: text
    real(go_wp), intent(in) :: value
    character(80) :: line
    write(line, '(a, es24.16)') text, value
    if (verbose) print '(2a)', 'FAULT ', trim(line)
    print '(a, es24.16)', 'FAULT with', state%data(4, 4)
    flush(6)
    stop 3
  end subroutine

  subroutine require(holds, i, j)
    logical, intent(in) :: holds
    integer, intent(in) :: i, j
    if (holds) return
    print '(a, 2i4)', 'FAULT at', i, j
    error stop 'requirement not met'
  end subroutine

  function checked_root(x) result(root)
    real(go_wp), intent(in) :: x
    real(go_wp) :: root
    if (x < 0) call model_abort('negative:', x)
    root = sqrt(x)
  end function

  pure function solved(lower, diagonal, right) result(x)
    real(go_wp), intent(in) :: lower(:), diagonal(:), right(:)
    real(go_wp) :: x(size(right))
    real(go_wp), allocatable :: pivot(:)
    integer :: k, n
    n = size(right)
    pivot = diagonal
    x = right
    do k = 2, n
      pivot(k) = pivot(k) - lower(k)**2 / pivot(k-1)
      x(k) = x(k) - lower(k) / pivot(k-1) * x(k-1)
    end do
    x(n:) = x(n:) / pivot(n:)
    do k = n - 1, 1, -1
      x(k) = (x(k) - lower(k+1) * x(k+1)) / pivot(k)
    end do
  end function
end module
"""
KERNELS = {
    "column": """use model_mod
        real(go_wp) :: t(nz), flux(0:faces() - 1, widths(2)), row(size(a, 1))
        logical :: warm(nz)
        character(nz) :: marks
        integer :: k, wet
        wet = nz - mod(i + j, 3)
        t = [(a(i,j) + sin(u(i,j) * k), k = 1, nz)]
        warm = t > 1
        marks = ''
        do k = 1, wet
          if (warm(k)) marks(k:k) = 'w'
        end do
        t(:wet) = solved(-thickness(:wet), 4 * thickness(:wet), t(wet:1:-1))
        flux = 0
        flux(1:, 2) = t - eoshift(t, 1)
        row = 2 * a(:, j)
        u(i,j) = sum(flux) + sum(pack(t, warm)) + index(marks, 'ww') + row(i + 1)""",
    "large": """real(go_wp) :: first(9000), second(3, 4000)
        first = a(i,j)
        first(i * j) = u(i,j)
        second = spread(first(1:8000:2), 1, 3)
        u(i,j) = sum(second) / size(second) + first(12)""",
    "guarded": """use model_mod
        use gocean_mod, only: gocean_stop
        logical :: bad
        u(i,j) = u(i,j) + 1
        bad = (i == 7 .and. j == 3) .or. (i == 3 .and. j == 5)
        u(i,j) = checked_root(merge(-1, 1, bad .and. fault == 1) * (9 + u(i,j)**2))
        call require(.not. (bad .and. fault == 2), i, j)
        if (bad .and. fault == 3) call gocean_stop('FAULT in the library')""",
    "warning": """use model_mod
        u(i,j) = u(i,j) / 2
        corner = corner .or. (fault == 4 .and. i == 2 .and. j == 2)
        if (warned) return
        if (fault == 4 .and. i + j == 9) then
          write(message, '(a, 2i3, es24.16)') 'large at', i, j, u(i,j) + state%data(i,j)
          warned = .true.
          status = 7
          u(i,j) = 0
        end if
        u(i,j) = u(i,j) + a(i-1,j)""",
}
BODY = """call get_command_argument(1, message)
read(message, *) fault
state = r2d_field(grid, GO_T_POINTS)
call fill(state, 4)
do step = 1, 3
  call set_levels(40 * modulo(2 * step, 3) + 3)
  call invoke(column(u, a), large(v, u), column(state, v))
  call report('column', u)
  call report('large', v)
  call invoke(warning(v, a), guarded(u, v))
  call report('guarded', u)
  call report('warning', v)
  print *, 'FLAGS ', warned, corner, status, trim(message)
end do"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    files = whole.files(KERNELS, BODY, "use model_mod") | {"model_mod.f90": MODEL}
    return [harness.build(folder / x, files, backend=x) for x in ("fortran", "opencl")]


def said(done):
    """The words of the program's own messages, with numbers rounded."""
    lines = (done.stdout + done.stderr).splitlines()
    marked = [x for x in lines if any(word in x for word in ("FAULT", "FLAGS", "STOP"))]
    return [f"{float(x):.9g}" if "E+" in x or "E-" in x else x for y in marked for x in y.split()]


@pytest.mark.parametrize("memory", [{}, harness.SEPARATE], ids=["shared", "separate"])
@pytest.mark.parametrize("fault", range(5))
def test_results_messages_and_status_are_fortrans(programs, fault, memory):
    wanted, found = (program.run(fault, check=False, **memory) for program in programs)
    assert (wanted.returncode == 0) == (fault in (0, 4))
    assert found.returncode == wanted.returncode
    assert said(found) == said(wanted)
    harness.assert_same_results(found.stdout, wanted.stdout)


def test_a_stop_is_announced_with_its_line(programs):
    line = MODEL.split("\n").index("    stop 3") + 1
    assert f"model_mod.f90:{line}" in programs[1].run(1, check=False).stderr


def test_only_a_path_that_goes_on_is_warned_of(programs):
    warnings = [line for line in programs[1].log.splitlines() if "the host runs" in line]
    assert len(warnings) == 2
    assert all("'warning_code'" in line for line in warnings)


FLAGS = """
---
logical :: bad
integer :: code, count
---
subroutine raise(flag)
  logical :: flag
  flag = .true.
end subroutine
subroutine complain(level)
  if (bad) return
  count = count + 1
  print *, level
end subroutine
subroutine fail(level)
  call complain(level)
  if (level > 1) call exit(level)
end subroutine"""


@pytest.mark.parametrize(
    ("text", "stops"),
    [
        ("if (i > 3) code = 2", [False]),
        ("if (i > 3) call raise(bad)", [False]),
        ("bad = bad .or. i > 3", [False]),
        ("character(9) :: line\nif (i > 3) write(line, *) i", [False]),
        ("if (i > 3) call fail(2)", [True]),
        ("if (i > 3) then\ncall raise(bad)\nprint *, a(i+1,j)\ncall fail(2)\nendif", [True]),
        ("if (i > 3) then\ncode = 1\nif (j > 3) return\nstop\nendif", [False]),
        (
            "if (i > 3) then\nprint *, j\nif (j > 3) then\nstop\nelse\ncall abort()\nendif\nendif",
            [True],
        ),
        ("if (i > 3) then\nif (j > 3) then\ncode = 1\nreturn\nendif\nstop\nendif", [False]),
        (
            "if (i > 3) goto 1\nif (j > 3) goto 2\nreturn\n1 print *, i\n2 print *, j\nstop",
            [True] * 2,
        ),
    ],
)
def test_forms_of_error_paths(text, stops):
    kernel = direct.read(text + FLAGS)
    assert kernel.problems == ()
    assert [node.stops for node in walk(kernel.body) if isinstance(node, ir.Trap)] == stops


@pytest.mark.parametrize(
    ("statements", "length"),
    [
        ("k = nz + 1\nk = k + 1", lambda nz: nz + 2),
        ("k = nz\nif (i > 2) k = 2 * nz - 5", lambda nz: max(nz, 2 * nz - 5)),
        ("k = min(m(i,j), nz)", lambda nz: nz),
        ("k = 0\ndo l = 1, nz\nif (a(l,j) > 0) k = l\nend do", lambda nz: nz),
        ("do k = 1, nz\nif (a(k,j) > 0) exit\nend do", lambda nz: max(nz, 1) + 1),
        ("k = nz - mod(i, 3)", lambda nz: nz + 2),
        ("k = nz * (nz - 1) / 2", lambda nz: nz * (nz - 1) // 2),
        ("k = abs(nz - 4)**2", lambda nz: (nz - 4) ** 2),
        ("k = nz / m(i,j)", lambda nz: nz),
    ],
)
def test_the_host_is_given_a_bound_for_a_size(statements, length):
    text = f"real, allocatable :: v(:)\n{statements}\nallocate(v(k))\nv = 1\n---\ninteger :: nz"
    kernel = direct.read(text)
    assert kernel.problems == ()
    (array,) = kernel.work
    formula = Printer().expr(array.length).replace("/", "//")
    assert [eval(formula, {"nz_": nz}) for nz in (0, 3, 50)] == list(map(length, (0, 3, 50)))
