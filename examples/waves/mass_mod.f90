!> The transport through each face, and the change in thickness that follows from it.
module mass_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_SW
  implicit none

  type, extends(kernel_type) :: flux_u
    type(go_arg), dimension(3) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CU, GO_POINTWISE), &            ! flux
      go_arg(GO_READ, GO_CU, GO_POINTWISE), &             ! u
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,110,000)) /)  ! h
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => flux_u_code
  end type flux_u

  type, extends(kernel_type) :: flux_v
    type(go_arg), dimension(3) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CV, GO_POINTWISE), &            ! flux
      go_arg(GO_READ, GO_CV, GO_POINTWISE), &             ! v
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,010,010)) /)  ! h
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => flux_v_code
  end type flux_v

  type, extends(kernel_type) :: thicken
    type(go_arg), dimension(6) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &        ! h
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,011,000)), &  ! fu
      go_arg(GO_READ, GO_CV, GO_STENCIL(010,010,000)), &  ! fv
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &       ! dt
      go_arg(GO_READ, GO_GRID_DX_CONST), &                ! dx
      go_arg(GO_READ, GO_GRID_DY_CONST) /)                ! dy
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => thicken_code
  end type thicken

contains

  subroutine flux_u_code(i, j, flux, u, h)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: flux(:,:)
    real(go_wp), intent(in) :: u(:,:), h(:,:)

    flux(i,j) = 0.5_go_wp * (h(i-1,j) + h(i,j)) * u(i,j)
  end subroutine flux_u_code

  subroutine flux_v_code(i, j, flux, v, h)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: flux(:,:)
    real(go_wp), intent(in) :: v(:,:), h(:,:)

    flux(i,j) = 0.5_go_wp * (h(i,j-1) + h(i,j)) * v(i,j)
  end subroutine flux_v_code

  subroutine thicken_code(i, j, h, fu, fv, dt, dx, dy)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: h(:,:)
    real(go_wp), intent(in) :: fu(:,:), fv(:,:), dt, dx, dy

    h(i,j) = h(i,j) - dt * ((fu(i+1,j) - fu(i,j)) / dx + (fv(i,j+1) - fv(i,j)) / dy)
  end subroutine thicken_code

end module mass_mod
