! The time loop holds the statements under test. An invoke puts every field on the device before each.
program statements
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use stir_mod, only: stir
  use tools_mod
  use tools_mod, only: column, renamed => column, alpha => expansion
  implicit none
  integer, parameter :: levels = 3
  type(grid_type), target :: grid
  type(r2d_field), target :: a, b, c, h(levels)
  type(r2d_field), allocatable :: deep(:)
  type(r2d_field), pointer :: now
  type(basin), target :: sea
  real(go_wp), pointer :: p(:,:), q(:,:), line(:)
  real(go_wp), allocatable :: plain(:,:), profile(:)
  real(go_wp) :: s, t, x, weights(levels), zero
  integer :: step, i, j, k, n, m, at(2), xs, xe, ys, ye, nx, ny
  logical :: flag
  integer :: lone
  integer(8) :: big
  real(go_wp) :: kept
  real :: small = 0.3
  type(settings) :: chosen
  character(len=8) :: scheme
  real(go_wp) :: row, factor, term, shifted(0:2) = [2, 5, 3]
  real(go_wp), target :: aimed
  real(go_wp) :: heads(0:levels), leftovers(levels)
  integer :: tally, storey, turn = 0

  call start_case()
  call make_grid(grid, 131, 19)
  nx = grid%nx
  ny = grid%ny
  allocate(deep(0:4), plain(nx, ny), profile(0:ny))
  call create(a)
  call create(b)
  call create(c)
  call create(sea%depth)
  do k = 1, levels
    call create(h(k))
  end do
  do k = 0, 4
    call create(deep(k))
  end do
  xs = a%internal%xstart
  xe = a%internal%xstop
  ys = a%internal%ystart
  ye = a%internal%ystop
  plain = reshape([(mod(k, 7), k = 1, nx * ny)], [nx, ny])
  profile = [(0.5_go_wp * k, k = 0, ny)]
  weights = [1, 3, 2]
  window => b%data
  watch => aimed
  zero = command_argument_count()
  do step = 1, 2
    ! statements
  end do
  call finish_case()

contains

  subroutine create(field)
    type(r2d_field), intent(inout) :: field
    field = r2d_field(grid, GO_T_POINTS)
  end subroutine create

  subroutine refresh()
    integer :: layer
    turn = turn + 1  ! So the host's copies from the last statement are of no use.
    call renew(a, 1)
    call renew(b, 2)
    call renew(c, 3)
    call renew(sea%depth, 4)
    do layer = 1, levels
      call renew(h(layer), 4 + layer)
    end do
    do layer = 0, 4
      call renew(deep(layer), 10 + layer)
    end do
    s = 0.25_go_wp * step
    t = -1
    n = 2
    m = 0
    at = 0
    flag = .false.
    sea%mass = 1
  end subroutine refresh

  subroutine renew(field, seed)
    type(r2d_field), intent(inout) :: field
    integer, intent(in) :: seed
    integer :: number
    number = seed + 20 * step + turn
    call invoke(stir(field, number))
  end subroutine renew

  pure real(go_wp) function scaled(value)
    real(go_wp), intent(in) :: value
    scaled = s * value + weights(n) + profile(0) + chosen%drag
  end function scaled

  pure integer function column_now()
    column_now = i
  end function column_now

  subroutine show(title)
    character(len=*), intent(in) :: title
    write(*, '(a, "|", 9(1x, es24.16e3), 4(1x, i0), 1x, l1)') title, digest(a), digest(b), digest(c), &
      digest(h(1)) + 3 * digest(h(2)) + 5 * digest(h(3)), digest(deep(0)) + 3 * digest(deep(3)) + 5 * digest(deep(4)), &
      digest(sea%depth), sea%mass, s, t, n, m, at, flag
  end subroutine show

end program statements
