"""The memory that sweeps write to is allocated once, and then changes places."""

import harness
from sketches import SMOOTH, program

ALLOCATIONS = """module allocations_mod
use, intrinsic :: iso_c_binding
use clfortran
procedure(clCreateBuffer), bind(c, name='__real_clCreateBuffer') :: real_create
contains
integer(c_intptr_t) function create(context, flags, bytes, host, status) &
    bind(c, name='__wrap_clCreateBuffer')
integer(c_intptr_t), value :: context
integer(c_int64_t), value :: flags
integer(c_size_t), value :: bytes
type(c_ptr), value :: host
integer(c_int32_t), intent(out) :: status
if (bytes > 8 * 100**2) print *, 'field allocated'
create = real_create(context, flags, bytes, host, status)
end function create
end module allocations_mod
"""


def test_it_is_kept_though_the_points_read_keep_changing(tmp_path, sweeping):
    body = """do step = 1, 30
    call invoke(smooth(b, a))
    call invoke(smooth(a, b))
    do k = 1, step
    gain = gain + a%data(k,k)
    end do
    end do"""
    files = program([SMOOTH], body, "a b", "100, 100", head="use allocations_mod\ninteger :: k")
    files["allocations_mod.f90"] = ALLOCATIONS
    built = harness.build(tmp_path, files, omit_stores=False, ldflags="-Wl,--wrap=clCreateBuffer")
    assert built.run(**harness.SEPARATE).stdout.count("field allocated") == 3
