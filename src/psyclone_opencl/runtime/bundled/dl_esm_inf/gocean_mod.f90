!> Starting, stopping and logging.
module gocean_mod
  use kind_params_mod, only: go_wp
  use parallel_mod, only: parallel_init, parallel_finalise, parallel_abort, on_master
  implicit none
  private
  public :: gocean_initialise, gocean_finalise, gocean_stop, model_write_log

  !> Write values with a format, on rank 1 or on `all_ranks`.
  interface model_write_log
    module procedure log_text, log_step, log_value, log_step_and_value
  end interface model_write_log

contains

  subroutine gocean_initialise()
    call parallel_init()
  end subroutine gocean_initialise

  subroutine gocean_finalise()
    call parallel_finalise()
  end subroutine gocean_finalise

  !> Write `msg` to stderr and end every rank with status 1.
  subroutine gocean_stop(msg)
    character(len=*), intent(in) :: msg
    call parallel_abort(msg)
  end subroutine gocean_stop

  subroutine log_text(fmtstr, msg, all_ranks)
    character(len=*), intent(in) :: fmtstr, msg
    logical, intent(in), optional :: all_ranks
    if (speaks(all_ranks)) write(*, fmtstr) msg
  end subroutine log_text

  subroutine log_step(fmtstr, istep, all_ranks)
    character(len=*), intent(in) :: fmtstr
    integer, intent(in) :: istep
    logical, intent(in), optional :: all_ranks
    if (speaks(all_ranks)) write(*, fmtstr) istep
  end subroutine log_step

  subroutine log_value(fmtstr, fvar, all_ranks)
    character(len=*), intent(in) :: fmtstr
    real(go_wp), intent(in) :: fvar
    logical, intent(in), optional :: all_ranks
    if (speaks(all_ranks)) write(*, fmtstr) fvar
  end subroutine log_value

  subroutine log_step_and_value(fmtstr, istep, fvar, all_ranks)
    character(len=*), intent(in) :: fmtstr
    integer, intent(in) :: istep
    real(go_wp), intent(in) :: fvar
    logical, intent(in), optional :: all_ranks
    if (speaks(all_ranks)) write(*, fmtstr) istep, fvar
  end subroutine log_step_and_value

  logical function speaks(all_ranks)
    logical, intent(in), optional :: all_ranks
    speaks = on_master()
    if (present(all_ranks)) speaks = speaks .or. all_ranks
  end function speaks

end module gocean_mod
