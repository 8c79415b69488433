!> A closed square basin with an island and a seamount, and the eddy that it starts with.
module setup_mod
  use kind_params_mod, only: go_wp
  use grid_mod
  use gocean_mod, only: gocean_stop
  use parallel_mod, only: get_num_ranks
  use parameters_mod
  use state_mod, only: ocean_type, river_type
  implicit none
  private
  public :: make_grid, first_state, cell

contains

  subroutine make_grid(grid, n)
    type(grid_type), target, intent(out) :: grid
    integer, intent(in) :: n
    integer, allocatable :: tmask(:,:)
    integer :: i, j

    if (get_num_ranks() > 1) call gocean_stop('layered_ocean runs on one rank')
    grid = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_NE)
    call grid%decompose(n, n)
    allocate(tmask(grid%subdomain%global%nx, grid%subdomain%global%ny), source=0)
    do j = 3, n
      do i = 3, n
        if (hypot(place(grid, i) - 0.7_go_wp, place(grid, j) - 0.3_go_wp) > 0.08_go_wp) then
          tmask(i,j) = 1
        end if
      end do
    end do
    call grid_init(grid, basin_width / n, basin_width / n, tmask)
  end subroutine make_grid

  !> The water is still, and a lens of the top layer presses the first interface down.
  subroutine first_state(ocean)
    type(ocean_type), intent(inout) :: ocean
    real(go_wp) :: x, y, top, bottom
    integer :: i, j, k

    do j = 1, ocean%grid%ny
      do i = 1, ocean%grid%nx
        x = place(ocean%grid, i)
        y = place(ocean%grid, j)
        ocean%depth%data(i,j) = greatest_depth - 120 * bump(x - 0.65_go_wp, y - 0.7_go_wp)
        ocean%wind_pattern%data(i,j) = -cos(2 * pi * y)
        top = 0
        do k = 1, layers - 1
          bottom = interface_depth(k)
          if (k == 1) bottom = bottom + 30 * bump(x - 0.35_go_wp, y - 0.55_go_wp)
          ocean%now%h(k)%data(i,j) = bottom - top
          top = bottom
        end do
        ocean%now%h(layers)%data(i,j) = ocean%depth%data(i,j) - top
      end do
    end do
    do k = 1, layers
      ocean%next%h(k)%data = ocean%now%h(k)%data
    end do
    ocean%eta%data = 0
    ocean%rivers = [river_type(3, cell(ocean%grid, 0.25_go_wp), 2000), &
                    river_type(cell(ocean%grid, 0.5_go_wp), 3, 800)]
  end subroutine first_state

  pure real(go_wp) function bump(x, y)
    real(go_wp), intent(in) :: x, y
    bump = exp(-(x**2 + y**2) / 0.1_go_wp**2)
  end function bump

  !> How far across the basin, from 0 to 1, the cells of this index lie.
  pure real(go_wp) function place(grid, index)
    type(grid_type), intent(in) :: grid
    integer, intent(in) :: index
    place = (index - 1.5_go_wp) / grid%global_nx
  end function place

  !> The index of the cells that lie this far across the basin.
  pure integer function cell(grid, fraction)
    type(grid_type), intent(in) :: grid
    real(go_wp), intent(in) :: fraction
    cell = 2 + int(fraction * grid%global_nx)
  end function cell

end module setup_mod
