"""Writes small GOcean programs from a few lines each, and drives PSyclone over them."""

import re
from pathlib import Path

import harness
from psyclone.configuration import Config
from psyclone.parse.algorithm import parse
from psyclone.psyGen import PSyFactory

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Inputs, read_sources
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.configuration import load_config

_REAL = "real(go_wp), intent"
#: By the letter before a dummy's name: its metadata and its declaration.
_KINDS = {
    "w": ("GO_READWRITE, {space}, GO_POINTWISE", f"{_REAL}(inout) :: {{}}(:,:)"),
    "o": ("GO_WRITE, {space}, GO_POINTWISE", f"{_REAL}(inout) :: {{}}(:,:)"),
    "p": ("GO_READ, {space}, GO_POINTWISE", f"{_REAL}(in) :: {{}}(:,:)"),
    "r": ("GO_READ, {space}, GO_STENCIL(111,111,111)", f"{_REAL}(in) :: {{}}(:,:)"),
    "s": ("GO_READ, GO_R_SCALAR, GO_POINTWISE", f"{_REAL}(in) :: {{}}"),
    "t": ("GO_READWRITE, GO_R_SCALAR, GO_POINTWISE", f"{_REAL}(inout) :: {{}}"),
    "n": ("GO_READ, GO_I_SCALAR, GO_POINTWISE", "integer, intent(in) :: {}"),
    "m": ("GO_READ, GO_GRID_MASK_T", "integer, intent(in) :: {}(:,:)"),
    "g": ("GO_READ, GO_GRID_{upper}", f"{_REAL}(in) :: {{}}(:,:)"),
}


def kernel(name, dummies, body, over="GO_INTERNAL_PTS", space="GO_CT", uses=""):
    """(metadata, subroutine). `dummies` is like "w:new r:old s:rate m:tmask g:dx_t"."""
    pairs = [word.split(":") for word in dummies.split()]
    entries = [_KINDS[k][0].format(space=space, upper=dummy.upper()) for k, dummy in pairs]
    arguments = ", &\n".join(f"go_arg({entry})" for entry in entries)
    declarations = "\n".join(_KINDS[kind][1].format(dummy) for kind, dummy in pairs)
    metadata = f"""type, extends(kernel_type) :: {name}
type(go_arg), dimension({len(pairs)}) :: meta_args = (/ {arguments} /)
integer :: ITERATES_OVER = {over}
integer :: index_offset = GO_OFFSET_SW
contains
procedure, nopass :: code => {name}_code
end type {name}"""
    code = f"""subroutine {name}_code(i, j, {", ".join(dummy for _, dummy in pairs)})
{uses}
integer, intent(in) :: i, j
{declarations}
{body}
end subroutine {name}_code"""
    return metadata, code


GROW = kernel("grow", "w:x s:gain", "x(i,j) = gain * x(i,j) + 0.25_go_wp")
COPY = kernel("copy", "w:to p:from", "to(i,j) = from(i,j)", "GO_ALL_PTS", "GO_EVERY")
SMOOTH = kernel(
    "smooth",
    "w:new r:old",
    "new(i,j) = 0.2_go_wp * (old(i-1,j) + old(i+1,j+1) + old(i,j-1) + old(i-1,j+1) + old(i,j))",
)


def program(kernels, body, fields="a b c", size="37, 23", head="", procedures=""):
    """Files for harness.build. Fields whose names start with u are on U points."""
    names = ", ".join(re.search(r":: (\w+)", metadata)[1] for metadata, _ in kernels)
    names = names.replace(", ", ", &\n")
    fields = fields.split()
    created = "\n".join(
        f"{name} = r2d_field(grid, GO_{'U' if name[0] == 'u' else 'T'}_POINTS)\n"
        f"call fill({name}, {seed})"
        for seed, name in enumerate(fields, 1)
    )
    reported = "\n".join(f"call report('{name}', {name})" for name in fields)
    uses = f"""use kind_params_mod, only: go_wp
use grid_mod
use field_mod
use case_support_mod
use kernels_mod, only: {names}"""
    steps = f"module steps_mod\n{uses}\ncontains\n{procedures}\nend module steps_mod\n"
    main = f"""program sketch
{uses}
{"use steps_mod" if procedures else ""}
{head}
type(grid_type), target :: grid
type(r2d_field), target :: {", ".join(fields)}
real(go_wp) :: gain
integer :: step
call start_case()
call make_grid(grid, {size}, GO_OFFSET_SW)
{created}
gain = 0.7_go_wp
{body}
{reported}
call finish_case()
end program sketch
"""
    files = {"main.f90": (steps if procedures else "") + main}
    return {**files, "kernels_mod.f90": kernel_module("kernels_mod", kernels)}


def kernel_module(name, kernels):
    metadata, code = ("\n".join(parts) for parts in zip(*kernels, strict=True))
    return f"""module {name}
use kind_params_mod
use kernel_mod
use argument_mod
use grid_mod, only: GO_OFFSET_SW
implicit none
{metadata}
contains
{code}
end module {name}
"""


def fortran_output(folder, files):
    return harness.build(folder / "fortran", files, backend="fortran").run().stdout


def configuration(folder, opencl="", **changes):
    """The project's configuration file with these keys changed and this [opencl] section."""
    text = (harness.ROOT / "config" / "psyclone.cfg").read_text()
    for key, value in changes.items():
        text, count = re.subn(rf"(?m)^{key} *=.*", f"{key} = {value}", text)
        assert count == 1
    harness.write(folder, {"psyclone.cfg": f"{text}\n{opencl}\n"})
    return folder / "psyclone.cfg"


def psy_of(folder, files, config=None):
    """PSyclone's PSy layer, as a user of the Python interface gets it. Kernels go to out/."""
    harness.write(folder, files)
    load_config(config)
    (folder / "out").mkdir(exist_ok=True)
    Config.get().kernel_output_dir = str(folder / "out")
    _, invokes = parse(str(folder / "main.f90"), api="gocean")
    return PSyFactory("gocean", distributed_memory=False).create(invokes)


def generated(folder, files, distributed=False, **options):
    harness.write(folder, files)
    load_config(None)
    view = read_sources(Inputs([folder / "main.f90"], [harness.SUPPORT]))
    return generate(view, Options(**options), distributed=distributed)


def by_psyclone(folder, algorithm, script, others, *flags):
    """Run `psyclone -s` on `algorithm`, and build its output with the files `others`."""
    harness.write(folder, {"script.py": script, "out/keep": ""})
    outputs = ["-oalg", "out/alg.f90", "-opsy", "out/psy.f90", "-okern", "out"]
    words = ["psyclone", "-api", "gocean", "-s", "./script.py", *outputs, *flags, algorithm]
    harness.execute(words, cwd=folder)
    return harness.link(
        folder, [folder / "out/alg.f90", folder / "out/psy.f90", *map(Path, others)]
    )


def profile(done, kind):
    """The words of the profile's lines of one kind."""
    pattern = rf"psyclone-opencl profile: {kind} (.*)"
    return [line.split() for line in re.findall(pattern, done.stderr)]
