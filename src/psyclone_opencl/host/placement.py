"""Chooses the statement before which a hook goes, within one procedure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from psyclone_opencl.host.facts import How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.needs import Action, Need
from psyclone_opencl.host.order import Event
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import RANGES, Reference, without_subscripts
from psyclone_opencl.host.regions import directives_before, enclosing_region
from psyclone_opencl.host.search import used_files
from psyclone_opencl.host.sweeps import is_short, names_in, sources, span_count
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.semantics.types import type_of_symbol
from psyclone_opencl.source.syntax import children, links, rule_of, word

_JUMPS = re.compile(r"\b(go\s*to|return|(exit|cycle)\s+\w|(err|end|eor)\s*=)|\)\s*\d+\s*,")
#: The actions that make sense only directly before their statement.
_AT_STATEMENT = (Action.RELEASE, Action.HAND_OVER, Action.TAKE_OVER)
_PLAIN_INTRINSICS = ("size", "lbound", "ubound", "min", "max", "mod", "modulo", "abs", "int")


@dataclass(frozen=True)
class Hook:
    """A need, and where it is met. In `need.box`, None stands for a whole dimension."""

    need: Need
    step: Step
    #: Before each test of a DO WHILE loop, and not only before the loop.
    each_test: bool = False


def is_sealed(step: Step) -> bool:
    """Whether no call may be put next to a statement."""
    outwards = list(step.outwards())
    region = enclosing_region(step)
    masked = any(outer.rule == "Where_Construct" or outer.is_concurrent for outer in outwards)
    return masked or region not in (None, step) or step.ends_loop


def with_distinct_name(hook: Hook) -> Hook:
    """Hooks are told apart by their text, and a module's field may have a namesake at a call."""
    reference = hook.need.reference
    if reference is None or hook.step.scope.lookup(reference.root.name) is reference.root:
        return hook
    first, *rest = reference.parts
    first = replace(first, local_name=f"{reference.root.scope.name}.{reference.root.name}")
    return replace(hook, need=replace(hook.need, reference=Reference((first, *rest))))


