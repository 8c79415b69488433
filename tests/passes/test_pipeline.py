"""The list of passes: each can be skipped, and each one's result is kept for `explain --ir`."""

from dataclasses import replace

from lowering import steps

from psyclone_opencl.backend.listing import history_listing
from psyclone_opencl.ir.plan import InvokePlan, ModuleOptions
from psyclone_opencl.options import Options
from psyclone_opencl.passes.pipeline import run_passes


def planned(module=None, **options):
    general = tuple(replace(x, optimised=False) for x in steps("b = a / s", "c = b * b + 1"))
    return run_passes(InvokePlan("mix", (), general), Options(**options), module or ModuleOptions())


def names(plan):
    return {name for name, _ in plan.history}


def test_both_paths_are_lowered_and_only_one_assumes_anything():
    plan = planned()
    assert [step.launch.distinct for step in plan.general] == [False, False]
    assert [step.launch.distinct for step in plan.optimised] == [True]


def test_options_switch_passes_off():
    every = names(planned())
    assert every - names(planned(specialise=False)) == {
        "specialise",
        "tabulate",
        "reciprocals",
        "parts",
    }
    assert every - names(planned(fuse=False)) == {"fuse", "alternate", "forward copies", "parts"}
    assert every - names(planned(ModuleOptions(fp_mode="strict"))) == {
        "contract",
        "tabulate",
        "reciprocals",
    }
    assert planned(ModuleOptions(debug=True)).optimised == ()


def test_the_listing_shows_what_each_pass_changed():
    text = "\n".join(history_listing(planned()))
    assert "== mix: fuse\n  launch k1+k2, distinct fields\n" in text
    assert "== mix: hoist\n  (unchanged)\n" in text
    assert "c_here = muladd(b_here, b_here, 1.0);" in text.partition("== mix: contract")[2]
