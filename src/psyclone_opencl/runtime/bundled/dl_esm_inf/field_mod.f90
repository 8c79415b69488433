!> Fields on a grid. Only the type-bound transfers, get_data, set_data, halo_exchange and the
!! checksum of a field know of the device; the rest work on the host's copy, as in dl_esm_inf.
module field_mod
  use kind_params_mod, only: go_wp, c_ptr, c_null_ptr, c_loc, c_int, c_bool
  use region_mod, only: region_type
  use halo_mod, only: halo_type
  use tile_mod, only: tile_type
  use grid_mod, only: grid_type, GO_OFFSET_NE, GO_OFFSET_SW, GO_BC_PERIODIC, &
                      HALO_WIDTH_X, HALO_WIDTH_Y
  use gocean_mod, only: gocean_stop
  use parallel_utils_mod, only: get_rank, get_num_ranks, global_sum, gather
  use parallel_comms_mod, only: map_comms, has_neighbours, exchange_generic, Iplus, Iminus, Jplus, Jminus, &
                                nsend, isrcsend, jsrcsend, nxsend, nysend, &
                                nrecv, idesrecv, jdesrecv, nxrecv, nyrecv
  implicit none
  private
  public :: field_type, r2d_field, copy_field, set_field, field_checksum, free_field

  integer, parameter, public :: GO_U_POINTS = 0, GO_V_POINTS = 1, GO_T_POINTS = 2, &
                                GO_F_POINTS = 3, GO_ALL_POINTS = 4
  integer, parameter, public :: NBOUNDARY = 1
  logical, parameter, public :: TILED_FIELDS = .false.

  !> Callbacks move a rectangle, given by its first point and its extents, between the whole
  !! host array and the whole device buffer.
  abstract interface
    subroutine c_transfer(from, to, startx, starty, nx, ny, blocking)
      import :: c_ptr, c_int, c_bool
      type(c_ptr), intent(in), value :: from, to
      integer(c_int), intent(in), value :: startx, starty, nx, ny
      logical(c_bool), intent(in), value :: blocking
    end subroutine c_transfer

    subroutine fortran_read(from, to, startx, starty, nx, ny, blocking)
      import :: c_ptr, go_wp
      type(c_ptr), intent(in) :: from
      real(go_wp), target, intent(inout) :: to(:,:)
      integer, intent(in) :: startx, starty, nx, ny
      logical, intent(in) :: blocking
    end subroutine fortran_read

    subroutine fortran_write(from, to, startx, starty, nx, ny, blocking)
      import :: c_ptr, go_wp
      real(go_wp), target, intent(in) :: from(:,:)
      type(c_ptr), intent(in) :: to
      integer, intent(in) :: startx, starty, nx, ny
      logical, intent(in) :: blocking
    end subroutine fortran_write
  end interface

  type :: field_type
    integer :: defined_on = GO_T_POINTS
    type(grid_type), pointer :: grid => null()
    !> The points that the model computes, and those with the boundary round them.
    type(region_type) :: internal, whole
    !> The copies, in order, that make the field periodic. On several ranks the exchange does that.
    integer :: num_halos = 0
    type(halo_type), allocatable :: halo(:)
    logical :: data_on_device = .false.
    procedure(c_transfer), pointer, nopass :: read_from_device_c => null()
    procedure(fortran_read), pointer, nopass :: read_from_device_f => null()
    procedure(c_transfer), pointer, nopass :: write_to_device_c => null()
    procedure(fortran_write), pointer, nopass :: write_to_device_f => null()
  end type field_type

  type, extends(field_type) :: r2d_field
    integer :: ntiles = 0
    type(tile_type), allocatable :: tile(:)
    real(go_wp), allocatable :: data(:,:)
    type(c_ptr) :: device_ptr = c_null_ptr
  contains
    procedure :: get_data, set_data, gather_inner_data
    procedure :: read_from_device, write_to_device
    procedure :: halo_exchange, read_halo_from_device, write_halo_to_device
  end type r2d_field

  interface r2d_field
    module procedure new_field
  end interface r2d_field

  interface copy_field
    module procedure copy_array, copy_array_region, copy_data, copy_data_region
  end interface copy_field

  !> The sum of magnitudes over all ranks, so every rank must call it.
  interface field_checksum
    module procedure internal_checksum, array_checksum
  end interface field_checksum

