!> Halo exchange: strips and corners of all the fields go to the host in one transfer, through
!! the library's host exchange, and back in one transfer.
module psyocl_halos
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use grid_mod, only: grid_type
  use parallel_mod, only: get_num_ranks, map_comms
  use parallel_comms_mod, only: exchange_generic, global_sum, nsend, nrecv, Iplus, Iminus, Jplus, Jminus
  use parallel_comms_mod, only: ielb, ieub, jelb, jeub
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: flush_queues, map_to_host
  use psyocl_profile, only: tally
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes, host_values
  use psyocl_shadows, only: update_shadow
  use psyocl_fields
  use psyocl_grids, only: update_table
  use psyocl_launches
  use psyocl_utilities, only: pack_on_device, unpack_on_device
  implicit none
  private
  public :: ocl_halos, ocl_want_halo, ocl_exchange, ocl_enqueue_during_exchange, ocl_one_rank_only

  type :: member_type
    type(buffer_type), pointer :: buffer => null()
    !> Whether the ranks agreed to exchange it, and what this rank said when they did.
    logical :: exchanged = .true., asked = .true.
  end type member_type

  !> One place in an invoke where halos are exchanged.
  type :: ocl_halos
    type(member_type), allocatable :: members(:)
    integer :: count = 0, internal(4) = 0
  end type ocl_halos

  !> The offsets of all strips and corners, on the host and on the device.
  type :: ring_type
    integer :: key(6) = 0
    integer(long), allocatable :: places(:)
    type(buffer_type), pointer :: table => null()
  end type ring_type

  !> Those sent, and those received.
  type(ring_type), target :: rings(2)
  type(buffer_type), pointer :: staging => null()
  real(go_wp), allocatable, target :: strips(:)

