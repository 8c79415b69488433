!> Small transfers, through pinned host memory and on the first queue.
!!
!! The device is idle from one step's last read until the next step's first launch, so their latency
!! counts. A read into pinned memory is quicker, and the host need not wait for a write from it.
module psyocl_small_transfers
  use clfortran
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: event_seconds
  use psyocl_staging, only: pinned_memory
  implicit none
  private
  public :: SMALL_BYTES, tray_type, read_small, write_small, begin_read, end_read

  integer(long), parameter :: SMALL_BYTES = 2**16

  !> Pinned memory, and the last transfer that used it.
  type :: tray_type
    integer(handle) :: start = 0, event = 0
    integer(long) :: bytes = 0
  end type tray_type

  type(tray_type), target :: incoming, outgoing

contains

  subroutine read_small(buffer, host, bytes)
    type(buffer_type), intent(in) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    real(c_double) :: ignored
    call begin_read(incoming, buffer, bytes)
    call end_read(incoming, buffer, host, bytes, ignored)
  end subroutine read_small

  !> Ask for the start of a buffer. A caller that does other work before end_read needs a tray of its own.
  subroutine begin_read(tray, buffer, bytes)
    type(tray_type), target, intent(inout) :: tray
    type(buffer_type), intent(in) :: buffer
    integer(long), intent(in) :: bytes
    call make_room(tray, bytes)
    call check(clEnqueueReadBuffer(state%queues(1), buffer%memory, CL_FALSE, 0_c_size_t, int(bytes, c_size_t), &
               pointer_to(tray%start), NO_EVENTS, c_null_ptr, c_loc(tray%event)), 'clEnqueueReadBuffer', buffer%name)
  end subroutine begin_read

  !> `elapsed` is as in event_seconds.
  subroutine end_read(tray, buffer, host, bytes, elapsed)
    type(tray_type), intent(in) :: tray
    type(buffer_type), intent(in) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    real(c_double), intent(out) :: elapsed
    elapsed = event_seconds(tray%event, buffer%name)
    call copy_bytes(host, tray%start, bytes)
  end subroutine end_read

  !> The host memory is free again on return.
  subroutine write_small(buffer, host, bytes)
    type(buffer_type), intent(in) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    real(c_double) :: ignored
    if (outgoing%event /= 0) ignored = event_seconds(outgoing%event, 'the write before that of ' // buffer%name)
    call make_room(outgoing, bytes)
    call copy_bytes(outgoing%start, host, bytes)
    call check(clEnqueueWriteBuffer(state%queues(1), buffer%memory, CL_FALSE, 0_c_size_t, int(bytes, c_size_t), &
               pointer_to(outgoing%start), NO_EVENTS, c_null_ptr, c_loc(outgoing%event)), 'clEnqueueWriteBuffer', buffer%name)
  end subroutine write_small

  subroutine make_room(tray, bytes)
    type(tray_type), intent(inout) :: tray
    integer(long), intent(in) :: bytes
    if (bytes <= tray%bytes) return
    tray%bytes = max(bytes, SMALL_BYTES)
    tray%start = pinned_memory(tray%bytes, state%queues(1), 'pinned memory')
  end subroutine make_room

end module psyocl_small_transfers
