! Invokes in the places, and with the arguments, that PSyclone itself skips or rejects.
program a_main_program_whose_name_is_as_long_as_fortran_allows_it_to_be
  use kind_params_mod, only: wp => go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use all_kernels
  implicit none
  type(grid_type), target :: grid
  type(r2d_field) :: i, work
  real(wp), parameter :: half = 0.5_wp
  integer :: n = 2

  call start_case()
  call make_grid(grid, 5, 5)
  i = r2d_field(grid, GO_T_POINTS); work = r2d_field(grid, GO_T_POINTS)
  call invoke(scale(i, 0.0, 3), scale(work, 1.0d0, -1)); call show()
  call invoke(scale(i, -2.0_wp, n + 1), plus(i, work), name="first step"); call show()
  if (n == 2) call invoke(scale(i, half, size(grid%boundary_conditions)), name='first step')
  if (n == 3) call invoke(plus(i, work))
  call show()
  block
    use first_kernels, only: times => scale
    real(wp) :: n
    n = 3
    call &
      ! A comment between the lines.
      inv&
      &oke(times(i, 2 * n - half, 0))
  end block
  call show()
  associate (field => i)
10  CALL INVOKE (PLUS(field, WORK), NAME="a_label_that_is_far_too_long_for_the_name_of_a_fortran_routine")
  end associate
  call show()
  call inside(work)
  print '(a)', "call invoke(plus(i, work)) ! stays; as & it's written, however long the line that holds it happens to be, even past column 132"
  call finish_case()
contains
  subroutine inside(constant)
    type(r2d_field), intent(in) :: constant
    call invoke(plus(i, constant))
    call show()
  end subroutine inside

  subroutine show()
    print '("value ", f0.2)', i%data(3,3)
  end subroutine show
end program
