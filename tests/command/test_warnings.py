"""Which warnings a user sees, and what they are told on first trying a program."""

import harness
import pytest
from click.testing import CliRunner
from programs import copy_case, edit, main_program

from psyclone_opencl import FatalWarning, Refusal, explain, generate, run
from psyclone_opencl.cli import main
from psyclone_opencl.errors import WARNING_KINDS, Diagnostic, Location, grouped

INVOKE = "call invoke(smooth(b, a, weight), assign(a, b))"


def said(*words):
    done = CliRunner().invoke(main, list(map(str, words)))
    return done.exit_code, done.output


@pytest.fixture
def printing(tmp_path):
    """A program that prints a whole field in every step."""
    program = copy_case("smooth", tmp_path / "src")
    edit(program, INVOKE, f"{INVOKE}\nprint *, a%data")
    return program


def test_a_kind_of_warning_can_be_hidden_or_made_fatal(printing, tmp_path):
    words = ["generate", printing, "-o", tmp_path / "out"]
    status, text = said(*words, "--fail-on", "transfer", "--quiet-warning", "all")
    assert status == 1 and not (tmp_path / "out").exists()
    assert "alg.f90:23: warning: " in text and "in every step [transfer]" in text
    status, text = said(*words, "--fail-on", "long-line", "--quiet-warning", "transfer")
    assert status == 0 and "warning" not in text
    assert said(*words, "--quiet-warning", "noise")[0] == 2


def test_a_build_that_is_up_to_date_fails_on_its_warnings_again(printing, tmp_path):
    failures = []
    for _ in range(2):
        with pytest.raises(FatalWarning) as failure:
            run(printing, fail_on="all", build_dir=tmp_path / "build")
        failures.append(failure.value.diagnostics)
    assert failures[0] == failures[1] == explain(printing).warnings
    assert not list((tmp_path / "build").rglob("*.o"))


def test_failing_on_transfers_catches_a_kernel_on_the_host(tmp_path):
    program = copy_case("smooth", tmp_path)
    edit(tmp_path / "smooth_mod.f90", "end subroutine", "flush(6)\nend subroutine")
    with pytest.raises(FatalWarning, match="host-kernel"):
        explain(program, on_unsupported="host", fail_on="transfer")


def test_repeats_are_grouped_unless_all_are_asked_for(printing):
    edit(printing, "print *, a%data", "\n".join(["print *, a%data", INVOKE] * 3))
    text = said("explain", printing, "--dot")[1]
    assert text.count("warning:") == 1 and f"also at: {printing}:25, {printing}:27\n" in text
    assert said("explain", printing, "--dot", "--all-warnings")[1].count("warning:") == 3


def test_thousands_of_warnings_take_a_few_lines_and_hide_no_other_kind():
    many = [Diagnostic(Location("a.f90", n), f"cause {n}", "", "transfer") for n in range(2000)]
    messages = list(grouped([*many, Diagnostic(None, "rare", "", "long-line")]))
    assert len(messages) == 7
    assert "1995 more of this kind, at a.f90:5, a.f90:6, a.f90:7, a.f90:8 and 1991" in messages[5]
    assert messages[6].endswith("rare [long-line]")


def test_the_manual_lists_every_kind():
    page = (harness.ROOT / "docs" / "command.md").read_text()
    assert [kind for kind in WARNING_KINDS if f"| `{kind}` |" not in page] == []


def test_the_remedy_for_an_expression_that_is_too_deep_works(tmp_path):
    program = copy_case("smooth", tmp_path)
    half = " &\n + weight" * 600
    edit(program, INVOKE, f"weight = 0{half} &\n + 0{half}\n{INVOKE}")
    with pytest.raises(Refusal, match="split it into several statements"):
        explain(program)
    edit(program, " &\n + 0", "\nweight = weight")
    assert explain(program).invokes


def test_a_program_with_no_invoke_is_pointed_out(tmp_path):
    harness.write(tmp_path, {"main.f90": main_program("print *, 1")})
    assert [item.kind for item in run(tmp_path / "main.f90").warnings] == ["no-invoke"]


def test_a_placeholder_is_not_chosen_over_the_module_with_the_invokes(tmp_path):
    step = "module step_mod\ncontains\nsubroutine step()\n{}\nend subroutine\nend module\n"
    files = {"step_mod.f90": step.format(""), "step_alg.x90": step.format("call invoke(k())")}
    harness.write(tmp_path, {**files, "main.f90": main_program("use step_mod", "call step()")})
    with pytest.raises(Refusal, match=r"step_alg.x90:4: error: .* without any in .*step_mod.f90"):
        run(tmp_path / "main.f90")


def test_a_missing_module_is_reported_at_its_use_and_not_at_a_comment(tmp_path):
    harness.write(tmp_path, {"main.f90": main_program("! We use mpi_tools.", "use mpi_tools")})
    with pytest.raises(Refusal, match=r"(?s)main.f90:3: error: .*remedy: add the folder"):
        run(tmp_path / "main.f90")


def test_the_copy_kernel_is_supplied_only_to_a_program_without_one(tmp_path):
    program = copy_case("smooth", tmp_path / "src")
    edit(program, "smooth, assign", "smooth\nuse infrastructure_mod, only: copy")
    edit(program, "assign(a, b)", "copy(a, b)")
    edit(program, "call finish_case", "call report('a', b)\ncall finish_case")
    copied, source = run(program, fflags="-O0").stdout.splitlines()[-2:]
    assert copied == source and "RESULT" in copied
    with pytest.raises(Refusal, match="cannot find the source of module 'infrastructure_mod'"):
        generate(program, tmp_path / "out")
    harness.write(program.parent, {"own.f90": "module infrastructure_mod\nend module\n"})
    with pytest.raises(Refusal, match="no kernel called 'copy'"):
        explain(program)


@pytest.mark.parametrize(
    ("section", "count"), [("(2:, 2:)", 1), ("(2:20, 2:20)", 0), ("(2:, 3)", 0)]
)
def test_a_section_is_warned_of_if_it_grows_with_the_grid(printing, section, count):
    edit(printing, "print *, a%data", f"print *, a%data{section}")
    assert len(explain(printing).warnings) == count
