"""Reads the kernel calls, their arguments and their bounds from an invoke schedule."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from psyclone.core import AccessType
from psyclone.gocean1p0 import GOHaloExchange, GOInvokeSchedule, GOKern
from psyclone.psyGen import InvokeSchedule
from psyclone.psyir.backend.fortran import FortranWriter
from psyclone.psyir.nodes import Assignment, Container, Literal, Loop, Node, Reference
from psyclone.psyir.symbols import ArgumentInterface, DataSymbol, ImportInterface, UnresolvedType

from psyclone_opencl.errors import Diagnostic, Error, Refusal
from psyclone_opencl.ir.operands import Box, Field
from psyclone_opencl.psyclone_api.kernels import called_name
from psyclone_opencl.text import shortened

#: PSyclone's tree of one invoke. Other packages only pass it on.
ScheduleNode: TypeAlias = GOInvokeSchedule

#: Names that the generated routine needs for itself, beside those that start with "ocl_".
_RESERVED = frozenset(
    {"psy_init", "int", "real", "logical", "merge", "size", "c_float", "c_double"}
    | {f"c_int{bits}_t" for bits in (8, 16, 32, 64)}
)
#: How GOMoveIterationBoundariesInsideKernelTrans tags the dummies that it adds, in Box's order.
_MOVED_BOUNDS = ("xstart_arg", "xstop_arg", "ystart_arg", "ystop_arg")
#: PSyclone's default, which cannot be told from a user's choice of the same number.
_UNSET_LOCAL_SIZE = 64


@dataclass(frozen=True)
class SiteArgument:
    """An argument of a kernel call, with what its metadata says."""

    text: str  # As a Fortran actual argument.
    field: Field | None = None  # The field, or the owner of the grid array.
    grid_path: str = ""
    integer_grid: bool = False
    written: bool = False
    stencil: bool = False


@dataclass(frozen=True)
class Site:
    """One kernel call of a schedule."""

    kern: Any
    actuals: tuple[SiteArgument, ...]
    box: Box
    queue: int
    local_size: int
    #: The same for calls whose loops the user's script has fused.
    nest: int
    #: The fields whose halos PSyclone exchanges just before.
    exchanges: tuple[Field, ...]

    @property
    def called_name(self) -> str:
        """The name by which the PSy layer knows the kernel's procedure; inlining changes it."""
        return called_name(self.kern)


