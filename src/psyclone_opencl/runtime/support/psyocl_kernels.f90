!> A kernel object that remembers its arguments, and the calls that enqueue it.
module psyocl_kernels
  use clfortran
  use fortcl, only: cl_device
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: event_seconds, add_to_bill
  use psyocl_recurrence, only: note_launch
  use psyocl_limits, only: largest_group_shape
  use psyocl_queues, only: finish_queues
  use psyocl_buffers, only: new_buffer, transfer_bytes
  implicit none
  private
  public :: kernel_object, adopt_kernel, set_argument, set_buffer, watch_loops, enqueue_range, enqueue_items

  type :: kernel_object
    integer(handle) :: kernel = 0
    integer(long), allocatable :: sent(:)
    logical, allocatable :: is_set(:)
    integer :: largest_group = 1
    !> Its geometry is built in, and is not among its arguments.
    logical :: fixed = .false.
    !> It reports loops that the driver has ended early.
    logical :: watches_loops = .false.
    character(len=:), allocatable :: subject
  end type kernel_object

  type(buffer_type), pointer :: loops_cut => null()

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
    call check(clSetKernelArg(object%kernel, int(position - 1, c_int32_t), int(bytes, c_size_t), c_loc(value)), &
               'clSetKernelArg', object%subject)
  end subroutine set_argument

  subroutine set_buffer(object, position, buffer)
    type(kernel_object), intent(inout) :: object
    integer, intent(in) :: position
    type(buffer_type), intent(in) :: buffer
    call set_argument(object, position, int(buffer%memory, long), storage_size(buffer%memory) / 8, buffer%serial)
  end subroutine set_buffer

  !> Give a kernel that was built with PSY_LLVMPIPE its further argument.
  subroutine watch_loops(object, position)
    type(kernel_object), intent(inout) :: object
    integer, intent(in) :: position
    integer(c_int32_t), target :: zero
    if (.not. associated(loops_cut)) then
      zero = 0
      loops_cut => new_buffer(4_long, 'the check of long loops')
      call transfer_bytes(loops_cut, address(c_loc(zero)), 4_long, .true., counted=.false.)
      call finish_queues(loops_cut%name)
    end if
    call set_buffer(object, position, loops_cut)
    object%watches_loops = .true.
  end subroutine watch_loops

  subroutine check_loops(object, q)
    type(kernel_object), intent(in) :: object
    integer, intent(in) :: q
    integer(c_int32_t), target :: cut
    call check(clFinish(state%queues(q)), 'clFinish', object%subject)
    call transfer_bytes(loops_cut, address(c_loc(cut)), 4_long, .false., counted=.false.)
    if (cut /= 0) call fail(object%subject // ' needs over 65,535 iterations of its loops in one work-item, which is ' // &
      'where "' // trim(state%device_name) // '" ends them; choose another device with PSYCLONE_OPENCL_DEVICE')
  end subroutine check_loops

  !> Enqueue at least `items` work-items in groups of `group`, or smaller if the device says so.
  !! When profiling, its time on the device is added to `elapsed`, or else goes on the bill of a launch.
  subroutine enqueue_range(object, q, items, group, elapsed, is_billed)
    type(kernel_object), intent(in) :: object
    integer, intent(in) :: q, items(2), group(2)
    real(c_double), optional, intent(inout) :: elapsed
    logical, optional, intent(in) :: is_billed
    integer(c_size_t), target :: global(2), local(2)
    integer(handle), target :: event
    type(c_ptr) :: wanted
    logical :: bills
    local = min(group, largest_group_shape(), object%largest_group)
    local(2) = min(local(2), object%largest_group / local(1))
    global = (items + local - 1) / local * local
    bills = state%profile .and. .not. present(elapsed)
    if (present(is_billed)) bills = bills .and. is_billed
    wanted = c_null_ptr
    if (bills .or. (state%profile .and. present(elapsed))) wanted = c_loc(event)
    call check(clEnqueueNDRangeKernel(state%queues(q), object%kernel, 2_c_int32_t, c_null_ptr, c_loc(global), &
               c_loc(local), NO_EVENTS, c_null_ptr, wanted), 'clEnqueueNDRangeKernel', object%subject)
    call note_launch()
    if (bills) call add_to_bill(event)
    if (state%profile .and. present(elapsed)) elapsed = elapsed + event_seconds(event, object%subject)
    if (object%watches_loops) call check_loops(object, q)
  end subroutine enqueue_range

  subroutine enqueue_items(object, q, items)
    type(kernel_object), intent(in) :: object
    integer, intent(in) :: q, items
    call enqueue_range(object, q, [items, 1], [64, 1])
  end subroutine enqueue_items

end module psyocl_kernels
