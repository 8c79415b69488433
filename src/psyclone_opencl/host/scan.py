"""Reads statements into their facts."""

import re
from collections.abc import Callable
from dataclasses import replace

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.aliases import OUTSIDE
from psyclone_opencl.host.callees import ActualArgument
from psyclone_opencl.host.expressions import Expressions
from psyclone_opencl.host.facts import Facts, How, ProcedureCall
from psyclone_opencl.host.invokes import read_invoke
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Role, Symbol
from psyclone_opencl.source.syntax import Link, children, items, links, look_up, rule_of, word

_ASSIGNMENT = "assignment(=)"
_LOOP_INDEX = re.compile(r"\bdo\s*\d*\s*,?\s*(\w+)\s*=")


class Scanner(Expressions):
    """Reads one statement. One whose class is not in `_READERS` only reads its expressions."""

    def scan(self) -> Facts:
        if self.step.is_invoke:
            self._invoke()
        elif self.step.rule == "Declaration":
            self._declaration(self.step.node)
        elif self.step.rule != "Body":
            self._statement(self.step.node)
        if rule_of(self.step.node).endswith("_Do_Stmt"):
            self.facts.indices.update(_LOOP_INDEX.findall(self.step.statement.bare.lower()))
        return self.facts

    def _statement(self, node: Base) -> None:
        (look_up(_READERS, node) or Scanner._read_all)(self, node)

    def _read_all(self, node: Base) -> None:
        for child in children(node):
            self.read(child)

    def _invoke(self) -> None:
        for node, mode in read_invoke(self.step).arguments():
            reference = self.value(node)
            if reference and is_field(reference.type):
                self.facts.invoked[word(node)] = reference
                self.facts.results += [reference] * (mode != "go_read")
            elif mode or (mode is None and reference and reference.type is UNSEEN_TYPE):
                self.facts.invoked[word(node)] = Reference((Part(OUTSIDE),))
            else:
                self.use(reference, How.READ)

    def _include_stmt(self, node: Base) -> None:
        cause, remedy = "cannot find this file", "give the folder that holds it with -d"
        raise Refusal(Diagnostic(self.step.location, cause, remedy))

    def _declaration(self, node: Base) -> None:
        """Only the bounds, lengths and initial targets are evaluated, not the names declared."""
        if rule_of(node) == "Stmt_Function_Stmt":
            self._statement_function(self.scope.lookup(word(node.children[0])), node.children[2])
            return
        if rule_of(node) != "Type_Declaration_Stmt":
            self.read(node.children[-1])
            return
        spec, attributes, entities = node.children
        shapes = [part for entity in items(entities) for part in entity.children[1:3] if part]
        for part in [*items(attributes), *shapes, spec]:
            self._read_all(part)

    def _if_stmt(self, node: Base) -> None:
        self.read(node.children[0])

    def _where_stmt(self, node: Base) -> None:
        self.read(node.children[0])
        self._statement(node.children[1])

    def _call_stmt(self, node: Base) -> None:
        *owner, procedure = links(node.children[0]) or [Link("")]
        listed = node.children[1] or procedure.listed
        self.follow([*owner, Link(procedure.name, True, listed)], call=True)

    def _assignment_stmt(self, node: Base) -> None:
        first, *rest = links(node.children[0]) or [Link("")]
        entity = self.scope.lookup(first.name)
        if not rest and self.is_procedure(entity, first, call=False):
            self._statement_function(entity, node.children[2])
            return
        target, source = (self.actual(None, side) for side in node.children[::2])
        left, right = target.reference, source.reference
        if left and left.type:
            self._assign_object(target, source)
            return
        calls = self.bind(self.defined(_ASSIGNMENT, [target, source]), [target, source], None)
        self.use(right, How.READ)
        self.use(left, How.ASSIGN if node is self.step.node and not calls else How.WRITE)

    def _assign_object(self, target: ActualArgument, source: ActualArgument) -> None:
        """Assignment of a derived type, which the program may have defined."""
        left, right = target.reference, source.reference
        start = len(self.facts.calls)
        self.bind(self.defined(_ASSIGNMENT, [target, source]), [target, source], None)
        calls = self.facts.calls[start:]
        if calls and _replace_intrinsic(calls, source):
            return
        self.use(right, How.READ)
        if calls or ((defined := self.scope.lookup(_ASSIGNMENT)) and defined.role is Role.UNSEEN):
            self.use(left, How.WRITE)
        else:
            self.use(left, How.DISCARD if right and right.root.has("new") else How.ASSIGN)

    def _statement_function(self, function: Symbol | None, expression: Base) -> None:
        """Its expression is evaluated wherever it is used, so data that it names escapes."""
        if function and function.is_data:
            function.attributes.add("statement function")
        self.read(expression)
        self.facts.uses = [replace(use, how=How.ESCAPE) for use in self.facts.uses]

    def _pointer_assignment_stmt(self, node: Base) -> None:
        left, bounds, right = node.children
        for bound in items(bounds):
            self.read(bound)
        pointer, target = self.value(left), self.value(right)
        if pointer:
            self.associate(pointer, target)

    def _nullify_stmt(self, node: Base) -> None:
        for item in items(node.children[1]):
            if pointer := self.value(item):
                self.facts.associations.append((pointer, None))

    def _allocate_stmt(self, node: Base) -> None:
        _, allocations, options = node.children
        for item in items(allocations):
            is_shaped = rule_of(item) == "Allocation"
            if is_shaped:
                self.read(item.children[1])
            reference = self.value(item.children[0] if is_shaped else item)
            if reference and reference.last.has("pointer"):
                self.associate(reference, None)
            elif reference and reference.type:
                self.facts.associations.append((reference, None))
            else:
                self.use(reference, How.WRITE)
        for option in items(options):
            reference = self.value(option.children[1])
            self.use(None if word(option).startswith("mold=") else reference, How.READ)

    def _deallocate_stmt(self, node: Base) -> None:
        for item in items(node.children[0]):
            reference = self.value(item)
            self.use(reference, How.DISCARD if reference and reference.type else How.WRITE)

    def _read_stmt(self, node: Base) -> None:
        for control in children(node.children[:2]):
            self.read(control)
        self._input(node.children[2])

    def _input(self, listed: Base) -> None:
        for item in items(listed):
            if rule_of(item) == "Io_Implied_Do":
                self.read(item.children[1])
                self._input(item.children[0])
            else:
                self.read(item, How.WRITE)
                self.facts.indices.add(word(item))

    def _associate_stmt(self, node: Base) -> None:
        self._bind_names([item.children[2] for item in items(node.children[1])])

    def _select_type_stmt(self, node: Base) -> None:
        self._bind_names([node.children[1]])

    def _bind_names(self, selectors: list[Base]) -> None:
        """An associate name has the type and rank of its selector."""
        targets = {id(selector): self.value(selector) for selector in selectors}
        for scope in dict.fromkeys(step.scope for step in self.step.body):
            for name in scope.symbols.values() if scope is not self.scope else ():
                self._bind_name(name, targets[id(name.selector)])

    def _bind_name(self, name: Symbol, target: Reference | None) -> None:
        self.aliases.add(name, target)
        self.aliases.selectors[name] = (self.step, target)
        name.rank = target.rank if target else 1
        if target and not name.declared:
            name.known_type = target.type

    def _return_stmt(self, node: Base) -> None:
        """The caller copies a function's result, so the host's data must be current."""
        result = self.step.unit.result
        if result and result.derived and not result.has("pointer"):
            self.use(Reference((Part(result),)), How.READ)

    def _ignore(self, node: Base) -> None:
        """These statements hold names, but evaluate none."""


