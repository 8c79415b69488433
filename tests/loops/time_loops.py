"""Builds many time loops as one program, and compares each with plain Fortran, bit for bit.

    batch = Batch(tmp_path, [random_loop(seed) for seed in range(4)])
    program = batch.build("strict", fp_mode="strict")
    assert batch.differences(program.run, **harness.SEPARATE) == []

The program's argument names the loop to run. The reference has each invoke written out as loops
over the points, so it passes through neither PSyclone nor the translator.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import harness
import sketches

SUPPORT = (Path(__file__).parent / "loop_support_mod.f90", harness.SUPPORT / "case_support_mod.f90")
FLAGS = "-ffree-line-length-none"
#: The fields of every loop. `spare` is there for swaps.
FIELDS = ("a", "b", "c", "d", "e", "f", "g", "h(1)", "h(2)")
_CALL = r"\w+\((?:[^()]|\([^()]*\))*\)"
#: The variables that the time loop and each of its procedures have.
_LOCALS = """type(r2d_field) :: spare
real(go_wp) :: top
integer :: i, j, k, n"""
_SHARED = """type(grid_type), target :: grid
real(go_wp) :: gain, dt
integer :: step, xs, xe, ys, ye"""


@dataclass(frozen=True)
class Kernel:
    """The arguments of sketches.kernel. The first dummy is the field that gives the bounds."""

    name: str
    dummies: str
    body: str
    over: str = "GO_INTERNAL_PTS"
    space: str = "GO_CT"

    def sketch(self):
        return sketches.kernel(self.name, self.dummies, self.body, self.over, self.space)

    def written_out(self):
        """The kernel's code, and a subroutine of the kernel's name that runs it at each point."""
        pairs = [word.split(":") for word in self.dummies.split()]
        first = pairs[0][1]
        scalars = {"s": "real(go_wp)", "t": "real(go_wp)", "n": "integer"}
        given = {x: scalars.get(kind, "type(r2d_field)") for kind, x in pairs if kind not in "mg"}
        actuals = [
            f"{first}%grid%{x}" if x not in given else x if kind in scalars else f"{x}%data"
            for kind, x in pairs
        ]
        region = f"{first}%{'whole' if self.over == 'GO_ALL_PTS' else 'internal'}"
        columns, rows = (
            f"1, size({first}%data, {dimension})"
            if self.space == "GO_EVERY"
            else f"{region}%{axis}start, {region}%{axis}stop"
            for dimension, axis in enumerate("xy", 1)
        )
        declarations = "\n".join(f"{kind} :: {name}" for name, kind in given.items())
        return f"""{self.sketch()[1]}
subroutine {self.name}({", ".join(given)})
{declarations}
integer :: i, j
do j = {rows}
do i = {columns}
call {self.name}_code(i, j, {", ".join(actuals)})
end do
end do
end subroutine {self.name}"""


COPY = Kernel("copy", "o:x p:y", "x(i,j) = y(i,j)", "GO_ALL_PTS", "GO_EVERY")
COPY_WHOLE = Kernel("copy_whole", COPY.dummies, COPY.body, "GO_ALL_PTS")
COPY_INNER = Kernel("copy_inner", COPY.dummies, COPY.body)


@dataclass(frozen=True)
class Loop:
    """One time loop. Each invoke is on a line of its own.

    The statements of `body` and `procedures` may use `step`, `grid`, its internal points
    (xs:xe, ys:ye), the reals `gain` and `dt`, and `call wrap(field)`. Those of `body` have FIELDS,
    the pointers `old` and `new`, which start at c and d, and `now`, an index into h.
    """

    name: str
    kernels: tuple[Kernel, ...]
    body: tuple[str, ...]
    #: {"name(p, q)": statements}, where each dummy is a field.
    procedures: dict[str, tuple[str, ...]] = field(default_factory=dict)
    steps: int = 6
    #: Whether the procedures have a file of their own, and so their own PSy layer.
    two_files: bool = False
    size: tuple[int, int] = (9, 6)
    periodic: tuple[bool, bool] = (True, True)
    halo: int = 1
    grid_varies: bool = False
    #: The columns and rows, as first and last, outside which the mask is all sea.
    islands: tuple[int, int, int, int] = (-999, 999, -999, 999)
    #: For each of FIELDS, the letter of its points.
    points: str = "T" * len(FIELDS)
    #: Print only what does not depend on the number of ranks.
    on_ranks: bool = False

    def files(self, written_out):
        statements = "\n".join([*self.body, *(s for x in self.procedures.values() for s in x)])
        kernels = [x for x in self.kernels if re.search(rf"\b{x.name}\(", statements)]
        module, files = f"{self.name}_kernels_mod", self._modules(kernels)
        if written_out:
            code = "\n".join(kernel.written_out() for kernel in kernels)
            head = f"module {module}\nuse kind_params_mod\nuse field_mod\ncontains"
            text = re.sub(r"call invoke\((.*)\)", _as_calls, "\n".join(files.values()))
            return {f"{self.name}_mod.f90": f"{head}\n{code}\nend module\n{text}"}
        code = sketches.kernel_module(module, [kernel.sketch() for kernel in kernels])
        return {**files, f"{module}.f90": code}

    def _modules(self, kernels):
        uses = f"""use kind_params_mod, only: go_wp
