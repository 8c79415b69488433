!> Notes of which field's data lies where, so that a pointer or dummy array leads back to its field.
!!
!! A note may outlive its field. That does no harm, since whatever next takes that memory is noted
!! in turn, as a field's data or as an ordinary array, before it is looked up.
module psyocl_targets
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use field_mod, only: r2d_field
  use psyocl_system
  implicit none
  private
  public :: ocl_note_field, ocl_note_array, noted_field

  type :: note_type
    !> The addresses of the first and last elements.
    integer(handle) :: first, last
    type(r2d_field), pointer :: field
  end type note_type

  type(note_type), allocatable :: notes(:)

contains

  subroutine ocl_note_field(field)
    class(r2d_field), target :: field
    type(r2d_field), pointer :: own
    integer(handle) :: ends(2)
    if (size(field%data) == 0) return
    own => field
    call ocl_note_array(own%data)
    ends = ends_of(own%data)
    notes = [notes, note_type(ends(1), ends(2), own)]
  end subroutine ocl_note_field

  !> The array is no field's data.
  subroutine ocl_note_array(array)
    real(go_wp), target, intent(in) :: array(:,:)
    integer(handle) :: ends(2)
    if (.not. allocated(notes)) allocate(notes(0))
    if (size(array) == 0) return
    ends = ends_of(array)
    notes = pack(notes, notes%last < minval(ends) .or. notes%first > maxval(ends))
  end subroutine ocl_note_array

  function ends_of(array) result(ends)
    real(go_wp), target, intent(in) :: array(:,:)
    integer(handle) :: ends(2)
    ends = [address(c_loc(array(1,1))), address(c_loc(array(size(array, 1), size(array, 2))))]
  end function ends_of

  !> The field that holds this address. There is none if its data has been moved since `was_noted`.
  function noted_field(place, was_noted) result(field)
    integer(handle), intent(in) :: place
    logical, intent(out) :: was_noted
    type(r2d_field), pointer :: field
    integer :: k
    field => null()
    was_noted = .false.
    if (.not. allocated(notes)) return
    do k = 1, size(notes)
      if (place < notes(k)%first .or. place > notes(k)%last) cycle
      was_noted = .true.
      if (.not. allocated(notes(k)%field%data)) return
      if (all(ends_of(notes(k)%field%data) == [notes(k)%first, notes(k)%last])) field => notes(k)%field
    end do
  end function noted_field

end module psyocl_targets
