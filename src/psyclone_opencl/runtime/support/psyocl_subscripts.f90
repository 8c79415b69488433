!> Stops the program at the first subscript that a kernel has found to be out of bounds.
!!
!! The PSy layer looks after each launch, so all launches share one buffer; see checks.cl.
module psyocl_subscripts
  use, intrinsic :: iso_c_binding
  use parallel_mod, only: get_num_ranks, get_rank
  use psyocl_system
  use psyocl_buffers, only: transfer_bytes
  use psyocl_scratch, only: scratch_type, reserve, clear
  use psyocl_arguments, only: OCL_WRITE, ocl_add_buffer, ocl_set_count
  use psyocl_launches, only: ocl_launch
  implicit none
  private
  public :: ocl_set_faults, ocl_found_fault, ocl_forget_faults, ocl_fault_site, ocl_bad_subscript

  type, bind(c) :: fault_type
    integer(c_int32_t) :: site = 0, call = 0, subscript = 0, bound = 0
  end type fault_type
  integer(long), parameter :: FAULT_BYTES = 16

  type(scratch_type) :: faults
  !> The first fault in Fortran's order, its point, and its kernel.
  type(fault_type) :: first
  integer :: point(2)
  character(len=:), allocatable :: kernel

contains

  !> Two arguments: the faults, and the length of their rows. Set the boxes first.
  subroutine ocl_set_faults(launch)
    type(ocl_launch), intent(inout) :: launch
    if (faults%bytes < FAULT_BYTES * (1 + points(launch))) then
      call reserve(faults, FAULT_BYTES * (1 + points(launch)), 'the checks of subscripts')
      call clear(faults)
    end if
    call ocl_add_buffer(launch, faults%buffer, OCL_WRITE)
    call ocl_set_count(launch, launch%window(2))
  end subroutine ocl_set_faults

  pure integer(long) function points(launch)
    type(ocl_launch), intent(in) :: launch
    points = int(launch%window(2), long) * launch%window(4)
  end function points

  !> Wait for the launch, and say whether it found a bad subscript. With `before` = [call, i, j],
  !! only one that Fortran comes to before that call of the launch does that point counts.
  logical function ocl_found_fault(launch, before) result(found)
    type(ocl_launch), intent(in) :: launch
    integer, optional, intent(in) :: before(3)
    type(fault_type), allocatable, target :: listed(:)
    integer(c_int32_t), target :: has_any
    integer(long) :: place
    call transfer_bytes(faults%buffer, address(c_loc(has_any)), 4_long, .false., counted=.false.)
    found = has_any /= 0
    if (.not. found) return
    allocate(listed(0:points(launch)))
    call transfer_bytes(faults%buffer, address(c_loc(listed)), FAULT_BYTES * size(listed, kind=long), .false., counted=.false.)
    place = minloc(listed(1:)%call, 1, listed(1:)%site /= 0, long)
    first = listed(place)
    point = int([mod(place - 1, int(launch%window(2), long)), (place - 1) / launch%window(2)]) + 1
    kernel = nth_name(launch%label, int(first%call))
    if (.not. present(before)) return
    found = first%call < before(1) .or. (first%call == before(1) .and. &
                                         place < (before(3) - 1_long) * launch%window(2) + before(2))
  end function ocl_found_fault

  !> A launch's label joins the names of its kernels with plus signs.
  function nth_name(label, number) result(name)
    character(len=*), intent(in) :: label
    integer, intent(in) :: number
    character(len=:), allocatable :: name
    integer :: k
    name = label // '+'
    do k = 2, number
      name = name(index(name, '+') + 1:)
    end do
    name = name(:index(name, '+') - 1)
  end function nth_name

  !> After the host has done all the points again: a flag that it set may have kept them in bounds.
  subroutine ocl_forget_faults()
    call clear(faults)
  end subroutine ocl_forget_faults

  !> The number that the kernel's code gives the subscript which ocl_found_fault has found.
  integer function ocl_fault_site()
    ocl_fault_site = first%site
  end function ocl_fault_site

  subroutine ocl_bad_subscript(place, array, dimension)
    character(len=*), intent(in) :: place, array
    integer, intent(in) :: dimension
    character(len=:), allocatable :: text
    text = place // ': kernel ' // kernel // ' at point (' // decimal(point(1)) // ', ' // decimal(point(2)) // ')'
    if (get_num_ranks() > 1) text = text // ' of rank ' // decimal(get_rank())
    call fail(text // ': index ' // decimal(first%subscript) // ' of dimension ' // decimal(dimension) // ' of ' // array // &
              ' is ' // merge('below its lower', 'above its upper', first%subscript < first%bound) // ' bound of ' // &
              decimal(first%bound))
  end subroutine ocl_bad_subscript

end module psyocl_subscripts
