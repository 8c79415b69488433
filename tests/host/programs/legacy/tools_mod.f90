module tools_mod
  use kind_params_mod, only: go_wp
  real*4 third /0.333333333333/, weights(2) /0.1, 0.9/

  interface
    pure module function drag(u, v) result(force)
      real(go_wp), intent(in) :: u, v
      real(go_wp) :: force
    end function drag
  end interface

contains

  subroutine nudge(x)
    real(go_wp), intent(inout) :: x(..)
    select rank (x)
    rank (2)
      x(4,4) = x(4,4) + 1
    end select
  end subroutine nudge

end module tools_mod
