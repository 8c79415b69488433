"""Whole GOcean programs round kernels in a short form."""

_KERNEL = """module {name}_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
{uses}
  implicit none
  type, extends(kernel_type) :: {name}
    type(go_arg), dimension(3) :: meta_args = (/ go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, GO_STENCIL(111,111,111)), go_arg(GO_READ, GO_GRID_MASK_T) /)
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => {name}_code
  end type {name}
{specification}
contains
  subroutine {name}_code(i, j, u, a, tmask)
{local_uses}
    integer, intent(in) :: i, j, tmask(:,:)
    real(go_wp), intent(inout) :: u(:,:)
    real(go_wp), intent(in) :: a(:,:)
{body}
  end subroutine {name}_code
{procedures}
end module {name}_mod
"""

_PROGRAM = """program main
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
{uses}
  implicit none
  type(grid_type), target :: grid
  type(r2d_field), target :: u, v, a
  integer :: step
  call start_case()
  call make_grid(grid, {nx}, {ny})
  u = r2d_field(grid, GO_T_POINTS)
  v = r2d_field(grid, GO_T_POINTS)
  a = r2d_field(grid, GO_T_POINTS)
  call fill(u, 1)
  call fill(v, 3)
  call fill(a, 2)
{body}
  call finish_case()
end program main
"""


def _split_uses(text):
    lines = text.split("\n")
    uses = [line for line in lines if line.lstrip().startswith("use ")]
    return "\n".join(uses), "\n".join(line for line in lines if line not in uses)


def files(kernels, body, uses="", size=(9, 7)):
    """A program with the fields u, v and a. Kernels update u from a and tmask; see direct.py."""
    found = {}
    for name, text in kernels.items():
        code, specification, procedures = [*text.split("\n---"), "", ""][:3]
        local_uses, code = _split_uses(code)
        module_uses, specification = _split_uses(specification)
        found[f"{name}_mod.f90"] = _KERNEL.format(
            name=name,
            uses=module_uses,
            specification=specification,
            local_uses=local_uses,
            body=code,
            procedures=procedures,
        )
        uses += f"\n  use {name}_mod, only: {name}"
    return {"main.f90": _PROGRAM.format(uses=uses, body=body, nx=size[0], ny=size[1]), **found}
