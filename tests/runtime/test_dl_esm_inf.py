"""The bundled dl_esm_inf. With --dl-esm-inf and --dl-esm-inf-mpi these test the real one."""

from collections import defaultdict
from pathlib import Path

import harness
import pytest

PROBE = Path(__file__).with_name("grid_probe.f90")
SW, SE, NE = 0, 1, 3
U, V, T, F, ALL = range(5)
PERIODIC, EXTERNAL = 0, 1

repair = pytest.mark.skipif(bool(harness.chosen["dl_esm_inf"]), reason="the real one has the fault")


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return harness.link(tmp_path_factory.mktemp("serial"), [PROBE])


@pytest.fixture(scope="module")
def parallel(tmp_path_factory):
    return harness.link(tmp_path_factory.mktemp("parallel"), [PROBE], mpi=True)


def shown(done, rank=1):
    """{name: the numbers of each line with that name}"""
    found = defaultdict(list)
    for words in map(str.split, done.stdout.splitlines()):
        if words[:2] == ["OUT", str(rank)]:
            found[words[2]].append(tuple(map(int, words[3:])))
    return found


def test_the_first_subdomains_take_the_spare_points(serial):
    out = shown(serial.run("decompose", 11, 7, 6))
    assert out["shape"] == [(3, 2, 6, 6, 6)]
    assert out["owned"] == [(1, 2, 3, 4, 5, 6)]
    columns, rows = [(1, 4), (5, 8), (9, 11)], [(1, 4), (5, 7)]
    boxes = [(a, b, c, d) for c, d in rows for a, b in columns]
    assert out["global"] == [(a, b, c, d, b - a + 3, d - c + 3) for a, b, c, d in boxes]
    assert (out["internal"][0], out["internal"][5]) == ((2, 5, 2, 5, 4, 4), (2, 4, 2, 4, 3, 3))


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [((8, 8, 6), (2, 3)), ((9, 8, 7), (7, 1)), ((30, 40, 12), (3, 4)), ((9, 8, 1, 4), (1, 4))],
)
def test_shape_of_the_process_grid(serial, arguments, parts):
    assert shown(serial.run("decompose", *arguments))["shape"][0][:2] == parts


@pytest.mark.parametrize(("alignment", "nx"), [(None, 15), ("7", 21), ("8", 16), ("64", 64)])
def test_grid_arrays(serial, alignment, nx):
    out = shown(serial.run("grid", **({"DL_ESM_ALIGNMENT": alignment} if alignment else {})))
    assert out["extents"] == [(nx, 11) * 3]
    assert out["mask"] == [(101, 506, 1410)]
    assert out["metrics"] == [(2, 3, 6, 50)]
    assert out["positions"] == [(0, 2, 4, 24, 27, 30)]


COLUMNS = [(2, 2, 2, 9, 14, 14, 2, 9), (13, 13, 2, 9, 1, 1, 2, 9)]


def rows(west):
    return [(west, 14, 2, 2, west, 14, 10, 10), (west, 14, 9, 9, west, 14, 1, 1)]


@pytest.mark.parametrize(
    ("arguments", "xstart", "halos"),
    [
        *[((NE, points, EXTERNAL, EXTERNAL), 2, []) for points in (U, V, T, F)],
        *[((SW, points, PERIODIC, PERIODIC), 2, COLUMNS + rows(1)) for points in (U, V, T, F)],
        ((SW, T, EXTERNAL, EXTERNAL), 2, []),
        ((SW, U, PERIODIC, EXTERNAL), 2, COLUMNS),
        ((SW, U, EXTERNAL, PERIODIC), 3, rows(2)),
        ((SW, V, EXTERNAL, PERIODIC), 2, rows(1)),
    ],
)
def test_bounds_and_periodic_halos(serial, arguments, xstart, halos):
    out = shown(serial.run("bounds", *arguments))
    assert out["internal"] == [(xstart, 13, 2, 9, 14 - xstart, 8)]
    assert out["whole"] == [(xstart - 1, 14, 1, 10, 16 - xstart, 10)]
    assert out["halo"] == halos


@repair
@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (("stop",), {}, "stopped on purpose"),
        (("bounds", NE, T, PERIODIC, EXTERNAL), {}, "needs GO_OFFSET_SW"),
        (("bounds", SW, V, PERIODIC, EXTERNAL), {}, "periodic in y"),
        (("bounds", SW, F, EXTERNAL, PERIODIC), {}, "periodic in x and y"),
        (("bounds", SE, T, EXTERNAL, EXTERNAL), {}, "GO_OFFSET_NE or"),
        (("bounds", 4, T, EXTERNAL, EXTERNAL), {}, "grid_offsets"),
        (("bounds", NE, 9, EXTERNAL, EXTERNAL), {}, "grid_points"),
        (("decompose", 3, 3, 5), {}, "at least one point"),
        *[(("grid",), {"DL_ESM_ALIGNMENT": text}, "1 to 999") for text in ("0", "1000", "x", "")],
    ],
)
def test_errors_go_to_stderr_with_a_failing_status(serial, arguments, variables, message):
    done = serial.run(*arguments, check=False, **variables)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_only_device_aware_calls_reach_the_callbacks(serial):
    out = shown(serial.run("device"))
    everything = (1, 1, 7, 6, 1, 42)
    assert out["read"] == [(2, 3, 1, 2, 0, 42), everything, everything]
    assert out["write"] == [everything]
    assert out["host"] == [(-7, 102, 103)]
    assert out["shared"] == [(42, 1)]
    assert out["sum"] == [(3024,)]
    assert out["device"] == [(0, 202)]
    assert out["read_c"] == [(1, 2, 3, 4, 1, 42, 5)]


