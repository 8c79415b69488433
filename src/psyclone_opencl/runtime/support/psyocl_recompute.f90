!> Widens a kernel call's box into the halo, so that the exchange of its results need send no strips.
!!
!! If the inputs are valid 2 points deep and the kernel reads 1 point away, its results are valid
!! 1 point deep. That takes the neighbours to make the same call with the same values, which no
!! rank can know. So the results get a stamp that is a digest of all that they were made from: the
!! call, its box and scalars, and its arrays' stamps. An array that has no stamp, such as a grid's,
!! counts by its values round the edge. The next exchange compares the stamps with the neighbours',
!! and sends strips after all where they differ.
!!
!! Before a launch's arguments are set, each of its calls is described between ocl_begin_call and
!! ocl_end_call. ocl_keep_halos follows the launch. Lists of four are [west, east, south, north].
module psyocl_recompute
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type, GO_BC_PERIODIC
  use field_mod, only: r2d_field
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: find_buffer
  use psyocl_fields, only: bring_to_host
  use psyocl_grids, only: grid_buffer
  use psyocl_arguments, only: arguments_type
  use psyocl_neighbours
  implicit none
  private
  public :: ocl_begin_call, ocl_call_reads, ocl_call_reads_grid, ocl_call_reads_mask, ocl_call_writes, ocl_end_call
  public :: ocl_spoil_halo, ocl_keep_halos

  !> After so many misses in a row, a field is no longer recomputed.
  integer, parameter :: MOST_MISSES = 2
  integer, parameter :: OUTWARDS(4) = [-1, 1, -1, 1], AXIS(4) = [1, 1, 2, 2]

  !> An array of the call, and how far from each point it is read.
  type :: operand_type
    type(buffer_type), pointer :: buffer => null()
    integer :: reach(4) = 0
    !> `is_repeated`: this call wrote it last time too, and an exchange followed.
    logical :: is_written = .false., is_repeated = .false.
    !> Its stamps; 0 if it counts by its values.
    integer(long) :: stamps(SIDES) = 0
  end type operand_type

  !> What a field's halo will be like once the launch has run.
  type :: result_type
    type(buffer_type), pointer :: buffer => null()
    integer(long) :: stamps(SIDES) = 0, writer = 0
    integer :: depth(4) = 0
    logical :: is_habit = .false.
  end type result_type

  !> The call that is being described. There is no `grid` if it has no neighbours.
  type(grid_type), pointer :: grid => null()
  type(strips_type) :: strips
  integer(long) :: call_number = 0
  !> How far its own box goes into the halo, and how deep its results can be valid.
  integer :: margin(4) = 0, depth(4) = 0
  type(operand_type), allocatable :: operands(:)
  !> Those of the launch's calls so far.
  type(result_type), allocatable :: results(:)

