"""Random kernels give gfortran's bits when nothing is contracted.

RANDOM_KERNELS sets how many are tried, and RANDOM_KERNELS_SEED which.
"""

import os

import direct
import generator
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies
from physics_generator import PhysicsScope

BATCH = 20  # Kernels for each run of the two compilers.
COUNT = int(os.environ.get("RANDOM_KERNELS", 2 * BATCH))


@seed(int(os.environ.get("RANDOM_KERNELS_SEED", 0)))
@settings(
    max_examples=-(-COUNT // BATCH),
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(random=strategies.randoms(use_true_random=True))
def test_random_kernels_are_bit_identical(tmp_path_factory, random):
    folder = tmp_path_factory.getbasetemp() / "random"
    folder.mkdir(exist_ok=True)
    scopes = [PhysicsScope if number % 3 == 2 else generator.Scope for number in range(BATCH)]
    for outcome in direct.compare(folder, [generator.kernel(random, scope) for scope in scopes]):
        outcome.check(signed_zeros=False)  # Fortran leaves the sign of MAX(0.0, -0.0) open.
