"""Proves that a kernel sets the elements of some local arrays before it reads them.

Loops with constant bounds are followed pass by pass, so that each subscript is a number. A read at
any other subscript needs the whole array to be set.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import changed_by, walk

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_MOST_STATEMENTS = 200_000


class _NotProved(Exception):
    pass


@dataclass(frozen=True)
class _Known:
    """What holds on every path to a statement."""

    elements: frozenset[tuple[str, int]] = frozenset()
    integers: frozenset[tuple[str, int]] = frozenset()

    def forgetting(self, nodes: Iterable[ir.Node]) -> "_Known":
        """Without the integers that these statements may change."""
        names = set(map(changed_by, walk(nodes)))
        return replace(self, integers=frozenset(x for x in self.integers if x[0] not in names))

    def setting(self, name: str, value: int | None) -> "_Known":
        others = frozenset(x for x in self.integers if x[0] != name)
        return replace(self, integers=others if value is None else others | {(name, value)})

    def value(self, node: ir.Expr) -> int | None:
        match node:
            case ir.Const(number) if node.type.is_integer:
                return int(number)
            case ir.Var(name):
                return dict(self.integers).get(name)
            case ir.Paren(operand):
                return self.value(operand)
            case ir.Binary(op, left, right) if op in _ARITHMETIC:
                values = self.value(left), self.value(right)
                return None if None in values else _ARITHMETIC[op](*values)
        return None


def sets_before_reading(body: ir.Body, arrays: Iterable[ir.Local]) -> bool:
    walker = _Walker({array.name: array.length or 0 for array in arrays})
    try:
        walker.body(body if walker.lengths else (), _Known())
    except _NotProved:
        return False
    return True


class _Walker:
    """None stands for what is known where control cannot reach."""

    def __init__(self, lengths: dict[str, int]) -> None:
        self.lengths = lengths
        self._exits: dict[str, _Known | None] = {}
        self._followed = 0

    def body(self, body: ir.Body, known: _Known | None) -> _Known | None:
        for node in body:
            known = known and self._statement(node, known)
        return known

    def _statement(self, node: ir.Stmt, known: _Known) -> _Known | None:
        self._followed += 1
        if self._followed > _MOST_STATEMENTS:
            raise _NotProved
        match node:
            case ir.Assign(ir.Element(array, offset), value) if array in self.lengths:
                self._read(known, offset, value)
                place = known.value(offset)
                new = () if place is None else [(array, place)]
                return replace(known, elements=known.elements.union(new))
            case ir.Assign(ir.Var(name), value):
                self._read(known, value)
                return known.setting(name, known.value(value))
            case ir.If(branches, otherwise):
                self._read(known, *(branch.condition for branch in branches))
                after = self.body(otherwise, known)
                for branch in branches:
                    after = _both(after, self.body(branch.body, known))
                return after
            case ir.Do():
                return self._loop(node, known)
            case ir.Loop(body):
                self.body(body, known.forgetting([node]))
                return None
            case ir.Block(label, body):
                return _both(self.body(body, known), self._exits.pop(label, None))
            case ir.Leave(label):
                self._exits[label] = _both(self._exits.get(label), known)
                return None
        self._read(known, node)
        return known.forgetting([node])

    def _loop(self, loop: ir.Do, known: _Known) -> _Known | None:
        self._read(known, loop.start, loop.stop, loop.step)
        start, stop, step = (known.value(x) for x in (loop.start, loop.stop, loop.step))
        if start is None or stop is None or not step:
            known = known.forgetting([loop])
            self.body(loop.body, known)
            return known
        after: _Known | None = known
        for counter in range(start, stop + (1 if step > 0 else -1), step):
            after = after and self.body(loop.body, after.setting(loop.var.name, counter))
        return after and after.setting(loop.var.name, None)

    def _read(self, known: _Known, *nodes: ir.Node) -> None:
        for node in walk(nodes):
            match node:
                case ir.Element(array) | ir.Address(array) if array in self.lengths:
                    place = known.value(node.offset) if isinstance(node, ir.Element) else None
                    needed = range(self.lengths[array]) if place is None else [place]
                    if any((array, each) not in known.elements for each in needed):
                        raise _NotProved


def _both(one: _Known | None, other: _Known | None) -> _Known | None:
    if one is None or other is None:
        return one or other
    return _Known(one.elements & other.elements, one.integers & other.integers)
