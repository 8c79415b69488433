"""Executable statements. Each that cannot be translated is reported, and the rest go on."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from fparser.two.Fortran2003 import Assignment_Stmt, Call_Stmt, Read_Stmt
from fparser.two.utils import walk as walk_tree

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import (
    allocatables,
    assignment,
    calls,
    choices,
    expressions,
    loops,
    masked,
    pointers,
    traps,
    variables,
)
from psyclone_opencl.kernels.flow import Flow, Target, label_of
from psyclone_opencl.kernels.frames import Binding, Frame, StatementFunction
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import base_name, descendants, items, rule_of, word

_INPUT_OUTPUT = "Print Write Read Open Close Inquire Rewind Backspace Endfile Flush Wait"
_INERT = ("Continue_Stmt", "Format_Stmt", "Data_Stmt", "Comment", "Specification_Part")


def procedure_body(frame: Frame) -> None:
    flow, content = Flow(frame.unit), frame.scope.node.content
    nodes = [node for part in content if rule_of(part) == "Execution_Part" for node in part.content]
    flow.stops = traps.labels_that_stop(nodes)
    with flow.end.region(frame.unit):
        last_returns = nodes and rule_of(nodes[-1]) == "Return_Stmt" and not label_of(nodes[-1])
        sequence(frame, flow, [*(nodes[:-1] if last_returns else nodes), content[-1]])
    for label in flow.ahead:
        frame.unit.report(
            Unsupported(f"GO TO {label} jumps into a construct or loop", "use IF instead")
        )
    _check_saved(frame, flow)


def _check_saved(frame: Frame, flow: Flow) -> None:
    """Code that this kernel skips may run for another caller, and change a saved variable."""
    saved = {
        name: symbol
        for name, symbol in frame.scope.symbols.items()
        if symbol.role is Role.DATA and name in frame.values and frame.shared.is_carried(symbol)
    }
    suspects = (Assignment_Stmt, Call_Stmt, Read_Stmt) if flow.skipped else Assignment_Stmt
    for node in walk_tree(frame.scope.node, suspects) if saved else ():
        written = [node.items[0]] if rule_of(node) == "Assignment_Stmt" else items(node.items[-1])
        names = (base_name(i.items[1] if rule_of(i) == "Actual_Arg_Spec" else i) for i in written)
        for name in filter(saved.__contains__, names):
            frame.unit.location = frame.scope.file.locate(node)
            frame.unit.report(variables.saved_write(saved[name]))


def sequence(frame: Frame, flow: Flow, nodes: Sequence[Any]) -> None:
    unit, path = frame.unit, traps.StatementPath(frame)
    starts: dict[int, int] = {}  # For each label that is waited for, the first statement to jump.
    reachable = True
    for group, repeats in _groups(flow, nodes):
        label = label_of(group[0])
        if label is not None and label in starts:
            start = starts.pop(label)
            flow.ahead.pop(label).close(unit, start)
            starts = {other: min(first, start) for other, first in starts.items()}
            path.land(start)
            reachable = True
        if not (reachable and path.admits(group)):
            flow.skipped |= not rule_of(group[0]).startswith("End_")
            continue
        before = len(unit.code)
        if repeats:
            _repeat(frame, flow, group)
        else:
            execute(frame, flow, group[0])
        for waiting in flow.ahead.keys() - starts.keys():
            if _jumps(unit.code[before:], flow.ahead[waiting]):
                starts[waiting] = before
        path.shorten()
        flow.skipped |= path.trap is not None
        reachable = not (len(unit.code) > before and isinstance(unit.code[-1], ir.Leave))
    path.close()


def _groups(flow: Flow, nodes: Sequence[Any]) -> Iterator[tuple[Sequence[Any], bool]]:
    """Each statement alone, except that those which a backward GO TO repeats come together."""
    labels = {label_of(node): number for number, node in enumerate(nodes)}
    for label in (None, *flow.behind):
        labels.pop(label, None)
    last: dict[int, int] = {}  # For a statement, the last that jumps back to it.
    for number, node in enumerate(nodes if labels else ()):
        for jump in (inner for inner in descendants(node) if rule_of(inner) == "Goto_Stmt"):
            if (target := labels.get(int(str(jump.items[0])), len(nodes))) <= number:
                last[target] = number
    first = 0
    while first < len(nodes):
        end = last.get(first, first)
        for start in sorted(last) if first in last else ():
            end = max(end, last[start]) if first <= start <= end else end
        yield nodes[first : end + 1], first in last
        first = end + 1


def _repeat(frame: Frame, flow: Flow, nodes: Sequence[Any]) -> None:
    """Statements from a label to the last jump back to it, as a loop."""
    unit, label = frame.unit, label_of(nodes[0])
    assert label is not None
    with unit.statement(frame.scope.file.locate(nodes[0])):
        for inner in flow.ahead.keys() & map(label_of, nodes):
            del flow.ahead[inner]
            raise Unsupported(f"GO TO {inner} jumps into the loop that starts here", "use DO")
        again, done = Target(f"label_{label}"), Target("done")
        flow.behind[label] = again
        with done.region(unit):
            with unit.repeated() as body, again.region(unit):
                sequence(frame, flow, nodes)
                done.jump(unit)
            unit.code.append(ir.Loop(tuple(body)))
        del flow.behind[label]


def _jumps(code: Sequence[ir.Stmt], target: Target) -> bool:
    return ir.Leave(target.label or "") in (n for n in walk(code) if isinstance(n, ir.Leave))


def execute(frame: Frame, flow: Flow, node: Any) -> None:
    kind = rule_of(node)
    if kind in _INERT or (kind.startswith("End_") and kind != "Endfile_Stmt"):
        return
    with frame.unit.statement(frame.scope.file.locate(node)):
        if kind in _HANDLERS:
            _HANDLERS[kind](frame, flow, node)
        elif kind.removesuffix("_Stmt") in _INPUT_OUTPUT.split():
            if kind == "Write_Stmt":
                traps.check_write(frame, node)
            raise Unsupported("a device cannot do input or output", "do it outside the invoke")
        else:
            what = re.sub("_Stmt|_Construct", "", kind).replace("_", " ").upper()
            raise Unsupported(f"{what} is not supported")


def construct_name(node: Any) -> str | None:
    name = getattr(node.content[0].item, "name", None)
    return name.lower() if name else None


def _assignment(frame: Frame, flow: Flow, node: Any) -> None:
    left, _, right = node.items
    if rule_of(left) in ("Part_Ref", "Structure_Constructor") and _defines_function(frame, left):
        dummies = tuple(map(word, items(left.items[1])))
        frame.values[word(left.items[0])] = StatementFunction(dummies, right, frame)
        return
    target = expressions.evaluate(frame, left)
    if traps.took_assignment(frame, target, node):
        return
    assignment.writable(target)
    source = expressions.evaluate(frame, right)
    is_allocatable = isinstance(target.dynamic, allocatables.Allocatable)
    if is_allocatable and not calls.defined_assignment(frame, target, source):
        allocatables.assign(frame, target, source)
    else:
        calls.assign(frame, target, source)


def _defines_function(frame: Frame, left: Any) -> bool:
    if frame.is_construct or any(rule_of(item) != "Name" for item in items(left.items[1])):
        return False
    found = frame.find(word(left.items[0]))
    local = isinstance(found, Symbol) and found.scope is frame.scope
    return found is None or (isinstance(found, Symbol) and local and not found.shape)


def _call(frame: Frame, flow: Flow, node: Any) -> None:
    head, arguments = node.items[0], items(node.items[1])
    if rule_of(head) == "Procedure_Designator":
        owner = expressions.evaluate(frame, head.items[0])
        result = calls.bound(frame, owner, word(head.items[2]), arguments)
    else:
        traps.check_call(frame, word(head))
        result = calls.call(frame, word(head), calls.meaning(frame, word(head)), arguments)
    if result is not None:
        raise Invalid(f"the function '{head}' is called as a subroutine")


def sections(node: Any, *headings: str) -> Iterator[tuple[Any, list[Any]]]:
    """The statements of a construct that start a part, each with that part."""
    content = node.content[:-1]
    starts = [number for number, item in enumerate(content) if rule_of(item) in headings]
    for start, stop in zip(starts, [*starts[1:], len(content)], strict=True):
        yield content[start], content[start + 1 : stop]


def _associate(frame: Frame, flow: Flow, node: Any) -> None:
    names: dict[str, Binding] = {}
    for name, _, selector in (item.items for item in items(node.content[0].items[1])):
        value = replace(expressions.evaluate(frame, selector), allocated=None, dynamic=None)
        names[word(name)] = assignment.snapshot(frame.unit, value, word(name))
    with flow.construct(construct_name(node), is_loop=False):
        sequence(frame.with_names(names), flow, node.content[1:])


def _block(frame: Frame, flow: Flow, node: Any) -> None:
    inner = Frame(frame.shared, frame.unit, frame.scope.inner(node), frame)
    with flow.construct(construct_name(node), is_loop=False):
        variables.enter(inner)
        sequence(inner, flow, node.content[1:])
    _check_saved(inner, flow)


def _leave(frame: Frame, flow: Flow, node: Any) -> None:
    flow.leave(node.items[1] and word(node.items[1]), cycle=rule_of(node) == "Cycle_Stmt")


def _return(frame: Frame, flow: Flow, node: Any) -> None:
    if node.items[0] is not None:
        raise Unsupported("an alternate RETURN is not supported")
    flow.end.jump(frame.unit)


def _go_to(frame: Frame, flow: Flow, node: Any) -> None:
    label = int(str(node.items[0]))
    if label in flow.stops:
        frame.unit.location = frame.scope.file.locate(flow.stops[label])
        raise traps.stop()
    flow.go_to(label)


def _stop(frame: Frame, flow: Flow, node: Any) -> None:
    raise traps.stop()


def _loop(frame: Frame, flow: Flow, node: Any) -> None:
    loops.loop(frame, flow, node)


def _masked(frame: Frame, flow: Flow, node: Any) -> None:
    masked.execute(frame, node)


_HANDLERS: dict[str, Callable[[Frame, Flow, Any], None]] = {
    "Assignment_Stmt": _assignment,
    "Call_Stmt": _call,
    "If_Stmt": lambda *given: choices.if_statement(*given),
    "If_Construct": lambda *given: choices.if_construct(*given),
    "Case_Construct": lambda *given: choices.select_case(*given),
    "Allocate_Stmt": lambda frame, _, node: allocatables.allocate(frame, node),
    "Deallocate_Stmt": lambda frame, _, node: allocatables.deallocate(frame, node),
    "Pointer_Assignment_Stmt": lambda frame, _, node: pointers.associate(frame, node),
    "Nullify_Stmt": lambda frame, _, node: pointers.nullify(frame, node),
    **dict.fromkeys(("Stop_Stmt", "Error_Stop_Stmt"), _stop),
    "Associate_Construct": _associate,
    "Block_Construct": _block,
    "Exit_Stmt": _leave,
    "Cycle_Stmt": _leave,
    "Return_Stmt": _return,
    "Goto_Stmt": _go_to,
    **dict.fromkeys(("Block_Nonlabel_Do_Construct", "Block_Label_Do_Construct"), _loop),
    "Action_Term_Do_Construct": _loop,
    **{f"{a}_{b}": _masked for a in ("Where", "Forall") for b in ("Stmt", "Construct")},
}
