"""The passes that look at one or two steps at a time."""

from dataclasses import replace
from itertools import cycle

from psyclone_opencl.ir.plan import Array, Exchange, HostCall, Launch, Step

Steps = tuple[Step, ...]


def specialise(steps: Steps, strict: bool) -> Steps:
    """Have extents, bounds, regular grid arrays and divisors built in at run time."""
    return tuple(
        replace(step, specialised=True, reciprocals=not strict and not step.compact)
        if isinstance(step, Launch)
        else step
        for step in steps
    )


def compact(steps: Steps) -> Steps:
    """Let launches that hold only boundary kernels run over a list of their points."""
    return tuple(
        replace(step, compact=all(call.guard is not None for call in step.calls))
        if isinstance(step, Launch)
        else step
        for step in steps
    )


def alternate(steps: Steps) -> Steps:
    """Start each sweep at the rows where the last one ended, which are still in the cache."""
    directions = cycle((False, True))
    return tuple(
        replace(step, southwards=next(directions))
        if isinstance(step, Launch) and not step.compact
        else step
        for step in steps
    )


def drop_clean_exchanges(steps: Steps) -> Steps:
    """Exchange a field only if it has been written since its last exchange in this invoke."""
    clean: set[Array] = set()
    result: list[Step] = []
    for step in steps:
        if isinstance(step, Exchange):
            step = Exchange(tuple(field for field in step.fields if field not in clean))
            clean.update(step.fields)
        elif isinstance(step, HostCall):
            clean.difference_update(step.writes)
        else:
            clean.difference_update(x for x, access in step.accesses.items() if access.written)
        if step != Exchange(()):
            result.append(step)
    return tuple(result)


def overlap(steps: Steps) -> Steps:
    """Run a launch's interior points during the exchange just before it."""
    result: list[Step] = []
    for step in steps:
        before = result[-1] if result else None
        if (
            isinstance(step, Launch)
            and isinstance(before, Exchange)
            and not any(access.repitched for access in step.accesses.values())
        ):
            result[-1] = replace(step, during=before)
        else:
            result.append(step)
    return tuple(result)
