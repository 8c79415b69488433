!> This rank's neighbours, and the strips that it trades with each.
!!
!! The strips are worked out from the grid, since dl_esm_inf's own table describes only the latest
!! grid and is wrong for halos wider than one point.
module psyocl_neighbours
  use grid_mod, only: grid_type, GO_BC_PERIODIC
  use parallel_utils_mod, only: get_rank, get_num_ranks, DIST_MEM_ENABLED
  use psyocl_system
  implicit none
  private
  public :: SIDES, FACING, strips_type, has_neighbours, halo_width, exchanged_depth, strips_of, same_strips
  public :: is_split, carries_walls, shared_band

  integer, parameter :: SIDES = 8
  !> The step to the neighbour on each side, and the side that faces it.
  integer, parameter :: STEPS(2,SIDES) = reshape([-1, 0, 1, 0, 0, -1, 0, 1, -1, -1, 1, 1, -1, 1, 1, -1], [2, SIDES])
  integer, parameter :: FACING(SIDES) = [2, 1, 4, 3, 6, 5, 8, 7]

  !> A box is [i1, i2, j1, j2]. A side with no neighbour has no points.
  type :: strips_type
    integer :: peer(SIDES) = -1, points(SIDES) = 0, sent(4,SIDES) = 0, received(4,SIDES) = 0
    !> The points that neither supply a halo nor lie within the halo's width of one.
    integer :: core(4) = 0
    !> How deep they are to the west, east, south and north.
    integer :: depth(4) = 0
    integer :: pitch = 0
  end type strips_type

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

end module psyocl_neighbours
