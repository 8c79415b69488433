! Gravity waves with a step limited by the fastest current, and an energy budget in every step.
program adaptive
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use workload_mod
  use parallel_comms_mod, only: global_sum
  use ocean_mod, only: push_u, push_v, rise, gravity, spacing
  implicit none
  type(grid_type), target :: grid
  type(r2d_field), target :: u, v, eta, depth
  real(go_wp) :: dt, fastest, energy, action
  integer :: step, steps, warm, xs, xe, ys, ye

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
  xs = eta%internal%xstart
  xe = eta%internal%xstop
  ys = eta%internal%ystart
  ye = eta%internal%ystop
  action = 0.0_go_wp
  do step = 1, steps
    fastest = max(maxval(abs(u%data(xs:xe,ys:ye))), maxval(abs(v%data(xs:xe,ys:ye))))
    dt = 0.3_go_wp * spacing / (sqrt(32.0_go_wp * gravity) + fastest)
    call invoke(push_u(u, eta, dt), push_v(v, eta, dt), rise(eta, u, v, depth, dt))
    energy = 0.5_go_wp * sum(gravity * eta%data(xs:xe,ys:ye)**2 + (30.0_go_wp + depth%data(xs:xe,ys:ye)) &
                             * (u%data(xs:xe,ys:ye)**2 + v%data(xs:xe,ys:ye)**2))
    call global_sum(energy)
    action = action + dt * energy
    if (step == warm) call start_clock(eta)
  end do
  call stop_clock(eta)
  call report('eta', eta)
  call report('u', u)
  call report_value('action', action)
  call finish_case()
end program adaptive
