"""A stencil reads the source of the copy before it."""

from lowering import launch, listing

from psyclone_opencl.passes.forward_copies import forward_copies


def test_the_copy_is_repeated_at_each_offset_that_is_read():
    assert listing(forward_copies(launch("b = a", "c = b(i-1,j) + b"))) == [
        "points: interior within box1[0,0] box1[-1,0] arrays[-1,0]",
        "stage k1 in box1[-1,0] {",
        "b_w1 = a[-1,0]?;",
        "} else {",
        "b_w1 = b[-1,0]?;",
        "}",
        "stage k1 in box1 {",
        "b[0,0] = a[0,0];",
        "}",
        "stage k2 in box1 {",
        "c[0,0] = b_w1 + b[0,0];",
        "}",
    ]


def test_a_copy_whose_neighbours_nobody_reads_is_left_alone():
    before = launch("b = a", "c = b + a(i-1,j)")
    assert forward_copies(before) == before
