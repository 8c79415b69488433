!> Joins copies of thin regions within fields, such as periodic wraps, into one launch.
!!
!! A copy is only noted. When the field is next used, its copies run together with those of other
!! fields that have the same ones. A copy may read what an earlier one wrote, as the rows of a
!! wrap carry the columns' ends into the corners, so each point is traced back to its origin.
module psyocl_wraps
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: tally
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  use psyocl_utilities
  implicit none
  private
  public :: add_wrap, run_wraps, is_target, wrap_origin, target_of

  !> A sequence of copies, each [i and j of the target, i and j of the source, width, height].
  type :: pattern_type
    integer :: wraps(6,MAX_WRAPS) = 0, pitch = 0
    !> The offset of each target and its origin. Not associated if the copies must run in turn.
    type(buffer_type), pointer :: pairs => null()
    integer :: count = 0
  end type pattern_type

  !> The latest patterns, and the place of the newest.
  type(pattern_type), target :: patterns(8)
  integer :: newest = 0

contains

  subroutine add_wrap(buffer, to, from, extent)
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: to(2), from(2), extent(2)
    if (buffer%wrap_count == MAX_WRAPS) call run_wraps(buffer)
    buffer%wrap_count = buffer%wrap_count + 1
    buffer%wraps(:, buffer%wrap_count) = [to, from, extent]
  end subroutine add_wrap

  subroutine run_wraps(buffer)
    type(buffer_type), pointer, intent(in) :: buffer
    type(buffer_pointer) :: fields(WRAPPED_FIELDS)
    type(pattern_type), pointer :: pattern
    type(buffer_type), pointer :: other
    integer :: joined, k

    pattern => pattern_of(buffer)
    fields(1)%buffer => buffer
    joined = 1
    if (associated(pattern%pairs)) then
      other => state%buffers
      do while (associated(other) .and. joined < size(fields))
        if (follows(other, pattern) .and. .not. associated(other, buffer)) then
          joined = joined + 1
          fields(joined)%buffer => other
        end if
        other => other%next
      end do
      call tally(state%on_device, WP_BYTES * pattern%count * joined, &
                 wrap_on_device(fields(:joined), pattern%pairs, pattern%count), 'wraps of ' // buffer%name)
    else
      do k = 1, buffer%wrap_count
        associate (wrap => buffer%wraps(:,k))
          call tally(state%on_device, WP_BYTES * wrap(5) * wrap(6), &
                     copy_on_device(field_view(buffer, wrap(1), wrap(2)), field_view(buffer, wrap(3), wrap(4)), wrap(5:6)), &
                     'wraps of ' // buffer%name)
        end associate
      end do
    end if
    do k = 1, joined
      fields(k)%buffer%wraps = 0
      fields(k)%buffer%wrap_count = 0
    end do
  end subroutine run_wraps

  pure logical function follows(buffer, pattern)
    type(buffer_type), intent(in) :: buffer
    type(pattern_type), intent(in) :: pattern
    follows = buffer%nx == pattern%pitch .and. all(buffer%wraps == pattern%wraps)
  end function follows

  !> A pattern gets its table when it is met for the second time: most are met once or always.
  function pattern_of(buffer) result(pattern)
    type(buffer_type), intent(in) :: buffer
    type(pattern_type), pointer :: pattern
    integer :: k
    do k = 1, size(patterns)
      pattern => patterns(k)
      if (.not. follows(buffer, pattern)) cycle
      if (pattern%count == 0) call make_table(pattern, buffer%wraps(:, :buffer%wrap_count))
      return
    end do
    newest = mod(newest, size(patterns)) + 1
    pattern => patterns(newest)
    call release_buffer(pattern%pairs)
    pattern = pattern_type(buffer%wraps, buffer%nx)
  end function pattern_of

  !> There is no table if some point is both an origin and a target. Of two writes, the later counts.
  subroutine make_table(pattern, wraps)
    type(pattern_type), intent(inout) :: pattern
    integer, intent(in) :: wraps(:,:)
    integer(long), allocatable, target :: pairs(:,:)
    integer :: target(2), origin(2), done, k, i, j

    pattern%count = sum(wraps(5,:) * wraps(6,:))
    allocate(pairs(2, pattern%count))
    done = 0
    do k = 1, size(wraps, 2)
      do j = 0, wraps(6,k) - 1
        do i = 0, wraps(5,k) - 1
          target = wraps(1:2,k) + [i, j]
          if (is_target(target, wraps(:, k + 1:))) cycle
          origin = wrap_origin(target, wraps(:, :k))
          if (is_target(origin, wraps)) return
          done = done + 1
          pairs(:, done) = ([target(2), origin(2)] - 1_long) * pattern%pitch + [target(1), origin(1)] - 1
        end do
      end do
    end do
    pattern%count = done
    pattern%pairs => new_buffer(16_long * done, 'the points of region copies')
    call transfer_bytes(pattern%pairs, address(c_loc(pairs)), 16_long * done, .true., counted=.false.)
  end subroutine make_table

  !> The point whose value before the wraps is this point's after them.
  pure function wrap_origin(point, wraps) result(origin)
    integer, intent(in) :: point(2), wraps(:,:)
    integer :: origin(2), k
    origin = point
    do k = size(wraps, 2), 1, -1
      if (is_target(origin, wraps(:, k:k))) origin = origin - wraps(1:2,k) + wraps(3:4,k)
    end do
  end function wrap_origin

  !> The points that a wrap writes, as [i1, i2, j1, j2].
  pure function target_of(wrap) result(box)
    integer, intent(in) :: wrap(6)
    integer :: box(4)
    box = [wrap(1), wrap(1) + wrap(5) - 1, wrap(2), wrap(2) + wrap(6) - 1]
  end function target_of

  pure logical function is_target(point, wraps)
    integer, intent(in) :: point(2), wraps(:,:)
    is_target = any(point(1) >= wraps(1,:) .and. point(1) < wraps(1,:) + wraps(5,:) .and. &
                    point(2) >= wraps(2,:) .and. point(2) < wraps(2,:) + wraps(6,:))
  end function is_target

end module psyocl_wraps
