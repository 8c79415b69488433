"""Translates an outline to a kernel call, and checks that its points can all run at once."""

import re
from collections import Counter
from dataclasses import MISSING, dataclass, fields
from pathlib import Path

from psyclone_opencl.analysis.footprints import Footprint, footprint_of
from psyclone_opencl.errors import Refusal
from psyclone_opencl.host.columns import columns_name
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.expressions import StaysOnHost, text_of
from psyclone_opencl.host.offload.outline import HostValue, Operand, Origin, Outline
from psyclone_opencl.host.references import Part, Reference
from psyclone_opencl.host.tables import qualified_name
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.assigned import read_before_assigned
from psyclone_opencl.ir.assigned_elements import sets_before_reading
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operands import Argument, Box, Field, Grid, Scalar, Table
from psyclone_opencl.ir.operation import Accumulation, Operation, OperationArgument
from psyclone_opencl.ir.plan import CallGroup, HostCall, InvokePlan, KernelCall
from psyclone_opencl.ir.walk import changed_by, walk
from psyclone_opencl.kernels.host_code.magnitudes import with_magnitudes
from psyclone_opencl.kernels.host_code.reader import HostCodeReader, KernelArgument, KernelText
from psyclone_opencl.kernels.host_code.reductions import with_reductions
from psyclone_opencl.text import NamePool, shortened

#: The functions of reals for which a device gives the same bits as Fortran.
_EXACT = "fabs fmin fmax copysign sqrt floor ceil trunc round rint fmod modulo square"
#: The parts of a kernel that an operation can run. It stays on the host if it has any other.
_UNDERSTOOD = ("functions", "constants", "reductions", "warnings")
#: The buffers that arrays of layers may have among a kernel's arguments, in all and for each.
_LAYER_SLOTS, _MOST_LAYERS = 96, 48
_BOX = Box(*(f"ocl_box({corner})" for corner in range(1, 5)))


@dataclass(frozen=True)
class Translator:
    reader: HostCodeReader
    #: Only what gives Fortran's bits may run on the device.
    strict: bool
    verify: bool = False

    def element_type(self, step: Step, outline: Outline, expression: str) -> Type:
        try:
            found = self.reader.type_of(_kernel_text("probe", step, outline, None), expression)
        except Refusal:
            found = None
        if found is None:
            raise StaysOnHost("its elements cannot be computed on a device")
        return found

    def operation(
        self, name: str, step: Step, outline: Outline, accumulation: Accumulation | None = None
    ) -> Operation:
        """Completes `outline` with what the translation finds. The plan is not yet optimised."""
        try:
            kernel = self.reader.read(_kernel_text(name, step, outline, accumulation))
        except Refusal as refusal:
            raise StaysOnHost(refusal.diagnostics[0].cause) from None
        kernel = with_reductions(kernel, outline.rows_first)
        self._check(kernel, outline)
        kernel, magnitudes = with_magnitudes(kernel) if self.verify else (kernel, {})
        footprint = footprint_of(kernel, ())
        names = {dummy.source_name: dummy.name for dummy in kernel.dummies}
        planes = outline.plane_operands
        for operand in planes:
            _note_use(operand, footprint, names[operand.name])
        for operand in outline.column_operands:
            if operand.is_written and (len(operand.columns) > 1 or None in operand.columns):
                raise StaysOnHost(f"one column of '{operand.array}' may depend on another")
        _limit_layers(outline.operands)
        on_device = _fields(planes)
        arguments = {names[x.name]: _argument(x, on_device) for x in planes}
        passed = {names[value.name]: value for value in outline.values}
        passed |= {item.name: _imported(item, step, outline) for item in kernel.imports}
        has_loops = any(isinstance(node, ir.Do) for node in walk(kernel.body))
        arguments |= {dummy: _passed(value, has_loops) for dummy, value in passed.items()}
        totals = accumulation.totals if accumulation else {}
        arguments |= {names[total]: Scalar(total, type) for total, (type, _) in totals.items()}
        arguments |= {names[size]: Scalar(size, Type.F64) for size in magnitudes.values()}
        label = f"{Path(step.location.path).name}:{step.location.line}"
        written = tuple(field for operand, field in on_device.items() if operand.is_written)
        fortran = HostCall(
            re.sub(r"[^\w.:]", "_", label, flags=re.ASCII), "", (), _BOX, (), written
        )
        call = KernelCall(1, footprint.kernel, arguments, footprint.accesses, fortran)
        return Operation(
            InvokePlan(name, tuple(on_device.values()), (CallGroup((call,)),)),
            tuple(operand.number for operand in on_device),
            tuple(
                OperationArgument(x.name, x.type, x.is_table, x.is_written, "".join(x.text.split()))
                for x in outline.values
            ),
            tuple(operand.most_layers or 1 for operand in outline.operands),
            outline.reads_first,
            accumulation,
            magnitudes,
            {
                x.number: (columns_name(x.array.root), x.type)
                for x in outline.column_operands
                if x.is_written
            },
        )

    def _check(self, kernel: ir.Kernel, outline: Outline) -> None:
        if kernel.problems:
            raise StaysOnHost(kernel.problems[0].cause.partition("': ")[2])
        for item in fields(kernel):
            is_optional = item.default is not MISSING and item.name not in _UNDERSTOOD
            if is_optional and getattr(kernel, item.name) != item.default:
                raise StaysOnHost("it draws random numbers, may stop, or needs work arrays")
        scalars = {f"{name}_" for name in outline.locals}
        changes = Counter(map(changed_by, walk(kernel.body)))
        if read_before_assigned(kernel.body, kernel.functions, scalars) or any(
            changes[f"{name}_"] > count for name, count in outline.of_rows.items()
        ):
            raise StaysOnHost("a scalar keeps its value from one point to the next")
        scratch = [x for x in kernel.locals if x.name.startswith(tuple(outline.scratch_arrays))]
        if not sets_before_reading(kernel.body, scratch):
            raise StaysOnHost("a local array may keep its values from one point to the next")
        if not outline.forwards and any(reduction.place for reduction in kernel.reductions):
            raise StaysOnHost("its result depends on the order of a loop that runs backwards")
        if self.strict and not _is_exact(kernel):
            raise StaysOnHost("fp_mode is strict, and a device would round it differently")


