!> Counts launches, transfers and builds for PSYCLONE_OPENCL_PROFILE.
!!
!! For `psyclone-opencl profile`, PSYCLONE_OPENCL_EVENTS also names a folder. Each process then
!! prints nothing, and writes a file there with a line for each event:
!!
!!   kind  count  end  seconds  bytes  site  name
!!
!! `site` numbers the host statement that the event is for, or is 0. Two kinds are not costs:
!! `changed` says that the host wrote a field, and `device` has count 1 if memory is shared.
module psyocl_profile
  use, intrinsic :: iso_fortran_env, only: error_unit
  use clfortran
  use psyocl_system
  use psyocl_state
  implicit none
  private
  public :: tally, launch_counter, event_seconds, print_profile, print_trial, record_event, ocl_profile_site
  public :: add_to_bill, close_bill, settle_bill

  character(len=*), parameter :: PREFIX = 'psyclone-opencl profile: '

  integer :: site = 0, events_unit
  logical :: has_looked = .false., is_recording = .false.

contains

  subroutine ocl_profile_site(number)
    integer, intent(in) :: number
    site = number
  end subroutine ocl_profile_site

  !> Whether events are wanted. The first call opens their file.
  logical function recording()
    character(len=:), allocatable :: path
    integer :: status
    if (.not. has_looked) then
      has_looked = .true.
      path = environment('PSYCLONE_OPENCL_EVENTS')
      if (path /= '') then
        path = path // '/' // decimal(int(c_getpid()))
        open(newunit=events_unit, file=path, position='append', action='write', iostat=status)
        if (status /= 0) call fail('cannot write ' // path // '; set TMPDIR to a folder that all ranks can reach')
        is_recording = .true.
      end if
    end if
    recording = is_recording
  end function recording

  !> Note an event that has just ended.
  subroutine record_event(kind, name, count, bytes, elapsed)
    character(len=*), intent(in) :: kind, name
    integer, intent(in) :: count
    integer(long), intent(in) :: bytes
    real(c_double), intent(in) :: elapsed
    if (.not. state%profile) return
    call settle_bill()
    call write_event(kind, name, count, bytes, elapsed, site)
  end subroutine record_event

  subroutine write_event(kind, name, count, bytes, elapsed, statement)
    character(len=*), intent(in) :: kind, name
    integer, intent(in) :: count, statement
    integer(long), intent(in) :: bytes
    real(c_double), intent(in) :: elapsed
    real(c_double) :: now
    if (.not. recording()) return
    now = seconds()
    write(events_unit, '(a, 1x, i0, 2(1x, es24.16e3), 2(1x, i0), 1x, a)') kind, count, now, elapsed, bytes, statement, trim(name)
  end subroutine write_event

  !> The event is of a kernel that belongs to the launch that close_bill will name next.
  subroutine add_to_bill(event)
    integer(handle), intent(in) :: event
    if (state%open_bill%event_count == size(state%open_bill%events)) call collect(state%open_bill)
    state%open_bill%event_count = state%open_bill%event_count + 1
    state%open_bill%events(state%open_bill%event_count) = event
  end subroutine add_to_bill

  !> A GPU is waited for one launch late, so that it has the next to go on with.
  subroutine close_bill(counter, label, count, bytes)
    type(counter_type), pointer, intent(in) :: counter
    character(len=*), intent(in) :: label
    integer, intent(in) :: count
    integer(long), intent(in) :: bytes
    call settle_bill()
    counter%count = counter%count + count
    associate (open => state%open_bill)
      state%last_bill = bill_type(open%events, open%event_count, count, site, bytes, open%seconds, counter, label)
      open%event_count = 0
      open%seconds = 0
    end associate
    if (state%is_cpu) call settle_bill()
  end subroutine close_bill

  !> Wait for the last launch, if its time has not been counted yet.
  subroutine settle_bill()
    associate (bill => state%last_bill)
      if (.not. associated(bill%counter)) return
      call collect(bill)
      bill%counter%bytes = bill%counter%bytes + bill%bytes
      bill%counter%seconds = bill%counter%seconds + bill%seconds
      call write_event('launch', bill%label, bill%count, bill%bytes, bill%seconds, bill%site)
      bill%counter => null()
    end associate
  end subroutine settle_bill

  subroutine collect(bill)
    type(bill_type), intent(inout) :: bill
    integer :: k
    do k = bill%event_count, 1, -1
      bill%seconds = bill%seconds + event_seconds(bill%events(k), 'a kernel')
    end do
    bill%event_count = 0
  end subroutine collect

  !> Add to one of the counters in `state`. `name` says what was moved.
  subroutine tally(counter, bytes, elapsed, name)
    type(counter_type), target, intent(inout) :: counter
    integer(long), intent(in) :: bytes
    real(c_double), intent(in) :: elapsed
    character(len=*), optional, intent(in) :: name
    if (state%profile) then
      if (present(name)) then
        call record_event(kind_of(counter), name, 1, bytes, elapsed)
      else
        call record_event(kind_of(counter), '', 1, bytes, elapsed)
      end if
    end if
    counter%count = counter%count + 1
    counter%bytes = counter%bytes + bytes
    counter%seconds = counter%seconds + elapsed
  end subroutine tally

  function kind_of(counter) result(kind)
    type(counter_type), pointer, intent(in) :: counter
    character(len=11) :: kind
    kind = 'build'
    if (associated(counter, state%to_device)) kind = 'to-device'
    if (associated(counter, state%from_device)) kind = 'from-device'
    if (associated(counter, state%on_device)) kind = 'on-device'
    if (associated(counter, state%exchange)) kind = 'exchange'
  end function kind_of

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

  !> Wait for a command, release its event, and give its time on the device. That is 0 unless profiling.
  real(c_double) function event_seconds(event, subject)
    integer(handle), target, intent(in) :: event
    character(len=*), intent(in) :: subject
    integer(long), target :: began, ended
    integer(c_size_t) :: bytes
    call check(clWaitForEvents(1_c_int32_t, c_loc(event)), 'clWaitForEvents', subject)
    began = 0
    ended = 0
    if (state%profile) then
      call check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8_c_size_t, c_loc(began), bytes), &
                 'clGetEventProfilingInfo', subject)
      call check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8_c_size_t, c_loc(ended), bytes), &
                 'clGetEventProfilingInfo', subject)
    end if
    call check(clReleaseEvent(event), 'clReleaseEvent', subject)
    event_seconds = 1.0e-9_c_double * real(ended - began, c_double)
  end function event_seconds

  !> Some drivers cannot be called this late, so a last launch that nothing waited for has no time.
  subroutine print_profile()
    type(counter_type), pointer :: launch
    if (recording()) then
      associate (bill => state%last_bill)
        if (associated(bill%counter)) call write_event('launch', bill%label, bill%count, 0_long, 0.0_c_double, bill%site)
      end associate
      call write_event('device', state%device_name, merge(1, 0, state%shares_memory), 0_long, 0.0_c_double, site)
      flush(events_unit)
    end if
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
    if (recording()) return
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
