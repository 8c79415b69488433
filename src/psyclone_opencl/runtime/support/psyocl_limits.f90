!> What the device can do, as it reports it, and what its driver is known to get wrong.
module psyocl_limits
  use clfortran
  use fortcl, only: cl_device
  use psyocl_system
  use psyocl_state
  use psyocl_devices, only: device_number, device_text
  implicit none
  private
  public :: largest_group_shape, cuts_long_loops, takes_whole_rows, is_oclgrind, limits_passed, ocl_check_rounding
  public :: vectorises_on_request

contains

  !> The most work-items that a group may have along i and along j.
  function largest_group_shape() result(items)
    integer :: items(2)
    integer(c_size_t), target, save :: sizes(16) = 0
    integer(c_size_t) :: bytes
    if (sizes(1) == 0) call check(clGetDeviceInfo(cl_device, CL_DEVICE_MAX_WORK_ITEM_SIZES, c_sizeof(sizes), &
                                                  c_loc(sizes), bytes), 'clGetDeviceInfo', 'the device')
    items = int(min(sizes(:2), int(huge(1_c_int32_t), c_size_t)))
  end function largest_group_shape

  !> Mesa's llvmpipe ends a work-item's loops after 65,535 iterations in all, and reports nothing.
  logical function cuts_long_loops()
    cuts_long_loops = state%device_name(:8) == 'llvmpipe'
  end function cuts_long_loops

  !> PoCL 5 and 6 leave their own vectoriser switched off.
  logical function vectorises_on_request()
    vectorises_on_request = takes_whole_rows() .and. index(device_text(cl_device, CL_DEVICE_VERSION), 'PoCL') > 0 .and. &
                            any(index(device_text(cl_device, CL_DRIVER_VERSION), ['5.', '6.']) == 1)
  end function vectorises_on_request

  logical function is_oclgrind()
    is_oclgrind = state%device_name(:8) == 'Oclgrind'
  end function is_oclgrind

  !> Whether a work-item should loop over rows, in place of doing a point or two.
  logical function takes_whole_rows()
    takes_whole_rows = state%is_cpu .and. .not. cuts_long_loops()
  end function takes_whole_rows

  !> Which of the device's limits a kernel passes, for the message should it fail. It is tried all
  !! the same, since drivers take more than they report. `constants` is a number and a size.
  function limits_passed(argument_bytes, constants) result(text)
    integer, intent(in) :: argument_bytes, constants(2)
    character(len=:), allocatable :: text
    text = passed(argument_bytes, CL_DEVICE_MAX_PARAMETER_SIZE, 'bytes of arguments', 'split the kernel') // &
           passed(constants(1), CL_DEVICE_MAX_CONSTANT_ARGS, 'constant arrays', 'make some module variables') // &
           passed(constants(2), CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, 'bytes of constant arrays', 'make some module variables')
  end function limits_passed

  function passed(amount, query, what, remedy) result(text)
    integer, intent(in) :: amount
    integer(c_int32_t), intent(in) :: query
    character(len=*), intent(in) :: what, remedy
    character(len=:), allocatable :: text
    integer(long) :: limit
    limit = device_number(cl_device, query)
    text = ''
    if (amount > limit) text = ' (it has ' // decimal(amount) // ' ' // what // ', and the device allows ' // &
                               decimal(limit) // ': ' // remedy // ')'
  end function passed

  !> For fp_mode=strict: stop unless single-precision arithmetic will give Fortran's bits.
  subroutine ocl_check_rounding(label, divides)
    character(len=*), intent(in) :: label
    logical, intent(in) :: divides
    integer(long) :: abilities
    ! This simulator computes with the host's own arithmetic, but does not say so.
    if (is_oclgrind()) return
    abilities = device_number(cl_device, CL_DEVICE_SINGLE_FP_CONFIG)
    call require(CL_FP_ROUND_TO_NEAREST, 'does not round to nearest')
    if (divides) call require(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 'does not round quotients and square roots correctly')
    call require(CL_FP_DENORM, 'has no subnormal numbers')

  contains

    subroutine require(ability, lack)
      integer(long), intent(in) :: ability
      character(len=*), intent(in) :: lack
      if (iand(abilities, ability) == 0) call fail('kernel ' // label // ' computes in single precision, where "' // &
        trim(state%device_name) // '" ' // lack // ', so fp_mode=strict cannot give the bits of Fortran; ' // &
        'use fp_mode=contract, or choose another device with PSYCLONE_OPENCL_DEVICE')
    end subroutine require

  end subroutine ocl_check_rounding

end module psyocl_limits
