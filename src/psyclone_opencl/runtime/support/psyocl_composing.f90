!> Writes the OpenCL C of a sweep, from its plan and the parts that the generator made.
!!
!! Kernel 1, `sweep`, does the main points, and kernel 2, `rim`, any others. On a small grid,
!! kernel 3, `small`, does them all. Their parameters are the arrays in order, `oldN` for one that is
!! read and `newN` for one that is stored, and then the scalars; `rim` is also told which the main points are.
!! The macros are in the generator's prelude.cl, reduce.cl, sweep.cl and open_sea.cl.
module psyocl_composing
  use psyocl_system
  use psyocl_programs, only: source_type
  use psyocl_enqueuing, only: area
  use psyocl_sequences, only: sequence_type, stage_type
  use psyocl_graphs, only: RUN
  use psyocl_plans, only: plan_type, takes_old, takes_new, arrays_read
  use psyocl_point_code
  implicit none
  private
  public :: sweep_text, RIM_WIDTH, SMALL_WIDTH

  !> `rim` and `small` number their points, and are launched on rows of so many numbers.
  integer, parameter :: RIM_WIDTH = 48, SMALL_WIDTH = 1024
  !> What comes before this in the source of parts is the same in every module.
  character(len=*), parameter :: END_OF_HEAD = '/* Parts. */'

