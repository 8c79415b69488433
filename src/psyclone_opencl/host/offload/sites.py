"""Writes the calls round each offloaded statement, which stays for the host to fall back on."""

from collections.abc import Iterable

from fparser.two.utils import Base

from psyclone_opencl.host.columns import columns_name
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.capture import LAYER
from psyclone_opencl.host.offload.expressions import guards, substituted, text_of
from psyclone_opencl.host.offload.outline import (
    Alignment,
    HostValue,
    Offloaded,
    Operand,
    Origin,
    Outline,
)
from psyclone_opencl.host.offload.targets import TargetNote
from psyclone_opencl.host.references import Reference
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.source.syntax import spelling
from psyclone_opencl.text import indent

#: What the calls use of psyocl_operations.f90.
_SUPPORT = (
    *("ocl_begin_operation", "ocl_add_field", "ocl_add_array", "ocl_add_grid", "ocl_align"),
    *("ocl_add_columns", "ocl_conform", "ocl_box", "ocl_shift", "ocl_left_to_host", LAYER),
)


def write_site(
    rewrite: Rewrite,
    step: Step,
    found: list[Offloaded],
    boundary: Boundary,
    module: str,
    verify: bool,
) -> None:
    """`module` holds the operations. With `verify` the host runs the statement too."""
    results = {id(x.node): x.operation.result for x in found if x.operation and x.node is not None}
    lines, after = [], []
    for item in found:
        name = item.operation.plan.name if item.operation else "ocl_copy_strips"
        result = results.get(id(item.node))
        for imported in filter(None, (*_SUPPORT, name, result)):
            rewrite.use(step, module, imported)
        for source, renaming in item.outline.imports:
            rewrite.use(step, source, renaming)
        lines += _calls(name, item.outline, boundary)
        checks = []
        if verify and item.operation:
            rewrite.use(step, module, f"{name}_check")
            written = ", ".join(value.text for value in item.outline.values if value.is_written)
            checks = _guarded(item.outline.guards, [f"call {name}_check({written})"])
        if result:
            inner = {key: other for key, other in results.items() if key != id(item.node)}
            lines += [
                f"if (ocl_left_to_host()) {result} = {_with_results(item.node, inner)}",
                *checks,
            ]
        else:
            lines.append("if (ocl_left_to_host()) then")
            epilogue = ["else", *indent(item.outline.epilogue)] * bool(item.outline.epilogue)
            after = [*indent(checks), *epilogue, "end if"]
    if step.rule == "Else_If_Stmt":
        _write_else_if(rewrite, step, lines, _with_results(step.node.items[0], results))
        return
    (rewrite.before_each_test if step.is_while else rewrite.before)(step, lines)
    if results:
        label = getattr(step.node.item, "name", None) if step.end else None
        rewrite.replace(step, f"{label}: " * bool(label) + _with_results(step.node, results))
    if after:
        rewrite.after(step.body[-1] if step.is_loop and not step.end else step, after)


def _write_else_if(rewrite: Rewrite, clause: Step, lines: list[str], condition: str) -> None:
    """The rest of the construct becomes another one, inside an ELSE."""
    construct = clause.parent
    assert construct is not None
    rewrite.before(clause, ["else", *lines])
    rewrite.replace(clause, f"if ({condition}) then")
    rewrite.after(construct, ["end if"])


def write_note(rewrite: Rewrite, note: TargetNote, module: str) -> None:
    routine = "ocl_note_field" if note.array.field else "ocl_note_array"
    rewrite.use(note.step, module, routine)
    call = f"call {routine}({text_of(note.array.field or note.array)})"
    rewrite.before(note.step, _guarded(note.guards, [call]))


def _with_results(node: Base, results: dict[int, str]) -> str:
    """In brackets, a result is a value, which a procedure that is given it cannot see change."""
    values = {key: f"({result})" for key, result in results.items()}
    return spelling(substituted(node, lambda inner: values.get(id(inner))))


def _calls(name: str, outline: Outline, boundary: Boundary) -> list[str]:
    """A field that the invokes transfer at their boundaries must stay current on the host."""
    may_run = not (boundary.fetch or boundary.resend or boundary.everything or boundary.grids)
    actuals = ", ".join(text for value in outline.values for text in _actuals(value))
    if outline.strips:
        numbers = (x for s in outline.strips for x in (str(s.operand.number), *s.source, *s.target))
        actuals = f"[integer :: {', '.join(numbers)}]"
    run = [*map(_aligning, outline.alignments), f"call {name}({actuals})"]
    return [
        f"call ocl_begin_operation({len(outline.operands)})",
        *(line for operand in outline.operands for line in _adding(operand)),
        *(_guarded(outline.guards, run) if may_run else []),
    ]


def _actuals(value: HostValue) -> list[str]:
    text = value.text
    return [text, f"ubound({text}) - lbound({text}) + 1"] if value.is_table else [text]


def _adding(operand: Operand) -> list[str]:
    """Even if the operation cannot run, each operand that exists must be listed, to be fetched."""
    array, number = operand.array, operand.number
    use = f"writes={'.true.' if operand.is_written else '.false.'}"
    use += ", neighbours=.true." * operand.reads_neighbours
    if operand.origin is Origin.COLUMNS:
        return [f"call ocl_add_columns({number}, '{columns_name(array.root)}', {use})"]
    if operand.origin is Origin.ARRAY:
        text = text_of(array)
        call = f"call ocl_add_array({number}, {text}, lbound({text}), {use})"
        return _guarded(operand.guards, [call])
    owner = Reference(array.parts[:-1])
    if operand.origin is Origin.GRID:
        return _guarded(operand.guards, [f"call ocl_add_grid({number}, {text_of(owner)})"])
    if not operand.layers:
        return _guarded(operand.guards, [f"call ocl_add_field({number}, {text_of(owner)}, {use})"])
    layers, axis = operand.layers
    low, high = (f"{end}({text_of(layers)}, {axis})" for end in ("lbound", "ubound"))
    call = f"call ocl_add_field({number}, {text_of(owner)}, {use}, layer={LAYER} - {low} + 1)"
    own = [test for test in guards(owner) if test not in operand.guards]
    loop = [f"do {LAYER} = {low}, {high}", *indent(_guarded(own, [call])), "end do"]
    return _guarded(operand.guards, loop)


def _aligning(alignment: Alignment) -> str:
    indices = f"[integer :: {', '.join(alignment.indices)}], {list(alignment.steps)}"
    if alignment.operand is None or alignment.offset is None:
        return f"call ocl_conform({indices})"
    return f"call ocl_align({alignment.operand.number}, {indices}, {list(alignment.offset)})"


def _guarded(conditions: Iterable[str], lines: list[str]) -> list[str]:
    """Fortran may evaluate both sides of .AND., so each condition has an IF of its own."""
    tests = [f"if ({condition}) then" for condition in conditions]
    return [*tests, *(indent(lines) if tests else lines), *["end if"] * len(tests)]
