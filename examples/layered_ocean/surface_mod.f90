!> Solves for the rise of the surface in one step, by conjugate gradients.
module surface_mod
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type
  use field_mod
  use gocean_mod, only: gocean_stop
  use parameters_mod, only: solver_tolerance, most_iterations
  use continuity_mod, only: helmholtz
  implicit none
  private

  !> The caller sets the links and the source. The last rise is the next first guess.
  type, public :: solver_type
    type(r2d_field) :: link_u, link_v, source, rise
    type(r2d_field) :: diagonal, residual, direction, image
    integer :: iterations = 0
  contains
    procedure :: create, solve
  end type solver_type

contains

  subroutine create(self, grid)
    class(solver_type), intent(inout) :: self
    type(grid_type), target, intent(in) :: grid

    call start(self%link_u, GO_U_POINTS, 0.0_go_wp)
    call start(self%link_v, GO_V_POINTS, 0.0_go_wp)
    call start(self%source, GO_T_POINTS, 0.0_go_wp)
    call start(self%rise, GO_T_POINTS, 0.0_go_wp)
    call start(self%diagonal, GO_T_POINTS, 1.0_go_wp)
    call start(self%residual, GO_T_POINTS, 0.0_go_wp)
    call start(self%direction, GO_T_POINTS, 0.0_go_wp)
    call start(self%image, GO_T_POINTS, 0.0_go_wp)

  contains

    subroutine start(field, points, value)
      type(r2d_field), intent(inout) :: field
      integer, intent(in) :: points
      real(go_wp), intent(in) :: value

      field = r2d_field(grid, points)
      call set_field(field, value)
    end subroutine start

  end subroutine create

  !> The matrix's diagonal is the preconditioner.
  subroutine solve(self)
    class(solver_type), intent(inout) :: self
    real(go_wp) :: goal, misfit, last_misfit, alpha
    integer :: iteration, nx, ny

    nx = size(self%diagonal%data, 1)
    ny = size(self%diagonal%data, 2)
    call invoke(helmholtz(self%image, self%rise, self%link_u, self%link_v))
    associate (x => self%rise%data, r => self%residual%data, p => self%direction%data, &
               q => self%image%data, d => self%diagonal%data, &
               east => self%link_u%data, north => self%link_v%data)
      d(2:nx,2:ny) = 1 + east(2:nx,2:ny) + east(1:nx-1,2:ny) + north(2:nx,2:ny) + north(2:nx,1:ny-1)
      r = self%source%data - q
      p = r / d
      goal = solver_tolerance**2 * sum(self%source%data**2 / d)
      misfit = sum(r**2 / d)
      do iteration = 1, most_iterations
        if (misfit <= goal) return
        call invoke(helmholtz(self%image, self%direction, self%link_u, self%link_v))
        alpha = misfit / sum(p * q)
        x = x + alpha * p
        r = r - alpha * q
        last_misfit = misfit
        misfit = sum(r**2 / d)
        p = r / d + (misfit / last_misfit) * p
        self%iterations = self%iterations + 1
      end do
    end associate
    call gocean_stop('layered_ocean: the free surface did not converge')
  end subroutine solve

end module surface_mod
