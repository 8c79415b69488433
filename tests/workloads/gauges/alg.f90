! The host sets a tide along the open edge, adds three rivers and reads twenty gauges in every step.
program gauges
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use workload_mod
  use ocean_mod, only: push_u, push_v, rise
  implicit none
  integer, parameter :: gauge_count = 20, river_count = 3
  type(grid_type), target :: grid
  type(r2d_field), target :: u, v, eta, depth
  real(go_wp) :: dt, highest(gauge_count)
  integer :: step, steps, warm, i, k, gi(gauge_count), gj(gauge_count)

  call start_case()
  call make_grid(grid, side(), side())
  steps = step_count()
  warm = half_way()
  u = r2d_field(grid, GO_U_POINTS)
  v = r2d_field(grid, GO_V_POINTS)
  eta = r2d_field(grid, GO_T_POINTS)
  depth = r2d_field(grid, GO_T_POINTS)
  call fill(u, 1)
  call fill(v, 2)
  call fill(eta, 3)
  call fill(depth, 4)
  do k = 1, gauge_count
    gi(k) = 2 + mod(1009 * k, side())
    gj(k) = 2 + mod(701 * k, side())
  end do
  highest = -huge(dt)
  dt = 5.0_go_wp
  do step = 1, steps
    do i = eta%internal%xstart, eta%internal%xstop
      eta%data(i,2) = 0.5_go_wp * sin(0.02_go_wp * step + 0.001_go_wp * i)
    end do
    do k = 1, river_count
      eta%data(gj(k),gi(k)) = eta%data(gj(k),gi(k)) + 0.001_go_wp * k
    end do
    call invoke(push_u(u, eta, dt), push_v(v, eta, dt), rise(eta, u, v, depth, dt))
    do k = 1, gauge_count
      highest(k) = max(highest(k), eta%data(gi(k),gj(k)))
    end do
    if (step == warm) call start_clock(eta)
  end do
  call stop_clock(eta)
  call report('eta', eta)
  call report_value('highest', sum(highest))
  call finish_case()
end program gauges
