!> Assignments and copies of fields, done where the current data is.
module psyocl_copies
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use region_mod, only: region_type
  use field_mod, only: r2d_field, copy_field
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: tally
  use psyocl_storage, only: share_storage
  use psyocl_buffers, only: find_buffer, release_buffer, whole_box, keep_shadow, asks_settler
  use psyocl_coherence, only: leave_host_array, read_box
  use psyocl_shadows, only: poison, check_unchanged
  use psyocl_fields
  use psyocl_points, only: is_small
  use psyocl_wraps, only: add_wrap
  use psyocl_utilities, only: field_view, copy_on_device
  implicit none
  private
  public :: ocl_assign_field, ocl_assign_allocatable, ocl_assign_data, ocl_copy_field

  !> `to = from`, for fields and arrays of them.
  interface ocl_assign_field
    module procedure assign_field, assign_list
  end interface
  !> The same where `to` is allocatable. An array is also given `lbound(from)`.
  interface ocl_assign_allocatable
    module procedure assign_allocatable_field, assign_allocatable_list
  end interface
  interface ocl_copy_field
    module procedure copy_whole, copy_region
  end interface

  !> After so many assignments from a field that lies in its host array, it gets device memory.
  integer, parameter :: ASSIGNMENTS_IN_PLACE = 1

