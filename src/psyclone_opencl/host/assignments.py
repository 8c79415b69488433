"""Assignments and moves of fields that can be done on the device, so that no data travels.

spare = a; a = b; b = spare
a%data = b%data
old = new  ! Of a type that holds fields.
call move_alloc(a%data, spare)
"""

import re
from collections.abc import Callable, Iterator

from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.facts import How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Part, Reference, fields_in
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, DerivedType, Symbol
from psyclone_opencl.semantics.types import type_of
from psyclone_opencl.source.syntax import word

#: The names that the lines of `by_components` rely on.
_INTRINSICS = ("allocated", "any", "lbound", "ubound", "assignment(=)")


def device_assignments(program: HostProgram, is_open: Callable[[Step], bool]) -> list[Step]:
    """The assignments that can be replaced, among the statements that `is_open` accepts."""
    if program.names_buffers:
        return []
    steps = (step for step, facts in program.facts.items() if facts.assignment)
    return [step for step in steps if is_open(step) and _can_assign(program, step)]


def device_moves(program: HostProgram, is_open: Callable[[Step], bool]) -> list[Step]:
    """The calls of move_alloc that pass data from field to field, perhaps by way of an array."""
    moves = {step: facts.move for step, facts in program.facts.items() if facts.move}
    used = {
        use.reference.last
        for step, facts in program.facts.items()
        for use in facts.uses
        if step not in moves
    }

    def is_carrier(array: Reference) -> bool:
        is_plain = len(array.parts) == 1 and not array.has("dummy", "target", "result")
        return is_plain and array.last not in used

    def is_fit(step: Step) -> bool:
        sides = moves[step]
        are_fit = all(side.field or is_carrier(side) for side in sides)
        return are_fit and any(side.field for side in sides) and is_open(step)

    found = [] if program.names_buffers else list(moves)
    while unfit := [step for step in found if not is_fit(step)]:
        used.update(side.last for step in unfit for side in moves[step])
        found = [step for step in found if step not in unfit]
    return found


def _can_assign(program: HostProgram, step: Step) -> bool:
    sides = program.facts[step].assignment
    assert sides
    target, source = sides
    if target.field and source.field:
        return all(
            side.type is library.FIELD and not side.rank for side in (target.field, source.field)
        )
    ranks = [type_of(step.scope, node).rank for node in step.node.children[::2]]
    if ranks != [target.rank, source.rank] or target.type is not source.type:
        return False  # There is a vector subscript, perhaps.
    if any(side.has("computed") or side.parts[-1].variable.has("class") for side in sides):
        return False
    if target.type is library.FIELD:
        origins = program.aliases.origins
        is_apart = origins(target.last).isdisjoint(origins(source.last))
        return target.rank < 2 or (is_apart and not target.last.has("allocatable"))
    return bool(fields_in(target)) and not target.rank and _is_open_type(program, step, sides)


def _is_open_type(program: HostProgram, step: Step, sides: tuple[Reference, Reference]) -> bool:
    """Whether assigning the components one at a time is possible, and means the same."""
    later = [part for side in sides for part in side.parts[1:]]
    subscripts = "".join(word(s) for side in sides for part in side.parts for s in part.subscripts)
    if "%" in subscripts or any(part.variable.has("pointer") for part in later):
        return False  # Part of the assignment could change what either side means.
    if any(map(step.scope.meanings, _INTRINSICS)):
        return False
    for part, is_hidden in contents(sides[0], program.callees.dynamic_types):
        for member in part.type.lineage() if part.type else ():
            is_near = member.scope in list(step.scope.outwards())
            is_private = any(c.has("private") for c in member.components.values())
            if member is UNSEEN_TYPE or member.has_parameters:
                return False
            if fields_in(part) and (is_hidden or (is_private and not is_near)):
                return False
        if fields_in(part) and part.parts[-1].variable.has("class"):
            return False
    return True


def by_components(target: Reference, source: Reference) -> tuple[str, ...]:
    """The lines that assign a scalar object, with a call for each field in it."""
    assert target.type
    to, last = str(target), target.parts[-1]
    is_allocatable = last.variable.has("allocatable") and not last.subscripts
    start = [f"if (.not. allocated({to})) allocate({to})"] * is_allocatable
    return (*start, *_object(to, str(source), target.type, 0))


