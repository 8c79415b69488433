!> A first guess at one layer's next velocity, under the pressure of the present surface.
module momentum_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  use parameters_mod, only: coriolis, mixing_speed
  implicit none

  type, extends(kernel_type) :: momentum_u
    type(go_arg), dimension(7) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CU, GO_POINTWISE), &                ! u_next
      go_arg(GO_READ, GO_CU, GO_STENCIL(010,111,010)), &      ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,011,011)), &      ! v
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,011,000)), &      ! pressure
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &           ! dt
      go_arg(GO_READ, GO_GRID_DX_CONST), &                    ! dx
      go_arg(GO_READ, GO_GRID_MASK_T) /)                      ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => momentum_u_code
  end type momentum_u

  type, extends(kernel_type) :: momentum_v
    type(go_arg), dimension(7) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CV, GO_POINTWISE), &                ! v_next
      go_arg(GO_READ, GO_CU, GO_STENCIL(110,110,000)), &      ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(010,111,010)), &      ! v
      go_arg(GO_READ, GO_CT, GO_STENCIL(010,010,000)), &      ! pressure
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &           ! dt
      go_arg(GO_READ, GO_GRID_DX_CONST), &                    ! dx
      go_arg(GO_READ, GO_GRID_MASK_T) /)                      ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => momentum_v_code
  end type momentum_v

contains

  subroutine momentum_u_code(i, j, u_next, u, v, pressure, dt, dx, tmask)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: u_next(:,:)
    real(go_wp), intent(in) :: u(:,:), v(:,:), pressure(:,:), dt, dx
    integer, intent(in) :: tmask(:,:)
    real(go_wp) :: v_here, change

    u_next(i,j) = 0
    if (tmask(i,j) == 0 .or. tmask(i+1,j) == 0) return
    v_here = (v(i,j) + v(i+1,j) + v(i,j-1) + v(i+1,j-1)) / 4
    change = carried(u(i,j), u(i-1,j), u(i,j), u(i+1,j)) &
           + carried(v_here, u(i,j-1), u(i,j), u(i,j+1)) - (pressure(i+1,j) - pressure(i,j))
    u_next(i,j) = u(i,j) + dt * (change / dx + coriolis * v_here)
  end subroutine momentum_u_code

  subroutine momentum_v_code(i, j, v_next, u, v, pressure, dt, dx, tmask)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: v_next(:,:)
    real(go_wp), intent(in) :: u(:,:), v(:,:), pressure(:,:), dt, dx
    integer, intent(in) :: tmask(:,:)
    real(go_wp) :: u_here, change

    v_next(i,j) = 0
    if (tmask(i,j) == 0 .or. tmask(i,j+1) == 0) return
    u_here = (u(i,j) + u(i,j+1) + u(i-1,j) + u(i-1,j+1)) / 4
    change = carried(u_here, v(i-1,j), v(i,j), v(i+1,j)) &
           + carried(v(i,j), v(i,j-1), v(i,j), v(i,j+1)) - (pressure(i,j+1) - pressure(i,j))
    v_next(i,j) = v(i,j) + dt * (change / dx - coriolis * u_here)
  end subroutine momentum_v_code

  !> Upwind advection and viscosity along one axis, times the spacing.
  pure real(go_wp) function carried(speed, behind, here, ahead)
    real(go_wp), intent(in) :: speed, behind, here, ahead

    carried = mixing_speed * (behind - 2 * here + ahead) &
            - max(speed, 0.0_go_wp) * (here - behind) - min(speed, 0.0_go_wp) * (ahead - here)
  end function carried

end module momentum_mod
