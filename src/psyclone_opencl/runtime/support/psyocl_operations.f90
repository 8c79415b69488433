!> Decides whether a host statement can run on the device, and if not, makes its data current.
!!
!! The statement's own code lists its operands, and says where it takes its indices to lie. Then
!! it calls its operation, which asks ocl_accepts. It runs itself if ocl_left_to_host says so.
module psyocl_operations
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type
  use field_mod, only: r2d_field
  use region_mod, only: region_type
  use psyocl_system
  use psyocl_state
  use psyocl_fields, only: WP_BYTES, ocl_initialise_buffer, ocl_is_on_device
  use psyocl_host, only: ocl_host_read, ocl_host_write, ocl_host_release, ocl_copy_field
  use psyocl_host, only: ocl_host_read_pointer, ocl_host_write_pointer
  use psyocl_columns, only: columns_are_followed, columns_are_on_device, ocl_host_read_columns, ocl_host_write_columns
  use psyocl_arguments, only: arguments_type, ocl_set_field, ocl_set_null, ocl_set_count
  use psyocl_targets, only: noted_field
  use psyocl_deferral, only: changes
  implicit none
  private
  public :: ocl_operand, ocl_operands, ocl_box, ocl_layer, ocl_shift
  public :: ocl_begin_operation, ocl_add_field, ocl_add_array, ocl_add_grid, ocl_add_columns, ocl_align, ocl_conform
  public :: ocl_accepts, ocl_prepare_operand, ocl_operands_are_distinct, ocl_set_layers
  public :: ocl_give_up, ocl_repeat_on_host, ocl_was_repeated, ocl_left_to_host, ocl_copy_strips

  type :: ocl_operand
    type(r2d_field), pointer :: field => null()
  end type ocl_operand

  type :: listed_type
    !> The fields of an array of layers; otherwise one field, or none for a grid array or columns.
    type(ocl_operand), allocatable :: layers(:)
    type(grid_type), pointer :: grid => null()
    !> The name of a module's array of columns.
    character(len=:), allocatable :: columns
    !> What to add to the statement's indices to count them from 1 in the field's storage.
    integer :: shift(2) = 0
    logical :: is_listed = .false., writes = .false., neighbours = .false.
  end type listed_type

  !> An operation is small if it covers less than this share of a field. So many in a row are
  !! the inside of a host loop over blocks, which is quicker on the host.
  integer, parameter :: SMALL_SHARE = 64, MOST_SMALL_IN_A_ROW = 32
  integer, parameter :: MOST_COPIES = 8

  type(listed_type), allocatable, target :: ocl_operands(:)
  !> The points, as [i1, i2, j1, j2] in the fields' storage; and a counter for loops over layers.
  integer :: ocl_box(4) = 0, ocl_layer = 0
  !> The number of points along each axis, or -1 until the first ocl_align.
  integer :: counts(2) = -1
  !> Whether every assumption so far holds; and what became of the operation.
  logical :: fits = .false., has_run = .false., is_repeated = .false.
  integer :: small_in_a_row = 0
  !> After the last operation: the commands, and the launches put off, so far; and its first field.
  integer(long) :: work_seen(2) = 0
  integer(handle) :: field_seen = 0
  !> Hold the old values of a field that a statement reads beside the points that it writes.
  type(r2d_field), target, save :: copies(MOST_COPIES)