use grid_mod
use field_mod
use parallel_comms_mod, only: global_sum
use case_support_mod, only: fill
use loop_support_mod
use {self.name}_kernels_mod, only: {", ".join(kernel.name for kernel in kernels)}"""

        def module(name, declarations, procedures):
            text = f"module {name}\n{uses}\n{declarations}\ncontains\n{procedures}\nend module\n"
            return {f"{name}.f90": text}

        name, parts_name = f"{self.name}_mod", f"{self.name}_parts_mod"
        private = f"implicit none\nprivate\npublic :: {self.name}"
        parts = "\n".join([*(_procedure(*item) for item in self.procedures.items()), _WRAP])
        if not self.two_files:
            return module(name, f"{private}\n{_SHARED}", f"{self._time_loop()}\n{parts}")
        files = module(parts_name, f"implicit none\n{_SHARED}", parts)
        return files | module(name, f"use {parts_name}\n{private}", self._time_loop())

    def _time_loop(self):
        periodic = ", ".join(f".{flag}." for flag in self.periodic)
        created = "\n".join(
            f"{name} = r2d_field(grid, GO_{points}_POINTS)\ncall fill({name}, {seed})"
            for seed, (name, points) in enumerate(zip(FIELDS, self.points, strict=True))
        )
        body = "\n".join(self.body)
        pointed = "old => c\nnew => d" if "old => new" in body else ""
        shown = "\n".join(shown_whole(f"last {name}", name, self.on_ranks) for name in FIELDS)
        return f"""subroutine {self.name}()
type(r2d_field), target :: a, b, c, d, e, f, g, h(2)
type(r2d_field), pointer :: old, new, held
integer :: now
{_LOCALS}
call make_sea(grid, {self.size[0]}, {self.size[1]}, [{periodic}], {self.halo}, &
.{self.grid_varies}., {list(self.islands)})
xs = grid%subdomain%internal%xstart
xe = grid%subdomain%internal%xstop
ys = grid%subdomain%internal%ystart
ye = grid%subdomain%internal%ystop
{created}
{pointed}
now = 1
gain = 0.7_go_wp
dt = 0.3_go_wp
do step = 1, {self.steps}
{body}
end do
{shown}
call show_number('last dt', dt)
end subroutine {self.name}"""


def wrapped(name, halos="1, {}%num_halos"):
    copy = f"call copy_field({name}, {name}%halo(n)%source, {name}%halo(n)%dest)"
    return f"do n = {halos.format(name)}\n{copy}\nend do"


_WRAP = f"""subroutine wrap(field)
type(r2d_field), intent(inout) :: field
integer :: n
{wrapped("field")}
end subroutine wrap"""


def shown_whole(label, name, on_ranks=False):
    if on_ranks:
        return f"call show_inner('{label}', {name})"
    return f"call show('{label}', {name}%data)"


def _procedure(heading, statements):
    dummies = heading[heading.index("(") + 1 : -1]
    lines = [f"subroutine {heading}", f"type(r2d_field), target :: {dummies}", _LOCALS]
    return "\n".join([*lines, *statements, "end subroutine"])


def _as_calls(invoke):
    return "\n".join(f"call {call}" for call in re.findall(_CALL, invoke[1]))


class Batch:
    def __init__(self, folder, loops):
        self.folder = folder
        self.loops = {loop.name: loop for loop in loops}

    def files(self, written_out=False):
        uses = "\n".join(f"use {name}_mod" for name in self.loops)
        calls = "\n".join(f"if (chosen == '{name}') call {name}()" for name in self.loops)
        main = f"""program time_loops
use case_support_mod, only: start_case, finish_case
{uses}
implicit none
character(len=63) :: chosen
call get_command_argument(1, chosen)
call start_case()
{calls}
call finish_case()
end program time_loops
"""
        files = {"main.f90": main, **{path.name: path.read_text() for path in SUPPORT}}
        for loop in self.loops.values():
            files.update(loop.files(written_out))
        return files

    def build(self, name, **choices):
        """The translated program. `choices` are those of harness.build."""
        return harness.build(self.folder / name, self.files(), search=(), fflags=FLAGS, **choices)

    @cached_property
    def expected(self):
        """Each loop's output in plain Fortran, on one rank."""
        flags = f"{FLAGS} -ffp-contract=off"
        plain = harness.link(self.folder / "fortran", self.files(written_out=True), fflags=flags)
        outputs = {name: plain.run(name).stdout for name in self.loops}
        for name, output in outputs.items():
            assert "last dt" in output and not re.search("NaN|Inf", output), name
        return outputs

    def differences(self, run, expected=None, **choices):
        """A line for each loop where `run(name, **choices)` fails or prints something else."""
        found = []
        for name, right in (expected or self.expected).items():
            try:
                difference = first_difference(run(name, **choices).stdout, right)
            except AssertionError as failure:
                difference = str(failure)[-1500:]
            if difference:
                found.append(f"{name}: {difference}")
        return found


def first_difference(actual, expected):
    for line, right in zip_longest(actual.splitlines(), expected.splitlines(), fillvalue=""):
        if line == right:
            continue
        (label, _, numbers), (right_label, _, right_numbers) = map(_parts, (line, right))
        if label != right_label:
            return f"'{label}' is printed in place of '{right_label}'"
        pairs = enumerate(zip_longest(numbers.split(), right_numbers.split()), 1)
        wrong = [(column, x, y) for column, (x, y) in pairs if x != y]
        columns = [column for column, _, _ in wrong]
        return f"{label}, columns {columns}: {wrong[0][1]} should be {wrong[0][2]}"
    return None


def _parts(line):
    return line.partition(":")
