!> With no argument, lists the first device of each platform. With a number of megabytes, measures
!! how fast the device of FORTCL_PLATFORM copies that much; FORTCL_KERNELS_FILE names copy.cl.
program probe
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use fortcl
  use ocl_utils_mod, only: check_status
  use clfortran
  use device_meter_mod, only: device_name
  implicit none
  character(len=16) :: argument
  integer(c_size_t) :: megabytes

  if (command_argument_count() == 0) then
    call list_platforms()
  else
    call get_command_argument(1, argument)
    read(argument, *) megabytes
    call measure(megabytes * 2**20)
  end if

contains

  subroutine list_platforms()
    integer(c_intptr_t), target :: platforms(64), device
    integer(c_int64_t), target :: device_type
    character(kind=c_char, len=256), target :: driver
    integer(c_int32_t) :: count, devices, n
    integer(c_size_t) :: length

    call check_status('clGetPlatformIDs', clGetPlatformIDs(64, c_loc(platforms), count))
    do n = 1, min(count, 64)
      if (clGetDeviceIDs(platforms(n), CL_DEVICE_TYPE_ALL, 1, c_loc(device), devices) /= 0) cycle
      call check_status('clGetDeviceInfo', clGetDeviceInfo(device, CL_DEVICE_TYPE, &
                        c_sizeof(device_type), c_loc(device_type), length))
      print '("BENCHMARK platform ", i0, 1x, a, 1x, a)', n, &
        merge('gpu', 'cpu', iand(device_type, CL_DEVICE_TYPE_GPU) /= 0), trim(device_name(device))
      call check_status('clGetPlatformInfo', clGetPlatformInfo(platforms(n), CL_PLATFORM_NAME, &
                        len(driver, c_size_t), c_loc(driver(1:1)), length))
      print '("BENCHMARK driver ", i0, 1x, a)', n, driver(:length - 1)
    end do
  end subroutine list_platforms

  !> The best of the driver's own copy and a kernel's, counting bytes both read and written.
  subroutine measure(bytes)
    integer(c_size_t), intent(in) :: bytes
    integer, parameter :: TRIALS = 6, COPIES = 4
    integer(c_intptr_t), pointer :: queues(:)
    integer(c_intptr_t), target :: to, from
    integer(c_intptr_t) :: kernel
    integer(c_size_t), target :: items
    integer(c_int32_t), target :: pattern
    integer(int64) :: before, after, rate, best
    integer :: trial, n, status

    call add_kernels(1, ['copy'])
    kernel = get_kernel_by_name('copy')
    queues => get_cmd_queues()
    to = create_rw_buffer(bytes)
    from = create_rw_buffer(bytes)
    items = bytes / 16
    pattern = 123456789
    call check_status('clEnqueueFillBuffer', clEnqueueFillBuffer(queues(1), from, c_loc(pattern), &
                      c_sizeof(pattern), 0_c_size_t, bytes, 0, c_null_ptr, c_null_ptr))
    call check_status('clSetKernelArg', clSetKernelArg(kernel, 0, c_sizeof(to), c_loc(to)))
    call check_status('clSetKernelArg', clSetKernelArg(kernel, 1, c_sizeof(from), c_loc(from)))

    best = huge(best)
    do trial = 1, TRIALS
      call system_clock(before)
      do n = 1, COPIES
        if (mod(trial, 2) == 0) then
          status = clEnqueueCopyBuffer(queues(1), from, to, 0_c_size_t, 0_c_size_t, bytes, &
                                       0, c_null_ptr, c_null_ptr)
        else
          status = clEnqueueNDRangeKernel(queues(1), kernel, 1, c_null_ptr, c_loc(items), &
                                          c_null_ptr, 0, c_null_ptr, c_null_ptr)
        end if
        call check_status('copying', status)
      end do
      call check_status('clFinish', clFinish(queues(1)))
      call system_clock(after, rate)
      best = min(best, after - before)
    end do
    print '("BENCHMARK copy", es16.8)', &
      real(2 * COPIES * bytes, real64) * real(rate, real64) / real(best, real64)
  end subroutine measure

end program probe
