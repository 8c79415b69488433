"""Has PSyclone build the PSy layer for the invokes of one file."""

from dataclasses import dataclass
from typing import Any

from psyclone.errors import PSycloneError
from psyclone.parse.algorithm import AlgFileInfo, Arg, InvokeCall, KernelCall
from psyclone.psyGen import PSy, PSyFactory

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.invokes import Invoke, KernelUse
from psyclone_opencl.host.psy_calls import WORKING_KIND, PsyCall, routine_name
from psyclone_opencl.psyclone_api.halo_checks import with_halo_checks
from psyclone_opencl.psyclone_api.kernels import namesake_warning, separate_namesakes
from psyclone_opencl.psyclone_api.metadata import Metadata
from psyclone_opencl.psyclone_api.schedule import ScheduleNode, repair_dummies
from psyclone_opencl.psyclone_api.search import PsyirNode
from psyclone_opencl.source.syntax import links, spelling
from psyclone_opencl.text import shortened

#: Fortran allows 63 characters; PSyclone adds prefixes and suffixes.
_NAME_LENGTH = 56
_RESERVED = {"go_wp", "r2d_field", "field_mod", "kind_params_mod", "size", "i", "j"}


@dataclass(frozen=True)
class PsyLayer:
    """The PSy layer of one algorithm file, and the call that replaces each of its invokes."""

    _psy: PSy
    calls: list[PsyCall]

    @property
    def name(self) -> str:
        return str(self._psy.name)

    @property
    def root(self) -> PsyirNode:
        """The tree that a script's `trans` is given."""
        return self._psy.container.root

    @property
    def schedules(self) -> list[ScheduleNode]:
        return [invoke.schedule for invoke in self._psy.invokes.invoke_list]

    def text(self) -> str:
        """The Fortran of the tree as it is now."""
        return with_halo_checks(self._psy)

    def namesake_warnings(self) -> list[Diagnostic]:
        """Plain PSyclone runs only the first of two modules' procedures of one name."""
        found = (
            namesake_warning(kernel, call.invoke.step.location)
            for call, schedule in zip(self.calls, self.schedules, strict=True)
            for kernel in schedule.coded_kernels()
        )
        return [warning for warning in found if warning]


def build_psy(name: str, invokes: list[Invoke], metadata: Metadata, distributed: bool) -> PsyLayer:
    """Raise Refusal with the problems of all the invokes. `name` is that of the algorithm."""
    factory = PSyFactory("gocean", distributed_memory=distributed)
    builders = [_Builder(invoke, metadata) for invoke in invokes]
    problems = [problem for builder in builders for problem in builder.problems]
    if problems:
        raise Refusal(*problems)
    names = _routine_names(builders)
    calls = [InvokeCall(b.kernels, routine) for b, routine in zip(builders, names, strict=True)]
    try:
        psy = factory.create(AlgFileInfo(shortened(name, _NAME_LENGTH), calls))
    except PSycloneError as error:
        raise _culprit(factory, calls, invokes, error) from error
    separate_namesakes(psy.container)
    result = []
    for builder, built in zip(builders, psy.invokes.invoke_list, strict=True):
        repair_dummies(built.schedule)
        actuals = tuple(builder.actuals[text] for text in built.alg_unique_args)
        result.append(PsyCall(builder.invoke, psy.name, built.name, actuals))
    return PsyLayer(psy, result)


def _culprit(factory: Any, calls: list[Any], invokes: list[Invoke], error: Any) -> Refusal:
    """PSyclone's errors name no line, so find the first invoke that it cannot add."""
    for count in range(1, len(calls) + 1):
        try:
            factory.create(AlgFileInfo("probe", calls[:count]))
        except PSycloneError:
            break
    cause = f"PSyclone rejects this invoke: {error.value}"
    return invokes[count - 1].refuse(cause, "correct the metadata of its kernels")


def _routine_names(builders: list["_Builder"]) -> list[str]:
    names: list[str] = []
    for index, builder in enumerate(builders):
        name = shortened(routine_name(builder.invoke, index), _NAME_LENGTH)
        while name in names or builder.invoke.step.scope.unit.symbols.get(name):
            name = shortened(f"{name}_{index}", _NAME_LENGTH)
        names.append(name)
    return names


class _Builder:
    """Describes one invoke in the classes that PSyclone's own parser would have made of it."""

    def __init__(self, invoke: Invoke, metadata: Metadata) -> None:
        self.invoke = invoke
        self.kernels: list[Any] = []
        self.problems: list[Diagnostic] = []
        #: What the algorithm passes for each argument, by the text under which PSyclone has it.
        self.actuals: dict[str, str] = {}
        self._taken = set(_RESERVED)
        found = []
        for use in invoke.kernels:
            try:
                module, kernel_type = metadata.of(invoke, use.name)
                _check_count(invoke, use, kernel_type)
            except Refusal as refusal:
                self.problems += refusal.diagnostics
            else:
                self._taken |= {module, kernel_type.procedure.name}
                found.append((use, module, kernel_type))
        for use, module, kernel_type in found:
            self.kernels.append(KernelCall(module, kernel_type, self._arguments(use, kernel_type)))

    def _arguments(self, use: KernelUse, kernel_type: Any) -> list[Any]:
        """One for each entry of the metadata, as PSyclone expects; None for a grid property."""
        given, arguments = iter(use.arguments), list[Any]()
        for entry in kernel_type.arg_descriptors:
            is_given = entry.argument_type != "grid_property"
            arguments.append(self._argument(next(given), entry, arguments) if is_given else None)
        return arguments

    def _argument(self, node: Any, entry: Any, earlier: list[Any]) -> Any:
        actual, space = spelling(node), entry.function_space.lower()
        if space == "go_i_scalar" and actual.isdigit():
            return Arg("literal", actual, datatype=("integer", None))
        if space == "go_r_scalar" and not links(node):
            actual = f"real({actual}, {WORKING_KIND})"
        text, texts = actual.lower(), [argument.text for argument in earlier if argument]
        if entry.argument_type == "field":
            self._check_field(node, is_repeated=text in texts)
        while text in texts:
            text += "'"  # PSyclone refuses the same text twice in one kernel, even for a scalar.
        self.actuals.setdefault(text, actual)
        name = "_".join(link.name for link in links(node) or ()) or "scalar"
        name = shortened(f"{name}_arg" if name in self._taken else name, _NAME_LENGTH)
        return Arg("variable", text, varname=name)

    def _check_field(self, node: Any, is_repeated: bool) -> None:
        if is_repeated:
            cause, remedy = "is given twice to one kernel", "write a kernel that takes it once"
        elif not links(node):
            cause, remedy = "is given where the metadata asks for a field", "pass a field"
        else:
            return
        self.problems.append(Diagnostic(self.invoke.step.location, f"'{node}' {cause}", remedy))


def _check_count(invoke: Invoke, use: KernelUse, kernel_type: Any) -> None:
    if len(use.arguments) != kernel_type.nargs:
        cause = f"kernel '{use.name}' takes {kernel_type.nargs} arguments, not {len(use.arguments)}"
        raise invoke.refuse(cause, "pass its fields and scalars, and no grid properties")
