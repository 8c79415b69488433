!> Tide gauges, and the budgets of volume and energy.
module diagnostics_mod
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type
  use field_mod
  use parameters_mod
  use state_mod, only: ocean_type
  use setup_mod, only: cell
  implicit none
  private
  public :: place_gauges, read_gauges, print_budgets, print_summary

  type, public :: gauge_type
    character(len=8) :: name
    integer :: i, j
    real(go_wp) :: lowest = 0, highest = 0
  end type gauge_type

contains

  function place_gauges(grid) result(gauges)
    type(grid_type), intent(in) :: grid
    type(gauge_type) :: gauges(3)

    gauges(1) = gauge_type('eddy', cell(grid, 0.35_go_wp), cell(grid, 0.55_go_wp))
    gauges(2) = gauge_type('seamount', cell(grid, 0.65_go_wp), cell(grid, 0.7_go_wp))
    gauges(3) = gauge_type('estuary', 3, cell(grid, 0.25_go_wp))
  end function place_gauges

  subroutine read_gauges(gauges, ocean)
    type(gauge_type), intent(inout) :: gauges(:)
    type(ocean_type), intent(in) :: ocean
    real(go_wp) :: level
    integer :: n

    do n = 1, size(gauges)
      level = ocean%eta%data(gauges(n)%i, gauges(n)%j)
      gauges(n)%lowest = min(gauges(n)%lowest, level)
      gauges(n)%highest = max(gauges(n)%highest, level)
    end do
  end subroutine read_gauges

  !> The volume leaves out what the rivers have brought, so it should not change.
  subroutine print_budgets(ocean, step)
    type(ocean_type), intent(in) :: ocean
    integer, intent(in) :: step
    real(go_wp) :: volume(layers), kinetic
    integer :: k

    kinetic = 0
    do k = 1, layers
      associate (h => ocean%now%h(k)%data, u => ocean%now%u(k)%data, v => ocean%now%v(k)%data)
        volume(k) = sum(h * ocean%grid%area_t, mask=ocean%grid%tmask > 0)
        kinetic = kinetic + density / 2 * ocean%grid%dx**2 * sum(h * (u**2 + v**2))
      end associate
    end do
    if (step == 0) print '(a6, a12, a22, 2a18)', 'step', 'days', 'volume', 'kinetic', 'potential'
    print '(i6, f12.7, es22.13, 2es18.9)', &
      step, ocean%time / day, sum(volume) - ocean%inflow, kinetic, potential_energy(ocean)
  end subroutine print_budgets

  !> The energy in the displacements of the surface and the interfaces.
  function potential_energy(ocean) result(energy)
    type(ocean_type), intent(in) :: ocean
    real(go_wp) :: energy, height
    integer :: i, j, k

    energy = 0
    do j = ocean%eta%internal%ystart, ocean%eta%internal%ystop
      do i = ocean%eta%internal%xstart, ocean%eta%internal%xstop
        if (ocean%grid%tmask(i,j) == 0) cycle
        height = ocean%eta%data(i,j)
        energy = energy + gravity * height**2
        do k = 1, layers - 1
          height = height - ocean%now%h(k)%data(i,j)
          energy = energy + reduced_gravity(k) * (height + interface_depth(k))**2
        end do
      end do
    end do
    energy = density / 2 * ocean%grid%dx**2 * energy
  end function potential_energy

  subroutine print_summary(ocean, gauges)
    type(ocean_type), intent(in) :: ocean
    type(gauge_type), intent(in) :: gauges(:)
    integer :: n, k

    do n = 1, size(gauges)
      print '("gauge ", a, 2es18.9)', gauges(n)%name, gauges(n)%lowest, gauges(n)%highest
    end do
    do k = 1, layers
      print '("layer ", i0, " checksums", 3es18.9)', k, field_checksum(ocean%now%u(k)), &
        field_checksum(ocean%now%v(k)), field_checksum(ocean%now%h(k))
    end do
  end subroutine print_summary

end module diagnostics_mod