class Placement:
    """Finds the statement before which a hook is valid and runs least often."""

    def __init__(self, program: HostProgram, launches: Event, rebinds: Event) -> None:
        self._program = program
        self._launches = launches
        self._rebinds = rebinds
        self._changed = cache(self._changed_in)
        self._written = cache(self._written_in)

    def place(self, need: Need, step: Step) -> Hook | None:
        """The hook for a need, or None if it cannot be met inside the step's procedure."""
        facts = self._program.facts[step]
        if not self._repeats_hook(need, step):
            need = self._over(replace(need, over=()), facts.indices, step)
        while not self._can_stand(need, step):
            outer = self._way_out(need, step)
            if outer is None or outer.parent is None or need.action in _AT_STATEMENT:
                return None
            need, step = self._widened(need, step), outer
        if step.is_while and not self._is_steady(need, step):
            return Hook(need, step, each_test=True)
        if step.is_while:
            need = self._across(need, step)
        return self._hoisted(need, step)

    def _can_stand(self, need: Need, step: Step) -> bool:
        if step.is_clause or step.rule == "Declaration" or is_sealed(step):
            return False
        return need.reference is None or self._is_nameable(need.reference, step, need.origin)

    def _way_out(self, need: Need, step: Step) -> Step | None:
        """The next place further out, unless something on the way would undo a hook there."""
        parent = step.parent
        if parent is None or step.is_clause or step.rule == "Declaration":
            return None if parent and self._launches.in_conditions(parent) else parent
        region = enclosing_region(step)
        outer = region if region and region is not step else parent
        between = [outer] if outer in step.outwards() else _siblings(outer, step)
        movable = need.reference is not None and need.reference.has("pointer", "allocatable")
        events = [self._launches, self._rebinds] if movable else [self._launches]
        return None if any(event.within(s) for event in events for s in between) else outer

    def _widened(self, need: Need, step: Step) -> Need:
        """What to ask for further out, where subscripts and associate names have no meaning."""
        reference = need.reference
        if reference and self._program.aliases.selectors.get(reference.root, [0])[0] is step.parent:
            reference = self._program.aliases.expanded(reference)
        return need.moved(reference and without_subscripts(reference))

    def _over(self, need: Need, indices: set[str], step: Step) -> Need:
        """Without the subscripts that cannot be evaluated before their statement."""

        def usable(subscripts: Iterable[Any]) -> bool:
            return all(self._is_plain(s, step) and not names_in(s) & indices for s in subscripts)

        parts = need.reference.parts if need.reference else ()
        has_section = any(part.subscripts and part.rank for part in parts[:-1])
        if need.reference and (has_section or not all(usable(p.subscripts) for p in parts)):
            return need.moved(without_subscripts(need.reference))
        box = tuple(subscript if usable([subscript]) else None for subscript in need.box)
        return replace(need, box=box if any(box) and not step.scope.lookup("int") else ())

    def _is_plain(self, node: Any, step: Step) -> bool:
        """Whether a subscript is made of scalars that can be evaluated twice, without a field."""
        chain = links(node)
        if chain is None:
            is_array = rule_of(node) == "Array_Constructor"
            return not is_array and all(self._is_plain(child, step) for child in children(node))
        entity = step.scope.lookup(chain[0].name)
        if entity is None and chain[0].name in _PLAIN_INTRINSICS[:3]:
            return "," in word(node) and "(" not in word(chain[0].listed)
        for link in chain:
            variable = entity if entity and entity.is_data else Symbol(link.name)
            is_call = link.bracketed and not variable.rank
            if is_call and (entity or link.name not in _PLAIN_INTRINSICS):
                return False
            if variable.rank and (not link.bracketed or ":" in word(link.listed)):
                return False
            if variable.rank and type_of_symbol(step.scope, variable).base in ("real", ""):
                return False
            if link.listed and not self._is_plain(link.listed, step):
                return False
            following = chain[chain.index(link) + 1 :]
            derived = variable.derived
            entity = derived.component(following[0].name) if derived and following else None
        return True

    def _is_nameable(self, reference: Reference, step: Step, origin: Step) -> bool:
        for part in reference.parts:
            variable = part.variable
            if variable.has("computed") or (variable.has("assumed-size") and not part.subscripts):
                return False
            is_private = variable.has("component") and variable.has("private")
            if is_private and variable.declared_in not in list(step.scope.outwards()):
                return False
        if step.unit is origin.unit and not self._is_still_meant(reference, origin):
            return False
        root = reference.root
        return step.scope.lookup(root.name) is root or self._can_import(root, step)

    def _is_still_meant(self, reference: Reference, origin: Step) -> bool:
        """Whether a selector, put in place of its associate name, still names the same thing."""
        for construct in origin.outwards():
            for owner, selector in self._program.aliases.selectors.values():
                if owner is construct and selector and selector.parts[0] is reference.parts[0]:
                    if reference.has("pointer", "allocatable") and self._rebinds.within(construct):
                        return False
                    if not all(self._is_fixed(p.subscripts, construct) for p in reference.parts):
                        return False
        return True

    def _can_import(self, variable: Symbol, step: Step) -> bool:
        module = variable.declared_in
        if module is None or module.category != "module" or module in step.scope.outwards():
            return False
        # Importing it under another name would hide it from the procedure's own USE.
        is_used = any(use.module == module.name and not use.only for use in step.unit.uses)
        if is_used and step.unit.lookup(variable.name) is variable:
            return False
        circular = step.scope.file in used_files(self._program.semantics, [module.file])
        return module.is_public(variable.name) and not circular

    def _hoisted(self, need: Need, step: Step) -> Hook:
        """Leave the loops that launch nothing, but no branch that may keep a transfer rare."""
        best = Hook(self._in_place(need, step), step)
        if need.action in (Action.HALOS, Action.REPLACE, *_AT_STATEMENT) or best.need.over:
            return best
        need = best.need if need.over else need
        is_scattered = bool(need.box) and not self._is_sweep(need, step)
        for outer in step.outwards():
            if outer.parent is None or not self._is_steady(need, outer):
                break
            if outer.is_branch and not (best.step is step and self._is_per_point(need, outer)):
                break
            if outer.is_loop:
                across = self._across(need, outer)
                spans = span_count(best.need.box) if best.need.box else 2
                is_few = is_short(outer) and spans < 2
                if is_scattered and (is_few or not (spans or across.box)):
                    break  # The runtime moves the points of one step together.
                best = Hook(across, outer)
        return best

    def _is_steady(self, need: Need, construct: Step) -> bool:
        """Whether one hook before a construct serves for all of it."""
        if self._launches.within(construct) or self._rebinds.within(construct):
            return False
        if construct.has_preprocessor_lines or not self._can_stand(need, construct):
            return False
        parts = need.reference.parts if need.reference else ()
        return all(self._is_fixed(part.subscripts, construct) for part in parts)

    def _is_per_point(self, need: Need, branch: Step) -> bool:
        """Whether a branch picks points of a loop, like a mask, and cannot guard the field."""
        parts = need.reference.parts if need.reference else ()
        if any(part.subscripts or part.variable.has("pointer") for part in parts):
            return False
        loop = next((outer for outer in branch.outwards() if outer.is_loop), None)
        terms = word(branch.node.children[0]).split(".and.")
        return loop is not None and all(names_in(term) & self._changed(loop) for term in terms)

    def _in_place(self, need: Need, step: Step) -> Need:
        """A sweep in pieces would be many transfers, where one is enough."""
        if not need.box:
            return need
        has_directive = directives_before(step.scope.file, step.statement)
        is_sweep = not span_count(need.box) and self._is_sweep(need, step)
        unfit = is_sweep or (has_directive and need.action is Action.WRITE)
        return need.moved(need.reference) if unfit else need

    def _is_sweep(self, need: Need, step: Step) -> bool:
        """Whether the loops round a statement take its box over the field in both directions."""
        loops = [outer for outer in step.outwards() if outer.is_loop]
        loops = [loop for loop in loops if not self._launches.within(loop)]
        used = sources(filter(None, need.box), loops[-1]) if loops else set()
        indices = [self._program.facts[loop].indices for loop in loops if not is_short(loop)]
        moving = used & set().union(*indices)
        return bool(moving) and len(moving) + max(span_count(need.box), len(need.over)) > 1

    def _repeats_hook(self, need: Need, step: Step) -> bool:
        """Whether a hook can run through the implied loops of its statement, point by point."""
        if not (need.over and need.box and need.reference) or step.rule == "Read_Stmt":
            return False
        controls = [control.partition("=") for control in need.over]
        indices = {word(index) for index, _, _ in controls}
        outer = [subscript for part in need.reference.parts for subscript in part.subscripts]
        is_plain = all(
            rule_of(s) not in RANGES and self._is_plain(s, step) for s in (*outer, *need.box)
        )
        moving = [names_in(subscript) & indices for subscript in need.box]
        is_sweep, is_strip = len(set().union(*moving)) > 1, any(moving) and not all(moving)
        is_unknown = any(word(index) in names_in(bounds) for index, _, bounds in controls)
        used = set().union(*map(names_in, (*outer, *need.box, *need.over)))
        is_unknown |= bool(used & self._program.facts[step].indices - indices)
        later = (part.variable for part in need.reference.parts[1:])
        is_guarded = bool(outer) and any(v.has("pointer", "allocatable") for v in later)
        has_calls = self._program.facts[step].has_calls or step.scope.lookup("int")
        is_simple = not (has_calls or step.is_while or is_unknown or is_guarded)
        return is_plain and is_simple and not is_sweep and not is_strip

    def _across(self, need: Need, loop: Step) -> Need:
        """A loop along a row or column needs only that strip."""
        box = tuple(s if s and self._is_fixed([s], loop) else None for s in need.box)
        is_strip = any(s is not None and rule_of(s) not in RANGES for s in box)
        if is_strip and (need.action is Action.READ or self._runs_straight(loop)):
            return replace(need, box=box)
        return need.moved(need.reference)

    def _runs_straight(self, loop: Step) -> bool:
        """Whether a hook after the loop is sure to run, and no call inside can fetch the field."""
        if loop.end is None or directives_before(loop.scope.file, loop.statement):
            return False
        return not any(
            self._program.facts[step].has_calls or _JUMPS.search(step.statement.bare.lower())
            for step in loop.walk()
        )

    def _is_fixed(self, subscripts: Iterable[Any], construct: Step) -> bool:
        """Whether subscripts mean the same before a construct as anywhere inside it."""
        names = {name for subscript in subscripts for name in names_in(subscript)}
        if not names:
            return True
        steps = list(construct.walk())
        calls = any(self._program.facts[s].calls or self._program.facts[s].foreign for s in steps)
        for name in names:
            entity = construct.scope.lookup(name)
            if name in self._changed(construct):
                return False
            if any(scope.lookup(name) is not entity for scope in {s.scope for s in steps}):
                return False
            if entity and entity.is_data and _may_change_unnamed(entity, construct, calls):
                return False
            if entity and entity.is_data and self._is_changed_by_alias(entity, construct):
                return False
        return True

    def _changed_in(self, construct: Step) -> set[str]:
        """The variables that a construct may define, leaving aside the data of fields."""
        indices = (self._program.facts[step].indices for step in construct.walk())
        return {reference.root.name for reference in self._written(construct)}.union(*indices)

    def _written_in(self, construct: Step) -> list[Reference]:
        written = []
        for step in construct.walk():
            for use in self._program.facts[step].uses:
                reference = self._program.aliases.unaliased(use.reference)
                if (
                    use.how not in (How.SEND, How.EXPIRE)
                    and not reference.field
                    and self._program.writes(use)
                ):
                    written += [reference, use.reference]
        return written

    def _is_changed_by_alias(self, variable: Symbol, construct: Step) -> bool:
        """Whether an object is defined through a pointer to it, or through what it stands for."""
        if not variable.derived:
            return False
        origins = self._program.aliases.origins
        parts = (part for reference in self._written(construct) for part in reference.parts)
        return any(origins(part.variable) & origins(variable) for part in parts)


def _may_change_unnamed(variable: Symbol, construct: Step, calls: bool) -> bool:
    """Whether a variable may be changed under another name, or by a procedure that is called."""
    if variable.has("parameter"):
        return False
    if variable.derived is None and (variable.has("pointer", "target") or variable.selector):
        return True
    unit, home = construct.unit, variable.declared_in
    is_local = home is not None and home.unit is unit and not unit.contained
    # A variable in COMMON counts as saved.
    return calls and (variable.has("save") or not is_local)


def _siblings(first: Step, step: Step) -> list[Step]:
    """From `first` to the construct that holds `step`."""
    assert first.parent
    last = next(s for s in (step, *step.outwards()) if s.parent is first.parent)
    return first.parent.body[first.index : last.index + 1]
