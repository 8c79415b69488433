"""Error paths: statements that only the host can run, on a path that few points take.

STOP, a library's abort routine, and setting a module's flag or message each become a trap: the
point is given up on the device, and the host runs its Fortran. So nothing that certainly leads
to a trap needs to translate, such as the PRINT before a STOP.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import spliced, walk
from psyclone_opencl.kernels import build, expressions, pointers
from psyclone_opencl.kernels.flow import label_of
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import NeedsHost, Problem, Unsupported
from psyclone_opencl.kernels.unit import PendingTrap, Unit
from psyclone_opencl.kernels.values import Character, Value
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import base_name, descendants, items, rule_of, word

#: Procedures of compilers, of MPI and of dl_esm_inf that end the program.
_ENDINGS = frozenset({"abort", "exit", "mpi_abort", "gocean_stop", "parallel_abort"})
_JUMPS = (
    "Return_Stmt",
    "Exit_Stmt",
    "Cycle_Stmt",
    "Goto_Stmt",
    "Computed_Goto_Stmt",
    "Arithmetic_If_Stmt",
)
_PLAIN = (
    "Print_Stmt",
    "Format_Stmt",
    "Continue_Stmt",
    "Assignment_Stmt",
    "Call_Stmt",
    "Write_Stmt",
)


def stop(what: str = "STOP") -> NeedsHost:
    return NeedsHost(
        f"a device cannot run {what}, which ends the program",
        "put it under a condition",
        stops=True,
    )


def check_call(frame: Frame, name: str) -> None:
    """Trap a call of a routine that ends the program, unless the user's source defines it."""
    if name not in _ENDINGS:
        return
    found = frame.find(name, libraries=False)
    if isinstance(found, Symbol) and library.is_bundled(found.scope.name):
        raise stop(f"'{name}'")
    is_external = found is None or (isinstance(found, Symbol) and found.has("external"))
    if is_external and not frame.shared.program.externals(name, frame.scope.file):
        raise stop(f"'{name}'")


def took_assignment(frame: Frame, target: Value, node: Any) -> bool:
    """Trap the setting of a module's message, flag or error code. A count is none of these.

    `flag = flag .or. test` traps only where it changes the flag, and is then dealt with.
    """
    unit, storage, (left, _, right) = frame.unit, target.storage, node.items
    if not (storage and storage.in_module and storage.fixed):
        return False
    error = NeedsHost(storage.fixed.cause, storage.fixed.remedy, stops=False)
    if isinstance(target.type, Character):
        raise error
    if (
        not isinstance(target.type, ir.Type)
        or target.type.is_real
        or target.dims
        or "(" in str(left)
    ):
        return False
    if all(word(n) != base_name(left) for n in descendants(right) if rule_of(n) == "Name"):
        raise error
    if target.type is not ir.Type.BOOL or rule_of(right) not in ("Or_Operand", "Equiv_Operand"):
        return False
    changes = build.binary("!=", expressions.condition(frame, right), target.expr)
    with unit.guarded(changes), unit.statement(unit.location):
        raise error
    return True


def check_write(frame: Frame, node: Any) -> None:
    """Trap a WRITE that composes a message in a character variable."""
    for number, spec in enumerate(items(node.items[0])):
        keyword, unit = spec.items
        is_unit = word(keyword) == "unit" if keyword else number == 0
        if is_unit and rule_of(unit) in ("Name", "Part_Ref", "Data_Ref", "Array_Section"):
            with suppress(Unsupported), frame.unit.capture():
                if isinstance(expressions.evaluate(frame, unit).type, Character):
                    break
    else:
        return
    raise NeedsHost(
        f"a device cannot WRITE a message into '{unit}'", "put it under a condition", False
    )


def labels_that_stop(nodes: Sequence[Any]) -> dict[int, Any]:
    """The labels from which plain statements and jumps lead to a STOP, each with that STOP."""
    found: dict[int, Any] = {}
    ending = None
    for node in reversed(nodes):
        if rule_of(node) in ("Stop_Stmt", "Error_Stop_Stmt"):
            ending = node
        elif rule_of(node) == "Goto_Stmt":
            ending = found.get(int(str(node.items[0])))
        elif rule_of(node) not in _PLAIN:
            ending = None
        if ending is not None and (label := label_of(node)) is not None:
            found[label] = ending
    return found


def _leaves(node: ir.Stmt) -> bool:
    """Whether it may jump to somewhere outside itself."""
    nodes = list(walk(node))
    inside = {item.label for item in nodes if isinstance(item, ir.Block)}
    return any(isinstance(item, ir.Leave) and item.label not in inside for item in nodes)


def _certain(node: ir.Stmt) -> PendingTrap | None:
    """The trap that a statement is, or that it ends in whichever branch it takes."""
    if isinstance(node, PendingTrap):
        return node
    if not isinstance(node, ir.If):
        return None
    arms = (*(branch.body for branch in node.branches), node.otherwise)
    traps = [arm[0] for arm in arms if arm and isinstance(arm[0], PendingTrap)]
    if len(traps) < len(arms):
        return None
    return replace(traps[0], stops=all(trap.stops for trap in traps))


