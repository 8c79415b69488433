!> Runs a sweep, and keeps account of the fields that it has not stored.
!!
!! Those fields are a debt. It holds on to the memory that they can be computed from, until they
!! are overwritten or somebody asks for one of them.
module psyocl_sweeps
  use, intrinsic :: iso_c_binding
  use parallel_mod, only: get_rank
  use psyocl_system
  use psyocl_state
  use psyocl_storage, only: share_storage, drop_storage, prepare_write
  use psyocl_programs, only: source_type
  use psyocl_arguments, only: OCL_READ, OCL_WRITE, ocl_begin_args, ocl_add_buffer, ocl_set_scalar
  use psyocl_launches, only: ocl_launch, ocl_define, ocl_enqueue, area
  use psyocl_reductions, only: ocl_reduce
  use psyocl_sequences, only: sequence_type, replaces
  use psyocl_edges, only: edges_are_wanted, edges_are_done
  use psyocl_plans
  use psyocl_composing
  implicit none
  private
  public :: sweep_type, compose, run_sweep, is_being_tuned, may_owe, pay_debt, clear_debts

  !> A field whose debt is paid before so many steps is then stored until that many go by unread.
  integer, parameter :: PATIENCE = 8

  type :: sweep_type
    type(sequence_type), pointer :: sequence => null()
    type(plan_type) :: plan
    character(len=:), allocatable :: label
    type(source_type) :: source
    type(ocl_launch) :: main, rim, small
    type(sweep_type), pointer :: payment => null()
    !> While it runs, these hold the memory that the arrays had before, where that is needed.
    type(buffer_pointer), allocatable :: old(:)
    integer :: argument_count = 0
  end type sweep_type

  type :: debt_type
    !> Not associated once the debt is closed.
    type(sweep_type), pointer :: sweep => null()
    !> For each array: the omitted field itself, or else a buffer with the memory that was retained.
    type(buffer_pointer), allocatable :: buffers(:)
    integer(long), allocatable :: scalars(:)
    !> For how many steps in a row none of the fields had been read.
    integer :: unread = 0
  end type debt_type

  type(debt_type) :: debts(32)
  integer :: composed = 0

