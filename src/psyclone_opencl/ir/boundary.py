"""What an invoke must transfer itself, because host code that is out of reach needs it."""

from dataclasses import dataclass
from enum import Enum, auto


class Exchanges(Enum):
    """How the halo exchanges of invokes get on with those that the program makes itself."""

    #: They never meet.
    APART = auto()
    #: The program's have been replaced by calls of the support code.
    BY_US = auto()
    #: The program's are the library's, so those of invokes must be too.
    BY_LIBRARY = auto()


@dataclass(frozen=True)
class Boundary:
    """Fields are named by their text in the invoke, in lower case and without blanks."""

    #: Read back at the end of the invoke, if the device changed them.
    fetch: frozenset[str] = frozenset()
    #: As `fetch`, and sent again at the start of the next invoke that uses them.
    resend: frozenset[str] = frozenset()
    #: Treat every field as in `resend`.
    everything: bool = False
    #: Look for changes of the grid arrays at the start of the invoke.
    grids: bool = False
    #: Host code uses the buffers itself, so each launch must be enqueued at once, into those.
    names_buffers: bool = False
    exchanges: Exchanges = Exchanges.APART


ALWAYS = Boundary(everything=True, grids=True)
