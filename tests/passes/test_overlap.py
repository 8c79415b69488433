"""A launch takes over the exchange before it."""

from lowering import outline, steps

from psyclone_opencl.passes.overlap import overlap


def test_only_the_next_launch_overlaps():
    plan = steps("exchange a", "b = a(i+1,j)", "c = a(i-1,j)")
    assert outline(overlap(plan)) == ["launch k2, during exchange a", "launch k3"]
