!> Tells what a program does in every step from what it does now and then.
!!
!! Fusing and tuning cost builds, each as long as hundreds of steps. Code that runs once in fifty
!! steps would stall the program again and again, long after its start, for next to no gain.
module psyocl_recurrence
  use psyocl_system, only: long
  implicit none
  private
  public :: recurrence_type, note_launch, is_frequent

  !> Something is frequent while it comes back within so many launches, or once it has come back so often.
  integer, parameter :: LONGEST_GAP = 100, MOST_RARE = 30
  !> After a longer gap it must come so many times in a row, since rare things come in short bursts.
  integer, parameter :: LONGEST_BURST = 4

  type :: recurrence_type
    integer(long) :: last = -1
    integer :: rare = 0, left_in_burst = 0
  end type recurrence_type

  integer(long) :: launches = 0

contains

  subroutine note_launch()
    launches = launches + 1
  end subroutine note_launch

  !> Call this each time that the thing happens. The first time counts as frequent.
  logical function is_frequent(recurrence)
    type(recurrence_type), intent(inout) :: recurrence
    recurrence%left_in_burst = max(recurrence%left_in_burst - 1, 0)
    if (recurrence%last >= 0 .and. launches - recurrence%last > LONGEST_GAP .and. recurrence%rare < MOST_RARE) then
      recurrence%rare = recurrence%rare + 1
      recurrence%left_in_burst = LONGEST_BURST
    end if
    is_frequent = recurrence%left_in_burst == 0
    recurrence%last = launches
  end function is_frequent

end module psyocl_recurrence
