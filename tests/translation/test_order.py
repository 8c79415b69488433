"""Kernels that read neighbours of a field that they write give Fortran's answer, in any order."""

import random
import re

import harness
import pytest
from sketches import GROW, generated, kernel, profile, program

from psyclone_opencl.errors import Refusal
from psyclone_opencl.toolchain.devices import build_kernels, default_device, list_devices

SUM = "0.2_go_wp * (x(i-1,j) + x(i+1,j) + x(i,j-1) + x(i,j+1) + x(i,j))"
SETTINGS = """module settings_mod
integer :: parity = 0, wet(60,40) = 0
integer, parameter :: shifts(0:2) = [0, 1, 1]
contains
logical function is_open(mask)
integer, intent(in) :: mask
is_open = mask < 0
end function
end module settings_mod"""


def in_place(name, body, dummies="w:x m:tmask", over="GO_INTERNAL_PTS"):
    return kernel(name, dummies, body, over, uses="use settings_mod")


#: No point reads what another writes, so these run at once and nothing is said.
FREE = [
    in_place("outflow", "if (is_open(tmask(i,j)) .and. x(i,j) > 0) x(i,j) = x(i,j+1) / 2",
             over="GO_ALL_PTS"),
    in_place("coloured", f"if (mod(i + j + parity, 2) == 0) x(i,j) = {SUM}"),
    in_place("switched", f"if (s > 0.5 .and. mod(i + j, 2) == 0) x(i,j) = {SUM}", "w:x s:s"),
    in_place("late_test", f"real(go_wp) :: t\nt = {SUM}\nif (mod(i + j, 2) == 0) x(i,j) = t"),
    in_place("wrap", "if (i == 2) x(i,j) = x(14,j) + 1"),
    in_place("from_table", "if (mod(j, 3) == 0) x(i,j) = x(i,j + shifts(mod(i, 3))) / 2"),
    in_place("two_names", "if (mod(i, 2) == 0) x(i,j) = y(i+1,j)", "w:x r:y"),
]  # fmt: skip
#: Some do, so these keep Fortran's order, with a warning.
ORDERED = [
    in_place("sor", f"if (tmask(i,j) > 0) x(i,j) = {SUM}"),
    in_place("pairs", "if (tmask(i,j) == 0 .or. tmask(i-1,j) == 0) x(i,j) = x(i+1,j) - x(i-1,j)"),
    in_place("on_data", "if (x(i,j) > 0) x(i,j) = 0.5_go_wp * (x(i+1,j-1) + x(i-1,j+1))"),
    in_place("upwind", "if (tmask(i,j) > 0) x(i,j) = x(merge(i-1, i+1, x(i,j) > 0),j) / 2"),
    in_place("far", "if (mod(i, 5) == 0) x(i,j) = x(i,j) + x(max(i-5, 1),j) / 4"),
    in_place("by_value", f"if (mod(i + j, 2) == 0 .or. s > 1) x(i,j) = {SUM}", "w:x s:s"),
    in_place("module_mask", f"if (wet(i,j) > 0) x(i,j) = {SUM}"),
    in_place("two_fields", "if (tmask(i,j) > 0) x(i,j) = x(i-1,j)\nif (i > 9) y(i,j) = y(i,j+1)",
             "w:x w:y m:tmask"),
    in_place("aliased", "if (tmask(i,j) > 0) x(i,j) = y(i-1,j) / 2 + y(i,j+1) / 4",
             "w:x r:y m:tmask"),
    in_place("new_mask", "if (tmask(i,j) == 0) x(i,j) = x(i-1,j) / 2"),
]  # fmt: skip
STEPS = """do step = 1, 4
parity = step
call invoke(outflow(a), coloured(b), grow(c, gain), switched(c, gain), late_test(d))
call invoke(wrap(a), from_table(b), new_mask(d))
call invoke(grow(a, gain), sor(a), grow(a, gain), pairs(b), on_data(c), upwind(d))
gain = 0.3_go_wp * step
call invoke(far(a), by_value(b, gain), module_mask(c), two_fields(a, d))
call through_dummies(b, c)
call through_dummies(b, b)
wet(::step, ::2) = 1
wet(4, 4:8) = step - 1
if (step == 2) grid%tmask(5:9, 6) = 0
end do"""
THROUGH_DUMMIES = """subroutine through_dummies(p, q)
type(r2d_field) :: p, q
call invoke(aliased(p, q), two_names(p, q))
end subroutine"""


