!> Gives a model that starts at rest on a uniform grid something more like real work.
module disturb_mod
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type
  use field_mod, only: r2d_field
  implicit none
  private
  public :: disturb_field, disturb_grid

contains

  !> Smooth values near `level`: zeros, and the denormals that spread from them, distort timings.
  subroutine disturb_field(field, level)
    type(r2d_field), intent(inout) :: field
    real, intent(in) :: level

    field%data(:,:) = level
    call ripple(field%data)
  end subroutine disturb_field

  !> Make every metric vary in both directions, if BENCHMARK_GRID is "varying".
  subroutine disturb_grid(grid)
    type(grid_type), intent(inout) :: grid
    character(len=8) :: wanted

    call get_environment_variable('BENCHMARK_GRID', wanted)
    if (wanted /= 'varying') return
    call ripple(grid%dx_t)
    call ripple(grid%dx_u)
    call ripple(grid%dx_v)
    call ripple(grid%dx_f)
    call ripple(grid%dy_t)
    call ripple(grid%dy_u)
    call ripple(grid%dy_v)
    call ripple(grid%dy_f)
    call ripple(grid%gphiu)
    call ripple(grid%gphiv)
    call ripple(grid%gphif)
    grid%area_t(:,:) = grid%dx_t * grid%dy_t
    grid%area_u(:,:) = grid%dx_u * grid%dy_u
    grid%area_v(:,:) = grid%dx_v * grid%dy_v
  end subroutine disturb_grid

  subroutine ripple(values)
    real(go_wp), intent(inout) :: values(:,:)
    real(go_wp) :: along(size(values, 1))
    integer :: i, j

    along = sin([(0.05_go_wp * i, i = 1, size(along))])
    do j = 1, size(values, 2)
      values(:,j) = values(:,j) * (1 + 0.03_go_wp * (along + cos(0.04_go_wp * j)))
    end do
  end subroutine ripple

end module disturb_mod
