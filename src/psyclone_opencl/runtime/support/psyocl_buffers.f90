!> Device buffers: creation, release and transfers, after which the host memory is free to use.
module psyocl_buffers
  use clfortran
  use kind_params_mod, only: go_wp
  use psyocl_system
  use psyocl_state
  use psyocl_queues
  use psyocl_profile, only: tally
  use psyocl_storage, only: new_storage, drop_storage, prepare_write, is_key
  use psyocl_staging, only: STAGED_BYTES, transfer_staged
  use psyocl_small_transfers, only: SMALL_BYTES, read_small, write_small
  implicit none
  private
  public :: new_buffer, release_buffer, register, find_buffer, evict, transfer_bytes, transfer_box, keep_shadow
  public :: host_values, whole_box, settle, asks_settler, run_all_waiting

  abstract interface
    !> Gives 1 if it has taken on the wrap.
    integer(c_int) function settler_interface(buffer, request, wrap) bind(c)
      import :: c_int, c_ptr
      type(c_ptr), value :: buffer
      integer(c_int), value :: request
      integer(c_int), intent(in) :: wrap(6)
    end function settler_interface
  end interface

contains

  !> With `host`, the device works in that memory instead of its own.
  function new_buffer(bytes, name, host) result(buffer)
    integer(long), intent(in) :: bytes
    character(len=*), intent(in) :: name
    integer(handle), optional, intent(in) :: host
    type(buffer_type), pointer :: buffer
    allocate(buffer)
    buffer%name = name
    buffer%in_place = present(host)
    call new_storage(buffer, bytes, host)
    state%serial = state%serial + 1
    buffer%number = state%serial
    ! Spare memory may still be the key of the field that had it first. No handle is odd.
    buffer%key = merge(int(2 * buffer%number + 1, handle), buffer%memory, is_key(buffer%memory))
  end function new_buffer

  !> Before any use of a buffer but by a launch that may wait: do the work that has been put off.
  subroutine settle(buffer)
    type(buffer_type), target, intent(inout) :: buffer
    logical :: ignored
    buffer%unread = -1
    ignored = asks_settler(buffer, DO_ALL_WORK)
    buffer%unread = -1
  end subroutine settle

  !> Enqueue every launch that waits.
  subroutine run_all_waiting()
    type(buffer_type), pointer :: buffer
    logical :: ignored
    buffer => state%buffers
    do while (associated(buffer))
      if (buffer%pending > 0) ignored = asks_settler(buffer, RUN_WAITING_ONLY)
      buffer => buffer%next
    end do
  end subroutine run_all_waiting

  !> True if the wrap of a JOIN_WRAP now waits with the launches. If not, the buffer has been made current.
  logical function asks_settler(buffer, request, wrap)
    type(buffer_type), target, intent(inout) :: buffer
    integer(c_int), intent(in) :: request
    integer, optional, intent(in) :: wrap(6)
    procedure(settler_interface), pointer :: settler
    integer(c_int) :: given(6)
    asks_settler = .false.
    if (buffer%settler == 0) return
    given = 0
    if (present(wrap)) given = int(wrap, c_int)
    call c_f_procpointer(transfer(buffer%settler, c_null_funptr), settler)
    asks_settler = settler(c_loc(buffer), request, given) == 1
  end function asks_settler

  recursive subroutine release_buffer(buffer)
    type(buffer_type), pointer, intent(inout) :: buffer
    type(buffer_type), pointer :: before
    if (.not. associated(buffer)) return
    if (buffer%settler /= 0) call settle(buffer)
    associate (probes => buffer%probes)
      if (associated(probes%marks)) deallocate(probes%marks, probes%wanted%offsets, probes%changed%offsets)
      call release_buffer(probes%wanted%table)
      call release_buffer(probes%changed%table)
      call release_buffer(probes%values)
    end associate
    call drop_storage(buffer, reusable=buffer%managed)
    before => state%buffers
    do while (associated(before))
      if (associated(before%next, buffer)) before%next => buffer%next
      before => before%next
    end do
    if (associated(state%buffers, buffer)) state%buffers => buffer%next
    state%found = buffer_pointer()
    if (associated(buffer%shadow)) deallocate(buffer%shadow)
    if (associated(buffer%saved)) deallocate(buffer%saved)
    deallocate(buffer)
  end subroutine release_buffer

  !> List `buffer` as the mirror of a host array.
  subroutine register(buffer, host, bytes)
    type(buffer_type), pointer, intent(in) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    call evict(host, bytes)
    buffer%host = host
    buffer%host_bytes = bytes
    buffer%next => state%buffers
    state%buffers => buffer
  end subroutine register

  !> Release the mirrors of whatever lay in this host memory: it has been freed and used again.
  !! Fields have no finaliser, so this is what reclaims those that went out of scope.
  subroutine evict(host, bytes)
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    type(buffer_type), pointer :: buffer, next
    next => state%buffers
    do while (associated(next))
      buffer => next
      next => buffer%next
      if (buffer%host < host + bytes .and. host < buffer%host + buffer%host_bytes) call release_buffer(buffer)
    end do
  end subroutine evict

  !> The listed buffer with this key, if any.
  function find_buffer(key) result(buffer)
    type(c_ptr), intent(in) :: key
    type(buffer_type), pointer :: buffer
    associate (last => state%found(modulo(address(key), size(state%found, kind=handle))))
      buffer => last%buffer
      if (associated(buffer)) then
        if (buffer%key == address(key)) return
      end if
      buffer => state%buffers
      do while (associated(buffer))
        if (buffer%key == address(key)) exit
        buffer => buffer%next
      end do
      last%buffer => buffer
    end associate
  end function find_buffer

  !> A field's host array, counted from 1 whatever its own bounds are.
  function host_values(buffer) result(values)
    type(buffer_type), intent(in) :: buffer
    real(go_wp), pointer, contiguous :: values(:,:)
    call c_f_pointer(pointer_to(buffer%host), values, [buffer%nx, buffer%ny])
  end function host_values

  pure function whole_box(buffer)
    type(buffer_type), intent(in) :: buffer
    integer :: whole_box(4)
    whole_box = [1, buffer%nx, 1, buffer%ny]
  end function whole_box

  !> Copy between host memory and the start of a buffer. Our own bookkeeping is not `counted`.
  subroutine transfer_bytes(buffer, host, bytes, sends, counted)
    type(buffer_type), intent(inout) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    logical, intent(in) :: sends
    logical, optional, intent(in) :: counted
    real(c_double) :: began
    if (bytes == 0) return
    if (sends) call prepare_write(buffer, keep=bytes < buffer%storage%bytes)
    began = begin_transfer(buffer, sends)
    if (bytes >= STAGED_BYTES .and. .not. (buffer%in_place .or. state%shares_memory)) then
      call transfer_staged(buffer, host, bytes, sends)
    else if (bytes <= SMALL_BYTES .and. buffer%host == 0) then
      ! Not for a field: the program may go on to use its `device_ptr` on a queue of its own.
      if (sends) call write_small(buffer, host, bytes)
      if (.not. sends) call read_small(buffer, host, bytes)
    else if (sends) then
      call check(clEnqueueWriteBuffer(state%queues(1), buffer%memory, CL_TRUE, 0_c_size_t, int(bytes, c_size_t), &
                 pointer_to(host), NO_EVENTS, c_null_ptr, c_null_ptr), 'clEnqueueWriteBuffer', buffer%name)
    else
      call check(clEnqueueReadBuffer(state%queues(1), buffer%memory, CL_TRUE, 0_c_size_t, int(bytes, c_size_t), &
                 pointer_to(host), NO_EVENTS, c_null_ptr, c_null_ptr), 'clEnqueueReadBuffer', buffer%name)
    end if
    call end_transfer(buffer, bytes, sends, began, counted)
  end subroutine transfer_bytes

  !> Copy the points box = [i1, i2, j1, j2] between a field's buffer and the same points of `host`.
  subroutine transfer_box(buffer, host, box, sends)
    type(buffer_type), intent(inout) :: buffer
    integer(handle), intent(in) :: host
    integer, intent(in) :: box(4)
    logical, intent(in) :: sends
    integer(c_size_t), target :: origin(3), region(3)
    integer(c_size_t) :: pitch, element
    real(c_double) :: began

    if (all(box == whole_box(buffer))) then
      call transfer_bytes(buffer, host, buffer%host_bytes, sends, counted=.not. buffer%in_place)
      return
    end if
    if (sends) call prepare_write(buffer)
    pitch = buffer%host_bytes / buffer%ny
    element = pitch / buffer%nx
    origin = [integer(c_size_t) :: (box(1) - 1) * element, box(3) - 1, 0]
    region = [integer(c_size_t) :: (box(2) - box(1) + 1) * element, box(4) - box(3) + 1, 1]
    began = begin_transfer(buffer, sends)
    if (box(4) == buffer%ny .and. box(1) > 1) then
      call transfer_last_row()
      region(2) = region(2) - 1
    end if
    if (region(2) > 0) call transfer_rows()
    call end_transfer(buffer, int(region(1) * (box(4) - box(3) + 1), long), sends, began, counted=.not. buffer%in_place)

  contains

    !> Some drivers count a whole pitch for a rectangle's last row, and so reject it at the end.
    subroutine transfer_last_row()
      integer(c_size_t) :: offset
      offset = (buffer%ny - 1) * pitch + origin(1)
      if (sends) then
        call check(clEnqueueWriteBuffer(state%queues(1), buffer%memory, CL_TRUE, offset, region(1), &
                   pointer_to(host + offset), NO_EVENTS, c_null_ptr, c_null_ptr), 'clEnqueueWriteBuffer', buffer%name)
      else
        call check(clEnqueueReadBuffer(state%queues(1), buffer%memory, CL_TRUE, offset, region(1), &
                   pointer_to(host + offset), NO_EVENTS, c_null_ptr, c_null_ptr), 'clEnqueueReadBuffer', buffer%name)
      end if
    end subroutine transfer_last_row

    subroutine transfer_rows()
      if (sends) then
        call check(clEnqueueWriteBufferRect(state%queues(1), buffer%memory, CL_TRUE, c_loc(origin), c_loc(origin), &
                   c_loc(region), pitch, 0_c_size_t, pitch, 0_c_size_t, pointer_to(host), NO_EVENTS, c_null_ptr, c_null_ptr), &
                   'clEnqueueWriteBufferRect', buffer%name)
      else
        call check(clEnqueueReadBufferRect(state%queues(1), buffer%memory, CL_TRUE, c_loc(origin), c_loc(origin), &
                   c_loc(region), pitch, 0_c_size_t, pitch, 0_c_size_t, pointer_to(host), NO_EVENTS, c_null_ptr, c_null_ptr), &
                   'clEnqueueReadBufferRect', buffer%name)
      end if
    end subroutine transfer_rows

  end subroutine transfer_box

  real(c_double) function begin_transfer(buffer, sends) result(began)
    type(buffer_type), intent(in) :: buffer
    logical, intent(in) :: sends
    if (state%profile) call finish_queues(buffer%name)
    call order_after(1, buffer, sends)
    began = seconds()
  end function begin_transfer

  subroutine end_transfer(buffer, bytes, sends, began, counted)
    type(buffer_type), intent(inout) :: buffer
    integer(long), intent(in) :: bytes
    logical, intent(in) :: sends
    real(c_double), intent(in) :: began
    logical, optional, intent(in) :: counted
    ! Even a blocking write may return before the data is in the buffer.
    if (sends) call note_command(1, buffer, .true.)
    if (present(counted)) then
      if (.not. counted) return
    end if
    if (sends) then
      call tally(state%to_device, bytes, seconds() - began, buffer%name)
    else
      call tally(state%from_device, bytes, seconds() - began, buffer%name)
    end if
  end subroutine end_transfer

  !> Remember host bytes, to notice later whether they have changed.
  subroutine keep_shadow(buffer, host, bytes)
    type(buffer_type), intent(inout) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    if (.not. associated(buffer%shadow)) allocate(buffer%shadow(bytes))
    if (bytes > 0) call copy_bytes(address(c_loc(buffer%shadow)), host, bytes)
  end subroutine keep_shadow

end module psyocl_buffers