contains

  impure elemental subroutine assign_field(to, from)
    type(r2d_field), target, intent(inout) :: to
    type(r2d_field), target, intent(in) :: from
    type(buffer_type), pointer :: buffer
    type(r2d_field), pointer :: original
    original => from
    if (associated(original, to)) return
    buffer => buffer_of(to)
    if (.not. same_bounds(to, from)) call reallocate(to, from, buffer)
    call assign_all_but_data(to, original)
    if (associated(buffer)) call hook_into(to, buffer)
    if (allocated(from%data)) call assign_values(to, original)
  end subroutine assign_field

  !> The two may be sections of one array, as in `level(2:3) = level(1:2)`.
  subroutine assign_list(to, from)
    type(r2d_field), target, intent(inout) :: to(:)
    type(r2d_field), target, intent(in) :: from(:)
    type(r2d_field), allocatable :: held(:)
    integer(handle) :: sources(size(from))
    integer :: k
    sources = [(address(c_loc(from(k))), k = 1, size(from))]
    if (any([(any(sources(k + 1:) == address(c_loc(to(k)))), k = 1, size(to))])) then
      allocate(held(size(from)))
      call assign_field(held, from)
      call assign_field(to, held)
      call release_field(held)
    else
      do k = 1, size(to)
        call assign_field(to(k), from(k))
      end do
    end if
  end subroutine assign_list

  subroutine assign_allocatable_field(to, from)
    type(r2d_field), allocatable, target, intent(inout) :: to
    type(r2d_field), target, intent(in) :: from
    if (.not. allocated(to)) allocate(to)
    call assign_field(to, from)
  end subroutine assign_allocatable_field

  subroutine assign_allocatable_list(to, from, lower)
    type(r2d_field), allocatable, target, intent(inout) :: to(:)
    type(r2d_field), target, intent(in) :: from(:)
    integer, intent(in) :: lower(1)
    type(r2d_field), allocatable :: held(:)
    if (allocated(to)) then
      if (size(to) == size(from)) then
        call assign_list(to, from)
        return
      end if
    end if
    allocate(held(lower(1):lower(1) + size(from) - 1))
    call assign_field(held, from)
    if (allocated(to)) call release_field(to)
    call move_alloc(held, to)
  end subroutine assign_allocatable_list

  !> `to%data = from%data`
  subroutine ocl_assign_data(to, from)
    type(r2d_field), target, intent(inout) :: to
    type(r2d_field), target, intent(in) :: from
    type(buffer_type), pointer :: buffer
    type(r2d_field), pointer :: original
    logical :: fits
    original => from
    if (associated(original, to)) return
    buffer => buffer_of(to)
    fits = allocated(to%data)
    if (fits) fits = all(shape(to%data) == shape(from%data))
    if (.not. fits) call reallocate(to, from, buffer)
    call assign_values(to, original)
  end subroutine ocl_assign_data

  subroutine reallocate(to, from, buffer)
    type(r2d_field), intent(inout) :: to
    type(r2d_field), intent(in) :: from
    type(buffer_type), pointer, intent(inout) :: buffer
    call release_buffer(buffer)
    to%data_on_device = .false.
    if (allocated(to%data)) deallocate(to%data)
    if (allocated(from%data)) allocate(to%data(lbound(from%data, 1):ubound(from%data, 1), &
                                               lbound(from%data, 2):ubound(from%data, 2)))
  end subroutine reallocate

  !> If the device has the values, the two fields share its storage, and neither host array is
  !! touched. `from` may get a new key.
  subroutine assign_values(to, from)
    type(r2d_field), target, intent(inout) :: to, from
    type(buffer_type), pointer :: source, buffer
    source => buffer_of(from)
    buffer => buffer_of(to)
    if (associated(source)) call count_assignment(source, from)
    if (is_device_result(buffer) .and. .not. current_on_device(source)) then
      ! The values would have to be sent anyway. If `from` keeps them, it need not be sent again.
      if (.not. associated(source)) call attach(from, copy_name(buffer), buffer%managed, separate=.true.)
      source => attached_buffer(from)
      buffer => buffer_of(to)
      call bring_to_device(source)
    end if
    if (current_on_device(source)) then
      call share(to, buffer, from, source)
    else
      if (associated(source)) call bring_to_host(source)
      if (associated(buffer)) call host_wrote(buffer)
      if (size(to%data) > 0) call copy_bytes(data_address(to), data_address(from), WP_BYTES * size(to%data, kind=long))
    end if
  end subroutine assign_values

  !> Whether the device wrote a field last, in memory of its own.
  logical function is_device_result(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    is_device_result = current_on_device(buffer)
    if (is_device_result) is_device_result = buffer%newer == ON_DEVICE
  end function is_device_result

  logical function same_bounds(a, b)
    type(r2d_field), intent(in) :: a, b
    same_bounds = allocated(a%data) .and. allocated(b%data)
    if (same_bounds) same_bounds = all(lbound(a%data) == lbound(b%data) .and. ubound(a%data) == ubound(b%data))
  end function same_bounds

  !> By intrinsic assignment, since a model's own field type may have further components. `from`
  !! is put back as it was.
  subroutine assign_all_but_data(to, from)
    type(r2d_field), intent(inout) :: to, from
    real(go_wp), allocatable :: to_data(:,:), from_data(:,:)
    call move_alloc(to%data, to_data)
    call move_alloc(from%data, from_data)
    to = from
    call move_alloc(to_data, to%data)
    call move_alloc(from_data, from%data)
    to%data_on_device = .false.
  end subroutine assign_all_but_data

  subroutine share(to, buffer, from, source)
    type(r2d_field), target, intent(inout) :: to, from
    type(buffer_type), pointer, intent(inout) :: buffer
    type(buffer_type), pointer, intent(in) :: source
    call check_unchanged(source, whole_box(source))
    call bring_to_device(source)
    if (associated(buffer)) then
      if (buffer%in_place) call release_buffer(buffer)
    end if
    if (.not. associated(buffer)) then
      call attach(to, copy_name(source), source%managed, separate=.true.)
      buffer => attached_buffer(to)
    end if
    call number(from, source)
    call number(to, buffer)
    call share_storage(buffer, source)
    call device_wrote(buffer)
    if (associated(buffer%shadow)) call keep_shadow(buffer, buffer%host, buffer%host_bytes)
    call poison(buffer)
    if (associated(to%grid, from%grid)) buffer%halo = source%halo
  end subroutine share

  !> A field that shares storage will change its OpenCL handle, so its key becomes a number.
  !! The number is odd, which no handle is.
  subroutine number(field, buffer)
    type(r2d_field), target, intent(inout) :: field
    type(buffer_type), intent(inout) :: buffer
    if (btest(buffer%key, 0)) return
    state%serial = state%serial + 1
    buffer%key = 2 * state%serial + 1
    call hook_into(field, buffer)
  end subroutine number

  !> Storage in a host array cannot be shared. One assignment may be a snapshot, but a field that
  !! is assigned again and again is a time level, and is better off in memory of its own.
  subroutine count_assignment(buffer, field)
    type(buffer_type), intent(inout) :: buffer
    type(r2d_field), target, intent(inout) :: field
    if (.not. buffer%in_place .or. buffer%newer == ON_HOST) return
    buffer%assignments = buffer%assignments + 1
    if (buffer%assignments <= ASSIGNMENTS_IN_PLACE) return
    call number(field, buffer)
    call leave_host_array(buffer)
  end subroutine count_assignment

  function copy_name(source) result(name)
    type(buffer_type), intent(in) :: source
    character(len=:), allocatable :: name
    name = trim(source%name(len('field ') + 1:))
    if (index(name, 'copy of ') /= 1) name = 'copy of ' // name
  end function copy_name

  subroutine before_host_write(field)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    buffer => buffer_of(field)
    if (.not. associated(buffer)) return
    call bring_to_host(buffer)
    call host_wrote(buffer)
  end subroutine before_host_write

  !> copy_field of a whole field, where the current data is.
  subroutine copy_whole(field_in, field_out)
    type(r2d_field), target, intent(in) :: field_in
    type(r2d_field), target, intent(inout) :: field_out
    type(buffer_type), pointer :: from, to
    from => buffer_of(field_in)
    if (current_on_device(from) .and. allocated(field_out%data)) then
      if (all(shape(field_in%data) == shape(field_out%data))) then
        if (.not. associated(buffer_of(field_out))) call attach(field_out, copy_name(from), from%managed)
        to => buffer_of(field_out)
        if (.not. associated(to, from)) call copy_box(to, [1, 1], from, [1, 1], shape(field_in%data))
        return
      end if
    end if
    if (associated(from)) call bring_to_host(from)
    call before_host_write(field_out)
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
    buffer => wrapping_buffer(field)
    if (current_on_device(buffer)) then
      if (all(lbound(field%data) == 1) .and. all(extent == [dest%xstop, dest%ystop] - to + 1) .and. &
          any(abs(to - from) >= extent) .and. &
          all(extent > 0 .and. min(from, to) >= 1 .and. max(from, to) + extent - 1 <= shape(field%data))) then
        if (is_small(buffer, [1, extent(1), 1, extent(2)]) .and. .not. associated(buffer%shadow)) then
          call bring_to_device(buffer)
          if (.not. asks_settler(buffer, JOIN_WRAP, [to, from, extent])) call add_wrap(buffer, to, from, extent)
          call device_wrote(buffer)
        else
          call catch_up(buffer)
          call copy_box(buffer, to, buffer, from, extent)
        end if
        return
      end if
    end if
    if (associated(buffer)) then
      if (buffer%in_place .and. is_small(buffer, [1, extent(1), 1, extent(2)])) then
        call read_box(buffer, [src%xstart, src%xstop, src%ystart, src%ystop])
        call copy_field(field, src, dest)
        call forget_halo(buffer%halo)
        return
      end if
    end if
    call before_host_write(field)
    call copy_field(field, src, dest)
  end subroutine copy_region

  !> As buffer_of, but work that has been put off stays so.
  function wrapping_buffer(field) result(buffer)
    type(r2d_field), target, intent(in) :: field
    type(buffer_type), pointer :: buffer
    if (started() .and. allocated(field%data) .and. field%data_on_device) then
      buffer => find_buffer(field%device_ptr)
      if (mirrors(buffer, field)) then
        if (buffer%wrap_count > 0 .or. buffer%settler /= 0) return
      end if
    end if
    buffer => buffer_of(field)
  end function wrapping_buffer

  logical function current_on_device(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    current_on_device = associated(buffer)
    if (current_on_device) current_on_device = .not. buffer%in_place .and. buffer%newer /= ON_HOST
  end function current_on_device

  subroutine copy_box(to, to_start, from, from_start, extent)
    type(buffer_type), pointer, intent(in) :: to, from
    integer, intent(in) :: to_start(2), from_start(2), extent(2)
    real(c_double) :: elapsed
    call check_unchanged(from, whole_box(from))
    call bring_to_device(from)
    if (.not. associated(to, from)) call prepare_write(to, keep=.false.)
    elapsed = copy_on_device(field_view(to, to_start(1), to_start(2)), field_view(from, from_start(1), from_start(2)), extent)
    call tally(state%on_device, WP_BYTES * extent(1) * extent(2), elapsed, to%name)
    call device_wrote(to)
    call poison(to)
    if (to%in_place) call bring_to_host(to)
  end subroutine copy_box

end module psyocl_copies
