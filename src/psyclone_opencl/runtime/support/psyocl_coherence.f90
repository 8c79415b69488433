!> Keeps a field's host and device copies in step. A box is [i1, i2, j1, j2], counted from 1.
module psyocl_coherence
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: record_event
  use psyocl_queues, only: map_to_host
  use psyocl_storage, only: prepare_write, new_storage, drop_storage
  use psyocl_buffers
  use psyocl_points
  use psyocl_shadows, only: update_shadow, check_unchanged
  implicit none
  private
  public :: bring_to_device, bring_to_host, device_wrote, host_wrote, read_box, write_box, read_points, write_points
  public :: leave_host_array

contains

  !> Before any command that uses the field.
  subroutine bring_to_device(buffer)
    type(buffer_type), target, intent(inout) :: buffer
    if (buffer%newer == ON_HOST) then
      buffer%newer = NEITHER
      call forget_halo(buffer%halo)
      if (.not. is_mapped(buffer)) call move_box(buffer, whole_box(buffer), .true.)
    else
      call send_changed(buffer)
    end if
  end subroutine bring_to_device

  subroutine bring_to_host(buffer)
    type(buffer_type), target, intent(inout) :: buffer
    call read_box(buffer, whole_box(buffer))
  end subroutine bring_to_host

  !> Give `box` if no point outside it has changed.
  subroutine device_wrote(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, optional, intent(in) :: box(4)
    buffer%newer = ON_DEVICE
    call forget_halo(buffer%halo)
    call forget_changed(buffer%probes)
    if (present(box)) then
      if (spares_fetched(buffer, clipped(buffer, box))) return
    end if
    call forget_fetched(buffer%probes)
  end subroutine device_wrote

  !> The host's copy is, or is about to be, the only current one.
  subroutine host_wrote(buffer)
    type(buffer_type), intent(inout) :: buffer
    if (buffer%in_place) call give_to_host(buffer, whole_box(buffer))
    ! A field that shares the storage then need not copy it.
    call prepare_write(buffer, keep=.false.)
    call record_event('changed', buffer%name, 0, 0_long, 0.0_c_double)
    buffer%newer = ON_HOST
    call forget_halo(buffer%halo)
    call forget_changed(buffer%probes)
  end subroutine host_wrote

  !> A few points would cost little from device memory too, so they do not count as a use.
  subroutine give_to_host(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    call map_to_host(buffer)
    if (.not. is_small(buffer, clipped(buffer, box))) buffer%host_uses = mod(buffer%host_uses + 1, huge(1))
  end subroutine give_to_host

  !> Move a buffer that lies in its host array, and is current on the device, to memory of its own.
  subroutine leave_host_array(buffer)
    type(buffer_type), intent(inout) :: buffer
    call bring_to_host(buffer)
    call drop_storage(buffer, reusable=.false.)
    buffer%in_place = .false.
    call new_storage(buffer, buffer%host_bytes)
    call transfer_bytes(buffer, buffer%host, buffer%host_bytes, .true., counted=.false.)
  end subroutine leave_host_array

  !> Make the host's copy of the box current.
  subroutine read_box(buffer, box)
    type(buffer_type), target, intent(inout) :: buffer
    integer, intent(in) :: box(4)
    if (buffer%in_place) then
      call give_to_host(buffer, box)
      if (buffer%newer == ON_DEVICE) buffer%newer = NEITHER
    else if (buffer%newer == ON_DEVICE) then
      call check_unchanged(buffer, clipped(buffer, box))
      call send_changed(buffer)
      call move_box(buffer, box, .false.)
      if (buffer%newer == ON_DEVICE) buffer%read_in_part = .true.
    end if
  end subroutine read_box

  !> Give the device the host's copy of the box now, unless all of it is due to be sent anyway.
  subroutine write_box(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    call forget_halo(buffer%halo)
    if (buffer%newer /= ON_HOST .and. .not. is_mapped(buffer)) call move_box(buffer, box, .true.)
  end subroutine write_box

  !> As read_box, for a box that is likely to be read again in the next step, among others.
  subroutine read_points(buffer, wanted)
    type(buffer_type), target, intent(inout) :: buffer
    integer, intent(in) :: wanted(4)
    integer :: box(4)
    box = clipped(buffer, wanted)
    if (.not. is_batched(buffer, box)) then
      call read_box(buffer, box)
    else if (buffer%newer == ON_DEVICE .or. buffer%probes%learning) then
      buffer%read_in_part = .true.
      if (.not. fetch_points(buffer, box)) call bring_to_host(buffer)
    end if
  end subroutine read_points

  !> As write_box, but a small box is held back until the device needs it, to go with others.
  subroutine write_points(buffer, wanted)
    type(buffer_type), target, intent(inout) :: buffer
    integer, intent(in) :: wanted(4)
    integer :: box(4)
    if (buffer%newer == ON_HOST) return
    box = clipped(buffer, wanted)
    call forget_halo(buffer%halo)
    if (.not. is_batched(buffer, box)) then
      call write_box(buffer, box)
    else if (note_changed(buffer, box)) then
      return
    else if (buffer%newer == NEITHER) then
      call host_wrote(buffer)
    else
      call send_changed(buffer)
      call write_box(buffer, box)
    end if
  end subroutine write_points

  !> A field with a shadow moves just what is asked for, so that a missed transfer shows.
  logical function is_batched(buffer, box)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: box(4)
    is_batched = .not. (buffer%in_place .or. associated(buffer%shadow) .or. any(box(1::2) > box(2::2)))
    if (is_batched) is_batched = is_small(buffer, box)
  end function is_batched

  !> If so, the device will see the host's writes when it next uses the buffer.
  logical function is_mapped(buffer)
    type(buffer_type), intent(in) :: buffer
    is_mapped = buffer%storage%mapped /= 0
  end function is_mapped

  subroutine move_box(buffer, wanted, sends)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: wanted(4)
    logical, intent(in) :: sends
    integer :: box(4)
    box = clipped(buffer, wanted)
    if (box(1) > box(2) .or. box(3) > box(4)) return
    call transfer_box(buffer, buffer%host, box, sends)
    if (all(box == whole_box(buffer))) buffer%newer = NEITHER
    call update_shadow(buffer, box)
  end subroutine move_box

  pure function clipped(buffer, box)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: box(4)
    integer :: clipped(4)
    clipped = [max(box(1), 1), min(box(2), buffer%nx), max(box(3), 1), min(box(4), buffer%ny)]
  end function clipped

end module psyocl_coherence
