"""Executable statements. Each that cannot be translated is reported, and the rest go on."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fparser.two.Fortran2003 import Assignment_Stmt, Call_Stmt, Read_Stmt
from fparser.two.utils import walk as walk_tree

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk
from psyclone_opencl.kernels import (
    assignment,
    build,
    calls,
    expressions,
    loops,
    masked,
    operators,
    variables,
)
from psyclone_opencl.kernels.flow import Flow, Target, label_of
from psyclone_opencl.kernels.frames import Binding, Frame, StatementFunction
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.values import Value
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import base_name, items, rule_of, word

_Arm = tuple[Callable[[], ir.Expr], Any, Sequence[Any]]  # A condition, its statement, its body.

_INPUT_OUTPUT = "Print Write Read Open Close Inquire Rewind Backspace Endfile Flush Wait"
_REFUSED = {
    **{
        f"{name}_Stmt": ("a device cannot do input or output", "do it outside the invoke")
        for name in _INPUT_OUTPUT.split()
    },
    **dict.fromkeys(
        ("Stop_Stmt", "Error_Stop_Stmt"),
        ("a device cannot STOP the program", "mark the point in a field and test that on the host"),
    ),
    **dict.fromkeys(
        ("Pointer_Assignment_Stmt", "Nullify_Stmt"),
        ("a device cannot associate pointers", "use the variable itself, or ASSOCIATE"),
    ),
    **dict.fromkeys(
        ("Allocate_Stmt", "Deallocate_Stmt"),
        ("a device cannot allocate memory", "declare the array with constant bounds"),
    ),
}
_REFUSED_TEST = ir.Paren(build.TRUE, ir.Type.BOOL)  # Stands in, so that the arms are examined.
_INERT = ("Continue_Stmt", "Format_Stmt", "Data_Stmt", "Comment", "Specification_Part")


def procedure_body(frame: Frame) -> None:
    flow, content = Flow(frame.unit), frame.scope.node.content
    nodes = [node for part in content if rule_of(part) == "Execution_Part" for node in part.content]
    with flow.end.region(frame.unit):
        last_returns = nodes and rule_of(nodes[-1]) == "Return_Stmt" and not label_of(nodes[-1])
        sequence(frame, flow, [*(nodes[:-1] if last_returns else nodes), content[-1]])
    for label in flow.ahead:
        frame.unit.report(Unsupported(f"GO TO {label} jumps into a construct", "use IF instead"))
    _check_saved(frame, flow)


def _check_saved(frame: Frame, flow: Flow) -> None:
    """Code that this kernel skips may run for another caller, and change a saved variable."""
    saved = {
        name: symbol
        for name, symbol in frame.scope.symbols.items()
        if symbol.role is Role.DATA and symbol.is_saved and name in frame.values
    }
    suspects = (Assignment_Stmt, Call_Stmt, Read_Stmt) if flow.skipped else Assignment_Stmt
    for node in walk_tree(frame.scope.node, suspects) if saved else ():
        written = [node.items[0]] if rule_of(node) == "Assignment_Stmt" else items(node.items[-1])
        names = (base_name(i.items[1] if rule_of(i) == "Actual_Arg_Spec" else i) for i in written)
        for name in filter(saved.__contains__, names):
            frame.unit.location = frame.scope.file.locate(node)
            frame.unit.report(variables.saved_write(saved[name]))


def sequence(frame: Frame, flow: Flow, nodes: Sequence[Any]) -> None:
    unit = frame.unit
    starts: dict[int, int] = {}  # For each label that is waited for, the first statement to jump.
    reachable = True
    for node in nodes:
        label = label_of(node)
        if label is not None:
            flow.behind.add(label)
            if label in starts:
                start = starts.pop(label)
                flow.ahead.pop(label).close(unit, start)
                starts = {other: min(first, start) for other, first in starts.items()}
                reachable = True
        if not reachable:
            flow.skipped |= not rule_of(node).startswith("End_")
            continue
        before = len(unit.code)
        execute(frame, flow, node)
        for waiting in flow.ahead.keys() - starts.keys():
            if _jumps(unit.code[before:], flow.ahead[waiting]):
                starts[waiting] = before
        reachable = not (len(unit.code) > before and isinstance(unit.code[-1], ir.Leave))


def _jumps(code: Sequence[ir.Stmt], target: Target) -> bool:
    return ir.Leave(target.label or "") in (n for n in walk(code) if isinstance(n, ir.Leave))


def execute(frame: Frame, flow: Flow, node: Any) -> None:
    kind = rule_of(node)
    if kind in _INERT or (kind.startswith("End_") and kind != "Endfile_Stmt"):
        return
    with frame.unit.statement(frame.scope.file.locate(node)):
        if kind in _HANDLERS:
            _HANDLERS[kind](frame, flow, node)
        elif kind in _REFUSED:
            cause, remedy = _REFUSED[kind]
            if kind.lower().endswith("allocate_stmt"):
                cause += f" ('{node.items[1 if kind == 'Allocate_Stmt' else 0]}')"
            raise Unsupported(cause, remedy)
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
    assignment.writable(target)
    calls.assign(frame, target, expressions.evaluate(frame, right))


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
        result = calls.call(frame, word(head), calls.meaning(frame, word(head)), arguments)
    if result is not None:
        raise Invalid(f"the function '{head}' is called as a subroutine")


def sections(node: Any, *headings: str) -> Iterator[tuple[Any, list[Any]]]:
    """The statements of a construct that start a part, each with that part."""
    content = node.content[:-1]
    starts = [number for number, item in enumerate(content) if rule_of(item) in headings]
    for start, stop in zip(starts, [*starts[1:], len(content)], strict=True):
        yield content[start], content[start + 1 : stop]


def _condition_of(frame: Frame, node: Any) -> Callable[[], ir.Expr]:
    return lambda: build.TRUE if node is None else expressions.condition(frame, node)


def _if_statement(frame: Frame, flow: Flow, node: Any) -> None:
    _branch(frame, flow, [(_condition_of(frame, node.items[0]), node, [node.items[1]])])


def _if_construct(frame: Frame, flow: Flow, node: Any) -> None:
    arms = [
        (_condition_of(frame, None if rule_of(head) == "Else_Stmt" else head.items[0]), head, body)
        for head, body in sections(node, "If_Then_Stmt", "Else_If_Stmt", "Else_Stmt")
    ]
    _choice(frame, flow, node, arms)


def _select_case(frame: Frame, flow: Flow, node: Any) -> None:
    selector = expressions.evaluate(frame, node.content[0].items[0])
    if isinstance(selector.type, ir.Type) and not isinstance(selector.expr, ir.Var):
        selector = assignment.snapshot(frame.unit, Value(selector.type, selector.at), "selector")
    cases = [(head.items[0].items[0], head, body) for head, body in sections(node, "Case_Stmt")]
    cases.sort(key=lambda case: case[0] is None)
    arms = [(_matches(frame, selector, ranges), head, body) for ranges, head, body in cases]
    _choice(frame, flow, node, arms)


def _matches(frame: Frame, selector: Value, ranges: Any) -> Callable[[], ir.Expr]:
    def compare(op: str, node: Any) -> ir.Expr:
        if node is None:
            return build.TRUE
        op = ".eqv." if selector.type is ir.Type.BOOL else op
        result = operators.binary(frame.unit, op, selector, expressions.evaluate(frame, node))
        if result is None:
            raise Invalid(f"the case '{node}' has the wrong type")
        return result.expr

    def condition() -> ir.Expr:
        result: ir.Expr = build.FALSE if ranges else build.TRUE
        for item in items(ranges):
            if rule_of(item) == "Case_Value_Range":
                test = build.logical("&&", *map(compare, (">=", "<="), item.items))
            else:
                test = compare("==", item)
            result = build.logical("||", result, test)
        return frame.unit.shallow(result)

    return condition


def _choice(frame: Frame, flow: Flow, node: Any, arms: Sequence[_Arm]) -> None:
    with flow.construct(construct_name(node), is_loop=False):
        start = len(frame.unit.code)
        _branch(frame, flow, arms)
        _land(flow, node, start)


def _land(flow: Flow, node: Any, start: int) -> None:
    """A GO TO inside a construct may jump to its END statement."""
    label = label_of(node.content[-1])
    if label in flow.ahead:
        flow.ahead.pop(label).close(flow.unit, start)


def _branch(frame: Frame, flow: Flow, arms: Sequence[_Arm]) -> None:
    """The first arm whose condition holds. One that a constant rules out is not examined."""
    unit = frame.unit
    live: list[tuple[list[ir.Stmt], ir.Branch]] = []
    for condition, head, nodes in arms:
        if live and live[-1][1].condition == build.TRUE:
            flow.skipped = True
            break
        test: ir.Expr = _REFUSED_TEST
        with unit.capture() as before, unit.statement(frame.scope.file.locate(head)):
            test = condition()
        with unit.capture() as body:
            if test != build.FALSE:
                sequence(frame, flow, nodes)
            else:
                flow.skipped = True
        if before or test != build.FALSE:
            live.append((before, ir.Branch(test, tuple(body))))
    _emit_branches(flow, live)


def _emit_branches(flow: Flow, live: list[tuple[list[ir.Stmt], ir.Branch]]) -> None:
    unit = flow.unit
    if any(before for before, _ in live[1:]):  # Nested IFs would grow without bound.
        done = Target("chosen")
        with done.region(unit):
            for before, branch in live:
                unit.code.extend(before)
                with unit.guarded(branch.condition):
                    unit.code.extend(branch.body)
                    done.jump(unit)
    elif live:
        unit.code.extend(live[0][0])
        branches = [branch for _, branch in live]
        otherwise = branches.pop().body if branches[-1].condition == build.TRUE else ()
        unit.code.extend([ir.If(tuple(branches), otherwise)] if branches else otherwise)


def _associate(frame: Frame, flow: Flow, node: Any) -> None:
    names: dict[str, Binding] = {}
    for name, _, selector in (item.items for item in items(node.content[0].items[1])):
        value = expressions.evaluate(frame, selector)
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


def _loop(frame: Frame, flow: Flow, node: Any) -> None:
    loops.loop(frame, flow, node)


def _masked(frame: Frame, flow: Flow, node: Any) -> None:
    masked.execute(frame, node)


_HANDLERS: dict[str, Callable[[Frame, Flow, Any], None]] = {
    "Assignment_Stmt": _assignment,
    "Call_Stmt": _call,
    "If_Stmt": _if_statement,
    "If_Construct": _if_construct,
    "Case_Construct": _select_case,
    "Associate_Construct": _associate,
    "Block_Construct": _block,
    "Exit_Stmt": _leave,
    "Cycle_Stmt": _leave,
    "Return_Stmt": _return,
    "Goto_Stmt": lambda _, flow, node: flow.go_to(int(str(node.items[0]))),
    **dict.fromkeys(("Block_Nonlabel_Do_Construct", "Block_Label_Do_Construct"), _loop),
    "Action_Term_Do_Construct": _loop,
    **{f"{a}_{b}": _masked for a in ("Where", "Forall") for b in ("Stmt", "Construct")},
}
