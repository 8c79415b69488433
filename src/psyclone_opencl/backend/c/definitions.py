"""Everything that kernel bodies refer to: helpers, constant arrays and functions."""

from collections.abc import Iterator, Sequence

from psyclone_opencl.backend.c import library
from psyclone_opencl.backend.c.printer import Printer, literal
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.slots import slots_of
from psyclone_opencl.ir.walk import walk


def definitions(launches: Sequence[Launch]) -> str:
    """The text that must come before the kernels, with each definition once, callees first."""
    return "".join(f"{text}\n\n" for text in named_definitions(launches).values())


def named_definitions(launches: Sequence[Launch]) -> dict[str, str]:
    constants = {item.name: item for launch in launches for item in launch.constants}
    functions = {item.name: item for launch in launches for item in launch.functions}
    helpers = dict.fromkeys(_helpers(launches))
    return {
        **{library.function_name(*key): library.helper(*key) for key in helpers},
        **{name: _constant(item) for name, item in constants.items()},
        **{name: _function(item, Printer()) for name, item in functions.items()},
    }


def uses_double(launch: Launch) -> bool:
    declared = [
        *(slot.type for slot in slots_of(launch.arguments)),
        *(item.type for function in launch.functions for item in function.parameters),
        *(item.type for item in launch.constants),
    ]
    used = (node.type for node in walk(launch.code) if isinstance(node, ir.Expr))
    return Type.F64 in declared or Type.F64 in used


def _helpers(launches: Sequence[Launch]) -> Iterator[tuple[str, Type]]:
    for node in (node for launch in launches for node in walk(launch.code)):
        if isinstance(node, ir.Builtin) and library.is_helper(node.name):
            yield from ((name, node.type) for name in library.needed(node.name))


def _constant(array: ir.ConstantArray) -> str:
    values = ", ".join(literal(value, array.type) for value in array.values)
    head = f"__constant {array.type.stored} {array.name}[{len(array.values)}] = {{"
    return f"{head}\n  {values}\n}};"


def _parameter(item: ir.Parameter) -> str:
    if item.space is None:
        return f"{item.type.value} {item.name}"
    if item.space == "__private":
        return f"{item.type.value} *{item.name}"
    return f"{item.space} const {item.type.stored} *{item.name}"


def _function(function: ir.Function, printer: Printer) -> str:
    result = function.result
    parameters = ", ".join(map(_parameter, function.parameters)) or "void"
    lines = [
        f"static inline {result.type.value if result else 'void'} {function.name}({parameters}) {{",
        *printer.declare(function.locals),
        *printer.body(function.body),
        *([f"return {result.name};"] if result else []),
    ]
    return "\n  ".join(lines) + "\n}"
