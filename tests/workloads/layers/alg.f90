! Six stacked layers in arrays of fields, coupled by a pressure that a host loop nest adds up.
program layers
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use workload_mod
  use ocean_mod, only: push_u, push_v, rise
  implicit none
  integer, parameter :: count = 6
  type(grid_type), target :: grid
  type(r2d_field), target :: u(count), v(count), h(count), head(count), depth
  real(go_wp) :: dt, lightness(count), above
  integer :: step, steps, warm, i, j, k

  call start_case()
  call make_grid(grid, side(), side())
  steps = step_count()
  warm = half_way()
  depth = r2d_field(grid, GO_T_POINTS)
  call fill(depth, 1)
  do k = 1, count
    u(k) = r2d_field(grid, GO_U_POINTS)
    v(k) = r2d_field(grid, GO_V_POINTS)
    h(k) = r2d_field(grid, GO_T_POINTS)
    head(k) = r2d_field(grid, GO_T_POINTS)
    call fill(u(k), 10 + k)
    call fill(v(k), 20 + k)
    call fill(h(k), 30 + k)
    lightness(k) = 0.02_go_wp * k
  end do
  dt = 2.0_go_wp
  do step = 1, steps
    do j = depth%whole%ystart, depth%whole%ystop
      do i = depth%whole%xstart, depth%whole%xstop
        above = 0.0_go_wp
        do k = 1, count
          above = above + h(k)%data(i,j)
        end do
        do k = 1, count
          head(k)%data(i,j) = above + lightness(k) * h(k)%data(i,j)
        end do
      end do
    end do
    do k = 1, count
      call invoke(push_u(u(k), head(k), dt), push_v(v(k), head(k), dt), rise(h(k), u(k), v(k), depth, dt))
    end do
    if (step == warm) call start_clock(h(count))
  end do
  call stop_clock(h(count))
  call report('top', h(1))
  call report('bottom', h(count))
  call finish_case()
end program layers
