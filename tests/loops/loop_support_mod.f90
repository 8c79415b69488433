!> Grids, regions and exact output for the time loops of time_loops.py.
module loop_support_mod
  use kind_params_mod, only: go_wp
  use region_mod, only: region_type
  use grid_mod
  use field_mod
  use parallel_mod, only: on_master, get_rank, get_num_ranks
  use parallel_comms_mod, only: global_sum
  implicit none
  private
  public :: make_sea, box, owns, greatest, show, show_number, show_inner

contains

  !> Sea with scattered land (0) and open points (-1) in the box `islands`. If `varies`, so do dx_t and dy_t.
  subroutine make_sea(grid, nx, ny, periodic, halo, varies, islands)
    type(grid_type), target, intent(out) :: grid
    integer, intent(in) :: nx, ny, halo, islands(4)
    logical, intent(in) :: periodic(2), varies
    integer, allocatable :: tmask(:,:)
    integer :: i, j, di, dj

    grid = grid_type(GO_ARAKAWA_C, [merge(GO_BC_PERIODIC, GO_BC_EXTERNAL, periodic), GO_BC_NONE], GO_OFFSET_SW)
    call grid%decompose(nx, ny, halo_width=halo)
    di = grid%subdomain%global%xstart - grid%subdomain%internal%xstart
    dj = grid%subdomain%global%ystart - grid%subdomain%internal%ystart
    allocate(tmask(grid%subdomain%global%nx, grid%subdomain%global%ny))
    do j = 1, size(tmask, 2)
      do i = 1, size(tmask, 1)
        tmask(i,j) = min(modulo(7 * (i + di) + 3 * (j + dj), 19) - 1, 1)
        if (any([i + di, j + dj] < islands(1::2) .or. [i + di, j + dj] > islands(2::2))) tmask(i,j) = 1
      end do
    end do
    call grid_init(grid, 2.0_go_wp, 1.5_go_wp, tmask)
    if (.not. varies) return
    do j = 1, grid%ny
      do i = 1, grid%nx
        grid%dx_t(i,j) = 2 + modulo(i + di + 2 * (j + dj), 5) / 7.0_go_wp
        grid%dy_t(i,j) = 2 + modulo(j + dj, 4) / 3.0_go_wp
      end do
    end do
  end subroutine make_sea

  pure type(region_type) function box(xstart, xstop, ystart, ystop)
    integer, intent(in) :: xstart, xstop, ystart, ystop
    box = region_type(xstop - xstart + 1, ystop - ystart + 1, xstart, xstop, ystart, ystop)
  end function box

  !> Whether this rank has a point of the whole domain, and its indices here.
  logical function owns(grid, global_i, global_j, i, j)
    type(grid_type), intent(in) :: grid
    integer, intent(in) :: global_i, global_j
    integer, intent(out) :: i, j

    i = global_i - grid%subdomain%global%xstart + grid%subdomain%internal%xstart
    j = global_j - grid%subdomain%global%ystart + grid%subdomain%internal%ystart
    owns = i >= grid%subdomain%internal%xstart .and. i <= grid%subdomain%internal%xstop .and. &
           j >= grid%subdomain%internal%ystart .and. j <= grid%subdomain%internal%ystop
  end function owns

  !> The maximum over the ranks. The library has only a sum, which is exact if one term is not 0.
  real(go_wp) function greatest(mine)
    real(go_wp), intent(in) :: mine
    real(go_wp) :: theirs
    integer :: rank

    greatest = -huge(mine)
    do rank = 1, get_num_ranks()
      theirs = merge(mine, 0.0_go_wp, rank == get_rank())
      call global_sum(theirs)
      greatest = max(greatest, theirs)
    end do
  end function greatest

  !> Seventeen digits tell any two numbers apart.
  subroutine show(label, values)
    character(len=*), intent(in) :: label
    real(go_wp), intent(in) :: values(:,:)
    integer :: j

    do j = 1, size(values, 2)
      if (on_master()) print '(a, " row ", i0, ":", *(1x, es24.16e3))', label, j, values(:,j)
    end do
  end subroutine show

  subroutine show_number(label, number)
    character(len=*), intent(in) :: label
    real(go_wp), intent(in) :: number
    if (on_master()) print '(a, ":", 1x, es24.16e3)', label, number
  end subroutine show_number

  !> The internal points of all ranks.
  subroutine show_inner(label, field)
    character(len=*), intent(in) :: label
    type(r2d_field), intent(in) :: field
    real(go_wp), allocatable :: values(:,:)

    call field%gather_inner_data(values)
    call show(label, values)
  end subroutine show_inner

end module loop_support_mod
