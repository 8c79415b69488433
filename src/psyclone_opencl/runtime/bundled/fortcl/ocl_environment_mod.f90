!> The environment variables that FortCL obeys.
module ocl_environment_mod
  use ocl_errors_mod, only: fail
  implicit none
  private
  public :: environment, platform_number, verbose_requested

contains

  !> The variable's whole value; empty if it is not set.
  function environment(name) result(text)
    character(len=*), intent(in) :: name
    character(len=:), allocatable :: text
    integer :: length

    call get_environment_variable(name, length=length)
    allocate(character(len=length) :: text)
    if (length > 0) call get_environment_variable(name, text)
  end function environment

  !> FORTCL_PLATFORM, checked against the `count` of platforms.
  integer function platform_number(count)
    integer, intent(in) :: count
    character(len=:), allocatable :: text
    character(len=12) :: limit
    integer :: status

    platform_number = 1
    text = trim(adjustl(environment('FORTCL_PLATFORM')))
    if (text == '') return
    status = verify(text, '0123456789')
    if (status == 0) read(text, *, iostat=status) platform_number
    if (status /= 0 .or. platform_number < 1 .or. platform_number > count) then
      write(limit, '(i0)') count
      call fail('FORTCL_PLATFORM is "' // text // '", but must be from 1 to ' // trim(limit))
    end if
  end function platform_number

  logical function verbose_requested()
    character(len=1) :: first
    integer :: status

    call get_environment_variable('FORTCL_VERBOSE', first, status=status)
    verbose_requested = status <= 0 .and. first /= '0'
  end function verbose_requested

end module ocl_environment_mod
