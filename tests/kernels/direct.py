"""Runs many small kernels through gfortran and through OpenCL, with no PSy layer between.

A kernel is written as its declarations and statements. It sees the fields `a` and `b` (real(8))
and `m` (integer) around the point (i, j), and each of these lines records one result:

    => real expression        #> integer expression        ?> logical expression

Text after a line `---` goes in the module's specification part, and text after a second such
line holds module procedures.
"""

import itertools
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import harness
import lowering
import numpy as np
import pyopencl as cl

from psyclone_opencl.backend.c.launches import point_functions
from psyclone_opencl.backend.opencl import preamble
from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.ir.slots import slots_of
from psyclone_opencl.kernels import KernelReader
from psyclone_opencl.passes.contract import contract
from psyclone_opencl.passes.lower import launch_of
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile, Sources

NX, NY, SLOTS = 66, 5, 100
_MARKS = {"=>": "r(i,{}) = {}", "#>": "n(i,{}) = {}", "?>": "n(i,{}) = merge(1, 0, {})"}
_MARK = re.compile(r"^(\s*)(=>|#>|\?>) (.*)$", re.M)

_MODULE = """module {name}_mod
use iso_fortran_env
{specification}
contains
subroutine {name}(i, j, r, n, a, b, m)
{uses}
integer, intent(in) :: i, j
integer(4), intent(in) :: m(:,:)
real(8), intent(inout) :: r(:,:)
integer(8), intent(inout) :: n(:,:)
real(8), intent(in) :: a(:,:), b(:,:)
{body}
end subroutine
{procedures}
end module
"""

_DRIVER = f"""program driver
{{uses}}
implicit none
real(8) :: a({NX},{NY}), b({NX},{NY}), r({NX},{SLOTS})
integer(8) :: n({NX},{SLOTS})
integer(4) :: m({NX},{NY})
integer :: i
open(10, file='input', access='stream')
open(11, file='output', access='stream')
read(10) a, b, m
{{calls}}
end program
"""
_CALL = f"r = 0; n = 0; do i = 2, {NX - 1}; call {{}}(i, 3, r, n, a, b, m); end do; write(11) r, n"
_PARAMETERS = """__global double *r, __global long *n,
  __global double *a, __global double *b, __global int *m"""
_VALUES = {
    **{f"{name}_field": f"{name} + at" if name in "rn" else name for name in "rnabm"},
    **{f"{name}_field_nx": str(NX) for name in "rnabm"},
    **{f"{name}_field_ny": str(SLOTS if name in "rn" else NY) for name in "rnabm"},
}


def module(name, text):
    """The Fortran module for a kernel in the short form."""
    body, specification, procedures = [*re.split(r"^\s*---$", text, flags=re.M), "", ""][:3]
    slots = itertools.count(1)
    body = _MARK.sub(lambda found: found[1] + _MARKS[found[2]].format(next(slots), found[3]), body)
    assert next(slots) <= SLOTS + 1
    first = re.compile(r"^\s*(?:use|implicit)\b.*$", re.M)
    return _MODULE.format(
        name=name,
        specification=specification,
        uses="\n".join(first.findall(body)),
        body=first.sub("", body),
        procedures=procedures,
    )


def read(text, others="", precision=None):
    """Translate one kernel in the short form. `others` holds more modules and procedures."""
    file = SourceFile(Path("probe_mod.f90"), others + "\n" + module("probe", text))
    return KernelReader(Program(Sources(), precision)).read(file, "probe_mod", "probe")


def lowered(kernel, contracted=False):
    """The launch that the product makes of a kernel, for any arguments."""
    launch = launch_of(CallGroup((lowering.bound(kernel),)))
    return contract(launch) if contracted else launch


def opencl(kernels, contracted=False):
    """One OpenCL kernel that runs, at one point, whichever of these its second index picks."""
    launches = [lowered(kernel, contracted) for kernel in kernels]
    parts, cases = [], []
    for number, launch in enumerate(launches):
        parts += [*point_functions(f"run{number}", launch), "#undef PSY_PARAMETERS"]
        values = ", ".join(_VALUES.get(slot.name, "0") for slot in slots_of(launch.arguments))
        cases.append(f"case {number}: run{number}_point(i, 3, true, {values}, false); break;")
    return "\n".join(
        [
            preamble(launches),
            "#undef PSY_INLINE",
            "#define PSY_INLINE __attribute__((noinline))",
            *parts,
            f"__kernel void every({_PARAMETERS}) {{",
            f"const int i = get_global_id(0) + 2, at = get_global_id(1) * {NX * SLOTS};",
            "switch (get_global_id(1)) {",
            *cases,
            "}}",
        ]
    )


