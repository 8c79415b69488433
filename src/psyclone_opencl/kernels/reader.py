"""Turns one Fortran procedure into a `Kernel`."""

from collections.abc import Iterable
from dataclasses import replace

from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.kernels import (
    build,
    calls,
    declarations,
    expressions,
    problems,
    procedures,
    traps,
    variables,
    work_arrays,
)
from psyclone_opencl.kernels.frames import Frame, Procedure, module_frame
from psyclone_opencl.kernels.host_code.reductions import with_reductions
from psyclone_opencl.kernels.problems import Invalid, OverLimit, Unsupported
from psyclone_opencl.kernels.shared import SharedState
from psyclone_opencl.kernels.subscripts import only_checks
from psyclone_opencl.kernels.unit import Index, Unit, referenced
from psyclone_opencl.kernels.values import Dim, Storage, Value, scalar
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.parsing import deeply
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import base_name, descendants, rule_of


class KernelReader:
    """Reads the kernels of one program, which share modules, functions and constant arrays."""

    def __init__(self, program: Program, checks_bounds: bool = False) -> None:
        self.wp = _working_precision(program)
        self._program = program
        self.shared = SharedState(program, self.wp, checks_bounds)
        self._tables: dict[str, int] = {}  # The bytes of those that accepted kernels use.

    def read(self, file: SourceFile, module: str, procedure: str) -> ir.Kernel:
        """What cannot be translated is in `problems`. Refuses only if there is no such kernel."""
        return deeply(lambda: self._read(file, module.lower(), procedure.lower()))

    def _read(self, file: SourceFile, module: str, name: str) -> ir.Kernel:
        frame, shared = self._frame(file, module, name), self.shared
        frame.unit.is_own_launch = True
        kernel = self.read_frame(frame, _bind_dummies(frame, self.wp))
        written = {array for array, storage in shared.column_storage.items() if storage.written}
        if written <= shared.columns:
            return with_reductions(kernel)
        # Only in the kernel's own body can it be seen which column an element is in.
        shared.columns |= written
        shared.compiled.clear()
        return self._read(file, module, name)

    def read_frame(self, frame: Frame, dummies: list[ir.Dummy]) -> ir.Kernel:
        """Translate a procedure whose dummies are bound. The first two are the indices."""
        unit, location, name = frame.unit, frame.unit.location, frame.scope.name
        try:
            _translate(frame)
            kernel = _assemble(frame, dummies)
            if not unit.problems:
                self._claim(kernel.constants)
        except OverLimit as error:
            unit.report(error)
            unit.code = []
            kernel = _assemble(frame, dummies)
        found = problems.diagnostics(name, unit.problems)
        return replace(kernel, name=name, location=location, problems=tuple(found))

    def _claim(self, tables: Iterable[ir.ConstantArray]) -> None:
        """The kernels go into one file, whose constant arrays share a device's constant memory."""
        own = {table.name: len(table.values) * table.type.bytes for table in tables}
        total = sum((self._tables | own).values())
        if total > problems.CONSTANT_BYTES:
            largest = max(own, key=lambda name: own[name]).rsplit("_", 2)[0]
            raise OverLimit(
                f"its constant arrays, such as '{largest}', and those of earlier kernels take "
                f"{total} bytes of constant memory; the limit is {problems.CONSTANT_BYTES}",
                "declare the large ones in a module, from where they are sent to the device",
            )
        self._tables |= own

    def _frame(self, file: SourceFile, module: str, name: str) -> Frame:
        try:
            scope = _module(self._program, file, module)
            found = scope and calls.meaning(module_frame(self.shared, scope), name)
        except Unsupported as error:
            raise _refusal(error, file.at(1)) from None
        if (
            not isinstance(found, Procedure)
            or found.scope.result
            or len(found.scope.dummy_names) < 2
        ):
            cause = f"the module '{module}' has no subroutine '{name}' that starts with two indices"
            raise Refusal(Diagnostic(file.at(1), cause, "correct the kernel or its metadata"))
        unit = Unit(found.scope.file.locate(found.scope.node))
        return Frame(self.shared, unit, found.scope, found.host)


