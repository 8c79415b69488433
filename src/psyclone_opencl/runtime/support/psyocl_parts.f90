!> What the generator says about each stage of a launch that may join a sweep.
module psyocl_parts
  use psyocl_programs, only: source_type
  implicit none
  private
  public :: part_type, ocl_add_part, OVERWRITES, UPDATES, MAY_OVERWRITE

  !> The kinds of write. A part that UPDATES is given the old value. One that MAY_OVERWRITE is not,
  !! and says whether it has given a new one.
  integer, parameter :: OVERWRITES = 0, UPDATES = 1, MAY_OVERWRITE = 2

  !> A function of OpenCL C that does one stage at one point. Arguments go by their place in the
  !! launch's list.
  type :: part_type
    type(source_type), pointer :: source => null()
    character(len=32) :: name = ''
    !> The first argument of its bounds, and the arguments that the function takes as they are.
    integer :: box = 0
    integer, allocatable :: slots(:)
    !> [field, offset along i, offset along j] of each value that it is given.
    integer, allocatable :: reads(:,:)
    !> [field, kind of write] of each result.
    integer, allocatable :: writes(:,:)
    !> The least and greatest offsets, along i and then j, at which it loads grid arrays.
    integer :: reach(4) = 0
    !> Roughly its instructions; and the number of its totals, if it is a reduction.
    integer :: cost = 0, totals = 0
    logical :: has_branches = .false., has_invariants = .false., is_copy = .false.
    !> It has a loop or a subscript, so it must never be given a wrong value, even if its results are dropped.
    logical :: trusts_inputs = .false.
  end type part_type

contains

  subroutine ocl_add_part(parts, source, name, box, slots, reads, writes, reach, cost, totals, has_branches, has_invariants, &
                          is_copy, trusts_inputs)
    type(part_type), allocatable, intent(inout) :: parts(:)
    type(source_type), target, intent(inout) :: source
    character(len=*), intent(in) :: name
    integer, intent(in) :: box, slots(:), reads(:), writes(:), reach(4), cost, totals
    logical, intent(in) :: has_branches, has_invariants, is_copy, trusts_inputs
    type(part_type), allocatable :: grown(:)
    if (.not. allocated(parts)) allocate(parts(0))
    allocate(grown(size(parts) + 1))
    grown(:size(parts)) = parts
    associate (part => grown(size(grown)))
      part = part_type(name=name, box=box, reach=reach, cost=cost, totals=totals, has_branches=has_branches, &
                       has_invariants=has_invariants, is_copy=is_copy, trusts_inputs=trusts_inputs)
      part%source => source
      part%slots = slots
      part%reads = reshape(reads, [3, size(reads) / 3])
      part%writes = reshape(writes, [2, size(writes) / 2])
    end associate
    call move_alloc(grown, parts)
  end subroutine ocl_add_part

end module psyocl_parts
