"""The Fortran that decides whether a launch's points must run in order, or on the host."""

from psyclone_opencl.backend.text import logical, place, quoted
from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.ir.probe import Probe
from psyclone_opencl.ir.slots import WorkEntry, slot_numbers


def needs_host(group: CallGroup) -> bool:
    """Whether only the host can take its points in Fortran's order."""
    launch = group.launch
    return bool(launch.totals or launch.traps or launch.entries(WorkEntry))


def independence_test(group: CallGroup, probe: Probe, launch: str, order: str) -> str:
    numbers = slot_numbers(group.launch.arguments)
    readers = ", ".join(str(numbers[reader.array]) for reader in probe.readers)
    inputs = ", ".join(str(numbers[name]) for name in probe.inputs) or "integer ::"
    places = [quoted(f"{place(x.location)}: kernel {x.kernel}") for x in probe.readers]
    texts = f"character(len={max(map(len, places))}) :: {', '.join(places)}"
    on_host = logical(needs_host(group))
    return f"ocl_independent({launch}, {order}, [{readers}], [{texts}], [{inputs}], {on_host})"


def trap_selection(group: CallGroup, number: int) -> list[str]:
    """What precedes the host's call of a group's kernel at a point. `number` counts from 0."""
    call = group.calls[number]
    lines = [] if call.is_redone_whole else ["case (0)", "  cycle"]
    for trap, site in enumerate(group.launch.traps, 1):
        if site.stops and site.call == number:
            text = quoted(f"{place(site.location)}: kernel {call.name}")
            lines += [f"case ({trap})", f"  call ocl_announce_stop({text}, ocl_i, ocl_j)"]
    return ["select case (ocl_trap_at(ocl_i, ocl_j))", *lines, "end select"] if lines else []
