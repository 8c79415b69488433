"""Reads input and output statements into their facts."""

import re

from fparser.two.utils import Base

from psyclone_opencl.host.contents import contents
from psyclone_opencl.host.expressions import Expressions
from psyclone_opencl.host.facts import How
from psyclone_opencl.host.references import Part, Reference
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Role
from psyclone_opencl.semantics.types import type_of
from psyclone_opencl.source.syntax import children, items, rule_of, word

#: The rules of `keyword=value` in these statements, and in ALLOCATE and DEALLOCATE.
SPECIFIERS = re.compile(r"(Io_Control|Connect|Close|Position|Flush|Wait|Inquire)_Spec|\w+_Opt")
_DEFINED = ("iostat", "iomsg", "size", "id", "newunit", "stat", "errmsg")
_ASKED_ABOUT = ("none", "unit", "file", "id", "err")


def specifier(reader: Expressions, node: Base) -> None:
    """One item of a control list. Most of INQUIRE's are results, and a few of the others'."""
    if not SPECIFIERS.fullmatch(rule_of(node)):
        reader.read(node)
        return
    keyword, value = word(node.children[0]), node.children[1]
    is_inquiry = rule_of(node) == "Inquire_Spec"
    is_defined = keyword not in _ASKED_ABOUT if is_inquiry else keyword in _DEFINED
    reader.read(value, How.WRITE if is_defined else How.READ)


def positioning(reader: Expressions, node: Base) -> None:
    """A statement that has a unit or a control list, and transfers no data."""
    for child in children(node):
        for item in items(child):
            specifier(reader, item)


def inquire(reader: Expressions, node: Base) -> None:
    controls, length, listed = node.children
    for item in items(controls):
        specifier(reader, item)
    for part, how in ((length, How.WRITE), (listed, How.READ)):
        if part is not None:
            reader.read(part, how)


def transfer(reader: Expressions, node: Base) -> None:
    """READ, WRITE or PRINT."""
    how = How.WRITE if rule_of(node) == "Read_Stmt" else How.READ
    *controls, listed = node.children
    for control in (item for part in controls for item in items(part)):
        value = control.children[1] if SPECIFIERS.fullmatch(rule_of(control)) else control
        group = reader.scope.lookup(word(value)) if rule_of(value) == "Name" else None
        if group and group.role is Role.NAMELIST:
            for member in filter(None, map(group.scope.variable, group.specifics)):
                _item(reader, Reference((Part(member),)), how)
        elif _is_internal_file(reader, node, control):
            reader.read(value, How.WRITE)
        else:
            specifier(reader, control)
    start = len(reader.facts.uses)
    _items(reader, listed, how)
    if "asynchronous=" in word(controls[0]):  # The transfer goes on until a later statement.
        for use in reader.facts.uses[start:]:
            reader.use(use.reference, How.ESCAPE)


def _is_internal_file(reader: Expressions, statement: Base, control: Base) -> bool:
    """Whether an item of a control list is a character variable that is written to."""
    if rule_of(statement) != "Write_Stmt":
        return False
    keyword, value = control.children
    is_unit = word(keyword) == "unit" or (not keyword and control is items(control.parent)[0])
    return is_unit and type_of(reader.scope, value).base != "integer"


def _items(reader: Expressions, listed: Base | None, how: How) -> None:
    for item in items(listed):
        if rule_of(item) == "Io_Implied_Do":
            with reader.implied_loop(item.children[1]):
                _items(reader, item.children[0], how)
            continue
        _item(reader, reader.value(item), how)
        if how is How.WRITE:  # Later items of the list may have it as a subscript.
            reader.facts.indices.add(word(item).partition("(")[0].partition("%")[0])


def _item(reader: Expressions, reference: Reference | None, how: How) -> None:
    """An object, or any part of it, may have a procedure for its input or output."""
    reader.use(reference, how)
    if reference is None or reference.type in (None, UNSEEN_TYPE):
        return
    verb = "read" if how is How.WRITE else "write"
    for name in (f"{verb}(formatted)", f"{verb}(unformatted)"):
        is_unseen = any(m.role is Role.UNSEEN for m in reader.scope.meanings(name))
        for part, _ in contents(reference, reader.callees.dynamic_types):
            if part.type:
                targets = reader.callees.named(reader.scope, name)
                targets += reader.callees.bound(part.type, name)
                reader.call_implicitly(targets.units, part)
                is_unseen |= targets.unseen
        if is_unseen:
            reader.unseen(name, [reference])
