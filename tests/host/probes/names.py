"""Renamed and hidden names, calls that are resolved at run time, and kernels that use modules."""

from probes.look_alikes import between
from scenarios import Scenario


def _kernel(declarations, statement):
    """A module with a kernel `nudge(new)`, which runs on the host if it cannot be translated."""
    return f"""use kernel_mod
use argument_mod
{declarations}
type, extends(kernel_type) :: nudge
type(go_arg), dimension(1) :: meta_args = (/ go_arg(GO_READWRITE, GO_CT, GO_POINTWISE) /)
integer :: ITERATES_OVER = GO_INTERNAL_PTS
integer :: index_offset = GO_OFFSET_NE
contains
procedure, nopass :: code => nudge_code
end type
contains
subroutine nudge_code(i, j, new)
integer, intent(in) :: i, j
REAL, intent(inout) :: new(:,:)
{statement}
end subroutine"""


_SHAPES = """type base
contains
procedure :: touch => leave
procedure, pass(self) :: last => leave_last
generic :: operator(.gt.) => last
end type
type, extends(base) :: child
contains
procedure :: touch => double
procedure, pass(self) :: last => read_last
end type
contains
subroutine leave(self, f)
class(base) :: self
FIELD :: f
end subroutine
subroutine double(self, f)
class(child) :: self
FIELD :: f
f%data = 2 * f%data
end subroutine
REAL function leave_last(f, self)
FIELD, intent(in) :: f
class(base), intent(in) :: self
leave_last = 0
end function
REAL function read_last(f, self)
FIELD, intent(in) :: f
class(child), intent(in) :: self
read_last = sum(f%data**2)
end function"""
_CHILD = "class(base), allocatable :: x"
_MANY = "NEW(f(1), 3)\nNEW(f(2), 4)\nNEW(f(3), 5)\nSTEP(f(3), b)\n{}\nSTEP(b, f(3))"

