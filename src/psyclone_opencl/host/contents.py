"""What an object may hold at run time, beyond what its declared type shows."""

from collections.abc import Callable, Iterable, Iterator

from psyclone_opencl.host.references import Reference, is_field
from psyclone_opencl.semantics.symbols import DerivedType, Symbol

#: Gives the types that a polymorphic variable may have, other than its declared one.
DynamicTypes = Callable[[Symbol], Iterable[DerivedType]]


def contents(
    whole: Reference, dynamic_types: DynamicTypes, pointers: bool = False
) -> Iterator[tuple[Reference, bool]]:
    """An object and its components at any depth, each with whether it is hidden.

    No designator reaches a hidden part without SELECT TYPE, recursion or, with `pointers`,
    a pointer. Hidden parts are listed once for each component, however many paths lead to it.
    """
    seen: set[tuple[Symbol, DerivedType | None]] = set()
    pending: list[tuple[Reference, bool, tuple[DerivedType, ...]]] = [(whole, False, ())]
    for reference, is_hidden, outer in pending:
        derived, variable = reference.type, reference.parts[-1].variable
        is_hidden = is_hidden or derived in outer
        if is_hidden:
            if (reference.last, derived) in seen:
                continue
            seen.add((reference.last, derived))
        yield reference, is_hidden
        if derived is None:
            continue
        for component in (c for member in derived.lineage() for c in member.components.values()):
            if pointers or not component.has("pointer"):
                hides = is_hidden or component.has("pointer")
                pending.append((reference.select(component), hides, (*outer, derived)))
        for other in dynamic_types(variable) if variable.has("class") else ():
            view = Symbol(other.name, attributes={"parent", "computed"}, known_type=other)
            pending.append((reference.select(view), True, outer))


def hidden_fields(whole: Reference, dynamic_types: DynamicTypes) -> list[Reference]:
    """The fields that are copied with an object, but that no hook can name."""
    found = [(r, hidden) for r, hidden in contents(whole, dynamic_types) if is_field(r.type)]
    named = {reference.path for reference, hidden in found if not hidden}
    return [reference for reference, _ in found if reference.path not in named]
