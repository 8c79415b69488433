!> Writes the OpenCL C of a sweep, from its plan and the parts that the generator made.
!!
!! Kernel 1, `sweep`, does the main points, and kernel 2, `rim`, any others. Their parameters are
!! the arrays in order, `oldN` for one that is read and `newN` for one that is stored, and then the
!! scalars. The macros are in the generator's prelude.cl, reduce.cl and sweep.cl.
module psyocl_composing
  use psyocl_system
  use psyocl_programs, only: source_type
  use psyocl_enqueuing, only: area
  use psyocl_wraps, only: target_of
  use psyocl_sequences, only: sequence_type, stage_type, writes_array
  use psyocl_graphs
  use psyocl_plans
  implicit none
  private
  public :: sweep_text, takes_old, takes_new, RIM_WIDTH

  !> The rim's points are numbered, and the kernel is launched on rows of so many numbers.
  integer, parameter :: RIM_WIDTH = 48
  character(len=*), parameter :: NL = new_line('a'), CONTINUED = ' ' // achar(92) // NL // '  '
  !> What comes before this in the source of parts is the same in every module.
  character(len=*), parameter :: END_OF_HEAD = '/* Parts. */'

contains

  pure logical function takes_old(plan, array)
    type(plan_type), intent(in) :: plan
    integer, intent(in) :: array
    takes_old = plan%is_read(array) .and. plan%fates(array) /= IN_PLACE
  end function takes_old

  pure logical function takes_new(plan, array)
    type(plan_type), intent(in) :: plan
    integer, intent(in) :: array
    takes_new = plan%fates(array) == IN_PLACE .or. plan%fates(array) == REPLACED
  end function takes_new

  function sweep_text(plan, sequence, label) result(text)
    type(plan_type), intent(in) :: plan
    type(sequence_type), target, intent(in) :: sequence
    character(len=*), intent(in) :: label
    character(len=:), allocatable :: text, edge, opening
    type(stage_type), pointer :: stages(:)

    stages => sequence%stages(plan%first:plan%last)
    opening = '(PSY_WINDOW' // parameters(plan) // ') {' // NL // shared_values(plan, stages)
    edge = ' else PSY_ANYWHERE'
    if (all(plan%main == plan%interior%region)) edge = ''
    text = parts_text(stages) // NL // '/* The sweep of ' // printable(label) // '. */' // NL // &
      '#define PSY_NX ' // decimal(sequence%extent(1)) // NL // '#define PSY_NY ' // decimal(sequence%extent(2)) // NL // &
      totals_definitions(plan, stages) // &
      '#define PSY_INTERIOR ' // point_code(plan, plan%interior, stages, .true.) // NL // &
      '#define PSY_ANYWHERE ' // point_code(plan, plan%anywhere, stages, .false.) // NL // &
      '#if PSY_ONLY == 1' // NL // &
      '#define PSY_POINT(is_inside) { if (is_inside) PSY_INTERIOR' // edge // ' }' // NL // &
      '__kernel void sweep' // opening // inside_bounds(plan%interior%region)
    if (plan%totals > 0) then
      text = text // '  PSY_REDUCE(sweep_totals, sweep_merge)' // NL
    else
      text = text // '  PSY_SWEEP(PSY_NX, PSY_NORTHWARDS)' // NL
    end if
    text = text // '  PSY_CHECK_LOOPS' // NL // '}' // NL // '#else' // NL // &
      '#define PSY_POINT(is_inside) { const int number = (j - 1) * ' // decimal(RIM_WIDTH) // ' + i - 1;' // CONTINUED // &
      'if (number < ' // decimal(area(plan%window) - area(plan%main)) // ') {' // CONTINUED // &
      'PSY_RIM_POINT(number, ' // listed(plan%window) // ', ' // listed(plan%main) // ') PSY_ANYWHERE } }' // NL // &
      '__kernel void rim' // opening // inside_bounds([1, 0, 1, 0])
    if (plan%totals > 0) text = text // '  sweep_totals totals = start;' // NL
    text = text // '  PSY_SWEEP(16, PSY_NORTHWARDS)' // NL // '  PSY_CHECK_LOOPS' // NL // '}' // NL // '#endif' // NL
  end function sweep_text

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

  pure logical function runs(plan, stage)
    type(plan_type), intent(in) :: plan
    integer, intent(in) :: stage
    runs = any(plan%anywhere%nodes%kind == RUN .and. plan%anywhere%nodes%subject == stage)
  end function runs

  !> Whether a stage has a member in the sweep's totals.
  pure logical function reduces(plan, stages, s)
    type(plan_type), intent(in) :: plan
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: s
    reduces = plan%totals > 0 .and. associated(stages(s)%part)
    if (reduces) reduces = stages(s)%part%totals > 0
  end function reduces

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
    text = ''
    if (plan%totals > 0) text = '  sweep_totals start;' // NL
    do s = 1, size(stages)
      if (.not. runs(plan, s)) cycle
      name = trim(stages(s)%part%name)
      if (stages(s)%part%has_invariants) text = text // '  ' // name // '_shared shared' // decimal(s) // '; ' // &
        name // '_prepare(&shared' // decimal(s) // ', ' // slot_values(stages(s)) // ');' // NL
      if (reduces(plan, stages, s)) text = text // '  ' // name // '_start(&start.of' // decimal(s) // ', ' // &
        slot_values(stages(s)) // ');' // NL
    end do
  end function shared_values

  function slot_values(stage) result(text)
    type(stage_type), intent(in) :: stage
    character(len=:), allocatable :: text
    character(len=16) :: digits
    integer :: k
    text = ''
    do k = 1, size(stage%sources)
      if (k > 1) text = text // ', '
      if (stage%sources(k) > 0) then
        text = text // 'old' // decimal(stage%sources(k))
      else if (stage%sources(k) < 0) then
        text = text // 'scalar' // decimal(-stage%sources(k))
      else if (stage%constants(k) >= 0 .and. stage%constants(k) < 2**30) then
        text = text // decimal(stage%constants(k))
      else
        write(digits, '(z0)') stage%constants(k)
        text = text // '(long)0x' // trim(digits) // 'UL'
      end if
    end do
  end function slot_values

  !> A block that does the point (i, j). At an interior point, all the loads come first. Elsewhere
  !! each is made where it is used, since the point may not exist or another may be writing it.
  function point_code(plan, graph, stages, interior) result(text)
    type(plan_type), intent(in) :: plan
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    logical, intent(in) :: interior
    character(len=:), allocatable :: text
    integer :: n, a

    text = '{ const bool inside = ' // trim(merge('true ', 'false', interior)) // '; const int p1_i = i, p1_j = j;'
    do n = 2, size(graph%nodes)
      if (graph%nodes(n)%kind == SHIFT .or. graph%nodes(n)%kind == UNWRAP) call add_point(n, graph%nodes(n))
      if (graph%nodes(n)%kind == LOAD .and. interior) call add('const psy_real v' // decimal(n) // ' = PSY_INNER_VALUE(' // &
                                                               place_of(graph%nodes(n)) // ');')
    end do
    do n = 2, size(graph%nodes)
      if (graph%nodes(n)%kind == LOAD .and. interior) &
        call add('PSY_USE_NOW(' // merge('d', 'f', WP_BYTES == 8) // ', v' // decimal(n) // ');')
    end do
    do n = 2, size(graph%nodes)
      associate (node => graph%nodes(n))
        if (node%kind == RUN) call add_run(n, node, stages(node%subject))
        if (node%kind == CHOOSE) call add('const psy_real v' // decimal(n) // ' = ran' // decimal(node%point) // ' ? ' // &
                                          value([node%point, node%subject]) // ' : ' // value(node%operands(:,1)) // ';')
      end associate
    end do
    ! No result is stored until all have been computed, since one may be another's old value.
    do a = 1, size(plan%fates)
      if (takes_new(plan, a)) call add_result(a)
    end do
    do a = 1, size(plan%fates)
      if (takes_new(plan, a)) call add('if (changes' // decimal(a) // ') PSY_STORE(new' // decimal(a) // ', p1, result' // &
                                       decimal(a) // ');')
    end do
    text = text // ' }'

  contains

    subroutine add(line)
      character(len=*), intent(in) :: line
      text = text // CONTINUED // line
    end subroutine add

    subroutine add_point(n, node)
      integer, intent(in) :: n
      type(node_type), intent(in) :: node
      integer :: k
      call add('int ' // point(n) // '_i = ' // point(node%point) // '_i + ' // decimal(node%offset(1)) // ', ' // &
               point(n) // '_j = ' // point(node%point) // '_j + ' // decimal(node%offset(2)) // ';')
      if (node%kind == SHIFT) return
      do k = size(stages(node%subject)%wraps, 2), 1, -1
        associate (wrap => stages(node%subject)%wraps(:,k))
          call add('PSY_UNWRAP(' // point(n) // ', ' // listed([target_of(wrap), wrap(3:4) - wrap(1:2)]) // ')')
        end associate
      end do
    end subroutine add_point

    subroutine add_run(n, node, stage)
      integer, intent(in) :: n
      type(node_type), intent(in) :: node
      type(stage_type), intent(in) :: stage
      character(len=:), allocatable :: given, name
      integer :: reads, k
      name = trim(stage%part%name)
      reads = size(stage%reads, 2)
      given = point(node%point) // '_i, ' // point(node%point) // '_j, inside, ' // slot_values(stage)
      do k = 1, reads
        given = given // ', ' // value(node%operands(:,k))
      end do
      do k = 1, size(stage%writes, 2)
        call add('psy_real ' // value([n, k]) // ' = ' // value(node%operands(:, reads + k)) // ';')
        given = given // ', &' // value([n, k])
      end do
      if (stage%part%has_invariants) given = given // ', shared' // decimal(node%subject)
      if (reduces(plan, stages, node%subject) .and. node%point == 1) then
        given = given // ', &totals.of' // decimal(node%subject)
      else if (stage%part%totals > 0) then
        ! It runs for its fields alone.
        call add(name // '_totals unused' // decimal(n) // '; ' // name // '_start(&unused' // decimal(n) // ', ' // &
                 slot_values(stage) // ');')
        given = given // ', &unused' // decimal(n)
      end if
      call add('const bool ran' // decimal(n) // ' = inside || ' // within(node%point, stage%box) // ';')
      call add('if (ran' // decimal(n) // ') ' // name // '(' // given // ');')
    end subroutine add_run

    !> In place, only the points that some stage may have changed are stored.
    subroutine add_result(array)
      integer, intent(in) :: array
      character(len=:), allocatable :: test
      integer :: s, k
      test = 'true'
      if (plan%fates(array) == IN_PLACE .and. interior) then
        if (graph%nodes(graph%results(1,array))%kind == LOAD) test = 'false'
      else if (plan%fates(array) == IN_PLACE) then
        test = 'false'
        do s = 1, size(stages)
          if (.not. writes_array(stages(s), array)) cycle
          if (associated(stages(s)%part)) test = test // ' || ' // within(1, stages(s)%box)
          if (associated(stages(s)%part)) cycle
          do k = 1, size(stages(s)%wraps, 2)
            test = test // ' || ' // within(1, target_of(stages(s)%wraps(:,k)))
          end do
        end do
      end if
      call add('const bool changes' // decimal(array) // ' = ' // test // ';')
      call add('const psy_real result' // decimal(array) // ' = ' // value(graph%results(:,array)) // ';')
    end subroutine add_result

    function value(operand) result(code)
      integer, intent(in) :: operand(2)
      character(len=:), allocatable :: code
      code = '0'
      if (operand(1) == 0) return
      code = 'v' // decimal(operand(1))
      if (operand(2) > 0) code = code // '_' // decimal(operand(2))
      if (graph%nodes(operand(1))%kind == LOAD .and. .not. interior) code = 'PSY_VALUE(' // place_of(graph%nodes(operand(1))) // ')'
    end function value

    function place_of(node) result(code)
      type(node_type), intent(in) :: node
      character(len=:), allocatable :: code
      code = merge('new', 'old', plan%fates(node%subject) == IN_PLACE) // decimal(node%subject) // ', ' // point(node%point)
    end function place_of

  end function point_code

  function point(node)
    integer, intent(in) :: node
    character(len=:), allocatable :: point
    point = 'p' // decimal(node)
  end function point

  function within(node, box) result(test)
    integer, intent(in) :: node, box(4)
    character(len=:), allocatable :: test
    test = 'PSY_POINT_IN(' // point(node) // ', ' // listed(box) // ')'
  end function within

  function inside_bounds(box) result(text)
    integer, intent(in) :: box(4)
    character(len=:), allocatable :: text
    text = '  const int inside_i1 = ' // decimal(box(1)) // ', inside_i2 = ' // decimal(box(2)) // &
           ', inside_j1 = ' // decimal(box(3)) // ', inside_j2 = ' // decimal(box(4)) // ';' // NL
  end function inside_bounds

  function listed(numbers) result(text)
    integer, intent(in) :: numbers(:)
    character(len=:), allocatable :: text
    integer :: k
    text = decimal(numbers(1))
    do k = 2, size(numbers)
      text = text // ', ' // decimal(numbers(k))
    end do
  end function listed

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
