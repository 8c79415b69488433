"""Without a compiler, a kernel is refused just when it depends on a macro that is unknown."""

import os
import re
import sys
from pathlib import Path

import harness
import pytest
from host_routes import run_psyclone
from psyclone.errors import GenerationError

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.errors import Refusal
from psyclone_opencl.options import Options

MAIN = """\
program main
  use field_mod
  use damp_mod, only: damp
  type(r2d_field) :: a
  call invoke(damp(a))
end program main
"""
KERNEL = """\
module damp_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  use rate_mod
  implicit none
  type, extends(kernel_type) :: damp
    type(go_arg), dimension(1) :: meta_args = (/ go_arg(GO_READWRITE, GO_CT, GO_POINTWISE) /)
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => damp_code
  end type damp
contains
  subroutine damp_code(i, j, a)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: a(:,:)
    a(i,j) = a(i,j) * {rate}
  end subroutine damp_code
end module damp_mod
"""
RATE = "real(8), parameter :: rate = 0.75d0"
WEAK = "real(8), parameter :: rate = 0.25d0"
HALF = "contains\nreal(8) function half(x)\nreal(8) :: x\nhalf = x / 2\n{}end function"


def either(first, second=""):
    return f"#ifdef STRONG\n{first}\n#else\n{second}\n#endif\n"


def module(body, name="rate_mod"):
    return f"module {name}\n{body}\nend module\n"


def write(folder, body, rate="rate", **others):
    files = {"main.f90": MAIN, "damp_mod.F90": KERNEL.format(rate=rate)}
    others = {name.replace("_dot_", "."): text for name, text in others.items()}
    harness.write(folder, {**files, "rate_mod.F90": module(body), **others})


def kernels(folder, fflags=None, **options):
    view = read_sources(Inputs([folder / "main.f90"], macros=None, stated_flags=fflags))
    return generate(view, Options(**options)).files["main.cl"]


DEPENDENT = {
    "parameter": (either(RATE, WEAK), "rate", {}),
    "own text": (RATE, "rate\n" + either("a(i,j) = 0"), {}),
    "continuation": (RATE, "&\n" + either("2 * &") + "rate", {}),
    "parameter of a parameter": (
        either("integer, parameter :: n = 3", "integer, parameter :: n = 1")
        + "real(8) :: rate\nparameter (rate = n / 4d0)",
        "rate",
        {},
    ),
    "macro of a macro": (
        either("#define R 0.75d0", "#define R 0.25d0")
        + "#define S R\nreal(8), parameter :: rate = S",
        "rate",
        {},
    ),
    "test of such a macro": (
        either("#define MORE") + f"#ifdef MORE\n{RATE}\n#else\n{WEAK}\n#endif",
        "rate",
        {},
    ),
    "elif": (f"#if 0\n#elif STRONG > 1\n{RATE}\n#else\n{WEAK}\n#endif", "rate", {}),
    "default value": (
        "#ifndef STRONG\n#define STRONG 0.25d0\n#endif\nreal(8), parameter :: rate = STRONG",
        "rate",
        {},
    ),
    "function": (HALF.format(either("half = x")), "half(1d0)", {}),
    "generic": (
        "interface part\nmodule procedure half\nend interface\n" + HALF.format(either("half = x")),
        "part(1d0)",
        {},
    ),
    "operator": (
        "interface operator(.part.)\nmodule procedure half\nend interface\n"
        + HALF.format(either("half = x")).replace("::", ", intent(in) ::"),
        "(.part. 1d0)",
        {},
    ),
    "enumerator": (
        f"enum, bind(c)\n{either('enumerator :: zero')}enumerator :: rate\nend enum",
        "rate",
        {},
    ),
    "choice of module": (
        either("use strong_mod", "use weak_mod"),
        "rate",
        {"a_dot_f90": module(RATE, "strong_mod"), "b_dot_f90": module(WEAK, "weak_mod")},
    ),
    "renamed": (
        "use other_mod, only: rate => r",
        "rate",
        {"a_dot_F90": module(either(RATE, WEAK).replace("rate", "r"), "other_mod")},
    ),
    "header": ('#include "rate.h"', "rate", {"rate_dot_h": either(RATE, WEAK)}),
    "external": (
        "real(8), external :: half",
        "half(1d0)",
        {"half_dot_F90": HALF.format(either("half = x")).removeprefix("contains\n")},
    ),
    "two headings": (
        "contains\n"
        + either("real(8) function half(x)", "real function half(x)")
        + "half = x / 2\nend function",
        "half(1.0)",
        {},
    ),
}


@pytest.mark.parametrize("way", DEPENDENT)
def test_a_kernel_that_depends_on_an_unknown_macro_is_refused(tmp_path, way):
    body, rate, others = DEPENDENT[way]
    write(tmp_path, body, rate, **others)
    with pytest.raises(Refusal, match=r"(?s):\d+: error: kernel 'damp_code'.*'STRONG'.*fflags"):
        kernels(tmp_path)
    assert kernels(tmp_path, "-DSTRONG=2") != kernels(tmp_path, "")


