"""Fixed form, old declarations, code that fparser rejects, and flags that change the meaning."""

import json
import re
from pathlib import Path

import harness
import pytest
from host_routes import PROGRAMS, generated

from psyclone_opencl.errors import OptionError, Refusal
from psyclone_opencl.semantics.kinds import DefaultKinds, default_kinds
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.sources import SourceFile, Sources


def statements(folder, lines, *flags, name="old.f", is_complete=True):
    harness.write(folder, {name: "\n".join(lines) + "\n"})
    sources = Sources(flags=CompilerFlags(flags, is_complete))
    found = [re.sub(r"  +(?!.*')", " ", str(x)) for x in sources.file(folder / name).statements]
    return found, sources.warnings


FIXED_FORM = [
    (["C it's", "* x", "c", "  ! y", "      X = 1 ! it's"], ["X = 1"]),
    (["      CALL ! it's", "C between", "", "     !F(X,", "     #Y)"], ["CALL F(X, Y)"]),
    (["  1 0 X = 1", "     0Y = 2"], ["10 X = 1", "Y = 2"]),
    (["10\tX = 1 +", "\t1 2"], ["10 X = 1 + 2"]),
    (["      X = 1".ljust(72) + "+2345678", " " * 72 + "OLD00020"], ["X = 1"]),
    (["      X =".ljust(70) + "AB", "     $CD"], ["X = ABCD"]),
    (["      S = 'A!", "     &B'"], ["S = 'A!" + " " * 59 + "B'"]),
    (["D     X = 1", "C$    Y = 1", "C$OMP PARALLEL", "      Z = 1"], ["Z = 1"]),
]


@pytest.mark.parametrize("name", ["old.f", "old.F"])
@pytest.mark.parametrize(("lines", "expected"), FIXED_FORM)
def test_fixed_form_is_read_by_its_columns(tmp_path, name, lines, expected):
    assert statements(tmp_path, lines, "-DUNUSED", name=name) == (expected, [])


def test_flags_change_how_fixed_form_is_read(tmp_path):
    long = ["      X = 1".ljust(72) + "+ Y"]
    assert statements(tmp_path, long, "-ffixed-line-length-132")[0] == ["X = 1 + Y"]
    found, [warning] = statements(tmp_path, long, is_complete=False)
    assert found == ["X = 1 + Y"] and "column 72" in warning.cause
    optional = ["D     X = 1", "C$    Y = 1"]
    assert statements(tmp_path, optional, "-fd-lines-as-code", "-fopenmp")[0] == ["X = 1", "Y = 1"]
    assert statements(tmp_path, ["call f"], "-ffree-form")[0] == ["call f"]


def test_initial_values_between_slashes_become_data():
    text = "module m\nreal*8 a(4/2) /2*1d0/, b, c /-2d0/\ncharacter*3 s /'a/b'/\nreal x(4/2)\nend"
    [scope] = Program(Sources()).units(SourceFile(Path("m.f90"), text))
    assert [name for name, symbol in scope.symbols.items() if symbol.data] == ["a", "c", "s"]


SPOILT = """\
module m; interface; subroutine c(x); type(*) :: x(..); end subroutine; end interface
contains
  subroutine good()
  contains
    subroutine inner(y)
      real, nonsense :: y
    end subroutine
  end subroutine
  subroutine bad(x, n)
    type(t) :: n; integer :: x(:)
    x = 1
    not Fortran
  contains
    subroutine helper()
    end subroutine
  end subroutine
end module
"""


def test_a_procedure_that_cannot_be_parsed_spoils_only_itself():
    file = SourceFile(Path("m.f90"), SPOILT)
    good, bad = Program(Sources()).units(file)[0].contained
    assert file.unparsed(good.node) is None
    assert "m.f90:6: " in str(file.unparsed(good.contained[0].node).refusal)
    assert "m.f90:12: " in str(file.unparsed(bad.node).refusal)
    assert {"helper", "fortran"} <= file.unparsed(bad.node).words
    assert (bad.dummy_names, bad.dummies[0].base) == (["x", "n"], "integer")


def test_an_invoke_in_such_a_procedure_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"m\.f90:12: .*cannot parse"):
        generated(tmp_path, {"m.f90": SPOILT.replace("x = 1", "call invoke(k(x))")})


@pytest.mark.parametrize(
    ("flags", "kinds"),
    [
        ("-O2 -DX=-r8", DefaultKinds()),
        ("-fdefault-real-8", DefaultKinds(real=8, double=16)),
        ("-fdefault-real-8 -fdefault-double-8", DefaultKinds(real=8)),
        ("-freal-4-real-8", DefaultKinds(real=8, real_4=8)),
        ("-r8 -i8", DefaultKinds(integer=8, real=8)),
        ("-real-size 64 -fdefault-integer-8", DefaultKinds(integer=8, real=8)),
    ],
)
def test_flags_give_kinds(flags, kinds):
    assert default_kinds(CompilerFlags(tuple(flags.split()))) == kinds


@pytest.mark.parametrize("flag", ["-freal-8-real-4", "-finteger-4-integer-8", "-fdefault-real-16"])
def test_flags_that_change_the_opencl_interface_are_refused(flag):
    with pytest.raises(OptionError, match=flag):
        default_kinds(CompilerFlags((flag,)))


LEGACY = PROGRAMS / "legacy" / "main.F"


@pytest.mark.parametrize(
    "fflags",
    [
        "-DSTEPS=3",
        "-DSTEPS=2 -freal-4-real-8 -fopenmp",
        "-DSTEPS=2 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8",
    ],
)
def test_an_old_program_gives_fortrans_answer(tmp_path, fflags):
    plain = harness.build(tmp_path / "plain", LEGACY, backend="fortran", fflags=fflags).run()
    program = harness.build(tmp_path, LEGACY, fflags=fflags, fp_mode="strict")
    harness.assert_same_results(program.run(**harness.SEPARATE).stdout, plain.stdout, 1e-14)


def test_generated_code_stops_if_it_is_compiled_with_other_kinds(tmp_path):
    main = harness.CASES / "source_default_real_8" / "alg.f90"
    harness.command("generate", main, "-d", harness.SUPPORT, "-o", tmp_path / "out")
    names = json.loads((tmp_path / "out" / "psyclone-opencl.json").read_text())["fortran"]
    files = [*(tmp_path / "out" / name for name in names), main.with_name("step_mod.f90")]
    program = harness.link(
        tmp_path, [*files, *harness.SUPPORT.glob("*.f90")], fflags="-fdefault-real-8"
    )
    done = program.run(check=False)
    assert done.returncode and not harness.results(done.stdout)
    assert re.search(r"1\.0 should have 32 bits, but has 64.*--fflags", done.stderr)
