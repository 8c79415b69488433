!> Implicit vertical diffusion, which is strong wherever dense water lies on light.
module column_mod
  use kind_params_mod, only: go_wp
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_SW
  use water_mod
  implicit none
  private
  public :: mix, mix_code

  type, extends(kernel_type) :: mix
    type(go_arg), dimension(3) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE) /)
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => mix_code
  end type mix

contains

  !> Solves one tridiagonal system for both tracers: elimination downwards, then substitution upwards.
  subroutine mix_code(i, j, surface, heating, dt)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: surface(:,:)
    real(go_wp), intent(in) :: heating(:,:), dt
    !> How much of the level below each level takes, once those above are eliminated.
    real(go_wp) :: share(levels)
    real(go_wp) :: dz, above, below, pivot, t, s, share_above, rho, rho_below
    integer :: k

    dz = depth / levels
    temperature(i,j,1) = temperature(i,j,1) + dt * heating(i,j) / (reference_density * heat_capacity * dz)
    rho = density(temperature(i,j,1), salinity(i,j,1))
    above = 0
    share_above = 0
    t = 0
    s = 0
    do k = 1, levels
      below = 0
      if (k < levels) then
        rho_below = density(temperature(i,j,k+1), salinity(i,j,k+1))
        below = diffusivity((rho_below - rho) / dz) * dt / dz**2
        rho = rho_below
      end if
      pivot = 1 / (1 + below + above * (1 - share_above))
      t = (temperature(i,j,k) + above * t) * pivot
      s = (salinity(i,j,k) + above * s) * pivot
      temperature(i,j,k) = t
      salinity(i,j,k) = s
      share_above = below * pivot
      share(k) = share_above
      above = below
    end do
    do k = levels - 1, 1, -1
      t = temperature(i,j,k) + share(k) * t
      s = salinity(i,j,k) + share(k) * s
      temperature(i,j,k) = t
      salinity(i,j,k) = s
    end do
    surface(i,j) = t
  end subroutine mix_code

  !> In m2/s, from how fast density grows with depth.
  pure real(go_wp) function diffusivity(stratification)
    real(go_wp), intent(in) :: stratification
    diffusivity = 1.0e-5_go_wp + 0.01_go_wp / (1 + 2000 * max(stratification, 0.0_go_wp))**2
  end function diffusivity

end module column_mod