def _kernel_text(
    name: str, step: Step, outline: Outline, accumulation: Accumulation | None
) -> KernelText:
    totals = accumulation.totals if accumulation else {}
    arguments = [
        *(KernelArgument(x.name, x.type, 3 if x.layers else 2) for x in outline.plane_operands),
        *(
            KernelArgument(x.name, x.type, int(x.is_table), (x.operand or x).is_written)
            for x in outline.values
        ),
        *(KernelArgument(total, type, is_written=True) for total, (type, _) in totals.items()),
    ]
    return KernelText(name, step.location, step.scope, arguments, outline.locals, outline.body)


def _is_exact(kernel: ir.Kernel) -> bool:
    code = walk([*kernel.body, *(x for function in kernel.functions for x in function.body)])
    called = {node.name for node in code if isinstance(node, ir.Builtin) and node.type.is_real}
    return called <= set(_EXACT.split()) and not any(x.depends_on_order for x in kernel.reductions)


def _note_use(operand: Operand, footprint: Footprint, dummy: str) -> None:
    access = footprint.accesses.get(dummy)
    operand.is_written = bool(access and access.written)
    operand.reads_neighbours = bool(access and not access.pointwise)
    if operand.is_written and operand.origin is Origin.GRID:
        raise StaysOnHost("it writes a grid array")
    if dummy in footprint.stray_writes or (operand.is_written and operand.reads_neighbours):
        raise StaysOnHost(f"one point of '{text_of(operand.array)}' may depend on another")


def _limit_layers(operands: list[Operand]) -> None:
    """Arrays of fields whose length is not a constant share the room that the others leave."""
    layered = [operand for operand in operands if operand.layers]
    unknown = [operand for operand in layered if not operand.most_layers]
    room = _LAYER_SLOTS - sum(operand.most_layers for operand in layered)
    if room < 2 * len(unknown):
        raise StaysOnHost(f"it uses more than {_LAYER_SLOTS} layers in all")
    for operand in unknown:
        operand.most_layers = min(room // len(unknown), _MOST_LAYERS)


def _fields(operands: list[Operand]) -> dict[Operand, Field]:
    names = NamePool()
    found = {}
    for operand in (item for item in operands if item.is_field):
        named = operand.array.field or operand.array
        text = "".join(text_of(named).split()).replace("ocl_layer", ":")
        found[operand] = Field(f"{names.new(named.last.name)}_operand", text, operand.most_layers)
    if operands and not found:
        raise StaysOnHost("it sweeps over no field")
    return found


def _argument(operand: Operand, on_device: dict[Operand, Field]) -> Argument:
    if operand in on_device:
        return on_device[operand]
    return Grid(f"%grid%{operand.array.last.name}", operand.type, next(iter(on_device.values())))


def _passed(value: HostValue, has_loops: bool) -> Argument:
    if not value.is_table:
        return Scalar(value.name, value.type)
    values = f"{value.name}(:{value.name}_size)"
    if operand := value.operand:
        name = columns_name(operand.array.root)
        return Table(values, value.type, name, operand.is_written, not has_loops)
    return Table(
        values, value.type, watched=qualified_name(value.large.last) if value.large else ""
    )


def _imported(item: ir.Import, step: Step, outline: Outline) -> HostValue:
    """A variable that the kernel reads under its own name is passed by the statement too."""
    symbol, name = step.scope.lookup(item.variable), item.variable
    may_point = "associated(" in (item.defined or "")
    for changed in outline.changed:
        if changed.root.name == name or changed.has("common", *["target"] * may_point):
            raise StaysOnHost(f"it assigns '{changed}', which may be read as '{name}'")
    if any(map(step.scope.lookup, re.findall(r"(?<![\w%])(\w+)\(", item.value))):
        raise StaysOnHost(f"'{name}' cannot be passed where an intrinsic is redefined")
    home = symbol.declared_in if symbol else None
    is_visible = bool(home and home is home.unit and home.name == item.module)
    is_inside = any(scope.name == item.module for scope in step.scope.outwards())
    if (item.hidden or is_inside) and not (is_visible and is_inside):
        raise StaysOnHost(f"a procedure that it calls reads '{name}', which is hidden here")
    if not is_visible:
        module = step.scope.program.module(item.module, step.scope.file)
        symbol = module.symbols.get(name) if module else None
        name = shortened(f"ocl_{item.module}_{name}")
        outline.imports.append((item.module, f"{name} => {item.variable}"))
    conditions = item.defined.split(" .and. ") if item.defined else []
    outline.guards.update(dict.fromkeys(test.replace("{}", name) for test in conditions))
    text = item.value.replace("{}", name)
    large = None
    if item.is_array and item.value == "{}" and symbol and symbol.rank >= 2:
        large = Reference((Part(symbol),))
    is_default = large and large.last.type and large.last.type.selector is None
    if item.type is Type.BOOL and not is_default:
        text, large = f"logical({text})", None
    own_name = f"ocl_module{len(outline.values) + 1}"
    value = HostValue(
        own_name, text, item.type, item.is_array, is_imported_table=item.is_array, large=large
    )
    outline.values.append(value)
    return value
