!> Halo exchange: one message to each neighbour for all the fields, and no collective call.
!!
!! Every rank exchanges its fields in the same order, though it may group them differently, so the
!! ranks can number them alike. A field's stamp is the number of its last exchange, or 0 if it has
!! changed since. The message has each field's stamp, followed by its strip if the stamp is 0.
!! Two neighbours with equal stamps have nothing to tell each other. If their stamps differ, as when
!! the host has changed the field on one rank alone, both see that and send what they left out.
module psyocl_halos
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use parallel_mod, only: get_num_ranks
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: flush_queues
  use psyocl_profile, only: tally, record_event
  use psyocl_fields
  use psyocl_launches
  use psyocl_neighbours
  use psyocl_strips
  implicit none
  private
  public :: ocl_halos, ocl_want_halo, ocl_exchange, ocl_enqueue_during_exchange, ocl_one_rank_only, ocl_need_halo

  !> Stamps travel as reals, so they start again after the last that single precision holds.
  integer, parameter :: LAST_STAMP = 2**24

  type :: member_type
    type(buffer_type), pointer :: buffer => null()
    integer :: stamp = 0
    !> The place of its strips in pinned memory. Those that the device packs come first.
    integer :: slot = 0
  end type member_type

  !> One place in an invoke where halos are exchanged.
  type :: ocl_halos
    type(member_type) :: members(MOST_FIELDS)
    integer :: count = 0, packed = 0
    type(strips_type) :: strips
  end type ocl_halos

