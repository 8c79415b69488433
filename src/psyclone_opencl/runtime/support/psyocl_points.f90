!> Moves single points, rows and columns of a field, many in one transfer.
!!
!! A model reads the same gauges and edges step after step. So each field lists the points that
!! the host has lately read, and the first read after a kernel has written it gathers them all.
!! Points that the host changes are listed too, and scattered before the device next needs them.
module psyocl_points
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use psyocl_system
  use psyocl_state
  use psyocl_buffers
  use psyocl_grids, only: update_table
  use psyocl_utilities, only: move_strips
  implicit none
  private
  public :: is_small, fetch_points, note_changed, send_changed, forget_changed, forget_fetched

  !> A point's mark is the number of gathers that it stays listed for, plus these bits.
  integer(c_int8_t), parameter :: LIFE = 7
  integer, parameter :: FETCHED_BIT = 3, CHANGED_BIT = 4
  !> A transfer of one point takes about as long as that of this many bytes in bulk.
  integer(long), parameter :: LATENCY_BYTES = 2**18
  integer, parameter :: LEAST_MISSES = 32

contains

  !> Whether a box is small enough to be handled as points.
  logical function is_small(buffer, box)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: box(4)
    is_small = area(box) <= capacity(buffer) / 4
  end function is_small

  !> Make the host's copy of the box current. False if the whole field had better be fetched.
  logical function fetch_points(buffer, box) result(done)
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: box(4)
    logical :: missing
    integer(long) :: point
    integer :: i, j

    call allocate_probes(buffer)
    associate (probes => buffer%probes, marks => buffer%probes%marks)
      missing = .false.
      do j = box(3), box(4)
        do i = box(1), box(2)
          point = offset(buffer, i, j)
          if (iand(marks(point), LIFE) == 0) then
            if (.not. appended(probes%wanted, point)) then
              call forget_wanted(probes)
              done = .false.
              return
            end if
          end if
          marks(point) = ior(marks(point), LIFE)
          missing = missing .or. .not. btest(marks(point), FETCHED_BIT)
        end do
      end do
      done = .not. missing .or. buffer%newer /= ON_DEVICE
      if (done) return
      probes%misses = probes%misses + 1
      probes%learning = probes%misses > max(int(LEAST_MISSES, long), buffer%host_bytes / LATENCY_BYTES)
      if (probes%learning) return
      call send_changed(buffer)
      if (probes%misses == 1 .and. probes%wanted%count > area(box)) then
        call gather(buffer)
      else
        call transfer_box(buffer, buffer%host, box, .false.)
        do j = box(3), box(4)
          do i = box(1), box(2)
            point = offset(buffer, i, j)
            marks(point) = ibset(marks(point), FETCHED_BIT)
          end do
        end do
      end if
    end associate
    done = .true.
  end function fetch_points

  !> Fetch every listed point that has been read lately, and strike off the others.
  subroutine gather(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    real(go_wp), allocatable, target :: values(:)
    real(go_wp), pointer, contiguous :: host(:)
    integer(long) :: point
    integer :: k, kept

    associate (wanted => buffer%probes%wanted, marks => buffer%probes%marks)
      kept = 0
      do k = 1, wanted%count
        point = wanted%offsets(k)
        marks(point) = marks(point) - 1_c_int8_t
        if (iand(marks(point), LIFE) == 0) cycle
        marks(point) = ibset(marks(point), FETCHED_BIT)
        kept = kept + 1
        wanted%offsets(kept) = point
      end do
      wanted%count = kept
      call prepare_transfer(buffer, wanted)
      call move_strips([buffer_pointer(buffer)], buffer%probes%values, wanted%table, kept, unpacks=.false.)
      allocate(values(kept))
      call transfer_bytes(buffer%probes%values, address(c_loc(values)), WP_BYTES * kept, .false.)
      host => flat_values(buffer)
      do k = 1, kept
        host(wanted%offsets(k) + 1) = values(k)
      end do
    end associate
  end subroutine gather

  !> List the points of the box as changed by the host. False if there are too many.
  logical function note_changed(buffer, box) result(done)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    integer(long) :: point
    integer :: i, j
    call allocate_probes(buffer)
    done = .false.
    do j = box(3), box(4)
      do i = box(1), box(2)
        point = offset(buffer, i, j)
        if (btest(buffer%probes%marks(point), CHANGED_BIT)) cycle
        if (.not. appended(buffer%probes%changed, point)) return
        buffer%probes%marks(point) = ibset(buffer%probes%marks(point), CHANGED_BIT)
      end do
    end do
    done = .true.
  end function note_changed

  !> Give the device the host's values of the changed points.
  subroutine send_changed(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    real(go_wp), allocatable, target :: values(:)
    real(go_wp), pointer, contiguous :: host(:)
    integer :: k
    associate (changed => buffer%probes%changed)
      if (changed%count == 0) return
      host => flat_values(buffer)
      allocate(values(changed%count))
      do k = 1, changed%count
        values(k) = host(changed%offsets(k) + 1)
      end do
      call prepare_transfer(buffer, changed)
      call transfer_bytes(buffer%probes%values, address(c_loc(values)), WP_BYTES * changed%count, .true.)
      call move_strips([buffer_pointer(buffer)], buffer%probes%values, changed%table, changed%count, unpacks=.true.)
    end associate
    call forget_changed(buffer%probes)
  end subroutine send_changed

  subroutine forget_changed(probes)
    type(probes_type), intent(inout) :: probes
    call clear_bit(probes%marks, probes%changed, CHANGED_BIT)
    probes%changed%count = 0
  end subroutine forget_changed

  !> The device has written the field, so no point of the host's copy is current.
  subroutine forget_fetched(probes)
    type(probes_type), intent(inout) :: probes
    if (probes%misses > 0) call clear_bit(probes%marks, probes%wanted, FETCHED_BIT)
    probes%misses = 0
    probes%learning = .false.
  end subroutine forget_fetched

  subroutine forget_wanted(probes)
    type(probes_type), intent(inout) :: probes
    integer :: bit
    do bit = 0, FETCHED_BIT
      call clear_bit(probes%marks, probes%wanted, bit)
    end do
    probes%wanted%count = 0
    probes%learning = .false.
  end subroutine forget_wanted

  subroutine clear_bit(marks, list, bit)
    integer(c_int8_t), pointer, contiguous, intent(in) :: marks(:)
    type(offsets_type), intent(in) :: list
    integer, intent(in) :: bit
    integer :: k
    do k = 1, list%count
      marks(list%offsets(k)) = ibclr(marks(list%offsets(k)), bit)
    end do
  end subroutine clear_bit

  !> Put the list on the device, unless it is there, and make room for its values.
  subroutine prepare_transfer(buffer, list)
    type(buffer_type), pointer, intent(in) :: buffer
    type(offsets_type), intent(inout) :: list
    call update_table(list%table, address(c_loc(list%offsets)), 8_long * list%count, 'of points')
    if (associated(buffer%probes%values)) then
      if (buffer%probes%values%storage%bytes >= WP_BYTES * list%count) return
    end if
    call release_buffer(buffer%probes%values)
    buffer%probes%values => new_buffer(2 * WP_BYTES * list%count, 'points of ' // buffer%name)
  end subroutine prepare_transfer

  subroutine allocate_probes(buffer)
    type(buffer_type), intent(inout) :: buffer
    if (associated(buffer%probes%marks)) return
    allocate(buffer%probes%marks(0:area(whole_box(buffer)) - 1), source=0_c_int8_t)
    allocate(buffer%probes%wanted%offsets(capacity(buffer)), buffer%probes%changed%offsets(capacity(buffer)))
  end subroutine allocate_probes

  logical function appended(list, point)
    type(offsets_type), intent(inout) :: list
    integer(long), intent(in) :: point
    appended = list%count < size(list%offsets)
    if (.not. appended) return
    list%count = list%count + 1
    list%offsets(list%count) = point
  end function appended

  !> The most points in a list: room for all four edges, two deep, and more on a large field.
  integer(long) function capacity(buffer)
    type(buffer_type), intent(in) :: buffer
    capacity = max(area(whole_box(buffer)) / 64, 4 * (int(buffer%nx, long) + buffer%ny))
  end function capacity

  function flat_values(buffer) result(values)
    type(buffer_type), intent(in) :: buffer
    real(go_wp), pointer, contiguous :: values(:)
    call c_f_pointer(pointer_to(buffer%host), values, [buffer%host_bytes / WP_BYTES])
  end function flat_values

  pure integer(long) function offset(buffer, i, j)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: i, j
    offset = (j - 1_long) * buffer%nx + i - 1
  end function offset

  pure integer(long) function area(box)
    integer, intent(in) :: box(4)
    area = (box(2) - box(1) + 1_long) * (box(4) - box(3) + 1)
  end function area

end module psyocl_points
