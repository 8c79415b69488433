!> The sea surface on the faces between cells, weighted by the cells' areas.
module face_height_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: face_height_u
    type(go_arg), dimension(5) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &        ! eta_u
      go_arg(GO_READ, GO_CT, GO_STENCIL(000,011,000)), &  ! eta
      go_arg(GO_READ, GO_GRID_MASK_T), &                  ! tmask
      go_arg(GO_READ, GO_GRID_AREA_T), &                  ! area_t
      go_arg(GO_READ, GO_GRID_AREA_U) /)                  ! area_u
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => face_height_u_code
  end type face_height_u

  type, extends(kernel_type) :: face_height_v
    type(go_arg), dimension(5) :: meta_args = (/ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &        ! eta_v
      go_arg(GO_READ, GO_CT, GO_STENCIL(010,010,000)), &  ! eta
      go_arg(GO_READ, GO_GRID_MASK_T), &                  ! tmask
      go_arg(GO_READ, GO_GRID_AREA_T), &                  ! area_t
      go_arg(GO_READ, GO_GRID_AREA_V) /)                  ! area_v
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => face_height_v_code
  end type face_height_v

contains

  subroutine face_height_u_code(i, j, eta_u, eta, tmask, area_t, area_u)
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: eta_u
    real(go_wp), dimension(:,:), intent(in) :: eta, area_t, area_u
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) * tmask(i+1,j) == 0) return
    eta_u(i,j) = 0.5_go_wp * (area_t(i,j) * eta(i,j) + area_t(i+1,j) * eta(i+1,j)) / area_u(i,j)
  end subroutine face_height_u_code

  subroutine face_height_v_code(i, j, eta_v, eta, tmask, area_t, area_v)
    integer, intent(in) :: i, j
    real(go_wp), dimension(:,:), intent(inout) :: eta_v
    real(go_wp), dimension(:,:), intent(in) :: eta, area_t, area_v
    integer, dimension(:,:), intent(in) :: tmask

    if (tmask(i,j) * tmask(i,j+1) == 0) return
    eta_v(i,j) = 0.5_go_wp * (area_t(i,j) * eta(i,j) + area_t(i,j+1) * eta(i,j+1)) / area_v(i,j)
  end subroutine face_height_v_code

end module face_height_mod
