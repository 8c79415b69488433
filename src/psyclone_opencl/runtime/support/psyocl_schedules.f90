!> Runs a sequence of launches that have been put off: one by one at first, and as sweeps once
!! the program has repeated it.
module psyocl_schedules
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use clfortran, only: CL_DEVICE_GLOBAL_MEM_SIZE
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings, runs_before_sweeps
  use psyocl_devices, only: device_number
  use psyocl_queues, only: finish_queues
  use psyocl_storage, only: prepare_write
  use psyocl_wraps, only: add_wrap, run_wraps
  use psyocl_arguments, only: OCL_WRITE
  use psyocl_launches, only: ocl_launch, ocl_enqueue, POINTS_TO_TUNE
  use psyocl_reductions, only: ocl_reduce
  use psyocl_recurrence, only: recurrence_type, is_frequent
  use psyocl_sequences
  use psyocl_graphs, only: flow_type, follow_versions
  use psyocl_plans
  use psyocl_costs, only: cost_of_sweep, cost_alone
  use psyocl_sweeps
  implicit none
  private
  public :: run_members, run_alone, make_ready

  !> Each sweep costs a build, so a program that never settles down must not get ever more of them.
  integer, parameter :: MOST_SCHEDULES = 96, MOST_PLANNED = 48, MOST_FORMS = 6
  !> Sweeps are given up if, once tuned, their best of so many runs is this much slower than none.
  integer, parameter :: TRIALS = 3
  real(c_double), parameter :: SLOWER = 1.15_c_double

  !> A sweep, and the fields that were idle and shared when it was planned.
  type :: form_type
    logical, allocatable :: is_idle(:), is_shared(:)
    type(sweep_type), pointer :: sweep => null()
  end type form_type

  !> Members that run as one sweep, or a member that runs alone unless it writes shared memory.
  type :: segment_type
    integer :: members(2) = 0, form_count = 0
    !> How often no form has fitted, since the last was added.
    integer :: misfits = 0
    type(recurrence_type) :: misfitting
    logical :: is_sweep = .false., recomputes = .false.
    logical, allocatable :: writes(:)
    type(form_type) :: forms(MOST_FORMS)
  end type segment_type

  type :: schedule_type
    integer(long), allocatable :: key(:)
    type(sequence_type) :: sequence
    integer :: runs = 0, trials_left = 0
    integer(long) :: last_run = 0
    type(recurrence_type) :: recurrence
    !> After the clock has found its sweeps too slow: once, so that nothing is recomputed; or twice.
    logical :: is_cautious = .false., is_given_up = .false.
    real(c_double) :: time_alone = 0, time_swept = huge(1.0_c_double)
    !> Allocated once it has been planned. The schedule is then kept for good.
    type(segment_type), allocatable :: segments(:)
  end type schedule_type

  type(schedule_type), target :: schedules(MOST_SCHEDULES)
  integer :: planned = 0
  integer(long) :: clock = 0
  logical :: has_said_short = .false.

