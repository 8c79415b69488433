"""Collects the statements, variables and imports of one kernel or function."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NoReturn

from psyclone_opencl.errors import Location
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.ir.walk import children, walk
from psyclone_opencl.kernels import build, problems
from psyclone_opencl.kernels.problems import (
    CallSite,
    NeedsHost,
    NeedsInlining,
    NotConstant,
    OverLimit,
    Problem,
    Unsupported,
)

Index = tuple[Expr, ...]  # A position in an array, from 0 in each dimension.

UNROLLED = 16  # Array operations on up to this many elements become straight code.
_SPILL_DEPTH = 40  # Deeper expressions are cut up, so that passes may recurse over them.
_SMALL = 12  # Nodes of an expression that is cheaper to repeat than to name.


@dataclass(frozen=True)
class PendingTrap(ir.Stmt):
    """An `ir.Trap`, with the reason to give if the kernel turns out not to allow it."""

    problem: Problem
    stops: bool


class Unit:
    """A kernel or function under construction."""

    def __init__(self, location: Location, is_function: bool = False) -> None:
        self.location = location  # Of the statement being translated.
        self.calls: tuple[CallSite, ...] = ()  # Those that lead to it, outermost first.
        self.enclosing_loops: list[object] = []  # A token for each loop that it is in.
        self.is_own_launch = False  # Whether it may have traps and work arrays, which need one.
        self.is_function = is_function
        self.code: list[ir.Stmt] = []
        self.locals: dict[str, ir.Local] = {}
        self.imports: dict[ir.Import, ir.Import] = {}  # Unnamed to named.
        self.problems: dict[Problem, None] = {}
        #: The variables that are assigned sizes, each with what to report if it has no bound.
        self.reserved: dict[str, Problem] = {}
        self.sized: dict[str, tuple[Expr, ...]] = {}  # Arrays whose length is a product with these.
        self.stable: set[str] = set()  # Variables that keep their value while they are in use.
        self.draws: ir.Var | None = None  # Counts the random numbers drawn for this point.
        self.point: Index = ()  # A kernel's i and j.
        self.inlined = 0  # Statements that inlining has added.
        self.call_depth = 0  # Of the deepest chain of calls below it.
        self._outer: list[list[ir.Stmt]] = []  # The unfinished lists that `code` is inside.
        self._constant = False
        self._names = {item.name for item in ir.RANDOM_INPUTS}
        self._repeats: dict[str, int] = {}

    def name(self, hint: str) -> str:
        """A name that is new here. The final underscore keeps it from all that C reserves."""
        stem = re.sub(r"\W", "_", hint, flags=re.ASCII)
        name = f"{stem}_"
        while name in self._names:
            self._repeats[stem] = self._repeats.get(stem, 1) + 1
            name = f"{stem}_{self._repeats[stem]}_"
        self._names.add(name)
        return name

    def scalar(self, hint: str, type: Type) -> ir.Var:
        name = self.name(hint)
        self.locals[name] = ir.Local(name, type)
        return ir.Var(name, type)

    def array(self, hint: str, type: Type, *factors: Expr | int) -> str:
        """An array whose length is a product of constants and of what `reserve` gave."""
        nodes = tuple(build.const(x) if isinstance(x, int) else x for x in factors)
        constants = [node for node in nodes if isinstance(node, ir.Const)]
        length, name = self.checked_length(hint, type, constants), self.name(hint)
        if self.is_function and length * type.bytes > problems.PASSED_BYTES:
            raise NeedsInlining
        if len(constants) < len(nodes):
            self.sized[name] = nodes
        self.locals[name] = ir.Local(name, type, length)
        return name

    def checked_length(self, hint: str, type: Type, constants: Iterable[Expr]) -> int:
        length = math.prod(build.known(factor) or 0 for factor in constants)
        if length * type.bytes > problems.WORK_BYTES:
            raise OverLimit(
                f"the local array '{hint}' takes {length * type.bytes} bytes for each point; "
                f"the limit is {problems.WORK_BYTES}",
                "make it smaller",
            )
        return max(length, 1)

    def reserve(self, hint: str, extent: Expr, variable: ir.Var | None = None) -> Expr:
        """Ask for room along one dimension of an array. The result is a factor for `array`."""
        if variable is None and isinstance(extent, ir.Const):
            return extent
        if self.is_function:
            raise NeedsInlining
        variable = variable or self.scalar(f"{hint}_room", Type.I32)
        self.assign(variable, extent)
        what = "a temporary array" if hint == "t" else f"'{hint}'"
        error = Unsupported(
            f"the size of {what} is not known to be the same at every point",
            "size it by constants, scalar arguments or module variables, or bound it with MIN",
        )
        self.reserved.setdefault(variable.name, self._problem(error))
        return variable

    def imported(self, item: ir.Import) -> str:
        """The name, here, of module data. That in `item` is only a hint."""
        if item not in self.imports:
            self.imports[item] = replace(item, name=self.name(item.name))
            self.stable.add(self.imports[item].name)
        return self.imports[item].name

    def _problem(self, error: Unsupported) -> Problem:
        return Problem(error.location or self.location, error.cause, error.remedy, self.calls)

    def report(self, error: Unsupported) -> None:
        self.add(self._problem(error))

    def add(self, problem: Problem) -> None:
        self.problems.setdefault(problem)

    @contextmanager
    def statement(self, location: Location) -> Iterator[None]:
        """Report what stops one statement from being translated, and carry on after it."""
        self.location = location
        try:
            yield
        except OverLimit as error:
            error.location = error.location or self.location
            raise
        except NeedsHost as error:
            if self.is_function:
                raise NeedsInlining from None
            self.code.append(PendingTrap(self._problem(error), error.stops))
        except Unsupported as error:
            self.report(error)

    def scratch(self) -> "Unit":
        """A unit whose code is thrown away."""
        return Unit(self.location)

    def needs_caller(self, cause: str, remedy: str) -> NoReturn:
        """Give up on something that may yet translate where the procedure is inlined."""
        if self.is_function:
            raise NeedsInlining
        raise NotConstant(cause, remedy)

    def assign(self, target: Expr, value: Expr) -> None:
        if isinstance(target, ir.Select):  # A pointer with several targets.
            value = self.share(build.cast(value, target.type))
            with self.capture() as first:
                self.assign(target.if_true, value)
            with self.capture() as second:
                self.assign(target.if_false, value)
            self.code.append(ir.If((ir.Branch(target.condition, tuple(first)),), tuple(second)))
            return
        assert isinstance(target, ir.Var | ir.Element | ir.Point)
        value = self.shallow(build.cast(value, target.type))
        self.code.append(ir.Assign(self.shallow(target), value))  # type: ignore[arg-type]

    def copy(self, value: Expr, hint: str = "t") -> ir.Var:
        variable = self.scalar(hint, value.type)
        self.assign(variable, value)
        return variable

    def freeze(self, value: Expr, hint: str = "t") -> Expr:
        """A cheap expression for the value as it is now, whatever is assigned later."""
        nodes = list(itertools.islice(walk(value), _SMALL + 1))
        if len(nodes) <= (1 if value.type.is_real else _SMALL) and all(map(self._fixed, nodes)):
            return value
        variable = self.copy(value, hint)
        self.stable.add(variable.name)
        return variable

    def _fixed(self, node: ir.Node) -> bool:
        if isinstance(node, ir.Var):
            return node.name in self.stable
        return not isinstance(node, ir.Element | ir.Point | ir.Call)

    def share(self, value: Expr) -> Expr:
        """An expression that may be repeated within one statement."""
        return value if isinstance(value, ir.Var) else self.freeze(value)

    def shallow(self, value: Expr) -> Expr:
        """The same value, with the inner parts of long chains computed first."""
        return self._spill(value)[0]

    def _spill(self, node: Expr) -> tuple[Expr, int]:
        parts = [child for child in children(node) if isinstance(child, Expr)]
        spilled = [self._spill(part) for part in parts]
        for number, (part, depth) in enumerate(spilled):
            if depth >= _SPILL_DEPTH:
                spilled[number] = self.scalar("part", part.type), 1
                self.code.append(ir.Assign(spilled[number][0], part))  # type: ignore[arg-type]
        if any(new is not old for (new, _), old in zip(spilled, parts, strict=True)):
            node = _with_children(node, (part for part, _ in spilled))
        return node, 1 + max((depth for _, depth in spilled), default=0)

    @contextmanager
    def capture(self) -> Iterator[list[ir.Stmt]]:
        """Collect statements in a list of their own."""
        self._outer.append(self.code)
        self.code = []
        try:
            yield self.code
        finally:
            self.code = self._outer.pop()

    def has_run(self, statement: ir.Stmt) -> bool:
        """Whether every way to the current statement passes through an earlier one."""
        return any(item is statement for code in (self.code, *self._outer) for item in code)

    @contextmanager
    def constant(self) -> Iterator[None]:
        """Evaluate for the value or the type only: unroll everything and keep no statement."""
        outer, self._constant = self._constant, True
        try:
            with self.capture():
                yield
        finally:
            self._constant = outer

    @contextmanager
    def copying(self, wanted: bool) -> Iterator[None]:
        """Have `freeze` copy even the variables that keep their value for now, as counters do."""
        outer, self.stable = self.stable, set() if wanted else self.stable
        try:
            yield
        finally:
            self.stable = outer

    @contextmanager
    def repeated(self) -> Iterator[list[ir.Stmt]]:
        """Collect the body of a loop."""
        self.enclosing_loops.append(object())
        try:
            with self.capture() as body:
                yield body
        finally:
            self.enclosing_loops.pop()

    @contextmanager
    def guarded(self, condition: Expr) -> Iterator[None]:
        condition = self.shallow(condition)
        with self.capture() as body:
            yield
        if condition == build.TRUE:
            self.code.extend(body)
        elif body and condition != build.FALSE:
            self.code.append(ir.If((ir.Branch(condition, tuple(body)),)))

    @contextmanager
    def counted(self, var: ir.Var, start: Expr, stop: Expr, step: Expr) -> Iterator[None]:
        start = self.shallow(build.cast(start, var.type))
        stop = self.freeze(build.cast(stop, var.type), "last")
        step = self.freeze(build.cast(step, var.type), "step")
        self.stable.add(var.name)
        try:
            with self.repeated() as body:
                yield
        finally:
            self.stable.discard(var.name)
        self.code.append(ir.Do(var, start, stop, step, tuple(body)))

    def unrolls(self, extents: Sequence[Expr]) -> bool:
        sizes = [int(extent.value) for extent in extents if isinstance(extent, ir.Const)]
        most = problems.CONSTANT_ELEMENTS if self._constant else UNROLLED
        return len(sizes) == len(extents) and math.prod(sizes) <= most

    def each(self, extents: Sequence[Expr], visit: Callable[[Index], object]) -> None:
        """Emit what `visit` emits for every position, in array element order."""
        if self.unrolls(extents):
            for index in positions([build.known(extent) or 0 for extent in extents]):
                visit(index)
        else:
            self.loops(extents, visit)

    def loops(
        self, extents: Sequence[Expr], visit: Callable[[Index], object], outer: Index = ()
    ) -> None:
        if not extents:
            visit(outer)
            return
        counter = self.scalar("k", Type.I32)
        with self.counted(counter, build.ZERO, build.subtract(extents[-1], build.ONE), build.ONE):
            self.loops(extents[:-1], visit, (counter, *outer))

    def finish(self, body: Sequence[ir.Node]) -> tuple[tuple[ir.Local, ...], list[ir.Import]]:
        """The locals and imports that the finished code needs."""
        if _nesting(body) > problems.NESTING_DEPTH:
            raise OverLimit(
                f"its constructs are nested more than {problems.NESTING_DEPTH} deep",
                "use ELSE IF, SELECT CASE or RETURN to flatten them",
            )
        names = referenced(body)
        variables = tuple(item for item in self.locals.values() if item.name in names)
        return variables, [key for key, item in self.imports.items() if item.name in names]


def positions(sizes: Sequence[int]) -> Iterator[Index]:
    """Every position of a constant shape, in array element order."""
    ranges = [[ir.Const(k, Type.I32) for k in range(size)] for size in reversed(sizes)]
    return (index[::-1] for index in itertools.product(*ranges))


def referenced(nodes: Iterable[ir.Node]) -> dict[str, None]:
    """The names of the variables, arrays and functions in some code, in order."""
    names = (
        getattr(node, key, None) for node in walk(nodes) for key in ("name", "array", "function")
    )
    return {name: None for name in names if name}


def _nesting(body: Sequence[ir.Node]) -> int:
    depth = 0
    while body := [item for node in body for item in _inner(node)]:
        depth += 1
    return depth


def _inner(node: ir.Node) -> ir.Body:
    if isinstance(node, ir.If):
        return (*(item for branch in node.branches for item in branch.body), *node.otherwise)
    return getattr(node, "body", ())


def _with_children(node: Expr, parts: Iterator[Expr]) -> Expr:
    changes: dict[str, object] = {}
    for key, value in vars(node).items():
        if isinstance(value, Expr):
            changes[key] = next(parts)
        elif isinstance(value, tuple):
            changes[key] = tuple(next(parts) for _ in value)
    return replace(node, **changes)  # type: ignore[type-var]
