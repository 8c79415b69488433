"""Reorders kernel calls and merges them into as few sweeps through memory as pays.

Each call, in program order, joins the best launch that stands no earlier than the last one it
depends on. Exchanges move up to just after their field was written, out of the calls' way.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from psyclone_opencl.analysis.arguments import ArgumentTable
from psyclone_opencl.analysis.costs import bytes_a_point, is_light, live_values
from psyclone_opencl.analysis.dependences import obstacle, reads_before_its_test
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operands import Array, Field
from psyclone_opencl.ir.plan import CallGroup, Exchange, HostCall, KernelCall, Step, Steps, groups
from psyclone_opencl.ir.slots import MOST_ARGUMENT_BYTES, argument_bytes

#: Past this many inputs a GPU runs too few work-items at once to hide their latency.
_MOST_LIVE_VALUES = 128
#: These bound the time of this pass and of the device's compiler.
_MOST_CALLS = 48
_LAUNCHES_SEARCHED = 8
#: The cost of a launch, as bytes a point of a middling grid.
_LAUNCH_COST = 6

_WAITS_FOR = {
    HostCall: "a kernel on the host",
    CallGroup: "a reduction",
    type(None): "a halo exchange",
}

#: Whether a call should stay out of the launches that sweep every point.
_Apart = Callable[[KernelCall], bool]


def fuse(steps: Steps, wp: Type, compact: bool) -> Steps:
    """With `compact`, boundary kernels may be cheaper in a launch of their own: try each way."""
    policies: list[_Apart] = [lambda call: False]
    if compact and any(c.guard for group in groups(steps) for c in group.calls):
        policies.insert(0, lambda call: call.guard is not None and not is_light(call))
        policies.append(lambda call: call.guard is not None)

    def cost(plan: Steps) -> int:
        launches = [group.calls for group in groups(plan)]
        dense = [x for x in launches if not (compact and all(call.guard for call in x))]
        return _LAUNCH_COST * len(launches) + sum(bytes_a_point(calls, wp) for calls in dense)

    return min((_Scheduler(wp, apart).arrange(steps) for apart in policies), key=cost)


def keep_apart(steps: Steps) -> Steps:
    """In place of `fuse`: only says why the calls are not fused."""
    return tuple(replace(x, reason="fuse is off") if isinstance(x, CallGroup) else x for x in steps)


@dataclass(eq=False)
class _Place:
    """A place in the new order. It holds calls, or exchanges, or one barrier."""

    calls: list[KernelCall] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    #: A step that no other may pass: a call on the host, or one whose result the host takes.
    barrier: HostCall | CallGroup | None = None
    reason: str = ""

    def step(self) -> Step:
        if self.calls:
            return CallGroup(tuple(self.calls), optimised=True, reason=self.reason)
        return self.barrier or Exchange(tuple(self.fields))

    def uses(self, array: Array, written_only: bool) -> bool:
        accesses = [call.accesses[array] for call in self.calls if array in call.accesses]
        return bool(self.barrier) or array in self.fields or any(
            access.written or not written_only for access in accesses
        )  # fmt: skip


class _Scheduler:
    def __init__(self, wp: Type, apart: _Apart) -> None:
        self._wp = wp
        self._policy = apart
        self._apart: set[KernelCall] = set()
        self._places: list[_Place] = []

    def arrange(self, steps: Steps) -> Steps:
        for step in steps:
            if isinstance(step, HostCall):
                self._places.append(_Place(barrier=step))
            elif isinstance(step, CallGroup) and step.calls[0].is_barrier:
                what = "is a reduction" if step.has_reductions else "may need the host"
                reason = f"{step.calls[0].name} {what}" * bool(self._places)
                self._places.append(_Place(barrier=replace(step, reason=reason)))
            elif isinstance(step, Exchange):
                for item in step.fields:
                    self._add_exchange(item)
            else:
                for call in step.calls:
                    self._add_call(call)
        return tuple(place.step() for place in self._places)

    def _last(self, matters: Callable[[_Place], bool], earliest: int = 0) -> int:
        """The index of the last place that matters, or the one before `earliest`."""
        backwards = range(len(self._places) - 1, earliest - 1, -1)
        return next((index for index in backwards if matters(self._places[index])), earliest - 1)

    def _add_exchange(self, item: Field) -> None:
        """Calls that it passes read no neighbours of the field, or it would be clean.

        It passes no other exchange: a rank that calls other invokes must see the same order.
        """
        after = self._last(lambda x: not x.fields and x.uses(item, written_only=True)) + 1
        after = max(after, self._last(lambda place: bool(place.fields)))
        place = next((place for place in self._places[after:] if place.fields), None)
        if place is None:
            place = _Place()
            self._places.insert(after, place)
        place.fields.append(item)

    def _add_call(self, call: KernelCall) -> None:
        if self._policy(call):
            self._apart.add(call)
        needs = call.accesses.items()
        earliest = max(len(self._places) - _LAUNCHES_SEARCHED, 0)

        def comes_first(place: _Place) -> bool:
            """Of two calls that would both stop the program, it must be the earlier that does."""
            both_trap = bool(call.traps) and any(other.traps for other in place.calls)
            shares_data = any(place.uses(x, not access.written) for x, access in needs)
            return bool(place.barrier) or both_trap or shares_data

        first = self._last(comes_first, earliest)
        options = [place for place in self._places[max(first, earliest) :] if place.calls]
        reasons = [self._refusal(place.calls, call) for place in options]
        open_places = [place for place, reason in zip(options, reasons, strict=True) if not reason]
        if open_places:
            min(open_places, key=lambda place: self._added_bytes(place.calls, call)).calls.append(
                call
            )
        elif reasons:
            self._places.append(_Place([call], reason=reasons[-1] or ""))
        else:
            waits = any(place.calls or place.barrier for place in self._places)
            what = _WAITS_FOR[type(self._places[-1].barrier) if waits else type(None)]
            self._places.append(_Place([call], reason=f"{call.name} waits for {what}" * waits))

    def _added_bytes(self, calls: list[KernelCall], call: KernelCall) -> int:
        return bytes_a_point([*calls, call], self._wp) - bytes_a_point(calls, self._wp)

    def _refusal(self, calls: list[KernelCall], call: KernelCall) -> str | None:
        both = [*calls, call]
        if call.queue != calls[0].queue:
            return f"{call.name} has queue_number {call.queue}"
        if call.local_size != calls[0].local_size:
            return f"{call.name} has another local_size"
        if reason := obstacle(both):
            return reason
        if eager := next(filter(reads_before_its_test, both), None):
            return f"{eager.name} must skip the points that it does not write"
        if large := [x for x in both if x.kernel.work]:
            return f"{large[0].name} has work arrays"
        if any(x.traps for x in both) and any(x.written_columns for x in both):
            return f"the host could not repeat {call.name} at one point, since columns are written"
        apart = [x for x in both if x in self._apart]
        if apart and any(x.guard is None for x in both):
            return f"{apart[0].name} runs on boundary points only"
        if live_values(both) > _MOST_LIVE_VALUES:
            return f"with {call.name} it would need too many registers"
        table = ArgumentTable(CallGroup(tuple(both), optimised=True))
        if argument_bytes(table.entries) > MOST_ARGUMENT_BYTES or len(both) > _MOST_CALLS:
            return f"with {call.name} the kernel would be too large"
        return None
