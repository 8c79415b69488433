!> A sequence of launches and wraps that have been put off, described without its particular buffers.
!!
!! Buffers are numbered as they first appear, and so are scalars. Two steps of a model that do the
!! same things, to the same or to other fields, then have one description and share their sweeps.
module psyocl_sequences
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_parts, only: part_type, OVERWRITES, UPDATES
  use psyocl_enqueuing, only: ocl_launch
  use psyocl_wraps, only: is_target, wrap_origin
  implicit none
  private
  public :: member_type, stage_type, cover_type, sequence_type
  public :: summarise, describe, cover_of, replaces, reads_array, writes_array

  !> A launch with its arguments set, or else copies between regions of the field `wrapped`.
  type :: member_type
    type(ocl_launch), pointer :: launch => null()
    type(buffer_type), pointer :: wrapped => null()
    integer :: wraps(6,MAX_WRAPS) = 0, wrap_count = 0
    !> A reduction that the program has not asked for yet, but is expected to.
    logical :: is_guess = .false.
  end type member_type

  !> One part of a launch, or the wraps of one field.
  type :: stage_type
    integer :: member = 0, box(4) = 0
    type(part_type), pointer :: part => null()
    integer, allocatable :: wraps(:,:)
    !> As in a part, with the number of an array in place of each argument.
    integer, allocatable :: reads(:,:), writes(:,:)
    !> For each of the part's slots: an array's number, minus a scalar's, or 0 for its constant.
    integer, allocatable :: sources(:)
    integer(long), allocatable :: constants(:)
    !> It copies all of a field, so the copy can share the source's memory.
    logical :: is_rename = .false.
  end type stage_type

  !> The points of a field that are overwritten before anything reads it: a box, and perhaps the
  !! targets of wraps that follow at once.
  type :: cover_type
    logical :: exists = .false.
    integer :: box(4) = 0, wraps(6,MAX_WRAPS) = 0
    !> The stage that writes the last of them.
    integer :: last = 0
  end type cover_type

  type :: sequence_type
    type(member_type), allocatable :: members(:)
    type(stage_type), allocatable :: stages(:)
    integer :: extent(2) = 0, arrays = 0, scalars = 0
    !> For each array: its cover, and the bytes that it has for each point.
    type(cover_type), allocatable :: covers(:)
    real, allocatable :: weights(:)
    !> Whether it is a mask with a map of its open sea. None counts as such unless all have the fields' extent.
    logical, allocatable :: is_mapped(:)
  end type sequence_type

