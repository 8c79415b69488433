!> Tables of functions of grid arrays, such as the sine of the latitude, which the host works out once.
module psyocl_formulas
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: find_buffer, release_buffer, keep_shadow
  use psyocl_grids, only: uploaded
  implicit none
  private
  public :: ocl_step, table_of

  !> A function, or an operator and its right operand.
  type :: ocl_step
    character(len=4) :: name
    real(c_double) :: operand
  end type ocl_step

  type :: table_type
    type(ocl_step), allocatable :: formula(:)
    !> Those of the grid array's buffer when the table was last right.
    integer(handle) :: host = 0, key = 0
    integer(long) :: number = 0
    !> The shape of the part of the array that varies, and then of the whole.
    integer :: stored(4) = 0
    type(buffer_type), pointer :: buffer => null()
  end type table_type

  type(table_type), allocatable :: tables(:)

contains

  !> `source` is the current buffer of the grid array `values`, which has this name.
  function table_of(source, values, formula, name) result(buffer)
    type(buffer_type), intent(in) :: source
    real(go_wp), intent(in) :: values(:,:)
    type(ocl_step), intent(in) :: formula(:)
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer
    integer :: k

    if (.not. allocated(tables)) allocate(tables(0))
    do k = 1, size(tables)
      if (tables(k)%host == source%host .and. same_steps(tables(k)%formula, formula)) exit
    end do
    if (k > size(tables)) then
      k = free_place()
      tables(k) = table_type(host=source%host)
      tables(k)%formula = formula
    end if
    if (tables(k)%number /= source%number) call update(tables(k), source, values, name)
    buffer => tables(k)%buffer
  end function table_of

  pure logical function same_steps(a, b)
    type(ocl_step), intent(in) :: a(:), b(:)
    integer :: k
    same_steps = size(a) == size(b)
    if (same_steps) same_steps = all([(a(k)%name == b(k)%name .and. &
                                       transfer(a(k)%operand, 0_long) == transfer(b(k)%operand, 0_long), k = 1, size(a))])
  end function same_steps

  !> That of a table whose grid array has left the device, or else a new one.
  integer function free_place() result(k)
    do k = 1, size(tables)
      if (associated(find_buffer(pointer_to(tables(k)%key)))) cycle
      call release_buffer(tables(k)%buffer)
      return
    end do
    tables = [tables, table_type()]
  end function free_place

  !> A change to any grid array sends them all again. Once there has been one, a table keeps a copy
  !! of its source, which is far quicker to compare than the function is to work out.
  subroutine update(table, source, values, name)
    type(table_type), intent(inout) :: table
    type(buffer_type), intent(in) :: source
    real(go_wp), intent(in) :: values(:,:)
    character(len=*), intent(in) :: name
    real(go_wp), allocatable, target :: inputs(:,:), results(:,:)
    integer(long) :: bytes

    table%key = source%key
    table%number = source%number
    allocate(inputs, source=values(:merge(source%nx, 1, source%stride_i > 0), :merge(source%ny, 1, source%stride_j > 0)))
    bytes = WP_BYTES * size(inputs, kind=long)
    if (associated(table%buffer)) then
      if (associated(table%buffer%shadow) .and. all(table%stored == [shape(inputs), shape(values)])) then
        if (same_bytes(address(c_loc(inputs)), address(c_loc(table%buffer%shadow)), bytes)) return
      end if
    end if
    allocate(results, source=inputs)
    call evaluate(table%formula, results)
    call release_buffer(table%buffer)
    table%buffer => uploaded(address(c_loc(results)), size(results, 1), size(results, 2), WP_BYTES, &
                             'a function of ' // name, .false.)
    table%buffer%nx = source%nx
    table%buffer%ny = source%ny
    table%stored = [shape(inputs), shape(values)]
    if (state%grid_epoch > 0) call keep_shadow(table%buffer, address(c_loc(inputs)), bytes)
  end subroutine update

  !> It takes in points that the kernel would pass by, so no exception may halt or be left raised.
  subroutine evaluate(formula, x)
    use, intrinsic :: ieee_exceptions
    type(ocl_step), intent(in) :: formula(:)
    real(go_wp), intent(inout) :: x(:,:)
    !> gfortran takes this kind alone, whatever a flag makes the default one.
    logical(4), parameter :: OFF = .false.
    type(ieee_status_type) :: status
    real(go_wp) :: operand
    integer :: k

    call ieee_get_status(status)
    do k = 1, size(ieee_all)
      if (ieee_support_halting(ieee_all(k))) call ieee_set_halting_mode(ieee_all(k), OFF)
    end do
    do k = 1, size(formula)
      operand = real(formula(k)%operand, go_wp)
      select case (formula(k)%name)
      case ('+'); x = x + operand
      case ('-'); x = x - operand
      case ('*'); x = x * operand
      case ('/'); x = x / operand
      case ('sin'); x = sin(x)
      case ('cos'); x = cos(x)
      case ('tan'); x = tan(x)
      case ('atan'); x = atan(x)
      case ('tanh'); x = tanh(x)
      case ('exp'); x = exp(x)
      case ('log'); x = log(x)
      case default; call fail('a table cannot be made with ' // formula(k)%name)
      end select
    end do
    call ieee_set_status(status)
  end subroutine evaluate

end module psyocl_formulas
