!> Runs a launch that has totals, and waits for them. The kernels' side is PSY_REDUCE.
module psyocl_reductions
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: order_after, note_command
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  use psyocl_shapes, only: shape_type, shape_options
  use psyocl_limits, only: takes_whole_rows
  use psyocl_kernels, only: enqueue_range
  use psyocl_launches
  implicit none
  private
  public :: ocl_reduce

  !> The points of a tile along i and j, and the most work-groups that every GPU takes along j.
  integer, parameter :: TILE(2) = [128, 16], MOST_GROUPS = 65535

contains

  !> False if there is no point to visit. Each of the totals is in the first bytes of its element.
  logical function ocl_reduce(launch, count, totals)
    type(ocl_launch), target, intent(inout) :: launch
    integer, intent(in) :: count
    integer(long), allocatable, target, intent(out) :: totals(:)
    type(variant_type), pointer :: variant
    type(shape_type) :: shape
    real(c_double) :: elapsed
    integer :: tiles

    ocl_reduce = all(launch%window(1::2) <= launch%window(2::2))
    if (.not. ocl_reduce) return
    tiles = product((launch%window(2::2) - launch%window(1::2)) / TILE + 1)
    call make_room(launch, 8_long * count * (tiles + 1))
    call choose_variant(launch)
    variant => launch%variants(launch%variant)
    shape = shape_type(width=merge(0, TILE(1), takes_whole_rows() .and. launch%local_size == 0), rows=TILE(2))
    if (launch%local_size > 0) shape%width = min(launch%local_size, TILE(1))
    if (launch%source%prebuilt /= 0) shape%width = TILE(1)
    if (variant%object%kernel == 0) call make_kernel(launch, variant%object, variant%options // shape_options(shape))

    elapsed = enqueue_pass(0, min(tiles, MOST_GROUPS))
    elapsed = elapsed + enqueue_pass(tiles, 1)
    call note_buffers(launch)
    if (state%profile) call count_launch(launch, launch%window, shape, elapsed, .true.)
    allocate(totals(count))
    call transfer_bytes(launch%partials%buffer, address(c_loc(totals)), 8_long * count, .false.)

  contains

    real(c_double) function enqueue_pass(partials, groups)
      integer, intent(in) :: partials, groups
      launch%partials%count = partials
      call set_arguments(launch, variant%object, launch%window, launch%partials)
      call order_after(launch%queue, launch%partials%buffer, .true.)
      enqueue_pass = enqueue_range(variant%object, launch%queue, [1, groups], [max(shape%width, 1), 1])
      call note_command(launch%queue, launch%partials%buffer, .true.)
    end function enqueue_pass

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
