"""Finds out which pointers, dummy arrays and associate names can be traced to their fields.

Wherever such a name is given the data of a field, the host notes that field under its address.
Wherever it is given an ordinary array, the host drops any note of that address, which can only be
that of a field long gone. So an operation can trust what it finds under an address.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from psyclone_opencl.host.facts import DataUse, How
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.capture import Capture, Surroundings
from psyclone_opencl.host.offload.expressions import StaysOnHost, names_in
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.references import Reference
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import rule_of


@dataclass(frozen=True, eq=False)
class TargetNote:
    """Before `step`, note the field that `array` is the data of; or that it is no field's."""

    step: Step
    array: Reference
    guards: tuple[str, ...]


class Targets:
    def __init__(self, program: HostProgram, may_precede: Callable[[Step], bool]) -> None:
        """`may_precede` says whether a call can be put before a statement."""
        self._program = program
        self._may_precede = may_precede
        self._sources: dict[Symbol, list[tuple[Step, Reference | None]]] = defaultdict(list)
        for step, facts in program.facts.items():
            for pointer, target in facts.associations if step.rule != "Nullify_Stmt" else ():
                self._sources[pointer.last].append((step, target))
            for call in facts.calls:
                for dummy, actual in call.actuals.items():
                    self._sources[dummy].append((step, actual))
        for name, source in program.aliases.selectors.items():
            self._sources[name].append(source)
        self.surroundings = Surroundings(self.may_be_field_data, self.is_traceable)

    def may_be_field_data(self, symbol: Symbol) -> bool:
        aliases = self._program.aliases
        return bool(aliases.fields(symbol)) or aliases.is_outside(symbol)

    def is_traceable(self, symbol: Symbol) -> bool:
        try:
            self.notes(symbol)
        except StaysOnHost:
            return False
        return True

    def notes(self, symbol: Symbol) -> list[TargetNote]:
        """All the notes that tracing a name takes. Raises StaysOnHost if one cannot be made."""
        found, symbols = [], [symbol]
        for name in symbols:
            self._check(name)
            for step, source in self._sources[name]:
                if source is None:
                    raise StaysOnHost(f"'{name.name}' is given an array that has no name")
                if source.root.has("null"):
                    continue
                if _may_be_copied(source, name):
                    raise StaysOnHost(f"'{name.name}' may be given a copy of '{source}'")
                if source.field or not self.may_be_field_data(source.last):
                    found.append(self._note(step, source.whole()))
                elif source.last not in symbols:
                    symbols.append(source.last)
        return found

    def _check(self, symbol: Symbol) -> None:
        is_open = symbol.has("dummy") and symbol.scope.unit in self._program.open
        is_odd = symbol.has("value", "allocatable", "assumed-size", "computed", "result")
        if symbol.rank != 2 or is_open or is_odd or self._program.aliases.is_outside(symbol):
            raise StaysOnHost(f"'{symbol.name}' cannot be traced")

    def _note(self, step: Step, array: Reference) -> TargetNote:
        """The array is named again before its statement, so that must be safe and mean the same."""
        subscripts = [s for part in array.parts for s in part.subscripts]
        is_repeated = any(names_in(s) & self._program.facts[step].indices for s in subscripts)
        is_odd = array.has("computed") or array.last.rank != 2 or step.is_while
        if is_repeated or is_odd or not self._may_precede(step):
            raise StaysOnHost(f"no call can be put before line {step.location.line}")
        capture = Capture(step.scope, self.surroundings, {})
        capture.guard(array)
        return TargetNote(step, array, tuple(capture.outline.guards))

    def passing(self, step: Step) -> Iterator[tuple[Symbol, ...]]:
        """For each array that a statement passes and that may be field data: its dummies."""
        for use in self._program.facts[step].uses:
            if use.how is How.PASS and self.is_field_array(use.reference):
                yield use.dummies

    def is_data_use(self, use: DataUse) -> bool:
        return use.how is not How.POINT and self.is_field_array(use.reference)

    def is_field_array(self, reference: Reference) -> bool:
        """Whether it may be the data of a field, or a piece of that."""
        is_alias = not reference.type and self.may_be_field_data(reference.last)
        is_array = reference.last.rank or reference.last.has("pointer") or reference.last.selector
        return bool(reference.field) or (is_alias and bool(is_array))


def _may_be_copied(source: Reference, name: Symbol) -> bool:
    """A dummy that must be contiguous is given a copy of an array that is not."""
    if not name.has("dummy") or name.has("pointer"):
        return False
    if rule_of(name.shape).startswith("Assumed_Shape") and not name.has("contiguous"):
        return False
    last = source.last
    may_have_gaps = (
        last.has("pointer")
        or last.selector is not None
        or (last.has("dummy") and rule_of(last.shape).startswith("Assumed_Shape"))
    )
    return bool(source.parts[-1].subscripts) or may_have_gaps
