! Fields reached through arrays, derived types, pointers and procedures of another file.
module scenarios_mod
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use types_mod, only: filled
  use smooth_mod, only: smooth, assign
  implicit none
  type(grid_type), target :: grid
contains
  subroutine arrays()
    use types_mod, only: nudge
    type(r2d_field) :: f(3), g(3), work
    integer :: k
    work = filled(grid, 7)
    do k = 1, 3
      f(k) = filled(grid, k)
      call invoke(smooth(work, f(k), 0.1_go_wp), assign(f(k), work))
    end do
    do k = 1, 3
      f(k)%data(4,:) = f(4 - k)%data(5,:)
      call invoke(smooth(work, f(k), 0.1_go_wp), assign(f(k), work))
    end do
    g = f
    do k = 1, 3
      call invoke(smooth(f(k), g(k), 0.2_go_wp))
    end do
    call nudge(f(2))
    call invoke(smooth(g(1), f(2), 0.2_go_wp))
    print '("RESULT corners", 3es25.16)', (abs(f(k)%data(3,3)), k = 1, 3)
    call report('arrays_f', f(2)); call report('arrays_g1', g(1)); call report('arrays_g3', g(3))
  end subroutine arrays

  subroutine containers()
    use types_mod, only: state_type, nudge
    type(state_type) :: now, old
    type(state_type), allocatable :: clone
    now%u = filled(grid, 1); now%levels(1) = filled(grid, 2); now%levels(2) = filled(grid, 3)
    now%slots(2)%field = filled(grid, 4)
    call invoke(smooth(now%levels(1), now%u, 0.1_go_wp), smooth(now%slots(2)%field, now%u, 0.2_go_wp))
    old = now
    call invoke(smooth(now%u, now%levels(1), 0.1_go_wp), smooth(now%levels(1), now%u, 0.1_go_wp))
    allocate(clone, source=now)
    call nudge(now)
    call invoke(smooth(old%u, old%slots(2)%field, 0.1_go_wp), smooth(clone%levels(2), clone%u, 0.1_go_wp), &
                smooth(now%u, now%slots(2)%field, 0.1_go_wp), smooth(now%levels(2), now%levels(1), 0.1_go_wp))
    call report('old', old%u); call report('old_level', old%levels(1)); call report('clone', clone%levels(2))
    call report('now', now%u); call report('now_level', now%levels(2))
    deallocate(clone)
  end subroutine containers

  subroutine objects()
    use types_mod, only: tracer_type, forcing_type, rain_type, anything, operator(+)
    type(tracer_type) :: salt
    type(r2d_field) :: a, b
    class(forcing_type), allocatable :: forcing
    allocate(rain_type :: forcing)
    salt%r2d_field = filled(grid, 1); a = filled(grid, 2); b = filled(grid, 3)
    call invoke(smooth(salt%r2d_field, a, 0.1_go_wp))
    call salt%age()
    call invoke(smooth(a, salt%r2d_field, 0.1_go_wp))
    call forcing%apply(a)
    call invoke(smooth(b, a, 0.1_go_wp))
    a = a + b
    call invoke(smooth(b, a, 0.1_go_wp))
    call anything(b)
    call invoke(smooth(a, b, 0.1_go_wp))
    call report('objects', a)
  end subroutine objects

  subroutine swaps()
    use types_mod, only: swap
    type(r2d_field), target :: a, b
    type(r2d_field), pointer :: new, old, kept
    type(r2d_field), allocatable :: left, right, spare
    real(go_wp), allocatable :: values(:,:)
    integer :: step
    a = filled(grid, 1); b = filled(grid, 2); left = filled(grid, 3); right = filled(grid, 4)
    new => a; old => b
    do step = 1, 3
      call invoke(smooth(new, old, 0.1_go_wp), smooth(left, right, 0.1_go_wp))
      kept => new; new => old; old => kept
      call move_alloc(left, spare); call move_alloc(right, left); call move_alloc(spare, right)
      old%data(5,5) = right%data(6,6)
    end do
    do step = 1, 3
      call invoke(smooth(a, b, 0.1_go_wp))
      call swap(a, b)
      call invoke(smooth(left, right, 0.1_go_wp))
      call move_alloc(left%data, values); call move_alloc(right%data, left%data); call move_alloc(values, right%data)
    end do
    call report('swap_a', a); call report('swap_b', b); call report('left', left); call report('right', right)
  end subroutine swaps

  function smoothed(field) result(new)
    type(r2d_field), intent(in) :: field
    type(r2d_field) :: new
    new = filled(grid, 5)
    call invoke(smooth(new, field, 0.1_go_wp))
  end function smoothed

  subroutine results()
    type(r2d_field) :: a, b
    a = filled(grid, 1); b = filled(grid, 2)
    call invoke(smooth(a, b, 0.1_go_wp))
    a = smoothed(a)
    a = smoothed(smoothed(a))
    call invoke(smooth(b, a, 0.1_go_wp))
    call free_field(a)
    a = b
    call invoke(smooth(b, a, 0.1_go_wp))
    call report('result_a', a); call report('result_b', b)
  end subroutine results

  subroutine hidden()
    use types_mod, only: sealed_type, seal, poke, stir_shared, watch, stir_watched, view, halve
    type(r2d_field), target :: a, b, c
    type(sealed_type) :: sealed
    integer :: step
    a = filled(grid, 1); b = filled(grid, 2); c = filled(grid, 3)
    call start_shared()
    call seal(sealed, a)
    call watch(b%data)
    do step = 1, 2
      call invoke(smooth(a, b, 0.1_go_wp), smooth(b, c, 0.1_go_wp), smooth(c, a, 0.1_go_wp))
      call poke(sealed)
      call stir_watched()
      call halve(view(c))
      call mix_shared(c)
      call stir_shared()
      call copy_field(c, a)
      call poke(sealed)
    end do
    call mix_shared(c)
    call report('sealed', a); call report('watched', b); call report('viewed', c)
  end subroutine hidden

  subroutine start_shared()
    use types_mod, only: shared
    shared = filled(grid, 6)
  end subroutine start_shared

  subroutine mix_shared(field)
    use types_mod, only: shared
    type(r2d_field), intent(inout) :: field
    call invoke(smooth(field, shared, 0.1_go_wp), smooth(shared, field, 0.1_go_wp))
  end subroutine mix_shared

  subroutine advance(field)
    type(r2d_field), intent(inout) :: field
    type(r2d_field) :: work
    work = filled(grid, 8)
    call invoke(smooth(work, field, 0.1_go_wp), assign(field, work))
  end subroutine advance

  subroutine callbacks()
    use types_mod, only: repeat_with, send_and_change
    type(r2d_field), target :: a, b
    a = filled(grid, 1); b = filled(grid, 2)
    call repeat_with(advance, a)
    call across(b%data, b)
    call report('callback', a); call report('across', b)
    call send_and_change(a)
    call advance(a)
    call report('sent', a)
  end subroutine callbacks

  subroutine across(values, field)
    real(go_wp), target :: values(:,:)
    type(r2d_field), target :: field
    call advance(field)
    values(4,:) = values(5,:)
    call advance(field)
  end subroutine across
end module scenarios_mod

program main
  use scenarios_mod
  call start_case()
  call make_grid(grid, 23, 13)
  call arrays()
  call containers()
  call objects()
  call swaps()
  call results()
  call hidden()
  call callbacks()
  call finish_case()
end program main
