"""The bundled FortCL: its bindings, and the limits of the real one that it lifts."""

import re
from pathlib import Path

import harness
import pyopencl
import pytest

import psyclone_opencl

KERNEL = "__kernel void {}(__global double *to) {{ to[get_global_id(0)] = {}; }}\n"
SECOND = f"{'long folder ' * 8}name/second.cl"
COUNT = 35


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fortcl")
    many = [KERNEL.format(f"fill_{'x' * 70}{n}", n) for n in range(1, COUNT + 1)]
    broken = "".join(f"#warning {'padding ' * 60}{n}\n" for n in range(15)) + "#error the_end\n"
    files = {"first.cl": KERNEL.format("fill", "VALUE"), SECOND: "".join(many), "broken.cl": broken}
    harness.write(folder, {**files, "not_source.class": "text"})
    return harness.link(folder, [Path(__file__).with_name("opencl_probe.f90")], fortcl=None)


def run(probe, second=SECOND, **variables):
    variables = {"FORTCL_KERNELS_FILE": "first.cl", **variables}
    done = probe.run(second, COUNT, check=False, **variables)
    assert done.returncode == 1
    return done


def test_kernels_from_several_files_keep_their_names(probe):
    done = run(probe)
    assert done.stdout.split() == ["2", "-1", "1", str(COUNT), "-2", "1", "-3", "T"]
    assert "no kernel named Fill" in done.stderr


def test_verbose_reports_each_call(probe):
    assert "clCreateContext: done" in run(probe, "missing.cl", FORTCL_VERBOSE="").stdout
    assert run(probe, "missing.cl", FORTCL_VERBOSE="0").stdout == ""


@pytest.mark.parametrize(
    ("second", "variables", "message"),
    [
        ("broken.cl", {}, r"CL_BUILD_PROGRAM_FAILURE(?=.{4096})(?=.*the_end)"),
        ("missing.cl", {}, "cannot read OpenCL kernels from missing.cl"),
        ("not_source.class", {}, "not_source.class: CL_INVALID_BINARY"),
        (SECOND, {"FORTCL_KERNELS_FILE": ""}, "set FORTCL_KERNELS_FILE"),
        (SECOND, {"FORTCL_PLATFORM": "10"}, 'FORTCL_PLATFORM is "10"'),
        (SECOND, {"FORTCL_PLATFORM": "gpu"}, 'FORTCL_PLATFORM is "gpu"'),
    ],
)
def test_failures_go_to_stderr(probe, second, variables, message):
    done = run(probe, second, **variables)
    assert done.stdout == ""
    assert re.search(message, done.stderr, re.S), done.stderr


def test_constants_have_the_values_that_pyopencl_knows():
    path = Path(psyclone_opencl.__file__).parent / "runtime/bundled/fortcl/cl_constants_mod.f90"
    ours = {name: int(value) for name, value in re.findall(r"(CL_\w+) = (-?\d+)", path.read_text())}
    groups = {
        "CL_": pyopencl.status_code,
        "CL_PLATFORM_": pyopencl.platform_info,
        "CL_DEVICE_": pyopencl.device_info,
        "CL_DEVICE_TYPE_": pyopencl.device_type,
        "CL_MEM_": pyopencl.mem_flags,
        "CL_QUEUE_": pyopencl.command_queue_properties,
        "CL_PROGRAM_": pyopencl.program_info,
        "CL_KERNEL_": pyopencl.kernel_work_group_info,
        "CL_PROFILING_COMMAND_": pyopencl.profiling_info,
    }
    known = {
        key + name: getattr(group, name) for key, group in groups.items() for name in dir(group)
    }
    shared = ours.keys() & known.keys()
    assert len(shared) > 150
    assert {name: ours[name] for name in shared} == {name: known[name] for name in shared}
