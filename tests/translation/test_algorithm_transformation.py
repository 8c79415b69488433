"""GOOpenCLAlgTrans, and how the PSy layer that follows it is made to fit."""

import harness
import pytest
from psyclone.domain.common.transformations import AlgTrans
from psyclone.parse import ModuleManager
from psyclone.psyGen import Transformation
from psyclone.psyir.backend.fortran import FortranWriter
from psyclone.psyir.frontend.fortran import FortranReader
from psyclone.psyir.nodes import Assignment
from psyclone.psyir.transformations import TransformationError
from sketches import GROW, SMOOTH, by_psyclone, fortran_output, profile, program, psy_of

from psyclone_opencl import GOOpenCLAlgTrans, GOOpenCLTrans, script
from psyclone_opencl.options import SPECS
from psyclone_opencl.psyclone_api import handover

STEPS = 12
#: The host reads and writes fields between invokes, but in two of the steps only.
FILES = program(
    [GROW, SMOOTH],
    f"""do step = 1, {STEPS}
    call invoke(grow(a, gain), smooth(b, a))
    if (mod(step, 6) == 3) then
    a%data = a%data + b%data
    end if
    call invoke(grow(c, gain))
    end do""",
)
QUICK = {"specialise": False, "compact": False, "tune": False}
EVERY_INVOKE = "transfers at every invoke"
SCRIPT = f"""
from psyclone.psyGen import InvokeSchedule
from psyclone_opencl import GOOpenCLAlgTrans, GOOpenCLTrans

def trans_alg(psyir):
    GOOpenCLAlgTrans().apply(psyir, {QUICK})

def trans(psyir):
    for schedule in psyir.walk(InvokeSchedule):
        GOOpenCLTrans().apply(schedule)
"""


@pytest.fixture(autouse=True)
def _no_earlier_algorithms(monkeypatch):
    monkeypatch.setattr(handover, "_waiting", [])
    monkeypatch.setattr(handover, "_unmatched", {})
    monkeypatch.setattr(ModuleManager, "_instance", None)  # It keeps its search path for ever.


def layers(folder):
    """The trees of both layers, with all the program's modules beside its main program."""
    support = {path.name: path.read_text() for path in harness.SUPPORT.glob("*.f90")}
    psy = psy_of(folder, {**FILES, **support})
    return FortranReader().psyir_from_file(str(folder / "main.f90")), psy


def translated(psy, **options):
    for invoke in psy.invokes.invoke_list:
        GOOpenCLTrans().apply(invoke.schedule, **options)
    return str(psy.gen)


def test_it_is_a_transformation_that_knows_its_options():
    assert isinstance(GOOpenCLAlgTrans(), Transformation)
    assert GOOpenCLAlgTrans().name == "GOOpenCLAlgTrans"
    assert set(GOOpenCLAlgTrans.get_valid_options()) == set(SPECS)
    assert GOOpenCLAlgTrans.get_valid_options()["sync"].default == "auto"


def test_python_and_a_users_script_give_fortrans_answer_with_few_transfers(tmp_path):
    folder = tmp_path / "src"
    algorithm, psy = layers(folder)
    GOOpenCLAlgTrans().apply(algorithm, **QUICK)
    texts = {"alg.f90": FortranWriter()(algorithm), "psy.f90": translated(psy)}
    modules = sorted(folder.glob("*_mod.f90"))
    texts |= {path.name: path.read_text() for path in modules}
    from_python = harness.link(tmp_path / "python", texts)
    from_script = by_psyclone(tmp_path / "script", folder / "main.f90", SCRIPT, modules, "-nodm")
    expected = fortran_output(tmp_path, FILES)
    for built in (from_python, from_script):
        done = built.run(PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
        harness.assert_same_results(done.stdout, expected)
        assert 0 < int(profile(done, "from-device")[0][1]) < STEPS


def test_the_scripts_functions_give_the_same_from_python(tmp_path):
    algorithm, psy = layers(tmp_path)
    GOOpenCLAlgTrans().apply(algorithm)
    expected = FortranWriter()(algorithm), translated(psy)
    algorithm, psy = layers(tmp_path)
    AlgTrans().apply(algorithm)
    script.trans_alg(algorithm)
    script.trans(psy.container.root)
    assert (FortranWriter()(algorithm), str(psy.gen)) == expected


def test_validate_changes_nothing(tmp_path, capsys):
    algorithm, psy = layers(tmp_path)
    before = algorithm.debug_string()
    GOOpenCLAlgTrans().validate(algorithm)
    assert (algorithm.debug_string(), capsys.readouterr().err) == (before, "")
    assert "managed=.false." in translated(psy)


def test_the_psy_layer_inherits_options_and_may_override_them(tmp_path):
    algorithm, psy = layers(tmp_path)
    GOOpenCLAlgTrans().apply(algorithm, fp_mode="fast", tune=False)
    first, second = (invoke.schedule for invoke in psy.invokes.invoke_list)
    GOOpenCLTrans().apply(first, tune=True)
    GOOpenCLTrans().apply(second)
    for setting in ("managed=.true.", "fast_math=.true.", "tune=.true."):
        assert setting in str(psy.gen)


def test_earlier_transformations_are_kept(tmp_path):
    algorithm, _ = layers(tmp_path)
    next(x for x in algorithm.walk(Assignment) if "b%data" in x.debug_string()).detach()
    GOOpenCLAlgTrans().apply(algorithm)
    text = FortranWriter()(algorithm)
    assert "call invoke_1_grow(c, gain)" in text
    assert "b%data" not in text


def test_a_psy_layer_that_cannot_be_paired_transfers_at_every_invoke(tmp_path, capsys):
    algorithm, psy = layers(tmp_path / "one")
    GOOpenCLAlgTrans().apply(algorithm)
    paired = translated(psy)
    assert capsys.readouterr().err == ""
    second = translated(layers(tmp_path / "one")[1])
    assert EVERY_INVOKE in capsys.readouterr().err
    for name in ("two", "three"):
        algorithm, psy = layers(tmp_path / name)
        GOOpenCLAlgTrans().apply(algorithm)
    ambiguous = translated(psy)
    assert EVERY_INVOKE in capsys.readouterr().err
    always = translated(layers(tmp_path / "one")[1], sync="always")
    assert second == ambiguous == always != paired


def test_the_wrong_order_is_warned_of(tmp_path, capsys):
    algorithm, psy = layers(tmp_path)
    translated(psy)
    GOOpenCLAlgTrans().apply(algorithm)
    assert "'psy_sketch' was translated before its algorithm" in capsys.readouterr().err


def test_what_is_not_an_algorithm_file_is_refused(tmp_path):
    algorithm, psy = layers(tmp_path)
    reader, transformation = FortranReader(), GOOpenCLAlgTrans()
    for node, message in (
        (algorithm.children[0], "must be the FileContainer"),
        (psy.container.root, "PSy layer|must be the FileContainer"),
        (reader.psyir_from_source(FILES["main.f90"]), "psyir_from_file"),
        (reader.psyir_from_file(str(tmp_path / "kernels_mod.f90")), "no `call invoke`"),
    ):
        with pytest.raises(TransformationError, match=message):
            transformation.validate(node)
    with pytest.raises(TransformationError, match="did you mean 'sync'"):
        transformation.apply(algorithm, synk="auto")
    transformation.apply(algorithm)
    with pytest.raises(TransformationError, match="only once"):
        transformation.apply(algorithm)
