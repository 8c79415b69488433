"""Finds how large the arrays can be whose size is known only at run time.

It follows the integers that the sizes are computed from through a kernel's finished code, and
bounds each by expressions that are the same at every point: constants, scalar arguments, module
variables and the extents of fields. The host can evaluate those before the launch.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import build
from psyclone_opencl.kernels.shared import SharedState
from psyclone_opencl.kernels.unit import referenced


@dataclass(frozen=True)
class Bounds:
    """The least and the greatest value of an integer. None means that there is no bound."""

    low: Expr | None = None
    high: Expr | None = None

    def join(self, other: "Bounds") -> "Bounds":
        return Bounds(_both("min", self.low, other.low), _both("max", self.high, other.high))


#: The bounds of the variables that have been assigned; None where control cannot reach.
_Known = dict[str, Bounds] | None


def extreme(name: str, nodes: Iterable[Expr]) -> Expr:
    """The "min" or "max" of some expressions, each taken once and in a fixed order."""
    best: dict[Expr, int] = {}  # For the part that varies, the constant that is added to it.
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ir.Builtin) and node.name == name:
            pending += node.args
        else:
            rest, plus = _split(node)
            best[rest] = (max if name == "max" else min)(plus, best.get(rest, plus))
    terms = sorted((build.linear((1, rest), plus=plus) for rest, plus in best.items()), key=repr)
    return reduce(lambda a, b: build.builtin(name, a, b), terms)


def _split(node: Expr) -> tuple[Expr, int]:
    match node:
        case ir.Const(value):
            return build.ZERO, int(value)
        case ir.Binary("+" | "-" as op, left, ir.Const(value)):
            return left, int(value) if op == "+" else -int(value)
    return node, 0


def _both(name: str, a: Expr | None, b: Expr | None) -> Expr | None:
    return a if a == b else a and b and extreme(name, (a, b))


def _either(name: str, a: Expr | None, b: Expr | None) -> Expr | None:
    return _both(name, a, b) or a or b


def _joined(a: _Known, b: _Known) -> _Known:
    if a is None or b is None:
        return b if a is None else a
    return a | b | {name: a[name].join(b[name]) for name in a.keys() & b.keys()}


def _scaled(bounds: Bounds, op: str, factor: int) -> Bounds:
    ends = [
        end and build.linear((1, build.binary(op, end, factor))) for end in vars(bounds).values()
    ]
    return Bounds(*(ends if factor >= 0 else ends[::-1]))


def _sum(a: Bounds, b: Bounds) -> Bounds:
    low = a.low and b.low and build.add(a.low, b.low)
    return Bounds(low, a.high and b.high and build.add(a.high, b.high))


def _is_natural(node: Expr | None) -> bool:
    """Whether it is certainly not negative."""
    if isinstance(node, ir.Builtin):
        return (any if node.name == "max" else all)(map(_is_natural, node.args))
    return isinstance(node, ir.Extent) or (isinstance(node, ir.Const) and node.value >= 0)


def _magnitude(bounds: Bounds) -> Expr | None:
    return _both("max", bounds.high, bounds.low and build.linear((-1, bounds.low)))


def _arithmetic(op: str, a: Bounds, b: Bounds) -> Bounds:
    if op in ("+", "-"):
        return _sum(a, b if op == "+" else _scaled(b, "*", -1))
    first, second = (x.low and x.low == x.high and build.known(x.low) for x in (a, b))
    if op in ("*", "/") and second:
        return _scaled(a, op, int(second))
    if op == "*" and first:
        return _scaled(b, op, int(first))
    if op == "/":  # The host must not divide, since the kernel may avoid a divisor of zero.
        most = _magnitude(a)
        return Bounds(most and build.linear((-1, most)), most)
    if op == "%" and second:
        rest = abs(int(second)) - 1
        return Bounds(build.ZERO if _is_natural(a.low) else build.const(-rest), build.const(rest))
    if op == "*" and a.low and a.high and b.low and b.high:
        corners = [build.multiply(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return Bounds(extreme("min", corners), extreme("max", corners))
    return Bounds()


@dataclass
class _BoundsWalker:
    uniform: Collection[str]
    tables: Mapping[str, ir.ConstantArray]
    functions: Mapping[str, ir.Function]
    followed: set[str]
    is_symbolic: bool = True  # Otherwise only constants are bounds.
    known: _Known = field(default_factory=dict)
    exits: dict[str, _Known] = field(default_factory=dict)
    #: The bounds of the values that each assignment has given, by its variable.
    assigned: dict[str, dict[int, Bounds]] = field(default_factory=dict)

    def bounds(self, node: Expr) -> Bounds:
        if not node.type.is_integer:
            return Bounds()
        match node:
            case ir.Const(value) if abs(value) < 2**30:
                return Bounds(*[build.const(value)] * 2)
            case ir.Extent():
                return Bounds(node, node) if self.is_symbolic else Bounds(build.ZERO)
            case ir.Var(name) if name in self.uniform:
                return Bounds(*[build.cast(node, Type.I32)] * 2)
            case ir.Var(name):
                return (self.known or {}).get(name, Bounds())
            case ir.Element(name) if name in self.tables:
                members = self.tables[name].values
                ends = (ir.Const(pick(members), node.type) for pick in (min, max))
                return Bounds.join(*map(self.bounds, ends))
            case ir.Cast(operand) if node.type.bytes >= 4:
                return self.bounds(operand)
            case ir.Unary("-", operand):
                return _scaled(self.bounds(operand), "*", -1)
            case ir.Select(_, if_true, if_false):
                return self.bounds(if_true).join(self.bounds(if_false))
            case ir.Binary(op, left, right):
                return _arithmetic(op, self.bounds(left), self.bounds(right))
            case ir.Builtin("iabs", (operand,)):
                return Bounds(build.ZERO, _magnitude(self.bounds(operand)))
            case ir.Builtin("square", (operand,)):
                return _arithmetic("*", *[self.bounds(operand)] * 2)
            case ir.Call(name, args) if name in self.functions:
                return self._result(self.functions[name], args)
            case ir.Builtin("min" | "max" as name, args):
                a, b = map(self.bounds, args)
                low, high = (_either, _both) if name == "max" else (_both, _either)
                return Bounds(low(name, a.low, b.low), high(name, a.high, b.high))
        return Bounds()

    def _result(self, function: ir.Function, args: Iterable[Expr]) -> Bounds:
        assert function.result
        known = {x.name: self.bounds(arg) for x, arg in zip(function.parameters, args, strict=True)}
        followed = _followed(function.body, [function.result.name])
        inner = _BoundsWalker((), self.tables, self.functions, followed, known=known)
        inner.body(function.body)
        return inner.bounds(function.result)

    def _set(self, name: str, bounds: Bounds) -> None:
        if self.known is not None and name in self.followed:
            self.known = self.known | {name: bounds}

    def body(self, body: Iterable[ir.Stmt]) -> None:
        for node in body:
            if self.known is not None:
                self._statement(node)

    def _statement(self, node: ir.Stmt) -> None:
        match node:
            case ir.Assign(ir.Var(name), value) if name in self.followed:
                # The last visit of a statement in a loop covers all the earlier ones.
                self.assigned.setdefault(name, {})[id(node)] = bounds = self.bounds(value)
                self._set(name, bounds)
            case ir.CallStatement(_, args):
                for address in (arg for arg in args if isinstance(arg, ir.Address)):
                    self._set(address.name, Bounds())
            case ir.If(branches, otherwise):
                before, after = self.known, None
                for arm in (*(branch.body for branch in branches), otherwise):
                    self.known = before
                    self.body(arm)
                    after = _joined(after, self.known)
                self.known = after
            case ir.Block(label, body):
                self.body(body)
                self.known = _joined(self.known, self.exits.pop(label, None))
            case ir.Leave(label):
                self.exits[label], self.known = _joined(self.exits.get(label), self.known), None
            case ir.Do(var, start, stop, step, body):
                span = self.bounds(start).join(self.bounds(stop))
                if isinstance(step, ir.Const):
                    first, last = (start, stop) if step.value > 0 else (stop, start)
                    inside = Bounds(self.bounds(first).low, self.bounds(last).high)
                self._repeat(body, var.name, inside if isinstance(step, ir.Const) else span)
                self._set(var.name, span.join(_sum(span, self.bounds(step))))
            case ir.Loop(body):
                self._repeat(body, "", Bounds())

    def _repeat(self, body: ir.Body, counter: str, span: Bounds) -> None:
        """A bound that still moves after two rounds is given up."""
        rounds = 0
        while (before := self.known) is not None:
            self._set(counter, span)
            self.body(body)
            self.known = after = dict(_joined(before, self.known) or {})
            after.pop(counter, None)
            if all(before.get(name) == bounds for name, bounds in after.items()):
                return
            rounds += 1
            for name in before.keys() & after.keys() if rounds > 2 else ():
                ends = zip(vars(before[name]).values(), vars(after[name]).values(), strict=True)
                after[name] = Bounds(*(old if old == new else None for old, new in ends))


def _followed(body: ir.Body, wanted: Iterable[str]) -> set[str]:
    """The variables from which the wanted ones are computed."""
    sources: dict[str, list[Expr]] = {}
    for node in walk(body):
        if isinstance(node, ir.Assign) and isinstance(node.target, ir.Var):
            if node.target.type.is_integer:
                sources.setdefault(node.target.name, []).append(node.value)
        elif isinstance(node, ir.Do):
            sources.setdefault(node.var.name, []).extend((node.start, node.stop, node.step))
    found: set[str] = set()
    pending = list(wanted)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += referenced(sources.get(name, ()))
    return found


def ceiling(bound: Expr) -> Expr | None:
    """A constant that a bound never exceeds, as 4 for `min(nz, 4)`."""
    return _BoundsWalker((), {}, {}, set(), is_symbolic=False).bounds(bound).high


def largest(
    body: ir.Body,
    variables: Collection[str],
    uniform: Collection[str],
    shared: SharedState,
) -> dict[str, Expr | None]:
    """For each variable, a bound on all that it is assigned; None if that depends on the point.

    `uniform` names the scalars that are the same at every point. No bound is below 0.
    """
    walker = _BoundsWalker(
        uniform, shared.tables.arrays, shared.functions, _followed(body, variables)
    )
    walker.body(body)
    found: dict[str, Expr | None] = {}
    for name in variables:
        highs = [bounds.high for bounds in walker.assigned.get(name, {}).values()]
        found[name] = None if None in highs else extreme("max", [build.ZERO, *filter(None, highs)])
    return found
