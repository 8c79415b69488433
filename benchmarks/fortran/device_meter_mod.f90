!> Sees which device a program uses and how much it allocates there, whoever generated it.
!! The linker sends the program's calls here: --wrap=clCreateBuffer --wrap=clReleaseMemObject.
module device_meter_mod
  use clfortran
  implicit none
  private
  public :: report_device, device_name, metered_create, metered_release

  procedure(clCreateBuffer), bind(c, name='__real_clCreateBuffer') :: real_create
  procedure(clReleaseMemObject), bind(c, name='__real_clReleaseMemObject') :: real_release

  integer(c_size_t) :: in_use = 0, peak = 0
  integer(c_intptr_t) :: last_context = 0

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
    last_context = context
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

  subroutine report_device()
    integer(c_intptr_t), target :: devices(64)
    integer(c_size_t) :: length

    if (last_context == 0) return
    if (clGetContextInfo(last_context, CL_CONTEXT_DEVICES, c_sizeof(devices), c_loc(devices), &
                         length) /= CL_SUCCESS) return
    print '(2a)', 'BENCHMARK device ', trim(device_name(devices(1)))
    print '(a, i0)', 'BENCHMARK memory ', peak
  end subroutine report_device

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
