!> Work-group shapes: the default for a device, and the search for a better one.
!!
!! The search times the program's own launches, each with another candidate. So nothing runs
!! twice and no scratch copy is needed; no result depends on the shape. Its progress is cached
!! after every candidate, so that short runs add up.
module psyocl_shapes
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_limits, only: takes_whole_rows
  use psyocl_cache, only: cache_load, cache_store
  implicit none
  private
  public :: shape_type, search_type, default_shape, begin_search, record_time, shape_options, shape_text, work_items
  public :: reducing_shape, same_code, LANES

  type :: shape_type
    !> Work-items of a group along i and j, and rows for each. With width 0, an item runs whole rows.
    integer :: width = 0, height = 1, rows = 1
    !> 1: issue all loads before the first branch.
    integer :: eager = 0
    !> A limit on registers, which lets more work-items run at once; 0 for none.
    integer :: registers = 0
    !> 1: ask for rows ahead of those that are loaded. Only a sweep has code for that.
    integer :: prefetch = 0
    !> 1: a sweep ignores the map of the open sea, whose load every other load must wait for.
    integer :: no_map = 0
  end type shape_type

  type :: search_type
    character(len=:), allocatable :: key
    type(shape_type) :: best, trial
    real(c_double) :: best_time = huge(1.0_c_double), trial_time = huge(1.0_c_double)
    integer :: candidate = 0, samples = 0
    real(c_double) :: slowest_build = 0
    !> A reduction has only one shape of group to choose from.
    logical :: active = .false., has_groups = .true., is_sweep = .false.
  end type search_type

  !> As PSY_LANES in the generator's reduce.cl.
  integer, parameter :: LANES = 128
  integer, parameter :: SAMPLES = 2
  integer, parameter :: CPU_ROWS(*) = [8, 2, 32]
  !> On a GPU: first the forms of the code, which need a build each, then the groups for the best.
  type(shape_type), parameter :: GPU_FORMS(*) = [shape_type(rows=1), shape_type(rows=2), shape_type(rows=1, eager=1), &
    shape_type(rows=2, eager=1), shape_type(rows=2, eager=1, registers=128), shape_type(rows=8, eager=1)]
  !> Those of a sweep on an NVIDIA device, whose builds take seconds and which can prefetch.
  type(shape_type), parameter :: SWEEP_FORMS(*) = [shape_type(rows=1), shape_type(rows=1, eager=1, prefetch=1), &
    shape_type(rows=1, eager=1, registers=128, prefetch=1), shape_type(rows=2, eager=1, registers=128, prefetch=1), &
    shape_type(rows=8, eager=1, prefetch=1), shape_type(rows=2, eager=1)]
  !> A sweep that builds in so many seconds is short, so memory may be its limit. It then tries
  !! GPU_FORMS too, without the map.
  real(c_double), parameter :: QUICK_BUILD = 0.75
  !> Of the first two groups, the search starts with one and so skips it.
  integer, parameter :: GPU_WIDTHS(*) = [64, 32, 64, 128, 128, 256], GPU_HEIGHTS(*) = [2, 4, 4, 1, 2, 1]

