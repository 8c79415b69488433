!> Makes the next time level the present one.
module copy_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: copy
    type(go_arg), dimension(2) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_EVERY, GO_POINTWISE), &  ! present_level
      go_arg(GO_READ, GO_EVERY, GO_POINTWISE) /)   ! next_level
    integer :: ITERATES_OVER = GO_ALL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => copy_code
  end type copy

contains

  subroutine copy_code(i, j, present_level, next_level)
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: present_level
    real(go_wp), dimension(:,:), intent(in) :: next_level

    present_level(i,j) = next_level(i,j)
  end subroutine copy_code

end module copy_mod
