!> What the algorithm layer calls around host statements that touch a field's data.
!! Each does nothing unless data must move.
module psyocl_host
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use region_mod, only: region_type
  use field_mod, only: r2d_field, copy_field
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: tally
  use psyocl_buffers, only: release_buffer, evict
  use psyocl_fields
  use psyocl_utilities, only: field_view, copy_on_device
  implicit none
  private
  public :: ocl_host_read, ocl_host_write, ocl_host_overwrite, ocl_host_read_box, ocl_host_wrote_box
  public :: ocl_host_release, ocl_host_detach, ocl_host_read_pointer, ocl_host_write_pointer
  public :: ocl_host_grids_changed, ocl_copy_field

  interface ocl_host_read_pointer
    module procedure read_pointer_0, read_pointer_1, read_pointer_2
  end interface
  interface ocl_host_write_pointer
    module procedure write_pointer_0, write_pointer_1, write_pointer_2
  end interface
  interface ocl_copy_field
    module procedure copy_whole, copy_region
  end interface

contains

  !> The field's buffer, if it has one. If not, any mirror of its memory is a freed field's.
  function buffer_of(field) result(buffer)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => null()
    if (.not. started() .or. .not. allocated(field%data)) return
    buffer => own_buffer(field)
    if (.not. associated(buffer)) call evict(data_address(field), WP_BYTES * size(field%data, kind=long))
  end function buffer_of

  subroutine announce(buffer, writes)
    type(buffer_type), pointer, intent(in) :: buffer
    logical, intent(in) :: writes
    if (.not. associated(buffer)) return
    call bring_to_host(buffer)
    if (writes) call host_wrote(buffer)
  end subroutine announce

  !> Before the host reads the data.
  impure elemental subroutine ocl_host_read(field)
    type(r2d_field), target, intent(in) :: field
    call announce(buffer_of(field), .false.)
  end subroutine ocl_host_read

  !> Before the host changes the data.
  impure elemental subroutine ocl_host_write(field)
    type(r2d_field), target, intent(in) :: field
    call announce(buffer_of(field), .true.)
  end subroutine ocl_host_write

  !> Before the host replaces all of the data without reading it.
  impure elemental subroutine ocl_host_overwrite(field)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (associated(buffer)) call host_wrote(buffer)
  end subroutine ocl_host_overwrite

  !> Before a statement that touches only this box.
  subroutine ocl_host_read_box(field, i1, i2, j1, j2)
    type(r2d_field), target, intent(in) :: field
    integer, intent(in) :: i1, i2, j1, j2
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (associated(buffer)) call read_box(buffer, [i1, i2, j1, j2])
  end subroutine ocl_host_read_box

  !> After that statement has changed the box.
  subroutine ocl_host_wrote_box(field, i1, i2, j1, j2)
    type(r2d_field), target, intent(in) :: field
    integer, intent(in) :: i1, i2, j1, j2
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (associated(buffer)) call write_box(buffer, [i1, i2, j1, j2])
  end subroutine ocl_host_wrote_box

  !> Before the field is freed or assigned to.
  impure elemental subroutine ocl_host_release(field)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    call release_buffer(buffer)
  end subroutine ocl_host_release

  !> After the field has been assigned to: it is a field of its own, not yet on the device.
  impure elemental subroutine ocl_host_detach(field)
    type(r2d_field), target, intent(inout) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (.not. associated(buffer)) field%data_on_device = .false.
  end subroutine ocl_host_detach

  !> Before or after the host changes a grid array.
  subroutine ocl_host_grids_changed()
    if (started()) state%grid_epoch = mod(state%grid_epoch + 1, huge(1))
  end subroutine ocl_host_grids_changed

  !> Announce an access to whichever field holds this element.
  subroutine announce_place(place, writes)
    type(c_ptr), intent(in) :: place
    logical, intent(in) :: writes
    type(buffer_type), pointer :: buffer
    if (.not. started()) return
    buffer => state%buffers
    do while (associated(buffer))
      if (address(place) >= buffer%host .and. address(place) < buffer%host + buffer%host_bytes) exit
      buffer => buffer%next
    end do
    call announce(buffer, writes)
  end subroutine announce_place

  subroutine read_pointer_0(p)
    real(go_wp), pointer, intent(in) :: p
    if (associated(p)) call announce_place(c_loc(p), .false.)
  end subroutine read_pointer_0

  subroutine read_pointer_1(p)
    real(go_wp), pointer, intent(in) :: p(:)
    call announce_place(start_1(p), .false.)
  end subroutine read_pointer_1

  subroutine read_pointer_2(p)
    real(go_wp), pointer, intent(in) :: p(:,:)
    call announce_place(start_2(p), .false.)
  end subroutine read_pointer_2

  subroutine write_pointer_0(p)
    real(go_wp), pointer, intent(in) :: p
    if (associated(p)) call announce_place(c_loc(p), .true.)
  end subroutine write_pointer_0

  subroutine write_pointer_1(p)
    real(go_wp), pointer, intent(in) :: p(:)
    call announce_place(start_1(p), .true.)
  end subroutine write_pointer_1

  subroutine write_pointer_2(p)
    real(go_wp), pointer, intent(in) :: p(:,:)
    call announce_place(start_2(p), .true.)
  end subroutine write_pointer_2

  type(c_ptr) function start_1(p)
    real(go_wp), pointer, intent(in) :: p(:)
    start_1 = c_null_ptr
    if (.not. associated(p)) return
    if (size(p) > 0) start_1 = c_loc(p(lbound(p, 1)))
  end function start_1

  type(c_ptr) function start_2(p)
    real(go_wp), pointer, intent(in) :: p(:,:)
    start_2 = c_null_ptr
    if (.not. associated(p)) return
    if (size(p) > 0) start_2 = c_loc(p(lbound(p, 1), lbound(p, 2)))
  end function start_2

  !> copy_field of a whole field, where the current data is.
  subroutine copy_whole(field_in, field_out)
    type(r2d_field), target, intent(in) :: field_in
    type(r2d_field), target, intent(inout) :: field_out
    type(buffer_type), pointer :: from, to
    from => buffer_of(field_in)
    if (current_on_device(from) .and. allocated(field_out%data)) then
      if (all(shape(field_in%data) == shape(field_out%data))) then
        if (.not. associated(buffer_of(field_out))) call attach(field_out, 'copy of ' // trim(from%name(7:)), from%managed)
        to => buffer_of(field_out)
        if (.not. associated(to, from)) call copy_box(to, [1, 1], from, [1, 1], shape(field_in%data))
        return
      end if
    end if
    call ocl_host_read(field_in)
    call ocl_host_write(field_out)
    call copy_field(field_in, field_out)
  end subroutine copy_whole

  !> copy_field from one region of a field to another, where the current data is.
  subroutine copy_region(field, src, dest)
    type(r2d_field), target, intent(inout) :: field
    type(region_type), intent(in) :: src, dest
    type(buffer_type), pointer :: buffer
    integer :: from(2), to(2), extent(2)
    from = [src%xstart, src%ystart]
    to = [dest%xstart, dest%ystart]
    extent = [src%xstop, src%ystop] - from + 1
    buffer => buffer_of(field)
    if (current_on_device(buffer)) then
      if (all(extent == [dest%xstop, dest%ystop] - to + 1) .and. any(abs(to - from) >= extent) .and. &
          all(extent > 0 .and. min(from, to) >= 1 .and. max(from, to) + extent - 1 <= shape(field%data))) then
        call copy_box(buffer, to, buffer, from, extent)
        return
      end if
    end if
    call ocl_host_write(field)
    call copy_field(field, src, dest)
  end subroutine copy_region

  logical function current_on_device(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    current_on_device = associated(buffer)
    if (current_on_device) current_on_device = .not. buffer%in_place .and. buffer%newer /= ON_HOST
  end function current_on_device

  subroutine copy_box(to, to_start, from, from_start, extent)
    type(buffer_type), pointer, intent(in) :: to, from
    integer, intent(in) :: to_start(2), from_start(2), extent(2)
    real(c_double) :: elapsed
    elapsed = copy_on_device(field_view(to, to_start(1), to_start(2)), field_view(from, from_start(1), from_start(2)), extent)
    call tally(state%on_device, WP_BYTES * extent(1) * extent(2), elapsed)
    call device_wrote(to)
    if (to%in_place) call bring_to_host(to)
  end subroutine copy_box

end module psyocl_host
