"""Which transfers under a condition are warned of: those that can happen in every step."""

import pytest
from sketches import GROW, generated, program

SWITCH, ALWAYS, SELDOM = "switch", "always", None
DUMP = "print *, a%data"
#: Host code for the time loop, with the warning that it should get.
CASES = {
    f"if (debug) {DUMP}": SWITCH,
    f"if (.not. quiet .and. level > 2) {DUMP}": SWITCH,
    f"if (setup%loud) {DUMP}\nsetup%count = setup%count + 1": SWITCH,
    f"if (debug .or. mod(step, 10) == 0) {DUMP}": SWITCH,
    f"if (is_loud()) {DUMP}": SWITCH,
    f"select case (level)\ncase (3)\n{DUMP}\nend select": SWITCH,
    f"if (step == 1) then\ncontinue\nelse if (debug) then\n{DUMP}\nend if": SWITCH,
    f"copied = debug\nif (copied) {DUMP}": SWITCH,
    "call dump_if(a, debug)": SWITCH,
    "call dump_unless_quiet(a)": SWITCH,
    "if (debug) p => a%get_data()": SWITCH,
    f"if (step > 1) {DUMP}": ALWAYS,
    f"if (step == 1) then\ncontinue\nelse\n{DUMP}\nend if": ALWAYS,
    f"if (built_in) {DUMP}": ALWAYS,
    "call dump_after(a, step)": ALWAYS,
    f"if (debug .and. mod(step, level) == 0) {DUMP}": SELDOM,
    f"if (step == 9 .or. step <= 2) {DUMP}": SELDOM,
    f"if (left_out .or. verbosity > 2) {DUMP}": SELDOM,
    f"if (first) {DUMP}\nfirst = .false.": SELDOM,
    f"time = time + 1\nif (time >= next) then\n{DUMP}\nnext = next + 5\nend if": SELDOM,
    f"due = mod(step, 5) == 0\nif (due) {DUMP}": SELDOM,
    f"if (a%data(2,2) > 9) {DUMP}": SELDOM,
    f"if (debug) then\n{DUMP}\nstop\nend if": SELDOM,
    f"if (is_due()) {DUMP}": SELDOM,
    "call dump_at(a, wanted=mod(step, 5) == 0)": SELDOM,
    "call dump_every(a, step)": SELDOM,
}
#: Each holds one statement that moves the field, after this line.
GUARDS = {
    "dump_if": ("logical", "if (.not. wanted) return"),
    "dump_at": ("logical", "if (.not. wanted) return"),
    "dump_after": ("integer", "if (wanted < level) return"),
    "dump_every": ("integer", "if (mod(wanted, level) /= 0) return"),
}
PROCEDURES = """
subroutine dump_unless_quiet(f)
type(r2d_field) :: f
if (quiet) return
print *, f%data ! dump_unless_quiet
end subroutine
logical function is_loud()
is_loud = level > 0
end function
logical function is_due()
integer, save :: calls = 0
calls = calls + 1
is_due = mod(calls, 4) == 0
end function
""" + "".join(
    f"subroutine {name}(f, wanted)\ntype(r2d_field) :: f\n{kind} :: wanted\n{guard}\n"
    f"print *, f%data ! {name}\nend subroutine\n"
    for name, (kind, guard) in GUARDS.items()
)
SETTINGS = """type setup_type
logical :: loud
integer :: count
end type
type(setup_type) :: setup
logical :: debug, quiet, copied, due, first = .true.
logical, parameter :: built_in = .true., left_out = .false.
integer, parameter :: verbosity = 1
integer :: level, time = 0, next = 5
real(go_wp), pointer :: p(:,:)
namelist /settings/ debug, quiet, level, setup
contains"""


@pytest.fixture(scope="module")
def warned(tmp_path_factory):
    """The cause of each warning, by the number of its case or the name of its procedure."""
    marked = (f"{case} ".replace("\n", f" ! {n}\n") + f"! {n}" for n, case in enumerate(CASES))
    loop = "".join(f"call invoke(grow(a, gain))\n{case}\n" for case in marked)
    files = program(
        [GROW], f"read(*, settings)\ndo step = 1, 9\n{loop}end do", procedures=PROCEDURES
    )
    files["main.f90"] = files["main.f90"].replace("contains", SETTINGS, 1)
    warnings = generated(tmp_path_factory.mktemp("switches"), files).warnings
    return {item.location.text.partition("! ")[2]: item.cause for item in warnings}


@pytest.mark.parametrize("case", CASES)
def test_a_transfer_is_warned_of_if_it_can_happen_in_every_step(warned, case):
    is_call = case.startswith("call")
    cause = warned.get(case[5:].partition("(")[0] if is_call else str([*CASES].index(case)))
    assert (cause and (SWITCH if "depending on the condition" in cause else ALWAYS)) == CASES[case]
