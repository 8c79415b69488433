!> Sees which device a program uses, how much it allocates there and how many launches and copies
!! it queues, whoever generated it, and prints them when the program ends. The program needs no
!! edit: the linker sends its calls here, with a --wrap for each.
module device_meter_mod
  use, intrinsic :: iso_c_binding
  use clfortran
  implicit none
  private
  public :: device_name, metered_create, metered_release
  public :: counted_launch, counted_copy, counted_rectangle, counted_fill

  procedure(clCreateBuffer), bind(c, name='__real_clCreateBuffer') :: real_create
  procedure(clReleaseMemObject), bind(c, name='__real_clReleaseMemObject') :: real_release
  procedure(clEnqueueNDRangeKernel), bind(c, name='__real_clEnqueueNDRangeKernel') :: real_launch
  procedure(clEnqueueCopyBuffer), bind(c, name='__real_clEnqueueCopyBuffer') :: real_copy
  procedure(clEnqueueCopyBufferRect), bind(c, name='__real_clEnqueueCopyBufferRect') :: &
    real_rectangle
  procedure(clEnqueueFillBuffer), bind(c, name='__real_clEnqueueFillBuffer') :: real_fill

  interface
    integer(c_int) function atexit(action) bind(c)
      import :: c_int, c_funptr
      type(c_funptr), value :: action
    end function atexit
  end interface

  integer(c_size_t) :: in_use = 0, peak = 0, commands = 0
  character(len=:), allocatable :: used_device

contains

  integer(c_intptr_t) function metered_create(context, flags, bytes, host_ptr, status) &
      bind(c, name='__wrap_clCreateBuffer')
    integer(c_intptr_t), value :: context
    integer(c_int64_t), value :: flags
    integer(c_size_t), value :: bytes
    type(c_ptr), value :: host_ptr
    integer(c_int32_t), intent(out) :: status

    metered_create = real_create(context, flags, bytes, host_ptr, status)
    if (status == CL_SUCCESS) in_use = in_use + bytes
    peak = max(peak, in_use)
    if (.not. allocated(used_device)) call begin(context)
  end function metered_create

  integer(c_int32_t) function metered_release(buffer) bind(c, name='__wrap_clReleaseMemObject')
    integer(c_intptr_t), value :: buffer
    integer(c_size_t), target :: bytes
    integer(c_size_t) :: length

    if (clGetMemObjectInfo(buffer, CL_MEM_SIZE, c_sizeof(bytes), c_loc(bytes), length) == 0) then
      in_use = in_use - bytes
    end if
    metered_release = real_release(buffer)
  end function metered_release

  integer(c_int32_t) function counted_launch(queue, kernel, rank, offset, items, group, waits, &
      wait_list, event) bind(c, name='__wrap_clEnqueueNDRangeKernel')
    integer(c_intptr_t), value :: queue, kernel
    integer(c_int32_t), value :: rank
    type(c_ptr), value :: offset, items, group
    integer(c_int32_t), value :: waits
    type(c_ptr), value :: wait_list, event

    commands = commands + 1
    counted_launch = real_launch(queue, kernel, rank, offset, items, group, waits, wait_list, event)
  end function counted_launch

  integer(c_int32_t) function counted_copy(queue, from, to, from_at, to_at, bytes, waits, &
      wait_list, event) bind(c, name='__wrap_clEnqueueCopyBuffer')
    integer(c_intptr_t), value :: queue, from, to
    integer(c_size_t), value :: from_at, to_at, bytes
    integer(c_int32_t), value :: waits
    type(c_ptr), value :: wait_list, event

    commands = commands + 1
    counted_copy = real_copy(queue, from, to, from_at, to_at, bytes, waits, wait_list, event)
  end function counted_copy

  integer(c_int32_t) function counted_rectangle(queue, from, to, from_at, to_at, region, &
      from_row, from_slice, to_row, to_slice, waits, wait_list, event) &
      bind(c, name='__wrap_clEnqueueCopyBufferRect')
    integer(c_intptr_t), value :: queue, from, to
    type(c_ptr), value :: from_at, to_at, region
    integer(c_size_t), value :: from_row, from_slice, to_row, to_slice
    integer(c_int32_t), value :: waits
    type(c_ptr), value :: wait_list, event

    commands = commands + 1
    counted_rectangle = real_rectangle(queue, from, to, from_at, to_at, region, &
      from_row, from_slice, to_row, to_slice, waits, wait_list, event)
  end function counted_rectangle

  integer(c_int32_t) function counted_fill(queue, buffer, pattern, length, offset, bytes, waits, &
      wait_list, event) bind(c, name='__wrap_clEnqueueFillBuffer')
    integer(c_intptr_t), value :: queue, buffer
    type(c_ptr), value :: pattern
    integer(c_size_t), value :: length, offset, bytes
    integer(c_int32_t), value :: waits
    type(c_ptr), value :: wait_list, event

    commands = commands + 1
    counted_fill = real_fill(queue, buffer, pattern, length, offset, bytes, waits, wait_list, event)
  end function counted_fill

  !> The device is named now, because some drivers cannot be called once the program is ending.
  subroutine begin(context)
    integer(c_intptr_t), intent(in) :: context
    integer(c_intptr_t), target :: devices(64)
    integer(c_size_t) :: length

    if (clGetContextInfo(context, CL_CONTEXT_DEVICES, c_sizeof(devices), c_loc(devices), &
                         length) /= CL_SUCCESS) return
    used_device = trim(device_name(devices(1)))
    if (atexit(c_funloc(report)) /= 0) error stop 'the device meter cannot report'
  end subroutine begin

  subroutine report() bind(c, name='')
    print '(2a)', 'BENCHMARK device ', used_device
    print '(a, i0)', 'BENCHMARK memory ', peak
    print '(a, i0)', 'BENCHMARK commands ', commands
  end subroutine report

  function device_name(device) result(name)
    integer(c_intptr_t), intent(in) :: device
    character(kind=c_char, len=256) :: name
    character(kind=c_char, len=256), target :: buffer
    integer(c_size_t) :: length

    name = 'unknown'
    if (clGetDeviceInfo(device, CL_DEVICE_NAME, len(buffer, c_size_t), c_loc(buffer(1:1)), &
                        length) == CL_SUCCESS) name = buffer(:length - 1)
  end function device_name

end module device_meter_mod