contains

  subroutine ocl_begin_operation(operands)
    integer, intent(in) :: operands
    if (allocated(ocl_operands)) deallocate(ocl_operands)
    allocate(ocl_operands(operands))
    counts = -1
    fits = .true.
    has_run = .false.
    is_repeated = .false.
  end subroutine ocl_begin_operation

  !> `neighbours`: it is read at points other than those that are written. Layers come in order.
  subroutine ocl_add_field(number, field, writes, neighbours, layer)
    integer, intent(in) :: number
    class(r2d_field), target :: field
    logical, intent(in) :: writes
    logical, optional, intent(in) :: neighbours
    integer, optional, intent(in) :: layer
    type(r2d_field), pointer :: own
    if (.not. allocated(field%data)) return
    own => field
    associate (operand => ocl_operands(number))
      if (.not. operand%is_listed) then
        operand = listed_type([ocl_operand(own)], shift=1 - lbound(field%data), is_listed=.true., writes=writes, &
                              neighbours=present(neighbours))
      else
        operand%layers = [operand%layers, ocl_operand(own)]
      end if
      if (present(layer)) fits = fits .and. layer == size(operand%layers) .and. all(operand%shift == 1 - lbound(field%data))
    end associate
  end subroutine ocl_add_field

  !> An array that may be a field's data, or a rectangle of it. Its indices start at `lower`.
  subroutine ocl_add_array(number, array, lower, writes, neighbours)
    integer, intent(in) :: number, lower(2)
    real(go_wp), target, intent(in) :: array(:,:)
    logical, intent(in) :: writes
    logical, optional, intent(in) :: neighbours
    real(go_wp), pointer :: unowned(:,:)
    type(r2d_field), pointer :: field
    integer(long) :: first, pitch
    logical :: was_noted

    if (size(array) == 0) return
    field => noted_field(address(c_loc(array(1,1))), was_noted)
    if (.not. associated(field)) then
      ! The data of a noted field has been moved to another.
      unowned => array
      if (was_noted .and. writes) call ocl_host_write_pointer(unowned)
      if (was_noted .and. .not. writes) call ocl_host_read_pointer(unowned)
      return
    end if
    call ocl_add_field(number, field, writes, neighbours)
    pitch = size(field%data, 1)
    first = (address(c_loc(array(1,1))) - address(c_loc(field%data))) / WP_BYTES
    ocl_operands(number)%shift = int([mod(first, pitch), first / pitch]) + 1 - lower
    fits = fits .and. mod(first, pitch) + size(array, 1) <= pitch .and. &
           distance(size(array, 1), 1) == size(array, 1) - 1 .and. distance(1, size(array, 2)) == (size(array, 2) - 1) * pitch

  contains

    integer(long) function distance(i, j)
      integer, intent(in) :: i, j
      distance = (address(c_loc(array(i,j))) - address(c_loc(array(1,1)))) / WP_BYTES
    end function distance

  end subroutine ocl_add_array

  subroutine ocl_add_grid(number, grid)
    integer, intent(in) :: number
    class(grid_type), target, intent(in) :: grid
    allocate(ocl_operands(number)%layers(0))
    ocl_operands(number)%grid => grid
    ocl_operands(number)%is_listed = .true.
  end subroutine ocl_add_grid

  subroutine ocl_add_columns(number, name, writes)
    integer, intent(in) :: number
    character(len=*), intent(in) :: name
    logical, intent(in) :: writes
    allocate(ocl_operands(number)%layers(0))
    ocl_operands(number)%columns = name
    ocl_operands(number)%writes = writes
    ocl_operands(number)%is_listed = .true.
  end subroutine ocl_add_columns

  integer function ocl_shift(number, axis)
    integer, intent(in) :: number, axis
    ocl_shift = ocl_operands(number)%shift(axis)
  end function ocl_shift

  !> The indices [i1, i2, j1, j2] of an operand are taken to lie at `offset` from the points.
  !! The first call of an operation makes that so, by choosing the points.
  subroutine ocl_align(number, indices, steps, offset)
    integer, intent(in) :: number, indices(4), steps(2), offset(2)
    integer :: start(2)
    start = indices(1::2) + ocl_operands(number)%shift - offset
    ! Columns are reached by the statement's own indices, so the points may as well start at 1.
    if (allocated(ocl_operands(number)%columns)) start = 1
    if (counts(1) < 0) then
      counts = trips(indices, steps)
      ocl_box(1::2) = start
      ocl_box(2::2) = start + (counts - 1) * steps
    end if
    call ocl_conform(indices, steps)
    fits = fits .and. all(start == ocl_box(1::2))
  end subroutine ocl_align

  !> A section is taken to have as many elements along each axis as there are points.
  subroutine ocl_conform(indices, steps)
    integer, intent(in) :: indices(4), steps(2)
    fits = fits .and. all(trips(indices, steps) == counts)
  end subroutine ocl_conform

  pure function trips(indices, steps)
    integer, intent(in) :: indices(4), steps(2)
    integer :: trips(2)
    trips = max((indices(2::2) - indices(1::2) + steps) / steps, 0)
  end function trips

  !> Whether the operation should run. `limits` is the most layers that each operand may have.
  !! With `reads_first`, the statement reads all its operands before it writes any.
  logical function ocl_accepts(limits, reads_first)
    integer, intent(in) :: limits(:)
    logical, intent(in) :: reads_first
    ocl_accepts = .false.
    if (.not. (fits .and. all(ocl_operands%is_listed) .and. all(counts > 0) .and. started())) return
    if (.not. are_alike(limits)) return
    if (.not. any_on_device() .or. needs_columns_on_host()) return
    if (is_one_of_many()) return
    if (.not. separated(reads_first)) return
    ocl_accepts = .true.
    has_run = .true.
  end function ocl_accepts

  !> In place of an operation: copies within operands, in order. Each has nine numbers, which are
  !! the operand's, and then the indices [i1, i2, j1, j2] of its source and of its target.
  subroutine ocl_copy_strips(numbers)
    integer, intent(in) :: numbers(:)
    integer :: copies(9, size(numbers) / 9), k
    copies = reshape(numbers, shape(copies))
    counts = trips(copies(6:, 1), [1, 1])
    ! The host is given no data for a statement that has no points, so none or all must be empty.
    fits = fits .and. all([(all(counts > 0) .eqv. all(trips(copies(6:, k), [1, 1]) > 0), k = 1, size(copies, 2))])
    if (.not. (fits .and. all(counts > 0) .and. all(ocl_operands%is_listed) .and. started())) return
    do k = 1, size(copies, 2)
      associate (operand => ocl_operands(copies(1,k)), from => copies(2:5, k), to => copies(6:, k))
        from = from + operand%shift([1, 1, 2, 2])
        to = to + operand%shift([1, 1, 2, 2])
        if (any(lbound(operand%layers(1)%field%data) /= 1) .or. all(from(1::2) <= to(2::2) .and. to(1::2) <= from(2::2))) return
      end associate
    end do
    if (.not. (any_on_device() .and. ocl_operands_are_distinct())) return
    if (is_one_of_many()) return
    do k = 1, size(copies, 2)
      call ocl_copy_field(ocl_operands(copies(1,k))%layers(1)%field, region(copies(2:5, k)), region(copies(6:, k)))
    end do
    has_run = .true.
  end subroutine ocl_copy_strips

  type(region_type) function region(box)
    integer, intent(in) :: box(4)
    region = region_type(nx=box(2) - box(1) + 1, ny=box(4) - box(3) + 1, xstart=box(1), xstop=box(2), ystart=box(3), ystop=box(4))
  end function region

  !> Whether all the fields have one shape, which holds the points, and the grid is the first's.
  logical function are_alike(limits)
    integer, intent(in) :: limits(:)
    type(r2d_field), pointer :: first
    integer :: n, k
    first => first_field()
    are_alike = .true.
    if (.not. associated(first)) return
    are_alike = all(ocl_box(1::2) >= 1 .and. ocl_box(2::2) <= shape(first%data))
    do n = 1, size(ocl_operands)
      associate (operand => ocl_operands(n))
        if (size(operand%layers) > limits(n)) are_alike = .false.
        if (associated(operand%grid)) then
          if (.not. associated(first%grid, operand%grid)) are_alike = .false.
          if (any(shape(first%data) /= [operand%grid%nx, operand%grid%ny])) are_alike = .false.
        end if
        do k = 1, size(operand%layers)
          if (any(shape(operand%layers(k)%field%data) /= shape(first%data))) are_alike = .false.
        end do
      end associate
    end do
  end function are_alike

  function first_field() result(field)
    type(r2d_field), pointer :: field
    integer :: n
    field => null()
    do n = size(ocl_operands), 1, -1
      if (size(ocl_operands(n)%layers) > 0) field => ocl_operands(n)%layers(1)%field
    end do
  end function first_field

  !> Data that only the host holds is best left there.
  logical function any_on_device()
    integer :: n, k
    any_on_device = .false.
    do n = 1, size(ocl_operands)
      if (allocated(ocl_operands(n)%columns)) then
        if (columns_are_on_device(ocl_operands(n)%columns)) any_on_device = .true.
      end if
      do k = 1, size(ocl_operands(n)%layers)
        if (ocl_is_on_device(ocl_operands(n)%layers(k)%field)) any_on_device = .true.
      end do
    end do
  end function any_on_device

  !> Columns that are not followed would only go there and back. And a reduction must not send
  !! any, since the rest of its statement may have announced already that it changes them.
  logical function needs_columns_on_host()
    integer :: n
    needs_columns_on_host = .true.
    do n = 1, size(ocl_operands)
      if (.not. allocated(ocl_operands(n)%columns)) cycle
      if (.not. columns_are_followed(ocl_operands(n)%columns)) return
      if (.not. (columns_are_on_device(ocl_operands(n)%columns) .or. any(ocl_operands%writes))) return
    end do
    needs_columns_on_host = .false.
  end function needs_columns_on_host

  logical function is_one_of_many()
    type(r2d_field), pointer :: first
    integer :: most
    first => first_field()
    is_one_of_many = .false.
    if (.not. associated(first)) return
    if (any(work_seen /= [state%commands, changes])) small_in_a_row = 0
    ! Rows or columns are a reason to fetch a field only if they are a good part of that one field.
    if (any(counts == 1) .and. address(c_loc(first%data)) /= field_seen) small_in_a_row = 0
    field_seen = address(c_loc(first%data))
    most = MOST_SMALL_IN_A_ROW
    if (any(counts == 1)) most = max(most, minval(shape(first%data)) / 4)
    small_in_a_row = min(small_in_a_row, most) + 1
    if (SMALL_SHARE * product(int(counts, long)) >= size(first%data, kind=long)) small_in_a_row = 0
    is_one_of_many = small_in_a_row > most
  end function is_one_of_many

  !> Whether no point can see what another writes. Where all reads come first, a copy is read.
  logical function separated(reads_first)
    logical, intent(in) :: reads_first
    integer :: n, used
    separated = .false.
    used = 0
    do n = 1, size(ocl_operands)
      if (.not. ocl_operands(n)%neighbours) cycle
      if (.not. is_written_elsewhere(n)) cycle
      if (.not. reads_first .or. size(ocl_operands(n)%layers) > 1 .or. used == MOST_COPIES) return
      used = used + 1
      call read_a_copy(ocl_operands(n)%layers(1), copies(used))
    end do
    separated = .true.
  end function separated

  subroutine read_a_copy(operand, copy)
    type(ocl_operand), intent(inout) :: operand
    type(r2d_field), target, intent(inout) :: copy
    if (allocated(copy%data)) then
      if (any(shape(copy%data) /= shape(operand%field%data))) then
        call ocl_host_release(copy)
        deallocate(copy%data)
      end if
    end if
    if (.not. allocated(copy%data)) then
      allocate(copy%data(size(operand%field%data, 1), size(operand%field%data, 2)))
      copy%data_on_device = .false.
    end if
    copy%grid => operand%field%grid
    call ocl_copy_field(operand%field, copy)
    operand%field => copy
  end subroutine read_a_copy

  !> Whether a field of one operand is also one that is written, other than as that very layer.
  logical function is_written_elsewhere(number)
    integer, intent(in) :: number
    integer :: n, k, own
    is_written_elsewhere = .true.
    do own = 1, size(ocl_operands(number)%layers)
      do n = 1, size(ocl_operands)
        if (.not. ocl_operands(n)%writes) cycle
        do k = 1, size(ocl_operands(n)%layers)
          if (n == number .and. k == own) cycle
          if (associated(ocl_operands(n)%layers(k)%field, ocl_operands(number)%layers(own)%field)) return
        end do
      end do
    end do
    is_written_elsewhere = .false.
  end function is_written_elsewhere

  !> What the optimised launches assume.
  logical function ocl_operands_are_distinct()
    integer :: n
    ocl_operands_are_distinct = .not. any([(is_written_elsewhere(n), n = 1, size(ocl_operands))])
  end function ocl_operands_are_distinct

  subroutine ocl_prepare_operand(number, name)
    integer, intent(in) :: number
    character(len=*), intent(in) :: name
    integer :: k
    do k = 1, size(ocl_operands(number)%layers)
      call ocl_initialise_buffer(ocl_operands(number)%layers(k)%field, name)
    end do
  end subroutine ocl_prepare_operand

  !> The arguments for an array of fields: `most` buffers, and the number of them that are used.
  subroutine ocl_set_layers(args, layers, most, use)
    class(arguments_type), intent(inout) :: args
    type(ocl_operand), intent(in) :: layers(:)
    integer, intent(in) :: most, use
    integer :: k
    do k = 1, most
      if (k <= size(layers)) call ocl_set_field(args, layers(k)%field, use)
      if (k > size(layers)) call ocl_set_null(args)
    end do
    call ocl_set_count(args, size(layers))
  end subroutine ocl_set_layers

  !> A reduction has met values for which only the host's own code gives the compiler's result.
  subroutine ocl_give_up()
    has_run = .false.
  end subroutine ocl_give_up

  !> For `verify`: the host is to run the statement as well, on the data as it was before.
  subroutine ocl_repeat_on_host()
    is_repeated = has_run
  end subroutine ocl_repeat_on_host

  logical function ocl_was_repeated()
    ocl_was_repeated = is_repeated
  end function ocl_was_repeated

  !> Whether the statement must run itself. If so, the host's copies are now ready for it.
  logical function ocl_left_to_host()
    integer :: n, k
    ocl_left_to_host = is_repeated .or. .not. has_run
    if (.not. (has_run .or. (fits .and. any(counts == 0)))) then
      do n = 1, size(ocl_operands)
        if (.not. ocl_operands(n)%is_listed) cycle
        if (allocated(ocl_operands(n)%columns)) then
          if (ocl_operands(n)%writes) call ocl_host_write_columns(ocl_operands(n)%columns)
          if (.not. ocl_operands(n)%writes) call ocl_host_read_columns(ocl_operands(n)%columns)
        end if
        do k = 1, size(ocl_operands(n)%layers)
          if (ocl_operands(n)%writes) call ocl_host_write(ocl_operands(n)%layers(k)%field)
          if (.not. ocl_operands(n)%writes) call ocl_host_read(ocl_operands(n)%layers(k)%field)
        end do
      end do
    end if
    if (started()) work_seen = [state%commands, changes]
  end function ocl_left_to_host

end module psyocl_operations
