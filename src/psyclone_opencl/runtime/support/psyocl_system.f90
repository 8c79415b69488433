!> The process: its environment, files, clock and failure.
module psyocl_system
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit, output_unit
  use kind_params_mod, only: go_wp
  use parallel_mod, only: get_num_ranks, get_rank, parallel_abort
  use ocl_utils_mod, only: OCL_GetErrorString
  implicit none
  private
  public :: handle, long, fail, check, decimal, lower, environment, switched, read_file, seconds
  public :: address, pointer_to, same_bytes, c_setenv, c_atexit, c_mkdir, c_rename, c_remove, c_getpid
  public :: NO_EVENTS, WP_BYTES, copy_bytes, c_getenv, c_putenv, c_creat, c_lockf, c_close

  integer, parameter :: handle = c_intptr_t, long = c_int64_t
  integer(long), parameter :: WP_BYTES = storage_size(1.0_go_wp) / 8
  !> The length of an empty wait list.
  integer(c_int32_t), parameter :: NO_EVENTS = 0

  interface decimal
    module procedure decimal_int, decimal_long
  end interface

  interface
    integer(c_int) function c_memcmp(a, b, bytes) bind(c, name='memcmp')
      import
      type(c_ptr), value :: a, b
      integer(c_size_t), value :: bytes
    end function
    type(c_ptr) function c_memcpy(to, from, bytes) bind(c, name='memcpy')
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function
    type(c_ptr) function c_getenv(name) bind(c, name='getenv')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function c_putenv(setting) bind(c, name='putenv')
      import
      type(c_ptr), value :: setting
    end function
    integer(c_int) function c_setenv(name, text, overwrite) bind(c, name='setenv')
      import
      character(kind=c_char), intent(in) :: name(*), text(*)
      integer(c_int), value :: overwrite
    end function
    integer(c_int) function c_atexit(action) bind(c, name='atexit')
      import
      type(c_funptr), value :: action
    end function
    integer(c_int) function c_mkdir(path, mode) bind(c, name='mkdir')
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: mode
    end function
    integer(c_int) function c_rename(old, new) bind(c, name='rename')
      import
      character(kind=c_char), intent(in) :: old(*), new(*)
    end function
    integer(c_int) function c_remove(path) bind(c, name='remove')
      import
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_int) function c_creat(path, mode) bind(c, name='creat')
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: mode
    end function
    integer(c_int) function c_lockf(descriptor, action, bytes) bind(c, name='lockf')
      import
      integer(c_int), value :: descriptor, action
      integer(c_long), value :: bytes
    end function
    integer(c_int) function c_close(descriptor) bind(c, name='close')
      import
      integer(c_int), value :: descriptor
    end function
    integer(c_int) function c_getpid() bind(c, name='getpid')
      import
    end function
    subroutine c_exit(status) bind(c, name='exit')
      import
      integer(c_int), value :: status
    end subroutine
  end interface

contains

  !> End every rank with status 1. The libraries' own stops would give status 0.
  subroutine fail(message)
    character(len=*), intent(in) :: message
    flush(output_unit)
    write(error_unit, '(2a)') 'psyclone-opencl: error: ', message
    flush(error_unit)
    if (get_num_ranks() > 1) call parallel_abort('psyclone-opencl: rank ' // decimal(get_rank()) // ' failed')
    call c_exit(1_c_int)
  end subroutine fail

  !> Fail unless `status`, which the OpenCL call `action` returned for `subject`, is success.
  subroutine check(status, action, subject)
    integer(c_int32_t), intent(in) :: status
    character(len=*), intent(in) :: action, subject
    character(len=:), allocatable :: message
    if (status == 0) return
    message = action // ' failed for ' // trim(subject) // ': ' // trim(OCL_GetErrorString(int(status)))
    message = message // ' (' // decimal(status) // ')'
    if (any(status == [-4, -5, -6, -61])) message = message // '; the device may be out of memory'
    call fail(message)
  end subroutine check

  function decimal_long(number) result(text)
    integer(long), intent(in) :: number
    character(len=:), allocatable :: text
    character(len=20) :: digits
    write(digits, '(i0)') number
    text = trim(digits)
  end function decimal_long

  function decimal_int(number) result(text)
    integer(c_int32_t), intent(in) :: number
    character(len=:), allocatable :: text
    text = decimal_long(int(number, long))
  end function decimal_int

  pure function lower(text)
    character(len=*), intent(in) :: text
    character(len=len(text)) :: lower
    integer :: k
    lower = text
    do k = 1, len(text)
      if (lge(text(k:k), 'A') .and. lle(text(k:k), 'Z')) lower(k:k) = achar(iachar(text(k:k)) + 32)
    end do
  end function lower

  !> The value of an environment variable; empty if it is not set.
  function environment(name) result(text)
    character(len=*), intent(in) :: name
    character(len=:), allocatable :: text
    integer :: length
    call get_environment_variable(name, length=length)
    allocate(character(len=length) :: text)
    if (length > 0) call get_environment_variable(name, text)
  end function environment

  !> Whether an environment variable is on, or `default` if it is not set.
  logical function switched(name, default)
    character(len=*), intent(in) :: name
    logical, intent(in) :: default
    select case (lower(environment(name)))
    case ('')
      switched = default
    case ('0', 'off', 'no', 'false')
      switched = .false.
    case default
      switched = .true.
    end select
  end function switched

  !> `text` is left unallocated if the file cannot be read.
  subroutine read_file(path, text)
    character(len=*), intent(in) :: path
    character(len=:), allocatable, intent(out) :: text
    integer :: unit, status
    integer(long) :: bytes
    open(newunit=unit, file=path, access='stream', action='read', status='old', iostat=status)
    if (status /= 0) return
    inquire(unit, size=bytes)
    if (bytes >= 0 .and. bytes < huge(1)) then
      allocate(character(len=bytes) :: text)
      read(unit, iostat=status) text
      if (status /= 0) deallocate(text)
    end if
    close(unit)
  end subroutine read_file

  real(c_double) function seconds()
    integer(long) :: ticks, rate
    call system_clock(ticks, rate)
    seconds = real(ticks, c_double) / real(rate, c_double)
  end function seconds

  pure recursive integer(handle) function address(place) result(number)
    type(c_ptr), intent(in) :: place
    number = transfer(place, number)
  end function address

  pure recursive type(c_ptr) function pointer_to(place) result(pointer)
    integer(handle), intent(in) :: place
    pointer = transfer(place, pointer)
  end function pointer_to

  logical function same_bytes(a, b, bytes)
    integer(handle), intent(in) :: a, b
    integer(long), intent(in) :: bytes
    same_bytes = c_memcmp(pointer_to(a), pointer_to(b), int(bytes, c_size_t)) == 0
  end function same_bytes

  recursive subroutine copy_bytes(to, from, bytes)
    integer(handle), intent(in) :: to, from
    integer(long), intent(in) :: bytes
    type(c_ptr) :: ignored
    ignored = c_memcpy(pointer_to(to), pointer_to(from), int(bytes, c_size_t))
  end subroutine copy_bytes

end module psyocl_system
