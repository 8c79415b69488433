!> This rank's neighbours, the strips that it trades with each, and the messages that carry them.
!!
!! The strips are worked out from the grid, since dl_esm_inf's own table describes only the latest
!! grid and is wrong for halos wider than one point. The values from a neighbour form a stream: a
!! message may hold more fields than this rank wants just now, and the rest wait in its channel.
!! Each field has its stamp in the stream, followed by its strip if the stamp is 0.
module psyocl_neighbours
  use, intrinsic :: iso_c_binding, only: c_loc
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type, GO_BC_PERIODIC
  use parallel_utils_mod, only: get_rank, get_num_ranks, post_send, post_receive, msg_wait_all, MSG_REQUEST_NULL, &
                                DIST_MEM_ENABLED
  use psyocl_system
  use psyocl_state
  implicit none
  private
  public :: SIDES, MOST_FIELDS, strips_type, has_neighbours, halo_width, exchanged_depth, strips_of, same_strips
  public :: is_split, carries_walls, shared_band, start_of
  public :: begin_messages, put_field, send_messages, next_stamps, take_strips, finish_messages, trade

  integer, parameter :: SIDES = 8
  !> The most fields in one message, which bounds the room that a receiver must have.
  integer, parameter :: MOST_FIELDS = 16
  !> The step to the neighbour on each side, and the side that faces it.
  integer, parameter :: STEPS(2,SIDES) = reshape([-1, 0, 1, 0, 0, -1, 0, 1, -1, -1, 1, 1, -1, 1, 1, -1], [2, SIDES])
  integer, parameter :: FACING(SIDES) = [2, 1, 4, 3, 6, 5, 8, 7]
  !> The sender's side is added to these. Every MPI allows tags up to 32767.
  integer, parameter :: STREAM_TAG = 32740, TRADE_TAG = 32750
  !> A stamp travels as so many reals of so many bits each, which single precision holds exactly.
  integer, parameter :: STAMP_PARTS = 3, PART_BITS = 22

  !> A box is [i1, i2, j1, j2]. A side with no neighbour has no points.
  type :: strips_type
    integer :: peer(SIDES) = -1, points(SIDES) = 0, sent(4,SIDES) = 0, received(4,SIDES) = 0
    !> The points that neither supply a halo nor lie within the halo's width of one.
    integer :: core(4) = 0
    !> How deep they are to the west, east, south and north.
    integer :: depth(4) = 0
    integer :: pitch = 0
  end type strips_type

  integer :: sending(SIDES) = MSG_REQUEST_NULL

