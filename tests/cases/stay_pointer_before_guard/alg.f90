! Pointing at a field reads none of it: only the one step that writes output needs a transfer.
program pointer_before_guard_case
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use relax_mod, only: diffuse, copy
  use output_mod, only: output
  implicit none
  type(grid_type), target :: grid
  type(r2d_field), target :: a, b
  integer :: step
  real(go_wp) :: written

  call start_case()
  call make_grid(grid, 36, 24)
  a = r2d_field(grid, GO_T_POINTS)
  b = r2d_field(grid, GO_T_POINTS)
  call fill(a, 1)
  call fill(b, 2)
  written = 0.0_go_wp
  do step = 1, 20
    call invoke(diffuse(b, a, 0.1_go_wp), copy(a, b))
    call output(step, a, written)
  end do
  call report('a', a)
  write(*, '("RESULT written", 3(1x, es24.16e3))') abs(written), written, written
  call finish_case()
end program pointer_before_guard_case
