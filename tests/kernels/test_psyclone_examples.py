"""Every GOcean algorithm that PSyclone ships generates, and its kernels build."""

import sys
from pathlib import Path

import direct
import pyopencl as cl
import pytest

from psyclone_opencl.frontend.sources import Sources
from psyclone_opencl.options import Options
from psyclone_opencl.toolchain.generate import generate, load_config

EXAMPLES = Path(sys.prefix) / "share" / "psyclone" / "examples" / "gocean"
ALGORITHMS = [
    str(path.relative_to(EXAMPLES))
    for path in sorted(EXAMPLES.rglob("*.[fFxX]90"))
    if "call invoke" in path.read_text().lower()
]


def test_the_examples_are_installed():
    assert len(ALGORITHMS) >= 10


@pytest.mark.parametrize("name", ALGORITHMS)
def test_example_generates_and_builds(name):
    path = EXAMPLES / name
    load_config(None)
    files = generate([path], Sources([path.parent]), Options()).files
    (source,) = (text for name, text in files.items() if name.endswith(".cl"))
    assert cl.Program(direct.queue().context, source).build(cache_dir=False).all_kernels()
