!> The sea surface at the next step, from the water that crosses each cell's faces.
module continuity_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: continuity
    type(go_arg), dimension(12) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &        ! eta_new
      go_arg(GO_READ, GO_CT, GO_POINTWISE), &             ! eta
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &  ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)), &  ! v
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &  ! eta_u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)), &  ! eta_v
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &  ! depth_u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)), &  ! depth_v
      go_arg(GO_READ, GO_GRID_MASK_T), &                  ! tmask
      go_arg(GO_READ, GO_GRID_DY_U), &                    ! dy_u
      go_arg(GO_READ, GO_GRID_DX_V), &                    ! dx_v
      go_arg(GO_READ, GO_GRID_AREA_T) /)                  ! area_t
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => continuity_code
  end type continuity

contains

  subroutine continuity_code(i, j, eta_new, eta, u, v, eta_u, eta_v, depth_u, depth_v, &
                             tmask, dy_u, dx_v, area_t)
    use parameters_mod, only: dt
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: eta_new
    real(go_wp), dimension(:,:), intent(in) :: eta, u, v, eta_u, eta_v, depth_u, depth_v
    integer, dimension(:,:), intent(in) :: tmask
    real(go_wp), dimension(:,:), intent(in) :: dy_u, dx_v, area_t
    real(go_wp) :: east, west, north, south

    if (tmask(i,j) <= 0) return
    east = u(i,j) * (depth_u(i,j) + eta_u(i,j)) * dy_u(i,j)
    west = u(i-1,j) * (depth_u(i-1,j) + eta_u(i-1,j)) * dy_u(i-1,j)
    north = v(i,j) * (depth_v(i,j) + eta_v(i,j)) * dx_v(i,j)
    south = v(i,j-1) * (depth_v(i,j-1) + eta_v(i,j-1)) * dx_v(i,j-1)
    eta_new(i,j) = eta(i,j) - dt * (east - west + north - south) / area_t(i,j)
  end subroutine continuity_code

end module continuity_mod
