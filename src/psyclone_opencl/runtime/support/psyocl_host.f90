!> What the algorithm layer calls around host statements that touch a field's data.
!! Each does nothing unless data must move.
module psyocl_host
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use psyocl_system
  use psyocl_state
  use psyocl_coherence, only: read_points, write_points
  use psyocl_fields
  use psyocl_grids, only: watch_array, watched_array
  use psyocl_columns
  use psyocl_copies, only: ocl_copy_field, ocl_assign_field, ocl_assign_allocatable, ocl_assign_data
  implicit none
  private
  public :: ocl_host_read, ocl_host_write, ocl_host_overwrite, ocl_host_read_box, ocl_host_wrote_box
  public :: ocl_host_release, ocl_host_detach, ocl_host_read_pointer, ocl_host_write_pointer
  public :: ocl_host_hand_over, ocl_host_take_over, ocl_host_point, ocl_host_watch_table, ocl_host_table_changed
  public :: ocl_host_follow_columns, ocl_host_read_columns, ocl_host_write_columns, ocl_columns_written, ocl_no_halo_in_columns
  public :: ocl_host_forget_columns
  public :: ocl_host_grids_changed, ocl_copy_field, ocl_assign_field, ocl_assign_allocatable, ocl_assign_data

  interface ocl_host_read_pointer
    module procedure read_pointer_0, read_pointer_1, read_pointer_2
  end interface
  interface ocl_host_write_pointer
    module procedure write_pointer_0, write_pointer_1, write_pointer_2
  end interface

contains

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

  !> Before a statement that touches only this box, which is given in the data's own bounds.
  subroutine ocl_host_read_box(field, i1, i2, j1, j2)
    type(r2d_field), target, intent(in) :: field
    integer, intent(in) :: i1, i2, j1, j2
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (associated(buffer)) call read_points(buffer, from_one(field, i1, i2, j1, j2))
  end subroutine ocl_host_read_box

  !> After that statement has changed the box.
  subroutine ocl_host_wrote_box(field, i1, i2, j1, j2)
    type(r2d_field), target, intent(in) :: field
    integer, intent(in) :: i1, i2, j1, j2
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (associated(buffer)) call write_points(buffer, from_one(field, i1, i2, j1, j2))
  end subroutine ocl_host_wrote_box

  !> The part of a box that lies in the field's data, counted from 1.
  pure function from_one(field, i1, i2, j1, j2) result(box)
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: i1, i2, j1, j2
    integer :: box(4), low(2), high(2)
    low = lbound(field%data)
    high = ubound(field%data)
    box(1::2) = min(max([i1, j1], low), high + 1) - low + 1
    box(2::2) = max(min([i2, j2], high), low - 1) - low + 1
  end function from_one

  !> Before the field is freed or assigned to.
  impure elemental subroutine ocl_host_release(field)
    type(r2d_field), target, intent(in) :: field
    call release_field(field)
  end subroutine ocl_host_release

  !> After the field has been assigned to: it is a field of its own, not yet on the device.
  impure elemental subroutine ocl_host_detach(field)
    type(r2d_field), target, intent(inout) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (.not. associated(buffer)) field%data_on_device = .false.
  end subroutine ocl_host_detach

  !> Before move_alloc takes the field's data. The buffer waits for the field that gets it.
  subroutine ocl_host_hand_over(field)
    type(r2d_field), target, intent(inout) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    field%data_on_device = .false.
    if (.not. associated(buffer)) return
    buffer%in_transit = .true.
    buffer%home = 0
  end subroutine ocl_host_hand_over

  !> After move_alloc has given the field data that was handed over.
  subroutine ocl_host_take_over(field)
    type(r2d_field), target, intent(inout) :: field
    type(buffer_type), pointer :: buffer
    field%data_on_device = .false.
    if (.not. started() .or. .not. allocated(field%data)) return
    buffer => buffer_at(data_address(field))
    if (.not. associated(buffer)) return
    if (.not. buffer%in_transit) return
    buffer%in_transit = .false.
    call hook_into(field, buffer)
  end subroutine ocl_host_take_over

  !> Before a pointer is aimed at the data, so that no freed field's buffer is found at its address.
  impure elemental subroutine ocl_host_point(field)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: ignored
    ignored => buffer_of(field, as_it_is=.true.)
  end subroutine ocl_host_point

  !> Before or after the host changes a grid array.
  subroutine ocl_host_grids_changed()
    if (started()) state%grid_epoch = mod(state%grid_epoch + 1, huge(1))
  end subroutine ocl_host_grids_changed

  !> Before an invoke: every change of this module array, which kernels read, is announced.
  subroutine ocl_host_watch_table(name)
    character(len=*), intent(in) :: name
    call watch_array(name)
  end subroutine ocl_host_watch_table

  !> Before the host changes such an array.
  subroutine ocl_host_table_changed(name)
    character(len=*), intent(in) :: name
    type(watched_type), pointer :: watched
    if (.not. started()) return
    watched => watched_array(name)
    if (associated(watched)) watched%epoch = mod(watched%epoch, huge(1)) + 1
  end subroutine ocl_host_table_changed

  !> Announce an access to whichever field holds this element.
  subroutine announce_place(place, writes)
    type(c_ptr), intent(in) :: place
    logical, intent(in) :: writes
    type(buffer_type), pointer :: buffer
    if (.not. started()) return
    buffer => buffer_at(address(place))
    if (associated(buffer)) call catch_up(buffer)
    call announce(buffer, writes)
  end subroutine announce_place

  function buffer_at(place) result(buffer)
    integer(handle), intent(in) :: place
    type(buffer_type), pointer :: buffer
    buffer => state%buffers
    do while (associated(buffer))
      if (place >= buffer%host .and. place < buffer%host + buffer%host_bytes) return
      buffer => buffer%next
    end do
  end function buffer_at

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

end module psyocl_host
