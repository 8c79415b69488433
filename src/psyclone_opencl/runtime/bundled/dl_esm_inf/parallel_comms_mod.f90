!> Halo exchange on the host: a table of this rank's messages, and the exchange that follows it.
module parallel_comms_mod
  use kind_params_mod, only: go_wp
  use decomposition_mod, only: decomposition_type, region_type
  use parallel_utils_mod, only: get_rank, get_num_ranks, global_sum, parallel_abort, &
                                post_send, post_receive, msg_wait_all, MSG_REQUEST_NULL, DIST_MEM_ENABLED
  implicit none
  private
  public :: map_comms, exchange_generic, global_sum, iprocmap, exchmod_alloc, has_neighbours

  !> A message is named after the side of its receiver that it arrives on, so the one that is
  !! sent to the west is Iplus.
  integer, parameter, public :: NONE = 0, Iplus = 1, Iminus = 2, Jplus = 3, Jminus = 4, &
                                IplusJplus = 5, IminusJminus = 6, IplusJminus = 7, IminusJplus = 8
  integer, parameter, public :: MaxCommDir = 8, MaxComm = 16
  integer, parameter, public :: opp_dirn(MaxCommDir) = [2, 1, 4, 3, 6, 5, 8, 7]
  !> The step to the neighbour that each direction's message is sent to.
  integer, parameter :: STEP_X(MaxCommDir) = [-1, 1, 0, 0, -1, 1, -1, 1]
  integer, parameter :: STEP_Y(MaxCommDir) = [0, 0, -1, 1, -1, 1, 1, -1]
  integer, parameter :: UNUSED = -999

  !> The table has one slot for each neighbour that exists. Ranks in it count from 0.
  integer, public :: nsend = 0, nrecv = 0
  integer, dimension(MaxComm), public :: dirsend = UNUSED, destination = UNUSED, &
    isrcsend = UNUSED, jsrcsend = UNUSED, nxsend = UNUSED, nysend = UNUSED, &
    idessend = UNUSED, jdessend = UNUSED
  integer, dimension(MaxComm), public :: dirrecv = UNUSED, source = UNUSED, &
    idesrecv = UNUSED, jdesrecv = UNUSED, nxrecv = UNUSED, nyrecv = UNUSED
  !> Points in each message.
  integer, dimension(MaxComm, 1), public :: nsendp = UNUSED, nsendp2d = UNUSED, &
                                            nrecvp = UNUSED, nrecvp2d = UNUSED
  !> This rank's interior, in global indices.
  integer, public :: ielb = 0, ieub = 0, jelb = 0, jeub = 0

