!> Sorts points that depend on each other into wavefronts, whose own points are independent.
!!
!! Run one after the other, the wavefronts give what Fortran's loops give: of two points that
!! conflict, the one that Fortran takes first is in an earlier wavefront.
module psyocl_wavefronts
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: number_wavefronts, list_by_wavefront

  !> A point's conflicts, as probe.cl gives them. Bit 5 * dj + di + 12 says that it reads the point
  !! at (di, dj), which is written; FAR, that it conflicts with others; WRITES, that it writes.
  integer, parameter :: OWN = 12, FAR = 25, WRITES = 26

contains

  !> Each point's wavefront, from 1. A point that writes nothing need not run, and has 0.
  subroutine number_wavefronts(conflicts, fronts)
    integer(c_int32_t), intent(in) :: conflicts(:,:)
    integer(c_int32_t), allocatable, intent(out) :: fronts(:,:)
    integer(c_int32_t) :: front, earliest, latest
    integer :: i, j, bit

    ! Until a point's turn comes, this holds the latest wavefront that reads its old value.
    allocate(fronts(size(conflicts, 1), size(conflicts, 2)), source=0_c_int32_t)
    earliest = 1
    latest = 0
    do j = 1, size(conflicts, 2)
      do i = 1, size(conflicts, 1)
        if (.not. btest(conflicts(i,j), WRITES)) cycle
        front = max(fronts(i,j) + 1_c_int32_t, earliest)
        do bit = 0, OWN - 1
          if (btest(conflicts(i,j), bit)) front = max(front, fronts(i + di(bit), j + dj(bit)) + 1_c_int32_t)
        end do
        if (btest(conflicts(i,j), FAR)) then
          front = latest + 1_c_int32_t
          earliest = front + 1_c_int32_t
        end if
        do bit = OWN + 1, 2 * OWN
          if (btest(conflicts(i,j), bit)) fronts(i + di(bit), j + dj(bit)) = max(fronts(i + di(bit), j + dj(bit)), front)
        end do
        fronts(i,j) = front
        latest = max(latest, front)
      end do
    end do
  end subroutine number_wavefronts

  pure integer function di(bit)
    integer, intent(in) :: bit
    di = mod(bit, 5) - 2
  end function di

  pure integer function dj(bit)
    integer, intent(in) :: bit
    dj = bit / 5 - 2
  end function dj

  !> The indices of the points, with `fronts(1,1)` at `corner`, in `points(:,1:)`. Wavefront k has
  !! those after `ends(k - 1)`, up to `ends(k)`, in Fortran's order.
  subroutine list_by_wavefront(fronts, corner, points, ends)
    integer(c_int32_t), intent(in) :: fronts(:,:)
    integer, intent(in) :: corner(2)
    integer(c_int32_t), allocatable, intent(out) :: points(:,:)
    integer, allocatable, intent(out) :: ends(:)
    integer :: i, j, k, total, members

    allocate(ends(0:maxval(fronts)), source=0)
    do j = 1, size(fronts, 2)
      do i = 1, size(fronts, 1)
        if (fronts(i,j) > 0) ends(fronts(i,j)) = ends(fronts(i,j)) + 1
      end do
    end do
    total = 0
    do k = 1, ubound(ends, 1)
      members = ends(k)
      ends(k) = total
      total = total + members
    end do
    allocate(points(2, 0:total), source=0_c_int32_t)
    do j = 1, size(fronts, 2)
      do i = 1, size(fronts, 1)
        if (fronts(i,j) == 0) cycle
        ends(fronts(i,j)) = ends(fronts(i,j)) + 1
        points(:, ends(fronts(i,j))) = int(corner + [i, j] - 1, c_int32_t)
      end do
    end do
  end subroutine list_by_wavefront

end module psyocl_wavefronts
