"""Only what is needed moves between host and device."""

import re

import harness
import pytest
from host_routes import PROGRAMS, build_by_generate, build_by_run, traffic

MAIN = PROGRAMS / "traffic" / "main.f90"
NX, NY, REAL = 40, 30, 8
HALO_POINTS = 2 * (27 + 39)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    kernels = (harness.KERNELS / "smooth_mod.f90").read_text()
    harness.write(folder, {"kernels/smooth_mod.f90": kernels.replace("OFFSET_NE", "OFFSET_SW")})
    search = (harness.SUPPORT, folder / "kernels")
    return {
        "fortran": harness.build(folder / "fortran", MAIN, search=search, backend="fortran"),
        "run": build_by_run(folder / "run", MAIN, search),
        "generate": build_by_generate(folder / "generate", MAIN, search),
    }


@pytest.mark.parametrize(
    ("mode", "route", "points"),
    [
        *((m, r, 0) for m in ("output", "unchanged", "copy", "halos") for r in ("run", "generate")),
        ("strips", "run", 0),
        ("strips", "generate", 2 * 3 * HALO_POINTS),
        ("column", "run", 2 * NY),
        ("forced", "run", 0),
        ("point", "run", 2),
    ],
)
def test_bytes_moved_in_a_step(built, mode, route, points):
    _, _, shorter = traffic(built[route], mode, 3)
    output, _, longer = traffic(built[route], mode, 4)
    harness.assert_same_results(output, built["fortran"].run(mode, 4).stdout)
    # Strips share their corners, which need not move twice.
    assert 0.95 * points * REAL <= longer - shorter <= points * REAL


def test_temporary_fields_give_their_memory_back(built):
    def peak(steps):
        output = built["run"].run("temporary", steps, **harness.SEPARATE).stdout
        harness.assert_same_results(output, built["fortran"].run("temporary", steps).stdout)
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", output)[1])

    leaked = 10_000 * NX * NY * REAL
    few = peak(100)
    assert peak(10_000) - few < leaked / 4