def test_host_calls(serial):
    out = shown(serial.run("host"))
    assert out["sums"] == [(0, 3024, 302)]
    assert out["gathered"] == [(-103, -203, -101, -201)]
    assert out["allocated"] == [(0,)]


def test_global_arrays_start_at_the_first_u_point_off_the_wall(serial):
    out = shown(serial.run("wall"))
    assert (out["row"], out["gathered"]) == ([(102, 202, 302)], [(3, 4, 5)])


@repair
def test_nothing_is_undefined_or_remembered(serial):
    out = shown(serial.run("repaired"))
    assert out["halo_forgotten"] == [(2,)]
    assert out["defined"] == [(0, 0, 0, 1)]
    assert out["set"] == [(24,)]
    assert out["whole"] == [(1, 7, 1, 6)]


@repair
def test_only_the_master_logs_unless_asked(parallel):
    lines = parallel.run("log", ranks=2).stdout.splitlines()
    assert sorted(lines) == [" 7 0.5", " 7 0.5", "text"]


@pytest.mark.parametrize(
    ("ranks", "on_device", "halo"),
    [(6, 0, 1), pytest.param(2, 1, 1, marks=repair), pytest.param(6, 1, 2, marks=repair)],
)
def test_exchange_fills_edges_and_corners(parallel, ranks, on_device, halo):
    done = parallel.run("exchange", on_device, halo, ranks=ranks)
    assert shown(done)["misplaced"] == [(0,)]
    for rank in range(1, ranks + 1):
        out = shown(done, rank)
        [(west, east, south, north)] = out["global"]
        points = [(i, j) for j in range(south - 1, north + 2) for i in range(west - 1, east + 2)]
        wanted = [100 * i + j if 1 <= i <= 9 and 1 <= j <= 7 else 0 for i, j in points]
        assert out["values"] == [tuple(wanted)]
        assert out["sum"] == [(31752,)]
        assert [call[4] for call in out["read"] + out["write"]] == [1] * 2 * len(
            out["slot"]
        ) * on_device


def test_the_message_table_skips_absent_neighbours(parallel):
    assert shown(parallel.run("exchange", 0, 1, ranks=4), rank=2)["slot"] == [
        (1, 0, 2, 2, 1, 4, 2, 0, 1, 2, 1, 4, 7, 2),
        (4, 3, 2, 5, 4, 1, 3, 3, 2, 6, 4, 1, 2, 1),
        (7, 2, 2, 5, 1, 1, 8, 2, 1, 6, 1, 1, 7, 1),
    ]


@repair
def test_a_periodic_grid_has_no_copies_to_make_on_several_ranks(parallel):
    arguments = ("bounds", SW, T, PERIODIC, PERIODIC)
    assert shown(parallel.run(*arguments, ranks=1))["halo"] == COLUMNS + rows(1)
    assert not shown(parallel.run(*arguments, ranks=2))["halo"]


def test_a_stop_on_one_rank_ends_the_others(parallel):
    done = parallel.run("stop", ranks=2, check=False)
    assert done.returncode and "stopped on purpose" in done.stderr


EVERY_LIBRARY = """program every_library
  use field_mod
  use kernel_mod
  use fortcl
  use dl_timer
  use kind_params_mod, only: go_wp
  use ocl_params_mod, only: wp
  implicit none
  integer :: handle, again
  call timer_init()
  call timer_start(handle, label='steps', num_repeats=5_i_def64)
  call timer_stop(handle)
  call timer_register(again, 'steps')
  call timer_start(again)
  call timer_stop(again)
  call timer_report()
  print '(3i3)', storage_size(1.0_go_wp), storage_size(1.0_wp), get_num_cmd_queues()
end program every_library
"""


@repair
@pytest.mark.parametrize(
    ("mpi", "precision", "bits"), [(False, "double", 64), (True, "single", 32)]
)
def test_the_runtime_is_standard_fortran(tmp_path, mpi, precision, bits):
    files, flags = {"main.f90": EVERY_LIBRARY}, harness.checking_flags()
    program = harness.link(tmp_path, files, mpi=mpi, precision=precision, fflags=flags)
    assert program.log == ""
    timer, kinds = program.run().stdout.splitlines()
    assert timer.startswith("timer steps: count 2 seconds")
    assert kinds.split() == [str(bits), str(bits), "0"]
