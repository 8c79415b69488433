!> Gives a field its buffer, knows it again, and hooks the library's transfer calls into it.
!!
!! A field owns a buffer if it carries the buffer's key in `device_ptr`, and its data has the
!! buffer's host address and shape. Fortran copies the key along with a field, and allocators
!! reuse addresses, so a copy of a copy could pass for a dead original. But the host announces
!! that it reads a field before copying it, and a copy that is seen loses its key.
module psyocl_fields
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use parallel_mod, only: get_num_ranks
  use parallel_comms_mod, only: nsend, isrcsend, jsrcsend, nxsend, nysend, nrecv, idesrecv, jdesrecv, nxrecv, nyrecv
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_storage, only: prepare_write, drop_storage
  use psyocl_buffers
  use psyocl_shadows, only: check_unchanged
  use psyocl_coherence
  use psyocl_wraps, only: run_wraps
  implicit none
  private
  public :: WP_BYTES, ocl_initialise_buffer, ocl_is_on_device, attach, hook_into, own_buffer, attached_buffer, buffer_of
  public :: bring_to_device, bring_to_host, prepare_write, device_wrote, host_wrote, catch_up, release_field, mirrors
  public :: data_address

  !> So many earlier fields of one variable keep their device memory.
  integer, parameter :: EARLIER_KEPT = 2

