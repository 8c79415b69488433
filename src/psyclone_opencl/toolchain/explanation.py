"""A generation's plans as plain data, and that data as a Graphviz picture."""

from typing import Any

from psyclone_opencl.analysis.costs import bytes_a_point
from psyclone_opencl.analysis.dependences import forwarded
from psyclone_opencl.analysis.halo_widths import Split, splits
from psyclone_opencl.backend.listing import history_listing
from psyclone_opencl.driver.generation import GeneratedFiles
from psyclone_opencl.errors import Location
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operands import Field
from psyclone_opencl.ir.operation import Operation
from psyclone_opencl.ir.plan import Exchange, HostCall, InvokePlan, Step, groups

VERSION = 1
Data = dict[str, Any]


def explanation(generation: GeneratedFiles) -> Data:
    halos: dict[int, Split] = {}
    for item in generation.translations.values():
        halos |= splits([step for invoke in item.plan.invokes for step in invoke.steps])
    return {
        "version": VERSION,
        "invokes": [
            {"file": str(path), **_invoke(invoke, translation.plan.settings.wp, halos)}
            for path, translation in generation.translations.items()
            for invoke in translation.plan.invokes
        ],
        "operations": [
            {**_place(step.location), **_operation(operation, generation)}
            for step, operation in generation.offloaded.operations
        ],
        "edge_copies": [
            _place(step.location)
            for step, found in generation.offloaded.sites.items()
            if found[-1].outline.strips
        ],
        "left_on_host": [
            {**_place(step.location), "because": reason}
            for step, reason in generation.offloaded.reasons.items()
        ],
        "transfers": [
            {
                **_place(item.location),
                "field": item.field,
                "what": item.what,
                "every_step": item.in_loop,
            }
            for item in generation.transfers
        ],
    }


def _place(location: Location) -> Data:
    return {"file": location.path, "line": location.line, "statement": location.text.strip()}


def _operation(operation: Operation, generation: GeneratedFiles) -> Data:
    wp = next(iter(generation.translations.values())).plan.settings.wp
    (launch,) = _entries(operation.plan.steps[0], wp, {})
    shown = {key: launch[key] for key in ("reads", "writes", "bytes_per_point")}
    return {"name": operation.plan.name, **shown}


def ir_listing(generation: GeneratedFiles) -> str:
    plans = [x for item in generation.translations.values() for x in item.plan.invokes]
    plans += [operation.plan for _, operation in generation.offloaded.operations]
    return "\n".join(line for plan in plans for line in history_listing(plan))


def _invoke(plan: InvokePlan, wp: Type, halos: dict[int, Split]) -> Data:
    dense = [group.calls for group in groups(plan.steps) if not group.launch.space.listed]
    boundary = plan.boundary
    resent = [x.text for x in plan.fields if boundary.everything or x.text in boundary.resend]
    return {
        "name": plan.name,
        "kernel_calls": sum(not isinstance(step, Exchange) for step in plan.general),
        "launches": len(list(groups(plan.steps))),
        "bytes_per_point": sum(bytes_a_point(calls, wp) for calls in dense),
        "bytes_per_point_uniform": sum(bytes_a_point(calls, wp, grids=False) for calls in dense),
        "bytes_per_point_unfused": sum(bytes_a_point([call], wp) for call in plan.calls()),
        "read_back": [x.text for x in plan.fields if x.text in (*boundary.fetch, *resent)],
        "sent_again": resent,
        "steps": [entry for step in plan.steps for entry in _entries(step, wp, halos)],
    }


def _entries(step: Step, wp: Type, halos: dict[int, Split]) -> list[Data]:
    if isinstance(step, Exchange):
        names = [item.text for item in step.fields]
        split = halos.get(id(step), Split(None))
        advice = {"avoided_by_halo_width": split.halo_width, "unavoidable_because": split.cause}
        return [_entry("exchange", [], names, names) | advice]
    if isinstance(step, HostCall):
        reads, writes = ([x.text for x in fields] for fields in (step.reads, step.writes))
        return [_entry("host", [step.name], reads, writes)]
    fields = {x.text: access for x, access in step.accesses.items() if isinstance(x, Field)}
    launch = _entry(
        "launch",
        [call.name for call in step.calls],
        [name for name, access in fields.items() if access.read],
        [name for name, access in fields.items() if access.written],
    ) | {
        "queue": step.calls[0].queue,
        "compact": step.launch.space.listed,
        "specialised": step.launch.specialised,
        "overlaps_exchange": step.during is not None,
        "forwarded": [array.name for array in forwarded(step.calls)],
        "bytes_per_point": bytes_a_point(step.calls, wp),
        "bytes_per_point_uniform": bytes_a_point(step.calls, wp, grids=False),
        "not_fused_because": step.reason,
    }
    return [*(_entries(step.during, wp, halos) if step.during else []), launch]


def _entry(kind: str, kernels: list[str], reads: list[str], writes: list[str]) -> Data:
    return {"kind": kind, "kernels": kernels, "reads": reads, "writes": writes}


def as_dot(data: Data) -> str:
    """A box for each step, and an arrow for the fields that one writes and a later one reads."""
    lines = ["digraph plan {", '  node [shape=box, style=filled, fontname="sans-serif"];']
    for number, invoke in enumerate(data["invokes"]):
        lines += [f"  subgraph cluster_{number} {{", f"    label={_quoted([invoke['name']])};"]
        writers: dict[str, str] = {}
        for place, step in enumerate(invoke["steps"]):
            node = f"step_{number}_{place}"
            lines.append(f"    {node} [label={_quoted(_label(step))}, fillcolor={_colour(step)}];")
            inputs: dict[str, list[str]] = {f"step_{number}_{place - 1}": []} if place else {}
            for name in (name for name in step["reads"] if name in writers):
                inputs.setdefault(writers[name], []).append(name)
            for source, names in inputs.items():
                look = f"label={_quoted([', '.join(names)])}" if names else "style=dotted"
                lines.append(f"    {source} -> {node} [{look}];")
            writers.update(dict.fromkeys(step["writes"], node))
        lines.append("  }")
    return "\n".join([*lines, "}"])


def _label(step: Data) -> list[str]:
    if step["kind"] == "launch":
        cost = "point list" if step["compact"] else f"{step['bytes_per_point']} bytes a point"
        return [*step["kernels"], f"({cost})"]
    return [*(step["kernels"] or [", ".join(step["reads"])]), f"({step['kind']})"]


def _colour(step: Data) -> str:
    if step["kind"] != "launch":
        return "wheat"
    return "palegreen" if step["compact"] else "lightblue"


def _quoted(lines: list[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"') for line in lines)
    return '"' + "\\n".join(escaped) + '"'
