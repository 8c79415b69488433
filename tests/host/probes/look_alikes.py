"""Statements that look like one thing and are another, and names that change their meaning."""

from scenarios import Scenario

_EXCHANGE = """contains
subroutine exchange(x, y)
REAL, allocatable :: x(:,:), y(:,:), t(:,:)
call move_alloc(x, t); call move_alloc(y, x); call move_alloc(t, y)
end subroutine
subroutine exchange_fields(x, y)
FIELD :: x, y
REAL, allocatable :: t(:,:)
call move_alloc(x%data, t); call move_alloc(y%data, x%data); call move_alloc(t, y%data)
end subroutine"""


def between(statements, declarations="", **others):
    """Statements that run when the device has the newer b, and before it reads b again."""
    return Scenario(f"{declarations}\n--\nSTEP(b, a)\n{statements}\nSTEP(a, b)", **others)


SCENARIOS = {
    "only_extension_defines_assignment": between(
        "t = b\ntotal = sum(t%data**2)",
        "FIELD :: t",
        host="""type, extends(r2d_field) :: tracer
contains
procedure :: load
generic :: assignment(=) => load
end type
contains
subroutine load(to, from)
class(tracer), intent(inout) :: to
FIELD, intent(in) :: from
to%ntiles = from%ntiles
end subroutine""",
    ),
    "moved_as_arrays": between(
        "p => a%data\ncall exchange(a%data, b%data)\nSTEP(b, a)\ntotal = sum(p**2)",
        "REAL, pointer :: p(:,:)",
        host=_EXCHANGE,
    ),
    "moved_as_fields": between(
        "p => a%data\ncall exchange_fields(a, b)\nSTEP(b, a)\ntotal = sum(p**2)",
        "REAL, pointer :: p(:,:)",
        host=_EXCHANGE,
    ),
    "function_declared_as_variable": between(
        "b = doubled(b)",
        "FIELD :: doubled",
        external="function doubled(f)\nuse field_mod\nFIELD :: f, doubled\ndoubled = f\n"
        "doubled%data = 2 * f%data\nend",
    ),
    "result_at_labelled_end": Scenario(
        "b = stepped(a)",
        device="contains\nfunction stepped(f)\nFIELD :: f, stepped\nNEW(stepped, 3)\n"
        "STEP(stepped, f)\ngoto 9\nstepped = f\n"
        "9 end function",
    ),
    "parent_component_assigned": between("b%field_type = a%field_type"),
    "shifted_levels": between(
        "f = [a, b]\nSTEP(f(1), b)\ng = [f(2), f(1)]\nb = g(2)",
        "FIELD :: f(2), g(2)",
    ),
    "rebuilt_from_itself": between(
        "b = r2d_field(grid, GO_T_POINTS, init_global_data=inner(b))",
        host="contains\nfunction inner(f)\nFIELD :: f\nREAL :: inner(11,11)\n"
        "inner = f%data(2:12,2:12)\nend function",
    ),
    "reset_beside_reader": between(
        "call renew(b, peak(b))",
        host="contains\nREAL function peak(f)\nFIELD :: f\npeak = sum(f%data**2)\nend function\n"
        "subroutine renew(f, x)\nFIELD, intent(out) :: f\nREAL :: x\nNEW(f, 3)\ntotal = x\nend",
    ),
    "overridden_library_method": between(
        "call show(b)",
        host="""type, extends(r2d_field) :: quiet
contains
procedure :: gather_inner_data => nothing
end type
contains
subroutine nothing(self, global_data)
class(quiet), intent(in) :: self
REAL, allocatable, intent(out) :: global_data(:,:)
end subroutine
subroutine show(f)
class(r2d_field) :: f
REAL, allocatable :: whole(:,:)
call f%gather_inner_data(whole)
total = sum(whole**2)
end subroutine""",
    ),
    "intrinsic_extended": between(
        "call mvbits(1, 0, 1, n, 0)\ntotal = norm2(b%data) + sum(b) + sum(a%data)",
        "integer :: n = 0",
        host="interface sum\nmodule procedure field_sum\nend interface\ncontains\n"
        "REAL function field_sum(f)\nFIELD :: f\nfield_sum = f%data(4,4)\nend function",
    ),
    "inquiry_hidden_by_function": between(
        "total = size(b%data)",
        host="contains\nREAL function size(v)\nREAL :: v(:,:)\nsize = v(4,4)\nend function",
    ),
    "array_named_like_inquiry": between(
        "shape = [(k, k = 1, 9)]\ntotal = shape(1 + mod(int(99 * abs(b%data(4,4))), 9))",
        "integer :: shape(9)",
    ),
    "subscript_read_in_same_list": between(
        "text = '5 7.5'\ni = 2\nread(text, *) i, b%data(i,4)", "character(9) :: text"
    ),
    "subscript_set_by_inquire": between(
        "i = 2\ndo k = 3, 8\ntotal = total + b%data(i,k)\ninquire(iolength=i) k\nend do"
    ),
    "subscript_set_by_status": between(
        "i = 5\ntext = '1'\ndo k = 3, 8\ntotal = total + b%data(i + 2,k)\n"
        "read(text, *, iostat=i) n\nend do",
        "character(9) :: text",
    ),
    "subscript_set_by_inner_loop": between(
        "i = 2\ndo k = 3, 8\ntotal = total + b%data(i,k)\ndo i = 1, k\nend do\nend do"
    ),
    "backward_sections": between(
        "total = sum(b%data(9:3:-2,4)) + sum(b%data([7, 3],5))\nb%data(8:2:-3,6) = 1\n"
        "b%data(3:9:3,7) = 2"
    ),
    "element_starts_array": between(
        "call negate(b%data(3,4), 30)",
        external="subroutine negate(v, n)\nreal(8) :: v(n)\nv = -v\nend",
    ),
    "masked_and_indexed": between(
        "where (a%data > 0) b%data = 1\nSTEP(b, a)\nforall (k = 2:6) b%data(k,k) = a%data(k,3)\n"
        "STEP(a, b)\ndo concurrent (k = 2:9, a%data(k,4) > 0)\nb%data(k,5) = 3\nend do"
    ),
    "data_in_loop_control": between(
        "do k = 1, int(9 * abs(b%data(4,4))), 1 + int(abs(b%data(5,5)))\nSTEP(a, b)\n"
        "total = total + 1\nend do\nselect case (int(9 * a%data(4,4)))\ncase (:0)\ntotal = -total\n"
        "end select"
    ),
    "data_in_bounds": between(
        "block\nREAL :: v(int(20 + 9 * b%data(4,4)))\ntotal = size(v)\nend block\nSTEP(b, a)\n"
        "allocate(character(int(20 + 9 * a%data(5,5) + 9 * b%data(6,5))) :: text)\n"
        "total = total + len(text)",
        "character(:), allocatable :: text",
    ),
    "block_hides_field": between(
        "p => b%data\nblock\nFIELD :: b\nb = a\ntotal = sum(p**2)\nSTEP(b, a)\np(4,4) = 3\n"
        "end block",
        "REAL, pointer :: p(:,:)",
    ),
    "block_left_early": between(
        "do n = 1, 3\ninner: block\nFIELD :: t\nt = b\nSTEP(t, a)\nif (n == 2) exit inner\n"
        "b = t\nend block inner\nSTEP(a, b)\nend do"
    ),
    "pointer_set_by_callee": between(
        "p => a%data\ncall aim(p, b)\nSTEP(b, a)\np(4,4) = sum(p)",
        "REAL, pointer :: p(:,:)",
        host="contains\nsubroutine aim(p, f)\nREAL, pointer :: p(:,:)\nFIELD, target :: f\n"
        "p => f%data\nend subroutine",
    ),
    "pointer_into_flat_view": between(
        "p(1:size(b%data)) => b%data\nq(1:2,1:3,1:9) => b%data\nSTEP(b, a)\np(43) = sum(q)",
        "REAL, pointer :: p(:), q(:,:,:)",
    ),
    "pointer_to_array_or_field": between(
        "v = 1\ndo n = 1, 2\np => v\nif (n == 2) p => b%data\nSTEP(b, a)\np(4,4) = sum(p)\nend do",
        "REAL, pointer :: p(:,:)\nREAL, target :: v(5,5)",
    ),
    "optional_field": between(
        "call look(a)\ncall look(a, b)",
        host="contains\nsubroutine look(x, y)\nFIELD :: x\nFIELD, optional, target :: y\n"
        "REAL, pointer :: p(:,:)\nif (present(y)) p => y%data\ndo k = 2, 12\n"
        "if (present(y)) total = total + p(k,k)\nend do\nend subroutine",
    ),
    "spare_passed_on": Scenario(
        "FIELD :: t\n--\ndo n = 1, 2\nSTEP(b, a)\nt = a; a = b; b = t\ncall again(a, t)\nend do",
        device="contains\nsubroutine again(x, y)\nFIELD :: x, y\nSTEP(x, y)\nend subroutine",
    ),
    "subscript_of_swap_is_data": between(
        "f = a\nf(1 + int(abs(b%data(4,4))) / 2) = b\nSTEP(b, f(1))", "FIELD :: f(3)"
    ),
}
