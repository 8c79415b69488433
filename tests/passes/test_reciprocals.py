"""Divisions by what may be built in are marked, with what they depend on."""

from lowering import call, launch, listing, statements

from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.passes.lower import launch_of
from psyclone_opencl.passes.reciprocals import use_reciprocals


def test_only_divisors_of_scalars_and_grid_arrays_are_marked():
    after = use_reciprocals(launch("x = s * dx(i+1,j)\na = a / x + t / b + a / sin(t)"))
    assert statements(after)[1] == (
        "a[0,0] = divide_by_constant(a[0,0], x_) + t / b[0,0] + a[0,0] / sin(t);"
    )
    assert listing(after, "arguments")[0].endswith(", s, s_arg_is_constant, s_arg_value, t")


def test_the_arguments_are_not_let_grow_past_every_devices_limit():
    names = [f"p{number}" for number in range(60)]
    text = "\n".join(f"a = a / {name}" for name in names)
    divisions = call(text, specification=f"real(8) :: {', '.join(names)}")
    before = launch_of(CallGroup((divisions,), optimised=True))
    assert use_reciprocals(before) == before
