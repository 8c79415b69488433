module ocean_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none
  real(go_wp), parameter :: gravity = 9.81_go_wp, spacing = 500.0_go_wp

  type, extends(kernel_type) :: push_u
    type(go_arg), dimension(4) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,011,000)), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_MASK_T) /)
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => push_u_code
  end type push_u

  type, extends(kernel_type) :: push_v
    type(go_arg), dimension(4) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, GO_STENCIL(010,010,000)), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_MASK_T) /)
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => push_v_code
  end type push_v

  type, extends(kernel_type) :: rise
    type(go_arg), dimension(6) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)), &
      go_arg(GO_READ, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_MASK_T) /)
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => rise_code
  end type rise

contains

  subroutine push_u_code(i, j, u, eta, dt, tmask)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: u(:,:)
    real(go_wp), intent(in) :: eta(:,:), dt
    integer, intent(in) :: tmask(:,:)
    if (tmask(i,j) > 0 .and. tmask(i+1,j) > 0) then
      u(i,j) = 0.9999_go_wp * u(i,j) - dt * gravity * (eta(i+1,j) - eta(i,j)) / spacing
    else
      u(i,j) = 0.0_go_wp
    end if
  end subroutine push_u_code

  subroutine push_v_code(i, j, v, eta, dt, tmask)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: v(:,:)
    real(go_wp), intent(in) :: eta(:,:), dt
    integer, intent(in) :: tmask(:,:)
    if (tmask(i,j) > 0 .and. tmask(i,j+1) > 0) then
      v(i,j) = 0.9999_go_wp * v(i,j) - dt * gravity * (eta(i,j+1) - eta(i,j)) / spacing
    else
      v(i,j) = 0.0_go_wp
    end if
  end subroutine push_v_code

  subroutine rise_code(i, j, eta, u, v, depth, dt, tmask)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: eta(:,:)
    real(go_wp), intent(in) :: u(:,:), v(:,:), depth(:,:), dt
    integer, intent(in) :: tmask(:,:)
    if (tmask(i,j) <= 0) return
    eta(i,j) = eta(i,j) - dt * (30.0_go_wp + depth(i,j)) * (u(i,j) - u(i-1,j) + v(i,j) - v(i,j-1)) / spacing
  end subroutine rise_code

end module ocean_mod
