!> The device memory behind buffers. Assigning a field shares its storage, and the first write to
!! shared storage moves the writer to a copy.
module psyocl_storage
  use clfortran
  use psyocl_system
  use psyocl_state
  use psyocl_queues
  use psyocl_profile, only: tally, event_seconds
  implicit none
  private
  public :: new_storage, drop_storage, share_storage, prepare_write, is_key

  !> Swaps, sweeps and local fields give up storage and need it again in every step, so some is kept.
  integer, parameter :: MAX_SPARES = 32
  !> A request is slight if it is this many times smaller than a spare.
  integer, parameter :: SLIGHT = 16
  integer(long), parameter :: LEAST_STAGGERED = 2**16

  interface
    type(c_ptr) function c_malloc(bytes) bind(c, name='malloc')
      import :: c_ptr, c_size_t
      integer(c_size_t), value :: bytes
    end function c_malloc
    subroutine c_free(block) bind(c, name='free')
      import :: c_ptr
      type(c_ptr), value :: block
    end subroutine c_free
  end interface

contains

  !> Give a buffer that has none storage of its own: in `host`, if that is present.
  subroutine new_storage(buffer, bytes, host)
    type(buffer_type), intent(inout) :: buffer
    integer(long), intent(in) :: bytes
    integer(handle), optional, intent(in) :: host
    type(storage_type), pointer :: storage
    storage => null()
    if (.not. present(host)) storage => spare_storage(bytes)
    if (.not. associated(storage)) then
      ! So spares add little to the most memory that the program needs. They are not given up for a
      ! mere list of points, whose length may change in every step.
      if (bytes >= largest_spare() / SLIGHT) call trim_spares(0, buffer%name)
      allocate(storage)
      if (state%shares_memory .and. bytes >= LEAST_STAGGERED .and. .not. present(host)) then
        storage%memory = created(bytes, buffer, staggered(storage, bytes, buffer%name))
      else
        storage%memory = created(bytes, buffer, host)
      end if
      storage%bytes = bytes
      state%serial = state%serial + 1
      storage%serial = state%serial
    end if
    call use_storage(buffer, storage)
  end subroutine new_storage

  !> Large blocks from a CPU's driver all start at the same place in a page. The same point of every
  !! field then falls in one set of the cache, which halves the speed of a kernel with many fields.
  integer(handle) function staggered(storage, bytes, name) result(start)
    type(storage_type), intent(inout) :: storage
    integer(long), intent(in) :: bytes
    character(len=*), intent(in) :: name
    integer(handle), parameter :: PAGE = 4096, STEP = 2 * PAGE + 5 * 128
    integer, save :: turn = 0
    turn = mod(turn + 1, 32)
    storage%block = address(c_malloc(int(bytes + PAGE + turn * STEP, c_size_t)))
    if (storage%block == 0) call fail('there is no memory for ' // trim(name) // ' of ' // decimal(bytes) // ' bytes')
    start = (storage%block + PAGE - 1) / PAGE * PAGE + turn * STEP
  end function staggered

  !> New OpenCL memory for a buffer. If it is the buffer's first, its handle is to be the key. A driver
  !! may reuse the handle of released memory, which will not do while that is another buffer's key.
  recursive integer(handle) function created(bytes, buffer, host) result(memory)
    integer(long), intent(in) :: bytes
    type(buffer_type), intent(in) :: buffer
    integer(handle), optional, intent(in) :: host
    integer(c_int32_t) :: status
    integer(handle) :: refused
    if (present(host)) then
      memory = clCreateBuffer(state%context, ior(CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR), int(bytes, c_size_t), &
                              pointer_to(host), status)
    else
      ! FortCL's create_rw_buffer would end with status 0 when the device is full.
      memory = clCreateBuffer(state%context, CL_MEM_READ_WRITE, int(max(bytes, 8_long), c_size_t), c_null_ptr, status)
    end if
    if (status /= 0) call check(status, 'clCreateBuffer', trim(buffer%name) // ' of ' // decimal(bytes) // ' bytes')
    if (buffer%key /= 0 .or. .not. is_key(memory)) return
    refused = memory
    memory = created(bytes, buffer, host)
    call check(clReleaseMemObject(refused), 'clReleaseMemObject', buffer%name)
  end function created

  logical function is_key(memory)
    integer(handle), intent(in) :: memory
    type(buffer_type), pointer :: buffer
    buffer => state%buffers
    do while (associated(buffer))
      if (buffer%key == memory) exit
      buffer => buffer%next
    end do
    is_key = associated(buffer)
  end function is_key

  subroutine use_storage(buffer, storage)
    type(buffer_type), intent(inout) :: buffer
    type(storage_type), pointer, intent(in) :: storage
    storage%users = storage%users + 1
    buffer%storage => storage
    buffer%memory = storage%memory
    buffer%serial = storage%serial
  end subroutine use_storage

  !> Take a buffer's storage away. If no other buffer uses it, it is released or becomes a spare.
  subroutine drop_storage(buffer, reusable)
    type(buffer_type), intent(inout) :: buffer
    logical, intent(in) :: reusable
    type(storage_type), pointer :: storage
    storage => buffer%storage
    if (.not. associated(storage)) return
    call unmap(buffer)
    buffer%storage => null()
    storage%users = storage%users - 1
    if (storage%users > 0) return
    if (reusable .and. .not. buffer%in_place) then
      storage%next => state%spares
      state%spares => storage
      call trim_spares(MAX_SPARES, buffer%name)
    else
      call release(storage, buffer%name)
    end if
  end subroutine drop_storage

  !> Make `to` hold the values that `from` has on the device, without copying them.
  subroutine share_storage(to, from)
    type(buffer_type), intent(inout) :: to
    type(buffer_type), intent(in) :: from
    call drop_storage(to, reusable=.true.)
    call use_storage(to, from%storage)
  end subroutine share_storage

  !> Call this before a command that writes the buffer, and read `buffer%memory` only after it.
  !! With `keep` false the present values are not needed.
  subroutine prepare_write(buffer, keep)
    type(buffer_type), intent(inout) :: buffer
    logical, optional, intent(in) :: keep
    type(buffer_type), allocatable :: shared
    logical :: keeps
    if (buffer%storage%users == 1) return
    keeps = .true.
    if (present(keep)) keeps = keep
    if (keeps) allocate(shared, source=buffer)
    buffer%storage%users = buffer%storage%users - 1
    call new_storage(buffer, (buffer%storage%bytes))
    if (.not. keeps) return
    shared%storage%was_copied = .true.
    call copy_storage(buffer, shared)
  end subroutine prepare_write

  subroutine copy_storage(to, from)
    type(buffer_type), intent(in) :: to, from
    integer(handle), target :: event
    type(c_ptr) :: wanted
    wanted = c_null_ptr
    if (state%profile) wanted = c_loc(event)
    call order_after(1, from, .false.)
    call order_after(1, to, .true.)
    call check(clEnqueueCopyBuffer(state%queues(1), from%memory, to%memory, 0_c_size_t, 0_c_size_t, &
                                   int(to%storage%bytes, c_size_t), NO_EVENTS, c_null_ptr, wanted), 'clEnqueueCopyBuffer', to%name)
    call note_command(1, from, .false.)
    call note_command(1, to, .true.)
    if (state%profile) call tally(state%on_device, to%storage%bytes, event_seconds(event, to%name), to%name)
  end subroutine copy_storage

  !> Take a spare of this size off the list, if there is one.
  function spare_storage(bytes) result(storage)
    integer(long), intent(in) :: bytes
    type(storage_type), pointer :: storage, before
    before => null()
    storage => state%spares
    do while (associated(storage))
      if (storage%bytes == bytes) exit
      before => storage
      storage => storage%next
    end do
    if (.not. associated(storage)) return
    if (associated(before)) then
      before%next => storage%next
    else
      state%spares => storage%next
    end if
  end function spare_storage

  integer(long) function largest_spare() result(bytes)
    type(storage_type), pointer :: storage
    bytes = 0
    storage => state%spares
    do while (associated(storage))
      bytes = max(bytes, storage%bytes)
      storage => storage%next
    end do
  end function largest_spare

  !> Release all but the first `kept` spares.
  subroutine trim_spares(kept, subject)
    integer, intent(in) :: kept
    character(len=*), intent(in) :: subject
    type(storage_type), pointer :: storage, next
    integer :: position
    next => state%spares
    if (kept == 0) state%spares => null()
    position = 0
    do while (associated(next))
      storage => next
      next => storage%next
      position = position + 1
      if (position == kept) storage%next => null()
      if (position > kept) call release(storage, subject)
    end do
  end subroutine trim_spares

  subroutine release(storage, subject)
    type(storage_type), pointer, intent(inout) :: storage
    character(len=*), intent(in) :: subject
    ! The memory stays taken while queued commands use it, and the host may be far ahead.
    call finish_queues(subject)
    call check(clReleaseMemObject(storage%memory), 'clReleaseMemObject', subject)
    call c_free(pointer_to(storage%block))
    deallocate(storage)
  end subroutine release

end module psyocl_storage
