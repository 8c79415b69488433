!> Runs a launch: picks the variant of its kernel, orders it after its inputs, and enqueues it.
module psyocl_launches
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_queues
  use psyocl_profile, only: launch_counter, print_trial
  use psyocl_programs, only: source_type, create_kernel, cache_key
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  use psyocl_fields, only: device_wrote
  use psyocl_arguments, only: arguments_type, OCL_WRITE, OCL_NEIGHBOURS, OCL_GUARDED, geometry
  use psyocl_grids, only: update_table
  use psyocl_limits, only: cuts_long_loops, limits_passed
  use psyocl_work, only: piece_for_work, reserve_work
  use psyocl_shapes
  use psyocl_kernels
  implicit none
  private
  public :: ocl_launch, ocl_define, ocl_enqueue, choose_variant, enqueue_window
  public :: variant_type, list_type, make_kernel, set_arguments, note_buffers, count_launch, area

  !> Past this many variants, or point lists, a launch uses its general kernel.
  integer, parameter :: MAX_VARIANTS = 8
  !> Every kernel starts with these: the window's four bounds, the point list and its length.
  integer, parameter :: LEADING = 6
  !> Smaller launches take too little time to tell shapes apart.
  integer(long), parameter :: POINTS_TO_TUNE = 65536 * 2
  !> A list pays where at most one point in this many is active.
  integer, parameter :: SPARSE_RATIO = 8

  type :: variant_type
    integer(long), allocatable :: key(:)
    character(len=:), allocatable :: options
    type(kernel_object) :: object
    type(shape_type) :: built
    type(search_type) :: search
    integer :: calls = 0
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
    type(list_type) :: partials
    integer(long) :: partials_bytes = 0
  end type ocl_launch

