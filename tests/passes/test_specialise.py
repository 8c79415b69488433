"""Geometry leaves the arguments."""

from lowering import launch, listing

from psyclone_opencl.passes.specialise import specialise


def test_geometry_is_built_in_but_buffers_and_scalars_are_not():
    assert listing(specialise(launch("a = s * dx")), "arguments")[:2] == [
        "arguments: a, dx, s",
        "built in: nx, ny, dx_grid_stride_i, dx_grid_stride_j, dx_grid_value, "
        "box1_i1, box1_i2, box1_j1, box1_j2",
    ]