def _refusal(error: Unsupported, location: Location) -> Refusal:
    return Refusal(Diagnostic(error.location or location, error.cause, error.remedy))


def _module(program: Program, file: SourceFile, name: str) -> Scope | None:
    """Raises Refusal if the file cannot be parsed."""
    return next((unit for unit in program.units(file) if unit.name == name), None)


def _working_precision(program: Program) -> Type:
    """The type `real(go_wp)`."""
    if program.working_kind in (4, 8):
        return declarations.kinded("real", program.working_kind)
    # Folding finds the value of an unusual expression, or else the reason to refuse it.
    file = program.module_file("kind_params_mod")
    scope = file and _module(program, file, "kind_params_mod")
    assert file and scope
    try:
        frame = module_frame(SharedState(program, Type.F64), scope)
        program.working_kind = build.known(expressions.named(frame, "go_wp").expr)
        return declarations.kinded("real", program.working_kind or 0)
    except Unsupported as error:
        raise _refusal(error, file.at(1)) from None


def _translate(frame: Frame) -> None:
    unit = frame.unit
    try:
        with unit.statement(unit.location):
            procedures.run(frame)
    except RecursionError:
        raise OverLimit("its expressions and calls are nested too deeply", "simplify it") from None
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        # fparser lets through much that is not Fortran, in forms that no check here foresees.
        cause = f"this statement could not be understood ({error!r})"
        raise OverLimit(cause, "check that it compiles, and write it another way") from error
    if unit.draws:
        unit.code.insert(0, ir.Assign(unit.draws, build.ZERO))


def _bind_dummies(frame: Frame, wp: Type) -> list[ir.Dummy]:
    """Explicit shapes come last, since their bounds may depend on the other dummies."""
    unit, symbols = frame.unit, frame.scope.dummies
    dummies = {
        symbol.name: ir.Dummy(unit.name(symbol.name), wp, bool(symbol.shape), symbol.name)
        for symbol in symbols
    }
    location = unit.location
    for symbol in sorted(symbols, key=lambda s: (bool(s.shape), not declarations.assumes_shape(s))):
        with unit.statement(symbol.location):
            dummy = dummies[symbol.name]
            dummies[symbol.name] = (
                _bind_index(frame, symbol, dummy)
                if symbol in symbols[:2]
                else bind_dummy(frame, symbol, dummy, _is_assigned(symbol))
            )
    unit.location = location
    unit.point = tuple(ir.Var(dummies[symbol.name].name, Type.I32) for symbol in symbols[:2])
    return list(dummies.values())


def _is_assigned(dummy: Symbol) -> bool:
    """Whether the kernel's own text assigns to a dummy, as it does for a reduction."""
    nodes = descendants(dummy.scope.node)
    targets = (base_name(node.items[0]) for node in nodes if rule_of(node) == "Assignment_Stmt")
    return not dummy.has("value", "intent(in)") and dummy.name in targets


def _bind_index(frame: Frame, symbol: Symbol, dummy: ir.Dummy) -> ir.Dummy:
    """The device's indices are I32, whatever the default integer is."""
    dummy = bind_dummy(frame, symbol, dummy)
    if dummy.type is not declarations.default_integer(frame) or dummy.is_array:
        raise Invalid(f"the index '{symbol.name}' should be a default integer")
    index = build.cast(ir.Var(dummy.name, Type.I32), dummy.type)
    frame.actuals[symbol.name] = scalar(index, frame.actuals[symbol.name].storage)
    return replace(dummy, type=Type.I32)


