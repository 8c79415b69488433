"""Where host code uses the arrays that the device writes, other than the data of fields.

They are the module arrays in which kernels write their own columns, and those that offloaded
statements assign. One can stay on the device if each of those uses is announced, or is offloaded.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host.facts import How
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.order import called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.tables import all_uses, gives_away, has_other_names, qualified_name
from psyclone_opencl.host.time_steps import TimeSteps
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.semantics.types import type_of_symbol
from psyclone_opencl.source.syntax import items, word

_STAY = "use it in kernels, or only at the steps that need it"
_PLAINLY = (
    "use it only by its own name, never as a pointer's target or as an argument of a procedure "
    "that invokes; and if the statement's file has no invoke, generate with --whole-program"
)


@dataclass
class ColumnPlan:
    """Arrays go by `columns_name`, so those of one name in different modules share their fate."""

    #: The arrays whose every use is in `reads` or `writes`.
    followed: set[str] = field(default_factory=set)
    #: The statements before which to announce each.
    reads: dict[Step, set[str]] = field(default_factory=dict)
    writes: dict[Step, set[str]] = field(default_factory=dict)
    #: The statements from which on the values of each are of no more use.
    ends: dict[Step, set[str]] = field(default_factory=dict)
    #: The arrays that must be declared TARGET, since the runtime writes to them unasked.
    targets: set[Symbol] = field(default_factory=set)
    warnings: list[Diagnostic] = field(default_factory=list)


def columns_name(array: Symbol) -> str:
    return array.name if array.scope.is_module else qualified_name(array)


def is_temporary(array: Symbol) -> bool:
    """Whether it ceases to exist when its procedure returns."""
    return array.scope.category == "procedure" and not array.is_kept


def plan_columns(
    program: HostProgram,
    places: Callable[[Step], list[Step] | None],
    takes_hooks: Callable[[Step], bool],
    steps: TimeSteps,
    unseen: Step | None,
) -> ColumnPlan:
    """`places` is as for `table_writes`. `unseen` calls code that may use any module's array."""
    arrays = _written_by_kernels(program)
    for step, facts in program.facts.items():
        arrays = dict.fromkeys(facts.columns, step) | arrays
    lost = {x: at for x, at in arrays.items() if has_other_names((x,))}
    lost |= {x: unseen for x in arrays if unseen and x.scope.is_module}
    reads, writes, ends = (defaultdict[Step, set[str]](set) for _ in range(3))
    warnings: dict[Diagnostic, str] = {}
    for array in filter(is_temporary, arrays):
        for step in (x for x in body_of(array.scope).walk() if x.rule == "Return_Stmt"):
            ends[step].add(columns_name(array))
            if not takes_hooks(step):
                lost.setdefault(array, step)
    for step, use in all_uses(program):
        array = program.aliases.unaliased(use.reference).root
        if array not in arrays:
            continue
        name = columns_name(array)
        if is_temporary(array) and use.how is How.WRITE and _only_allocates(step):
            continue
        if is_temporary(array) and step.rule == "Deallocate_Stmt" and takes_hooks(step):
            ends[step].add(name)
            continue
        found = places(step)
        if found is None or gives_away(use, array):
            lost.setdefault(array, step)
        for place in found or ():
            (writes if program.writes(use) else reads)[place].add(name)
            if steps.switches(place) is not None:
                cause = f"this statement has '{array.name}' copied to the host in every step"
                warnings[Diagnostic(step.location, cause, _STAY)] = name
    followed = set(map(columns_name, arrays)) - set(map(columns_name, lost))

    def kept(hooks: dict[Step, set[str]]) -> dict[Step, set[str]]:
        return {step: names & followed for step, names in hooks.items() if names & followed}

    plan = ColumnPlan(followed, kept(reads), kept(writes), kept(ends))
    plan.targets = {x for x in arrays if columns_name(x) in followed and not x.scope.is_module}
    plan.warnings = [warning for warning, name in warnings.items() if name in followed]
    for name, step in {array.name: step for array, step in lost.items()}.items():
        cause = f"'{name}' cannot be followed here, so it is copied to the host and back"
        plan.warnings.append(Diagnostic(step.location, f"{cause} at every invoke", _PLAINLY))
    return plan


def module_uses(
    program: HostProgram, places: Callable[[Step], list[Step] | None]
) -> tuple[dict[Step, set[str]], dict[Step, set[str]]]:
    """The reads and writes to announce if, with no main program, any array may be followed."""
    reads, writes = (defaultdict[Step, set[str]](set) for _ in range(2))
    for step, use in all_uses(program):
        array = program.aliases.unaliased(use.reference).root
        if _is_module_array(array) and not array.has("parameter", "pointer"):
            for place in places(step) or ():
                (writes if program.writes(use) else reads)[place].add(array.name)
    return reads, writes


def _only_allocates(step: Step) -> bool:
    """Whether it is an ALLOCATE that sets no element of any array."""
    options = items(step.node.items[2]) if step.rule == "Allocate_Stmt" else None
    return options is not None and not any(re.match(r"source=|.*\(", word(x)) for x in options)


def resident_arrays(program: HostProgram, repeated: Iterable[Step]) -> set[Symbol]:
    """The arrays that offloaded statements may use where they are, on the device.

    They are those that kernels write, and those that `repeated` statements make from them, as
    `old` in `old = temp`.
    """
    found = set(filter(may_reside, _written_by_kernels(program)))
    statements = [program.facts[step].uses for step in repeated if found]
    while made := {
        use.reference.root
        for uses in statements
        if any(use.reference.root in found for use in uses)
        for use in uses
        if use.how in (How.ASSIGN, How.WRITE) and use.reference.root not in found
        if _is_module_array(use.reference.root) and may_reside(use.reference.root)
    }:
        found |= made
    return found


def may_reside(array: Symbol) -> bool:
    if not array.declared_in or array.derived or array.has("target") or has_other_names((array,)):
        return False
    return type_of_symbol(array.scope, array).base in ("real", "integer", "logical")


def _is_module_array(array: Symbol) -> bool:
    in_module = array.declared_in and array.declared_in.is_module
    return bool(in_module) and array.rank >= 2 and not array.derived


def _written_by_kernels(program: HostProgram) -> dict[Symbol, Step]:
    """Each with the first statement that writes it."""
    in_kernels = called_from(program, list(program.kernels))
    found: dict[Symbol, Step] = {}
    for step, use in all_uses(program):
        array = program.aliases.unaliased(use.reference).root
        if step.unit in in_kernels and _is_module_array(array) and program.writes(use):
            found.setdefault(array, step)
    return found