contains

  !> Write the source of a sweep that has its sequence, plan and label.
  subroutine compose(sweep)
    type(sweep_type), target, intent(inout) :: sweep
    character(len=:), allocatable :: folder, path
    integer :: unit, status
    if (.not. sweep%plan%has_kernel) return
    sweep%source%text = sweep_text(sweep%plan, sweep%sequence, sweep%label)
    call ocl_define(sweep%main, sweep%source, 'sweep', 1, sweep%label, 1, 0, .true., .false., .false.)
    call ocl_define(sweep%rim, sweep%source, 'rim', 2, 'rim+' // sweep%label, 1, 0, .true., .false., .false.)
    call ocl_define(sweep%small, sweep%source, 'small', 3, sweep%label, 1, 0, .true., .false., .false.)
    folder = environment('PSYCLONE_OPENCL_SWEEP_FILES')
    if (folder == '') return
    composed = composed + 1
    path = folder // '/sweep_' // decimal(get_rank()) // '_' // decimal(composed) // '.cl'
    open(newunit=unit, file=path, access='stream', status='replace', action='write', iostat=status)
    if (status == 0) write(unit, iostat=status) sweep%source%text
    if (status /= 0) call fail('cannot write ' // path // '; PSYCLONE_OPENCL_SWEEP_FILES must name a folder that exists')
    close(unit)
  end subroutine compose

  !> `totals` is allocated if the sweep has any, and then the sweep has ended.
  subroutine run_sweep(sweep, buffers, scalars, totals, ends_sequence)
    type(sweep_type), target, intent(inout) :: sweep
    type(buffer_pointer), intent(in) :: buffers(:)
    integer(long), intent(in) :: scalars(:)
    integer(long), allocatable, intent(out) :: totals(:)
    logical, intent(in) :: ends_sequence
    type(ocl_launch), pointer :: rim
    logical :: ignored, is_split
    integer :: main(4), a

    if (.not. allocated(sweep%old)) call make_holders(sweep)
    associate (plan => sweep%plan, old => sweep%old)
      if (any(plan%fates == OMITTED)) call open_debt(sweep, buffers, scalars)
      do a = 1, size(buffers)
        if (associated(old(a)%buffer)) call hold(old(a)%buffer, buffers(a)%buffer)
      end do
      do a = 1, size(buffers)
        if (takes_new(plan, a)) call prepare_write(buffers(a)%buffer, keep=plan%fates(a) == IN_PLACE)
      end do
      do a = 1, size(buffers)
        if (plan%fates(a) == SHARES_OLD) call share_storage(buffers(a)%buffer, old(plan%partners(a))%buffer)
        if (plan%fates(a) == SHARES_NEW) call share_storage(buffers(a)%buffer, buffers(plan%partners(a))%buffer)
      end do
      is_split = ends_sequence .and. plan%has_kernel .and. plan%totals == 0
      if (is_split) is_split = edges_are_wanted(buffers, main)
      if (is_split) then
        main(1::2) = max(main(1::2), plan%main(1::2))
        main(2::2) = min(main(2::2), plan%main(2::2))
        is_split = area(main) > 0
      end if
      if (.not. is_split) main = plan%main
      if (plan%has_kernel .and. plan%is_small .and. .not. is_split) then
        call set_all(sweep%small, numbered(area(plan%window), SMALL_WIDTH), hole=[integer ::])
        call ocl_enqueue(sweep%small)
      else if (plan%has_kernel) then
        ! An idle device should get the long launch first, unless a halo exchange waits for the edges.
        rim => null()
        if (any(main /= plan%window)) rim => sweep%rim
        if (associated(rim)) call set_all(rim, numbered(area(plan%window) - area(main), RIM_WIDTH), hole=main)
        call set_all(sweep%main, main, hole=[integer ::])
        if (plan%totals > 0) then
          ignored = ocl_reduce(sweep%main, plan%totals, totals, afterwards=rim)
        else if (is_split) then
          if (associated(rim)) call ocl_enqueue(rim)
          call edges_are_done()
          call ocl_enqueue(sweep%main)
        else
          call ocl_enqueue(sweep%main)
          if (associated(rim)) call ocl_enqueue(rim)
        end if
      end if
      do a = 1, size(buffers)
        if (associated(old(a)%buffer)) call drop_storage(old(a)%buffer, reusable=.true.)
      end do
    end associate

  contains

    !> In the order of the parameters that psyocl_composing writes.
    subroutine set_all(launch, window, hole)
      type(ocl_launch), intent(inout) :: launch
      integer, intent(in) :: window(4), hole(:)
      integer :: n
      associate (plan => sweep%plan)
        call ocl_begin_args(launch, sweep%argument_count + size(hole))
        do n = 1, size(buffers)
          if (takes_old(plan, n)) call ocl_add_buffer(launch, sweep%old(n)%buffer, OCL_READ)
          if (takes_new(plan, n)) call ocl_add_buffer(launch, buffers(n)%buffer, OCL_READ + OCL_WRITE)
        end do
        do n = 1, size(plan%takes_scalar)
          if (plan%takes_scalar(n)) call ocl_set_scalar(launch, scalars(n))
        end do
        do n = 1, size(hole)
          call ocl_set_scalar(launch, int(hole(n), c_int32_t))
        end do
        launch%is_deferred = .true.
        launch%window = window
        launch%full_grids = .false.
        launch%bytes_per_point = nint(plan%bytes_per_point, long)
      end associate
    end subroutine set_all

  end subroutine run_sweep

  !> The window of a kernel that numbers its points.
  pure function numbered(points, width) result(window)
    integer(long), intent(in) :: points
    integer, intent(in) :: width
    integer :: window(4)
    window = [1, width, 1, int((points - 1) / width) + 1]
  end function numbered

  subroutine make_holders(sweep)
    type(sweep_type), intent(inout) :: sweep
    integer :: a
    associate (plan => sweep%plan)
      allocate(sweep%old(size(plan%fates)))
      do a = 1, size(plan%fates)
        sweep%old(a)%buffer => null()
        if (takes_old(plan, a) .or. any(plan%fates == SHARES_OLD .and. plan%partners == a)) allocate(sweep%old(a)%buffer)
      end do
      sweep%argument_count = count([(takes_old(plan, a), takes_new(plan, a), a = 1, size(plan%fates)), plan%takes_scalar])
    end associate
  end subroutine make_holders

  !> Give a buffer of our own the memory that another has now, which then lasts unchanged.
  subroutine hold(holder, buffer)
    type(buffer_type), intent(inout) :: holder
    type(buffer_type), intent(in) :: buffer
    holder%name = buffer%name
    holder%nx = buffer%nx
    holder%ny = buffer%ny
    call share_storage(holder, buffer)
  end subroutine hold

  logical function is_being_tuned(sweep)
    type(sweep_type), intent(in) :: sweep
    is_being_tuned = sweep%main%variant > 0
    if (is_being_tuned) is_being_tuned = sweep%main%variants(sweep%main%variant)%search%active
  end function is_being_tuned

  !> Whether there is room for another debt.
  logical function may_owe()
    may_owe = free_debt() > 0
  end function may_owe

  integer function free_debt() result(number)
    do number = size(debts), 1, -1
      if (.not. associated(debts(number)%sweep)) return
    end do
  end function free_debt

  subroutine open_debt(sweep, buffers, scalars)
    type(sweep_type), target, intent(in) :: sweep
    type(buffer_pointer), intent(in) :: buffers(:)
    integer(long), intent(in) :: scalars(:)
    integer :: number, a
    number = free_debt()
    associate (debt => debts(number))
      debt%sweep => sweep
      debt%scalars = scalars(:sweep%sequence%scalars)
      debt%unread = huge(1)
      allocate(debt%buffers(size(buffers)))
      do a = 1, size(buffers)
        debt%buffers(a)%buffer => null()
        if (sweep%plan%fates(a) == OMITTED) then
          debt%buffers(a)%buffer => buffers(a)%buffer
          debt%unread = min(debt%unread, buffers(a)%buffer%unread)
          buffers(a)%buffer%debt = number
        else if (sweep%plan%is_retained(a)) then
          allocate(debt%buffers(a)%buffer)
          call hold(debt%buffers(a)%buffer, buffers(a)%buffer)
          buffers(a)%buffer%storage%was_copied = .false.
        end if
      end do
    end associate
  end subroutine open_debt

  !> Compute and store the fields of a debt.
  subroutine pay_debt(number)
    integer, value :: number
    type(sweep_type), pointer :: sweep
    integer(long), allocatable :: no_totals(:)
    sweep => debts(number)%sweep
    if (.not. associated(sweep%payment)) then
      allocate(sweep%payment)
      sweep%payment%sequence => sweep%sequence
      sweep%payment%label = 'omitted+' // sweep%label
      call plan_payment(sweep%payment%plan, sweep%sequence, sweep%plan)
      call compose(sweep%payment)
    end if
    call run_sweep(sweep%payment, debts(number)%buffers, debts(number)%scalars, no_totals, ends_sequence=.false.)
    call close_debt(debts(number), merge(PATIENCE, 0, debts(number)%unread < PATIENCE))
  end subroutine pay_debt

  !> Before a sequence runs: forget each debt whose fields it overwrites, and pay any other that it meets.
  subroutine clear_debts(sequence, buffers)
    type(sequence_type), intent(in) :: sequence
    type(buffer_pointer), intent(in) :: buffers(:)
    integer :: a, number
    do a = 1, size(buffers)
      number = buffers(a)%buffer%debt
      if (number == 0) cycle
      if (is_overwritten(debts(number))) then
        call close_debt(debts(number), 0)
      else
        call pay_debt(number)
      end if
    end do

  contains

    logical function is_overwritten(debt)
      type(debt_type), intent(in) :: debt
      integer :: n, place
      is_overwritten = .false.
      do n = 1, size(debt%buffers)
        if (debt%sweep%plan%fates(n) /= OMITTED) cycle
        place = debt%buffers(n)%buffer%pending
        if (place == 0) return
        if (.not. replaces(sequence%covers(place), debt%sweep%sequence%covers(n))) return
      end do
      is_overwritten = .true.
    end function is_overwritten

  end subroutine clear_debts

  !> If retained memory had to be copied for the debt's sake, its fields are always stored from now on.
  subroutine close_debt(debt, least_patience)
    type(debt_type), intent(inout) :: debt
    integer, intent(in) :: least_patience
    integer :: a, wait
    wait = least_patience
    do a = 1, size(debt%buffers)
      if (.not. debt%sweep%plan%is_retained(a)) cycle
      if (debt%buffers(a)%buffer%storage%was_copied) wait = huge(1)
      call drop_storage(debt%buffers(a)%buffer, reusable=.true.)
      deallocate(debt%buffers(a)%buffer)
    end do
    do a = 1, size(debt%buffers)
      if (debt%sweep%plan%fates(a) /= OMITTED) cycle
      associate (field => debt%buffers(a)%buffer)
        field%debt = 0
        field%patience = max(field%patience, wait)
        if (field%pending == 0) field%settler = 0
      end associate
    end do
    deallocate(debt%buffers)
    debt%sweep => null()
  end subroutine close_debt

end module psyocl_sweeps
