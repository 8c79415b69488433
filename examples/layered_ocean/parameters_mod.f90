!> The model's constants, in SI units, and its command line.
module parameters_mod
  use kind_params_mod, only: go_wp
  use gocean_mod, only: gocean_stop
  implicit none

  real(go_wp), parameter :: pi = 3.14159265358979324_go_wp, day = 86400
  real(go_wp), parameter :: gravity = 9.81_go_wp, density = 1027, coriolis = 1.0e-4_go_wp

  !> Layers are numbered from the top, and interface k lies under layer k.
  integer, parameter :: layers = 3
  real(go_wp), parameter :: interface_depth(layers - 1) = [50, 150]
  real(go_wp), parameter :: reduced_gravity(layers - 1) = [0.02_go_wp, 0.01_go_wp]

  real(go_wp), parameter :: basin_width = 400.0e3_go_wp, greatest_depth = 400
  real(go_wp), parameter :: wind_stress = 0.1_go_wp, wind_period = 4 * day
  real(go_wp), parameter :: bottom_drag = 2.5e-3_go_wp
  !> The viscosity is this speed times the grid's spacing.
  real(go_wp), parameter :: mixing_speed = 0.02_go_wp

  real(go_wp), parameter :: courant_number = 0.3_go_wp, longest_step = 3600
  real(go_wp), parameter :: solver_tolerance = 1.0e-7_go_wp
  integer, parameter :: most_iterations = 1000, steps_between_budgets = 5

contains

  subroutine read_arguments(n, steps)
    integer, intent(out) :: n, steps

    n = argument(1, 96)
    steps = argument(2, 100)
    if (n < 16 .or. steps < 1 .or. command_argument_count() > 2) then
      call gocean_stop('usage: layered_ocean [SIZE [STEPS]], with SIZE >= 16 and STEPS >= 1')
    end if
  end subroutine read_arguments

  !> An argument as a number, or -1 if it is not one.
  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    integer :: status

    argument = default
    if (position > command_argument_count()) return
    call get_command_argument(position, text)
    read(text, '(i32)', iostat=status) argument
    if (status /= 0) argument = -1
  end function argument

end module parameters_mod
