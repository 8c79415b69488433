!> Prints what dl_esm_inf does, as lines of `OUT rank name values`. The first argument is the topic.
module recorder_mod
  use kind_params_mod
  use parallel_mod, only: get_rank
  implicit none
  !> Stands for the device's copy of the field.
  real(go_wp), allocatable :: device(:,:)

contains

  subroutine show(name, values)
    character(len=*), intent(in) :: name
    integer, intent(in) :: values(:)
    print '("OUT ", i0, 1x, a, *(1x, i0))', get_rank(), name, values
  end subroutine show

  subroutine read_f(from, to, startx, starty, nx, ny, blocking)
    type(c_ptr), intent(in) :: from
    real(go_wp), target, intent(inout) :: to(:,:)
    integer, intent(in) :: startx, starty, nx, ny
    logical, intent(in) :: blocking
    call show('read', [startx, starty, nx, ny, merge(1, 0, blocking), handle(from)])
    to(startx:startx+nx-1, starty:starty+ny-1) = device(startx:startx+nx-1, starty:starty+ny-1)
  end subroutine read_f

  subroutine write_f(from, to, startx, starty, nx, ny, blocking)
    real(go_wp), target, intent(in) :: from(:,:)
    type(c_ptr), intent(in) :: to
    integer, intent(in) :: startx, starty, nx, ny
    logical, intent(in) :: blocking
    call show('write', [startx, starty, nx, ny, merge(1, 0, blocking), handle(to)])
    device(startx:startx+nx-1, starty:starty+ny-1) = from(startx:startx+nx-1, starty:starty+ny-1)
  end subroutine write_f

  subroutine read_c(from, to, startx, starty, nx, ny, blocking)
    type(c_ptr), intent(in), value :: from, to
    integer(c_int), intent(in), value :: startx, starty, nx, ny
    logical(c_bool), intent(in), value :: blocking
    real(go_wp), pointer :: first
    call c_f_pointer(to, first)
    call show('read_c', [startx, starty, nx, ny, merge(1, 0, blocking), handle(from), nint(first)])
  end subroutine read_c

  integer function handle(pointer)
    type(c_ptr), intent(in) :: pointer
    handle = int(transfer(pointer, 0_c_intptr_t))
  end function handle

end module recorder_mod

program grid_probe
  use kind_params_mod
  use region_mod
  use decomposition_mod
  use grid_mod
  use field_mod
  use gocean_mod
  use parallel_mod, only: go_decompose, on_master
  use parallel_comms_mod
  use recorder_mod
  implicit none
  type(grid_type), target :: grid, other
  type(r2d_field), target :: a, b
  character(len=16) :: topic

  call gocean_initialise()
  call get_command_argument(1, topic)
  select case (topic)
  case ('decompose'); call decompositions()
  case ('grid'); call grid_arrays()
  case ('bounds'); call bounds()
  case ('wall'); call wall()
  case ('device'); call callbacks()
  case ('host'); call host_calls()
  case ('exchange'); call exchange()
  case ('repaired'); call repaired()
  case ('log')
    call model_write_log('(a)', 'text')
    call model_write_log('(i2, f4.1)', 7, 0.5_go_wp, all_ranks=.true.)
  case default
    if (on_master()) call gocean_stop('stopped on purpose')
    call make(grid, 4, 4)
    a = r2d_field(grid, GO_T_POINTS)
    call show('sum', [nint(field_checksum(a))])
  end select
  call gocean_finalise()

