!> The basin's shape and first state. All of it is a function of the position in the whole
!! domain, where x and y run from 0 to 1, so the number of ranks makes no difference.
module setup_mod
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use parameters_mod
  implicit none
  private
  public :: make_grid, fill

  integer, parameter :: SEA = 1, LAND = 0, OPEN_SEA = -1
  !> The centre and radius of each island and headland.
  real(go_wp), parameter :: ISLANDS(3, 6) = real(reshape([ &
    35, 40, 7,   62, 66, 9,   70, 28, 5,   30, 74, 4,   0, 100, 22,   100, 0, 16], [3, 6]), &
    go_wp) / 100

  !> What to add to this rank's indices to get the domain's, and the domain's size.
  type :: place
    integer :: i, j, n
  end type place

contains

  !> A grid of n by n points, with the time step and viscosity that suit it.
  subroutine make_grid(grid, n, varying)
    type(grid_type), target, intent(out) :: grid
    integer, intent(in) :: n
    logical, intent(in) :: varying
    integer, allocatable :: tmask(:,:)
    real(go_wp) :: spacing
    type(place) :: part
    integer :: i, j

    grid = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_NE)
    call grid%decompose(n, n)
    part = placing(grid)
    allocate(tmask(grid%subdomain%global%nx, grid%subdomain%global%ny))
    do j = 1, size(tmask, 2)
      do i = 1, size(tmask, 1)
        tmask(i,j) = surface(i + part%i, j + part%j, n)
      end do
    end do
    spacing = basin_width / n
    call grid_init(grid, spacing, spacing, tmask)
    if (varying) call distort(grid, spacing)
    dt = 0.35_go_wp * spacing / sqrt(gravity * greatest_depth)
    viscosity = 0.3_go_wp * spacing
  end subroutine make_grid

  !> The outermost points are coast, but for a mouth round the south-west corner.
  pure integer function surface(i, j, n)
    integer, intent(in) :: i, j, n
    real(go_wp) :: x, y

    x = (i - 0.5_go_wp) / n
    y = (j - 0.5_go_wp) / n
    if (min(i, j) < 1 .or. max(i, j) >= n) then
      surface = LAND
    else if (min(i, j) == 1) then
      surface = merge(OPEN_SEA, LAND, 5 * max(i, j) < 3 * n)
    else if (any((x - ISLANDS(1,:))**2 + (y - ISLANDS(2,:))**2 < ISLANDS(3,:)**2)) then
      surface = LAND
    else
      surface = SEA
    end if
  end function surface

  !> Make every metric vary in both directions, as on a curvilinear grid.
  subroutine distort(grid, spacing)
    type(grid_type), intent(inout) :: grid
    real(go_wp), intent(in) :: spacing
    real(go_wp), parameter :: MIDDLE = 52, HALF = 0.5_go_wp, NONE = 0
    type(place) :: part

    part = placing(grid)
    call ripple(part, grid%dx_t, spacing, spacing / 10, 1, NONE, NONE)
    call ripple(part, grid%dx_u, spacing, spacing / 10, 1, HALF, NONE)
    call ripple(part, grid%dx_v, spacing, spacing / 10, 1, NONE, HALF)
    call ripple(part, grid%dx_f, spacing, spacing / 10, 1, HALF, HALF)
    call ripple(part, grid%dy_t, spacing, spacing / 10, 2, NONE, NONE)
    call ripple(part, grid%dy_u, spacing, spacing / 10, 2, HALF, NONE)
    call ripple(part, grid%dy_v, spacing, spacing / 10, 2, NONE, HALF)
    call ripple(part, grid%dy_f, spacing, spacing / 10, 2, HALF, HALF)
    call ripple(part, grid%gphiu, MIDDLE, 2.0_go_wp, 1, HALF, NONE)
    call ripple(part, grid%gphiv, MIDDLE, 2.0_go_wp, 1, NONE, HALF)
    call ripple(part, grid%gphif, MIDDLE, 2.0_go_wp, 1, HALF, HALF)
    grid%area_t(:,:) = grid%dx_t * grid%dy_t
    grid%area_u(:,:) = grid%dx_u * grid%dy_u
    grid%area_v(:,:) = grid%dx_v * grid%dy_v
  end subroutine distort

  !> Make a field on `points` that rises and falls by `swing` about its `mean`.
  subroutine fill(field, grid, points, mean, swing)
    type(r2d_field), intent(inout) :: field
    type(grid_type), target, intent(in) :: grid
    integer, intent(in) :: points
    real(go_wp), intent(in) :: mean, swing

    field = r2d_field(grid, points)
    call ripple(placing(grid), field%data, mean, swing, 1, &
                merge(0.5_go_wp, 0.0_go_wp, points == GO_U_POINTS), &
                merge(0.5_go_wp, 0.0_go_wp, points == GO_V_POINTS))
  end subroutine fill

  pure type(place) function placing(grid)
    type(grid_type), intent(in) :: grid

    associate (local => grid%subdomain%internal, global => grid%subdomain%global)
      placing = place(global%xstart - local%xstart, global%ystart - local%ystart, grid%global_nx)
    end associate
  end function placing

  !> A smooth pattern of `waves` half waves each way, at points `east` and `north` of the centres.
  pure subroutine ripple(part, values, mean, swing, waves, east, north)
    type(place), intent(in) :: part
    real(go_wp), intent(out) :: values(:,:)
    real(go_wp), intent(in) :: mean, swing, east, north
    integer, intent(in) :: waves
    real(go_wp) :: along(size(values, 1)), y
    integer :: i, j

    do i = 1, size(values, 1)
      along(i) = cos(pi * waves * (i + part%i - 0.5_go_wp + east) / part%n)
    end do
    do j = 1, size(values, 2)
      y = (j + part%j - 0.5_go_wp + north) / part%n
      values(:,j) = mean + 0.5_go_wp * swing * (along + cos(pi * waves * y))
    end do
  end subroutine ripple

end module setup_mod
