!> The host's share of the model. None of it knows that there may be a device.
module support_mod
  use kind_params_mod, only: go_wp
  use field_mod
  use gocean_mod, only: gocean_stop
  use physics_mod, only: mean_depth
  implicit none
  private
  public :: number_argument, first_state, wrap

contains

  integer function number_argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    integer :: status

    number_argument = default
    if (position > command_argument_count()) return
    call get_command_argument(position, text)
    status = verify(trim(text), '0123456789')
    if (status == 0) read(text, *, iostat=status) number_argument
    if (status /= 0) call gocean_stop('usage: waves [SIZE [STEPS [HALO_WIDTH]]]')
  end function number_argument

  !> A hump of water in a gently sheared current.
  subroutine first_state(h, u, v)
    type(r2d_field), intent(inout) :: h, u, v
    real(go_wp), parameter :: turn = 6.283185307179586_go_wp
    real(go_wp), allocatable :: wave(:)
    integer :: i, j, di, dj

    ! From this rank's indices to those of a single rank with a halo of one point.
    di = h%grid%subdomain%global%xstart - h%grid%subdomain%internal%xstart + 1
    dj = h%grid%subdomain%global%ystart - h%grid%subdomain%internal%ystart + 1
    allocate(wave(h%grid%global_nx + 1))
    do i = 1, size(wave)
      wave(i) = sin(turn * i / h%grid%global_nx)
    end do
    do j = h%internal%ystart, h%internal%ystop
      do i = h%internal%xstart, h%internal%xstop
        h%data(i,j) = mean_depth + ((1 + wave(i + di)) * (1 + wave(j + dj)) / 4)**4
        u%data(i,j) = 0.3_go_wp + 0.2_go_wp * wave(j + dj)
        v%data(i,j) = 0.2_go_wp - 0.1_go_wp * wave(i + di)
      end do
    end do
  end subroutine first_state

  !> Fill the halo from the opposite edges. On several ranks the halo exchange does that instead.
  subroutine wrap(field)
    type(r2d_field), intent(inout) :: field
    integer :: n

    do n = 1, field%num_halos
      call copy_field(field, field%halo(n)%source, field%halo(n)%dest)
    end do
  end subroutine wrap

end module support_mod
