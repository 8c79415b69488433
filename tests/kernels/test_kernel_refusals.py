"""What no device can run is refused with its line, the kernel, the culprit and a remedy."""

from pathlib import Path

import direct
import pytest

from psyclone_opencl.errors import Refusal
from psyclone_opencl.kernels import KernelReader
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile, Sources

SET = "subroutine set(x)\nreal(8) :: x\nx = 1\nend subroutine"
RELAY = f"subroutine relay(x)\nreal(8) :: x\ncall set(x)\nend subroutine\n{SET}"
OTHERS = """module bags_mod
type :: bag
  real(8), private :: secret = 1
  real(8), pointer :: far(:)
  real(8) :: near(3)
end type
end module
"""

#: A kernel whose line at fault ends in "!", and the words that the cause must hold.
REFUSED = {
    "print": ("print *, i !", "input or output"),
    "output in a callee": (
        "call log_it()\n---\n---\nsubroutine log_it()\nwrite(*,*) 1 !\nend subroutine",
        "input or output (in 'log_it')",
    ),
    "stop": ("if (a(i,j) > 0) error stop 'bad' !", "STOP"),
    "allocate": ("real, allocatable :: heap(:)\nallocate(heap(3)) !", "heap"),
    "allocation on assignment": ("real, allocatable :: heap(:)\nheap = [1.0] !", "'heap' is alloc"),
    "automatic array": ("real :: column(m(1,1))\ncolumn = 1 !", "size of 'column'"),
    "implied count": ("=> sum([(a(k,j), k = 1, i)]) !", "from '1' to 'i'"),
    "intrinsic argument": (f"intrinsic dsqrt\ncall set(dsqrt) !\n---\n---\n{SET}", "'dsqrt'"),
    "unbounded temporary": ("associate (twice => 2 * a(:,j)) !\nend associate", "temporary array"),
    "local pointer": ("real(8), pointer :: p\n=> p !", "'p' is a pointer"),
    "pointer assignment": ("real(8), pointer :: p\nnullify(p) !", "pointers"),
    "module pointer": ("=> p(1) !\n---\nreal(8), pointer :: p(:)", "'p' is a pointer"),
    "pointer component": (
        "use bags_mod\n=> x%far(1) !\n---\nuse bags_mod\ntype(bag) :: x",
        "'far'",
    ),
    "foreign private component": ("=> x%secret !\n---\nuse bags_mod\ntype(bag) :: x", "'secret'"),
    "arrays in arrays": ("=> x(i)%near(j) !\n---\nuse bags_mod\ntype(bag) :: x(3)", "'x%near'"),
    "module field": ("=> h%data(i,j) !\n---\nuse field_mod\ntype(r2d_field) :: h", "'h'"),
    "library procedure": ("use gocean_mod\ncall gocean_stop('x') !", "'gocean_stop'"),
    "module variable": ("total(2) = 1 !\n---\nreal(8) :: total(2)", "module variable 'total'"),
    "module variable through calls": (f"call relay(q) !\n---\nreal(8) :: q\n---\n{RELAY}", "'q'"),
    "module counter": ("do k = 1, 2 !\nend do\n---\ninteger :: k", "module variable 'k'"),
    "module variable through associate": (
        "associate (y => q%near(1))\ny = 2 !\nend associate\n---\nuse bags_mod\ntype(bag) :: q",
        "module variable 'q'",
    ),
    "module harvest": ("call random_number(q) !\n---\nreal :: q", "module variable 'q'"),
    "initialised local": ("real :: total = 0\ntotal = total + 1 !", "saved variable 'total'"),
    "save statement": ("real(8) :: kept\nsave\ncall set(kept) !\n---\n---\n" + SET, "'kept'"),
    "data statement": ("data first /1/\nfirst = 0 !", "saved variable 'first'"),
    "saved and written for another caller": (
        "=> gain()\n---\n---\nreal function gain(new)\nreal, optional :: new\n"
        "real, save :: last = 1\nif (present(new)) last = new !\ngain = last\nend function",
        "saved variable 'last'",
    ),
    "index": ("i = 2 !", "scalar argument 'i'"),
    "index through a call": (
        "call bump(j) !\n---\n---\nsubroutine bump(k)\nk = k + 1\nend subroutine",
        "scalar argument 'j'",
    ),
    "common": ("common /state/ shared\n=> shared !", "'shared' shares its storage through COMMON"),
    "equivalence": ("equivalence (x, k)\nx = 1 !", "EQUIVALENCE"),
    "mutual recursion": (
        "=> ping(1.0)\n---\n---\nrecursive function ping(x) result(y)\ny = pong(x)\nend function\n"
        "recursive function pong(x) result(y)\ny = ping(x) !\nend function",
        "ping -> pong -> ping",
    ),
    "backward goto": ("10 continue\nif (a(i,j) > 9) goto 10 !", "GO TO 10 jumps backwards"),
    "computed goto": ("goto (10, 10), i !\n10 continue", "COMPUTED GOTO"),
    "arithmetic if": ("if (i) 10, 10, 10 !\n10 continue", "ARITHMETIC IF"),
    "real counter": ("do x = 1, 2 !\nend do", "'x' is not an integer"),
    "complex": ("complex :: z\nz = 1 !", "'z': devices have no complex"),
    "quadruple precision": ("real(16) :: q\nq = 1 !", "'q': devices have no real(16)"),
    "character": ("character(3) :: word\nword = 'abc' !", "'word'"),
    "host intrinsic": ("call cpu_time(t) !", "'cpu_time'"),
    "unknown procedure": ("=> elsewhere(1.0) !", "'elsewhere' was not found"),
    "missing module": ("use lost_mod, only: g\n=> g !", "'lost_mod'"),
    "missing wildcard": ("use lost_mod\n=> g !", "'lost_mod'"),
    "missing wildcard that could hide": ("use lost_mod\n=> g !\n---\nreal :: g", "'lost_mod'"),
    "unknown constant": ("use iso_fortran_env, only: iostat_end\n#> iostat_end !", "'iostat_end'"),
    "undeclared": ("implicit none\n=> g !", "'g' is not declared"),
    "wrong rank": ("=> a(i) !", "'a' has rank 2"),
    "wrong shape": ("real :: u(2), v(3)\nu = v !", "different shapes"),
    "wrong argument": (
        "call set(1.0)\n---\n---\n" + SET.replace("= 1", "= 1 !"),
        "'x' of 'set' is real(8)",
    ),
    "wrong intrinsic argument": ("=> sqrt(i) !", "'sqrt'"),
    "logical arithmetic": ("=> 1 + (i > 2) !", "integer(4) and logical"),
    "literal out of range": ("=> 1e39 !", "outside the range"),
    "circular parameter": ("integer, parameter :: k = k + 1\n=> k !", "depends on itself"),
}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_line_kernel_and_culprit(text, words):
    (problem,) = direct.read(text, OTHERS).problems
    assert problem.cause.startswith("kernel 'probe': ")
    assert words in problem.cause
    assert problem.location.text.endswith("!")
    assert problem.remedy


