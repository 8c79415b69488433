!> Runs a launch: picks the variant of its kernel, its shape, and its list of points.
module psyocl_launches
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_queues, only: queue_slot, note_command, finish_queues
  use psyocl_profile, only: print_trial
  use psyocl_programs, only: source_type, cache_key
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  use psyocl_arguments, only: OCL_WRITE, OCL_NEIGHBOURS, OCL_GUARDED, ocl_geometry
  use psyocl_limits, only: cuts_long_loops
  use psyocl_recurrence, only: is_frequent
  use psyocl_shapes
  use psyocl_kernels, only: kernel_object
  use psyocl_enqueuing
  implicit none
  private
  public :: ocl_launch, ocl_define, ocl_enqueue, choose_variant, enqueue_window, run_type, begin_run, end_run
  public :: variant_type, list_type, make_kernel, set_arguments, note_buffers, count_launch, area, POINTS_TO_TUNE

  !> Past this many variants, or point lists, a launch uses its general kernel.
  integer, parameter :: MAX_VARIANTS = 8
  !> Smaller launches take too little time to tell shapes apart.
  integer(long), parameter :: POINTS_TO_TUNE = 65536 * 2
  !> A list pays where at most one point in this many is active.
  integer, parameter :: SPARSE_RATIO = 8

  !> One enqueuing of a launch, from begin_run to end_run.
  type :: run_type
    logical :: is_main = .true., is_first = .false., is_timed = .false.
    real(c_double) :: began = 0
  end type run_type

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
    if (cuts_long_loops()) launch%options = launch%options // ' -DPSY_LLVMPIPE'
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
      launch%variant = variant_with(launch, [key, ocl_geometry(launch)], launch%variant_count < MAX_VARIANTS)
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
    variant%search%is_sweep = launch%kernel == 'sweep'
    variant%search%best = default_shape(launch%local_size, launch%source%prebuilt /= 0, variant%search%is_sweep)
    if (launch%reduces) variant%search%best = reducing_shape(launch%local_size, launch%source%prebuilt /= 0)
    variant%search%has_groups = .not. launch%reduces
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
    type(run_type) :: run
    if (any(window(1::2) > window(2::2))) return
    run = begin_run(launch, main)
    associate (variant => launch%variants(launch%variant))
      if (launch%points > 0) then
        call enqueue_list(launch, variant%object, launch%lists(launch%points))
      else
        call enqueue_rectangle(launch, variant%object, window, variant%built)
      end if
    end associate
    call end_run(launch, run, window)
  end subroutine enqueue_window

  !> Give the chosen variant the shape that it is to run in this time, as `built`.
  type(run_type) function begin_run(launch, main) result(run)
    type(ocl_launch), target, intent(inout) :: launch
    logical, intent(in) :: main
    type(variant_type), pointer :: variant
    type(shape_type) :: shape
    real(c_double) :: began
    variant => launch%variants(launch%variant)
    run%is_main = main
    ! The first calls go untimed: they are slow for other reasons, and a short run should not pay.
    if (main) variant%calls = min(variant%calls + 1, 3)
    run%is_timed = main .and. variant%search%active
    if (run%is_timed) run%is_timed = is_frequent(variant%recurrence)
    run%is_timed = run%is_timed .and. variant%calls > 2
    shape = variant%search%best
    if (variant%object%kernel /= 0 .and. (variant%search%active .or. .not. main)) shape = variant%built
    if (run%is_timed) shape = variant%search%trial
    run%is_first = variant%object%kernel == 0 .or. .not. same_code(shape, variant%built)
    if (run%is_first) then
      began = seconds()
      call make_kernel(launch, variant%object, variant%options // shape_options(shape))
      variant%search%slowest_build = max(variant%search%slowest_build, seconds() - began)
    end if
    variant%built = shape
    if (run%is_timed) call finish_queues('the kernels before ' // launch%label)
    if (run%is_timed) run%began = seconds()
  end function begin_run

  subroutine end_run(launch, run, window)
    type(ocl_launch), target, intent(inout) :: launch
    type(run_type), intent(in) :: run
    integer, intent(in) :: window(4)
    type(variant_type), pointer :: variant
    real(c_double) :: elapsed
    variant => launch%variants(launch%variant)
    call note_buffers(launch)
    ! Drivers compile and allocate on first use, and this is the place to hear of a failure.
    if (run%is_first .or. run%is_timed .or. settings%debug) call finish_queues(variant%object%subject)
    if (run%is_timed) then
      elapsed = seconds() - run%began
      call record_time(variant%search, elapsed)
      if (state%profile .and. variant%search%samples == 0) call print_trial(launch%label, shape_text(variant%built), elapsed)
    end if
    if (state%profile) call count_launch(launch, window, variant%built, run%is_main)
  end subroutine end_run

  !> Find the list of active points for these bounds and this mask, building it the first time.
  subroutine choose_list(launch)
    type(ocl_launch), target, intent(inout) :: launch
    integer(long), allocatable :: key(:)
    integer :: k
    allocate(key, source=[launch%mask_serial, ocl_geometry(launch)])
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
    integer :: pass

    if (area(launch%window) >= huge(1_c_int32_t)) return
    shape = default_shape(0, .false., .false.)
    call make_kernel(launch, finder, launch%options // ' -DPSY_FIND' // shape_options(shape))
    do pass = 1, 2
      call release_buffer(list%buffer)
      allocate(zeros(2 * list%count + 2), source=0_c_int32_t)
      list%buffer => new_buffer(4 * size(zeros, kind=long), 'the point list of ' // launch%label)
      call transfer_bytes(list%buffer, address(c_loc(zeros)), 4 * size(zeros, kind=long), .true., counted=.false.)
      deallocate(zeros)
      call enqueue_rectangle(launch, finder, launch%window, shape, list)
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

end module psyocl_launches
