"""Checks each thing that we rely on in PSyclone and that it does not promise.

When a new PSyclone breaks one, the failure says what it was and which of our files to mend.
"""

import copy
import re
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import harness
import pytest
from fparser import api as fparser1
from psyclone import generator
from psyclone.configuration import Config
from psyclone.domain.common.transformations import KernelModuleInlineTrans
from psyclone.domain.gocean.transformations import GOMoveIterationBoundariesInsideKernelTrans
from psyclone.errors import GenerationError
from psyclone.gocean1p0 import GOKernelType1p0
from psyclone.parse import ModuleManager
from psyclone.psyGen import PSyFactory
from psyclone.psyir.frontend.fortran import FortranReader
from psyclone.psyir.nodes import Container, Loop
from psyclone.transformations import KernelImportsToArguments
from sketches import GROW, configuration, kernel, program, psy_of

from psyclone_opencl import psyclone_api
from psyclone_opencl.psyclone_api.algorithm import source_path
from psyclone_opencl.psyclone_api.configuration import load_config
from psyclone_opencl.psyclone_api.verbatim import Verbatim

HOME = Path(psyclone_api.__file__).parent
PULL = kernel("pull", "w:x g:dx_t", "x(i,j) = rate * dx_t(i,j)", uses="use rates_mod, only: rate")
RATES = "module rates_mod\nuse kind_params_mod\nreal(8) :: rate\nend module rates_mod\n"
BODY = "call invoke(grow(a, gain), grow(b, 0.5))\ncall invoke(pull(c), name='Second')"
FILES = {**program([GROW, PULL], BODY), "rates_mod.f90": RATES}


@contextmanager
def relied_on(where, what):
    assert (HOME.parent / where).is_file()
    try:
        yield
    except Exception as error:
        message = f"With PSyclone {version('psyclone')}, it is no longer true that {what}."
        raise AssertionError(f"{message} Mend psyclone_opencl/{where}.") from error


@pytest.fixture(autouse=True)
def _own_search_path(monkeypatch):
    monkeypatch.setattr(ModuleManager, "_instance", None)


@pytest.fixture
def psy(tmp_path):
    return psy_of(tmp_path, FILES)


def first_call(psy, number=0):
    return psy.invokes.invoke_list[number].schedule.coded_kernels()[0]


def run_script(folder, text):
    harness.write(folder, {**FILES, "script.py": text})
    load_config(None)
    return generator.generate(
        str(folder / "main.f90"),
        api="gocean",
        kernel_paths=[str(folder)],
        script_name=str(folder / "script.py"),
        distributed_memory=False,
    )


def test_every_private_attribute_that_we_use_is_checked_here():
    private = re.compile(r"(?<!self)\.(_[a-z]\w*)|self\.(_ast)\b")
    used = {"".join(x) for path in HOME.glob("*.py") for x in private.findall(path.read_text())}
    checked = {"".join(x) for x in private.findall(Path(__file__).read_text())}
    assert "_schedules" in used
    assert used - checked == set()


def test_the_configuration(tmp_path):
    path = configuration(tmp_path, "fuse = no")
    config = Config.get(do_not_load_file=True)
    config.load(str(path))
    with relied_on("psyclone_api/configuration.py", "Config._config is the file's ConfigParser"):
        assert config._config.get("opencl", "fuse") == "no"
    with relied_on("psyclone_api/configuration.py", "Config._config_file is Config.filename"):
        assert config._config_file == config.filename == str(path)
    load_config(None)


def test_the_module_managers_search_path(tmp_path):
    ModuleManager.get().add_search_path([str(tmp_path)])
    with relied_on("psyclone_api/search.py", "ModuleManager._original_search_paths lists folders"):
        assert tmp_path in map(Path, ModuleManager.get()._original_search_paths)


