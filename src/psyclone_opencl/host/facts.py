"""What one statement does, as far as fields are concerned."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.references import Reference
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol


class How(Enum):
    """What a statement does with a variable."""

    READ = auto()
    WRITE = auto()
    #: The left side of an assignment that has no mask.
    ASSIGN = auto()
    #: Given to a procedure, whose dummy argument decides.
    PASS = auto()
    #: The target of a pointer.
    POINT = auto()
    #: Deallocated, or replaced by a new field.
    DISCARD = auto()
    #: A local variable at the end of its procedure or BLOCK.
    EXPIRE = auto()
    #: Its address goes where it cannot be followed.
    ESCAPE = auto()
    #: Given to a procedure whose source is unseen.
    EXPOSE = auto()
    #: Moved by one of the library's device-aware calls.
    FETCH = auto()
    SEND = auto()


@dataclass(frozen=True, eq=False)
class DataUse:
    """One place where a statement uses a variable, or a part of one."""

    reference: Reference
    how: How
    #: For PASS, the dummy arguments that it may become.
    dummies: tuple[Symbol, ...] = ()
    #: An actual argument: an element then stands for the rest of its array too.
    passed: bool = False
    #: Given to foreign code, which may do the same again whenever it runs.
    is_kept: bool = False
    #: The implied DO loops round it, outermost first, such as "k = 1, n".
    loops: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ProcedureCall:
    """One procedure that a statement may call. An actual that is an expression is None."""

    step: Step
    callee: Scope
    actuals: dict[Symbol, Reference | None]


@dataclass(frozen=True, eq=False)
class Copy:
    """A call of copy_field on fields, with its arguments in the order of the dummies."""

    source: Reference
    target: Reference
    #: Only the field, for a call of a procedure that copies each of its halos in turn.
    arguments: tuple[str, ...]

    @property
    def fills_halo(self) -> bool:
        """Whether it is `copy_field(f, f%halo(n)%source, f%halo(n)%dest)`."""
        field, *regions = (argument.lower() for argument in self.arguments)
        pattern = re.escape(field) + r"%halo\(.*\)%(source|dest)"
        matches = [re.fullmatch(pattern, region) for region in regions]
        return [match and match[1] for match in matches] in ([], ["source", "dest"])


@dataclass(eq=False)
class Facts:
    """All that the analysis knows about one statement."""

    uses: list[DataUse] = field(default_factory=list)
    calls: list[ProcedureCall] = field(default_factory=list)
    #: Each pointer or allocatable that gets a new target, with that target if it is a designator.
    associations: list[tuple[Reference, Reference | None]] = field(default_factory=list)
    #: The indices of DO loops, implied loops and FORALL.
    indices: set[str] = field(default_factory=set)
    #: The procedures called that are not analysed: C, unknown parts of libraries, and `unseen`.
    foreign: list[str] = field(default_factory=list)
    #: Those that may be Fortran whose source is missing, and so may use modules.
    unseen: list[str] = field(default_factory=list)
    #: More than 1 if one execution of the statement may enter procedures more than once.
    call_count: int = 0
    #: Whether it calls anything but intrinsic functions.
    has_calls: bool = False
    #: Whether it makes one of the library's device-aware calls.
    asks_device: bool = False
    #: The fields of which it has the library fetch a part, and send all or a part.
    fetched: list[Reference] = field(default_factory=list)
    sent: list[Reference] = field(default_factory=list)
    copy: Copy | None = None
    #: For a halo exchange by the library: the field and the arguments of its `halo_exchange`, or
    #: nothing if it is made in another way.
    exchange: tuple[str, ...] | None = None
    #: Whether it may run on the device. `invoked` and `results` then hold its fields.
    is_offloaded: bool = False
    #: The arrays of columns that it then uses there.
    columns: list[Symbol] = field(default_factory=list)
    #: The ordinary arrays, of rank 2 or more, that it then reads.
    tables: list[Reference] = field(default_factory=list)
    #: The statement or construct that may run on the device as a whole, with this one in it.
    part_of: Step | None = None
    #: The two arrays of a `move_alloc`, from and to.
    move: tuple[Reference, Reference] | None = None
    #: The two sides of an intrinsic assignment of whole objects or whole data, to and from.
    assignment: tuple[Reference, Reference] | None = None
    #: For an invoke, the arguments that may be fields, by their text.
    invoked: dict[str, Reference] = field(default_factory=dict)
    #: The fields that an invoke or a copy changes.
    results: list[Reference] = field(default_factory=list)
