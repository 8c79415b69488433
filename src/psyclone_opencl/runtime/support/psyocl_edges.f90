!> Lets a halo exchange start while the sweep that makes its strips is still running.
!!
!! The exchange says what it wants, and then asks for its fields, which runs the launches that wait.
!! If they end in a sweep, that does its edges first, has the strips packed, and then does its core.
module psyocl_edges
  use psyocl_state
  implicit none
  private
  public :: want_edges, edges_are_wanted, edges_are_done, end_wanting_edges

  abstract interface
    subroutine packer_interface(fields)
      import :: buffer_pointer
      type(buffer_pointer), intent(in) :: fields(:)
    end subroutine packer_interface
  end interface

  type :: request_type
    type(buffer_pointer), allocatable :: fields(:)
    integer :: core(4) = 0
    !> Associated until the strips have been packed.
    procedure(packer_interface), pointer, nopass :: pack_fields => null()
  end type request_type

  type(request_type) :: request

contains

  !> No strip has a point of the `core`. Those of the fields that no launch waits for must be current.
  subroutine want_edges(fields, core, pack_fields)
    type(buffer_pointer), intent(in) :: fields(:)
    integer, intent(in) :: core(4)
    procedure(packer_interface) :: pack_fields
    request%fields = fields
    request%core = core
    request%pack_fields => pack_fields
  end subroutine want_edges

  !> For the last sweep of a sequence with these buffers: whether only the `core` would be lacking
  !! from the wanted fields once the sweep had done its other points.
  logical function edges_are_wanted(buffers, core)
    type(buffer_pointer), intent(in) :: buffers(:)
    integer, intent(out) :: core(4)
    integer :: k, b
    core = request%core
    edges_are_wanted = .false.
    if (.not. associated(request%pack_fields)) return
    do k = 1, size(request%fields)
      associate (field => request%fields(k)%buffer)
        if (field%debt > 0 .or. field%wrap_count > 0) return
        if (field%pending > 0 .and. .not. any([(associated(buffers(b)%buffer, field), b = 1, size(buffers))])) return
      end associate
    end do
    edges_are_wanted = .true.
  end function edges_are_wanted

  subroutine edges_are_done()
    call request%pack_fields(request%fields)
    request%pack_fields => null()
  end subroutine edges_are_done

  !> Pack the strips now, if no sweep has had that done.
  subroutine end_wanting_edges()
    if (associated(request%pack_fields)) call edges_are_done()
  end subroutine end_wanting_edges

end module psyocl_edges