def bind_dummy(frame: Frame, symbol: Symbol, dummy: ir.Dummy, writable: bool = False) -> ir.Dummy:
    """Give a kernel's dummy its value. A scalar may be assigned only if it is `writable`."""
    declarations.refuse_dynamic(symbol)
    type = declarations.declared_type(frame, symbol)
    if not isinstance(type, Type):
        raise Unsupported(f"the argument '{symbol.name}' is not numeric")
    dummy = replace(dummy, type=type)
    if dummy.is_array:
        return _bind_field(frame, symbol, dummy)
    if writable:
        frame.actuals[symbol.name] = scalar(ir.Var(dummy.name, type), Storage(symbol.name))
        return dummy
    fixed = Unsupported(
        f"it writes the scalar argument '{symbol.name}', which all points share",
        f"copy it to a local variable, or {problems.REDUCE_INSTEAD}",
    )
    frame.unit.stable.add(dummy.name)
    frame.actuals[symbol.name] = scalar(ir.Var(dummy.name, type), Storage(symbol.name, fixed))
    return dummy


def _bind_field(frame: Frame, symbol: Symbol, dummy: ir.Dummy) -> ir.Dummy:
    unit, declared = frame.unit, declarations.bounds(symbol)
    if len(declared) != 2:
        raise Unsupported(f"the field '{symbol.name}' is not of rank 2", "declare it with (:,:)")

    type = dummy.type
    if type is declarations.default_integer(frame) and not _is_assigned(symbol):
        dummy = replace(dummy, type=Type.I32)  # The device's mask, whatever the default is.

    def at(index: Index) -> ir.Expr:
        i, j = (build.add(position, build.ONE) for position in index)
        return build.cast(ir.Point(dummy.name, i, j, dummy.type, unit.location), type)

    dims = tuple(Dim(ir.Extent(dummy.name, dim)) for dim in (1, 2))
    field = Value(type, at, dims, Storage(symbol.name, is_field=True))
    frame.actuals[symbol.name] = field
    if declarations.assumes_shape(symbol):
        return dummy
    with unit.capture() as code:
        dims = variables.shaped_like(frame, symbol, field)
    if not only_checks(code):
        raise Unsupported(
            f"the bounds of '{symbol.name}' are too involved", "declare it with (:,:)"
        )
    frame.values[symbol.name] = replace(field, dims=dims)
    return replace(dummy, pitch=dims[0].extent)


def _assemble(frame: Frame, dummies: list[ir.Dummy]) -> ir.Kernel:
    unit, shared = frame.unit, frame.shared
    scalars = {dummy.name for dummy in dummies[2:] if not dummy.is_array}
    resuming = traps.finish(unit, unit.is_own_launch and scalars <= unit.stable)
    uniform = (scalars & unit.stable) | {item.name for item in unit.imports.values()}
    work = work_arrays.place(unit, uniform, shared, _reachable(shared, unit.code)[0])
    pitches = [dummy.pitch for dummy in dummies if dummy.pitch]
    variables, imports = unit.finish([*unit.code, *pitches, *(array.length for array in work)])
    functions, names = _reachable(shared, unit.code)
    return ir.Kernel(
        frame.scope.name,
        unit.location,
        dummies[0].name,
        dummies[1].name,
        tuple(dummies[2:]),
        tuple(unit.imports[key] for key in imports),
        variables,
        tuple(unit.code),
        tuple(functions),
        tuple(shared.tables.arrays[name] for name in names if name in shared.tables.arrays),
        uses_random=ir.RANDOM_INPUTS[0].name in names,
        work=work,
        # Such a path is not translated, so it may set anything that later points read.
        traps_change_imports=bool(resuming),
        warnings=tuple(problems.diagnostics(frame.scope.name, resuming)),
    )


def _reachable(shared: SharedState, code: Iterable[ir.Stmt]) -> tuple[list[ir.Function], list[str]]:
    """The functions that some code needs, callees first, and all the names that they use."""
    names: dict[str, None] = {}
    functions: list[ir.Function] = []

    def visit(body: Iterable[ir.Stmt]) -> None:
        for name in referenced(body):
            if name not in names:
                names[name] = None
                if name in shared.functions:
                    visit(shared.functions[name].body)
                    functions.append(shared.functions[name])

    visit(code)
    return functions, list(names)
