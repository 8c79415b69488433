"""The Fortran that decides whether a launch's points must run in order, or on the host.

It also reports the errors that a launch has found.
"""

from psyclone_opencl.backend.text import block, logical, place, quoted
from psyclone_opencl.ir.launch import Launch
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


def trap_selection(group: CallGroup, number: int, fault_test: str) -> list[str]:
    """What precedes the host's call of a group's kernel at a point. `number` counts from 0.

    `fault_test`, if any, stops at a bad subscript, and has `{}` where a limit may be given.
    """
    call = group.calls[number]
    lines = [] if call.is_redone_whole else ["case (0)", "  cycle"]
    for trap, site in enumerate(group.launch.traps, 1):
        if site.stops and site.call == number:
            text = quoted(f"{place(site.location)}: kernel {call.name}")
            earlier = fault_test.format(f", before=[{number + 1}, ocl_i, ocl_j]")
            lines += [f"case ({trap})", *[f"  {earlier}"] * bool(earlier)]
            lines.append(f"  call ocl_announce_stop({text}, ocl_i, ocl_j)")
    return ["select case (ocl_trap_at(ocl_i, ocl_j))", *lines, "end select"] if lines else []


def fault_report(name: str, launch: Launch) -> list[str]:
    """A routine that stops the program, and says which of the launch's subscripts is at fault."""
    cases = []
    for site in launch.checks:
        where = f"{quoted(place(site.location))}, {quoted(site.spelling)}, {site.dimension}"
        cases += [f"case ({site.number})", f"  call ocl_bad_subscript({where})"]
    lines = ["select case (ocl_fault_site())", *cases, "end select"]
    return block(f"subroutine {name}()", lines, f"end subroutine {name}")
