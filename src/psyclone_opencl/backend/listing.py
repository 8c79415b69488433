"""Plans and launches as text for people: what `explain --ir` shows, and the passes' tests read.

Expressions look like C. `u[-1,0]` is a load or store at an offset, and `u[-1,0]?` a load that
gives 0 outside the array.
"""

from psyclone_opencl.backend.c.printer import ATOM, Printer, Text
from psyclone_opencl.backend.launches import label_of
from psyclone_opencl.backend.text import block
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import (
    ConstantDivision,
    EagerUse,
    GridElement,
    Hoisted,
    InVectorLoop,
    Launch,
    LayerElement,
    Load,
    MarkTrap,
    Position,
    ReportFault,
    Stage,
    Store,
    Total,
    WorkElement,
)
from psyclone_opencl.ir.operands import HERE, Offset
from psyclone_opencl.ir.plan import Exchange, HostCall, InvokePlan, Step
from psyclone_opencl.ir.probe import MaskValue, NoteAnywhere, NoteRead, NoteWrite
from psyclone_opencl.ir.slots import slots_of
from psyclone_opencl.text import indent


def history_listing(plan: InvokePlan) -> list[str]:
    """The path that an invoke normally takes, after each pass."""
    lines, before = [], None
    for name, state in plan.history:
        now = [line for step in state.steps for line in step_listing(step)]
        lines += [f"== {plan.name}: {name}", *indent(["(unchanged)"] if now == before else now)]
        before = now
    return lines


def step_listing(step: Step) -> list[str]:
    if isinstance(step, Exchange):
        return [f"exchange {', '.join(field.name for field in step.fields)}"]
    if isinstance(step, HostCall):
        return [f"on the host: {step.name}"]
    head = f"launch {label_of(step)}" + ", distinct fields" * step.optimised
    if step.during:
        head += f", during {step_listing(step.during)[0]}"
    return [head, *indent(launch_listing(step.lowered) if step.lowered else [])]


def launch_listing(launch: Launch) -> list[str]:
    space, printer = launch.space, _ListingPrinter()
    traits = ["listed"] * space.listed + ["southwards"] * space.southwards
    traits += ["mirrored"] * space.mirrored + ["packed arguments"] * launch.packed
    interior = (f"{item.box or 'arrays'}{_offset(item.offset)}" for item in space.interior)
    slots = [(x.name, x.is_fixable and launch.specialised) for x in slots_of(launch.arguments)]
    constants = [name for name, is_fixed in slots if is_fixed]
    return [
        f"arguments: {', '.join(name for name, is_fixed in slots if not is_fixed)}",
        *([f"built in: {', '.join(constants)}"] if constants else []),
        f"points: {', '.join([*traits, 'interior within ' + ' '.join(interior)])}",
        *(f"{item.name} = {printer.expr(item.value)};" for item in launch.invariants),
        *(block("select {", printer.body(launch.selection), "}") if space.listed else []),
        *(block("probe {", printer.body(launch.probe.body), "}") if launch.probe else []),
        *(block("start {", printer.body(launch.totals), "}") if launch.totals else []),
        *printer.body(launch.body),
        *(block("merge {", printer.body(launch.merge), "}") if launch.totals else []),
    ]


class _ListingPrinter(Printer):
    def _text(self, node: ir.Expr) -> Text:
        match node:
            case Load(array, offset, _, early):
                return f"{array}{_offset(offset)}{'?' * early}", ATOM
            case WorkElement(array, index):
                return f"{array}[{self.expr(index)}]", ATOM
            case GridElement(array, indices) | MaskValue(array, indices):
                return self._call(array, indices), ATOM
            case LayerElement(array, layer, position):
                return f"{array}({self.expr(layer)})[{self.expr(position)}]", ATOM
            case Total(name, _, other):
                return f"{'other' if other else 'total'}.{name}", ATOM
            case Position(indices, pitch):
                return self._call("position", (*indices, pitch)), ATOM
            case InVectorLoop():
                return "in_vector_loop", ATOM
            case Hoisted(name):
                return name, ATOM
            case ConstantDivision(dividend, divisor):
                return self._call("divide_by_constant", (dividend, divisor)), ATOM
            case ir.Builtin(name, args):
                return self._call(name, args), ATOM
        return super()._text(node)

    def _statement(self, node: ir.Stmt) -> list[str]:
        match node:
            case Store(array, offset, value):
                return [f"{array}{_offset(offset)} = {self.expr(value)};"]
            case ir.Trap(location):
                return [f"trap({location.line});"]
            case MarkTrap(_, number):
                return [f"mark_trap({self.expr(number)});"]
            case ir.Check(_, position, extent):
                return [f"{self._call('check', (position, extent))};"]
            case ReportFault(_, fault):
                return [f"report_fault({self.expr(fault)});"]
            case NoteRead(array, indices):
                return [f"note_read({self._call(array, indices)});"]
            case NoteWrite(array):
                return [f"note_write({array});"]
            case NoteAnywhere(array):
                return [f"note_anywhere({array});"]
            case EagerUse(variable):
                return [f"use_now({variable.name});"]
            case Stage(name, box, body, _, offset, otherwise):
                head = f"stage {name} in {box}{'' if offset == HERE else _offset(offset)} {{"
                rest = ["} else {", *indent(self.body(otherwise))] if otherwise else []
                return [head, *indent(self.body(body)), *rest, "}"]
        return super()._statement(node)


def _offset(offset: Offset) -> str:
    return f"[{','.join(map(str, offset))}]"
