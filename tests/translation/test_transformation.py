"""GOOpenCLTrans as a user's script or program meets it."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import pytest
from psyclone.psyGen import InvokeSchedule, Transformation
from psyclone.psyir.nodes import Loop
from psyclone.psyir.symbols import RoutineSymbol
from psyclone.psyir.transformations import LoopFuseTrans, ProfileTrans, TransformationError
from sketches import (
    COPY,
    GROW,
    SMOOTH,
    by_psyclone,
    configuration,
    fortran_output,
    kernel,
    program,
    psy_of,
)

from psyclone_opencl import GOOpenCLTrans
from psyclone_opencl.driver.kernel_files import write_numbered
from psyclone_opencl.options import SPECS, Options
from psyclone_opencl.psyclone_api.configuration import load_config, resolve_options

EG3 = Path(sys.prefix, "share/psyclone/examples/gocean/eg3")
TWO_INVOKES = program(
    [GROW, SMOOTH], "call invoke(grow(a, gain), smooth(b, a))\ncall invoke(grow(b, gain))"
)


def schedules(psy):
    return [invoke.schedule for invoke in psy.invokes.invoke_list]


def kernel_files(folder):
    return sorted(path.name for path in (folder / "out").iterdir())


def test_it_is_a_transformation_that_knows_its_options():
    assert isinstance(GOOpenCLTrans(), Transformation)
    assert GOOpenCLTrans().name == "GOOpenCLTrans"
    assert set(GOOpenCLTrans.get_valid_options()) == set(SPECS)


def test_other_nodes_and_apis_are_refused(tmp_path):
    first, _ = schedules(psy_of(tmp_path, TWO_INVOKES))
    with pytest.raises(TransformationError, match="must be an InvokeSchedule"):
        GOOpenCLTrans().validate(first.walk(Loop)[0])
    with pytest.raises(TransformationError, match="only the GOcean API"):
        GOOpenCLTrans().validate(InvokeSchedule(RoutineSymbol("other"), None, None))


@pytest.mark.parametrize(
    ("options", "keywords", "message"),
    [
        ({"end_barier": True}, {}, "did you mean 'end_barrier'"),
        (None, {"out_of_order": 1}, "should be a boolean"),
        (None, {"fp_mode": "quick"}, "one of contract, fast, strict"),
        ({"fuse": True}, {"fuse": False}, "conflicting"),
        (["fuse"], {}, "must be a dictionary"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, keywords, message):
    first, _ = schedules(psy_of(tmp_path, TWO_INVOKES))
    with pytest.raises(TransformationError, match=message):
        GOOpenCLTrans().apply(first, options, **keywords)
    assert kernel_files(tmp_path) == []


def test_options_of_the_whole_module_must_agree(tmp_path):
    psy = psy_of(tmp_path, TWO_INVOKES)
    first, second = schedules(psy)
    GOOpenCLTrans().apply(first, {"enable_profiling": True, "end_barrier": False})
    with pytest.raises(TransformationError, match="'enable_profiling' conflicts"):
        GOOpenCLTrans().validate(second, enable_profiling=False)
    GOOpenCLTrans().apply(second)
    assert "ocl_end_invoke('invoke_0', barrier=.false.)" in psy.gen
    assert "ocl_end_invoke('invoke_1_grow', barrier=.true.)" in psy.gen
    with pytest.raises(TransformationError, match="cannot translate 'invoke_0'"):
        GOOpenCLTrans().apply(first)


def test_a_refusal_lists_every_problem_and_changes_nothing(tmp_path):
    stray = kernel("stray", "w:x", "x(i+1,j) = 1")
    chatty = kernel("chatty", "w:x", "print *, x(i,j)")
    psy = psy_of(tmp_path, program([stray, chatty], "call invoke(stray(a), chatty(b))"))
    before = psy.gen
    with pytest.raises(TransformationError) as refusal:
        GOOpenCLTrans().apply(schedules(psy)[0])
    assert str(refusal.value).count("kernels_mod.f90:") == 2
    assert "x(i+1,j) = 1" in str(refusal.value)
    assert (psy.gen, kernel_files(tmp_path)) == (before, [])


def test_schedules_that_would_change_meaning_are_refused(tmp_path):
    first, second = schedules(psy_of(tmp_path, TWO_INVOKES))
    LoopFuseTrans().apply(*first.children, options={"force": True})
    with pytest.raises(TransformationError, match="fused loops"):
        GOOpenCLTrans().validate(first)
    second.kernels()[0].set_opencl_options({"queue_number": 0})
    with pytest.raises(TransformationError, match="queue_number 0"):
        GOOpenCLTrans().validate(second)
    ProfileTrans().apply(second.children)
    with pytest.raises(TransformationError, match="ProfileNode"):
        GOOpenCLTrans().validate(second)


def test_one_file_holds_all_invokes_and_is_reused(tmp_path):
    texts = []
    harness.write(tmp_path, {"out/opencl_kernels_0.cl": "another's"})
    for _ in range(2):
        psy = psy_of(tmp_path, TWO_INVOKES)
        for schedule in schedules(psy):
            GOOpenCLTrans().apply(schedule)
        texts.append(psy.gen)
        assert kernel_files(tmp_path) == ["opencl_kernels_0.cl", "opencl_kernels_1.cl"]
    assert texts[0] == texts[1]
    assert (tmp_path / "out/opencl_kernels_0.cl").read_text() == "another's"
    source = (tmp_path / "out/opencl_kernels_1.cl").read_text()
    assert "invoke_0_launch_kernel" in source
    assert "invoke_1_grow_launch_kernel" in source


def test_sixteen_generations_share_a_folder(tmp_path):
    texts = [f"kernel {number % 8}\n" * 20000 for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda text: write_numbered(tmp_path, text, None), texts))
    assert {path.name for path in tmp_path.iterdir()} == {
        f"opencl_kernels_{n}.cl" for n in range(8)
    }
    assert {path.read_text() for path in tmp_path.iterdir()} == set(texts)


def test_a_missing_output_folder_changes_nothing(tmp_path):
    psy = psy_of(tmp_path, TWO_INVOKES)
    before = psy.gen
    (tmp_path / "out").rmdir()
    with pytest.raises(TransformationError, match=r"cannot write .*opencl_kernels_0.cl"):
        GOOpenCLTrans().apply(schedules(psy)[0])
    assert psy.gen == before


def test_given_options_win_over_the_configuration(tmp_path):
    load_config(configuration(tmp_path, "fuse = no\nfp_mode = strict  # for checks"))
    assert resolve_options({"fuse": True}) == Options(fp_mode="strict")
    assert resolve_options({}, fp_mode="fast") == Options(fuse=False, fp_mode="strict")


@pytest.mark.parametrize("page", ["config/psyclone.cfg", "docs/options.md"])
def test_every_option_is_documented(page):
    text = (harness.ROOT / page).read_text()
    assert [name for name in SPECS if f"# {name} =" not in text and f"`{name}`" not in text] == []


@pytest.mark.parametrize("own_script", [False, True])
def test_psyclones_own_example_runs(tmp_path, own_script, sweeping):
    script = "from psyclone_opencl.script import trans, trans_alg\n"
    if own_script:
        script = (EG3 / "ocl_trans.py").read_text().replace("GOOpenCLTrans, GOMove", "GOMove")
        script = script.replace("def trans", "from psyclone_opencl import GOOpenCLTrans\ndef trans")
    built = by_psyclone(tmp_path, EG3 / "alg.f90", script, EG3.glob("*_mod.f90"), "-nodm")
    done = built.run(PSYCLONE_OPENCL_PROFILE="1")
    assert "Simulation end" in done.stdout
    # Nothing asks for the results of the last step, so a launch that can wait is never run.
    counts = [int(count) for count in re.findall(r"launch \S+ count (\d+)", done.stderr)]
    assert counts == ([100] * 4 if own_script else [99])
    assert ("shape 4x1" in done.stderr) == own_script


RECIPE = """
from psyclone.domain.common.transformations import KernelModuleInlineTrans
from psyclone.domain.gocean.transformations import (
    GOConstLoopBoundsTrans, GOMoveIterationBoundariesInsideKernelTrans)