def _has_jump(nodes: Sequence[Any]) -> bool:
    return any(rule_of(inner) in _JUMPS for node in nodes for inner in descendants(node))


@dataclass
class _Step:
    """Some Fortran statements, and what the unit held before they were translated."""

    nodes: list[Any]
    code: int
    problems: int
    inlined: int


@dataclass
class StatementPath:
    """The statements of one sequence that have been translated so far."""

    frame: Frame
    steps: list[_Step] = field(default_factory=list)
    trap: PendingTrap | None = None  # What the last step has become.
    may_yet_stop: bool = False  # Whether a later statement could show that this trap stops.

    def admits(self, nodes: Sequence[Any]) -> bool:
        """Whether the next statements are worth translating. If so, they begin a step."""
        unit = self.frame.unit
        self.may_yet_stop = self.may_yet_stop and not _has_jump(nodes)
        if self.trap and not self.may_yet_stop:
            self.steps[-1].nodes += nodes
            return False
        self.steps.append(_Step(list(nodes), len(unit.code), len(unit.problems), unit.inlined))
        return True

    def shorten(self) -> None:
        """If the last step certainly traps, trap as early as that is certain."""
        unit, steps = self.frame.unit, self.steps
        code = unit.code
        new = code[steps[-1].code :]
        place, found = next(((n, x) for n, x in enumerate(map(_certain, new)) if x), (0, None))
        found = None if any(map(_leaves, new[:place])) else found
        trap = found if found and found.stops else self.trap or found
        if trap is None:
            return
        while steps[1:] and not any(map(_leaves, code[steps[-2].code : steps[-1].code])):
            self._merge()
        step = steps[-1]
        # What follows a trap is missing from the code, and could jump past the STOP.
        traps = (node for node in walk(code[step.code :]) if isinstance(node, PendingTrap))
        is_straight = not _has_jump(step.nodes)
        stops = trap.stops and (is_straight or all(node.stops for node in traps))
        self.trap, self.may_yet_stop = replace(trap, stops=stops), is_straight and not stops
        code[step.code :], unit.inlined = [self.trap], step.inlined
        while len(unit.problems) > step.problems:
            unit.problems.popitem()

    def _merge(self) -> None:
        last = self.steps.pop()
        self.steps[-1].nodes += last.nodes

    def land(self, start: int) -> None:
        """A label is reached, and the code from `start` on has become one block."""
        self.close()
        while self.steps[-1].code > start:
            self._merge()

    def close(self) -> None:
        """If the host may go on after the trap, its use of fields must need no analysis."""
        for statement in self.steps[-1].nodes if self.trap and not self.trap.stops else ():
            with self.frame.unit.statement(self.frame.scope.file.locate(statement)):
                _check_own_point(self.frame, statement)
        self.trap, self.may_yet_stop = None, False


def _check_own_point(frame: Frame, statement: Any) -> None:
    unit, at_own_point = frame.unit, set()
    for node in descendants(statement):
        name = node.items[0] if rule_of(node) == "Part_Ref" else node
        if rule_of(name) != "Name" or id(name) in at_own_point or not _is_field(frame, name):
            continue
        with unit.capture():
            value = expressions.evaluate(frame, node)
            point = None if value.dims else value.expr
        if not isinstance(point, ir.Point) or (point.i, point.j) != unit.point:
            raise Unsupported(
                f"a path that sets a module's flag or message uses other points of '{name}'",
                "read them into local variables before the test that leads here",
            )
        at_own_point.add(id(name))


def _is_field(frame: Frame, name: Any) -> bool:
    bound = (item.values[word(name)] for item in frame.chain() if word(name) in item.values)
    value = next(bound, None)
    if not isinstance(value, Value) or not value.dims:
        return False
    storage = pointers.current(value).storage
    return storage is not None and any(item.is_field for item in storage.variables())


def finish(unit: Unit, is_allowed: bool) -> list[Problem]:
    """Turn the pending traps into the IR's. Gives a warning for each that need not stop."""
    pending = [node for node in walk(unit.code) if isinstance(node, PendingTrap)]
    if not pending:
        return []
    always = any(isinstance(node, PendingTrap) for node in unit.code)
    is_refused = always or not is_allowed or unit.draws is not None
    for trap in pending if is_refused else ():
        unit.add(_with_random_numbers(trap.problem) if unit.draws else trap.problem)

    def lowered(node: ir.Stmt) -> Sequence[ir.Stmt]:
        if not isinstance(node, PendingTrap):
            return [node]
        return [] if is_refused else [ir.Trap(node.problem.location, node.stops)]

    unit.code = list(spliced(tuple(unit.code), lowered))
    resuming = (trap.problem for trap in pending if not trap.stops and not is_refused)
    note = "so the host runs the kernel whenever a point gets here"
    remedy = "nothing, if that is rare; otherwise mark the point in a field"
    return [replace(x, cause=f"{x.cause}, {note}", remedy=remedy) for x in resuming]


def _with_random_numbers(problem: Problem) -> Problem:
    return replace(
        problem,
        cause=f"{problem.cause}, and the host would draw other random numbers for the point",
        remedy="draw the numbers into a field in an earlier kernel",
    )
