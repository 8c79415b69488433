"""Error paths: statements that only the host can run, on a path that few points take.

STOP, a library's abort routine, and setting a module's flag or message each become a trap: the
point is given up on the device, and the host runs its Fortran. So nothing that certainly leads
to a trap needs to translate, such as the PRINT before a STOP.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import spliced, walk
from psyclone_opencl.kernels import expressions, pointers
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import NeedsHost, Problem, Unsupported
from psyclone_opencl.kernels.unit import PendingTrap, Unit
from psyclone_opencl.kernels.values import Character, Value
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import base_name, descendants, items, rule_of, word

#: Procedures of compilers, of MPI and of dl_esm_inf that end the program.
_ENDINGS = frozenset({"abort", "exit", "mpi_abort", "gocean_stop", "parallel_abort"})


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


def check_assignment(target: Value, node: Any) -> None:
    """Trap the setting of a module's message, flag or error code. A count is none of these."""
    storage, (left, _, right) = target.storage, node.items
    if not (storage and storage.in_module and storage.fixed):
        return
    is_flag = isinstance(target.type, ir.Type) and not target.type.is_real
    is_flag &= not target.dims and "(" not in str(left)
    if is_flag and target.type is not ir.Type.BOOL:
        is_flag = all(
            word(n) != base_name(left) for n in descendants(right) if rule_of(n) == "Name"
        )
    if is_flag or isinstance(target.type, Character):
        raise NeedsHost(storage.fixed.cause, storage.fixed.remedy, stops=False)


def check_write(frame: Frame, node: Any) -> None:
    """Trap a WRITE into a module's character variable."""
    for number, spec in enumerate(items(node.items[0])):
        keyword, unit = spec.items
        is_unit = word(keyword) == "unit" if keyword else number == 0
        found = frame.find(base_name(unit), libraries=False) if is_unit else None
        if isinstance(found, Symbol) and found.is_data and found.scope.is_module:
            target = expressions.evaluate(frame, unit)
            if isinstance(target.type, Character) and target.storage and target.storage.fixed:
                fixed = target.storage.fixed
                raise NeedsHost(fixed.cause, fixed.remedy, stops=False)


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


@dataclass
class Path:
    """The statements of one sequence that have been translated so far."""

    frame: Frame
    #: Before each statement: the length of the code, the problems, and the inlined statements.
    marks: list[tuple[int, int, int]] = field(default_factory=list)

    nodes: list[Sequence[Any]] = field(default_factory=list)  # The Fortran of each statement.
    goes_on: bool = False  # Whether it ends in a trap after which the host may go on.

    def mark(self, nodes: Sequence[Any]) -> None:
        self.nodes.append(nodes)
        unit = self.frame.unit
        self.marks.append((len(unit.code), len(unit.problems), unit.inlined))

    def merge_from(self, start: int) -> None:
        """The code from this place on has become one statement."""
        while self.marks and self.marks[-1][0] > start:
            self.marks.pop()
            self.nodes[-2:] = [[node for nodes in self.nodes[-2:] for node in nodes]]
        self.goes_on = False

    def shorten(self) -> bool:
        """If the last statement certainly traps, trap as early as that is certain."""
        unit, code = self.frame.unit, self.frame.unit.code
        found = ((n, _certain(code[n])) for n in range(self.marks[-1][0], len(code)))
        start, trap = next((pair for pair in found if pair[1]), (0, None))
        if trap is None:
            return False
        if any(map(_leaves, code[self.marks[-1][0] : start])):
            return False
        first = len(self.marks) - 1
        while first and not any(
            map(_leaves, code[self.marks[first - 1][0] : self.marks[first][0]])
        ):
            first -= 1
        start, problems, unit.inlined = self.marks[first]
        # An earlier trap on the way may be taken instead, and need not stop.
        others = (node for node in walk(code[start:]) if isinstance(node, PendingTrap))
        self.goes_on = not all(node.stops for node in others)
        code[start:] = [replace(trap, stops=not self.goes_on)]
        while len(unit.problems) > problems:
            unit.problems.popitem()
        for nodes in self.nodes[first:]:
            self.leave_to_host(nodes)
        return True

    def leave_to_host(self, nodes: Sequence[Any]) -> None:
        """The use of fields in these statements is not analysed, so it must be the harmless one."""
        for statement in nodes if self.goes_on else ():
            with self.frame.unit.statement(self.frame.scope.file.locate(statement)):
                _check_own_point(self.frame, statement)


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