contains

  !> One rank has none, unless it is to be its own neighbour across periodic edges.
  logical function has_neighbours(grid)
    type(grid_type), intent(in) :: grid
    has_neighbours = get_num_ranks() > 1
    if (has_neighbours .or. .not. DIST_MEM_ENABLED) return
    if (any(grid%boundary_conditions(:2) == GO_BC_PERIODIC)) has_neighbours = environment('DL_ESM_SELF_EXCHANGE') == '1'
  end function has_neighbours

  pure integer function halo_width(grid)
    type(grid_type), intent(in) :: grid
    halo_width = grid%subdomain%internal%xstart - 1
  end function halo_width

  !> The whole halo is exchanged, but a strip comes from one rank, so it is no deeper than that is wide.
  pure function exchanged_depth(grid) result(depth)
    type(grid_type), intent(in) :: grid
    integer :: depth(2)
    depth = halo_width(grid)
    where (is_split(grid)) depth = min(depth, [grid%decomp%global_nx / grid%decomp%nx, grid%decomp%global_ny / grid%decomp%ny])
  end function exchanged_depth

  !> For each axis, whether ranks have neighbours along it.
  pure function is_split(grid)
    type(grid_type), intent(in) :: grid
    logical :: is_split(2)
    is_split = [grid%decomp%nx, grid%decomp%ny] > 1 .or. grid%boundary_conditions(:2) == GO_BC_PERIODIC
  end function is_split

  !> Whether a strip that ends at a wall goes on into it. A stencil that is recomputed in a wide
  !! halo reads those points.
  pure logical function carries_walls(grid)
    type(grid_type), intent(in) :: grid
    carries_walls = halo_width(grid) > 1 .and. all(grid%boundary_conditions(:2) /= GO_BC_PERIODIC)
  end function carries_walls

  !> The points within `depth` of the edge or corner on this side. The neighbour has them all too.
  pure function shared_band(grid, side, depth) result(box)
    type(grid_type), intent(in) :: grid
    integer, intent(in) :: side, depth
    integer :: box(4)
    associate (step => STEPS(:,side), inner => grid%subdomain%internal)
      box(1::2) = merge([inner%xstop, inner%ystop] + 1, [inner%xstart, inner%ystart], step > 0) - depth
      box(2::2) = merge([inner%xstart, inner%ystart] - 1, [inner%xstop, inner%ystop], step < 0) + depth
    end associate
  end function shared_band

  !> How many values come before this side's, where the strips of all sides lie one after another.
  pure integer function start_of(strips, side)
    type(strips_type), intent(in) :: strips
    integer, intent(in) :: side
    start_of = sum(strips%points(:side - 1))
  end function start_of

  !> For arrays on this grid whose rows have `pitch` elements.
  type(strips_type) function strips_of(grid, pitch) result(strips)
    type(grid_type), intent(in) :: grid
    integer, intent(in) :: pitch
    integer :: parts(2), here(2), there(2), low(2), high(2), depth(2), side
    logical :: periodic(2), outside(2)

    if (grid%decomp%ndomains /= get_num_ranks()) call fail('a halo exchange needs one subdomain for each rank')
    parts = [grid%decomp%nx, grid%decomp%ny]
    here = [mod(get_rank() - 1, parts(1)), (get_rank() - 1) / parts(1)]
    periodic = grid%boundary_conditions(:2) == GO_BC_PERIODIC
    depth = exchanged_depth(grid)
    low = [grid%subdomain%internal%xstart, grid%subdomain%internal%ystart]
    high = [grid%subdomain%internal%xstop, grid%subdomain%internal%ystop]
    strips%pitch = pitch
    strips%depth = depth([1, 1, 2, 2])
    strips%core(1::2) = low + depth
    strips%core(2::2) = high - depth
    do side = 1, SIDES
      there = here + STEPS(:,side)
      outside = there < 0 .or. there >= parts
      if (any(outside .and. .not. periodic)) cycle
      there = modulo(there, parts)
      strips%peer(side) = there(1) + there(2) * parts(1)
      associate (step => STEPS(:,side), sent => strips%sent(:,side), received => strips%received(:,side))
        sent(1::2) = merge(high - depth + 1, low, step > 0)
        sent(2::2) = merge(low + depth - 1, high, step < 0)
        ! As on one rank, rows that wrap round carry the walls' points with them.
        if (outside(2) .and. step(1) == 0 .and. .not. periodic(1)) &
          sent(1:2) = sent(1:2) + merge([-1, 1], 0, here(1) == [0, parts(1) - 1])
        if (carries_walls(grid)) then
          where (step == 0 .and. here == 0) sent(1::2) = low - halo_width(grid)
          where (step == 0 .and. here == parts - 1) sent(2::2) = high + halo_width(grid)
        end if
        received(1::2) = sent(1::2) + step * depth
        received(2::2) = sent(2::2) + step * depth
        strips%points(side) = product(sent(2::2) - sent(1::2) + 1)
      end associate
    end do
  end function strips_of

  pure logical function same_strips(a, b)
    type(strips_type), intent(in) :: a, b
    same_strips = a%pitch == b%pitch .and. all(a%peer == b%peer) .and. all(a%sent == b%sent) .and. all(a%core == b%core)
  end function same_strips

  !> Start an empty message to each neighbour. Its first value will be its length.
  subroutine begin_messages(strips)
    type(strips_type), intent(in) :: strips
    integer :: side
    do side = 1, SIDES
      call reserve(state%channels(side)%outgoing, room(strips, side))
      state%channels(side)%filled = 1
    end do
  end subroutine begin_messages

  !> Add a field to each message. `outgoing` has its strips, of which those with stamp 0 are sent.
  subroutine put_field(strips, stamps, outgoing)
    type(strips_type), intent(in) :: strips
    integer(long), intent(in) :: stamps(SIDES)
    real(go_wp), contiguous, intent(in) :: outgoing(:)
    integer :: side, part
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      call put(side, [(real(ibits(ishft(stamps(side), -part * PART_BITS), 0, PART_BITS), go_wp), part = 0, STAMP_PARTS - 1)])
      if (stamps(side) == 0) call put(side, outgoing(start_of(strips, side) + 1:start_of(strips, side + 1)))
    end do
  end subroutine put_field

  subroutine put(side, values)
    integer, intent(in) :: side
    real(go_wp), contiguous, target, intent(in) :: values(:)
    associate (channel => state%channels(side))
      call copy_bytes(address(c_loc(channel%outgoing(channel%filled + 1))), address(c_loc(values)), WP_BYTES * size(values))
      channel%filled = channel%filled + size(values)
    end associate
  end subroutine put

  subroutine send_messages(strips)
    type(strips_type), intent(in) :: strips
    integer :: side
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      associate (channel => state%channels(side))
        channel%outgoing(1) = real(channel%filled, go_wp)
        call post_send(channel%outgoing, channel%filled, strips%peer(side), STREAM_TAG + side, sending(side))
      end associate
    end do
  end subroutine send_messages

  !> Take the next field's stamp from each neighbour. If any is 0, `take_strips` must follow.
  function next_stamps(strips) result(stamps)
    type(strips_type), intent(in) :: strips
    integer(long) :: stamps(SIDES)
    real(go_wp) :: parts(0:STAMP_PARTS - 1)
    integer :: side, part
    call await_messages(strips)
    stamps = 0
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      call take(side, parts)
      stamps(side) = iany([(ishft(int(parts(part), long), part * PART_BITS), part = 0, STAMP_PARTS - 1)])
    end do
  end function next_stamps

  subroutine take_strips(strips, were_sent, incoming)
    type(strips_type), intent(in) :: strips
    logical, intent(in) :: were_sent(SIDES)
    real(go_wp), contiguous, intent(inout) :: incoming(:)
    integer :: side
    do side = 1, SIDES
      if (strips%peer(side) >= 0 .and. were_sent(side)) &
        call take(side, incoming(start_of(strips, side) + 1:start_of(strips, side + 1)))
    end do
  end subroutine take_strips

  !> Wait until there is something to take from every neighbour.
  subroutine await_messages(strips)
    type(strips_type), intent(in) :: strips
    integer :: requests(SIDES), side
    logical :: empty(SIDES)
    empty = strips%peer >= 0 .and. state%channels%taken == state%channels%length
    if (.not. any(empty)) return
    requests = MSG_REQUEST_NULL
    do side = 1, SIDES
      if (.not. empty(side)) cycle
      call reserve(state%channels(side)%incoming, room(strips, side))
      call post_receive(room(strips, side), strips%peer(side), STREAM_TAG + FACING(side), requests(side), &
                        rbuff=state%channels(side)%incoming)
    end do
    call msg_wait_all(SIDES, requests)
    do side = 1, SIDES
      if (.not. empty(side)) cycle
      state%channels(side)%taken = 1
      state%channels(side)%length = nint(state%channels(side)%incoming(1))
    end do
  end subroutine await_messages

  subroutine take(side, values)
    integer, intent(in) :: side
    real(go_wp), contiguous, target, intent(out) :: values(:)
    associate (channel => state%channels(side))
      if (channel%taken + size(values) > channel%length) &
        call fail('the ranks exchange the halos of different grids; every rank must exchange its fields in one order')
      call copy_bytes(address(c_loc(values)), address(c_loc(channel%incoming(channel%taken + 1))), WP_BYTES * size(values))
      channel%taken = channel%taken + size(values)
    end associate
  end subroutine take

  subroutine finish_messages()
    call msg_wait_all(SIDES, sending)
  end subroutine finish_messages

  !> Outside the stream, send some of one field's strips and receive some. Each array has the
  !! strips of all the sides, one after another.
  subroutine trade(strips, outgoing, sends, incoming, receives)
    type(strips_type), intent(in) :: strips
    real(go_wp), pointer, contiguous, intent(in) :: outgoing(:), incoming(:)
    logical, intent(in) :: sends(SIDES), receives(SIDES)
    integer :: requests(2 * SIDES), side, first
    requests = MSG_REQUEST_NULL
    do side = 1, SIDES
      first = start_of(strips, side) + 1
      if (receives(side)) call post_receive(strips%points(side), strips%peer(side), TRADE_TAG + FACING(side), &
                                            requests(side), rbuff=incoming(first:))
      if (sends(side)) call post_send(outgoing(first:), strips%points(side), strips%peer(side), TRADE_TAG + side, &
                                      requests(SIDES + side))
    end do
    call msg_wait_all(size(requests), requests)
  end subroutine trade

  !> The length of the longest message: its own length, and a stamp and a strip for each field.
  pure integer function room(strips, side)
    type(strips_type), intent(in) :: strips
    integer, intent(in) :: side
    room = 1 + MOST_FIELDS * (STAMP_PARTS + strips%points(side))
  end function room

  subroutine reserve(values, length)
    real(go_wp), pointer, contiguous, intent(inout) :: values(:)
    integer, intent(in) :: length
    if (associated(values)) then
      if (size(values) >= length) return
      deallocate(values)
    end if
    allocate(values(length))
  end subroutine reserve

end module psyocl_neighbours
