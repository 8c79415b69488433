"""Finds the reads and writes of arrays that a kernel makes at every point, whatever its inputs.

A footprint says what a kernel may do. This says what it must do, so a fault found here is real.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from psyclone_opencl.analysis.footprints import assigned
from psyclone_opencl.errors import Location
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.operands import HERE, CertainRead
from psyclone_opencl.ir.walk import children, walk

#: Loops are followed at their first and last iterations, so each level doubles the work.
_DEEPEST_LOOP = 4
#: Where a `Trap` leaves for.
_HOST = ""

#: An integer that is exactly i, j or nothing, plus a constant.
_Exact = tuple[str, int]


@dataclass
class Unconditional:
    #: The reads at a known offset.
    reads: list[CertainRead] = field(default_factory=list)
    #: By dummy: the first read of what may be another point.
    neighbours: dict[str, Location] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


def unconditional_accesses(kernel: ir.Kernel) -> Unconditional:
    """`kernel` is as it was translated, with a `Point` for every access."""
    walker = _UnconditionalWalker(kernel)
    walker.body(kernel.body, 0)
    return walker.found


class _UnconditionalWalker:
    def __init__(self, kernel: ir.Kernel) -> None:
        self.found = Unconditional()
        self._location = kernel.location
        self._values: dict[str, _Exact] = {kernel.i: ("i", 0), kernel.j: ("j", 0)}
        #: The open blocks that control may have left.
        self._left: set[str] = set()

    def body(self, body: ir.Body, depth: int) -> None:
        for node in body:
            if self._left:
                self._pass_over(node)
            else:
                self._statement(node, depth)

    def _statement(self, node: ir.Stmt, depth: int) -> None:
        match node:
            case ir.Assign(target, value):
                self._read(value, *children(target))
                exact = self._exact(value)
                self._pass_over(node)
                if isinstance(target, ir.Point):
                    self.found.written.add(target.array)
                elif isinstance(target, ir.Var) and exact:
                    self._values[target.name] = exact
                return
            case ir.Block(label, body):
                self.body(body, depth)
                if label in self._left:
                    self._left.remove(label)
                    self._pass_over(node)
                return
            case ir.CallStatement(_, args):
                self._read(*args)
            case ir.If(branches) if branches:
                self._read(branches[0].condition)
            case ir.Do() if depth < _DEEPEST_LOOP:
                for counter in self._ends(node):
                    self._forget(node)
                    self._values[node.var.name] = counter
                    self.body(node.body, depth + 1)
        self._pass_over(node)

    def _ends(self, loop: ir.Do) -> list[_Exact]:
        """The first and last values of a loop's variable, if it is known to have any."""
        start, stop, step = map(self._exact, (loop.start, loop.stop, loop.step))
        if not (start and stop and step) or start[0] != stop[0] or step[0] or not step[1]:
            return []
        further = (stop[1] - start[1]) // step[1]
        return [start, (start[0], start[1] + further * step[1])] if further >= 0 else []

    def _pass_over(self, statement: ir.Stmt) -> None:
        nodes = list(walk(statement))
        left = {node.label for node in nodes if isinstance(node, ir.Leave)}
        self._left |= left - {node.label for node in nodes if isinstance(node, ir.Block)}
        self._left |= {_HOST for node in nodes if isinstance(node, ir.Trap)}
        self._forget(statement)

    def _forget(self, statement: ir.Stmt) -> None:
        for name in assigned([statement]):
            self._values.pop(name, None)

    def _read(self, *expressions: ir.Node) -> None:
        for point in _evaluated(list(expressions)):
            where, i, j = point.location or self._location, *map(self._exact, (point.i, point.j))
            offset = (i[1], j[1]) if i and j and (i[0], j[0]) == ("i", "j") else None
            if offset:
                self.found.reads.append(CertainRead(point.array, offset, where))
            if offset != HERE:
                self.found.neighbours.setdefault(point.array, where)

    def _exact(self, node: ir.Expr) -> _Exact | None:
        if node.type not in (ir.Type.I32, ir.Type.I64):
            return None
        match node:
            case ir.Const(value):
                return "", int(value)
            case ir.Var(name):
                return self._values.get(name)
            case ir.Paren(operand) | ir.Cast(operand):
                return self._exact(operand)
            case ir.Binary(op, left, right):
                return _combined(op, self._exact(left), self._exact(right))
        return None


def _evaluated(pending: list[ir.Node]) -> Iterator[ir.Point]:
    """The points in expressions, without those that another operand can make needless."""
    while pending:
        node = pending.pop(0)
        match node:
            case ir.Select(first) | ir.Binary("&&" | "||", first):
                pending.append(first)
            case _:
                pending += children(node)
        if isinstance(node, ir.Point):
            yield node


def _combined(op: str, left: _Exact | None, right: _Exact | None) -> _Exact | None:
    if left is None or right is None:
        return None
    if op == "+" and not (left[0] and right[0]):
        return left[0] or right[0], left[1] + right[1]
    if op == "-" and right[0] in ("", left[0]):
        return "" if right[0] else left[0], left[1] - right[1]
    if op == "*" and not left[0] and not right[0]:
        return "", left[1] * right[1]
    return None
