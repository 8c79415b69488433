!> The kind of the reals in a buffer. It equals GO_WP.
module ocl_params_mod
  implicit none

#ifdef PSYCLONE_OPENCL_SINGLE
  integer, parameter :: wp = selected_real_kind(6, 37)
#else
  integer, parameter :: wp = selected_real_kind(12, 307)
#endif
end module ocl_params_mod
