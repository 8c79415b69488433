"""Exchanges a field's halo only if the field has been written since its last exchange."""

from psyclone_opencl.ir.operands import Array
from psyclone_opencl.ir.plan import Exchange, HostCall, Step, Steps


def drop_clean_exchanges(steps: Steps) -> Steps:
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
