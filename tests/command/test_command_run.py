"""`psyclone-opencl run`, `devices` and the help, as a user's shell sees them."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import pytest
from click.testing import CliRunner
from programs import SMOOTH_RESULT, copy_case, main_program, snapshot

from psyclone_opencl import __version__
from psyclone_opencl.cli import main
from psyclone_opencl.options import SPECS
from psyclone_opencl.toolchain import tools

ECHO = main_program(
    "character(len=40) :: line, word",
    "read(*, '(a)') line",
    "call get_command_argument(1, word)",
    "print '(a)', trim(line), trim(word)",
    "open(9, file='made_here')",
    "stop 42",
)


def test_streams_arguments_folder_and_status_pass_through(tmp_path):
    harness.write(tmp_path, {"src/main.f90": ECHO})
    done = harness.command(
        "run", "src/main.f90", "--", "--an argument", cwd=tmp_path, stdin="typed\n", check=False
    )
    assert (done.returncode, done.stdout) == (42, "typed\n--an argument\n")
    assert "psyclone-opencl: [1/2] compiled main.f90" in done.stderr
    assert set(snapshot(tmp_path)) == {Path("src/main.f90"), Path("made_here")}


def test_a_signal_that_ends_the_program_ends_the_command(tmp_path):
    harness.write(tmp_path, {"main.f90": main_program("call abort")})
    done = harness.command("run", tmp_path / "main.f90", check=False)
    assert done.returncode == -signal.SIGABRT


def test_awkward_paths_stay_text_and_a_second_run_only_runs(tmp_path):
    folder = tmp_path / 'l\'été "x" $HOME; `touch y` a:b|c #1 \\ %d'
    program = copy_case("smooth", folder / "src")
    program = program.rename(program.with_name("mon modèle $(x).f90"))
    before = snapshot(folder / "src")
    words = ["run", program, "-d", folder, "--build-dir", folder / "build", "--fflags=-O0"]
    harness.assert_same_results(harness.command(*words, cwd=folder).stdout, SMOOTH_RESULT)
    again = harness.command(*words, cwd=folder, PYTHONPROFILEIMPORTTIME="1")
    harness.assert_same_results(again.stdout, SMOOTH_RESULT)
    assert "psyclone-opencl:" not in again.stderr
    for heavy in ("psyclone.psyir", "pyopencl", "matplotlib"):
        assert f" {heavy}\n" not in again.stderr
    assert snapshot(folder / "src") == before
    assert sorted(path.name for path in folder.iterdir()) == ["build", "src"]


def test_runs_at_the_same_time_share_a_build_folder_and_a_cold_cache(tmp_path):
    harness.write(tmp_path, {"main.F90": main_program("use dl_timer", "print *, VALUE")})

    def printed(value):
        words = ["run", "main.F90", "--build-dir", "build", f"-DVALUE={value}"]
        return int(harness.command(*words, cwd=tmp_path, PSYCLONE_OPENCL_CACHE="cache").stdout)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(printed, range(4))) == [0, 1, 2, 3]


def test_ranks_and_precision_reach_the_runtime(tmp_path):
    program = copy_case("mpi_five_point", tmp_path)
    done = harness.command("run", program, "-np", "3", "--precision", "single", "--fflags=-O0")
    expected = (tmp_path / "expected.txt").read_text()
    harness.assert_same_results(done.stdout, expected, 1e-5)
    with pytest.raises(AssertionError):
        harness.assert_same_results(done.stdout, expected)


def test_strict_mode_turns_off_contraction_in_the_fortran(tmp_path):
    harness.write(tmp_path, {"main.f90": main_program("print *, 1")})
    words = ["run", "main.f90", "--fp-mode", "strict", "--build-only", "-q"]
    words += ["--quiet-warning", "no-invoke"]
    done = harness.command(*words, cwd=tmp_path)
    executable = Path(done.stdout.strip())
    assert done.stderr == ""
    assert "-ffp-contract=off" in (executable.parent / "build.ninja").read_text()
    assert harness.execute([executable]).stdout.split() == ["1"]


def test_a_terminal_gets_a_bar_and_not_lines(tmp_path):
    harness.write(tmp_path, {"main.f90": main_program("print *, 1")})
    screen, terminal = pty.openpty()
    words = [sys.executable, "-m", "psyclone_opencl", "run", tmp_path / "main.f90"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):  # How Linux says that the other end has closed.
            while piece := os.read(screen, 4096):
                shown += piece
        assert run.stdout.read().split() == [b"1"]
    assert b"generating" in shown and b"\x1b[" in shown
    assert b"psyclone-opencl: [" not in shown


@pytest.mark.parametrize(
    ("words", "variables", "status", "message"),
    [
        (["absent.f90"], {}, 2, "does not exist"),
        (["main.f90", "--sync", "never"], {}, 2, "'auto', 'device', 'always'"),
        (["main.f90", "-np", "0"], {}, 2, "-np"),
        (["main.f90", "-D", "1 x"], {}, 2, "NAME=VALUE"),
        (["main.f90", "--fflags", "'-O2"], {}, 2, "quotation"),
        (["main.f90", "--build-dir", "main.f90/inside"], {}, 4, "cannot create"),
        (["main.f90"], {"FC": "no-such-compiler"}, 4, "FC names 'no-such-compiler'"),
        (["main.f90"], {"FC": "", "PATH": ""}, 4, "apt-get install gfortran"),
    ],
)
def test_bad_input_gets_a_message_and_a_status(tmp_path, words, variables, status, message):
    harness.write(tmp_path, {"main.f90": main_program()})
    done = harness.command("run", *words, cwd=tmp_path, check=False, **variables)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_the_newest_versioned_compiler_is_found_and_given_to_mpi(tmp_path, monkeypatch):
    compiler = tools.find_compiler().command[0]
    for name in ("gfortran-9", "gfortran-13"):
        (tmp_path / name).symlink_to(compiler)
    (tmp_path / "mpif90").symlink_to(shutil.which("mpif90"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FC", raising=False)
    newest = str(tmp_path / "gfortran-13")
    assert tools.find_compiler().command == (newest,)
    wrapper = tools.find_compiler(mpi=True)
    assert wrapper.environment == {"OMPI_FC": newest, "MPICH_FC": newest}
    assert wrapper.version == tools.find_compiler().version != ""


def test_the_loader_is_linked_by_its_versioned_name(tmp_path, monkeypatch):
    (tmp_path / "libOpenCL.so.1").symlink_to(tools.find_loader())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    flags = tools.opencl_link_flags(tools.Compiler(("true",), "knows no libraries"))
    assert flags == [str(tmp_path / "libOpenCL.so.1"), f"-Wl,-rpath,{tmp_path}"]


def test_devices_marks_the_one_that_a_program_uses(tmp_path):
    report = json.loads(harness.command("devices", "--json").stdout)
    [default] = [device for device in report["devices"] if device["default"]]
    assert f"* {default['number']}  {default['name']}" in harness.command("devices").stdout
    program = harness.build(tmp_path, harness.CASES / "smooth" / "alg.f90")
    assert f"device {default['name']}" in program.run(PSYCLONE_OPENCL_PROFILE="1").stderr


def test_devices_says_what_is_missing(tmp_path):
    done = harness.command("devices", check=False, PATH="", FC="", OCL_ICD_VENDORS=str(tmp_path))
    assert done.returncode == 4
    assert "install gfortran" in done.stdout and "pocl-opencl-icd" in done.stdout
    done = harness.command("devices", check=False, PSYCLONE_OPENCL_DEVICE="no such device")
    assert done.returncode == 4 and "matches no device" in done.stdout


@pytest.mark.parametrize("name", ["", "run", "generate", "verify", "explain", "devices", "flags"])
def test_help_has_examples(name):
    result = CliRunner().invoke(main, [*name.split(), "--help"])
    assert result.exit_code == 0
    assert f"psyclone-opencl {name}" in result.output.partition("Example")[2]


def test_every_option_is_a_flag_and_the_version_is_shown():
    for name in ("run", "generate"):
        text = CliRunner().invoke(main, [name, "--help"]).output
        assert all(f"--{option.replace('_', '-')}" in text for option in SPECS)
    assert __version__ in CliRunner().invoke(main, ["--version"]).output


def test_importing_the_command_loads_neither_psyclone_nor_fparser():
    modules = ", ".join(f"psyclone_opencl.cli.{name}" for name in ("run", "generate", "verify"))
    code = f"import sys, {modules}; print(sorted({{'psyclone', 'fparser'}} & set(sys.modules)))"
    assert harness.execute([sys.executable, "-c", code]).stdout == "[]\n"
