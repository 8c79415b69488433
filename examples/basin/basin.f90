!> The tide in a shallow basin with islands, open to the south-west.
!!
!!     psyclone-opencl run basin.f90 -- [SIZE [STEPS [uniform|varying [FILE]]]]
!!
!! `varying` distorts the grid. The last sea surface goes to FILE, for draw.py.
!! Each step moves the velocity first and then, with that velocity, the surface.
program basin
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use gocean_mod, only: gocean_initialise, gocean_finalise, model_write_log
  use parameters_mod, only: dt
  use setup_mod, only: make_grid, fill
  use io_mod, only: read_arguments, print_checksum, write_surface
  use face_height_mod, only: face_height_u, face_height_v
  use momentum_mod, only: momentum_u, momentum_v
  use boundary_mod, only: wall_u, wall_v, radiate_u, radiate_v, tide
  use continuity_mod, only: continuity
  use copy_mod, only: copy
  implicit none
  type(grid_type), target :: grid
  !> The height of the surface at cell centres and on faces, and the depth below its mean level.
  type(r2d_field), target :: eta, eta_new, eta_u, eta_v, depth_u, depth_v
  type(r2d_field), target :: u, v, u_new, v_new
  character(len=:), allocatable :: path
  real(go_wp) :: time
  integer :: n, steps, step
  logical :: varying

  call gocean_initialise()
  call read_arguments(n, steps, varying, path)
  call make_grid(grid, n, varying)
  call fill(depth_u, grid, GO_U_POINTS, 32.0_go_wp, 18.0_go_wp)
  call fill(depth_v, grid, GO_V_POINTS, 32.0_go_wp, 18.0_go_wp)
  call fill(eta, grid, GO_T_POINTS, 0.3_go_wp, -0.25_go_wp)
  call fill(eta_new, grid, GO_T_POINTS, 0.3_go_wp, -0.25_go_wp)
  call fill(eta_u, grid, GO_U_POINTS, 0.3_go_wp, -0.25_go_wp)
  call fill(eta_v, grid, GO_V_POINTS, 0.3_go_wp, -0.25_go_wp)
  call fill(u, grid, GO_U_POINTS, 0.03_go_wp, 0.02_go_wp)
  call fill(u_new, grid, GO_U_POINTS, 0.03_go_wp, 0.02_go_wp)
  call fill(v, grid, GO_V_POINTS, -0.02_go_wp, 0.01_go_wp)
  call fill(v_new, grid, GO_V_POINTS, -0.02_go_wp, 0.01_go_wp)

  do step = 1, steps
    time = step * dt
    call invoke(face_height_u(eta_u, eta), &
                face_height_v(eta_v, eta), &
                momentum_u(u_new, u, v, eta, eta_u, depth_u), &
                momentum_v(v_new, u, v, eta, eta_v, depth_v), &
                wall_u(u_new), &
                wall_v(v_new), &
                radiate_u(u_new, eta, depth_u), &
                radiate_v(v_new, eta, depth_v), &
                continuity(eta_new, eta, u_new, v_new, eta_u, eta_v, depth_u, depth_v), &
                tide(eta_new, time), &
                copy(u, u_new), &
                copy(v, v_new), &
                copy(eta, eta_new))
  end do

  call model_write_log('("basin: ", i0, " steps,", f9.2, " hours")', steps, steps * dt / 3600)
  call print_checksum('eta', eta)
  call print_checksum('u', u)
  call print_checksum('v', v)
  if (path /= '') call write_surface(path, eta)
  deallocate(path)
  call gocean_finalise()
end program basin
