"""What the passes do to a plan, and that no result depends on them."""

import random
import re

import harness
import pytest
from sketches import COPY, GROW, SMOOTH, fortran_output, generated, kernel, profile, program

from psyclone_opencl.errors import Refusal
from psyclone_opencl.ir.plan import CallGroup, Exchange

WALL = kernel("wall", "w:x m:tmask", "if (tmask(i,j) * tmask(i+1,j) == 0) x(i,j) = 0")
RADIATE = kernel(
    "radiate",
    "w:x m:tmask",
    "integer :: k\nif (tmask(i,j) >= 0) return\nk = j + 1\nif (tmask(i,k) > 0) x(i,j) = x(i,k)",
    "GO_ALL_PTS",
)
LEVEL = kernel("level", "w:x m:tmask", "if (tmask(i,j) < 0 .or. x(i,j) > 1) x(i,j) = 1")
KERNELS = [GROW, SMOOTH, COPY, WALL, RADIATE, LEVEL]


def outline(tmp_path, calls, **choices):
    """The plan as text: a launch is its kernels joined by +, with * if it may use a list."""
    files = program(KERNELS, f"call invoke({calls})", "a b c d")
    [translation] = generated(tmp_path, files, **choices).translations.values()
    words = []
    for step in translation.plan.invokes[0].steps:
        if exchange := step if isinstance(step, Exchange) else step.during:
            words.append(f"[{','.join(field.name for field in exchange.fields)}]")
        if isinstance(step, CallGroup):
            names = (call.name.removesuffix("_code") for call in step.calls)
            words.append("+".join(names) + "*" * step.launch.space.listed)
    return " ".join(words)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("smooth(b, a), grow(b, gain), wall(b)", "smooth+grow+wall"),
        ("grow(a, gain), smooth(b, a)", "grow smooth"),
        ("smooth(b, a), grow(a, gain)", "smooth grow"),
        ("grow(a, gain), smooth(b, a), copy(c, a)", "grow+copy smooth"),
        ("copy(b, a), smooth(c, b)", "copy+smooth"),
        ("copy(b, a), smooth(c, b), grow(a, gain)", "copy+smooth grow"),
        ("smooth(b, a), wall(b), radiate(b), smooth(c, b)", "smooth+wall radiate* smooth"),
        ("level(a)", "level"),
    ],
)
def test_fusion_and_compaction(tmp_path, calls, expected):
    assert outline(tmp_path, calls) == expected


def test_each_pass_can_be_switched_off(tmp_path):
    assert outline(tmp_path, "grow(a, gain), wall(a)", fuse=False) == "grow wall*"
    assert outline(tmp_path, "wall(a), wall(b)", compact=False) == "wall+wall"


def test_exchanges_are_merged_and_clean_ones_dropped(tmp_path):
    calls = "smooth(b, a), smooth(c, a), smooth(b, d), smooth(d, c)"
    assert outline(tmp_path, calls, distributed=True) == "[a,d] smooth+smooth+smooth [c] smooth"


def test_fusion_stops_where_registers_run_out(tmp_path):
    fields = [f"f{number}" for number in range(48)]
    calls = ", &\n".join(
        f"smooth({x}, {y})" for x, y in zip(fields[::2], fields[1::2], strict=True)
    )
    files = program([SMOOTH], f"call invoke({calls})", " ".join(fields))
    [translation] = generated(tmp_path, files).translations.values()
    assert "too many registers" in translation.plan.invokes[0].steps[1].reason


@pytest.mark.parametrize(
    "body",
    [
        "integer :: k\nk = i\nif (x(i,j) > 0) k = i - 1\nx(i,j) = x(k,j)",
        "integer :: k, n\nk = i\ndo n = 1, 2\nx(i,j) = x(k,j)\nk = k + 1\nend do",
        "if (tmask(i,j) > 0) x(i,j) = 0\nx(i,j) = x(i-1,j)",
        "x(i,j) = x(1,1)",
        "x(j,i) = 1",
        "if (tmask(i,j) < 0) x(i,j+1) = 1",
    ],
)
def test_kernels_whose_points_depend_on_each_other_are_refused(tmp_path, body):
    files = program([kernel("racy", "w:x m:tmask", body)], "call invoke(racy(a))")
    with pytest.raises(Refusal, match=r"kernels_mod.f90:\d+: error: kernel 'racy_code'"):
        generated(tmp_path, files)


