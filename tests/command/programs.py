"""Small programs for the command's tests."""

import shutil

import harness
from conformance import Case

SMOOTH_RESULT = (harness.CASES / "smooth" / "expected.txt").read_text()


def copy_case(name, folder):
    """A case and the shared modules that it uses, in one folder that a test may change."""
    shutil.copytree(harness.CASES / name, folder, dirs_exist_ok=True)
    for path in Case(harness.CASES / name).sources():
        shutil.copy(path, folder)
    return folder / "alg.f90"


def main_program(*statements, name="main"):
    return "\n".join([f"program {name}", *statements, f"end program {name}", ""])


def constant_module(name, value, *uses):
    lines = [f"module {name}", *uses, f"integer, parameter :: {name}_value = {value}"]
    return "\n".join([*lines, f"end module {name}", ""])


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def snapshot(folder):
    """The content and date of every file under `folder`."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path.relative_to(folder): (path.read_bytes(), path.stat().st_mtime_ns) for path in paths
    }
