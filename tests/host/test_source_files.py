"""Files as people save them give the same code as clean ones, or a message with the cause."""

import re
from pathlib import Path

import harness
import pytest
from host_routes import PROGRAMS, generated
from hypothesis import given, settings
from hypothesis import strategies as st
from psyclone.configuration import Config

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.errors import OptionError, Refusal
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.configuration import load_config
from psyclone_opencl.source.layout import standard_form
from psyclone_opencl.source.sources import Sources
from psyclone_opencl.source.statements import split

KERNEL = (harness.KERNELS / "smooth_mod.f90").read_text()
MAIN = """\
program main
  use field_mod
  use smooth_mod, only: smooth, assign
  type(r2d_field) :: a, b
  call invoke(smooth(b, a, 0.5), assign(a, b))
end program main
"""


def code(generation):
    texts = (text for _, text in sorted(generation.files.items()))
    return [s.text.lower().replace(" ", "") for text in texts for s in split(text)]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    files = {"main.f90": MAIN, "smooth_mod.f90": KERNEL}
    return code(generated(tmp_path_factory.mktemp("clean"), files, search=()))


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.replace("\n", " ! é's\n").encode("latin-1"),
    "utf-8": lambda text: text.replace("\n", " ! ∂η/∂t \u2028 x\n").encode(),
    "tabs": lambda text: text.replace(" ", "\t"),
    "upper case": str.upper,
    "long lines": lambda text: re.sub(r"&\n", " " * 150, text).replace(", ", "," + " " * 60),
    "continued": lambda text: re.sub(r"(use|call|module) ", "\\1 &\n\n! so\n & ", text),
    "one line": lambda text: text.replace("&\n", "").replace("\n", ";"),
    "no margin": lambda text: re.sub(r"(?m)^ +", "", text).rstrip(),
    "preprocessed": lambda text: f"/* it's C */\n#if 0\nnot Fortran\n#else\n{text}#endif\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_give_the_same_code(tmp_path, clean, way):
    files = {"main.f90": SAVED[way](MAIN), "smooth_mod.f90": SAVED[way](KERNEL)}
    generation = generated(tmp_path, files, search=())
    assert code(generation) == clean
    for text in generation.files.values():
        assert "\t" not in text
        assert max(map(len, text.encode("utf-8", "surrogateescape").split(b"\n"))) <= 132


def test_file_and_folder_names_do_not_matter(tmp_path, clean):
    folder = tmp_path / 'l\'été "x" [1] $a'
    assert code(generated(folder, {"main.x90": MAIN, "Any.F90": KERNEL}, search=())) == clean


def test_macros_leave_strings_and_comments_alone(tmp_path):
    text = (
        '#include "sizes.h"\n#define TWICE(x) \\\n (2*x)\n#if defined(FAST) && LEVEL > 1\n'
        "s = 'LEVEL /* it''s &\n  &LEVEL' // t ! LEVEL's \\\nn = TWICE(LEVEL) + WIDTH\n#endif\n"
    )
    harness.write(tmp_path, {"a.F90": text, "sizes.h": "#define WIDTH 1.5_wp\n"})
    file = Sources([tmp_path], defines=["FAST", "LEVEL=3"]).file(tmp_path / "a.F90")
    texts = [statement.text for statement in file.statements]
    assert texts == ["s = 'LEVEL /* it''s LEVEL' // t", "n = (2*3) + 1.5_wp"]
    assert file.at(file.statements[1].first).line == 7
    assert [path.name for path in file.includes] == ["sizes.h"]


def test_an_included_invoke_is_replaced_and_keeps_its_place(tmp_path, clean):
    *head, invoke, end = MAIN.splitlines(keepends=True)
    main = "".join([*head, "  include 'parts/step.inc' ! here\n", end])
    generation = generated(tmp_path, {"main.f90": main, "parts/step.inc": invoke})
    assert code(generation) == clean
    assert tmp_path / "parts" / "step.inc" in generation.inputs
    with pytest.raises(Refusal, match=r"step\.inc:2: error: kernel 'assign' takes 2"):
        generated(tmp_path, {"main.f90": main, "parts/step.inc": "\ncall invoke(assign(a))"})


def changed(old, new):
    return {"main.f90": MAIN.replace(old, new), "smooth_mod.f90": KERNEL.replace(old, new, 1)}


