"""Reads expressions and procedure references into the facts of their statement."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fparser.two.utils import Base

from psyclone_opencl.host import library_calls
from psyclone_opencl.host.callees import ActualArgument, CallTargets, pairings
from psyclone_opencl.host.facts import Copy, How
from psyclone_opencl.host.idioms import fills_halos
from psyclone_opencl.host.recorder import Recorder
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, DerivedType, Role, Symbol
from psyclone_opencl.source.syntax import (
    Link,
    arguments,
    children,
    descendants,
    identifier,
    items,
    links,
    rule_of,
    spelling,
    word,
)

#: The grammar rules of operators, which a program may define.
OPERATIONS = re.compile(r"(Level_[1-5]_(Unary_)?)?Expr|(Add|Mult|And|Or|Equiv)_Operand")
#: The rules whose first name is the index of an implied loop.
INDEXED = re.compile(r"(Io|Ac)_Implied_Do_Control|Forall_Triplet_Spec")
#: The rules that do nothing but read the expressions inside them.
ONLY_READING = re.compile(
    r"\w+_List|\w+_Literal_Constant|(Binary|Octal|Hex)_Constant|Parenthesis|Null_Init"
    r"|Array_Constructor|Ac_Spec|(Actual_Arg|Component|Alt_Return)_Spec"
    r"|Subscript_Triplet|Substring_Range|Array_Section|Substring|Bounds_(Spec|Remapping)"
    r"|Io_Unit|Format|Label|Stop_Code|Loop_Control|Forall_Header|Case_(Selector|Value_Range)"
    r"|(Allocate|Explicit|Assumed|Deferred)_Shape_Spec|Assumed_Size_Spec|Char_Length"
    r"|(Intrinsic|Declaration|Derived)_Type_Spec|(Kind|Length|Char)_Selector"
    r"|Type_Param_(Value|Spec)"
)


class Expressions(Recorder):
    """Reads the expressions of one statement."""

    def read(self, node: Base, how: How = How.READ) -> None:
        self.use(self.value(node), how)

    def value(self, node: Base) -> Reference | None:
        """Note what evaluating `node` does, except for the use of the designator returned."""
        if chain := links(node):
            return self.follow(chain)
        rule, parts = rule_of(node), list(children(node))
        if OPERATIONS.fullmatch(rule):
            symbol = next(item for item in node.children if isinstance(item, str))
            operands = [self.actual(None, part) for part in parts]
            return self.operate(f"operator({identifier(symbol)})", operands)
        if rule in ("Ac_Implied_Do", "Io_Implied_Do"):
            with self.implied_loop(node.children[1]):
                self.read(node.children[0])
            return None
        if INDEXED.fullmatch(rule):
            self.facts.indices.add(word(parts.pop(0)))
        elif not ONLY_READING.fullmatch(rule):
            return self.assume_the_worst(node)
        for part in parts:
            self.read(part)
        return None

    @contextmanager
    def implied_loop(self, control: Base) -> Iterator[None]:
        """What is read inside is repeated by an implied DO with this control."""
        start, outer = len(self.facts.uses), self.loops
        self.read(control)
        # A hook repeats the control, which must then need no hook of its own.
        is_plain = not any(
            x.reference.field or x.reference.has("pointer") for x in self.facts.uses[start:]
        )
        self.loops = (*outer, spelling(control) if is_plain else "")
        yield
        self.loops = outer

    def assume_the_worst(self, node: Base) -> Reference:
        """What is not understood counts as unseen code that is given all that it names."""
        names = [word(inner) for inner in descendants(node) if rule_of(inner) == "Name"]
        return self.unseen(str(node), [self.follow([Link(name)]) for name in names])

    def actual(self, keyword: str | None, node: Base) -> ActualArgument:
        return ActualArgument(keyword, node, self.value(node))

    def operate(self, name: str, operands: list[ActualArgument]) -> Reference | None:
        """An operator, which the program may have defined."""
        targets = self.defined(name, operands)
        found = self.bind(targets, operands, None)
        if targets.unseen:
            return self.unseen(name, [operand.reference for operand in operands])
        for operand in operands:
            if not (found and operand.reference and operand.reference.type):
                self.use(operand.reference, How.READ)
        return self.result(found)

    def defined(self, name: str, operands: list[ActualArgument]) -> CallTargets:
        """The procedures that may define an operator or assignment for these operands."""
        targets = self.callees.named(self.scope, name)
        types = [x.reference.type for x in operands if x.reference and x.reference.type]
        # A name from an unseen module has UNSEEN_TYPE, but is most likely a number.
        objects = [derived for derived in types if derived is not UNSEEN_TYPE]
        for derived in objects:
            targets += self.callees.bound(derived, name)
        is_new = name.startswith("operator(.") and name[9:-1] not in library.DOTTED_OPERATORS
        modules = [m.module for m in self.scope.meanings(name) if m.role is Role.UNSEEN]
        targets.unseen |= not all(map(self.callees.is_harmless, modules))
        targets.unseen &= bool(objects) or is_new
        return targets

    def follow(self, chain: list[Link], call: bool = False) -> Reference | None:
        """Resolve a chain of names. With `call` it is what a CALL statement names."""
        first, *rest = chain
        entity = self.scope.lookup(first.name)
        if not rest and self.is_procedure(entity, first, call):
            return self._named_procedure(entity, first, call)
        reference = Reference((self._part(self._variable(entity, first.name), first),))
        for link in rest:
            component = self._component(reference, link.name)
            applied = link is rest[-1] and (call or link.bracketed)
            if applied and (call or component is None or component.has("external")):
                return self._bound_procedure(reference, link)
            if component is None:
                component = self._unknown_component(reference, link.name)
            elif component.has("external"):
                self.mentioned.update(self.callees.indirect)
            reference = Reference((*reference.parts, self._part(component, link)))
        return reference

    def _component(self, owner: Reference, name: str) -> Symbol | None:
        derived = owner.type or UNSEEN_TYPE
        return derived.component(name) or self.callees.added_component(derived, name)

    def _unknown_component(self, owner: Reference, name: str) -> Symbol:
        """What a model's own field_mod adds to a field may be another way to its data."""
        if is_field(owner.type):
            self.foreign(name, [(owner, How.WRITE)])
        lineage = owner.type.lineage() if owner.type else [UNSEEN_TYPE]
        is_plain = {UNSEEN_TYPE, library.FIELD}.isdisjoint(lineage)
        return Symbol(name, known_type=library.PLAIN_TYPE if is_plain else UNSEEN_TYPE)

    @staticmethod
    def is_procedure(entity: Symbol | None, link: Link, call: bool) -> bool:
        if entity and entity.is_data and not entity.has("external"):
            scalar = not entity.rank and entity.selector is None
            is_substring = entity.is_character and ":" in word(link.listed)
            return call or (link.bracketed and scalar and not is_substring)
        if entity and entity.is_data and entity.has("pointer", "dummy"):
            return call or link.bracketed
        return call or link.bracketed or bool(entity and entity.role in (Role.PROCEDURE, Role.DATA))

    def _variable(self, entity: Symbol | None, name: str) -> Symbol:
        if entity and entity.is_data:
            if entity.has("external"):
                self.mentioned.update(self.callees.indirect)
            return entity
        if entity and entity.role is Role.GENERIC:  # It may share its name with a specific one.
            self._mention(name)
        is_unseen = entity is not None and entity.role is Role.UNSEEN
        return Symbol(name, known_type=UNSEEN_TYPE if is_unseen else None)

    def _part(self, variable: Symbol, link: Link) -> Part:
        for subscript in items(link.listed):
            self.read(subscript)
        return Part(variable, tuple(items(link.listed)) if variable.rank else (), link.name)

    def _actuals(self, link: Link) -> list[ActualArgument]:
        return [self.actual(keyword, node) for keyword, node in arguments(link.listed)]

    def _mention(self, name: str) -> None:
        """A procedure is passed or pointed at, so an indirect call may run it."""
        targets = self.callees.named(self.scope, name)
        self.callees.indirect.update(targets.units)
        self.callees.has_unseen_values |= targets.unseen or bool(targets.foreign)
        self.mentioned.update(targets.units)

    def _named_procedure(self, entity: Symbol | None, link: Link, call: bool) -> Reference | None:
        name, meanings = link.name, self.scope.meanings(link.name)
        if not (call or link.bracketed):
            self._mention(name)
            return None
        actuals = self._actuals(link)
        if self._statement_function(name, actuals):
            return None
        targets = self.callees.named(self.scope, name)
        known = next((m.name for m in meanings if m.role is Role.LIBRARY), "")
        derived = next((m.known_type for m in meanings if m.role is Role.TYPE), None)
        is_declared = any(m.has("external", "dummy") or m.role is Role.PROCEDURE for m in meanings)
        is_listed = any(m.has("listed") for m in meanings)
        is_intrinsic = library.is_intrinsic(name, call) and not is_declared and not is_listed
        if is_intrinsic and not targets.is_generic:
            targets = CallTargets()
        elif all(meaning.role is Role.UNSEEN for meaning in meanings):
            targets = CallTargets(unseen=True) if is_listed else self.callees.external(name)
            if meanings and all(self.callees.is_harmless(m.module) for m in meanings):
                self._harmless(targets, actuals)
                return None
        if call and self._fills_halos(targets, actuals):
            return None
        if (found := self._dispatch(name, targets, actuals, None, derived is not None)) is not None:
            # Among the user's procedures of a generic name there may also be a library's.
            for actual in actuals if known or is_intrinsic else ():
                if actual.reference and (known or not actual.reference.type):
                    self.use(actual.reference, How.WRITE if call else How.READ, passed=True)
            return found[0]
        if derived:
            return self._construct(derived, actuals)
        if is_intrinsic:
            return library_calls.intrinsic(self, name, actuals, call)
        if not known and (targets.procedures or not library.is_procedure(name)):
            return self.unseen(name, [actual.reference for actual in actuals])
        return library_calls.procedure(self, known or name, actuals, call)

    def _harmless(self, targets: CallTargets, actuals: list[ActualArgument]) -> None:
        """A procedure of a module that cannot be parsed, but has no means to keep anything."""
        self.bind(targets, actuals, None)
        self.facts.has_calls = True
        for actual in actuals:
            self.use(actual.reference, How.WRITE, passed=True)

    def _dispatch(
        self,
        name: str,
        targets: CallTargets,
        actuals: list[ActualArgument],
        owner: ActualArgument | None,
        may_construct: bool = False,
    ) -> tuple[Reference | None] | None:
        """Call the user's procedures. Returns the result, or None if none of them fits."""
        given = [actual.reference for actual in ([owner] if owner else []) + actuals]
        if any(reference and reference.type is UNSEEN_TYPE for reference in given):
            self.callees.has_unseen_values = True  # A name from there may be a procedure's.
        found = self.bind(targets, actuals, owner)
        unparsed = [unit for unit in targets.units if unit.unparsed]
        for unit in unparsed:
            self.call(unit, {})
        if targets.unseen:
            return (self.unseen(name, given),)
        if unparsed:
            return (self.foreign(name, [(reference, How.EXPOSE) for reference in given]),)
        if targets.foreign:
            return (self._call_c(name, targets, actuals),)
        if found and may_construct:  # The generic's functions may not fit after all.
            for reference in given:
                self.use(None if reference and reference.type else reference, How.READ)
        return (self.result(found),) if found else None

    def _call_c(self, name: str, targets: CallTargets, actuals: list[ActualArgument]) -> Reference:
        """C reaches only what it is given, and its interface says what it leaves unchanged."""
        interfaces = CallTargets([(body, None) for body in targets.foreign])
        pairs = [
            x for _, given in pairings(self.scope, interfaces, actuals, None) for x in given.items()
        ]
        uses = []
        for actual in actuals:
            dummies = [dummy for dummy, given in pairs if given is actual]
            if dummies and all(dummy.has("value") for dummy in dummies):
                self.use(actual.reference, How.READ)
            else:
                reads = dummies and all(
                    d.has("intent(in)") and not d.has("pointer") for d in dummies
                )
                uses.append((actual.reference, How.READ if reads else How.WRITE))
        return self.foreign(name, uses)

    def _statement_function(self, name: str, actuals: list[ActualArgument]) -> bool:
        defined = self.callees.statement_functions
        home = next((s for s in self.scope.outwards() if (s, name) in defined), None)
        if home is None or self.scope.lookup(name) is not home.lookup(name):
            return False
        for actual in actuals:
            self.use(actual.reference, How.READ)
        definition = defined[home, name]
        self.facts.calls += [replace(call, step=self.step) for call in definition.calls]
        self.facts.foreign += definition.foreign
        self.facts.call_count += 2 * definition.call_count
        self.facts.has_calls |= definition.has_calls
        return True

    def _fills_halos(self, targets: CallTargets, actuals: list[ActualArgument]) -> bool:
        """Such a call can stay on the device even if its procedure's file is not rewritten."""
        callees = [callee for callee, _ in pairings(self.scope, targets, actuals, None)]
        field = actuals[0].reference if len(callees) == len(actuals) == 1 else None
        if not field or field.type is not library.FIELD or field.rank or self.facts.has_calls:
            return False
        if targets.unseen or not fills_halos(callees[0]):
            return False
        self.facts.copy = Copy(field, field, (spelling(actuals[0].node),))
        self.facts.has_calls = True
        return True

    def _bound_procedure(self, owner: Reference, link: Link) -> Reference | None:
        actuals, derived = self._actuals(link), owner.type or UNSEEN_TYPE
        targets, this = self.callees.bound(derived, link.name), ActualArgument(None, None, owner)
        found = self._dispatch(link.name, targets, actuals, this)
        declaring = (m for m in derived.lineage() if link.name in {*m.bindings, *m.components})
        if next(declaring, None) is None and UNSEEN_TYPE not in derived.lineage():
            # The library's own binding may run, even if an extension overrides it.
            result = library_calls.method(self, owner, link.name, actuals)
            if found and self.facts.exchange:
                self.facts.exchange = ()
            return self._either(result, found[0]) if found else result
        if found:
            return found[0]
        return self.unseen(link.name, [actual.reference for actual in (this, *actuals)])

    def _either(self, first: Reference | None, second: Reference | None) -> Reference | None:
        if not (first and second):
            return first or second
        self.aliases.add(second.last, first)
        return second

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
