"""The OpenCL C of the parts that the support code composes into sweeps.

The composer knows nothing of types. It passes each scalar as its bits and each buffer as a pointer
to void, and a part starts by giving them their types and names.
"""

import hashlib

from psyclone_opencl.backend.c.launches import (
    LaunchPrinter,
    citation,
    declaration,
    from_bits,
    totals_definitions,
)
from psyclone_opencl.backend.c.printer import ATOM, Text
from psyclone_opencl.backend.text import block
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import ConstantDivision, Load, Part, Stage, flag_for, register_for
from psyclone_opencl.ir.slots import ScalarEntry

_NAME = "psy_part"


class _PointPrinter(LaunchPrinter):
    """Uses open_sea.cl for all that is shorter in the open sea."""

    def _text(self, node: ir.Expr) -> Text:
        match node:
            case Load(array, (di, dj), ir.Type.I32, early=True):
                return f"PSY_LOAD_MASK({array}, {di}, {dj})", ATOM
            case ConstantDivision(dividend, divisor, inputs):
                return self._quotient(self.are_built_in(inputs), dividend, divisor)
            case ir.Binary("/", dividend, divisor, ir.Type.F64):
                return self._quotient("false", dividend, divisor)
            case ir.Builtin("sqrt", (operand,), ir.Type.F64):
                return f"psy_root({self.expr(operand)}, open_sea, unusual)", ATOM
        return super()._text(node)

    def _quotient(self, built_in: str, dividend: ir.Expr, divisor: ir.Expr) -> Text:
        operands = f"{self.expr(dividend)}, {self.expr(divisor)}"
        return f"psy_quotient({built_in}, {operands}, open_sea, unusual)", ATOM


def part_text(part: Part) -> tuple[str, str]:
    """A name that only parts with this same code have, and the definitions under that name.

    NAME does one point. NAME_prepare computes the invariants, as a NAME_shared. NAME_start gives
    the first NAME_totals, and NAME_merge adds two of them.
    """
    code, printer = part.code, LaunchPrinter(part.code)
    lines = []
    if code.invariants:
        members = [f"{item.value.type.value} {item.name};" for item in code.invariants]
        values = [f"PSY_ONCE({printer.expr(item.value)}, 0)" for item in code.invariants]
        lines += block("typedef struct {", members, f"}} {_NAME}_shared;")
        lines += _constructor(part, "shared", "prepare", values)
    if code.totals:
        lines += totals_definitions(_NAME, code)
        lines += _constructor(part, "totals", "start", [printer.expr(x.value) for x in code.totals])
    text = "\n".join([*lines, *_point(part)])
    name = f"part_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return name, text.replace(_NAME, name)


def _point(part: Part) -> list[str]:
    code, printer = part.code, _PointPrinter(part.code)
    results = [_variable(load) for load in part.results]
    results += [flag_for(load.array) for load in part.results if load.array in part.masked]
    parameters = [
        "const int i, const int j, const bool inside, int *anchor",
        "const bool open_sea, int *unusual",
        *_parameters(part),
        *(f"const {x.type.value} {x.name}" for x in map(_variable, part.reads)),
        *(f"{x.type.value} *{x.name}_result" for x in results),
        *[f"const {_NAME}_shared shared"] * bool(code.invariants),
        *[f"{_NAME}_totals *totals"] * bool(code.totals),
    ]
    lines = [
        *_typed(part),
        *(f"const {x.value.type.value} {x.name} = shared.{x.name};" for x in code.invariants),
        *(f"{x.type.value} {x.name} = *{x.name}_result;" for x in results),
        *printer.declare(code.registers),
    ]
    for node in code.body:
        if isinstance(node, Stage):  # The sweep tests the box.
            lines += [citation(node), *printer.declare(node.locals), *printer.body(node.body)]
        else:
            lines += printer.body([node])
    lines += [f"*{x.name}_result = {x.name};" for x in results]
    return block(f"PSY_INLINE void {_NAME}({', '.join(parameters)}) {{", lines, "}")


def _constructor(part: Part, type: str, name: str, values: list[str]) -> list[str]:
    """It returns nothing, since Oclgrind cannot inline a function that returns a structure."""
    parameters = ", ".join([f"{_NAME}_{type} *result", *_parameters(part)])
    head = f"PSY_INLINE void {_NAME}_{name}({parameters}) {{"
    made = f"const {_NAME}_{type} made = {{{', '.join(values)}}};"
    return block(head, [*_typed(part), made, "*result = made;"], "}")


def _variable(load: Load) -> ir.Var:
    return register_for(load.array, load.offset, load.type)


def _parameters(part: Part) -> list[str]:
    return [
        f"{'__global const void *' if slot.is_buffer else 'const long '}{slot.name}_raw"
        for slot in part.slots
    ]


def _typed(part: Part) -> list[str]:
    scalars = (x for x in part.code.entries(ScalarEntry) if x.name in part.arguments)
    return [
        *(
            f"{declaration(slot)} = (__global const {slot.type.stored} *){slot.name}_raw;"
            if slot.is_buffer
            else from_bits(slot, f"{slot.name}_raw")
            for slot in part.slots
        ),
        *(
            f"if ({x.name}_is_constant) {x.name} = {x.name}_value;"
            for x in scalars
            if x.may_be_constant
        ),
    ]