def test_understated_metadata_is_warned_of_only_under_mpi(tmp_path):
    shy = kernel("shy", "w:x p:y", "x(i,j) = y(i+1,j)")
    files = program([RADIATE, shy], "call invoke(radiate(a), shy(b, a))")
    assert generated(tmp_path, files).warnings == []
    causes = "\n".join(x.cause for x in generated(tmp_path, files, distributed=True).warnings)
    assert "the metadata of 'y' says GO_POINTWISE" in causes


def random_kernel(name, dice):
    """Reads stay inside the arrays, whose rim GO_ALL_PTS reaches on the west and south."""
    over = dice.choice(["GO_INTERNAL_PTS", "GO_INTERNAL_PTS", "GO_ALL_PTS", "GO_EVERY"])
    steps = {"GO_INTERNAL_PTS": [-1, 0, 1], "GO_ALL_PTS": [0, 1], "GO_EVERY": [0]}[over]
    space = "GO_EVERY" if over == "GO_EVERY" else "GO_CT"

    def at(array, stencil=True):
        di, dj = (dice.choice(steps) if stencil else 0 for _ in "ij")
        return f"{array}(i{di:+},j{dj:+})"

    stencil = dice.random() < 0.5
    grid = dice.choice(["dx_t", "dy_t", "area_t", "dx_u"])
    value = dice.choice(
        [
            at("y", False),
            f"0.5_go_wp * {at('y', stencil)} - s * {at('z', False)}",
            f"s * x(i,j) + 100 * ({at('y', stencil)} - {at('y', stencil)}) / {at(grid)}",
            f"sqrt(abs({at('z', stencil)})) - x(i,j) / (3 + s)",
        ]
    )
    guard = dice.choice(
        [
            "",
            "",
            f"if ({at('tmask')} <= 0) return\n",
            f"if (tmask(i,j) * {at('tmask')} > 0) return\n",
            f"if ({at('tmask')} < 0) ",
            "if (z(i,j) > 0) ",
        ]
    )
    dummies, over = f"w:x r:y r:z s:s m:tmask g:{grid}", over.replace("EVERY", "ALL_PTS")
    return kernel(name, dummies, f"{guard}x(i,j) = {value}", over, space)


def random_program(seed):
    """Invokes of random kernels and copies. Some calls pass one field for two of the inputs."""
    dice = random.Random(seed)
    kernels = [random_kernel(f"k{number}", dice) for number in range(10)]
    inner = kernel("inner", "w:to p:from", "to(i,j) = from(i,j)")
    procedures, body = [], []
    for number in range(2):
        calls = []
        for _ in range(9):
            x = dice.choice("pqrs")
            y, z = dice.sample([name for name in "pqrstv" if name != x], 2)
            copy = f"{dice.choice(['copy', 'inner'])}({x}, {y})"
            calls.append(
                copy if dice.random() < 0.3 else f"k{dice.randrange(10)}({x}, {y}, {z}, g)"
            )
        joined = ", &\n".join(calls)
        procedures.append(
            f"subroutine step{number}(p, q, r, s, t, v, g)\ntype(r2d_field) :: p, q, r, s, t, v\n"
            f"real(go_wp) :: g\ncall invoke({joined})\nend subroutine"
        )
        fields = dice.sample(["a", "b", "c", "d", "u1", "u2"], 6)
        body.append(f"call step{number}({', '.join(fields)}, gain)")
        body.append(f"call step{number}({', '.join([*fields[:5], fields[4]])}, gain)")
    grid = f"""do step = 1, grid%ny
    grid%dy_t(:,step) = 100 + step
    grid%dx_u(step,:) = 200 + step
    grid%area_t(step,step) = 300
    grid%tmask({dice.randrange(2, 30)},step) = {dice.choice([-1, 0, 200])}
    end do"""
    loop = "\n".join(["do step = 1, 2", *body, "gain = -gain", "end do"])
    whole = "\n".join(f"print '(z16)', {name}%get_data()" for name in fields)
    size, text = f"{dice.randrange(30, 90)}, {dice.randrange(1, 24)}", "\n".join(procedures)
    names = "a b c d u1 u2"
    return program([*kernels, COPY, inner], f"{grid}\n{loop}\n{whole}", names, size, "", text)


