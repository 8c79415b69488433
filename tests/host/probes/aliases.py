"""Indirect routes to data, and hooks that must go before a call in place of inside it."""

from probes.look_alikes import between
from scenarios import Scenario

_P = "REAL, pointer :: p(:,:)"
_AGAIN = "{}\nSTEP(b, a)\n{}"
_ADVANCE = "contains\nsubroutine advance(new, old)\nFIELD :: new, old\nSTEP(new, old)\nend"


def _routine(declarations, statements, heading="work(f)"):
    return f"contains\nsubroutine {heading}\n{declarations}\n{statements}\nend subroutine"


SCENARIOS = {
    "pointer_in_common": between(
        _AGAIN.format("p => b%data", "call through_common()"),
        f"{_P}\ncommon /aimed/ p",
        external="subroutine through_common()\nreal(8), pointer :: q(:,:)\ncommon /aimed/ q\n"
        "q(4,4) = sum(q)\nend",
    ),
    "unlimited_pointer_to_data": between(
        _AGAIN.format(
            "p => b%data", "select type (p)\ntype is (real(8))\np(4,4) = sum(p)\nend select"
        ),
        "class(*), pointer :: p(:,:)",
    ),
    "unlimited_dummy_kept": between(
        _AGAIN.format(
            "call work(b%data)", "select type (p)\ntype is (real(8))\ntotal = sum(p**2)\nend select"
        ),
        host="class(*), pointer :: p(:,:)\n" + _routine("class(*), target :: f(:,:)", "p => f"),
    ),
    "unlimited_dummy_written": between(
        "call work(b%data)",
        host=_routine(
            "class(*) :: f(:,:)", "select type (f)\ntype is (real(8))\nf = -f\nend select"
        ),
    ),
    "address_of_dummy": between(
        _AGAIN.format(
            "call work(b%data)", "call c_f_pointer(c, p, shape(b%data))\np(4,4) = sum(p)"
        ),
        _P,
        host="use iso_c_binding\ntype(c_ptr) :: c\n"
        + _routine("REAL, target :: f(*)", "c = c_loc(f)"),
    ),
    "pointer_to_dummy_section": between(
        _AGAIN.format("call work(b%data(3:,3:))", "p(2,2) = sum(p)"),
        host=f"{_P}\n" + _routine("REAL, target :: f(:,:)", "p => f"),
    ),
    "target_as_pointer_dummy": between(
        "call work(b%data)", host=_routine("REAL, pointer, intent(in) :: f(:,:)", "f(4,4) = sum(f)")
    ),
    "pointer_to_one_point": between(
        _AGAIN.format("x => b%data(4,4)", "x = 2 * x"), "REAL, pointer :: x"
    ),
    "pointers_in_copied_type": between(
        _AGAIN.format("v(1) = view(b%data)\nv(2) = v(1)", "v(2)%p(4,4) = sum(v(2)%p)"),
        f"type view\n{_P}\nend type\ntype(view) :: v(2)",
    ),
    "pointers_exchanged": between(
        "p => a%data\nq => b%data\ndo n = 1, 3\nr => p; p => q; q => r\nSTEP(b, a)\n"
        "do k = 2, 9\np(k,k) = q(k,k) + p(k,2)\nend do\nend do",
        "REAL, pointer, dimension(:,:) :: p, q, r",
    ),
    "pointer_reaimed_in_loop": between(
        "p => a%data\ndo k = 2, 5\np(k,3) = sum(p) / 9\np => b%data\nend do", _P
    ),
    "pointer_reaimed_inside": between(
        _AGAIN.format("current => a\ncall work(b)", "current%data(4,4) = 1"),
        host="FIELD, pointer :: current\n"
        + _routine("FIELD, target :: f", "current => f\ncurrent%data = 2 * current%data"),
    ),
    "pointer_of_host_procedure": Scenario(
        "call outer(a, b)",
        device=f"contains\nsubroutine outer(x, y)\nFIELD, target :: x, y\n{_P}\np => x%data\n"
        "STEP(y, x)\ncall aim()\np(4,4) = sum(p)\nSTEP(x, y)\ncontains\nsubroutine aim()\n"
        "p => y%data\nend subroutine\nend subroutine",
    ),
    "fetched_pointer_goes_stale": Scenario(
        f"{_P}\n--\nSTEP(b, a)\np => a%get_data()\ncall copy_field(b, a)\ntotal = sum(p**2)\n"
        "STEP(b, a)\na%data = b%data\ntotal = total + p(4,4)"
    ),
    "shared_storage_written_by_pointer": between(
        "p => a%data\na%data = b%data\np(4,4) = 5\nSTEP(b, a)\na%data = b%data\nb%data(5,5) = 6\n"
        "total = sum(p**2)",
        _P,
    ),
    "mask_through_pointer": between(
        "m => grid%get_tmask()\nSTEP(b, a)\ncall work(m(4:6,4:6))",
        "integer, pointer :: m(:,:)",
        host=_routine("integer :: f(:,:)", "f = 0"),
    ),
    "mask_through_associate": between("associate (g => b%grid)\ng%tmask(4:6,4) = 0\nend associate"),
    "dummy_in_namelist": between(
        "call work(b%data)",
        host=_routine(
            "REAL :: f(:,:)\ncharacter(30) :: text\nnamelist /edit/ f",
            "text = '&edit f(4,4)=7 /'\nread(text, edit)",
        ),
    ),
    "dummy_written_by_inner": between(
        "call work(b%data)",
        host=_routine("REAL :: f(:,:)", "call inner()\ncontains\nsubroutine inner()\nf = -f\nend"),
    ),
    "dummy_written_by_associate": between(
        "call work(b%data)",
        host=_routine("REAL :: f(:,:)", "associate (row => f(:,4))\nrow = 1\nend associate"),
    ),
    "dummy_in_statement_function": between(
        "call work(b%data)", host=_routine("REAL :: f(:,:), g\ng(k) = f(k,k)", "total = g(4)")
    ),
    "element_written_by_callee": between(
        "call work(b%data(4,4), b)",
        host=_routine("REAL, target :: x\nFIELD, target :: f", "x = sum(f%data)", "work(x, f)"),
    ),
    "element_watched_across_invoke": Scenario(
        "call work(b%data(4,4), b, a)",
        device=_routine(
            "REAL, target :: x\nFIELD, target :: f, g", "STEP(f, g)\ntotal = x", "work(x, f, g)"
        ),
    ),
    "reader_after_callback": Scenario(
        "call work(advance, b, a)",
        host=_routine(
            "FIELD :: f, g\nexternal step", "call step(f, g)\ng%data = f%data", "work(step, f, g)"
        ),
        device=_ADVANCE,
    ),
    "caller_without_invoke": Scenario(
        "call work(b, a)\nSTEP(b, a)",
        device=_ADVANCE,
        between=_routine(
            "FIELD :: f, g, t",
            "do n = 1, 2\ncall advance(f, g)\nt = f\nf = g\ng = t\nend do",
            "work(f, g)",
        ),
    ),
    "saved_field_in_host_routine": Scenario(
        "call work(b)\nSTEP(a, b)\ncall work(a)",
        device=_ADVANCE,
        between=_routine(
            "FIELD :: f\nFIELD, save :: t",
            "if (allocated(t%data)) total = sum(t%data**2)\nt = f\ncall advance(t, f)",
        ),
    ),
    "value_of_field_passed": between(
        "call work(b, a)",
        host=_routine("FIELD, value :: f\nFIELD :: g", "total = f%data(4,4)", "work(f, g)"),
    ),
    "data_freed_and_made_again": between(
        "v = b%data\ndeallocate(b%data)\nallocate(b%data, mold=v)\nb%data = 2 * v\nSTEP(a, b)\n"
        "call free_field(b)\nb%data = a%data",
        "REAL, allocatable :: v(:,:)",
    ),
    "array_of_fields_grows": between(
        "f = [a, b]\nSTEP(f(2), a)\nallocate(g(3))\ng(:2) = f\ng(3) = b\ncall move_alloc(g, f)\n"
        "STEP(b, f(2))\nf = f(2:)\nSTEP(b, f(1))",
        "FIELD, allocatable :: f(:), g(:)",
    ),
    "parallel_region": between(
        "!$omp parallel private(k)\n!$omp do\ndo k = 2, 12\nb%data(k,k) = peek(a, k)\nend do\n"
        "!$omp end do\n!$omp single\na = b\n!$omp end single\n!$omp end parallel\nSTEP(b, a)",
        host="contains\nREAL function peek(f, k)\nFIELD :: f\npeek = f%data(k,3)\nend",
    ),
}
