!> Arrays, such as `temp(i,j,k)`, in which kernels and offloaded statements write their own columns.
!!
!! A module's array goes by its name. Any other has its procedure's name and a dot before that.
!! An array is followed if every use of it by host code is announced. It then stays on the device.
!! Any other comes back after each launch that writes it, and is sent again for the next.
module psyocl_columns
  use, intrinsic :: iso_c_binding
  use parallel_mod, only: get_num_ranks
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes, settle
  use psyocl_storage, only: prepare_write
  use psyocl_grids, only: watch_array, watched_array
  implicit none
  private
  public :: columns_to_write, columns_to_read, columns_named, columns_are_on_device, columns_are_followed
  public :: ocl_host_follow_columns, ocl_host_read_columns, ocl_host_write_columns, ocl_columns_written, ocl_no_halo_in_columns
  public :: ocl_host_forget_columns

contains

  !> The buffer of an array that a launch is to write, with the array's present values.
  function columns_to_write(name, host, bytes) result(buffer)
    character(len=*), intent(in) :: name
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    type(buffer_type), pointer :: buffer
    buffer => mirror(name, host, bytes)
    if (.not. associated(buffer)) then
      call release_stale(name)
      buffer => new_buffer(bytes, 'array ' // name)
      buffer%host = host
      buffer%host_bytes = bytes
      buffer%newer = ON_HOST
      buffer%next => state%columns
      state%columns => buffer
    end if
    call send(buffer)
    call settle(buffer)
    call prepare_write(buffer)
  end function columns_to_write

  !> The same for a launch that only reads it. There is none for an array that the host has to send anyway.
  function columns_to_read(name, host, bytes) result(buffer)
    character(len=*), intent(in) :: name
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    type(buffer_type), pointer :: buffer
    buffer => mirror(name, host, bytes)
    if (.not. associated(buffer)) return
    if (.not. is_followed(buffer)) buffer => null()
    if (associated(buffer)) call send(buffer)
  end function columns_to_read

  subroutine send(buffer)
    type(buffer_type), intent(inout) :: buffer
    if (buffer%newer /= ON_HOST) return
    call settle(buffer)
    call transfer_bytes(buffer, buffer%host, buffer%host_bytes, .true.)
    buffer%newer = NEITHER
  end subroutine send

  !> The first buffer, after `previous` if that is associated, whose array has this name.
  !! Modules may have arrays of the same name. No name at all stands for any.
  function columns_named(previous, name) result(buffer)
    type(buffer_type), pointer, intent(in) :: previous
    character(len=*), optional, intent(in) :: name
    type(buffer_type), pointer :: buffer
    buffer => state%columns
    if (associated(previous)) buffer => previous%next
    do while (associated(buffer) .and. present(name))
      if (buffer%name == 'array ' // name) return
      buffer => buffer%next
    end do
  end function columns_named

  !> Whether the device has the present values of an array. Under `verify` it is taken to.
  logical function columns_are_on_device(name)
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer
    buffer => null()
    buffer => columns_named(buffer, name)
    columns_are_on_device = associated(buffer)
    do while (associated(buffer) .and. .not. state%verifying)
      if (buffer%newer == ON_HOST) columns_are_on_device = .false.
      buffer => columns_named(buffer, name)
    end do
  end function columns_are_on_device

  function mirror(name, host, bytes) result(buffer)
    character(len=*), intent(in) :: name
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    type(buffer_type), pointer :: buffer
    buffer => null()
    do
      buffer => columns_named(buffer, name)
      if (.not. associated(buffer)) return
      if (buffer%host_bytes /= bytes) cycle
      if (buffer%host == 0) buffer%host = host
      if (buffer%host == host) return
    end do
  end function mirror

  !> An array of this name has been allocated again, so a buffer that holds nothing new may be the old one's.
  subroutine release_stale(name)
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer, next
    next => state%columns
    state%columns => null()
    do while (associated(next))
      buffer => next
      next => buffer%next
      if (buffer%name == 'array ' // name .and. (buffer%newer == ON_HOST .or. buffer%host == 0)) then
        call release_buffer(buffer)
      else
        buffer%next => state%columns
        state%columns => buffer
      end if
    end do
  end subroutine release_stale

  logical function is_followed(buffer)
    type(buffer_type), intent(in) :: buffer
    is_followed = columns_are_followed(buffer%name(len('array ') + 1:)) .and. .not. state%verifying
  end function is_followed

  logical function columns_are_followed(name)
    character(len=*), intent(in) :: name
    columns_are_followed = associated(watched_array('columns of ' // name))
  end function columns_are_followed

  !> Before an invoke: every use of this array by host code is announced.
  subroutine ocl_host_follow_columns(name)
    character(len=*), intent(in) :: name
    call watch_array('columns of ' // name)
  end subroutine ocl_host_follow_columns

  !> Before the host reads the array.
  subroutine ocl_host_read_columns(name)
    character(len=*), intent(in) :: name
    call announce(.false., name)
  end subroutine ocl_host_read_columns

  !> Before the host changes or frees the array; with no name, before a kernel runs on the host.
  subroutine ocl_host_write_columns(name)
    character(len=*), optional, intent(in) :: name
    call announce(.true., name)
  end subroutine ocl_host_write_columns

  !> Before a local array ceases to exist. Its buffer will do for the next, wherever that is.
  subroutine ocl_host_forget_columns(name)
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer
    if (.not. started()) return
    buffer => null()
    do
      buffer => columns_named(buffer, name)
      if (.not. associated(buffer)) return
      buffer%host = 0
      ! A write that was announced before a loop may be still to come.
      if (buffer%newer == ON_DEVICE) buffer%newer = NEITHER
    end do
  end subroutine ocl_host_forget_columns

  subroutine announce(writes, name)
    logical, intent(in) :: writes
    character(len=*), optional, intent(in) :: name
    type(buffer_type), pointer :: buffer
    if (.not. started()) return
    buffer => null()
    do
      buffer => columns_named(buffer, name)
      if (.not. associated(buffer)) return
      call hand_to_host(buffer, writes)
    end do
  end subroutine announce

  subroutine hand_to_host(buffer, writes)
    type(buffer_type), intent(inout) :: buffer
    logical, intent(in) :: writes
    if (buffer%newer == ON_DEVICE) call transfer_bytes(buffer, buffer%host, buffer%host_bytes, .false.)
    if (buffer%newer == ON_DEVICE) buffer%newer = NEITHER
    if (writes) buffer%newer = ON_HOST
  end subroutine hand_to_host

  !> After a launch that has written columns.
  subroutine ocl_columns_written()
    type(buffer_type), pointer :: buffer
    buffer => state%columns
    do while (associated(buffer))
      if (.not. is_followed(buffer)) call hand_to_host(buffer, writes=.true.)
      buffer => buffer%next
    end do
  end subroutine ocl_columns_written

  !> After an invoke in which `reader` may have read other columns of this array than its own.
  subroutine ocl_no_halo_in_columns(name, reader)
    character(len=*), intent(in) :: name, reader
    type(buffer_type), pointer :: none
    none => null()
    if (get_num_ranks() > 1 .and. associated(columns_named(none, name))) call fail(reader // ' may read other columns of ' // &
      name // ', which kernels write and whose halo is not exchanged; keep what neighbours need in a field, or run on one rank')
  end subroutine ocl_no_halo_in_columns

end module psyocl_columns
