"""Programs that call code which is not analysed: a compiled library, C, and unparsed Fortran."""

from scenarios import Scenario

#: Compiled beforehand, and kept off the search path.
LIBRARY = """module binary_mod
double precision, pointer :: kept(:,:)
integer, pointer :: kept_mask(:,:)
procedure(), pointer :: hook
type box
  double precision, pointer :: values(:,:)
end type
type, abstract :: task
contains
  procedure(work), deferred :: work
end type
abstract interface
  subroutine work(self)
    import
    class(task) :: self
  end subroutine
end interface
interface operator(.norm.)
  module procedure norm
end interface
contains
subroutine register(values)
  double precision, target :: values(:,:)
  kept => values
end
subroutine register_mask(values)
  integer, target :: values(:,:)
  kept_mask => values
end
subroutine flood()
  kept_mask(4:6,4:6) = 0
end
double precision function mean_square()
  mean_square = sum(kept**2) / size(kept)
end
subroutine damp()
  kept = kept / 2
end
function view()
  double precision, pointer :: view(:,:)
  view => kept
end
subroutine aim(p)
  double precision, pointer :: p(:,:)
  p => kept
end
integer function load(values)
  double precision :: values(:,:)
  values = values + 1
  load = 0
end
double precision function norm(x)
  type(box), intent(in) :: x
  norm = sum(x%values**2)
end
subroutine twice(procedure)
  external procedure
  call procedure()
  call procedure()
end
subroutine fire()
  call hook()
end
subroutine perform(x)
  class(task) :: x
  call x%work()
  call x%work()
end
end module
"""


def _only(names):
    return f"use binary_mod, only: {names}"


def _shared(name, statements):
    """A module with two fields, and a procedure that has no arguments."""
    return f"FIELD, target :: x, y\ncontains\nsubroutine {name}()\n{statements}\nend subroutine"


_FIELDS = "NEW(x, 3)\nNEW(y, 4)\n"

SCENARIOS = {
    "library_keeps_data": Scenario(
        "call register(b%data)\nSTEP(b, a)\ntotal = mean_square()\ncall damp()\nSTEP(a, b)",
        uses=_only("register, mean_square, damp"),
    ),
    "kept_through_wrappers": Scenario(
        "FIELD, target :: f(2)\n--\nNEW(f(1), 3)\nNEW(f(2), 4)\nk = 2\ncall watch(f(k))\nk = 1\n"
        "STEP(f(2), a)\ncall look()",
        host=f"{_only('register, mean_square')}\ncontains\nsubroutine watch(f)\n"
        f"FIELD, target :: f\n"
        "call pass_on(f%data)\nend\nsubroutine pass_on(v)\nREAL, target :: v(:,:)\n"
        "call register(v)\nend\nsubroutine look()\ntotal = mean_square()\nend",
    ),
    "kept_through_pointer": Scenario(
        "REAL, pointer :: p(:,:)\n--\np => b%data\ncall register(p)\np => a%data\nSTEP(b, a)\n"
        "total = mean_square()",
        uses=_only("register, mean_square"),
    ),
    "kept_then_moved": Scenario(
        "FIELD, allocatable, target :: x, y\n--\nallocate(x)\nNEW(x, 3)\ncall register(x%data)\n"
        "call move_alloc(x, y)\nSTEP(y, a)\ntotal = mean_square()",
        uses=_only("register, mean_square"),
    ),
    "kept_pointer_is_public": Scenario(
        "call register(b%data)\nSTEP(b, a)\ntotal = sum(kept**2)\nSTEP(b, a)\nkept(4,4) = 9\n"
        "STEP(a, b)",
        uses=_only("register, kept"),
    ),
    "kept_pointer_comes_back": Scenario(
        "REAL, pointer :: p(:,:), q(:,:)\n--\ncall register(b%data)\np => view()\ncall aim(q)\n"
        "STEP(b, a)\ntotal = sum(p**2)\nSTEP(b, a)\nq(4,4) = 9\nSTEP(a, b)",
        uses=_only("register, view, aim"),
    ),
    "kept_grid_array": Scenario(
        "call register_mask(grid%tmask)\nSTEP(b, a)\ncall flood()\nSTEP(a, b)",
        uses=_only("register_mask, flood"),
    ),
    "function_writes": Scenario(
        "do n = 1, 2\nSTEP(b, a)\nif (load(b%data) /= 0) exit\nSTEP(a, b)\nend do",
        uses=_only("load"),
    ),
    "operator_of_library": Scenario(
        "type(box) :: x\n--\nx = box(b%data)\nSTEP(b, a)\ntotal = .norm. x",
        uses=_only("box, operator(.norm.)"),
    ),
    "callback_runs_invoke": Scenario(
        f"REAL, pointer :: p(:,:)\n--\n{_FIELDS}p => x%get_data()\ncall twice(advance)\n"
        "total = total + sum(p**2)",
        device=_shared("advance", "y%data = y%data + x%data\nSTEP(x, y)"),
        uses=_only("twice"),
    ),
    "callback_is_stored": Scenario(
        f"{_FIELDS}hook => look\nSTEP(x, y)\ncall fire()",
        host=_shared("look", "total = sum(x%data**2)"),
        uses=_only("hook, fire"),
    ),
    "callback_by_binding": Scenario(
        "type(job) :: t\n--\nNEW(t%f, 3)\nSTEP(t%f, a)\ncall perform(t)\nSTEP(b, t%f)",
        host=f"{_only('task')}\ntype, extends(task) :: job\nFIELD :: f\ncontains\n"
        "procedure :: work\nend type\ncontains\nsubroutine work(self)\nclass(job) :: self\n"
        "self%f%data = self%f%data / 2\nend",
        uses=_only("perform"),
    ),
    "callback_from_c": Scenario(
        """integer(c_int) :: order(3) = [3, 5, 4]
interface
subroutine qsort(base, count, bytes, compare) bind(c)
import
integer(c_int) :: base(*)
integer(c_size_t), value :: count, bytes
type(c_funptr), value :: compare
end
end interface
type(c_funptr) :: how
--
NEW(x, 3)
x%data(4,4) = 9
STEP(x, a)
how = c_funloc(compare)
call qsort(order, 3_c_size_t, 4_c_size_t, how)
total = sum(order * [1, 10, 100])""",
        host="FIELD :: x\ncontains\ninteger function compare(i, j) bind(c)\n"
        "compare = merge(1, -1, x%data(i,i) > x%data(j,j))\nend",
        uses="use iso_c_binding",
    ),
    "unparsed_uses_module": Scenario(
        "NEW(x, 3)\nSTEP(x, a)\nSTEP(b, a)\ncall odd(1.0_go_wp, b)\nSTEP(a, x)",
        host="""FIELD :: x
contains
subroutine odd(factor, f)
REAL :: factor(..)
FIELD :: f
select rank (factor)
rank (0)
x%data = x%data + factor * f%data
call plain(f)
end select
end subroutine
subroutine plain(f)
FIELD :: f
f%data(4,4) = x%data(5,5)
end subroutine""",
    ),
}
