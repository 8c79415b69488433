"""Every GOcean algorithm that PSyclone ships generates, and its kernels build."""

import sys
from pathlib import Path

import direct
import pyopencl as cl
import pytest

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.errors import Refusal
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.configuration import load_config

EXAMPLES = Path(sys.prefix) / "share" / "psyclone" / "examples" / "gocean"
ALGORITHMS = [
    str(path.relative_to(EXAMPLES))
    for path in sorted(EXAMPLES.rglob("*.[fFxX]90"))
    if "call invoke" in path.read_text().lower()
]
#: The manual says why no device can run these.
HOST_ONLY = {"eg5/readonly/test.x90": "'loc'"}


def generated(name, **options):
    load_config(None)
    path = EXAMPLES / name
    return generate(read_sources(Inputs([path], stated_flags="-U_MPI")), Options(**options))


def test_the_examples_are_installed():
    assert len(ALGORITHMS) >= 10


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if name not in HOST_ONLY])
def test_example_generates_and_builds(name):
    files = generated(name).files
    (source,) = (text for name, text in files.items() if name.endswith(".cl"))
    assert cl.Program(direct.queue().context, source).build(cache_dir=False).all_kernels()


@pytest.mark.parametrize("name", HOST_ONLY)
def test_example_that_only_the_host_can_run(name):
    with pytest.raises(Refusal, match=HOST_ONLY[name]):
        generated(name)
    warnings = generated(name, on_unsupported="host").warnings
    assert any("update_field" in item.cause for item in warnings)
