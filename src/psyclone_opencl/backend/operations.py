"""The module that holds the operations of one file: its host statements that run on the device."""

from collections.abc import Sequence

from psyclone_opencl.backend.invokes import WORST_COLUMN, InvokeWriter, comparing_columns
from psyclone_opencl.backend.launches import Launches
from psyclone_opencl.backend.opencl import kernel_file
from psyclone_opencl.backend.psy import module_lines
from psyclone_opencl.backend.set_args import fortran_type, has_device_logicals
from psyclone_opencl.backend.text import block, continued, either, logical, quoted
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.operands import Field
from psyclone_opencl.ir.operation import Operation, OperationArgument
from psyclone_opencl.ir.plan import ModuleOptions, ModulePlan

_REPEATING = ("call ocl_repeat_on_host()", "if (.not. ocl_was_repeated()) call ocl_drop_inputs()")


def operations_text(
    name: str, operations: Sequence[Operation], settings: ModuleOptions, support: str
) -> tuple[str, str]:
    """The Fortran module, and its kernels. `support` is the tag of the support modules."""
    launches = Launches()
    writers = [_OperationWriter(operation, launches, settings) for operation in operations]
    routines = [routine for writer in writers for routine in writer.routines()]
    file = kernel_file(name, launches.kernels, settings.wp)
    parts = {"operations", *(part for writer in writers for part in writer.support)}
    lines = module_lines(
        name,
        ModulePlan(name, (), settings),
        launches,
        file,
        support,
        sorted(parts),
        declarations=[line for writer in writers for line in writer.module_variables()],
        routines=routines,
        may_override=False,
    )
    heading = "!> The statements of this file that can run on the device."
    return "\n".join(continued([heading, *lines])), file.text


