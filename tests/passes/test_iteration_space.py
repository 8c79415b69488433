"""The passes that choose a launch's points and their order: compact, alternate and mirror."""

from dataclasses import replace

from lowering import launch, listing, steps

from psyclone_opencl.passes.alternate import alternate
from psyclone_opencl.passes.compact import compact
from psyclone_opencl.passes.lower import lower
from psyclone_opencl.passes.mirror import mirror

WALL = "if (tmask(i+1,j) > 0) return\nif (a > s) a = 0"


def test_a_boundary_launch_selects_its_points_by_the_mask_alone():
    lines = listing(compact(launch(WALL)))
    assert lines[0].startswith("points: listed")
    selection = " ".join(lines[1 : lines.index("stage k1 in box1 {", 3)])
    assert "if (tmask[1,0] > 0)" in selection and "active = true" in selection
    assert "a[0,0]" not in selection


def test_one_call_that_writes_in_open_sea_keeps_the_launch_dense():
    assert compact(launch(WALL, "b = a")) == launch(WALL, "b = a")


def test_dense_launches_alternate():
    first, wall, *rest = lower(steps("b = a", WALL, "c = b", "d = c"))
    plan = alternate((first, replace(wall, lowered=compact(wall.launch)), *rest))
    assert [step.launch.space.southwards for step in plan] == [False, False, True, False]


def test_mirror_changes_only_the_order():
    plain, mirrored = listing(launch("b = a")), listing(mirror(launch("b = a")))
    assert mirrored == ["points: mirrored, interior within box1[0,0]", *plain[1:]]
