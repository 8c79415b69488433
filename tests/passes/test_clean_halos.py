"""A halo is exchanged again only after a write."""

from lowering import outline, steps

from psyclone_opencl.passes.clean_halos import drop_clean_exchanges


def test_only_written_fields_are_exchanged_again():
    plan = steps("exchange a b", "b = a(i+1,j)", "exchange a b", "c = b(i+1,j)", "exchange a")
    assert outline(drop_clean_exchanges(plan)) == [
        "exchange a, b",
        "launch k2",
        "exchange b",
        "launch k4",
    ]
