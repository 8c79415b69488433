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
POINTERS = """use field_mod
type :: holder
  real(8), pointer :: q(:,:)
end type
type(holder) :: box
real(8), pointer :: p(:,:), other(:,:)
real(8), target :: own(2,2)"""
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
        "input or output (in 'log_it', called at probe_mod.f90:",
    ),
    "stop at every point": ("print *, i\nerror stop 'bad' !", "STOP"),
    "stop with random numbers": ("call random_number(x)\nif (x > 0.9) stop !", "random numbers"),
    "output that need not stop": (
        "if (i > 9) then\nprint *, i !\nif (j > 9) stop\nendif",
        "output",
    ),
    "flag at every point": ("seen = .true. !\n---\nlogical :: seen", "module variable 'seen'"),
    "count on a branch": ("if (i > 9) hits = hits + 1 !\n---\ninteger :: hits", "'hits'"),
    "mask on a branch": ("if (i > 9) wet(i,j) = .true. !\n---\nlogical :: wet(99,9)", "'wet'"),
    "allocate": ("real, allocatable :: heap(:)\nallocate(heap(m(i,j))) !\nheap = 1", "'heap'"),
    "growth in a loop": (
        "real, allocatable :: heap(:)\nk = 1\ndo while (a(k,j) > 0)\nk = k + 1\nend do\n"
        "allocate(heap(k)) !\nheap = 1",
        "size of 'heap'",
    ),
    "size set by a call": (
        "real, allocatable :: heap(:)\nk = 1\ncall grow(k, i)\nallocate(heap(k)) !\nheap = 1\n"
        "---\n---\nsubroutine grow(n, i)\nn = i\nend subroutine",
        "size of 'heap'",
    ),
    "saved allocatable": ("real, allocatable, save :: heap(:)\nallocate(heap(3)) !", "'heap'"),
    "module allocation": ("allocate(heap(3)) !\n---\nreal, allocatable :: heap(:)", "'heap'"),
    "automatic array": ("real :: column(m(1,1)) !\ncolumn = 1", "size of 'column'"),
    "size from the index": ("real :: column(i) !\ncolumn = 1", "size of 'column'"),
    "implied count": ("=> sum([(a(k,j), k = 1, i)]) !", "size of a temporary array"),
    "neighbour on a flag's path": (
        "if (i > 9) then\nseen = .true.\nr(i,j) = a(i,j) + b(i+1,j) !\nendif\n---\nlogical :: seen",
        "uses other points of 'b'",
    ),
    "intrinsic argument": (f"intrinsic dsqrt\ncall set(dsqrt) !\n---\n---\n{SET}", "'dsqrt'"),
    "unbounded temporary": (
        "associate (v => spread(a(i,j), 1, i)) !\nend associate",
        "size of 'v'",
    ),
    "new target in a loop": (
        "real, target :: x, y\nreal, pointer :: p\np => x\ndo k = 1, 2\np = 1\np => y !\nend do",
        "'p' gets new targets in a loop",
    ),
    "target from the round before": (
        "real, target :: x, y\nreal, pointer :: p\ndo k = 1, 2\nif (k == 1) p => x\np = 1\n"
        "p => y !\nend do",
        "'p' gets new targets in a loop",
    ),
    "copy of a moving pointer": (
        "real, target :: v(2)\nreal, pointer :: p, q\ndo k = 1, 2\np => v(k)\n"
        "if (k == 1) q => p !\nend do",
        "'q' gets new targets in a loop",
    ),
    "saved pointer": ("real(8), pointer :: p => null()\n=> p !", "saved pointer 'p'"),
    "module pointer associated": ("nullify(p) !\n---\nreal, pointer :: p", "associates 'p'"),
    "pointer component of a local": ("use bags_mod\ntype(bag) :: x\n=> x%far(1) !", "'far'"),
    **{
        f"module pointer {how}": (
            f"=> p(1,1) + box%q(1,1) !\n---\n{POINTERS}\n---\nsubroutine setup(f, plain)\n"
            f"type(r2d_field), target :: f\nreal(8), target :: plain(:,:)\n{text}\nend subroutine",
            "may point at a field's data",
        )
        for how, text in {
            "at a field": "p => f%data",
            "from a function": "box%q => f%get_data()",
            "at a dummy": "p => plain",
            "by way of another": "other => f%data(2:, :)\np => other",
            "through a call": "call aim(box%q)",
            "through a constructor": "box = holder(f%data)",
            "through associate": "associate (own => f%data)\np => own\nend associate",
        }.items()
    },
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
    "data statement": ("data first /1/\n=> first\nfirst = 0 !", "saved variable 'first'"),
    **{
        f"saved and set {how}": (f"real :: x = 0, v(2) = 0\n{text}\n=> x + v(2)", "saved variable")
        for how, text in {
            "on one branch": "if (i > 2) then\nx = 1 !\nelse if (j > 2) then\nend if",
            "in a loop": "do k = 1, i\nx = 1 !\nend do",
            "after a jump": "if (i > 2) goto 10\nx = 1 !\n10 continue",
            "after an exit": "it: if (i > 2) then\nif (j > 2) exit it\nx = 1 !\n"
            "else\nreturn\nend if it",
            "in part": "do k = 1, 1\nv(k) = 1 !\nend do",
            "in one element": "v(1) = 1 !",
            "in a sum of its own": "do k = 1, 2\nv(k) = 1 !\ny = sum(v)\nend do",
            "from itself": "do k = 1, 2\nv(k) = v(3 - k) !\nend do",
        }.items()
    },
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
    "jump into a backward goto's loop": (
        "if (i > 2) goto 20\n10 x = 1 !\n20 if (a(i,j) > 9) goto 10",
        "GO TO 20 jumps into the loop",
    ),
    "computed goto": ("goto (10, 10), i !\n10 continue", "COMPUTED GOTO"),
    "arithmetic if": ("if (i) 10, 10, 10 !\n10 continue", "ARITHMETIC IF"),
    "real counter": ("do x = 1, 2 !\nend do", "'x' is not an integer"),
    "quadruple complex": ("complex(16) :: z\nz = 1 !", "'z': devices have no complex(16)"),
    "quadruple precision": ("real(16) :: q\nq = 1 !", "'q': devices have no real(16)"),
    "wide character": ("character(3, kind=4) :: word\nword = 'abc' !", "'word'"),
    "unparsed callee": (
        "call bad()\n---\n---\nsubroutine bad()\nx = = 1 !\nend subroutine",
        "parse",
    ),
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
            kept = kept + 1
          end do
        else
          call cpu_time(t)
        end if
        => a(i,j)"""
    lines = [item.location.text.split()[0] for item in direct.read(text).problems]
    assert lines == ["if", "print", "kept", "call"]


def test_a_cause_is_reported_once_with_its_chain_of_calls():
    logs = "print *, 1\n" * 6
    text = f"""call outer()
        call outer()
        call inner()
        ---
        ---
        subroutine outer()
          call inner() ! second
        end subroutine
        subroutine inner()
          {logs}
        end subroutine"""
    lines = ["", "", *direct.module("probe", text).split("\n")]
    first, second, log = (
        next(number for number, line in enumerate(lines) if words in line)
        for words in ("call outer", "second", "print")
    )
    (problem,) = direct.read(text).problems
    assert problem.location.line == log
    assert problem.cause.replace("probe_mod.f90:", "").endswith(
        f"(in 'inner', called at {second} in 'outer', called at {first}); "
        f"also at {log + 1}, {log + 2}, {log + 3} and 2 more"
    )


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
        ("module m\nx = = 1\ncontains\nsubroutine k(i, j)\nend subroutine\nend module", "m.f90:2"),
    ],
)
def test_no_kernel_at_all(text, words):
    with pytest.raises(Refusal, match=words):
        KernelReader(Program(Sources())).read(SourceFile(Path("m.f90"), text), "m", "k")