contains

  !> `key(:length)` is the same for members that have one description. `scalars` are their values.
  subroutine summarise(members, key, length, scalars)
    type(member_type), intent(in) :: members(:)
    integer(long), allocatable, intent(out) :: key(:), scalars(:)
    integer, intent(out) :: length
    integer :: m, k, room, found

    room = 0
    do m = 1, size(members)
      room = room + 3 + size(members(m)%wraps)
      if (associated(members(m)%launch)) room = room + members(m)%launch%count
    end do
    allocate(key(room), scalars(room))
    length = 0
    found = 0
    do m = 1, size(members)
      if (associated(members(m)%launch)) then
        call add(merge(-1, 1, members(m)%is_guess) * members(m)%launch%site)
        do k = 1, members(m)%launch%count
          associate (argument => members(m)%launch%list(k))
            if (argument%is_buffer) then
              call add(int(argument%buffer%pending, long))
            else if (argument%fixable) then
              call add(argument%bits)
            else
              found = found + 1
              scalars(found) = argument%bits
            end if
          end associate
        end do
      else
        call add(0_long)
        call add(int(members(m)%wrapped%pending, long))
        key(length + 1:length + size(members(m)%wraps)) = reshape(members(m)%wraps, [size(members(m)%wraps)])
        length = length + size(members(m)%wraps)
      end if
    end do

  contains

    subroutine add(number)
      integer(long), intent(in) :: number
      length = length + 1
      key(length) = number
    end subroutine add

  end subroutine summarise

  !> `buffers` are those of the members, each at the place that its `pending` gives.
  subroutine describe(sequence, members, buffers, extent)
    type(sequence_type), intent(out) :: sequence
    type(member_type), intent(in) :: members(:)
    type(buffer_pointer), intent(in) :: buffers(:)
    integer, intent(in) :: extent(2)
    type(stage_type), allocatable :: stages(:)
    integer :: m, a, count

    sequence%members = members
    sequence%extent = extent
    sequence%arrays = size(buffers)
    count = size(members)
    do m = 1, size(members)
      if (associated(members(m)%launch)) count = count + size(members(m)%launch%parts)
    end do
    allocate(stages(count))
    count = 0
    do m = 1, size(members)
      if (associated(members(m)%launch)) then
        call add_parts(m, members(m)%launch)
      else
        count = count + 1
        a = members(m)%wrapped%pending
        stages(count)%member = m
        stages(count)%wraps = members(m)%wraps(:, :members(m)%wrap_count)
        stages(count)%reads = reshape([a, 0, 0], [3, 1])
        stages(count)%writes = reshape([a, UPDATES], [2, 1])
      end if
    end do
    sequence%stages = stages(:count)
    sequence%covers = [(cover_of(sequence%stages, a), a = 1, size(buffers))]
    sequence%weights = [(real(buffers(a)%buffer%storage%bytes) / product(real(extent)), a = 1, size(buffers))]
    sequence%is_mapped = [(buffers(a)%buffer%first > 1 .and. buffers(a)%buffer%stride_i > 0, a = 1, size(buffers))]
    where (sequence%is_mapped) sequence%weights = 1
    do a = 1, size(buffers)
      if (sequence%is_mapped(a) .and. any([buffers(a)%buffer%nx, buffers(a)%buffer%ny] /= extent)) sequence%is_mapped = .false.
    end do

  contains

    subroutine add_parts(member, launch)
      integer, intent(in) :: member
      type(ocl_launch), target, intent(in) :: launch
      integer :: sources(launch%count), k, p
      do k = 1, launch%count
        associate (argument => launch%list(k))
          sources(k) = 0
          ! The buffer of a uniform grid array is not passed.
          if (argument%is_buffer .and. argument%bits /= 0) sources(k) = argument%buffer%pending
          if (argument%is_buffer .or. argument%fixable) cycle
          sequence%scalars = sequence%scalars + 1
          sources(k) = -sequence%scalars
        end associate
      end do
      do p = 1, size(launch%parts)
        associate (stage => stages(count + 1), part => launch%parts(p))
          stage%box = int(launch%list(part%box:part%box + 3)%bits)
          if (stage%box(1) > stage%box(2)) cycle
          stage%member = member
          stage%part => launch%parts(p)
          stage%reads = part%reads
          stage%reads(1,:) = sources(part%reads(1,:))
          stage%writes = part%writes
          stage%writes(1,:) = sources(part%writes(1,:))
          stage%sources = sources(part%slots)
          stage%constants = [(launch%list(part%slots(k))%bits, k = 1, size(part%slots))]
          stage%is_rename = settings%share_copies .and. part%is_copy .and. all(stage%box == [1, extent(1), 1, extent(2)])
        end associate
        count = count + 1
      end do
    end subroutine add_parts

  end subroutine describe

  pure logical function reads_array(stage, array)
    type(stage_type), intent(in) :: stage
    integer, intent(in) :: array
    reads_array = any(stage%reads(1,:) == array) .or. any(stage%writes(1,:) == array .and. stage%writes(2,:) /= OVERWRITES)
  end function reads_array

  pure logical function writes_array(stage, array)
    type(stage_type), intent(in) :: stage
    integer, intent(in) :: array
    writes_array = any(stage%writes(1,:) == array)
  end function writes_array

  type(cover_type) function cover_of(stages, array) result(cover)
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: array
    integer :: s
    cover = cover_type()
    do s = 1, size(stages)
      if (.not. (reads_array(stages(s), array) .or. writes_array(stages(s), array))) cycle
      if (.not. cover%exists) then
        if (reads_array(stages(s), array)) return
        cover = cover_type(.true., stages(s)%box, last=s)
        cycle
      end if
      if (.not. allocated(stages(s)%wraps)) return
      if (.not. has_fresh_origins(stages(s)%wraps, cover%box)) return
      cover%wraps(:, :size(stages(s)%wraps, 2)) = stages(s)%wraps
      cover%last = s
      return
    end do
  end function cover_of

  !> Whether each point that the wraps write comes from the box, or from one that they never write.
  pure logical function has_fresh_origins(wraps, box)
    integer, intent(in) :: wraps(:,:), box(4)
    integer :: origin(2), k, i, j
    has_fresh_origins = .false.
    do k = 1, size(wraps, 2)
      do j = wraps(2,k), wraps(2,k) + wraps(6,k) - 1
        do i = wraps(1,k), wraps(1,k) + wraps(5,k) - 1
          origin = wrap_origin([i, j], wraps)
          if (all(origin >= box(1::2) .and. origin <= box(2::2))) cycle
          if (is_target(origin, wraps)) return
        end do
      end do
    end do
    has_fresh_origins = .true.
  end function has_fresh_origins

  !> Whether one cover is sure to hold every point of an earlier one.
  pure logical function replaces(cover, earlier)
    type(cover_type), intent(in) :: cover, earlier
    replaces = cover%exists .and. all(cover%box(1::2) <= earlier%box(1::2) .and. cover%box(2::2) >= earlier%box(2::2)) .and. &
               (all(earlier%wraps == 0) .or. all(earlier%wraps == cover%wraps))
  end function replaces

end module psyocl_sequences
