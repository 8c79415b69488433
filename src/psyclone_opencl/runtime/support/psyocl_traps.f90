!> Hands the host the points at which a kernel came to a path that no device can take.
!!
!! The kernel marks such a point with the number of the trap, and takes back its stores. The PSy
!! layer looks at once, so all launches share one buffer of marks.
module psyocl_traps
  use clfortran
  use parallel_mod, only: get_num_ranks, get_rank
  use psyocl_system
  use psyocl_state
  use psyocl_messages, only: say
  use psyocl_queues, only: order_after, note_command
  use psyocl_buffers, only: transfer_bytes
  use psyocl_scratch, only: scratch_type, reserve, clear
  use psyocl_arguments, only: OCL_WRITE, ocl_add_buffer, ocl_set_count
  use psyocl_launches, only: ocl_launch
  implicit none
  private
  public :: ocl_set_traps, ocl_save_fields, ocl_trapped, ocl_take_over, ocl_trap_at, ocl_announce_stop

  !> Elements ahead of the marks. The first says whether there is any.
  integer, parameter :: HEADER = 4

  type(scratch_type) :: marks
  !> The host's copy of the marks, and the window of the launch that made them.
  integer(c_int16_t), allocatable, target :: numbers(:)
  integer :: window(4) = 0
  !> Of the fields that the latest launch writes, as they were before it.
  type(scratch_type), allocatable :: copies(:)

contains

  !> Two arguments: the marks, and the length of their rows. Set the boxes first.
  subroutine ocl_set_traps(launch)
    type(ocl_launch), intent(inout) :: launch
    if (marks%bytes < 2 * elements(launch%window)) then
      call reserve(marks, 2 * elements(launch%window), 'the points at which kernels need the host')
      call clear(marks)
    end if
    call ocl_add_buffer(launch, marks%buffer, OCL_WRITE)
    call ocl_set_count(launch, launch%window(2))
  end subroutine ocl_set_traps

  pure integer(long) function elements(box)
    integer, intent(in) :: box(4)
    elements = HEADER + int(box(2), long) * box(4)
  end function elements

  !> Wait for the launch, and say whether any of its points reached a trap.
  logical function ocl_trapped()
    integer(c_int16_t), target :: found
    call transfer_bytes(marks%buffer, address(c_loc(found)), 2_long, .false., counted=.false.)
    ocl_trapped = found /= 0
  end function ocl_trapped

  !> Fetch the marks for ocl_trap_at. With `restore`, put back what ocl_save_fields saved.
  subroutine ocl_take_over(launch, restore)
    type(ocl_launch), intent(in) :: launch
    logical, intent(in) :: restore
    window = launch%window
    if (allocated(numbers)) deallocate(numbers)
    allocate(numbers(elements(window)))
    call transfer_bytes(marks%buffer, address(c_loc(numbers)), 2 * elements(window), .false., counted=.false.)
    call clear(marks)
    if (restore) call copy_fields(launch, back=.true.)
  end subroutine ocl_take_over

  !> The number of the trap that a point reached, or 0.
  integer function ocl_trap_at(i, j)
    integer, intent(in) :: i, j
    ocl_trap_at = 0
    if (i < window(1) .or. i > window(2) .or. j < window(3) .or. j > window(4)) return
    ocl_trap_at = numbers(HEADER + (j - 1_long) * window(2) + i)
  end function ocl_trap_at

  !> Fortran's own message says neither where it comes from nor at which point.
  subroutine ocl_announce_stop(place, i, j)
    character(len=*), intent(in) :: place
    integer, intent(in) :: i, j
    character(len=:), allocatable :: text
    text = place // ' stops the program at point (' // decimal(i) // ', ' // decimal(j) // ')'
    if (get_num_ranks() > 1) text = text // ' of rank ' // decimal(get_rank())
    call say(text)
  end subroutine ocl_announce_stop

  !> Before a launch that the host may have to do again from the start.
  subroutine ocl_save_fields(launch)
    type(ocl_launch), intent(in) :: launch
    call copy_fields(launch, back=.false.)
  end subroutine ocl_save_fields

  subroutine copy_fields(launch, back)
    type(ocl_launch), intent(in) :: launch
    logical, intent(in) :: back
    type(buffer_type), pointer :: field
    integer :: k, used
    if (.not. allocated(copies)) allocate(copies(0))
    used = 0
    do k = 1, launch%count
      field => launch%list(k)%buffer
      if (iand(launch%list(k)%use, OCL_WRITE) == 0) cycle
      ! Marks and work arrays mirror nothing of the host's.
      if (field%host_bytes == 0) cycle
      used = used + 1
      if (used > size(copies)) copies = [copies, scratch_type()]
      call reserve(copies(used), field%host_bytes, 'a copy of ' // trim(field%name))
      if (back) then
        call copy(field, copies(used)%buffer, field%host_bytes)
      else
        call copy(copies(used)%buffer, field, field%host_bytes)
      end if
    end do
  end subroutine copy_fields

  subroutine copy(to, from, bytes)
    type(buffer_type), intent(inout) :: to, from
    integer(long), intent(in) :: bytes
    call order_after(1, from, .false.)
    call order_after(1, to, .true.)
    call check(clEnqueueCopyBuffer(state%queues(1), from%memory, to%memory, 0_c_size_t, 0_c_size_t, &
               int(bytes, c_size_t), NO_EVENTS, c_null_ptr, c_null_ptr), 'clEnqueueCopyBuffer', to%name)
    call note_command(1, from, .false.)
    call note_command(1, to, .true.)
  end subroutine copy

end module psyocl_traps
