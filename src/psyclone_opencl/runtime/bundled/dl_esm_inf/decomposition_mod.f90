!> How the domain is divided among the ranks.
module decomposition_mod
  use region_mod, only: region_type
  implicit none

  type :: subdomain_type
    !> Start and stop place the interior in the whole domain; nx and ny include the halo.
    type(region_type) :: global
    !> The interior, in this rank's indices.
    type(region_type) :: internal
  end type subdomain_type

  type :: decomposition_type
    integer :: global_nx = 0, global_ny = 0
    !> The number of subdomains along each axis, and in all.
    integer :: nx = 0, ny = 0, ndomains = 0
    integer :: max_width = 0, max_height = 0
    !> Numbered from the south-west, x fastest.
    type(subdomain_type), allocatable :: subdomains(:)
    !> Column r lists the subdomains of rank r, padded with -1.
    integer, allocatable :: proc_subdomains(:,:)
  end type decomposition_type
end module decomposition_mod
