"""For `psyclone-opencl profile`: tells the running program which statement a transfer is for.

call ocl_profile_site(3)
call ocl_host_read(h)
call ocl_profile_site(0)
print *, h%data
"""

from collections.abc import Iterator
from contextlib import contextmanager

from psyclone_opencl.backend.support import support_name
from psyclone_opencl.errors import Location
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.plan import HostPlan
from psyclone_opencl.host.rewrite import Rewrite

_ROUTINE = "ocl_profile_site"


def site_numbers(plan: HostPlan) -> dict[Location, int]:
    """A number, from 1, for each statement that has hooks, and for each invoke."""
    steps = (*(hook.step for hook in plan.hooks), *_invokes(plan))
    locations = dict.fromkeys(step.location for step in steps)
    return {location: number for number, location in enumerate(locations, 1)}


def _invokes(plan: HostPlan) -> list[Step]:
    return [step for step in plan.boundaries if step.is_invoke]


@contextmanager
def marking_sites(rewrite: Rewrite, plan: HostPlan, support: str) -> Iterator[None]:
    """Put the two calls round the hooks that are written meanwhile, and round each invoke."""
    numbers = site_numbers(plan)
    hooks = (hook for hook in plan.hooks if hook.step.scope.file is rewrite.file)
    places = dict.fromkeys((hook.step, hook.each_test) for hook in hooks)

    def mark(is_start: bool) -> None:
        for step, each_test in places:
            rewrite.use(step, support_name(support, "profile"), _ROUTINE)
            line = f"call {_ROUTINE}({numbers[step.location] if is_start else 0})"
            (rewrite.before_each_test if each_test else rewrite.before)(step, [line])

    mark(is_start=True)
    yield
    mark(is_start=False)
    for step in (step for step in _invokes(plan) if step.scope.file is rewrite.file):
        rewrite.use(step, support_name(support, "profile"), _ROUTINE)
        rewrite.before(step, [f"call {_ROUTINE}({numbers[step.location]})"])
        rewrite.after(step, [f"call {_ROUTINE}(0)"])
