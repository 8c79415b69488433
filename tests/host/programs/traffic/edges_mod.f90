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

  subroutine wrap_both(first, second)
    type(r2d_field), intent(inout) :: first, second
    call wrap(first)
    if (second%num_halos > 4) call wrap(second)
  end subroutine wrap_both
end module edges_mod
