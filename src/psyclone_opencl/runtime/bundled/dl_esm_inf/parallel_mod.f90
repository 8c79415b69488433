!> Ranks, and the division of a domain among them.
module parallel_mod
  use decomposition_mod, only: decomposition_type, subdomain_type, region_type
  use parallel_utils_mod, only: parallel_init, parallel_finalise, parallel_abort, &
                                get_rank, get_num_ranks
  use parallel_comms_mod, only: map_comms
  implicit none
  private
  public :: go_decompose, on_master, decomposition_type, map_comms
  public :: parallel_init, parallel_finalise, parallel_abort, get_rank, get_num_ranks

contains

  logical function on_master()
    on_master = get_rank() == 1
  end function on_master

  !> Divide a domain into `ndomains` parts, or `ndomainx` by `ndomainy`, or one for each rank.
  function go_decompose(domainx, domainy, ndomains, ndomainx, ndomainy, halo_width) result(decomp)
    integer, intent(in) :: domainx, domainy
    integer, intent(in), optional :: ndomains, ndomainx, ndomainy, halo_width
    type(decomposition_type) :: decomp
    integer :: parts(2), halo, ranks, n

    ranks = get_num_ranks()
    halo = 1
    if (present(halo_width)) halo = halo_width
    if (halo < merge(1, 0, ranks > 1)) then
      call parallel_abort('decompose: halo_width must be at least 1')
    end if

    if (present(ndomains)) then
      parts = squarest(ndomains, domainx > domainy)
    else if (present(ndomainx) .and. present(ndomainy)) then
      parts = [ndomainx, ndomainy]
    else
      if (present(ndomainx) .or. present(ndomainy)) then
        call parallel_abort('decompose: give both ndomainx and ndomainy, or neither')
      end if
      parts = squarest(ranks, domainx > domainy)
    end if
    if (any(parts < 1) .or. any(parts > [domainx, domainy])) then
      call parallel_abort('decompose: every subdomain needs at least one point each way')
    end if

    decomp%global_nx = domainx
    decomp%global_ny = domainy
    decomp%nx = parts(1)
    decomp%ny = parts(2)
    decomp%ndomains = product(parts)
    allocate(decomp%subdomains(decomp%ndomains))
    do n = 1, decomp%ndomains
      decomp%subdomains(n) = subdomain_at([mod(n - 1, parts(1)), (n - 1) / parts(1)], parts, &
                                          [domainx, domainy], halo)
    end do
    decomp%max_width = maxval(decomp%subdomains%global%nx)
    decomp%max_height = maxval(decomp%subdomains%global%ny)
    allocate(decomp%proc_subdomains((decomp%ndomains + ranks - 1) / ranks, ranks))
    decomp%proc_subdomains(:,:) = reshape([(n, n = 1, decomp%ndomains)], &
                                          shape(decomp%proc_subdomains), pad=[-1])
  end function go_decompose

  !> The two closest factors of `count`; the larger comes first if the domain is `wide`.
  pure function squarest(count, wide) result(parts)
    integer, intent(in) :: count
    logical, intent(in) :: wide
    integer :: parts(2), factor

    parts = [1, count]
    factor = 2
    do while (factor * factor <= count)
      if (mod(count, factor) == 0) parts = [factor, count / factor]
      factor = factor + 1
    end do
    if (wide) parts = parts([2, 1])
  end function squarest

  !> The subdomain in column and row `place`, counted from 0. The first take the spare points.
  pure function subdomain_at(place, parts, domain, halo) result(part)
    integer, intent(in) :: place(2), parts(2), domain(2), halo
    type(subdomain_type) :: part
    integer :: spare(2), extent(2), before(2)

    spare = mod(domain, parts)
    extent = domain / parts + merge(1, 0, place < spare)
    before = place * (domain / parts) + min(place, spare)
    part%internal = region_type(extent(1), extent(2), halo + 1, halo + extent(1), &
                                halo + 1, halo + extent(2))
    part%global = region_type(extent(1) + 2 * halo, extent(2) + 2 * halo, &
                              before(1) + 1, before(1) + extent(1), &
                              before(2) + 1, before(2) + extent(2))
  end function subdomain_at

end module parallel_mod
