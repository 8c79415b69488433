"""The Makefile, the CMake project and the workflow in examples/, and the installed package."""

import os
import shutil
import sys
import zipfile

import harness
import pytest
import yaml
from programs import copy_case, edit


@pytest.fixture
def examples(tmp_path):
    ignore = shutil.ignore_patterns("build")
    return shutil.copytree(harness.EXAMPLES, tmp_path / "examples", ignore=ignore)


def checksums(text):
    return [float(line.split()[-1]) for line in text.splitlines() if "checksum" in line]


def assert_gives_fortrans_answer(executable, source):
    plain = harness.build(executable.parent / "plain", source, backend="fortran").run(24, 6)
    done = harness.execute(
        [executable, 24, 6], None, {**os.environ, "PSYCLONE_OPENCL_PROFILE": "1"}
    )
    assert "profile: launch" in done.stderr
    assert checksums(done.stdout) == pytest.approx(checksums(plain.stdout), rel=1e-7) != []


def test_the_makefile_builds_and_follows_changes(examples):
    def make():
        return harness.execute(["make", "FFLAGS=-O0"], examples / "make").stdout

    make()
    assert "is up to date" in make()
    edit(examples / "basin" / "copy_mod.f90", "end module", "! a comment\nend module")
    assert "psyclone-opencl generate" in make()
    assert "is up to date" in make()
    edit(examples / "basin" / "continuity_mod.f90", "- dt *", "- 0.5 * dt *")
    make()
    assert_gives_fortrans_answer(examples / "make/build/basin", examples / "basin/basin.f90")


def test_the_cmake_project_builds_and_follows_changes(examples):
    folder = examples.rename(examples.with_name("my models")) / "cmake"
    harness.execute(["cmake", "-B", "build"], folder)
    edit(folder / "../waves/mass_mod.f90", "- dt *", "- 0.5 * dt *")
    harness.execute(["cmake", "--build", "build"], folder)
    assert_gives_fortrans_answer(folder / "build/waves", folder / "../waves/waves.f90")


def test_the_workflows_commands_pass(examples):
    workflow = yaml.safe_load((examples / "github" / "opencl.yml").read_text())
    steps = [step for step in workflow["jobs"]["opencl"]["steps"] if "run" in step]
    commands = [step["run"] for step in steps if not step["name"].startswith("Install")]
    assert len(commands) == 3
    for text in commands:
        harness.execute(["bash", "-ec", text], examples.parent, {**os.environ, **workflow["env"]})
    assert (examples.parent / "generated" / "basin.cl").exists()


FROM_THE_WHEEL = """
import psyclone_opencl as tool
assert "installed" in tool.__file__
assert tool.generate("model/alg.f90", "out").kernels
assert not [x for x in tool.explain("model/alg.f90", fail_on="all").transfers if x.every_step]
assert tool.verify("model/alg.f90", fflags="-O0").passed
assert tool.run("model/alg.f90", fields="a", fflags="-O0").fields["a"].shape == (37, 23)
assert any(x.where for x in tool.profile("model/alg.f90", fflags="-O0").entries)
"""


def test_the_wheel_holds_every_file_and_works_where_it_is_installed(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
    source = shutil.copytree(harness.ROOT / "src", tmp_path / "src", ignore=ignore)
    wanted = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(harness.ROOT / name, tmp_path)
    harness.execute(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "."], tmp_path
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert wanted - set(wheel.namelist()) == set()
        wheel.extractall(tmp_path / "installed")
    copy_case("smooth", tmp_path / "model")
    variables = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    harness.execute([sys.executable, "-c", FROM_THE_WHEEL], tmp_path, variables)
