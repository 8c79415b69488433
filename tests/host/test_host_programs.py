"""Host code that was not written for a device gives plain Fortran's answer, by every route."""

import sys
from pathlib import Path

import harness
import pytest
from host_routes import PROGRAMS, SEARCH, build_by_generate, build_by_run, build_by_script

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.options import Options

CHECKED = "-fcheck=all -fopenmp"
EXAMPLES = Path(sys.prefix, "share", "psyclone", "examples", "gocean")


@pytest.fixture(scope="module", params=["statements", "objects"])
def reference(request, tmp_path_factory):
    main, folder = PROGRAMS / request.param / "main.f90", tmp_path_factory.mktemp("fortran")
    return main, harness.build(folder, main, search=SEARCH, backend="fortran").run().stdout


@pytest.mark.parametrize("build", [build_by_run, build_by_generate])
def test_awkward_programs(tmp_path, reference, build):
    main, expected = reference
    program = build(tmp_path, main, fflags=CHECKED)
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(program.run(**memory).stdout, expected)


@pytest.mark.parametrize("name", ["statements", "objects"])
def test_generation_is_repeatable(name):
    main = PROGRAMS / name / "main.f90"
    first, second = (generate(read_sources(Inputs([main], SEARCH)), Options()) for _ in range(2))
    assert first.files == second.files
    assert first.warnings == second.warnings


def test_a_kernel_module_that_is_both_opened_and_given_hooks(tmp_path):
    """Its host procedure touches a field, and its kernel reads a private variable."""
    case = harness.CASES / "sync_direct_data"
    host = "subroutine bump(f)\nuse field_mod\ntype(r2d_field) :: f\nf%data(7,5) = 2\none = 2\nend"
    kernels = (
        (harness.KERNELS / "smooth_mod.f90")
        .read_text()
        .replace("implicit none", "implicit none\nreal(go_wp), private :: one = 1")
        .replace("= from(i,j)", "= one * from(i,j)")
        .replace("end module", f"{host} subroutine\nend module")
    )
    main = (case / "alg.f90").read_text().replace(", only: smooth, assign", "")
    files = {"alg.f90": main.replace("  end do", "call bump(a)\nend do"), "smooth_mod.f90": kernels}
    expected = harness.build(tmp_path / "fortran", files, backend="fortran").run().stdout
    program = build_by_run(tmp_path / "opencl", files, [harness.SUPPORT])
    harness.assert_same_results(program.run(**harness.SEPARATE).stdout, expected)


def test_a_line_behind_the_openmp_sentinel(tmp_path):
    main = (harness.CASES / "sync_direct_data" / "alg.f90").read_text()
    files = {"alg.f90": main.replace("  end do", "!$ a%data(7,5) = 9\nend do")}
    plain = harness.build(
        tmp_path / "fortran", files, search=SEARCH, backend="fortran", fflags=CHECKED
    )
    program = build_by_run(tmp_path / "opencl", files, fflags=CHECKED)
    harness.assert_same_results(program.run(**harness.SEPARATE).stdout, plain.run().stdout)
    assert "ocl_host_wrote_box(a" in program.generated("*_alg.f90")


@pytest.mark.parametrize("case", sorted(harness.CASES.glob("sync_*")), ids=lambda path: path.name)
def test_cases_through_the_script(tmp_path, case):
    program = build_by_script(tmp_path, case / "alg.f90")
    expected = (case / "expected.txt").read_text()
    harness.assert_same_results(program.run(**harness.SEPARATE).stdout, expected)


@pytest.mark.parametrize("name", ["sync_field_assignment", "sync_pointer_alias"])
def test_a_script_without_trans_alg(tmp_path, name):
    case, script = harness.CASES / name, "from psyclone_opencl.script import trans\n"
    program = build_by_script(tmp_path, case / "alg.f90", script=script)
    expected = (case / "expected.txt").read_text()
    harness.assert_same_results(program.run(**harness.SEPARATE).stdout, expected)


@pytest.mark.parametrize("name", ["eg2", "eg6", "eg7"])
def test_psyclone_examples(tmp_path, name):
    main = EXAMPLES / name / "alg.f90"
    plain = harness.build(tmp_path / "fortran", main, backend="fortran").run().stdout
    output = build_by_run(tmp_path / "opencl", main).run(**harness.SEPARATE).stdout
    assert "field(2,2)" in plain.splitlines()[-1]
    assert output.splitlines()[-1] == plain.splitlines()[-1]
