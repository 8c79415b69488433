"""Takes kernels to plans and launches with the product's own code, but without PSyclone.

    lowering.listing(a_pass(lowering.launch("b = a", "c = b(i-1,j)")))

A call is written as its statements. They may use the fields a to d, the grid arrays `tmask` and
`dx`, and the scalars `s` and `t`; the local variables x, y and k are declared too.
"""

import re
from pathlib import Path

from psyclone_opencl.analysis.footprints import footprint_of
from psyclone_opencl.analysis.guards import boundary_guard
from psyclone_opencl.backend.listing import launch_listing, step_listing
from psyclone_opencl.ir.kernel import RANDOM_INPUTS
from psyclone_opencl.ir.operands import Box, Field, Grid, Scalar
from psyclone_opencl.ir.plan import CallGroup, Exchange, HostCall, KernelCall
from psyclone_opencl.kernels import KernelReader
from psyclone_opencl.passes.lower import launch_of
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile, Sources

INTERNAL, WHOLE = Box("2", "nx - 1", "2", "ny - 1"), Box("1", "nx", "1", "ny")
_DECLARED = {
    **dict.fromkeys(("a", "b", "c", "d", "dx"), "real(8) :: {}(:,:)"),
    "tmask": "integer :: {}(:,:)",
    **dict.fromkeys("st", "real(8) :: {}"),
}


def bound(kernel, number=1, box=INTERNAL):
    """A call that gives each dummy of a kernel the thing of the same name."""
    arguments = {}
    for dummy in kernel.dummies:
        name = dummy.source_name
        if name in ("tmask", "dx"):
            owner = next(item for item in arguments.values() if isinstance(item, Field))
            arguments[dummy.name] = Grid(f"%grid%{name}", dummy.type, owner)
        else:
            arguments[dummy.name] = (
                Field(name, name) if dummy.is_array else Scalar(name, dummy.type)
            )
    arguments |= {item.name: item for item in kernel.imports}
    arguments |= {x.name: Scalar("0", x.type) for x in RANDOM_INPUTS if kernel.uses_random}
    footprint = footprint_of(kernel, {"tmask_"})
    guard = boundary_guard(footprint.kernel, {"tmask_"}) if footprint.writes else None
    fortran = HostCall(kernel.name, kernel.name, (), box, (), ())
    return KernelCall(number, footprint.kernel, arguments, footprint.accesses, fortran, guard=guard)


def call(text, number=1, box=INTERNAL, specification="", procedures=""):
    """Named k1, k2 and so on, by `number`. `b = a` stands for `b(i,j) = a(i,j)`."""
    text = re.sub(r"\b([a-d]|dx|tmask)\b(?!\()", r"\1(i,j)", text)
    dummies = [name for name in _DECLARED if re.search(rf"\b{name}\b", text)]
    lines = [
        f"module m\n{specification}\ncontains\nsubroutine k{number}(i, j, {', '.join(dummies)})",
        *(_DECLARED[name].format(name) for name in dummies),
        f"real(8) :: x, y\ninteger :: k\n{text}\nend subroutine\n{procedures}\nend module",
    ]
    file = SourceFile(Path("m.f90"), "\n".join(lines))
    kernel = KernelReader(Program(Sources())).read(file, "m", f"k{number}")
    assert not kernel.problems, kernel.problems
    return bound(kernel, number, box)


def group(*texts, optimised=True):
    return CallGroup(tuple(call(text, n) for n, text in enumerate(texts, 1)), optimised)


def steps(*texts):
    """A launch for each call, and an exchange for each text such as "exchange a b"."""
    return tuple(
        Exchange(tuple(Field(name, name) for name in text.split()[1:]))
        if text.startswith("exchange")
        else CallGroup((call(text, number),), optimised=True)
        for number, text in enumerate(texts, 1)
    )


def launch(*texts):
    return launch_of(group(*texts))


def outline(plan):
    """A line for each step."""
    return [step_listing(step)[0].replace(", distinct fields", "") for step in plan]


def listing(launch, start="points"):
    """The launch as `explain --ir` shows it, from the line with this start, in short."""
    lines = [re.sub(r"_(field|grid|arg)\b", "", line.strip()) for line in launch_listing(launch)]
    return lines[next(n for n, line in enumerate(lines) if line.startswith(start)) :]


def statements(launch):
    """The same, with only the statements."""
    return [line for line in listing(launch) if line.endswith(";")]
