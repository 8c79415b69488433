!> The start and end of an invoke.
module psyocl_invokes
  use, intrinsic :: iso_c_binding
  use field_mod, only: r2d_field
  use psyocl_system
  use psyocl_state
  use psyocl_startup, only: settings
  use psyocl_queues, only: finish_queues, flush_queues
  use psyocl_buffers, only: run_all_waiting
  implicit none
  private
  public :: ocl_identity, ocl_identify, ocl_may_fuse, ocl_is_one_of, ocl_end_invoke

  type :: ocl_identity
    integer(handle) :: data, grid
    integer :: nx, ny
  end type ocl_identity

contains

  type(ocl_identity) function ocl_identify(field)
    type(r2d_field), target, intent(in) :: field
    ocl_identify = ocl_identity(address(c_loc(field%data)), 0, size(field%data, 1), size(field%data, 2))
    if (associated(field%grid)) ocl_identify%grid = address(c_loc(field%grid))
  end function ocl_identify

  !> What the optimised launches assume: one grid, and that each of the first `written` fields
  !! is passed only once.
  logical function ocl_may_fuse(fields, written)
    type(ocl_identity), intent(in) :: fields(:)
    integer, intent(in) :: written
    integer :: k
    ocl_may_fuse = all(fields%grid == fields(1)%grid .and. fields%nx == fields(1)%nx .and. fields%ny == fields(1)%ny)
    do k = 1, written
      if (any(fields(k + 1:)%data == fields(k)%data)) ocl_may_fuse = .false.
    end do
  end function ocl_may_fuse

  logical function ocl_is_one_of(field, others)
    type(ocl_identity), intent(in) :: field, others(:)
    ocl_is_one_of = any(others%data == field%data)
  end function ocl_is_one_of

  !> A device that works in the host's arrays must be done before the host goes on.
  subroutine ocl_end_invoke(name, barrier)
    character(len=*), intent(in) :: name
    logical, intent(in) :: barrier
    if (barrier) call run_all_waiting()
    if (barrier .or. state%shares_memory .or. settings%debug) then
      call finish_queues(name)
    else
      call flush_queues(name)
    end if
  end subroutine ocl_end_invoke

end module psyocl_invokes
