"""The *_set_args routine of a kernel, which passes its table of arguments; and the call of it."""

from collections.abc import Iterator

from psyclone_opencl.backend.text import block, either, logical, place, quoted
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Import, Type
from psyclone_opencl.ir.launch import Launch, Rounding
from psyclone_opencl.ir.slots import (
    BoxEntry,
    Entry,
    ExtentsEntry,
    FaultEntry,
    FieldEntry,
    GridEntry,
    ScalarEntry,
    TableEntry,
    TrapEntry,
    WorkEntry,
    slot_numbers,
    slots_of,
)
from psyclone_opencl.ir.walk import children
from psyclone_opencl.text import indent

_KINDS = {Type.F32: "c_float", Type.F64: "c_double"}
#: The routine's own name for each (module, variable) that it imports.
_Aliases = dict[tuple[str, str], str]


def set_args_call(routine: str, variable: str, launch: Launch) -> str:
    actuals = (actual for _, _, actual in _dummies(launch))
    return f"call {routine}({', '.join([variable, *actuals])})"


def set_args_routine(routine: str, launch: Launch) -> list[str]:
    imports = (x.imported for x in launch.arguments if isinstance(x, ScalarEntry | TableEntry))
    origins = dict.fromkeys((item.source_module, item.variable) for item in imports if item)
    aliases = {origin: f"imported{number}" for number, origin in enumerate(origins, 1)}
    dummies = _dummies(launch)
    declared: dict[str, list[str]] = {}
    for name, type, _ in dummies:
        declared.setdefault(type, []).append(name)
    numbers = slot_numbers(launch.arguments)
    checks = list(_checks(launch, numbers))
    lines = [
        *(f"use {module}, only: {alias} => {name}" for (module, name), alias in aliases.items()),
        "type(ocl_launch), intent(inout) :: launch",
        *(f"{type}, intent(in) :: {', '.join(names)}" for type, names in declared.items()),
        f"call ocl_begin_args(launch, {len(slots_of(launch.arguments))})",
        *(line for entry in launch.arguments for line in _setting(entry, aliases, numbers)),
        *(block("if (launch%changed) then", checks, "end if") if checks else []),
    ]
    listed = ", ".join(["launch", *(name for name, _, _ in dummies)])
    return block(f"subroutine {routine}({listed})", lines, f"end subroutine {routine}")


def _dummies(launch: Launch) -> list[tuple[str, str, str]]:
    """The name, the Fortran type and the actual argument of all that the invoke passes."""
    found = []
    for entry in launch.arguments:
        match entry:
            case FieldEntry(name, actual=field):
                declared = "type(ocl_operand), dimension(:)" if field.most_layers else ""
                found.append((name, declared or "type(r2d_field)", field.name))
            case TableEntry(name, type, actual=table) if table:
                declared = "logical" if type is Type.BOOL else fortran_type(type)
                found.append((name, f"{declared}, dimension(:), contiguous", table.text))
            case BoxEntry(name, box):
                found.append((name, "integer, dimension(4)", f"[{', '.join(vars(box).values())}]"))
            case ScalarEntry(name, type, actual=scalar) if scalar:
                found.append((name, fortran_type(type), converted(scalar.text, type)))
    return found


def _checks(launch: Launch, numbers: dict[str, int]) -> Iterator[str]:
    """What must be looked at again only when the arrays' shapes or the boxes change."""
    for check in launch.bounds_checks:
        reach = ", ".join(map(str, vars(check.reach).values()))
        text = quoted(f"{place(check.location)}: kernel {check.kernel} reads {check.spelling}")
        array, box = numbers[check.array], numbers[f"{check.box}_i1"]
        yield f"call ocl_check_reads(launch, {array}, {box}, [{reach}], {text})"
    if launch.rounding:
        divides = logical(launch.rounding is Rounding.DIVISION)
        yield f"call ocl_check_rounding(launch%label, divides={divides})"


def _setting(entry: Entry, aliases: _Aliases, numbers: dict[str, int]) -> list[str]:
    """The statements that fill an entry's slots."""
    match entry:
        case FieldEntry(name, most_layers=most) if most:
            return [f"call ocl_set_layers(launch, {name}, {most}, {_use(entry)})"]
        case FieldEntry(name):
            return [f"call ocl_set_field(launch, {name}, {_use(entry)})"]
        case ExtentsEntry(field=field):
            return [f"call ocl_set_extents(launch, {field})"]
        case GridEntry(_, type, owner, path, formula):
            routine, array = "ocl_set_grid" if type.is_real else "ocl_set_mask", owner + path
            given = [array, f"{array}_device", quoted(path.rpartition("%")[2])]
            steps = (f"ocl_step({quoted(name)}, {number!r}_c_double)" for name, number in formula)
            given += [f"[{', '.join(steps)}]"] * bool(formula)
            return [f"call {routine}(launch, {', '.join(given)})"]
        case BoxEntry(name):
            return [f"call ocl_set_box(launch, {name})"]
        case ScalarEntry(name, imported=item, may_be_constant=may_be_constant):
            setter = "ocl_set_constant" if may_be_constant else "ocl_set_scalar"
            return _import(item, aliases, setter) if item else [f"call {setter}(launch, {name})"]
        case TableEntry(imported=item) if item:
            return _import(item, aliases, _table_setter(entry))
        case TableEntry(name, type, actual=table) if table:
            label = quoted(table.columns or table.watched or name)
            more = [f"{type.bytes}"] * table.is_one_level
            return _passing(_table_setter(entry), name, type, [label, *more])
        case TrapEntry():
            return ["call ocl_set_traps(launch)"]
        case FaultEntry():
            return ["call ocl_set_faults(launch)"]
        case WorkEntry(_, type, length):
            return [f"call ocl_set_work(launch, {_integer(length, numbers)}, {type.bytes})"]
    raise TypeError(f"{entry!r} cannot be passed")


