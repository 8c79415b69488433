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
  public :: is_small, fetch_points, note_changed, send_changed, forget_changed, forget_fetched, spares_fetched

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

    call allocate_probes(buffer)
    associate (probes => buffer%probes, marks => buffer%probes%marks)
      done = listed(probes%wanted, marks, buffer%nx, box, LIFE)
      if (.not. done) then
        call forget_wanted(probes)
        return
      end if
      missing = .not. btest(common_marks(marks, buffer%nx, box), FETCHED_BIT)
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
        call set_bit(marks, buffer%nx, box, FETCHED_BIT)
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
    call allocate_probes(buffer)
    done = listed(buffer%probes%changed, buffer%probes%marks, buffer%nx, box, ibset(0_c_int8_t, CHANGED_BIT))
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
    if (probes%changed%count > 0) call clear_bit(probes%marks, probes%changed, CHANGED_BIT)
    probes%changed%count = 0
  end subroutine forget_changed

  !> The device has written the field, so no point of the host's copy is current.
  subroutine forget_fetched(probes)
    type(probes_type), intent(inout) :: probes
    if (probes%misses > 0) call clear_bit(probes%marks, probes%wanted, FETCHED_BIT)
    probes%misses = 0
    probes%learning = .false.
  end subroutine forget_fetched

  !> Whether points have been fetched, and the box is a small one that holds no listed point.
  logical function spares_fetched(buffer, box)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: box(4)
    spares_fetched = buffer%probes%misses > 0 .and. .not. buffer%probes%learning .and. is_small(buffer, box)
    if (spares_fetched) spares_fetched = iand(any_marks(buffer%probes%marks, buffer%nx, box), LIFE) == 0
  end function spares_fetched

  subroutine forget_wanted(probes)
    type(probes_type), intent(inout) :: probes
    integer :: bit
    do bit = 0, FETCHED_BIT
      call clear_bit(probes%marks, probes%wanted, bit)
    end do
    probes%wanted%count = 0
    probes%learning = .false.
  end subroutine forget_wanted

  !> Give each point of the box these bits, and list those that had none of them. False if the list
  !! fills up. These loops run between launches, while the device is idle, so they take plain arrays.
  logical function listed(list, marks, nx, box, bits)
    type(offsets_type), intent(inout) :: list
    integer, value :: nx
    integer(c_int8_t), intent(inout) :: marks(nx,*)
    integer, intent(in) :: box(4)
    integer(c_int8_t), value :: bits
    integer(long), pointer, contiguous :: offsets(:)
    integer :: count, i, j
    offsets => list%offsets
    count = list%count
    listed = .false.
    each_row: do j = box(3), box(4)
      do i = box(1), box(2)
        if (iand(marks(i,j), bits) == 0) then
          if (count == size(offsets)) exit each_row
          count = count + 1
          offsets(count) = (j - 1_long) * nx + i - 1
        end if
        marks(i,j) = ior(marks(i,j), bits)
      end do
      listed = j == box(4)
    end do each_row
    list%count = count
  end function listed

  !> The bits that every point of the box has.
  pure integer(c_int8_t) function common_marks(marks, nx, box)
    integer, intent(in) :: nx, box(4)
    integer(c_int8_t), intent(in) :: marks(nx,*)
    common_marks = iall(marks(box(1):box(2), box(3):box(4)))
  end function common_marks

  !> The bits that some point of the box has.
  pure integer(c_int8_t) function any_marks(marks, nx, box)
    integer, intent(in) :: nx, box(4)
    integer(c_int8_t), intent(in) :: marks(nx,*)
    any_marks = iany(marks(box(1):box(2), box(3):box(4)))
  end function any_marks

  subroutine set_bit(marks, nx, box, bit)
    integer, intent(in) :: nx, box(4), bit
    integer(c_int8_t), intent(inout) :: marks(nx,*)
    marks(box(1):box(2), box(3):box(4)) = ibset(marks(box(1):box(2), box(3):box(4)), bit)
  end subroutine set_bit

  subroutine clear_bit(marks, list, bit)
    integer(c_int8_t), intent(inout) :: marks(0:*)
    type(offsets_type), intent(in) :: list
    integer, value :: bit
    integer(long), pointer, contiguous :: offsets(:)
    integer :: k
    offsets => list%offsets
    do k = 1, list%count
      marks(offsets(k)) = ibclr(marks(offsets(k)), bit)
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

  pure integer(long) function area(box)
    integer, intent(in) :: box(4)
    area = (box(2) - box(1) + 1_long) * (box(4) - box(3) + 1)
  end function area

end module psyocl_points