contains

  subroutine ocl_one_rank_only(message)
    character(len=*), intent(in) :: message
    if (get_num_ranks() > 1) call fail(message)
  end subroutine ocl_one_rank_only

  !> Add a field to the next exchange.
  subroutine ocl_want_halo(halos, field)
    type(ocl_halos), intent(inout) :: halos
    type(r2d_field), intent(in) :: field
    integer :: internal(4)
    if (get_num_ranks() <= 1) return
    if (.not. allocated(halos%members)) allocate(halos%members(0))
    halos%count = halos%count + 1
    if (halos%count > size(halos%members)) halos%members = [halos%members, member_type()]
    halos%members(halos%count)%buffer => attached_buffer(field)
    call bring_to_device(halos%members(halos%count)%buffer)
    associate (part => field%grid%subdomain%internal)
      internal = [part%xstart, part%xstop, part%ystart, part%ystop]
    end associate
    if (halos%count == 1) then
      halos%internal = internal
      call use_table_of(field%grid)
    else if (any(internal /= halos%internal) .or. size(field%data, 1) /= halos%members(1)%buffer%nx) then
      call fail('a kernel reads the halo of ' // trim(halos%members(halos%count)%buffer%name) // &
                ' and that of a field on a grid of another size; run on one rank')
    end if
  end subroutine ocl_want_halo

  !> The library has one message table, which describes the grid that was initialised last.
  subroutine use_table_of(grid)
    type(grid_type), intent(in) :: grid
    integer :: status
    associate (part => grid%subdomain%global)
      if (all([ielb, ieub, jelb, jeub] == [part%xstart, part%xstop, part%ystart, part%ystop])) return
    end associate
    call map_comms(grid%decomp, grid%tmask, .false., [1, 1], status)
  end subroutine use_table_of

  subroutine ocl_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    if (begin_exchange(halos)) call end_exchange(halos)
  end subroutine ocl_exchange

  !> Exchange, and meanwhile run the launch on the points that neither need nor supply a halo.
  subroutine ocl_enqueue_during_exchange(launch, halos)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_halos), intent(inout) :: halos
    integer :: core(4), whole(4)

    call choose_variant(launch)
    whole = launch%window
    if (begin_exchange(halos)) then
      core(1::2) = max(whole(1::2), halos%internal(1::2) + 1)
      core(2::2) = min(whole(2::2), halos%internal(2::2) - 1)
      if (launch%points == 0 .and. .not. any_in_place(halos%members) .and. all(core(1::2) <= core(2::2))) then
        call enqueue_window(launch, core, .true.)
        call flush_queues(launch%label)
        call end_exchange(halos)
        call enqueue_window(launch, [whole(1:3), core(3) - 1], .false.)
        call enqueue_window(launch, [whole(1:2), core(4) + 1, whole(4)], .false.)
        call enqueue_window(launch, [whole(1), core(1) - 1, core(3:4)], .false.)
        call enqueue_window(launch, [core(2) + 1, whole(2), core(3:4)], .false.)
        return
      end if
      call end_exchange(halos)
    end if
    call enqueue_window(launch, whole, .true.)
  end subroutine ocl_enqueue_during_exchange

  !> The device may not use a buffer while the host exchanges its halo in the same memory.
  logical function any_in_place(members)
    type(member_type), intent(in) :: members(:)
    integer :: k
    any_in_place = any([(members(k)%exchanged .and. members(k)%buffer%in_place, k = 1, size(members))])
  end function any_in_place

  !> Bring the strips to be sent to the host. False if every halo is clean.
  logical function begin_exchange(halos) result(needed)
    type(ocl_halos), intent(inout) :: halos
    needed = halos%count > 0
    if (.not. needed) return
    halos%count = 0
    call agree(halos%members)
    needed = any(halos%members%exchanged)
    if (needed) call move_strips(halos%members, .false.)
  end function begin_exchange

  !> Decide which halos are stale. The host may have changed a field on one rank alone, so the
  !! ranks must agree; while nothing differs from last time, that takes a single sum.
  subroutine agree(members)
    type(member_type), intent(inout) :: members(:)
    logical :: stale(size(members))
    integer :: k
    stale = [(.not. members(k)%buffer%halo_clean, k = 1, size(members))]
    if (on_any_rank(any(stale .neqv. members%asked))) then
      members%asked = stale
      do k = 1, size(members)
        members(k)%exchanged = on_any_rank(stale(k))
      end do
    end if
    ! Now, not at the end: a launch that runs meanwhile may make them stale again.
    do k = 1, size(members)
      members(k)%buffer%halo_clean = .true.
    end do
  end subroutine agree

  logical function on_any_rank(condition)
    logical, intent(in) :: condition
    real(go_wp) :: votes
    votes = merge(1, 0, condition)
    call global_sum(votes)
    on_any_rank = votes > 0
  end function on_any_rank

  subroutine end_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    real(go_wp), pointer, contiguous :: values(:,:)
    real(c_double) :: began
    integer :: k, ignored
    do k = 1, size(halos%members)
      if (.not. halos%members(k)%exchanged) cycle
      began = seconds()
      values => host_values(halos%members(k)%buffer)
      call exchange_generic(b2=values, handle=ignored, comm1=Jplus, comm2=Jminus, comm3=Iplus, comm4=Iminus)
      call tally(state%exchange, WP_BYTES * size(rings(1)%places), seconds() - began)
    end do
    call move_strips(halos%members, .true.)
  end subroutine end_exchange

  !> Move the strips to be sent to the host or, if `incoming`, those received to the device.
  subroutine move_strips(members, incoming)
    type(member_type), intent(in) :: members(:)
    logical, intent(in) :: incoming
    logical :: staged(size(members))
    type(ring_type), pointer :: ring
    integer :: k, points

    staged = [(members(k)%exchanged .and. .not. members(k)%buffer%in_place, k = 1, size(members))]
    do k = 1, merge(0, size(members), incoming)
      if (members(k)%exchanged .and. .not. staged(k)) call map_to_host(members(k)%buffer)
    end do
    ring => ring_of(members(1)%buffer%nx, incoming)
    points = count(staged) * size(ring%places)
    if (points == 0) return
    call reserve(points)
    if (.not. associated(ring%table)) &
      call update_table(ring%table, address(c_loc(ring%places)), 8 * size(ring%places, kind=long), 'of halo points')
    call each_field(on_device=.not. incoming)
    call transfer_bytes(staging, address(c_loc(strips)), WP_BYTES * points, sends=incoming)
    call each_field(on_device=incoming)

  contains

    subroutine each_field(on_device)
      logical, intent(in) :: on_device
      integer :: member, done
      done = 0
      do member = 1, size(members)
        if (.not. staged(member)) cycle
        if (.not. on_device) then
          call move_on_host(members(member)%buffer, ring%places, strips(done + 1:), packs=incoming)
        else if (incoming) then
          call unpack_on_device(staging, done, members(member)%buffer, ring%table, size(ring%places))
        else
          call pack_on_device(staging, done, members(member)%buffer, ring%table, size(ring%places))
        end if
        done = done + size(ring%places)
      end do
    end subroutine each_field

  end subroutine move_strips

  subroutine move_on_host(buffer, places, packed, packs)
    type(buffer_type), intent(inout) :: buffer
    integer(long), intent(in) :: places(:)
    real(go_wp), intent(inout) :: packed(:)
    logical, intent(in) :: packs
    real(go_wp), pointer :: values(:)
    integer :: k
    call c_f_pointer(pointer_to(buffer%host), values, [buffer%host_bytes / WP_BYTES])
    do k = 1, size(places)
      if (packs) then
        packed(k) = values(places(k) + 1)
      else
        values(places(k) + 1) = packed(k)
      end if
    end do
    do k = 1, merge(nrecv, nsend, packs)
      call update_shadow(buffer, strip_box(k, packs))
    end do
  end subroutine move_on_host

  !> The points that the message table sends or receives, in arrays of this row length.
  function ring_of(pitch, incoming) result(ring)
    integer, intent(in) :: pitch
    logical, intent(in) :: incoming
    type(ring_type), pointer :: ring
    integer :: slot, box(4), i, j
    ring => rings(merge(2, 1, incoming))
    if (all(ring%key == [ielb, ieub, jelb, jeub, nsend, pitch])) return
    ring%key = [ielb, ieub, jelb, jeub, nsend, pitch]
    call release_buffer(ring%table)
    ring%places = [integer(long) ::]
    do slot = 1, merge(nrecv, nsend, incoming)
      box = strip_box(slot, incoming)
      ring%places = [ring%places, (((j - 1_long) * pitch + i - 1, i = box(1), box(2)), j = box(3), box(4))]
    end do
  end function ring_of

  function strip_box(slot, incoming) result(box)
    integer, intent(in) :: slot
    logical, intent(in) :: incoming
    integer :: box(4)
    box = merge(receive_box(slot), send_box(slot), incoming)
  end function strip_box

  subroutine reserve(points)
    integer, intent(in) :: points
    if (allocated(strips)) then
      if (size(strips) >= points) return
      deallocate(strips)
    end if
    call release_buffer(staging)
    allocate(strips(points))
    staging => new_buffer(WP_BYTES * points, 'halo strips')
  end subroutine reserve

end module psyocl_halos