contains

  !> `buffers` are those of the members, each at the place that its `pending` gives. A reduction's
  !! totals are left in its launch.
  subroutine run_members(members, buffers, extent)
    type(member_type), intent(in) :: members(:)
    type(buffer_pointer), intent(in) :: buffers(:)
    integer, intent(in) :: extent(2)
    type(schedule_type), pointer :: schedule
    integer(long), allocatable :: key(:), scalars(:)
    real(c_double) :: began
    logical :: is_timed, is_settled
    integer :: length, a, k

    call summarise(members, key, length, scalars)
    schedule => schedule_for(key(:length))
    if (schedule%runs == 0) call describe(schedule%sequence, members, buffers, extent)
    schedule%runs = min(schedule%runs + 1, huge(1) - 1)
    call clear_debts(schedule%sequence, buffers)
    do a = 1, size(buffers)
      associate (unread => buffers(a)%buffer%unread)
        unread = merge(min(unread + 1, huge(1) - 2), -1, schedule%sequence%covers(a)%exists)
      end associate
    end do
    if (is_frequent(schedule%recurrence)) then
      if (schedule%runs > runs_before_sweeps() .and. .not. allocated(schedule%segments) .and. planned < MOST_PLANNED) &
        call plan_segments(schedule, buffers)
    end if

    is_timed = settings%tune .and. product(int(extent, long)) >= POINTS_TO_TUNE .and. size(members) > 1 .and. &
               (schedule%runs == runs_before_sweeps() .or. schedule%trials_left > 0)
    began = 0
    if (is_timed) call finish_queues('the kernels before a sweep')
    if (is_timed) began = seconds()
    is_settled = .true.
    if (allocated(schedule%segments) .and. .not. schedule%is_given_up) then
      do k = 1, size(schedule%segments)
        call run_segment(schedule%segments(k), is_last=k == size(schedule%segments))
      end do
    else
      call run_in_turn(members, with_guesses=is_timed)
    end if
    call finish_wraps()
    if (is_timed) call finish_queues('a sweep')
    if (is_timed) call judge(schedule, buffers, seconds() - began, is_settled)

  contains

    subroutine run_segment(segment, is_last)
      type(segment_type), intent(inout) :: segment
      logical, intent(in) :: is_last
      type(sweep_type), pointer :: sweep
      type(ocl_launch), pointer :: launch
      integer(long), allocatable :: totals(:)
      integer :: m, done
      sweep => sweep_for(segment, schedule%sequence, buffers, is_settled)
      if (.not. associated(sweep)) then
        call run_in_turn(members(segment%members(1):segment%members(2)), with_guesses=is_timed)
        return
      end if
      call finish_wraps()
      call run_sweep(sweep, buffers, scalars, totals, is_last)
      if (is_being_tuned(sweep)) is_settled = .false.
      done = 0
      do m = segment%members(1), segment%members(2)
        launch => members(m)%launch
        if (.not. associated(launch)) cycle
        if (launch%parts(1)%totals > 0) launch%totals = totals(done + 1:done + launch%parts(1)%totals)
        done = done + launch%parts(1)%totals
      end do
    end subroutine run_segment

    subroutine finish_wraps()
      integer :: n
      do n = 1, size(buffers)
        if (buffers(n)%buffer%wrap_count > 0) call run_wraps(buffers(n)%buffer)
      end do
    end subroutine finish_wraps

  end subroutine run_members

  !> Guessed reductions gain nothing outside a sweep, but a timed run must do all that a sweep would.
  subroutine run_in_turn(members, with_guesses)
    type(member_type), intent(in) :: members(:)
    logical, intent(in) :: with_guesses
    integer :: m, k
    do m = 1, size(members)
      if (associated(members(m)%launch) .and. (with_guesses .or. .not. members(m)%is_guess)) call run_alone(members(m)%launch)
      do k = 1, members(m)%wrap_count
        call add_wrap(members(m)%wrapped, members(m)%wraps(1:2,k), members(m)%wraps(3:4,k), members(m)%wraps(5:6,k))
      end do
    end do
  end subroutine run_in_turn

  !> Do what setting its arguments with `is_deferred` has left undone.
  subroutine make_ready(launch)
    type(ocl_launch), intent(inout) :: launch
    integer :: k
    do k = 1, launch%count
      associate (argument => launch%list(k))
        if (.not. argument%is_buffer) cycle
        if (argument%buffer%wrap_count > 0) call run_wraps(argument%buffer)
        if (iand(argument%use, OCL_WRITE) /= 0) call prepare_write(argument%buffer)
      end associate
    end do
  end subroutine make_ready

  !> A reduction's totals are left in its launch.
  subroutine run_alone(launch)
    type(ocl_launch), target, intent(inout) :: launch
    integer(long), allocatable :: totals(:)
    call make_ready(launch)
    if (launch%parts(1)%totals == 0) then
      call ocl_enqueue(launch)
    else if (ocl_reduce(launch, launch%parts(1)%totals, totals)) then
      call move_alloc(totals, launch%totals)
    end if
  end subroutine run_alone

  !> A new one takes the place of whichever has gone longest unused and has no plan.
  function schedule_for(key) result(schedule)
    integer(long), intent(in) :: key(:)
    type(schedule_type), pointer :: schedule
    integer :: k
    clock = clock + 1
    do k = 1, size(schedules)
      if (.not. allocated(schedules(k)%key)) cycle
      if (size(schedules(k)%key) /= size(key)) cycle
      if (all(schedules(k)%key == key)) exit
    end do
    if (k > size(schedules)) then
      k = minloc(schedules%last_run, 1, [(.not. allocated(schedules(k)%segments), k = 1, size(schedules))])
      schedules(k)%key = key
      schedules(k)%runs = 0
      schedules(k)%time_alone = 0
      schedules(k)%recurrence = recurrence_type()
    end if
    schedule => schedules(k)
    schedule%last_run = clock
  end function schedule_for

  subroutine plan_segments(schedule, buffers)
    type(schedule_type), intent(inout) :: schedule
    type(buffer_pointer), intent(in) :: buffers(:)
    integer(long) :: second_buffers
    integer :: a
    logical :: is_idle(size(buffers))
    is_idle = [(buffers(a)%buffer%unread >= buffers(a)%buffer%patience, a = 1, size(buffers))]
    call cheapest_segments(schedule%segments, schedule%sequence, is_idle, .not. schedule%is_cautious, .true., second_buffers)
    if (second_buffers > free_memory()) then
      if (.not. has_said_short) write(error_unit, '(a)') 'psyclone-opencl: note: the device has no room for ' // &
        decimal(second_buffers) // ' bytes of second buffers, so fewer launches are fused'
      has_said_short = .true.
      call cheapest_segments(schedule%segments, schedule%sequence, is_idle, .not. schedule%is_cautious, .false., second_buffers)
    end if
    planned = planned + 1
    if (schedule%time_alone > 0 .and. any(schedule%segments%is_sweep)) schedule%trials_left = TRIALS
  end subroutine plan_segments

  !> The best way to run the first m members is the best for some fewer, and then one segment.
  subroutine cheapest_segments(segments, sequence, is_idle, may_recompute, may_replace, second_buffers)
    type(segment_type), allocatable, intent(out) :: segments(:)
    type(sequence_type), intent(in) :: sequence
    logical, intent(in) :: is_idle(:), may_recompute, may_replace
    !> The most bytes that one of the segments needs beside the fields' own.
    integer(long), intent(out) :: second_buffers
    real :: costs(0:size(sequence%members)), cost
    integer :: starts(size(sequence%members)), replacements(size(sequence%members)), range(2), m, first, a, s
    integer, allocatable :: ends(:)
    logical, dimension(size(sequence%members)) :: is_sweep, recomputes
    type(plan_type) :: plan
    type(flow_type) :: flow

    ! From the second step on, the two sides of a rename share their memory.
    call follow_versions(flow, sequence%stages, sequence%arrays)
    costs(0) = 0
    do m = 1, size(sequence%members)
      costs(m) = costs(m - 1) + cost_alone(sequence, m)
      starts(m) = m
      replacements(m) = 0
      is_sweep(m) = .false.
      recomputes(m) = .false.
      do first = m, 1, -1
        if (.not. associated(sequence%members(first)%launch)) cycle
        call plan_sweep(plan, sequence, [first, m], is_idle, flow%is_renamed)
        if (.not. plan%is_possible .or. (plan%recomputes .and. .not. may_recompute)) exit
        if (any(plan%fates == REPLACED) .and. .not. may_replace) cycle
        ! A lone launch has a kernel already, so a sweep must do less.
        cost = costs(first - 1) + cost_of_sweep(plan, sequence)
        if (cost > costs(m) .or. (first == m .and. .not. any(plan%flow%is_renamed))) cycle
        costs(m) = cost
        starts(m) = first
        replacements(m) = count(plan%fates == REPLACED)
        is_sweep(m) = .true.
        recomputes(m) = plan%recomputes
      end do
    end do
    allocate(ends(1), source=size(sequence%members))
    do while (starts(ends(1)) > 1)
      ends = [starts(ends(1)) - 1, ends]
    end do
    second_buffers = maxval(replacements(ends)) * WP_BYTES * product(int(sequence%extent, long))
    allocate(segments(size(ends)))
    do m = 1, size(ends)
      segments(m)%members = [starts(ends(m)), ends(m)]
      segments(m)%is_sweep = is_sweep(ends(m))
      segments(m)%recomputes = recomputes(ends(m))
      range = stage_range(sequence, segments(m)%members)
      segments(m)%writes = [(any([(writes_array(sequence%stages(s), a), s = range(1), range(2))]), a = 1, sequence%arrays)]
    end do
  end subroutine cheapest_segments

  !> A tenth of the device's memory is left for the driver and for what is not counted here.
  integer(long) function free_memory() result(bytes)
    type(buffer_type), pointer :: buffer
    bytes = device_number(state%device, CL_DEVICE_GLOBAL_MEM_SIZE) / 10 * 9
    buffer => state%buffers
    do while (associated(buffer))
      if (associated(buffer%storage)) bytes = bytes - buffer%storage%bytes / buffer%storage%users
      buffer => buffer%next
    end do
    bytes = max(bytes, 0_long)
  end function free_memory

  !> The form of the segment's sweep for the present state of the buffers, or none to run it in turn.
  !! A further form costs a build, so it is added only once the need for it has come back.
  !! `is_settled` is made false while that is under way.
  function sweep_for(segment, sequence, buffers, is_settled) result(sweep)
    type(segment_type), intent(inout) :: segment
    type(sequence_type), target, intent(in) :: sequence
    type(buffer_pointer), intent(in) :: buffers(:)
    logical, intent(inout) :: is_settled
    type(sweep_type), pointer :: sweep
    logical :: is_idle(size(buffers)), is_shared(size(buffers))
    integer :: a, k

    sweep => null()
    is_shared = segment%writes .and. [(buffers(a)%buffer%storage%users > 1, a = 1, size(buffers))]
    if (.not. (segment%is_sweep .or. any(is_shared)) .or. .not. associated(sequence%members(segment%members(1))%launch)) return
    is_idle = segment%writes .and. [(buffers(a)%buffer%unread >= buffers(a)%buffer%patience, a = 1, size(buffers))]
    if (.not. may_owe()) is_idle = .false.
    do k = 1, segment%form_count
      if (all((segment%forms(k)%is_idle .eqv. is_idle) .and. (segment%forms(k)%is_shared .eqv. is_shared))) exit
    end do
    if (k > segment%form_count) then
      if (k > MOST_FORMS) return
      is_settled = .false.
      segment%misfits = segment%misfits + 1
      if (k > 1 .or. .not. segment%is_sweep) then
        if (.not. is_frequent(segment%misfitting)) return
        if (segment%misfits <= runs_before_sweeps()) return
      end if
      call add_form(segment, sequence, is_idle, is_shared)
    end if
    if (segment%forms(k)%sweep%plan%is_possible) sweep => segment%forms(k)%sweep
  end function sweep_for

  !> It shares the sweep of an earlier form, if the plan comes out the same.
  subroutine add_form(segment, sequence, is_idle, is_shared)
    type(segment_type), intent(inout) :: segment
    type(sequence_type), target, intent(in) :: sequence
    logical, intent(in) :: is_idle(:), is_shared(:)
    type(sweep_type), pointer :: sweep
    integer :: k
    segment%misfits = 0
    segment%form_count = segment%form_count + 1
    allocate(sweep)
    sweep%sequence => sequence
    call plan_sweep(sweep%plan, sequence, segment%members, is_idle, is_shared)
    associate (form => segment%forms(segment%form_count))
      form%is_idle = is_idle
      form%is_shared = is_shared
      form%sweep => sweep
      do k = 1, segment%form_count - 1
        if (any(segment%forms(k)%sweep%plan%fates /= sweep%plan%fates)) cycle
        form%sweep => segment%forms(k)%sweep
        deallocate(sweep)
        return
      end do
    end associate
    sweep%label = ''
    do k = segment%members(1), segment%members(2)
      if (associated(sequence%members(k)%launch)) sweep%label = sweep%label // '+' // sequence%members(k)%launch%label
    end do
    sweep%label = sweep%label(2:)
    if (sweep%plan%is_possible) call compose(sweep)
  end subroutine add_form

  !> The cost model knows little of the device, so its choice is checked against the clock.
  !! A run is no trial until its sweeps are all made and tuned: before that, shared fields are copied.
  subroutine judge(schedule, buffers, elapsed, is_settled)
    type(schedule_type), intent(inout) :: schedule
    type(buffer_pointer), intent(in) :: buffers(:)
    real(c_double), intent(in) :: elapsed
    logical, intent(in) :: is_settled
    if (schedule%trials_left == 0) then
      schedule%time_alone = elapsed
      return
    end if
    schedule%time_swept = min(schedule%time_swept, elapsed)
    if (is_settled) schedule%trials_left = schedule%trials_left - 1
    if (schedule%trials_left > 0 .or. schedule%time_swept <= SLOWER * schedule%time_alone) return
    schedule%is_given_up = schedule%is_cautious .or. .not. any(schedule%segments%recomputes)
    if (schedule%is_given_up) return
    schedule%is_cautious = .true.
    call plan_segments(schedule, buffers)
  end subroutine judge

end module psyocl_schedules