contains

  !> Make sure that the field has a buffer. Residency is checked on every call of an invoke.
  subroutine ocl_initialise_buffer(field, name)
    type(r2d_field), target, intent(inout) :: field
    character(len=*), intent(in) :: name
    type(buffer_type), pointer :: buffer

    if (.not. allocated(field%data)) call fail('field ' // name // ' is passed to an invoke, but has no data')
    buffer => own_buffer(field, as_it_is=.true.)
    if (.not. associated(buffer) .and. .not. settings%managed) buffer => inherited_buffer(field, name)
    if (associated(buffer)) then
      buffer%home = address(c_loc(field))
      if (associated(buffer%shadow)) buffer%name = 'field ' // name
      call check_unchanged(buffer, whole_box(buffer))
    else
      call attach(field, name, settings%managed)
      buffer => attached_buffer(field, as_it_is=.true.)
      call bring_to_device(buffer)
    end if
  end subroutine ocl_initialise_buffer

  !> Whether the field has a buffer, and the device's copy is current but for single points.
  logical function ocl_is_on_device(field)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field, as_it_is=.true.)
    ocl_is_on_device = associated(buffer)
    if (ocl_is_on_device) ocl_is_on_device = buffer%newer /= ON_HOST
  end function ocl_is_on_device

  !> Give the field a new buffer, as yet without data: in device memory if `separate`, and
  !! otherwise in its host array if the device can work there.
  subroutine attach(field, name, managed, separate)
    type(r2d_field), target, intent(inout) :: field
    character(len=*), intent(in) :: name
    logical, intent(in) :: managed
    logical, optional, intent(in) :: separate
    type(buffer_type), pointer :: buffer
    integer(long) :: bytes
    logical :: within_host

    bytes = WP_BYTES * size(field%data, kind=long)
    call evict(data_address(field), bytes)
    call set_aside_earlier(address(c_loc(field)))
    within_host = in_place()
    if (present(separate)) within_host = within_host .and. .not. separate
    if (within_host) then
      buffer => new_buffer(bytes, 'field ' // name, data_address(field))
    else
      buffer => new_buffer(bytes, 'field ' // name)
    end if
    call register(buffer, data_address(field), bytes)
    buffer%nx = size(field%data, 1)
    buffer%ny = size(field%data, 2)
    buffer%managed = managed
    ! A buffer in a host array starts with that array's values.
    buffer%newer = merge(NEITHER, ON_HOST, within_host)
    if (settings%debug .or. state%verifying) call keep_shadow(buffer, buffer%host, bytes)
    call hook_into(field, buffer)
  end subroutine attach

  !> Make the field the owner of a buffer that mirrors its data.
  subroutine hook_into(field, buffer)
    type(r2d_field), target, intent(inout) :: field
    type(buffer_type), intent(inout) :: buffer
    buffer%home = address(c_loc(field))
    field%device_ptr = pointer_to(buffer%key)
    field%data_on_device = .true.
    field%read_from_device_f => read_from_device
    field%write_to_device_f => write_to_device
    nullify(field%read_from_device_c, field%write_to_device_c)
  end subroutine hook_into

  logical function in_place()
    in_place = state%shares_memory .and. .not. settings%separate
  end function in_place

  integer(handle) function data_address(field)
    type(r2d_field), target, intent(in) :: field
    data_address = address(c_loc(field%data))
  end function data_address

  !> The buffer that the field owns, if any. Seeing a copy changes its flag, which is ours to set
  !! even where the host code only reads the field. With `as_it_is`, the caller does not need its values.
  function own_buffer(field, as_it_is) result(buffer)
    type(r2d_field), target, intent(in) :: field
    logical, optional, intent(in) :: as_it_is
    type(buffer_type), pointer :: buffer
    type(r2d_field), pointer :: copy
    buffer => null()
    if (.not. allocated(field%data)) return
    if (.not. field%data_on_device) return
    buffer => find_buffer(field%device_ptr)
    if (mirrors(buffer, field)) then
      if (.not. present(as_it_is) .or. buffer%wrap_count > 0 .or. associated(buffer%saved)) call catch_up(buffer)
      if (associated(buffer)) return
    else if (.not. is_managed(buffer)) then
      buffer => null()
      return
    end if
    buffer => null()
    copy => field
    copy%data_on_device = .false.
  end function own_buffer

  logical function mirrors(buffer, field)
    type(buffer_type), pointer, intent(in) :: buffer
    type(r2d_field), target, intent(in) :: field
    mirrors = associated(buffer)
    if (mirrors) mirrors = buffer%host == data_address(field) .and. .not. buffer%in_transit .and. &
                               size(field%data, 1) == buffer%nx .and. size(field%data, 2) == buffer%ny
  end function mirrors

  !> Whether the key that found this buffer, or none, dates from code generated with sync=auto.
  logical function is_managed(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    is_managed = settings%managed .or. settings%name == ''
    if (associated(buffer)) is_managed = buffer%managed
  end function is_managed

  !> For host code: the field's buffer, if it has one. If not, any mirror of its memory is a
  !! freed field's.
  function buffer_of(field, as_it_is) result(buffer)
    type(r2d_field), target, intent(in) :: field
    logical, optional, intent(in) :: as_it_is
    type(buffer_type), pointer :: buffer
    buffer => null()
    if (.not. started() .or. .not. allocated(field%data)) return
    buffer => own_buffer(field, as_it_is)
    if (.not. associated(buffer)) call evict(data_address(field), WP_BYTES * size(field%data, kind=long))
  end function buffer_of

  impure elemental subroutine release_field(field)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    call release_buffer(buffer)
  end subroutine release_field

  !> The buffer of a field that has been through ocl_initialise_buffer in this invoke.
  function attached_buffer(field, as_it_is) result(buffer)
    type(r2d_field), intent(in) :: field
    logical, optional, intent(in) :: as_it_is
    type(buffer_type), pointer :: buffer
    buffer => find_buffer(field%device_ptr)
    if (.not. associated(buffer)) call fail('a field of this invoke shares host memory with another field')
    if (.not. present(as_it_is)) call settle(buffer)
  end function attached_buffer

  !> Reclaim device memory from the earlier fields of the variable at `home`. They have almost
  !! surely gone out of scope, but a function's result, say, lives on elsewhere. So values that
  !! only the device has are saved, though not in the host array, which may have been freed.
  subroutine set_aside_earlier(home)
    integer(handle), intent(in) :: home
    type(buffer_type), pointer :: buffer, next
    integer :: seen
    seen = 0
    next => state%buffers
    do while (associated(next))
      buffer => next
      next => buffer%next
      if (buffer%home /= home .or. .not. buffer%managed .or. buffer%in_place .or. .not. associated(buffer%storage)) cycle
      seen = seen + 1
      if (seen <= EARLIER_KEPT) cycle
      call settle(buffer)
      if (buffer%newer /= ON_DEVICE) then
        call release_buffer(buffer)
      else if (buffer%probes%changed%count == 0 .and. buffer%wrap_count == 0) then
        allocate(buffer%saved(buffer%host_bytes))
        call transfer_bytes(buffer, address(c_loc(buffer%saved)), buffer%host_bytes, .false.)
        call drop_storage(buffer, reusable=.false.)
      end if
    end do
  end subroutine set_aside_earlier

  !> Whenever a field turns up, finish what was put off. If it was set aside, that is to give the
  !! host its values, except in the box `written`, and to release the buffer.
  subroutine catch_up(buffer, written)
    type(buffer_type), pointer, intent(inout) :: buffer
    integer, optional, intent(in) :: written(4)
    real(go_wp), pointer, contiguous :: saved(:,:), values(:,:)
    call settle(buffer)
    if (buffer%wrap_count > 0) call run_wraps(buffer)
    if (.not. associated(buffer%saved)) return
    if (present(written)) then
      call c_f_pointer(c_loc(buffer%saved), saved, [buffer%nx, buffer%ny])
      values => host_values(buffer)
      associate (i1 => max(written(1), 1), i2 => min(written(2), buffer%nx), &
                 j1 => max(written(3), 1), j2 => min(written(4), buffer%ny))
        saved(i1:i2, j1:j2) = values(i1:i2, j1:j2)
      end associate
    end if
    call copy_bytes(buffer%host, address(c_loc(buffer%saved)), buffer%host_bytes)
    call release_buffer(buffer)
  end subroutine catch_up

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
      call follow(buffer, data_address(field))
    end if
  end function inherited_buffer

  !> Make the buffer mirror another host array, whose values count as stale.
  subroutine follow(buffer, host)
    type(buffer_type), intent(inout) :: buffer
    integer(handle), intent(in) :: host
    buffer%host = host
    call device_wrote(buffer)
    if (associated(buffer%shadow)) call keep_shadow(buffer, host, buffer%host_bytes)
  end subroutine follow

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
  !! The host has just changed the box `written`.
  function callback_buffer(key, values, written) result(buffer)
    type(c_ptr), intent(in) :: key
    real(go_wp), target, intent(in) :: values(:,:)
    integer, optional, intent(in) :: written(4)
    type(buffer_type), pointer :: buffer
    buffer => find_buffer(key)
    if (.not. associated(buffer)) return
    if (any(shape(values) /= [buffer%nx, buffer%ny])) then
      buffer => null()
    else if (buffer%host /= address(c_loc(values(1,1)))) then
      if (buffer%managed .or. buffer%in_place) then
        buffer => null()
      else
        call follow(buffer, address(c_loc(values(1,1))))
      end if
    else
      call catch_up(buffer, written)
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
    buffer => callback_buffer(to, from, box_from(startx, starty, nx, ny))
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
