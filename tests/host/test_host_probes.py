"""Valid programs that are aimed at the analysis's weak spots give plain Fortran's answer."""

import pytest
from probes import aliases, implicit_calls, look_alikes, names, staying
from scenarios import ROUTES, Batch

GROUPS = {
    module.__name__.partition(".")[2]: module.SCENARIOS
    for module in (aliases, implicit_calls, look_alikes, names, staying)
}


@pytest.mark.parametrize("group", GROUPS)
def test_probes(tmp_path, group):
    batch = Batch(tmp_path, GROUPS[group], fflags="-fcheck=bounds,pointer", on_unsupported="host")
    for route in ROUTES:
        batch.check_all(route)
