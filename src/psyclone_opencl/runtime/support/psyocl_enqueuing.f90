!> A launch, and the steps of enqueuing one build of its kernel: arguments, barriers and pieces.
module psyocl_enqueuing
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: order_after, note_command
  use psyocl_profile, only: launch_counter, close_bill
  use psyocl_programs, only: source_type, create_kernel
  use psyocl_fields, only: device_wrote
  use psyocl_arguments, only: arguments_type, OCL_WRITE
  use psyocl_grids, only: update_table
  use psyocl_limits, only: cuts_long_loops, limits_passed
  use psyocl_work, only: piece_for_work, reserve_work
  use psyocl_parts, only: part_type
  use psyocl_recurrence, only: recurrence_type
  use psyocl_shapes
  use psyocl_kernels
  implicit none
  private
  public :: ocl_launch, variant_type, list_type, make_kernel, enqueue_rectangle, enqueue_list
  public :: set_arguments, note_buffers, count_launch, area

  !> Every kernel starts with these: the window's four bounds, the point list and its length.
  integer, parameter :: LEADING = 6

  type :: variant_type
    integer(long), allocatable :: key(:)
    character(len=:), allocatable :: options
    type(kernel_object) :: object
    type(shape_type) :: built
    type(search_type) :: search
    integer :: calls = 0
    type(recurrence_type) :: recurrence
  end type variant_type

  type :: list_type
    integer(long), allocatable :: key(:)
    !> Not associated where too many points are active.
    type(buffer_type), pointer :: buffer => null()
    integer :: count = 0
  end type list_type

  !> One place in an invoke where a kernel is launched.
  type, extends(arguments_type) :: ocl_launch
    type(source_type), pointer :: source => null()
    character(len=:), allocatable :: kernel, label, options
    integer :: queue = 1, local_size = 0
    !> `optimised`: the invoke has checked that the fields are distinct.
    logical :: optimised = .false., specialised = .false., compact = .false.
    !> Whether its scalars are passed in a buffer, and that buffer.
    logical :: packed = .false.
    type(buffer_type), pointer :: scalars => null()
    !> The number of its constant arrays, and their bytes.
    integer :: constants(2) = 0
    type(variant_type), allocatable :: variants(:)
    type(list_type), allocatable :: lists(:)
    integer :: variant_count = 0, list_count = 0
    !> What the present arguments select. `points` is 0 where the whole window is visited.
    integer :: variant = 0, points = 0
    type(counter_type), pointer :: counter => null()
    !> For a reduction: its partial totals on the device.
    logical :: reduces = .false.
    type(list_type) :: partials
    integer(long) :: partials_bytes = 0
    !> The rest is for a launch that may be put off; see psyocl_deferral.
    type(part_type), allocatable :: parts(:)
    !> Launches are numbered as the program first comes to them. One that `leads` starts a time step.
    integer(long) :: site = 0
    logical :: leads = .false.
    integer :: runs_in_host = 0
    !> The first of its windows that were one point wide or high, and how many there have been.
    integer :: thin_windows(4,8) = 0, thin_count = 0
    !> A reduction's totals until they are taken; and if they were guessed, the inputs that gave them.
    integer(long), allocatable :: totals(:), guessed(:)
    !> The next reduction to guess with it; and how many guesses of this one in a row were not wanted.
    type(ocl_launch), pointer :: follower => null()
    logical :: is_follower = .false.
    integer :: misses = 0
  end type ocl_launch

