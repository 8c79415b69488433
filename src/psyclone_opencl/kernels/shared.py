"""What is remembered from one kernel of a program to the next."""

from typing import Any

from psyclone_opencl.errors import Location
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.kernels import saved
from psyclone_opencl.kernels.layout import Tables
from psyclone_opencl.kernels.values import Storage, Structure
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol


class SharedState:
    """The functions, constant arrays and module constants that have been translated so far."""

    def __init__(self, program: Program, wp: ir.Type, checks_bounds: bool = False) -> None:
        self.program, self.wp, self.checks_bounds = program, wp, checks_bounds
        self.sites: dict[tuple[Location, str, int], ir.Subscript] = {}  # Those that are checked.
        self.tables = Tables()
        self.functions: dict[str, ir.Function] = {}  # Callees first.
        self.compiled: dict[object, Any] = {}  # By procedure and the form of its arguments.
        self.frames: dict[Scope, Any] = {}  # Of modules.
        self.types: dict[Symbol, Structure] = {}
        self.unfolded: set[Symbol] = set()  # Parameters whose values only the host can work out.
        self.resident: dict[Symbol, int] = {}  # Module parameters in constant memory, with bytes.
        self.calls: list[Scope] = []  # The procedures being translated, outermost first.
        self.harmless: set[Symbol] = set()  # Module pointers that never point at a field.
        #: Module arrays in which kernels write their columns. Procedures that use one are inlined.
        self.columns: set[Symbol] = set()
        self.allows_columns = True  # Whether there may be any.
        self.column_storage: dict[Symbol, Storage] = {}
        self._carried: dict[Symbol, bool] = {}

    def is_carried(self, symbol: Symbol) -> bool:
        """Whether a procedure's variable may hold a value from an earlier call."""
        if symbol not in self._carried:
            self._carried[symbol] = symbol.is_saved and not saved.is_scratch(symbol)
        return self._carried[symbol]