contains

  function sweep_text(plan, sequence, label) result(text)
    type(plan_type), intent(in) :: plan
    type(sequence_type), target, intent(in) :: sequence
    character(len=*), intent(in) :: label
    character(len=:), allocatable :: text, edge, opening, without_totals
    type(stage_type), pointer :: stages(:)

    stages => sequence%stages(plan%first:plan%last)
    opening = ') {' // NL // shared_values(plan, stages)
    without_totals = '  PSY_SWEEP(16, PSY_NORTHWARDS)' // NL // '  PSY_CHECK_LOOPS' // NL // '}' // NL
    if (plan%totals > 0) without_totals = '  sweep_totals totals = start;' // NL // without_totals
    edge = ' else PSY_ANYWHERE'
    if (all(plan%main == plan%interior%region)) edge = ''
    text = open_sea_test(plan) // parts_text(stages) // NL // '/* The sweep of ' // printable(label) // '. */' // NL // &
      '#define PSY_NX ' // decimal(sequence%extent(1)) // NL // '#define PSY_NY ' // decimal(sequence%extent(2)) // NL // &
      '#define PSY_POINT_BYTES ' // decimal(max(nint(plan%bytes_per_point), 1)) // NL // &
      '#define PSY_TOTALS ' // decimal(plan%totals) // NL // &
      totals_definitions(plan, stages) // &
      '#define PSY_INTERIOR { ' // prefetches(plan, sequence) // point_code(plan, plan%interior, stages, .true.) // ' }' // NL // &
      '#define PSY_ANYWHERE ' // point_code(plan, plan%anywhere, stages, .false.) // NL // &
      '#if PSY_ONLY == 1' // NL // &
      '#define PSY_POINT(is_inside) { if (is_inside) PSY_INTERIOR' // edge // ' }' // NL // &
      '__kernel void sweep(PSY_WINDOW' // parameters(plan) // opening // bounds('inside', plan%interior%region) // &
      carried_variables(plan%interior, stages)
    if (plan%totals > 0) then
      text = text // '  PSY_REDUCE(sweep_totals, sweep_merge)' // NL
    else
      text = text // '  PSY_SWEEP(PSY_NX, PSY_NORTHWARDS)' // NL
    end if
    text = text // '  PSY_DROP_ANCHOR PSY_CHECK_LOOPS' // NL // '}' // NL // &
      '#elif PSY_ONLY == 3' // NL // &
      '#define PSY_POINT(is_inside) PSY_NUMBERED_POINT((j - 1) * ' // decimal(SMALL_WIDTH) // ' + i - 1, ' // &
      listed(plan%window) // ')' // NL // &
      '__kernel void small(PSY_WINDOW' // parameters(plan) // opening // bounds('inside', [1, 0, 1, 0]) // &
      bounds('hole', plan%interior%region) // carried_variables(plan%interior, stages) // without_totals // &
      '#else' // NL // &
      '#define PSY_POINT(is_inside) { const int number = (j - 1) * ' // decimal(RIM_WIDTH) // ' + i - 1;' // CONTINUED // &
      'if (number < ' // decimal(area(plan%window)) // ' - (hole_i2 - hole_i1 + 1) * (hole_j2 - hole_j1 + 1)) {' // CONTINUED // &
      'PSY_RIM_POINT(number, ' // listed(plan%window) // ') PSY_ANYWHERE } }' // NL // &
      '__kernel void rim(PSY_WINDOW' // parameters(plan) // ', PSY_HOLE' // opening // bounds('inside', [1, 0, 1, 0]) // &
      without_totals // '#endif' // NL
  end function sweep_text

  function open_sea_test(plan) result(text)
    type(plan_type), intent(in) :: plan
    character(len=:), allocatable :: text
    integer :: a
    text = ''
    do a = 1, size(plan%uses_map)
      if (plan%uses_map(a)) text = text // ' & PSY_MAP(old' // decimal(a) // ', i, j)'
    end do
    if (text /= '') text = '#define PSY_IS_OPEN(i, j) (1' // text // ')' // NL
  end function open_sea_test

  !> The sources that the stages' parts are in, each once, with one head.
  function parts_text(stages) result(text)
    type(stage_type), intent(in) :: stages(:)
    character(len=:), allocatable :: text
    type(source_type), pointer :: source
    integer :: s, earlier
    text = ''
    each_stage: do s = 1, size(stages)
      if (.not. associated(stages(s)%part)) cycle
      source => stages(s)%part%source
      do earlier = 1, s - 1
        if (.not. associated(stages(earlier)%part)) cycle
        if (associated(stages(earlier)%part%source, source)) cycle each_stage
      end do
      text = text // source%text(merge(1, index(source%text, END_OF_HEAD), text == ''):)
    end do each_stage
  end function parts_text

  function parameters(plan) result(text)
    type(plan_type), intent(in) :: plan
    character(len=:), allocatable :: text
    integer :: n
    text = ''
    do n = 1, size(plan%fates)
      if (takes_old(plan, n)) text = text // ',' // NL // '    __global const psy_real *restrict old' // decimal(n)
      if (takes_new(plan, n)) text = text // ',' // NL // '    __global psy_real *restrict new' // decimal(n)
    end do
    do n = 1, size(plan%takes_scalar)
      if (plan%takes_scalar(n)) text = text // ',' // NL // '    const long scalar' // decimal(n)
    end do
  end function parameters

  !> For each array that has a value for every point, and that interior points read.
  function prefetches(plan, sequence) result(text)
    type(plan_type), intent(in) :: plan
    type(sequence_type), intent(in) :: sequence
    character(len=:), allocatable :: text
    logical :: is_read(sequence%arrays)
    integer :: a
    text = ''
    is_read = arrays_read(plan%interior, sequence%stages(plan%first:plan%last), sequence%arrays, mostly=.true.)
    do a = 1, sequence%arrays
      if (.not. is_read(a) .or. all(abs(sequence%weights(a) - [1, 4, 8]) > 1.0e-4)) cycle
      if (plan%uses_map(a)) cycle
      text = text // 'PSY_ASK_FOR(' // merge('old', 'new', takes_old(plan, a)) // decimal(a) // ', ' // &
             decimal(nint(sequence%weights(a))) // ')' // CONTINUED
    end do
  end function prefetches

  pure logical function runs(plan, stage)
    type(plan_type), intent(in) :: plan
    integer, intent(in) :: stage
    runs = any(plan%anywhere%nodes%kind == RUN .and. plan%anywhere%nodes%subject == stage)
  end function runs

  function totals_definitions(plan, stages) result(text)
    type(plan_type), intent(in) :: plan
    type(stage_type), intent(in) :: stages(:)
    character(len=:), allocatable :: text, members, merges
    integer :: s
    text = ''
    members = ''
    merges = ''
    do s = 1, size(stages)
      if (.not. reduces(plan, stages, s)) cycle
      members = members // '  ' // trim(stages(s)%part%name) // '_totals of' // decimal(s) // ';' // NL
      merges = merges // '  ' // trim(stages(s)%part%name) // '_merge(&totals->of' // decimal(s) // ', other.of' // &
               decimal(s) // ');' // NL
    end do
    if (plan%totals > 0) text = 'typedef struct {' // NL // members // '} sweep_totals;' // NL // &
      'PSY_INLINE void sweep_merge(sweep_totals *totals, const sweep_totals other) {' // NL // merges // '}' // NL
  end function totals_definitions

  !> What a work-item computes once, for all its points.
  function shared_values(plan, stages) result(text)
    type(plan_type), intent(in) :: plan
    type(stage_type), intent(in) :: stages(:)
    character(len=:), allocatable :: text, name
    integer :: s
    text = '  const bool open_sea = false;' // NL // '  int anchor = 0, unusual = 0;' // NL
    if (plan%totals > 0) text = text // '  sweep_totals start;' // NL
    do s = 1, size(stages)
      if (.not. runs(plan, s)) cycle
      name = trim(stages(s)%part%name)
      if (stages(s)%part%has_invariants) text = text // '  ' // name // '_shared shared' // decimal(s) // '; ' // &
        name // '_prepare(&shared' // decimal(s) // ', ' // slot_values(stages(s)) // ');' // NL
      if (reduces(plan, stages, s)) text = text // '  ' // name // '_start(&start.of' // decimal(s) // ', ' // &
        slot_values(stages(s)) // ');' // NL
    end do
  end function shared_values

  function bounds(name, box) result(text)
    character(len=*), intent(in) :: name
    integer, intent(in) :: box(4)
    character(len=:), allocatable :: text
    text = '  const int ' // name // '_i1 = ' // decimal(box(1)) // ', ' // name // '_i2 = ' // decimal(box(2)) // ', ' // &
           name // '_j1 = ' // decimal(box(3)) // ', ' // name // '_j2 = ' // decimal(box(4)) // ';' // NL
  end function bounds

  !> A label may hold a file's name, which must not end the comment that it is put in.
  pure function printable(label) result(text)
    character(len=*), intent(in) :: label
    character(len=len(label)) :: text
    integer :: k
    text = label
    do k = 1, len(label)
      if (verify(lower(label(k:k)), 'abcdefghijklmnopqrstuvwxyz0123456789.:+-') > 0) text(k:k) = '_'
    end do
  end function printable

end module psyocl_composing
