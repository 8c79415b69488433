!> Large transfers, through pinned host memory.
!!
!! The bus reaches its speed only from pinned memory, and is then several times faster than one
!! core can copy. So an array is divided among lanes, each a thread with its own queue and two
!! pinned chunks: the bus moves one chunk while the thread copies the other.
module psyocl_staging
  use clfortran
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: finish_queues, MAP_READ_WRITE
  implicit none
  private
  public :: STAGED_BYTES, transfer_staged, pinned_memory

  integer(long), parameter :: CHUNK = 2 * 2**20
  !> The least that is worth a lane.
  integer(long), parameter :: STAGED_BYTES = 2 * CHUNK

  !> One thread's part of a transfer: bytes `first` to `last` - 1.
  type :: lane_type
    integer(handle) :: queue, pinned, memory, host
    integer(long) :: first, last
    logical :: sends
    integer(c_int32_t) :: status = 0
    integer(handle) :: thread = 0, events(0:1) = 0
  end type lane_type

  interface
    integer(c_int) function pthread_create(thread, attributes, routine, argument) bind(c, name='pthread_create')
      import
      integer(handle), intent(out) :: thread
      type(c_ptr), value :: attributes, argument
      type(c_funptr), value :: routine
    end function
    integer(c_int) function pthread_join(thread, outcome) bind(c, name='pthread_join')
      import
      integer(handle), value :: thread
      type(c_ptr), value :: outcome
    end function
  end interface

contains

  !> Copy between host memory and the start of a buffer, and wait until that is done.
  subroutine transfer_staged(buffer, host, bytes, sends)
    type(buffer_type), intent(in) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    logical, intent(in) :: sends
    type(lane_type), target :: lanes(MAX_LANES)
    logical :: threaded(MAX_LANES)
    type(c_ptr) :: ignored
    integer(long) :: share
    integer :: used, k

    used = int(min(bytes / STAGED_BYTES, int(MAX_LANES, long)))
    share = (bytes / used / 4096 + 1) * 4096
    do k = 1, used
      if (state%lane_queues(k) == 0) call open_lane(k)
      lanes(k) = lane_type(state%lane_queues(k), state%lane_memory(k), buffer%memory, host, (k - 1) * share, &
                           min(k * share, bytes), sends)
    end do
    call finish_queues(buffer%name)
    threaded = .false.
    do k = 2, used
      threaded(k) = pthread_create(lanes(k)%thread, c_null_ptr, c_funloc(run_lane), c_loc(lanes(k))) == 0
    end do
    do k = 1, used
      if (.not. threaded(k)) then
        ignored = run_lane(c_loc(lanes(k)))
      else if (pthread_join(lanes(k)%thread, c_null_ptr) /= 0) then
        call fail('pthread_join failed for ' // trim(buffer%name))
      end if
    end do
    call check(minval(lanes(:used)%status), trim(merge('clEnqueueWriteBuffer', 'clEnqueueReadBuffer ', sends)), buffer%name)
  end subroutine transfer_staged

  subroutine open_lane(k)
    integer, intent(in) :: k
    integer(c_int32_t) :: status
    state%lane_queues(k) = clCreateCommandQueue(state%context, state%device, 0_c_int64_t, status)
    call check(status, 'clCreateCommandQueue', 'transfers')
    state%lane_memory(k) = pinned_memory(2 * CHUNK, state%lane_queues(k), 'pinned memory')
  end subroutine open_lane

  !> Drivers pin the memory that they allocate for the host. Only a caller that keeps `owner` can give it back.
  integer(handle) function pinned_memory(bytes, queue, subject, owner) result(start)
    integer(long), intent(in) :: bytes
    integer(handle), intent(in) :: queue
    character(len=*), intent(in) :: subject
    integer(handle), optional, intent(out) :: owner
    integer(handle) :: memory
    integer(c_int32_t) :: status
    memory = clCreateBuffer(state%context, ior(CL_MEM_READ_WRITE, CL_MEM_ALLOC_HOST_PTR), int(bytes, c_size_t), &
                            c_null_ptr, status)
    call check(status, 'clCreateBuffer', subject)
    start = address(clEnqueueMapBuffer(queue, memory, CL_TRUE, MAP_READ_WRITE, 0_c_size_t, int(bytes, c_size_t), &
                                       NO_EVENTS, c_null_ptr, c_null_ptr, status))
    call check(status, 'clEnqueueMapBuffer', subject)
    if (present(owner)) owner = memory
  end function pinned_memory

  !> What a thread does. It and its helpers are RECURSIVE so that each thread has its own variables.
  recursive type(c_ptr) function run_lane(argument) bind(c, name='') result(nothing)
    type(c_ptr), value :: argument
    type(lane_type), pointer :: lane
    integer(long) :: start
    integer :: slot
    nothing = c_null_ptr
    call c_f_pointer(argument, lane)
    slot = 0
    if (.not. lane%sends) call enqueue_chunk(lane, slot, lane%first)
    do start = lane%first, lane%last - 1, CHUNK
      if (.not. lane%sends) call enqueue_chunk(lane, 1 - slot, start + CHUNK)
      call await_chunk(lane, slot)
      if (lane%sends) then
        call copy_bytes(lane%pinned + slot * CHUNK, lane%host + start, min(CHUNK, lane%last - start))
        call enqueue_chunk(lane, slot, start)
      else
        call copy_bytes(lane%host + start, lane%pinned + slot * CHUNK, min(CHUNK, lane%last - start))
      end if
      slot = 1 - slot
    end do
    call await_chunk(lane, 0)
    call await_chunk(lane, 1)
  end function run_lane

  recursive subroutine enqueue_chunk(lane, slot, start)
    type(lane_type), target, intent(inout) :: lane
    integer, intent(in) :: slot
    integer(long), intent(in) :: start
    integer(c_size_t) :: bytes
    if (start >= lane%last .or. lane%status /= 0) return
    bytes = int(min(CHUNK, lane%last - start), c_size_t)
    if (lane%sends) then
      lane%status = clEnqueueWriteBuffer(lane%queue, lane%memory, CL_FALSE, int(start, c_size_t), bytes, &
                                         pointer_to(lane%pinned + slot * CHUNK), NO_EVENTS, c_null_ptr, c_loc(lane%events(slot)))
    else
      lane%status = clEnqueueReadBuffer(lane%queue, lane%memory, CL_FALSE, int(start, c_size_t), bytes, &
                                        pointer_to(lane%pinned + slot * CHUNK), NO_EVENTS, c_null_ptr, c_loc(lane%events(slot)))
    end if
    if (lane%status == 0) lane%status = clFlush(lane%queue)
  end subroutine enqueue_chunk

  recursive subroutine await_chunk(lane, slot)
    type(lane_type), target, intent(inout) :: lane
    integer, intent(in) :: slot
    if (lane%events(slot) == 0 .or. lane%status /= 0) return
    lane%status = clWaitForEvents(1_c_int32_t, c_loc(lane%events(slot)))
    if (lane%status == 0) lane%status = clReleaseEvent(lane%events(slot))
    lane%events(slot) = 0
  end subroutine await_chunk

end module psyocl_staging
