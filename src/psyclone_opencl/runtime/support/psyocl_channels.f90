!> The messages that carry halo strips to and from this rank's neighbours.
!!
!! The values from a neighbour form a stream: a message may hold more fields than this rank wants
!! just now, and the rest wait in its channel. Each field has its stamp in the stream, followed by
!! its strip if the stamp is 0. A message with all its strips needs no channel, since it lies ready
!! in a parcel.
module psyocl_channels
  use, intrinsic :: iso_c_binding, only: c_loc
  use kind_params_mod, only: go_wp
  use parallel_utils_mod, only: post_send, post_receive, msg_wait_all, MSG_REQUEST_NULL
  use psyocl_system
  use psyocl_state
  use psyocl_neighbours, only: SIDES, FACING, strips_type
  use psyocl_parcels
  implicit none
  private
  public :: MOST_FIELDS, send_parcel, parcel_arrived, begin_messages, put_field, send_messages, next_stamps, take_strips
  public :: finish_messages, trade

  !> The most fields in one message, which bounds the room that a receiver must have.
  integer, parameter :: MOST_FIELDS = 16
  !> The sender's side is added to these. Every MPI allows tags up to 32767.
  integer, parameter :: STREAM_TAG = 32740, TRADE_TAG = 32750
  !> Each part of a stamp has so many bits, which single precision holds exactly.
  integer, parameter :: PART_BITS = 22

  integer :: sending(SIDES) = MSG_REQUEST_NULL

