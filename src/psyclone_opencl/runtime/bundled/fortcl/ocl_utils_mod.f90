!> OpenCL calls with their statuses checked. Handles are the caller's to keep.
!! All of clfortran and iso_c_binding is exported too.
module ocl_utils_mod
  use clfortran
  use ocl_params_mod, only: wp
  use ocl_errors_mod, only: fail, error_name
  use ocl_environment_mod, only: platform_number, verbose_requested
  implicit none
  private :: fail, error_name, platform_number, verbose_requested
  private :: chosen_platform, file_contents, build_log, read_array, read_from_element

  integer, parameter :: CL_UTIL_STR_LEN = 64
  !> Report every call that succeeds. init_device turns it on for FORTCL_VERBOSE.
  logical :: verbose = .false.

  !> Copy `nelem` reals into an array, or into memory that starts at an element, and wait.
  interface read_buffer
    module procedure read_array, read_from_element
  end interface read_buffer

contains

  subroutine check_status(text, ierr)
    character(len=*), intent(in) :: text
    integer, intent(in) :: ierr

    if (ierr /= CL_SUCCESS) call fail('Hit error: ' // trim(text) // ': ' // error_name(ierr))
    if (verbose) write(*, '(a)') trim(text) // ': done'
  end subroutine check_status

  function OCL_GetErrorString(error) result(name)
    integer, intent(in) :: error
    character(len=CL_UTIL_STR_LEN) :: name
    name = error_name(error)
  end function OCL_GetErrorString

  !> Make a context on one device of the platform that FORTCL_PLATFORM names. Devices count
  !! from 1; a `device_selection` of 0 puts them all in the context and returns the first.
  subroutine init_device(device, version_str, context, device_selection)
    integer(c_intptr_t), intent(out) :: device, context
    character(len=*), intent(out) :: version_str
    integer, intent(in), optional :: device_selection
    integer(c_intptr_t), allocatable, target :: devices(:)
    integer(c_intptr_t), target :: properties(3)
    integer(c_intptr_t) :: platform
    character(kind=c_char, len=1024), target :: version
    integer(c_size_t) :: length
    integer(c_int32_t) :: count, status
    integer :: selection

    if (verbose_requested()) verbose = .true.
    platform = chosen_platform()
    status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0_c_int32_t, c_null_ptr, count)
    call check_status('clGetDeviceIDs', int(status))
    allocate(devices(count))
    status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, size(devices, kind=c_int32_t), c_loc(devices), count)
    call check_status('clGetDeviceIDs', int(status))

    selection = 1
    if (present(device_selection)) selection = device_selection
    if (selection < 0 .or. selection > count) then
      call fail('init_device: the OpenCL platform has no device with the number asked for')
    end if
    if (selection > 0) devices = [devices(selection)]
    device = devices(1)
    properties = [CL_CONTEXT_PLATFORM, platform, 0_c_intptr_t]
    context = clCreateContext(c_loc(properties), size(devices, kind=c_int32_t), c_loc(devices), c_null_funptr, &
                              c_null_ptr, status)
    call check_status('clCreateContext', int(status))
    status = clGetDeviceInfo(device, CL_DEVICE_VERSION, len(version, c_size_t), &
                             c_loc(version(1:1)), length)
    call check_status('clGetDeviceInfo', int(status))
    version_str = version(:length - 1)
  end subroutine init_device

  integer(c_intptr_t) function chosen_platform()
    integer(c_intptr_t), allocatable, target :: platforms(:)
    integer(c_int32_t) :: count, status

    status = clGetPlatformIDs(0_c_int32_t, c_null_ptr, count)
    call check_status('clGetPlatformIDs', int(status))
    if (count < 1) call fail('clGetPlatformIDs: no OpenCL platform is installed')
    allocate(platforms(count))
    status = clGetPlatformIDs(size(platforms, kind=c_int32_t), c_loc(platforms), count)
    call check_status('clGetPlatformIDs', int(status))
    chosen_platform = platforms(platform_number(size(platforms)))
  end function chosen_platform

  subroutine init_cmd_queues(nqueues, queues, context, device, enable_profiling, out_of_order)
    integer, intent(in) :: nqueues
    integer(c_intptr_t), intent(inout) :: queues(nqueues)
    integer(c_intptr_t), intent(in) :: context, device
    logical, intent(in), optional :: enable_profiling, out_of_order
    integer(c_int64_t) :: properties
    integer(c_int32_t) :: status
    integer :: n

    properties = 0
    if (present(enable_profiling)) then
      if (enable_profiling) properties = ior(properties, CL_QUEUE_PROFILING_ENABLE)
    end if
    if (present(out_of_order)) then
      if (out_of_order) properties = ior(properties, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    end if
    do n = 1, nqueues
      queues(n) = clCreateCommandQueue(context, device, properties, status)
      call check_status('clCreateCommandQueue', int(status))
    end do
  end subroutine init_cmd_queues

  !> Build a file: as source if its name ends in .cl, else as a binary for this device.
  function get_program(context, device, version_str, filename, compiler_flags) result(prog)
    integer(c_intptr_t), intent(in) :: context, device
    character(len=*), intent(in) :: version_str, filename
    character(len=*), intent(in), optional :: compiler_flags
    integer(c_intptr_t) :: prog
    character(kind=c_char, len=:), allocatable, target :: contents, options
    integer(c_intptr_t), target :: devices(1)
    integer(c_size_t), target :: lengths(1)
    type(c_ptr), target :: pieces(1)
    integer(c_int32_t) :: status

    contents = file_contents(trim(filename))
    devices = device
    lengths = len(contents, c_size_t)
    pieces = c_loc(contents(1:1))
    if (filename(max(len_trim(filename) - 2, 1):) == '.cl') then
      prog = clCreateProgramWithSource(context, 1_c_int32_t, c_loc(pieces), c_loc(lengths), status)
    else
      prog = clCreateProgramWithBinary(context, 1_c_int32_t, c_loc(devices), c_loc(lengths), c_loc(pieces), &
                                       c_null_ptr, status)
    end if
    call check_status('creating a program from ' // filename, int(status))

    options = c_null_char
    if (present(compiler_flags)) options = trim(compiler_flags) // c_null_char
    status = clBuildProgram(prog, 1_c_int32_t, c_loc(devices), c_loc(options(1:1)), c_null_funptr, c_null_ptr)
    if (status /= CL_SUCCESS) then
      call fail('Hit error: clBuildProgram of ' // trim(filename) // ' for ' // trim(version_str) &
                // ': ' // error_name(int(status)) // new_line('a') // build_log(prog, device))
    end if
  end function get_program

  function file_contents(path) result(contents)
    character(len=*), intent(in) :: path
    character(kind=c_char, len=:), allocatable :: contents
    integer :: unit, length, status

    open(newunit=unit, file=path, access='stream', action='read', status='old', iostat=status)
    length = 0
    if (status == 0) inquire(unit, size=length)
    allocate(character(kind=c_char, len=max(length, 0)) :: contents)
    if (status == 0) read(unit, iostat=status) contents
    if (status /= 0 .or. length < 1) call fail('cannot read OpenCL kernels from ' // path)
    close(unit)
  end function file_contents

  function build_log(prog, device) result(text)
    integer(c_intptr_t), intent(in) :: prog, device
    character(kind=c_char, len=:), allocatable :: text
    character(kind=c_char, len=:), allocatable, target :: buffer
    integer(c_size_t) :: length
    integer(c_int32_t) :: status

    text = ''
    status = clGetProgramBuildInfo(prog, device, CL_PROGRAM_BUILD_LOG, 0_c_size_t, c_null_ptr, &
                                   length)
    if (status /= CL_SUCCESS .or. length < 1) return
    allocate(character(kind=c_char, len=length) :: buffer)
    status = clGetProgramBuildInfo(prog, device, CL_PROGRAM_BUILD_LOG, len(buffer, c_size_t), &
                                   c_loc(buffer(1:1)), length)
    if (status == CL_SUCCESS) text = buffer(:length - 1)
  end function build_log

  function get_kernel(prog, kernel_name) result(kernel)
    integer(c_intptr_t), intent(in) :: prog
    character(len=*), intent(in) :: kernel_name
    integer(c_intptr_t) :: kernel
    character(kind=c_char, len=len(kernel_name) + 1), target :: name
    integer(c_int32_t) :: status

    name = trim(kernel_name) // c_null_char
    kernel = clCreateKernel(prog, c_loc(name(1:1)), status)
    call check_status('clCreateKernel ' // kernel_name, int(status))
  end function get_kernel

  function create_buffer(context, access, nbytes) result(buffer)
    integer(c_intptr_t), intent(in) :: context
    integer(c_int64_t), intent(in) :: access
    integer(c_size_t), intent(in) :: nbytes
    integer(c_intptr_t) :: buffer
    integer(c_int32_t) :: status

    buffer = clCreateBuffer(context, access, nbytes, c_null_ptr, status)
    call check_status('clCreateBuffer', int(status))
  end function create_buffer

  subroutine read_array(queue, device_ptr, local_array, nelem)
    integer(c_intptr_t), intent(in) :: queue, device_ptr
    real(wp), contiguous, target, intent(inout) :: local_array(:,:)
    integer(c_int64_t), intent(in) :: nelem

    if (nelem > size(local_array, kind=c_int64_t)) call fail('read_buffer: the array is too small')
    if (nelem > 0) call read_from_element(queue, device_ptr, local_array(1,1), nelem)
  end subroutine read_array

  subroutine read_from_element(queue, device_ptr, local_array, nelem)
    integer(c_intptr_t), intent(in) :: queue, device_ptr
    real(wp), target :: local_array
    integer(c_int64_t), intent(in) :: nelem
    integer(c_int32_t) :: status

    status = clEnqueueReadBuffer(queue, device_ptr, CL_TRUE, 0_c_size_t, &
                                 int(nelem, c_size_t) * c_sizeof(local_array), &
                                 c_loc(local_array), 0_c_int32_t, c_null_ptr, c_null_ptr)
    call check_status('clEnqueueReadBuffer', int(status))
  end subroutine read_from_element

  subroutine release_program(prog)
    integer(c_intptr_t), intent(inout) :: prog
    call check_status('clReleaseProgram', int(clReleaseProgram(prog)))
    prog = 0
  end subroutine release_program

  subroutine release_kernel(kern)
    integer(c_intptr_t), intent(inout) :: kern
    call check_status('clReleaseKernel', int(clReleaseKernel(kern)))
    kern = 0
  end subroutine release_kernel

  subroutine release_cmd_queues(nqueues, queues)
    integer, intent(in) :: nqueues
    integer(c_intptr_t), intent(inout) :: queues(nqueues)
    integer :: n

    do n = 1, nqueues
      call check_status('clFinish', int(clFinish(queues(n))))
      call check_status('clReleaseCommandQueue', int(clReleaseCommandQueue(queues(n))))
    end do
    queues = 0
  end subroutine release_cmd_queues

  subroutine release_context(context)
    integer(c_intptr_t), intent(inout) :: context
    call check_status('clReleaseContext', int(clReleaseContext(context)))
    context = 0
  end subroutine release_context

end module ocl_utils_mod
