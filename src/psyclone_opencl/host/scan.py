"""Reads statements into their facts."""

import re
from collections.abc import Callable
from dataclasses import replace

from fparser.two import Fortran2003 as F
from fparser.two import Fortran2008 as F08
from fparser.two.utils import Base

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host import input_output
from psyclone_opencl.host.aliases import OUTSIDE
from psyclone_opencl.host.callees import ActualArgument
from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.expressions import Expressions
from psyclone_opencl.host.facts import DataUse, Facts, How, ProcedureCall
from psyclone_opencl.host.invokes import read_invoke
from psyclone_opencl.host.references import Part, Reference, is_field
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Symbol
from psyclone_opencl.source.syntax import (
    APPLICATIONS,
    Link,
    children,
    descendants,
    items,
    links,
    look_up,
    rule_of,
    word,
)

_ASSIGNMENT = "assignment(=)"
_LOOP_INDEX = re.compile(r"\bdo\s*\d*\s*,?\s*(\w+)\s*=")


class Scanner(Expressions):
    """Reads one statement. One whose class is not in `READERS` is assumed to do its worst."""

    def scan(self) -> Facts:
        if self.step.is_invoke:
            self._invoke()
        elif self.step.unit.unparsed and self.step.rule == "Call_Stmt":
            self._unparsed(self.step.unit.unparsed.words)
        elif self.step.rule == "Declaration":
            self._declaration(self.step.node)
        elif self.step.rule != "Body":
            self._statement(self.step.node)
        if rule_of(self.step.node).endswith("_Do_Stmt"):
            self.facts.indices.update(_LOOP_INDEX.findall(self.step.statement.bare.lower()))
        elif self.facts.indices and not self.step.body:  # An implied loop repeats its calls.
            self.facts.call_count *= 2
        return self.facts

    def _statement(self, node: Base) -> None:
        (look_up(READERS, node) or Scanner.assume_the_worst)(self, node)

    def _read_all(self, node: Base) -> None:
        for child in children(node):
            self.read(child)

    def _invoke(self) -> None:
        invoke = read_invoke(self.step)
        for node, mode, dummy in invoke.arguments():
            reference = self.value(node)
            if reference and is_field(reference.type):
                self.facts.invoked[word(node)] = reference
                self.facts.results += [reference] * (mode != "go_read")
            elif mode or (mode is None and reference and reference.type is UNSEEN_TYPE):
                self.facts.invoked[word(node)] = Reference((Part(OUTSIDE),))
            elif reference and dummy:
                self.facts.uses.append(DataUse(reference, How.PASS, (dummy,), passed=True))
            else:
                self.use(reference, How.WRITE)
        # A kernel may use a module's fields and arrays too.
        for procedure in filter(None, (invoke.procedure(use.name) for use in invoke.kernels)):
            self.call(procedure, {})
            self.facts.call_count += 1

    def _unparsed(self, words: frozenset[str]) -> None:
        """Any word of the text may be a variable that it changes, or a procedure that it calls.

        Its arguments are seen to where it is called.
        """
        unit, semantics = self.step.unit, self.scope.program
        modules = [name for name in sorted(words) if not library.is_module(name)]
        scopes = [unit, *filter(None, (semantics.module(name, unit.file) for name in modules))]
        variables: dict[Symbol, None] = {}
        for name in sorted(words - {unit.name, *unit.dummy_names}):
            self.mentioned.update(self.callees.external(name).units)
            for scope in scopes:
                variable = scope.variable(name)
                if variable is None or variable.has("external"):
                    self.mentioned.update(self.callees.named(scope, name).units)
                elif variable.declared_in is not unit or variable.is_kept:
                    variables[variable] = None
        # Operators, assignment and the procedures of types are called without being named.
        for scope in (outer for inner in scopes for outer in inner.outwards()):
            for name in (name for name in scope.generics if "(" in name):
                self.mentioned.update(self.callees.named(scope, name).units)
        for derived in self.callees.types:
            for name in (name for name in derived.bindings if name in words or "(" in name):
                self.mentioned.update(self.callees.bound(derived, name).units)
        self.foreign(unit.name, [(Reference((Part(v),)), How.EXPOSE) for v in variables])

    def _include_stmt(self, node: Base) -> None:
        cause, remedy = "cannot find this file", "give the folder that holds it with -d"
        raise Refusal(Diagnostic(self.step.location, cause, remedy))

    def _declaration(self, node: Base) -> None:
        """Only the bounds, lengths and initial targets are evaluated, not the names declared."""
        if rule_of(node) == "Stmt_Function_Stmt":
            self._define_function(word(node.children[0]), node.children[2])
            return
        if rule_of(node) != "Type_Declaration_Stmt":
            self.value(node.children[-1])
            return
        spec, attributes, entities = node.children
        shapes = [part for entity in items(entities) for part in entity.children[1:3] if part]
        shapes += [a.children[1] for a in items(attributes) if isinstance(a, F.Dimension_Attr_Spec)]
        for part in [*shapes, spec]:
            self.read(part)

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
        is_plain = entity is None or (entity.is_data and not entity.has("external"))
        if not rest and is_plain and self.is_procedure(entity, first, call=False):
            self._define_function(first.name, node.children[2])
            return
        target, source = (self.actual(None, side) for side in node.children[::2])
        left, right = target.reference, source.reference
        if left and left.type and left.type is not UNSEEN_TYPE:
            self._assign_object(target, source)
            return
        calls = self._defined_assignment(target, source)
        if left and left.type and right and (right.type or right.rank):
            self.unseen(_ASSIGNMENT, [left, right])  # An unseen type may define it.
        self.use(right, How.READ)
        self.use(left, How.ASSIGN if node is self.step.node and not calls else How.WRITE)
        is_plain = node is self.step.node and not self.facts.has_calls
        if left and right and is_plain and _is_all_data(left) and _is_all_data(right):
            self.facts.assignment = left, right

    def _defined_assignment(
        self, target: ActualArgument, source: ActualArgument
    ) -> list[ProcedureCall]:
        start, targets = len(self.facts.calls), self.defined(_ASSIGNMENT, [target, source])
        self.bind(targets, [target, source], None)
        calls = self.facts.calls[start:]
        if targets.unseen:
            self.unseen(_ASSIGNMENT, [target.reference, source.reference])
        return calls

    def _assign_object(self, target: ActualArgument, source: ActualArgument) -> None:
        """Assignment of a derived type, which the program may define for it or for a component."""
        left, right = target.reference, source.reference
        assert left
        before = self.facts.call_count
        calls = self._defined_assignment(target, source)
        if calls and _replace_intrinsic(calls, source):
            return
        for part, _ in contents(left, self.callees.dynamic_types):
            if part.type and part is not left:
                # A component is one variable, whichever object it belongs to.
                other = Reference((*(right or left).parts, *part.parts[len(left.parts) :]))
                self.call_implicitly(self.callees.bound(part.type, _ASSIGNMENT).units, part, other)
        self.finalise(left)
        self.use(right, How.READ)
        if self.facts.call_count > before or self.step.rule != "Assignment_Stmt":
            self.use(left, How.WRITE)
        else:
            self.use(left, How.DISCARD if right and right.root.has("new") else How.ASSIGN)
            if right and not self.facts.has_calls:
                self.facts.assignment = left, right

    def _define_function(self, name: str, expression: Base) -> None:
        """A statement function is evaluated wherever it is used, so data that it names escapes."""
        self.read(expression)
        # The caller of a procedure answers for the arrays that it passes.
        self.facts.uses = [
            use if _is_array_dummy(use.reference.last) else replace(use, how=How.ESCAPE)
            for use in self.facts.uses
        ]
        self.callees.statement_functions[self.scope, name] = self.facts

    def _pointer_assignment_stmt(self, node: Base) -> None:
        left, bounds, right = node.children
        for bound in items(bounds):
            self.read(bound)
        pointer, target = self.value(left), self.value(right)
        if pointer:
            self.associate(pointer, target)
            is_unseen = target is not None and target.type is UNSEEN_TYPE
            self.callees.has_unseen_values |= is_unseen and pointer.last.has("external")

    def _nullify_stmt(self, node: Base) -> None:
        for item in items(node.children[1]):
            if pointer := self.value(item):
                self.facts.associations.append((pointer, None))

    def _allocate_stmt(self, node: Base) -> None:
        spec, allocations, options = node.children
        if spec is not None and rule_of(spec) != "Type_Name":
            self.read(spec)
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
            if word(option).startswith("mold="):
                self.value(option.children[1])
            else:
                input_output.specifier(self, option)

    def _deallocate_stmt(self, node: Base) -> None:
        for item in items(node.children[0]):
            reference = self.value(item)
            self.finalise(reference)
            self.use(reference, How.DISCARD if reference and reference.type else How.WRITE)
        for option in items(node.children[1]):
            input_output.specifier(self, option)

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
            if target.parts[-1].variable.has("class"):
                name.attributes.add("class")

    def _return_stmt(self, node: Base) -> None:
        """The caller copies a function's result, so the host's data must be current."""
        if rule_of(node) == "Return_Stmt":
            self._read_all(node)
        unit = self.step.unit
        for result in unit.results:
            if result.derived and not result.has("pointer"):
                self.use(Reference((Part(result),)), How.READ)
        for scope in self.scope.outwards() if unit.category == "procedure" else ():
            if scope.unit is unit:
                self._leave(scope)

    def _end_block_stmt(self, node: Base) -> None:
        self._leave(self.scope)

    def _leave(self, scope: Scope) -> None:
        """The unsaved variables of a procedure or BLOCK cease to exist."""
        for variable in scope.symbols.values() if scope.category != "associate" else ():
            lasts = variable.is_kept or variable.has("pointer", "result", "parameter", "external")
            if variable.is_data and not lasts and variable.derived and not _is_function(variable):
                self.finalise(Reference((Part(variable),)))
                if not scope.program.saves_locals:
                    self.use(Reference((Part(variable),)), How.EXPIRE)

    def _ignore(self, node: Base) -> None:
        """These statements evaluate nothing, though some hold names."""


