"""Finding a program's files, and building again exactly what has changed."""

import os
from pathlib import Path

import harness
import pytest
from programs import SMOOTH_RESULT, constant_module, copy_case, edit, main_program
from psyclone.configuration import Config

from psyclone_opencl.errors import Error
from psyclone_opencl.toolchain.build import build
from psyclone_opencl.toolchain.settings import Progress, Settings

PRINT_OUTER = main_program("use outer", "print *, outer_value")
NESTED = {
    "main.f90": PRINT_OUTER,
    "outer.f90": constant_module("outer", "inner_value + 1", "use inner"),
    "inner.f90": constant_module("inner", 10),
}


class Steps(Progress):
    def __init__(self):
        self.done = []

    def step(self, text, done=0, total=0):
        self.done.append(text)


def rebuild(folder, main="main.f90", **settings):
    """What the program prints, and the steps that its build took."""
    steps = Steps()
    settings = {"backend": "fortran", "fflags": ("-O0",), "build_dir": folder / "b", **settings}
    executable = build(folder / main, Settings(**settings), steps)
    return harness.execute([executable]).stdout.split(), steps.done


def test_modules_are_found_by_content_and_only_those_in_use_are_compiled(tmp_path):
    files = {
        "main.f90": PRINT_OUTER,
        "other_main.f90": main_program("use absent", name="other"),
        "broken.f90": "module broken\nthis is not Fortran\n",
        "lib/deep/ANY_NAME.F90": constant_module("OUTER", 7),
    }
    harness.write(tmp_path, files)
    printed, steps = rebuild(tmp_path, search=(tmp_path / "lib",))
    assert printed == ["7"]
    assert steps == ["generating", "compiled ANY_NAME.F90", "compiled main.f90", "linked"]


def test_external_procedures_and_submodules_are_linked(tmp_path):
    files = {
        "main.f90": main_program(
            "use shapes", "integer, external :: twice", "call hello", "print *, twice(area(3))"
        ),
        "hello.f90": "subroutine hello\n call world(1)\nend\n",
        "world.f90": "recursive subroutine &\n world(n)\n print *, 'hello', n\nend subroutine\n",
        "twice.f90": "integer(kind=4) function twice(n)\n twice = 2 * n\nend function twice\n",
        "a_main.f90": "call hello\nend\nsubroutine hello\nend\n",
        "unused.f90": "subroutine unused\n call nowhere\nend\n",
        "namesake.f90": "function area()\n call nowhere\nend\n",
        "shapes.f90": "module shapes\ninterface\nmodule integer function area(n)\n"
        "integer :: n\nend function\nend interface\nend module\n",
        "a_body.f90": "submodule (shapes:middle) body\ncontains\nmodule procedure area\n"
        "area = n * n * one\nend procedure\nend submodule\n",
        "middle.f90": "submodule (shapes) middle\ninteger :: one = 1\nend submodule\n",
    }
    harness.write(tmp_path, files)
    assert rebuild(tmp_path)[0] == ["hello", "1", "18"]


def test_a_change_reaches_through_module_files_whatever_its_date(tmp_path):
    harness.write(tmp_path, NESTED)
    assert rebuild(tmp_path)[0] == ["11"]
    (tmp_path / "inner.f90").touch()
    assert rebuild(tmp_path) == (["11"], [])
    edit(tmp_path / "inner.f90", "10", "20")
    os.utime(tmp_path / "inner.f90", (0, 0))
    assert rebuild(tmp_path)[0] == ["21"]
    edit(tmp_path / "main.f90", "outer_value", "-outer_value")
    assert rebuild(tmp_path) == (["-21"], ["generating", "compiled main.f90", "linked"])


def test_included_files_and_macros_are_inputs(tmp_path):
    text = main_program('#include "a.h"', 'include "b.inc"', "print *, FIRST, second, THIRD")
    files = {"main.f90": text, "a.h": "#define FIRST 1\n", "inc/b.inc": "integer :: second = 2\n"}
    harness.write(tmp_path, files)

    def printed(value):
        flags = ("-O0", f"-I{tmp_path / 'inc'}")
        return rebuild(tmp_path, defines=(f"THIRD={value}",), fflags=flags)[0]

    assert printed(3) == ["1", "2", "3"]
    edit(tmp_path / "inc" / "b.inc", "2", "5")
    assert printed(3) == ["1", "5", "3"]
    edit(tmp_path / "a.h", "1", "4")
    assert printed(6) == ["4", "5", "6"]


def test_a_changed_kernel_or_configuration_generates_again(tmp_path):
    copy_case("smooth", tmp_path)
    config = tmp_path / "my.cfg"
    config.write_text(Path(Config.find_file()).read_text())
    first, _ = rebuild(tmp_path, "alg.f90", config=config)
    assert first == SMOOTH_RESULT.split()
    assert rebuild(tmp_path, "alg.f90", config=config)[1] == []
    edit(config, "[DEFAULT]", "# changed\n[DEFAULT]")
    assert rebuild(tmp_path, "alg.f90", config=config)[1] == ["generating"]
    edit(tmp_path / "smooth_mod.f90", "4.0_go_wp", "3.0_go_wp")
    assert rebuild(tmp_path, "alg.f90", config=config)[0] != first


