!> Estimates how long a sweep takes, and a launch outside any sweep, in the time of moving one byte.
!!
!! The figures for a GPU were fitted to the kernels of the examples, the workloads and NemoLite2D on
!! an H200. They only rank plans, and psyocl_schedules checks the choice against the clock.
module psyocl_costs
  use psyocl_system
  use psyocl_state
  use psyocl_enqueuing, only: area
  use psyocl_parts, only: UPDATES
  use psyocl_sequences
  use psyocl_graphs
  use psyocl_plans
  implicit none
  private
  public :: cost_of_sweep, cost_alone

  !> On a GPU and on a CPU: a launch; and an instruction at an edge, where little runs side by side.
  real, parameter :: LAUNCH_COST(2) = [2.0e7, 5.0e5], EDGE_COST(2) = [1.0, 2.0]
  !> An instruction of a part that has branches, and of one that has none. Those overlap with their
  !! neighbours', and the compiler shares what they have in common.
  real, parameter :: BRANCHING_COST = 0.3, STRAIGHT_COST = 0.1
  !> The instructions that a real grid array adds to a part if it varies: loads, and true divisions.
  integer, parameter :: GRID_INSTRUCTIONS = 10

contains

  real function cost_of_sweep(plan, sequence) result(cost)
    type(plan_type), intent(in) :: plan
    type(sequence_type), intent(in) :: sequence
    real :: bytes, work
    integer :: n
    cost = 0
    if (.not. plan%has_kernel) return
    associate (stages => sequence%stages(plan%first:plan%last), nodes => plan%interior%nodes, device => merge(2, 1, state%is_cpu))
      bytes = plan%bytes_per_point
      ! A CPU reads a line of memory before it writes to it.
      if (state%is_cpu) bytes = bytes + sum(sequence%weights, plan%fates == REPLACED .or. &
        (plan%fates == IN_PLACE .and. .not. arrays_read(plan%interior, stages, sequence%arrays)))
      work = count(nodes%kind == LOAD .and. .not. nodes%is_fallback)
      do n = 1, size(nodes)
        if (nodes(n)%kind == RUN) work = work + work_of(stages(nodes(n)%subject), sequence, any(plan%uses_map))
      end do
      cost = LAUNCH_COST(device) * (1 + count([any(plan%main /= plan%window) .and. .not. plan%is_small, plan%totals > 0])) + &
             together(bytes, work) * real(area(plan%window)) + &
             EDGE_COST(device) * instructions(plan%anywhere, stages) * real(area(plan%window) - area(plan%interior%region))
    end associate
  end function cost_of_sweep

  real function cost_alone(sequence, member) result(cost)
    type(sequence_type), intent(in) :: sequence
    integer, intent(in) :: member
    logical :: is_read(sequence%arrays), is_written(sequence%arrays)
    integer, allocatable :: loads(:,:)
    integer :: range(2), s, a, k
    real :: work
    cost = LAUNCH_COST(merge(2, 1, state%is_cpu))
    if (.not. associated(sequence%members(member)%launch)) then
      cost = cost / 2
      return
    end if
    associate (launch => sequence%members(member)%launch)
      if (launch%points > 0) return
      is_read = .false.
      is_written = .false.
      work = 0
      allocate(loads(3,0))
      range = stage_range(sequence, [member, member])
      do s = range(1), range(2)
        associate (stage => sequence%stages(s))
          is_read = is_read .or. [(is_loaded(stage, a) .and. .not. is_written(a), a = 1, sequence%arrays)]
          do k = 1, size(stage%reads, 2)
            if (is_written(stage%reads(1,k)) .or. any(all(loads == spread(stage%reads(:,k), 2, size(loads, 2)), 1))) cycle
            loads = reshape([loads, stage%reads(:,k)], [3, size(loads, 2) + 1])
          end do
          call mark(is_read, stage%sources)
          call mark(is_written, stage%writes(1,:))
          work = work + work_of(stage, sequence, .false.)
        end associate
      end do
      if (launch%parts(1)%totals > 0) cost = 2 * cost
      if (state%is_cpu) is_read = is_read .or. is_written
      cost = cost + together(sum(sequence%weights, is_read) + sum(sequence%weights, is_written), work + size(loads, 2)) * &
                    real(area(launch%window))
    end associate
  end function cost_alone

  pure logical function is_loaded(stage, array)
    type(stage_type), intent(in) :: stage
    integer, intent(in) :: array
    is_loaded = any(stage%reads(1,:) == array) .or. any(stage%writes(1,:) == array .and. stage%writes(2,:) == UPDATES)
  end function is_loaded

  !> The cost of a stage's arithmetic at one point.
  real function work_of(stage, sequence, in_open_sea) result(work)
    type(stage_type), intent(in) :: stage
    type(sequence_type), intent(in) :: sequence
    logical, intent(in) :: in_open_sea
    integer :: grids
    grids = count(sequence%weights(pack(stage%sources, stage%sources > 0)) > WP_BYTES / 2)
    work = merge(BRANCHING_COST, STRAIGHT_COST, stage%part%has_branches .and. .not. in_open_sea) * &
           (stage%part%cost + 2 + GRID_INSTRUCTIONS * grids)
  end function work_of

  !> Memory and arithmetic overlap, but not perfectly.
  pure real function together(bytes, work)
    real, intent(in) :: bytes, work
    together = hypot(bytes, work)
  end function together

end module psyocl_costs
