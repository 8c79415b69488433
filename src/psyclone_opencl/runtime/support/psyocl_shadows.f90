!> Checks of the transfers themselves, for DEBUG_MODE and `verify`.
!!
!! A shadow is what a field's host array held after its last transfer, so a difference is a write
!! that the device has missed. `verify` also fills a stale host array with signalling NaNs, which
!! raise the IEEE invalid flag when anything computes with them, compares them or prints them.
!! toolchain/verification.py describes the files.
module psyocl_shadows
  use, intrinsic :: iso_c_binding
  use kind_params_mod, only: go_wp
  use parallel_mod, only: get_rank
  use psyocl_system
  use psyocl_state
  use psyocl_buffers, only: host_values, keep_shadow
  implicit none
  private
  public :: update_shadow, check_unchanged, report_missed_write, in_folder
  public :: poison, holds_poison, may_have_read_poison, forget_invalid_flag, is_last_check

  !> The kind of an integer with as many bits as a field's value.
  integer, parameter :: word = merge(c_int64_t, c_int32_t, WP_BYTES == 8)
  !> A signalling NaN with a payload of our own, and the bit that arithmetic sets in it.
  integer(word), parameter :: POISON_BITS = &
    int(merge(int(z'7FF0DEAD0BADF00D', long), int(z'7F8DEAD5', long), WP_BYTES == 8), word)
  integer, parameter :: QUIET_BIT = digits(1.0_go_wp) - 2

  interface
    integer(c_int) function fetestexcept(flags) bind(c, name='fetestexcept')
      import
      integer(c_int), value :: flags
    end function
    integer(c_int) function feclearexcept(flags) bind(c, name='feclearexcept')
      import
      integer(c_int), value :: flags
    end function
  end interface

  !> C's FE_INVALID on x86 and Arm. Fortran's own inquiry may see the flags cleared on entry.
  integer(c_int), parameter :: FE_INVALID = 1

contains

  !> Note that the device knows the host's values in the box.
  subroutine update_shadow(buffer, box)
    type(buffer_type), intent(inout) :: buffer
    integer, intent(in) :: box(4)
    real(go_wp), pointer :: values(:,:), shadow(:,:)
    if (.not. associated(buffer%shadow)) return
    values => host_values(buffer)
    call c_f_pointer(c_loc(buffer%shadow), shadow, [buffer%nx, buffer%ny])
    shadow(box(1):box(2), box(3):box(4)) = values(box(1):box(2), box(3):box(4))
  end subroutine update_shadow

  !> Stop if the host has changed the box since its last transfer.
  subroutine check_unchanged(buffer, box)
    type(buffer_type), intent(in) :: buffer
    integer, intent(in) :: box(4)
    integer :: i, j
    if (.not. associated(buffer%shadow) .or. buffer%newer == ON_HOST) return
    do j = box(3), box(4)
      if (is_same(box(1), box(2))) cycle
      do i = box(1), box(2)
        if (is_same(i, i)) cycle
        call report_missed_write('the host changed ' // trim(buffer%name) // ' at (' // decimal(i) // ', ' // decimal(j) // &
          '), and the device will not see it; call write_to_device or set_data, or generate with sync=auto')
      end do
    end do

  contains

    logical function is_same(first, last)
      integer, intent(in) :: first, last
      integer(long) :: offset
      offset = WP_BYTES * ((j - 1_long) * buffer%nx + first - 1)
      is_same = same_bytes(buffer%host + offset, address(c_loc(buffer%shadow)) + offset, WP_BYTES * (last - first + 1))
    end function is_same

  end subroutine check_unchanged

  subroutine report_missed_write(message)
    character(len=*), intent(in) :: message
    if (state%verifying) call add_line('missed', message)
    call fail(message)
  end subroutine report_missed_write

  !> Under `verify`, spoil the host's copy of a field that is newer on the device. If that copy is
  !! in fact current, `stale` is what it would hold outside `verify`: equal points are left.
  subroutine poison(buffer, stale)
    type(buffer_type), intent(inout) :: buffer
    real(go_wp), optional, intent(in) :: stale(:,:)
    integer(word), pointer, contiguous :: bits(:,:)
    integer :: i, j
    if (.not. state%verifying) return
    if (has_file('only')) then
      if (.not. is_listed('only', buffer%name)) return
    end if
    if (.not. is_listed('poisoned', buffer%name)) call add_line('poisoned', trim(buffer%name))
    call c_f_pointer(pointer_to(buffer%host), bits, [buffer%nx, buffer%ny])
    if (present(stale)) then
      do j = 1, buffer%ny
        do i = 1, buffer%nx
          if (bits(i,j) /= transfer(stale(i,j), 0_word)) bits(i,j) = POISON_BITS
        end do
      end do
    else
      bits = POISON_BITS
    end if
    call keep_shadow(buffer, buffer%host, buffer%host_bytes)
  end subroutine poison

  !> Whether a field's host array holds the poison, or a value that was computed from it.
  logical function holds_poison(buffer)
    type(buffer_type), intent(in) :: buffer
    integer(word), pointer, contiguous :: bits(:,:)
    call c_f_pointer(pointer_to(buffer%host), bits, [buffer%nx, buffer%ny])
    holds_poison = any(ibclr(ibclr(bits, QUIET_BIT), bit_size(bits) - 1) == POISON_BITS)
  end function holds_poison

  !> Whether poison has been `seen`, or may have been used since the flag was last cleared.
  !! Each check has a number, by which another run can tell that it is at the same place.
  logical function may_have_read_poison(seen) result(suspect)
    logical, intent(in) :: seen
    state%checks = state%checks + 1
    suspect = fetestexcept(FE_INVALID) /= 0
    if (suspect) suspect = .not. is_listed('ignored', decimal(state%checks))
    if (suspect) call add_line('flagged', decimal(state%checks))
    suspect = suspect .or. seen
    if (suspect) suspect = has_file('poisoned')
    if (suspect) call add_line('suspect', decimal(state%checks))
    call forget_invalid_flag()
  end function may_have_read_poison

  !> Whether this run was started only to repeat the check that has just been made.
  logical function is_last_check()
    is_last_check = is_listed('last', decimal(state%checks))
  end function is_last_check

  logical function has_file(name)
    character(len=*), intent(in) :: name
    inquire(file=in_folder(name), exist=has_file)
  end function has_file

  subroutine forget_invalid_flag()
    integer(c_int) :: ignored
    ignored = feclearexcept(FE_INVALID)
  end subroutine forget_invalid_flag

  logical function is_listed(file, line)
    character(len=*), intent(in) :: file, line
    character(len=:), allocatable :: text
    call read_file(in_folder(file), text)
    is_listed = allocated(text)
    if (is_listed) is_listed = index(new_line('a') // text, new_line('a') // trim(line) // new_line('a')) > 0
  end function is_listed

  subroutine add_line(file, line)
    character(len=*), intent(in) :: file, line
    integer :: unit
    open(newunit=unit, file=in_folder(file), position='append', action='write')
    write(unit, '(a)') line
    close(unit)
  end subroutine add_line

  !> Each rank has a folder of its own.
  function in_folder(name) result(path)
    character(len=*), intent(in) :: name
    character(len=:), allocatable :: path
    path = environment('PSYCLONE_OPENCL_VERIFY') // '/' // decimal(int(get_rank(), long)) // '/' // name
  end function in_folder

end module psyocl_shadows
