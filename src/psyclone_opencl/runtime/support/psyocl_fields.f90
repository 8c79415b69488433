!> Gives a field its buffer, hooks the transfer routines into it, and keeps the copies in step.
module psyocl_fields
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use parallel_mod, only: get_num_ranks
  use parallel_comms_mod, only: nsend, isrcsend, jsrcsend, nxsend, nysend, nrecv, idesrecv, jdesrecv, nxrecv, nyrecv
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_queues, only: finish_queues
  use psyocl_buffers
  implicit none
  private
  public :: WP_BYTES, ocl_initialise_buffer, attach, own_buffer, attached_buffer, bring_to_device, bring_to_host
  public :: read_box, write_box, device_wrote, host_wrote, send_box, receive_box, data_address, host_values, update_shadow

  integer(long), parameter :: WP_BYTES = storage_size(1.0_go_wp) / 8

contains

  !> Make sure that the field has a buffer. Residency is checked on every call of an invoke.
  subroutine ocl_initialise_buffer(field, name)
    type(r2d_field), target, intent(inout) :: field
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer

    if (.not. allocated(field%data)) call fail('field ' // name // ' is passed to an invoke, but has no data')
    buffer => own_buffer(field)
    if (.not. associated(buffer) .and. .not. settings%managed) buffer => inherited_buffer(field, name)
    if (.not. associated(buffer)) then
      call attach(field, name, settings%managed)
      buffer => attached_buffer(field)
      call bring_to_device(buffer)
    else if (associated(buffer%shadow) .and. buffer%newer /= ON_HOST) then
      call check_unchanged(buffer, whole(buffer), name)
    end if
  end subroutine ocl_initialise_buffer

  !> Give the field a new buffer, as yet without data, and hook the transfer routines into it.
  subroutine attach(field, name, managed)
    type(r2d_field), target, intent(inout) :: field
    character(len=*), intent(in) :: name
    logical, intent(in) :: managed
    type(buffer_type), pointer :: buffer
    integer(long) :: bytes

    bytes = WP_BYTES * size(field%data, kind=long)
    if (in_place()) then
      call evict(data_address(field), bytes)
      buffer => new_buffer(bytes, 'field ' // name, data_address(field))
    else
      buffer => new_buffer(bytes, 'field ' // name)
    end if
    call register(buffer, data_address(field), bytes)
    buffer%nx = size(field%data, 1)
    buffer%ny = size(field%data, 2)
    buffer%managed = managed
    buffer%newer = ON_HOST
    if (settings%debug) call keep_shadow(buffer, buffer%host, bytes)
    field%device_ptr = pointer_to(buffer%memory)
    field%data_on_device = .true.
    field%read_from_device_f => read_from_device
    field%write_to_device_f => write_to_device
    nullify(field%read_from_device_c, field%write_to_device_c)
  end subroutine attach

  logical function in_place()
    in_place = state%shares_memory .and. .not. settings%separate
  end function in_place

  integer(handle) function data_address(field)
    type(r2d_field), target, intent(in) :: field
    data_address = address(c_loc(field%data))
  end function data_address

  !> The buffer made for this very field, if any. A copy by assignment has its source's handle.
  function own_buffer(field) result(buffer)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => null()
    if (.not. allocated(field%data)) return
    if (.not. field%data_on_device) return
    buffer => find_buffer(field%device_ptr)
    if (.not. associated(buffer)) return
    if (buffer%host /= data_address(field) .or. any(shape(field%data) /= [buffer%nx, buffer%ny])) buffer => null()
  end function own_buffer

  !> The buffer of a field that has been through ocl_initialise_buffer in this invoke.
  function attached_buffer(field) result(buffer)
    type(r2d_field), intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => find_buffer(field%device_ptr)
    if (.not. associated(buffer)) call fail('a field of this invoke shares host memory with another field')
  end function attached_buffer

  !> With sync=device, assignment hands the buffer on, so that swapping two fields works.
  function inherited_buffer(field, name) result(buffer)
    type(r2d_field), target, intent(in) :: field
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer
    buffer => null()
    if (.not. field%data_on_device .or. in_place()) return
    buffer => find_buffer(field%device_ptr)
    if (.not. associated(buffer)) call fail('field ' // name // ' was copied by assignment from one that has ' // &
                                            'been freed, so its device data is gone; generate with sync=auto')
    if (buffer%managed .or. any(shape(field%data) /= [buffer%nx, buffer%ny])) then
      buffer => null()
    else
      buffer%host = data_address(field)
      buffer%newer = ON_DEVICE
    end if
  end function inherited_buffer

  subroutine bring_to_device(buffer)
    type(buffer_type), intent(inout) :: buffer
    if (buffer%newer /= ON_HOST) return
    buffer%newer = NEITHER
    call write_box(buffer, whole(buffer))
  end subroutine bring_to_device

  subroutine bring_to_host(buffer)
    type(buffer_type), intent(inout) :: buffer
    call read_box(buffer, whole(buffer))
  end subroutine bring_to_host

  subroutine device_wrote(buffer)
    type(buffer_type), intent(inout) :: buffer
    buffer%newer = ON_DEVICE
    buffer%halo_clean = .false.
  end subroutine device_wrote

  subroutine host_wrote(buffer)
    type(buffer_type), intent(inout) :: buffer
    buffer%newer = ON_HOST
    buffer%halo_clean = .false.
  end subroutine host_wrote

  !> Make the host's copy of box = [i1, i2, j1, j2] current.
  subroutine read_box(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    if (buffer%in_place) then
      call finish_queues(buffer%name)
    else if (buffer%newer == ON_DEVICE) then
      if (associated(buffer%shadow)) call check_unchanged(buffer, box, trim(buffer%name(7:)))
      call move_box(buffer, box, .false.)
    end if
  end subroutine read_box

  !> Give the device the host's copy of the box, unless all of it is due to be sent anyway.
  subroutine write_box(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    buffer%halo_clean = .false.
    if (.not. buffer%in_place .and. buffer%newer /= ON_HOST) call move_box(buffer, box, .true.)
  end subroutine write_box

  subroutine move_box(buffer, wanted, sends)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: wanted(4)
    logical, intent(in) :: sends
    integer :: box(4)
    box = clipped(buffer, wanted)
    if (box(1) > box(2) .or. box(3) > box(4)) return
    call transfer_box(buffer, buffer%host, box, sends)
    if (all(box == whole(buffer))) buffer%newer = NEITHER
    call update_shadow(buffer, box)
  end subroutine move_box

  function host_values(buffer) result(values)
    type(buffer_type), intent(in) :: buffer
    real(go_wp), pointer, contiguous :: values(:,:)
    call c_f_pointer(pointer_to(buffer%host), values, [buffer%nx, buffer%ny])
  end function host_values

  !> For DEBUG_MODE: note that the device knows the host's values in the box.
  subroutine update_shadow(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    real(go_wp), pointer :: values(:,:), shadow(:,:)
    if (.not. associated(buffer%shadow)) return
    values => host_values(buffer)
    call c_f_pointer(c_loc(buffer%shadow), shadow, [buffer%nx, buffer%ny])
    shadow(box(1):box(2), box(3):box(4)) = values(box(1):box(2), box(3):box(4))
  end subroutine update_shadow

  !> For DEBUG_MODE: stop if the host has changed the box since its last transfer.
  subroutine check_unchanged(buffer, wanted, name)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: wanted(4)
    character(len=*), intent(in) :: name
    integer(long) :: offset
    integer :: box(4), i, j
    box = clipped(buffer, wanted)
    do j = box(3), box(4)
      do i = box(1), box(2)
        offset = WP_BYTES * ((j - 1_long) * buffer%nx + i - 1)
        if (same_bytes(buffer%host + offset, address(c_loc(buffer%shadow)) + offset, WP_BYTES)) cycle
        call fail('the host changed field ' // name // ' at (' // decimal(i) // ', ' // decimal(j) // &
          '), and the device will not see it; call write_to_device or set_data, or generate with sync=auto')
      end do
    end do
  end subroutine check_unchanged

  pure function whole(buffer)
    type(buffer_type), intent(in) :: buffer
    integer :: whole(4)
    whole = [1, buffer%nx, 1, buffer%ny]
  end function whole

  pure function clipped(buffer, box)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: box(4)
    integer :: clipped(4)
    clipped = [max(box(1), 1), min(box(2), buffer%nx), max(box(3), 1), min(box(4), buffer%ny)]
  end function clipped

  pure function send_box(slot)
    integer, intent(in) :: slot
    integer :: send_box(4)
    send_box = box_from(isrcsend(slot), jsrcsend(slot), nxsend(slot), nysend(slot))
  end function send_box

  pure function receive_box(slot)
    integer, intent(in) :: slot
    integer :: receive_box(4)
    receive_box = box_from(idesrecv(slot), jdesrecv(slot), nxrecv(slot), nyrecv(slot))
  end function receive_box

  pure function box_from(startx, starty, nx, ny)
    integer, intent(in) :: startx, starty, nx, ny
    integer :: box_from(4)
    box_from = [startx, startx + nx - 1, starty, starty + ny - 1]
  end function box_from

  !> The buffer that a callback should use, or none for a copy that holds its own data.
  function callback_buffer(memory, values) result(buffer)
    type(c_ptr), intent(in) :: memory
    real(go_wp), target, intent(in) :: values(:,:)
    type(buffer_type), pointer :: buffer
    buffer => find_buffer(memory)
    if (.not. associated(buffer)) return
    if (any(shape(values) /= [buffer%nx, buffer%ny])) then
      buffer => null()
    else if (buffer%host /= address(c_loc(values(1,1)))) then
      if (buffer%managed .or. buffer%in_place) then
        buffer => null()
      else
        buffer%host = address(c_loc(values(1,1)))
        buffer%newer = ON_DEVICE
      end if
    end if
  end function callback_buffer

  !> The field's read callback. Both callbacks block whatever they are told, and move the
  !! corners along with the first strip, because dl_esm_inf's halo_exchange may wait for no
  !! transfer and asks for four strips at most.
  subroutine read_from_device(from, to, startx, starty, nx, ny, blocking)
    type(c_ptr), intent(in) :: from
    real(go_wp), target, intent(inout) :: to(:,:)
    integer, intent(in) :: startx, starty, nx, ny
    logical, intent(in) :: blocking
    type(buffer_type), pointer :: buffer
    integer :: slot
    if (blocking) continue
    buffer => callback_buffer(from, to)
    if (.not. associated(buffer)) return
    call read_box(buffer, box_from(startx, starty, nx, ny))
    if (get_num_ranks() <= 1) return
    if (any(box_from(startx, starty, nx, ny) /= send_box(1))) return
    buffer%in_exchange = .true.
    do slot = 5, nsend
      call read_box(buffer, send_box(slot))
    end do
  end subroutine read_from_device

  subroutine write_to_device(from, to, startx, starty, nx, ny, blocking)
    real(go_wp), target, intent(in) :: from(:,:)
    type(c_ptr), intent(in) :: to
    integer, intent(in) :: startx, starty, nx, ny
    logical, intent(in) :: blocking
    type(buffer_type), pointer :: buffer
    integer :: slot
    if (blocking) continue
    buffer => callback_buffer(to, from)
    if (.not. associated(buffer)) return
    call write_box(buffer, box_from(startx, starty, nx, ny))
    if (.not. buffer%in_exchange) return
    if (any(box_from(startx, starty, nx, ny) /= receive_box(1))) return
    buffer%in_exchange = .false.
    do slot = 5, nrecv
      call write_box(buffer, receive_box(slot))
    end do
  end subroutine write_to_device

end module psyocl_fields
