!> Writes the OpenCL C that does one point of a sweep, from its graph.
module psyocl_point_code
  use psyocl_system
  use psyocl_parts, only: MAY_OVERWRITE
  use psyocl_wraps, only: target_of
  use psyocl_sequences, only: stage_type, writes_array
  use psyocl_graphs
  use psyocl_plans
  implicit none
  private
  public :: point_code, carried_variables, reduces, slot_values, listed, NL, CONTINUED

  character(len=*), parameter :: NL = new_line('a'), CONTINUED = ' ' // achar(92) // NL // '  '

contains

  !> A block that does the point (i, j). At an interior point, the loads come first. Elsewhere
  !! each is made where it is used, since the point may not exist or another may be writing it.
  function point_code(plan, graph, stages, interior) result(text)
    type(plan_type), intent(in) :: plan
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    logical, intent(in) :: interior
    character(len=:), allocatable :: text
    integer :: n, a, k

    text = '{ const bool inside = ' // trim(merge('true ', 'false', interior)) // '; const int p1_i = i, p1_j = j;'
    do n = 2, size(graph%nodes)
      if (graph%nodes(n)%kind == SHIFT .or. graph%nodes(n)%kind == UNWRAP) call add_point(n, graph%nodes(n))
      if (graph%nodes(n)%kind == LOAD .and. interior) call add_load(n, graph%nodes(n))
    end do
    do n = 2, size(graph%nodes)
      if (graph%nodes(n)%kind /= LOAD .or. graph%nodes(n)%is_fallback .or. .not. interior) cycle
      call add(unless_carried(graph%nodes(n)) // '{ PSY_USE_NOW(' // merge('d', 'f', WP_BYTES == 8) // &
               ', v' // decimal(n) // '); }')
    end do
    do n = 2, size(graph%nodes)
      associate (node => graph%nodes(n))
        if (node%kind == RUN) call add_run(n, node, stages(node%subject))
        if (node%kind == CHOOSE) call add_choice(n, node, stages(graph%nodes(node%point)%subject))
      end associate
    end do
    do n = 2, size(graph%nodes)
      if (graph%nodes(n)%north == 0) cycle
      do k = 1, variable_count(graph%nodes(n), stages)
        call add('next_' // variable(graph, stages, n, k) // ' = ' // variable(graph, stages, graph%nodes(n)%north, k) // ';')
      end do
    end do
    ! No result is stored until all have been computed, since one may be another's old value.
    do a = 1, size(plan%fates)
      if (takes_new(plan, a)) call add_result(a)
    end do
    do a = 1, size(plan%fates)
      if (takes_new(plan, a)) call add('if (changes' // decimal(a) // ' && !unusual) PSY_STORE(new' // decimal(a) // &
                                       ', p1, result' // decimal(a) // ');')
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

    subroutine add_load(n, node)
      integer, intent(in) :: n
      type(node_type), intent(in) :: node
      character(len=:), allocatable :: loaded
      loaded = 'PSY_INNER_VALUE(' // place_of(node) // ')'
      if (node%is_fallback) loaded = 'PSY_ONCE(' // loaded // ', 0)'
      if (node%north > 0) loaded = 'is_marching ? next_v' // decimal(n) // ' : ' // loaded
      call add('const psy_real v' // decimal(n) // ' = ' // loaded // ';')
    end subroutine add_load

    subroutine add_choice(n, node, stage)
      integer, intent(in) :: n
      type(node_type), intent(in) :: node
      type(stage_type), intent(in) :: stage
      character(len=:), allocatable :: test
      test = 'ran' // decimal(node%point)
      if (stage%writes(2, node%subject) == MAY_OVERWRITE) test = value([node%point, node%subject]) // '_given'
      call add('const psy_real v' // decimal(n) // ' = ' // test // ' ? ' // value([node%point, node%subject]) // ' : ' // &
               value(node%operands(:,1)) // ';')
    end subroutine add_choice

    subroutine add_run(n, node, stage)
      integer, intent(in) :: n
      type(node_type), intent(in) :: node
      type(stage_type), intent(in) :: stage
      character(len=:), allocatable :: given, name, first
      integer :: reads, k
      name = trim(stage%part%name)
      reads = size(stage%reads, 2)
      given = point(node%point) // '_i, ' // point(node%point) // '_j, inside, &anchor, open_sea, &unusual, ' // &
              slot_values(stage)
      do k = 1, reads
        given = given // ', ' // value(node%operands(:,k))
      end do
      do k = 1, variable_count(node, stages)
        first = '0'
        if (k <= size(stage%writes, 2)) first = value(node%operands(:, reads + k))
        if (node%north > 0) first = 'is_marching ? next_' // variable(graph, stages, n, k) // ' : ' // first
        call add(variable_type(node, stages, k) // variable(graph, stages, n, k) // ' = ' // first // ';')
        given = given // ', &' // variable(graph, stages, n, k)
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
      call add(unless_carried(node) // 'if (ran' // decimal(n) // ') ' // name // '(' // given // ');')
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
      associate (node => graph%nodes(operand(1)))
        if (node%is_fallback) code = 'PSY_ONCE(' // code // ', PSY_INNER_VALUE(' // place_of(node) // '))'
        if (node%kind == LOAD .and. .not. interior) code = 'PSY_VALUE(' // place_of(node) // ')'
      end associate
    end function value

    function place_of(node) result(code)
      type(node_type), intent(in) :: node
      character(len=:), allocatable :: code
      code = merge('new', 'old', plan%fates(node%subject) == IN_PLACE) // decimal(node%subject) // ', ' // point(node%point)
    end function place_of

  end function point_code

  !> `next_V` is what V will be at the point to the north. A loop that marches there hides
  !! `is_marching` behind one of its own.
  function carried_variables(graph, stages) result(text)
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    character(len=:), allocatable :: text
    integer :: n, k
    text = '  const bool is_marching = false;' // NL
    do n = 2, size(graph%nodes)
      if (graph%nodes(n)%north == 0) cycle
      do k = 1, variable_count(graph%nodes(n), stages)
        text = text // '  ' // variable_type(graph%nodes(n), stages, k) // 'next_' // variable(graph, stages, n, k) // ' = 0;' // NL
      end do
    end do
  end function carried_variables

  function unless_carried(node) result(text)
    type(node_type), intent(in) :: node
    character(len=:), allocatable :: text
    text = ''
    if (node%north > 0) text = 'if (!is_marching) '
  end function unless_carried

  !> A LOAD has one variable. A RUN has its results, and then a flag for each that it may not give.
  integer function variable_count(node, stages)
    type(node_type), intent(in) :: node
    type(stage_type), intent(in) :: stages(:)
    variable_count = 1
    if (node%kind /= RUN) return
    variable_count = size(stages(node%subject)%writes, 2) + count(stages(node%subject)%writes(2,:) == MAY_OVERWRITE)
  end function variable_count

  function variable(graph, stages, n, place) result(name)
    type(graph_type), intent(in) :: graph
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: n, place
    character(len=:), allocatable :: name
    integer, allocatable :: masked(:)
    integer :: k
    name = 'v' // decimal(n)
    if (graph%nodes(n)%kind /= RUN) return
    associate (kinds => stages(graph%nodes(n)%subject)%writes(2,:))
      masked = pack([(k, k = 1, size(kinds))], kinds == MAY_OVERWRITE)
      if (place <= size(kinds)) name = name // '_' // decimal(place)
      if (place > size(kinds)) name = name // '_' // decimal(masked(place - size(kinds))) // '_given'
    end associate
  end function variable

  function variable_type(node, stages, place) result(text)
    type(node_type), intent(in) :: node
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: place
    character(len=:), allocatable :: text
    text = 'psy_real '
    if (node%kind /= RUN) return
    if (place > size(stages(node%subject)%writes, 2)) text = 'bool '
  end function variable_type

  !> Whether a stage has a member in the sweep's totals.
  pure logical function reduces(plan, stages, s)
    type(plan_type), intent(in) :: plan
    type(stage_type), intent(in) :: stages(:)
    integer, intent(in) :: s
    reduces = plan%totals > 0 .and. associated(stages(s)%part)
    if (reduces) reduces = stages(s)%part%totals > 0
  end function reduces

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

  function listed(numbers) result(text)
    integer, intent(in) :: numbers(:)
    character(len=:), allocatable :: text
    integer :: k
    text = decimal(numbers(1))
    do k = 2, size(numbers)
      text = text // ', ' // decimal(numbers(k))
    end do
  end function listed

end module psyocl_point_code
