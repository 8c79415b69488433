!> Read-only arrays on the device: grid properties and imported tables.
module psyocl_grids
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_buffers
  use psyocl_limits, only: takes_whole_rows
  use psyocl_open_sea, only: append_map
  use psyocl_shadows, only: report_missed_write
  implicit none
  private
  public :: grid_buffer, uploaded, update_table, watch_array, watched_array

contains

  !> The buffer of a grid array, whose handle the grid keeps in `device`.
  function grid_buffer(host, nx, ny, element, device, name, is_mask) result(buffer)
    integer(handle), intent(in) :: host
    integer, intent(in) :: nx, ny
    integer(long), intent(in) :: element
    type(c_ptr), intent(inout) :: device
    character(len=*), intent(in) :: name
    logical, intent(in) :: is_mask
    type(buffer_type), pointer :: buffer
    integer(long), pointer :: wide(:,:)
    integer(c_int32_t), allocatable, target :: narrowed(:,:)

    buffer => find_buffer(device)
    if (associated(buffer)) then
      if (buffer%host == host .and. buffer%nx == nx .and. buffer%ny == ny) then
        if (still_current(buffer, element, name)) return
      end if
    end if
    call evict(host, element * nx * ny)
    if (is_mask .and. element == 8) then
      ! Kernels take masks as 32-bit integers, whatever the compiler's default is.
      call c_f_pointer(pointer_to(host), wide, [nx, ny])
      allocate(narrowed, source=int(wide, c_int32_t))
      buffer => uploaded(address(c_loc(narrowed)), nx, ny, 4_long, name, is_mask)
    else
      buffer => uploaded(host, nx, ny, element, name, is_mask)
    end if
    call register(buffer, host, element * nx * ny)
    ! Lists of points are built from the mask. Where the host reports changes at all, it is worth
    ! knowing whether the mask is among them.
    if ((is_mask .and. state%grid_epoch > 0) .or. checking()) call keep_shadow(buffer, host, buffer%host_bytes)
    device = pointer_to(buffer%key)
  end function grid_buffer

  !> Whether to look for changes that the host has not announced.
  logical function checking()
    checking = settings%debug .or. state%verifying
  end function checking

  logical function still_current(buffer, element, name)
    type(buffer_type), intent(inout) :: buffer
    integer(long), intent(in) :: element
    character(len=*), intent(in) :: name
    logical :: announced
    announced = buffer%epoch /= state%grid_epoch
    buffer%epoch = state%grid_epoch
    if (associated(buffer%shadow) .and. (announced .or. checking())) then
      still_current = same_bytes(buffer%host, address(c_loc(buffer%shadow)), element * buffer%nx * buffer%ny)
    else
      still_current = .not. announced
    end if
    if (.not. (still_current .or. announced)) call report_missed_write('the host changed grid array ' // name // &
      ' after its first use, and the device will not see it; set it before the first invoke, or generate with sync=auto')
  end function still_current

  !> An array that is constant along an axis is stored as one row, column or element, and a
  !! mask of small values as bytes. For a GPU those may be followed by a map of the open sea.
  function uploaded(host, nx, ny, element, name, is_mask) result(buffer)
    integer(handle), intent(in) :: host
    integer, intent(in) :: nx, ny
    integer(long), intent(in) :: element
    character(len=*), intent(in) :: name
    logical, intent(in) :: is_mask
    type(buffer_type), pointer :: buffer
    integer(c_int8_t), pointer :: bytes(:,:,:)
    integer(c_int8_t), allocatable, target :: kept(:,:,:)
    integer(c_int8_t) :: first(8)
    integer(long) :: size_kept
    integer(handle) :: start
    integer :: extent(2)

    extent = [nx, ny]
    if (settings%specialise) extent = varying_extent(host, nx, ny, element)
    call c_f_pointer(pointer_to(host), bytes, [int(element), nx, ny])
    first = 0
    if (all(extent == 1)) then
      first(:element) = bytes(:, 1, 1)
    else if (is_mask .and. settings%specialise) then
      call narrow(host, nx, extent, kept)
      if (allocated(kept)) first(1) = 1
      if (allocated(kept) .and. all(extent > 1) .and. .not. takes_whole_rows()) then
        if (append_map(kept)) first = transfer(int(ny, long), first)
      end if
    end if
    if (extent(1) < nx .and. .not. allocated(kept)) allocate(kept, source=bytes(:, :1, :extent(2)))
    start = host
    size_kept = element * nx * extent(2)
    if (allocated(kept)) then
      start = address(c_loc(kept))
      size_kept = size(kept, kind=long)
    end if
    buffer => new_buffer(size_kept, 'grid array ' // name)
    call transfer_bytes(buffer, start, size_kept, .true.)
    buffer%nx = nx
    buffer%ny = ny
    buffer%stride_i = merge(1, 0, extent(1) > 1)
    buffer%stride_j = merge(extent(1), 0, extent(2) > 1)
    buffer%first = transfer(first, buffer%first)
    buffer%epoch = state%grid_epoch
  end function uploaded

  !> A corner of an integer array as bytes; not allocated if some value does not fit.
  subroutine narrow(host, nx, extent, bytes)
    integer(handle), intent(in) :: host
    integer, intent(in) :: nx, extent(2)
    integer(c_int8_t), allocatable, intent(out) :: bytes(:,:,:)
    integer(c_int32_t), pointer, contiguous :: values(:,:)
    integer :: i, j
    call c_f_pointer(pointer_to(host), values, [nx, extent(2)])
    allocate(bytes(extent(1), extent(2), 1))
    do j = 1, extent(2)
      do i = 1, extent(1)
        if (values(i,j) < -127 .or. values(i,j) > 127) then
          deallocate(bytes)
          return
        end if
        bytes(i,j,1) = int(values(i,j), c_int8_t)
      end do
    end do
  end subroutine narrow

  !> The array's extents, with 1 for an axis along which not a bit changes.
  function varying_extent(host, nx, ny, element) result(extent)
    integer(handle), intent(in) :: host
    integer, intent(in) :: nx, ny
    integer(long), intent(in) :: element
    integer :: extent(2), j
    integer(handle) :: row
    extent = [nx, ny]
    if (same_bytes(host, host + element * nx, element * nx * (ny - 1))) extent(2) = 1
    do j = 0, extent(2) - 1
      row = host + element * nx * j
      if (.not. same_bytes(row, row + element, element * (nx - 1))) return
    end do
    extent(1) = 1
  end function varying_extent

  !> Make `buffer` hold these host bytes, sending them only if they differ from last time. They
  !! are not even compared if `name` begins with a watched array that has had no change announced.
  subroutine update_table(buffer, host, bytes, name)
    type(buffer_type), pointer, intent(inout) :: buffer
    integer(handle), intent(in) :: host
    integer(long), intent(in) :: bytes
    character(len=*), intent(in) :: name
    type(watched_type), pointer :: watched
    logical :: trusted
    integer :: epoch

    watched => watched_array(name(:scan(name // '%', '%(') - 1))
    epoch = 0
    if (associated(watched)) epoch = watched%epoch
    if (associated(buffer)) then
      if (buffer%host_bytes /= bytes) call release_buffer(buffer)
    end if
    if (associated(buffer)) then
      trusted = epoch > 0 .and. epoch == buffer%epoch .and. host == buffer%host
      buffer%epoch = epoch
      buffer%host = host
      if (bytes == 0 .or. (trusted .and. .not. checking())) return
      if (same_bytes(host, address(c_loc(buffer%shadow)), bytes)) return
      if (trusted) call report_missed_write('the host changed array ' // name // ', and the device will not see it')
    else
      buffer => new_buffer(bytes, 'array ' // name)
      buffer%epoch = epoch
      buffer%host = host
      buffer%host_bytes = bytes
    end if
    call keep_shadow(buffer, host, bytes)
    call transfer_bytes(buffer, host, bytes, .true.)
  end subroutine update_table

  !> From now on, the uses of this array by host code are announced.
  subroutine watch_array(name)
    character(len=*), intent(in) :: name
    type(watched_type), pointer :: watched
    if (.not. started()) return
    if (associated(watched_array(name))) return
    allocate(watched)
    watched%name = name
    watched%next => state%watched
    state%watched => watched
  end subroutine watch_array

  !> The record of a module's array, if its changes are announced.
  function watched_array(name) result(watched)
    character(len=*), intent(in) :: name
    type(watched_type), pointer :: watched
    watched => state%watched
    do while (associated(watched))
      if (watched%name == lower(name)) return
      watched => watched%next
    end do
  end function watched_array

end module psyocl_grids
