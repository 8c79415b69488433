"""Where host code may change the module arrays that kernels read.

A launch must compare such an array with the device's copy, unless every change is announced.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.order import called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import is_field
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import word

_Path = tuple[Symbol, ...]
_SHARED = ("pointer", "equivalence", "common", "volatile", "asynchronous")


def table_writes(
    program: HostProgram, places: Callable[[Step], list[Step] | None]
) -> tuple[set[str], dict[Step, set[str]]]:
    """The names of the arrays whose changes can all be announced, and where to announce them.

    `places` gives the statements before which a step's write must be announced, or None if
    there are no such places.
    """
    read = read_by_kernels(program)
    lost = {root.name for root, paths in read.items() if any(map(has_other_names, paths))}
    lost |= {array.name for facts in program.facts.values() for array in facts.columns}
    writes: dict[Step, set[str]] = defaultdict(set)
    for step, use in all_uses(program):
        path = program.aliases.unaliased(use.reference).path
        if not any(_overlap(path, other) for other in read.get(path[0], ())):
            continue
        found = places(step) if program.writes(use) else []
        if found is None or gives_away(use, path[0]):
            lost.add(path[0].name)
        for place in found or ():
            writes[place].add(path[0].name)
    watched = {root.name for root in read} - lost
    return watched, {step: names & watched for step, names in writes.items() if names & watched}


def module_writes(
    program: HostProgram, places: Callable[[Step], list[Step] | None]
) -> dict[Step, set[str]]:
    """With no main program in sight, a file cannot tell which arrays other files count on."""
    writes: dict[Step, set[str]] = defaultdict(set)
    for step, use in all_uses(program):
        reference = program.aliases.unaliased(use.reference)
        is_of_fields = reference.field or is_field(reference.type) or reference.is_grid_array
        if _may_be_table(reference.path) and program.writes(use) and not is_of_fields:
            for place in places(step) or ():
                writes[place].add(reference.root.name)
    return writes


def _may_be_table(path: _Path) -> bool:
    home = path[0].declared_in
    is_large = path[-1].derived or any(variable.rank for variable in path)
    return bool(home and home.is_module and is_large) and not path[0].has("parameter")


def all_uses(program: HostProgram) -> Iterator[tuple[Step, DataUse]]:
    for step, facts in program.facts.items():
        yield from ((step, use) for use in facts.uses)
        yield from ((step, DataUse(variable, How.WRITE)) for variable, _ in facts.associations)


def read_by_kernels(program: HostProgram) -> dict[Symbol, set[_Path]]:
    in_kernels = called_from(program, list(program.kernels))
    found: dict[Symbol, set[_Path]] = defaultdict(set)
    for step, use in all_uses(program):
        if step.unit in in_kernels:
            path = program.aliases.unaliased(use.reference).path
            if _may_be_table(path):
                found[path[0]].add(path)
    return found


def _overlap(first: _Path, second: _Path) -> bool:
    return all(mine is theirs for mine, theirs in zip(first, second, strict=False))


def has_other_names(path: _Path) -> bool:
    """Whether it may change without being named: through an alias, or as a field or a grid."""
    root, derived = path[0], path[-1].derived
    pending = [path[-1]] if derived else []
    for variable in pending:
        members = variable.derived.lineage() if variable.derived else ()
        pending += [c for m in members for c in m.components.values() if c not in pending]
    is_mentioned = any(root.name in word(statement) for statement in root.scope.unread)
    is_bound = any(attribute.startswith("bind(") for attribute in root.attributes)
    is_shared = any(v.has(*_SHARED) or v.declared_in is None for v in (*path, *pending))
    return is_shared or is_mentioned or is_bound


def gives_away(use: DataUse, root: Symbol) -> bool:
    """Whether a pointer to the array may outlast the statement."""
    is_target = root.has("target") and any(d.has("target", "pointer") for d in use.dummies)
    return is_target or use.is_kept or use.how in (How.POINT, How.ESCAPE, How.EXPOSE)


def qualified_name(array: Symbol) -> str:
    """Such as `ocean_mod.advance.work`, which no module's variable is called."""
    scopes = [scope.name for scope in array.scope.outwards()] if array.declared_in else ["grid"]
    return ".".join([*reversed(scopes), array.name])
