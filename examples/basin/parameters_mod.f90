!> Physical constants, and the settings that follow from the resolution. Units are SI.
module parameters_mod
  use kind_params_mod, only: go_wp
  implicit none

  real(go_wp), parameter :: pi = 3.141592653589793_go_wp
  real(go_wp), parameter :: degree = pi / 180.0_go_wp
  real(go_wp), parameter :: gravity = 9.81_go_wp
  real(go_wp), parameter :: rotation = 7.292e-5_go_wp
  real(go_wp), parameter :: drag = 2.5e-3_go_wp
  real(go_wp), parameter :: tide_height = 1.5_go_wp
  !> The main lunar tide.
  real(go_wp), parameter :: tide_frequency = 1.405e-4_go_wp
  real(go_wp), parameter :: basin_width = 400.0e3_go_wp
  real(go_wp), parameter :: greatest_depth = 50.0_go_wp

  real(go_wp) :: dt
  real(go_wp) :: viscosity
end module parameters_mod