contains

  !> Whether halos come by messages. To measure their cost, DL_ESM_SELF_EXCHANGE=1 makes a single
  !! rank its own neighbour across the edges that are `periodic`.
  logical function has_neighbours(periodic)
    logical, intent(in) :: periodic(2)
    character(len=2) :: switch

    has_neighbours = get_num_ranks() > 1
    if (has_neighbours .or. .not. (DIST_MEM_ENABLED .and. any(periodic))) return
    call get_environment_variable('DL_ESM_SELF_EXCHANGE', switch)
    has_neighbours = switch == '1'
  end function has_neighbours

  !> Make the table describe `decomp`. The strips are as deep as its halo, but no deeper than its
  !! narrowest subdomain. `pbc` makes both axes periodic, unless `periodic` says which are.
  subroutine map_comms(decomp, tmask, pbc, halo_depths, ierr, periodic)
    type(decomposition_type), intent(in) :: decomp
    integer, allocatable, intent(in) :: tmask(:,:)
    logical, intent(in) :: pbc
    integer, intent(in) :: halo_depths(2)
    integer, intent(out) :: ierr
    logical, intent(in), optional :: periodic(2)
    integer :: direction, parts(2), here(2), there(2), depth(2), walls(2)
    logical :: wraps(2), outside(2)

    ierr = merge(1, 0, any(halo_depths < 0))
    if (allocated(tmask)) continue  ! Land is exchanged like sea, so the mask plays no part.
    call clear_table()
    associate (interior => decomp%subdomains(get_rank())%global)
      ielb = interior%xstart
      ieub = interior%xstop
      jelb = interior%ystart
      jeub = interior%ystop
    end associate
    wraps = pbc
    if (present(periodic)) wraps = periodic
    if (.not. has_neighbours(wraps)) return
    if (decomp%ndomains /= get_num_ranks()) then
      call parallel_abort('map_comms: there must be one subdomain for each rank')
    end if

    parts = [decomp%nx, decomp%ny]
    here = [mod(get_rank() - 1, parts(1)), (get_rank() - 1) / parts(1)]
    depth = min(decomp%subdomains(1)%internal%xstart - 1, [decomp%global_nx, decomp%global_ny] / parts)
    do direction = 1, MaxCommDir
      there = here + [STEP_X(direction), STEP_Y(direction)]
      outside = there < 0 .or. there >= parts
      if (any(outside .and. .not. wraps)) cycle
      there = modulo(there, parts)
      ! As on one rank, rows that wrap round carry the walls' points with them.
      walls = merge(1, 0, outside(2) .and. STEP_X(direction) == 0 .and. .not. wraps(1) .and. here(1) == [0, parts(1) - 1])
      call add_neighbour(decomp, direction, there(1) + there(2) * parts(1), depth, walls)
    end do
    where (dirsend /= UNUSED) nsendp(:, 1) = nxsend * nysend
    nsendp2d = nsendp
    nrecvp = nsendp
    nrecvp2d = nsendp
  end subroutine map_comms

  subroutine clear_table()
    nsend = 0
    nrecv = 0
    dirsend = UNUSED; destination = UNUSED; idessend = UNUSED; jdessend = UNUSED
    isrcsend = UNUSED; jsrcsend = UNUSED; nxsend = UNUSED; nysend = UNUSED
    dirrecv = UNUSED; source = UNUSED
    idesrecv = UNUSED; jdesrecv = UNUSED; nxrecv = UNUSED; nyrecv = UNUSED
    nsendp = UNUSED; nsendp2d = UNUSED; nrecvp = UNUSED; nrecvp2d = UNUSED
  end subroutine clear_table

  !> `walls` is the number of points by which the strip is extended to the west and to the east.
  subroutine add_neighbour(decomp, direction, peer, depth, walls)
    type(decomposition_type), intent(in) :: decomp
    integer, intent(in) :: direction, peer, depth(2), walls(2)
    type(region_type) :: mine, theirs
    integer :: slot, di, dj

    mine = decomp%subdomains(get_rank())%internal
    theirs = decomp%subdomains(peer + 1)%internal
    di = STEP_X(direction)
    dj = STEP_Y(direction)
    slot = nsend + 1
    nsend = slot
    nrecv = slot

    dirsend(slot) = direction
    destination(slot) = peer
    isrcsend(slot) = merge(mine%xstop - depth(1) + 1, mine%xstart, di > 0) - walls(1)
    jsrcsend(slot) = merge(mine%ystop - depth(2) + 1, mine%ystart, dj > 0)
    nxsend(slot) = merge(mine%nx, depth(1), di == 0) + sum(walls)
    nysend(slot) = merge(mine%ny, depth(2), dj == 0)
    idessend(slot) = merge(theirs%xstop - depth(1) + 1, theirs%xstart, di < 0) - di * depth(1) - walls(1)
    jdessend(slot) = merge(theirs%ystop - depth(2) + 1, theirs%ystart, dj < 0) - dj * depth(2)

    dirrecv(slot) = opp_dirn(direction)
    source(slot) = peer
    idesrecv(slot) = isrcsend(slot) + di * depth(1)
    jdesrecv(slot) = jsrcsend(slot) + dj * depth(2)
    nxrecv(slot) = nxsend(slot)
    nyrecv(slot) = nysend(slot)
  end subroutine add_neighbour

  !> Exchange the halo of `b2` in the listed directions, and the corners between them.
  !! The exchange is complete on return.
  subroutine exchange_generic(b2, ib2, b3, ib3, handle, comm1, comm2, comm3, comm4)
    real(go_wp), intent(inout), optional :: b2(:,:), b3(:,:,:)
    integer, intent(inout), optional :: ib2(:,:), ib3(:,:,:)
    integer, intent(out) :: handle
    integer, intent(in) :: comm1, comm2, comm3, comm4
    logical :: wanted(MaxCommDir)
    integer :: direction

    handle = 0
    if (nsend == 0) return
    if (present(ib2) .or. present(b3) .or. present(ib3) .or. .not. present(b2)) then
      call parallel_abort('exchange_generic: only a real array of rank 2 (b2) can be exchanged')
    end if
    do direction = Iplus, Jminus
      wanted(direction) = any([comm1, comm2, comm3, comm4] == direction)
    end do
    wanted(IplusJplus:) = wanted([Iplus, Iminus, Iplus, Iminus]) &
                          .and. wanted([Jplus, Jminus, Jminus, Jplus])
    call exchange(b2, wanted)
  end subroutine exchange_generic

  subroutine exchange(array, wanted)
    real(go_wp), intent(inout) :: array(:,:)
    logical, intent(in) :: wanted(MaxCommDir)
    real(go_wp), allocatable, asynchronous :: outgoing(:,:), incoming(:,:)
    integer :: requests(2 * nsend), slot, length, i, j

    allocate(outgoing(maxval(nsendp), nsend), incoming(maxval(nrecvp), nrecv))
    requests = MSG_REQUEST_NULL
    do slot = 1, nrecv
      if (.not. wanted(dirrecv(slot))) cycle
      call post_receive(nrecvp(slot, 1), source(slot), dirrecv(slot), requests(slot), &
                        rbuff=incoming(:, slot))
    end do
    do slot = 1, nsend
      if (.not. wanted(dirsend(slot))) cycle
      i = isrcsend(slot)
      j = jsrcsend(slot)
      length = nsendp(slot, 1)
      outgoing(:length, slot) = reshape(array(i:i + nxsend(slot) - 1, j:j + nysend(slot) - 1), &
                                        [length])
      call post_send(outgoing(:, slot), length, destination(slot), dirsend(slot), &
                     requests(nrecv + slot))
    end do
    call msg_wait_all(size(requests), requests)
    do slot = 1, nrecv
      if (.not. wanted(dirrecv(slot))) cycle
      i = idesrecv(slot)
      j = jdesrecv(slot)
      array(i:i + nxrecv(slot) - 1, j:j + nyrecv(slot) - 1) = &
        reshape(incoming(:, slot), [nxrecv(slot), nyrecv(slot)])
    end do
  end subroutine exchange

  !> The subdomain whose interior holds the global point (ia, ja), or 0 if none does.
  integer function iprocmap(decomp, ia, ja)
    type(decomposition_type), intent(in) :: decomp
    integer, intent(in) :: ia, ja

    associate (part => decomp%subdomains%global)
      iprocmap = findloc(part%xstart <= ia .and. ia <= part%xstop .and. &
                         part%ystart <= ja .and. ja <= part%ystop, .true., dim=1)
    end associate
  end function iprocmap

  !> Always succeeds: each exchange allocates what it needs.
  integer function exchmod_alloc()
    exchmod_alloc = 0
  end function exchmod_alloc

end module parallel_comms_mod
