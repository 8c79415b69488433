module stir_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_ANY
  implicit none

  type, extends(kernel_type) :: stir
    type(go_arg), dimension(2) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_EVERY, GO_POINTWISE), &
      go_arg(GO_READ, GO_I_SCALAR, GO_POINTWISE) /)
    integer :: ITERATES_OVER = GO_ALL_PTS
    integer :: index_offset = GO_OFFSET_ANY
  contains
    procedure, nopass :: code => stir_code
  end type stir

contains

  !> Values with many ties, so that the position of an extreme depends on the order of the points.
  subroutine stir_code(i, j, field, seed)
    integer, intent(in) :: i, j, seed
    real(go_wp), intent(out) :: field(:,:)
    field(i,j) = (mod(i * i * 7 + j * j * 13 + i * j * seed + 31 * seed, 101) - 50) / 30.0_go_wp
  end subroutine stir_code

end module stir_mod
