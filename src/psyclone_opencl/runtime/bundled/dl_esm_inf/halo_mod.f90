!> One copy within a field that makes an edge periodic. The application performs it.
module halo_mod
  use region_mod, only: region_type
  implicit none
  private

  type, public :: halo_type
    integer :: needs_update = 0
    type(region_type) :: source, dest
  end type halo_type
end module halo_mod