contains

  !> `number` tells the call from all others. `field` is any of its fields.
  subroutine ocl_begin_call(number, field, box)
    integer(long), intent(in) :: number
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: box(4)
    logical :: split(2)
    grid => null()
    if (.not. has_neighbours(field%grid)) return
    grid => field%grid
    strips = strips_of(grid, size(field%data, 1))
    call_number = number
    margin = min(OUTWARDS * (box - interior()), halo_width(grid))
    depth = strips%depth
    ! A box that stops short of a neighbour is not one rectangle of the whole domain.
    split = is_split(grid)
    if (any(margin < 0 .and. split(AXIS))) depth = 0
    operands = [operand_type ::]
  end subroutine ocl_begin_call

  !> `reach` has the least and greatest offsets along each axis.
  subroutine ocl_call_reads(field, reach)
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: reach(4)
    if (associated(grid)) call add_field(operand_type(find_buffer(field%device_ptr), abs(reach)))
  end subroutine ocl_call_reads

  !> Points that the call leaves unwritten keep their values, so the field is an input too.
  !!
  !! A program may count on a halo that nothing fills, as when it sums a whole array. So the box
  !! is widened only if an exchange is to fill the halo before anything looks at it, or if this call's
  !! results were exchanged the last two times: the halo then holds the neighbours' old results.
  subroutine ocl_call_writes(field, is_exchanged_next)
    type(r2d_field), intent(in) :: field
    logical, intent(in) :: is_exchanged_next
    type(buffer_type), pointer :: buffer
    logical :: is_repeated
    if (.not. associated(grid)) return
    buffer => find_buffer(field%device_ptr)
    is_repeated = buffer%halo%is_exchanged .and. buffer%halo%writer == call_number .and. place_of(buffer) == 0
    call add_field(operand_type(buffer, is_written=.true., is_repeated=is_repeated))
    if (buffer%halo%misses >= MOST_MISSES) depth = 0
    if (.not. (is_exchanged_next .or. (is_repeated .and. buffer%halo%is_habit))) call limit_depth(margin)
  end subroutine ocl_call_writes

  subroutine ocl_call_reads_grid(values, device, name, reach)
    real(go_wp), allocatable, target, intent(in) :: values(:,:)
    type(c_ptr), intent(inout) :: device
    character(len=*), intent(in) :: name
    integer, intent(in) :: reach(4)
    if (.not. (associated(grid) .and. allocated(values))) return
    call add_operand(operand_type(grid_buffer(address(c_loc(values)), size(values, 1), size(values, 2), WP_BYTES, &
                                              device, name, .false.), abs(reach)), spread(halo_width(grid), 1, 4))
  end subroutine ocl_call_reads_grid

  !> grid_init keeps only one point of the mask's halo.
  subroutine ocl_call_reads_mask(values, device, name, reach)
    integer, allocatable, target, intent(in) :: values(:,:)
    type(c_ptr), intent(inout) :: device
    character(len=*), intent(in) :: name
    integer, intent(in) :: reach(4)
    if (.not. (associated(grid) .and. allocated(values))) return
    call add_operand(operand_type(grid_buffer(address(c_loc(values)), size(values, 1), size(values, 2), &
                                              storage_size(values, long) / 8, device, name, .true.), abs(reach)), [1, 1, 1, 1])
  end subroutine ocl_call_reads_mask

  subroutine add_field(operand)
    type(operand_type), value :: operand
    integer :: place
    place = place_of(operand%buffer)
    if (place > 0) then
      operand%stamps = results(place)%stamps
      call add_operand(operand, results(place)%depth)
    else if (operand%buffer%halo%stamps(1) /= 0) then
      operand%stamps = operand%buffer%halo%stamps
      call add_operand(operand, operand%buffer%halo%depth)
    else
      ! The program may have filled the halo itself, which the host's values will show.
      call add_operand(operand, spread(merge(0, halo_width(grid), operand%buffer%newer == ON_DEVICE), 1, 4))
    end if
  end subroutine add_field

  subroutine add_operand(operand, valid)
    type(operand_type), intent(in) :: operand
    integer, intent(in) :: valid(4)
    operands = [operands, operand]
    if (operand%stamps(1) == 0) call limit_depth(DEEPEST_DIGEST - operand%reach)
    call limit_depth(valid - operand%reach)
    ! Reads that go into a wall must find the points that the neighbour has there.
    if (any(margin + operand%reach > halo_width(grid))) depth = 0
    if (any(operand%reach > 0 .and. grid%boundary_conditions(AXIS) /= GO_BC_PERIODIC) .and. .not. carries_walls(grid)) depth = 0
  end subroutine add_operand

  !> Along an axis that has no neighbours there is nothing to lose.
  subroutine limit_depth(limit)
    integer, intent(in) :: limit(4)
    logical :: split(2)
    split = is_split(grid)
    where (split(AXIS)) depth = min(depth, limit)
  end subroutine limit_depth

  !> Widen the box, if the results are then valid at least one point deep all round.
  subroutine ocl_end_call(box)
    integer, intent(inout) :: box(4)
    type(result_type) :: made
    integer :: k
    if (.not. associated(grid)) return
    made%writer = call_number
    if (all(depth >= 1)) made%stamps = stamps_of_results()
    if (made%stamps(1) /= 0) then
      made%depth = depth
      where (strips%peer(:4) >= 0 .and. depth > margin) box = interior() + OUTWARDS * depth
    end if
    do k = 1, size(operands)
      made%buffer => operands(k)%buffer
      made%is_habit = operands(k)%is_repeated
      if (operands(k)%is_written) call add_result(made)
    end do
  end subroutine ocl_end_call

  !> They are 0 if an array that counts by its values is used too deep for a digest.
  function stamps_of_results() result(stamps)
    integer(long) :: stamps(SIDES)
    logical :: split(2)
    integer :: k, band
    split = is_split(grid)
    stamps = call_number
    do k = 1, size(margin)
      stamps = mixed(stamps, int(margin(k), long))
    end do
    do k = 1, size(operands)
      associate (operand => operands(k))
        band = maxval(max(merge(depth, 0, split(AXIS)), margin) + operand%reach)
        if (operand%stamps(1) /= 0) then
          stamps = mixed(stamps, operand%stamps)
        else if (band <= min(DEEPEST_DIGEST, halo_width(grid))) then
          stamps = mixed(stamps, digests(operand%buffer, band))
        else
          stamps = 0
          return
        end if
      end associate
    end do
  end function stamps_of_results

  !> For each side, of the host's values within `band` points of the edge. They last until the array changes.
  function digests(buffer, band)
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: band
    integer(long) :: digests(SIDES)
    integer(c_int32_t), pointer, contiguous :: words(:,:,:)
    integer :: side, box(4), i, j, k

    digests = buffer%halo%digests(:,band)
    if (digests(1) /= 0) return
    if (buffer%in_place) call bring_to_host(buffer)
    call c_f_pointer(pointer_to(buffer%host), words, [int(buffer%host_bytes / buffer%nx / buffer%ny / 4), buffer%nx, buffer%ny])
    digests = 1
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      box = shared_band(grid, side, band)
      do j = box(3), box(4)
        do i = box(1), box(2)
          do k = 1, size(words, 1)
            digests(side) = mixed(digests(side), int(words(k,i,j), long))
          end do
        end do
      end do
    end do
    buffer%halo%digests(:,band) = digests
  end function digests

  !> In place of a description, for each field that is written by a call that cannot be recomputed.
  subroutine ocl_spoil_halo(field)
    type(r2d_field), intent(in) :: field
    if (has_neighbours(field%grid)) call add_result(result_type(find_buffer(field%device_ptr)))
  end subroutine ocl_spoil_halo

  subroutine add_result(made)
    type(result_type), intent(in) :: made
    if (.not. allocated(results)) allocate(results(0))
    results = [results, made]
  end subroutine add_result

  !> That of the field's latest entry in `results`, or 0.
  integer function place_of(buffer) result(place)
    type(buffer_type), pointer, intent(in) :: buffer
    place = 0
    if (.not. allocated(results)) return
    do place = size(results), 1, -1
      if (associated(results(place)%buffer, buffer)) return
    end do
  end function place_of

  !> The launch has marked its fields as changed. Note what is valid in their halos all the same.
  subroutine ocl_keep_halos(launch)
    class(arguments_type), intent(in) :: launch
    integer(long) :: scalars
    integer :: k
    if (.not. allocated(results)) return
    scalars = 1
    do k = 1, launch%count
      if (.not. (launch%list(k)%is_buffer .or. launch%list(k)%fixable)) scalars = mixed(scalars, launch%list(k)%bits)
    end do
    do k = 1, size(results)
      associate (halo => results(k)%buffer%halo, made => results(k))
        halo%stamps = merge(0_long, mixed(made%stamps, scalars), made%stamps == 0)
        halo%depth = made%depth
        halo%writer = made%writer
        halo%is_habit = made%is_habit
        halo%is_exchanged = .false.
      end associate
    end do
    deallocate(results)
  end subroutine ocl_keep_halos

  function interior()
    integer :: interior(4)
    associate (inner => grid%subdomain%internal)
      interior = [inner%xstart, inner%xstop, inner%ystart, inner%ystop]
    end associate
  end function interior

  !> A digest with one more number in it, which is never 0. The rounds are Marsaglia's xorshift,
  !! and a sum of the low bits that keeps them from being linear.
  elemental integer(long) function mixed(digest, number)
    integer(long), intent(in) :: digest, number
    integer :: round
    mixed = ieor(digest, number)
    do round = 1, 3
      mixed = ieor(mixed, ishft(mixed, 13))
      mixed = ieor(mixed, ishft(mixed, -7))
      mixed = ieor(mixed, ishft(mixed, 17))
      mixed = ieor(mixed, ishft(ibits(mixed, 0, 30) * 1103515245_long + 12345, 32))
    end do
    if (mixed == 0) mixed = 1
  end function mixed

end module psyocl_recompute
