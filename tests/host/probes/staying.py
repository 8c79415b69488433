"""Programs aimed at the rules that keep data on the device: swaps, points and pointers."""

from scenarios import Scenario

_STATE = """type slot
FIELD :: f
integer :: age = 0
end type
type, extends(r2d_field) :: tracer
REAL :: decay = 1
end type
type state
FIELD :: u, fixed(2)
FIELD, allocatable :: many(:), maybe
type(slot) :: slots(2)
type(tracer) :: salt
REAL, allocatable :: weights(:)
REAL, pointer :: shared => null()
character(:), allocatable :: name
end type"""
_LOOP = "do n = 1, 3\n{}\nend do"


def _looped(declarations, before, inside, **others):
    return Scenario(f"{declarations}\n--\n{before}\n{_LOOP.format(inside)}", **others)


SCENARIOS = {
    "spare_read_later": Scenario(
        "FIELD :: t\n--\ndo n = 1, 3\nSTEP(b, a)\nt = a\na = b\nb = t\nend do\n"
        "total = sum(t%data**2)"
    ),
    "spare_launched": _looped("FIELD :: t", "", "STEP(b, a)\nt = a\na = b\nb = t\nSTEP(a, t)"),
    "spare_in_branch": _looped(
        "FIELD :: t",
        "",
        "STEP(b, a)\nif (n /= 2) then\nt = a; a = b; b = t\nend if\na%data(4,4) = n",
    ),
    "spare_by_associate": _looped(
        "FIELD :: t",
        "",
        "STEP(b, a)\nt = a; a = b; b = t\nassociate (s => t)\ntotal = total + s%data(4,4)\n"
        "end associate",
    ),
    "rotate_levels": _looped(
        "FIELD :: f(3)",
        "NEW(f(1), 3)\nNEW(f(2), 4)\nNEW(f(3), 5)",
        "STEP(f(1), f(3))\nf(2:3) = f(1:2)\nSTEP(b, f(2))\nf = f(3:1:-1)\nSTEP(a, f(1))",
    ),
    "permute_levels": _looped(
        "FIELD :: f(3), g(3)\ninteger :: order(3) = [2, 3, 1]",
        "NEW(f(1), 3)\nNEW(f(2), 4)\nNEW(f(3), 5)",
        "STEP(f(1), f(3))\ng = f(order)\nf = g\nSTEP(b, f(3))",
    ),
    "broadcast_field": _looped(
        "FIELD :: f(2,2)\nFIELD, allocatable :: g(:), h",
        "",
        "STEP(b, a)\nf = b\nSTEP(f(1,2), b)\ng = f(1,:)\nh = g(2)\nSTEP(a, h)\nSTEP(b, g(1))",
    ),
    "assign_state": _looped(
        "type(state) :: new\ntype(state), allocatable :: old",
        "NEW(new%u, 3)\nNEW(new%slots(2)%f, 4)\nallocate(new%many(0:1))\nNEW(new%many(0), 5)\n"
        "NEW(new%salt%r2d_field, 6)\nnew%weights = [1, 2]\nnew%name = 'x'",
        "STEP(new%u, a)\nSTEP(new%slots(2)%f, new%u)\nSTEP(new%many(0), new%u)\n"
        "STEP(new%salt%r2d_field, new%u)\nnew%slots(2)%age = n\nnew%salt%decay = n\nold = new\n"
        "STEP(new%u, old%many(0))\nSTEP(a, old%slots(2)%f)\nSTEP(b, old%salt%r2d_field)\n"
        "total = total + old%u%data(4,4) + sum(old%weights) + old%slots(2)%age + old%salt%decay\n"
        "total = total + len(old%name) + merge(1, 0, allocated(old%maybe))\n"
        "new%weights = [new%weights, 1.0_go_wp]\nnew%name = new%name // 'y'\n"
        "if (n == 1) new%maybe = a\nif (n == 2) deallocate(new%maybe)",
        host=_STATE,
    ),
    "assign_to_itself": _looped(
        "FIELD, pointer :: p", "p => b", "STEP(b, a)\np = b\nb = b\nSTEP(a, p)"
    ),
    "swap_beside_address": _looped(
        "FIELD :: t\nREAL, pointer :: p(:,:)\ntype(c_ptr) :: c",
        "",
        "STEP(b, a)\nt = a; a = b; b = t\nc = c_loc(a%data)\n"
        "call c_f_pointer(c, p, shape(a%data))\n"
        "total = total + p(4,4)",
        uses="use iso_c_binding",
    ),
    "swap_then_unrewritten_reader": Scenario(
        "do n = 1, 3\nSTEP(b, a)\ncall through(swap, a, b)\nend do",
        host="contains\nsubroutine through(work, x, y)\nFIELD :: x, y\nexternal work\n"
        "call work(x, y)\ntotal = total + x%data(4,4)\nend subroutine",
        device="contains\nsubroutine swap(x, y)\nFIELD :: x, y, t\nt = x; x = y; y = t\n"
        "end subroutine",
    ),
    "move_data_round": _looped(
        "REAL, allocatable :: t(:,:)",
        "",
        "STEP(b, a)\ncall move_alloc(a%data, t)\ncall move_alloc(b%data, a%data)\n"
        "call move_alloc(t, b%data)\ntotal = total + a%data(4,4)",
    ),
    "move_data_and_look": _looped(
        "REAL, allocatable :: t(:,:)",
        "",
        "STEP(b, a)\ncall move_alloc(b%data, t)\ntotal = total + t(4,4)\n"
        "call move_alloc(a%data, b%data)\ncall move_alloc(t, a%data)",
    ),
    "pointer_follows_move": _looped(
        "REAL, pointer :: p(:,:)\nFIELD, target :: t",
        "NEW(t, 3)\np => a%data",
        "STEP(b, a)\ncall move_alloc(a%data, t%data)\ncall move_alloc(b%data, a%data)\n"
        "call move_alloc(t%data, b%data)\ntotal = total + p(4,4)",
    ),
    "pointer_follows_field": _looped(
        "REAL, pointer :: p(:,:)\nFIELD, allocatable, target :: x, y",
        "allocate(x)\nNEW(x, 3)",
        "STEP(x, a)\np => x%data\ncall move_alloc(x, y)\np(4,4) = p(5,5) + n\nSTEP(a, y)\n"
        "call move_alloc(y, x)",
    ),
    "pointer_with_new_bounds": _looped(
        "REAL, pointer :: p(:,:), q(:,:)",
        "",
        "STEP(b, a)\np(0:,0:) => b%data\nq => b%data(3:,3:)\ntotal = total + p(4,4)\n"
        "q(2,3) = q(4,4)\n"
        "STEP(a, b)",
    ),
    "pointer_to_chosen_level": _looped(
        "REAL, pointer :: p(:,:)\nFIELD, target :: f(2)",
        "NEW(f(1), 3)\nNEW(f(2), 4)",
        "STEP(f(1), a)\nSTEP(f(2), b)\nk = 1 + mod(n, 2)\np => f(k)%data\nk = 3 - k\n"
        "if (n > 1) p(4,4) = sum(p) / 9\nSTEP(a, f(1))\nSTEP(b, f(2))",
    ),
    "pointer_saved_across_calls": Scenario(
        "do n = 1, 2\nSTEP(b, a)\ncall look(b)\nSTEP(a, b)\nSTEP(b, a)\ncall look(a)\nend do",
        host="contains\nsubroutine look(f)\nFIELD, target :: f\nREAL, pointer :: p(:,:) => null()\n"
        "if (.not. associated(p)) p => f%data\ntotal = total + p(4,4)\nend subroutine",
    ),
    "points_repeat_and_move": _looped(
        "integer :: gi(5) = [3, 4, 3, 7, 3], gj(5) = [3, 5, 3, 2, 3]",
        "",
        "STEP(b, a)\ndo k = 1, 5\ni = gi(k); j = gj(k) + n\n"
        "b%data(i,j) = b%data(i,j) + b%data(j,i)\n"
        "if (k == 3) total = total + sum(b%data)\nend do\nSTEP(a, b)",
    ),
    "points_leave_loop": _looped(
        "",
        "",
        "STEP(b, a)\ndo k = 2, 9\nb%data(k,k) = k\nif (k > 3 + n) exit\nend do\n"
        "do k = 2, 11\nb%data(k,3) = a%data(k,k) + b%data(k - 1,k)\nend do\nSTEP(a, b)",
    ),
    "point_chooses_point": _looped(
        "",
        "",
        "STEP(b, a)\ni = 3\ndo k = 1, 12\ni = 2 + mod(int(99 * abs(b%data(i,i + 1))), 7)\n"
        "b%data(2 + int(abs(b%data(i,2))), i) = k\nend do\nSTEP(a, b)",
    ),
    "points_in_lists": _looped(
        "integer :: gi(3) = [3, 4, 7]\ncharacter(400) :: text\nREAL :: x(9)\nFIELD :: f(2)",
        "NEW(f(1), 3)\nNEW(f(2), 4)",
        "STEP(b, a)\nSTEP(f(2), b)\nk = 9\nwrite(text, *) (b%data(gi(k),k + n), k = 1, 3), "
        "(f(k)%data(5,5), k = 1, 2), ((b%data(i,j), i = 8, 9), j = 8, 9)\nread(text, *) x\n"
        "STEP(a, b)\ntotal = total + sum(x) + sum([(a%data(i,i), i = 2, 6)])",
    ),
    "point_written_by_function": _looped(
        "",
        "",
        "STEP(b, a)\ndo k = 2, 12\nb%data(k,4) = near(b, k) + near(a, k)\nend do\nSTEP(a, b)",
        host="contains\nREAL function near(f, k)\nFIELD :: f\n"
        "near = f%data(k - 1,4) / 4 + f%data(k,5)\n"
        "end function",
    ),
    "strip_beside_alias": Scenario(
        "STEP(b, a)\ncall edge(b, b)\nSTEP(a, b)",
        device="contains\nsubroutine edge(x, y)\nFIELD, target :: x, y\ndo k = 2, 12\n"
        "x%data(k,4) = k\nif (total < 9) total = total + sum(y%data)\nend do\nend subroutine",
    ),
    "patch_round_gauge": _looped(
        "integer :: g(2) = [4, 8]",
        "",
        "STEP(b, a)\ndo k = 1, size(g)\n"
        "total = total + sum(b%data(g(k) - 1:g(k) + 1,g(k):g(k) + 1))\n"
        "do i = 0, 1\ndo j = -1, 1\nb%data(g(k) + i,g(k) + j) = i + j\nend do\nend do\nend do\n"
        "STEP(a, b)",
    ),
    "associate_point": _looped(
        "",
        "",
        "associate (d => b%data, e => b%data(3:,2:))\nSTEP(b, a)\nd(4,4) = e(4,4) + d(3,5)\n"
        "STEP(a, b)\nend associate",
    ),
    "local_returned_early": Scenario(
        "do n = 1, 3\ncall work(a, b, n)\nend do",
        device="""contains
recursive subroutine work(x, y, n)
FIELD :: x, y, t
FIELD, save :: kept
if (n == 1 .and. .not. allocated(kept%data)) kept = x
t = x
STEP(t, kept)
if (n == 2) return
if (n == 3) call work(y, x, 1)
STEP(kept, t)
STEP(x, t)
end subroutine""",
    ),
    "copy_of_copy": Scenario(
        "do n = 1, 4\nSTEP(b, a)\ncall twice(b, a)\nend do",
        host="contains\nsubroutine twice(x, y)\nFIELD :: x, y\nFIELD, allocatable :: s, t\n"
        "allocate(s, source=x)\ns%data = s%data + 1\nallocate(t, source=s)\ndeallocate(s)\n"
        "y = t\nend subroutine",
    ),
    "branches_in_turn": Scenario(
        "n = 0\n1 n = n + 1\nif (n == 2) then\ntotal = sum(b%data**2)\nelse\nSTEP(b, a)\nend if\n"
        "if (n < 3) goto 1"
    ),
    "invoke_in_later_condition": Scenario(
        "if (total > 0) then\ntotal = 1\nelse if (stepped(b, a)) then\ntotal = 2\nelse\n"
        "total = sum(b%data**2)\nend if",
        device="contains\nlogical function stepped(x, y)\nFIELD :: x, y\nSTEP(x, y)\n"
        "stepped = .false.\nend function",
    ),
}
