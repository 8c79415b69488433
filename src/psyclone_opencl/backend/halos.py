"""The statements of an invoke that ask for halos, and that recompute in them."""

import hashlib
from collections.abc import Iterator

from psyclone_opencl.backend.listing import launch_listing
from psyclone_opencl.backend.text import logical, quoted
from psyclone_opencl.ir.operands import Field, Grid
from psyclone_opencl.ir.plan import CallGroup, Exchange, KernelCall, Widening


def wanting(exchange: Exchange, halos: str, by_library: bool) -> Iterator[str]:
    """Lists the fields in the variable `halos`, or has the library exchange each at once."""
    for item in exchange.fields:
        depth = f", {exchange.depths[item]}" if item in exchange.depths else ""
        line = f"call ocl_want_halo({halos}, {item.name}{depth})"
        if by_library:
            line = f"call ocl_exchange_by_library({item.name})"
        if others := exchange.if_one_of.get(item):
            listed = ", ".join(f"ocl_identify({other.name})" for other in others)
            line = f"if (ocl_is_one_of(ocl_identify({item.name}), [{listed}])) {line}"
        yield line


def widening(group: CallGroup, invoke: str) -> Iterator[str]:
    """Describes each call of a launch to psyocl_recompute, which sets its box."""
    launch = group.launch
    code = repr((invoke, launch_listing(launch), launch.functions, launch.constants))
    for call in group.calls:
        if call.widening:
            digest = hashlib.sha256(f"{call.number} {code}".encode(errors="replace")).hexdigest()
            yield from _description(call, call.widening, int(digest[:15], 16))
        else:
            written = (
                x for x, use in call.accesses.items() if use.written and isinstance(x, Field)
            )
            yield from (f"call ocl_spoil_halo({x.name})" for x in written)


def _description(call: KernelCall, widened: Widening, number: int) -> Iterator[str]:
    box = f"ocl_boxes(:, {call.number})"
    first = next(x for x in call.arguments.values() if isinstance(x, Field))
    yield f"{box} = [{', '.join(vars(widened.box).values())}]"
    yield f"call ocl_begin_call({number}_c_int64_t, {first.name}, {box})"
    for array, use in call.accesses.items():
        reach = f"[{', '.join(map(str, vars(use.reach).values()))}]"
        if isinstance(array, Grid):
            routine = "ocl_call_reads_grid" if array.type.is_real else "ocl_call_reads_mask"
            values = array.owner.name + array.path
            yield f"call {routine}({values}, {values}_device, {quoted(array.name)}, {reach})"
        elif use.written:
            is_next = logical(array in widened.exchanged_next)
            yield f"call ocl_call_writes({array.name}, is_exchanged_next={is_next})"
        else:
            yield f"call ocl_call_reads({array.name}, {reach})"
    yield f"call ocl_end_call({box})"
