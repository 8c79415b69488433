"""Checks that a PSy layer was made from a given algorithm, which their names alone do not show."""

import weakref
from collections.abc import Sequence

from psyclone.gocean1p0 import GOKern
from psyclone.psyir.nodes import Container

from psyclone_opencl.host.psy_calls import PsyCall
from psyclone_opencl.psyclone_api.kernels import kernel_path
from psyclone_opencl.psyclone_api.schedule import ScheduleNode, schedule_name, schedules_in
from psyclone_opencl.source.syntax import word

#: The PSy modules that did not fit. A translated invoke loses the kernel calls that showed it.
_strangers: "weakref.WeakValueDictionary[int, Container]" = weakref.WeakValueDictionary()


def is_made_from(schedule: ScheduleNode, calls: Sequence[PsyCall]) -> bool:
    """Whether the module of `schedule` runs kernels of the same files on the same fields."""
    module = schedule.ancestor(Container)
    invokes = {call.routine: call for call in calls}
    for each in schedules_in(module):
        call = invokes.get(schedule_name(each))
        if not all(call and _is_in(kern, call) for kern in each.walk(GOKern)):
            _strangers[id(module)] = module
    return id(module) not in _strangers


def _is_in(kern: GOKern, call: PsyCall) -> bool:
    path = kernel_path(kern)
    fields = {word(arg.text) for arg in kern.arguments.args if arg.argument_type == "field"}
    for use in call.invoke.kernels:
        procedure = call.invoke.procedure(use.name)
        is_same = procedure and (path is None or procedure.file.path.resolve() == path.resolve())
        if is_same and fields <= set(map(word, use.arguments)):
            return True
    return False
