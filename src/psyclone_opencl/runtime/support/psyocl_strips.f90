!> Moves the strips of a halo exchange between fields and pinned host memory.
!!
!! One launch packs the strips of all the fields into a parcel, or unpacks them. The parcel crosses
!! the bus in transfers that do not block, and MPI works on its pinned copy.
module psyocl_strips
  use clfortran
  use kind_params_mod, only: go_wp
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: tally
  use psyocl_queues
  use psyocl_staging, only: pinned_memory
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_box, host_values
  use psyocl_shadows, only: update_shadow
  use psyocl_grids, only: update_table
  use psyocl_utilities, only: move_strips
  use psyocl_neighbours, only: SIDES, strips_type, same_strips
  use psyocl_parcels
  implicit none
  private
  public :: OUTWARD, INWARD, parcels, reserve_strips, pack_fields, unpack_fields, await_transfer
  public :: choose_queue, read_strip, write_strip

  integer, parameter :: OUTWARD = 1, INWARD = 2
  !> Crossing a gap of so many bytes between two messages takes no longer than starting another transfer.
  integer(long), parameter :: SMALL_GAP = 2**17

  !> For one way: the device's copy of the parcel, and the pinned memory that holds the host's.
  type :: stage_type
    type(buffer_type), pointer :: buffer => null()
    integer(handle) :: pinned = 0
    !> The transfers that are under way.
    integer(handle) :: events(SIDES) = 0
    integer(c_int32_t) :: transfers = 0
    !> Where the points of the strips are in a field and in the parcel, as move_strips takes them.
    type(buffer_type), pointer :: places => null(), layout => null()
  end type stage_type

  type(parcel_type), target, protected :: parcels(2)
  type(stage_type), target :: stages(2)
  integer :: queue = 1

