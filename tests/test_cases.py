"""The conformance cases of tests/cases, each built once and run in every way that applies."""

import re

import harness
import pytest

CASES = sorted(path.parent.name for path in harness.CASES.glob("*/alg.f90"))
REFUSED = [name for name in CASES if (harness.CASES / name / "refuse.txt").exists()]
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


def case_option(name, key, default):
    path = harness.CASES / name / "options.txt"
    lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return next((words[1:] for words in lines if words[:1] == [key]), default)


def build_case(folder, name, **options):
    mpi = bool(case_option(name, "ranks", None))
    source = harness.CASES / name / "alg.f90"
    return harness.build(folder, source, mpi=mpi, fflags=harness.checking_flags(), **options)


def check(name, done):
    expected = (harness.CASES / name / "expected.txt").read_text()
    [tolerance] = case_option(name, "tolerance", ["1e-11"])
    harness.assert_same_results(done.stdout, expected, float(tolerance))
    assert "Fortran runtime warning" not in done.stderr


def check_on_device(name, program):
    for ranks in case_option(name, "ranks", [0]):
        for memory in harness.MEMORY_MODES:
            check(name, program.run(ranks=int(ranks), **memory))


def warnings_about_our_code(log):
    """The algorithm layer and the copies of modules are the user's code, whoever wrote the file."""
    warnings = re.findall(r"^\S*/generated/(\S+?):\d+:\d+:\n(?:.*\n){1,8}?(Warning: .*)", log, re.M)
    return [item for item in warnings if not re.search(r"_(alg|opened|host)\.f90$", item[0])]


@pytest.mark.parametrize("name", RUN)
def test_case_gives_fortrans_answer(name, tmp_path):
    program = build_case(tmp_path, name)
    check_on_device(name, program)
    check(name, program.run_under_oclgrind(partial_writes=name in PARTIAL_WRITES))
    assert warnings_about_our_code(program.log) == []


@pytest.mark.parametrize("name", WITHOUT_PASSES)
def test_case_with_the_passes_off(name, tmp_path):
    check_on_device(name, build_case(tmp_path, name, **harness.PASSES_OFF, overlap=False))


@pytest.mark.parametrize("name", REFUSED)
def test_case_is_refused_with_a_place_and_a_cause(name, tmp_path):
    case = harness.CASES / name
    done = harness.command(
        "run", case / "alg.f90", "-d", harness.SUPPORT, "--build-dir", tmp_path, check=False
    )
    assert (done.returncode, done.stdout) == (3, "")
    assert (case / "refuse.txt").read_text().strip().lower() in done.stderr.lower()
    assert re.search(r"\w\.f90:\d+", done.stderr)
    assert "remedy:" in done.stderr
