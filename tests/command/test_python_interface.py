"""`generate`, `run`, `verify` and `explain`, called many times in this one process."""

import harness
import numpy as np
import pytest
from programs import SMOOTH_RESULT, copy_case, edit, main_program

import psyclone_opencl
from psyclone_opencl import (
    Error,
    MachineError,
    OptionError,
    ProgramFailed,
    Refusal,
    explain,
    generate,
    run,
    verify,
)


def test_every_public_name_can_be_imported():
    assert all(getattr(psyclone_opencl, name).__name__ == name for name in psyclone_opencl.__all__)


def test_generate_lists_what_it_wrote_and_keeps_nothing_from_an_earlier_call(tmp_path):
    program, out = copy_case("smooth", tmp_path / "src"), tmp_path / "out"
    first = generate(str(program), out)
    assert first.fortran == (out / "alg_psy.f90", out / "alg_alg.f90")
    assert first.kernels == (out / "alg.cl",)
    assert first.replaces == {program: out / "alg_alg.f90"}
    assert {*first.fortran, *first.kernels} <= set(first.changed)
    other = generate([program], out, check=True, distributed=True, precision="single")
    assert "alg.cl (generated)" in other.diff
    again = generate(program, out)
    assert (again.changed, again.diff, again.warnings) == ((), "", ())


def test_run_verify_and_explain_agree_about_a_program(tmp_path):
    program = copy_case("smooth", tmp_path)
    result = run(program, fflags="-O0", env=harness.SEPARATE)
    harness.assert_same_results(result.stdout, SMOOTH_RESULT)
    checked = verify(program, fflags=["-O0"])
    assert checked.passed and checked.rtol == 1e-11 and checked.non_finite == ()
    assert str(checked).endswith("OpenCL matches Fortran within 1e-11.")
    plan = explain(program)
    assert {item.name for item in plan.invokes} == {item.invoke for item in checked.errors}
    assert plan.data["version"] == 1 and plan.dot().startswith("digraph")


def test_run_passes_everything_in_and_raises_with_the_output(tmp_path):
    text = main_program(
        "character(len=40) :: line, word, variable",
        "read(*, '(a)') line",
        "call get_command_argument(1, word)",
        "call get_environment_variable('GREETING', variable)",
        "print '(a)', trim(line), trim(word), trim(variable), WHO",
        "open(9, file='made_here')",
        "stop 42",
    )
    harness.write(tmp_path, {"src/main.F90": text})
    given = {"stdin": "typed\n", "env": {"GREETING": "hello"}, "cwd": tmp_path}
    given |= {"defines": "WHO='me'", "backend": "fortran"}
    with pytest.raises(ProgramFailed, match="status 42\nSTOP 42") as failure:
        run(tmp_path / "src/main.F90", [7], **given)
    assert failure.value.result.stdout.split() == ["typed", "7", "hello", "me"]
    assert (tmp_path / "made_here").exists()
    assert run(tmp_path / "src/main.F90", [7], check=False, **given) == failure.value.result


def test_run_returns_fields_as_arrays_from_any_backend_and_number_of_ranks(tmp_path):
    program = copy_case("smooth", tmp_path)
    edit(program, "call report('a', a)", "print *, a%data(4,3)\ndeallocate(a%data, b%data)")
    given = {"fields": ["a", "B"], "fflags": "-O0", "fp_mode": "strict"}
    plain = run(program, backend="fortran", **given)
    assert plain.fields["a"].shape == (37, 23)
    assert plain.fields["a"][2, 1] == float(plain.stdout.split()[-1])
    for ranks in (None, 2):
        found = run(program, ranks=ranks, env=harness.SEPARATE, **given).fields
        assert all(np.array_equal(found[name], plain.fields[name]) for name in ("a", "B"))


@pytest.mark.parametrize("name", ["weight", "nothing", "a%data", "a; stop", ""])
def test_only_a_field_of_the_main_program_can_be_returned(tmp_path, name):
    with pytest.raises(OptionError, match="is not one field"):
        run(copy_case("smooth", tmp_path), fields=[name], backend="fortran")


def test_fields_of_a_program_that_stops_early_are_an_error(tmp_path):
    program = copy_case("smooth", tmp_path)
    edit(program, "weight = 0.02", "if (step == 3) stop\nweight = 0.02")
    with pytest.raises(Error, match="stopped before the end"):
        run(program, fields="a", backend="fortran", fflags="-O0")


def test_verify_on_several_ranks_names_the_rank_that_differs(tmp_path):
    program = copy_case("smooth", tmp_path)
    assert verify(program, ranks=2, bitwise=True, fflags="-O0").passed
    fused = verify(program, ranks=2, rtol=1e-300, fflags="-O0")  # Multiply-adds round once.
    assert not fused.passed and fused.difference.rank in (1, 2)


def test_a_refusal_and_a_failed_build_are_exceptions(tmp_path):
    program = copy_case("smooth", tmp_path)
    edit(program, "call invoke(", "call invoke(absent(), ")
    with pytest.raises(Refusal) as refusal:
        explain(program)
    assert refusal.value.diagnostics[0].location.path == str(program)
    harness.write(tmp_path, {"main.f90": main_program("x = = 1")})
    with pytest.raises(MachineError, match="the build in"):
        run(tmp_path / "main.f90")


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (run, {"fp_mod": "strict"}, "did you mean 'fp_mode'"),
        (run, {"fuse": "no"}, "should be a boolean"),
        (run, {"ranks": 0}, "positive integer"),
        (run, {"arguments": "64 10"}, "should be a list"),
        (run, {"backend": "cuda"}, "opencl or fortran"),
        (run, {"fflags": "'-O0"}, "flags as for a shell"),
        (run, {"search": ["absent"]}, "no folder absent"),
        (run, {"search": 3}, "list of strings"),
        (generate, {"defines": ["1X"]}, "NAME=VALUE"),
        (generate, {"ldflags": "-lm"}, "unknown keyword 'ldflags'"),
        (generate, {"config": "absent.cfg"}, "no file absent.cfg"),
        (verify, {"rtol": -1}, "not negative"),
        (verify, {"rtol": 0.1, "bitwise": True}, "not both"),
        (explain, {"fail_on": "transfers"}, "no kind of warning"),
        (explain, {"fail_on": "transfer", "sync": "always"}, "needs sync=auto"),
    ],
)
def test_bad_keywords_are_option_errors(function, keywords, message):
    with pytest.raises(OptionError, match=message):
        function(harness.CASES / "smooth" / "alg.f90", **keywords)
