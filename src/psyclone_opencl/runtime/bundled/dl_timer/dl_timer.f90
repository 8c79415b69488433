!> Wall-clock timers for named regions, with the interface of the dl_timer library.
module dl_timer
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: timer_init, timer_register, timer_start, timer_stop, timer_report

  integer, parameter, public :: i_def32 = selected_int_kind(9), i_def64 = selected_int_kind(12)
  integer, parameter, public :: r_def = selected_real_kind(12, 307)

  type :: timer_type
    character(len=:), allocatable :: label
    !> How many repetitions (time steps, say) one start and stop stand for.
    integer(i_def64) :: repeats = 1
    integer(i_def64) :: count = 0, started = 0, ticks = 0
  end type timer_type

  type(timer_type), allocatable :: timers(:)

contains

  subroutine timer_init()
    if (allocated(timers)) deallocate(timers)
    allocate(timers(0))
  end subroutine timer_init

  !> The handle of the timer with this label, which is made if it is new.
  subroutine timer_register(idx, label, num_repeats)
    integer, intent(out) :: idx
    character(len=*), intent(in) :: label
    integer(i_def64), intent(in), optional :: num_repeats
    type(timer_type) :: new

    if (.not. allocated(timers)) call timer_init()
    do idx = 1, size(timers)
      if (timers(idx)%label == label) exit
    end do
    if (idx > size(timers)) then
      new%label = trim(label)
      timers = [timers, new]
    end if
    if (present(num_repeats)) timers(idx)%repeats = num_repeats
  end subroutine timer_register

  !> Start the timer `handle`; with a `label`, look that up and set `handle` first.
  subroutine timer_start(handle, label, num_repeats)
    integer, intent(inout) :: handle
    character(len=*), intent(in), optional :: label
    integer(i_def64), intent(in), optional :: num_repeats

    if (present(label)) call timer_register(handle, label, num_repeats)
    call check_handle(handle)
    call system_clock(timers(handle)%started)
  end subroutine timer_start

  subroutine timer_stop(itag)
    integer, intent(in) :: itag
    integer(i_def64) :: now

    call system_clock(now)
    call check_handle(itag)
    timers(itag)%ticks = timers(itag)%ticks + (now - timers(itag)%started)
    timers(itag)%count = timers(itag)%count + 1
  end subroutine timer_stop

  !> One line for each timer. Under MPI every rank reports its own times.
  subroutine timer_report()
    integer(i_def64) :: rate
    real(r_def) :: seconds
    integer :: n

    if (.not. allocated(timers)) return
    call system_clock(count_rate=rate)
    do n = 1, size(timers)
      associate (timer => timers(n))
        seconds = real(timer%ticks, r_def) / real(rate, r_def)
        write(*, '("timer ", a, ": count ", i0, " seconds", es13.6, " each repeat", es13.6)') &
          timer%label, timer%count, seconds, &
          seconds / real(max(timer%count * timer%repeats, 1_i_def64), r_def)
      end associate
    end do
  end subroutine timer_report

  subroutine check_handle(handle)
    integer, intent(in) :: handle

    if (allocated(timers)) then
      if (handle >= 1 .and. handle <= size(timers)) return
    end if
    write(error_unit, '("dl_timer: no timer has the handle ", i0)') handle
    stop 1
  end subroutine check_handle

end module dl_timer
