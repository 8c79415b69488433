!> Collects the arguments of a launch. The *_set_args routines call these in the kernel's order.
module psyocl_arguments
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: release_buffer
  use psyocl_fields, only: WP_BYTES, attached_buffer, bring_to_device, prepare_write
  use psyocl_grids, only: grid_buffer, update_table
  use psyocl_formulas, only: ocl_step, table_of
  use psyocl_columns, only: columns_to_read, columns_to_write
  use psyocl_limits, only: ocl_check_rounding
  implicit none
  private
  public :: argument_type, arguments_type, OCL_READ, OCL_WRITE, OCL_NEIGHBOURS, OCL_GUARDED
  public :: ocl_begin_args, ocl_set_field, ocl_set_extents, ocl_set_grid, ocl_set_mask, ocl_set_box, ocl_step
  public :: ocl_set_scalar, ocl_set_constant, ocl_set_table, ocl_no_table, ocl_set_null, ocl_set_count
  public :: ocl_set_columns, ocl_set_work, ocl_check_reads, ocl_check_rounding, ocl_add_buffer, ocl_geometry, ocl_check_elements

  !> How a kernel uses a field; add them. OCL_NEIGHBOURS: it reads other points.
  !! OCL_GUARDED: it writes, or reads them, only under a condition that psyocl_order looks into.
  integer, parameter :: OCL_READ = 1, OCL_WRITE = 2, OCL_NEIGHBOURS = 4, OCL_GUARDED = 8

  type :: argument_type
    integer(long) :: bits = 0, serial = 0
    integer :: bytes = 0, use = 0
    !> Its buffer's `number`, and that buffer's `host_uses` when they were last looked at.
    integer(long) :: number = 0
    integer :: host_uses = 0
    !> For a work array: the bytes that each work-item needs.
    integer(long) :: work_bytes = 0
    logical :: is_buffer = .false.
    !> Geometry, which a specialised kernel may have built in.
    logical :: fixable = .false.
    !> A scalar that has not kept its first value.
    logical :: varies = .false.
    type(buffer_type), pointer :: buffer => null(), table => null()
  end type argument_type

  type :: arguments_type
    type(argument_type), allocatable :: list(:)
    integer :: count = 0, fixables = 0
    !> The points to visit, and those that exist in every written field, as [i1, i2, j1, j2].
    integer :: window(4) = 0, limits(4) = 0
    integer(long) :: largest_array = 0, bytes_per_point = 0, mask_serial = 0
    logical :: full_grids = .true., has_work = .false.
    !> The launch may be put off, so its fields are made ready only when it runs.
    logical :: is_deferred = .false.
    !> Whether the geometry or a mask has changed since this was last cleared.
    logical :: changed = .true.
  end type arguments_type

