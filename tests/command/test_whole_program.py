"""`generate --whole-program`, and the support code that a whole program shares."""

import json

import harness
import pytest
from programs import copy_case, main_program

CASE = "stay_output_own_file"


def manifest(folder):
    return json.loads((folder / "psyclone-opencl.json").read_text())


def test_it_rewrites_any_file_and_writes_the_support_code_once(tmp_path):
    main, output = copy_case(CASE, tmp_path), tmp_path / "generated"
    harness.command("generate", tmp_path / "output_mod.f90", main, "-o", output, "--whole-program")
    assert manifest(output)["replaces"]["../output_mod.f90"] == "output_mod_host.f90"
    holders = [x.name for x in output.glob("*.f90") if "end subroutine ocl_start" in x.read_text()]
    assert holders == ["alg_support.f90"] == manifest(output)["fortran"][:1]

    plain = harness.command("generate", main, "-o", output)
    assert sorted(path.name for path in output.glob("*.f90")) == ["alg_alg.f90", "alg_psy.f90"]
    assert "--whole-program" in plain.stderr


def test_it_needs_one_main_program(tmp_path):
    harness.write(tmp_path, {"a.f90": main_program(), "b.f90": main_program(), "c.f90": ""})
    for files, cause in (("c.f90", "holds no main program"), ("a.f90 b.f90", "both hold")):
        words = ["generate", *files.split(), "--whole-program"]
        done = harness.command(*words, cwd=tmp_path, check=False)
        assert done.returncode == 3 and cause in done.stderr


CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(model Fortran)
include("{function}")
add_library(tools case_support_mod.f90 {library})
add_executable(model alg.f90 {own})
target_compile_options(model PRIVATE $<$<COMPILE_LANGUAGE:Fortran>:-fdefault-real-8>)
target_compile_definitions(model PRIVATE "TITLE='a b'" $<$<CONFIG:Debug>:CHECKED>)
psyclone_opencl_target(model ALGORITHMS alg.f90 NO_RUNTIME)
"""


@pytest.mark.parametrize("owner", ["own", "library"])
def test_cmake_replaces_only_the_targets_own_files(tmp_path, owner):
    copy_case(CASE, tmp_path)
    function = harness.command("flags", "--cmake").stdout.strip()
    places = {"own": "", "library": "", owner: "output_mod.f90"}
    harness.write(tmp_path, {"CMakeLists.txt": CMAKE.format(function=function, **places)})
    harness.execute(["cmake", "-B", "build"], tmp_path)
    made = manifest(tmp_path / "build" / "model_generated")
    assert ("output_mod_host.f90" in made["fortran"]) == (owner == "own")
    assert made["settings"]["fflags"] == "-fdefault-real-8 '-DTITLE='\"'\"'a b'\"'\"''"
