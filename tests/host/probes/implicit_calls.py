"""Procedures that run without a plain call, and objects whose form is known only at run time."""

from scenarios import Scenario

_HOLDER = """type holder
FIELD :: f
contains
final :: close
end type
contains
subroutine close(self)
type(holder), intent(inout) :: self
if (allocated(self%f%data)) total = total + sum(self%f%data**2)
end subroutine"""

SCENARIOS = {
    "final_at_block_end": Scenario(
        "block\ntype(holder) :: h\nNEW(h%f, 3)\nSTEP(h%f, a)\nend block", host=_HOLDER
    ),
    "final_at_assignment": Scenario(
        "type(holder), save :: h, g\n--\nNEW(h%f, 3)\nNEW(g%f, 4)\nSTEP(h%f, a)\nh = g\n"
        "STEP(b, h%f)",
        host=_HOLDER,
    ),
    "final_at_intent_out": Scenario(
        "type(holder), save :: h\n--\nNEW(h%f, 3)\nSTEP(h%f, a)\ncall reset(h)",
        host=f"{_HOLDER}\nsubroutine reset(h)\ntype(holder), intent(out) :: h\nend subroutine",
    ),
    "final_of_extension": Scenario(
        "class(base), allocatable :: x\n--\nallocate(child :: x)\nNEW(x%f, 3)\nSTEP(x%f, a)\n"
        "deallocate(x)",
        host="""type base
FIELD :: f
end type
type, extends(base) :: child
contains
final :: close
end type
contains
subroutine close(self)
type(child), intent(inout) :: self
total = sum(self%f%data**2)
end subroutine""",
    ),
    "final_of_tracer": Scenario(
        "type(tracer), allocatable :: x\n--\nallocate(x)\nNEW(x%r2d_field, 3)\n"
        "STEP(x%r2d_field, a)\ndeallocate(x)",
        host="""type, extends(r2d_field) :: tracer
contains
final :: close
end type
contains
subroutine close(self)
type(tracer), intent(inout) :: self
total = sum(self%data**2)
end subroutine""",
    ),
    "final_runs_invoke": Scenario(
        "type(guard), allocatable :: g\n--\nallocate(g)\ng%x => a\ng%y => b\ndeallocate(g)\n"
        "total = sum(b%data**2)",
        device="""type guard
FIELD, pointer :: x, y
contains
final :: close
end type
contains
subroutine close(self)
type(guard), intent(inout) :: self
STEP(self%y, self%x)
end subroutine""",
    ),
    "component_assignment_adds": Scenario(
        "type(outer) :: x, y\n--\nNEW(x%s(2)%f, 3)\nNEW(y%s(2)%f, 4)\nSTEP(x%s(2)%f, a)\n"
        "STEP(y%s(2)%f, b)\nx = y\nSTEP(a, x%s(2)%f)",
        host="""type summed
FIELD :: f
contains
procedure :: add
generic :: assignment(=) => add
end type
type outer
type(summed) :: s(2)
end type
contains
elemental subroutine add(to, from)
class(summed), intent(inout) :: to
type(summed), intent(in) :: from
if (allocated(from%f%data)) to%f%data = to%f%data + from%f%data
end subroutine""",
    ),
    "defined_input": Scenario(
        "type(view) :: v\ncharacter(9) :: text\n--\nv%p => b%data\nSTEP(b, a)\ntext = '7.5'\n"
        "read(text, '(dt)') v\nSTEP(a, b)",
        host="""type view
REAL, pointer :: p(:,:)
end type
interface read(formatted)
module procedure get
end interface
contains
subroutine get(self, unit, iotype, list, iostat, iomsg)
class(view), intent(inout) :: self
integer, intent(in) :: unit, list(:)
character(*), intent(in) :: iotype
integer, intent(out) :: iostat
character(*), intent(inout) :: iomsg
read(unit, '(f3.1)', iostat=iostat) self%p(4,4)
end subroutine""",
    ),
    "namelist_pointer": Scenario(
        "REAL, pointer :: p(:,:)\ncharacter(40) :: text\nnamelist /edits/ p\n--\np => b%data\n"
        "STEP(b, a)\ntext = '&edits p(4,4)=7 /'\nread(text, nml=edits)\nSTEP(a, b)"
    ),
    "namelist_of_module": Scenario(
        "character(60) :: text(3)\n--\nprobe => b%data(4,4)\nSTEP(b, a)\nwrite(text, shown)\n"
        "read(text(2)(index(text(2), '=') + 1:), *) total",
        host="REAL, pointer :: probe\nnamelist /shown/ probe",
    ),
    "namelist_changes_subscript": Scenario(
        "character(20) :: text\nnamelist /place/ i\n--\nSTEP(b, a)\ni = 2\ndo k = 3, 8\n"
        "total = total + b%data(i,k)\nwrite(text, '(a,i1,a)') '&place i=', k, ' /'\n"
        "read(text, place)\nend do"
    ),
    "entry_with_arguments": Scenario(
        "STEP(b, a)\ncall second(0.5_go_wp, b)\nSTEP(a, b)\ntotal = corner(a)",
        host="""contains
subroutine first(n)
FIELD :: f
REAL :: x
return
entry second(x, f)
f%data = x * f%data
end subroutine
function middle(f)
FIELD :: f
REAL :: middle, corner
middle = 0
return
entry corner(f)
corner = f%data(3,3)
end function""",
    ),
    "entry_of_external": Scenario(
        "call prepare_wind()\nNEW(wind, 3)\nSTEP(wind, a)\ncall gust()\nSTEP(b, wind)",
        host="FIELD :: wind",
        external="subroutine prepare_wind()\nuse entry_of_external_host\nreturn\nentry gust()\n"
        "wind%data = 2 * wind%data\nend",
    ),
    "implied_loop_of_invokes": Scenario(
        "total = sum([(stepped(a, b), k = 1, 3)])",
        device="contains\nREAL function stepped(x, y)\nFIELD :: x, y\nstepped = y%data(4,4)\n"
        "x%data = x%data + 1\nSTEP(y, x)\nend function",
    ),
    "reader_beside_invoke": Scenario(
        "total = sum([(peek(b), stepped(a, b), k = 1, 2)])",
        host="contains\nREAL function peek(f)\nFIELD :: f\npeek = f%data(4,4)\nend function",
        device="contains\nREAL function stepped(x, y)\nFIELD :: x, y\nstepped = 0\nSTEP(y, x)\n"
        "end function",
    ),
    "pointer_function_target": Scenario(
        "STEP(b, a)\ncell(b, 4) = 7\nSTEP(a, b)",
        host="contains\nfunction cell(f, n)\nFIELD, target :: f\nREAL, pointer :: cell\n"
        "cell => f%data(n,n)\nend function",
    ),
    "statement_function_calls": Scenario(
        "REAL :: twice\ntwice(n) = 2 * peek(n)\n--\nNEW(shared, 3)\nSTEP(shared, a)\n"
        "total = twice(4)",
        host="FIELD :: shared\ncontains\nREAL function peek(n)\npeek = shared%data(n,n)\n"
        "end function",
    ),
    "character_function": Scenario(
        "character(24), external :: shown\ncharacter(24) :: text\n--\nSTEP(b, a)\ntext = shown(b)\n"
        "read(text, *) total",
        external="character(24) function shown(f)\nuse field_mod\nFIELD :: f\n"
        "write(shown, '(es24.16)') f%data(4,4)\nend",
    ),
    "alternate_returns": Scenario(
        "STEP(b, a)\ncall test(*1, *2, b)\n1 total = 1\n2 total = total + 2\nSTEP(a, b)",
        host="contains\nsubroutine test(*, *, f)\nFIELD :: f\nf%data = -f%data\nreturn 2\n"
        "end subroutine",
    ),
    "list_of_fields": Scenario(
        "type(node), target :: x, y\nFIELD, pointer :: p\n--\nallocate(x%next)\nNEW(x%next%f, 3)\n"
        "STEP(x%next%f, a)\ncall keep(x, y)",
        host="""type node
FIELD :: f
type(node), allocatable :: next
end type
contains
subroutine keep(from, to)
type(node), value :: from
type(node) :: to
total = sum(from%next%f%data**2)
end subroutine""",
    ),
    "class_default_copy": Scenario(
        "class(base), allocatable :: x, y\n--\nallocate(child :: x)\nselect type (x)\n"
        "type is (child)\nNEW(x%f, 3)\nSTEP(x%f, a)\nend select\nselect type (z => x)\n"
        "class default\nallocate(y, source=z)\nend select\nselect type (y)\ntype is (child)\n"
        "total = sum(y%f%data**2)\nend select",
        host="type base\nend type\ntype, extends(base) :: child\nFIELD :: f\nend type",
    ),
    "unlimited_holds_state": Scenario(
        "class(*), allocatable :: x, y\n--\nallocate(state :: x)\nselect type (x)\n"
        "type is (state)\nNEW(x%f, 3)\nSTEP(x%f, a)\nend select\nallocate(y, source=x)\n"
        "select type (y)\ntype is (state)\nSTEP(b, y%f)\nend select",
        host="type state\nFIELD :: f\nend type",
    ),
    "base_class_copy": Scenario(
        "class(field_type), allocatable :: x\n--\nSTEP(b, a)\ncall clone(b, x)\nselect type (x)\n"
        "type is (r2d_field)\ntotal = sum(x%data**2)\nend select",
        host="contains\nsubroutine clone(from, to)\nclass(field_type) :: from\n"
        "class(field_type), allocatable :: to\nallocate(to, source=from)\nend subroutine",
    ),
    "set_field_by_base_class": Scenario(
        "STEP(b, a)\ncall clear(b)\nSTEP(a, b)",
        host="contains\nsubroutine clear(f)\nclass(field_type) :: f\ncall set_field(f, 2.0_go_wp)\n"
        "end subroutine",
    ),
    "field_through_c_pointer": Scenario(
        "FIELD, pointer :: p\ntype(c_ptr) :: c\n--\nc = c_loc(b)\ncall c_f_pointer(c, p)\n"
        "STEP(p, a)\ntotal = sum(b%data**2)\n"
        "b%data = 2 * b%data\nSTEP(a, p)",
        uses="use iso_c_binding",
    ),
    "generic_extends_library": Scenario(
        "STEP(b, a)\ncall copy_field(b, region_type(1,1,3,3,3,3), region_type(1,1,5,5,5,5))\n"
        "call copy_field(b, a, 2.0_go_wp)\nSTEP(b, a)",
        uses="use region_mod",
        host="""interface copy_field
module procedure scaled
end interface
contains
subroutine scaled(from, to, factor)
FIELD :: from, to
REAL :: factor
to%data = factor * from%data
end subroutine""",
    ),
    "library_procedure_passed": Scenario(
        "STEP(b, a)\ncall apply(set_field, b)\nSTEP(a, b)",
        host="contains\nsubroutine apply(work, f)\nprocedure(set_field) :: work\nFIELD :: f\n"
        "call work(f, 3.0_go_wp)\nend subroutine",
    ),
    "named_like_a_library": Scenario(
        "STEP(b, a)\ncall clip(b%data, size(b%data))\ncall timer_bump(b)\nSTEP(a, b)",
        external="subroutine clip(x, n)\nreal(8) :: x(n)\nx = min(x, 0.5d0)\nend\n"
        "subroutine timer_bump(f)\nuse field_mod\nFIELD :: f\nf%data = f%data + 1\nend",
    ),
    "specification_function": Scenario(
        "STEP(b, a)\ncall sized(b)",
        host="""contains
pure integer function positive(f)
FIELD, intent(in) :: f
positive = count(f%data > 0.3)
end function
subroutine sized(f)
FIELD, intent(in) :: f
character(positive(f)) :: text
total = len(text)
end subroutine""",
    ),
    "zero_based_rectangle": Scenario(
        "REAL, allocatable :: work(:,:)\n--\n"
        "allocate(work(-2:size(b%data,1) - 3, 0:size(b%data,2) - 1), source=1.0_go_wp)\n"
        "call move_alloc(work, b%data)\nSTEP(b, a)\ntotal = sum(b%data(:1,3)**2)\n"
        "call b%write_to_device(3, 3, 2, 2)\nb%data(0,:) = 3\nSTEP(a, b)\n"
        "work = b%data\ndeallocate(b%data)\nallocate(b%data(size(work,1), size(work,2)))\n"
        "b%data(:,:) = work"
    ),
}
