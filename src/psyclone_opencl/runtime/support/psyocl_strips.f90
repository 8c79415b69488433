!> Moves the strips of a halo exchange between fields and pinned host memory.
!!
!! A field's strips lie one after another, side by side, and so do the fields of one exchange.
!! Thus one launch packs them all, and they cross the bus in one transfer, which does not block.
module psyocl_strips
  use clfortran
  use kind_params_mod, only: go_wp
  use psyocl_system
  use psyocl_state
  use psyocl_queues
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes, transfer_box, host_values
  use psyocl_shadows, only: update_shadow
  use psyocl_grids, only: update_table
  use psyocl_utilities, only: move_strips
  use psyocl_neighbours, only: SIDES, strips_type, same_strips, start_of
  implicit none
  private
  public :: OUTWARD, INWARD, reserve_strips, strips_in, pack_fields, unpack_fields, await_transfer
  public :: choose_queue, read_strip, write_strip

  integer, parameter :: OUTWARD = 1, INWARD = 2

  !> For one way: strips on the device, and their counterpart in pinned memory.
  type :: stage_type
    type(buffer_type), pointer :: buffer => null()
    integer(handle) :: pinned = 0
    real(go_wp), pointer, contiguous :: values(:) => null()
    !> The transfer that is under way, if any.
    integer(handle) :: event = 0
    !> The offsets in a field of the points of `strips`.
    type(buffer_type), pointer :: places => null()
    type(strips_type) :: strips
  end type stage_type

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
    integer(c_int32_t) :: status
    integer(c_size_t) :: bytes
    type(stage_type), pointer :: stage

    stage => stages(way)
    call await_transfer(way)
    if (.not. same_strips(stage%strips, strips)) call release_buffer(stage%places)
    stage%strips = strips
    bytes = int(WP_BYTES * fields * sum(strips%points), c_size_t)
    if (associated(stage%values)) then
      if (WP_BYTES * size(stage%values) >= bytes) return
      call check(clEnqueueUnmapMemObject(state%queues(1), stage%pinned, c_loc(stage%values), NO_EVENTS, c_null_ptr, &
                                         c_null_ptr), 'clEnqueueUnmapMemObject', 'halo strips')
      call check(clReleaseMemObject(stage%pinned), 'clReleaseMemObject', 'halo strips')
      call release_buffer(stage%buffer)
    end if
    stage%buffer => new_buffer(int(bytes, long), 'halo strips')
    stage%pinned = clCreateBuffer(state%context, ior(CL_MEM_READ_WRITE, CL_MEM_ALLOC_HOST_PTR), bytes, c_null_ptr, status)
    call check(status, 'clCreateBuffer', 'halo strips')
    call c_f_pointer(clEnqueueMapBuffer(state%queues(1), stage%pinned, CL_TRUE, MAP_READ_WRITE, 0_c_size_t, bytes, &
                                        NO_EVENTS, c_null_ptr, c_null_ptr, status), stage%values, [bytes / WP_BYTES])
    call check(status, 'clEnqueueMapBuffer', 'halo strips')
  end subroutine reserve_strips

  !> The pinned values of the field in this `slot`: those of one side, or else of all.
  function strips_in(way, slot, side) result(values)
    integer, intent(in) :: way, slot
    integer, optional, intent(in) :: side
    real(go_wp), pointer, contiguous :: values(:)
    associate (strips => stages(way)%strips)
      values => stages(way)%values((slot - 1) * sum(strips%points) + 1:slot * sum(strips%points))
      if (present(side)) values => values(start_of(strips, side) + 1:start_of(strips, side + 1))
    end associate
  end function strips_in

  !> Start to bring the strips of these fields to the first slots.
  subroutine pack_fields(fields)
    type(buffer_pointer), intent(in) :: fields(:)
    if (size(fields) == 0) return
    associate (stage => stages(OUTWARD))
      call make_places(stage, stage%strips%sent)
      call move_strips(fields, stage%buffer, stage%places, sum(stage%strips%points), unpacks=.false.)
    end associate
    call start_transfer(OUTWARD, size(fields))
  end subroutine pack_fields

  !> The host's copy gets the strips too, unless it is stale and the host uses no part of it.
  subroutine unpack_fields(fields)
    type(buffer_pointer), intent(in) :: fields(:)
    integer :: slot, side
    if (size(fields) == 0) return
    call start_transfer(INWARD, size(fields))
    associate (stage => stages(INWARD))
      call make_places(stage, stage%strips%received)
      call move_strips(fields, stage%buffer, stage%places, sum(stage%strips%points), unpacks=.true.)
    end associate
    do slot = 1, size(fields)
      associate (field => fields(slot)%buffer)
        if (field%newer == ON_DEVICE .and. .not. (field%read_in_part .or. associated(field%shadow))) cycle
        do side = 1, SIDES
          if (stages(INWARD)%strips%points(side) > 0) call copy_to_host(field, slot, side)
        end do
      end associate
    end do
  end subroutine unpack_fields

  subroutine make_places(stage, boxes)
    type(stage_type), intent(inout) :: stage
    integer, intent(in) :: boxes(4,SIDES)
    integer(long), allocatable, target :: places(:)
    integer :: side, i, j
    if (associated(stage%places)) return
    allocate(places(0))
    do side = 1, SIDES
      if (stage%strips%points(side) == 0) cycle
      associate (box => boxes(:,side))
        places = [places, (((j - 1_long) * stage%strips%pitch + i - 1, i = box(1), box(2)), j = box(3), box(4))]
      end associate
    end do
    call update_table(stage%places, address(c_loc(places)), 8 * size(places, kind=long), 'of halo points')
  end subroutine make_places

  !> Move the first `slots` fields' strips. The profile waits for them, in order to time them.
  subroutine start_transfer(way, slots)
    integer, intent(in) :: way, slots
    type(stage_type), pointer :: stage
    integer(c_size_t) :: bytes
    stage => stages(way)
    bytes = int(WP_BYTES * slots * sum(stage%strips%points), c_size_t)
    if (state%profile) then
      call transfer_bytes(stage%buffer, address(c_loc(stage%values)), int(bytes, long), sends=way == INWARD)
      return
    end if
    call order_after(queue, stage%buffer, way == INWARD)
    if (way == INWARD) then
      call check(clEnqueueWriteBuffer(state%queues(queue), stage%buffer%memory, CL_FALSE, 0_c_size_t, bytes, c_loc(stage%values), &
                                      NO_EVENTS, c_null_ptr, c_loc(stage%event)), 'clEnqueueWriteBuffer', 'halo strips')
    else
      call check(clEnqueueReadBuffer(state%queues(queue), stage%buffer%memory, CL_FALSE, 0_c_size_t, bytes, c_loc(stage%values), &
                                     NO_EVENTS, c_null_ptr, c_loc(stage%event)), 'clEnqueueReadBuffer', 'halo strips')
    end if
    call note_command(queue, stage%buffer, way == INWARD)
  end subroutine start_transfer

  subroutine await_transfer(way)
    integer, intent(in) :: way
    if (stages(way)%event == 0) return
    call check(clWaitForEvents(1_c_int32_t, c_loc(stages(way)%event)), 'clWaitForEvents', 'halo strips')
    call check(clReleaseEvent(stages(way)%event), 'clReleaseEvent', 'halo strips')
    stages(way)%event = 0
  end subroutine await_transfer

  !> Fetch a single strip by way of the field's host array, and wait for it.
  subroutine read_strip(field, slot, side)
    type(buffer_type), intent(inout) :: field
    integer, intent(in) :: slot, side
    real(go_wp), pointer, contiguous :: values(:,:), strip(:)
    associate (box => stages(OUTWARD)%strips%sent(:,side))
      if (field%in_place) then
        call map_to_host(field)
      else if (field%newer == ON_DEVICE) then
        call transfer_box(field, field%host, box, .false.)
        call update_shadow(field, box)
      end if
      values => host_values(field)
      strip => strips_in(OUTWARD, slot, side)
      strip = reshape(values(box(1):box(2), box(3):box(4)), shape(strip))
    end associate
  end subroutine read_strip

  !> Give a single strip to both copies of the field.
  subroutine write_strip(field, slot, side)
    type(buffer_type), intent(inout) :: field
    integer, intent(in) :: slot, side
    if (field%in_place) call map_to_host(field)
    call copy_to_host(field, slot, side)
    if (.not. field%in_place) call transfer_box(field, field%host, stages(INWARD)%strips%received(:,side), .true.)
  end subroutine write_strip

  subroutine copy_to_host(field, slot, side)
    type(buffer_type), intent(inout) :: field
    integer, intent(in) :: slot, side
    real(go_wp), pointer, contiguous :: values(:,:)
    values => host_values(field)
    associate (box => stages(INWARD)%strips%received(:,side))
      values(box(1):box(2), box(3):box(4)) = reshape(strips_in(INWARD, slot, side), [box(2) - box(1), box(4) - box(3)] + 1)
      call update_shadow(field, box)
    end associate
  end subroutine copy_to_host

end module psyocl_strips
