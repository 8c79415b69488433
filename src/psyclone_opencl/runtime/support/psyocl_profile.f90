!> Counts launches, transfers and builds for PSYCLONE_OPENCL_PROFILE.
module psyocl_profile
  use, intrinsic :: iso_fortran_env, only: error_unit
  use clfortran
  use psyocl_system
  use psyocl_state
  implicit none
  private
  public :: tally, launch_counter, event_seconds, print_profile, print_trial

  character(len=*), parameter :: PREFIX = 'psyclone-opencl profile: '

contains

  subroutine tally(counter, bytes, elapsed)
    type(counter_type), intent(inout) :: counter
    integer(long), intent(in) :: bytes
    real(c_double), intent(in) :: elapsed
    counter%count = counter%count + 1
    counter%bytes = counter%bytes + bytes
    counter%seconds = counter%seconds + elapsed
  end subroutine tally

  !> A new counter, listed after the others.
  function launch_counter(name) result(counter)
    character(len=*), intent(in) :: name
    type(counter_type), pointer :: counter, last
    allocate(counter)
    counter%name = name
    if (associated(state%launches)) then
      last => state%launches
      do while (associated(last%next))
        last => last%next
      end do
      last%next => counter
    else
      state%launches => counter
    end if
  end function launch_counter

  !> Wait for a command, release its event, and give its time on the device.
  real(c_double) function event_seconds(event, subject)
    integer(handle), target, intent(in) :: event
    character(len=*), intent(in) :: subject
    integer(long), target :: began, ended
    integer(c_size_t) :: bytes
    call check(clWaitForEvents(1_c_int32_t, c_loc(event)), 'clWaitForEvents', subject)
    call check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8_c_size_t, c_loc(began), bytes), &
               'clGetEventProfilingInfo', subject)
    call check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8_c_size_t, c_loc(ended), bytes), &
               'clGetEventProfilingInfo', subject)
    call check(clReleaseEvent(event), 'clReleaseEvent', subject)
    event_seconds = 1.0e-9_c_double * real(ended - began, c_double)
  end function event_seconds

  subroutine print_profile()
    type(counter_type), pointer :: launch
    call print_line('device ' // trim(state%device_name))
    launch => state%launches
    do while (associated(launch))
      call print_line('launch ' // trim(launch%name) // ' count ' // decimal(launch%count) // &
        ' seconds ' // fixed(launch%seconds, 6) // &
        ' GB/s ' // fixed(1.0e-9_c_double * real(launch%bytes, c_double) / max(launch%seconds, 1.0e-9_c_double), 1) // &
        ' shape ' // trim(launch%shape))
      launch => launch%next
    end do
    call print_transfers('to-device', state%to_device)
    call print_transfers('from-device', state%from_device)
    call print_transfers('on-device', state%on_device)
    call print_transfers('exchange', state%exchange)
    call print_line('build count ' // decimal(state%build%count) // ' cached ' // decimal(state%cached_builds) // &
                    ' seconds ' // fixed(state%build%seconds, 6))
  end subroutine print_profile

  !> A shape that tuning has tried, printed at once.
  subroutine print_trial(name, shape, elapsed)
    character(len=*), intent(in) :: name, shape
    real(c_double), intent(in) :: elapsed
    call print_line('trial ' // name // ' seconds ' // fixed(elapsed, 6) // ' shape ' // shape)
  end subroutine print_trial

  subroutine print_transfers(name, counter)
    character(len=*), intent(in) :: name
    type(counter_type), intent(in) :: counter
    call print_line(name // ' count ' // decimal(counter%count) // ' bytes ' // decimal(counter%bytes) // &
                    ' seconds ' // fixed(counter%seconds, 6))
  end subroutine print_transfers

  subroutine print_line(text)
    character(len=*), intent(in) :: text
    write(error_unit, '(2a)') PREFIX, text
    flush(error_unit)
  end subroutine print_line

  function fixed(number, places) result(text)
    real(c_double), intent(in) :: number
    integer, intent(in) :: places
    character(len=:), allocatable :: text
    character(len=32) :: digits
    text = '(f32.' // decimal(places) // ')'
    write(digits, text) number
    text = trim(adjustl(digits))
  end function fixed

end module psyocl_profile
