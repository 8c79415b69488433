"""Reorders kernel calls and merges them into as few sweeps through memory as pays.

Each call, in program order, joins the best launch that stands no earlier than the last one it
depends on. Exchanges move up to just after their field was written, out of the calls' way.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from psyclone_opencl.analysis.costs import argument_bytes, bytes_a_point, is_light, live_values
from psyclone_opencl.analysis.dependences import obstacle
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.plan import Array, Exchange, Field, HostCall, KernelCall, Launch, Step

#: Past this many inputs a GPU runs too few work-items at once to hide their latency.
_MOST_LIVE_VALUES = 128
#: What every OpenCL device must accept.
_MOST_ARGUMENT_BYTES = 1024
#: These bound the time of this pass and of the device's compiler.
_MOST_CALLS = 48
_LAUNCHES_SEARCHED = 8
#: The cost of a launch, as bytes a point of a middling grid.
_LAUNCH_COST = 6

#: Whether a call should stay out of the launches that sweep every point.
_Apart = Callable[[KernelCall], bool]


def fuse(steps: tuple[Step, ...], wp: Type, compact: bool) -> tuple[Step, ...]:
    """With `compact`, boundary kernels may be cheaper in a launch of their own: try each way."""
    policies: list[_Apart] = [lambda call: False]
    if compact and any(c.guard for step in steps if isinstance(step, Launch) for c in step.calls):
        policies.insert(0, lambda call: call.guard is not None and not is_light(call))
        policies.append(lambda call: call.guard is not None)

    def cost(plan: tuple[Step, ...]) -> int:
        launches = [step.calls for step in plan if isinstance(step, Launch)]
        dense = [x for x in launches if not (compact and all(call.guard for call in x))]
        return _LAUNCH_COST * len(launches) + sum(bytes_a_point(calls, wp) for calls in dense)

    return min((_Scheduler(wp, apart).arrange(steps) for apart in policies), key=cost)


@dataclass(eq=False)
class _Slot:
    """A place in the new order. It holds calls, or exchanges, or one host call."""

    calls: list[KernelCall] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    host: HostCall | None = None
    reason: str = ""

    def step(self) -> Step:
        if self.calls:
            return Launch(tuple(self.calls), optimised=True, reason=self.reason)
        return self.host or Exchange(tuple(self.fields))

    def uses(self, array: Array, written_only: bool) -> bool:
        accesses = [call.accesses[array] for call in self.calls if array in call.accesses]
        return bool(self.host) or array in self.fields or any(
            access.written or not written_only for access in accesses
        )  # fmt: skip


class _Scheduler:
    def __init__(self, wp: Type, apart: _Apart) -> None:
        self._wp = wp
        self._policy = apart
        self._apart: set[KernelCall] = set()
        self._slots: list[_Slot] = []

    def arrange(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        for step in steps:
            if isinstance(step, HostCall):
                self._slots.append(_Slot(host=step))
            elif isinstance(step, Exchange):
                for item in step.fields:
                    self._add_exchange(item)
            else:
                for call in step.calls:
                    self._add_call(call)
        return tuple(slot.step() for slot in self._slots)

    def _last(self, matters: Callable[[_Slot], bool], earliest: int = 0) -> int:
        """The last slot that matters, or the one before `earliest`."""
        places = range(len(self._slots) - 1, earliest - 1, -1)
        return next((place for place in places if matters(self._slots[place])), earliest - 1)

    def _add_exchange(self, item: Field) -> None:
        """Calls that it passes read no neighbours of the field, or it would be clean."""
        after = self._last(lambda slot: slot.uses(item, written_only=True)) + 1
        slot = next((slot for slot in self._slots[after:] if slot.fields), None)
        if slot is None:
            slot = _Slot()
            self._slots.insert(after, slot)
        slot.fields.append(item)

    def _add_call(self, call: KernelCall) -> None:
        if self._policy(call):
            self._apart.add(call)
        needs = call.accesses.items()
        earliest = max(len(self._slots) - _LAUNCHES_SEARCHED, 0)
        first = self._last(
            lambda slot: any(slot.uses(x, not a.written) for x, a in needs), earliest
        )
        options = [slot for slot in self._slots[max(first, earliest) :] if slot.calls]
        reasons = [self._refusal(slot.calls, call) for slot in options]
        open_slots = [slot for slot, reason in zip(options, reasons, strict=True) if not reason]
        if open_slots:
            min(open_slots, key=lambda slot: self._added_bytes(slot.calls, call)).calls.append(call)
        elif reasons:
            self._slots.append(_Slot([call], reason=reasons[-1] or ""))
        else:
            waits = any(slot.calls or slot.host for slot in self._slots)
            what = "a kernel on the host" if waits and self._slots[-1].host else "a halo exchange"
            self._slots.append(_Slot([call], reason=f"{call.name} waits for {what}" * waits))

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
        apart = [x for x in both if x in self._apart]
        if apart and any(x.guard is None for x in both):
            return f"{apart[0].name} runs on boundary points only"
        if live_values(both) > _MOST_LIVE_VALUES:
            return f"with {call.name} it would need too many registers"
        if argument_bytes(both) > _MOST_ARGUMENT_BYTES or len(both) > _MOST_CALLS:
            return f"with {call.name} the kernel would be too large"
        return None