contains

  subroutine make_kernel(launch, object, options, from_text)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: object
    character(len=*), intent(in) :: options
    logical, optional, intent(in) :: from_text
    character(len=:), allocatable :: subject
    integer :: k, bytes
    object%fixed = index(options, '-DPSY_FIXED') > 0
    bytes = 8 * LEADING + sum(launch%list%bytes, [(is_passed(launch, object, k), k = 1, size(launch%list))])
    subject = 'kernel ' // launch%label // limits_passed(bytes, launch%constants)
    call adopt_kernel(object, create_kernel(launch%source, launch%kernel, options, subject, from_text), &
                      LEADING + 2 + launch%count, subject)
    if (cuts_long_loops()) call watch_loops(object, LEADING + 1)
  end subroutine make_kernel

  !> Whether an argument is one of the kernel's own, and is neither built in nor packed.
  logical function is_passed(launch, object, k)
    type(ocl_launch), intent(in) :: launch
    type(kernel_object), intent(in) :: object
    integer, intent(in) :: k
    is_passed = launch%list(k)%is_buffer .or. .not. (launch%packed .or. (object%fixed .and. launch%list(k)%fixable))
  end function is_passed

  !> With `list`, this is a search for points, which needs no work arrays.
  subroutine enqueue_rectangle(launch, object, window, shape, list)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: object
    integer, intent(in) :: window(4)
    type(shape_type), intent(in) :: shape
    type(list_type), optional, intent(in) :: list
    ! Some GPUs take no more than 65535 groups along j.
    integer, parameter :: BAND = 65535
    integer :: piece(2), extent(2), i, j
    logical :: works

    piece = [window(2) - window(1) + 1, min(window(4) - window(3) + 1, BAND)]
    works = launch%has_work .and. .not. present(list)
    if (works) piece = piece_for_work(launch, shape, piece)
    if (works) call reserve_work(launch, shape, piece, launch%label)
    do j = window(3), window(4), piece(2)
      do i = window(1), window(2), piece(1)
        extent = min(piece, window(2::2) - [i, j] + 1)
        call set_arguments(launch, object, [i, i + extent(1) - 1, j, j + extent(2) - 1], list)
        call enqueue_range(object, launch%queue, work_items(shape, extent), [max(shape%width, 1), shape%height], &
                           is_billed=.not. present(list))
        ! The next piece takes over the work arrays, so it must wait.
        if (works) call note_buffers(launch)
      end do
    end do
  end subroutine enqueue_rectangle

  subroutine enqueue_list(launch, object, list)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: object
    type(list_type), intent(in) :: list
    if (list%count == 0) return
    call set_arguments(launch, object, launch%window, list)
    call enqueue_items(object, launch%queue, list%count)
  end subroutine enqueue_list

  !> Set what has changed, and put up the barriers that the buffers call for.
  subroutine set_arguments(launch, object, window, list)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: object
    integer, intent(in) :: window(4)
    type(list_type), optional, intent(in) :: list
    integer :: k, position
    do k = 1, 4
      call set_argument(object, k, int(window(k), long), 4)
    end do
    if (present(list)) then
      call set_buffer(object, 5, list%buffer)
      call set_argument(object, 6, int(list%count, long), 4)
      call order_after(launch%queue, list%buffer, .false.)
    else
      call set_argument(object, 5, 0_long, storage_size(0_handle) / 8)
      call set_argument(object, 6, 0_long, 4)
    end if
    position = LEADING + merge(1, 0, object%watches_loops)
    if (launch%packed) then
      position = position + 1
      call send_scalars(launch)
      call set_buffer(object, position, launch%scalars)
      call order_after(launch%queue, launch%scalars, .false.)
    end if
    do k = 1, launch%count
      if (.not. is_passed(launch, object, k)) cycle
      position = position + 1
      associate (argument => launch%list(k))
        if (associated(argument%buffer)) then
          ! A field may have been given other memory since it was collected.
          call set_argument(object, position, merge(int(argument%buffer%memory, long), 0_long, argument%bits /= 0), &
                            argument%bytes, argument%buffer%serial)
          if (argument%use /= 0) call order_after(launch%queue, argument%buffer, iand(argument%use, OCL_WRITE) /= 0)
        else
          call set_argument(object, position, argument%bits, argument%bytes)
        end if
      end associate
    end do
  end subroutine set_arguments

  subroutine send_scalars(launch)
    type(ocl_launch), intent(inout) :: launch
    integer(long), target :: bits(size(launch%list))
    bits = merge(0_long, launch%list%bits, launch%list%is_buffer)
    call update_table(launch%scalars, address(c_loc(bits)), 8 * size(bits, kind=long), 'of the scalars of ' // launch%label)
  end subroutine send_scalars

  subroutine note_buffers(launch)
    type(ocl_launch), intent(inout) :: launch
    logical :: writes
    integer :: k
    if (associated(launch%scalars)) call note_command(launch%queue, launch%scalars, .false.)
    do k = 1, launch%count
      if (launch%list(k)%use == 0) cycle
      writes = iand(launch%list(k)%use, OCL_WRITE) /= 0
      call note_command(launch%queue, launch%list(k)%buffer, writes)
      ! One that was put off has said so already, and more may be known of its halos since.
      if (writes .and. .not. launch%is_deferred) call device_wrote(launch%list(k)%buffer)
    end do
  end subroutine note_buffers

  subroutine count_launch(launch, window, shape, main)
    type(ocl_launch), intent(inout) :: launch
    integer, intent(in) :: window(4)
    type(shape_type), intent(in) :: shape
    logical, intent(in) :: main
    integer(long) :: points
    if (.not. associated(launch%counter)) launch%counter => launch_counter(launch%label)
    points = area(window)
    if (main) launch%counter%shape = shape_text(shape)
    if (launch%points > 0) then
      points = launch%lists(launch%points)%count
      launch%counter%shape = 'list=' // decimal(points)
    end if
    call close_bill(launch%counter, launch%label, merge(1, 0, main), points * launch%bytes_per_point)
  end subroutine count_launch

  pure integer(long) function area(window)
    integer, intent(in) :: window(4)
    area = product(max(int(window(2::2), long) - window(1::2) + 1, 0_long))
  end function area

end module psyocl_enqueuing
