"""Records the facts of one statement: its uses of variables, its calls and its aliases."""

from collections.abc import Iterable
from dataclasses import replace

from psyclone_opencl.host.aliases import OUTSIDE, Aliases
from psyclone_opencl.host.callees import ActualArgument, Callees, CallTargets, fits, pairings
from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.facts import DataUse, Facts, How, ProcedureCall
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.references import Part, Reference
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Symbol


class Recorder:
    """Knows what each kind of use or call implies, and nothing of how it is written."""

    def __init__(self, step: Step, callees: Callees, aliases: Aliases) -> None:
        self.step = step
        self.scope = step.scope
        self.callees = callees
        self.aliases = aliases
        self.facts = Facts()
        #: The implied DO loops round the part of the statement that is being read.
        self.loops: tuple[str, ...] = ()
        #: The procedures that the statement passes or points at, without calling them.
        self.mentioned: dict[Scope, None] = {}

    def use(self, reference: Reference | None, how: How, passed: bool = False) -> None:
        if reference:
            self.facts.uses.append(DataUse(reference, how, passed=passed, loops=self.loops))

    def associate(self, pointer: Reference, target: Reference | None, known: bool = True) -> None:
        self.aliases.add(pointer.last, target)
        self.facts.associations.append((pointer, target if known else None))
        # A pointer in COMMON has other names, and hooks take no CLASS(*) pointer to data.
        is_untyped = pointer.type is not None and target is not None and target.type is None
        is_lost = pointer.type is UNSEEN_TYPE or pointer.last.has("common") or is_untyped
        self.use(target, How.ESCAPE if is_lost else How.POINT)
        if pointer.type is UNSEEN_TYPE:
            self.callees.escaped.update(self.mentioned)

    def call(self, callee: Scope, actuals: dict[Symbol, Reference | None]) -> None:
        self.facts.calls.append(ProcedureCall(self.step, callee, actuals))
        self.facts.has_calls = True
        self.facts.call_count += "elemental" in callee.prefixes
        for dummy, reference in actuals.items():
            self._pass(dummy, reference)

    def bind(
        self, targets: CallTargets, actuals: list[ActualArgument], owner: ActualArgument | None
    ) -> list[Scope]:
        """Note the calls of those targets that fit the arguments, and return them."""
        found = pairings(self.scope, targets, actuals, owner)
        self.facts.call_count += bool(found)
        for callee, pairs in found:
            self.call(callee, {dummy: actual.reference for dummy, actual in pairs.items()})
            roots = [actual.reference.root for actual in pairs.values() if actual.reference]
            for dummy, actual in pairs.items():
                is_reset = dummy.has("intent(out)") and not dummy.has("pointer") and dummy.derived
                if is_reset and actual.reference:
                    self.finalise(actual.reference)
                    is_alone = len(found) == roots.count(actual.reference.root) == 1
                    if is_alone and not callee.result and not targets.unseen:
                        self.use(actual.reference, How.DISCARD, passed=True)
        return [callee for callee, _ in found]

    def _pass(self, dummy: Symbol, reference: Reference | None) -> None:
        self.aliases.add(dummy, reference)
        if reference is None:
            return
        movable = dummy.has("pointer") or (dummy.has("allocatable") and dummy.derived)
        if movable and not dummy.has("intent(in)"):
            self.associate(reference, Reference((Part(dummy),)), known=False)
        if dummy.derived and dummy.has("pointer", "target") and not reference.type:
            self.use(reference, How.ESCAPE)
        if dummy.has("value"):
            self.use(reference, How.READ)
        self.facts.uses.append(DataUse(reference, How.PASS, (dummy,), passed=True))

    def result(self, callees: list[Scope]) -> Reference | None:
        """The value that one of these functions returns."""
        results = [result for callee in callees for result in callee.results]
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
            else:
                self.finalise(Reference((Part(result),)))
        return Reference((Part(variable),))

    def call_implicitly(self, procedures: Iterable[Scope], *given: Reference | None) -> bool:
        """Note calls that the source does not spell out, with their first arguments.

        They may be made any number of times. Returns whether there are any.
        """
        before = len(self.facts.calls)
        for procedure in procedures:
            actuals = dict(zip(procedure.dummies, given, strict=False))
            if all(fits(self.scope, dummy, actual) for dummy, actual in actuals.items()):
                self.call(procedure, actuals)
                self.facts.call_count += 2
        return len(self.facts.calls) > before

    def finalise(self, reference: Reference | None) -> None:
        """Note the final procedures that may run when an object is destroyed or replaced."""
        if not (reference and reference.type and self.callees.has_finalisers):
            return
        for part, _ in contents(reference, self.callees.dynamic_types):
            for member in part.type.lineage() if part.type else ():
                for name in member.finals:
                    assert member.scope
                    self.call_implicitly(self.callees.named(member.scope, name).units, part)

    def foreign(self, name: str, uses: Iterable[tuple[Reference | None, How]]) -> Reference:
        """A call of code that is not analysed. It may keep what it is given, for later calls."""
        self.facts.foreign.append(name)
        self.facts.has_calls = True
        self.facts.call_count += 1
        for reference, how in uses:
            if reference:
                self.facts.uses.append(DataUse(reference, how, passed=True, is_kept=True))
                self._let_bindings_escape(reference)
                is_pointer = reference.last.has("pointer") and not reference.parts[-1].subscripts
                if how is How.EXPOSE and is_pointer:
                    self.associate(reference, Reference((Part(OUTSIDE),)), known=False)
        self.callees.escaped.update(self.mentioned)
        self.call_implicitly(list(self.callees.escaped))
        return Reference((Part(OUTSIDE),))

    def unseen(self, name: str, given: Iterable[Reference | None]) -> Reference:
        """A call of Fortran whose source is missing: it may also use modules and run invokes."""
        self.facts.unseen.append(name)
        return self.foreign(name, [(reference, How.EXPOSE) for reference in given])

    def _let_bindings_escape(self, reference: Reference) -> None:
        """Whoever has an object may call its type-bound procedures and procedure pointers."""
        for part, _ in contents(reference, self.callees.dynamic_types, pointers=True):
            if part.last.has("external"):
                self.mentioned.update(self.callees.indirect)
            for member in part.type.lineage() if part.type else ():
                for name in member.bindings:
                    self.mentioned.update(self.callees.bound(member, name).units)
