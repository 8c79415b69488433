"""Lines behind OpenMP's `!$` sentinel: the parser sees comments, but a compiler may see code."""

import re

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.callees import Callees
from psyclone_opencl.host.flow import body_of
from psyclone_opencl.host.references import Part, Reference, fields_in, holds_grid
from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import UNSEEN_TYPE, Role, Symbol
from psyclone_opencl.source.statements import split

_SENTINEL = re.compile(r"\s*!\$(?=[\s&])")
_CHAIN = re.compile(r"(?<![\w%])(call\s+)?([a-z][\w%]*)\s*(\(?)")


def behind_sentinels(unit: Scope, callees: Callees) -> list[Reference]:
    """The ordinary arrays and objects that such lines of a procedure name.

    Raises Refusal if one of the lines may reach a field or a grid array.
    """
    found: list[Reference] = []
    if "!$" not in unit.file.text:
        return found
    steps = list(body_of(unit).walk())
    start = steps[0].statement.last
    lines = unit.file.text.split("\n")[start : steps[-1].statement.first - 1]
    code = (line[match.end() :] if (match := _SENTINEL.match(line)) else "" for line in lines)
    scopes = {step.scope for step in steps}
    for statement in split("\n".join(code)):
        for call, chain, bracket in _CHAIN.findall(re.sub(r"\s*%\s*", "%", statement.bare.lower())):
            if any(_reaches(s, chain, bool(call), bool(bracket), callees) for s in scopes):
                cause = "this line behind '!$' is not analysed, and may touch a field"
                remedy = "remove the sentinel, or use '#ifdef _OPENMP' in its place"
                raise Refusal(Diagnostic(unit.file.at(start + statement.first), cause, remedy))
            found += filter(None, (_ordinary(scope, chain) for scope in scopes))
    return found


def _ordinary(scope: Scope, chain: str) -> Reference | None:
    name, *components = chain.split("%")
    path = [scope.variable(name)]
    for component in components:
        derived = path[-1] and path[-1].derived
        path.append(derived.component(component) if derived else None)
    last = path[-1]
    if last is None or not (last.rank or last.derived) or (last.has("dummy") and not last.derived):
        return None
    return Reference(tuple(Part(variable) for variable in path if variable))


def _reaches(scope: Scope, chain: str, call: bool, bracketed: bool, callees: Callees) -> bool:
    name, *components = chain.split("%")
    entity = scope.lookup(name)
    if entity and entity.is_data and not entity.has("external"):
        return _holds_data(entity, components, call or bracketed)
    if entity and entity.role in (Role.PROCEDURE, Role.GENERIC, Role.DATA):
        targets = callees.named(scope, name)
        modules = (list(unit.outwards())[-1].name for unit in targets.units)
        return targets.unseen or not all(map(callees.is_harmless, modules))
    return call and not library.is_procedure(name) and not library.is_intrinsic(name, call)


def _holds_data(variable: Symbol, components: list[str], applied: bool) -> bool:
    for name in components:
        component = variable.derived and variable.derived.component(name)
        if not component:
            # A binding, or one of the library's plain components, such as `grid%nx`.
            return applied or variable.derived is UNSEEN_TYPE
        variable = component
    reference = Reference((Part(variable),))
    if variable.derived:
        is_vague = variable.derived is UNSEEN_TYPE or variable.has("class")
        return is_vague or bool(fields_in(reference, True)) or holds_grid(reference, True)
    is_alias = variable.has("pointer") or variable.selector is not None
    is_given = variable.has("dummy") and variable.rank > 0 and not variable.has("intent(in)")
    return variable is library.DATA or reference.is_grid_array or is_alias or is_given
