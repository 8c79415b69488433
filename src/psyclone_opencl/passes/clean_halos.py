"""Exchanges a field's halo again only if the field has been written since its last exchange.

Ranks that take different invokes, or different paths through one, must make the same exchanges.
So PSyclone's own all stay, and no other is repeated without a write.
"""

from dataclasses import replace

from psyclone_opencl.ir.operands import Field
from psyclone_opencl.ir.plan import CallGroup, Exchange, HostCall, Step, Steps


def drop_clean_exchanges(steps: Steps, distinct: bool = True) -> Steps:
    """Unless the fields are `distinct`, one may have been written under another name."""
    written_since: dict[Field, tuple[Field, ...]] = {}
    result: list[Step] = []
    for step in steps:
        if isinstance(step, Exchange):
            others = {
                field: written
                for field, written in written_since.items()
                if field in step.fields and field not in (*step.required, *written)
            }
            written_since |= dict.fromkeys(step.fields, ())
            kept = tuple(x for x in step.fields if x not in others or (others[x] and not distinct))
            if kept:
                result.append(replace(step, fields=kept, if_one_of={} if distinct else others))
            continue
        result.append(step)
        for field, written in written_since.items():
            written_since[field] = tuple(dict.fromkeys([*written, *_writes(step)]))
    return tuple(result)


def _writes(step: CallGroup | HostCall) -> list[Field]:
    if isinstance(step, HostCall):
        return list(step.writes)
    return [x for x, access in step.accesses.items() if access.written and isinstance(x, Field)]
