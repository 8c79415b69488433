"""Options of a test run, and the caches that last for it."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "conformance")

import harness  # noqa: E402

_CACHES = ("PSYCLONE_OPENCL_CACHE", "POCL_CACHE_DIR", "MPLCONFIGDIR")


def pytest_addoption(parser):
    add = parser.getgroup("psyclone-opencl").addoption
    add("--dl-esm-inf", type=Path, help="a built serial dl_esm_inf, in place of the bundled one")
    add("--dl-esm-inf-mpi", type=Path, help="a dl_esm_inf built with MPI, for tests that use MPI")
    add("--fortcl", type=Path, help="a built FortCL, in place of the bundled one")
    add("--fc", help="the Fortran compiler, as in FC")
    add("--option", action="append", default=[], metavar="NAME=VALUE", help="such as fuse=false")
    add("--sequences", type=int, default=2, help="how many random kernel sequences to test")
    add("--loops", type=int, default=3, help="how many random time loops to test")
    add("--first-loop", type=int, default=0, help="the seed of the first random time loop")
    add(
        "--also-on",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="run the cases on the driver whose .icd file is in this folder too",
    )
    add("--keep-cache", type=Path, help="keep compiled runtimes and kernels here between runs")


def pytest_configure(config):
    for name in ("dl_esm_inf", "dl_esm_inf_mpi", "fortcl"):
        harness.chosen[name] = config.getoption(name) and config.getoption(name).absolute()
    harness.chosen["options"] = dict(map(_option, config.getoption("option")))
    if hasattr(config, "workerinput"):
        return  # An xdist worker inherits the environment.
    root = config.getoption("keep_cache")
    if root is None:
        root = Path(tempfile.mkdtemp(prefix="psyclone-opencl-tests-"))
        config.add_cleanup(lambda: shutil.rmtree(root, ignore_errors=True))
    os.environ.update({name: str(root.absolute() / name.lower()) for name in _CACHES})
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # Each sweep costs a build, so only the tests that ask with harness.SWEEPING get them this soon.
    os.environ.setdefault("PSYCLONE_OPENCL_SWEEP_AFTER", "1000")
    if config.getoption("fc"):
        os.environ["FC"] = config.getoption("fc")


@pytest.fixture
def sweeping(monkeypatch):
    """Programs fuse their steps as soon as they do for users."""
    for name, value in harness.SWEEPING.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def other_drivers(pytestconfig):
    """For each --also-on, the variables that make a program see that driver and no other."""
    choosing = {"FORTCL_PLATFORM": "", "PSYCLONE_OPENCL_DEVICE": ""}
    folders = pytestconfig.getoption("also_on")
    return [{"OCL_ICD_VENDORS": str(folder.absolute()), **choosing} for folder in folders]


def _option(text):
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
