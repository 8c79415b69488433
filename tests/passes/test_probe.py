"""A probe notes at least what its launch touches, and keeps the tests that need no field's data."""

from dataclasses import replace

import lowering
import pytest

from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.passes.lower import launch_of
from psyclone_opencl.passes.probe import probed


def probe(text):
    """The probe's lines, without its stages' heads and its labels, and the scalars it reads."""
    call = replace(lowering.call(text), guarded=frozenset({"a_"}))
    group = CallGroup((call,), optimised=True)
    launch = probed(replace(group, lowered=launch_of(group)))
    if launch.probe is None:
        return None
    lines = lowering.listing(replace(launch, body=()), "probe")[1:-1]
    kept = (line for line in lines if not line.startswith("stage") and not line.endswith(": ;"))
    return " ".join(kept).rstrip(" }"), launch.probe.inputs


def test_a_launch_that_reads_no_neighbour_of_a_written_field_has_none():
    assert probe("if (tmask > 0) a = a + b(i-1,j)") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "x = sqrt(b)\nif (tmask < 0) a = a(i,j+1) + x",
            "if (tmask(i, j) < 0) { note_read(a(i, j + 1)); note_write(a);",
        ),
        (
            "if (tmask < 0 .and. b > 0) a = a(i,j+1)",
            "if (tmask(i, j) < 0) { note_read(a(i, j + 1)); note_write(a);",
        ),
        ("if (tmask < 0 .or. b > 0) a = a(i,j+1)", "note_read(a(i, j + 1)); note_write(a);"),
        ("if (b > 0) return\na = a(i-1,j)", "note_read(a(i - 1, j)); note_write(a);"),
        (
            "k = tmask\nif (b > 0) k = 1\nif (k > 0) a = a(i-1,j)",
            "note_read(a(i - 1, j)); note_write(a);",
        ),
        ("if (0.1d0 * i + 1 > 2) a = a(i-1,j)", "note_read(a(i - 1, j)); note_write(a);"),
        (
            "if (i > 2) a = a(merge(i, i + 1, b > 0),j)",
            "if (i > 2) { note_read(a(i, j)); note_read(a(i + 1, j)); note_write(a);",
        ),
        ("if (i > 2) a = a(int(b),j)", "if (i > 2) { note_anywhere(a); note_write(a);"),
    ],
)
def test_what_depends_on_data_is_taken_at_its_worst(text, expected):
    assert probe(text) == (expected, ())


def test_only_scalars_that_steer_the_pattern_are_in_its_key():
    text, inputs = probe("if (s > 0) a = t * a(i-1,j)")
    assert inputs == ("s_arg",)
    assert text.startswith("if (probe_by_value) { if (s > ")
    assert text.endswith("} else { note_read(a(i - 1, j)); note_write(a);")