def names(kernels):
    return sorted(re.search(r":: (\w+)", metadata)[1] for metadata, _ in kernels)


def warned_of(done):
    return sorted(re.findall(r"warning: kernels_mod.f90:\d+: kernel (\w+)_code", done.stderr))


def both_ways(folder, files, **options):
    """The program on the device, and what it prints as plain Fortran."""
    flags = "-ffp-contract=off"
    plain = harness.build(folder / "fortran", files, backend="fortran", fflags=flags, **options)
    checked = harness.checking_flags()
    return harness.build(folder, files, fp_mode="strict", fflags=checked, **options), plain


def test_each_pattern_runs_at_once_or_in_fortrans_order(tmp_path):
    parts = {"head": "use settings_mod", "procedures": THROUGH_DUMMIES}
    files = program([*FREE, *ORDERED, GROW], STEPS, "a b c d", "15, 11", **parts)
    built, plain = both_ways(tmp_path, files | {"settings_mod.f90": SETTINGS})
    done = built.run_under_oclgrind()
    assert done.stdout == plain.run().stdout
    assert sorted(set(warned_of(done))) == names(ORDERED)
    assert warned_of(done).count("sor") == 1
    assert "Fortran runtime warning" not in done.stderr
    [cost] = re.findall(r"sor_code .* run in (\d+) launches in place of one", done.stderr)
    assert int(cost) <= 15 + 11 - 1, "no more than the diagonals"
    assert "other points of" not in built.log


def test_a_list_of_points_is_kept_unless_they_conflict(tmp_path):
    costly = "if (tmask(i,j) < 0) x(i,j) = tanh(x({}))"
    kernels = [
        kernel("inward", "w:x m:tmask", costly.format("i,j+1"), "GO_ALL_PTS"),
        kernel("along", "w:x m:tmask", costly.format("i+1,j"), "GO_ALL_PTS"),
    ]
    files = program(kernels, "call invoke(inward(a))\ncall invoke(along(b))", "a b")
    built, plain = both_ways(tmp_path, files)
    done = built.run_under_oclgrind(PSYCLONE_OPENCL_PROFILE="1")
    harness.assert_same_results(done.stdout, plain.run().stdout)
    inward, along = (" ".join(words) for words in profile(done, "launch"))
    assert "list=37" in inward and "serial" in along
    assert warned_of(done) == ["along"]


def test_wide_wavefronts_run_in_parallel_from_a_prebuilt_binary(tmp_path):
    rows = kernel("rows", "w:x m:tmask", "if (tmask(i,j) > 0) x(i,j) = x(i+1,j-1) - x(i,j+1) / 2")
    files = program([rows], "call invoke(rows(a))\ncall invoke(rows(a))", "a", "2500, 6")
    built, plain = both_ways(tmp_path, files)
    source = built.generated("*.cl")
    harness.write(
        tmp_path, {"rows.bin": build_kernels("rows", source, default_device(list_devices()))}
    )
    for variables in ({}, {"FORTCL_KERNELS_FILE": "rows.bin"}):
        done = built.run(PSYCLONE_OPENCL_PROFILE="1", **variables)
        assert done.stdout == plain.run().stdout
        assert profile(done, "launch")[0][-1] == "wavefronts=6"
        assert warned_of(done) == ["rows"]


def test_each_rank_keeps_the_order_of_its_own_points(tmp_path):
    kernels = [
        kernel("sor", "w:x r:y m:tmask", f"if (tmask(i,j) > 0) x(i,j) = y(i-1,j) + {SUM}"),
        kernel("coloured", "w:x s:s", f"if (mod(i + j, 2) == nint(s)) x(i,j) = {SUM}"),
    ]
    # Plain PSyclone exchanges only the halos that the metadata asks for.
    stencil = "GO_CT, GO_STENCIL(010,111,010)"
    kernels = [(text.replace("GO_CT, GO_POINTWISE", stencil), code) for text, code in kernels]
    calls = "sor(a, b), coloured(b, 0.0_go_wp), coloured(b, 1.0_go_wp)"
    files = program(kernels, f"do step = 1, 3\ncall invoke({calls})\nend do", "a b")
    built, plain = both_ways(tmp_path, files, mpi=True)
    for ranks in (2, 4):
        done = built.run(ranks=ranks, **harness.SEPARATE)
        harness.assert_same_results(done.stdout, plain.run(ranks=ranks).stdout)
        assert warned_of(done) == ["sor"] * ranks


