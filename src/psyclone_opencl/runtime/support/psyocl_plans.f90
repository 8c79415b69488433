!> Plans one sweep: what becomes of each field and which points it visits.
module psyocl_plans
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_limits, only: takes_whole_rows
  use psyocl_enqueuing, only: area
  use psyocl_wraps, only: target_of
  use psyocl_open_sea, only: CELL
  use psyocl_sequences
  use psyocl_graphs
  implicit none
  private
  public :: plan_type, plan_sweep, plan_payment, stage_range, takes_old, takes_new, arrays_read, mark, instructions
  public :: UNCHANGED, IN_PLACE, REPLACED, OMITTED, SHARES_OLD, SHARES_NEW

  !> What becomes of a field. REPLACED: all its points go to other memory, so that its old values
  !! last. OMITTED: it is not stored. SHARES: it takes the memory that another field had, or gets.
  integer, parameter :: UNCHANGED = 0, IN_PLACE = 1, REPLACED = 2, OMITTED = 3, SHARES_OLD = 4, SHARES_NEW = 5
  !> Every device takes 128 arguments of eight bytes, and a kernel has a few of its own.
  integer, parameter :: MOST_ARGUMENTS = 120, MOST_INSTRUCTIONS = 12000
  !> A GPU runs about so many points at once. Tiny grids are for tests, so they get the kernels of large ones.
  integer, parameter :: MOST_SMALL = 120000, LEAST_SMALL = 2000

  type :: plan_type
    !> Its first and last stage in the sequence. The flow and the graphs count from the first.
    integer :: first = 1, last = 0
    logical :: is_possible = .false.
    type(flow_type) :: flow
    type(graph_type) :: interior, anywhere
    !> For each array: what becomes of it, and whose memory it shares.
    integer, allocatable :: fates(:), partners(:)
    !> The arrays that the kernels read, and those that it would take to compute the omitted ones.
    logical, allocatable :: is_read(:), is_retained(:)
    logical, allocatable :: takes_scalar(:)
    !> The masks whose maps say where the main kernel may go the short way for the open sea.
    logical, allocatable :: uses_map(:)
    !> The points to visit, and those of them that the main kernel does. The rest are the rim.
    integer :: window(4) = 0, main(4) = 0
    integer :: totals = 0
    logical :: has_kernel = .false., recomputes = .false.
    !> Its time is that of its slowest point, so one kernel does the edges beside the interior.
    logical :: is_small = .false.
    real :: bytes_per_point = 0
  end type plan_type

