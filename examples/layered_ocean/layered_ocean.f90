!> A stratified sea of three layers, stirred by an eddy, the wind and two rivers.
!!
!!     psyclone-opencl run layered_ocean.f90 -- [SIZE [STEPS]]
!!
!! The free surface is implicit, so only currents and internal waves limit the time step.
program layered_ocean
  use, intrinsic :: iso_fortran_env, only: int64
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type
  use gocean_mod, only: gocean_initialise, gocean_finalise
  use parameters_mod, only: read_arguments, steps_between_budgets
  use state_mod, only: ocean_type
  use setup_mod, only: make_grid, first_state
  use surface_mod, only: solver_type
  use dynamics_mod, only: stable_step, advance
  use diagnostics_mod, only: gauge_type, place_gauges, read_gauges, print_budgets, print_summary
  implicit none
  type(grid_type), target :: grid
  type(ocean_type), target :: ocean
  type(solver_type) :: solver
  type(gauge_type), allocatable :: gauges(:)
  real(go_wp) :: dt
  integer :: n, steps, step
  integer(int64) :: started, stopped, ticks

  call gocean_initialise()
  call read_arguments(n, steps)
  call make_grid(grid, n)
  call ocean%create(grid)
  call solver%create(grid)
  call first_state(ocean)
  gauges = place_gauges(grid)
  call print_budgets(ocean, 0)

  call system_clock(started)
  do step = 1, steps
    if (step == steps / 2 + 1) call system_clock(started)
    dt = stable_step(ocean)
    call advance(ocean, solver, dt)
    call read_gauges(gauges, ocean)
    if (mod(step, steps_between_budgets) == 0) call print_budgets(ocean, step)
  end do
  call system_clock(stopped, ticks)

  call print_summary(ocean, gauges)
  print '("solver iterations a step", f10.1)', real(solver%iterations) / steps
  print '("milliseconds a step", f15.3)', &
    1000 * real(stopped - started, go_wp) / ticks / (steps - steps / 2)
  call gocean_finalise()
end program layered_ocean
