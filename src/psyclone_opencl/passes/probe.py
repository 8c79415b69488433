"""Gives a probe to each launch that may read neighbours of a field which it writes.

Its points may run at once only if none reads what another writes. That depends on the mask and
perhaps on scalars, so the probe finds out when the program runs. It has two forms: one that
assumes the worst of every scalar, and, should that one find a conflict, one that reads them.
"""

from dataclasses import replace

from psyclone_opencl.analysis.arguments import ArgumentTable
from psyclone_opencl.analysis.patterns import pattern_of
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Launch, Stage
from psyclone_opencl.ir.operands import Field
from psyclone_opencl.ir.plan import CallGroup, KernelCall, Steps
from psyclone_opencl.ir.probe import BY_VALUE, Probe, Reader
from psyclone_opencl.ir.slots import ScalarEntry, TableEntry
from psyclone_opencl.ir.walk import walk


def add_probes(steps: Steps) -> Steps:
    return tuple(replace(x, lowered=probed(x)) if isinstance(x, CallGroup) else x for x in steps)


def probed(group: CallGroup) -> Launch:
    launch, table = group.launch, ArgumentTable(group)
    suspects = [_suspects(call, group.optimised) for call in group.calls]
    if not any(suspects):
        return launch
    values = {x.name for x in launch.arguments if isinstance(x, ScalarEntry | TableEntry)}
    readers: dict[str, Reader] = {}
    for_any, by_value = [], []
    for call, dummies, stage in zip(group.calls, suspects, launch.body, strict=True):
        assert isinstance(stage, Stage)
        watched = {}
        for dummy in dummies:
            name, field = table.of(call, dummy).name, call.arguments[dummy]
            assert isinstance(field, Field)
            watched[name] = call.accesses[field].reach
            where = call.footprint[dummy].neighbour or call.kernel.location
            readers.setdefault(name, Reader(name, call.name, where))
        for_any.append(pattern_of(stage, launch, watched, (), f"_any{call.number}"))
        known = values if watched else ()
        by_value.append(pattern_of(stage, launch, watched, known, f"_value{call.number}"))
    inputs = tuple(sorted(values & set(map(_name_in, walk(by_value)))))
    either = ir.If((ir.Branch(BY_VALUE, tuple(by_value)),), tuple(for_any))
    body = (either,) if inputs else tuple(for_any)
    return replace(launch, probe=Probe(body, tuple(readers.values()), inputs))


def _suspects(call: KernelCall, distinct: bool) -> list[str]:
    """The dummies that read neighbours of what may be a written field, if conditions may save it.

    Unless the fields are known to be `distinct`, any two dummies may be given the same one.
    """
    writers = [dummy for dummy, access in call.footprint.items() if access.written]
    return [
        dummy
        for dummy, access in call.footprint.items()
        if isinstance(call.arguments[dummy], Field) and not access.pointwise
        if any(
            call.guarded & {dummy, writer} and (access.neighbour or writer != dummy)
            for writer in writers
            if not distinct or call.arguments[writer] == call.arguments[dummy]
        )
    ]


def _name_in(node: ir.Node) -> str:
    match node:
        case ir.Var(name) | ir.Element(name) | ir.Address(name):
            return name
    return ""