def random_body(dice):
    """Tests of the mask, the indices, a scalar and the data, round reads and writes of x."""

    def near(array):
        return f"{array}(i{dice.randint(-1, 1):+},j{dice.randint(-1, 1):+})"

    def test():
        return dice.choice(
            [
                f"{near('tmask')} {dice.choice(['==', '>'])} 0",
                f"mod(i + {dice.randint(0, 2)} * j + k, {dice.randint(2, 3)}) == 0",
                f"{near('x')} > 0",
                "k > 0",
                "s > 0.5",
            ]
        )

    def statements(depth, in_loop):
        lines = []
        for _ in range(dice.randint(1, 3)):
            condition = dice.choice([test(), f"{test()} .and. {test()}", f"{test()} .or. {test()}"])
            simple = [
                f"k = {dice.randint(-1, 1)}",
                f"if ({condition}) k = {dice.randint(-1, 1)}",
                f"if ({condition}) {dice.choice(['exit', 'cycle']) if in_loop else 'return'}",
                f"t = t + merge({near('x')}, 0.1_go_wp, {condition}) / 4",
                "t = t - x(i+k,j) / 4",
                "x(i,j) = t / 2",
            ]
            kind = dice.randrange(3 if depth else 1)
            if kind == 1:
                inner = (statements(depth - 1, in_loop) for _ in "ab")
                lines.append("if ({}) then\n{}\nelse\n{}\nend if".format(condition, *inner))
            elif kind == 2 and not in_loop:
                lines.append(f"do n = 1, 2\n{statements(depth - 1, True)}\nend do")
            else:
                lines.append(dice.choice(simple))
        return "\n".join(lines)

    start = "real(go_wp) :: t\ninteger :: k, n\nk = 0\nt = x(i,j)"
    return f"{start}\nif ({test()}) return\n{statements(2, False)}\nif ({test()}) x(i,j) = t"


def test_random_patterns_have_no_race(tmp_path, pytestconfig):
    for seed in range(max(pytestconfig.getoption("sequences") // 2, 1)):
        dice = random.Random(seed)
        kernels = [kernel(f"k{n}", "w:x s:s m:tmask", random_body(dice)) for n in range(16)]
        calls = "\n".join(f"call invoke(k{n}({'abcd'[n % 4]}, gain))" for n in range(16))
        body = f"do step = 1, 2\n{calls}\ngain = 0\nend do"
        built, plain = both_ways(tmp_path / str(seed), program(kernels, body, "a b c d", "13, 11"))
        assert built.run_under_oclgrind().stdout == plain.run().stdout


def test_a_sweep_with_no_condition_is_refused(tmp_path):
    sweep = kernel("sweep", "w:x", "x(i,j) = sum(x(i-1:i+1,j))")
    with pytest.raises(Refusal, match="depends on the order of the points"):
        generated(tmp_path, program([sweep], "call invoke(sweep(a))"))


def test_reads_outside_an_array_stop_the_program_only_if_they_are_certain(tmp_path):
    kernels = [
        kernel("careful", "w:x r:y", "if (i > 2 .and. j > 2) x(i,j) = y(i-2,j-2)"),
        kernel("section", "w:x r:y", "x(i,j) = sum(y(i,j:j+3))"),
        kernel("mask", "w:x m:tmask", "integer :: k\nk = i - 2\nx(i,j) = tmask(k,j)"),
    ]
    body = """read(*, *) step
call invoke(careful(a, b))
if (step == 1) call invoke(section(a, b))
if (step == 2) call invoke(grow(b, gain), mask(a))"""
    files = program([*kernels, GROW], body)
    built = harness.build(tmp_path, files)
    assert harness.results(built.run(stdin="0").stdout)
    lines = files["kernels_mod.f90"].splitlines()
    for step, text, fault in [
        (1, "x(i,j) = sum(y(i,j:j+3))", "section_code reads y at index 27 of dimension 2"),
        (2, "x(i,j) = tmask(k,j)", "mask_code reads tmask at index 0 of dimension 1"),
    ]:
        done = built.run(stdin=str(step), check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert f"kernels_mod.f90:{lines.index(text) + 1}: kernel {fault}" in done.stderr
