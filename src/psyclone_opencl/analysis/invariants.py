"""Finds the expressions of a stage that have one value at every point."""

from collections import Counter
from collections.abc import Iterable

from psyclone_opencl.analysis.footprints import changed_by
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Stage
from psyclone_opencl.ir.walk import rewrite, walk

#: Bounds what substituting one local variable into the next can grow to.
_LARGEST = 200


class Invariance:
    """Expresses a stage's values in terms of `inputs` alone, the variables that never change.

    After `rate = 2 * dt`, the value of `exp(rate)` is `exp((2 * dt))`.
    """

    def __init__(self, stage: Stage, inputs: Iterable[ir.Var]) -> None:
        self._values: dict[str, ir.Expr] = {item.name: item for item in inputs}
        changes = Counter(filter(None, map(changed_by, walk(stage.body))))
        own = {item.name for item in stage.locals}
        # A local counts if its only assignment is at the top level, where no test can skip it.
        for node in (y for x in stage.body for y in (x.body if isinstance(x, ir.Block) else [x])):
            match node:
                case ir.Assign(ir.Var(name), source) if name in own and changes[name] == 1:
                    if value := self.value(source):
                        self._values[name] = ir.Paren(value, value.type)

    def value(self, expression: ir.Expr) -> ir.Expr | None:
        """None if it may vary. A result cannot trap, so it may be evaluated at any point."""
        for node in walk(expression):
            match node:
                case ir.Var(name) if name in self._values:
                    pass
                case ir.Binary("/" | "%") | ir.Builtin() if not node.type.is_real:
                    return None
                case ir.Const() | ir.Unary() | ir.Binary() | ir.Paren() | ir.Cast() | ir.Builtin():
                    pass
                case _:
                    return None
        value = rewrite(expression, lambda x: self._values[x.name] if isinstance(x, ir.Var) else x)
        return value if sum(1 for _ in walk(value)) <= _LARGEST else None
