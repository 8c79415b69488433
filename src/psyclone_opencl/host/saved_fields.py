"""For `run(fields=...)`: has the main program write some of its fields to a file.

The file is a stream. Each field has three 32-bit integers, which are the bytes of a value and the
number of points along i and j, and then its internal points from all ranks, in Fortran's order.
"""

from collections.abc import Sequence

from fparser.two import Fortran2003 as F
from fparser.two.utils import NoMatchError

from psyclone_opencl.errors import OptionError
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload.expressions import text_of, variable_of
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import is_field
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope

_OPENING = """\
block
  use, intrinsic :: iso_fortran_env, only: ocl_int32 => int32
  use kind_params_mod, only: ocl_wp => go_wp
  use parallel_mod, only: ocl_rank => get_rank
  intrinsic :: get_environment_variable, int, shape, storage_size
  real(ocl_wp), allocatable :: ocl_values(:,:)
  character(len=4096) :: ocl_path
  integer :: ocl_unit
  call get_environment_variable('PSYCLONE_OPENCL_FIELDS', ocl_path)"""
_EACH = """\
  call {0}%read_from_device()
  call {0}%gather_inner_data(ocl_values)
  if (ocl_rank() == 1 .and. ocl_path /= '') then
    open(newunit=ocl_unit, file=ocl_path, access='stream', position='append')
    write(ocl_unit) int([storage_size(ocl_values) / 8, shape(ocl_values)], ocl_int32), ocl_values
    close(ocl_unit)
  end if"""


def write_saving(rewrite: Rewrite, program: Program, names: Sequence[str]) -> None:
    """If the file has the main program, save the fields after its last statement that invokes."""
    for main in (unit for unit in program.units(rewrite.file) if unit.category == "program"):
        each = (_EACH.format(_field_text(main, name)) for name in names)
        text = "\n".join([_OPENING, *each, "end block"])
        rewrite.after(_last_invoking(program, main), text.splitlines())


def _field_text(main: Scope, name: str) -> str:
    try:
        reference = variable_of(main, F.Variable(name))
    except NoMatchError:
        reference = None
    if not reference or not is_field(reference.type) or reference.rank:
        raise OptionError(
            f"'fields': {name!r} is not one field that the main program can name; "
            "write it as a statement there would, such as 'h' or 'state%u(2)'"
        )
    return text_of(reference)


def _last_invoking(program: Program, main: Scope) -> Step:
    invokes = Event(HostProgram(program, [main], []), lambda step: step.is_invoke)
    steps = [step for step in body_of(main).body if invokes.within(step)]
    if not steps:
        raise OptionError("'fields' are taken after the last invoke, but the program has none")
    return steps[-1]
