"""Large kernels translate to shallow code of proportionate size; past a limit they are refused."""

from pathlib import Path

import direct
import pytest

from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import KernelReader, problems
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source import parsing
from psyclone_opencl.source.sources import SourceFile, Sources


def chain(depth, declaration, first, calls=1):
    """A kernel that calls f1, which calls f2 `calls` times, and so on."""
    functions = [
        f"real(8) function f{n}(x)\nreal(8) :: x{declaration}\n"
        f"f{n} = {' + '.join([f'f{n + 1}(x)'] * calls) if n < depth else f'sum([x{first[1]}])'}\n"
        "end function"
        for n in range(1, depth + 1)
    ]
    return "\n".join(["real(8) :: v(3)\nv = a(i,j)", f"=> f1({first[0]})\n---\n---", *functions])


SCALAR, LOCAL, FIELD = ("", ("v(1)", "")), ("(:)", ("v", "")), ("(:,:)", ("a", "(2,2)"))


def nested(depth):
    return "if (a(i,j) > -3) then\n" * depth + "=> a(i,j)\n" + "end if\n" * depth


def cause(text):
    (problem,) = direct.read(text).problems
    return problem.cause


def test_large_kernels_give_fortrans_bits(tmp_path):
    cases = "".join(f"case ({n})\nk = {n * n}\n" for n in range(300))
    texts = [
        "=> " + " - ".join(f"{n}.1d0 * a(i,j)" for n in range(300)),
        "=> " + "0.5d0 + b(i,j) / 5 * (" * 200 + "1" + ")" * 200,
        "=> " + "f(" * 40 + "a(i,j)" + ")" * 40 + "\n---\n---\n"
        "real(8) function f(x)\nreal(8) :: x\nf = x / 2 + 1\nend function",
        f"select case (i * 4)\n{cases}end select\n#> k",
        "real(8) :: v(8000)\nv = a(i,j)\nv(i) = 1\n=> sum(v)",
        nested(problems.NESTING_DEPTH),
        chain(problems.CALL_DEPTH, *SCALAR),
        chain(problems.CALL_DEPTH, *FIELD),
    ]
    for outcome in direct.compare(tmp_path, texts):
        outcome.check()


@pytest.mark.parametrize("kind", [SCALAR, LOCAL])
def test_each_function_is_emitted_once(kind):
    kernel = direct.read(chain(40, *kind, calls=2))
    assert kernel.problems == ()
    assert [item.name.split("_")[0] for item in kernel.functions] == [
        f"f{n}" for n in range(40, 0, -1)
    ]


def test_code_grows_in_proportion_to_the_source():
    part = "v = cshift(v, 1) + a(i,j)\nif (v(1) > 0) v(2) = v(3)**5\n"
    small, large = (direct.read("real(8) :: v(4)\n" + part * n) for n in (20, 200))
    assert large.problems == ()
    assert len(list(walk(large.body))) == 10 * len(list(walk(small.body)))


@pytest.mark.parametrize("text", [" + a(i,j)" * 20_000, "(" * 5000 + "1" + ")" * 5000])
def test_expression_depth(text):
    assert f"limit of {parsing.EXPRESSION_DEPTH} operations deep" in cause(f"=> {text}")


def test_a_long_list_is_not_a_deep_expression():
    numbers = ", ".join(["-1.5e-3"] * 1500)
    kernel = direct.read(f"real, parameter :: t(1500) = [{numbers}]\n=> t(i)")
    assert [len(table.values) for table in kernel.constants] == [1500]


def test_nesting_depth():
    assert f"{problems.NESTING_DEPTH} deep" in cause(nested(problems.NESTING_DEPTH + 1))


@pytest.mark.parametrize("kind", [SCALAR, FIELD])
def test_call_depth(kind):
    assert f"{problems.CALL_DEPTH} deep" in cause(chain(problems.CALL_DEPTH + 1, *kind))


def test_inlined_size():
    assert f"{problems.INLINED_STATEMENTS} statements" in cause(chain(40, *FIELD, calls=2))


def test_local_array_size():
    found = cause("real(8) :: big(100000, 100000)\nbig = 1")
    assert "'big'" in found
    assert str(problems.WORK_BYTES) in found


def test_large_arrays_leave_private_memory():
    kernel = direct.read("real(8) :: big(5000), v(4000), small(20)\nv = 1\nbig = 1\nsmall = 1")
    assert kernel.problems == ()
    assert [array.length.value for array in kernel.work] == [9000]
    assert [item.length for item in kernel.locals if item.length] == [20]


def test_private_memory_that_functions_need():
    names = [f"v{number}" for number in range(20)]
    lines = [f"real(8), dimension(500) :: {', '.join(names)}", *(f"call set({x})" for x in names)]
    text = "\n".join(
        [*lines, "---\n---\nsubroutine set(x)\nreal(8) :: x(:)\nx = 1\nend subroutine"]
    )
    assert str(problems.PRIVATE_BYTES) in cause(text)


def test_constant_array_size():
    assert str(problems.CONSTANT_ELEMENTS) in cause("=> sum([(k, k = 1, 2000000000)])")


def test_the_kernels_of_a_file_share_constant_memory():
    reader = KernelReader(Program(Sources()))

    def read(name, size):
        text = f"real(8), parameter :: {name}_lut({size}) = 1\n=> {name}_lut(i)"
        return reader.read(SourceFile(Path(name), direct.module(name, text)), f"{name}_mod", name)

    assert read("first", 5000).problems == ()
    (problem,) = read("second", 4000).problems
    assert "'second_lut'" in problem.cause
    assert str(problems.CONSTANT_BYTES) in problem.cause
    assert read("third", 3000).problems == ()
