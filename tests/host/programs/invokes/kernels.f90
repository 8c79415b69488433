! Two kernel modules in one file, named after neither.
module first_kernels
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_ANY
  implicit none

  type, extends(kernel_type) :: scale
    type(go_arg) :: meta_args(5) = [go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_MASK_T), &  ! before the scalars
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), go_arg(GO_READ, GO_I_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_DX_CONST)]
    integer :: iterates_over = GO_INTERNAL_PTS, index_offset = GO_OFFSET_ANY
  contains
    procedure, nopass :: code => work
  end type scale
contains
  subroutine work(i, j, field, mask, factor, offset, dx)
    integer, intent(in) :: i, j, mask(:,:), offset
    real(go_wp), intent(inout) :: field(:,:)
    real(go_wp), intent(in) :: factor, dx
    field(i,j) = factor * field(i,j) + offset + 0 * mask(i,j) * dx
  end subroutine work
end module first_kernels

module second_kernels
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_ANY
  implicit none

  type, extends(kernel_type) :: add
    type(go_arg), dimension(2) :: meta_args = (/ go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &
                                                 go_arg(GO_READ, GO_CT, GO_POINTWISE) /)
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_ANY
  contains
    procedure, nopass :: code => add_code
  end type add
contains
  subroutine add_code(i, j, field, other)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: field(:,:)
    real(go_wp), intent(in) :: other(:,:)
    field(i,j) = field(i,j) + other(i,j)
  end subroutine add_code
end module second_kernels

module all_kernels
  use first_kernels
  use second_kernels, only: plus => add
  private :: work
end module all_kernels
