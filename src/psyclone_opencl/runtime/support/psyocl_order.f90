!> For a launch that reads neighbours of a field which it writes: finds out whether the order of
!! the points matters, and if it does, keeps Fortran's. The kernels' side is probe.cl.
module psyocl_order
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_messages, only: say
  use psyocl_queues, only: note_command, finish_queues
  use psyocl_limits, only: cuts_long_loops
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  use psyocl_scratch
  use psyocl_arguments, only: OCL_WRITE, ocl_geometry
  use psyocl_shapes, only: shape_type
  use psyocl_kernels, only: kernel_object, enqueue_range, enqueue_items
  use psyocl_launches
  use psyocl_wavefronts
  implicit none
  private
  public :: ocl_order, ocl_independent, ocl_enqueue_in_order

  !> Past this many masks or values, the oldest verdict makes way.
  integer, parameter :: MAX_VERDICTS = 16
  !> The flags of probe.cl, the bits that it has for arguments, and the integers ahead of its marks.
  integer, parameter :: TESTING = 1, DETAILED = 2, BY_VALUE = 4, ARGUMENT_BITS = 28, HEADER = 2
  !> With fewer points to a wavefront, one work-item does them all sooner than a launch for each.
  integer, parameter :: NARROWEST_ON_CPU = 2000, NARROWEST_ON_GPU = 4
  !> The most points for that work-item in one launch. A GPU's driver may end a long launch.
  integer, parameter :: LONGEST_RUN = 65536

  type :: verdict_type
    integer(long), allocatable :: key(:)
    logical :: independent = .false.
    !> If not: the points that write, and where each wavefront ends. `serial` has them all in one.
    type(list_type) :: points
    integer, allocatable :: ends(:)
    logical :: serial = .false.
  end type verdict_type

  !> What is known about one launch.
  type :: ocl_order
    type(verdict_type) :: verdicts(MAX_VERDICTS)
    !> The verdict on the present arguments, the one for any scalars, and the last one made.
    integer :: present = 0, general = 0, newest = 0
    type(kernel_object) :: probe, ordered
  end type ocl_order

  type(scratch_type) :: scratch
  !> The places that have been warned of, each between two newlines.
  character(len=:), allocatable :: warned