def test_files_are_compiled_however_they_were_saved(tmp_path):
    inner = "#if 1\n" + constant_module("inner", f"{'0 + ' * 80}10") + "#endif\n"
    files = {
        "main.X90": PRINT_OUTER.upper(),
        "outer.f90": b"! caf\xe9\r\n" + NESTED["outer.f90"].replace("\n", "\r\n\t").encode(),
        "inner.f90": inner.replace("\n", "\r\n").encode("utf-8-sig"),
    }
    harness.write(tmp_path, files)
    assert rebuild(tmp_path, "main.X90")[0] == ["11"]


def test_stale_module_files_are_never_used(tmp_path):
    harness.write(tmp_path, NESTED)
    rebuild(tmp_path)
    (tmp_path / "inner.mod").write_bytes((tmp_path / "b/objects/inner.mod").read_bytes())
    edit(tmp_path / "inner.f90", "10", "30")
    assert rebuild(tmp_path)[0] == ["31"]
    (tmp_path / "inner.mod").unlink()
    (tmp_path / "inner.f90").unlink()
    with pytest.raises(Error, match=r"outer.f90:2: error: module 'inner' was not found"):
        rebuild(tmp_path)


def test_a_damaged_build_folder_and_cache_cost_only_time(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYCLONE_OPENCL_CACHE", str(tmp_path / "cache"))
    harness.write(tmp_path, {"main.f90": main_program("use dl_timer", "print *, i_def64")})
    assert rebuild(tmp_path, build_dir=None)[0] == ["8"]
    for pattern in ("*.mod", "*.a", "*"):
        for path in filter(Path.is_file, (tmp_path / "cache").rglob(pattern)):
            path.write_bytes(b"\xff damaged")
        assert rebuild(tmp_path, build_dir=None)[0] == ["8"]


@pytest.mark.parametrize("cache", ["off", "main.f90/not-a-folder"])
def test_without_a_cache_the_runtime_goes_into_the_build_folder(tmp_path, monkeypatch, cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PSYCLONE_OPENCL_CACHE", cache)
    harness.write(tmp_path, {"main.f90": main_program("use dl_timer", "print *, i_def64")})
    assert rebuild(tmp_path)[0] == ["8"]
    assert len(list((tmp_path / "b").rglob("libdl_timer.a"))) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "main.f90"]


def test_the_users_module_wins_over_a_bundled_one(tmp_path):
    region = "module region_mod\ntype region_type\ninteger :: own = 42\nend type\nend module\n"
    files = {
        "main.f90": main_program(
            "use dl_timer", "use tile_mod", "type(tile_type) :: t",
            "print *, dl_timer_value, t%whole%own",
        ),
        "timer.f90": constant_module("dl_timer", 5),
        "region.f90": region,
    }  # fmt: skip
    harness.write(tmp_path, files)
    assert rebuild(tmp_path)[0] == ["5", "42"]


def test_a_built_library_is_used_through_relative_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    harness.write(tmp_path, {"main.f90": main_program("use dl_timer", "print *, count")})
    for value in ("1", "2"):
        text = f"module dl_timer\ninteger :: count = {value}\nend module\n"
        harness.link(tmp_path / "lib", {"timer.f90": text, "none.f90": main_program()})
        flags = {"fflags": ("-I", "lib/build/objects"), "ldflags": ("lib/build/objects/timer.o",)}
        assert rebuild(tmp_path, **flags)[0] == [value]


def test_a_given_dl_esm_inf_is_linked_whatever_its_archive_is_called(tmp_path):
    text = "module field_mod\ninteger :: mark = 77\nend module\n"
    library = harness.link(tmp_path, {"field.f90": text, "none.f90": main_program()})
    folder = library.executable.parent
    harness.write(tmp_path, {"main.f90": main_program("use field_mod", "print *, mark")})
    with pytest.raises(Error, match="holds no archive"):
        rebuild(tmp_path, dl_esm_inf=folder)
    harness.execute(["ar", "rcs", "any name.a", "field.o"], folder)
    assert rebuild(tmp_path, dl_esm_inf=folder)[0] == ["77"]
    with pytest.raises(Error, match="built without MPI"):
        rebuild(tmp_path, dl_esm_inf=folder, mpi=True)
    with pytest.raises(Error, match=r"holds no fortcl\.mod"):
        rebuild(tmp_path, fortcl=folder)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"main.f90": constant_module("only", 1)}, "holds no main program"),
        ({"main.f90": main_program("print *, 1 + 'a'")}, r"main\.f90:2"),
        ({"main.f90": constant_module("outer", "1 + 'a'") + PRINT_OUTER}, r"main\.f90:2"),
        ({"main.f90": main_program("use mpi")}, "run with -np N"),
        (
            {"main.f90": PRINT_OUTER, "two.f90": constant_module("outer", 1) + main_program()},
            "beside another main program",
        ),
    ],
)
def test_a_program_that_cannot_be_built_says_why(tmp_path, files, message):
    harness.write(tmp_path, files)
    with pytest.raises(Error, match=message):
        rebuild(tmp_path)
