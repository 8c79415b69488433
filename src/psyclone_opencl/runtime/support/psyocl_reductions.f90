!> Runs a launch that has totals, and waits for them. The kernels' side is PSY_REDUCE.
module psyocl_reductions
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: order_after, note_command
  use psyocl_profile, only: tally
  use psyocl_small_transfers, only: tray_type, begin_read, end_read
  use psyocl_buffers, only: new_buffer, release_buffer
  use psyocl_shapes, only: LANES
  use psyocl_kernels, only: enqueue_range
  use psyocl_launches
  implicit none
  private
  public :: ocl_reduce

  !> As in reduce.cl: the points of a tile along i and j, and the partial totals that one work-group merges.
  integer, parameter :: TILE(2) = [LANES, 4], MERGED = 8 * LANES
  !> The most work-groups that every GPU takes along j.
  integer, parameter :: MOST_GROUPS = 65535

  type(tray_type) :: tray

contains

  !> False if there is no point to visit. Each of the totals is in the first bytes of its element.
  !! `afterwards` is a launch that the totals do not depend on. It runs while the host takes them.
  logical function ocl_reduce(launch, count, totals, afterwards)
    type(ocl_launch), target, intent(inout) :: launch
    integer, intent(in) :: count
    integer(long), allocatable, target, intent(out) :: totals(:)
    type(ocl_launch), target, optional, intent(inout) :: afterwards
    type(run_type) :: run
    real(c_double) :: elapsed
    integer :: partials, first, next, groups

    ocl_reduce = all(launch%window(1::2) <= launch%window(2::2))
    if (.not. ocl_reduce) return
    partials = product((launch%window(2::2) - launch%window(1::2)) / TILE + 1)
    call make_room(launch, 8_long * count * (2_long * partials + 1))
    launch%reduces = .true.
    call choose_variant(launch)
    run = begin_run(launch, main=.true.)
    call enqueue_pass(launch%window, 0, partials)
    first = 1
    do while (first > 0)
      groups = (partials - 1) / MERGED + 1
      next = merge(0, first + partials, groups == 1)
      call enqueue_pass([first, next, 0, 0], partials, groups)
      first = next
      partials = groups
    end do
    call end_run(launch, run, launch%window)
    allocate(totals(count))
    associate (buffer => launch%partials%buffer, bytes => 8_long * count)
      call order_after(1, buffer, .false.)
      call begin_read(tray, buffer, bytes)
      if (present(afterwards)) call ocl_enqueue(afterwards)
      call end_read(tray, buffer, address(c_loc(totals)), bytes, elapsed)
      call tally(state%from_device, bytes, elapsed, buffer%name)
    end associate

  contains

    subroutine enqueue_pass(window, to_merge, groups)
      integer, intent(in) :: window(4), to_merge, groups
      type(variant_type), pointer :: variant
      variant => launch%variants(launch%variant)
      launch%partials%count = to_merge
      call set_arguments(launch, variant%object, window, launch%partials)
      call order_after(launch%queue, launch%partials%buffer, .true.)
      call enqueue_range(variant%object, launch%queue, [1, min(groups, MOST_GROUPS)], [max(variant%built%width, 1), 1])
      call note_command(launch%queue, launch%partials%buffer, .true.)
    end subroutine enqueue_pass

  end function ocl_reduce

  subroutine make_room(launch, bytes)
    type(ocl_launch), intent(inout) :: launch
    integer(long), intent(in) :: bytes
    if (launch%partials_bytes >= bytes) return
    call release_buffer(launch%partials%buffer)
    launch%partials%buffer => new_buffer(bytes, 'the totals of ' // launch%label)
    launch%partials_bytes = bytes
  end subroutine make_room

end module psyocl_reductions
