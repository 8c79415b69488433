"""With -fcheck=bounds or DEBUG_MODE the device stops at the subscript at which gfortran does."""

import re

import harness
import pytest
from sketches import COPY, GROW, SMOOTH, configuration, generated, kernel, profile, program

from psyclone_opencl.source.flags import CompilerFlags

STATE = """module state_mod
use kind_params_mod
integer :: which = 0, levels = 3, far = 0
logical :: failed = .false.
real(go_wp), allocatable :: table(:,:)
real(go_wp), parameter :: weights(-1:1) = [1, 2, 3]
contains
real(go_wp) function weight(k)
integer, intent(in) :: k
weight = weights(k)
end function
integer function steps_to(k)
integer, intent(in) :: k
steps_to = 0
do while (weight(k) < 99 .and. steps_to < weight(k))
steps_to = steps_to + 1
end do
end function
real(go_wp) function seventh(v)
real(go_wp), intent(in) :: v(3,*)
seventh = v(1,3)
end function
end module state_mod"""
USES = "use state_mod"
#: `k` is 0, but for `far` at (5, 4) and at later points.
AT_FAULT = "integer :: k\n{}\nk = merge(far, 0, j > 4 .or. (j == 4 .and. i >= 5))\n"
#: By the value of `which`: a statement, and how far `k` takes it out of bounds.
FAULTS = [
    ("x(i,j) = y(i+k,j)", 9),
    ("x(i,j) = y(i,j-k)", 4),
    ("x(i,j) = dx_t(i,j+k) + tmask(i,j)", 10**9),
    ("if (tmask(i-k,j) > 0) x(i,j) = 1", 5),
    ("x(i,j) = table(1+k,0)", 2),  # Within the array's storage, but not its first dimension.
    ("x(i,j) = steps_to(k)", -2),
    ("t(7+k) = 1; x(i,j) = t(1) + seventh(t)", 1),
    ("x(i,j) = sum(t(2:6+k:2)) + sum(t(9:8))", 2),
    ("x(i,j) = sum(t([1, 1 - k]))", 1),
]
CASES = "\n".join(f"case ({n})\n{text}" for n, (text, _) in enumerate(FAULTS, 1))
KERNELS = [
    GROW, COPY, SMOOTH,
    kernel("any_of", "w:x r:y m:tmask g:dx_t", AT_FAULT.format("real(go_wp) :: t(7)")
           + f"t = 1\nselect case (which)\n{CASES}\nend select", uses=USES),
    kernel("column", "w:x", AT_FAULT.format("real(go_wp) :: t(levels)")
           + "t = 2\nif (which == 20) t(1 + k) = 1\nx(i,j) = x(i,j) + sum(t)", uses=USES),
    kernel("most", "w:x m:tmask t:top", AT_FAULT.format("") + "if (which == 21) k = tmask(i,j+k)\n"
           "if (tmask(i,j) > 0 .and. x(i,j) > top) top = x(i,j)", uses=USES),
    kernel("sweep", "w:x m:tmask", AT_FAULT.format("") + "if (tmask(i,j) < 1) return\n"
           "x(i,j) = x(i-1,j) / 2 + weight(merge(k, 0, which == 22))", uses=USES),
    kernel("guard", "w:x", AT_FAULT.format("") + "if (which == 23 .and. j == 6) error stop 7\n"
           "if (which == 24 .and. j == 3) error stop 7\n"
           "if (which == 23 .or. which == 24) x(i,j) = weights(k)", uses=USES),
    kernel("latch", "w:x", AT_FAULT.format("") + "if (failed .or. which /= 25) return\n"
           "x(i,j) = weights(k)\nif (j == 3) failed = .true.", uses=USES),
]  # fmt: skip
BODY = """read(*, *) which, far
allocate(table(2, 0:3), source=1.0_go_wp)
call invoke(grow(a, gain), any_of(a, b), column(a), most(a, gain), sweep(b), guard(b), latch(b))
call invoke(copy(c, a), smooth(b, c))
print *, gain"""
FILES = program(KERNELS, BODY, size="9, 8", head=USES) | {"state_mod.f90": STATE}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("subscripts"), "-fcheck=bounds -ffp-contract=off"
    plain = harness.build(folder / "fortran", FILES, backend="fortran", fflags=flags)
    return harness.build(folder, FILES, fflags=flags, fp_mode="strict"), plain


def test_subscripts_within_bounds_change_nothing(both):
    built, plain = both
    for given in ("5 0", "6 1", "7 0", "8 1", "25 5"):
        done = built.run(stdin=given, PSYCLONE_OPENCL_PROFILE="1")
        assert done.stdout == plain.run(stdin=given).stdout
    assert "copy_code+smooth_code" in [words[0] for words in profile(done, "launch")]


def test_the_first_bad_subscript_is_named_as_gfortran_names_it(both):
    built, plain = both
    given = [(n, far) for n, (_, far) in enumerate(FAULTS, 1)]
    others = {20: "column", 21: "most", 22: "sweep", 23: "guard"}
    for which, far in [*given, *((n, 9) for n in others)]:
        wanted = plain.run(stdin=f"{which} {far}", check=False).stderr
        line, file = re.search(r"At line (\d+) of file .*/(.*)", wanted).groups()
        index, dimension, array = re.search(
            r"'(\S+)' of dimension (.) of array '(\w+)", wanted
        ).groups()
        done = built.run(stdin=f"{which} {far}", check=False)
        assert (done.returncode, done.stdout) == (1, "")
        start = f"error: {file}:{line}: kernel {others.get(which, 'any_of')}_code at point (5, 4): "
        index = (
            r"\d+" if which == 8 else index
        )  # gfortran names a section's end, not its last element.
        fault = rf"index {index} of dimension {dimension} of {array} is (above|below) its .* bound"
        assert re.search(re.escape(start) + fault, done.stderr), (wanted, done.stderr)
    assert done.stderr.endswith("index 9 of dimension 1 of weights is above its upper bound of 1\n")
    assert built.run(stdin="24 7", check=False).returncode == 7


def test_no_access_is_made_out_of_bounds(both):
    done = both[0].run_under_oclgrind(stdin="2 4", check=False)
    assert "index 0 of dimension 2 of y is below its lower bound of 1" in done.stderr


def test_what_switches_the_checks_on(tmp_path):
    on = ["-fcheck=all", "-O2 -fcheck=do,bounds", "-fbounds-check", "-check bounds", "-Mbounds"]
    off = ["", "-fcheck=do", "-fcheck=all,no-bounds", "-fbounds-check -fno-bounds-check", "-Wall"]
    found = [CompilerFlags(tuple(text.split())).checks_bounds for text in (*on, *off)]
    assert found == [True] * len(on) + [False] * len(off)

    files = program([SMOOTH], "call invoke(smooth(a, b))")
    assert "psy_is_outside" not in generated(tmp_path, files).files["main.cl"]
    assert "psy_is_outside" in generated(tmp_path, files, check_bounds=True).files["main.cl"]
    config = configuration(tmp_path, DEBUG_MODE="true")
    harness.command(
        "generate", "main.f90", "-d", harness.SUPPORT, "-o", "out", "--config", config, cwd=tmp_path
    )
    assert "psy_is_outside" in (tmp_path / "out/main.cl").read_text()
