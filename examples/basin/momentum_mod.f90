!> Velocity at the next step: upwind advection, viscosity with free slip along coasts, the
!! Coriolis force, the slope of the surface, and quadratic drag taken implicitly.
module momentum_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: momentum_u
    type(go_arg), dimension(14) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &        ! u_new
      go_arg(GO_READ, GO_CU, GO_STENCIL(010,111,010)), &  ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,011,011)), &  ! v
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,011,000)), &  ! eta
      go_arg(GO_READ, GO_CU, GO_POINTWISE), &             ! eta_u
      go_arg(GO_READ, GO_CU, GO_POINTWISE), &             ! depth_u
      go_arg(GO_READ, GO_GRID_MASK_T), &                  ! tmask
      go_arg(GO_READ, GO_GRID_DX_T), &                    ! dx_t
      go_arg(GO_READ, GO_GRID_DY_T), &                    ! dy_t
      go_arg(GO_READ, GO_GRID_DX_U), &                    ! dx_u
      go_arg(GO_READ, GO_GRID_DY_U), &                    ! dy_u
      go_arg(GO_READ, GO_GRID_DX_V), &                    ! dx_v
      go_arg(GO_READ, GO_GRID_AREA_U), &                  ! area_u
      go_arg(GO_READ, GO_GRID_LAT_U) /)                   ! latitude
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => momentum_u_code
  end type momentum_u

  type, extends(kernel_type) :: momentum_v
    type(go_arg), dimension(14) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &        ! v_new
      go_arg(GO_READ, GO_CU, GO_STENCIL(110,110,000)), &  ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(010,111,010)), &  ! v
      go_arg(GO_READ, GO_CT, GO_STENCIL(010,010,000)), &  ! eta
      go_arg(GO_READ, GO_CV, GO_POINTWISE), &             ! eta_v
      go_arg(GO_READ, GO_CV, GO_POINTWISE), &             ! depth_v
      go_arg(GO_READ, GO_GRID_MASK_T), &                  ! tmask
      go_arg(GO_READ, GO_GRID_DX_T), &                    ! dx_t
      go_arg(GO_READ, GO_GRID_DY_T), &                    ! dy_t
      go_arg(GO_READ, GO_GRID_DX_V), &                    ! dx_v
      go_arg(GO_READ, GO_GRID_DY_V), &                    ! dy_v
      go_arg(GO_READ, GO_GRID_DY_U), &                    ! dy_u
      go_arg(GO_READ, GO_GRID_AREA_V), &                  ! area_v
      go_arg(GO_READ, GO_GRID_LAT_V) /)                   ! latitude
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => momentum_v_code
  end type momentum_v