def _passing(setter: str, array: str, type: Type, more: list[str]) -> list[str]:
    """Logicals are converted, at every launch, only if the device cannot take them as they are."""
    rest = ", ".join([f"{type.bytes} * size({array}, kind=c_int64_t)", *more])
    direct = [f"call {setter}(launch, {array}, {rest})"]
    if type is not Type.BOOL:
        return direct
    copied = [f"call {setter}(launch, {converted(array, type)}, {rest})"]
    return either(has_device_logicals(array), direct, copied)


def has_device_logicals(value: str) -> str:
    """Fortran that tells whether a logical value is stored as the device stores it."""
    return f"storage_size({value}) == 32 .and. transfer(.true., 0_c_int32_t) == 1"


def _table_setter(table: TableEntry) -> str:
    return "ocl_set_columns" if table.is_written else "ocl_set_table"


def _integer(node: ir.Expr, numbers: dict[str, int]) -> str:
    """Fortran for integer arithmetic on the slots that have been filled."""
    parts = [_integer(part, numbers) for part in children(node) if isinstance(part, ir.Expr)]
    match node:
        case ir.Const(value):
            return f"({value}_c_int64_t)"
        case ir.Var(name, type) if type.is_integer:
            return f"launch%list({numbers[name]})%bits"
        case ir.Paren() | ir.Cast():
            return parts[0]
        case ir.Unary("-"):
            return f"(-{parts[0]})"
        case ir.Binary("+" | "-" | "*" as op):
            return f"({parts[0]} {op} {parts[1]})"
        case ir.Binary("/" | "%" as op):
            # The kernel may never come to a division whose divisor is 0.
            divisor = f"merge(1_c_int64_t, {parts[1]}, {parts[1]} == 0)"
            return f"({parts[0]} / {divisor})" if op == "/" else f"mod({parts[0]}, {divisor})"
        case ir.Builtin("min" | "max" as name):
            return f"{name}({', '.join(parts)})"
    raise TypeError(f"{node!r} cannot be the length of a work array")


def fortran_type(type: Type) -> str:
    """The type in which the device takes a value. A logical is an integer there."""
    return f"{'real' if type.is_real else 'integer'}({_kind(type)})"


def from_bits(text: str, type: Type) -> str:
    """Fortran for the value that the device left in the first bytes of an integer."""
    value = f"transfer({text}, {'0.0' if type.is_real else '0'}_{_kind(type)})"
    return f"{value} /= 0" if type is Type.BOOL else value


def _kind(type: Type) -> str:
    return _KINDS.get(type, f"c_int{8 * type.bytes}_t")


def converted(text: str, type: Type) -> str:
    if type is Type.BOOL:
        return f"merge(1_c_int32_t, 0_c_int32_t, {text})"
    return f"{'real' if type.is_real else 'int'}({text}, {_kind(type)})"


def _use(field: FieldEntry) -> str:
    flags = {"OCL_READ": field.is_read, "OCL_WRITE": field.is_written}
    flags["OCL_NEIGHBOURS"] = field.reads_neighbours
    flags["OCL_GUARDED"] = field.is_guarded
    return " + ".join(name for name, on in flags.items() if on) or "0"


def _import(item: Import, aliases: _Aliases, setter: str) -> list[str]:
    name = aliases[item.source_module, item.variable]
    value, label = item.value.replace("{}", name), quoted(item.value.replace("{}", item.variable))
    if item.is_array:
        lines = _passing(setter, value, item.type, [label])
        if item.has_columns:
            lines.insert(0, f"call ocl_check_elements(size({value}, kind=c_int64_t), {label})")
        absent = f"call ocl_no_table(launch, {label})"
    else:
        lines = [f"call {setter}(launch, {converted(value, item.type)})"]
        zero = converted("0", Type.I32 if item.type is Type.BOOL else item.type)
        absent = f"call {setter}(launch, {zero})"
    for condition in reversed(item.defined.split(" .and. ") if item.defined else []):
        head = f"if ({condition.replace('{}', name)}) then"
        lines = [head, *indent(lines), *block("else", [absent], "end if")]
    return lines
