!> A part of a field, for applications that share out work by hand.
module tile_mod
  use region_mod
  implicit none

  type :: tile_type
    type(region_type) :: internal, whole
  end type tile_type
end module tile_mod
