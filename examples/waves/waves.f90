!> Gravity waves on a rotating layer of water that is periodic in both directions.
!!
!!     psyclone-opencl run waves.f90 -- [SIZE [STEPS [HALO_WIDTH]]]
!!
!! The host wraps the halos between invokes, as GOcean programs do. On several ranks, a halo of
!! width 2 saves two of the three exchanges in a step.
program waves
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use gocean_mod, only: gocean_initialise, gocean_finalise, model_write_log
  use physics_mod, only: gravity, mean_depth
  use support_mod, only: number_argument, first_state, wrap
  use mass_mod, only: flux_u, flux_v, thicken
  use diagnose_mod, only: vorticity, bernoulli
  use accelerate_mod, only: accelerate_u, accelerate_v
  implicit none
  real(go_wp), parameter :: spacing = 2000.0_go_wp
  type(grid_type), target :: grid
  !> Thickness, velocity, transport, vorticity and Bernoulli head.
  type(r2d_field), target :: h, u, v, fu, fv, zeta, head
  real(go_wp) :: dt
  integer :: n, steps, step

  call gocean_initialise()
  n = number_argument(1, 96)
  steps = number_argument(2, 500)
  dt = 0.4_go_wp * spacing / sqrt(gravity * mean_depth)
  grid = grid_type(GO_ARAKAWA_C, [GO_BC_PERIODIC, GO_BC_PERIODIC, GO_BC_NONE], GO_OFFSET_SW)
  call grid%decompose(n, n, halo_width=number_argument(3, 1))
  call grid_init(grid, spacing, spacing)
  h = r2d_field(grid, GO_T_POINTS)
  head = r2d_field(grid, GO_T_POINTS)
  u = r2d_field(grid, GO_U_POINTS)
  fu = r2d_field(grid, GO_U_POINTS)
  v = r2d_field(grid, GO_V_POINTS)
  fv = r2d_field(grid, GO_V_POINTS)
  zeta = r2d_field(grid, GO_F_POINTS)
  call first_state(h, u, v)
  call wrap(h)
  call wrap(u)
  call wrap(v)

  do step = 1, steps
    call invoke(flux_u(fu, u, h), flux_v(fv, v, h), vorticity(zeta, u, v))
    call wrap(fu)
    call wrap(fv)
    call wrap(zeta)

    call invoke(thicken(h, fu, fv, dt), bernoulli(head, h, u, v))
    call wrap(h)
    call wrap(head)

    call invoke(accelerate_u(u, fv, zeta, head, h, dt), accelerate_v(v, fu, zeta, head, h, dt))
    call wrap(u)
    call wrap(v)
  end do

  call model_write_log('("waves: ", i0, " steps,", f9.2, " hours")', steps, steps * dt / 3600)
  call model_write_log('("h checksum", es22.14)', field_checksum(h))
  call model_write_log('("u checksum", es22.14)', field_checksum(u))
  call model_write_log('("v checksum", es22.14)', field_checksum(v))
  call gocean_finalise()
end program waves
