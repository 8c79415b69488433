!> A rectangle of grid points.
module region_mod
  implicit none

  type :: region_type
    integer :: nx = 0, ny = 0
    integer :: xstart = 0, xstop = 0
    integer :: ystart = 0, ystop = 0
  end type region_type

contains

  pure function region_constructor() result(region)
    type(region_type) :: region
    region = region_type()
  end function region_constructor

end module region_mod
