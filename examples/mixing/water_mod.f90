!> The sea's temperature and salinity at every level, and its equation of state.
module water_mod
  use kind_params_mod, only: go_wp
  implicit none

  real(go_wp), parameter :: depth = 250, reference_density = 1026, heat_capacity = 3990
  integer :: levels
  !> By (i, j, level), from the surface down.
  real(go_wp), allocatable :: temperature(:,:,:), salinity(:,:,:)

contains

  !> Warm, fresh water lies on cold, salty water.
  subroutine first_state(nx, ny, nz)
    integer, intent(in) :: nx, ny, nz
    integer :: k
    levels = nz
    allocate(temperature(nx, ny, levels), salinity(nx, ny, levels))
    do k = 1, levels
      temperature(:,:,k) = 16 - 8 * (k - 0.5_go_wp) / levels
      salinity(:,:,k) = 34.5_go_wp + 0.5_go_wp * (k - 0.5_go_wp) / levels
    end do
  end subroutine first_state

  !> In kg/m3. Warm water expands faster than cold.
  elemental real(go_wp) function density(t, s)
    real(go_wp), intent(in) :: t, s
    density = reference_density - 0.165_go_wp * (t - 10) * (1 + 0.03_go_wp * (t - 10)) + 0.766_go_wp * (s - 35)
  end function density

end module water_mod
