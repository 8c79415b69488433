"""Turns the facts of a statement into what it needs of the host's copies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from typing import Any

from psyclone_opencl.host.contents import hidden_fields
from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.pointers import Association, Pointers
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference, fields_in, holds_grid, without_subscripts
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


_HARMLESS = (Action.READ, Action.POINT, Action.GRIDS)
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
        Without the implied loops, it also covers each field that they might have picked.
        """
        reference = without_subscripts(reference) if reference and self.over else reference
        action = self.action if self.action in _HARMLESS else Action.WRITE
        return replace(self, action=action, reference=reference, box=(), over=())


class Needs:
    """Works out the needs of each statement, following pointers to their fields."""

    def __init__(
        self, program: HostProgram, launches: Event, takes_hooks: Callable[[Step], bool]
    ) -> None:
        self._program = program
        self._aliases = program.aliases
        self._launches = launches
        self._takes_hooks = takes_hooks
        self.pointers = Pointers(program, launches)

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
        is_data = reference.field or reference.is_grid_array or reference.last.has("pointer")
        if not is_data and use.how is not How.ESCAPE:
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
        elif reference.field and self._has_same_indices(use.reference):
            need = self._narrowed(need, use, step)
        elif not reference.field and reference is use.reference:
            yield from self._of_data(need, step, (), use)
            return
        yield from self._of_data(need, step, ())

    def _has_same_indices(self, reference: Reference) -> bool:
        """Whether it is a field's data, or an associate name for the whole of that."""
        if reference.field:
            return True
        _, selector = self._aliases.selectors[reference.root]
        return bool(selector and selector.field and not selector.parts[-1].subscripts)

    def _narrowed(self, need: Need, use: DataUse, step: Step) -> Need:
        subscripts = use.reference.parts[-1].subscripts
        if all(word(subscript) == ":" for subscript in subscripts):
            is_replaced = use.how is How.ASSIGN and not self._program.facts[step].has_calls
            return replace(need, action=Action.OVERWRITE) if is_replaced else need
        if _is_array(use) and not use.reference.rank:
            return need
        assigned = step.rule in ("Assignment_Stmt", "Where_Stmt") and not use.passed
        if need.action is Action.READ:
            return replace(need, box=subscripts, over=use.loops if all(use.loops) else ())
        return replace(need, box=subscripts) if assigned else need

    def _of_data(
        self, need: Need, step: Step, within: tuple[Step, ...], use: DataUse | None = None
    ) -> Iterator[tuple[Need, Step]]:
        """`need.reference` is still an array here: field data, a grid array or a pointer.

        `use` is given if that is a pointer, as the statement spells it.
        """
        array = need.reference
        assert array
        writes = need.action is not Action.READ
        if array.field:
            if writes or need.obstacle or not array.fetched:
                yield replace(need, reference=array.field), step
            return
        if writes and self._aliases.reaches_grid(array.last):
            yield replace(need, action=Action.GRIDS, reference=None), step
        if not (array.last.has("pointer") or need.obstacle) or not self._aliases.fields(array.last):
            return
        if array.type and not need.obstacle:
            return  # Data has escaped already if a CLASS(*) pointer was aimed at it.
        reaching = None if need.obstacle or step in within else self.pointers.reaching(array, step)
        if use and not need.obstacle and self._takes_hooks(step):
            found = self._at_use(need, use, reaching)
            if found is not None:
                yield from ((each, step) for each in found)
                return
        if reaching is None:
            yield replace(need, reference=array.whole()), step
        for place, target in reaching or ():
            moved = need.moved(self._aliases.unaliased(target))
            yield from self._of_data(moved, place, (*within, step))

    def _at_use(
        self, need: Need, use: DataUse, reaching: list[Association] | None
    ) -> list[Need] | None:
        """Pointing reads nothing, so a pointer's field is best moved where the pointer is used.

        Returns None if neither the field's name nor the pointer can stand for the field there.
        """
        step, pointer = need.origin, use.reference
        if reaching is None:
            only = self.pointers.only_target(pointer)
            if only is None:
                return None
            reaching = [(only[0], replace(only[1], fetched=False))]
        targets = [(place, self._aliases.unaliased(target)) for place, target in reaching]
        if need.action is Action.READ and all(target.fetched for _, target in targets):
            return []
        fields = [target.field for _, target in targets if target.field]
        is_named = len(fields) == len(targets) and all(
            self._program.is_fixed_name(field) and step.scope.lookup(field.root.name) is field.root
            for field in fields
        )
        if not is_named:
            is_traceable = self._aliases.is_only_field_data(pointer.last) and pointer.last.rank < 3
            places = (place for place, _ in self.pointers.associations(pointer.last))
            is_open = is_traceable and all(map(self._takes_hooks, places))
            return [replace(need, reference=pointer.whole())] if is_open else None
        if len(targets) == 1 and _keeps_indices(*targets[0]):
            need = self._narrowed(need, use, step)
        return [replace(need, reference=field) for field in fields]


def _keeps_indices(place: Step, target: Reference) -> bool:
    """Whether a statement aims a pointer at all of a field's data, with the same bounds."""
    is_plain = place.rule == "Pointer_Assignment_Stmt" and place.node.children[1] is None
    spelt = word(place.node.children[2]) if is_plain else ""
    return spelt.endswith("%data") or (
        spelt.endswith("%get_data()") and not target.parts[-1].subscripts
    )


def _is_array(use: DataUse) -> bool:
    """Whether an actual argument may be taken for an array."""
    return use.passed and (not use.dummies or any(dummy.rank for dummy in use.dummies))