contains

  !> Whether all points may run at once. `readers` are the arguments whose neighbours are read, at
  !! these `places` of the source; `inputs` are the scalars and tables that may decide which.
  !! With `on_host`, the caller falls back on Fortran's loops in place of ocl_enqueue_in_order.
  logical function ocl_independent(launch, order, readers, places, inputs, on_host)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_order), target, intent(inout) :: order
    integer, intent(in) :: readers(:), inputs(:)
    character(len=*), intent(in) :: places(:)
    logical, intent(in) :: on_host
    integer(long), allocatable :: key(:)
    integer :: watched(size(readers)), k

    ocl_independent = .true.
    if (any(launch%window(1::2) > launch%window(2::2))) return
    if (launch%optimised .and. .not. launch%changed .and. order%general > 0) then
      if (order%verdicts(order%general)%independent) return
    end if
    watched = [(same_written_field(launch, readers(k)), k = 1, size(readers))]
    if (all(watched == 0)) return
    allocate(key, source=[launch%mask_serial, int(watched, long), ocl_geometry(launch)])
    order%general = verdict(key, 0, final=size(inputs) == 0)
    order%present = order%general
    if (size(inputs) > 0 .and. .not. order%verdicts(order%general)%independent) &
      order%present = verdict([key, (value_key(launch, inputs(k)), k = 1, size(inputs))], BY_VALUE, final=.true.)
    ocl_independent = order%verdicts(order%present)%independent

  contains

    !> The place of the verdict with this key. Only a `final` one is acted on if it finds conflicts.
    integer function verdict(wanted, flags, final) result(place)
      integer(long), intent(in) :: wanted(:)
      integer, intent(in) :: flags
      logical, intent(in) :: final
      logical :: conflicting(size(readers))
      character(len=:), allocatable :: cost
      integer :: r
      place = known_verdict(order, wanted)
      if (place > 0) return
      place = new_verdict(order, wanted)
      do r = 1, size(readers)
        conflicting(r) = watched(r) /= 0 .and. all(watched(:r - 1) /= watched(r))
        if (conflicting(r)) conflicting(r) = finds_conflict(launch, order%probe, flags + watched(r))
      end do
      order%verdicts(place)%independent = .not. any(conflicting)
      if (.not. (final .and. any(conflicting))) return
      cost = 'on the host, with transfers in every call'
      if (.not. on_host) call plan_order(launch, order%probe, flags + pack(watched, conflicting), order%verdicts(place), cost)
      do r = 1, size(readers)
        if (conflicting(r) .and. cost /= '') call warn_once(places(r), cost)
      end do
    end function verdict

  end function ocl_independent

  !> The probe's bits for all arguments that are the field of argument `reader`; 0 if none writes it.
  integer function same_written_field(launch, reader) result(bits)
    type(ocl_launch), intent(in) :: launch
    integer, intent(in) :: reader
    logical :: written
    integer :: k
    bits = 0
    written = .false.
    do k = 1, launch%count
      if (.not. associated(launch%list(k)%buffer, launch%list(reader)%buffer)) cycle
      bits = ibset(bits, 3 + mod(k, ARGUMENT_BITS))
      written = written .or. iand(launch%list(k)%use, OCL_WRITE) /= 0
    end do
    if (.not. written) bits = 0
  end function same_written_field

  !> A scalar's bits, or for a table, which buffer it is and when that was last written.
  function value_key(launch, input) result(key)
    type(ocl_launch), intent(in) :: launch
    integer, intent(in) :: input
    integer(long) :: key(2)
    associate (argument => launch%list(input))
      key = [argument%bits, 0_long]
      if (associated(argument%buffer)) key = [argument%buffer%serial, argument%buffer%storage%written]
    end associate
  end function value_key

  integer function known_verdict(order, key) result(place)
    type(ocl_order), intent(in) :: order
    integer(long), intent(in) :: key(:)
    do place = 1, MAX_VERDICTS
      if (.not. allocated(order%verdicts(place)%key)) exit
      if (size(order%verdicts(place)%key) /= size(key)) cycle
      if (all(order%verdicts(place)%key == key)) return
    end do
    place = 0
  end function known_verdict

  integer function new_verdict(order, key) result(place)
    type(ocl_order), intent(inout) :: order
    integer(long), intent(in) :: key(:)
    place = mod(order%newest, MAX_VERDICTS) + 1
    if (place == order%general) place = mod(place, MAX_VERDICTS) + 1
    order%newest = place
    call release_buffer(order%verdicts(place)%points%buffer)
    order%verdicts(place)%key = key
  end function new_verdict

  logical function finds_conflict(launch, probe, flags)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: probe
    integer, intent(in) :: flags
    integer(c_int32_t), target :: found(1)
    call run_probe(launch, probe, flags, found)
    finds_conflict = found(1) /= 0
  end function finds_conflict

  !> Mark the writes, test the reads, and fetch as much of the start of the buffer as `found` holds.
  subroutine run_probe(launch, probe, flags, found)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: probe
    integer, intent(in) :: flags
    integer(c_int32_t), target, contiguous, intent(out) :: found(:)
    ! The work-items, one for each point, are counted in rows of this length.
    integer(long), parameter :: ROW = 2**20
    type(list_type) :: marks
    integer :: pass, items(2)

    if (probe%kernel == 0) call make_kernel(launch, probe, launch%options // ' -DPSY_PROBE', from_text=.true.)
    call reserve(scratch, 4 * HEADER + merge(5, 1, iand(flags, DETAILED) /= 0) * area(launch%window), &
                 'the check of the order of ' // launch%label)
    marks%buffer => scratch%buffer
    items = int([min(area(launch%window), ROW), (area(launch%window) - 1) / ROW + 1])
    do pass = 0, TESTING
      marks%count = flags + pass
      call set_arguments(launch, probe, launch%window, marks)
      call enqueue_range(probe, launch%queue, items, [64, 1], is_billed=.false.)
      call note_command(launch%queue, marks%buffer, .true.)
      call finish_queues(probe%subject)
    end do
    call transfer_bytes(marks%buffer, address(c_loc(found)), 4 * size(found, kind=long), .false., counted=.false.)
    if (iand(flags, DETAILED) /= 0) call release_scratch(scratch)
  end subroutine run_probe

  !> Work out the wavefronts, from a probe for each of the fields that have conflicts.
  !! `cost` is empty if the points that write can still run at once.
  subroutine plan_order(launch, probe, fields, verdict, cost)
    type(ocl_launch), intent(inout) :: launch
    type(kernel_object), intent(inout) :: probe
    integer, intent(in) :: fields(:)
    type(verdict_type), intent(inout) :: verdict
    character(len=:), allocatable, intent(out) :: cost
    integer(c_int32_t), allocatable, target :: found(:), conflicts(:,:), fronts(:,:), points(:,:)
    integer :: k, waves, total

    allocate(found(HEADER + area(launch%window)))
    allocate(conflicts(launch%window(1):launch%window(2), launch%window(3):launch%window(4)), source=0_c_int32_t)
    do k = 1, size(fields)
      call run_probe(launch, probe, fields(k) + DETAILED, found)
      conflicts = ior(conflicts, reshape(found(HEADER + 1:), shape(conflicts)))
    end do
    call number_wavefronts(conflicts, fronts)
    waves = maxval(fronts)
    total = count(fronts > 0)
    verdict%serial = waves > 1 .and. .not. cuts_long_loops()
    if (verdict%serial) verdict%serial = total / waves < merge(NARROWEST_ON_CPU, NARROWEST_ON_GPU, state%is_cpu)
    if (verdict%serial) fronts = min(fronts, 1_c_int32_t)
    call list_by_wavefront(fronts, [launch%window(1), launch%window(3)], points, verdict%ends)
    verdict%points%buffer => new_buffer(4 * size(points, kind=long), 'the order of the points of ' // launch%label)
    call transfer_bytes(verdict%points%buffer, address(c_loc(points)), 4 * size(points, kind=long), .true., counted=.false.)
    cost = ''
    if (waves > 1) cost = 'in ' // decimal(waves) // ' launches in place of one'
    if (verdict%serial) cost = 'one at a time, all ' // decimal(total) // ' of them on one core of the device'
  end subroutine plan_order

  subroutine warn_once(place, cost)
    character(len=*), intent(in) :: place, cost
    if (.not. allocated(warned)) warned = new_line('a')
    if (index(warned, new_line('a') // trim(place) // new_line('a')) > 0) return
    warned = warned // trim(place) // new_line('a')
    call say('warning: ' // trim(place) // ' may read points that the same call writes. To keep the order of ' // &
             'Fortran, its points run ' // cost // '; for speed, write to a second field or use red-black order')
  end subroutine warn_once

  !> After ocl_independent has said no.
  subroutine ocl_enqueue_in_order(launch, order)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_order), target, intent(inout) :: order
    type(verdict_type), pointer :: verdict
    integer :: k
    logical :: new

    ! This makes the checks that every launch needs.
    call choose_variant(launch)
    verdict => order%verdicts(order%present)
    new = order%ordered%kernel == 0
    if (new) call make_kernel(launch, order%ordered, launch%options // ' -DPSY_ORDERED', from_text=.true.)
    if (verdict%serial) then
      do k = 0, verdict%ends(1) - 1, LONGEST_RUN
        call select_points(k, verdict%ends(1), LONGEST_RUN)
        call enqueue_range(order%ordered, launch%queue, [1, 1], [1, 1])
        call note_buffers(launch)
      end do
    else
      do k = 1, ubound(verdict%ends, 1)
        call select_points(verdict%ends(k - 1), verdict%ends(k), 1)
        call enqueue_items(order%ordered, launch%queue, verdict%ends(k) - verdict%ends(k - 1))
        call note_buffers(launch)
      end do
    end if
    if (new) call finish_queues(order%ordered%subject)
    if (.not. state%profile) return
    call count_launch(launch, launch%window, shape_type(), .true.)
    launch%counter%shape = 'wavefronts=' // decimal(ubound(verdict%ends, 1))
    if (verdict%serial) launch%counter%shape = 'serial'

  contains

    subroutine select_points(after, last, for_each_item)
      integer, intent(in) :: after, last, for_each_item
      verdict%points%count = last
      call set_arguments(launch, order%ordered, [after, for_each_item, 0, 0], verdict%points)
    end subroutine select_points

  end subroutine ocl_enqueue_in_order

end module psyocl_order
