"""basin and waves give plain Fortran's answer, and move no more data than they must."""

import math
import re
import sys

import harness
import numpy as np
import pytest
from matplotlib.image import imread

BASIN = harness.EXAMPLES / "basin" / "basin.f90"
WAVES = harness.EXAMPLES / "waves" / "waves.f90"
SIZE, STEPS = 37, 30
#: A field, with its halo and padding.
FIELD_BYTES = (SIZE + 3) ** 2 * 8


def built(source, **choices):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        return harness.build(tmp_path_factory.mktemp(source.stem), source, search=(), **choices)

    return fixture


basin_fortran = built(BASIN, backend="fortran")
basin = built(BASIN)
# Unspecialised, so that the ranks share one build of the kernels.
basin_mpi = built(BASIN, mpi=True, specialise=False)
waves_fortran = built(WAVES, backend="fortran")
waves = built(WAVES)


def test_mixing_gives_fortrans_answer_and_moves_no_array_in_its_time_loop(tmp_path):
    source = harness.EXAMPLES / "mixing" / "mixing.f90"
    plain = harness.build(tmp_path / "plain", source, search=(), backend="fortran")
    program = harness.build(tmp_path, source, search=())
    found, wanted = (
        float(re.search(r"checksum +(\S+)", x.run(SIZE, STEPS, 50).stdout)[1])
        for x in (program, plain)
    )
    assert found == pytest.approx(wanted, rel=1e-11) and program.log == ""
    short, long = transfers(program, 4), transfers(program, 14)
    assert long["to-device"] == short["to-device"]
    assert long["from-device"][1] - short["from-device"][1] < 10 * 64  # One total a step.


def checksums(done):
    found = {name: float(text) for name, text in re.findall(r"(\w+) checksum +(\S+)", done.stdout)}
    assert len(found) == 3 and all(0 < value < math.inf for value in found.values()), done.stdout
    return found


def same_as(done):
    return pytest.approx(checksums(done), rel=1e-11)


def transfers(program, steps):
    """{kind: (count, bytes)}, with separate device memory."""
    done = program.run(SIZE, steps, PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
    lines = re.findall(r"profile: (\w+-device) count (\d+) bytes (\d+)", done.stderr)
    return {kind: (int(count), int(size)) for kind, count, size in lines}


@pytest.mark.parametrize(
    ("grid", "memory"), [("uniform", harness.SEPARATE), ("varying", harness.ZERO_COPY)]
)
def test_basin_gives_fortrans_answer(basin, basin_fortran, grid, memory, sweeping):
    assert basin.log == ""
    wanted = same_as(basin_fortran.run(SIZE, STEPS, grid))
    assert checksums(basin.run(SIZE, STEPS, grid, **memory)) == wanted


@pytest.mark.parametrize("memory", harness.MEMORY_MODES)
def test_waves_gives_fortrans_answer(waves, waves_fortran, memory, sweeping):
    assert checksums(waves.run(SIZE, STEPS, **memory)) == same_as(waves_fortran.run(SIZE, STEPS))


def test_waves_gives_the_same_answer_on_several_ranks(tmp_path, waves_fortran):
    """The real dl_esm_inf refuses a periodic grid under MPI."""
    program = harness.build(tmp_path, WAVES, search=(), mpi=True, specialise=False, dl_esm_inf=None)
    wanted = same_as(waves_fortran.run(SIZE, STEPS))
    for width in (1, 2):
        assert checksums(program.run(SIZE, STEPS, width, ranks=2, **harness.SEPARATE)) == wanted


@pytest.mark.parametrize("ranks", [1, 2, 4, 6])
def test_basin_does_not_depend_on_the_number_of_ranks(basin_mpi, basin_fortran, ranks):
    arguments = (SIZE, STEPS, "varying", "surface.txt")
    done = basin_mpi.run(*arguments, ranks=ranks, **harness.SEPARATE)
    assert checksums(done) == same_as(basin_fortran.run(*arguments))
    got, wanted = (np.loadtxt(p.folder / "surface.txt") for p in (basin_mpi, basin_fortran))
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_basin_moves_nothing_in_its_time_loop(basin):
    short, long = transfers(basin, 2), transfers(basin, STEPS)
    assert long["from-device"] == short["from-device"] == (3, 3 * FIELD_BYTES)
    assert long["to-device"] == short["to-device"]
    # Ten fields, a byte a point of mask, and one value for each of eleven uniform grid arrays and
    # for the sines of two of them.
    assert long["to-device"][1] == 10 * FIELD_BYTES + FIELD_BYTES // 8 + (11 + 2) * 8


def test_waves_wraps_its_halos_on_the_device(waves, sweeping):
    short, long = transfers(waves, 2), transfers(waves, STEPS)
    assert long["from-device"] == short["from-device"] == (3, 3 * FIELD_BYTES)
    assert long["to-device"] == short["to-device"] == (7, 7 * FIELD_BYTES)
    assert long["on-device"] == short["on-device"]  # From the third step they are in the sweep.


def test_basin_stays_bounded_for_many_tides(basin_fortran):
    sums = checksums(basin_fortran.run(24, 2000, "varying"))
    assert max(sums.values()) / 24**2 < 2


def test_waves_keeps_its_mass(waves_fortran):
    before, after = (checksums(waves_fortran.run(16, steps)) for steps in (0, 2000))
    assert after["h"] == pytest.approx(before["h"], rel=1e-12)
    assert after["u"] < before["u"]


@pytest.mark.parametrize("arguments", [("big",), (4,), (16, -1), (16, 1, "round")])
def test_basin_rejects_bad_arguments(basin_fortran, arguments):
    done = basin_fortran.run(*arguments, check=False)
    assert "SIZE" in done.stderr and "checksum" not in done.stdout


def test_basin_draws_its_surface(basin_fortran):
    basin_fortran.run(SIZE, 200, "uniform", "drawn.txt")
    words = [sys.executable, BASIN.with_name("draw.py"), "drawn.txt", "drawn.png"]
    harness.execute(words, basin_fortran.folder)
    red, _, blue, _ = np.moveaxis(imread(basin_fortran.folder / "drawn.png"), 2, 0)
    assert (abs(red - blue) > 0.1).mean() > 0.1


def test_the_script_example(tmp_path, waves_fortran):
    script = harness.EXAMPLES / "opencl_script.py"
    outputs = ["-oalg", "alg.f90", "-opsy", "psy.f90"]
    harness.execute(
        ["psyclone", "-api", "gocean", "-nodm", "-s", script, *outputs, WAVES], tmp_path
    )
    files = [*tmp_path.glob("*.f90"), *WAVES.parent.glob("*_mod.f90")]
    done = harness.link(tmp_path, files).run(SIZE, STEPS, **harness.SEPARATE)
    assert checksums(done) == same_as(waves_fortran.run(SIZE, STEPS))
    assert "__kernel" in (tmp_path / "opencl_kernels_0.cl").read_text()


def test_the_python_example(tmp_path):
    psy = harness.execute([sys.executable, harness.EXAMPLES / "python_use.py"], tmp_path).stdout
    assert "module psy_basin" in psy and "clEnqueueNDRangeKernel" in psy
    assert "__kernel" in (tmp_path / "opencl_kernels_0.cl").read_text()
