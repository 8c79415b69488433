"""Finds which points of its arrays a kernel reads and writes: its footprint.

The kernel's metadata may be wrong, so this goes by the code. It follows the range of values of
each integer relative to i or j, so that after `k = j + 1`, `x(i, k)` is known to be at (0, 1).
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, cast

from psyclone_opencl.errors import Location
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.operands import FAR, Access, Reach
from psyclone_opencl.ir.plan import Near
from psyclone_opencl.ir.walk import walk


@dataclass(frozen=True)
class Footprint:
    kernel: ir.Kernel  # With `Near` for every point at a fixed offset.
    accesses: dict[str, Access]
    #: The first write of each array, and the first at a point that may not be (i, j).
    writes: dict[str, Location]
    stray_writes: dict[str, Location]
    #: For each import that `has_columns`. `neighbour` is its first use outside the point's column.
    columns: dict[str, Access]


@dataclass(frozen=True)
class _Span:
    """An integer between `base` + `low` and `base` + `high`. The base is i, j or nothing.

    It may also be "i-x", for i less the lower bound x of a module's array.
    """

    base: str
    low: int
    high: int


#: What is known about integer variables; None where control cannot reach.
_Known = dict[str, _Span] | None


@dataclass
class _Exits:
    known: _Known = None
    on_mask: bool = False


@dataclass
class _Walker:
    kernel: ir.Kernel
    masks: Collection[str]
    tables: dict[str, _Span]
    #: The imports that are lower bounds.
    bounds: Collection[str]
    accesses: dict[str, Access] = field(default_factory=dict)
    writes: dict[str, Location] = field(default_factory=dict)
    stray_writes: dict[str, Location] = field(default_factory=dict)
    columns: dict[str, Access] = field(default_factory=dict)
    #: Variables whose value depends on the mask.
    from_mask: set[str] = field(default_factory=set)
    #: For each open block, how control has left it so far.
    exits: dict[str, _Exits] = field(default_factory=dict)
    known: _Known = None

    def body(self, body: ir.Body, guarded: bool) -> ir.Body:
        return tuple([self.statement(node, guarded or self.skipped_by_mask()) for node in body])

    def skipped_by_mask(self) -> bool:
        return any(exits.on_mask for exits in self.exits.values())

    def statement(self, node: ir.Stmt, guarded: bool) -> ir.Stmt:
        match node:
            case ir.Assign():
                return self.assign(node, guarded)
            case ir.CallStatement(function, args):
                result = ir.CallStatement(function, tuple(self.read(arg, guarded) for arg in args))
                if any(map(self.on_mask, args)):
                    self.from_mask |= assigned([node])
                self.forget([node])
                return result
            case ir.Check(site, position, extent, lower):
                return ir.Check(site, *(self.read(x, guarded) for x in (position, extent, lower)))
            case ir.If():
                return self.choice(node, guarded)
            case ir.Do() | ir.Loop():
                return self.loop(node, guarded)
            case ir.Block(label, body):
                self.exits[label] = _Exits()
                body = self.body(body, guarded)
                self.known = _join(self.known, self.exits.pop(label).known)
                return ir.Block(label, body)
            case ir.Leave(label):
                exits = self.exits[label]
                exits.known, self.known = _join(exits.known, self.known), None
                exits.on_mask |= guarded
        return node

    def assign(self, node: ir.Assign, guarded: bool) -> ir.Stmt:
        value, target = self.read(node.value, guarded), node.target
        if isinstance(target, ir.Point):
            return ir.Assign(cast(ir.Point, self.point(target, guarded, True)), value)
        assert isinstance(target, ir.Var | ir.Element)
        name = target.name if isinstance(target, ir.Var) else target.array
        if guarded or self.on_mask(node.value):
            self.from_mask.add(name)
        if isinstance(target, ir.Element):
            target = self.in_column(target, written=True)
            return ir.Assign(replace(target, offset=self.read(target.offset, guarded)), value)
        span = self.span(node.value)
        if self.known is not None:
            self.known.pop(name, None)
            if span:
                self.known[name] = span
        return ir.Assign(target, value)

    def choice(self, node: ir.If, guarded: bool) -> ir.Stmt:
        before, after, branches = self.known, None, []
        for branch in node.branches:
            self.known = _copy(before)
            condition = self.read(branch.condition, guarded)
            guarded = guarded or self.on_mask(branch.condition)
            branches.append(ir.Branch(condition, self.body(branch.body, guarded)))
            after = _join(after, self.known)
        self.known = before
        otherwise = self.body(node.otherwise, guarded)
        self.known = _join(after, self.known)
        return ir.If(tuple(branches), otherwise)

    def loop(self, node: ir.Do | ir.Loop, guarded: bool) -> ir.Stmt:
        counter = None
        if isinstance(node, ir.Do):
            counter = _hull(self.span(node.start), self.span(node.stop))
            start, stop, step = (self.read(x, guarded) for x in (node.start, node.stop, node.step))
            node = replace(node, start=start, stop=stop, step=step)
        self.forget([node])
        outside = _copy(self.known)
        if counter and self.known is not None and isinstance(node, ir.Do):
            self.known[node.var.name] = counter
        body = self.body(node.body, guarded)
        self.known = outside
        return replace(node, body=body)

    def forget(self, statements: Iterable[ir.Stmt]) -> None:
        if self.known is not None:
            for name in assigned(statements):
                self.known.pop(name, None)

    def on_mask(self, expression: ir.Expr) -> bool:
        for node in walk(expression):
            name = getattr(node, "array", None) or getattr(node, "name", None)
            if name in self.masks or name in self.from_mask:
                return True
        return False

    def read(self, expression: ir.Expr, guarded: bool) -> ir.Expr:
        """Note the points that an expression reads. MERGE on the mask guards like an IF."""
        if isinstance(expression, ir.Point):
            return self.point(expression, guarded, False)
        if isinstance(expression, ir.Element):
            expression = self.in_column(expression, written=False)
        if isinstance(expression, ir.Address) and expression.name in self.columns:
            self.columns[expression.name] |= _anywhere(self.kernel.location)
        if isinstance(expression, ir.Select):
            condition = self.read(expression.condition, guarded)
            guarded = guarded or self.on_mask(condition)
            if_true, if_false = (
                self.read(x, guarded) for x in (expression.if_true, expression.if_false)
            )
            return ir.Select(condition, if_true, if_false, expression.type)
        parts: dict[str, Any] = {}
        for name, value in vars(expression).items():
            if isinstance(value, ir.Expr):
                parts[name] = self.read(value, guarded)
            elif isinstance(value, tuple):
                parts[name] = tuple([self.read(item, guarded) for item in value])
        return replace(cast(Any, expression), **parts) if parts else expression

    def in_column(self, node: ir.Element, written: bool) -> ir.Element:
        """Note the use of an element, if its array has columns."""
        if node.array in self.columns:
            is_own = list(map(self.span, node.column)) == [_Span("i", 0, 0), _Span("j", 0, 0)]
            self.columns[node.array] |= Access(not written, written)
            if not is_own and self.known is not None:
                self.columns[node.array] |= _anywhere(node.location or self.kernel.location)
        return replace(node, column=())

    def point(self, node: ir.Point, guarded: bool, written: bool) -> ir.Expr:
        reach = Reach(*_offsets(self.span(node.i), "i"), *_offsets(self.span(node.j), "j"))
        fixed = reach.west == reach.east and reach.south == reach.north
        where = node.location or self.kernel.location
        elsewhere = where if reach != Reach() else None
        if written:
            self.writes.setdefault(node.array, where)
            if elsewhere:
                self.stray_writes.setdefault(node.array, where)
            access = Access(written=True)
        else:
            offsets = frozenset([(reach.west, reach.south)] if fixed else [])
            access = Access(True, False, reach, offsets, not fixed, False, elsewhere)
            if not (guarded or self.on_mask(node.i) or self.on_mask(node.j)):
                access = replace(access, unguarded=elsewhere)
        self.accesses[node.array] = self.accesses.get(node.array, Access()) | access
        if node.layer is not None:
            node = replace(node, layer=self.read(node.layer, guarded))
        elif fixed:
            return Near(node.array, (reach.west, reach.south), node.type)
        return replace(node, i=self.read(node.i, guarded), j=self.read(node.j, guarded))

    def span(self, node: ir.Expr) -> _Span | None:
        if not node.type.is_integer:
            return None
        match node:
            case ir.Const(value):
                return _Span("", int(value), int(value))
            case ir.Var(name):
                return (self.known or {}).get(name)
            case ir.Element(array):
                return self.tables.get(array)
            case ir.Paren(operand):
                return self.span(operand)
            case ir.Cast(operand) if node.type.bytes >= 4:
                return self.span(operand)
            case ir.Unary("-", operand):
                return _arithmetic("-", _Span("", 0, 0), self.span(operand))
            case ir.Binary("+" | "-" as op, left, ir.Var(name)) if name in self.bounds:
                return _with_bound(self.span(left), op, name)
            case ir.Binary(op, left, right):
                return _arithmetic(op, self.span(left), self.span(right))
            case ir.Select(_, if_true, if_false):
                return _hull(self.span(if_true), self.span(if_false))
            case ir.Builtin("min" | "max", (left, right)):
                return self.clamped(node.name, left, right) or self.clamped(node.name, right, left)
            case ir.Builtin("sign", (size, _)) if (span := self.span(size)) and not span.base:
                return _Span("", -max(-span.low, span.high), max(-span.low, span.high))
        return None

    def clamped(self, which: str, value: ir.Expr, limit: ir.Expr) -> _Span | None:
        """An index held inside the array, as in max(i - 1, 1), moves no further than to i."""
        span = self.span(value)
        if span and span.base and limit == ir.Const(1, limit.type) and which == "max":
            return _Span(span.base, span.low, max(span.high, 0))
        if (
            span
            and isinstance(limit, ir.Extent)
            and (which, span.base) == ("min", "ij"[limit.dim - 1])
        ):
            return _Span(span.base, min(span.low, 0), span.high)
        return _hull(span, self.span(limit))


def footprint_of(kernel: ir.Kernel, masks: Collection[str]) -> Footprint:
    """`masks` names the masks, and any scalars that are to count as such for `unguarded`."""
    tables = {
        table.name: _Span("", int(min(table.values)), int(max(table.values)))
        for table in kernel.constants
        if table.type.is_integer and table.values
    }
    bounds = {item.name for item in kernel.imports if item.value.startswith("lbound(")}
    walker = _Walker(kernel, masks, tables, bounds)
    walker.columns = {item.name: Access() for item in kernel.imports if item.has_columns}
    walker.known = {kernel.i: _Span("i", 0, 0), kernel.j: _Span("j", 0, 0)}
    body = walker.body(kernel.body, False)
    accesses = walker.accesses
    for dummy in kernel.dummies:
        if dummy.pitch is not None and dummy.name in accesses:
            accesses[dummy.name] |= Access(irregular=True, repitched=True)
    writes = walker.writes, walker.stray_writes
    return Footprint(replace(kernel, body=body), accesses, *writes, walker.columns)


def assigned(statements: Iterable[ir.Stmt]) -> set[str]:
    """The local variables and arrays that the statements may change."""
    return {name for node in walk(statements) if (name := changed_by(node))}


def changed_by(node: ir.Node) -> str | None:
    """The local variable or array that this node itself may change."""
    match node:
        case ir.Assign(ir.Var(name) | ir.Element(name)) | ir.Do(ir.Var(name)) | ir.Address(name):
            return name
    return None


def _anywhere(where: Location) -> Access:
    return Access(read=True, reach=Reach(-FAR, FAR, -FAR, FAR), irregular=True, neighbour=where)


def _with_bound(span: _Span | None, op: str, bound: str) -> _Span | None:
    if span and op == "-" and span.base in ("i", "j"):
        return replace(span, base=f"{span.base}-{bound}")
    if span and op == "+" and span.base[1:] == f"-{bound}":
        return replace(span, base=span.base[0])
    return None


def _offsets(span: _Span | None, axis: str) -> tuple[int, int]:
    if span is None or span.base != axis or max(-span.low, span.high) >= FAR:
        return -FAR, FAR
    return span.low, span.high


def _arithmetic(op: str, left: _Span | None, right: _Span | None) -> _Span | None:
    if left is None or right is None:
        return None
    if op == "+" and not (left.base and right.base):
        return _Span(left.base or right.base, left.low + right.low, left.high + right.high)
    if op == "-" and right.base in ("", left.base):
        return _Span("" if right.base else left.base, left.low - right.high, left.high - right.low)
    if op == "*" and not left.base and not right.base:
        corners = [a * b for a in (left.low, left.high) for b in (right.low, right.high)]
        return _Span("", min(corners), max(corners)) if max(map(abs, corners)) < FAR else None
    return None


def _hull(one: _Span | None, other: _Span | None) -> _Span | None:
    if one is None or other is None or one.base != other.base:
        return None
    return _Span(one.base, min(one.low, other.low), max(one.high, other.high))


def _copy(known: _Known) -> _Known:
    return None if known is None else dict(known)


def _join(one: _Known, other: _Known) -> _Known:
    if one is None or other is None:
        return _copy(other if one is None else one)
    return {name: span for name in one if (span := _hull(one[name], other.get(name)))}
