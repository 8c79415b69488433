"""Writes the calls that keep host and device copies in step into the user's files."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from psyclone_opencl.backend.support import hooks_module
from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.needs import Action
from psyclone_opencl.host.placement import Hook
from psyclone_opencl.host.plan import HostPlan
from psyclone_opencl.host.references import RANGES, Part, Reference
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.semantics import library
from psyclone_opencl.source.syntax import rule_of, word
from psyclone_opencl.text import indent, shortened

#: The routine to call before the statement, and the one to call after it.
_WHOLE = {
    Action.READ: ("read", ""),
    Action.HALOS: ("read_box", "wrote_box"),
    Action.WRITE: ("write", ""),
    Action.OVERWRITE: ("overwrite", ""),
    Action.REPLACE: ("release", "detach"),
    Action.RELEASE: ("release", ""),
    Action.HAND_OVER: ("hand_over", ""),
    Action.TAKE_OVER: ("release", "take_over"),
    Action.POINT: ("point", ""),
    Action.GRIDS: ("grids_changed", ""),
}
_BOX = {Action.READ: ("read_box", ""), Action.WRITE: ("read_box", "wrote_box")}
_LARGEST = str(2**31 - 1)
_REGION = ("xstart", "xstop", "ystart", "ystop")
_GUARDS = {"optional": "present", "allocatable": "allocated", "pointer": "associated"}


def write_hooks(rewrite: Rewrite, plan: HostPlan, psy_module: str) -> None:
    """Write the part of a plan that is in one file, with the hooks of a PSy module."""
    module = hooks_module(psy_module)
    places: dict[tuple[Step, bool], list[Hook]] = defaultdict(list)
    for hook in sorted(plan.hooks, key=lambda hook: (hook.need.action, bool(hook.need.box))):
        if hook.step.scope.file is rewrite.file:
            places[hook.step, hook.each_test].append(hook)
    for (step, each_test), hooks in places.items():
        before, after = (_calls(rewrite, module, _needed(hooks), side) for side in (0, 1))
        (rewrite.before_each_test if each_test else rewrite.before)(step, before)
        if after:
            rewrite.after(step, after)
    for routine, tables in (
        ("table_changed", plan.table_writes),
        ("watch_table", plan.watched_tables),
        ("read_columns", plan.columns.reads),
        ("write_columns", plan.columns.writes),
        ("forget_columns", plan.columns.ends),
        ("follow_columns", plan.followed_columns),
    ):
        for step, names in tables.items():
            if step.scope.file is rewrite.file:
                lines = [f"call ocl_host_{routine}('{name}')" for name in sorted(names)]
                _import_routines(rewrite, step, module, lines)
                rewrite.before(step, lines)
    for array in sorted(plan.columns.targets, key=lambda array: array.name):
        if array.scope.file is rewrite.file:
            rewrite.declare(array, "target")
    replacements = {
        **{step: _copy(arguments) for step, arguments in plan.copies.items()},
        **{step: [_assignment(*sides)] for step, sides in plan.assignments.items()},
        **plan.replacements,
    }
    for step, replacement in replacements.items():
        if step.scope.file is rewrite.file:
            _import_routines(rewrite, step, module, replacement)
            rewrite.before(step, list(replacement[:-1]))
            rewrite.replace(step, replacement[-1])


def _import_routines(rewrite: Rewrite, step: Step, module: str, lines: Iterable[str]) -> None:
    for line in lines:
        for routine in re.findall(r"\bcall (ocl_\w+)", line):
            rewrite.use(step, module, routine)


def _copy(arguments: tuple[str, ...]) -> list[str]:
    """With one argument, the copy is of each of that field's periodic halos."""
    if len(arguments) > 1:
        return [f"call ocl_copy_field({', '.join(arguments)})"]
    field, halo = arguments[0], f"{arguments[0]}%halo(ocl_halo)"
    return [
        "block",
        "  integer :: ocl_halo",
        f"  do ocl_halo = 1, {field}%num_halos",
        f"    call ocl_copy_field({field}, {halo}%source, {halo}%dest)",
        "  end do",
        "end block",
    ]


def _assignment(to: Reference, source: Reference) -> str:
    if to.field and source.field:
        return f"call ocl_assign_data({to.field}, {source.field})"
    last = to.parts[-1]
    if last.subscripts or not last.variable.has("allocatable") or to.rank != source.rank:
        return f"call ocl_assign_field({to}, {source})"
    return f"call ocl_assign_allocatable({to}, {source}{f', lbound({source})' * to.rank})"