_ONLY_READING = (
    *(F.If_Then_Stmt, F.Else_If_Stmt, F.Select_Case_Stmt, F.Case_Stmt, F.Arithmetic_If_Stmt),
    *(F.Where_Construct_Stmt, F.Masked_Elsewhere_Stmt, F.Forall_Construct_Stmt, F.Stop_Stmt),
    *(F.Label_Do_Stmt, F.Nonlabel_Do_Stmt, F.Computed_Goto_Stmt, F08.Error_Stop_Stmt),
)
_INERT = (
    *(F.Continue_Stmt, F.Cycle_Stmt, F.Exit_Stmt, F.Goto_Stmt, F.Else_Stmt, F.Elsewhere_Stmt),
    *(F.Type_Guard_Stmt, F.Format_Stmt, F.Data_Stmt, F.Entry_Stmt, F.End_Program_Stmt),
    *(F.End_Do_Stmt, F08.Block_Stmt, F08.Critical_Stmt, F.Comment),
)
_POSITIONING = (
    *(F.Open_Stmt, F.Close_Stmt, F.Backspace_Stmt, F.Endfile_Stmt, F.Rewind_Stmt),
    *(F.Flush_Stmt, F.Wait_Stmt),
)
_RETURNING = (F.Return_Stmt, F.Contains_Stmt, F.End_Function_Stmt, F.End_Subroutine_Stmt)

