"""Statements whose meaning rests on their scope, or on what else the statement does."""

import harness
import pytest
from statements import differences, files

ODD = """
module odd_mod
  use kind_params_mod, only: go_wp
  use field_mod
contains
  subroutine untyped(field)
    type(r2d_field) :: field
    do j = 1, 9
      do i = 1, 9
        half = field%data(i,j) / 2
        field%data(i,j) = half
      end do
    end do
  end subroutine
  subroutine with_own_mod(field)
    type(r2d_field) :: field
    field%data(::2,:) = 1
  contains
    pure integer function mod(m, n)
      integer, intent(in) :: m, n
      mod = 0
    end function
  end subroutine
  pure function ramp(n)
    integer, intent(in) :: n
    real(go_wp) :: ramp(3,2)
    ramp = reshape([1, 2, 3, 4, 5, 6] * n, [3, 2])
  end function
  real(go_wp) function raised(field)
    type(r2d_field) :: field
    field%data = field%data + 1
    raised = 0
  end function
end module odd_mod
"""
STATEMENTS = {
    "implicit typing": "call untyped(a)",
    "shadowed intrinsic": "call with_own_mod(a)",
    "function that gives an array": "c%data(1:3,1:2) = ramp(n)\ns = sum(a%data(1:3,1:2) * ramp(n))",
    "function with an effect": "write(*, '(a, 2es24.16)') 'effect|', raised(a), maxval(a%data)",
    "reallocation": "c%data = 2 * a%data(2:,:)\nm = size(c%data)\nc%data = 3 * b%data",
    "single precision": "c%data = real(a%data) / 3 + 0.1",
}
LAUNCHING = {
    "function that launches, in an array statement": "a%data = a%data / peak(a)",
    "function that launches, beside a point": "a%data(3,3) = peak(a) + 1\ns = maxval(a%data)",
}


@pytest.mark.parametrize("statements", [STATEMENTS, LAUNCHING], ids=["scopes", "launching"])
def test_same_as_fortran(tmp_path, statements):
    sources = {**files(statements), "odd_mod.f90": ODD}
    sources["main.f90"] = sources["main.f90"].replace("use grid_mod", "use grid_mod\nuse odd_mod")
    wanted = harness.build(tmp_path / "fortran", sources, backend="fortran").run().stdout
    got = harness.build(tmp_path, sources).run(**harness.SEPARATE).stdout
    assert differences(got, wanted, 1e-12) == []
