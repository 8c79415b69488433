!> DEBUG_MODE's search for NaNs and infinities.
module psyocl_debug
  use, intrinsic :: iso_c_binding
  use field_mod, only: r2d_field
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: new_buffer, transfer_bytes
  use psyocl_fields, only: attached_buffer
  use psyocl_launches, only: ocl_launch
  use psyocl_utilities, only: field_view, find_not_finite
  implicit none
  private
  public :: ocl_check_finite

contains

  !> Stop at the first point, in Fortran's order, where the launch has left the field not finite.
  subroutine ocl_check_finite(launch, field, name)
    type(ocl_launch), intent(in) :: launch
    type(r2d_field), intent(in) :: field
    character(len=*), intent(in) :: name
    integer :: box(4), i, j
    box = launch%window
    do j = box(3), box(4), 32768
      box(3:4) = [j, j + min(32767, launch%window(4) - j)]
      i = first_offset(field, box, 2)
      if (i == huge(0_c_int32_t)) cycle
      box(3:4) = j + i
      call fail('kernel ' // launch%label // ' left a NaN or an infinity in field ' // name // ' at (' // &
                decimal(box(1) + first_offset(field, box, 1)) // ', ' // decimal(box(3)) // ')')
    end do
  end subroutine ocl_check_finite

  !> How far along `axis` of the box the first such value is; the largest 32-bit integer if there is none.
  integer function first_offset(field, box, axis)
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: box(4), axis
    type(buffer_type), pointer, save :: answer => null()
    integer(c_int32_t), target :: least
    if (.not. associated(answer)) answer => new_buffer(4_long, 'the search for NaNs')
    least = huge(0_c_int32_t)
    call transfer_bytes(answer, address(c_loc(least)), 4_long, .true., counted=.false.)
    call find_not_finite(answer, field_view(attached_buffer(field), box(1), box(3)), box(2::2) - box(1::2) + 1, axis)
    call transfer_bytes(answer, address(c_loc(least)), 4_long, .false., counted=.false.)
    first_offset = least
  end function first_offset

end module psyocl_debug
