"""What the calls of intrinsic and library procedures do with their arguments."""

from dataclasses import replace

from fparser.two.Fortran2003 import Subscript_Triplet
from fparser.two.utils import Base

from psyclone_opencl.host.aliases import OUTSIDE
from psyclone_opencl.host.callees import ActualArgument
from psyclone_opencl.host.facts import Copy, How
from psyclone_opencl.host.recorder import Recorder
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.fparser_state import private_fparser
from psyclone_opencl.source.syntax import spelling

_COPY_DUMMIES = {2: ("field_in", "field_out"), 3: ("field", "src", "dest")}


def intrinsic(
    recorder: Recorder, name: str, actuals: list[ActualArgument], call: bool
) -> Reference | None:
    if name in library.INQUIRIES:
        is_pair = name in ("associated", "same_type_as", "extends_type_of")
        for n, actual in enumerate(actuals):
            if not is_pair and (actual.keyword in ("dim", "kind") or (n and not actual.keyword)):
                recorder.use(actual.reference, How.READ)
        null = Symbol(name, attributes={"pointer", "null"})
        return Reference((Part(null),)) if name == "null" else None
    if name == "move_alloc" and (pair := _ordered(actuals[:2], ("from", "to"))):
        source, target = (actual.reference for actual in pair)
        if source and target and target.type:
            recorder.finalise(target)
            recorder.use(target, How.DISCARD)
            recorder.associate(target, source)
            recorder.facts.associations.append((source, None))
            return None
        if source and target:
            recorder.aliases.add((target.field or target).last, source)
            if len(actuals) == 2 and not recorder.facts.has_calls:
                recorder.facts.move = source, target
    for actual in actuals:
        recorder.use(actual.reference, How.WRITE if call else How.READ)
    return None


def procedure(
    recorder: Recorder, name: str, actuals: list[ActualArgument], call: bool
) -> Reference | None:
    """A procedure that a library supplies. One that the table does not list may do anything."""
    if name in library.INQUIRIES:
        return intrinsic(recorder, name, actuals, call)
    how = How.READ if library.only_reads(name, call) else How.WRITE
    if library.keeps_arguments(name) or recorder.mentioned:
        return recorder.foreign(name, [(actual.reference, how) for actual in actuals])
    recorder.facts.has_calls = True
    if name == "exchange_generic":
        recorder.facts.exchange = ()
    if name == "copy_field" and _copy(recorder, actuals):
        return None
    for reference in filter(None, (actual.reference for actual in actuals)):
        _argument(recorder, name, reference, how)
    return None


def _argument(recorder: Recorder, name: str, reference: Reference, how: How) -> None:
    if name in ("c_loc", "loc"):
        recorder.use(reference, How.ESCAPE)
    elif name in ("c_f_pointer", "c_f_procpointer") and reference.last.has("pointer"):
        recorder.associate(reference, Reference((Part(OUTSIDE),)), known=False)
        recorder.callees.has_unseen_values |= name == "c_f_procpointer"
    elif name == "free_field":
        recorder.use(reference, How.DISCARD)
    elif name == "field_checksum" and is_field(reference.type):
        recorder.facts.asks_device = True
        recorder.use(reference, How.FETCH)
    elif name == "set_field" and is_field(reference.type):
        recorder.use(reference.select(library.DATA), How.WRITE)
    else:
        recorder.use(reference, how, passed=True)


def _copy(recorder: Recorder, actuals: list[ActualArgument]) -> bool:
    ordered = _ordered(actuals, _COPY_DUMMIES.get(len(actuals), ()))
    if not ordered:
        return False
    source, target = ordered[0].reference, ordered[len(ordered) == 2].reference
    if source and target and is_field(source.type) and is_field(target.type):
        recorder.facts.copy = Copy(source, target, tuple(spelling(a.node) for a in ordered))
        recorder.facts.results.append(target)
        return True
    for reference, how in ((source, How.READ), (target, How.WRITE)):
        is_whole = reference is not None and is_field(reference.type)
        recorder.use(reference.select(library.DATA) if reference and is_whole else reference, how)
    return True


def method(
    recorder: Recorder, owner: Reference, name: str, actuals: list[ActualArgument]
) -> Reference | None:
    """A type-bound procedure of a library's type, such as `f%get_data()`."""
    if is_field(owner.type) and name in library.FIELD_METHODS:
        return _field_method(recorder, owner, name, actuals)
    if library.is_grid(owner.type) and name == "get_tmask":
        return owner.select(library.GRID.components["tmask"])
    given = [actual.reference for actual in actuals]
    if name == "decompose" or owner.type is library.PLAIN_TYPE:
        for reference in given:
            recorder.use(reference, How.READ if name == "decompose" else How.WRITE)
        return None
    return recorder.foreign(name, [(reference, How.WRITE) for reference in (owner, *given)])


def _field_method(
    recorder: Recorder, owner: Reference, name: str, actuals: list[ActualArgument]
) -> Reference | None:
    facts = recorder.facts
    facts.has_calls = facts.asks_device = True
    for actual in actuals:
        recorder.use(actual.reference, How.WRITE if name == "gather_inner_data" else How.READ)
    if name == "gather_inner_data":
        recorder.use(owner.select(library.DATA), How.READ)
    elif name == "halo_exchange":
        designator = spelling(recorder.step.node.children[0]).rpartition("%")[0].strip()
        given = (f"{a.keyword}=" * bool(a.keyword) + spelling(a.node) for a in actuals)
        facts.exchange = (designator, *given)
    elif name == "set_data":
        recorder.use(owner, How.SEND)
    elif name == "write_to_device":
        # It sends the host's copy even if that is stale; in plain Fortran it does nothing.
        box = _rectangle(owner, actuals)
        recorder.use(Reference((*owner.parts, Part(library.DATA, box))), How.READ)
        facts.sent.append(owner)
    elif name == "get_data" or (name == "read_from_device" and not actuals):
        recorder.use(owner, How.FETCH)
    elif name == "read_from_device":
        facts.fetched.append(owner)
    return replace(owner.select(library.DATA), fetched=True) if name == "get_data" else None


def _ordered(actuals: list[ActualArgument], dummies: tuple[str, ...]) -> list[ActualArgument]:
    """The actuals in the order of the dummies, or none if they do not match."""
    given = {actual.keyword or name: actual for name, actual in zip(dummies, actuals, strict=False)}
    return [given[name] for name in dummies] if set(given) == set(dummies) else []


def _rectangle(field: Reference, actuals: list[ActualArgument]) -> tuple[Base, ...]:
    """The subscripts that the arguments of write_to_device stand for, if it has all four.

    The arguments count from 1, whatever the bounds of the data.
    """
    given = [f"({a.node})" for a in _ordered(actuals[:4], ("startx", "starty", "nx", "ny"))]
    starts = [f"lbound({field}%data, {n}) - 1 + {start}" for n, start in enumerate(given[:2], 1)]
    spans = zip(starts, given[2:], strict=True)
    with private_fparser():
        return tuple(Subscript_Triplet(f"{start}:{start} + {count} - 1") for start, count in spans)
