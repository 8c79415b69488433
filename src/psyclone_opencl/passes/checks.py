"""Lowers the checks of subscripts: a point gives up at its first bad one, and tells the host.

    stage: check(k - 1 in 0..n)             fault[0] = 0; fault[1] = 1
           x = t[k - 1]             -->     stage: if (is_outside(fault, ...)) leave all stages
                                                   x = t[k - 1]
                                            report_fault(fault)

A function that has checks is given `fault` too. backend/checks.cl says what its elements mean.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.launch import Launch, ReportFault, Stage
from psyclone_opencl.ir.operands import HERE
from psyclone_opencl.ir.slots import FaultEntry
from psyclone_opencl.ir.walk import rewrite, spliced, walk, without_checks

_FAULT = ir.Address("fault", Type.I32, is_array=True)
_ELEMENTS = [ir.Element(_FAULT.name, ir.Const(k, Type.I32), Type.I32) for k in range(4)]
_SITE, _CALL = _ELEMENTS[:2]
_NONE = ir.Const(0, Type.I32)
_END = "given_up"


def lower_checks(launch: Launch) -> Launch:
    if not (entries := launch.entries(FaultEntry)):
        return launch
    sites = {node.site: None for node in walk(launch.code) if isinstance(node, ir.Check)}
    if not sites:  # Those of the kernels were all needless here.
        return launch
    lowering = _CheckLowering()
    functions = [lowering.function(item) for item in launch.functions]
    if launch.probe:  # It calls the functions as they were, and has nobody to tell.
        plain = (x for x in launch.functions if x.name in lowering.checking)
        functions += [replace(x, body=without_checks(x.body)) for x in plain]
    first = next(n for n, node in enumerate(launch.body) if _has_stage(node))
    body = (
        *launch.body[:first],
        *(ir.Assign(element, _NONE) for element in _ELEMENTS),
        ir.Block(_END, lowering.body(tuple(_numbered(launch.body[first:])))),
        ReportFault(entries[0].name, _FAULT),
    )
    registers = (*launch.registers, ir.Local(_FAULT.name, Type.I32, len(_ELEMENTS)))
    return replace(
        launch, body=body, registers=registers, functions=tuple(functions), checks=tuple(sites)
    )


def _has_stage(node: ir.Stmt) -> bool:
    """A stage at an offset only repeats a copy, and stands for no call."""
    return any(isinstance(x, Stage) and x.offset == HERE for x in walk(node))


def _numbered(body: Iterable[ir.Stmt]) -> Iterator[ir.Stmt]:
    calls = 0
    for node in body:
        if _has_stage(node):
            calls += 1
            yield ir.Assign(_CALL, ir.Const(calls, Type.I32))
        yield node


class _CheckLowering:
    def __init__(self) -> None:
        #: The new name of each function that may find a fault.
        self.checking: dict[str, str] = {}

    def function(self, function: ir.Function) -> ir.Function:
        """Its callees must have been here before."""
        if not any(isinstance(x, ir.Check) or self._may_fault(x) for x in walk(function.body)):
            return function
        name = self.checking[function.name] = f"{function.name}checked"
        result = function.result
        start = [ir.Assign(result, ir.Const(0, result.type))] if result else []
        return replace(
            function,
            name=name,
            parameters=(*function.parameters, ir.Parameter(_FAULT.name, Type.I32, "__private")),
            body=(*start, ir.Block(_END, self.body(function.body))),
        )

    def body(self, body: ir.Body) -> ir.Body:
        return rewrite(spliced(body, self._statement), self._call)

    def _may_fault(self, node: ir.Node) -> bool:
        return isinstance(node, ir.Call | ir.CallStatement) and node.function in self.checking

    def _statement(self, node: ir.Stmt) -> list[ir.Stmt]:
        """What a function gives after a fault means nothing, and must steer no loop."""
        leaving = _leave_if(ir.Binary("!=", _SITE, _NONE, Type.BOOL))
        match node:
            case ir.Check(site, position, extent, lower):
                args = (_FAULT, ir.Const(site.number, Type.I32), position, extent, lower)
                return [_leave_if(ir.Call("psy_is_outside", args, Type.BOOL))]
            case ir.Do() | ir.Loop() if any(map(self._may_fault, walk(node))):
                return [replace(node, body=(leaving, *node.body)), leaving]
            case Stage() | ir.Block():
                return [node]
        return [node, leaving] if any(map(self._may_fault, walk(node))) else [node]

    def _call(self, node: ir.Node) -> ir.Node:
        if isinstance(node, ir.Call | ir.CallStatement) and node.function in self.checking:
            return replace(node, function=self.checking[node.function], args=(*node.args, _FAULT))
        return node


def _leave_if(condition: ir.Expr) -> ir.Stmt:
    return ir.If((ir.Branch(condition, (ir.Leave(_END),)),))
