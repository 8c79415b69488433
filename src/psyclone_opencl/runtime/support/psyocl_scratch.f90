!> Device memory that mirrors nothing, is used again and again, and only grows.
module psyocl_scratch
  use clfortran
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: order_after, note_command
  use psyocl_limits, only: is_oclgrind
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  implicit none
  private
  public :: scratch_type, reserve, clear, release_scratch

  type :: scratch_type
    type(buffer_type), pointer :: buffer => null()
    integer(long) :: bytes = 0
  end type scratch_type

contains

  !> Make room for so many bytes. If it has to grow, its contents are lost.
  subroutine reserve(scratch, bytes, name)
    type(scratch_type), intent(inout) :: scratch
    integer(long), intent(in) :: bytes
    character(len=*), intent(in) :: name
    integer(c_int8_t), allocatable, target :: zeros(:)
    if (scratch%bytes >= bytes) return
    call release_buffer(scratch%buffer)
    scratch%buffer => new_buffer(bytes, name)
    scratch%bytes = bytes
    ! This simulator takes a new buffer for a released one until the host has written all of it.
    if (.not. is_oclgrind()) return
    allocate(zeros(bytes), source=0_c_int8_t)
    call transfer_bytes(scratch%buffer, address(c_loc(zeros)), bytes, .true., counted=.false.)
  end subroutine reserve

  !> Fill it with zeros. It must have an even number of bytes.
  subroutine clear(scratch)
    type(scratch_type), intent(in) :: scratch
    integer(c_int16_t), target :: zero
    zero = 0
    call order_after(1, scratch%buffer, .true.)
    call check(clEnqueueFillBuffer(state%queues(1), scratch%buffer%memory, c_loc(zero), 2_c_size_t, 0_c_size_t, &
               int(scratch%bytes, c_size_t), NO_EVENTS, c_null_ptr, c_null_ptr), 'clEnqueueFillBuffer', scratch%buffer%name)
    call note_command(1, scratch%buffer, .true.)
  end subroutine clear

  subroutine release_scratch(scratch)
    type(scratch_type), intent(inout) :: scratch
    call release_buffer(scratch%buffer)
    scratch%bytes = 0
  end subroutine release_scratch

end module psyocl_scratch
