"""The *_set_args routine of a kernel, and the call of it."""

from collections.abc import Iterator

from psyclone_opencl.backend.signature import Parameter, Signature
from psyclone_opencl.backend.text import block, indent, quoted
from psyclone_opencl.ir.kernel import Import, Type
from psyclone_opencl.ir.plan import Field, Grid, Scalar
from psyclone_opencl.kernels import opened_name

_KINDS = {Type.F32: "c_float", Type.F64: "c_double"}


def _kind(type: Type) -> str:
    return _KINDS.get(type, f"c_int{8 * type.bytes}_t")


def _converted(text: str, type: Type) -> str:
    if type is Type.BOOL:
        return f"merge(1_c_int32_t, 0_c_int32_t, {text})"
    return f"{'real' if type.is_real else 'int'}({text}, {_kind(type)})"


def set_args_call(routine: str, launch: str, signature: Signature) -> str:
    actuals = [launch]
    actuals += [x.argument.name for x in signature.fields if isinstance(x.argument, Field)]
    actuals += [f"[{', '.join(vars(box).values())}]" for box in signature.boxes]
    scalars = [x.argument for x in signature.scalars if isinstance(x.argument, Scalar)]
    actuals += [_converted(scalar.text, scalar.type) for scalar in scalars]
    return f"call {routine}({', '.join(actuals)})"


def set_args_routine(routine: str, signature: Signature) -> list[str]:
    fields, boxes = [x.name for x in signature.fields], list(signature.boxes.values())
    imports = [(x.name, x.argument) for x in signature.imports if isinstance(x.argument, Import)]
    variables = dict.fromkeys(_origin(item) for _, item in imports)
    local = {key: f"imported{number}" for number, key in enumerate(variables, 1)}
    count = len(fields) + 2 * len(signature.sized) + 4 * (len(signature.grids) + len(boxes))
    count += len(signature.scalars) + len(imports) + 2 * len(signature.steady)

    def setter(name: str) -> str:
        return "ocl_set_steady" if name in signature.steady else "ocl_set_scalar"

    lines = [
        *(
            f"use {module}, only: {name} => {variable}"
            for (module, variable), name in local.items()
        ),
        "type(ocl_launch), intent(inout) :: launch",
        f"type(r2d_field), intent(in) :: {', '.join(fields)}",
        f"integer, intent(in) :: {', '.join(f'{box}(4)' for box in boxes)}",
        *map(_declaration, signature.scalars),
        f"call ocl_begin_args(launch, {count})",
        *(f"call ocl_set_field(launch, {x.name}, {_use(x)})" for x in signature.fields),
        *(f"call ocl_set_extents(launch, {x.name})" for x in signature.sized),
        *(_grid(x.argument, signature) for x in signature.grids if isinstance(x.argument, Grid)),
        *(f"call ocl_set_box(launch, {box})" for box in boxes),
        *(f"call {setter(x.name)}(launch, {x.name})" for x in signature.scalars),
        *(y for name, x in imports for y in _import(x, local[_origin(x)], setter(name))),
    ]
    dummies = ["launch", *fields, *boxes, *(x.name for x in signature.scalars)]
    return block(f"subroutine {routine}({', '.join(dummies)})", lines, f"end subroutine {routine}")


def _origin(item: Import) -> tuple[str, str]:
    return opened_name(item.module) if item.hidden else item.module, item.variable


def _declaration(parameter: Parameter) -> str:
    assert isinstance(parameter.argument, Scalar)
    type = parameter.argument.type
    return f"{'real' if type.is_real else 'integer'}({_kind(type)}), intent(in) :: {parameter.name}"


def _use(parameter: Parameter) -> str:
    access = parameter.access
    flags = {"OCL_READ": access.read, "OCL_WRITE": access.written}
    flags["OCL_NEIGHBOURS"] = bool(access.neighbour) or access.repitched
    return " + ".join(name for name, on in flags.items() if on) or "0"


def _grid(grid: Grid, signature: Signature) -> str:
    array = signature.holding(grid.owner).name + grid.path
    routine = "ocl_set_grid" if grid.type.is_real else "ocl_set_mask"
    return f"call {routine}(launch, {array}, {array}_device, {quoted(grid.name)})"


def _import(item: Import, name: str, setter: str) -> Iterator[str]:
    value, label = item.value.replace("{}", name), quoted(item.value.replace("{}", item.variable))
    if item.is_array:
        values = _converted(value, item.type) if item.type is Type.BOOL else value
        size = f"{item.type.bytes} * size({value}, kind=c_int64_t)"
        lines = [f"call ocl_set_table(launch, {values}, {size}, {label})"]
        absent = f"call ocl_no_table(launch, {label})"
    else:
        lines = [f"call {setter}(launch, {_converted(value, item.type)})"]
        zero = _converted("0", Type.I32 if item.type is Type.BOOL else item.type)
        absent = f"call {setter}(launch, {zero})"
    for condition in reversed(item.defined.split(" .and. ") if item.defined else []):
        head = f"if ({condition.replace('{}', name)}) then"
        lines = [head, *indent(lines), *block("else", [absent], "end if")]
    yield from lines
