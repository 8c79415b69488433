"""Random time loops give plain Fortran's answer, bit for bit, at every point of every field.

    pytest tests/loops --first-loop 0 --loops 1000

Add `-k oclgrind` or `-k device` to run them in one way only. A failure names each wrong loop, as
`loopSEED`, and the executable and sources that are kept for it.
"""

import harness
import pytest
from random_loops import random_loop
from time_loops import Batch

pytestmark = pytest.mark.usefixtures("sweeping")
IN_ONE_PROGRAM = 20
#: Building kernels is most of the cost, and PoCL compiles each one again to give us its binary.
UNCACHED = {"PSYCLONE_OPENCL_CACHE": "off"}
#: Oclgrind interprets idle work-items too, and on these grids most of a large group is idle.
SMALL_GROUPS = {"OCLGRIND_MAX_WGSIZE": "16"}
#: The points that a work-item does, of which only tuning on large grids would try more than one.
ROWS = (1, 2, 3)


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("first_loop")
    seeds = range(first, first + metafunc.config.getoption("loops"))
    groups = [seeds[n : n + IN_ONE_PROGRAM] for n in range(0, len(seeds), IN_ONE_PROGRAM)]
    metafunc.parametrize("built", groups, indirect=True, ids=lambda x: f"{x[0]}-{x[-1]}")


@pytest.fixture(scope="module")
def built(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"loops{request.param[0]}-")
    batch = Batch(folder, map(random_loop, request.param))
    return batch, batch.build("strict", fp_mode="strict")


def assert_none(differences, program):
    kept = f"To run one: {program.executable} loopSEED\nSources: {program.folder / 'src'}"
    if differences:
        pytest.fail("\n".join([*differences, kept]), pytrace=False)


def test_strict_mode_gives_fortrans_answer_under_oclgrind(built):
    batch, program = built
    for number, (name, right) in enumerate(batch.expected.items()):
        shape = SMALL_GROUPS | {"OCLGRIND_BUILD_OPTIONS": f"-DPSY_ROWS={ROWS[number % len(ROWS)]}"}
        run = program.run_under_oclgrind
        found = batch.differences(run, {name: right}, partial_writes=True, **shape)
        assert_none([f"{line} (with {shape})" for line in found], program)


def test_strict_mode_gives_fortrans_answer_on_the_device(built):
    batch, program = built
    for number, (name, right) in enumerate(batch.expected.items()):
        memory = harness.MEMORY_MODES[number % 2]
        found = batch.differences(program.run, {name: right}, **UNCACHED, **memory)
        assert_none([f"{line} (with {memory})" for line in found], program)
