"""IF and SELECT CASE."""

from collections.abc import Callable, Sequence
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.kernels import assignment, build, expressions, operators, statements
from psyclone_opencl.kernels.flow import Flow, Target, label_of
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.values import Value
from psyclone_opencl.source.syntax import items, rule_of

_Arm = tuple[Callable[[], ir.Expr], Any, Sequence[Any]]  # A condition, its statement, its body.
_REFUSED_TEST = ir.Paren(build.TRUE, ir.Type.BOOL)  # Stands in, so that the arms are examined.


def _condition_of(frame: Frame, node: Any) -> Callable[[], ir.Expr]:
    return lambda: build.TRUE if node is None else expressions.condition(frame, node)


def if_statement(frame: Frame, flow: Flow, node: Any) -> None:
    _branch(frame, flow, [(_condition_of(frame, node.items[0]), node, [node.items[1]])])


def if_construct(frame: Frame, flow: Flow, node: Any) -> None:
    arms = [
        (_condition_of(frame, None if rule_of(head) == "Else_Stmt" else head.items[0]), head, body)
        for head, body in statements.sections(node, "If_Then_Stmt", "Else_If_Stmt", "Else_Stmt")
    ]
    _choice(frame, flow, node, arms)


def select_case(frame: Frame, flow: Flow, node: Any) -> None:
    selector = expressions.evaluate(frame, node.content[0].items[0])
    if isinstance(selector.type, ir.Type) and not isinstance(selector.expr, ir.Var):
        selector = assignment.snapshot(frame.unit, Value(selector.type, selector.at), "selector")
    cases = [
        (head.items[0].items[0], head, body)
        for head, body in statements.sections(node, "Case_Stmt")
    ]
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
    with flow.construct(statements.construct_name(node), is_loop=False):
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
                statements.sequence(frame, flow, nodes)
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
