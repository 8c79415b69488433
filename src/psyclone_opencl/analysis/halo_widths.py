"""For `explain`: the halo_width at which an exchange need send no strips, or why there is none.

This follows the rules of psyocl_recompute, for invokes that run once a step in their written order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from psyclone_opencl.analysis.recomputation import why_not_recomputed
from psyclone_opencl.ir.operands import Array, Field
from psyclone_opencl.ir.plan import CallGroup, Exchange, HostCall, KernelCall, Step

_WIDEST = 8
#: How many points of a halo are valid to the west, east, south and north; or why none is.
_Valid = tuple[int, ...] | str


@dataclass(frozen=True)
class Split:
    """An exchange of fields that the step has written. It has a `halo_width` or else a `cause`."""

    halo_width: int | None
    cause: str = ""


def splits(steps: Sequence[Step]) -> dict[int, Split]:
    """By the `id` of each such exchange."""
    found: dict[int, Split] = {}
    for width in range(_WIDEST, 0, -1):
        for exchange, cause in _TimeStep(steps, width).run():
            if not cause or width == _WIDEST:
                found[id(exchange)] = Split(None, cause) if cause else Split(width)
    return found


@dataclass
class _TimeStep:
    steps: Sequence[Step]
    width: int
    #: By their text, the fields that have been written or exchanged so far.
    _valid: dict[str, _Valid] = field(default_factory=dict)
    #: The fields written since their last exchange.
    _written: set[str] = field(default_factory=set)

    def run(self) -> list[tuple[Exchange, str]]:
        """Each exchange that follows a write, and why it must send strips, if it must."""
        for name in (name for step in self.steps for name in _writes(step)):
            self._valid[name] = f"the step before has changed {name}, and no exchange has followed"
        found = []
        for step in self.steps:
            exchange = step.during if isinstance(step, CallGroup) else step
            if isinstance(exchange, Exchange):
                follows_write = any(item.text in self._written for item in exchange.fields)
                cause = self._exchange(exchange)
                if follows_write:
                    found.append((exchange, cause))
            if isinstance(step, HostCall):
                self._valid |= dict.fromkeys(_writes(step), f"{step.name} runs on the host")
            elif isinstance(step, CallGroup):
                for call in step.calls:
                    names = _writes(CallGroup((call,)))
                    self._valid |= dict.fromkeys(names, self._results(call, step))
            self._written.update(_writes(step))
        return found

    def _exchange(self, exchange: Exchange) -> str:
        causes = []
        for item in exchange.fields:
            valid, needed = self._of(item), exchange.depths.get(item, self.width)
            if isinstance(valid, str):
                causes.append(valid)
            elif min(valid) < needed:
                causes.append(f"{item.text} cannot be recomputed far enough into the halo")
        self._written -= {item.text for item in exchange.fields}
        if causes:
            self._valid |= {item.text: (self.width,) * 4 for item in exchange.fields}
        return causes[0] if causes else ""

    def _of(self, array: Array) -> _Valid:
        if isinstance(array, Field):
            return self._valid.get(array.text, (self.width,) * 4)
        return (1 if array.name == "tmask" else self.width,) * 4

    def _results(self, call: KernelCall, group: CallGroup) -> _Valid:
        if not call.widening:
            return why_not_recomputed(call, group) or "fuse is off"
        exchanges = (x.during if isinstance(x, CallGroup) else x for x in self.steps)
        exchanged = {x.text for e in exchanges if isinstance(e, Exchange) for x in e.fields}
        depth: tuple[int, ...] = (self.width,) * 4
        for array, use in call.accesses.items():
            valid = self._of(array)
            if isinstance(array, Field) and use.written:
                if array.text not in exchanged:
                    return f"{call.name} writes {array.text}, whose halo nothing exchanges"
                if not use.read and array.text not in self._written:
                    continue
            if isinstance(valid, str):
                return valid
            reach = map(abs, vars(use.reach).values())
            depth = tuple(min(d, v - r) for d, v, r in zip(depth, valid, reach, strict=True))
            if min(depth) < 1 and array.name == "tmask":
                return f"{call.name} reads neighbours of tmask, whose halo is one point wide"
        return depth


def _writes(step: Step) -> list[str]:
    if isinstance(step, CallGroup):
        return [x.text for x, use in step.accesses.items() if use.written and isinstance(x, Field)]
    return [x.text for x in step.writes] if isinstance(step, HostCall) else []
