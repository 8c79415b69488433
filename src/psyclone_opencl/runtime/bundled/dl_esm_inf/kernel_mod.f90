!> The type that kernel metadata extends, and the names of iteration spaces.
module kernel_mod
  use argument_mod, only: go_arg, go_stencil, GO_READ, GO_WRITE, GO_READWRITE, GO_INC, &
                          GO_MIN, GO_MAX, GO_SUM
  use global_parameters_mod, only: GO_CELLS, GO_EDGES, GO_VERTICES, GO_FE
  implicit none
  private :: go_stencil

  type(go_stencil), parameter :: GO_POINTWISE = go_stencil(0, 10, 0)
  integer, parameter :: GO_INTERNAL_PTS = 0, GO_EXTERNAL_PTS = 1, GO_ALL_PTS = 2, GO_DOFS = 5
  integer, parameter :: GO_ORTHOGONAL_REGULAR = 7, GO_ORTHOGONAL_CURVILINEAR = 8

  type :: kernel_type
    logical, private :: placeholder = .false.
  end type kernel_type
end module kernel_mod