#: The statements that the analysis understands.
READERS: dict[type, Callable[[Scanner, Base], object]] = {
    F.Allocate_Stmt: Scanner._allocate_stmt,
    F.Assignment_Stmt: Scanner._assignment_stmt,
    F.Associate_Stmt: Scanner._associate_stmt,
    F.Call_Stmt: Scanner._call_stmt,
    F.Deallocate_Stmt: Scanner._deallocate_stmt,
    F08.End_Block_Stmt: Scanner._end_block_stmt,
    F.If_Stmt: Scanner._if_stmt,
    F.Include_Stmt: Scanner._include_stmt,
    F.Inquire_Stmt: input_output.inquire,
    F.Nullify_Stmt: Scanner._nullify_stmt,
    F.Pointer_Assignment_Stmt: Scanner._pointer_assignment_stmt,
    F.Select_Type_Stmt: Scanner._select_type_stmt,
    **dict.fromkeys((F.Where_Stmt, F.Forall_Stmt), Scanner._where_stmt),
    **dict.fromkeys((F.Read_Stmt, F.Write_Stmt, F.Print_Stmt), input_output.transfer),
    **dict.fromkeys(_POSITIONING, input_output.positioning),
    **dict.fromkeys(_RETURNING, Scanner._return_stmt),
    **dict.fromkeys(_ONLY_READING, Scanner._read_all),
    **dict.fromkeys(_INERT, Scanner._ignore),
}


def _is_array_dummy(variable: Symbol) -> bool:
    return variable.has("dummy") and not variable.has("pointer") and not variable.derived


def _is_function(name: Symbol) -> bool:
    """An external function may be declared just as a variable is, with only its type."""
    nodes = () if name.rank else descendants(name.scope.node)
    applied = (node for node in nodes if rule_of(node) in APPLICATIONS)
    return any(word(node.children[0]) == name.name and not _is_component(node) for node in applied)


def _is_component(node: Base) -> bool:
    return rule_of(node.parent) == "Data_Ref" and node.parent.children[0] is not node


def _is_all_data(side: Reference | None) -> bool:
    subscripts = side.parts[-1].subscripts if side else ()
    return bool(side and side.field) and all(word(subscript) == ":" for subscript in subscripts)


def _replace_intrinsic(calls: list[ProcedureCall], source: ActualArgument) -> bool:
    """Whether defined assignment is certainly what happens."""
    if source.reference is None and not rule_of(source.node).endswith("Constant"):
        return False
    return any(
        all(_certainly_fits(call.callee, *pair) for pair in call.actuals.items()) for call in calls
    )


def _certainly_fits(callee: Scope, dummy: Symbol, actual: Reference | None) -> bool:
    if actual is None:
        return True
    same_rank = "elemental" in callee.prefixes or dummy.rank == actual.rank
    types = list(actual.type.lineage()) if actual.type else [None]
    is_open = dummy.has("class") and dummy.derived in types
    return same_rank and (is_open or dummy.derived is types[0])
