!> Works out what one point of a sweep must compute.
!!
!! Each write makes a new version of a field. The value of a version at any point follows from the
!! values of earlier versions, and in the end from what memory held before the sweep. So a graph is
!! grown backwards from the results that are wanted, and a neighbour's new value is computed again.
!!
!! A sweep has two graphs. At an interior point every large box holds the point, and no wrap or
!! thin box does, so that graph has no tests. The other is right at any point.
module psyocl_graphs
  use psyocl_system
  use psyocl_parts, only: OVERWRITES, UPDATES
  use psyocl_sequences, only: stage_type
  use psyocl_enqueuing, only: area
  use psyocl_wraps, only: target_of
  implicit none
  private
  public :: flow_type, node_type, graph_type, follow_versions, grow_graph
  public :: OWN_POINT, SHIFT, UNWRAP, LOAD, RUN, CHOOSE

  !> The kinds of node. The first three are points: the sweep's own, one at an offset from another,
  !! and the one that wraps copy another from. CHOOSE is a stage's result if the stage has given one,
  !! and otherwise the old value.
  integer, parameter :: OWN_POINT = 1, SHIFT = 2, UNWRAP = 3, LOAD = 4, RUN = 5, CHOOSE = 6
  integer, parameter :: MOST_NODES = 900, MOST_RUNS = 150
  !> A box is thin if the largest has over this many times its points.
  integer, parameter :: THIN_RATIO = 4

  !> The first versions are the arrays themselves, as they were. Any other is a stage's result.
  type :: version_type
    integer :: array = 0, stage = 0, place = 0
  end type version_type

  type :: inputs_type
    !> The version that each read sees, and the one that each write replaces.
    integer, allocatable :: read(:), replaced(:)
  end type inputs_type

  type :: flow_type
    type(version_type), allocatable :: versions(:)
    type(inputs_type), allocatable :: inputs(:)
    !> For each array: its last version, and whether it is either side of a rename.
    integer, allocatable :: finals(:)
    logical, allocatable :: is_renamed(:)
  end type flow_type

  !> A value is [node, which of its results].
  type :: node_type
    !> `subject` is an array for LOAD, which result for CHOOSE, and otherwise a stage.
    integer :: kind = 0, subject = 0
    !> The node of its point; for CHOOSE, that of its RUN.
    integer :: point = 0, offset(2) = 0
    !> For RUN, the values that it reads and then the old ones, or 0; for CHOOSE, the old one.
    integer, allocatable :: operands(:,:)
    !> A LOAD that only CHOOSE uses, so that most points can do without it.
    logical :: is_fallback = .false.
    !> For a LOAD or RUN at an interior point: the node that is the same one row further north, or 0.
    !! A work-item that marches north has that one's results already, from its last point.
    integer :: north = 0
  end type node_type

  type :: graph_type
    !> Each comes after those that it uses.
    type(node_type), allocatable :: nodes(:)
    !> The final value of each array that was asked for.
    integer, allocatable :: results(:,:)
    logical :: is_too_large = .false.
    !> The points at which the graph holds.
    integer :: region(4) = 0
  end type graph_type

