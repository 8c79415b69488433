"""What the analysis does not know, it assumes the worst of."""

import re

import harness
import pytest
from fparser.two.utils import Base
from host_routes import SEARCH
from probes import foreign
from scenarios import ROUTES, Batch, Scenario
from test_host_plan import FETCH_NEW, STEP, main, plan

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.host import expressions, input_output, scan
from psyclone_opencl.ir.boundary import ALWAYS
from psyclone_opencl.options import Options
from psyclone_opencl.semantics import specification
from psyclone_opencl.source import syntax
from psyclone_opencl.source.bundled import bundled_modules
from psyclone_opencl.source.fparser_state import private_fparser
from psyclone_opencl.toolchain.tools import find_compiler


def alternatives(*rules):
    """The classes that fparser may make where its grammar has one of these rules."""
    with private_fparser():
        found = {cls for rule in rules for cls in Base.subclasses[rule]}
    assert len(found) > 10
    return found


def test_every_class_of_statement_is_listed():
    """A class that fparser gains is safe, by the fallback, but should be given its own reader."""
    classes = alternatives(
        "Execution_Part_Construct", "Specification_Part", "Declaration_Construct"
    )
    statements = {cls for cls in classes if cls.__name__.endswith("_Stmt")}
    tables = {*scan.READERS, *specification.READERS}
    assert [cls for cls in statements if tables.isdisjoint(cls.__mro__)] == []


def test_every_class_of_expression_is_listed():
    rules = ("Expr", "Actual_Arg_Spec", "Section_Subscript", "Output_Item", "Ac_Value", "Variable")
    patterns = expressions.OPERATIONS, expressions.ONLY_READING, input_output.SPECIFIERS
    chains = {*syntax.APPLICATIONS, *syntax._NAMES, *syntax._SELECTIONS}
    names = {cls.__name__ for cls in alternatives(*rules)} - chains
    unlisted = {name for name in names if not any(each.fullmatch(name) for each in patterns)}
    # The first two have their own reader. The third only checks what it then makes an Expr.
    assert unlisted == {"Ac_Implied_Do", "Io_Implied_Do", "Int_Expr"}


@pytest.mark.parametrize("unknown", ["statement", "expression"])
def test_what_is_not_listed_may_change_all_that_it_names(tmp_path, monkeypatch, unknown):
    files = main(inside="print *, (a%data(1,1))")
    assert plan(tmp_path, files)[0] == FETCH_NEW
    if unknown == "statement":
        readers = {cls: x for cls, x in scan.READERS.items() if cls.__name__ != "Print_Stmt"}
        monkeypatch.setattr(scan, "READERS", readers)
    else:
        monkeypatch.setattr(
            expressions, "ONLY_READING", re.compile(r"\w+_List|\w+_Constant|Format")
        )
    boundary, warnings = plan(tmp_path, files)
    assert boundary.resend == {"new"}
    assert "main.f90:13: warning" in warnings


def test_code_that_is_not_analysed(tmp_path):
    built = tmp_path / "built"
    harness.write(built, {"binary_mod.f90": foreign.LIBRARY})
    harness.execute([*find_compiler().command, "-c", "binary_mod.f90"], built)
    flags = {"fflags": f"-I{built}", "ldflags": str(built / "binary_mod.o")}
    batch = Batch(tmp_path, foreign.SCENARIOS, **flags)
    for route in ROUTES:
        batch.check_all(route)