contains

  !> A transfer runs beside a kernel only if it has a queue of its own.
  subroutine choose_queue(overlaps)
    logical, intent(in) :: overlaps
    queue = queue_slot(merge(2, 1, overlaps))
  end subroutine choose_queue

  !> Make room for so many fields' strips, once the host is free to change the earlier ones.
  subroutine reserve_strips(way, strips, fields)
    integer, intent(in) :: way, fields
    type(strips_type), intent(in) :: strips
    integer(c_size_t) :: bytes

    call await_transfer(way)
    associate (stage => stages(way), parcel => parcels(way))
      if (same_strips(parcel%strips, strips) .and. parcel%slots >= fields) return
      call release_buffer(stage%places)
      parcel%strips = strips
      parcel%slots = max(parcel%slots, fields)
      bytes = int(WP_BYTES * parcel_length(parcel), c_size_t)
      if (associated(parcel%values)) then
        if (WP_BYTES * size(parcel%values) >= bytes) return
        call check(clEnqueueUnmapMemObject(state%queues(1), stage%pinned, c_loc(parcel%values), NO_EVENTS, c_null_ptr, &
                                           c_null_ptr), 'clEnqueueUnmapMemObject', 'halo strips')
        call check(clReleaseMemObject(stage%pinned), 'clReleaseMemObject', 'halo strips')
        call release_buffer(stage%buffer)
      end if
      stage%buffer => new_buffer(int(bytes, long), 'halo strips')
      call c_f_pointer(pointer_to(pinned_memory(int(bytes, long), state%queues(1), 'halo strips', stage%pinned)), &
                       parcel%values, [bytes / WP_BYTES])
    end associate
  end subroutine reserve_strips

  !> Start to bring the strips of these fields to the first slots.
  subroutine pack_fields(fields)
    type(buffer_pointer), intent(in) :: fields(:)
    if (size(fields) == 0) return
    call move_fields(OUTWARD, fields, parcels(OUTWARD)%strips%sent)
    call start_transfer(OUTWARD, size(fields))
  end subroutine pack_fields

  !> The host's copy gets the strips too, unless it is stale and the host uses no part of it.
  subroutine unpack_fields(fields)
    type(buffer_pointer), intent(in) :: fields(:)
    integer :: slot, side
    if (size(fields) == 0) return
    call start_transfer(INWARD, size(fields))
    call move_fields(INWARD, fields, parcels(INWARD)%strips%received)
    do slot = 1, size(fields)
      associate (field => fields(slot)%buffer)
        if (field%newer == ON_DEVICE .and. .not. (field%read_in_part .or. associated(field%shadow))) cycle
        do side = 1, SIDES
          if (parcels(INWARD)%strips%points(side) > 0) call copy_to_host(field, slot, side)
        end do
      end associate
    end do
  end subroutine unpack_fields

  subroutine move_fields(way, fields, boxes)
    integer, intent(in) :: way, boxes(4,SIDES)
    type(buffer_pointer), intent(in) :: fields(:)
    associate (stage => stages(way))
      if (.not. associated(stage%places)) call make_tables(stage, parcels(way), boxes)
      call move_strips(fields, stage%buffer, stage%places, sum(parcels(way)%strips%points), way == INWARD, stage%layout)
    end associate
  end subroutine move_fields

  subroutine make_tables(stage, parcel, boxes)
    type(stage_type), intent(inout) :: stage
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: boxes(4,SIDES)
    integer(long), allocatable, target :: places(:)
    integer(c_int32_t), allocatable, target :: layout(:)
    integer :: side, first, i, j
    allocate(places(0), layout(0))
    do side = 1, SIDES
      associate (box => boxes(:,side), points => parcel%strips%points(side))
        if (points == 0) cycle
        first = before_strip(parcel, side, 1)
        places = [places, (((j - 1_long) * parcel%strips%pitch + i - 1, i = box(1), box(2)), j = box(3), box(4))]
        layout = [layout, (int([i, STAMP_PARTS + points], c_int32_t), i = first, first + points - 1)]
      end associate
    end do
    call update_table(stage%places, address(c_loc(places)), 8 * size(places, kind=long), 'of halo points')
    call update_table(stage%layout, address(c_loc(layout)), 4 * size(layout, kind=long), 'of halo messages')
  end subroutine make_tables

  !> Move the first `slots` fields' strips. The profile waits for them, in order to time them.
  subroutine start_transfer(way, slots)
    integer, intent(in) :: way, slots
    real(c_double) :: began
    integer(long) :: bytes
    integer :: side, before, last

    if (state%profile) call finish_queues('halo strips')
    began = seconds()
    call order_after(queue, stages(way)%buffer, way == INWARD)
    before = 0
    last = 0
    do side = SIDES, 1, -1
      if (parcels(way)%strips%peer(side) < 0) cycle
      if (WP_BYTES * (before_message(parcels(way), side) - last) > SMALL_GAP) then
        call enqueue_transfer(way, before, last)
        before = before_message(parcels(way), side)
      end if
      last = before_strip(parcels(way), side, slots) + parcels(way)%strips%points(side)
    end do
    call enqueue_transfer(way, before, last)
    call note_command(queue, stages(way)%buffer, way == INWARD)
    if (.not. state%profile) return
    call await_transfer(way)
    bytes = WP_BYTES * slots * sum(parcels(way)%strips%points)
    if (way == INWARD) call tally(state%to_device, bytes, seconds() - began, 'halo strips')
    if (way == OUTWARD) call tally(state%from_device, bytes, seconds() - began, 'halo strips')
  end subroutine start_transfer

  !> For the parcel's values from `before` + 1 to `last`.
  subroutine enqueue_transfer(way, before, last)
    integer, intent(in) :: way, before, last
    integer(c_size_t) :: offset, bytes
    type(c_ptr) :: host, event
    stages(way)%transfers = stages(way)%transfers + 1_c_int32_t
    event = c_loc(stages(way)%events(stages(way)%transfers))
    host = c_loc(parcels(way)%values(before + 1))
    offset = int(WP_BYTES * before, c_size_t)
    bytes = int(WP_BYTES * (last - before), c_size_t)
    if (way == INWARD) then
      call check(clEnqueueWriteBuffer(state%queues(queue), stages(way)%buffer%memory, CL_FALSE, offset, bytes, host, &
                                      NO_EVENTS, c_null_ptr, event), 'clEnqueueWriteBuffer', 'halo strips')
    else
      call check(clEnqueueReadBuffer(state%queues(queue), stages(way)%buffer%memory, CL_FALSE, offset, bytes, host, &
                                     NO_EVENTS, c_null_ptr, event), 'clEnqueueReadBuffer', 'halo strips')
    end if
  end subroutine enqueue_transfer

  subroutine await_transfer(way)
    integer, intent(in) :: way
    integer :: k
    if (stages(way)%transfers == 0) return
    call check(clWaitForEvents(stages(way)%transfers, c_loc(stages(way)%events)), 'clWaitForEvents', 'halo strips')
    do k = 1, stages(way)%transfers
      call check(clReleaseEvent(stages(way)%events(k)), 'clReleaseEvent', 'halo strips')
    end do
    stages(way)%transfers = 0
  end subroutine await_transfer

  !> Fetch a single strip by way of the field's host array, and wait for it.
  subroutine read_strip(field, slot, side)
    type(buffer_type), intent(inout) :: field
    integer, intent(in) :: slot, side
    real(go_wp), pointer, contiguous :: values(:,:), strip(:)
    associate (box => parcels(OUTWARD)%strips%sent(:,side))
      if (field%in_place) then
        call map_to_host(field)
      else if (field%newer == ON_DEVICE) then
        call transfer_box(field, field%host, box, .false.)
        call update_shadow(field, box)
      end if
      values => host_values(field)
      strip => strip_in(parcels(OUTWARD), side, slot)
      strip = reshape(values(box(1):box(2), box(3):box(4)), shape(strip))
    end associate
  end subroutine read_strip

  !> Give a single strip to both copies of the field.
  subroutine write_strip(field, slot, side)
    type(buffer_type), intent(inout) :: field
    integer, intent(in) :: slot, side
    if (field%in_place) call map_to_host(field)
    call copy_to_host(field, slot, side)
    if (.not. field%in_place) call transfer_box(field, field%host, parcels(INWARD)%strips%received(:,side), .true.)
  end subroutine write_strip

  subroutine copy_to_host(field, slot, side)
    type(buffer_type), intent(inout) :: field
    integer, intent(in) :: slot, side
    real(go_wp), pointer, contiguous :: values(:,:)
    values => host_values(field)
    associate (box => parcels(INWARD)%strips%received(:,side))
      values(box(1):box(2), box(3):box(4)) = reshape(strip_in(parcels(INWARD), side, slot), [box(2) - box(1), box(4) - box(3)] + 1)
      call update_shadow(field, box)
    end associate
  end subroutine copy_to_host

end module psyocl_strips
