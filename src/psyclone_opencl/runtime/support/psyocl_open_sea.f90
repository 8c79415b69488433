!> Maps the open sea: the parts of a mask that are 1 all round. A sweep has shorter code for those.
!!
!! The mask is cut into square cells, and its map has a byte for each. That is 1 if the mask is 1 in
!! the cell and in the eight around it. The kernels' side is in open_sea.cl.
module psyocl_open_sea
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: append_map, CELL

  !> The side of a cell, in points.
  integer, parameter :: CELL = 4
  !> With less open sea than this, too many groups of work-items would go both ways.
  real, parameter :: LEAST_SHARE = 0.5

contains

  !> `mask` is (nx, ny, 1). If it is mostly open sea, it is given further rows that hold its map.
  logical function append_map(mask) result(is_mapped)
    integer(c_int8_t), allocatable, intent(inout) :: mask(:,:,:)
    integer(c_int8_t), allocatable :: map(:,:), both(:,:,:)
    integer :: nx, ny, rows
    nx = size(mask, 1)
    ny = size(mask, 2)
    allocate(map, source=map_of(mask(:,:,1)))
    is_mapped = count(map == 1) >= LEAST_SHARE * size(map)
    if (.not. is_mapped) return
    rows = (size(map) - 1) / nx + 1
    allocate(both(nx, ny + rows, 1))
    both(:, :ny, 1) = mask(:,:,1)
    both(:, ny + 1:, 1) = reshape(map, [nx, rows], pad=[0_c_int8_t])
    call move_alloc(both, mask)
  end function append_map

  function map_of(mask) result(map)
    integer(c_int8_t), intent(in) :: mask(:,:)
    integer(c_int8_t), allocatable :: map(:,:)
    integer :: i, j, column, row
    allocate(map((size(mask, 1) - 1) / CELL + 1, (size(mask, 2) - 1) / CELL + 1), source=1_c_int8_t)
    do j = 1, size(mask, 2)
      row = (j - 1) / CELL + 1
      do i = 1, size(mask, 1)
        if (mask(i,j) == 1) cycle
        column = (i - 1) / CELL + 1
        map(max(column - 1, 1):min(column + 1, size(map, 1)), max(row - 1, 1):min(row + 1, size(map, 2))) = 0
      end do
    end do
  end function map_of

end module psyocl_open_sea