def own_library():
    """The bundled field_mod and grid_mod, with what a model might add to them."""
    field, grid = (bundled_modules("dl_esm_inf")[name].text for name in ("field_mod", "grid_mod"))
    added = """subroutine scale(self, factor)
class(r2d_field) :: self
real :: factor
self%data = factor * self%data
end subroutine
real(go_wp) function energy(self)
class(r2d_field) :: self
energy = sum(self%data**2)
end function
integer function clear(self)
type(r2d_field) :: self
self%data(4:5,:) = 0
clear = 0
end function
subroutine flatten(self)
class(r2d_field), target :: self
self%row => self%data(:,4)
end subroutine
end module"""
    field = (
        field.replace("end module field_mod", added)
        .replace("procedure :: get_data", "procedure :: scale, energy, flatten, get_data")
        .replace("public :: field_type", "public :: clear, field_type")
        .replace("integer :: ntiles = 0", "integer :: ntiles = 0\nreal(go_wp), pointer :: row(:)")
    )
    grid = grid.replace("procedure :: decompose", "procedure :: decompose, drain").replace(
        "end module grid_mod",
        "subroutine drain(self)\nclass(grid_type) :: self\nself%tmask(4:6,4:6) = 0\nend\n"
        "end module",
    )
    return {"field_mod.f90": field, "grid_mod.f90": grid}


def test_a_models_own_field_mod_and_grid_mod(tmp_path):
    statements = {
        "method": "call b%scale(0.5)",
        "function": "total = b%energy()",
        "pointer": "call b%flatten()\nSTEP(b, a)\nb%row(3:5) = 2",
        "drained": "call grid%drain()",
    }
    scenarios = {name: Scenario(f"STEP(b, a)\n{x}\nSTEP(a, b)") for name, x in statements.items()}
    scenarios["listed"] = Scenario(
        "STEP(b, a)\nn = clear(b)\nSTEP(a, b)", uses="use field_mod, only: clear"
    )
    Batch(tmp_path, scenarios, own_library(), dl_esm_inf=None).check_all("run")


def test_an_array_that_a_models_own_grid_mod_adds_may_be_one_that_kernels_read(tmp_path):
    grid = "module grid_mod\ntype grid_type\nreal(8), allocatable :: depth(:,:)\nend type\nend"
    files = {"grid_mod.f90": grid, **main(inside="grid%depth(2,2) = 1")}
    assert plan(tmp_path, files)[0].grids


def test_a_unit_test_is_not_taken_for_the_main_program(tmp_path):
    head = "use grid_mod\nuse field_mod\nuse case_support_mod\nuse step_mod\n"
    head += "type(grid_type), target :: grid\ntype(r2d_field) :: a, b\ncall start_case()\n"
    head += "call make_grid(grid, 9, 9)\na = r2d_field(grid, GO_T_POINTS)\nb = a\ncall fill(b, 1)\n"
    real = f"program model\n{head}call step(a, b)\nb%data = a%data + 1\ncall step(a, b)\n"
    real += "call report('a', a)\nend\n"
    unit_test = f"program unit_test\n{head}call step(a, b)\nend\n"
    harness.write(tmp_path, {"src/step_mod.f90": STEP, "src/test_step.f90": unit_test})
    made = generate(read_sources(Inputs([tmp_path / "src" / "step_mod.f90"], SEARCH)), Options())
    texts = {name: text for name, text in made.files.items() if name.endswith(".f90")}
    for path in (harness.SUPPORT / "case_support_mod.f90", harness.KERNELS / "smooth_mod.f90"):
        texts[path.name] = path.read_text()
    found = harness.link(tmp_path / "built", {**texts, "main.f90": real}).run(**harness.SEPARATE)
    plain = harness.build(
        tmp_path / "plain", {"main.f90": real, "step_mod.f90": STEP}, backend="fortran"
    )
    harness.assert_same_results(found.stdout, plain.run().stdout)
    assert "no main program that runs it in a loop" in made.warnings[0].cause


def test_a_main_program_that_was_only_found_is_named(tmp_path):
    harness.write(tmp_path, {"step_mod.f90": STEP, **main()})

    def causes(*search):
        view = read_sources(Inputs([tmp_path / "step_mod.f90"], [*SEARCH, *search]))
        return [warning.cause for warning in generate(view, Options()).warnings]

    assert causes() == [
        "transfers are planned for this main program, and may be wrong for any other"
    ]
    assert causes(tmp_path) == []


def test_a_declaration_that_is_missing_makes_everything_move(tmp_path):
    assert plan(tmp_path, main(use="include 'absent.inc'"))[0] == ALWAYS
