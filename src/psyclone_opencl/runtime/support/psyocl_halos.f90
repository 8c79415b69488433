!> Halo exchange: one message to each neighbour for all the fields, and no collective call.
!!
!! Every rank exchanges its fields in the same order, though it may group them differently, so the
!! ranks can number them alike. A field's stamp is the number of its last exchange, or 0 if it has
!! changed since; one whose halo was recomputed has a stamp from psyocl_recompute. A rank sends the
!! stamp if its halo is valid as deep as it needs, and otherwise 0 and its strip. Two neighbours
!! with equal stamps have nothing to tell each other. If their stamps differ, as when the host has
!! changed the field on one rank alone, both see that and send what they left out.
module psyocl_halos
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use parallel_mod, only: get_num_ranks
  use parallel_comms_mod, only: nsend, nxsend, nysend
  use psyocl_system
  use psyocl_state
  use psyocl_profile, only: tally, record_event
  use psyocl_buffers, only: find_buffer
  use psyocl_fields
  use psyocl_neighbours
  use psyocl_parcels
  use psyocl_channels
  use psyocl_strips
  use psyocl_edges, only: want_edges, end_wanting_edges
  implicit none
  private
  public :: ocl_halos, ocl_want_halo, ocl_begin_exchange, ocl_exchange, ocl_one_rank_only, ocl_need_halo
  public :: ocl_halo_exchange, ocl_exchange_by_library

  type :: member_type
    type(buffer_type), pointer :: buffer => null()
    !> How deep its halo must be valid, and the stamps that this rank sends.
    integer :: needed = 0
    integer(long) :: stamps(SIDES) = 0
    logical :: is_recomputed = .false.
    !> The place of its strips in pinned memory. Those that the device packs come first.
    integer :: slot = 0
  end type member_type

  !> One place in the program where halos are exchanged.
  type :: ocl_halos
    type(member_type) :: members(MOST_FIELDS)
    integer :: count = 0, packed = 0
    type(strips_type) :: strips
    !> Tells this place from the others.
    integer(long) :: serial = 0
    !> Strips have been sent here twice, and nowhere else in between.
    logical :: starts_loop = .false.
    !> The strips are on their way to the host, and the device may work meanwhile.
    logical :: is_under_way = .false.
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
  !! Without `depth`, the whole halo is needed.
  subroutine ocl_want_halo(halos, field, depth)
    type(ocl_halos), intent(inout) :: halos
    type(r2d_field), intent(in) :: field
    integer, optional, intent(in) :: depth
    type(strips_type) :: strips
    if (.not. has_neighbours(field%grid)) return
    strips = strips_of(field%grid, size(field%data, 1))
    if (halos%count == MOST_FIELDS .or. .not. same_strips(strips, halos%strips)) call ocl_exchange(halos)
    halos%strips = strips
    halos%count = halos%count + 1
    associate (member => halos%members(halos%count))
      ! Work that has been put off stays so, unless strips turn out to be needed.
      member%buffer => find_buffer(field%device_ptr)
      if (.not. associated(member%buffer)) member%buffer => attached_buffer(field)
      member%needed = huge(1)
      if (present(depth)) member%needed = depth
    end associate
  end subroutine ocl_want_halo

  !> Do the exchange, or finish one that has begun.
  subroutine ocl_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    if (.not. halos%is_under_way) call begin_exchange(halos, overlaps=.false.)
    if (halos%is_under_way) call end_exchange(halos)
  end subroutine ocl_exchange

  !> In place of the program's own `call field%halo_exchange(depth)`. Another rank may be at the
  !! same exchange in an invoke, so both must send the same messages.
  subroutine ocl_halo_exchange(field, depth)
    class(r2d_field), target :: field
    integer, intent(in) :: depth
    type(ocl_halos), save :: halos
    type(r2d_field), pointer :: own
    if (depth < 0) call fail('halo_exchange: depth is negative')
    if (.not. has_neighbours(field%grid)) return
    if (.not. allocated(field%data)) call fail('halo_exchange: the field has no data')
    own => field
    if (ocl_is_on_device(own)) then
      call ocl_want_halo(halos, own)
      call ocl_exchange(halos)
    else
      call exchange_on_host(own%data, strips_of(own%grid, size(own%data, 1)))
    end if
  end subroutine ocl_halo_exchange

  !> For an invoke, in a program whose own exchanges are the library's and may meet those of invokes.
  subroutine ocl_exchange_by_library(field)
    type(r2d_field), intent(inout) :: field
    if (.not. has_neighbours(field%grid)) return
    call field%halo_exchange(1)
    if (any(min(nxsend(:nsend), nysend(:nsend)) < minval(exchanged_depth(field%grid)))) &
      call fail('the library has exchanged only part of a wide halo; use the bundled dl_esm_inf')
  end subroutine ocl_exchange_by_library

  !> The device works on while the strips travel: at the sweep that makes them, or at the next launch.
  subroutine ocl_begin_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    call begin_exchange(halos, overlaps=.true.)
  end subroutine ocl_begin_exchange

  !> Start to bring the strips that must be sent to the host. If the device has none to pack, or
  !! may not work meanwhile because a field lies in its host array, finish the exchange too.
  subroutine begin_exchange(halos, overlaps)
    type(ocl_halos), intent(inout) :: halos
    logical, intent(in) :: overlaps
    integer :: k, last

    if (halos%count == 0) return
    call choose_stamps(halos)
    call reserve_strips(OUTWARD, halos%strips, halos%count)
    halos%packed = 0
    last = halos%count
    do k = 1, halos%count
      associate (member => halos%members(k))
        if (member%stamps(1) == 0 .and. (member%buffer%pending == 0 .or. .not. overlaps)) call make_current(member%buffer)
        if (member%stamps(1) == 0 .and. .not. member%buffer%in_place) then
          halos%packed = halos%packed + 1
          member%slot = halos%packed
        else
          member%slot = last
          last = last - 1
        end if
      end associate
    end do
    call choose_queue(overlaps)
    call want_edges(packed_fields(halos), halos%strips%core, pack_fields)
    do k = 1, halos%count
      if (halos%members(k)%stamps(1) == 0) call make_current(halos%members(k)%buffer)
    end do
    call end_wanting_edges()
    ! Now, not at the end: a launch that runs meanwhile may change the fields again.
    do k = 1, halos%count
      state%exchanged_fields = state%exchanged_fields + 1
      associate (halo => halos%members(k)%buffer%halo)
        if (halos%members(k)%stamps(1) == 0) halo%depth = halos%strips%depth
        halo%stamps = state%exchanged_fields
        halo%is_exchanged = .true.
      end associate
    end do
    halos%is_under_way = .true.
    if (halos%packed == 0 .or. any([(halos%members(k)%buffer%in_place, k = 1, halos%count)])) call end_exchange(halos)
  end subroutine begin_exchange

  !> If one halo is too shallow, fill all that are not full: the messages go anyway. Do so too at the
  !! one place where a loop has needed strips, so that all its passes run alike.
  subroutine choose_stamps(halos)
    type(ocl_halos), intent(inout) :: halos
    logical :: fills
    integer :: k
    if (halos%serial == 0) then
      state%serial = state%serial + 1
      halos%serial = state%serial
    end if
    if (state%last_exchange == halos%serial) halos%starts_loop = .true.
    fills = halos%starts_loop
    do k = 1, halos%count
      fills = fills .or. any(halos%members(k)%buffer%halo%depth < min(halos%members(k)%needed, halos%strips%depth))
    end do
    do k = 1, halos%count
      associate (member => halos%members(k), halo => halos%members(k)%buffer%halo)
        member%stamps = halo%stamps
        if (fills .and. any(halo%depth < halos%strips%depth)) member%stamps = 0
        member%is_recomputed = member%stamps(1) /= 0 .and. .not. halo%is_exchanged
        if (member%stamps(1) == 0) state%last_exchange = halos%serial
      end associate
    end do
  end subroutine choose_stamps

  subroutine make_current(buffer)
    type(buffer_type), pointer, intent(inout) :: buffer
    call catch_up(buffer)
    call bring_to_device(buffer)
  end subroutine make_current

  function packed_fields(halos) result(fields)
    type(ocl_halos), intent(in) :: halos
    type(buffer_pointer) :: fields(halos%packed)
    integer :: k
    do k = 1, halos%count
      if (halos%members(k)%slot <= halos%packed) fields(halos%members(k)%slot)%buffer => halos%members(k)%buffer
    end do
  end function packed_fields

  subroutine end_exchange(halos)
    type(ocl_halos), intent(inout) :: halos
    real(c_double) :: began, elapsed
    logical :: is_ready, arrived
    integer :: k

    call await_transfer(OUTWARD)
    began = seconds()
    ! If the device has packed every field, the messages lie ready, and the neighbours' may well too.
    is_ready = halos%packed == halos%count
    arrived = .false.
    if (is_ready) then
      call send_parcel(parcels(OUTWARD), halos%count)
      call reserve_strips(INWARD, halos%strips, MOST_FIELDS)
      arrived = parcel_arrived(parcels(INWARD), halos%count)
    else
      call send_by_channels(halos)
    end if
    do k = 1, halos%count
      if (arrived) then
        call tally(state%exchange, WP_BYTES * sum(halos%strips%points), 0.0_c_double, halos%members(k)%buffer%name)
      else
        call receive(halos, halos%members(k))
      end if
    end do
    call finish_messages()
    elapsed = (seconds() - began) / halos%count
    do k = 1, halos%count
      call count_time(halos%members(k)%buffer%name, elapsed)
    end do
    call unpack_fields(packed_fields(halos))
    halos%count = 0
    halos%is_under_way = .false.
  end subroutine end_exchange

  subroutine send_by_channels(halos)
    type(ocl_halos), intent(inout) :: halos
    integer :: k, side
    call begin_messages(halos%strips)
    do k = 1, halos%count
      associate (member => halos%members(k))
        do side = 1, SIDES
          if (halos%strips%peer(side) >= 0 .and. member%stamps(side) == 0 .and. member%buffer%in_place) &
            call read_strip(member%buffer, member%slot, side)
        end do
        call put_field(parcels(OUTWARD), member%slot, member%stamps)
      end associate
    end do
    call send_messages(halos%strips)
  end subroutine send_by_channels

  !> Bring a field's new strips into pinned memory, and into the field unless the device is to unpack them.
  subroutine receive(halos, member)
    type(ocl_halos), intent(in) :: halos
    type(member_type), intent(inout) :: member
    logical, dimension(SIDES) :: changed, owed, awaited
    integer(long) :: theirs(SIDES)
    integer :: side

    associate (strips => halos%strips, misses => member%buffer%halo%misses)
      theirs = next_stamps(strips)
      changed = strips%peer >= 0 .and. (member%stamps == 0 .or. theirs /= member%stamps)
      if (member%is_recomputed) misses = merge(misses + 1, 0, any(changed))
      if (.not. any(changed)) return
      ! This waits for the last exchange's strips to reach the device, so it comes no sooner.
      call reserve_strips(INWARD, strips, MOST_FIELDS)
      call take_strips(parcels(INWARD), member%slot, theirs == 0)
      owed = changed .and. member%stamps /= 0
      awaited = changed .and. theirs /= 0
      if (any(owed)) call make_current(member%buffer)
      do side = 1, SIDES
        if (owed(side)) call read_strip(member%buffer, member%slot, side)
      end do
      call trade(parcels(OUTWARD), owed, parcels(INWARD), awaited, member%slot)
      do side = 1, SIDES
        if (changed(side) .and. member%slot > halos%packed) call write_strip(member%buffer, member%slot, side)
      end do
      call tally(state%exchange, WP_BYTES * sum(strips%points, changed), 0.0_c_double, member%buffer%name)
    end associate
  end subroutine receive

  !> For values that only the host has. OpenCL need not have started.
  subroutine exchange_on_host(values, strips)
    real(go_wp), intent(inout) :: values(:,:)
    type(strips_type), intent(in) :: strips
    type(parcel_type) :: outgoing, incoming
    real(go_wp), pointer, contiguous :: strip(:)
    integer(long) :: theirs(SIDES)
    real(c_double) :: began
    integer :: side

    call create_state()
    began = seconds()
    state%exchanged_fields = state%exchanged_fields + 1
    outgoing = parcel_type(strips, slots=1)
    incoming = outgoing
    allocate(outgoing%values(parcel_length(outgoing)), incoming%values(parcel_length(incoming)))
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      strip => strip_in(outgoing, side, 1)
      associate (box => strips%sent(:,side))
        strip = [values(box(1):box(2), box(3):box(4))]
      end associate
    end do
    call send_parcel(outgoing, 1)
    theirs = next_stamps(strips)
    call take_strips(incoming, 1, theirs == 0)
    call trade(outgoing, spread(.false., 1, SIDES), incoming, theirs /= 0, 1)
    call finish_messages()
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      associate (box => strips%received(:,side))
        values(box(1):box(2), box(3):box(4)) = reshape(strip_in(incoming, side, 1), [box(2) - box(1), box(4) - box(3)] + 1)
      end associate
    end do
    deallocate(outgoing%values, incoming%values)
    call tally(state%exchange, WP_BYTES * sum(strips%points), 0.0_c_double)
    call count_time('', seconds() - began)
  end subroutine exchange_on_host

  subroutine count_time(field, elapsed)
    character(len=*), intent(in) :: field
    real(c_double), intent(in) :: elapsed
    state%exchange%seconds = state%exchange%seconds + elapsed
    call record_event('exchange', field, 0, 0_long, elapsed)
  end subroutine count_time

end module psyocl_halos
