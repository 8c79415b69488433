"""Repeated steps run as sweeps, which do less and still give plain Fortran's answer."""

import re
from collections import Counter

import harness
import pytest
from random_loops import WALLS
from time_loops import COPY, Batch, Kernel, Loop, shown_whole

pytestmark = pytest.mark.usefixtures("sweeping")
STEPS = 30
INNER = "%data(xs:xe,ys:ye)"
FLUX = Kernel("flux", "o:x r:y", "x(i,j) = 0.25_go_wp * (y(i-1,j) - y(i,j+1))")
ADVANCE = Kernel("advance", "o:x p:y r:z", "x(i,j) = y(i,j) + 0.1_go_wp * (z(i+1,j) - z(i,j-1))")
DAMP = Kernel("damp", "w:x p:y", "if (y(i,j) > 0) x(i,j) = 0.5_go_wp * x(i,j)")
CLIP = Kernel("clip", "w:x r:y", "if (y(i,j+1) > 0) x(i,j) = y(i,j-1)")
WAVE = (
    "call invoke(flux(e, a))",
    "call wrap(e)",
    "call invoke(advance(b, a, e))",
    "call wrap(b)",
    "call invoke(copy(a, b))",
)


def loop(name, *body, **choices):
    return Loop(name, (FLUX, ADVANCE, DAMP, COPY), body, steps=STEPS, size=(14, 9), **choices)


def _walls(call):
    return WALLS.replace("#", f"{call[1]}%data")


LOOPS = [
    loop("wave", *WAVE),
    loop("by_hand", *(re.sub(r"call wrap\((.)\)", _walls, line) for line in WAVE)),
    loop("watched", *WAVE, f"if (step > 10) {shown_whole('flux', 'e')}"),
    loop("masked", *WAVE, "if (mod(step, 7) == 0) call invoke(damp(a, c))"),
    loop(
        "adaptive",
        f"dt = maxval(abs(a{INNER})) + minval(c{INNER})",
        "call invoke(damp(a, c))",
        f"c{INNER} = 0.5_go_wp * (c{INNER} - dt * a{INNER})",
        f"gain = maxval(c{INNER})",
        "call show_number('gain', gain)",
        "if (step == 20) a%data(4,4) = 9",
    ),
]


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    return Batch(tmp_path_factory.mktemp("sweeps"), LOOPS)


@pytest.fixture(scope="module")
def program(batch):
    return batch.build("default", fp_mode="strict")


def launches(batch, program, name, **environment):
    """How often each launch ran, and the device's "copies". The answer is checked too."""
    done = program.run(name, PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE | environment)
    assert done.stdout == batch.expected[name]
    counts = Counter(copies=int(re.search(r"on-device count (\d+)", done.stderr)[1]))
    for label, count in re.findall(r"launch (\S+) count (\d+)", done.stderr):
        counts[re.sub(r"\w+\.f90:\d+", "statement", label).replace("_code", "")] += int(count)
    return counts


