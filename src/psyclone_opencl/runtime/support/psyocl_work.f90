!> Device memory for kernels' work arrays. All launches share it, and it only grows.
!!
!! Each work-item has a part to itself. A launch whose work-items would need too much together is
!! enqueued a piece at a time.
module psyocl_work
  use clfortran
  use fortcl, only: cl_device
  use psyocl_system
  use psyocl_state
  use psyocl_devices, only: device_number, whole_number
  use psyocl_scratch, only: scratch_type, reserve
  use psyocl_arguments, only: arguments_type, OCL_WRITE
  use psyocl_shapes, only: shape_type, work_items
  implicit none
  private
  public :: piece_for_work, reserve_work

  !> The first work array of every launch is in the first area, and so on.
  type(scratch_type), allocatable :: areas(:)
  integer(long) :: budget = 0

contains

  !> The most points along i and j, up to `extent`, whose work arrays fit the budget.
  function piece_for_work(args, shape, extent) result(piece)
    class(arguments_type), intent(in) :: args
    type(shape_type), intent(in) :: shape
    integer, intent(in) :: extent(2)
    integer :: piece(2), axis
    if (budget == 0) budget = work_budget()
    piece = extent
    do axis = 2, 1, -1
      do while (piece(axis) > 1 .and. most_items(shape, piece) > budget / sum(args%list%work_bytes))
        if (axis == 1 .and. shape%width == 0) exit
        piece(axis) = (piece(axis) + 1) / 2
      end do
    end do
  end function piece_for_work

  !> Give the launch's work arrays room for a piece of this extent.
  subroutine reserve_work(args, shape, piece, label)
    class(arguments_type), intent(inout) :: args
    type(shape_type), intent(in) :: shape
    integer, intent(in) :: piece(2)
    character(len=*), intent(in) :: label
    integer(long) :: bytes
    integer :: k, used
    if (.not. allocated(areas)) allocate(areas(0))
    used = 0
    do k = 1, args%count
      bytes = args%list(k)%work_bytes * most_items(shape, piece)
      if (bytes == 0) cycle
      used = used + 1
      if (used > size(areas)) areas = [areas, scratch_type()]
      call reserve(areas(used), bytes, 'the work arrays of ' // label)
      args%list(k)%buffer => areas(used)%buffer
      args%list(k)%bits = areas(used)%buffer%memory
      args%list(k)%use = OCL_WRITE
    end do
  end subroutine reserve_work

  !> Work-items are rounded up to whole groups, which may be smaller than the shape asks.
  integer(long) function most_items(shape, extent)
    type(shape_type), intent(in) :: shape
    integer, intent(in) :: extent(2)
    most_items = product(int(work_items(shape, extent) + [max(shape%width, 1), shape%height] - 1, long))
  end function most_items

  !> An eighth of the device's memory, or less if the fields leave little, or what the user says.
  integer(long) function work_budget() result(bytes)
    character(len=*), parameter :: NAME = 'PSYCLONE_OPENCL_WORK_MEMORY'
    type(buffer_type), pointer :: buffer
    integer(long) :: total, free
    total = device_number(cl_device, CL_DEVICE_GLOBAL_MEM_SIZE)
    free = total
    buffer => state%buffers
    do while (associated(buffer))
      free = free - buffer%host_bytes
      buffer => buffer%next
    end do
    bytes = max(min(total / 8, free / 2), 1_long)
    if (environment(NAME) /= '') then
      bytes = whole_number(environment(NAME)) * 1024_long**2
      if (bytes <= 0) call fail(NAME // ' is "' // environment(NAME) // '", but should be a number of MiB, from 1')
    end if
    bytes = min(bytes, device_number(cl_device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))
  end function work_budget

end module psyocl_work
