"""The OpenCL C of one launch: a function for one point, and the kernel that sweeps with it.

The macros that it uses are in prelude.cl.
"""

import re
from dataclasses import dataclass
from functools import reduce
from itertools import count

from psyclone_opencl.backend.c.printer import ATOM, Printer, Text
from psyclone_opencl.backend.text import block, place
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import (
    ACTIVE,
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
from psyclone_opencl.ir.probe import MaskValue, NoteAnywhere, NoteRead, NoteWrite, Probe
from psyclone_opencl.ir.slots import (
    CORNERS,
    BoxEntry,
    FieldEntry,
    GridEntry,
    ScalarEntry,
    Slot,
    TrapEntry,
    extent_names,
    slot_numbers,
    slots_of,
)
from psyclone_opencl.text import indent

#: The register constraints of NVIDIA's inline assembly.
_CONSTRAINTS = {Type.F64: "d", Type.F32: "f", Type.I32: "r", Type.I64: "l"}
_REAL_FROM_BITS = {Type.F32: "as_float((uint){})", Type.F64: "as_double({})"}


@dataclass(frozen=True)
class Evaluate(ir.Stmt):
    """C's statement that is just an expression."""

    value: ir.Expr


class LaunchPrinter(Printer):
    """Adds the nodes of `ir.launch`."""

    def __init__(self, launch: Launch) -> None:
        self._pitches = {x.name: extent_names(x.extents)[0] for x in launch.entries(FieldEntry)}
        self._grids = {entry.name for entry in launch.entries(GridEntry)}
        self._slots = slot_numbers(launch.arguments)

    def _text(self, node: ir.Expr) -> Text:
        match node:
            case Load(array, offset, early=True):
                macro = "PSY_LOAD_GRID" if array in self._grids else "PSY_LOAD"
                return f"{macro}({array}, {', '.join(map(str, offset))})", ATOM
            case Load(array, offset) if array in self._grids:
                return f"PSY_GRID({array}, {_indices(offset)})", ATOM
            case Load(array, offset):
                return self._in_field(array, offset), ATOM
            case GridElement(array, indices):
                return f"PSY_GRID({array}, {', '.join(map(self.expr, indices))})", ATOM
            case LayerElement(array, layer, position):
                return f"{array}_layer({self.expr(layer)})[{self.expr(position)}]", ATOM
            case WorkElement(array, index):
                return f"PSY_WORK({array}, {self.expr(index)})", ATOM
            case MaskValue(array, indices, extents):
                return f"PSY_MASK({', '.join([array, *map(self.expr, indices), *extents])})", ATOM
            case Total(name, _, other):
                return f"other.{name}" if other else f"totals->{name}", ATOM
            case Position(indices, pitch):
                return self._call("PSY_AT", (*indices, pitch)), ATOM
            case InVectorLoop():
                return "PSY_IN_VECTOR_LOOP", ATOM
            case Hoisted(name, value):
                return f"PSY_ONCE({name}, {self.expr(value)})", ATOM
            case ConstantDivision(dividend, divisor, inputs):
                fixed = self.are_built_in(inputs)
                return f"psy_divide({fixed}, {self.expr(dividend)}, {self.expr(divisor)})", ATOM
        return super()._text(node)

    def _statement(self, node: ir.Stmt) -> list[str]:
        match node:
            case Store(array, offset, value):
                return [f"{self._in_field(array, offset)} = {self.expr(value)};"]
            case Evaluate(value):
                return [f"{self.expr(value)};"]
            case MarkTrap(marks, number):
                return [f"PSY_MARK_TRAP({marks}, {self.expr(number)});"]
            case ReportFault(faults, fault):
                return [f"PSY_REPORT_FAULT({faults}, {self.expr(fault)})"]
            case NoteRead(array, indices):
                point = ", ".join(map(self.expr, indices))
                return [f"psy_note_read(&probe, {self._slots[array]}, {point});"]
            case NoteWrite(array):
                return [f"psy_note_write(&probe, {self._slots[array]});"]
            case NoteAnywhere(array):
                return [f"psy_note_anywhere(&probe, {self._slots[array]});"]
            case EagerUse(variable):
                return [f"PSY_USE_NOW({_CONSTRAINTS[variable.type]}, {variable.name});"]
            case Stage(_, box, body, variables, offset, otherwise):
                shifted = f"inside || PSY_IN({box}, {_indices(offset)})"
                return [
                    citation(node),
                    f"if ({f'PSY_RUNS({box})' if offset == HERE else shifted}) {{",
                    *indent([*self.declare(variables), *self.body(body)]),
                    *(["} else {", *indent(self.body(otherwise))] if otherwise else []),
                    "}",
                ]
        return super()._statement(node)

    def _in_field(self, array: str, offset: Offset) -> str:
        return f"{array}[PSY_AT({_indices(offset)}, {self._pitches[array]})]"

    def are_built_in(self, inputs: tuple[str, ...]) -> str:
        """The test of whether a build has these scalars and grid arrays as constants."""
        tests = (f"PSY_UNIFORM({x})" if x in self._grids else f"{x}_is_constant" for x in inputs)
        return " && ".join(tests) or "true"


def citation(stage: Stage) -> str:
    """A comment that says where a stage's Fortran is. No file's name can end it."""
    text = f"{stage.name}, {place(stage.location)}" if stage.location else stage.name
    return f"/* {re.sub(r'[^A-Za-z0-9 .,:+-]', '_', text)} */"


def kernel_text(name: str, launch: Launch) -> str:
    # The pitch only aligns the rows of work-items, so a launch without fields can do without.
    pitch = next((extent_names(x.extents)[0] for x in launch.entries(FieldEntry)), "0")
    direction = "PSY_SOUTHWARDS" if launch.space.southwards else "PSY_NORTHWARDS"
    shared = _shared_values(launch)
    passed = [*(slot.name for slot in slots_of(launch.arguments)), *shared]
    passed += ["&totals"] * bool(launch.totals) + ["&trapped"] * bool(launch.traps)
    kernel = [
        *_head(name, launch),
        *["  int trapped = 0;"] * bool(launch.traps),
        *indent(_interior(launch)),
        *(f"  const {type.value} {x} = {text};" for x, (type, text) in shared.items()),
        *indent(_reducing(name, launch) if launch.totals else [f"PSY_SWEEP({pitch}, {direction})"]),
        *(f"  if (trapped) {x.name}[0] = 1;" for x in launch.entries(TrapEntry) if launch.traps),
        "  PSY_CHECK_LOOPS",
        "}",
    ]
    if launch.probe:
        kernel = [
            "#ifdef PSY_PROBE",
            *_probe(name, launch, launch.probe),
            "#else",
            *kernel,
            "#endif",
        ]
    lines = [
        *point_functions(name, launch),
        f"#define PSY_ARGUMENTS {', '.join(passed)}",
        *_point_macro(name, launch),
        *kernel,
        *(f"#undef PSY_{macro}" for macro in ("PARAMETERS", "ARGUMENTS", "POINT")),
        *(f"#undef {x.name}_layer" for x in launch.entries(FieldEntry) if x.most_layers),
    ]
    return "\n".join(lines)


def point_functions(name: str, launch: Launch) -> list[str]:
    """`name`_point does one point; for a launch over a list, `name`_active selects the points."""
    printer = LaunchPrinter(launch)
    parameters = ", ".join(declaration(slot, "R") for slot in slots_of(launch.arguments))
    declared = "const int i, const int j, const bool inside, PSY_PARAMETERS()"
    declared += "".join(f", const {t.value} {x}" for x, (t, _) in _shared_values(launch).items())
    declared += f", {name}_totals *totals" * bool(launch.totals)
    declared += ", int *trapped" * bool(launch.traps)
    code = [*printer.declare(launch.registers), *printer.body(launch.body)]
    lines = [
        f"#define PSY_PARAMETERS(R) {parameters}",
        *(_layer_macro(entry) for entry in launch.entries(FieldEntry) if entry.most_layers),
        *(totals_definitions(name, launch) if launch.totals else []),
        *block(f"PSY_INLINE void {name}_point({declared}) {{", code, "}"),
    ]
    if launch.space.listed:
        active = ACTIVE.name
        code = [f"bool {active} = false;", *printer.body(launch.selection), f"return {active};"]
        lines += block(f"PSY_INLINE bool {name}_active({declared}) {{", code, "}")
    return lines


def declaration(slot: Slot, restrict: str = "") -> str:
    if not slot.is_buffer:
        return f"{slot.type.stored} {slot.name}"
    qualified = f"{restrict} {slot.name}".lstrip()
    return f"__global {'' if slot.is_written else 'const '}{slot.type.stored} *{qualified}"


def _layer_macro(entry: FieldEntry) -> str:
    """Picks a buffer. Where the count is built in, the tests of the unused ones drop out."""
    name, last = entry.name, entry.most_layers - 1
    tests = (f"(k) == {n} || {name}_count == {n + 1} ? {name}_{n} : " for n in range(last))
    return f"#define {name}_layer(k) ({''.join(tests)}{name}_{last})"


def totals_definitions(name: str, launch: Launch) -> list[str]:
    """The host reads each total from eight bytes of its own."""
    totals = (item.target for item in launch.totals if isinstance(item.target, Total))
    members = [f"{x.type.stored} {x.name} __attribute__((aligned(8)));" for x in totals]
    head = f"PSY_INLINE void {name}_merge({name}_totals *totals, const {name}_totals other) {{"
    return [
        *block("typedef struct {", members, f"}} {name}_totals;"),
        *block(head, LaunchPrinter(launch).body(launch.merge), "}"),
    ]


def _reducing(name: str, launch: Launch) -> list[str]:
    values = ", ".join(LaunchPrinter(launch).expr(item.value) for item in launch.totals)
    return [
        f"const {name}_totals start = {{{values}}};",
        f"PSY_REDUCE({name}_totals, {name}_merge)",
    ]


def _shared_values(launch: Launch) -> dict[str, tuple[Type, str]]:
    """The type and the C of what a work-item computes once, for all its points."""
    printer = LaunchPrinter(launch)
    boxes = (entry.name for entry in launch.entries(BoxEntry))
    return {f"{box}_has_edge": (Type.BOOL, f"PSY_HAS_EDGE({box})") for box in boxes} | {
        item.name: (item.value.type, f"PSY_ONCE({printer.expr(item.value)}, 0)")
        for item in launch.invariants
    }


def _point_macro(name: str, launch: Launch) -> list[str]:
    indices = "PSY_MIRRORED" if launch.space.mirrored else "i, j"
    doing = f"#define PSY_POINT(inside) {name}_point({indices}, inside, PSY_ARGUMENTS)"
    if not launch.space.listed:
        return [doing]
    finding = f"#define PSY_POINT(inside) PSY_APPEND({name}_active(i, j, inside, PSY_ARGUMENTS))"
    return ["#ifdef PSY_FIND", finding, "#else", doing, "#endif"]


def _probe(name: str, launch: Launch, probe: Probe) -> list[str]:
    code = ["PSY_BEGIN_PROBE", *LaunchPrinter(launch).body(probe.body), "psy_end_probe(&probe);"]
    return [*_opening(name, launch, fixed=False), *indent([*code, "PSY_CHECK_LOOPS"]), "}"]


def _head(name: str, launch: Launch) -> list[str]:
    general = _opening(name, launch, fixed=False)
    if not launch.specialised:
        return general
    scalars = (entry.name for entry in launch.entries(ScalarEntry) if entry.may_be_constant)
    return [
        "#ifdef PSY_FIXED",
        *_opening(name, launch, fixed=True),
        *(f"  if ({scalar}_is_constant) {scalar} = {scalar}_value;" for scalar in scalars),
        "#else",
        *general,
        "#endif",
    ]


def _opening(name: str, launch: Launch, fixed: bool) -> list[str]:
    """The kernel's signature, and a variable for each slot that is built in or packed.

    What is built in is no longer an argument, since each one adds to the time of a launch.
    """
    restrict = "restrict" if launch.distinct else "PSY_RESTRICT"
    if not (fixed or launch.packed):
        return [f"__kernel void {name}(PSY_WINDOW, PSY_PARAMETERS({restrict})) {{"]
    parameters = ["PSY_WINDOW", *["__global const long *restrict packed"] * launch.packed]
    variables, constants = [], count(1)
    for number, slot in enumerate(slots_of(launch.arguments)):
        if fixed and slot.is_fixable:
            variables.append(f"const {from_bits(slot, f'FIX_{next(constants)}')}")
        elif launch.packed and not slot.is_buffer:
            variables.append(from_bits(slot, f"packed[{number}]"))
        else:
            parameters.append(declaration(slot, restrict))
    return [f"__kernel void {name}({', '.join(parameters)}) {{", *indent(variables)]


def from_bits(slot: Slot, bits: str) -> str:
    value = _REAL_FROM_BITS.get(slot.type, f"({slot.type.stored}){{}}").format(bits)
    return f"{declaration(slot)} = {value};"


def _interior(launch: Launch) -> list[str]:
    """The bounds of the rectangle whose points meet all the conditions for being interior."""
    lines = []
    for number, corner in enumerate(CORNERS):
        axis, is_upper = divmod(number, 2)
        furthest: dict[str | None, int] = {}
        for condition in launch.space.interior:
            step, box = condition.offset[axis], condition.box
            furthest[box] = (max if is_upper else min)(furthest.get(box, 0), step)
        array_edge = extent_names("")[axis] if is_upper else "1"
        bounds = (
            _plus(f"{box}_{corner}" if box else array_edge, -step) for box, step in furthest.items()
        )
        tightest = ("max", "min")[is_upper] + "({}, {})"
        lines.append(f"const int inside_{corner} = {reduce(tightest.format, bounds)};")
    return lines


def _indices(offset: Offset) -> str:
    return ", ".join(map(_plus, "ij", offset))


def _plus(text: str, step: int) -> str:
    return f"{text} {'+-'[step < 0]} {abs(step)}" if step else text