def _object(to: str, source: str, derived: DerivedType, depth: int) -> Iterator[str]:
    if derived is library.FIELD:
        yield f"call ocl_assign_field({to}, {source})"
        return
    for member in derived.lineage():
        if member is library.FIELD or member is library.GRID:
            parent = Symbol(member.name, known_type=member)
            yield from _component(f"{to}%{member.name}", f"{source}%{member.name}", parent, depth)
            continue
        for name, component in member.components.items():
            yield from _component(f"{to}%{name}", f"{source}%{name}", component, depth)


def _component(to: str, source: str, component: Symbol, depth: int) -> Iterator[str]:
    if component.has("pointer"):
        yield f"{to} => {source}"
        return
    holds_fields = bool(fields_in(Reference((Part(component),))))
    lines = list(_elements(to, source, component, depth)) if holds_fields else [f"{to} = {source}"]
    if not component.has("allocatable"):
        yield from lines
        return
    differ = " .or. ".join(f"any({end}({to}) /= {end}({source}))" for end in ("lbound", "ubound"))
    yield f"if (allocated({to})) then"
    yield f"  if (.not. allocated({source})) then"
    yield f"    deallocate({to})"
    if component.rank:
        yield f"  else if ({differ}) then"
        yield f"    deallocate({to})"
    yield from ("  end if", "end if", f"if (allocated({source})) then")
    if holds_fields:
        axes = range(1, component.rank + 1)
        bounds = ", ".join(f"lbound({source}, {n}):ubound({source}, {n})" for n in axes)
        yield f"  if (.not. allocated({to})) allocate({to}{f'({bounds})' if bounds else ''})"
    yield from (f"  {line}" for line in lines)
    yield "end if"


def _elements(to: str, source: str, component: Symbol, depth: int) -> Iterator[str]:
    assert component.derived
    if not component.rank or component.derived is library.FIELD:
        yield from _object(to, source, component.derived, depth)
        return
    indices = [f"ocl_element_{depth + n}" for n in range(1, component.rank + 1)]
    listed = ", ".join(indices)
    yield from ("block", f"  integer :: {listed}")
    for n, index in enumerate(indices, 1):
        yield f"  do {index} = lbound({source}, {n}), ubound({source}, {n})"
    sides = f"{to}({listed})", f"{source}({listed})"
    yield from (f"    {x}" for x in _object(*sides, component.derived, depth + component.rank))
    yield from ["  end do"] * component.rank
    yield "end block"


def dead_spares(
    program: HostProgram, assignments: list[Step], is_late: Callable[[Step], bool]
) -> Iterator[tuple[Reference, Step]]:
    """Each variable that only carries a swap, with a step before which its value is dead.

    Until it is released it shares a buffer with the field that was assigned from it, and the next
    launch that wrote that field would have to copy it.
    """
    sides = {step: pair for step in assignments if (pair := program.facts[step].assignment)}
    carried = {step for step in sides if _is_carried(step, sides)}
    launched = (
        reference
        for facts in program.facts.values()
        for reference in (*facts.invoked.values(), *facts.results, facts.copy and facts.copy.source)
        if reference
    )
    live = {program.aliases.unaliased(reference).root for reference in launched} | {
        program.aliases.unaliased(use.reference).root
        for step, facts in program.facts.items()
        for use in facts.uses
        if use.how not in (How.ASSIGN, How.DISCARD, How.EXPIRE)
        and (is_late(step) or use.how is How.POINT or use.is_kept)
        and not (step in carried and use.reference is sides[step][1])
    }
    for step, (_, spare) in sides.items():
        if step in carried and spare.root not in live and (place := _after(step, sides)):
            yield spare, place


def _is_carried(step: Step, sides: dict[Step, tuple[Reference, Reference]]) -> bool:
    """Whether an assignment's source was itself assigned in the same run of assignments."""
    spare = sides[step][1]
    is_alias = spare.has("dummy", "pointer", "target", "result") or spare.root.selector is not None
    if not step.parent or is_alias or not re.fullmatch(r"\w+", str(spare)):
        return False
    for earlier in reversed(step.parent.body[: step.index + 1]):
        if earlier not in sides:
            return False
        if earlier is not step and str(sides[earlier][0]) == str(spare):
            return True
        if earlier.is_jump_target:
            return False
    return False


def _after(step: Step, sides: dict[Step, tuple[Reference, Reference]]) -> Step | None:
    """The statement after a run of assignments, or else the first of the next pass of its loop."""
    assert step.parent
    following = next((s for s in step.parent.body[step.index :] if s not in sides), None)
    if following and not following.is_clause:
        return following
    loop = next((outer for outer in step.outwards() if outer.is_loop), None)
    return loop.body[0] if loop else None
