!> Queues, and the barriers that order commands across them.
!!
!! Every command says which buffers it reads and writes. That finds read-after-write,
!! write-after-read and write-after-write across invokes and PSy files, whichever fields the
!! caller passes. One in-order queue never needs a barrier.
module psyocl_queues
  use clfortran
  use fortcl, only: cl_context, cl_device, get_cmd_queues
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: settle_bill
  implicit none
  private
  public :: adopt_queues, queue_slot, order_after, note_command, finish_queues, flush_queues, map_to_host, unmap

  !> CL_MAP_READ and CL_MAP_WRITE, which FortCL lacks.
  integer(c_int64_t), parameter, public :: MAP_READ_WRITE = 3

contains

  !> Take those of FortCL's queues that are as we need them: the program may have made them first.
  subroutine adopt_queues()
    integer(handle), pointer :: granted(:)
    integer(long), target :: properties
    integer(c_size_t) :: bytes
    integer :: q
    granted => get_cmd_queues()
    do q = 1, min(size(granted), MAX_QUEUES)
      call check(clGetCommandQueueInfo(granted(q), CL_QUEUE_PROPERTIES, 8_c_size_t, c_loc(properties), bytes), &
                 'clGetCommandQueueInfo', 'a queue')
      if (properties /= state%properties) exit
      call check(clRetainCommandQueue(granted(q)), 'clRetainCommandQueue', 'a queue')
      state%queues(q) = granted(q)
      state%queue_count = q
    end do
    q = queue_slot(1)
  end subroutine adopt_queues

  !> Where in state%queues the queue with this number is; it is created if need be.
  integer function queue_slot(number)
    integer, intent(in) :: number
    integer(c_int32_t) :: status
    queue_slot = modulo(number - 1, MAX_QUEUES) + 1
    do while (state%queue_count < queue_slot)
      state%queues(state%queue_count + 1) = clCreateCommandQueue(cl_context, cl_device, state%properties, status)
      call check(status, 'clCreateCommandQueue', 'a queue')
      state%queue_count = state%queue_count + 1
    end do
  end function queue_slot

  !> Make the next command of queue q wait for what it depends on through `buffer`.
  subroutine order_after(q, buffer, writes)
    integer, intent(in) :: q
    type(buffer_type), intent(in) :: buffer
    logical, intent(in) :: writes
    integer :: p
    call unmap(buffer)
    associate (storage => buffer%storage)
      if (storage%writer > 0) call queue_barrier(q, storage%writer, storage%written)
      if (.not. writes) return
      do p = 1, state%queue_count
        call queue_barrier(q, p, storage%read(p))
      end do
    end associate
  end subroutine order_after

  !> Record that the latest command, on queue q, uses `buffer`.
  subroutine note_command(q, buffer, writes)
    integer, intent(in) :: q
    type(buffer_type), intent(in) :: buffer
    logical, intent(in) :: writes
    state%commands = state%commands + 1
    if (writes) then
      buffer%storage%writer = q
      buffer%storage%written = state%commands
    else
      buffer%storage%read(q) = state%commands
    end if
  end subroutine note_command

  !> OpenCL lets the host use an array that a buffer lies in only while the buffer is mapped, and
  !! the device only while it is not. It stays mapped until the device's next command on it.
  subroutine map_to_host(buffer)
    type(buffer_type), intent(in) :: buffer
    integer(c_int32_t) :: status
    if (buffer%storage%mapped /= 0) return
    call finish_queues(buffer%name)
    buffer%storage%mapped = address(clEnqueueMapBuffer(state%queues(1), buffer%memory, CL_TRUE, MAP_READ_WRITE, &
      0_c_size_t, int(buffer%storage%bytes, c_size_t), NO_EVENTS, c_null_ptr, c_null_ptr, status))
    call check(status, 'clEnqueueMapBuffer', buffer%name)
  end subroutine map_to_host

  subroutine unmap(buffer)
    type(buffer_type), intent(in) :: buffer
    if (buffer%storage%mapped == 0) return
    call check(clEnqueueUnmapMemObject(state%queues(1), buffer%memory, pointer_to(buffer%storage%mapped), NO_EVENTS, &
                                       c_null_ptr, c_null_ptr), 'clEnqueueUnmapMemObject', buffer%name)
    buffer%storage%mapped = 0
    call note_command(1, buffer, .true.)
  end subroutine unmap

  !> Hold queue q until `command` of queue p is complete.
  subroutine queue_barrier(q, p, command)
    integer, intent(in) :: q, p
    integer(long), intent(in) :: command
    integer(handle), target :: marker
    if (command <= max(state%finished, state%awaited(p,q))) return
    if (p /= q) then
      call check(clEnqueueMarkerWithWaitList(state%queues(p), NO_EVENTS, c_null_ptr, c_loc(marker)), &
                 'clEnqueueMarkerWithWaitList', 'a queue')
      call check(clFlush(state%queues(p)), 'clFlush', 'a queue')
      call check(clEnqueueBarrierWithWaitList(state%queues(q), 1_c_int32_t, c_loc(marker), c_null_ptr), &
                 'clEnqueueBarrierWithWaitList', 'a queue')
      call check(clReleaseEvent(marker), 'clReleaseEvent', 'a queue')
    end if
    ! Also after the barrier above, which in PoCL takes the place of earlier ones without waiting for them.
    if (iand(state%properties, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) /= 0) then
      call check(clEnqueueBarrierWithWaitList(state%queues(q), NO_EVENTS, c_null_ptr, c_null_ptr), &
                 'clEnqueueBarrierWithWaitList', 'a queue')
    end if
    state%awaited(p,q) = state%commands
  end subroutine queue_barrier

  !> Wait for the device. `subject` names the work, should it have failed.
  subroutine finish_queues(subject)
    character(len=*), intent(in) :: subject
    integer :: q
    if (state%profile) call settle_bill()
    if (state%finished == state%commands) return
    do q = 1, state%queue_count
      call check(clFinish(state%queues(q)), 'clFinish', subject)
    end do
    state%finished = state%commands
  end subroutine finish_queues

  !> Start the queued work. Wait only if the host is so far ahead that the queues eat memory.
  subroutine flush_queues(subject)
    character(len=*), intent(in) :: subject
    integer :: q
    if (state%commands - state%finished > 100000) call finish_queues(subject)
    ! NVIDIA's driver starts work as it is enqueued.
    if (state%finished == state%commands .or. state%is_nvidia) return
    do q = 1, state%queue_count
      call check(clFlush(state%queues(q)), 'clFlush', subject)
    end do
  end subroutine flush_queues

end module psyocl_queues