_READERS: dict[type, Callable[[Scanner, Base], None]] = {
    F.Allocate_Stmt: Scanner._allocate_stmt,
    F.Assignment_Stmt: Scanner._assignment_stmt,
    F.Associate_Stmt: Scanner._associate_stmt,
    F.Call_Stmt: Scanner._call_stmt,
    F.Deallocate_Stmt: Scanner._deallocate_stmt,
    F.If_Stmt: Scanner._if_stmt,
    F.Include_Stmt: Scanner._include_stmt,
    F.Nullify_Stmt: Scanner._nullify_stmt,
    F.Pointer_Assignment_Stmt: Scanner._pointer_assignment_stmt,
    F.Read_Stmt: Scanner._read_stmt,
    F.Select_Type_Stmt: Scanner._select_type_stmt,
    **dict.fromkeys((F.Where_Stmt, F.Forall_Stmt), Scanner._where_stmt),
    **dict.fromkeys((F.Return_Stmt, F.Contains_Stmt, F.End_Function_Stmt), Scanner._return_stmt),
    **dict.fromkeys((F.End_Subroutine_Stmt, F.End_Program_Stmt, F.Entry_Stmt), Scanner._ignore),
    **dict.fromkeys((F.Type_Guard_Stmt, F.Format_Stmt, F.Data_Stmt), Scanner._ignore),
}


def _replace_intrinsic(calls: list[ProcedureCall], source: ActualArgument) -> bool:
    """Whether defined assignment is certainly what happens."""
    if source.reference is None:
        return rule_of(source.node).endswith("Constant")
    return any(
        "elemental" in call.callee.prefixes
        or all(actual and dummy.rank == actual.rank for dummy, actual in call.actuals.items())
        for call in calls
    )
