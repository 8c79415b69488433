!> Everything that describes the sea at one time, and the space to work out the next.
module state_mod
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type
  use field_mod
  use parameters_mod, only: layers
  implicit none
  private

  !> The velocity and thickness of each layer.
  type, public :: level_type
    type(r2d_field) :: u(layers), v(layers), h(layers)
  end type level_type

  type, public :: river_type
    integer :: i, j
    real(go_wp) :: discharge
  end type river_type

  type, public :: ocean_type
    type(grid_type), pointer :: grid => null()
    type(level_type), pointer :: now => null(), next => null()
    !> The depth at rest, and the height of the surface above its level at rest.
    type(r2d_field) :: depth, eta
    !> Each layer's pressure over density, and its thickness on the faces of the cells.
    type(r2d_field) :: pressure(layers), hu(layers), hv(layers)
    !> The eastward wind stress, and its shape.
    type(r2d_field) :: stress, wind_pattern
    type(river_type), allocatable :: rivers(:)
    !> The time, and the volume that the rivers have brought by then.
    real(go_wp) :: time = 0, inflow = 0
  contains
    procedure :: create, swap_levels
  end type ocean_type

contains

  subroutine create(self, grid)
    class(ocean_type), intent(inout) :: self
    type(grid_type), target, intent(in) :: grid
    integer :: k

    self%grid => grid
    allocate(self%now, self%next)
    call create_level(self%now, grid)
    call create_level(self%next, grid)
    self%depth = r2d_field(grid, GO_T_POINTS)
    self%eta = r2d_field(grid, GO_T_POINTS)
    self%stress = r2d_field(grid, GO_U_POINTS)
    self%wind_pattern = r2d_field(grid, GO_U_POINTS)
    do k = 1, layers
      self%pressure(k) = r2d_field(grid, GO_T_POINTS)
      self%hu(k) = r2d_field(grid, GO_U_POINTS)
      self%hv(k) = r2d_field(grid, GO_V_POINTS)
      self%pressure(k)%data = 0
      self%hu(k)%data = 0
      self%hv(k)%data = 0
    end do
  end subroutine create

  subroutine create_level(level, grid)
    type(level_type), intent(inout) :: level
    type(grid_type), target, intent(in) :: grid
    integer :: k

    do k = 1, layers
      level%u(k) = r2d_field(grid, GO_U_POINTS)
      level%v(k) = r2d_field(grid, GO_V_POINTS)
      level%h(k) = r2d_field(grid, GO_T_POINTS)
      level%u(k)%data = 0
      level%v(k)%data = 0
      level%h(k)%data = 0
    end do
  end subroutine create_level

  subroutine swap_levels(self)
    class(ocean_type), intent(inout) :: self
    type(level_type), pointer :: old

    old => self%now
    self%now => self%next
    self%next => old
  end subroutine swap_levels

end module state_mod