contains

  integer function number(position)
    integer, intent(in) :: position
    character(len=16) :: text
    call get_command_argument(position, text)
    read(text, *) number
  end function number

  function corners(r)
    type(region_type), intent(in) :: r
    integer :: corners(4)
    corners = [r%xstart, r%xstop, r%ystart, r%ystop]
  end function corners

  subroutine make(made, nx, ny, halo)
    type(grid_type), intent(out) :: made
    integer, intent(in) :: nx, ny
    integer, intent(in), optional :: halo
    made = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_NE)
    call made%decompose(domainx=nx, domainy=ny, halo_width=halo)
    call grid_init(made, dxarg=2.0_go_wp, dyarg=3.0_go_wp)
  end subroutine make

  subroutine move_to_device(field)
    type(r2d_field), intent(inout) :: field
    device = field%data
    field%data = -7
    field%device_ptr = transfer(42_c_intptr_t, c_null_ptr)
    field%data_on_device = .true.
    field%read_from_device_f => read_f
    field%write_to_device_f => write_f
  end subroutine move_to_device

  !> 100 i + j at each point of the domain.
  function labels(on)
    type(grid_type), intent(in) :: on
    real(go_wp) :: labels(on%global_nx, on%global_ny)
    integer :: i, j
    labels = reshape([((100 * i + j, i = 1, on%global_nx), j = 1, on%global_ny)], shape(labels))
  end function labels

  subroutine decompositions()
    type(decomposition_type) :: d
    integer :: n
    if (command_argument_count() == 5) then
      d = go_decompose(number(2), number(3), ndomainx=number(4), ndomainy=number(5))
    else
      d = go_decompose(number(2), number(3), ndomains=number(4))
    end if
    call show('shape', [d%nx, d%ny, d%ndomains, d%max_width, d%max_height])
    call show('owned', d%proc_subdomains(:,1))
    do n = 1, d%ndomains
      associate (global => d%subdomains(n)%global, internal => d%subdomains(n)%internal)
        call show('global', [corners(global), global%nx, global%ny])
        call show('internal', [corners(internal), internal%nx, internal%ny])
      end associate
    end do
  end subroutine decompositions

  subroutine grid_arrays()
    integer, allocatable :: mask(:,:)
    integer :: i, j
    grid = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_NE)
    call grid%decompose(12, 8)
    allocate(mask(14, 10))
    mask(:,:) = reshape([((100 * i + j, i = 1, 14), j = 1, 10)], [14, 10])
    call grid_init(grid, 2.0_go_wp, 3.0_go_wp, tmask=mask)
    call show('extents', [grid%nx, grid%ny, shape(grid%area_v), shape(grid%get_tmask())])
    call show('mask', [grid%tmask(1,1), grid%tmask(5,6), grid%tmask(grid%nx,grid%ny)])
    call show('metrics', nint([grid%dx_f(1,1), grid%dy_u(15,11), grid%area_t(3,3), grid%gphiv(2,2)]))
    call show('positions', nint([grid%xt(:3,4), grid%yt(4,9:)]))
  end subroutine grid_arrays

  subroutine bounds()
    integer :: n
    grid = grid_type(GO_ARAKAWA_C, [number(4), number(5), GO_BC_NONE], grid_offsets=number(2))
    call grid%decompose(12, 8)
    call grid_init(grid, 1.0_go_wp, 1.0_go_wp)
    a = r2d_field(grid, grid_points=number(3))
    call show('internal', [corners(a%internal), a%internal%nx, a%internal%ny])
    call show('whole', [corners(a%whole), a%whole%nx, a%whole%ny])
    if (grid%offset /= GO_OFFSET_SW) return
    do n = 1, a%num_halos
      call show('halo', [corners(a%halo(n)%source), corners(a%halo(n)%dest)])
    end do
  end subroutine bounds

  !> U points whose first column lies on the western wall.
  subroutine wall()
    real(go_wp), allocatable :: whole(:,:)
    grid = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_SW)
    call grid%decompose(4, 3)
    call grid_init(grid, 1.0_go_wp, 1.0_go_wp)
    a = r2d_field(grid, GO_U_POINTS, init_global_data=labels(grid))
    call show('row', nint(a%data(3:5,3)))
    a%data(:,3) = [1, 2, 3, 4, 5, 6, 7]
    call a%gather_inner_data(whole)
    call show('gathered', nint(whole(:3,2)))
  end subroutine wall

  subroutine callbacks()
    real(go_wp), pointer :: values(:,:)
    integer :: status
    call make(grid, 4, 3)
    a = r2d_field(grid, GO_T_POINTS, init_global_data=labels(grid))
    call a%read_from_device()
    call move_to_device(a)
    call a%read_from_device(startx=2, starty=3, nx=1, ny=2, blocking=.false.)
    call show('host', nint(a%data(2,2:4)))
    call a%halo_exchange(depth=1)
    b = a
    call copy_field(a, b)
    call show('shared', [handle(b%device_ptr), merge(1, 0, b%data_on_device)])
    call show('sum', [nint(field_checksum(a))])
    values => a%get_data()
    status = a%set_data(2 * values)
    call show('device', [status, nint(device(2,2))])
    a%data(1,1) = 5
    a%read_from_device_c => read_c
    call a%read_from_device(1, 2, 3, 4)
  end subroutine callbacks

  subroutine host_calls()
    real(go_wp), allocatable :: whole(:,:)
    call make(grid, 4, 3)
    a = r2d_field(grid, GO_T_POINTS, init_global_data=-labels(grid))
    b = r2d_field(grid, GO_T_POINTS)
    call show('sums', nint([field_checksum(b), field_checksum(a%data), &
                            field_checksum(a%data, 2, 3, 2, 2)]))
    call copy_field(field_in=a, field_out=b)
    call copy_field(field=b, src=region_type(2, 1, 2, 3, 2, 2), dest=region_type(2, 1, 4, 5, 4, 4))
    call b%gather_inner_data(whole)
    call show('gathered', nint(whole(:,3)))
    call free_field(b)
    call show('allocated', [merge(1, 0, allocated(b%data))])
  end subroutine host_calls

  !> On the device if the second argument is 1, with a halo as wide as the third.
  subroutine exchange()
    real(go_wp), allocatable :: whole(:,:)
    integer :: n
    call make(grid, 9, 7, number(3))
    a = r2d_field(grid, GO_T_POINTS, init_global_data=labels(grid))
    call a%gather_inner_data(whole)
    if (on_master()) call show('misplaced', [count(nint(whole - labels(grid)) /= 0)])
    call show('sum', [nint(field_checksum(a))])
    do n = 1, nsend
      call show('slot', [dirsend(n), destination(n), isrcsend(n), jsrcsend(n), nxsend(n), &
                         nysend(n), dirrecv(n), source(n), idesrecv(n), jdesrecv(n), nxrecv(n), &
                         nyrecv(n), idessend(n), jdessend(n)])
    end do
    if (number(2) == 1) then
      call make(other, 30, 40)
      call move_to_device(a)
    end if
    call a%halo_exchange(1)
    if (number(2) == 1) a%data = device
    call show('global', corners(grid%subdomain%global))
    call show('values', nint(pack(a%data(a%whole%xstart:a%whole%xstop, &
                                         a%whole%ystart:a%whole%ystop), .true.)))
  end subroutine exchange

  subroutine repaired()
    call make(other, 4, 3, halo=2)
    call make(grid, 4, 3)
    call show('halo_forgotten', [grid%subdomain%internal%xstart])
    a = r2d_field(grid, GO_T_POINTS, do_tile=.true.)
    a = r2d_field(grid, GO_T_POINTS)
    call show('defined', [a%ntiles, a%num_halos, handle(a%device_ptr), minval(grid%tmask)])
    call set_field(a, 2.0_go_wp)
    call show('set', [nint(field_checksum(a))])
    b = r2d_field(grid, GO_ALL_POINTS)
    call show('whole', corners(b%whole))
  end subroutine repaired

end program grid_probe
