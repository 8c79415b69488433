module edges_mod
  use field_mod
  implicit none
contains
  subroutine wrap(field)
    type(r2d_field), intent(inout) :: field
    integer :: n
    do n = 1, field%num_halos
      call copy_field(field, field%halo(n)%source, field%halo(n)%dest)
    end do
  end subroutine wrap
end module edges_mod
