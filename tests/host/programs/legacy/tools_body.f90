submodule (tools_mod) tools_body
contains
  module procedure drag
    implicit none
    real(4) :: tenth
    tenth = 0.1_4
    force = tenth * u * abs(v) + real(u, 4)
  end procedure drag
end submodule tools_body
