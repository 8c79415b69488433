"""Which variables may stand for the same field or the same data.

The analysis ignores the order of statements, and takes a component of a type for one variable,
whichever object it belongs to. Both can only make it find too many aliases.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Symbol

#: Whatever unseen code hands over.
OUTSIDE = Symbol("", attributes={"computed"}, known_type=UNSEEN_TYPE)
#: Storage that has no name: the value of an expression, or an allocation through a pointer.
_ANONYMOUS = Symbol("")


class Aliases:
    """The variables that each dummy argument, pointer and associate name may stand for."""

    def __init__(self) -> None:
        self._sources: dict[Symbol, set[Symbol]] = defaultdict(set)
        self._origins: dict[Symbol, set[Symbol]] = {}
        #: The construct that makes each associate name, and what the name stands for.
        self.selectors: dict[Symbol, tuple[Step, Reference | None]] = {}

    def add(self, variable: Symbol, target: Reference | None) -> None:
        """Note that a dummy, pointer or associate name may stand for `target`."""
        self._sources[variable].add((target.field or target).last if target else _ANONYMOUS)
        self._origins.clear()

    def origins(self, variable: Symbol) -> set[Symbol]:
        """`variable` and all that it may stand for; the data of a field counts as the field."""
        if variable not in self._origins:
            found, pending = {variable}, [variable]
            while pending:
                new = self._sources.get(pending.pop(), set()) - found
                found |= new
                pending += new
            self._origins[variable] = found
        return self._origins[variable]

    def fields(self, variable: Symbol) -> set[Symbol]:
        return {origin for origin in self.origins(variable) if is_field(origin.derived)}

    def all_fields(self, references: Iterable[Reference]) -> set[Symbol]:
        return {field for reference in references for field in self.fields(reference.last)}

    def named_origins(self, variable: Symbol) -> set[Symbol]:
        return self.origins(variable) - {_ANONYMOUS}

    def is_outside(self, variable: Symbol) -> bool:
        return any(origin.derived is UNSEEN_TYPE for origin in self.origins(variable))

    def reaches_grid(self, variable: Symbol) -> bool:
        return any(origin.has("grid array") for origin in self.origins(variable))

    def is_only_field_data(self, pointer: Symbol) -> bool:
        """Whether a pointer is never associated with anything but the data of fields."""
        return all(
            is_field(origin.derived) or origin.has("pointer", "dummy") or origin in self.selectors
            for origin in self.origins(pointer)
        )

    def expanded(self, reference: Reference) -> Reference:
        """With the selector in place of an associate name at its root, if that is a designator."""
        _, selector = self.selectors.get(reference.root, (None, None))
        if selector is None:
            return reference
        *outer, last = selector.parts
        subscripts = reference.parts[0].subscripts
        if subscripts and last.variable.rank and not last.subscripts:
            last = Part(last.variable, subscripts)
        return replace(reference, parts=(*outer, last, *reference.parts[1:]))

    def unaliased(self, reference: Reference) -> Reference:
        while (outer := self.expanded(reference)) is not reference:
            reference = outer
        return reference