@cache
def queue():
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    return cl.CommandQueue(cl.Context(devices[:1]))


def launch(source, shape, *arrays):
    """Run the only kernel of `source` and update the arrays."""
    context = queue().context
    flags = ["-cl-fp32-correctly-rounded-divide-sqrt", "-w"]
    (kernel,) = cl.Program(context, source).build(flags, cache_dir=False).all_kernels()
    mode = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, mode, hostbuf=array) for array in arrays]
    kernel(queue(), shape, (1,) * len(shape), *buffers)
    for array, buffer in zip(arrays, buffers, strict=True):
        cl.enqueue_copy(queue(), array, buffer)


@cache
def inputs():
    """Random fields, with ties, zeros and whole numbers along the row that kernels run on."""
    random = np.random.default_rng(1)
    a, b = random.uniform(-4, 4, (2, NY, NX))
    m = random.integers(-9, 10, (NY, NX), dtype=np.int32)
    edges = [0.0, -0.0, 0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 1, -1, 3, -3, 0.49999999999999994, 2, 2]
    a[2, 1 : len(edges) + 1] = edges
    b[2, 1:16] = [1, -1, 0.5, 0.5, -0.5, -1.5, 2, 2, -1, 1, -1.5, 1.5, 1, -2, 2]
    m[2, 1:20] = range(-9, 10)
    return a, b, m


@dataclass(frozen=True)
class Outcome:
    """Results by slot and point, from Fortran and from the device."""

    text: str
    problems: tuple
    reals: tuple
    integers: tuple

    def check(self, tolerance=0.0, signed_zeros=True):
        assert not self.problems, "\n".join(item.render("error") for item in self.problems)
        (wanted, got), whole = self.reals, self.integers
        same = np.abs(got - wanted) <= tolerance * np.maximum(np.abs(wanted), 1)
        if signed_zeros and not tolerance:
            same &= np.signbit(got) == np.signbit(wanted)
        lines = [found[0].strip() for found in _MARK.finditer(self.text)]
        faults = []
        for agree, (right, actual) in ((same, self.reals), (whole[0] == whole[1], whole)):
            for slot in np.flatnonzero(~agree.all(axis=1)):
                at = np.flatnonzero(~agree[slot])[0]
                faults.append(
                    f"{lines[slot]}: {actual[slot, at]}, not {right[slot, at]}, i={at + 1}"
                )
        assert not faults, "\n".join([*faults, self.text])


def compare(folder, texts, fflags="-O0", contracted=False, kinds=None):
    """An Outcome for each kernel. Fails if gfortran or the OpenCL compiler rejects any."""
    names = [f"kernel{number}" for number in range(len(texts))]
    modules = [module(name, text) for name, text in zip(names, texts, strict=True)]
    wanted = _fortran(folder, names, modules, fflags)
    reader = KernelReader(Program(Sources(), kinds=kinds))
    kernels = [
        reader.read(SourceFile(Path(f"{name}.f90"), text), f"{name}_mod", name)
        for name, text in zip(names, modules, strict=True)
    ]
    reals = np.zeros((len(texts), SLOTS, NX))
    integers = np.zeros(reals.shape, np.int64)
    source = opencl(kernels, contracted)
    (folder / "kernels.cl").write_text(source)
    launch(source, (NX - 2, len(texts)), reals, integers, *inputs())
    return [
        Outcome(text, kernel.problems, (right[0].view(float), real), (right[1], integer))
        for text, kernel, right, real, integer in zip(
            texts, kernels, wanted, reals, integers, strict=True
        )
    ]


def _fortran(folder, names, modules, fflags):
    driver = _DRIVER.format(
        uses="\n".join(f"use {name}_mod, only: {name}" for name in names),
        calls="\n".join(map(_CALL.format, names)),
    )
    data = b"".join(array.tobytes() for array in inputs())
    harness.write(folder, {"kernels.f90": "".join(modules) + driver, "input": data, "output": b""})
    flags = ["-ffp-contract=off", "-ffree-line-length-none", "-w", *fflags.split()]
    harness.execute(["gfortran", *flags, "kernels.f90", "-o", "reference"], folder)
    harness.execute([folder / "reference"], folder)
    return np.fromfile(folder / "output", np.int64).reshape(len(names), 2, SLOTS, NX)


def collection(name):
    """The kernels of a file in this folder, each under a line `=== name`."""
    parts = re.split(r"^=== (.+)\n", (Path(__file__).parent / name).read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))
