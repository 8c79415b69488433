"""Random time loops give the answer of one rank on uneven decompositions, bit for bit.

pytest tests/loops/test_random_loops_on_ranks.py --first-loop 0 --loops 100
"""

from dataclasses import replace

import harness
import pytest
from random_loops import random_loop
from test_random_loops import assert_none, pytest_generate_tests  # noqa: F401
from time_loops import Batch


@pytest.fixture
def built(request, tmp_path):
    """A halo that is wider than the stencils need lets results be recomputed in it."""
    loops = (replace(random_loop(x, on_ranks=True), halo=(3, 1, 2)[x % 3]) for x in request.param)
    batch = Batch(tmp_path, loops)
    return batch, batch.build("strict", fp_mode="strict", mpi=True)


def test_ranks_give_the_answer_of_one(built, sweeping):
    batch, program = built
    for number, name in enumerate(batch.loops):
        ranks, memory = (2, 3, 4, 2)[number % 4], harness.MEMORY_MODES[number % 5 == 1]
        expected = {name: batch.expected[name]}
        found = batch.differences(program.run, expected, ranks=ranks, **memory)
        assert_none([f"{line} (on {ranks} ranks, with {memory})" for line in found], program)