contains

  subroutine momentum_u_code(i, j, u_new, u, v, eta, eta_u, depth_u, tmask, &
                             dx_t, dy_t, dx_u, dy_u, dx_v, area_u, latitude)
    use parameters_mod, only: gravity, rotation, degree, drag, dt, viscosity
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: u_new
    real(go_wp), dimension(:,:), intent(in) :: u, v, eta, eta_u, depth_u
    integer, dimension(:,:), intent(in) :: tmask
    real(go_wp), dimension(:,:), intent(in) :: dx_t, dy_t, dx_u, dy_u, dx_v, area_u, latitude
    real(go_wp) :: east, west, north, south, across, advection, mixing, coriolis, slope, friction

    if (tmask(i,j) <= 0 .or. tmask(i+1,j) <= 0) return

    ! The gradient of u on each side of the point.
    east = (u(i+1,j) - u(i,j)) / dx_t(i+1,j)
    west = (u(i,j) - u(i-1,j)) / dx_t(i,j)
    north = 2.0_go_wp * (u(i,j+1) - u(i,j)) / (dy_u(i,j) + dy_u(i,j+1))
    south = 2.0_go_wp * (u(i,j) - u(i,j-1)) / (dy_u(i,j) + dy_u(i,j-1))
    if (tmask(i,j+1) <= 0 .or. tmask(i+1,j+1) <= 0) north = 0.0_go_wp
    if (tmask(i,j-1) <= 0 .or. tmask(i+1,j-1) <= 0) south = 0.0_go_wp

    across = 0.25_go_wp * (v(i,j) + v(i+1,j) + v(i,j-1) + v(i+1,j-1))
    if (u(i,j) > 0.0_go_wp) then
      advection = u(i,j) * west
    else
      advection = u(i,j) * east
    end if
    if (across > 0.0_go_wp) then
      advection = advection + across * south
    else
      advection = advection + across * north
    end if

    mixing = viscosity * (east * dy_t(i+1,j) - west * dy_t(i,j) &
                          + 0.5_go_wp * north * (dx_v(i,j) + dx_v(i+1,j)) &
                          - 0.5_go_wp * south * (dx_v(i,j-1) + dx_v(i+1,j-1))) / area_u(i,j)
    coriolis = 2.0_go_wp * rotation * sin(latitude(i,j) * degree) * across
    slope = (eta(i+1,j) - eta(i,j)) / dx_u(i,j)
    friction = drag * sqrt(u(i,j) * u(i,j) + across * across) / (depth_u(i,j) + eta_u(i,j))
    u_new(i,j) = (u(i,j) + dt * (mixing - advection + coriolis - gravity * slope)) &
                 / (1.0_go_wp + dt * friction)
  end subroutine momentum_u_code

  subroutine momentum_v_code(i, j, v_new, u, v, eta, eta_v, depth_v, tmask, &
                             dx_t, dy_t, dx_v, dy_v, dy_u, area_v, latitude)
    use parameters_mod, only: gravity, rotation, degree, drag, dt, viscosity
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: v_new
    real(go_wp), dimension(:,:), intent(in) :: u, v, eta, eta_v, depth_v
    integer, dimension(:,:), intent(in) :: tmask
    real(go_wp), dimension(:,:), intent(in) :: dx_t, dy_t, dx_v, dy_v, dy_u, area_v, latitude
    real(go_wp) :: east, west, north, south, across, advection, mixing, coriolis, slope, friction

    if (tmask(i,j) <= 0 .or. tmask(i,j+1) <= 0) return

    ! The gradient of v on each side of the point.
    north = (v(i,j+1) - v(i,j)) / dy_t(i,j+1)
    south = (v(i,j) - v(i,j-1)) / dy_t(i,j)
    east = 2.0_go_wp * (v(i+1,j) - v(i,j)) / (dx_v(i,j) + dx_v(i+1,j))
    west = 2.0_go_wp * (v(i,j) - v(i-1,j)) / (dx_v(i,j) + dx_v(i-1,j))
    if (tmask(i+1,j) <= 0 .or. tmask(i+1,j+1) <= 0) east = 0.0_go_wp
    if (tmask(i-1,j) <= 0 .or. tmask(i-1,j+1) <= 0) west = 0.0_go_wp

    across = 0.25_go_wp * (u(i,j) + u(i,j+1) + u(i-1,j) + u(i-1,j+1))
    if (v(i,j) > 0.0_go_wp) then
      advection = v(i,j) * south
    else
      advection = v(i,j) * north
    end if
    if (across > 0.0_go_wp) then
      advection = advection + across * west
    else
      advection = advection + across * east
    end if

    mixing = viscosity * (north * dx_t(i,j+1) - south * dx_t(i,j) &
                          + 0.5_go_wp * east * (dy_u(i,j) + dy_u(i,j+1)) &
                          - 0.5_go_wp * west * (dy_u(i-1,j) + dy_u(i-1,j+1))) / area_v(i,j)
    coriolis = 2.0_go_wp * rotation * sin(latitude(i,j) * degree) * across
    slope = (eta(i,j+1) - eta(i,j)) / dy_v(i,j)
    friction = drag * sqrt(v(i,j) * v(i,j) + across * across) / (depth_v(i,j) + eta_v(i,j))
    v_new(i,j) = (v(i,j) + dt * (mixing - advection - coriolis - gravity * slope)) &
                 / (1.0_go_wp + dt * friction)
  end subroutine momentum_v_code

end module momentum_mod
