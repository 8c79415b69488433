"""Builds a program by the routes that leave different files open to rewriting."""

import re
from pathlib import Path

import harness
from psyclone.generator import generate as psyclone_generate

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.host.search import used_files
from psyclone_opencl.options import Options
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import Sources

PROGRAMS = Path(__file__).parent / "programs"
SEARCH = harness.SEARCH
#: Fewer kernels for the device to compile; host transfers do not depend on these.
QUICK = {"specialise": False, "compact": False, "tune": False}
SCRIPT = "from psyclone_opencl.script import trans, trans_alg\n"


def run_psyclone(folder, path, search, script=SCRIPT, options=None):
    """The algorithm and PSy layers from `psyclone -s`."""
    harness.write(folder, {"script.py": script})
    layers = psyclone_generate(
        str(path),
        api="gocean",
        kernel_paths=[str(each) for each in search],
        script_name=str(folder / "script.py"),
        kwargs_str=options,
        distributed_memory=False,
        kern_out_path=str(folder),
    )
    return tuple(map(str, layers))


def _files(main, search):
    sources = Sources([main.parent], search)
    return sources, used_files(Program(sources), [sources.file(main)])


def build_by_script(folder, main, search=SEARCH, script=SCRIPT):
    """Run PSyclone on each file with an invoke, as a Makefile would, and compile the rest as is."""
    texts, options = {}, str(QUICK).strip("{}")
    for file in _files(main, search)[1]:
        texts[file.path.name] = file.text
        if file.has_invoke:
            layers = run_psyclone(folder, file.path, [main.parent, *search], script, options)
            texts[file.path.name], texts[f"psy_{file.path.name}"] = layers
    return harness.link(folder, texts, fflags="-ffree-line-length-none")


def build_by_generate(folder, main, search=SEARCH, on_unsupported="error", **choices):
    """As build_by_script, with one `generate` for each file: it takes what PSyclone rejects."""
    files = _files(main, search)[1]
    texts = {file.path.name: file.text for file in files if not file.has_invoke}
    for file in files:
        view = read_sources(Inputs([file.path], search, folders=[main.parent]))
        made = generate(view, Options(**QUICK, on_unsupported=on_unsupported)).files
        texts.update({name: text for name, text in made.items() if name.endswith(".f90")})
    return harness.link(folder, texts, **choices)


def build_by_run(folder, main, search=SEARCH, **choices):
    return harness.build(folder, main, search=search, **QUICK, **choices)


def generated(folder, files, backend="fortran", defines=(), search=SEARCH):
    """Write the files, and generate for the first."""
    harness.write(folder, files)
    view = read_sources(Inputs([folder / next(iter(files))], search, defines, [folder]))
    return generate(view, Options(), backend=backend)


def traffic(program, *arguments):
    """The output, and the number and bytes of transfers between host and device."""
    done = program.run(*arguments, PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
    found = re.findall(r"(?:to|from)-device count (\d+) bytes (\d+)", done.stderr)
    assert len(found) == 2, done.stderr
    return done.stdout, sum(int(count) for count, _ in found), sum(int(size) for _, size in found)
