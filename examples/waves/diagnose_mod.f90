!> The two quantities whose gradients drive the flow.
module diagnose_mod
  use kind_params_mod
  use kernel_mod
  use argument_mod
  use grid_mod, only: GO_OFFSET_SW
  implicit none

  type, extends(kernel_type) :: vorticity
    type(go_arg), dimension(5) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CF, GO_POINTWISE), &            ! zeta
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,010,010)), &  ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(000,110,000)), &  ! v
      go_arg(GO_READ, GO_GRID_DX_CONST), &                ! dx
      go_arg(GO_READ, GO_GRID_DY_CONST) /)                ! dy
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => vorticity_code
  end type vorticity

  type, extends(kernel_type) :: bernoulli
    type(go_arg), dimension(6) :: meta_args = (/ &
      go_arg(GO_WRITE, GO_CT, GO_POINTWISE), &            ! head
      go_arg(GO_READ, GO_CT, GO_POINTWISE), &             ! h
      go_arg(GO_READ, GO_CU, GO_STENCIL(000,011,000)), &  ! u
      go_arg(GO_READ, GO_CV, GO_STENCIL(010,010,000)), &  ! v
      go_arg(GO_READ, GO_GRID_DX_CONST), &                ! dx
      go_arg(GO_READ, GO_GRID_DY_CONST) /)                ! dy
    integer :: ITERATES_OVER = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_SW
  contains
    procedure, nopass :: code => bernoulli_code
  end type bernoulli

contains

  subroutine vorticity_code(i, j, zeta, u, v, dx, dy)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: zeta(:,:)
    real(go_wp), intent(in) :: u(:,:), v(:,:), dx, dy

    zeta(i,j) = (v(i,j) - v(i-1,j)) / dx - (u(i,j) - u(i,j-1)) / dy
  end subroutine vorticity_code

  !> Potential and kinetic energy, less the part of the viscous stress that divergence causes.
  subroutine bernoulli_code(i, j, head, h, u, v, dx, dy)
    use physics_mod, only: gravity, viscosity
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: head(:,:)
    real(go_wp), intent(in) :: h(:,:), u(:,:), v(:,:), dx, dy
    real(go_wp) :: kinetic, divergence

    kinetic = 0.25_go_wp * (u(i,j)**2 + u(i+1,j)**2 + v(i,j)**2 + v(i,j+1)**2)
    divergence = (u(i+1,j) - u(i,j)) / dx + (v(i,j+1) - v(i,j)) / dy
    head(i,j) = gravity * h(i,j) + kinetic - viscosity * divergence
  end subroutine bernoulli_code

end module diagnose_mod