contains

  subroutine ocl_one_rank_only(message)
    character(len=*), intent(in) :: message
    if (get_num_ranks() > 1) call fail(message)
  end subroutine ocl_one_rank_only

  !> Stop unless an exchange on the field's grid is `depth` points deep. `reader` starts the message.
  subroutine ocl_need_halo(field, depth, reader)
    type(r2d_field), intent(in) :: field
    integer, intent(in) :: depth
    character(len=*), intent(in) :: reader
    if (.not. has_neighbours(field%grid)) return
    if (halo_width(field%grid) < depth) call fail(reader // ' ' // decimal(depth) // ' points away, but the halo is ' // &
      decimal(halo_width(field%grid)) // ' wide; pass halo_width=' // decimal(depth) // ' to decompose')
    if (any(exchanged_depth(field%grid) < depth)) call fail(reader // ' ' // decimal(depth) // &
      ' points away, which is past the whole of a neighbouring subdomain; use fewer ranks')
  end subroutine ocl_need_halo

  !> Add a field to the next exchange. If it does not fit in with the others, they go first.
  subroutine ocl_want_halo(halos, field)
    type(ocl_halos), intent(inout) :: halos
    type(r2d_field), intent(in) :: field
    type(strips_type) :: strips
    if (.not. has_neighbours(field%grid)) return
    strips = strips_of(field%grid, size(field%data, 1))
    if (halos%count == MOST_FIELDS .or. .not. same_strips(strips, halos%strips)) call ocl_exchange(halos)
    halos%strips = strips
    halos%count = halos%count + 1
    halos%members(halos%count)%buffer => attached_buffer(field)
    call bring_to_device(halos%members(halos%count)%buffer)
  end subroutine ocl_want_halo

  subroutine ocl_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    if (halos%count == 0) return
    call begin_exchange(halos)
    call end_exchange(halos)
  end subroutine ocl_exchange

  !> Exchange, and meanwhile run the launch on the points that neither need nor supply a halo.
  subroutine ocl_enqueue_during_exchange(launch, halos)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_halos), intent(inout) :: halos
    integer :: core(4), whole(4)

    call choose_variant(launch)
    whole = launch%window
    if (halos%count > 0) then
      call begin_exchange(halos)
      core(1::2) = max(whole(1::2), halos%strips%core(1::2))
      core(2::2) = min(whole(2::2), halos%strips%core(2::2))
      if (launch%points == 0 .and. halos%packed > 0 .and. .not. any_in_place(halos) .and. all(core(1::2) <= core(2::2))) then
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
  logical function any_in_place(halos)
    type(ocl_halos), intent(in) :: halos
    integer :: k
    any_in_place = any([(halos%members(k)%buffer%in_place, k = 1, halos%count)])
  end function any_in_place

  !> Start to bring the strips of the changed fields to the host.
  subroutine begin_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    integer :: k, last

    call reserve_strips(OUTWARD, halos%strips, halos%count)
    halos%packed = 0
    last = halos%count
    do k = 1, halos%count
      associate (member => halos%members(k))
        member%stamp = merge(member%buffer%halo_stamp, 0, member%buffer%halo_clean)
        if (member%stamp == 0 .and. .not. member%buffer%in_place) then
          halos%packed = halos%packed + 1
          member%slot = halos%packed
          call pack_field(member%buffer, member%slot)
        else
          member%slot = last
          last = last - 1
        end if
      end associate
    end do
    call start_transfer(OUTWARD, halos%packed)
    ! Now, not at the end: a launch that runs meanwhile may change the fields again.
    do k = 1, halos%count
      state%halo_stamp = mod(state%halo_stamp, LAST_STAMP) + 1
      halos%members(k)%buffer%halo_stamp = state%halo_stamp
      halos%members(k)%buffer%halo_clean = .true.
    end do
  end subroutine begin_exchange

  subroutine end_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    real(c_double) :: began, elapsed
    integer :: k

    call await_transfer(OUTWARD)
    call reserve_strips(INWARD, halos%strips, halos%count)
    began = seconds()
    call begin_messages(halos%strips)
    do k = 1, halos%count
      call offer(halos%members(k), halos%strips)
    end do
    call send_messages(halos%strips)
    do k = 1, halos%count
      call receive(halos%members(k), halos%strips, is_packed=halos%members(k)%slot <= halos%packed)
    end do
    call finish_messages()
    elapsed = seconds() - began
    state%exchange%seconds = state%exchange%seconds + elapsed
    do k = 1, halos%count
      call record_event('exchange', halos%members(k)%buffer%name, 0, 0_long, elapsed / halos%count)
    end do
    call start_transfer(INWARD, halos%packed)
    do k = 1, halos%count
      if (halos%members(k)%slot <= halos%packed) call unpack_field(halos%members(k)%buffer, halos%members(k)%slot)
    end do
    halos%count = 0
  end subroutine end_exchange

  !> Add a field to the message for each neighbour.
  subroutine offer(member, strips)
    type(member_type), intent(in) :: member
    type(strips_type), intent(in) :: strips
    integer :: side
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      call put(side, [real(member%stamp, go_wp)])
      if (member%stamp /= 0) cycle
      if (member%buffer%in_place) call read_strip(member%buffer, member%slot, side)
      call put(side, strips_in(OUTWARD, member%slot, side))
    end do
  end subroutine offer

  !> Bring a field's new strips into pinned memory, and into the field unless the device is to unpack them.
  subroutine receive(member, strips, is_packed)
    type(member_type), intent(in) :: member
    type(strips_type), intent(in) :: strips
    logical, intent(in) :: is_packed
    real(go_wp) :: stamp(1)
    logical, dimension(SIDES) :: changed, owed, awaited
    integer :: theirs(SIDES), side

    call await_messages(strips)
    theirs = 0
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      call take(side, stamp)
      theirs(side) = nint(stamp(1))
      if (theirs(side) == 0) call take(side, strips_in(INWARD, member%slot, side))
    end do
    changed = strips%peer >= 0 .and. (member%stamp == 0 .or. theirs /= member%stamp)
    if (.not. any(changed)) return
    owed = changed .and. member%stamp /= 0
    awaited = changed .and. theirs /= 0
    do side = 1, SIDES
      if (owed(side)) call read_strip(member%buffer, member%slot, side)
    end do
    if (any(owed .or. awaited)) call trade(strips, strips_in(OUTWARD, member%slot), owed, strips_in(INWARD, member%slot), awaited)
    do side = 1, SIDES
      if (changed(side) .and. .not. is_packed) call write_strip(member%buffer, member%slot, side)
    end do
    call tally(state%exchange, WP_BYTES * sum(strips%points, changed), 0.0_c_double, member%buffer%name)
  end subroutine receive

end module psyocl_halos
