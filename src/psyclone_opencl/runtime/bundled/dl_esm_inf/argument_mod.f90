!> The vocabulary of a kernel's argument metadata. PSyclone reads the names, not the values.
module argument_mod
  implicit none

  integer, parameter :: GO_READ = 0, GO_WRITE = 1, GO_READWRITE = 2, GO_INC = 3, &
                        GO_MIN = 4, GO_MAX = 5, GO_SUM = 6
  integer, parameter :: GO_R_SCALAR = 0, GO_I_SCALAR = 1
  integer, parameter :: GO_EVERY = 1, GO_CU = 1, GO_CV = 2, GO_CT = 3, GO_CF = 4
  integer, parameter :: GO_TIME_STEP = 1
  integer, parameter :: GO_GRID_AREA_T = 2, GO_GRID_AREA_U = 3, GO_GRID_AREA_V = 4, &
                        GO_GRID_MASK_T = 5, &
                        GO_GRID_DX_T = 6, GO_GRID_DX_U = 7, GO_GRID_DX_V = 8, &
                        GO_GRID_DY_T = 9, GO_GRID_DY_U = 10, GO_GRID_DY_V = 11, &
                        GO_GRID_LAT_U = 12, GO_GRID_LAT_V = 13, &
                        GO_GRID_DX_CONST = 14, GO_GRID_DY_CONST = 15, &
                        GO_GRID_X_MIN_INDEX = 16, GO_GRID_X_MAX_INDEX = 17, &
                        GO_GRID_Y_MIN_INDEX = 18, GO_GRID_Y_MAX_INDEX = 19

  !> Three rows of three digits, north first: how far a kernel reads in each direction.
  type :: go_stencil
    integer :: first_row, second_row, third_row
  end type go_stencil

  type :: go_arg
    integer :: arg_intent
    integer :: element
    type(go_stencil) :: stencil_type = go_stencil(0, 0, 0)
  end type go_arg
end module argument_mod
