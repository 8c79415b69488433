!> Kinds of real numbers. All of iso_c_binding is exported too: generated code relies on that.
module kind_params_mod
  use, intrinsic :: iso_c_binding
  implicit none

#ifdef PSYCLONE_OPENCL_SINGLE
  integer, parameter :: GO_WP = selected_real_kind(6, 37)
#else
  integer, parameter :: GO_WP = selected_real_kind(12, 307)
#endif
  integer, parameter :: GO_DP = c_double
end module kind_params_mod
