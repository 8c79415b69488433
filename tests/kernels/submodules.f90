submodule (physics_mod) physics_constants
  real(go_wp), parameter :: slope = 0.2_go_wp
contains
  real(go_wp) function expansion(t)
    real(go_wp), intent(in) :: t
    expansion = slope * t * real(wave)
  end function
end submodule

submodule (physics_mod:physics_constants) physics_bodies
contains
  module procedure density
    density = 1026 - expansion(t) + slope
  end procedure
end submodule
