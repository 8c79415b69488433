!> Constants shared by the metadata modules.
module global_parameters_mod
  implicit none

  integer, parameter :: NAME_LEN = 1024
  integer, parameter :: GO_VERTICES = 0, GO_EDGES = 1, GO_CELLS = 2
  integer, parameter :: GO_FE = 0
end module global_parameters_mod
