"""Everything that kernel bodies refer to: helpers, constant arrays and functions."""

from collections.abc import Iterator, Sequence

from psyclone_opencl.backend.c import library
from psyclone_opencl.backend.c.printer import Printer, literal
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.walk import walk


def definitions(kernels: Sequence[ir.Kernel], contract: bool) -> str:
    """The text that must come before the kernels, with each definition once, callees first."""
    constants = {item.name: item for kernel in kernels for item in kernel.constants}
    functions = {item.name: item for kernel in kernels for item in kernel.functions}
    printer = Printer(contract)
    parts = [
        *(library.helper(*key) for key in dict.fromkeys(_helpers(kernels, contract))),
        *map(_constant, constants.values()),
        *(_function(item, printer) for item in functions.values()),
    ]
    return "".join(f"{part}\n\n" for part in parts)


def uses_double(kernel: ir.Kernel) -> bool:
    declared = [
        *(item.type for item in kernel.dummies),
        *(item.type for item in kernel.imports),
        *(item.type for function in kernel.functions for item in function.parameters),
    ]
    return Type.F64 in declared or any(node.type is Type.F64 for node in _expressions([kernel]))


def _expressions(kernels: Sequence[ir.Kernel]) -> Iterator[ir.Expr]:
    functions = {item.name: item.body for kernel in kernels for item in kernel.functions}
    for body in (*functions.values(), *(kernel.body for kernel in kernels)):
        yield from (node for node in walk(body) if isinstance(node, ir.Expr))


def _helpers(kernels: Sequence[ir.Kernel], contract: bool) -> Iterator[tuple[str, Type]]:
    for node in _expressions(kernels):
        if isinstance(node, ir.Builtin) and library.is_helper(node.name):
            yield from ((name, node.type) for name in library.needed(node.name))
        elif contract and isinstance(node, ir.Binary) and node.type.is_real:
            yield "muladd", node.type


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
