!> The command line, and what the model writes.
module io_mod
  use kind_params_mod, only: go_wp
  use field_mod
  use gocean_mod, only: gocean_stop, model_write_log
  use parallel_mod, only: on_master
  implicit none
  private
  public :: read_arguments, print_checksum, write_surface

  character(len=*), parameter :: USAGE = 'usage: basin [SIZE [STEPS [uniform|varying [FILE]]]]'

contains

  subroutine read_arguments(n, steps, varying, path)
    integer, intent(out) :: n, steps
    logical, intent(out) :: varying
    character(len=:), allocatable, intent(out) :: path

    n = number(argument(1, '128'))
    steps = number(argument(2, '1000'))
    varying = argument(3, 'uniform') == 'varying'
    path = argument(4, '')
    if (n < 8) call gocean_stop('basin: SIZE must be at least 8')
    if (.not. varying .and. argument(3, 'uniform') /= 'uniform') call gocean_stop(USAGE)
    if (command_argument_count() > 4) call gocean_stop(USAGE)
  end subroutine read_arguments

  function argument(position, default) result(text)
    integer, intent(in) :: position
    character(len=*), intent(in) :: default
    character(len=:), allocatable :: text
    integer :: length

    if (position > command_argument_count()) then
      text = default
    else
      call get_command_argument(position, length=length)
      allocate(character(len=length) :: text)
      call get_command_argument(position, text)
    end if
  end function argument

  integer function number(text)
    character(len=*), intent(in) :: text
    integer :: status

    number = 0
    status = verify(text, '0123456789')
    if (status == 0) read(text, *, iostat=status) number
    if (status /= 0) call gocean_stop(USAGE)
  end function number

  subroutine print_checksum(name, field)
    character(len=*), intent(in) :: name
    type(r2d_field), intent(inout) :: field
    call model_write_log('("' // name // ' checksum", es22.14)', field_checksum(field))
  end subroutine print_checksum

  !> Two tables of text, south first: the height of the surface, then the mask.
  subroutine write_surface(path, eta)
    character(len=*), intent(in) :: path
    type(r2d_field), intent(inout) :: eta
    type(r2d_field) :: mask
    real(go_wp), allocatable :: heights(:,:), kinds(:,:)
    integer :: unit, status, j

    call eta%read_from_device()
    call eta%gather_inner_data(heights)
    mask = r2d_field(eta%grid, GO_T_POINTS)
    mask%data(:,:) = eta%grid%tmask
    call mask%gather_inner_data(kinds)
    if (.not. on_master()) return

    open(newunit=unit, file=path, action='write', status='replace', iostat=status)
    if (status /= 0) call gocean_stop('basin: cannot write to ' // path)
    do j = 1, size(heights, 2)
      write(unit, '(*(es14.6))') heights(:,j)
    end do
    do j = 1, size(kinds, 2)
      write(unit, '(*(i3))') nint(kinds(:,j))
    end do
    close(unit)
  end subroutine write_surface

end module io_mod