def test_a_missing_module_is_remedied_with_the_search_path():
    (problem,) = direct.read("use lost_mod\n=> g").problems
    assert "-d" in problem.remedy


def test_all_problems_are_reported_at_once():
    text = """real :: kept = 0
        if (unknown(i) > 0) then
          print *, i
          do k = 1, 3
            kept = 1
          end do
        else
          stop
        end if
        => a(i,j)"""
    lines = [item.location.text.split()[0] for item in direct.read(text).problems]
    assert lines == ["if", "print", "kept", "stop"]


def test_only_what_the_kernel_needs_must_translate():
    text = """use mpi
        complex :: unused(3)
        => sin(scale_by) * twice(a(i,j))
        ---
        use lost_mod
        use gone_mod, only: nothing
        real(8) :: scale_by
        character(9), allocatable :: names(:)
        ---
        real(8) function twice(x)
          real(8) :: x
          twice = 2 * x
        end function
        subroutine report()
          print *, names
        end subroutine"""
    kernel = direct.read(text)
    assert kernel.problems == ()
    assert [item.variable for item in kernel.imports] == ["scale_by"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("module m\nend module", "'k'"),
        ("module m\ncontains\nsubroutine k(i)\nend subroutine\nend module", "two indices"),
        ("module m\ncontains\nsubroutine k(i, j)\nx = = 1\nend subroutine\nend module", "m.f90:4"),
    ],
)
def test_no_kernel_at_all(text, words):
    with pytest.raises(Refusal, match=words):
        KernelReader(Program(Sources())).read(SourceFile(Path("m.f90"), text), "m", "k")
