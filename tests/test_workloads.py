"""The programs of tests/workloads give their answers, and their steps stay on the device."""

import functools

import harness
import pytest
from conformance import Case
from transfers import bytes_moved

NAMES = sorted(path.parent.name for path in harness.WORKLOADS.glob("*/alg.f90"))
CASES = {name: Case(harness.WORKLOADS / name, harness.WORKLOAD_SEARCH) for name in NAMES}
SIZE = 256
FIELD_BYTES = 8 * SIZE**2
#: The solver starts a new solve every 50 steps, and one such start lies between these.
SHORT, LONG = 60, 110


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Gives the workload of a name, which it builds once."""

    @functools.cache
    def program(name):
        # Unspecialised, so that all the ranks share one build of the kernels.
        options = {"specialise": False} if CASES[name].option("ranks") else {}
        return CASES[name].build(tmp_path_factory.mktemp(name), **options)

    return program


@pytest.mark.parametrize("name", NAMES)
def test_workload_gives_fortrans_answer(name, programs, sweeping):
    CASES[name].check_on_device(programs(name))


@pytest.mark.parametrize("name", NAMES)
def test_a_step_moves_under_a_fiftieth_of_a_field(name, programs):
    short, long = (bytes_moved(programs(name), SIZE, steps) for steps in (SHORT, LONG))
    assert short > FIELD_BYTES, "the first state never reached the device"
    assert (long - short) / (LONG - SHORT) < FIELD_BYTES / 50


@pytest.mark.parametrize(("name", "side"), [("gauges", 40), ("solver", 12)])
def test_workload_under_oclgrind(name, side, programs):
    program = programs(name)
    done = program.run_under_oclgrind(side, 2, partial_writes=name == "gauges")
    harness.assert_same_results(done.stdout, program.run(side, 2, **harness.SEPARATE).stdout)
