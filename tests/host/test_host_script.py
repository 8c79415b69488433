"""The `psyclone -s` script: its options, its errors, and the invokes that PSyclone would skip."""

import sys
from pathlib import Path

import harness
import pytest
from host_routes import SCRIPT, SEARCH, run_psyclone
from psyclone.errors import GenerationError

MAIN = """\
program main
  use field_mod
  use smooth_mod, only: smooth, assign
  type(r2d_field) :: a, b
  call invoke(assign(a, b))
  {}
end
"""
IN_BLOCK = "block\n call invoke(smooth(b, a, 0.5), name='second')\n end block"


def layers(folder, statement, **choices):
    harness.write(folder, {"main.F90": MAIN.format(statement)})
    return run_psyclone(folder, folder / "main.F90", SEARCH, **choices)


def test_an_invoke_in_a_code_block_is_replaced(tmp_path):
    algorithm, psy = layers(tmp_path, IN_BLOCK)
    assert "call invoke_second(b, a)" in algorithm
    assert "subroutine invoke_second(b, a)" in psy
    assert len(list(tmp_path.glob("opencl_kernels_*.cl"))) == 1


def test_without_trans_alg_it_is_an_error(tmp_path):
    declarations = "use smooth_mod, only: smooth\ntype(r2d_field) :: a, b"
    second = f"end\nsubroutine other(a, b)\n{declarations}\n{IN_BLOCK}"
    with pytest.raises(GenerationError, match=r"main.F90:11: error(.|\n)*import trans_alg"):
        layers(tmp_path, second, script="from psyclone_opencl.script import trans")


def test_preprocessor_branches_are_left_to_the_compiler(tmp_path):
    algorithm, _ = layers(tmp_path, "\n#ifdef DEBUG\nprint *, a%data\n#endif")
    assert "#ifdef DEBUG\ncall ocl_host_read(a)\nprint *, a%data\n#endif" in algorithm


def test_options_come_from_script_kwargs(tmp_path):
    algorithm, _ = layers(tmp_path, "print *, a%data", options="sync: 'device'")
    assert "ocl_host" not in algorithm
    with pytest.raises(GenerationError, match="did you mean 'sync'"):
        layers(tmp_path, "", options="synk: 'device'")


def test_earlier_transformations_of_the_algorithm_are_kept(tmp_path):
    script = """
from psyclone.psyir.nodes import Assignment
from psyclone_opencl import script
from psyclone_opencl.script import trans

def trans_alg(psyir):
    psyir.walk(Assignment)[0].detach()
    script.trans_alg(psyir)
"""
    algorithm, _ = layers(tmp_path, "b%data = 7\na%data = 8", script=script)
    assert "= 7" not in algorithm
    assert "call ocl_host_overwrite(a)\n  a%data = 8" in algorithm


def test_a_refusal_ends_psyclone_without_a_traceback(tmp_path):
    harness.write(tmp_path, {"script.py": SCRIPT})
    psyclone, case = Path(sys.executable).with_name("psyclone"), harness.CASES / "refuse_file_io"
    words = [psyclone, "-api", "gocean", "-nodm", "-s", "./script.py", case / "alg.f90"]
    done = harness.execute(words, tmp_path, check=False)
    assert done.returncode == 1
    assert ".f90:" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("*.cl"))
