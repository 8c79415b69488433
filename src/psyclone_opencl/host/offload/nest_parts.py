"""Takes a nest of loops apart, and checks that it has a form that a kernel can take."""

from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload.expressions import StaysOnHost, names_in, variable_of
from psyclone_opencl.host.offload.liveness import is_plain_local
from psyclone_opencl.host.offload.loops import (
    DO_LOOPS,
    LoopIndex,
    inner_loop,
    loop_header,
    members,
    whole_node,
)
from psyclone_opencl.host.offload.searches import host_branches
from psyclone_opencl.host.offload.subtotals import subtotals
from psyclone_opencl.host.references import Reference
from psyclone_opencl.source.syntax import links, rule_of, word

#: What may stand inside a nest.
_STATEMENTS = (
    *("Assignment_Stmt", "Call_Stmt", "Continue_Stmt", "Cycle_Stmt", "Exit_Stmt", "If_Stmt"),
    *("If_Construct", "Else_If_Stmt", "Else_Stmt", "Case_Construct", "Case_Stmt", *DO_LOOPS),
    *("Associate_Construct", "Block_Construct", "Declaration", "End_Block_Stmt"),
)


class NestParts:
    """`outer` and `inner` are the same if one statement opens all the loops."""

    def __init__(self, outer: Step) -> None:
        is_one = len(loop_header(outer)[0]) > 1
        self.outer, self.inner = outer, outer if is_one else inner_loop(outer) or outer
        self.loops = list(dict.fromkeys((outer, self.inner)))
        every_index = [index for loop in self.loops for index in loop_header(loop)[0]]
        #: The indices of the points, the outermost first; and those that each point loops over.
        self.indices, self.levels = _divided(outer, every_index)
        #: The statements of the outer loop before the inner one, and after it.
        self.prefix = outer.body[: self.inner.index] if self.inner is not outer else []
        self.suffix = members(outer)[self.inner.index + 1 :] if self.inner in outer.body else []
        steps = [x for x in outer.walk() if x is not outer and x.node is not self.inner.node]
        self.host_branches = host_branches(steps, self.inner)
        self.host_only = [x for branch in self.host_branches for s in branch for x in s.walk()]
        #: All that the kernel runs, at any depth.
        self.steps = [x for x in steps if x not in self.host_only]
        #: What BLOCK and ASSOCIATE declare inside the nest. The kernel declares it likewise.
        self.inner_names = {
            name for x in steps if x.scope is not outer.scope for name in x.scope.symbols
        }
        self._check()
        self.subtotals = subtotals(self.prefix, self.inner, self.suffix)

    def _check(self) -> None:
        scope = self.outer.scope
        for step in self.steps:
            if step.rule not in _STATEMENTS or step.is_concurrent or _declares_more(step):
                raise StaysOnHost(f"line {step.location.line} cannot be part of a kernel")
        for name in self.inner_names:
            if scope.lookup(name) or scope.implicit_type(name):
                raise StaysOnHost(f"'{name}' may mean one thing inside it and another outside")
        for step in self.prefix:
            if step.rule != "Assignment_Stmt" or word(self.indices[1].name) in names_in(step.node):
                raise StaysOnHost(f"line {step.location.line} is between its two loops")

    def scratch_arrays(self) -> list[Reference]:
        """The local arrays that the inner loop assigns, and that nothing else mentions."""
        targets = (x.node.items[0] for x in self.steps if x.rule == "Assignment_Stmt")
        found = filter(None, (variable_of(self.outer.scope, node) for node in targets))
        arrays = {x.root: x.whole() for x in found if len(x.parts) == 1 and x.root.rank}
        inside = set(self.steps) - {*self.prefix, *self.suffix}
        others = [x for x in body_of(self.outer.unit).walk() if x.parent and x not in inside]
        nodes = [x.node for x in others if rule_of(x.node) != "Type_Declaration_Stmt"]
        outside = names_in(nodes) if arrays else ()
        return [
            array
            for array in arrays.values()
            if array.root.name not in outside and is_plain_local(self.outer.unit, array.root)
        ]


def _divided(nest: Step, indices: list[LoopIndex]) -> tuple[list[LoopIndex], list[LoopIndex]]:
    """Of three or more, the points' are those in the first two subscripts of what is assigned."""
    if len(indices) <= 2:
        return indices, []
    targets = (x.node.items[0] for x in nest.walk() if x.rule == "Assignment_Stmt")
    for chain in filter(None, map(links, targets)):
        subscripts = list(chain[-1].listed.children[:2]) if chain[-1].listed else []
        along = [x for x in indices if word(x.name) in names_in(subscripts)]
        if len(along) == 2:
            return along, [x for x in indices if not any(x is y for y in along)]
    raise StaysOnHost("its loops are not along the two axes of a field")


def _declares_more(step: Step) -> bool:
    """Whether it is a BLOCK that declares anything but variables."""
    content = whole_node(step).content if step.rule == "Block_Construct" else ()
    parts = (part for part in content if rule_of(part) == "Specification_Part")
    return any(rule_of(x) != "Type_Declaration_Stmt" for part in parts for x in part.content)
