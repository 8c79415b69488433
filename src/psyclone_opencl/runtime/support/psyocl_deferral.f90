!> Puts launches off, so that those of a whole time step can be seen together and fused.
!!
!! A launch waits with its arguments set. All that wait are run when anything else needs one of
!! their buffers, when the host needs a total, or when the time loop comes round again.
module psyocl_deferral
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings, runs_before_sweeps
  use psyocl_queues, only: flush_queues
  use psyocl_buffers, only: settle
  use psyocl_coherence, only: device_wrote, leave_host_array
  use psyocl_arguments, only: OCL_WRITE
  use psyocl_parts, only: ocl_add_part
  use psyocl_launches, only: ocl_launch, area
  use psyocl_sequences, only: member_type
  use psyocl_sweeps, only: pay_debt
  use psyocl_schedules, only: run_members, run_alone, make_ready
  implicit none
  private
  public :: ocl_add_part, ocl_begin_deferred, ocl_defer, ocl_reduce_deferred, ocl_stop_deferring, changes
  ! Only its address is used, but gfortran drops such a procedure if it is private.
  public :: ocl_settler

  !> A launch has at most 128 arguments. A reduction is no longer guessed after so many misses.
  integer, parameter :: MOST_MEMBERS = 32, MOST_BUFFERS = 256, MOST_GUESSES = 4, MOST_MISSES = 3

  type(member_type) :: members(MOST_MEMBERS + MOST_GUESSES)
  type(buffer_pointer) :: buffers(MOST_BUFFERS)
  integer :: member_count = 0, buffer_count = 0, extent(2) = 0
  integer(long) :: sites = 0
  !> Counts the members that may have changed a field.
  integer(long), protected :: changes = 0
  !> The last reduction, if no field has been changed since it ran with other members.
  type(ocl_launch), pointer :: last_reduction => null()
  !> A file that replaces the kernels may have been edited, and then the parts would not match it.
  logical :: is_overridden = .false.

