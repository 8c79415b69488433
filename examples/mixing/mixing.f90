!> Vertical mixing of heat and salt under a surface that is cooled in one half and warmed in the other.
!!
!!     psyclone-opencl run mixing.f90 -- [SIZE [STEPS [LEVELS]]]
!!
!! The state is in three-dimensional module arrays, and each point mixes its own column.
program mixing
  use, intrinsic :: iso_fortran_env, only: int64
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use gocean_mod, only: gocean_initialise, gocean_finalise, gocean_stop, model_write_log
  use water_mod, only: first_state, levels
  use column_mod, only: mix
  implicit none
  real(go_wp), parameter :: dt = 3600, spacing = 10000
  type(grid_type), target :: grid
  !> The heat that enters through the surface, in W/m2, and the temperature there.
  type(r2d_field), target :: heating, surface
  real(go_wp) :: coldest
  integer :: n, steps, step, i
  integer(int64) :: started, stopped, ticks

  call gocean_initialise()
  n = number_argument(1, 64)
  steps = number_argument(2, 48)
  grid = grid_type(GO_ARAKAWA_C, [GO_BC_PERIODIC, GO_BC_PERIODIC, GO_BC_NONE], GO_OFFSET_SW)
  call grid%decompose(n, n)
  call grid_init(grid, spacing, spacing)
  heating = r2d_field(grid, GO_T_POINTS)
  surface = r2d_field(grid, GO_T_POINTS)
  do i = 1, grid%nx
    heating%data(i,:) = 400 * (2 * real(i + grid%subdomain%global%xstart - 2, go_wp) / n - 1)
  end do
  call first_state(grid%nx, grid%ny, number_argument(3, 50))

  call system_clock(started)
  do step = 1, steps
    if (step == steps / 2 + 1) call system_clock(started)
    call invoke(mix(surface, heating, dt))
    associate (inner => surface%internal)
      coldest = minval(surface%data(inner%xstart:inner%xstop, inner%ystart:inner%ystop))
    end associate
    if (coldest < -2) call gocean_stop('the sea has frozen')
  end do
  call system_clock(stopped, ticks)

  call model_write_log('("mixing: ", i0, " levels")', levels)
  call model_write_log('("surface checksum", es22.14)', field_checksum(surface))
  call model_write_log('("milliseconds a step", f15.3)', &
                       1000 * real(stopped - started, go_wp) / ticks / (steps - steps / 2))
  call gocean_finalise()

contains

  integer function number_argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    integer :: status
    number_argument = default
    if (position > command_argument_count()) return
    call get_command_argument(position, text)
    read(text, '(i32)', iostat=status) number_argument
    if (status /= 0 .or. number_argument < 2) call gocean_stop('usage: mixing [SIZE [STEPS [LEVELS]]], each 2 or more')
  end function number_argument

end program mixing
