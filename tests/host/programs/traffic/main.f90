! Runs one kind of time loop, named by the first argument, for the number of steps in the second.
program main
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use smooth_mod, only: smooth, assign
  use edges_mod, only: wrap, wrap_both
  implicit none
  type(grid_type), target :: grid
  type(r2d_field), target :: a, b, depth
  character(20) :: mode, text
  integer :: step, steps, j, n

  call get_command_argument(1, mode)
  call get_command_argument(2, text)
  read(text, *) steps
  call start_case()
  grid = grid_type(GO_ARAKAWA_C, [GO_BC_PERIODIC, GO_BC_PERIODIC, GO_BC_NONE], GO_OFFSET_SW)
  call grid%decompose(37, 27)
  call grid_init(grid, 1.0_go_wp, 1.0_go_wp)
  a = r2d_field(grid, GO_T_POINTS)
  b = r2d_field(grid, GO_T_POINTS)
  depth = r2d_field(grid, GO_T_POINTS)
  call fill(a, 1)
  depth%data = 2
  do step = 1, steps
    call invoke(assign(b, depth), smooth(b, a, 0.1), assign(a, b))
    select case (mode)
    case ('output')
      do j = 1, 2
        if (step == 2) a%data = a%data / sum(abs(b%data))
      end do
    case ('unchanged')
      a%internal%nx = int(sum(transpose(depth%data)))  ! On the host.
    case ('copy')
      call copy_field(a, b)
      do n = 1, a%num_halos
        call copy_field(a, a%halo(n)%source, a%halo(n)%dest)
      end do
    case ('halos')
      call wrap(a)
    case ('strips')
      call wrap_both(a, b)
    case ('column')
      do j = 2, 28
        a%data(2,j) = 0.1_go_wp * j + a%data(2,j-1) / 2
      end do
    case ('forced')
      do j = 2, 28
        a%data(2,j) = 0.1_go_wp * j
      end do
    case ('point')
      a%data(5,5) = a%data(5,5) + 1
    case ('temporary')
      call through_temporary()
    end select
  end do
  call report('a', a)
  call finish_case()
  if (mode == 'temporary') call print_peak_memory()
contains
  subroutine through_temporary()
    type(r2d_field) :: scoped, freed
    scoped = r2d_field(grid, GO_T_POINTS)
    freed = b
    call invoke(assign(scoped, a), assign(freed, scoped), assign(a, freed))
    call free_field(freed)
  end subroutine through_temporary

  subroutine print_peak_memory()
    character(80) :: line
    line = ''
    open(10, file='/proc/self/status', action='read')
    do while (line(:6) /= 'VmHWM:')
      read(10, '(a)') line
    end do
    print '(a)', trim(line)
  end subroutine print_peak_memory
end program main
