!> For `psyclone-opencl verify`: compares the device with Fortran run in the host's arrays.
!!
!! PSYCLONE_OPENCL_VERIFY names a folder, which has a folder for each rank. There, `tolerance`
!! holds the relative tolerance, negative to compare bits. Each new largest error is added to
!! `report`, and `points` holds both arrays of the worst. The first error past the tolerance ends
!! the program. Each comparison in which Fortran has NaN or infinity adds a line to `non-finite`.
!!
!! Between invokes the host's arrays are as stale as in an ordinary run, and psyocl_shadows checks
!! that host code neither reads them nor writes them unannounced.
module psyocl_verify
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: transfer_bytes, host_values
  use psyocl_shadows
  use psyocl_fields
  use psyocl_columns, only: columns_named
  implicit none
  private
  public :: ocl_worst_column
  public :: ocl_save_input, ocl_restore_inputs, ocl_drop_inputs, ocl_trust_device
  public :: ocl_compare, ocl_compare_value

  type :: input_type
    type(buffer_type), pointer :: buffer
    !> What the device and the host held at the start.
    real(go_wp), allocatable :: values(:,:), on_host(:,:)
    !> Whether the host's copy would now be stale, outside `verify`.
    logical :: stale
    type(input_type), pointer :: next
  end type input_type

  !> Larger values mark land or missing data, and say nothing of a field's scale.
  real(go_wp), parameter :: FILL_VALUES = 1.0e15_go_wp

  type(input_type), pointer :: inputs => null()