contains

  subroutine follow_versions(flow, stages, arrays)
    type(flow_type), intent(out) :: flow
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: arrays
    integer :: s, a, k
    flow%versions = [(version_type(a), a = 1, arrays)]
    flow%finals = [(a, a = 1, arrays)]
    allocate(flow%inputs(size(stages)))
    allocate(flow%is_renamed(arrays), source=.false.)
    do s = 1, size(stages)
      associate (reads => stages(s)%reads, writes => stages(s)%writes)
        flow%inputs(s)%read = flow%finals(reads(1,:))
        flow%inputs(s)%replaced = flow%finals(writes(1,:))
        if (stages(s)%is_rename) then
          flow%finals(writes(1,1)) = flow%finals(reads(1,1))
          flow%is_renamed([writes(1,1), reads(1,1)]) = .true.
          cycle
        end if
        do k = 1, size(writes, 2)
          flow%versions = [flow%versions, version_type(writes(1,k), s, k)]
          flow%finals(writes(1,k)) = size(flow%versions)
        end do
      end associate
    end do
  end subroutine follow_versions

  !> The graph for the final values of the `wanted` arrays, and for any totals if `reduces`.
  subroutine grow_graph(graph, stages, flow, extent, wanted, reduces, interior)
    type(graph_type), intent(out) :: graph
    type(stage_type), intent(in) :: stages(:)
    type(flow_type), intent(in) :: flow
    integer, intent(in) :: extent(2)
    logical, intent(in) :: wanted(:), reduces, interior
    type(node_type), allocatable :: nodes(:)
    integer, allocatable :: holes(:)
    integer(long) :: largest
    integer :: count, runs, a, s, ignored

    allocate(nodes(MOST_NODES), holes(0))
    allocate(graph%results(2, size(wanted)), source=0)
    graph%region = [1, extent(1), 1, extent(2)]
    largest = maxval([(area(stages(s)%box), s = 1, size(stages))])
    nodes(1)%kind = OWN_POINT
    count = 1
    runs = 0
    do a = 1, size(wanted)
      if (wanted(a)) graph%results(:,a) = value_of(flow%finals(a), 1)
    end do
    do s = 1, size(stages)
      if (reduces .and. has_totals(s)) ignored = run_of(s, 1)
    end do
    do s = 1, size(holes), 4
      call avoid(graph%region, holes(s:s + 3))
    end do
    if (.not. graph%is_too_large) call mark_fallbacks()
    if (interior .and. .not. graph%is_too_large) call link_northwards()
    graph%nodes = nodes(:count)

  contains

    subroutine mark_fallbacks()
      integer :: n, k
      do n = 1, count
        nodes(n)%is_fallback = nodes(n)%kind == LOAD .and. all(graph%results(1,:) /= n)
        if (nodes(n)%kind /= RUN) cycle
        do k = 1, size(nodes(n)%operands, 2)
          if (nodes(n)%operands(1,k) > 0) nodes(nodes(n)%operands(1,k))%is_fallback = .false.
        end do
      end do
    end subroutine mark_fallbacks

    !> A stage that adds to totals must run at every point.
    subroutine link_northwards()
      integer :: offset(2), n, point
      do n = 1, count
        if (all(nodes(n)%kind /= [LOAD, RUN]) .or. nodes(n)%is_fallback) cycle
        if (nodes(n)%kind == RUN) then
          if (has_totals(nodes(n)%subject)) cycle
        end if
        offset = nodes(nodes(n)%point)%offset + [0, 1]
        point = merge(1, found(node_type(SHIFT, 0, 1, offset)), all(offset == 0))
        if (point > 0) nodes(n)%north = found(node_type(nodes(n)%kind, nodes(n)%subject, point))
        if (nodes(n)%north == 0) cycle
        if (nodes(nodes(n)%north)%is_fallback) nodes(n)%north = 0
      end do
    end subroutine link_northwards

    logical function has_totals(s)
      integer, intent(in) :: s
      has_totals = associated(stages(s)%part)
      if (has_totals) has_totals = stages(s)%part%totals > 0
    end function has_totals

    recursive function value_of(version, point) result(value)
      integer, intent(in) :: version, point
      integer :: value(2), s, place, old, k, ran
      value = [1, 0]
      if (graph%is_too_large) return
      s = flow%versions(version)%stage
      if (s == 0) then
        call keep_within([1, extent(1), 1, extent(2)], point)
        value(1) = node_for(node_type(LOAD, version, point))
        return
      end if
      place = flow%versions(version)%place
      old = flow%inputs(s)%replaced(place)
      if (allocated(stages(s)%wraps) .and. interior) then
        do k = 1, size(stages(s)%wraps, 2)
          call keep_out(target_of(stages(s)%wraps(:,k)), point)
        end do
        value = value_of(old, point)
      else if (allocated(stages(s)%wraps)) then
        value = value_of(old, node_for(node_type(UNWRAP, first_with_wraps(s), point)))
      else if (interior .and. THIN_RATIO * area(stages(s)%box) < largest .and. .not. has_totals(s)) then
        call keep_out(stages(s)%box, point)
        value = value_of(old, point)
      else
        ran = run_of(s, point)
        value = [ran, place]
        if (stages(s)%writes(2,place) == UPDATES .or. (interior .and. stages(s)%writes(2,place) == OVERWRITES)) return
        value = [found(node_type(CHOOSE, place, ran)), 0]
        if (value(1) > 0) return
        value = value_of(old, point)
        value = [node_for(node_type(CHOOSE, place, ran, operands=reshape(value, [2, 1]))), 0]
      end if
    end function value_of

    recursive integer function run_of(s, point) result(node)
      integer, intent(in) :: s, point
      integer :: operands(2, size(stages(s)%reads, 2) + size(stages(s)%writes, 2)), reads, k
      node = found(node_type(RUN, s, point))
      if (node > 0) return
      reads = size(stages(s)%reads, 2)
      operands = 0
      do k = 1, reads
        operands(:,k) = value_of(flow%inputs(s)%read(k), shifted(point, stages(s)%reads(2:3,k)))
      end do
      do k = 1, size(stages(s)%writes, 2)
        if (stages(s)%writes(2,k) == UPDATES) operands(:, reads + k) = value_of(flow%inputs(s)%replaced(k), point)
      end do
      call keep_within(stages(s)%box, point)
      call keep_within([1, extent(1), 1, extent(2)] - stages(s)%part%reach, point)
      runs = runs + 1
      if (runs > MOST_RUNS) graph%is_too_large = .true.
      node = node_for(node_type(RUN, s, point, operands=operands))
    end function run_of

    integer function shifted(point, offset)
      integer, intent(in) :: point, offset(2)
      integer :: total(2)
      shifted = merge(nodes(point)%point, point, nodes(point)%kind == SHIFT)
      total = nodes(point)%offset + offset
      if (any(total /= 0)) shifted = node_for(node_type(SHIFT, 0, shifted, total))
    end function shifted

    !> Fields that have the same wraps share the points that come of them.
    integer function first_with_wraps(s) result(first)
      integer, intent(in) :: s
      do first = 1, s - 1
        if (.not. allocated(stages(first)%wraps)) cycle
        if (size(stages(first)%wraps) /= size(stages(s)%wraps)) cycle
        if (all(stages(first)%wraps == stages(s)%wraps)) return
      end do
      first = s
    end function first_with_wraps

    integer function found(node)
      type(node_type), intent(in) :: node
      do found = count, 1, -1
        if (nodes(found)%kind /= node%kind .or. nodes(found)%point /= node%point) cycle
        if (nodes(found)%subject == node%subject .and. all(nodes(found)%offset == node%offset)) return
      end do
    end function found

    integer function node_for(node)
      type(node_type), intent(in) :: node
      node_for = found(node)
      if (node_for > 0) return
      if (count == MOST_NODES) graph%is_too_large = .true.
      count = min(count + 1, MOST_NODES)
      nodes(count) = node
      node_for = count
    end function node_for

    subroutine keep_within(box, point)
      integer, intent(in) :: box(4), point
      if (.not. interior) return
      graph%region(1::2) = max(graph%region(1::2), box(1::2) - nodes(point)%offset)
      graph%region(2::2) = min(graph%region(2::2), box(2::2) - nodes(point)%offset)
    end subroutine keep_within

    subroutine keep_out(box, point)
      integer, intent(in) :: box(4), point
      holes = [holes, box - nodes(point)%offset([1, 1, 2, 2])]
    end subroutine keep_out

  end subroutine grow_graph

  !> Cut a rectangle back, from whichever side loses least, until it does not meet the hole.
  subroutine avoid(region, hole)
    integer, intent(inout) :: region(4)
    integer, intent(in) :: hole(4)
    integer :: choices(4,4), side
    if (any(max(region(1::2), hole(1::2)) > min(region(2::2), hole(2::2)))) return
    choices = spread(region, 2, 4)
    choices(1,1) = hole(2) + 1
    choices(2,2) = hole(1) - 1
    choices(3,3) = hole(4) + 1
    choices(4,4) = hole(3) - 1
    region = choices(:, maxloc([(area(choices(:,side)), side = 1, 4)], 1))
  end subroutine avoid

end module psyocl_graphs