FAULTS = [
    ({"main.f90": MAIN}, r"main.f90:5: .*module 'smooth_mod'(.|\n)*-d"),
    (changed("only: smooth, ", "only: "), r"main.f90:5: .*no kernel called 'smooth'"),
    (changed("0.5)", "0.5, 2)"), r"main.f90:5: .*takes 3 arguments, not 4"),
    (changed("assign(a, b)", "assign(a, 1.0)"), r"main.f90:5: .*asks for a field"),
    (changed("assign(a, b)", "assign(a, A)"), r"main.f90:5: .*twice"),
    (changed("assign(a, b)", "assign"), r"main.f90:5: .*neither a kernel"),
    (changed("assign(a, b)", "assign(a, from=b)"), r"main.f90:5: .*keyword"),
    (changed("(smooth(b, a, 0.5), assign(a, b))", ""), r"main.f90:5: .*names no kernel"),
    (changed("assign(a, b))", "assign(a, b)"), r"main.f90:5: .*cannot parse"),
    (changed("GO_WRITE", "GO_SCRIBBLE"), r"smooth_mod.f90:8: .*(?i:go_scribble)"),
    (changed("GO_WRITE", "GO_READ"), r"main.f90:5: .*PSyclone rejects"),
    (changed("integer :: index_offset = GO_OFFSET_NE", ""), r"smooth_mod.f90:8: .*(?i:offset)"),
    (changed("=> smooth_code", "=> absent"), r"smooth_mod.f90:8: .*no subroutine"),
    (changed("weight, tmask)", "tmask)"), r"smooth_mod.f90:8: .*5 arguments.* make 6"),
    (changed("implicit none", "implicit nothing"), r"smooth_mod.f90:6: .*cannot parse"),
    ({"main.f90": MAIN.encode("utf-16")}, r"main.f90:1: .*UTF-16"),
    ({"main.F90": f"\n#error choose a grid\n{MAIN}"}, r"main.F90:2: .*choose a grid"),
    ({"main.F90": f'#include "absent.h"\n{MAIN}'}, r"main.F90:1: .*absent\.h"),
    ({"main.f90": f"include 'main.f90'\n{MAIN}"}, r"main.f90:1: .*includes itself"),
    (
        {"main.f90": MAIN, "one.f90": KERNEL, "two.f90": KERNEL.replace("4.0", "5.0")},
        r"one.f90:1: .*also defined, differently, in .*two.f90",
    ),
]


@pytest.mark.parametrize(("files", "message"), FAULTS)
def test_faults_name_the_line_and_the_cause(tmp_path, files, message):
    with pytest.raises(Refusal, match=message):
        generated(tmp_path, files, search=())


@pytest.mark.parametrize(
    "statement",
    [
        "implicit none (type, external)",
        "type(real(8)) :: x",
        "type t\ncontains\nprocedure, nopass :: f, g => h\nend type",
        "10 format(*(g0, :, ','))",
        "if (x > 0) write(*,*), x",
        "if (x > 0) stop 1, quiet=.true.",
    ],
)
def test_statements_that_fparser_rejects_are_kept(tmp_path, statement):
    main = MAIN.replace("  call", f"{statement}\n  call")
    assert statement in generated(tmp_path, {"main.f90": main}).files["main_alg.f90"]


def test_a_scalar_may_be_given_twice_to_a_kernel(tmp_path):
    files = changed("GO_GRID_MASK_T", "GO_R_SCALAR, GO_POINTWISE")
    files["main.f90"] = MAIN.replace("0.5", "dt, dt")
    assert "callinvoke_0(b,a,dt,dt)" in code(generated(tmp_path, files, search=()))


def test_a_module_in_two_files_is_chosen_aloud(tmp_path):
    files = {"main.f90": MAIN, "old.f90": KERNEL + "! old", "smooth_mod.f90": KERNEL}
    generation = generated(tmp_path, files, search=())
    assert [w.location.path for w in generation.warnings] == [str(tmp_path / "smooth_mod.f90")]
    assert tmp_path / "old.f90" not in generation.inputs


def test_plain_fortran_warns_of_kernel_procedures_with_one_name():
    main = harness.CASES / "host_same_procedure_name" / "alg.f90"
    (warning,) = generate(read_sources(Inputs([main])), Options(), backend="fortran").warnings
    assert "plain PSyclone 3.4 runs the one in" in warning.cause


def test_our_output_is_not_taken_for_source(tmp_path):
    module = "module step_mod\ncontains\n" + MAIN.replace("program", "subroutine") + "end module"
    first = generated(tmp_path, {"step.f90": module})
    again = generated(tmp_path, {"step.f90": module, **first.files})
    assert again.files == first.files
    assert Sources([tmp_path]).matching("") == [tmp_path / "step.f90"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab ,&!;'é", max_size=150), min_size=1, max_size=4), st.integers(0, 140))
def test_continuing_a_long_line_keeps_its_meaning(strings, indent):
    statement = "x = " + " // ".join(f'"{string}"' for string in strings)
    text = standard_form(f"{' ' * indent}{statement} ! it's a remark")
    assert [item.text for item in split(text)] == [statement]
    assert max(len(line.encode()) for line in text.splitlines()) <= 132


@pytest.fixture
def configuration():
    yield Path(Config.find_file()).read_text()
    load_config(None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_configuration_from_windows_loads(tmp_path, configuration, encoding):
    text = "# réglages\n" + re.sub(r"(?m)^(OCL_DEVICES_PER_NODE).*", r"\1 = 3", configuration)
    harness.write(tmp_path, {"é.cfg": text.replace("\n", "\r\n").encode(encoding)})
    load_config(tmp_path / "é.cfg")
    assert Config.get().ocl_devices_per_node == 3


@pytest.mark.parametrize("text", ["no section", "[DEFAULT]\nx = 1\nx = 2", "[DEFAULT]\nx = 1"])
def test_a_bad_configuration_is_named(tmp_path, configuration, text):
    harness.write(tmp_path, {"bad.cfg": text})
    with pytest.raises(OptionError, match=r"bad\.cfg"):
        load_config(tmp_path / "bad.cfg")


@pytest.mark.parametrize("backend", ["fortran", "opencl"])
def test_invokes_anywhere_with_any_arguments(tmp_path, backend):
    program = harness.build(tmp_path, PROGRAMS / "invokes" / "main.f90", backend=backend)
    output = program.run(**harness.SEPARATE).stdout
    assert re.findall(r"value (\S+)", output) == ["3.00", "-4.00", "1.00", "5.50", "4.50", "3.50"]
    assert "call invoke(plus(i, work)) ! stays; as & it's written, however long" in output
