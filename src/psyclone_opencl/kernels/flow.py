"""EXIT, CYCLE, RETURN and GO TO, each as a jump to the end of a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.unit import Unit


@dataclass
class Target:
    """The end of a region. The region becomes a block only if something jumps there."""

    hint: str
    label: str | None = None

    def jump(self, unit: Unit) -> None:
        self.label = self.label or unit.name(self.hint)
        unit.code.append(ir.Leave(self.label))

    def close(self, unit: Unit, start: int) -> None:
        """End the region that began at this place in the current list of statements."""
        if self.label:
            unit.code[start:] = [ir.Block(self.label, tuple(unit.code[start:]))]

    @contextmanager
    def region(self, unit: Unit) -> Iterator[None]:
        start = len(unit.code)
        yield
        self.close(unit, start)


@dataclass
class Construct:
    name: str | None
    exit: Target
    cycle: Target | None  # Only loops have one.


@dataclass
class Flow:
    """Where the statements of one activation of a procedure can jump to."""

    unit: Unit
    end: Target = field(default_factory=lambda: Target("return"))
    constructs: list[Construct] = field(default_factory=list)
    ahead: dict[int, Target] = field(default_factory=dict)  # Labels that a GOTO waits for.
    behind: dict[int, Target] = field(default_factory=dict)  # Labels that open loops start at.
    stops: dict[int, Any] = field(default_factory=dict)  # Labels that lead to a STOP, with it.
    skipped: bool = False  # Whether any statement was left out because it cannot run.

    @contextmanager
    def construct(self, name: str | None, is_loop: bool) -> Iterator[Construct]:
        entry = Construct(name, Target("exit"), Target("cycle") if is_loop else None)
        self.constructs.append(entry)
        try:
            with entry.exit.region(self.unit):
                yield entry
        finally:
            self.constructs.pop()

    def leave(self, name: str | None, cycle: bool) -> None:
        for entry in reversed(self.constructs):
            target = entry.cycle if cycle else entry.exit
            if target and (entry.name == name if name else entry.cycle):
                target.jump(self.unit)
                return
        raise Invalid("EXIT or CYCLE is outside the construct that it refers to")

    def go_to(self, label: int) -> None:
        target = self.behind.get(label) or self.ahead.setdefault(label, Target(f"label_{label}"))
        target.jump(self.unit)


def label_of(node: Any) -> int | None:
    """The label of a statement, or of a construct's first statement."""
    while getattr(node, "content", None):
        node = node.content[0]
    return getattr(getattr(node, "item", None), "label", None)
