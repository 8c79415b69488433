!> Adds the kernels `fill` from one file and N with long names from another, then runs some.
!! Arguments: the second file, and N. The first is FORTCL_KERNELS_FILE.
program opencl_probe
  use fortcl
  use ocl_utils_mod, only: check_status
  use ocl_params_mod, only: wp
  use clfortran
  implicit none
  character(len=400) :: path
  character(len=100), allocatable :: names(:)
  integer :: n, count, results(7)
  logical :: still_open

  call get_command_argument(2, path)
  read(path, *) count
  call get_command_argument(1, path)
  allocate(names(count))
  do n = 1, count
    write(names(n), '(2a, i0)') 'fill_', repeat('x', 70), n
  end do

  open(10, status='scratch')
  call ocl_env_init(num_queues=2, enable_profiling=.true.)
  call ocl_env_init(3)
  call add_kernels(1, ['fill'], compiler_flags='-DVALUE=-1')
  call add_kernels(count, names, filename=path)
  results(:4) = [get_num_cmd_queues(), filled_by('fill'), filled_by(names(1)), &
                 filled_by(names(count))]
  call add_kernels(1, ['fill'], compiler_flags='-DVALUE=-2')
  results(5) = filled_by('fill')
  call ocl_release()
  call add_kernels(1, ['fill'], compiler_flags='-DVALUE=-3')
  results(6:) = [get_num_cmd_queues(), filled_by('fill')]
  inquire(10, opened=still_open)
  print '(7(i0, 1x), l1)', results, still_open
  n = filled_by('Fill')

contains

  integer function filled_by(name)
    character(len=*), intent(in) :: name
    integer(c_intptr_t), pointer :: queues(:)
    integer(c_intptr_t), target :: buffer
    integer(c_intptr_t) :: kernel
    integer(c_size_t), target :: items
    real(wp), target :: host(2, 3)

    items = size(host)
    kernel = get_kernel_by_name(name)
    queues => get_cmd_queues()
    buffer = create_wonly_buffer(c_sizeof(host))
    call check_status('argument', clSetKernelArg(kernel, 0, c_sizeof(buffer), c_loc(buffer)))
    call check_status('launch', clEnqueueNDRangeKernel(queues(1), kernel, 1, c_null_ptr, &
                      c_loc(items), c_null_ptr, 0, c_null_ptr, c_null_ptr))
    call read_buffer(buffer, host, size(host, kind=c_int64_t))
    filled_by = nint(host(2, 3))
  end function filled_by

end program opencl_probe
