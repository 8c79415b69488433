!> How the PSy files of one program find the state that they share, however they are linked.
!!
!! A global variable will not do: a shared library may have its own, and flags such as
!! -finit-integer give it a value. A process has one environment, so the state is listed there.
module psyocl_linking
  use, intrinsic :: iso_c_binding
  use psyocl_system
  implicit none
  private
  public :: published_state, publish_state

  character(len=*), parameter :: VARIABLE = 'PSYCLONE_OPENCL_STATE'
  character(len=*), parameter :: MIXED = 'PSy files from two releases of psyclone-opencl in one program; generate them all again'

  !> PSy files whose state has layout 1 look for it here instead. These types place what they
  !! first consult: the list of buffers, and a buffer's host range and name.
  type(c_ptr), bind(c, name='psyclone_opencl_state_1'), public :: layout_1_state
  type, bind(c) :: layout_1_buffer
    integer(long) :: memory = 0, host = 0, host_bytes = huge(0_long)
    integer(c_int32_t) :: before(145) = 0
    character(kind=c_char) :: name(96) = ' '
    integer(long) :: after(32) = 0
  end type layout_1_buffer
  type, bind(c) :: layout_1_list
    integer(long) :: before(4336) = 0
    integer(handle) :: buffers = 0
    integer(long) :: after(32) = 0
  end type layout_1_list

contains

  !> The state that a PSy file of this process has published, or null. It must have this layout.
  type(c_ptr) function published_state(layout) result(found)
    integer, intent(in) :: layout
    character(len=:), allocatable :: text
    integer(handle) :: seen, place
    integer :: its_layout, status
    found = c_null_ptr
    seen = address(c_getenv(VARIABLE // c_null_char))
    if (seen /= 0) then
      text = environment(VARIABLE)
      read(text, *, iostat=status) its_layout, place
      ! A program that inherits the variable has a copy of the text, at another address.
      if (status == 0 .and. seen == place + len(VARIABLE) + 1) found = pointer_to(place)
    end if
    if (c_associated(found)) then
      if (its_layout /= layout) call fail('there are ' // MIXED)
    else if (c_associated(layout_1_state)) then
      call fail('there are ' // MIXED)
    end if
  end function published_state

  !> `entry` is the start of the state, and becomes part of the environment.
  subroutine publish_state(entry, layout)
    character(len=*), target, intent(out) :: entry
    integer, intent(in) :: layout
    entry = VARIABLE // '=' // decimal(layout) // ' ' // decimal(int(address(c_loc(entry)), long)) // c_null_char
    if (c_putenv(c_loc(entry)) /= 0) call fail('cannot set the environment variable ' // VARIABLE)
    call stop_layout_1()
  end subroutine publish_state

  !> PSy files of layout 1 make no check of their own, and would use stale data. They are shown
  !! one buffer that covers all memory: they try to release it, and stop with its name.
  subroutine stop_layout_1()
    type(layout_1_buffer), pointer :: buffer
    type(layout_1_list), pointer :: list
    allocate(buffer, list)
    buffer%name(:len(MIXED)) = transfer(MIXED, buffer%name)
    list%buffers = address(c_loc(buffer))
    layout_1_state = c_loc(list)
  end subroutine stop_layout_1

end module psyocl_linking
