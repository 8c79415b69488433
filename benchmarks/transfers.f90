!> Times a field's transfers against a copy of as many bytes from and to pinned host memory.
!!
!!   psyclone-opencl run benchmarks/transfers.f90 -d examples/basin -- 4096
!!
!! Each figure is the median of nine. On a CPU device, set PSYCLONE_OPENCL_ZERO_COPY=0.
program transfers
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use gocean_mod, only: gocean_initialise, gocean_finalise, gocean_stop
  use clfortran
  use fortcl, only: cl_context, get_cmd_queues, create_rw_buffer
  use ocl_utils_mod, only: check_status
  use copy_mod, only: copy
  implicit none
  integer, parameter :: TRIALS = 9
  integer(c_int64_t), parameter :: MAP_READ_WRITE = 3
  type(grid_type), target :: grid
  type(r2d_field) :: from, to
  integer(c_intptr_t), pointer :: queues(:)
  integer(c_intptr_t) :: device, pinned
  integer(c_size_t) :: bytes
  type(c_ptr) :: host
  real(real64) :: times(0:4), seconds(TRIALS, 4)
  character(len=16) :: argument
  integer :: side, trial, status

  call gocean_initialise()
  call get_command_argument(1, argument)
  read(argument, *, iostat=status) side
  if (status /= 0) call gocean_stop('give the number of points along each side')
  grid = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_NE)
  call grid%decompose(side, side)
  call grid_init(grid, 1.0_go_wp, 1.0_go_wp)
  from = r2d_field(grid, GO_T_POINTS)
  to = r2d_field(grid, GO_T_POINTS)
  call random_number(from%data)
  bytes = size(to%data, kind=c_size_t) * storage_size(to%data) / 8

  do trial = 1, TRIALS
    call invoke(copy(to, from))
    if (trial == 1) call pin()
    call check_status('clFinish', clFinish(queues(1)))
    times(0) = now()
    call to%read_from_device()
    times(1) = now()
    call to%write_to_device()
    call check_status('clFinish', clFinish(queues(1)))
    times(2) = now()
    call check_status('clEnqueueReadBuffer', &
                      clEnqueueReadBuffer(queues(1), device, CL_TRUE, 0_c_size_t, bytes, host, 0, c_null_ptr, c_null_ptr))
    times(3) = now()
    call check_status('clEnqueueWriteBuffer', &
                      clEnqueueWriteBuffer(queues(1), device, CL_TRUE, 0_c_size_t, bytes, host, 0, c_null_ptr, c_null_ptr))
    call check_status('clFinish', clFinish(queues(1)))
    times(4) = now()
    seconds(trial, :) = times(1:) - times(:3)
  end do
  if (field_checksum(to) /= field_checksum(from)) call gocean_stop('the field was changed on its way')
  call show('from the device', median(seconds(:, 1)), median(seconds(:, 3)))
  call show('to the device  ', median(seconds(:, 2)), median(seconds(:, 4)))
  call gocean_finalise()

contains

  subroutine pin()
    queues => get_cmd_queues()
    device = create_rw_buffer(bytes)
    pinned = clCreateBuffer(cl_context, ior(CL_MEM_READ_WRITE, CL_MEM_ALLOC_HOST_PTR), bytes, c_null_ptr, status)
    call check_status('clCreateBuffer', status)
    host = clEnqueueMapBuffer(queues(1), pinned, CL_TRUE, MAP_READ_WRITE, 0_c_size_t, bytes, 0, c_null_ptr, c_null_ptr, status)
    call check_status('clEnqueueMapBuffer', status)
  end subroutine pin

  real(real64) function now()
    integer(int64) :: ticks, rate
    call system_clock(ticks, rate)
    now = real(ticks, real64) / real(rate, real64)
  end function now

  real(real64) function median(values)
    real(real64), intent(in) :: values(:)
    integer :: k
    median = minval(values, mask=[(2 * count(values <= values(k)) > size(values), k = 1, size(values))])
  end function median

  subroutine show(direction, field_seconds, pinned_seconds)
    character(len=*), intent(in) :: direction
    real(real64), intent(in) :: field_seconds, pinned_seconds
    print '(a, ": field", f7.1, " GB/s, pinned", f7.1, " GB/s, ratio", f5.2)', direction, &
      1e-9_real64 * bytes / [field_seconds, pinned_seconds], pinned_seconds / field_seconds
  end subroutine show

end program transfers
