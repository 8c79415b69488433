"""Makes a plain Fortran PSy layer stop where its halo exchanges would give a wrong answer.

PSyclone asks for one point of halo, whatever the stencil. The bundled dl_esm_inf exchanges the
whole halo all the same. The real one exchanges one point, and misplaces it in a wider halo.
"""

import re

from psyclone.gocean1p0 import GOHaloExchange, GOInvokeSchedule, GOKern
from psyclone.psyGen import PSy

from psyclone_opencl.psyclone_api.stencils import stencil_depths

_EXCHANGE = re.compile(r"^( *)call (.+?) ?% ?halo_exchange\(1\)$", re.M | re.I)
_END = re.compile(r"^(?=end module\b)", re.M | re.I)
_CHECK = """\
  subroutine ocl_check_halo(field, depth)
    use parallel_mod, only: get_num_ranks, parallel_abort
    use parallel_comms_mod, only: nsend, nxsend, nysend
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: depth
    character(len=120) :: message
    integer :: width
    if (get_num_ranks() == 1) return
    width = field%grid%subdomain%internal%xstart - 1
    if (width < depth) then
      write(message, '(3(a, i0), a)') 'a stencil is ', depth, ' points deep, but the halo is ', &
        width, ' wide; pass halo_width=', depth, ' to decompose'
      call parallel_abort(trim(message))
    else if (any(min(nxsend(:nsend), nysend(:nsend)) < width)) then
      call parallel_abort('only part of the halo was exchanged; use the bundled dl_esm_inf, ' // &
        'and fewer ranks if a subdomain is narrower than the halo')
    end if
  end subroutine ocl_check_halo

"""


def with_halo_checks(psy: PSy) -> str:
    """The Fortran of `psy`, with a check after each of PSyclone's halo exchanges."""
    depths = [_depth(exchange) for exchange in psy.container.walk(GOHaloExchange)]
    text = str(psy.gen)
    if not depths:
        return text
    text = _EXCHANGE.sub(
        lambda x: f"{x[0]}\n{x[1]}call ocl_check_halo({x[2]}, {depths.pop(0)})", text
    )
    assert not depths, "PSyclone has written a halo exchange in a new way"
    return _END.sub(_CHECK, text, count=1)


def _depth(exchange: GOHaloExchange) -> int:
    """That of the invoke's deepest stencil on the field."""
    return max(
        depth
        for kern in exchange.ancestor(GOInvokeSchedule).walk(GOKern)
        for argument, depth in zip(kern.arguments.args, stencil_depths(kern), strict=True)
        if argument.name == exchange.field.name
    )