def test_the_generators_frame(tmp_path):
    script = f"""
from pathlib import Path
from psyclone_opencl.psyclone_api.search import generator_run

def trans_alg(psyir):
    assert generator_run().algorithm is psyir
    psyir.name = "seen_by_trans_alg"

def trans(psyir):
    run = generator_run()
    assert run.algorithm.name == "seen_by_trans_alg"
    assert run.path == Path({str(tmp_path)!r}, "main.f90")
    assert run.kernel_paths == (run.path.parent,)
"""
    what = (
        "psyclone.generator.generate calls trans_alg and then trans, with the local variables "
        "filename, kernel_paths and psyir, the algorithm's tree"
    )
    with relied_on("psyclone_api/search.py", what):
        run_script(tmp_path, script)


def test_an_algorithm_may_be_replaced_by_text(tmp_path):
    script = """
from psyclone_opencl.psyclone_api.algorithm import replace_by_text
def trans_alg(psyir): replace_by_text(psyir, "any text")
def trans(psyir): pass
"""
    what = "a CodeBlock prints its get_fortran_lines, and the PSy layer ignores trans_alg's changes"
    with relied_on("psyclone_api/algorithm.py", what):
        algorithm, psy = run_script(tmp_path, script)
        assert algorithm.strip().endswith("any text")
        assert "subroutine invoke_second" in str(psy)


@pytest.mark.parametrize("error", ["GenerationError", "RuntimeError"])
def test_errors_that_are_printed_without_a_traceback(tmp_path, capsys, error):
    script = f"from psyclone.errors import *\ndef trans(psyir): raise {error}('our words')"
    harness.write(tmp_path, {**FILES, "script.py": script})
    words = ["-api", "gocean", "-nodm", "-s", tmp_path / "script.py", tmp_path / "main.f90"]
    where = (
        "psyclone_api/errors.py" if error == GenerationError.__name__ else "transformations/base.py"
    )
    with relied_on(where, f"the command prints a {error} plainly and exits with status 1"):
        with pytest.raises(SystemExit, match="1"):
            generator.main(list(map(str, words)))
        printed = capsys.readouterr().err
        assert "our words" in printed
        assert "Traceback" not in printed


def test_an_algorithms_tree_knows_its_file(tmp_path):
    harness.write(tmp_path, FILES)
    tree = FortranReader().psyir_from_file(str(tmp_path / "main.f90"))
    with relied_on("psyclone_api/algorithm.py", "a node's ast.item.reader.id is its file's path"):
        assert source_path(tree) == tmp_path / "main.f90"


def test_the_names_and_arguments_of_the_psy_layer(psy):
    what = "the PSy layer is named after the algorithm, and takes each variable once and no literal"
    with relied_on("host/psy_calls.py", what):
        assert psy.name == "psy_sketch"
        assert "subroutine invoke_0(a, gain, b)" in str(psy.gen)
        assert "subroutine invoke_second(c)" in str(psy.gen)


def test_the_tags_of_a_schedule(psy):
    schedule = psy.invokes.invoke_list[0].schedule
    tags = schedule.symbol_table.tags_dict
    with relied_on("psyclone_api/schedule.py", "loop variables are tagged (non)contiguous_kidx"):
        outer, inner = schedule.children[0].walk(Loop)
        assert outer.variable.name == tags["noncontiguous_kidx"].name
        assert inner.variable.name == tags["contiguous_kidx"].name
    with relied_on("psyclone_api/schedule.py", "a dummy argument is tagged AlgArgs_<its text>"):
        assert tags["AlgArgs_a"] is schedule.symbol_table.argument_list[0]
    with relied_on("psyclone_api/schedule.py", "the default OpenCL options are queue 1, size 64"):
        assert first_call(psy).opencl_options == {"local_size": 64, "queue_number": 1}
    with relied_on("psyclone_api/psy_layer.py", "symbols_dict and tags_dict are not copies"):
        del schedule.symbol_table.symbols_dict["i"], tags["contiguous_kidx"]
        assert "i" not in schedule.symbol_table
        assert "contiguous_kidx" not in schedule.symbol_table.tags_dict