contains

  !> Call this before the launch's arguments are set.
  subroutine ocl_begin_deferred(launch)
    type(ocl_launch), target, intent(inout) :: launch
    integer :: m
    if (launch%site == 0) then
      sites = sites + 1
      launch%site = sites
      is_overridden = environment('FORTCL_KERNELS_FILE') /= ''
    end if
    launch%is_deferred = .true.
    do m = 1, member_count
      if (associated(members(m)%launch, launch)) call choose_leader(members(m:member_count))
      if (associated(members(m)%launch, launch)) exit
    end do
    if (launch%leads .or. m <= member_count .or. member_count == MOST_MEMBERS) call run_waiting()
  end subroutine ocl_begin_deferred

  !> These members are a turn of a loop. The one that the program came to first is taken to start it.
  subroutine choose_leader(turn)
    type(member_type), intent(in) :: turn(:)
    type(ocl_launch), pointer :: leader
    integer :: m
    leader => turn(1)%launch
    do m = 2, size(turn)
      if (.not. associated(turn(m)%launch)) cycle
      if (turn(m)%launch%site < leader%site) leader => turn(m)%launch
    end do
    leader%leads = .true.
  end subroutine choose_leader

  subroutine ocl_defer(launch)
    type(ocl_launch), target, intent(inout) :: launch
    call note_change()
    if (may_wait(launch)) then
      call add_launch(launch)
    else
      call run_now(launch)
    end if
  end subroutine ocl_defer

  !> As ocl_reduce. A reduction that only reads, and has been seen to follow this one, is guessed
  !! to follow it again with the same arguments. It then joins the sweep, and finds its totals ready.
  logical function ocl_reduce_deferred(launch, count, totals)
    type(ocl_launch), target, intent(inout) :: launch
    integer, intent(in) :: count
    integer(long), allocatable, intent(out) :: totals(:)
    logical :: is_known, only_reads

    only_reads = all(iand(launch%list%use, OCL_WRITE) == 0)
    if (.not. only_reads) call note_change()
    call settle_others(launch)
    is_known = allocated(launch%totals)
    if (is_known) is_known = all(launch%guessed == inputs_of(launch))
    if (is_known) then
      launch%misses = 0
    else
      call forget_guess(launch)
      if (.not. may_wait(launch)) then
        call run_now(launch)
      else if (member_count > 0) then
        call add_launch(launch)
        call run_with_guesses(launch)
        last_reduction => launch
      else
        if (only_reads) call note_follower(launch)
        call add_launch(launch)
        call run_waiting()
      end if
    end if
    ocl_reduce_deferred = allocated(launch%totals)
    if (ocl_reduce_deferred) totals = launch%totals(:count)
    if (ocl_reduce_deferred) deallocate(launch%totals)
  end function ocl_reduce_deferred

  subroutine note_change()
    changes = changes + 1
    last_reduction => null()
  end subroutine note_change

  subroutine note_follower(launch)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_launch), pointer :: last
    if (.not. (settings%join_reductions .and. associated(last_reduction)) .or. launch%is_follower) return
    if (any(launch%window /= last_reduction%window)) return
    last => last_reduction
    do while (associated(last%follower) .and. .not. associated(last, launch))
      last => last%follower
    end do
    if (associated(last, launch) .or. associated(launch%follower)) return
    last%follower => launch
    launch%is_follower = .true.
  end subroutine note_follower

  subroutine run_with_guesses(launch)
    type(ocl_launch), intent(in) :: launch
    type(ocl_launch), pointer :: next
    integer :: first, last, m
    first = member_count + 1
    next => launch%follower
    do while (associated(next) .and. member_count < first + MOST_GUESSES - 1)
      call forget_guess(next)
      if (next%misses < MOST_MISSES .and. all(next%window == launch%window) .and. has_waiting_buffers(next)) then
        member_count = member_count + 1
        members(member_count) = member_type(launch=next, is_guess=.true.)
      end if
      next => next%follower
    end do
    last = member_count
    call run_waiting()
    do m = first, last
      next => members(m)%launch
      next%guessed = inputs_of(next)
    end do
  end subroutine run_with_guesses

  subroutine forget_guess(launch)
    type(ocl_launch), intent(inout) :: launch
    if (.not. allocated(launch%totals)) return
    deallocate(launch%totals)
    launch%misses = launch%misses + 1
  end subroutine forget_guess

  !> Whether all the buffers that a launch last had are among those that wait. If not, some may be gone.
  logical function has_waiting_buffers(launch)
    type(ocl_launch), intent(in) :: launch
    integer :: k, b
    has_waiting_buffers = .false.
    do k = 1, launch%count
      if (.not. launch%list(k)%is_buffer) cycle
      if (all([(buffers(b)%buffer%number /= launch%list(k)%number, b = 1, buffer_count)])) return
    end do
    has_waiting_buffers = .true.
  end function has_waiting_buffers

  !> Numbers that change whenever the result of a launch might.
  function inputs_of(launch) result(inputs)
    type(ocl_launch), intent(in) :: launch
    integer(long) :: inputs(3 * launch%count + 1)
    integer :: k
    do k = 1, launch%count
      associate (argument => launch%list(k), own => inputs(3 * k - 2:3 * k))
        own = argument%bits
        if (argument%is_buffer) own = [argument%number, argument%buffer%serial, argument%buffer%storage%written]
      end associate
    end do
    inputs(size(inputs)) = changes
  end function inputs_of

  !> The host may free its own arrays at any time, so a launch that works in them cannot wait. Once
  !! it has run a few times with the host leaving them alone, its fields get device memory.
  logical function may_wait(launch)
    type(ocl_launch), intent(inout) :: launch
    integer :: k
    may_wait = .not. is_overridden .and. area(launch%window) > 0 .and. all(launch%window(2::2) <= extent_of(launch))
    if (may_wait) may_wait = .not. wanders(launch)
    if (.not. may_wait) return
    launch%runs_in_host = min(launch%runs_in_host + 1, huge(1) - 1)
    do k = 1, launch%count
      if (.not. launch%list(k)%is_buffer) cycle
      associate (buffer => launch%list(k)%buffer)
        if (.not. buffer%in_place) cycle
        may_wait = .false.
        if (buffer%host_uses /= launch%list(k)%host_uses) launch%runs_in_host = 1
        launch%list(k)%host_uses = buffer%host_uses
      end associate
    end do
    if (may_wait .or. launch%runs_in_host <= runs_before_sweeps()) return
    do k = 1, launch%count
      if (.not. launch%list(k)%is_buffer) cycle
      if (launch%list(k)%buffer%in_place) call leave_host_array(launch%list(k)%buffer)
    end do
    may_wait = .true.
  end function may_wait

  !> Whether the launch is of a row or column that keeps moving. No sequence with it would come again.
  logical function wanders(launch)
    type(ocl_launch), intent(inout) :: launch
    integer :: k
    associate (seen => launch%thin_windows, count => launch%thin_count, window => launch%window)
      if (count <= size(seen, 2) .and. any(window(1::2) == window(2::2))) then
        do k = 1, count
          if (all(seen(:,k) == window)) exit
        end do
        count = max(count, k)
        if (k <= size(seen, 2)) seen(:,k) = window
      end if
      wanders = count > size(seen, 2)
    end associate
  end function wanders

  !> A launch's first argument is a field, and all its fields have one shape.
  pure function extent_of(launch)
    type(ocl_launch), intent(in) :: launch
    integer :: extent_of(2)
    extent_of = [launch%list(1)%buffer%nx, launch%list(1)%buffer%ny]
  end function extent_of

  subroutine run_now(launch)
    type(ocl_launch), target, intent(inout) :: launch
    call ocl_stop_deferring(launch)
    call run_alone(launch)
  end subroutine run_now

  !> For a launch whose arguments are set, but that is to be enqueued at once after all.
  subroutine ocl_stop_deferring(launch)
    type(ocl_launch), intent(inout) :: launch
    integer :: k
    do k = 1, launch%count
      if (launch%list(k)%is_buffer) call settle(launch%list(k)%buffer)
    end do
    call make_ready(launch)
    if (area(launch%window) > 0) call note_writes(launch)
  end subroutine ocl_stop_deferring

  !> A launch that may wait writes only the points of its window.
  subroutine note_writes(launch)
    type(ocl_launch), intent(in) :: launch
    integer :: k
    do k = 1, launch%count
      if (iand(launch%list(k)%use, OCL_WRITE) /= 0) call device_wrote(launch%list(k)%buffer, launch%window)
    end do
  end subroutine note_writes

  !> Another PSy file may have its own copy of this module, and have put off work on the buffers.
  subroutine settle_others(launch)
    type(ocl_launch), intent(in) :: launch
    integer :: k
    do k = 1, launch%count
      if (.not. launch%list(k)%is_buffer) cycle
      if (all(launch%list(k)%buffer%settler /= [0_handle, own_settler()])) call settle(launch%list(k)%buffer)
    end do
  end subroutine settle_others

  subroutine add_launch(launch)
    type(ocl_launch), target, intent(inout) :: launch
    integer :: k
    call settle_others(launch)
    if (.not. fits(launch)) call run_waiting()
    extent = extent_of(launch)
    member_count = member_count + 1
    members(member_count) = member_type(launch=launch)
    do k = 1, launch%count
      if (launch%list(k)%is_buffer) call add_buffer(launch%list(k)%buffer)
    end do
    call note_writes(launch)
  end subroutine add_launch

  !> Whether it could share a sweep with the members. The first line of the parts gives their fp_mode.
  logical function fits(launch)
    type(ocl_launch), intent(in) :: launch
    fits = .true.
    if (member_count == 0) return
    associate (own => launch%parts(1)%source%text, others => members(1)%launch%parts(1)%source%text)
      fits = all(extent == extent_of(launch)) .and. buffer_count <= MOST_BUFFERS / 2 .and. &
             own(:index(own, new_line('a'))) == others(:index(others, new_line('a')))
    end associate
  end function fits

  subroutine add_buffer(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    if (buffer%pending > 0) return
    buffer_count = buffer_count + 1
    buffers(buffer_count)%buffer => buffer
    buffer%pending = buffer_count
    buffer%settler = own_settler()
  end subroutine add_buffer

  !> The wraps of one field are one member, unless a launch comes between them.
  subroutine add_wrap(buffer, wrap)
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: wrap(6)
    integer :: m
    call note_change()
    do m = member_count, 1, -1
      if (associated(members(m)%launch) .or. associated(members(m)%wrapped, buffer)) exit
    end do
    if (associated(members(m)%launch) .or. members(m)%wrap_count == MAX_WRAPS) then
      member_count = member_count + 1
      m = member_count
      members(m) = member_type(wrapped=buffer)
    end if
    members(m)%wrap_count = members(m)%wrap_count + 1
    members(m)%wraps(:, members(m)%wrap_count) = wrap
  end subroutine add_wrap

  subroutine run_waiting()
    integer :: b
    if (member_count == 0) return
    call run_members(members(:member_count), buffers(:buffer_count), extent)
    do b = 1, buffer_count
      buffers(b)%buffer%pending = 0
      if (buffers(b)%buffer%debt == 0) buffers(b)%buffer%settler = 0
    end do
    member_count = 0
    buffer_count = 0
    call flush_queues('a sweep')
  end subroutine run_waiting

  integer(handle) function own_settler()
    type(c_funptr) :: routine
    routine = c_funloc(ocl_settler)
    own_settler = transfer(routine, own_settler)
  end function own_settler

  !> What a buffer's `settler` points to; see psyocl_buffers.
  integer(c_int) function ocl_settler(place, request, wrap) bind(c, name='') result(is_done)
    type(c_ptr), value :: place
    integer(c_int), value :: request
    integer(c_int), intent(in) :: wrap(6)
    type(buffer_type), pointer :: buffer
    call c_f_pointer(place, buffer)
    is_done = 1
    if (request == JOIN_WRAP .and. buffer%pending > 0 .and. member_count < MOST_MEMBERS) then
      call add_wrap(buffer, int(wrap))
      return
    end if
    is_done = 0
    if (buffer%pending > 0) call run_waiting()
    if (buffer%debt > 0 .and. request /= RUN_WAITING_ONLY) call pay_debt(buffer%debt)
  end function ocl_settler

end module psyocl_deferral
