"""Carries what was done to an algorithm layer over to the translation of its PSy layer.

PSyclone does not link the two trees. Under `psyclone -s`, its generator still holds the algorithm
when it offers the PSy layer, so the match is certain. From Python they are matched by the names of
the PSy module and its routines, which the rewritten algorithm calls.
"""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from psyclone.gocean1p0 import GOInvokeSchedule
from psyclone.psyir.nodes import Container

from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.psyclone_api.algorithm import rewritten_text
from psyclone_opencl.psyclone_api.schedule import ScheduleNode, schedule_name
from psyclone_opencl.psyclone_api.search import PsyirNode, generator_run


@dataclass(frozen=True)
class Handover:
    """What a PSy layer must know about its rewritten algorithm layer."""

    module: str
    routines: frozenset[str]
    #: The algorithm file; None if it is not certain which one the PSy layer belongs to.
    path: Path | None
    #: The options that the algorithm layer was given, which the PSy layer inherits.
    options: Mapping[str, object]
    #: What each routine must transfer itself; None if the host code was given no transfers.
    boundaries: Mapping[str, Boundary] | None


@dataclass
class _Waiting:
    handover: Handover
    #: The PSy module that has taken it.
    owner: "weakref.ref[Container] | None" = None


#: The handovers that were left from Python.
_waiting: list[_Waiting] = []
#: By name, the PSy modules that were translated from Python with no handover, while they live.
_unmatched: "weakref.WeakValueDictionary[str, Container]" = weakref.WeakValueDictionary()


def leave(algorithm: PsyirNode, handover: Handover) -> None:
    """Keep `handover` for the PSy layer of an algorithm layer that has just been rewritten."""
    run = generator_run()
    if run and run.algorithm is algorithm and (text := rewritten_text(algorithm)):
        text.handover = handover
        return

    def is_superseded(old: _Waiting) -> bool:
        is_over = old.owner is not None and old.handover.module == handover.module
        return is_over or old.handover.path == handover.path

    _waiting[:] = [*(old for old in _waiting if not is_superseded(old)), _Waiting(handover)]


def find(schedule: ScheduleNode) -> Handover | None:
    """What was left for the PSy layer that holds `schedule`, if its algorithm was rewritten."""
    if run := generator_run():
        text = rewritten_text(run.algorithm) if run.algorithm else None
        return text.handover if text else None
    module = schedule.ancestor(Container)
    if not (found := _matching(module)):
        return None
    first = found[0]
    if len(found) == 1 and (first.owner is None or first.owner() is module):
        return first.handover
    # Two algorithms have the same names, or this is a second PSy layer. Transfers at every
    # invoke are right whichever algorithm it is compiled with.
    return Handover(first.handover.module, first.handover.routines, None, {"sync": "auto"}, None)


def claim(schedule: ScheduleNode) -> None:
    """Record that the PSy layer of `schedule` has been translated with what `find` gave."""
    if generator_run():
        return
    module = schedule.ancestor(Container)
    found = _matching(module)
    if not found:
        _unmatched[module.name.lower()] = module
    elif len(found) == 1 and found[0].owner is None:
        found[0].owner = weakref.ref(module)


def comes_late(handover: Handover) -> bool:
    """Whether a PSy module that fits `handover` has been translated already, without it."""
    module = None if generator_run() else _unmatched.get(handover.module)
    return module is not None and _fits(handover, module)


def _matching(module: Container) -> list[_Waiting]:
    return [each for each in _waiting if _fits(each.handover, module)]


def _fits(handover: Handover, module: Container) -> bool:
    routines = set(map(schedule_name, module.walk(GOInvokeSchedule)))
    return handover.module == module.name.lower() and handover.routines <= routines
