!> The only module that knows about MPI. Without PSYCLONE_OPENCL_MPI there is one rank.
!! Ranks count from 1, except the `source` and `destination` of a message, which are MPI's.
module parallel_utils_mod
  use, intrinsic :: iso_fortran_env, only: error_unit, output_unit
  use kind_params_mod, only: go_wp
#ifdef PSYCLONE_OPENCL_MPI
  use mpi
#endif
  implicit none
  private
  public :: parallel_init, parallel_finalise, parallel_abort, get_rank, get_num_ranks
  public :: global_sum, gather, get_max_tag, post_send, post_receive, msg_wait, msg_wait_all

#ifdef PSYCLONE_OPENCL_MPI
  logical, parameter, public :: DIST_MEM_ENABLED = .true.
  integer, parameter, public :: MSG_UNDEFINED = MPI_UNDEFINED, MSG_REQUEST_NULL = MPI_REQUEST_NULL
  integer, parameter :: REAL_TYPE = merge(MPI_REAL, MPI_DOUBLE_PRECISION, go_wp == kind(0.0))
  !> A copy of the world, so that the application's own messages never match these.
  integer :: communicator = MPI_COMM_NULL
  !> False when the application started MPI, and so will end it.
  logical :: owns_mpi = .false.
#else
  logical, parameter, public :: DIST_MEM_ENABLED = .false.
  integer, parameter, public :: MSG_UNDEFINED = -1, MSG_REQUEST_NULL = 0
#endif

  integer :: this_rank = 1, rank_count = 1

contains

  subroutine parallel_init()
#ifdef PSYCLONE_OPENCL_MPI
    logical :: started
    integer :: ierr

    if (communicator /= MPI_COMM_NULL) return
    call MPI_Initialized(started, ierr)
    owns_mpi = .not. started
    if (owns_mpi) call MPI_Init(ierr)
    call MPI_Comm_dup(MPI_COMM_WORLD, communicator, ierr)
    call MPI_Comm_size(communicator, rank_count, ierr)
    call MPI_Comm_rank(communicator, this_rank, ierr)
    this_rank = this_rank + 1
#endif
  end subroutine parallel_init

  subroutine parallel_finalise()
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr

    if (communicator == MPI_COMM_NULL) return
    call MPI_Comm_free(communicator, ierr)
    if (owns_mpi) call MPI_Finalize(ierr)
#endif
  end subroutine parallel_finalise

  !> End every rank with status 1.
  subroutine parallel_abort(msg)
    character(len=*), intent(in) :: msg
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr
#endif

    flush(output_unit)
    write(error_unit, '(a)') trim(msg)
    flush(error_unit)
#ifdef PSYCLONE_OPENCL_MPI
    if (communicator /= MPI_COMM_NULL) call MPI_Abort(MPI_COMM_WORLD, 1, ierr)
#endif
    stop 1
  end subroutine parallel_abort

  integer function get_rank()
    get_rank = this_rank
  end function get_rank

  integer function get_num_ranks()
    get_num_ranks = rank_count
  end function get_num_ranks

  !> The largest tag that every MPI allows.
  integer function get_max_tag()
    get_max_tag = 32767
  end function get_max_tag

  subroutine global_sum(var)
    real(go_wp), intent(inout) :: var
    real(go_wp) :: total
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr
#endif

    total = var
#ifdef PSYCLONE_OPENCL_MPI
    if (rank_count > 1) call MPI_Allreduce(var, total, 1, REAL_TYPE, MPI_SUM, communicator, ierr)
#endif
    var = total
  end subroutine global_sum

  !> Rank 1 receives every rank's buffer, in rank order. The buffers have one size.
  subroutine gather(send_buffer, recv_buffer)
    real(go_wp), intent(in) :: send_buffer(:)
    real(go_wp), intent(inout) :: recv_buffer(:)
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr

    if (rank_count > 1) then
      call MPI_Gather(send_buffer, size(send_buffer), REAL_TYPE, &
                      recv_buffer, size(send_buffer), REAL_TYPE, 0, communicator, ierr)
      return
    end if
#endif
    recv_buffer(:size(send_buffer)) = send_buffer
  end subroutine gather

  !> Start to receive into one of the buffers, which must be contiguous.
  subroutine post_receive(nrecv, source, tag, exch_flag, rbuff, ibuff)
    integer, intent(in) :: nrecv, source, tag
    integer, intent(out) :: exch_flag
    real(go_wp), intent(inout), optional :: rbuff(:)
    integer, intent(inout), optional :: ibuff(:)
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr
#endif

    exch_flag = MSG_REQUEST_NULL
    call check_message('post_receive', nrecv, source, tag)
    if (present(rbuff) .eqv. present(ibuff)) then
      call parallel_abort('post_receive: give either rbuff or ibuff')
    end if
#ifdef PSYCLONE_OPENCL_MPI
    if (present(rbuff)) then
      call MPI_Irecv(rbuff, nrecv, REAL_TYPE, source, tag, communicator, exch_flag, ierr)
    else
      call MPI_Irecv(ibuff, nrecv, MPI_INTEGER, source, tag, communicator, exch_flag, ierr)
    end if
#endif
  end subroutine post_receive

  !> Start to send. The buffer must stay as it is until the message has been waited for.
  subroutine post_send(sendBuff, nsend, destination, tag, exch_flag)
    integer, intent(in) :: nsend, destination, tag
    real(go_wp), intent(in) :: sendBuff(nsend)
    integer, intent(out) :: exch_flag
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr
#endif

    exch_flag = MSG_REQUEST_NULL
    call check_message('post_send', size(sendBuff), destination, tag)
#ifdef PSYCLONE_OPENCL_MPI
    call MPI_Isend(sendBuff, nsend, REAL_TYPE, destination, tag, communicator, exch_flag, ierr)
#endif
  end subroutine post_send

  !> Wait for any one message; `irecv` is its place in `flags`, or MSG_UNDEFINED if none is left.
  subroutine msg_wait(nmsg, flags, irecv)
    integer, intent(in) :: nmsg
    integer, intent(inout) :: flags(:)
    integer, intent(out) :: irecv
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr
#endif

    irecv = MSG_UNDEFINED
    if (all(flags(:nmsg) == MSG_REQUEST_NULL)) return
#ifdef PSYCLONE_OPENCL_MPI
    call MPI_Waitany(nmsg, flags, irecv, MPI_STATUS_IGNORE, ierr)
#endif
  end subroutine msg_wait

  subroutine msg_wait_all(nmsg, flags)
    integer, intent(in) :: nmsg
    integer, intent(inout) :: flags(:)
#ifdef PSYCLONE_OPENCL_MPI
    integer :: ierr
#endif

    if (all(flags(:nmsg) == MSG_REQUEST_NULL)) return
#ifdef PSYCLONE_OPENCL_MPI
    call MPI_Waitall(nmsg, flags, MPI_STATUSES_IGNORE, ierr)
#endif
  end subroutine msg_wait_all

  subroutine check_message(caller, length, peer, tag)
    character(len=*), intent(in) :: caller
    integer, intent(in) :: length, peer, tag

    if (.not. DIST_MEM_ENABLED) call parallel_abort(caller // ': this build has no MPI')
    if (length < 0 .or. tag < 0 .or. peer < 0 .or. peer >= rank_count) then
      call parallel_abort(caller // ': the length, rank or tag is out of range')
    end if
  end subroutine check_message

end module parallel_utils_mod