def spread_over_queues(psy):
    for number, call in enumerate(psy.kernels()):
        call.set_opencl_options({"queue_number": number // 2 % 3 + 1})


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("sequences")))


def test_random_sequences_are_bit_identical_with_the_passes_on_and_off(tmp_path, seed):
    files = random_program(seed)

    def build(name, **choices):
        return harness.build(tmp_path / name, files, fp_mode="strict", **choices)

    expected = build("fortran", backend="fortran").run().stdout
    assert "NaN" not in expected
    optimised = build("on")
    done = optimised.run(PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
    assert done.stdout == expected
    assert any("+" in words[0] for words in profile(done, "launch"))
    assert optimised.run_under_oclgrind().stdout == expected
    plain = build("off", script=spread_over_queues, out_of_order=True, **harness.PASSES_OFF)
    assert plain.run(**harness.SEPARATE).stdout == expected


def test_tables_of_functions_follow_their_grid_arrays(tmp_path, sweeping):
    """An array is uniform, then a row, a column and whole; its logarithm exists only at sea."""
    code = """x(i,j) = 0.5 * x(i,j) + sin(0.01 * dx_t(i,j)) * cos(1 - dx_t(i+1,j) / 700)
    if (tmask(i,j) > 0) x(i,j) = x(i,j) + log(dy_t(i,j)) + tan(atan(tanh(exp(-dx_t(i,j) / 900))))"""
    force = kernel("force", "w:x g:dx_t g:dy_t m:tmask", code)
    body = """grid%dx_t = 450
    where (grid%tmask <= 0) grid%dy_t = -1
    do step = 1, 18
    if (step == 4) grid%dx_t(7,:) = 300
    if (step == 7) grid%dx_t = 520
    if (step == 7) grid%dx_t(:,5) = 300
    if (step == 10) grid%dx_t(9,9) = 123
    if (step == 13) grid%dy_t(4,4) = 2 * grid%dy_t(4,4)
    if (step == 16) grid%dx_t(9,9) = 321
    call invoke(force(a), smooth(b, a))
    call invoke(grow(c, gain), force(b))
    if (mod(step, 3) == 0) call report('b', b)
    end do"""
    files = program([force, SMOOTH, GROW], body, size="19, 11")
    built = harness.build(tmp_path, files, fflags="-ffpe-trap=invalid,zero")
    assert len(set(re.findall(r"d[xy]_t_[0-9a-f]{8}_grid\b", built.generated("*.cl")))) == 4
    expected = fortran_output(tmp_path, files)
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(built.run(**memory).stdout, expected)
    harness.assert_same_results(built.run_under_oclgrind(partial_writes=True).stdout, expected)


@pytest.mark.parametrize("options", [{"local_size": 8}, {}], ids=["gpu", "own"])
def test_division_by_a_built_in_constant_is_still_a_division(tmp_path, options):
    """local_size selects the GPU's form of the code, on any device."""
    divisors = ["dx_t(i,j) + 1.7_go_wp", "3", "-500", "0.25", "2.0_go_wp**47 - 1", "10"]
    cases = "\n".join(f"case ({k})\nx(i,j) = x(i,j) / ({b})" for k, b in enumerate(divisors))
    divide = kernel("divide", "w:x g:dx_t", f"select case (mod(i, 6))\n{cases}\nend select")
    body = """a%data(5:10,5:8) = spread([0.0_go_wp, -0.0_go_wp, 1.0d250, 1.0d-200], 1, 6)
    a%data(5:10,9) = transfer(int(z'7ff0000000000000', 8), gain)
    a%data(5:10,10) = 1500 * (2.0_go_wp**35 - 1)
    call invoke(divide(a))
    print '(z16)', a%data"""
    files = program([divide], body, "a", "200, 100")

    def script(psy):
        psy.kernels()[0].set_opencl_options(options)

    built = harness.build(tmp_path, files, script=script)
    assert "PSY_UNIFORM(dx_t_grid)" in built.generated("*.cl")
    assert (
        built.run().stdout == harness.build(tmp_path / "f", files, backend="fortran").run().stdout
    )
