!> A kernel object that remembers its arguments, and the calls that enqueue it.
module psyocl_kernels
  use clfortran
  use fortcl, only: cl_device
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: event_seconds
  implicit none
  private
  public :: kernel_object, adopt_kernel, set_argument, set_buffer, enqueue_range, enqueue_items

  type :: kernel_object
    integer(handle) :: kernel = 0
    integer(long), allocatable :: sent(:)
    logical, allocatable :: is_set(:)
    integer :: largest_group = 1
    !> Its geometry is built in, and is not among its arguments.
    logical :: fixed = .false.
    character(len=:), allocatable :: subject
  end type kernel_object

contains

  !> Make `object` stand for `kernel`, which has `count` arguments, in place of its earlier one.
  subroutine adopt_kernel(object, kernel, count, subject)
    type(kernel_object), intent(inout) :: object
    integer(handle), intent(in) :: kernel
    integer, intent(in) :: count
    character(len=*), intent(in) :: subject
    integer(c_size_t), target :: largest
    integer(c_size_t) :: bytes
    if (object%kernel /= 0) call check(clReleaseKernel(object%kernel), 'clReleaseKernel', subject)
    call check(clGetKernelWorkGroupInfo(kernel, cl_device, CL_KERNEL_WORK_GROUP_SIZE, c_sizeof(largest), &
                                        c_loc(largest), bytes), 'clGetKernelWorkGroupInfo', subject)
    object%kernel = kernel
    object%sent = spread(0_long, 1, count)
    object%is_set = spread(.false., 1, count)
    object%largest_group = int(largest)
    object%subject = subject
  end subroutine adopt_kernel

  !> Set argument `position`, from 1, unless it is unchanged. A driver may give a new buffer the
  !! handle of a released one, so buffers are told apart by `identity`.
  subroutine set_argument(object, position, bits, bytes, identity)
    type(kernel_object), intent(inout) :: object
    integer, intent(in) :: position, bytes
    integer(long), intent(in) :: bits
    integer(long), optional, intent(in) :: identity
    integer(long), target :: value
    value = bits
    if (present(identity)) value = identity
    if (object%is_set(position) .and. object%sent(position) == value) return
    object%is_set(position) = .true.
    object%sent(position) = value
    value = bits
    call check(clSetKernelArg(object%kernel, position - 1, int(bytes, c_size_t), c_loc(value)), &
               'clSetKernelArg', object%subject)
  end subroutine set_argument

  subroutine set_buffer(object, position, buffer)
    type(kernel_object), intent(inout) :: object
    integer, intent(in) :: position
    type(buffer_type), intent(in) :: buffer
    call set_argument(object, position, int(buffer%memory, long), storage_size(buffer%memory) / 8, buffer%serial)
  end subroutine set_buffer

  !> Enqueue at least `items` work-items in groups of `group`, or smaller if the device says so.
  !! The result is the time on the device when profiling, and otherwise 0.
  real(c_double) function enqueue_range(object, q, items, group) result(elapsed)
    type(kernel_object), intent(in) :: object
    integer, intent(in) :: q, items(2), group(2)
    integer(c_size_t), target :: global(2), local(2)
    integer(handle), target :: event
    type(c_ptr) :: wanted
    local(1) = min(group(1), object%largest_group)
    local(2) = min(group(2), object%largest_group / int(local(1)))
    global = (items + local - 1) / local * local
    wanted = c_null_ptr
    if (state%profile) wanted = c_loc(event)
    call check(clEnqueueNDRangeKernel(state%queues(q), object%kernel, 2, c_null_ptr, c_loc(global), c_loc(local), &
                                      0, c_null_ptr, wanted), 'clEnqueueNDRangeKernel', object%subject)
    elapsed = 0
    if (state%profile) elapsed = event_seconds(event, object%subject)
  end function enqueue_range

  real(c_double) function enqueue_items(object, q, items)
    type(kernel_object), intent(in) :: object
    integer, intent(in) :: q, items
    enqueue_items = enqueue_range(object, q, [items, 1], [64, 1])
  end function enqueue_items

end module psyocl_kernels
