!> A staggered grid: this rank's share of the domain, its mask and its metric arrays.
module grid_mod
  use kind_params_mod, only: go_wp, c_ptr, c_null_ptr
  use decomposition_mod, only: decomposition_type, subdomain_type
  use gocean_mod, only: gocean_stop
  use parallel_mod, only: go_decompose, get_rank, map_comms
  implicit none
  private
  public :: grid_type, grid_init

  integer, parameter, public :: GO_ARAKAWA_C = 0, GO_ARAKAWA_B = 1
  !> Where the U, V and F points lie from the T point that has their indices.
  integer, parameter, public :: GO_OFFSET_SW = 0, GO_OFFSET_SE = 1, GO_OFFSET_NW = 2, &
                                GO_OFFSET_NE = 3, GO_OFFSET_ANY = 4
  integer, parameter, public :: GO_BC_PERIODIC = 0, GO_BC_EXTERNAL = 1, GO_BC_NONE = 2
  integer, parameter, public :: HALO_WIDTH_X = 1, HALO_WIDTH_Y = 1

  real(go_wp), parameter :: DEFAULT_LATITUDE = 50

  type :: grid_type
    integer :: name = GO_ARAKAWA_C
    integer :: offset = GO_OFFSET_ANY
    integer :: global_nx = 0, global_ny = 0
    !> The extents of every array on this grid, halo and padding included.
    integer :: nx = 0, ny = 0
    real(go_wp) :: dx = 0, dy = 0
    integer :: boundary_conditions(3) = GO_BC_NONE
    type(subdomain_type) :: subdomain
    type(decomposition_type) :: decomp
    !> 1 is sea, 0 land, and -1 sea outside the model.
    integer, allocatable :: tmask(:,:)
    real(go_wp), allocatable, dimension(:,:) :: dx_t, dy_t, dx_u, dy_u, dx_v, dy_v, dx_f, dy_f, &
                                                area_t, area_u, area_v, gphiu, gphiv, gphif, xt, yt
    !> Device copies of the arrays. They belong to the generated code.
    type(c_ptr) :: tmask_device = c_null_ptr, &
      dx_t_device = c_null_ptr, dy_t_device = c_null_ptr, &
      dx_u_device = c_null_ptr, dy_u_device = c_null_ptr, &
      dx_v_device = c_null_ptr, dy_v_device = c_null_ptr, &
      dx_f_device = c_null_ptr, dy_f_device = c_null_ptr, &
      area_t_device = c_null_ptr, area_u_device = c_null_ptr, area_v_device = c_null_ptr, &
      gphiu_device = c_null_ptr, gphiv_device = c_null_ptr, gphif_device = c_null_ptr, &
      xt_device = c_null_ptr, yt_device = c_null_ptr
  contains
    procedure :: decompose
    procedure :: get_tmask
  end type grid_type

  interface grid_type
    module procedure new_grid
  end interface grid_type