SCENARIOS = {
    "renamed_in_assignment": between(
        "NEW(x, 3)\nNEW(z, 4)\nz = b\nSTEP(b, z)\nSTEP(a, x)",
        "FIELD :: x",
        host="FIELD :: x",
        uses="use renamed_in_assignment_host, only: z => x",
    ),
    "renamed_state": between(
        "z%f = b\nx = z\nSTEP(b, x%f)\nz%f%data = b%data\ncall z%f%write_to_device(2, 2, 3, 3)\n"
        "STEP(b, z%f)",
        "type(state) :: x",
        host="type state\nFIELD :: f\nend type\ntype(state) :: x",
        uses="use renamed_state_host, only: z => x",
    ),
    "two_fields_of_one_name": between(
        "NEW(z, 3)\nSTEP(z, a)\ncall mix(b)\nSTEP(b, z)",
        host="FIELD :: b\ncontains\nsubroutine mix(f)\nFIELD :: f\nb%data = b%data + f%data\nend",
        uses="use two_fields_of_one_name_host, only: z => b",
    ),
    "renamed_library": between(
        "call duplicate(b, a)\nSTEP(b, a)\ncall wipe(b, 1.5_go_wp)",
        uses="use field_mod, only: duplicate => copy_field, wipe => set_field",
    ),
    "use_in_block": between(
        "call start()\nblock\nuse use_in_block_host, only: a => x\nSTEP(a, b)\nb = a\n"
        "total = sum(a%data**2)\nend block",
        host="FIELD :: x\ncontains\nsubroutine start()\nNEW(x, 3)\nend",
    ),
    "module_field_hidden_at_call": between(
        "NEW(x, 3)\nSTEP(x, b)\nblock\ninteger :: x\ncall double()\nend block\nSTEP(b, x)",
        host="FIELD :: x\ncontains\nsubroutine double()\nx%data = 2 * x%data\nend",
    ),
    "private_module_field": Scenario(
        "call start()\nSTEP(b, a)\ncall with_hidden(advance, b)\ntotal = hidden_sum()",
        host="FIELD, private :: x\ncontains\nsubroutine start()\nNEW(x, 3)\nend\n"
        "subroutine with_hidden(work, f)\nFIELD :: f\nexternal work\ncall work(x, f)\nend\n"
        "REAL function hidden_sum()\nhidden_sum = sum(x%data**2)\nend",
        device="contains\nsubroutine advance(new, old)\nFIELD :: new, old\nSTEP(new, old)\nend",
    ),
    "private_component_assigned": between(
        "call put(x, b)\ny = x\ncall get(y, a)\nSTEP(b, a)",
        "type(sealed) :: x, y",
        host="type sealed\nFIELD, private :: f\nend type\ncontains\nsubroutine put(s, f)\n"
        "type(sealed) :: s\nFIELD :: f\ns%f = f\nend\nsubroutine get(s, f)\ntype(sealed) :: s\n"
        "FIELD :: f\nf = s%f\nend",
    ),
    "overriding_binding": between("allocate(child :: x)\ncall x%touch(b)", _CHILD, host=_SHAPES),
    "overriding_operator": between("allocate(child :: x)\ntotal = b > x", _CHILD, host=_SHAPES),
    "binding_in_class_guard": between(
        "allocate(child :: x)\nselect type (y => x)\nclass is (base)\ntotal = b > y\nend select",
        _CHILD,
        host=_SHAPES,
    ),
    "binding_of_component": between(
        "allocate(child :: s(2)%x)\nassociate (y => s(2)%x)\ncall y%touch(b)\nend associate",
        f"type slot\n{_CHILD}\nend type\ntype(slot) :: s(2)",
        host=_SHAPES,
    ),
    "procedure_component": between(
        "x = rule(halve)\ncall x%work(b)",
        "type(rule) :: x",
        host="type rule\nprocedure(halve), pointer, nopass :: work\nend type\ncontains\n"
        "subroutine halve(f)\nFIELD :: f\nf%data = f%data / 2\nend",
    ),
    "generic_named_as_specific": between(
        "work => halve\ncall work(b)",
        "procedure(halve), pointer :: work",
        host="interface halve\nmodule procedure halve, halve_number\nend interface\ncontains\n"
        "subroutine halve(f)\nFIELD :: f\nf%data = f%data / 2\nend\n"
        "subroutine halve_number(x)\nx = x / 2\nend",
    ),
    "constructor_function": between(
        "x = summary(b)\ny = summary(b%data(4,4))\ntotal = x%value + y%value",
        "type(summary) :: x, y",
        host="type summary\nREAL :: value\nend type\ninterface summary\nmodule procedure of\n"
        "end interface\ncontains\ntype(summary) function of(f)\nFIELD :: f\n"
        "of%value = sum(f%data**2)\nend",
    ),
    "constructor_copies_field": between(
        "x = pair(b, a%data)\nSTEP(b, x%f)\ntotal = sum(x%v**2)",
        "type(pair) :: x",
        host="type pair\nFIELD :: f\nREAL, allocatable :: v(:,:)\nend type",
    ),
    "assignment_from_number": between(
        "b = 2.0_go_wp\nSTEP(b, a)\nv = b\ntotal = sum(v**2)\nb = v / 2",
        "REAL :: v(3)",
        host="""interface assignment(=)
module procedure add_number, add_list, take
end interface
contains
subroutine add_number(f, x)
FIELD, intent(inout) :: f
REAL, intent(in) :: x
f%data = f%data + x
end subroutine
subroutine add_list(f, x)
FIELD, intent(inout) :: f
REAL, intent(in) :: x(:)
f%data = f%data + x(2)
end subroutine
subroutine take(x, f)
REAL, intent(out) :: x(:)
FIELD, intent(in) :: f
x = f%data(4:6,4)
end subroutine""",
    ),
    "sequence_of_fields": between(
        _MANY.format("call second(f(2))"),
        "FIELD :: f(3)",
        host="contains\nsubroutine second(g)\nFIELD :: g(*)\ng(2)%data = 2 * g(2)%data\nend",
    ),
    "section_of_fields": between(
        _MANY.format("call first(f(3:1:-2))"),
        "FIELD :: f(3)",
        host="contains\nsubroutine first(g)\nFIELD :: g(0:)\ng(0)%data(4,:) = 2\nend",
    ),
    "elemental_over_fields": between(
        _MANY.format("total = sum(peak(f))\ncall halve(f(2:))"),
        "FIELD :: f(3)",
        host="contains\nelemental REAL function peak(g)\nFIELD, intent(in) :: g\n"
        "peak = sum(g%data**2)\nend\nelemental subroutine halve(g)\nFIELD, intent(inout) :: g\n"
        "g%data = g%data / 2\nend",
    ),
    "associate_outlives_index": between(
        _MANY.format("k = 3\nassociate (d => f(k)%data)\nk = 1\nd(4,4) = sum(d)\nend associate"),
        "FIELD :: f(3)",
    ),
    "list_inside_forall": between(
        "i = 2\nforall (i = 4:6) v(i) = sum([(b%data(i + k,k), k = 2, 4)])\ntotal = sum(v(4:6))",
        "REAL :: v(6)",
    ),
    "list_with_dependent_bounds": between(
        "total = sum([((b%data(i + 1,i), i = k, k + 1), k = 2, 6, 2)])\nSTEP(b, a)\n"
        "total = total + sum([(b%data(k,k), k = 2, 4 + int(abs(b%data(9,8))))])"
    ),
    "loop_ends_on_assignment": between(
        "do 5 k = 2, 4\nSTEP(b, a)\n5 a = b\ndo 6 k = 2, 12\n6 b%data(k,k) = 1"
    ),
    "condition_reads_point": Scenario(
        "n = 0\ndo while (abs(b%data(4,4) - a%data(4,4)) > 0.01 .and. n < 9)\nn = n + 1\n"
        "STEP(b, a)\nif (n == 1) cycle\na = b\nend do\ntotal = n"
    ),
    "read_before_recursion": Scenario(
        "call descend(a, b, 2)",
        device="contains\nrecursive subroutine descend(x, y, n)\nFIELD :: x, y\n"
        "if (n == 0) then\nSTEP(y, x)\nelse\ncall descend(x, y, n - 1)\n"
        "total = total + sum(y%data**2)\nx%data = y%data + n\nend if\nend",
    ),
    "one_line_swap_with_label": Scenario(
        "FIELD :: t\n--\nn = 0\nt = b\n1 n = n + 1\nSTEP(b, a)\nif (n == 2) goto 2\nt = a\n"
        "2 a = b\nb = t\nif (n < 3) goto 1"
    ),
    "kernel_reads_earlier_result": Scenario(
        "NEW(x, 3)\ncall invoke(smooth(x, a, 0.1_go_wp), nudge(b))",
        host=_kernel("FIELD :: x", "new(i,j) = new(i,j) + x%data(i,j)"),
    ),
    "kernel_writes_module_field": Scenario(
        "NEW(x, 3)\nSTEP(x, a)\ncall invoke(nudge(b), smooth(a, x, 0.1_go_wp))",
        host=_kernel("FIELD :: x", "x%data(i,j) = x%data(i,j) + new(i,j)"),
    ),
    "kernel_reads_pointer": Scenario(
        "p => a%data\ndo n = 1, 2\nSTEP(a, b)\ncall invoke(nudge(b))\nend do",
        host=_kernel("REAL, pointer :: p(:,:)", "new(i,j) = new(i,j) + p(i,j)"),
    ),
    "kernel_table_from_field": Scenario(
        "do n = 1, 3\nSTEP(a, b)\ncall sample(a, table)\ncall invoke(nudge(b))\nend do",
        host=_kernel("REAL :: table(20) = 0", "new(i,j) = new(i,j) + table(i)")
        + "\nsubroutine sample(f, v)\nFIELD :: f\nREAL :: v(:)\nv(:9) = f%data(:9,4)\nend",
    ),
}
