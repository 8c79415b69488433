"""Host statements between invokes give Fortran's answer, wherever they run."""

import harness
import pytest
from statements import collection, decisions, differences, files

ON_DEVICE, ON_HOST = collection("on_device.txt"), collection("on_host.txt")
ALL = {**ON_DEVICE, **collection("in_procedures.txt"), **ON_HOST}
CHECKED = "-fcheck=all -fopenmp"


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fortran")
    return harness.build(folder, files(ALL), backend="fortran", fflags="-fopenmp").run().stdout


def test_what_runs_where(tmp_path):
    found, plan = decisions(tmp_path, ALL)
    assert {title: found[title][1] for title in ON_DEVICE if found[title][1]} == {}
    assert [title for title in ON_DEVICE if not found[title][0]] == []
    assert [title for title in ON_HOST if found[title][0]] == []
    assert found["rounded mean over the sea"][0] == 2
    in_tools = {step.unit.name for step in plan.sites if "tools_mod" in step.location.path}
    assert in_tools == {
        *("weigh", "add_to", "gradient", "shift_into", "scale_by"),
        *("widest", "spread_of", "descend", "count_after_jump", "halve"),
    }


def test_strict_mode_leaves_rounded_results_to_the_host(tmp_path):
    found, _ = decisions(tmp_path, ON_DEVICE, fp_mode="strict")
    assert [title for title, (count, reason) in found.items() if reason or not count] == [
        title for title in ON_DEVICE if title.startswith("rounded")
    ]


def test_the_option_switches_it_off(tmp_path):
    assert decisions(tmp_path, ON_DEVICE, offload=False)[1].sites == {}


def test_same_as_fortran(tmp_path, expected):
    program = harness.build(tmp_path, files(ALL), fflags=CHECKED)
    for memory in harness.MEMORY_MODES:
        assert differences(program.run(**memory, OMP_NUM_THREADS="1").stdout, expected, 1e-12) == []