def test_the_source_of_a_kernel_call(psy, tmp_path):
    call, where = first_call(psy), "psyclone_api/kernels.py"
    with relied_on(where, "GOKern._module_code.reader.id is the kernel's file"):
        assert Path(call._module_code.reader.id) == tmp_path / "kernels_mod.f90"
    with relied_on(where, "GOKern._schedules is empty until get_callees fills it"):
        assert not call._schedules
        assert call.get_callees()[0] is call._schedules[0]
    KernelModuleInlineTrans().apply(call)
    with relied_on(where, "GOKern._name is the procedure's own name, even after inlining"):
        assert call._name == "grow_code"
    with relied_on(where, "a GOKern without _schedules and routine reads its file again"):
        fresh = copy.copy(call)
        fresh._schedules = fresh.routine = None
        assert fresh.get_callees()[0].ancestor(Container).name == "kernels_mod"


def test_the_tags_that_transformations_leave(psy, tmp_path):
    ModuleManager.get().add_search_path([str(tmp_path)])
    Config.get().include_paths = [str(tmp_path)]
    call, where = first_call(psy, 1), "psyclone_api/schedule.py"
    KernelModuleInlineTrans().apply(call)
    KernelImportsToArguments().apply(call)
    GOMoveIterationBoundariesInsideKernelTrans().apply(call)
    Config.get().include_paths = []
    with relied_on(where, "KernelImportsToArguments tags its import AlgArgs_<name>"):
        assert psy.invokes.invoke_list[1].schedule.symbol_table.tags_dict["AlgArgs_rate"].is_import
    with relied_on(where, "the bounds moved into a kernel are tagged xstart_arg and so on"):
        table = call._schedules[0].symbol_table
        tags = ("xstart_arg", "xstop_arg", "ystart_arg", "ystop_arg")
        assert [table.tags_dict[tag] for tag in tags] == table.argument_list[-4:]


def test_a_psy_module_is_printed_from_what_lowering_a_copy_returns(psy):
    class Replaced(Container):
        def lower_to_language_level(self):
            return Verbatim([self.note])

    what = "PSy.gen copies its Container, attributes and all, and prints what lowering returns"
    with relied_on("psyclone_api/psy_layer.py", what):
        psy.container.__class__, psy.container.note = Replaced, "our support code"
        assert "our support code" in str(psy.gen)


def test_a_kernel_type_keeps_its_source_in_one_attribute(tmp_path):
    harness.write(tmp_path, FILES)
    load_config(None)
    _, info = generator.parse(str(tmp_path / "main.f90"), api="gocean")
    tree = fparser1.parse(FILES["kernels_mod.f90"], isfree=True, isstrict=False)
    asked = []

    class Text:
        def tofortran(self):
            asked.append(True)
            return FILES["kernels_mod.f90"]

    what = "a kernel type's _ast is its fparser1 tree, of which only tofortran() is used later"
    with relied_on("psyclone_api/metadata.py", what):
        assert GOKernelType1p0(tree, "grow")._ast is tree
        info.calls[0].kcalls[0].ktype._ast = Text()
        psy = PSyFactory("gocean", distributed_memory=False).create(info)
        assert first_call(psy).get_callees()[0].name == "grow_code"
        assert asked


def test_the_first_of_two_procedures_of_one_name_is_called_for_both(tmp_path):
    files = program([GROW], "call invoke(grow(a, gain), swell(b, gain))", head="use other_mod")
    files["main.f90"] = files["main.f90"].replace("use other_mod", "use other_mod, only: swell")
    other = re.sub(r"\bgrow\b", "swell", files["kernels_mod.f90"])
    psy = psy_of(tmp_path, {**files, "other_mod.f90": other.replace("kernels_mod", "other_mod")})
    second = psy.invokes.invoke_list[0].schedule.coded_kernels()[1]
    with relied_on("psyclone_api/kernels.py", "two procedures of one name share one symbol"):
        assert second.module_name == "other_mod"
        assert second.routine.symbol.interface.container_symbol.name == "kernels_mod"
