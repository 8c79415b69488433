"""Where the mask is all sea, a GPU's sweep takes a shorter way, which gives the same bits.

Oclgrind runs the code for a GPU. Only an NVIDIA device has the short division and square root.
"""

import harness
import pytest
from time_loops import COPY, Batch, Kernel, Loop

pytestmark = pytest.mark.usefixtures("sweeping")
SPEED = Kernel(
    "speed",
    "w:x r:y p:z m:tmask",
    """if (tmask(i,j) <= 0) return
x(i,j) = sqrt(abs(y(i+1,j))) / (2 + z(i,j)**2)
if (tmask(i+2,j+2) == 0 .or. tmask(i-2,j-2) < 0) x(i,j) = -x(i,j)""",
)
MOVE = Kernel("move", "o:x p:y r:z", "x(i,j) = 0.5_go_wp * y(i,j) + z(i+2,j+2) - z(i-2,j-2)")
#: Adds to itself, so a point that is stored twice or never is seen.
RATIO = Kernel("ratio", "w:x p:y p:z m:tmask", "x(i,j) = x(i,j) + tmask(i,j) * (y(i,j) / z(i,j))")
SEARCH = Kernel(
    "search",
    "w:x m:tmask",
    """integer :: k
do k = 1, 9
if (x(i,j) < tmask(i,j)) exit
x(i,j) = x(i,j) / 3
end do""",
)
LEE = Kernel("lee", "w:x m:tmask", "if (i > 7) x(i,j) = x(i,j) + tmask(i-7,j)")
STEP = ("call invoke(speed(e, a, c))", "call invoke(move(b, a, e))", "call invoke(copy(a, b))")
EXTREMES = """if (step == 4) then
c%data(22:30:2,5::6) = 1e-310_go_wp
d%data(22:30:2,5::6) = 3e-309_go_wp
d%data(23,8::7) = huge(dt)
c%data(25,:) = -0.0_go_wp
end if"""


def loop(name, *body, steps=7, **choices):
    kernels = (SPEED, MOVE, RATIO, SEARCH, LEE, COPY)
    grid = {"size": (29, 23), "halo": 2, "islands": (8, 13, 15, 18), "periodic": (False, False)}
    return Loop(name, kernels, body, steps=steps, **grid | choices)


SHORT = [
    loop("island", *STEP),
    loop("extremes", EXTREMES, "call invoke(ratio(a, c, d))", "call invoke(copy(b, a))"),
    loop("dries", "if (step == 5) grid%tmask(20:25,16) = 0", *STEP),
    loop("drains", "if (step == 5) grid%tmask(::5,::5) = 0", *STEP),
]
LONG = [
    loop("archipelago", *STEP, islands=Loop.islands),
    loop("far", "call invoke(lee(a))", "call invoke(copy(b, a))"),
    loop("looping", "call invoke(ratio(a, c, d))", "call invoke(search(a))"),
]


def goes_the_short_way(batch, program, name, rows):
    """The answer is checked too."""
    folder = batch.folder / f"{name}-{rows}"
    folder.mkdir()
    settings = {
        "OCLGRIND_BUILD_OPTIONS": f"-DPSY_ROWS={rows}",
        "OCLGRIND_MAX_WGSIZE": "16",
        "PSYCLONE_OPENCL_SWEEP_FILES": str(folder),
    }
    expected = {name: batch.expected[name]}
    run = program.run_under_oclgrind
    assert batch.differences(run, expected, partial_writes=True, **settings) == []
    sweeps = [path.read_text() for path in folder.glob("sweep_*.cl")]
    assert sweeps
    return any("#define PSY_IS_OPEN" in text for text in sweeps)


def test_the_short_way_gives_fortrans_answer(tmp_path):
    """The last three loops must not take it: too much land, a far mask point, a loop."""
    batch = Batch(tmp_path, [*SHORT, *LONG])
    program = batch.build("strict", fp_mode="strict")
    shapes = [("island", 1), ("island", 8), ("extremes", 8), ("dries", 2), ("drains", 2)]
    for name, rows in shapes:
        assert goes_the_short_way(batch, program, name, rows), name
    for item in LONG:
        assert not goes_the_short_way(batch, program, item.name, 1), item.name
    expected = {name: batch.expected[name] for name in ("island", "extremes")}
    assert batch.differences(program.run, expected, **harness.SEPARATE) == []
