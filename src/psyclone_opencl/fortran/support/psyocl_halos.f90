!> Halo exchange: strips and corners of all the fields go to the host in one transfer, through
!! the library's host exchange, and back in one transfer.
module psyocl_halos
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use parallel_mod, only: get_num_ranks
  use parallel_comms_mod, only: exchange_generic, global_sum, nsend, nrecv, Iplus, Iminus, Jplus, Jminus
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: finish_queues, flush_queues
  use psyocl_profile, only: tally
  use psyocl_buffers, only: new_buffer, release_buffer, transfer_bytes
  use psyocl_fields
  use psyocl_launches
  use psyocl_utilities, only: view_type, field_view, copy_on_device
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
    if (get_num_ranks() <= 1) return
    if (.not. allocated(halos%members)) allocate(halos%members(0))
    halos%count = halos%count + 1
    if (halos%count > size(halos%members)) halos%members = [halos%members, member_type()]
    halos%members(halos%count)%buffer => attached_buffer(field)
    call bring_to_device(halos%members(halos%count)%buffer)
    associate (internal => field%grid%subdomain%internal)
      halos%internal = [internal%xstart, internal%xstop, internal%ystart, internal%ystop]
    end associate
  end subroutine ocl_want_halo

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
      if (launch%points == 0 .and. all(core(1::2) <= core(2::2))) then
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
      call tally(state%exchange, WP_BYTES * strip_points(.false.), seconds() - began)
    end do
    call move_strips(halos%members, .true.)
  end subroutine end_exchange

  !> Move the strips to be sent to the host or, if `incoming`, those received to the device.
  subroutine move_strips(members, incoming)
    type(member_type), intent(in) :: members(:)
    logical, intent(in) :: incoming
    logical :: staged(size(members))
    integer(long) :: points
    integer :: k

    staged = [(members(k)%exchanged .and. .not. members(k)%buffer%in_place, k = 1, size(members))]
    if (.not. incoming .and. any(staged .neqv. members%exchanged)) call finish_queues('a halo exchange')
    points = count(staged) * strip_points(incoming)
    if (points == 0) return
    call reserve(points)
    if (incoming) then
      call each_strip(members, staged, incoming, .false.)
      call transfer_bytes(staging, address(c_loc(strips)), WP_BYTES * points, .true.)
      call each_strip(members, staged, incoming, .true.)
    else
      call each_strip(members, staged, incoming, .true.)
      call transfer_bytes(staging, address(c_loc(strips)), WP_BYTES * points, .false.)
      call each_strip(members, staged, incoming, .false.)
    end if
  end subroutine move_strips

  !> Pack or unpack every strip, on the device or on the host.
  subroutine each_strip(members, staged, incoming, on_device)
    type(member_type), intent(in) :: members(:)
    logical, intent(in) :: staged(:), incoming, on_device
    real(go_wp), pointer, contiguous :: values(:,:)
    type(view_type) :: packed, strip
    real(c_double) :: ignored
    integer(long) :: done
    integer :: k, slot, box(4), extent(2)

    done = 0
    do k = 1, size(members)
      if (.not. staged(k)) cycle
      values => host_values(members(k)%buffer)
      do slot = 1, merge(nrecv, nsend, incoming)
        box = strip_box(slot, incoming)
        extent = box(2::2) - box(1::2) + 1
        packed = view_type(staging, done, extent(1))
        strip = field_view(members(k)%buffer, box(1), box(3))
        if (on_device .and. incoming) then
          ignored = copy_on_device(strip, packed, extent)
        else if (on_device) then
          ignored = copy_on_device(packed, strip, extent)
        else
          if (incoming) then
            strips(done + 1:done + product(extent)) = [values(box(1):box(2), box(3):box(4))]
          else
            values(box(1):box(2), box(3):box(4)) = reshape(strips(done + 1:done + product(extent)), extent)
          end if
          call update_shadow(members(k)%buffer, box)
        end if
        done = done + product(extent)
      end do
    end do
  end subroutine each_strip

  function strip_box(slot, incoming) result(box)
    integer, intent(in) :: slot
    logical, intent(in) :: incoming
    integer :: box(4)
    box = merge(receive_box(slot), send_box(slot), incoming)
  end function strip_box

  integer(long) function strip_points(incoming) result(points)
    logical, intent(in) :: incoming
    integer :: slot, box(4)
    points = 0
    do slot = 1, merge(nrecv, nsend, incoming)
      box = strip_box(slot, incoming)
      points = points + product(box(2::2) - box(1::2) + 1)
    end do
  end function strip_points

  subroutine reserve(points)
    integer(long), intent(in) :: points
    if (allocated(strips)) then
      if (size(strips) >= points) return
      deallocate(strips)
    end if
    call release_buffer(staging)
    allocate(strips(points))
    staging => new_buffer(WP_BYTES * points, 'halo strips')
  end subroutine reserve

end module psyocl_halos