contains

  !> Make both copies current, and remember what the device holds.
  subroutine ocl_save_input(field)
    type(r2d_field), intent(in) :: field
    type(input_type), pointer :: input
    integer(c_int) :: ignored
    if (state%checks == 0) ignored = c_atexit(c_funloc(check_at_exit))
    call check_reads(.false.)
    allocate(input)
    input%buffer => attached_buffer(field)
    input%stale = input%buffer%newer == ON_DEVICE
    allocate(input%on_host, source=host_values(input%buffer))
    call bring_to_host(input%buffer)
    call bring_to_device(input%buffer)
    call check_reads(holds_poison(input%buffer))
    input%values = device_values(input%buffer)
    input%next => inputs
    inputs => input
  end subroutine ocl_save_input

  !> Put the device back to the start of the invoke.
  subroutine ocl_restore_inputs()
    type(input_type), pointer :: input
    input => inputs
    do while (associated(input))
      call transfer_bytes(input%buffer, address(c_loc(input%values)), input%buffer%host_bytes, .true.)
      call forget_halo(input%buffer%halo)
      input => input%next
    end do
  end subroutine ocl_restore_inputs

  !> End an invoke, and leave each field newer on the device if an ordinary run would.
  subroutine ocl_drop_inputs()
    type(input_type), pointer :: input
    ! Kernels may raise the flag. A poisoned scalar that they were given shows in their results.
    call forget_invalid_flag()
    input => inputs
    do while (associated(input))
      call check_reads(holds_poison(input%buffer))
      input => input%next
    end do
    do while (associated(inputs))
      input => inputs
      inputs => input%next
      if (input%stale .and. input%buffer%newer == NEITHER) then
        call device_wrote(input%buffer)
        call poison(input%buffer, input%on_host)
      end if
      deallocate(input)
    end do
  end subroutine ocl_drop_inputs

  subroutine check_reads(seen)
    logical, intent(in) :: seen
    if (may_have_read_poison(seen)) call fail('host code may have read stale data; running again to find out')
    if (is_last_check()) call fail('verification stopped at the last check')
  end subroutine check_reads

  subroutine check_at_exit() bind(c, name='')
    logical :: ignored
    if (.not. associated(inputs)) ignored = may_have_read_poison(.false.)
  end subroutine check_at_exit

  subroutine note_written(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    type(input_type), pointer :: input
    input => inputs
    do while (associated(input))
      if (associated(input%buffer, buffer)) input%stale = .true.
      input => input%next
    end do
  end subroutine note_written

  !> After a kernel that draws random numbers, which Fortran would draw differently.
  subroutine ocl_trust_device(field)
    type(r2d_field), intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => attached_buffer(field)
    call bring_to_host(buffer)
    call note_written(buffer)
  end subroutine ocl_trust_device

  function device_values(buffer) result(values)
    type(buffer_type), intent(inout) :: buffer
    real(go_wp), allocatable, target :: values(:,:)
    allocate(values(buffer%nx, buffer%ny))
    call transfer_bytes(buffer, address(c_loc(values)), buffer%host_bytes, .false.)
  end function device_values

  !> Compare, then go on from Fortran's values so that errors do not build up.
  !! `worst` is the largest error of this comparison so far, and negative at first.
  subroutine ocl_compare(field, invoke, call_number, kernel, name, worst)
    type(r2d_field), intent(in) :: field
    character(len=*), intent(in) :: invoke, kernel, name
    integer(long), intent(in) :: call_number
    real(c_double), intent(inout) :: worst
    type(buffer_type), pointer :: buffer
    real(go_wp), allocatable :: device(:,:)
    real(go_wp), pointer, contiguous :: fortran(:,:)
    real(c_double), allocatable :: errors(:,:)
    logical, allocatable :: wrong(:,:)
    real(c_double) :: limit
    integer :: at(2)

    buffer => attached_buffer(field)
    fortran => host_values(buffer)
    allocate(device, source=device_values(buffer))
    allocate(errors, source=relative_error(real(fortran, c_double), real(device, c_double), &
                                           real(scale_of(fortran), c_double)))
    call note_non_finite(real(fortran, c_double), invoke // ' ' // kernel // ' ' // name, call_number, .true.)
    limit = tolerance()
    allocate(wrong, source=errors > limit)
    if (limit < 0) wrong = .not. identical(real(fortran, c_double), real(device, c_double))
    if (any(wrong)) then
      at = findloc(wrong, .true.)
    else
      at = maxloc(errors)
    end if
    if (any(wrong) .or. errors(at(1), at(2)) > worst) then
      worst = errors(at(1), at(2))
      call report(any(wrong))
    end if
    if (any(wrong)) call fail('verification stopped at the first difference')
    call note_written(buffer)
    call host_wrote(buffer)
    call bring_to_device(buffer)

  contains

    subroutine report(failed)
      logical, intent(in) :: failed
      real(c_double) :: plotted
      integer :: unit, status
      call add_to_report(failed, invoke // ' ' // kernel // ' ' // name, call_number, at, &
                         real([fortran(at(1), at(2)), device(at(1), at(2))], c_double), worst)
      open(newunit=unit, file=in_folder('points'), access='stream', action='readwrite')
      read(unit, iostat=status) plotted
      if (status /= 0) plotted = -1
      if (failed .or. worst > plotted) write(unit, pos=1) worst, shape(device), real(fortran, c_double), &
        real(device, c_double), invoke // ' ' // name // new_line('a')
      close(unit)
    end subroutine report

  end subroutine ocl_compare

  !> Compare the result of a reduction. `scale` is the sum of its terms' magnitudes, or 0.
  subroutine ocl_compare_value(fortran, device, scale, invoke, call_number, kernel, name, worst)
    real(c_double), intent(in) :: fortran, device, scale
    character(len=*), intent(in) :: invoke, kernel, name
    integer(long), intent(in) :: call_number
    real(c_double), intent(inout) :: worst
    real(c_double) :: error
    logical :: wrong
    call note_non_finite(reshape([fortran], [1, 1]), invoke // ' ' // kernel // ' ' // name, call_number, .false.)
    error = relative_error(fortran, device, max(scale, tiny(scale)))
    wrong = error > tolerance()
    if (tolerance() < 0) wrong = .not. identical(fortran, device)
    if (wrong .or. error > worst) then
      worst = error
      call add_to_report(wrong, invoke // ' ' // kernel // ' ' // name, call_number, [0, 0], [fortran, device], worst)
    end if
    if (wrong) call fail('verification stopped at the first difference')
  end subroutine ocl_compare_value

  !> Compare the device's copy of an array of columns with the one that Fortran has just updated.
  !! The result is [Fortran's value, the device's, the array's largest] where they differ most.
  function ocl_worst_column(name, element_bytes, is_real) result(worst)
    character(len=*), intent(in) :: name
    integer, intent(in) :: element_bytes
    logical, intent(in) :: is_real
    real(c_double) :: worst(3), pair(2), gap, widest
    type(buffer_type), pointer :: buffer
    integer(c_int8_t), allocatable, target :: device(:,:)
    integer(c_int8_t), pointer, contiguous :: fortran(:,:)
    integer :: k
    worst = 0
    widest = -1
    buffer => null()
    do
      buffer => columns_named(buffer, name)
      if (.not. associated(buffer)) return
      if (buffer%newer /= ON_DEVICE) cycle
      buffer%newer = ON_HOST
      allocate(device(element_bytes, buffer%host_bytes / element_bytes))
      call c_f_pointer(pointer_to(buffer%host), fortran, shape(device))
      call transfer_bytes(buffer, address(c_loc(device)), buffer%host_bytes, .false.)
      do k = 1, size(device, 2)
        pair = [number(fortran(:,k)), number(device(:,k))]
        if (is_finite(pair(1))) worst(3) = max(worst(3), abs(pair(1)))
        if (identical(pair(1), pair(2))) cycle
        gap = relative_error(pair(1), pair(2), 1.0_c_double)
        if (gap > widest) worst(1:2) = pair
        widest = max(widest, gap)
      end do
      deallocate(device)
    end do

  contains

    real(c_double) function number(bytes)
      integer(c_int8_t), intent(in) :: bytes(:)
      integer(c_int8_t) :: widened(8)
      widened = merge(-1_c_int8_t, 0_c_int8_t, bytes(size(bytes)) < 0)
      widened(:size(bytes)) = bytes
      number = real(transfer(widened, 0_long), c_double)
      if (is_real .and. size(bytes) == 4) number = transfer(widened, 0.0_c_float)
      if (is_real .and. size(bytes) == 8) number = transfer(widened, 0.0_c_double)
    end function number

  end function ocl_worst_column

  !> A device that agrees with Fortran about NaNs proves little, so the user is told of them.
  subroutine note_non_finite(values, names, call_number, has_points)
    real(c_double), intent(in) :: values(:,:)
    character(len=*), intent(in) :: names
    integer(long), intent(in) :: call_number
    logical, intent(in) :: has_points
    integer :: unit, at(2), points
    points = count(.not. is_finite(values))
    if (points == 0) return
    at = findloc(is_finite(values), .false.)
    open(newunit=unit, file=in_folder('non-finite'), position='append', action='write')
    write(unit, '(a, 4(1x, i0), 1x, es26.17e3)') names, call_number, merge(at, 0, has_points), points, values(at(1), at(2))
    close(unit)
  end subroutine note_non_finite

  subroutine add_to_report(failed, names, call_number, at, values, error)
    logical, intent(in) :: failed
    character(len=*), intent(in) :: names
    integer(long), intent(in) :: call_number
    integer, intent(in) :: at(2)
    real(c_double), intent(in) :: values(2), error
    integer :: unit
    open(newunit=unit, file=in_folder('report'), position='append', action='write')
    write(unit, '(l1, 1x, a, 3(1x, i0), 3(1x, es26.17e3))') failed, names, call_number, at, values, error
    close(unit)
  end subroutine add_to_report

  real(go_wp) function scale_of(values)
    real(go_wp), intent(in) :: values(:,:)
    scale_of = max(tiny(scale_of), maxval(abs(values), &
                   mask=abs(merge(values, FILL_VALUES, is_finite(real(values, c_double)))) < FILL_VALUES))
  end function scale_of

  elemental real(c_double) function relative_error(fortran, device, scale)
    real(c_double), intent(in) :: fortran, device, scale
    if (identical(fortran, device)) then
      relative_error = 0
    else if (is_finite(fortran) .and. is_finite(device)) then
      relative_error = abs(fortran - device) / max(abs(fortran), scale)
    else
      relative_error = huge(relative_error)
    end if
  end function relative_error

  !> The same bits, or both NaN: devices do not agree on a NaN's bits.
  elemental logical function identical(a, b)
    real(c_double), intent(in) :: a, b
    identical = is_nan(a) .and. is_nan(b)
    if (.not. identical) identical = transfer(a, 0_long) == transfer(b, 0_long)
  end function identical

  !> These two test the bits. With an IEEE module in reach, a compiler hides the caller's
  !! exception flags from the invoke, which must see them.
  elemental logical function is_finite(value)
    real(c_double), intent(in) :: value
    is_finite = ibits(transfer(value, 0_long), 52, 11) /= 2047
  end function is_finite

  elemental logical function is_nan(value)
    real(c_double), intent(in) :: value
    is_nan = .not. is_finite(value) .and. ibits(transfer(value, 0_long), 0, 52) /= 0
  end function is_nan

  real(c_double) function tolerance()
    character(len=:), allocatable :: text
    call read_file(in_folder('tolerance'), text)
    if (.not. allocated(text)) call fail('this program was built for `psyclone-opencl verify`, which must start it; ' // &
                                        'on several machines, set TMPDIR to a folder that all can reach')
    read(text(:len(text) - 1), *) tolerance
  end function tolerance

end module psyocl_verify
