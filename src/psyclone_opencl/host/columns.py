"""Where host code uses the module arrays in which kernels write their own columns.

Such an array can stay on the device if each of those uses is announced, or is offloaded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host.facts import How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.order import called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.tables import all_uses, gives_away, has_other_names
from psyclone_opencl.host.time_steps import TimeSteps
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.semantics.types import type_of_symbol

_STAY = "use it in kernels, or only at the steps that need it"
_PLAINLY = (
    "use it only by its own name, never as a pointer's target or as an argument of a procedure "
    "that invokes; and if the statement's file has no invoke, generate with --whole-program"
)


@dataclass
class ColumnPlan:
    """Arrays go by their names, so those of one name in different modules share their fate."""

    #: The arrays whose every use is in `reads` or `writes`.
    followed: set[str] = field(default_factory=set)
    #: The statements before which to announce each.
    reads: dict[Step, set[str]] = field(default_factory=dict)
    writes: dict[Step, set[str]] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)


def plan_columns(
    program: HostProgram,
    places: Callable[[Step], list[Step] | None],
    steps: TimeSteps,
    unseen: Step | None,
) -> ColumnPlan:
    """`places` is as for `table_writes`. `unseen` calls code that may use any of the arrays."""
    arrays = _written_by_kernels(program)
    for step, facts in program.facts.items():
        arrays = dict.fromkeys(facts.columns, step) | arrays
    lost = {x.name: unseen or at for x, at in arrays.items() if unseen or has_other_names((x,))}
    reads: dict[Step, set[str]] = defaultdict(set)
    writes: dict[Step, set[str]] = defaultdict(set)
    warnings: dict[Diagnostic, str] = {}
    for step, use in all_uses(program):
        array = program.aliases.unaliased(use.reference).root
        if array not in arrays:
            continue
        found = places(step)
        if found is None or gives_away(use, array):
            lost.setdefault(array.name, step)
        for place in found or ():
            (writes if program.writes(use) else reads)[place].add(array.name)
            if steps.switches(place) is not None:
                cause = f"this statement has '{array.name}' copied to the host in every step"
                warnings[Diagnostic(step.location, cause, _STAY)] = array.name
    followed = {array.name for array in arrays} - lost.keys()

    def kept(hooks: dict[Step, set[str]]) -> dict[Step, set[str]]:
        return {step: names & followed for step, names in hooks.items() if names & followed}

    plan = ColumnPlan(followed, kept(reads), kept(writes))
    plan.warnings = [warning for warning, name in warnings.items() if name in followed]
    for name, step in lost.items():
        cause = f"'{name}' cannot be followed here, so it is copied to the host and back"
        plan.warnings.append(Diagnostic(step.location, f"{cause} at every invoke", _PLAINLY))
    return plan


def resident_arrays(program: HostProgram, repeated: Iterable[Step]) -> set[Symbol]:
    """The arrays that offloaded statements may use where they are, on the device.

    They are those that kernels write, and those that `repeated` statements make from them, as
    `old` in `old = temp`.
    """
    found = set(filter(_may_reside, _written_by_kernels(program)))
    statements = [program.facts[step].uses for step in repeated if found]
    while made := {
        use.reference.root
        for uses in statements
        if any(use.reference.root in found for use in uses)
        for use in uses
        if use.how in (How.ASSIGN, How.WRITE) and use.reference.root not in found
        if _may_reside(use.reference.root)
    }:
        found |= made
    return found


def _may_reside(array: Symbol) -> bool:
    if not _is_module_array(array) or array.has("target") or has_other_names((array,)):
        return False
    return type_of_symbol(array.scope, array).base in ("real", "integer")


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