contains

  !> Whether the kernels have the array's old memory as an argument; and memory to store it in.
  pure logical function takes_old(plan, array)
    type(plan_type), intent(in) :: plan
    integer, intent(in) :: array
    takes_old = plan%is_read(array) .and. plan%fates(array) /= IN_PLACE
  end function takes_old

  pure logical function takes_new(plan, array)
    type(plan_type), intent(in) :: plan
    integer, intent(in) :: array
    takes_new = plan%fates(array) == IN_PLACE .or. plan%fates(array) == REPLACED
  end function takes_new

  !> The first and last stage of these members.
  pure function stage_range(sequence, members) result(range)
    type(sequence_type), intent(in) :: sequence
    integer, intent(in) :: members(2)
    integer :: range(2)
    range = [count(sequence%stages%member < members(1)) + 1, count(sequence%stages%member <= members(2))]
  end function stage_range

  !> `is_idle` fields are not expected to be read again. The memory of an `is_shared` one is not its alone.
  subroutine plan_sweep(plan, sequence, members, is_idle, is_shared)
    type(plan_type), intent(out) :: plan
    type(sequence_type), target, intent(in) :: sequence
    integer, intent(in) :: members(2)
    logical, intent(in) :: is_idle(:), is_shared(:)
    type(stage_type), pointer :: stages(:)
    type(graph_type) :: payment
    logical :: is_far(sequence%arrays)
    integer :: range(2), a, n

    range = stage_range(sequence, members)
    plan%first = range(1)
    plan%last = range(2)
    stages => sequence%stages(plan%first:plan%last)
    call follow_versions(plan%flow, stages, sequence%arrays)
    call choose_stores(plan, sequence, is_idle)
    call grow_graph(payment, stages, plan%flow, sequence%extent, plan%fates == OMITTED, reduces=.false., interior=.false.)
    plan%is_retained = arrays_read(payment, stages, sequence%arrays) .and. plan%fates /= OMITTED
    call grow_graphs(plan, sequence, reduces=.true.)
    if (payment%is_too_large .or. plan%anywhere%is_too_large) return

    is_far = .false.
    do n = 1, size(plan%anywhere%nodes)
      associate (node => plan%anywhere%nodes(n))
        if (node%kind == LOAD .and. node%point > 1) is_far(node%subject) = .true.
        if (node%kind == RUN .and. node%point > 1) plan%recomputes = .true.
      end associate
    end do
    if (plan%recomputes .and. .not. settings%recompute) return
    do a = 1, sequence%arrays
      if (plan%fates(a) /= IN_PLACE) cycle
      ! The old values of a field that is only overwritten are read just where they do not change.
      if (is_far(a)) is_far(a) = .not. is_only_overwritten(stages, a)
      if (is_far(a) .or. is_shared(a) .or. plan%is_retained(a) .or. plan%flow%is_renamed(a)) plan%fates(a) = REPLACED
    end do
    call choose_points(plan, sequence, reduces=.true.)
  end subroutine plan_sweep

  !> The sweep that stores what another has omitted, from the arrays that that one has retained.
  subroutine plan_payment(plan, sequence, debtor)
    type(plan_type), intent(out) :: plan
    type(sequence_type), intent(in) :: sequence
    type(plan_type), intent(in) :: debtor
    plan = debtor
    plan%fates = merge(IN_PLACE, UNCHANGED, debtor%fates == OMITTED)
    plan%is_retained = .false.
    call grow_graphs(plan, sequence, reduces=.false.)
    call choose_points(plan, sequence, reduces=.false.)
  end subroutine plan_payment

  !> Each final version is stored at most once. For now, every store is taken to be in place.
  subroutine choose_stores(plan, sequence, is_idle)
    type(plan_type), intent(inout) :: plan
    type(sequence_type), intent(in) :: sequence
    logical, intent(in) :: is_idle(:)
    integer :: a, final
    allocate(plan%fates(sequence%arrays), plan%partners(sequence%arrays), source=0)
    do a = 1, sequence%arrays
      final = plan%flow%finals(a)
      if (final == a) cycle
      plan%partners(a) = final
      plan%fates(a) = SHARES_OLD
      if (final <= sequence%arrays) cycle
      plan%partners(a) = findloc(plan%flow%finals, final, 1)
      plan%fates(a) = merge(IN_PLACE, SHARES_NEW, plan%partners(a) == a)
      if (settings%omit_stores .and. is_idle(a) .and. .not. plan%flow%is_renamed(a)) then
        if (is_intermediate(a)) plan%fates(a) = OMITTED
      end if
    end do

  contains

    !> Whether the sweep makes the array and then reads it, and no other stage has to do with it.
    logical function is_intermediate(array)
      integer, intent(in) :: array
      logical :: is_used
      integer :: s
      is_intermediate = .false.
      is_used = .false.
      do s = 1, size(sequence%stages)
        associate (stage => sequence%stages(s))
          if (.not. (reads_array(stage, array) .or. writes_array(stage, array))) cycle
          if (s < plan%first .or. s > plan%last) return
          is_used = is_used .or. .not. writes_array(stage, array)
        end associate
      end do
      if (is_used) is_intermediate = is_only_overwritten(sequence%stages, array)
    end function is_intermediate

  end subroutine choose_stores

  !> Whether the stages write no point of an array but those of its cover.
  logical function is_only_overwritten(stages, array)
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: array
    type(cover_type) :: cover
    integer :: s
    cover = cover_of(stages, array)
    is_only_overwritten = cover%exists .and. .not. any([(writes_array(stages(s), array), s = cover%last + 1, size(stages))])
  end function is_only_overwritten

  subroutine grow_graphs(plan, sequence, reduces)
    type(plan_type), intent(inout) :: plan
    type(sequence_type), intent(in) :: sequence
    logical, intent(in) :: reduces
    associate (stages => sequence%stages(plan%first:plan%last), stored => plan%fates == IN_PLACE)
      call grow_graph(plan%anywhere, stages, plan%flow, sequence%extent, stored, reduces, interior=.false.)
      call grow_graph(plan%interior, stages, plan%flow, sequence%extent, stored, reduces, interior=.true.)
      plan%is_read = arrays_read(plan%anywhere, stages, sequence%arrays)
    end associate
  end subroutine grow_graphs

  !> The fields that a graph loads, and the grid arrays and tables that its stages are given.
  !! With `mostly`, not those that it loads only where a stage leaves them as they were.
  function arrays_read(graph, stages, arrays, mostly) result(is_read)
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: arrays
    logical, optional, intent(in) :: mostly
    logical :: is_read(arrays)
    integer :: n
    is_read = .false.
    do n = 1, size(graph%nodes)
      if (present(mostly)) then
        if (mostly .and. graph%nodes(n)%is_fallback) cycle
      end if
      associate (subject => graph%nodes(n)%subject)
        if (graph%nodes(n)%kind == LOAD) is_read(subject) = .true.
        if (graph%nodes(n)%kind == RUN) call mark(is_read, stages(subject)%sources)
      end associate
    end do
  end function arrays_read

  pure subroutine mark(flags, places)
    logical, intent(inout) :: flags(:)
    integer, intent(in) :: places(:)
    integer :: k
    do k = 1, size(places)
      if (places(k) > 0) flags(places(k)) = .true.
    end do
  end subroutine mark

  !> Totals are added up in the tiles of their own box, as they are outside a sweep, so that box is
  !! the main kernel's. Otherwise the long code for wraps is kept out of the main kernel.
  subroutine choose_points(plan, sequence, reduces)
    type(plan_type), intent(inout) :: plan
    type(sequence_type), target, intent(in) :: sequence
    logical, intent(in) :: reduces
    type(stage_type), pointer :: stages(:)
    logical :: is_stored(sequence%arrays)
    integer :: s, n, k

    stages => sequence%stages(plan%first:plan%last)
    plan%is_possible = .false.
    plan%window = [sequence%extent(1), 1, sequence%extent(2), 1]
    if (any(plan%fates == REPLACED)) plan%window = plan%window([2, 1, 4, 3])
    plan%totals = 0
    do s = 1, size(stages)
      if (allocated(stages(s)%wraps)) then
        if (.not. settings%join_wraps) return
        do k = 1, size(stages(s)%wraps, 2)
          call widen(target_of(stages(s)%wraps(:,k)))
        end do
        cycle
      end if
      if (.not. stages(s)%is_rename) call widen(stages(s)%box)
      if (stages(s)%part%totals == 0 .or. .not. reduces) cycle
      if (size(stages) > 1 .and. .not. settings%join_reductions) return
      if (plan%totals > 0 .and. any(plan%main /= stages(s)%box)) return
      plan%totals = plan%totals + stages(s)%part%totals
      plan%main = stages(s)%box
    end do
    associate (region => plan%interior%region)
      region(1::2) = max(region(1::2), plan%window(1::2))
      region(2::2) = min(region(2::2), plan%window(2::2))
      if (area(region) == 0) region = [1, 0, 1, 0]
      if (plan%totals == 0) plan%main = merge(region, plan%window, any(plan%anywhere%nodes%kind == UNWRAP) .and. area(region) > 0)
    end associate

    plan%takes_scalar = spread(.false., 1, sequence%scalars)
    do n = 1, size(plan%anywhere%nodes)
      if (plan%anywhere%nodes(n)%kind == RUN) call mark(plan%takes_scalar, -stages(plan%anywhere%nodes(n)%subject)%sources)
    end do
    plan%is_small = plan%totals == 0 .and. area(plan%interior%region) >= LEAST_SMALL .and. &
                    area(plan%window) <= MOST_SMALL
    if (takes_whole_rows()) plan%is_small = .false.
    plan%uses_map = sequence%is_mapped .and. arrays_read(plan%interior, stages, sequence%arrays)
    if (plan%totals > 0 .or. plan%is_small .or. .not. suits_open_sea(plan%interior, stages)) plan%uses_map = .false.
    is_stored = plan%fates == IN_PLACE .or. plan%fates == REPLACED
    plan%has_kernel = any(is_stored) .or. plan%totals > 0
    plan%bytes_per_point = sum(sequence%weights, is_stored) + &
                           sum(sequence%weights, arrays_read(plan%interior, stages, sequence%arrays, mostly=.not. state%is_cpu))
    plan%is_possible = count(plan%is_read) + count(is_stored) + count(plan%takes_scalar) <= MOST_ARGUMENTS .and. &
                       instructions(plan%anywhere, stages) <= MOST_INSTRUCTIONS .and. area(plan%window) < huge(1_c_int32_t)

  contains

    subroutine widen(box)
      integer, intent(in) :: box(4)
      plan%window(1::2) = min(plan%window(1::2), box(1::2))
      plan%window(2::2) = max(plan%window(2::2), box(2::2))
    end subroutine widen

  end subroutine choose_points

  !> The map must cover all that a point reads of a mask. And since the short way may divide wrongly
  !! before it finds that it must start again, no stage may rely on the values that it is given.
  logical function suits_open_sea(graph, stages) result(suits)
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    integer :: n
    suits = .false.
    do n = 1, size(graph%nodes)
      if (graph%nodes(n)%kind /= RUN) cycle
      associate (part => stages(graph%nodes(n)%subject)%part, offset => graph%nodes(graph%nodes(n)%point)%offset)
        if (part%trusts_inputs .or. any(abs(offset([1, 1, 2, 2]) + part%reach) > CELL)) return
      end associate
    end do
    suits = .true.
  end function suits_open_sea

  integer function instructions(graph, stages)
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    integer :: n
    instructions = 0
    do n = 1, size(graph%nodes)
      if (graph%nodes(n)%kind == RUN) instructions = instructions + stages(graph%nodes(n)%subject)%part%cost + 2
    end do
  end function instructions

end module psyocl_plans