contains

  !> `number` selects the kernel's part of the source; `label` names it to the user.
  subroutine ocl_define(launch, source, kernel, number, label, queue, local_size, optimised, specialised, compact, &
                        packed, constants)
    type(ocl_launch), intent(inout) :: launch
    type(source_type), target, intent(inout) :: source
    character(len=*), intent(in) :: kernel, label
    integer, intent(in) :: number, queue, local_size
    logical, intent(in) :: optimised, specialised, compact
    logical, optional, intent(in) :: packed
    integer, optional, intent(in) :: constants(2)
    if (present(packed)) launch%packed = packed
    if (present(constants)) launch%constants = constants
    launch%source => source
    launch%kernel = kernel
    launch%label = label
    launch%options = '-DPSY_ONLY=' // decimal(number)
    if (settings%fast_math) launch%options = launch%options // ' -cl-fast-relaxed-math'
    if (cuts_long_loops()) launch%options = launch%options // ' -DPSY_LOOP_LIMIT'
    launch%queue = queue_slot(queue)
    launch%local_size = local_size
    launch%optimised = optimised
    launch%specialised = specialised .and. source%prebuilt == 0
    launch%compact = compact .and. source%prebuilt == 0
  end subroutine ocl_define

  subroutine ocl_enqueue(launch)
    type(ocl_launch), target, intent(inout) :: launch
    call choose_variant(launch)
    call enqueue_window(launch, launch%window, .true.)
  end subroutine ocl_enqueue

  !> Check every assumption about the present arguments, and find the kernel that makes just those.
  subroutine choose_variant(launch)
    type(ocl_launch), target, intent(inout) :: launch
    integer(long), allocatable :: key(:)
    if (any(launch%window(1::2) > launch%window(2::2))) return
    if (launch%optimised .and. .not. launch%changed) return
    launch%changed = .false.
    ! Room for the general kernel with each set of traits, after the specialised ones.
    if (.not. allocated(launch%variants)) allocate(launch%variants(MAX_VARIANTS + 16), launch%lists(MAX_VARIANTS))
    launch%points = 0
    if (launch%compact) call choose_list(launch)
    key = [traits(launch)]
    if (launch%specialised) then
      launch%variant = variant_with(launch, [key, geometry(launch)], launch%variant_count < MAX_VARIANTS)
      if (launch%variant > 0) return
    end if
    launch%variant = variant_with(launch, key, .true.)
  end subroutine choose_variant

  !> Bits for: distinct buffers, 32-bit offsets, grid arrays stored whole, a point list.
  integer(long) function traits(launch)
    type(ocl_launch), intent(in) :: launch
    traits = merge(1, 0, distinct(launch)) + merge(2, 0, launch%largest_array < huge(1_c_int32_t)) + &
             merge(4, 0, launch%full_grids) + merge(8, 0, launch%points > 0)
  end function traits

  function trait_options(bits) result(options)
    integer(long), intent(in) :: bits
    character(len=:), allocatable :: options
    character(len=*), parameter :: NAMES(0:3) = [character(len=14) :: 'PSY_DISTINCT', 'PSY_SMALL', 'PSY_FULL_GRIDS', 'PSY_LIST']
    integer :: k
    options = ''
    do k = 0, 3
      if (btest(bits, k)) options = options // ' -D' // trim(NAMES(k))
    end do
  end function trait_options

  !> Whether no written buffer is passed twice. Stops if every point reads neighbours of it.
  logical function distinct(launch)
    type(ocl_launch), intent(in) :: launch
    integer :: w, k
    distinct = .true.
    if (launch%optimised) return
    do w = 1, launch%count
      if (iand(launch%list(w)%use, OCL_WRITE) == 0) cycle
      do k = 1, launch%count
        if (k == w .or. .not. associated(launch%list(k)%buffer, launch%list(w)%buffer)) cycle
        distinct = .false.
        if (iand(ior(launch%list(k)%use, launch%list(w)%use), OCL_GUARDED) /= 0) cycle
        if (iand(launch%list(k)%use, OCL_NEIGHBOURS) /= 0) call fail('kernel ' // launch%label // ' is given ' // &
          trim(launch%list(w)%buffer%name) // ' both to write and to read at other points, so its result would ' // &
          'depend on the order of the points; pass two different fields')
      end do
    end do
  end function distinct

  !> The place of the variant with this key, or 0 if there is none and none may be added.
  integer function variant_with(launch, key, may_add) result(place)
    type(ocl_launch), target, intent(inout) :: launch
    integer(long), intent(in) :: key(:)
    logical, intent(in) :: may_add
    type(variant_type), pointer :: variant
    character(len=16) :: digits
    integer :: k

    do place = 1, launch%variant_count
      if (size(launch%variants(place)%key) /= size(key)) cycle
      if (all(launch%variants(place)%key == key)) return
    end do
    place = 0
    if (.not. may_add) return
    launch%variant_count = launch%variant_count + 1
    place = launch%variant_count
    variant => launch%variants(place)
    variant%key = key
    variant%options = launch%options // trait_options(key(1))
    if (size(key) > 1) variant%options = variant%options // ' -DPSY_FIXED'
    do k = 2, size(key)
      write(digits, '(z0)') key(k)
      variant%options = variant%options // ' -DFIX_' // decimal(k - 1) // '=0x' // trim(digits) // 'UL'
    end do
    variant%search%best = default_shape(launch%local_size, launch%source%prebuilt /= 0)
    if (launch%points > 0) then
      variant%search%best = shape_type(width=64)
    else if (settings%tune .and. launch%local_size == 0 .and. launch%source%prebuilt == 0 .and. &
             area(launch%window) >= POINTS_TO_TUNE) then
      call begin_search(variant%search, cache_key(launch%source, variant%options) // '|' // &
                        decimal(launch%window(2)) // 'x' // decimal(launch%window(4)))
    end if
  end function variant_with

  !> Enqueue the chosen variant for part of its window. Only the `main` part is tuned and counted.
  subroutine enqueue_window(launch, window, main)
    type(ocl_launch), target, intent(inout) :: launch
    integer, intent(in) :: window(4)
    logical, intent(in) :: main
    type(variant_type), pointer :: variant
    type(shape_type) :: shape
    real(c_double) :: began, elapsed
    logical :: timed, new

    if (any(window(1::2) > window(2::2))) return
    variant => launch%variants(launch%variant)
    ! The first calls go untimed: they are slow for other reasons, and a short run should not pay.
    if (main) variant%calls = min(variant%calls + 1, 3)
    timed = main .and. variant%search%active .and. variant%calls > 2
    shape = variant%search%best
    if (timed) shape = variant%search%trial
    if (.not. main .and. variant%object%kernel /= 0) shape = variant%built
    new = variant%object%kernel == 0 .or. shape%eager /= variant%built%eager .or. &
          shape%registers /= variant%built%registers .or. &
          (shape%width > 0 .and. shape%rows /= variant%built%rows)
    if (new) call make_kernel(launch, variant%object, variant%options // shape_options(shape))
    variant%built = shape
    if (timed) call finish_queues('the kernels before ' // launch%label)
    began = 0
    if (timed) began = seconds()
    if (launch%points > 0) then
      elapsed = enqueue_list(launch, variant%object, launch%lists(launch%points))
    else
      elapsed = enqueue_rectangle(launch, variant%object, window, shape)
    end if
    call note_buffers(launch)
    ! Drivers compile and allocate on first use, and this is the place to hear of a failure.
    if (new .or. timed .or. settings%debug) call finish_queues(variant%object%subject)
    if (timed) call record_time(variant%search, seconds() - began)
    if (timed .and. state%profile .and. variant%search%samples == 0) call print_trial(launch%label, shape_text(shape), elapsed)
    if (state%profile) call count_launch(launch, window, shape, elapsed, main)
  end subroutine enqueue_window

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
  real(c_double) function enqueue_rectangle(launch, object, window, shape, list) result(elapsed)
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
    elapsed = 0
    do j = window(3), window(4), piece(2)
      do i = window(1), window(2), piece(1)
        extent = min(piece, window(2::2) - [i, j] + 1)
        call set_arguments(launch, object, [i, i + extent(1) - 1, j, j + extent(2) - 1], list)
        elapsed = elapsed + enqueue_range(object, launch%queue, work_items(shape, extent), [max(shape%width, 1), shape%height])
        ! The next piece takes over the work arrays, so it must wait.
        if (works) call note_buffers(launch)
      end do
    end do
  end function enqueue_rectangle

  real(c_double) function enqueue_list(launch, object, list) result(elapsed)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: object
    type(list_type), intent(in) :: list
    elapsed = 0
    if (list%count == 0) return
    call set_arguments(launch, object, launch%window, list)
    elapsed = enqueue_items(object, launch%queue, list%count)
  end function enqueue_list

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
      if (writes) call device_wrote(launch%list(k)%buffer)
    end do
  end subroutine note_buffers

  !> Find the list of active points for these bounds and this mask, building it the first time.
  subroutine choose_list(launch)
    type(ocl_launch), target, intent(inout) :: launch
    integer(long), allocatable :: key(:)
    integer :: k
    allocate(key, source=[launch%mask_serial, geometry(launch)])
    do k = 1, launch%list_count
      if (all(launch%lists(k)%key == key)) exit
    end do
    if (k > MAX_VARIANTS) return
    if (k > launch%list_count) then
      launch%list_count = k
      call build_list(launch, launch%lists(k))
      call move_alloc(key, launch%lists(k)%key)
    end if
    if (associated(launch%lists(k)%buffer)) launch%points = k
  end subroutine choose_list

  !> Run the kernel's mask tests twice: to count the points, and to write them down.
  subroutine build_list(launch, list)
    type(ocl_launch), intent(inout) :: launch
    type(list_type), intent(inout) :: list
    type(kernel_object), save :: finder
    type(shape_type) :: shape
    integer(c_int32_t), target :: found
    integer(c_int32_t), allocatable, target :: zeros(:)
    real(c_double) :: ignored
    integer :: pass

    if (area(launch%window) >= huge(1_c_int32_t)) return
    shape = default_shape(0, .false.)
    call make_kernel(launch, finder, launch%options // ' -DPSY_FIND' // shape_options(shape))
    do pass = 1, 2
      call release_buffer(list%buffer)
      allocate(zeros(2 * list%count + 2), source=0_c_int32_t)
      list%buffer => new_buffer(4 * size(zeros, kind=long), 'the point list of ' // launch%label)
      call transfer_bytes(list%buffer, address(c_loc(zeros)), 4 * size(zeros, kind=long), .true., counted=.false.)
      deallocate(zeros)
      ignored = enqueue_rectangle(launch, finder, launch%window, shape, list)
      call note_command(launch%queue, list%buffer, .true.)
      call finish_queues(finder%subject)
      call transfer_bytes(list%buffer, address(c_loc(found)), 4_long, .false., counted=.false.)
      if (found > area(launch%window) / SPARSE_RATIO) then
        call release_buffer(list%buffer)
        return
      end if
      list%count = found
    end do
  end subroutine build_list

  subroutine count_launch(launch, window, shape, elapsed, main)
    type(ocl_launch), intent(inout) :: launch
    integer, intent(in) :: window(4)
    type(shape_type), intent(in) :: shape
    real(c_double), intent(in) :: elapsed
    logical, intent(in) :: main
    integer(long) :: points
    if (.not. associated(launch%counter)) launch%counter => launch_counter(launch%label)
    points = area(window)
    if (main) launch%counter%count = launch%counter%count + 1
    if (main) launch%counter%shape = shape_text(shape)
    if (launch%points > 0) then
      points = launch%lists(launch%points)%count
      launch%counter%shape = 'list=' // decimal(points)
    end if
    launch%counter%bytes = launch%counter%bytes + points * launch%bytes_per_point
    launch%counter%seconds = launch%counter%seconds + elapsed
  end subroutine count_launch

  pure integer(long) function area(window)
    integer, intent(in) :: window(4)
    area = product(int(window(2::2) - window(1::2) + 1, long))
  end function area

end module psyocl_launches
