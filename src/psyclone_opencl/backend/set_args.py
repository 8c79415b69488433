"""The *_set_args routine of a kernel, which passes its table of arguments; and the call of it."""

from psyclone_opencl.backend.text import block, indent, quoted
from psyclone_opencl.ir.kernel import Import, Type
from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.slots import (
    BoxEntry,
    Entry,
    ExtentsEntry,
    FieldEntry,
    GridEntry,
    ScalarEntry,
    TableEntry,
    slots_of,
)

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
    lines = [
        *(f"use {module}, only: {alias} => {name}" for (module, name), alias in aliases.items()),
        "type(ocl_launch), intent(inout) :: launch",
        *(f"{type}, intent(in) :: {', '.join(names)}" for type, names in declared.items()),
        f"call ocl_begin_args(launch, {len(slots_of(launch.arguments))})",
        *(line for entry in launch.arguments for line in _setting(entry, aliases)),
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
                found.append((name, f"{fortran_type(type)}, dimension(:), contiguous", table.text))
            case BoxEntry(name, box):
                found.append((name, "integer, dimension(4)", f"[{', '.join(vars(box).values())}]"))
            case ScalarEntry(name, type, actual=scalar) if scalar:
                found.append((name, fortran_type(type), converted(scalar.text, type)))
    return found


def _setting(entry: Entry, aliases: _Aliases) -> list[str]:
    """The statements that fill an entry's slots."""
    match entry:
        case FieldEntry(name, most_layers=most) if most:
            return [f"call ocl_set_layers(launch, {name}, {most}, {_use(entry)})"]
        case FieldEntry(name):
            return [f"call ocl_set_field(launch, {name}, {_use(entry)})"]
        case ExtentsEntry(field=field):
            return [f"call ocl_set_extents(launch, {field})"]
        case GridEntry(_, type, owner, path):
            routine, array = "ocl_set_grid" if type.is_real else "ocl_set_mask", owner + path
            label = quoted(path.rpartition("%")[2])
            return [f"call {routine}(launch, {array}, {array}_device, {label})"]
        case BoxEntry(name):
            return [f"call ocl_set_box(launch, {name})"]
        case ScalarEntry(name, imported=item, may_be_constant=may_be_constant):
            setter = "ocl_set_constant" if may_be_constant else "ocl_set_scalar"
            return _import(item, aliases, setter) if item else [f"call {setter}(launch, {name})"]
        case TableEntry(imported=item) if item:
            return _import(item, aliases, "ocl_set_table")
        case TableEntry(name, type):
            size = f"{type.bytes} * size({name}, kind=c_int64_t)"
            return [f"call ocl_set_table(launch, {name}, {size}, {quoted(name)})"]
    raise TypeError(f"{entry!r} cannot be passed")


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
    return " + ".join(name for name, on in flags.items() if on) or "0"


def _import(item: Import, aliases: _Aliases, setter: str) -> list[str]:
    name = aliases[item.source_module, item.variable]
    value, label = item.value.replace("{}", name), quoted(item.value.replace("{}", item.variable))
    if item.is_array:
        values = converted(value, item.type) if item.type is Type.BOOL else value
        size = f"{item.type.bytes} * size({value}, kind=c_int64_t)"
        lines = [f"call {setter}(launch, {values}, {size}, {label})"]
        absent = f"call ocl_no_table(launch, {label})"
    else:
        lines = [f"call {setter}(launch, {converted(value, item.type)})"]
        zero = converted("0", Type.I32 if item.type is Type.BOOL else item.type)
        absent = f"call {setter}(launch, {zero})"
    for condition in reversed(item.defined.split(" .and. ") if item.defined else []):
        head = f"if ({condition.replace('{}', name)}) then"
        lines = [head, *indent(lines), *block("else", [absent], "end if")]
    return lines
