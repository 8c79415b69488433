!> The water that crosses each cell's faces: in one layer, and as the surface's slope drives it.
module continuity_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: continuity
    type(go_arg), dimension(9) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &            ! h_next
      go_arg(GO_READ, GO_CT, GO_POINTWISE), &                 ! h
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &      ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)), &      ! v
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &      ! hu
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)), &      ! hv
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &           ! dt
      go_arg(GO_READ, GO_GRID_DX_CONST), &                    ! dx
      go_arg(GO_READ, GO_GRID_MASK_T) /)                      ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => continuity_code
  end type continuity

  type, extends(kernel_type) :: helmholtz
    type(go_arg), dimension(4) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CT, GO_POINTWISE), &                ! image
      go_arg(GO_READ, GO_CT, GO_STENCIL(010,111,010)), &      ! x
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,110,000)), &      ! link_u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,010,010)) /)      ! link_v
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => helmholtz_code
  end type helmholtz

contains

  subroutine continuity_code(i, j, h_next, h, u, v, hu, hv, dt, dx, tmask)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: h_next(:,:)
    real(go_wp), intent(in) :: h(:,:), u(:,:), v(:,:), hu(:,:), hv(:,:), dt, dx
    integer, intent(in) :: tmask(:,:)

    if (tmask(i,j) == 0) return
    h_next(i,j) = h(i,j) - dt / dx * (hu(i,j) * u(i,j) - hu(i-1,j) * u(i-1,j) &
                                    + hv(i,j) * v(i,j) - hv(i,j-1) * v(i,j-1))
  end subroutine continuity_code

  !> The matrix of the free surface times x. A link is g H (dt/dx)**2 on a face, and 0 on a coast.
  subroutine helmholtz_code(i, j, image, x, link_u, link_v)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: image(:,:)
    real(go_wp), intent(in) :: x(:,:), link_u(:,:), link_v(:,:)

    image(i,j) = x(i,j) + link_u(i,j) * (x(i,j) - x(i+1,j)) + link_u(i-1,j) * (x(i,j) - x(i-1,j)) &
                        + link_v(i,j) * (x(i,j) - x(i,j+1)) + link_v(i,j-1) * (x(i,j) - x(i,j-1))
  end subroutine helmholtz_code

end module continuity_mod