def _needed(hooks: list[Hook]) -> Iterable[Hook]:
    """Leave out the hooks that another one for the same field makes idle."""
    whole = {(str(h.need.reference), h.need.action) for h in hooks if not h.need.box}
    for hook in hooks:
        need, name = hook.need, str(hook.need.reference)
        is_read = need.action is Action.READ
        if (is_read or need.box or need.action is Action.HALOS) and (name, Action.WRITE) in whole:
            continue
        if not (is_read and need.box and (name, Action.READ) in whole):
            yield hook


def _calls(rewrite: Rewrite, module: str, hooks: Iterable[Hook], side: int) -> list[str]:
    calls: dict[tuple[str, ...], None] = {}
    for hook in hooks:
        need = hook.need
        if name := (_BOX if need.box else _WHOLE)[need.action][side]:
            routine = f"ocl_host_{name}{'_pointer' * need.is_pointer}"
            rewrite.use(hook.step, module, routine)
            calls[tuple(_call(rewrite, hook, routine))] = None
    return [line for lines in calls for line in lines]


def _call(rewrite: Rewrite, hook: Hook, routine: str) -> list[str]:
    """The call, inside the tests and loops that lead to each of the fields."""
    reference = hook.need.reference
    if reference is None:
        return [f"call {routine}()"]
    nest: list[tuple[str, str]] = []
    indices: list[str] = []
    text, is_halos = "", hook.need.action is Action.HALOS
    for part in reference.select(library.HALO).parts if is_halos else reference.parts:
        text = f"{text}%{part.variable.name}" if text else _root_name(rewrite, hook)
        guards = (test for attribute, test in _GUARDS.items() if part.variable.has(attribute))
        nest += [(f"if ({test}({text})) then", "end if") for test in guards]
        is_elemental = part is reference.parts[-1] and not is_halos
        if part.rank and not is_elemental:
            loops = _loops(text, part, len(indices))
            nest += [(loop, "end do") for loop in loops.values()]
            indices += loops
            text += f"({', '.join(loops)})"
        elif part.subscripts:
            if hook.step is not hook.need.origin:
                nest += [(f"if ({test}) then", "end if") for test in _range_tests(text, part)]
            text += f"({', '.join(map(str, part.subscripts))})"
    field = text.rpartition("%")[0] if is_halos else text
    if reference.type not in (None, library.FIELD):
        field += f"%{library.FIELD.name}"
    boxes = [[bound for subscript in hook.need.box for bound in _bounds(subscript)]]
    if is_halos:
        regions = ("dest",) if routine.endswith("wrote_box") else ("source", "dest")
        boxes = [[f"{text}%{region}%{bound}" for bound in _REGION] for region in regions]
    lines = [f"call {routine}({', '.join([field, *box])})" for box in boxes]
    for control in hook.need.over:
        # The index is declared anew, so that the program's own keeps its value.
        indices.append(control.partition("=")[0].strip())
        nest.append((f"do {control}", "end do"))
    if nest and nest[-1][1] == "end if":
        lines = [nest.pop()[0].removesuffix("then") + lines[0]]
    for opening, closing in reversed(nest):
        lines = [opening, *indent(lines), closing]
    if indices:
        lines = ["block", *indent([f"integer :: {', '.join(indices)}", *lines]), "end block"]
    return lines


def _loops(array: str, part: Part, used: int) -> dict[str, str]:
    loops = {}
    for dimension in range(1, part.variable.rank + 1):
        index = f"ocl_index_{used + dimension}"
        loops[index] = f"do {index} = lbound({array}, {dimension}), ubound({array}, {dimension})"
    return loops


def _range_tests(array: str, part: Part) -> list[str]:
    """Away from its statement, a hook may be outside the test that keeps a subscript in range."""
    if part.variable.has("assumed-size"):
        return []
    return [
        f"lbound({array}, {dimension}) <= {index} .and. {index} <= ubound({array}, {dimension})"
        for dimension, index in enumerate(part.subscripts, 1)
        if rule_of(index) not in RANGES
    ]


def _root_name(rewrite: Rewrite, hook: Hook) -> str:
    """A module's variable that a called procedure touches may have no name at the call."""
    assert hook.need.reference
    root = hook.need.reference.root
    if hook.step.scope.lookup(root.name) is root or root.declared_in is None:
        return root.name
    alias = shortened(f"ocl_{root.declared_in.name}_{root.name}")
    rewrite.use(hook.step, root.declared_in.name, f"{alias} => {root.name}")
    return alias


def _bounds(subscript: Any) -> list[str]:
    """The first and last index that a subscript may select."""
    low, high, stride = subscript, subscript, None
    if rule_of(subscript) in RANGES:
        low, high, stride = (*subscript.children, None)[:3]
    if stride is not None and not word(stride).isdigit():
        low = high = None
    return [_integer(low, f"-{_LARGEST}"), _integer(high, _LARGEST)]


def _integer(node: Any, default: str) -> str:
    if node is None:
        return default
    return word(node) if word(node).isdigit() else f"int({node})"
