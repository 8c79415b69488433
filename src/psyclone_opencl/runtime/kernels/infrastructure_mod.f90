!> The `copy` kernel, for a program that uses infrastructure_mod and brings none of its own.
module infrastructure_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_ANY
  use kernel_mod
  use kind_params_mod, only: go_wp
  implicit none
  private
  public :: copy, field_copy_code

  !> `copy(to, from)` sets every point of one field to that of another.
  type, extends(kernel_type) :: copy
    type(go_arg), dimension(2) :: meta_args = (/ go_arg(GO_WRITE, GO_EVERY, GO_POINTWISE), &
                                                 go_arg(GO_READ, GO_EVERY, GO_POINTWISE) /)
    integer :: iterates_over = GO_ALL_PTS
    integer :: index_offset = GO_OFFSET_ANY
  contains
    procedure, nopass :: code => field_copy_code
  end type copy

contains

  subroutine field_copy_code(ji, jj, output, input)
    integer, intent(in) :: ji, jj
    real(go_wp), intent(inout) :: output(:,:)
    real(go_wp), intent(in) :: input(:,:)
    output(ji,jj) = input(ji,jj)
  end subroutine field_copy_code

end module infrastructure_mod