contains

  !> Send the strips in the first `fields` slots from where they lie.
  subroutine send_parcel(parcel, fields)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: fields
    real(go_wp), pointer, contiguous :: message(:)
    integer :: side
    do side = 1, SIDES
      if (parcel%strips%peer(side) < 0) cycle
      message => message_in(parcel, side)
      message(stamp_places(parcel%strips, side, fields)) = 0
      call send(message, message_length(parcel%strips, side, fields), parcel%strips, side)
    end do
  end subroutine send_parcel

  !> Whether every neighbour sent just the strips of so many fields. They are then in the parcel,
  !! which must have MOST_FIELDS slots. If not, what was sent waits in the channels.
  logical function parcel_arrived(parcel, fields) result(arrived)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: fields
    real(go_wp), pointer, contiguous :: message(:)
    integer :: requests(SIDES), side

    associate (strips => parcel%strips)
      arrived = all(strips%peer < 0 .or. state%channels%taken == state%channels%length)
      if (.not. arrived) return
      requests = MSG_REQUEST_NULL
      do side = 1, SIDES
        if (strips%peer(side) >= 0) call receive(message_in(parcel, side), strips, side, requests(side))
      end do
      call msg_wait_all(SIDES, requests)
      do side = 1, SIDES
        if (strips%peer(side) < 0) cycle
        message => message_in(parcel, side)
        if (arrived) arrived = nint(message(1)) == message_length(strips, side, fields)
        if (arrived) arrived = .not. any(abs(message(stamp_places(strips, side, fields))) > 0)
      end do
      if (arrived) return
      do side = 1, SIDES
        if (strips%peer(side) < 0) cycle
        message => message_in(parcel, side)
        call reserve(state%channels(side)%incoming, size(message))
        call copy(state%channels(side)%incoming, message(:nint(message(1))))
        call begin_taking(state%channels(side))
      end do
    end associate
  end function parcel_arrived

  !> In a message with the strips of so many fields.
  pure function stamp_places(strips, side, fields) result(places)
    type(strips_type), intent(in) :: strips
    integer, intent(in) :: side, fields
    integer :: places(STAMP_PARTS * fields), slot, part
    places = [((message_length(strips, side, slot - 1) + part, part = 1, STAMP_PARTS), slot = 1, fields)]
  end function stamp_places

  !> Start an empty message to each neighbour.
  subroutine begin_messages(strips)
    type(strips_type), intent(in) :: strips
    integer :: side
    do side = 1, SIDES
      call reserve(state%channels(side)%outgoing, message_length(strips, side, MOST_FIELDS))
      state%channels(side)%filled = 1
    end do
  end subroutine begin_messages

  !> Add the field in this slot to each message, with those of its strips whose stamp is 0.
  subroutine put_field(parcel, slot, stamps)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: slot
    integer(long), intent(in) :: stamps(SIDES)
    integer :: side, part
    do side = 1, SIDES
      if (parcel%strips%peer(side) < 0) cycle
      call put(side, [(real(ibits(ishft(stamps(side), -part * PART_BITS), 0, PART_BITS), go_wp), part = 0, STAMP_PARTS - 1)])
      if (stamps(side) == 0) call put(side, strip_in(parcel, side, slot))
    end do
  end subroutine put_field

  subroutine put(side, values)
    integer, intent(in) :: side
    real(go_wp), contiguous, intent(in) :: values(:)
    associate (channel => state%channels(side))
      call copy(channel%outgoing(channel%filled + 1:), values)
      channel%filled = channel%filled + size(values)
    end associate
  end subroutine put

  subroutine send_messages(strips)
    type(strips_type), intent(in) :: strips
    integer :: side
    do side = 1, SIDES
      if (strips%peer(side) >= 0) call send(state%channels(side)%outgoing, state%channels(side)%filled, strips, side)
    end do
  end subroutine send_messages

  subroutine send(message, length, strips, side)
    real(go_wp), pointer, contiguous, intent(in) :: message(:)
    integer, intent(in) :: length, side
    type(strips_type), intent(in) :: strips
    message(1) = real(length, go_wp)
    call post_send(message, length, strips%peer(side), STREAM_TAG + side, sending(side))
  end subroutine send

  subroutine receive(message, strips, side, request)
    real(go_wp), pointer, contiguous, intent(in) :: message(:)
    type(strips_type), intent(in) :: strips
    integer, intent(in) :: side
    integer, intent(out) :: request
    call post_receive(message_length(strips, side, MOST_FIELDS), strips%peer(side), STREAM_TAG + FACING(side), request, &
                      rbuff=message)
  end subroutine receive

  !> Take the next field's stamp from each neighbour. If any is 0, `take_strips` must follow.
  function next_stamps(strips) result(stamps)
    type(strips_type), intent(in) :: strips
    integer(long) :: stamps(SIDES)
    real(go_wp) :: parts(0:STAMP_PARTS - 1)
    integer :: side, part
    call await_messages(strips)
    stamps = 0
    do side = 1, SIDES
      if (strips%peer(side) < 0) cycle
      call take(side, parts)
      stamps(side) = iany([(ishft(int(parts(part), long), part * PART_BITS), part = 0, STAMP_PARTS - 1)])
    end do
  end function next_stamps

  subroutine take_strips(parcel, slot, were_sent)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: slot
    logical, intent(in) :: were_sent(SIDES)
    real(go_wp), pointer, contiguous :: strip(:)
    integer :: side
    do side = 1, SIDES
      if (parcel%strips%peer(side) < 0 .or. .not. were_sent(side)) cycle
      strip => strip_in(parcel, side, slot)
      call take(side, strip)
    end do
  end subroutine take_strips

  !> Wait until there is something to take from every neighbour.
  subroutine await_messages(strips)
    type(strips_type), intent(in) :: strips
    integer :: requests(SIDES), side
    logical :: empty(SIDES)
    empty = strips%peer >= 0 .and. state%channels%taken == state%channels%length
    if (.not. any(empty)) return
    requests = MSG_REQUEST_NULL
    do side = 1, SIDES
      if (.not. empty(side)) cycle
      call reserve(state%channels(side)%incoming, message_length(strips, side, MOST_FIELDS))
      call receive(state%channels(side)%incoming, strips, side, requests(side))
    end do
    call msg_wait_all(SIDES, requests)
    do side = 1, SIDES
      if (empty(side)) call begin_taking(state%channels(side))
    end do
  end subroutine await_messages

  subroutine begin_taking(channel)
    type(channel_type), intent(inout) :: channel
    channel%taken = 1
    channel%length = nint(channel%incoming(1))
  end subroutine begin_taking

  subroutine take(side, values)
    integer, intent(in) :: side
    real(go_wp), contiguous, intent(out) :: values(:)
    associate (channel => state%channels(side))
      if (channel%taken + size(values) > channel%length) &
        call fail('the ranks exchange the halos of different grids; every rank must exchange its fields in one order')
      call copy(values, channel%incoming(channel%taken + 1:channel%taken + size(values)))
      channel%taken = channel%taken + size(values)
    end associate
  end subroutine take

  subroutine finish_messages()
    call msg_wait_all(SIDES, sending)
  end subroutine finish_messages

  !> Outside the stream, send some of one field's strips and receive some.
  subroutine trade(outgoing, sends, incoming, receives, slot)
    type(parcel_type), intent(in) :: outgoing, incoming
    logical, intent(in) :: sends(SIDES), receives(SIDES)
    integer, intent(in) :: slot
    real(go_wp), pointer, contiguous :: strip(:)
    integer :: requests(2 * SIDES), side
    requests = MSG_REQUEST_NULL
    do side = 1, SIDES
      if (receives(side)) then
        strip => strip_in(incoming, side, slot)
        call post_receive(size(strip), incoming%strips%peer(side), TRADE_TAG + FACING(side), requests(side), rbuff=strip)
      end if
      if (sends(side)) then
        strip => strip_in(outgoing, side, slot)
        call post_send(strip, size(strip), outgoing%strips%peer(side), TRADE_TAG + side, requests(SIDES + side))
      end if
    end do
    call msg_wait_all(size(requests), requests)
  end subroutine trade

  !> To the start of `to`.
  subroutine copy(to, from)
    real(go_wp), target, intent(inout) :: to(*)
    real(go_wp), contiguous, target, intent(in) :: from(:)
    call copy_bytes(address(c_loc(to)), address(c_loc(from)), WP_BYTES * size(from))
  end subroutine copy

  subroutine reserve(values, length)
    real(go_wp), pointer, contiguous, intent(inout) :: values(:)
    integer, intent(in) :: length
    if (associated(values)) then
      if (size(values) >= length) return
      deallocate(values)
    end if
    allocate(values(length))
  end subroutine reserve

end module psyocl_channels
