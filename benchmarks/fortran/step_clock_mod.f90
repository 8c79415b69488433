!> Times a model's steps from inside its time loop, and ends the program when it has enough.
!! BENCHMARK_PLAN holds three numbers: steps of warm-up, steps in a block, and blocks.
module step_clock_mod
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use field_mod, only: r2d_field, field_checksum
  implicit none
  private
  public :: step_clock

  !> Every peer gets this far, however slow it is.
  integer, parameter :: COMMON_STEP = 2
  integer :: done = -1, warm_up, block_steps, blocks
  integer(int64) :: started

contains

  !> Call before each step, with three fields that every step changes.
  subroutine step_clock(a, b, c)
    type(r2d_field), target, intent(inout) :: a, b, c
    character(len=64) :: plan
    integer(int64) :: now, rate
    logical :: ends_block, is_last

    done = done + 1
    if (done == 0) then
      call get_environment_variable('BENCHMARK_PLAN', plan)
      read(plan, *) warm_up, block_steps, blocks
    else
      ends_block = done >= warm_up .and. mod(done - warm_up, block_steps) == 0
      if (done > COMMON_STEP .and. .not. ends_block) return
      ! Reading one point waits for the device, whichever PSy layer drives it.
      call a%read_from_device(2, 2, 1, 1)
      call b%read_from_device(2, 2, 1, 1)
      call c%read_from_device(2, 2, 1, 1)
      call system_clock(now, rate)
      print '("BENCHMARK lap ", i0, es16.8)', done, real(now - started, real64) / real(rate, real64)
      is_last = done == warm_up + blocks * block_steps
      if (done == COMMON_STEP .or. is_last) call report_checksums(a, b, c)
      if (is_last) stop
    end if
    call system_clock(started)
  end subroutine step_clock

  subroutine report_checksums(a, b, c)
    type(r2d_field), target, intent(inout) :: a, b, c
    real(real64) :: sums(3)

    sums(1) = field_checksum(a)
    sums(2) = field_checksum(b)
    sums(3) = field_checksum(c)
    print '("BENCHMARK checksums ", i0, 3es25.16e3)', done, sums
  end subroutine report_checksums

end module step_clock_mod
