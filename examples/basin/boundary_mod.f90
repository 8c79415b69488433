!> No water crosses a coast (mask 0). The tide is set in the open sea (mask -1), and any
!! difference from it flows through the open boundary as a long wave: Flather's condition.
module boundary_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: wall_u
    type(go_arg), dimension(2) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &  ! u
      go_arg(GO_READ, GO_GRID_MASK_T) /)            ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => wall_u_code
  end type wall_u

  type, extends(kernel_type) :: wall_v
    type(go_arg), dimension(2) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &  ! v
      go_arg(GO_READ, GO_GRID_MASK_T) /)            ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => wall_v_code
  end type wall_v

  type, extends(kernel_type) :: radiate_u
    type(go_arg), dimension(4) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &        ! u
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,011,000)), &  ! eta
      go_arg(GO_READ, GO_CU, GO_POINTWISE), &             ! depth_u
      go_arg(GO_READ, GO_GRID_MASK_T) /)                  ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => radiate_u_code
  end type radiate_u

  type, extends(kernel_type) :: radiate_v
    type(go_arg), dimension(4) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &        ! v
      go_arg(GO_READ, GO_CT, GO_STENCIL(010,010,000)), &  ! eta
      go_arg(GO_READ, GO_CV, GO_POINTWISE), &             ! depth_v
      go_arg(GO_READ, GO_GRID_MASK_T) /)                  ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => radiate_v_code
  end type radiate_v

  type, extends(kernel_type) :: tide
    type(go_arg), dimension(3) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &   ! eta
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &  ! time
      go_arg(GO_READ, GO_GRID_MASK_T) /)             ! tmask
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => tide_code
  end type tide

contains

  subroutine wall_u_code(i, j, u, tmask)
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: u
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) * tmask(i+1,j) == 0) u(i,j) = 0.0_go_wp
  end subroutine wall_u_code

  subroutine wall_v_code(i, j, v, tmask)
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: v
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) * tmask(i,j+1) == 0) v(i,j) = 0.0_go_wp
  end subroutine wall_v_code

  subroutine radiate_u_code(i, j, u, eta, depth_u, tmask)
    use parameters_mod, only: gravity
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: u
    real(go_wp), dimension(:,:), intent(in) :: eta, depth_u
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) * tmask(i+1,j) >= 0) return
    u(i,j) = sqrt(gravity / depth_u(i,j)) * (eta(i,j) - eta(i+1,j))
  end subroutine radiate_u_code

  subroutine radiate_v_code(i, j, v, eta, depth_v, tmask)
    use parameters_mod, only: gravity
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: v
    real(go_wp), dimension(:,:), intent(in) :: eta, depth_v
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) * tmask(i,j+1) >= 0) return
    v(i,j) = sqrt(gravity / depth_v(i,j)) * (eta(i,j) - eta(i,j+1))
  end subroutine radiate_v_code

  subroutine tide_code(i, j, eta, time, tmask)
    use parameters_mod, only: tide_height, tide_frequency
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: eta
    real(go_wp), intent(in) :: time
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) < 0) eta(i,j) = tide_height * sin(tide_frequency * time)
  end subroutine tide_code

end module boundary_mod