contains

  subroutine ocl_begin_args(args, total)
    class(arguments_type), intent(inout) :: args
    integer, intent(in) :: total
    if (.not. allocated(args%list)) allocate(args%list(total))
    args%count = 0
    args%fixables = 0
    args%window = [huge(1), 0, huge(1), 0]
    args%limits = [1, huge(1) - 1, 1, huge(1) - 1]
    args%largest_array = 0
    args%bytes_per_point = 0
    args%mask_serial = 0
    args%full_grids = .true.
  end subroutine ocl_begin_args

  !> One argument: the field's buffer.
  subroutine ocl_set_field(args, field, use)
    class(arguments_type), intent(inout) :: args
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: use
    type(buffer_type), pointer :: buffer
    if (args%is_deferred) buffer => attached_buffer(field, as_it_is=.true.)
    if (.not. args%is_deferred) buffer => attached_buffer(field)
    call bring_to_device(buffer)
    if (iand(use, OCL_WRITE) /= 0 .and. .not. args%is_deferred) call prepare_write(buffer)
    call ocl_add_buffer(args, buffer, use)
    args%bytes_per_point = args%bytes_per_point + WP_BYTES * count([btest(use, 0), btest(use, 1)])
    if (iand(use, OCL_WRITE) /= 0) args%limits(2::2) = min(args%limits(2::2), [buffer%nx, buffer%ny])
  end subroutine ocl_set_field

  !> Two arguments: the field's row pitch and number of rows.
  subroutine ocl_set_extents(args, field)
    class(arguments_type), intent(inout) :: args
    type(r2d_field), intent(in) :: field
    call add_geometry(args, shape(field%data))
  end subroutine ocl_set_extents

  !> Four arguments: a real grid array's buffer, its two strides, and its value if it has only one.
  !! With `formula`, they are those of a table of that function of the array.
  subroutine ocl_set_grid(args, values, device, name, formula)
    class(arguments_type), intent(inout) :: args
    real(go_wp), allocatable, target, intent(in) :: values(:,:)
    type(c_ptr), intent(inout) :: device
    character(len=*), intent(in) :: name
    type(ocl_step), optional, intent(in) :: formula(:)
    type(buffer_type), pointer :: buffer
    if (.not. allocated(values)) call fail('grid array ' // name // ' is used before grid_init')
    buffer => grid_buffer(address(c_loc(values)), size(values, 1), size(values, 2), WP_BYTES, device, name, .false.)
    if (present(formula)) buffer => table_of(buffer, values, formula, name)
    call add_grid(args, buffer, WP_BYTES)
  end subroutine ocl_set_grid

  !> As ocl_set_grid, for an integer array.
  subroutine ocl_set_mask(args, values, device, name)
    class(arguments_type), intent(inout) :: args
    integer, allocatable, target, intent(in) :: values(:,:)
    type(c_ptr), intent(inout) :: device
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer
    if (.not. allocated(values)) call fail('grid array ' // name // ' is used before grid_init')
    buffer => grid_buffer(address(c_loc(values)), size(values, 1), size(values, 2), storage_size(values, long) / 8, &
                          device, name, .true.)
    if (args%list(args%count + 1)%serial /= buffer%serial) args%changed = .true.
    args%list(args%count + 1)%serial = buffer%serial
    call add_grid(args, buffer, 4_long)
    args%mask_serial = mod(args%mask_serial * 1000003 + buffer%serial, 2147483647_long)
  end subroutine ocl_set_mask

  subroutine add_grid(args, buffer, element)
    class(arguments_type), intent(inout) :: args
    type(buffer_type), pointer, intent(in) :: buffer
    integer(long), intent(in) :: element
    logical :: varies
    call ocl_add_buffer(args, buffer, OCL_READ)
    if (buffer%stride_i == 0 .and. buffer%stride_j == 0) then
      ! It is never read, and every buffer adds to the time of a launch.
      args%list(args%count)%bits = 0
      args%list(args%count)%use = 0
    end if
    call add_geometry(args, [buffer%stride_i, buffer%stride_j])
    call add(args, buffer%first, int(element), .true.)
    varies = buffer%stride_i > 0 .and. buffer%stride_j > 0
    if (varies) args%bytes_per_point = args%bytes_per_point + merge(element, 1_long, buffer%first == 0)
    args%full_grids = args%full_grids .and. varies .and. buffer%first == 0
  end subroutine add_grid

  !> Four arguments: loop bounds. Set the fields first: bounds outside a written array are cut
  !! back, since `whole` of a GO_ALL_POINTS field lies outside its data.
  subroutine ocl_set_box(args, wanted)
    class(arguments_type), intent(inout) :: args
    integer, intent(in) :: wanted(4)
    integer :: box(4)
    box(1::2) = max(wanted(1::2), args%limits(1::2))
    box(2::2) = min(wanted(2::2), args%limits(2::2))
    if (any(box(1::2) > box(2::2))) then
      box = [1, 0, 1, 0]
    else
      args%window(1::2) = min(args%window(1::2), box(1::2))
      args%window(2::2) = max(args%window(2::2), box(2::2))
    end if
    call add_geometry(args, box)
  end subroutine ocl_set_box

  !> One argument, of the kind that the kernel declares.
  subroutine ocl_set_scalar(args, value)
    class(arguments_type), intent(inout) :: args
    class(*), intent(in) :: value
    select type (value)
    type is (integer(c_int8_t))
      call add(args, int(value, long), 1, .false.)
    type is (integer(c_int16_t))
      call add(args, int(value, long), 2, .false.)
    type is (integer(c_int32_t))
      call add(args, int(value, long), 4, .false.)
    type is (integer(c_int64_t))
      call add(args, value, 8, .false.)
    type is (real(c_float))
      call add(args, int(transfer(value, 0_c_int32_t), long), 4, .false.)
    type is (real(c_double))
      call add(args, transfer(value, 0_long), 8, .false.)
    end select
  end subroutine ocl_set_scalar

  !> Three arguments: a scalar; whether it has kept its first value; and that value, to build in.
  subroutine ocl_set_constant(args, value)
    class(arguments_type), intent(inout) :: args
    class(*), intent(in) :: value
    type(argument_type) :: before, now
    before = args%list(args%count + 1)
    call ocl_set_scalar(args, value)
    now = args%list(args%count)
    ! A CPU gains too little by it to pay for a second build.
    now%varies = before%varies .or. (before%bytes > 0 .and. before%bits /= now%bits) .or. state%is_cpu
    args%list(args%count)%varies = now%varies
    call add_geometry(args, [merge(0, 1, now%varies)])
    call add(args, merge(0_long, now%bits, now%varies), now%bytes, .true.)
  end subroutine ocl_set_constant

  !> One argument: a buffer with the present contents of a module's array.
  subroutine ocl_set_table(args, values, bytes, name, point_bytes)
    class(arguments_type), intent(inout) :: args
    type(*), target, intent(in) :: values(*)
    integer(long), intent(in) :: bytes
    character(len=*), intent(in) :: name
    integer, optional, intent(in) :: point_bytes
    type(buffer_type), pointer :: table
    table => columns_to_read(name, address(c_loc(values)), bytes)
    if (associated(table)) then
      ! An earlier launch may have needed a copy of its own.
      call release_buffer(args%list(args%count + 1)%table)
      call add_columns(args, table, OCL_READ, point_bytes)
      return
    end if
    table => args%list(args%count + 1)%table
    call update_table(table, address(c_loc(values)), bytes, name)
    args%list(args%count + 1)%table => table
    call ocl_add_buffer(args, table, OCL_READ)
  end subroutine ocl_set_table

  !> One argument: the buffer of a module's array in which the kernel writes its own column.
  subroutine ocl_set_columns(args, values, bytes, name, point_bytes)
    class(arguments_type), intent(inout) :: args
    type(*), target, intent(in) :: values(*)
    integer(long), intent(in) :: bytes
    character(len=*), intent(in) :: name
    integer, optional, intent(in) :: point_bytes
    call add_columns(args, columns_to_write(name, address(c_loc(values)), bytes), OCL_READ + OCL_WRITE, point_bytes)
  end subroutine ocl_set_columns

  !> For the profile, a point is taken to use `point_bytes` of its column, or else all of it.
  subroutine add_columns(args, buffer, use, point_bytes)
    class(arguments_type), intent(inout) :: args
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: use
    integer, optional, intent(in) :: point_bytes
    integer(long) :: bytes
    call ocl_add_buffer(args, buffer, use)
    bytes = buffer%host_bytes / max(args%largest_array, int(args%window(2), long) * args%window(4), 1_long)
    if (present(point_bytes)) bytes = point_bytes
    args%bytes_per_point = args%bytes_per_point + popcnt(use) * bytes
  end subroutine add_columns

  !> Stop unless a kernel's 32-bit subscripts can reach all of a module's array.
  subroutine ocl_check_elements(elements, name)
    integer(long), intent(in) :: elements
    character(len=*), intent(in) :: name
    if (elements > huge(1_c_int32_t)) call fail('array ' // name // ' has ' // decimal(elements) // ' elements, and a ' // &
      'kernel can reach 2147483647; split it into several arrays, or run on more ranks')
  end subroutine ocl_check_elements

  !> One argument: a stand-in for an array that is not allocated.
  subroutine ocl_no_table(args, name)
    class(arguments_type), intent(inout) :: args
    character(len=*), intent(in) :: name
    call ocl_set_table(args, [0_long], 8_long, name)
  end subroutine ocl_no_table

  !> One argument: a buffer that the kernel does not use.
  subroutine ocl_set_null(args)
    class(arguments_type), intent(inout) :: args
    call add(args, 0_long, storage_size(0_handle) / 8, .false.)
    args%list(args%count)%is_buffer = .true.
    args%list(args%count)%buffer => null()
    args%list(args%count)%use = 0
  end subroutine ocl_set_null

  !> One argument: a number that a specialised kernel may have built in.
  subroutine ocl_set_count(args, number)
    class(arguments_type), intent(inout) :: args
    integer, intent(in) :: number
    call add_geometry(args, [number])
  end subroutine ocl_set_count

  !> Two arguments: a work array, which is given its memory when it is enqueued, and its length.
  subroutine ocl_set_work(args, length, element_bytes)
    class(arguments_type), intent(inout) :: args
    integer(long), intent(in) :: length
    integer, intent(in) :: element_bytes
    if (length > huge(1_c_int32_t)) call fail('a kernel needs a work array of ' // decimal(length) // &
                                              ' elements for each point; check the variables that size it')
    call ocl_set_null(args)
    args%list(args%count)%work_bytes = max(length, 1_long) * element_bytes
    args%has_work = .true.
    call ocl_set_count(args, int(max(length, 1_long)))
  end subroutine ocl_set_work

  !> Stop unless the argument `array` has the points that are `reach` = [west, east, south, north]
  !! from those of the box that starts at argument `box`. `reader` is the start of the message.
  subroutine ocl_check_reads(args, array, box, reach, reader)
    class(arguments_type), intent(in) :: args
    integer, intent(in) :: array, box, reach(4)
    character(len=*), intent(in) :: reader
    integer(long) :: bounds(4), extents(2)
    integer :: axis
    bounds = args%list(box:box + 3)%bits
    if (bounds(1) > bounds(2)) return
    bounds = bounds + reach
    extents = [args%list(array)%buffer%nx, args%list(array)%buffer%ny]
    do axis = 1, 2
      associate (first => bounds(2 * axis - 1), last => bounds(2 * axis))
        if (first < 1 .or. last > extents(axis)) call fail(reader // ' at index ' // &
          decimal(merge(first, last, first < 1)) // ' of dimension ' // decimal(axis) // ', outside its bounds 1 to ' // &
          decimal(extents(axis)) // '; give the grid a wider halo, or keep the kernel away from the edge')
      end associate
    end do
  end subroutine ocl_check_reads

  !> The values that a specialised kernel may have built in.
  function ocl_geometry(args)
    class(arguments_type), intent(in) :: args
    integer(long) :: ocl_geometry(args%fixables)
    integer :: k, done
    done = 0
    do k = 1, args%count
      if (.not. args%list(k)%fixable) cycle
      done = done + 1
      ocl_geometry(done) = args%list(k)%bits
    end do
  end function ocl_geometry

  subroutine ocl_add_buffer(args, buffer, use)
    class(arguments_type), intent(inout) :: args
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: use
    call add(args, int(buffer%memory, long), storage_size(buffer%memory) / 8, .false.)
    args%list(args%count)%is_buffer = .true.
    args%list(args%count)%buffer => buffer
    args%list(args%count)%number = buffer%number
    args%list(args%count)%use = use
    args%largest_array = max(args%largest_array, int(buffer%nx, long) * (buffer%ny + 2))
  end subroutine ocl_add_buffer

  subroutine add_geometry(args, values)
    class(arguments_type), intent(inout) :: args
    integer, intent(in) :: values(:)
    integer :: k
    do k = 1, size(values)
      call add(args, int(values(k), long), 4, .true.)
    end do
  end subroutine add_geometry

  !> The value is the low `bytes` of `bits`, which come first on a little-endian host.
  subroutine add(args, bits, bytes, fixable)
    class(arguments_type), intent(inout) :: args
    integer(long), intent(in) :: bits
    integer, intent(in) :: bytes
    logical, intent(in) :: fixable
    args%count = args%count + 1
    if (fixable .and. args%list(args%count)%bits /= bits) args%changed = .true.
    args%list(args%count)%bits = bits
    args%list(args%count)%bytes = bytes
    args%list(args%count)%fixable = fixable
    if (fixable) args%fixables = args%fixables + 1
  end subroutine add

end module psyocl_arguments
