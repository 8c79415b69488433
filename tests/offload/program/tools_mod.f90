!> Host code in a file that holds no invoke.
module tools_mod
  use kind_params_mod, only: go_wp
  use field_mod
  implicit none
  real(go_wp) :: expansion = 0.125_go_wp
  integer :: column, visits(200,30) = 0
  real(go_wp), pointer :: window(:,:), watch

  interface operator(.less.)
    module procedure less_at_point, less_mean
  end interface

  type :: settings
    real(go_wp) :: drag = 0.5_go_wp, table(3) = [1, 2, 4]
  contains
    procedure :: damped
  end type settings

  type :: basin
    type(r2d_field) :: depth
    real(go_wp) :: mass
  contains
    procedure :: weigh
  end type basin

contains

  subroutine weigh(self)
    class(basin), intent(inout) :: self
    self%depth%data = abs(self%depth%data)
    self%mass = self%mass + maxval(self%depth%data)
  end subroutine weigh

  elemental real(go_wp) function density(temperature)
    real(go_wp), intent(in) :: temperature
    density = 1 - expansion * temperature
  end function density

  pure real(go_wp) function damped(self, x)
    class(settings), intent(in) :: self
    real(go_wp), intent(in) :: x
    damped = self%drag * x + self%table(merge(1, 3, x > 0))
  end function damped

  pure real(go_wp) function watched()
    watched = watch
  end function watched

  pure real(go_wp) function less_at_point(x, y)
    real(go_wp), intent(in) :: x, y
    less_at_point = x - y
  end function less_at_point

  pure function less_mean(x, y)
    real(go_wp), intent(in) :: x(:,:), y
    real(go_wp) :: less_mean(size(x, 1), size(x, 2))
    less_mean = x - y * sum(x) / size(x)
  end function less_mean

  pure real(go_wp) function curl(u, v, i, j)
    real(go_wp), intent(in) :: u(:,:), v(0:,:)
    integer, intent(in) :: i, j
    curl = v(i,j) - v(i - 1,j) - u(i,j + 1) + u(i,j)
  end function curl

  subroutine add_west(to, from, mask, i, j)
    real(go_wp) :: to(:,:), from(:,:)
    integer :: mask(:,:), i, j
    if (mask(i,j) > 0) to(i,j) = to(i,j) + from(i - 1,j)
  end subroutine add_west

  elemental subroutine clip(x, most)
    real(go_wp), intent(inout) :: x
    real(go_wp), intent(in) :: most
    x = min(x, most)
  end subroutine clip

  pure subroutine halve(x)
    real(go_wp), intent(inout) :: x(:,:)
    x = x / 2
  end subroutine halve

  subroutine visit(i, j)
    integer, intent(in) :: i, j
    visits(i,j) = visits(i,j) + 1
  end subroutine visit

  subroutine complain(x)
    real(go_wp), intent(in) :: x
    print *, 'complaint|', x
  end subroutine complain

  pure subroutine split(whole, low, high)
    real(go_wp), intent(in) :: whole
    real(go_wp), intent(out) :: low, high
    low = min(whole, 0.0_go_wp)
    high = whole - low
  end subroutine split

  subroutine add_to(y, factor, x)
    real(go_wp), intent(inout) :: y(:,:)
    real(go_wp), intent(in) :: factor, x(:,:)
    y = y + factor * x
  end subroutine add_to

  subroutine add_twice(y, x)
    real(go_wp) :: y(:,:), x(:,:)
    call add_to(y, 2.0_go_wp, x)
  end subroutine add_twice

  subroutine gradient(to, from, nx, ny)
    integer, intent(in) :: nx, ny
    real(go_wp) :: to(0:nx - 1, 0:ny - 1), from(0:nx - 1, 0:ny - 1)
    integer :: i, j
    do j = 0, ny - 1
      do i = 1, nx - 1
        to(i,j) = from(i,j) - from(i - 1,j) + i
      end do
    end do
  end subroutine gradient

  subroutine shift_into(to, from)
    type(r2d_field), target :: to, from
    to%data(2:,:) = from%data(:size(from%data, 1) - 1,:)
  end subroutine shift_into

  subroutine scale_by(field, factor)
    type(r2d_field), intent(inout) :: field
    real(go_wp), optional, intent(in) :: factor
    integer :: i, j
    do j = 1, size(field%data, 2)
      do i = 1, size(field%data, 1)
        if (field%data(i,j) < 9) cycle
        field%data(i,j) = factor * field%data(i,j)
      end do
    end do
  end subroutine scale_by

  pure integer function place()
    place = column
  end function place

  pure real(go_wp) function from_window(i, j)
    integer, intent(in) :: i, j
    from_window = window(i,j)
  end function from_window

  pure subroutine accumulate(total, term)
    real(go_wp), intent(inout) :: total
    real(go_wp), intent(in) :: term
    total = total / 2 + term
  end subroutine accumulate

  pure function widest(x, y) result(gap)
    type(r2d_field), intent(in) :: x, y
    real(go_wp) :: gap
    gap = maxval(x%data - y%data)
  end function widest

  real(go_wp) pure function closest(x, y)
    type(r2d_field), intent(in) :: x, y
    closest = min(widest(x, y), widest(y, x))
  end function closest

  pure real(go_wp) function spread_of(x)
    real(go_wp), intent(in) :: x(:,:)
    spread_of = maxval(x) - minval(x)
  end function spread_of

  pure real(go_wp) function peak(x)
    type(r2d_field), intent(in) :: x
    peak = maxval(x%data)
  end function peak

  recursive subroutine descend(field, above, depth, total)
    type(r2d_field), intent(inout) :: field
    real(go_wp), intent(in) :: above
    integer, intent(in) :: depth
    real(go_wp), intent(inout) :: total
    field%data = field%data + 1
    if (depth > 0) call descend(field, maxval(field%data), depth - 1, total)
    total = total + above
  end subroutine descend

  subroutine count_after_jump(field, step, number)
    type(r2d_field), intent(inout) :: field
    integer, intent(in) :: step
    integer, intent(out) :: number
    if (step == 1) goto 50; field%data = field%data + 1
50  number = count(field%data > 0)
  end subroutine count_after_jump

  !> One loop over all the elements, which stays on the host.
  real(go_wp) function digest(field)
    type(r2d_field), intent(in) :: field
    real(go_wp), allocatable :: values(:)
    integer :: k
    values = reshape(field%data, [size(field%data)])
    digest = 0
    do k = 1, size(values)
      digest = digest + values(k) * (1 + mod(k, 17))
    end do
  end function digest

end module tools_mod
