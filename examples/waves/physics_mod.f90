!> Constants of the fluid, in SI units.
module physics_mod
  use kind_params_mod, only: go_wp
  implicit none

  real(go_wp), parameter :: gravity = 9.81_go_wp
  real(go_wp), parameter :: coriolis = 1.0e-4_go_wp
  real(go_wp), parameter :: viscosity = 500.0_go_wp
  real(go_wp), parameter :: damping = 1.0e-6_go_wp
  real(go_wp), parameter :: mean_depth = 100.0_go_wp
end module physics_mod
