!> The layout of halo strips in host memory and on the device, which is that of the messages.
!!
!! A message holds its own length and then, for each field, a stamp and a strip. A parcel has room
!! for a message to or from each neighbour. The corners' come first, so that they lie next to an edge's.
module psyocl_parcels
  use kind_params_mod, only: go_wp
  use psyocl_neighbours, only: SIDES, strips_type
  implicit none
  private
  public :: STAMP_PARTS, parcel_type, message_length, parcel_length, before_message, before_strip, message_in, strip_in

  !> A stamp travels as so many reals.
  integer, parameter :: STAMP_PARTS = 3

  type :: parcel_type
    type(strips_type) :: strips
    !> Each message has room for the strips of so many fields, in numbered slots.
    integer :: slots = 0
    real(go_wp), pointer, contiguous :: values(:) => null()
  end type parcel_type

contains

  !> Of a message with the strips of so many fields.
  pure integer function message_length(strips, side, fields)
    type(strips_type), intent(in) :: strips
    integer, intent(in) :: side, fields
    message_length = merge(1 + fields * (STAMP_PARTS + strips%points(side)), 0, strips%peer(side) >= 0)
  end function message_length

  pure integer function parcel_length(parcel)
    type(parcel_type), intent(in) :: parcel
    parcel_length = before_message(parcel, 0)
  end function parcel_length

  !> How many values of the parcel come before this side's message.
  pure integer function before_message(parcel, side)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: side
    integer :: earlier
    before_message = 0
    do earlier = SIDES, side + 1, -1
      before_message = before_message + message_length(parcel%strips, earlier, parcel%slots)
    end do
  end function before_message

  pure integer function before_strip(parcel, side, slot)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: side, slot
    before_strip = before_message(parcel, side) + message_length(parcel%strips, side, slot - 1) + STAMP_PARTS
  end function before_strip

  !> All the room for this side's message.
  function message_in(parcel, side) result(values)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: side
    real(go_wp), pointer, contiguous :: values(:)
    values => parcel%values(before_message(parcel, side) + 1:before_message(parcel, side - 1))
  end function message_in

  function strip_in(parcel, side, slot) result(values)
    type(parcel_type), intent(in) :: parcel
    integer, intent(in) :: side, slot
    real(go_wp), pointer, contiguous :: values(:)
    integer :: before
    before = before_strip(parcel, side, slot)
    values => parcel%values(before + 1:before + parcel%strips%points(side))
  end function strip_in

end module psyocl_parcels
