"""What a person who reviews the generated files finds there."""

import re

import harness
from sketches import GROW, SMOOTH, fortran_output, kernel, program

from psyclone_opencl.backend.opencl import fitted

TIDE = kernel(
    "tide",
    "w:x r:y s:t g:dx_t",
    "if (y(i,j) > 1.0d9) error stop\nif (y(i-1,j) < 0) return\n"
    "x(i,j) = x(i,j) / (3 * dx_t(i,j)) + 0.3125_go_wp * y(i+1,j) * sqrt(exp(t))",
)
BODY = """call invoke(tide(a, b, gain), grow(a, gain), tide(a, c, 0.5_go_wp))
call invoke(smooth(c, a), grow(c, 0.5_go_wp), tide(b, a, gain))"""
#: As much as a file's name can do to a comment in C, or to a Fortran string that holds one.
ODD_NAME = "k*'@\"??)é\\.f90"


def test_a_macros_long_last_line_stays_in_the_macro():
    lines = fitted("#define SUM \\\n  " + " + ".join(["term"] * 40)).split("\n")
    assert len(lines) > 2 and all(line.endswith("\\") for line in lines[:-1])


def test_each_body_stands_once_under_its_file_and_line(tmp_path):
    files = program([GROW, SMOOTH, TIDE], BODY, size="9, 7")
    files[ODD_NAME] = fortran = files.pop("kernels_mod.f90")
    built = harness.build(tmp_path, files)
    harness.assert_same_results(built.run().stdout, fortran_output(tmp_path, files))

    source, psy = built.generated("*.cl"), built.generated("*_psy.f90")
    assert [source.count(text) for text in ("0.3125", "0.25", "0.2 ")] == [1, 1, 1]
    line = fortran[: fortran.index("subroutine tide_code")].count("\n") + 1
    cited = re.findall(
        rf"/\* tide_code, k_+\.f90:{line} \*/\n(?:#define|.*\n) *tide_code_body", source
    )
    assert len(cited) == source.count("tide_code_body(") > 3
    assert str(tmp_path) not in source + psy

    opening = psy[: psy.index("\nmodule ")]
    modules = re.findall(r"^module (\w+)", psy, re.M)
    assert re.findall(r"Module (\w+)", opening) == modules[:-3:-1]
