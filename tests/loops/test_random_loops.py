"""Random time loops give plain Fortran's answer, bit for bit, at every point of every field.

`--loops 1000` runs more of them, and `--first-loop 17 --loops 1` runs one again. A loop's source
is in `strict/src` under the test's temporary folder.
"""

import harness
from random_loops import random_loop
from time_loops import Batch

IN_ONE_PROGRAM = 20
#: Building kernels is most of the cost, and this halves it on PoCL.
UNOPTIMISED = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("first_loop")
    seeds = range(first, first + metafunc.config.getoption("loops"))
    groups = [seeds[n : n + IN_ONE_PROGRAM] for n in range(0, len(seeds), IN_ONE_PROGRAM)]
    metafunc.parametrize("seeds", groups, ids=lambda group: f"{group[0]}-{group[-1]}")


def test_strict_mode_gives_fortrans_answer(tmp_path, seeds):
    batch = Batch(tmp_path, map(random_loop, seeds))
    program = batch.build("strict", fp_mode="strict")
    assert batch.differences(program.run_under_oclgrind, partial_writes=True) == []
    for memory in harness.MEMORY_MODES:
        assert batch.differences(program.run, **UNOPTIMISED, **memory) == []