contains

  !> A field of zeros, or with its interior taken from an array of the whole domain.
  function new_field(grid, grid_points, do_tile, init_global_data) result(field)
    type(grid_type), target, intent(in) :: grid
    integer, intent(in) :: grid_points
    logical, intent(in), optional :: do_tile
    real(go_wp), intent(in), optional :: init_global_data(:,:)
    type(r2d_field) :: field
    integer :: status, first, shift

    if (grid%nx == 0) call gocean_stop('r2d_field: call grid_init first')
    field%grid => grid
    field%defined_on = grid_points
    call set_bounds(field%field_type)
    allocate(field%data(grid%nx, grid%ny), source=0.0_go_wp, stat=status)
    if (status /= 0) call gocean_stop('r2d_field: not enough memory for the field')

    if (present(do_tile)) field%ntiles = merge(1, 0, do_tile)
    if (field%ntiles > 0) field%tile = [tile_type(field%internal, field%whole)]
    if (present(init_global_data)) then
      if (any(shape(init_global_data) < [grid%global_nx, grid%global_ny])) then
        call gocean_stop('r2d_field: init_global_data is smaller than the domain')
      end if
      associate (to => grid%subdomain%internal, from => grid%subdomain%global)
        shift = from%xstart - first_column(field)
        first = max(to%xstart, 1 - shift)
        field%data(first:to%xstop, to%ystart:to%ystop) = &
          init_global_data(first + shift:to%xstop + shift, from%ystart:from%ystop)
      end associate
    end if
  end function new_field

  !> The column that stands for the subdomain's first in an array of the whole domain. It is the
  !! second for U points on a grid with the south-west offset that is not periodic in x.
  pure integer function first_column(field)
    class(r2d_field), intent(in) :: field
    first_column = max(field%internal%xstart, field%grid%subdomain%internal%xstart)
  end function first_column

  subroutine set_bounds(field)
    type(field_type), intent(inout) :: field
    logical :: periodic(2)
    integer :: west

    if (field%defined_on == GO_ALL_POINTS) then
      field%internal = box(1, field%grid%nx, 1, field%grid%ny)
      field%whole = field%internal
      allocate(field%halo(0))
      return
    end if

    periodic = field%grid%boundary_conditions(:2) == GO_BC_PERIODIC
    call check_staggering(field%grid%offset, field%defined_on, periodic)
    associate (interior => field%grid%subdomain%internal)
      west = interior%xstart
      ! With the south-west offset, the first U point lies on the western wall.
      if (field%grid%offset == GO_OFFSET_SW .and. field%defined_on == GO_U_POINTS &
          .and. .not. periodic(1)) west = west + 1
      field%internal = box(west, interior%xstop, interior%ystart, interior%ystop)
      field%whole = box(west - NBOUNDARY, interior%xstop + NBOUNDARY, &
                        interior%ystart - NBOUNDARY, interior%ystop + NBOUNDARY)
    end associate
    if (has_neighbours(periodic)) periodic = .false.
    field%halo = periodic_halos(field%internal, periodic)
    field%num_halos = size(field%halo)
  end subroutine set_bounds

  subroutine check_staggering(offset, points, periodic)
    integer, intent(in) :: offset, points
    logical, intent(in) :: periodic(2)

    if (points < GO_U_POINTS .or. points > GO_F_POINTS) then
      call gocean_stop('r2d_field: grid_points must be GO_U_, _V_, _T_, _F_ or _ALL_POINTS')
    else if (offset == GO_OFFSET_NE) then
      if (any(periodic)) call gocean_stop('r2d_field: a periodic grid needs GO_OFFSET_SW')
    else if (offset /= GO_OFFSET_SW) then
      call gocean_stop('r2d_field: the grid needs GO_OFFSET_NE or GO_OFFSET_SW')
    else if (points == GO_V_POINTS .and. .not. periodic(2)) then
      call gocean_stop('r2d_field: with GO_OFFSET_SW, V points need a grid periodic in y')
    else if (points == GO_F_POINTS .and. .not. all(periodic)) then
      call gocean_stop('r2d_field: with GO_OFFSET_SW, F points need a grid periodic in x and y')
    end if
  end subroutine check_staggering

  !> Columns first, then rows that are long enough to carry the corners.
  pure function periodic_halos(internal, periodic) result(halos)
    type(region_type), intent(in) :: internal
    logical, intent(in) :: periodic(2)
    type(halo_type), allocatable :: halos(:)

    associate (a => internal%xstart, b => internal%xstop, c => internal%ystart, d => internal%ystop)
      halos = pack([halo_type(0, box(a, a, c, d), box(b + 1, b + 1, c, d)), &
                    halo_type(0, box(b, b, c, d), box(a - 1, a - 1, c, d)), &
                    halo_type(0, box(a - 1, b + 1, c, c), box(a - 1, b + 1, d + 1, d + 1)), &
                    halo_type(0, box(a - 1, b + 1, d, d), box(a - 1, b + 1, c - 1, c - 1))], &
                   periodic([1, 1, 2, 2]))
    end associate
  end function periodic_halos

  pure type(region_type) function box(xstart, xstop, ystart, ystop)
    integer, intent(in) :: xstart, xstop, ystart, ystop
    box = region_type(xstop - xstart + 1, ystop - ystart + 1, xstart, xstop, ystart, ystop)
  end function box

  subroutine free_field(fld)
    type(r2d_field), intent(inout) :: fld
    if (allocated(fld%data)) deallocate(fld%data)
  end subroutine free_field

  ! `self` has no intent below, so that a field which is intent(in) can still be refreshed.

  subroutine read_from_device(self, startx, starty, nx, ny, blocking)
    class(r2d_field), target :: self
    integer, intent(in), optional :: startx, starty, nx, ny
    logical, intent(in), optional :: blocking
    integer :: r(4)
    integer(c_int) :: c(4)
    logical :: wait

    if (.not. self%data_on_device) return
    call transfer_defaults(self, startx, starty, nx, ny, blocking, r, wait)
    if (associated(self%read_from_device_c)) then
      c = int(r, c_int)
      call self%read_from_device_c(self%device_ptr, c_loc(self%data), c(1), c(2), c(3), c(4), &
                                   logical(wait, c_bool))
    else if (associated(self%read_from_device_f)) then
      call self%read_from_device_f(self%device_ptr, self%data, r(1), r(2), r(3), r(4), wait)
    else
      call gocean_stop('read_from_device: the field is on a device but has no read callback')
    end if
  end subroutine read_from_device

  subroutine write_to_device(self, startx, starty, nx, ny, blocking)
    class(r2d_field), target :: self
    integer, intent(in), optional :: startx, starty, nx, ny
    logical, intent(in), optional :: blocking
    integer :: r(4)
    integer(c_int) :: c(4)
    logical :: wait

    if (.not. self%data_on_device) return
    call transfer_defaults(self, startx, starty, nx, ny, blocking, r, wait)
    if (associated(self%write_to_device_c)) then
      c = int(r, c_int)
      call self%write_to_device_c(c_loc(self%data), self%device_ptr, c(1), c(2), c(3), c(4), &
                                  logical(wait, c_bool))
    else if (associated(self%write_to_device_f)) then
      call self%write_to_device_f(self%data, self%device_ptr, r(1), r(2), r(3), r(4), wait)
    else
      call gocean_stop('write_to_device: the field is on a device but has no write callback')
    end if
  end subroutine write_to_device

  subroutine transfer_defaults(field, startx, starty, nx, ny, blocking, rectangle, wait)
    class(r2d_field), intent(in) :: field
    integer, intent(in), optional :: startx, starty, nx, ny
    logical, intent(in), optional :: blocking
    integer, intent(out) :: rectangle(4)
    logical, intent(out) :: wait

    if (.not. allocated(field%data)) call gocean_stop('a field was used after free_field')
    rectangle = [given_or(startx, 1), given_or(starty, 1), &
                 given_or(nx, size(field%data, 1)), given_or(ny, size(field%data, 2))]
    wait = .true.
    if (present(blocking)) wait = blocking
  end subroutine transfer_defaults

  pure integer function given_or(value, fallback)
    integer, intent(in), optional :: value
    integer, intent(in) :: fallback

    given_or = fallback
    if (present(value)) given_or = value
  end function given_or

  !> The host's copy, brought up to date. The device does not see writes through the pointer.
  function get_data(self) result(values)
    class(r2d_field), target :: self
    real(go_wp), pointer :: values(:,:)

    call self%read_from_device()
    values => self%data
  end function get_data

  !> Replace the values on the host and on the device. Returns 0.
  integer function set_data(self, array)
    class(r2d_field), target :: self
    real(go_wp), intent(in) :: array(:,:)

    self%data = array
    call self%write_to_device()
    set_data = 0
  end function set_data

  !> Fill the whole halo from the neighbouring ranks, whatever the `depth`.
  subroutine halo_exchange(self, depth)
    class(r2d_field), target :: self
    integer, intent(in) :: depth
    integer :: slot, status
    logical :: periodic(2)

    if (depth < 0) call gocean_stop('halo_exchange: depth is negative')
    periodic = self%grid%boundary_conditions(:2) == GO_BC_PERIODIC
    if (.not. has_neighbours(periodic)) return
    ! There is one table, and it may describe another grid.
    call map_comms(self%grid%decomp, self%grid%tmask, any(periodic), [HALO_WIDTH_X, HALO_WIDTH_Y], status, periodic)
    do slot = 1, nsend
      call self%read_halo_from_device(slot, .true.)
    end do
    call exchange_generic(b2=self%data, handle=status, &
                          comm1=Iplus, comm2=Iminus, comm3=Jplus, comm4=Jminus)
    do slot = 1, nrecv
      call self%write_halo_to_device(slot, .true.)
    end do
  end subroutine halo_exchange

  !> Fetch the strip that slot `comm` of the message table sends.
  subroutine read_halo_from_device(self, comm, blocking)
    class(r2d_field), target :: self
    integer, intent(in) :: comm
    logical, intent(in) :: blocking

    if (comm < 1 .or. comm > nsend) return
    call self%read_from_device(isrcsend(comm), jsrcsend(comm), nxsend(comm), nysend(comm), blocking)
  end subroutine read_halo_from_device

  !> Send the device the strip that slot `comm` of the message table receives.
  subroutine write_halo_to_device(self, comm, blocking)
    class(r2d_field), target :: self
    integer, intent(in) :: comm
    logical, intent(in) :: blocking

    if (comm < 1 .or. comm > nrecv) return
    call self%write_to_device(idesrecv(comm), jdesrecv(comm), nxrecv(comm), nyrecv(comm), blocking)
  end subroutine write_halo_to_device

  !> Every rank gets an array the size of the domain; on rank 1 it holds all the interiors.
  subroutine gather_inner_data(self, global_data)
    class(r2d_field), intent(in) :: self
    real(go_wp), allocatable, intent(out) :: global_data(:,:)
    real(go_wp), allocatable :: inner(:,:), mine(:), everyones(:)
    integer :: length, rank

    allocate(global_data(self%grid%global_nx, self%grid%global_ny), source=0.0_go_wp)
    length = self%grid%decomp%max_width * self%grid%decomp%max_height
    associate (from => self%grid%subdomain%internal)
      allocate(inner(from%nx, from%ny), source=0.0_go_wp)
      inner(:from%xstop - first_column(self) + 1, :) = self%data(first_column(self):from%xstop, from%ystart:from%ystop)
    end associate
    mine = reshape(inner, [length], pad=[0.0_go_wp])
    allocate(everyones(merge(length * get_num_ranks(), 0, get_rank() == 1)))
    call gather(mine, everyones)
    if (get_rank() /= 1) return
    do rank = 1, get_num_ranks()
      associate (to => self%grid%decomp%subdomains(rank)%global, &
                 from => self%grid%decomp%subdomains(rank)%internal)
        global_data(to%xstart:to%xstop, to%ystart:to%ystop) = &
          reshape(everyones((rank - 1) * length + 1:), [from%nx, from%ny])
      end associate
    end do
  end subroutine gather_inner_data

  subroutine set_field(fld, val)
    class(field_type), intent(inout) :: fld
    real(go_wp), intent(in) :: val

    select type (fld)
    class is (r2d_field)
      fld%data(:,:) = val
    end select
  end subroutine set_field

  subroutine copy_array(field_in, field_out)
    real(go_wp), intent(in) :: field_in(:,:)
    real(go_wp), intent(inout) :: field_out(:,:)

    if (any(shape(field_in) /= shape(field_out))) call gocean_stop('copy_field: the shapes differ')
    field_out = field_in
  end subroutine copy_array

  subroutine copy_array_region(field, src, dest)
    real(go_wp), intent(inout) :: field(:,:)
    type(region_type), intent(in) :: src, dest

    field(dest%xstart:dest%xstop, dest%ystart:dest%ystop) = &
      field(src%xstart:src%xstop, src%ystart:src%ystop)
  end subroutine copy_array_region

  subroutine copy_data(field_in, field_out)
    type(r2d_field), intent(in) :: field_in
    type(r2d_field), intent(inout) :: field_out
    call copy_array(field_in%data, field_out%data)
  end subroutine copy_data

  subroutine copy_data_region(field, src, dest)
    type(r2d_field), intent(inout) :: field
    type(region_type), intent(in) :: src, dest
    field%data(dest%xstart:dest%xstop, dest%ystart:dest%ystop) = &
      field%data(src%xstart:src%xstop, src%ystart:src%ystop)
  end subroutine copy_data_region

  real(go_wp) function internal_checksum(field)
    type(r2d_field), target, intent(in) :: field

    call field%read_from_device()
    internal_checksum = array_checksum(field%data, field%internal%xstart, field%internal%xstop, &
                                       field%internal%ystart, field%internal%ystop)
  end function internal_checksum

  function array_checksum(field, xstart, xstop, ystart, ystop) result(total)
    real(go_wp), intent(in) :: field(:,:)
    integer, intent(in), optional :: xstart, xstop, ystart, ystop
    real(go_wp) :: total

    total = sum(abs(field(given_or(xstart, 1):given_or(xstop, size(field, 1)), &
                          given_or(ystart, 1):given_or(ystop, size(field, 2)))))
    call global_sum(total)
  end function array_checksum

end module field_mod
