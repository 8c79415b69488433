"""Reads expressions and procedure references into the facts of their statement."""

from dataclasses import replace
from typing import Any

from fparser.two.Fortran2003 import Subscript_Triplet

from psyclone_opencl.host.aliases import OUTSIDE, Aliases
from psyclone_opencl.host.callees import ActualArgument, Callees, Targets, pairings
from psyclone_opencl.host.facts import Copy, DataUse, Facts, How, ProcedureCall
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.idioms import fills_halos
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, DerivedType, Role, Symbol
from psyclone_opencl.source.fparser_state import private_fparser
from psyclone_opencl.source.syntax import (
    Link,
    arguments,
    children,
    identifier,
    items,
    links,
    rule_of,
    spelling,
    word,
)

_INDEXED = ("Io_Implied_Do_Control", "Ac_Implied_Do_Control", "Forall_Triplet_Spec")
_OPERATIONS = ("Expr", "_Operand")
_COPY_DUMMIES = {2: ("field_in", "field_out"), 3: ("field", "src", "dest")}


class Expressions:
    """Reads the expressions of one statement."""

    def __init__(self, step: Step, callees: Callees, aliases: Aliases) -> None:
        self.step = step
        self.scope = step.scope
        self.callees = callees
        self.aliases = aliases
        self.facts = Facts()

    def use(self, reference: Reference | None, how: How, passed: bool = False) -> None:
        if reference:
            self.facts.uses.append(DataUse(reference, how, passed=passed))

    def read(self, node: Any, how: How = How.READ) -> None:
        self.use(self.value(node), how)

    def value(self, node: Any) -> Reference | None:
        """Note what evaluating `node` does, except for the use of the designator returned."""
        if chain := links(node):
            return self.follow(chain)
        parts = list(children(node))
        if rule_of(node) in _INDEXED:
            self.facts.indices.add(word(parts.pop(0)))
        symbols = [item for item in node.children if isinstance(item, str)]
        if rule_of(node).endswith(_OPERATIONS) and symbols:
            return self.operate(
                f"operator({identifier(symbols[0])})", [self.actual(None, p) for p in parts]
            )
        for part in parts:
            self.read(part)
        return None

    def actual(self, keyword: str | None, node: Any) -> ActualArgument:
        return ActualArgument(keyword, node, self.value(node))

    def operate(self, name: str, operands: list[ActualArgument]) -> Reference | None:
        """An operator, which the program may have defined."""
        targets = self.defined(name, operands)
        found = self.bind(targets, operands, None)
        for operand in operands:
            if not (found and operand.reference and operand.reference.type):
                self.use(operand.reference, How.READ)
        return self.result(found)

    def defined(self, name: str, operands: list[ActualArgument]) -> Targets:
        targets = self.callees.named(self.scope, name)
        for operand in operands:
            if operand.reference and operand.reference.type:
                targets += self.callees.bound(operand.reference.type, name)
        return targets

    def follow(self, chain: list[Link], call: bool = False) -> Reference | None:
        """Resolve a chain of names. With `call` it is what a CALL statement names."""
        first, *rest = chain
        entity = self.scope.lookup(first.name)
        if not rest and self.is_procedure(entity, first, call):
            return self._named_procedure(entity, first, call)
        reference = Reference((self._part(self._variable(entity, first.name), first),))
        for link in rest:
            derived = reference.type or UNSEEN_TYPE
            component = derived.component(link.name)
            applied = link is rest[-1] and (call or link.bracketed)
            if applied and (component is None or component.has("external")):
                return self._bound_procedure(reference, link, call)
            unseen = UNSEEN_TYPE if UNSEEN_TYPE in derived.lineage() else library.PLAIN_TYPE
            component = component or Symbol(link.name, known_type=unseen)
            reference = Reference((*reference.parts, self._part(component, link)))
        return reference

    @staticmethod
    def is_procedure(entity: Symbol | None, link: Link, call: bool) -> bool:
        if entity and entity.is_data and not entity.has("external"):
            scalar = not entity.rank and entity.selector is None
            return call or (link.bracketed and scalar and not entity.is_character)
        if entity and entity.is_data and entity.has("pointer", "dummy"):
            return call or link.bracketed
        return call or link.bracketed or bool(entity and entity.role in (Role.PROCEDURE, Role.DATA))

    def _variable(self, entity: Symbol | None, name: str) -> Symbol:
        if entity and entity.is_data:
            return entity
        return Symbol(
            name, known_type=UNSEEN_TYPE if entity and entity.role is Role.UNSEEN else None
        )

    def _part(self, variable: Symbol, link: Link) -> Part:
        for subscript in items(link.listed):
            self.read(subscript)
        return Part(variable, tuple(items(link.listed)) if variable.rank else ())

    def _actuals(self, link: Link) -> list[ActualArgument]:
        return [self.actual(keyword, node) for keyword, node in arguments(link.listed)]

    def _named_procedure(self, entity: Symbol | None, link: Link, call: bool) -> Reference | None:
        meanings = self.scope.meanings(link.name)
        targets = self.callees.named(self.scope, link.name)
        if not (call or link.bracketed):
            self.callees.indirect.update(targets.units)
            return None
        actuals = self._actuals(link)
        known = next((m.name for m in meanings if m.role is Role.LIBRARY), "")
        derived = next((m.known_type for m in meanings if m.role is Role.TYPE), None)
        is_intrinsic = library.is_intrinsic(link.name, call)
        if not is_intrinsic and all(meaning.role is Role.UNSEEN for meaning in meanings):
            targets = self.callees.external(link.name)
            if meanings and all(self.callees.is_harmless(m.module) for m in meanings):
                targets.unseen = False
        if call and self._fills_halos(targets, actuals):
            return None
        if found := self.bind(targets, actuals, None):
            return self.result(found)
        if derived:
            return self._construct(derived, actuals)
        if is_intrinsic or (entity and entity.is_data and entity.has("statement function")):
            return self._intrinsic(link.name, actuals, call)
        if not known and (targets.unseen or targets.procedures):
            return self._unseen(link.name, actuals)
        return self._library(known or link.name, actuals, call)

    def _fills_halos(self, targets: Targets, actuals: list[ActualArgument]) -> bool:
        """Such a call can stay on the device even if its procedure's file is not rewritten."""
        callees = [callee for callee, _ in pairings(self.scope, targets, actuals, None)]
        field = actuals[0].reference if len(callees) == len(actuals) == 1 else None
        if not field or field.type is not library.FIELD or field.rank or self.facts.has_calls:
            return False
        if not fills_halos(callees[0]):
            return False
        self.facts.copy = Copy(field, field, (spelling(actuals[0].node),))
        self.facts.has_calls = True
        return True

    def _bound_procedure(self, owner: Reference, link: Link, call: bool) -> Reference | None:
        actuals, derived = self._actuals(link), owner.type or UNSEEN_TYPE
        targets, this = self.callees.bound(derived, link.name), ActualArgument(None, None, owner)
        if found := self.bind(targets, actuals, this):
            return self.result(found)
        if targets.unseen or targets.procedures:
            return self._unseen(link.name, [this, *actuals])
        if is_field(derived):
            return self._field_method(owner, link.name, actuals)
        if derived is library.GRID and link.name == "get_tmask":
            return owner.select(library.GRID.components["tmask"])
        for actual in actuals:
            self.use(actual.reference, How.READ)
        return None

    def bind(
        self, targets: Targets, actuals: list[ActualArgument], owner: ActualArgument | None
    ) -> list[Scope]:
        """Note the calls of those targets that fit the arguments, and return them."""
        found = pairings(self.scope, targets, actuals, owner)
        for callee, pairs in found:
            given = {dummy: actual.reference for dummy, actual in pairs.items()}
            self.facts.calls.append(ProcedureCall(self.step, callee, given))
            self.facts.has_calls = True
            for dummy, reference in given.items():
                self._pass(dummy, reference)
                is_reset = dummy.has("intent(out)") and not dummy.has("pointer") and dummy.derived
                if is_reset and len(found) == 1 and not callee.result:
                    self.use(reference, How.DISCARD)
        return [callee for callee, _ in found]

    def _pass(self, dummy: Symbol, reference: Reference | None) -> None:
        self.aliases.add(dummy, reference)
        if reference is None:
            return
        movable = dummy.has("pointer") or (dummy.has("allocatable") and dummy.derived)
        if movable and not dummy.has("intent(in)"):
            self.associate(reference, Reference((Part(dummy),)), known=False)
        if dummy.has("value"):
            self.use(reference, How.READ)
        self.facts.uses.append(DataUse(reference, How.PASS, (dummy,), passed=True))

    def associate(self, pointer: Reference, target: Reference | None, known: bool = True) -> None:
        self.aliases.add(pointer.last, target)
        self.facts.associations.append((pointer, target if known else None))
        self.use(target, How.ESCAPE if pointer.type is UNSEEN_TYPE else How.POINT)

    def result(self, callees: list[Scope]) -> Reference | None:
        results = [callee.result for callee in callees if callee.result]
        if not results:
            return None
        kept = results[0].attributes & {"pointer", "class"}
        variable = replace(
            results[0],
            name=callees[0].name,
            declared=results[0].type,
            attributes={"computed", *kept},
        )
        if len({result.derived for result in results}) > 1:
            variable = Symbol(variable.name, attributes={"computed"})
        for result in results:
            if result.has("pointer"):
                variable.attributes.add("pointer")
                self.aliases.add(variable, Reference((Part(result),)))
        return Reference((Part(variable),))

    def _unseen(self, name: str, actuals: list[ActualArgument]) -> Reference:
        self.facts.unseen.append(name)
        self.facts.has_calls = True
        for actual in actuals:
            self.use(actual.reference, How.EXPOSE, passed=True)
        return Reference((Part(OUTSIDE),))

    def _construct(self, derived: DerivedType, actuals: list[ActualArgument]) -> Reference:
        components = [c for member in derived.lineage() for c in member.components.values()]
        pointers = [c for c in components if c.has("pointer")] if derived.scope else []
        for actual in actuals:
            self.use(actual.reference, How.READ)
            for component in pointers if actual.reference else ():
                if actual.keyword in (None, component.name):
                    self.associate(Reference((Part(component),)), actual.reference)
        attributes = {"computed", "new"} if derived is library.FIELD else {"computed"}
        return Reference((Part(Symbol(derived.name, attributes=attributes, known_type=derived)),))

    def _intrinsic(self, name: str, actuals: list[ActualArgument], call: bool) -> Reference | None:
        if name in library.INQUIRIES:
            for actual in actuals[1 + (name in ("associated", "same_type_as")) :]:
                self.use(actual.reference, How.READ)
            return (
                Reference((Part(Symbol(name, attributes={"pointer", "null"})),))
                if name == "null"
                else None
            )
        if name == "move_alloc" and (pair := _ordered(actuals[:2], ("from", "to"))):
            source, target = (actual.reference for actual in pair)
            if source and target and target.type:
                self.use(target, How.DISCARD)
                self.associate(target, source)
                return None
        for actual in actuals:
            self.use(actual.reference, How.WRITE if call else How.READ)
        return None

    def _library(self, name: str, actuals: list[ActualArgument], call: bool) -> Reference | None:
        if name in library.INQUIRIES:
            return self._intrinsic(name, actuals, call)
        self.facts.has_calls = True
        if name == "copy_field" and self._copy(actuals):
            return None
        for actual in actuals:
            if reference := actual.reference:
                self._library_argument(name, reference, call)
        return None

    def _library_argument(self, name: str, reference: Reference, call: bool) -> None:
        if name in ("c_loc", "loc"):
            self.use(reference, How.ESCAPE)
        elif name == "c_f_pointer" and reference.last.has("pointer"):
            self.associate(reference, None)
        elif name == "free_field":
            self.use(reference, How.DISCARD)
        elif name == "field_checksum" and is_field(reference.type):
            self.facts.asks_device = True
            self.use(reference, How.FETCH)
        elif name == "set_field" and is_field(reference.type):
            self.use(reference.select(library.DATA), How.WRITE)
        else:
            reads = library.only_reads(name, call)
            self.use(reference, How.READ if reads else How.WRITE, passed=True)

    def _copy(self, actuals: list[ActualArgument]) -> bool:
        ordered = _ordered(actuals, _COPY_DUMMIES.get(len(actuals), ()))
        if not ordered:
            return False
        source, target = ordered[0].reference, ordered[len(ordered) == 2].reference
        if source and target and is_field(source.type) and is_field(target.type):
            self.facts.copy = Copy(source, target, tuple(spelling(a.node) for a in ordered))
            self.facts.results.append(target)
            return True
        for reference, how in ((source, How.READ), (target, How.WRITE)):
            is_whole = reference is not None and is_field(reference.type)
            self.use(reference.select(library.DATA) if reference and is_whole else reference, how)
        return True

    def _field_method(
        self, owner: Reference, name: str, actuals: list[ActualArgument]
    ) -> Reference | None:
        self.facts.has_calls = self.facts.asks_device = True
        for actual in actuals:
            self.use(actual.reference, How.WRITE if name == "gather_inner_data" else How.READ)
        if name == "gather_inner_data":
            self.use(owner.select(library.DATA), How.READ)
        elif name == "set_data":
            self.use(owner, How.SEND)
        elif name == "write_to_device":
            # It sends the host's copy even if that is stale; in plain Fortran it does nothing.
            self.use(Reference((*owner.parts, Part(library.DATA, _rectangle(actuals)))), How.READ)
        elif name == "get_data" or (name == "read_from_device" and not actuals):
            self.use(owner, How.FETCH)
        return replace(owner.select(library.DATA), fetched=True) if name == "get_data" else None


def _ordered(actuals: list[ActualArgument], dummies: tuple[str, ...]) -> list[ActualArgument]:
    """The actuals in the order of the dummies, or none if they do not match."""
    given = {actual.keyword or name: actual for name, actual in zip(dummies, actuals, strict=False)}
    return [given[name] for name in dummies] if set(given) == set(dummies) else []


def _rectangle(actuals: list[ActualArgument]) -> tuple[Any, ...]:
    """The subscripts that the arguments of write_to_device stand for, if it has all four."""
    given = [f"({a.node})" for a in _ordered(actuals[:4], ("startx", "starty", "nx", "ny"))]
    spans = zip(given[:2], given[2:], strict=True)
    with private_fparser():
        return tuple(Subscript_Triplet(f"{start}:{start} + {count} - 1") for start, count in spans)
