"""Finds the variables whose value a point may take over from the point before it."""

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.walk import walk

#: The variables that are certainly assigned; None where control cannot reach.
_Assigned = frozenset[str] | None


def read_before_assigned(
    body: ir.Body, functions: tuple[ir.Function, ...], scalars: set[str]
) -> set[str]:
    """Those of `scalars` that some path through `body` uses before it has given them a value."""
    walker = _AssignmentWalker({item.name: item for item in functions}, scalars)
    walker.body(body, frozenset())
    return walker.early & scalars


class _AssignmentWalker:
    def __init__(self, functions: dict[str, ir.Function], scalars: set[str]) -> None:
        self._functions = functions
        self._scalars = scalars
        #: A function starts by copying each argument, which only counts once the copy is read.
        self._copies: dict[str, str] = {}
        self.early: set[str] = set()
        self._exits: dict[str, _Assigned] = {}

    def body(self, body: ir.Body, assigned: _Assigned) -> _Assigned:
        for node in body:
            assigned = None if assigned is None else self._statement(node, assigned)
        return assigned

    def _statement(self, node: ir.Stmt, assigned: frozenset[str]) -> _Assigned:
        match node:
            case ir.Assign(ir.Var(name), ir.Element(source)) if source in self._scalars - assigned:
                self._copies[name] = source
                return assigned - {name}
            case ir.Assign(ir.Var(name), value):
                self._read(assigned, value)
                return assigned | {name}
            case ir.Assign(ir.Element(name), value) if name in self._scalars:
                self._read(assigned, value)
                return assigned | {name}
            case ir.CallStatement(name, args) if name in self._functions:
                return self._call(self._functions[name], args, assigned)
            case ir.If(branches, otherwise):
                after = self.body(otherwise, assigned)
                for branch in branches:
                    self._read(assigned, branch.condition)
                    after = _both(after, self.body(branch.body, assigned))
                return after
            case ir.Do(var, start, stop, step, body):
                self._read(assigned, start, stop, step)
                self.body(body, assigned | {var.name})
                return assigned | {var.name}
            case ir.Loop(body):
                self.body(body, assigned)
                return None
            case ir.Block(label, body):
                return _both(self.body(body, assigned), self._exits.pop(label, None))
            case ir.Leave(label):
                self._exits[label] = _both(self._exits.get(label), assigned)
                return None
        self._read(assigned, node)
        return assigned

    def _call(
        self, function: ir.Function, args: tuple[ir.Expr, ...], assigned: frozenset[str]
    ) -> frozenset[str]:
        """A scalar that is passed by address is read and assigned as the function does."""
        passed = {}
        for parameter, actual in zip(function.parameters, args, strict=True):
            if isinstance(actual, ir.Address) and actual.name in self._scalars:
                passed[parameter.name] = actual.name
            else:
                self._read(assigned, actual)
        inner = _AssignmentWalker(self._functions, set(passed))
        results = inner.body(function.body, frozenset()) or frozenset()
        self.early |= {passed[name] for name in inner.early & passed.keys()} - assigned
        return assigned | {passed[name] for name in results & passed.keys()}

    def _read(self, assigned: frozenset[str], *nodes: ir.Node) -> None:
        for node in walk(nodes):
            match node:
                case ir.Var(name) | ir.Address(name) | ir.Element(name) if name not in assigned:
                    self.early.add(self._copies.get(name, name))


def _both(one: _Assigned, other: _Assigned) -> _Assigned:
    if one is None or other is None:
        return other if one is None else one
    return one & other