@dataclass
class Schedule:
    """What we need to know of one invoke, read from PSyclone's tree of it."""

    node: ScheduleNode
    sites: list[Site] = field(default_factory=list)
    fields: dict[str, Field] = field(default_factory=dict)
    #: New names of dummy arguments whose own are taken.
    renamed: dict[str, str] = field(default_factory=dict)
    #: Our name for each (module, variable, kernel's name) that a script has made an argument.
    imports: dict[tuple[str, str, str], str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name of the invoke's routine in the PSy layer."""
        return str(self.node.name)


def schedules_in(psyir: Node) -> list[ScheduleNode]:
    return list(psyir.walk(GOInvokeSchedule))


def schedule_name(node: ScheduleNode) -> str:
    """The name of the invoke's routine, in lower case."""
    return str(node.name).lower()


def module_name(node: ScheduleNode) -> str:
    """The name of the PSy module that holds a schedule."""
    return str(node.ancestor(Container).name)


def check_schedule(node: object) -> None:
    """Raise Error unless `node` is the schedule of a GOcean invoke in a PSy module."""
    if not isinstance(node, InvokeSchedule):
        raise Error(f"the node must be an InvokeSchedule, but it is a {type(node).__name__}")
    if not isinstance(node, GOInvokeSchedule):
        raise Error(f"only the GOcean API is supported, but this is a {type(node).__name__}")
    if node.ancestor(Container) is None:
        raise Error(f"'{node.name}' is not part of a PSy module")


def repair_dummies(schedule: ScheduleNode) -> None:
    """Make the dummy arguments that PSyclone declares fit any actual ones."""
    table = schedule.symbol_table
    for symbol in table.argument_list:
        # Without an intent, a dummy accepts constants, expressions and intent(in) variables.
        symbol.interface = ArgumentInterface(ArgumentInterface.Access.UNKNOWN)
        # PSyclone tags a dummy by its actual's text, but looks for a grid's field by its name.
        table.tags_dict[f"AlgArgs_{symbol.name}"] = symbol


def import_tag(name: str) -> str:
    """How KernelImportsToArguments tags the import of a variable that it passes."""
    return f"AlgArgs_{name}"


def read_schedule(node: ScheduleNode) -> Schedule:
    """Change nothing, and raise Refusal for whatever is not a plain nest of loops round calls."""
    return _Reader(node).read()


class _Reader:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._result = Schedule(node)
        self._values: dict[str, Any] = {}
        self._exchanges: list[Field] = []
        table = node.symbol_table
        self._dummies = {symbol.name.lower() for symbol in table.argument_list}
        for symbol in table.argument_list:
            name = symbol.name.lower()
            if name in _RESERVED or name.startswith("ocl_") or name.endswith("_set_args"):
                root = f"arg{len(self._result.renamed) + 1}_{shortened(name, 40)}_in"
                self._result.renamed[symbol.name] = table.next_available_name(root)

    def read(self) -> Schedule:
        for nest, child in enumerate(self._node.children):
            if isinstance(child, GOHaloExchange):
                self._exchanges.append(self._field(child.field))
            elif isinstance(child, Assignment) and self._is_local(child.lhs):
                self._values[child.lhs.name.lower()] = self._expanded(child.rhs)
            else:
                self._read_nest(child, nest, {})
        if not self._result.sites:
            raise self._refusal("it calls no kernel", "apply GOOpenCLTrans only once")
        return self._result

    def _is_local(self, target: Any) -> bool:
        return type(target) is Reference and target.symbol.is_automatic

    def _read_nest(self, node: Any, nest: int, loops: dict[str, Any]) -> None:
        table = self._node.symbol_table
        axes = {"contiguous_kidx": "i", "noncontiguous_kidx": "j"}
        if isinstance(node, GOKern) and len(loops) == 2:
            self._result.sites.append(self._site(node, nest, loops["i"], loops["j"]))
            self._exchanges = []
            return
        if isinstance(node, Loop) and isinstance(node.step_expr, Literal):
            for tag, axis in axes.items():
                if node.variable.name == table.lookup_with_tag(tag).name and (
                    axis not in loops and node.step_expr.value == "1"
                ):
                    for child in node.loop_body.children:
                        self._read_nest(child, nest, {**loops, axis: node})
                    return
        raise self._refusal(
            f"its {type(node).__name__} is not one of the two plain loops round a kernel call",
            "apply GOOpenCLTrans in place of the transformation that added it",
        )

    def _site(self, kern: Any, nest: int, inner: Any, outer: Any) -> Site:
        limits = (inner.start_expr, inner.stop_expr, outer.start_expr, outer.stop_expr)
        bounds = [self._text(limit) for limit in limits]
        arguments = kern.arguments.args
        moved = _moved_bounds(kern)
        actuals = []
        for position, argument in enumerate(arguments):
            if position in moved:
                # Unassigned for GO_EVERY, where the loops' own bounds are the right ones.
                if value := self._values.get(argument.name.lower()):
                    bounds[moved[position]] = _print(value)
                actuals.append(SiteArgument(bounds[moved[position]]))
            else:
                actuals.append(self._actual(kern, argument))
        queue, local_size = (self._option(kern, key) for key in ("queue_number", "local_size"))
        local_size = 0 if local_size == _UNSET_LOCAL_SIZE else local_size
        exchanges = tuple(self._exchanges)
        return Site(kern, tuple(actuals), Box(*bounds), queue, local_size, nest, exchanges)

    def _option(self, kern: Any, key: str) -> int:
        value = kern.opencl_options[key]
        if isinstance(value, bool) or not 1 <= value < 2**31:
            raise self._refusal(
                f"kernel '{kern.name}' has {key} {value}",
                "give set_opencl_options a number from 1 up",
            )
        return int(value)

    def _actual(self, kern: Any, argument: Any) -> SiteArgument:
        if argument.argument_type == "field":
            field = self._field(argument)
            written, stencil = argument.access != AccessType.READ, argument.stencil.has_stencil
            return SiteArgument(f"{field.name}%data", field, written=written, stencil=stencil)
        if argument.argument_type == "grid_property":
            owner = self._field(kern.arguments.find_grid_access())
            text = argument.dereference(owner.name)
            if argument.is_scalar:
                return SiteArgument(text)
            is_integer = argument.intrinsic_type == "integer"
            return SiteArgument(text, owner, argument.dereference("").lower(), is_integer)
        if not argument.name[0].isalpha():
            return SiteArgument(argument.name)
        symbol = self._node.symbol_table.lookup(argument.name, otherwise=None)
        return SiteArgument(
            self._text(Reference(symbol or self._imported_elsewhere(argument.name)))
        )

    def _imported_elsewhere(self, name: str) -> Any:
        """KernelImportsToArguments gives every invoke the argument, but only one the import."""
        for schedule in self._node.ancestor(Container).walk(GOInvokeSchedule):
            symbol = schedule.symbol_table.tags_dict.get(import_tag(name))
            if symbol is not None and symbol.is_import:
                origin = symbol.interface
                source = ImportInterface(origin.container_symbol, origin.orig_name or name)
                return DataSymbol(name, UnresolvedType(), interface=source)
        raise self._refusal(f"its argument '{name}' is not declared", "check the script")

    def _field(self, argument: Any) -> Field:
        name = self._result.renamed.get(argument.name, argument.name)
        text = "".join(argument.text.lower().split())
        return self._result.fields.setdefault(name, Field(name, text))

    def _text(self, expression: Any) -> str:
        return _print(self._expanded(expression))

    def _expanded(self, expression: Any) -> Any:
        """A copy with the schedule's local variables replaced by their values."""
        copy = expression.copy()
        for reference in copy.walk(Reference):
            symbol = reference.symbol
            if value := self._values.get(symbol.name.lower()):
                if reference is copy:
                    return value.copy()
                reference.replace_with(value.copy())
            elif name := self._new_name(symbol):
                reference.symbol = DataSymbol(name, UnresolvedType())
        return copy

    def _new_name(self, symbol: Any) -> str | None:
        if symbol.name.lower() in self._dummies and not symbol.is_import:
            return self._result.renamed.get(symbol.name)
        if symbol.is_import:
            origin = symbol.interface
            key = (origin.container_symbol.name, origin.orig_name or symbol.name, symbol.name)
            imports = self._result.imports
            return imports.setdefault(key, f"ocl_imported{len(imports) + 1}")
        if isinstance(symbol, DataSymbol) and symbol.is_automatic:
            raise self._refusal(f"'{symbol.name}' is used but never assigned", "check the script")
        return None

    def _refusal(self, cause: str, remedy: str) -> Refusal:
        return Refusal(Diagnostic(None, f"cannot translate '{self._node.name}': {cause}", remedy))


def _moved_bounds(kern: Any) -> dict[int, int]:
    """For each argument by which a script has passed a loop bound, that bound's place in Box."""
    if not kern._schedules:  # get_callees() would parse the kernel, which is slow and lossy.
        return {}
    table = kern._schedules[0].symbol_table
    return {
        table.argument_list.index(table.tags_dict[tag]) - 2: which
        for which, tag in enumerate(_MOVED_BOUNDS)
        if tag in table.tags_dict
    }


def _print(expression: Any) -> str:
    return str(FortranWriter(check_global_constraints=False)(expression)).strip()
