"""`psyclone-opencl generate` as a step of a build or of CI."""

import errno
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import harness
import pytest
from click.testing import CliRunner
from programs import SMOOTH_RESULT, copy_case, edit, snapshot

from psyclone_opencl.cli import main

OUT = Path("out")


def generate(*words, status=0):
    result = CliRunner().invoke(main, ["generate", "-o", "out", *words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def manifest():
    return json.loads((OUT / "psyclone-opencl.json").read_text())


@pytest.fixture
def generated(tmp_path, monkeypatch):
    """The smooth case in the working folder, and the state of its freshly generated output."""
    monkeypatch.chdir(copy_case("smooth", tmp_path / "model").parent)
    generate("alg.f90")
    return snapshot(OUT)


def change_the_kernel():
    edit(Path("smooth_mod.f90"), "4.0_go_wp", "3.25_go_wp")


def test_the_manifest_and_depfile_describe_the_output(generated):
    described = manifest()
    assert described["version"] == 1
    assert described["fortran"] == ["alg_psy.f90", "alg_alg.f90"]
    assert described["kernels"] == ["alg.cl"]
    assert described["replaces"] == {"../alg.f90": "alg_alg.f90"}
    assert described["inputs"] == ["../alg.f90", "../case_support_mod.f90", "../smooth_mod.f90"]
    targets, _, inputs = (OUT / "psyclone-opencl.d").read_text().partition(":")
    assert "out/alg_psy.f90" in targets.split() and "smooth_mod.f90" in inputs.split()


def test_unchanged_files_are_not_touched(generated):
    generate("alg.f90", "-d", ".")
    assert snapshot(OUT) == generated
    change_the_kernel()
    generate("alg.f90")
    after = snapshot(OUT)
    assert after[Path("alg_alg.f90")] == generated[Path("alg_alg.f90")]
    assert after[Path("alg.cl")][0] != generated[Path("alg.cl")][0]


def test_it_needs_no_compiler_or_device_and_checks_in_another_checkout(generated, tmp_path):
    moved = shutil.copytree(".", tmp_path / "elsewhere" / "copy")
    bare = {"PATH": "", "OCL_ICD_VENDORS": str(tmp_path), "PYTHONHASHSEED": "7"}
    assert harness.command("generate", moved / "alg.f90", "-o", moved / OUT, "--check", **bare)


def test_check_shows_a_diff_and_writes_nothing(generated):
    change_the_kernel()
    diff = generate("alg.f90", "--check", status=1)
    assert "--- out/alg.cl" in diff
    assert any(line.startswith("+") and "3.25" in line for line in diff.splitlines())
    assert snapshot(OUT) == generated
    shutil.rmtree(OUT)
    generate("alg.f90", "--check", status=1)
    assert not OUT.exists()


def test_files_that_are_no_longer_generated_go_and_others_stay(generated):
    (OUT / "notes.txt").write_text("mine")
    assert "--- out/alg.cl" in generate("alg.f90", "--backend", "fortran", "--check", status=1)
    generate("alg.f90", "--backend", "fortran")
    assert not (OUT / "alg.cl").exists() and (OUT / "notes.txt").exists()


def test_several_algorithms_named_or_found_give_the_same_program(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_case("host_two_files", tmp_path).parent)
    generate("alg.f90", "--no-follow")
    assert list(manifest()["replaces"]) == ["../alg.f90"]
    generate("alg.f90")
    generate("alg.f90", "stepper_mod.f90", "--check")
    files = [OUT / name for name in manifest()["fortran"]]
    program = harness.link(
        tmp_path, [*files, Path("kernels_mod.f90"), Path("case_support_mod.f90")]
    )
    harness.assert_same_results(program.run().stdout, Path("expected.txt").read_text())


def test_a_saved_binary_runs_the_program(generated, tmp_path):
    generate("alg.f90", "--build-kernels")
    assert snapshot(OUT) == generated
    generate("alg.f90", "--save-binary")
    files = [OUT / name for name in manifest()["fortran"]]
    program = harness.link(tmp_path, [*files, *Path().glob("*_mod.f90")])
    done = program.run(FORTCL_KERNELS_FILE=str((OUT / "alg.bin").absolute()))
    harness.assert_same_results(done.stdout, SMOOTH_RESULT)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_leaves_earlier_output_whole(generated, monkeypatch, code):
    change_the_kernel()
    write, written = Path.write_bytes, []

    def fail_the_second(path, content):
        written.append(write(path, content[:100] if written else content))
        if len(written) > 1:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", fail_the_second)
    message = generate("alg.f90", status=4)
    assert "cannot write out/" in message and os.strerror(code) in message
    assert snapshot(OUT) == generated


def test_a_kill_while_writing_leaves_earlier_output_whole(generated):
    change_the_kernel()
    # The kernel kills a process whose file outgrows this limit.
    script = (
        "import resource, signal; from psyclone_opencl.cli import main;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)); main()"
    )
    words = [sys.executable, "-B", "-c", script, "generate", "alg.f90", "-o", OUT]
    assert harness.execute(words, check=False).returncode == -signal.SIGXFSZ
    assert snapshot(OUT).items() > generated.items()
    generate("alg.f90")
    assert snapshot(OUT).keys() == generated.keys()


def test_faults_are_named_and_change_nothing(generated):
    assert "parent folder does not exist" in generate("alg.f90", "-o", "no/such", status=4)
    assert "is a file" in generate("alg.f90", "-o", "alg.f90", status=2)
    assert "would replace the source" in generate("alg.f90", "--depfile", "alg.f90", status=2)
    assert "no `call invoke`" in generate("smooth_mod.f90", status=3)
    Path("smooth_mod.f90").unlink()
    message = generate("alg.f90", status=3)
    assert "smooth_mod" in message and "alg.f90:" in message
    assert snapshot(OUT) == generated