from psyclone.psyGen import InvokeSchedule
from psyclone.psyir.nodes import Literal
from psyclone.psyir.transformations import FoldConditionalReturnExpressionsTrans
from psyclone.transformations import KernelImportsToArguments
from psyclone_opencl import GOOpenCLTrans

def trans(psyir):
    *on_device, on_host, constant = psyir.walk(InvokeSchedule)
    for number, kern in enumerate(k for s in on_device for k in s.kernels()):
        KernelModuleInlineTrans().apply(kern)
        KernelImportsToArguments().apply(kern)
        GOMoveIterationBoundariesInsideKernelTrans().apply(kern)
        FoldConditionalReturnExpressionsTrans().apply(kern.get_callees()[0])
        for literal in kern.get_callees()[0].walk(Literal):
            if literal.value == "0.125":
                literal.replace_with(Literal("0.5", literal.datatype))
        kern.set_opencl_options({"queue_number": number % 3 + 1})
    GOConstLoopBoundsTrans().apply(constant)
    for schedule in (*on_device, constant):
        GOOpenCLTrans().apply(schedule, {"out_of_order": True, "end_barrier": False})
"""


def test_upstreams_recipe_gives_the_right_program(tmp_path):
    """One kernel with two sets of bounds, GO_EVERY, imports, a changed body, a Fortran invoke."""

    def files(number):
        pull = f"x(i,j) = x(i,j) + rate * {number}_go_wp"
        halve = kernel("halve", "w:x", "x(i,j) = 0.5_go_wp * x(i,j)")
        kernels = [kernel("pull", "w:x", pull, uses="use rates_mod, only: rate"), COPY, SMOOTH]
        body = """do step = 1, 3
        rate = 0.1_go_wp * step
        call invoke(pull(a), pull(u), copy(b, a), smooth(c, b))
        call invoke(pull(c), smooth(a, c))
        call invoke(grow(c, gain))
        call invoke(halve(c))
        end do"""
        rates = "module rates_mod\nuse kind_params_mod\nreal(go_wp) :: rate\nend module rates_mod\n"
        made = program([*kernels, GROW, halve], body, "a b c u", head="use rates_mod, only: rate")
        return {**made, "rates_mod.f90": rates}

    harness.write(tmp_path, files("0.125"))
    others = [*tmp_path.glob("*_mod.f90"), *harness.SUPPORT.glob("*.f90")]
    built = by_psyclone(tmp_path, "main.f90", RECIPE, others, "-I", ".", "-d", ".")
    expected = fortran_output(tmp_path, files("0.5"))
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(built.run(**memory).stdout, expected)
    assert "_inlined_" not in (tmp_path / "out/psy.f90").read_text()


def test_edited_grid_properties_are_followed(tmp_path):
    config = configuration(tmp_path)
    config.write_text(config.read_text().replace("%%grid%%dx_t:", "%%grid%%xt:"))
    take = kernel("take", "w:x g:dx_t", "x(i,j) = dx_t(i,j)")
    files = program([take], "call invoke(take(a))", "a")
    expected = harness.build(tmp_path / "f", files, backend="fortran", config=config).run().stdout
    harness.assert_same_results(
        harness.build(tmp_path, files, config=config).run().stdout, expected
    )
    assert harness.results(expected)[0][1][0] == 500 * 23 * sum(range(1, 38))


def test_custom_iteration_spaces_and_idle_arguments(tmp_path):
    space = "iteration-spaces = go_offset_sw:go_ct:north:{stop}:{stop}+1:{start}-1:{stop}-3"
    config = configuration(tmp_path, DEBUG_MODE=f"false\n{space}")
    edge = kernel("edge", "w:x s:unused g:dx_t", "x(i,j) = 2 * x(i,j) + i", "north")
    body = "call invoke(smooth(b, a), edge(b, gain), grow(b, gain), edge(c, gain))"
    files = program([edge, GROW, SMOOTH], body)
    declared = "implicit none\ninteger, parameter :: north = 9"
    files["kernels_mod.f90"] = files["kernels_mod.f90"].replace("implicit none", declared)
    expected = harness.build(tmp_path / "f", files, backend="fortran", config=config).run().stdout
    done = harness.build(tmp_path, files, config=config).run(**harness.SEPARATE)
    harness.assert_same_results(done.stdout, expected)
