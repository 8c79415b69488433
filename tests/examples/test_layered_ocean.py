"""layered_ocean gives plain Fortran's answer, and its steps move no field."""

import re

import harness
import pytest
from transfers import bytes_moved

SOURCE = harness.EXAMPLES / "layered_ocean" / "layered_ocean.f90"
#: An odd number of steps leaves the time levels swapped.
SIZE, STEPS = 37, 11
FIELD_BYTES = 8 * SIZE**2


@pytest.fixture(scope="module")
def fortran(tmp_path_factory):
    return harness.build(tmp_path_factory.mktemp("fortran"), SOURCE, search=(), backend="fortran")


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return harness.build(tmp_path_factory.mktemp("device"), SOURCE, search=())


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.\d+(?:E.\d+)?", text)]


def answer(done):
    """The budgets, the gauges and the checksums."""
    found = numbers(done.stdout.partition("solver iterations")[0])
    assert len(found) == 4 * (1 + STEPS // 5) + 2 * 3 + 3 * 3, done.stdout
    return found


@pytest.mark.parametrize("memory", harness.MEMORY_MODES)
def test_it_gives_fortrans_answer(device, fortran, memory):
    """Sums are added in another order, so the solver may stop an iteration sooner or later."""
    assert device.log == ""
    wanted = answer(fortran.run(SIZE, STEPS))
    assert answer(device.run(SIZE, STEPS, **memory)) == pytest.approx(wanted, rel=1e-6, abs=1e-9)


def test_its_steps_move_no_field(device, fortran):
    """Beside the solver's two sums in each iteration, nine steps move less than half a field."""

    def other_bytes(steps):
        mean = re.search(r"iterations a step(.*)", fortran.run(SIZE, steps).stdout)[1]
        return bytes_moved(device, SIZE, steps) - 2 * 8 * float(mean) * steps

    assert 0 < other_bytes(STEPS) - other_bytes(STEPS - 9) < FIELD_BYTES / 2


def test_it_keeps_its_volume_and_adapts_its_step(fortran):
    lines = fortran.run(16, 200).stdout.splitlines()
    days, volume, kinetic, potential = zip(*map(numbers, lines[1:42]), strict=True)
    assert volume == pytest.approx([volume[0]] * 41, rel=1e-12)
    assert 0 < max(kinetic) < max(potential) < 2 * potential[0]
    assert days[-1] - days[-2] != pytest.approx(days[1], rel=1e-3)


@pytest.mark.parametrize("arguments", [("big",), (4,), (16, 0), (16, 1, 1)])
def test_it_rejects_bad_arguments(fortran, arguments):
    done = fortran.run(*arguments, check=False)
    assert "usage: layered_ocean" in done.stderr and done.stdout.count("checksums") == 0
