"""Turns the facts of a statement into what it needs of the host's copies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from typing import Any

from psyclone_opencl.host.contents import hidden_fields
from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference, fields_in, holds_grid
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import word


class Action(IntEnum):
    """What a statement does to a host copy. Hooks before one statement run in this order."""

    READ = auto()
    #: Only the strips that the field's `halo` component lists are read and written.
    HALOS = auto()
    WRITE = auto()
    #: All of the data is replaced, and none of it read.
    OVERWRITE = auto()
    #: The field is assigned the value of another one.
    REPLACE = auto()
    RELEASE = auto()
    #: `move_alloc` takes the field's data away, or gives it another field's. No values move.
    HAND_OVER = auto()
    TAKE_OVER = auto()
    #: A pointer is aimed at the field's data, and hooks will find the field by that address.
    POINT = auto()
    GRIDS = auto()


_ON_OBJECTS = {
    How.READ: Action.READ,
    How.ASSIGN: Action.REPLACE,
    How.DISCARD: Action.RELEASE,
    How.EXPIRE: Action.RELEASE,
}
_SEARCH = "give the folder that holds it with -d"
_DIRECT = "name the field itself in the statement that uses its data"


class Obstacle(Enum):
    """Why no hook can meet a need, and what the user can do about it."""

    NOT_REWRITTEN = (
        "its file is not rewritten",
        "build with 'psyclone-opencl run' or 'generate --whole-program'; or use get_data and "
        "set_data; or move the statement to a file with an invoke (a psyclone script must then "
        "import trans_alg)",
    )
    NO_PLACE = (
        "no call can be put before it or its callers",
        "move it out of the pure procedure, parallel region or private type that hides it",
    )
    ADDRESS = ("its address is taken", _DIRECT)
    IN_USE = ("it stays in use while an invoke runs", "pass the field, and not its data")
    DYNAMIC_TYPE = ("it is part of an object whose form is known only at run time", _DIRECT)
    MIXED_POINTER = ("the pointer may point at other arrays too", "give them their own pointer")
    KEPT = ("'{}' is not analysed, and may keep a pointer to it", "give it a copy, or its source")
    UNSEEN_CALL = ("the source of '{}' was not found", _SEARCH)
    UNSEEN_FIELD = ("it comes from source that was not found", _SEARCH)
    NO_MAIN = ("no main program that runs it in a loop was found", _SEARCH)

    def __init__(self, reason: str, remedy: str) -> None:
        self.reason = reason
        self.remedy = remedy


@dataclass(frozen=True)
class Need:
    """What must be done about a field's host copy before a statement can run.

    For `x = f%data(3, :)` the action is READ, the reference is `f` and the box is `(3, :)`.
    """

    action: Action
    #: A field or array of fields, or a pointer to data; None for GRIDS.
    reference: Reference | None
    #: The statement that touches the data.
    origin: Step
    #: The subscripts of the data array, if they are all that is touched.
    box: tuple[Any, ...] = ()
    #: Why no hook can serve, if that is known already.
    obstacle: Obstacle | None = None
    #: The implied DO loops that the box depends on, outermost first, such as "k = 1, n".
    over: tuple[str, ...] = ()

    @property
    def is_pointer(self) -> bool:
        return self.reference is not None and self.reference.type is None

    def moved(self, reference: Reference | None) -> Need:
        """This need for a hook far from its statement, which may then not run at all.

        It covers the whole field, and no longer counts on the old values being overwritten.
        """
        action = self.action if self.action in (Action.READ, Action.GRIDS) else Action.WRITE
        return replace(self, action=action, reference=reference, box=(), over=())


class Needs:
    """Works out the needs of each statement, following pointers to their fields."""

    def __init__(self, program: HostProgram, launches: Event) -> None:
        self._program = program
        self._aliases = program.aliases
        self._launches = launches
        self._with_jumps = {step.unit for step in program.facts if step.is_jump_target}
        self._associations: dict[Symbol, list[tuple[Step, Reference | None]]] = defaultdict(list)
        for step, facts in program.facts.items():
            for pointer, target in facts.associations:
                self._associations[pointer.last].append((step, target))

    def of(self, step: Step) -> Iterator[tuple[Need, Step]]:
        """Each need of a statement, with the statement before which it must be met."""
        for use in self._program.facts[step].uses:
            if use.how in (How.POINT, How.FETCH, How.SEND):
                continue
            if use.is_kept and use.reference.type:
                continue
            if use.reference.type:
                yield from ((need, step) for need in self._of_object(use, step))
            elif not any(dummy.has("pointer") for dummy in use.dummies):
                yield from self._of_array(use, step)

    def _of_object(self, use: DataUse, step: Step) -> Iterator[Need]:
        """A value of derived type, which may be a field or a grid, or hold some."""
        if use.how in (How.PASS, How.EXPOSE):
            return
        reference, facts = use.reference, self._program.facts[step]
        action = _ON_OBJECTS.get(use.how, Action.WRITE)
        if use.how not in (How.READ, How.EXPIRE) and holds_grid(reference):
            yield Need(Action.GRIDS, None, step)
        obstacle = Obstacle.ADDRESS if use.how is How.ESCAPE else None
        if use.how in (How.READ, How.WRITE) and self._launches.at(step):
            obstacle = None if self._is_first(use, step) else Obstacle.IN_USE
        for field in fields_in(reference):
            # Another procedure of the statement, such as a finaliser, may yet want the values.
            if action is Action.RELEASE and facts.call_count > use.passed:
                yield Need(Action.READ, field, step)
            yield Need(action, field, step, obstacle=obstacle)
        if action is not Action.RELEASE:
            for field in hidden_fields(reference, self._program.dynamic_types):
                yield Need(action, field, step, obstacle=obstacle or Obstacle.DYNAMIC_TYPE)

    def _is_first(self, use: DataUse, step: Step) -> bool:
        """Whether a statement that runs invokes has done with a value before the first of them."""
        if step.is_invoke:
            return not self._program.writes(use)
        is_argument = use.passed or step.rule == "Call_Stmt"
        is_shared = any(dummy.has("target") for dummy in use.dummies)
        is_once = self._program.facts[step].call_count == 1
        return is_argument and is_once and not is_shared and not self._program.writes(use)

    def _of_array(self, use: DataUse, step: Step) -> Iterator[tuple[Need, Step]]:
        reference = use.reference
        while reference.root in self._aliases.selectors and not reference.field:
            if self._aliases.selectors[reference.root][1] is None:
                return
            reference = self._aliases.expanded(reference)
        if not (reference.field or reference.is_grid_array or reference.last.has("pointer")):
            return
        writes = self._program.writes(use)
        need = Need(Action.WRITE if writes else Action.READ, reference, step)
        is_argument = use.passed and not step.is_invoke
        by_value = self._is_first(use, step) and not (
            is_argument and (reference.rank or _is_array(use))
        )
        if use.how is How.ESCAPE:
            need = replace(need, obstacle=Obstacle.ADDRESS)
        elif self._launches.at(step) and not by_value:
            need = replace(need, obstacle=Obstacle.IN_USE)
        elif reference.field and reference is use.reference:
            need = self._narrowed(need, use, step)
        yield from self._of_data(need, step, ())

    def _narrowed(self, need: Need, use: DataUse, step: Step) -> Need:
        subscripts = use.reference.parts[-1].subscripts
        if all(word(subscript) == ":" for subscript in subscripts):
            is_replaced = use.how is How.ASSIGN and not self._program.facts[step].has_calls
            return replace(need, action=Action.OVERWRITE) if is_replaced else need
        if _is_array(use) and not use.reference.rank:
            return need
        assigned = step.rule in ("Assignment_Stmt", "Where_Stmt") and not use.passed
        return replace(need, box=subscripts) if assigned or need.action is Action.READ else need

    def _of_data(self, need: Need, step: Step, within: tuple) -> Iterator[tuple[Need, Step]]:
        """`need.reference` is still an array here: field data, a grid array or a pointer."""
        array = need.reference
        assert array
        writes = need.action is not Action.READ
        if array.field:
            if writes or need.obstacle or not array.fetched:
                yield replace(need, reference=array.field), step
            return
        if writes and self._aliases.reaches_grid(array.last):
            yield replace(need, action=Action.GRIDS, reference=None), step
        if not array.last.has("pointer") or not self._aliases.fields(array.last):
            return
        reaching = None if need.obstacle or step in within else self._reaching(array, step)
        if reaching is None:
            yield replace(need, reference=array.whole()), step
        for place, target in reaching or ():
            moved = need.moved(self._aliases.unaliased(target))
            yield from self._of_data(moved, place, (*within, step))

    def _reaching(self, pointer: Reference, step: Step) -> list[tuple[Step, Reference]] | None:
        """The associations that a pointer may have here, if no launch can have followed them."""
        variable, unit = pointer.last, step.unit
        associations = self._associations[variable]
        if len(pointer.parts) > 1 or variable.has("computed"):
            return None
        if unit in self._with_jumps:
            return self._all_associations(variable, unit)
        local = self._is_local(variable, unit)
        found: list[tuple[Step, Any]] = []
        for earlier, certain in _backwards(step, self._launches):
            inside = set(earlier.walk())
            calls = any(
                self._program.facts[s].calls or self._program.facts[s].foreign for s in inside
            )
            if self._launches.within(earlier) or (calls and not local):
                return None
            found += [(place, target) for place, target in associations if place in inside]
            if any(target is None for _, target in found):
                return None
            if certain and not earlier.body and any(place is earlier for place, _ in found):
                return found
        return found if local and not variable.is_kept and not self._launches.before(step) else None

    def _is_local(self, pointer: Symbol, unit: Scope) -> bool:
        is_own = pointer.declared_in is not None and pointer.declared_in.unit is unit
        return is_own and all(place.unit is unit for place, _ in self._associations[pointer])

    def _all_associations(self, pointer: Symbol, unit: Scope) -> list[tuple[Step, Any]] | None:
        """Where GO TO hides the order, any of a procedure's associations may hold."""
        found = self._associations[pointer]
        confined = self._is_local(pointer, unit) and not pointer.is_kept
        known = all(target for _, target in found)
        return found if confined and known and not self._launches.in_unit(unit) else None

    def associations(self, pointer: Symbol) -> Iterator[tuple[Step, Reference]]:
        """Each statement that may give a pointer its target, with that target's field."""
        origins = self._aliases.origins(pointer)
        for variable, associations in list(self._associations.items()):
            for step, target in associations if variable in origins else ():
                if target and (field := self._aliases.unaliased(target).field):
                    yield step, field


def _is_array(use: DataUse) -> bool:
    """Whether an actual argument may be taken for an array."""
    return use.passed and (not use.dummies or any(dummy.rank for dummy in use.dummies))


def _backwards(step: Step, launches: Event) -> Iterator[tuple[Step, bool]]:
    """What may run before a step, the latest first, and whether it must have."""
    if step.is_while:
        yield step, False
    for outer in step.outwards():
        for earlier in reversed(outer.body[: step.index]):
            if earlier.is_clause:
                break
            yield earlier, True
        if outer.is_loop or launches.in_conditions(outer):
            yield outer, False
        step = outer
