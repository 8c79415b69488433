"""The resolver by itself: names, types and kinds in small programs that are never compiled."""

import pytest
from fparser.two import Fortran2003 as F

from psyclone_opencl.semantics import library, specification
from psyclone_opencl.semantics.kinds import DefaultKinds
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Role
from psyclone_opencl.semantics.types import type_of
from psyclone_opencl.source.sources import Sources
from psyclone_opencl.source.syntax import descendants


def main_of(folder, main, defines=(), **files):
    options = {key: files.pop(key) for key in ("precision", "kinds") if key in files}
    for name, text in {"main": main, **files}.items():
        (folder / f"{name}.f90").write_text(text.replace(";", "\n") + "\n")
    program = Program(Sources([folder], defines=defines), **options)
    return program.units(program.sources.file(folder / "main.f90"))[-1]


def module(name, body):
    return f"module {name}; {body}; end module"


def inner(folder, uses, **modules):
    """A procedure whose host declares `a`."""
    main = f"program p; real a; contains; subroutine s(); {uses}; end subroutine; end program"
    return main_of(folder, main, **modules).contained[0]


@pytest.mark.parametrize(
    "uses, home",
    [
        ("use m", "m"),
        ("use m, only: c", "p"),
        ("use m, b => a", "p"),
        ("use m; use m, only: b => a", "p"),
        ("use m, b => a; use m, only: a", "m"),
        ("use hides", "p"),
        ("use passes", "m"),
        ("use passes; use m, only: b => a", "m"),
    ],
)
def test_use_association_hides_the_host(tmp_path, uses, home):
    modules = {
        "m": module("m", "real a, c"),
        "hides": module("hides", "use m; private a"),
        "passes": module("passes", "use m"),
    }
    assert [s.scope.name for s in inner(tmp_path, uses, **modules).meanings("a")] == [home]


def test_a_missing_module_hides_the_host_only_for_names_that_it_lists(tmp_path):
    assert [s.role for s in inner(tmp_path, "use gone").meanings("a")] == [Role.DATA, Role.UNSEEN]
    assert [s.role for s in inner(tmp_path, "use gone, only: a").meanings("a")] == [Role.UNSEEN]
    assert inner(tmp_path, "use gone").derived("t") is UNSEEN_TYPE


def test_a_module_is_parsed_only_if_it_may_supply_the_name(tmp_path):
    scope = inner(tmp_path, "use broken", broken=module("broken", "real b; what is this"))
    assert scope.lookup("a").scope.name == "p"
    assert not scope.program.unparsable
    assert scope.lookup("b").role is Role.UNSEEN
    assert list(scope.program.unparsable) == ["broken"]


def test_generics_of_one_name_are_merged_whatever_their_spelling(tmp_path):
    def generic(name, operator):
        return module(name, f"interface operator({operator}); procedure f{name}; end interface")

    scope = inner(tmp_path, "use m; use n", m=generic("m", ".EQ."), n=generic("n", "=="))
    assert [s.specifics for s in scope.meanings("operator(==)")] == [["fm"], ["fn"]]


def test_a_type_inherits_from_a_library_type_that_a_module_passes_on(tmp_path):
    body = "use field_mod; type, extends(r2d_field) :: t; private; integer n; end type"
    scope = inner(tmp_path, "use m", m=module("m", body))
    derived = scope.derived("t")
    assert list(derived.lineage()) == [derived, library.FIELD]
    assert derived.component("data") is library.DATA
    assert derived.component("n").has("private")
    assert scope.derived("r2d_field") is library.FIELD


def test_a_submodule_sees_the_private_names_of_its_module(tmp_path):
    main = "submodule (m) sub; contains; subroutine s(); end subroutine; end submodule"
    unit = main_of(tmp_path, main, m=module("m", "private; real a"))
    assert unit.contained[0].lookup("a").scope.name == "m"


def test_an_external_procedure_is_not_taken_from_another_program(tmp_path):
    procedure = "subroutine work(); end subroutine"
    scope = main_of(tmp_path, "program p; end", lib=procedure, other=f"program q; end; {procedure}")
    assert [unit.file.path.name for unit in scope.program.externals("work")] == ["lib.f90"]


DECLARATIONS = """program p
use kind_params_mod; use field_mod; use iso_fortran_env, only: long => int64
implicit double precision (d)
integer, parameter :: wp = selected_real_kind(r=300), sp = kind(1.0), half = wp / 2, loop = loop
real(wp) :: w(3, 4); real(half) :: s; real*8 old; integer(long) :: n; real(loop) :: odd
integer :: list(2)
dimension depth(5), index(5)
type(r2d_field) :: f, many(2)
x = {}
contains
elemental real(sp) function twice(y); real(wp), intent(in) :: y; twice = 2 * y; end function
end program"""


def described(folder, expression, **options):
    scope = main_of(folder, DECLARATIONS.format(expression), **options)
    first = next(n for n in descendants(scope.node) if isinstance(n, F.Assignment_Stmt))
    found = type_of(scope, first.items[2])
    return found.base, found.kind, found.rank


@pytest.mark.parametrize(
    "expression, expected",
    {
        "w": ("real", 8, 2),
        "w(1, :)": ("real", 8, 1),
        "w(list, list)": ("real", 8, 2),
        "-s * n": ("real", 4, 0),
        "(s + old) ** 2": ("real", 8, 0),
        "n + 1": ("integer", 8, 0),
        "1.0_go_wp": ("real", 8, 0),
        "depth": ("real", 8, 1),
        "index(1)": ("integer", 4, 0),
        "w .gt. 0": ("logical", 4, 2),
        "f%data(:, 2)": ("real", 8, 1),
        "many(1)%grid%tmask": ("integer", 4, 2),
        "many": ("derived", None, 1),
        "twice(w)": ("real", 4, 2),
        "real(list, kind(w))": ("real", 8, 1),
        "[s, s]": ("real", 4, 1),
        "odd": ("real", None, 0),
        "unknown(1) + s": ("", None, None),
        "f + f": ("", None, None),
    }.items(),
)
def test_type_kind_and_rank(tmp_path, expression, expected):
    assert described(tmp_path, expression) == expected


def test_kinds_follow_the_precision_and_the_defaults(tmp_path):
    assert described(tmp_path, "f%data", precision="single") == ("real", 4, 2)
    assert described(tmp_path, "1.0_sp", kinds=DefaultKinds(real=8)) == ("real", 8, 0)
    own = module("kind_params_mod", "integer, parameter :: go_wp = selected_real_kind(6, 37)")
    assert described(tmp_path, "1.0_go_wp", kind_params_mod=own) == ("real", 4, 0)


def test_every_statement_of_a_specification_part_has_a_reader():
    def leaves(name):
        rule = getattr(F, name)
        inner = (leaf for other in rule.subclass_names for leaf in leaves(other))
        return [rule] if hasattr(rule, "match") else list(inner)

    rules = leaves("Declaration_Construct") + leaves("Implicit_Part_Stmt")
    assert len(rules) > 25
    assert [rule for rule in rules if rule not in specification.READERS] == []
