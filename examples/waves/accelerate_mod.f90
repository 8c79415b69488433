!> The momentum equations in vector-invariant form.
module accelerate_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_SW
  implicit none

  type, extends(kernel_type) :: accelerate_u
    type(go_arg), dimension(8) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &        ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(110,110,000)), &  ! fv
      go_arg(GO_READ, GO_CF, GO_STENCIL(010,010,000)), &  ! zeta
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,110,000)), &  ! head
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,110,000)), &  ! h
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &       ! dt
      go_arg(GO_READ, GO_GRID_DX_CONST), &                ! dx
      go_arg(GO_READ, GO_GRID_DY_CONST) /)                ! dy
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => accelerate_u_code
  end type accelerate_u

  type, extends(kernel_type) :: accelerate_v
    type(go_arg), dimension(8) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &        ! v
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,011,011)), &  ! fu
      go_arg(GO_READ, GO_CF, GO_STENCIL(000,011,000)), &  ! zeta
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,010,010)), &  ! head
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,010,010)), &  ! h
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &       ! dt
      go_arg(GO_READ, GO_GRID_DX_CONST), &                ! dx
      go_arg(GO_READ, GO_GRID_DY_CONST) /)                ! dy
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => accelerate_v_code
  end type accelerate_v

contains

  subroutine accelerate_u_code(i, j, u, fv, zeta, head, h, dt, dx, dy)
    use physics_mod, only: coriolis, viscosity, damping
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: u(:,:)
    real(go_wp), intent(in) :: fv(:,:), zeta(:,:), head(:,:), h(:,:), dt, dx, dy
    real(go_wp) :: spin, across

    spin = coriolis + 0.5_go_wp * (zeta(i,j) + zeta(i,j+1))
    across = 0.5_go_wp * (fv(i-1,j) + fv(i,j) + fv(i-1,j+1) + fv(i,j+1)) / (h(i-1,j) + h(i,j))
    u(i,j) = u(i,j) + dt * (spin * across - (head(i,j) - head(i-1,j)) / dx &
                            - viscosity * (zeta(i,j+1) - zeta(i,j)) / dy - damping * u(i,j))
  end subroutine accelerate_u_code

  subroutine accelerate_v_code(i, j, v, fu, zeta, head, h, dt, dx, dy)
    use physics_mod, only: coriolis, viscosity, damping
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: v(:,:)
    real(go_wp), intent(in) :: fu(:,:), zeta(:,:), head(:,:), h(:,:), dt, dx, dy
    real(go_wp) :: spin, across

    spin = coriolis + 0.5_go_wp * (zeta(i,j) + zeta(i+1,j))
    across = 0.5_go_wp * (fu(i,j-1) + fu(i,j) + fu(i+1,j-1) + fu(i+1,j)) / (h(i,j-1) + h(i,j))
    v(i,j) = v(i,j) + dt * (-spin * across - (head(i,j) - head(i,j-1)) / dy &
                            + viscosity * (zeta(i+1,j) - zeta(i,j)) / dx - damping * v(i,j))
  end subroutine accelerate_v_code

end module accelerate_mod