class _OperationWriter(InvokeWriter):
    """With verify, the device's results go to module variables, to be compared with Fortran's."""

    takes_totals = True

    def __init__(self, operation: Operation, launches: Launches, settings: ModuleOptions) -> None:
        super().__init__(operation.plan, launches, settings)
        self._operation = operation
        self._name = operation.plan.name
        self._label = quoted(next(operation.plan.calls()).name)
        self._written_scalars = [item for item in operation.arguments if item.is_written]

    @property
    def support(self) -> set[str]:
        return self._body.support

    def module_variables(self) -> list[str]:
        operation, result = self._operation, self._operation.accumulation
        found = {}
        if result:
            shape = f"({result.length})" * bool(result.length)
            found[operation.result + shape] = result.type
            found |= {f"{self._name}_device{shape}": result.type} if self._settings.verify else {}
        if self._settings.verify:
            found |= {f"{self._name}_{item.name}": item.type for item in self._written_scalars}
            found |= {f"{self._name}_{name}": Type.F64 for name in operation.magnitudes.values()}
        return [f"{_declared(type)}, save :: {name}" for name, type in found.items()]

    def routines(self) -> list[list[str]]:
        return [self._running(), *([self._checking()] if self._settings.verify else [])]

    def _running(self) -> list[str]:
        operation, result = self._operation, self._operation.accumulation
        totals = result.totals if result else {}
        tables = [item.name for item in operation.arguments if item.is_table]
        accepts = f"ocl_accepts({list(operation.limits)}, {logical(operation.reads_first)})"
        launching = self._verifying() if self._settings.verify else self._launching()
        target = f"{self._name}_device" if self._settings.verify else operation.result
        is_global = bool(result and result.is_global)
        # With verify, a rank that ran it here would join the sum twice, and any other once.
        is_serial = is_global and self._settings.verify
        # With verify, the host's columns must keep their old values for Fortran's turn.
        writes_columns = bool(operation.written_columns) and not self._settings.verify
        writes_logicals = any(type is Type.BOOL for _, type in operation.written_columns.values())
        lines = [
            *["use parallel_comms_mod, only: global_sum"] * is_global,
            *["use parallel_mod, only: get_num_ranks"] * is_serial,
            *(line for argument in operation.arguments for line in _declarations(argument)),
            *(f"{_declared(type)} :: {name}" for name, (type, _) in totals.items()),
            *(f"integer :: {name}_size" for name in tables),
            *self._body.variables,
            *["if (get_num_ranks() > 1) return"] * is_serial,
            *(f"if (product(int({x}_shape, c_int64_t)) > huge(1)) return" for x in tables),
            *[f"if (.not. ({has_device_logicals('.true.')})) return"] * writes_logicals,
            f"if (.not. {accepts}) return",
            "call psy_init()",
            *(f"{name}_size = product({name}_shape)" for name in tables),
            *(f"{name} = {start}" for name, (_, start) in totals.items()),
            *(f"call ocl_prepare_operand({n}, {quoted(x.text)})" for n, x in self._operands()),
            *launching,
            *["call ocl_columns_written()"] * writes_columns,
            f"call ocl_end_invoke({self._label}, barrier=.false.)",
            *(line.replace("{}", target) for line in (result.finish if result else ())),
            *(_REPEATING if self._settings.verify else ()),
        ]
        dummies = [
            name
            for item in operation.arguments
            for name in (item.name, *[f"{item.name}_shape"] * item.is_table)
        ]
        return _subroutine(self._name, dummies, lines)

    def _operands(self) -> list[tuple[int, Field]]:
        return list(zip(self._operation.operands, self._plan.fields, strict=True))

    def _launching(self, aliases: Sequence[str] = ()) -> list[str]:
        lines = self._steps(self._plan.general)
        if self._plan.optimised:
            lines = either("ocl_operands_are_distinct()", self._steps(self._plan.optimised), lines)
        names = [
            f"{item.name} => ocl_operands({number})%layers{'' if item.most_layers else '(1)%field'}"
            for number, item in self._operands()
        ]
        names += aliases
        return block(f"associate ({', '.join(names)})", lines, "end associate") if names else lines

    def _for_each_field(self, number: int, call: str) -> list[str]:
        field = f"ocl_operands({number})%layers(ocl_layer)%field"
        head = f"do ocl_layer = 1, size(ocl_operands({number})%layers)"
        return block(head, [call.replace("{}", field, 1)], "end do")

    def _verifying(self) -> list[str]:
        self.support.add("verify")
        scalars = [item.name for item in self._written_scalars]
        magnitudes = list(self._operation.magnitudes.values())
        saving = "call ocl_save_input({})"
        return [
            *(line for n, _ in self._operands() for line in self._for_each_field(n, saving)),
            *(f"{self._name}_{name} = {name}" for name in scalars),
            *(f"{self._name}_{name} = 0" for name in magnitudes),
            *self._launching(
                [f"{name} => {self._name}_{name}" for name in (*scalars, *magnitudes)]
            ),
        ]

    def _checking(self) -> list[str]:
        operation, name = self._operation, self._name
        where = f"{quoted(name)}, calls, {self._label}"
        written = next(operation.plan.calls()).fortran.writes
        lines: list[str] = []
        for number, item in self._operands():
            if item in written:
                text = quoted(item.text.replace(" ", ""))
                comparing = f"call ocl_compare({{}}, {where}, {text}, worst({number}))"
                lines += self._for_each_field(number, comparing)
        for number, (array, type) in operation.written_columns.items():
            label = quoted(array.rpartition(".")[2])
            lines += comparing_columns(array, type, f"{where}, {label}, worst({number})")
        pairs = [
            (x.name, f"{name}_{x.name}", x.type, x.name, x.label) for x in self._written_scalars
        ]
        if (result := operation.accumulation) and result.has_result:
            pairs += [
                (
                    f"{operation.result}{at}",
                    f"{name}_device{at}",
                    result.type,
                    "ocl_total",
                    "result",
                )
                for at in [f"({n + 1})" for n in range(result.length)] or [""]
            ]
        for number, (fortran, device, type, total, label) in enumerate(
            pairs, len(operation.limits) + 1
        ):
            values = ", ".join(_as_double(text, type) for text in (fortran, device))
            magnitude = operation.magnitudes.get(total)
            scale = f"{name}_{magnitude}" if magnitude else "0.0_c_double"
            named = f"{where}, {quoted(label.replace(' ', ''))}"
            lines.append(f"call ocl_compare_value({values}, {scale}, {named}, worst({number}))")
        lines = [
            *(f"{_declared(x.type)}, intent(in) :: {x.name}" for x in self._written_scalars),
            *[WORST_COLUMN] * bool(operation.written_columns),
            "integer(c_int64_t), save :: calls = 0",
            f"real(c_double), save :: worst({len(operation.limits) + len(pairs)}) = -1",
            "if (.not. ocl_was_repeated()) return",
            "calls = calls + 1",
            *lines,
            "call ocl_drop_inputs()",
        ]
        return _subroutine(f"{name}_check", [x.name for x in self._written_scalars], lines)


def _subroutine(name: str, dummies: list[str], lines: list[str]) -> list[str]:
    return block(f"subroutine {name}({', '.join(dummies)})", lines, f"end subroutine {name}")


def _as_double(text: str, type: Type) -> str:
    return f"real({f'merge(1, 0, {text})' if type is Type.BOOL else text}, c_double)"


def _declared(type: Type) -> str:
    return "logical" if type is Type.BOOL else fortran_type(type)


def _declarations(argument: OperationArgument) -> list[str]:
    name, declared = argument.name, _declared(argument.type)
    if argument.is_table:
        return [f"{declared}, target :: {name}(*)", f"integer, intent(in) :: {name}_shape(:)"]
    return [f"{declared}, intent({'inout' if argument.is_written else 'in'}) :: {name}"]