contains

  function new_grid(grid_name, boundary_conditions, grid_offsets) result(grid)
    integer, intent(in) :: grid_name, boundary_conditions(3)
    integer, intent(in), optional :: grid_offsets
    type(grid_type) :: grid

    if (present(grid_offsets)) grid%offset = grid_offsets
    if (grid%offset < GO_OFFSET_SW .or. grid%offset > GO_OFFSET_NE) then
      call gocean_stop('grid_type: grid_offsets must be GO_OFFSET_SW, _SE, _NW or _NE')
    end if
    if (grid_name /= GO_ARAKAWA_C .and. grid_name /= GO_ARAKAWA_B) then
      call gocean_stop('grid_type: grid_name must be GO_ARAKAWA_C or GO_ARAKAWA_B')
    end if
    grid%name = grid_name
    grid%boundary_conditions = boundary_conditions
  end function new_grid

  subroutine decompose(self, domainx, domainy, ndomains, ndomainx, ndomainy, halo_width)
    class(grid_type), intent(inout) :: self
    integer, intent(in) :: domainx, domainy
    integer, intent(in), optional :: ndomains, ndomainx, ndomainy, halo_width

    self%decomp = go_decompose(domainx, domainy, ndomains, ndomainx, ndomainy, halo_width)
    if (get_rank() > self%decomp%ndomains) then
      call gocean_stop('decompose: there are more ranks than subdomains')
    end if
    self%subdomain = self%decomp%subdomains(get_rank())
    self%global_nx = domainx
    self%global_ny = domainy
  end subroutine decompose

  function get_tmask(self) result(tmask)
    class(grid_type), target, intent(in) :: self
    integer, pointer :: tmask(:,:)
    tmask => self%tmask
  end function get_tmask

  !> Fill the arrays of a decomposed grid for uniform spacing. `tmask` is in local indices.
  subroutine grid_init(grid, dxarg, dyarg, tmask)
    type(grid_type), intent(inout) :: grid
    real(go_wp), intent(in) :: dxarg, dyarg
    integer, allocatable, intent(in), optional :: tmask(:,:)
    integer :: multiple, ierr

    if (grid%decomp%ndomains == 0) call gocean_stop('grid_init: call grid%decompose first')
    multiple = alignment()
    grid%nx = (grid%subdomain%global%nx / multiple + 1) * multiple
    grid%ny = grid%subdomain%global%ny + 1
    grid%dx = dxarg
    grid%dy = dyarg
    call set_mask(grid, tmask)
    call set_metrics(grid)
    call set_coordinates(grid)
    call map_comms(grid%decomp, grid%tmask, any(grid%boundary_conditions(:2) == GO_BC_PERIODIC), &
                   [HALO_WIDTH_X, HALO_WIDTH_Y], ierr, grid%boundary_conditions(:2) == GO_BC_PERIODIC)
  end subroutine grid_init

  !> The number of elements that a row's length is a multiple of.
  integer function alignment()
    character(len=3) :: text
    integer :: status

    alignment = 1
    call get_environment_variable('DL_ESM_ALIGNMENT', text, status=status)
    if (status > 0) return
    alignment = 0
    if (status == 0 .and. verify(trim(text), '0123456789') == 0) read(text, '(i3)') alignment
    if (alignment < 1) call gocean_stop('DL_ESM_ALIGNMENT must be a number from 1 to 999')
  end function alignment

  !> Take the interior and one ring from `given`, and repeat that ring out to the array's edge.
  subroutine set_mask(grid, given)
    type(grid_type), intent(inout) :: grid
    integer, allocatable, intent(in), optional :: given(:,:)
    integer :: low(2), high(2), i, j

    if (allocated(grid%tmask)) then
      if (any(shape(grid%tmask) /= [grid%nx, grid%ny])) deallocate(grid%tmask)
    end if
    if (.not. allocated(grid%tmask)) allocate(grid%tmask(grid%nx, grid%ny))
    if (.not. present(given)) then
      grid%tmask(:,:) = 1
      return
    end if

    associate (interior => grid%subdomain%internal, with_halo => grid%subdomain%global)
      low = max([interior%xstart, interior%ystart] - 1, 1)
      high = min([interior%xstop, interior%ystop] + 1, [with_halo%nx, with_halo%ny])
    end associate
    if (.not. allocated(given)) call gocean_stop('grid_init: tmask is not allocated')
    if (any(lbound(given) > low) .or. any(ubound(given) < high)) then
      call gocean_stop('grid_init: tmask must cover the subdomain and one point round it')
    end if
    do j = 1, grid%ny
      do i = 1, grid%nx
        grid%tmask(i,j) = given(min(max(i, low(1)), high(1)), min(max(j, low(2)), high(2)))
      end do
    end do
  end subroutine set_mask

  subroutine set_metrics(grid)
    type(grid_type), intent(inout) :: grid
    integer :: extents(2)

    extents = [grid%nx, grid%ny]
    call fill(grid%dx_t, extents, grid%dx)
    call fill(grid%dx_u, extents, grid%dx)
    call fill(grid%dx_v, extents, grid%dx)
    call fill(grid%dx_f, extents, grid%dx)
    call fill(grid%dy_t, extents, grid%dy)
    call fill(grid%dy_u, extents, grid%dy)
    call fill(grid%dy_v, extents, grid%dy)
    call fill(grid%dy_f, extents, grid%dy)
    call fill(grid%area_t, extents, grid%dx * grid%dy)
    call fill(grid%area_u, extents, grid%dx * grid%dy)
    call fill(grid%area_v, extents, grid%dx * grid%dy)
    call fill(grid%gphiu, extents, DEFAULT_LATITUDE)
    call fill(grid%gphiv, extents, DEFAULT_LATITUDE)
    call fill(grid%gphif, extents, DEFAULT_LATITUDE)
  end subroutine set_metrics

  subroutine set_coordinates(grid)
    type(grid_type), intent(inout) :: grid
    real(go_wp) :: x(grid%nx), y(grid%ny)
    integer :: j

    associate (local => grid%subdomain%internal, global => grid%subdomain%global)
      x = axis(grid%nx, local%xstart, global%xstart, grid%dx)
      y = axis(grid%ny, local%ystart, global%ystart, grid%dy)
    end associate
    call reserve(grid%xt, [grid%nx, grid%ny])
    call reserve(grid%yt, [grid%nx, grid%ny])
    do j = 1, grid%ny
      grid%xt(:,j) = x
      grid%yt(:,j) = y(j)
    end do
  end subroutine set_coordinates

  !> Positions along one axis. They are accumulated, not multiplied, to round as dl_esm_inf's do.
  pure function axis(length, local_start, global_start, spacing) result(position)
    integer, intent(in) :: length, local_start, global_start
    real(go_wp), intent(in) :: spacing
    real(go_wp) :: position(length)
    integer :: n

    position(local_start) = global_start * spacing
    do n = local_start + 1, length
      position(n) = position(n - 1) + spacing
    end do
    do n = local_start - 1, 1, -1
      position(n) = position(n + 1) - spacing
    end do
  end function axis

  subroutine fill(array, extents, value)
    real(go_wp), allocatable, intent(inout) :: array(:,:)
    integer, intent(in) :: extents(2)
    real(go_wp), intent(in) :: value

    call reserve(array, extents)
    array(:,:) = value
  end subroutine fill

  !> An array that already has the right shape stays where it is, so pointers to it stay good.
  subroutine reserve(array, extents)
    real(go_wp), allocatable, intent(inout) :: array(:,:)
    integer, intent(in) :: extents(2)
    integer :: status

    if (allocated(array)) then
      if (all(shape(array) == extents)) return
      deallocate(array)
    end if
    allocate(array(extents(1), extents(2)), stat=status)
    if (status /= 0) call gocean_stop('grid_init: not enough memory for the grid')
  end subroutine reserve

end module grid_mod
