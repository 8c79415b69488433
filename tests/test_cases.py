"""The conformance cases of tests/cases, each built once and run in every way that applies."""

import re
import shutil

import harness
import pytest
from conformance import Case

CASES = {path.parent.name: Case(path.parent) for path in sorted(harness.CASES.glob("*/alg.f90"))}
REFUSED = [name for name, case in CASES.items() if (case.folder / "refuse.txt").exists()]
RUN = [name for name in CASES if name not in REFUSED]
WITHOUT_PASSES = [name for name in RUN if name.startswith("trap_")] + [
    "host_aliased_dummies",
    "host_two_grids_one_invoke",
    "mpi_nine_point",
]
PARTIAL_WRITES = {
    "host_partial_last_row",
    "host_partial_write",
    "sync_direct_data",
    "sync_invoke_in_other_file",
}
TOO_LARGE_FOR_OCLGRIND = {"device_wide_rows"}


def warnings_about_our_code(log):
    """The algorithm layer and the copies of modules are the user's code, whoever wrote the file."""
    warnings = re.findall(r"^\S*/generated/(\S+?):\d+:\d+:\n(?:.*\n){1,8}?(Warning: .*)", log, re.M)
    return [item for item in warnings if not re.search(r"_(alg|opened|host)\.f90$", item[0])]


@pytest.mark.parametrize("name", RUN)
def test_case_gives_fortrans_answer(name, tmp_path, other_drivers):
    case = CASES[name]
    program = case.build(tmp_path)
    case.check_on_device(program)
    for driver in other_drivers:
        case.check(program.run(ranks=case.ranks[0], **driver))
    case.check_bytes_moved(program)
    if name not in TOO_LARGE_FOR_OCLGRIND or "oclgrind" in case.option("device"):
        partial = name in PARTIAL_WRITES
        case.check(program.run_under_oclgrind(partial_writes=partial, **harness.SWEEPING))
    assert warnings_about_our_code(program.log) == []


@pytest.mark.parametrize("name", WITHOUT_PASSES)
def test_case_with_the_passes_off(name, tmp_path):
    case = CASES[name]
    case.check_on_device(case.build(tmp_path, **harness.PASSES_OFF, overlap=False))


@pytest.mark.parametrize("name", REFUSED)
def test_case_is_refused_with_a_place_and_a_cause(name, tmp_path):
    CASES[name].check_refused_or_stopped(tmp_path)


def test_a_case_built_by_hand_is_held_to_its_bytes(tmp_path):
    case = Case(shutil.copytree(CASES["smooth"].folder, tmp_path / "case"))
    harness.write(case.folder, {"options.txt": "route generate\nflags --no-fuse\nbytes 100000"})
    program = case.build(tmp_path)
    assert '"fuse": false' in program.generated("*.json")
    case.check_bytes_moved(program)
    harness.write(case.folder, {"options.txt": "bytes 100"})
    with pytest.raises(AssertionError, match="<= 100"):
        case.check_bytes_moved(program)


def test_no_module_is_kept_twice():
    paths = [path for path in harness.CASES.glob("*/*.[fF]*") if path.name != "alg.f90"]
    last = {path.read_bytes(): path for path in paths}
    assert [path for path in paths if path not in last.values()] == [], "move it to kernels/"