def steady(counts):
    return {label for label, count in counts.items() if count > STEPS // 2}


@pytest.mark.parametrize("memory", harness.MEMORY_MODES, ids=["separate", "shared"])
def test_a_step_with_wraps_and_a_copy_is_one_sweep_and_its_rim(batch, program, memory):
    counts = launches(batch, program, "wave", **memory)
    assert steady(counts) == {"flux+advance+copy", "rim+flux+advance+copy"}
    assert counts["omitted+flux+advance+copy"] == 1  # The flux is printed at the end.


def test_edges_that_are_copied_by_hand_join_the_sweep_too(batch, program):
    counts = launches(batch, program, "by_hand")
    assert steady(counts) == {"flux+advance+copy", "rim+flux+advance+copy"}


def test_a_field_that_the_host_starts_to_read_is_stored_from_then_on(batch, program):
    assert launches(batch, program, "watched")["omitted+flux+advance+copy"] <= 1


def test_a_masked_write_to_a_copy_leaves_its_source_alone(batch, program):
    assert "flux+advance+copy" in steady(launches(batch, program, "masked"))


def test_reductions_join_the_sweep_from_both_ends_of_the_loop(batch, program):
    counts = launches(batch, program, "adaptive")
    assert steady(counts) == {"damp+statement+statement+statement+statement"}


def test_sweeps_are_clean_under_oclgrind(batch, program):
    assert batch.differences(program.run_under_oclgrind, partial_writes=True) == []


@pytest.mark.parametrize("rows", [2, 8])
def test_a_work_item_that_marches_up_a_column_carries_the_right_values(tmp_path, rows):
    """Tuning picks such shapes on large grids, which would take Oclgrind too long."""
    body = ("call invoke(clip(e, a))", *WAVE[2:])
    tall = Batch(tmp_path, [Loop("tall", (CLIP, ADVANCE, COPY), body, steps=8, size=(9, 23))])
    marching = {"OCLGRIND_BUILD_OPTIONS": f"-DPSY_ROWS={rows}"}
    files = {"PSYCLONE_OPENCL_SWEEP_FILES": str(tmp_path)}
    run = tall.build("strict", fp_mode="strict").run_under_oclgrind
    assert tall.differences(run, partial_writes=True, **marching, **files) == []
    assert any("_given = is_marching ?" in x.read_text() for x in tmp_path.glob("sweep_*.cl"))


def test_what_runs_now_and_then_is_fused_only_once_it_has_run_often(tmp_path):
    seldom = "if (mod(step, 60) < {}) call invoke(damp(a, c))"
    loops = [
        Loop(name, (FLUX, ADVANCE, DAMP, COPY), (*WAVE, seldom.format(in_a_row)), steps=steps)
        for name, steps, in_a_row in (("short", 400, 1), ("bursts", 400, 2), ("long", 2400, 1))
    ]
    batch = Batch(tmp_path, loops)
    program = batch.build("strict", fp_mode="strict")
    for name in batch.loops:
        fused = [x for x in launches(batch, program, name) if "+damp" in x]
        assert bool(fused) == (name == "long")


def test_a_device_that_is_short_of_memory_says_so_and_fuses_less(batch, program):
    done = program.run_under_oclgrind("wave", OCLGRIND_GLOBAL_MEM_SIZE="5000")
    assert done.stdout == batch.expected["wave"]
    assert done.stderr.count("no room for") == 1


@pytest.mark.parametrize(
    ("choices", "name", "alone"),
    [
        ({"sweeps": False}, "wave", "copy"),
        ({"end_barrier": True}, "wave", "advance"),
        ({"recompute": False}, "wave", "flux"),
        ({"join_wraps": False}, "wave", "copies"),
        ({"join_reductions": False}, "adaptive", "statement"),
    ],
    ids=lambda value: "".join(value),
)
def test_what_is_switched_off_stays_out_of_the_sweep(tmp_path, choices, name, alone):
    batch = Batch(tmp_path, [item for item in LOOPS if item.name == name])
    assert alone in steady(launches(batch, batch.build("off", fp_mode="strict", **choices), name))


def test_every_field_is_stored_without_omitting_and_sharing(tmp_path):
    batch = Batch(tmp_path, LOOPS[:1])
    program = batch.build("off", fp_mode="strict", omit_stores=False, share_copies=False)
    launches(batch, program, "wave", PSYCLONE_OPENCL_SWEEP_FILES=str(tmp_path))
    (sweep,) = tmp_path.glob("sweep_*.cl")
    assert len(set(re.findall(r"restrict new\d+", sweep.read_text()))) == 3


def test_a_sum_has_the_same_bits_inside_a_sweep_and_outside(tmp_path):
    summing = (
        *WAVE[:3],
        f"dt = sum(b{INNER} * e{INNER})",
        "call show_number('sum', dt)",
        *WAVE[3:],
    )
    wide = Loop("summing", (FLUX, ADVANCE, COPY), summing, steps=8, size=(140, 20))
    program = Batch(tmp_path, [wide]).build("contract")
    swept, alone = (
        program.run("summing", PSYCLONE_OPENCL_PROFILE="1", PSYCLONE_OPENCL_SWEEP_AFTER=after)
        for after in ("0", "99")
    )
    assert swept.stdout == alone.stdout
    joined = re.compile(r"advance_code\+\S+:\d+ count")
    assert joined.search(swept.stderr) and not joined.search(alone.stderr)


def test_bad_settings_are_errors(program):
    for name, value in (("SWEEP_AFTER", "soon"), ("SWEEP_FILES", "missing")):
        done = program.run("wave", check=False, **{f"PSYCLONE_OPENCL_{name}": value})
        assert done.returncode == 1 and name in done.stderr


@pytest.mark.parametrize(
    "body", [WAVE, ("call invoke(clip(e, a))", *WAVE[2::2])], ids=["wraps", "walls"]
)
def test_a_gpu_does_a_small_grid_and_its_edges_in_one_launch(tmp_path, body):
    small = Batch(tmp_path, [Loop("small", (FLUX, CLIP, ADVANCE, COPY), body, size=(57, 41))])
    program = small.build("strict", fp_mode="strict")
    done = program.run_under_oclgrind("small", partial_writes=True, PSYCLONE_OPENCL_PROFILE="1")
    assert done.stdout == small.expected["small"]
    assert "+advance_code+copy_code count" in done.stderr and "rim+" not in done.stderr