contains

  !> `local_size` is the user's group width, or 0. A prebuilt binary has one point for each item.
  type(shape_type) function default_shape(local_size, prebuilt, is_sweep)
    integer, intent(in) :: local_size
    logical, intent(in) :: prebuilt, is_sweep
    if (local_size > 0) then
      default_shape = shape_type(width=local_size)
    else if (.not. takes_whole_rows()) then
      default_shape = shape_type(width=GPU_WIDTHS(first_group(is_sweep)), height=GPU_HEIGHTS(first_group(is_sweep)))
    else if (prebuilt) then
      default_shape = shape_type(width=64)
    else
      default_shape = shape_type(rows=CPU_ROWS(1))
    end if
  end function default_shape

  !> A sweep reads further to the north and south than a launch does, so a taller group suits it.
  pure integer function first_group(is_sweep)
    logical, intent(in) :: is_sweep
    first_group = merge(2, 1, is_sweep)
  end function first_group

  !> For a reduction, `rows` is how many of a work-item's points are unrolled.
  type(shape_type) function reducing_shape(local_size, prebuilt) result(shape)
    integer, intent(in) :: local_size
    logical, intent(in) :: prebuilt
    shape = shape_type(width=merge(0, LANES, takes_whole_rows()))
    if (local_size > 0) shape%width = min(local_size, LANES)
    if (prebuilt) shape%width = LANES
  end function reducing_shape

  !> Whether one build serves both shapes.
  pure logical function same_code(a, b)
    type(shape_type), intent(in) :: a, b
    same_code = a%eager == b%eager .and. a%registers == b%registers .and. a%prefetch == b%prefetch .and. &
                a%no_map == b%no_map .and. (a%width == 0 .or. a%rows == b%rows)
  end function same_code

  !> The work-items along i and j that cover a rectangle of points.
  pure function work_items(shape, extent) result(items)
    type(shape_type), intent(in) :: shape
    integer, intent(in) :: extent(2)
    integer :: items(2)
    ! PSY_SWEEP may start a row up to 15 points early.
    items = [extent(1) + 15, (extent(2) - 1) / shape%rows + 1]
    if (shape%width == 0) items(1) = 1
  end function work_items

  !> Take up the search where the cache says that it stands.
  subroutine begin_search(search, key)
    type(search_type), intent(inout) :: search
    character(len=*), intent(in) :: key
    character(len=:), allocatable :: saved
    type(search_type) :: found
    integer :: status
    search%key = 'shape|' // key
    call cache_load(search%key, saved)
    if (allocated(saved)) then
      read(saved, *, iostat=status) found%candidate, found%best, found%best_time
      if (status == 0) then
        search%candidate = found%candidate
        search%best = found%best
        search%best_time = found%best_time
      end if
    end if
    call next_candidate(search)
  end subroutine begin_search

  !> Note how long a launch with search%trial took.
  subroutine record_time(search, elapsed)
    type(search_type), intent(inout) :: search
    real(c_double), intent(in) :: elapsed
    character(len=100) :: saved
    search%trial_time = min(search%trial_time, elapsed)
    search%samples = search%samples + 1
    if (search%samples < SAMPLES) return
    if (search%trial_time < 0.99_c_double * search%best_time) then
      search%best = search%trial
      search%best_time = search%trial_time
    end if
    write(saved, '(8(i0, 1x), es16.8e3)') search%candidate, search%best, search%best_time
    call cache_store(search%key, trim(saved))
    call next_candidate(search)
  end subroutine record_time

  subroutine next_candidate(search)
    type(search_type), intent(inout) :: search
    type(shape_type), allocatable :: forms(:)
    integer :: k, always
    allocate(forms, source=GPU_FORMS)
    if (search%is_sweep .and. state%is_nvidia) forms = SWEEP_FORMS
    always = size(forms)
    if (search%is_sweep) forms = [forms, GPU_FORMS]
    forms(always + 1:)%no_map = 1
    search%samples = 0
    search%trial_time = huge(1.0_c_double)
    search%trial = search%best
    search%active = .true.
    do
      search%candidate = search%candidate + 1
      k = search%candidate
      if (takes_whole_rows()) then
        if (k > size(CPU_ROWS) .or. .not. search%has_groups) exit
        search%trial%rows = CPU_ROWS(k)
      else if (k <= size(forms)) then
        if (forms(k)%eager == 1 .and. .not. state%is_nvidia) cycle
        if (k > always .and. search%slowest_build > QUICK_BUILD) cycle
        search%trial = forms(k)
        search%trial%width = search%best%width
        search%trial%height = search%best%height
      else
        k = k - size(forms)
        if (k > size(GPU_WIDTHS) .or. .not. search%has_groups) exit
        if (k == first_group(search%is_sweep)) cycle
        search%trial%width = GPU_WIDTHS(k)
        search%trial%height = GPU_HEIGHTS(k)
      end if
      return
    end do
    search%active = .false.
  end subroutine next_candidate

  !> The build options that select this form of the code.
  function shape_options(shape) result(options)
    type(shape_type), intent(in) :: shape
    character(len=:), allocatable :: options
    if (shape%width == 0) then
      options = ' -DPSY_WHOLE_ROWS'
    else
      options = ' -DPSY_ROWS=' // decimal(shape%rows)
      if (shape%eager == 1) options = options // ' -DPSY_EAGER'
      if (shape%prefetch == 1) options = options // ' -DPSY_PREFETCH'
      if (shape%no_map == 1) options = options // ' -DPSY_NO_MAP'
      if (shape%registers > 0) options = options // ' -cl-nv-maxrregcount=' // decimal(shape%registers)
    end if
  end function shape_options

  function shape_text(shape) result(text)
    type(shape_type), intent(in) :: shape
    character(len=:), allocatable :: text
    text = 'rows=' // decimal(shape%rows)
    if (shape%width > 0) text = decimal(shape%width) // 'x' // decimal(shape%height) // ',' // text
    if (shape%eager == 1) text = text // ',eager'
    if (shape%prefetch == 1) text = text // ',ahead'
    if (shape%no_map == 1) text = text // ',no-map'
    if (shape%registers > 0) text = text // ',registers=' // decimal(shape%registers)
  end function shape_text

end module psyocl_shapes
