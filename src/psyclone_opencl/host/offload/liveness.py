"""Tells whether the value that a loop nest leaves in a scalar may be used afterwards."""

from enum import Enum, auto

from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.host.offload.expressions import names_in
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import arguments, rule_of, word

_SHARED = ("dummy", "result", "save", "target", "namelist", "common", "volatile", "parameter")


class _First(Enum):
    """What some statements do to the variable before anything else."""

    MAY_READ = auto()
    OVERWRITE = auto()
    NOTHING = auto()


def is_plain_local(unit: Scope, symbol: Symbol) -> bool:
    """Whether only a procedure's own statements can use it, and only in the present call."""
    is_own, name = symbol.declared_in is not None and symbol.declared_in.unit is unit, symbol.name
    if not is_own or symbol.has(*_SHARED) or symbol.selector is not None or unit.saves_all:
        return False
    return not any(name not in inner.symbols and inner.mentions(name) for inner in unit.contained)


def may_be_read_after(nest: Step, symbol: Symbol) -> bool:
    """False only if it is a plain local variable, and every read follows an assignment to it."""
    unit, name = nest.unit, symbol.name
    if not is_plain_local(unit, symbol):
        return True
    steps = list(body_of(unit).walk())
    if any(
        step.is_jump_target or name in names_in(step.node) for step in steps[1:] if _is_opaque(step)
    ):
        return True
    # EXIT and CYCLE may skip any assignment in a construct round the nest, so each such
    # construct is looked at by itself: what follows the nest in it, and for a loop, all of it.
    inner = nest
    for outer in nest.outwards():
        if outer.rule == "Associate_Construct" and name in names_in(outer.node):
            return True
        after = _first(outer.body[inner.index + 1 :], name)
        again = _first([outer] if outer.is_while else outer.body, name) if outer.is_loop else None
        if _First.MAY_READ in (after, again):
            return True
        inner = outer
    return False


def _is_opaque(step: Step) -> bool:
    """A label hides the order of statements, and a statement function is evaluated elsewhere."""
    is_function = rule_of(step.node) == "Stmt_Function_Stmt"
    return step.is_jump_target or is_function


def _first(steps: list[Step], name: str) -> _First:
    """`steps` may be the rest of a construct, with several of its branches."""
    is_overwritten = False
    for step in steps:
        is_overwritten &= not step.is_clause
        found = _First.NOTHING if is_overwritten else _first_in(step, name)
        if found is _First.MAY_READ:
            return found
        is_overwritten |= found is _First.OVERWRITE
    return _First.NOTHING


def _first_in(step: Step, name: str) -> _First:
    node = step.node
    if step.rule == "Assignment_Stmt" and word(node.items[0]) == name:
        return _First.MAY_READ if name in names_in(node.items[2]) else _First.OVERWRITE
    if step.rule == "Call_Stmt" and _is_only_a_result(step, name):
        return _First.OVERWRITE
    control = node.items[-1] if rule_of(node).endswith("_Do_Stmt") else None
    if control is not None and control.items[1] and word(control.items[1][0]) == name:
        limits = control.items[1][1]
        return _First.MAY_READ if any(name in names_in(x) for x in limits) else _First.OVERWRITE
    heading = node.items[0] if step.rule == "If_Stmt" else node
    return _First.MAY_READ if name in names_in(heading) else _first(step.body, name)


def _is_only_a_result(call: Step, name: str) -> bool:
    """Whether a call names the variable, and only for INTENT(OUT) arguments."""
    called = call.scope.lookup(word(call.node.items[0]))
    if called is None or called.role is not Role.PROCEDURE:
        return False
    callee, given = called.procedure, arguments(call.node.items[1])
    dummies = [
        callee.variable(keyword or dummy) if word(value) == name else None
        for (keyword, value), dummy in zip(given, callee.dummy_names, strict=False)
        if name in names_in(value)
    ]
    return bool(dummies) and all(dummy and dummy.has("intent(out)") for dummy in dummies)