INDEPENDENT = {
    "another parameter": f"{RATE}\n" + either("integer, parameter :: n = 3"),
    "a variable that a dummy hides": f"{RATE}\n" + either("integer, private :: i"),
    "another procedure": f"{RATE}\n" + HALF.format(either("print *, rate")),
    "another module": either("use iso_c_binding") + RATE,
    "a macro of its own": f"#define FAST\n#ifdef FAST\n{RATE}\n#else\n{WEAK}\n#endif\n"
    + either(""),
    "a dead branch": f"#if 0\n{either(WEAK)}#endif\n{RATE}",
    "a guarded header": '#include "rate.h"\n#include "rate.h"',
    "pasting": f"#define NAMED(x) ra/**/x\n{RATE.replace('rate', 'NAMED(te)')}",
    "the file's name": f"{RATE}\ncharacter(*), parameter :: here = __FILE__",
}


@pytest.mark.parametrize("way", INDEPENDENT)
def test_a_kernel_that_only_shares_a_file_with_one_is_accepted(tmp_path, way):
    header = f"#ifndef RATE_H\n#define RATE_H\n{RATE}\n#endif\n"
    write(tmp_path, INDEPENDENT[way], rate_dot_h=header)
    assert "0.75" in kernels(tmp_path)


def test_the_compilers_own_macros_must_be_stated_one_by_one(tmp_path):
    write(tmp_path, either(RATE, WEAK).replace("STRONG", "__GFORTRAN__"))
    with pytest.raises(Refusal, match="'__GFORTRAN__'"):
        kernels(tmp_path, "-O2")
    assert "0.75" in kernels(tmp_path, "-D__GFORTRAN__")
    assert "0.25" in kernels(tmp_path, "-U __GFORTRAN__")


def test_openmp_lines_and_missing_headers_in_a_kernel_are_unknown_too(tmp_path):
    write(tmp_path, RATE, "rate\n!$ a(i,j) = 0.125d0")
    with pytest.raises(Refusal, match=r"damp_mod.F90:20: .*OpenMP"):
        kernels(tmp_path)
    assert "0.125" in kernels(tmp_path, "-fopenmp")
    assert "0.125" not in kernels(tmp_path, "")
    write(tmp_path, RATE, 'rate\n#include "more.h"')
    with pytest.raises(Refusal, match=r"damp_mod.F90:20: .*more\.h"):
        kernels(tmp_path)


def test_a_script_is_told_the_macros_by_an_option(tmp_path):
    write(tmp_path, either(RATE, WEAK))
    with pytest.raises(GenerationError, match=r"(?s)rate_mod.F90:2.*'STRONG'.*fflags"):
        run_psyclone(tmp_path, tmp_path / "main.f90", [tmp_path])
    _, psy = run_psyclone(
        tmp_path, tmp_path / "main.f90", [tmp_path], options="'fflags':'-DSTRONG'"
    )
    assert "0.75" in psy and "0.25" not in psy


def test_a_script_keeps_every_branch_of_the_algorithm(tmp_path):
    write(tmp_path, RATE)
    invokes = either("call invoke(damp(a))", "call invoke(damp(b))")
    main = MAIN.replace(":: a", ":: a, b").replace("  call invoke(damp(a))\n", invokes)
    harness.write(tmp_path, {"main.f90": main})
    layer, psy = run_psyclone(tmp_path, tmp_path / "main.f90", [tmp_path], options="'fflags':''")
    assert re.search(r"(?s)#ifdef STRONG.*call invoke_0_damp\(a\).*#else.*_1_damp\(b\)", layer)
    assert "subroutine invoke_1_damp(b)" in psy


def test_a_script_finds_modules_in_psyclones_include_folders(tmp_path):
    write(tmp_path / "model", RATE)
    harness.write(tmp_path, {"script.py": "from psyclone_opencl.script import trans, trans_alg"})
    (tmp_path / "library").mkdir()
    (tmp_path / "model" / "rate_mod.F90").rename(tmp_path / "library" / "rate_mod.F90")
    words = ["-api", "gocean", "-nodm", "-s", "./script.py", "-I", "library", "model/main.f90"]
    assert "0.75" in harness.execute(["psyclone", *words], tmp_path).stdout


def test_generate_without_a_compiler(tmp_path):
    def command(*flags):
        only_python = {"PATH": str(Path(sys.executable).parent), "FC": "no-such-compiler"}
        return harness.command(
            "generate", "main.f90", *flags, cwd=tmp_path, check=False, **only_python
        )

    write(tmp_path, either(RATE, WEAK))
    done = command()
    assert done.returncode == 3 and re.search(r"(?s)'STRONG'.*--fflags", done.stderr)
    assert "generated" not in os.listdir(tmp_path)
    assert command("--fflags=").returncode == 0
    assert "0.25" in (tmp_path / "generated" / "main.cl").read_text()
    harness.write(tmp_path, {"main.f90": MAIN.replace("  call", "#ifdef MORE\nstop\n#endif\ncall")})
    done = command("-DSTRONG")
    assert done.returncode == 3 and re.search(r"main.f90:5: .*rewritten.*'MORE'", done.stderr)
