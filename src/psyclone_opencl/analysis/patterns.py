"""Cuts a stage down to its pattern: the points that it may read and write, whatever the data.

    if (tmask[0,0] >= 0) return                  if (tmask[0,0] >= 0) return
    if (u[0,0] > 0) v[0,0] = v[0,1]     -->      note_read(v, i, j + 1); note_write(v)

Where control depends on something unknown, the pattern takes every path, one after the other. So
it notes at least what the stage does.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import product

from psyclone_opencl.analysis.footprints import assigned
from psyclone_opencl.analysis.known_values import TRUE, KnownValues, negated
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import INDICES, Launch, Load, Position, Stage, Store, index_at
from psyclone_opencl.ir.operands import HERE, Reach
from psyclone_opencl.ir.probe import NoteAnywhere, NoteRead, NoteWrite
from psyclone_opencl.ir.slots import FieldEntry, extent_names
from psyclone_opencl.ir.walk import children, rewrite, walk

#: A read at unknown subscripts is noted at each point that it can reach, if it reaches no further.
_FURTHEST_LISTED = 2


def pattern_of(
    stage: Stage, launch: Launch, watched: Mapping[str, Reach], inputs: Collection[str], tag: str
) -> Stage:
    """Note every write, and the reads of the `watched` fields, which reach as far as it says.

    The pattern may use the scalars and tables in `inputs`. Its labels end in `tag`.
    """
    slicer = _PatternSlicer(launch, watched, inputs)
    body = _without_dead_code(slicer.body(stage.body))

    def tagged(node: ir.Node) -> ir.Node:
        if isinstance(node, ir.Block | ir.Leave):
            return replace(node, label=node.label + tag)
        return node

    used = assigned(body)
    variables = tuple(item for item in stage.locals if item.name in used)
    return replace(stage, body=rewrite(body, tagged), locals=variables)


class _PatternSlicer:
    def __init__(
        self, launch: Launch, watched: Mapping[str, Reach], inputs: Collection[str]
    ) -> None:
        self._values = KnownValues(launch)
        self._watched = watched
        self._pitches = {
            x.name: ir.Var(extent_names(x.extents)[0], ir.Type.I32)
            for x in launch.entries(FieldEntry)
        }
        self._known = {*self._values.geometry, *inputs}
        #: The open blocks, outermost first, each with what was known at every `Leave` kept for it.
        self._open: dict[str, list[set[str]]] = {}
        #: The open blocks that the stage may have left, though the pattern went on.
        self._maybe_left: set[str] = set()
        #: For each enclosing path that the stage may not take: the blocks open at its start.
        self._doubtful: list[int] = []
        self._choices = 0

    def body(self, body: ir.Body) -> ir.Body:
        kept: list[ir.Stmt] = []
        for node in body:
            kept += self._statement(node)
            if _ends_in_leave(kept):
                break
        return tuple(kept)

    def _value(self, expression: ir.Expr) -> ir.Expr | None:
        speculative = bool(self._doubtful or self._maybe_left)
        return self._values.value(expression, self._known, speculative)

    def _statement(self, node: ir.Stmt) -> ir.Body:
        match node:
            case ir.Assign(ir.Var(name) as target, source) if value := self._value(source):
                self._known.add(name)
                return (ir.Assign(target, value),)
            case Store(array, _, source):
                return *self._reads([source]), NoteWrite(array)
            case ir.Assign(ir.Element(array, Position(_, pitch)), source):
                return *self._reads([source]), NoteWrite(array), *self._if_repitched(array, pitch)
            case ir.Block():
                return self._block(node)
            case ir.Leave(label):
                return self._leave(label)
            case ir.If():
                return self._choice(node)
            case ir.Do():
                return self._counted(node)
            case ir.Loop(body):
                return self._any_iteration(node, body)
        notes = self._reads(children(node))
        self._known -= assigned([node])
        return notes

    def _block(self, node: ir.Block) -> ir.Body:
        self._open[node.label] = []
        body = self.body(node.body)
        self._known.intersection_update(*self._open.pop(node.label))
        if node.label in self._maybe_left:
            self._maybe_left.remove(node.label)
            self._known -= assigned([node])
        return (ir.Block(node.label, body),)

    def _leave(self, label: str) -> ir.Body:
        """The pattern may leave too, unless that skips code which the stage might still run."""
        labels = list(self._open)
        outermost = max([0, *self._doubtful, *map(labels.index, self._maybe_left)])
        if labels.index(label) < outermost:
            self._maybe_left.add(label)
            return ()
        self._open[label].append(set(self._known))
        return (ir.Leave(label),)

    def _perhaps(self, body: ir.Body) -> ir.Body:
        """The pattern of code that the stage may or may not run."""
        after = self._known - assigned(body)
        self._doubtful.append(len(self._open))
        kept = self.body(body)
        self._doubtful.pop()
        self._known = after
        return kept

    def _choice(self, node: ir.If) -> ir.Body:
        before, afters, kept = self._known, [], []
        for branch in node.branches:
            self._known = set(before)
            if not (condition := self._value(branch.condition)):
                break
            kept.append(ir.Branch(condition, self.body(branch.body)))
            afters += [] if _ends_in_leave(kept[-1].body) else [self._known]
        self._known = set(before)
        rest = replace(node, branches=node.branches[len(kept) :])
        otherwise = self._every_branch(rest) if rest.branches else self.body(node.otherwise)
        self._known.intersection_update(*afters)
        return (ir.If(tuple(kept), otherwise),) if kept else otherwise

    def _every_branch(self, node: ir.If) -> ir.Body:
        """Take each branch whose condition may hold, up to one whose condition must."""
        self._choices += 1
        label = f"choice{self._choices}"
        kept: list[ir.Stmt] = []
        for branch in node.branches:
            kept += self._reads([branch.condition])
            may_hold = self._values.may_be(True, branch.condition, self._known)
            kept += _where(may_hold, self._perhaps(branch.body))
            may_fail = self._values.may_be(False, branch.condition, self._known)
            if may_fail != TRUE:
                last = branch.body[-1] if branch.body and branch is node.branches[0] else None
                leaving = self._leave(last.label) if isinstance(last, ir.Leave) else ()
                kept += _where(negated(may_fail), leaving or (ir.Leave(label),))
        return (ir.Block(label, (*kept, *self._perhaps(node.otherwise))),)

    def _counted(self, node: ir.Do) -> ir.Body:
        start, stop = self._value(node.start), self._value(node.stop)
        if not (start and stop and isinstance(node.step, ir.Const)):
            bounds = self._reads([node.start, node.stop, node.step])
            return *bounds, *self._any_iteration(node, node.body)
        # What one iteration makes unknown is unknown at the start of the next.
        known = self._known | {node.var.name}
        while True:
            self._known, maybe_left = set(known), set(self._maybe_left)
            body = self.body(node.body)
            if known <= self._known and maybe_left == self._maybe_left:
                self._known = known
                return (replace(node, start=start, stop=stop, body=body),)
            known &= self._known

    def _any_iteration(self, loop: ir.Stmt, body: ir.Body) -> ir.Body:
        self._known -= assigned([loop])
        return self._perhaps(body)

    def _reads(self, expressions: Iterable[ir.Node]) -> ir.Body:
        notes: list[ir.Stmt] = []
        pending = list(expressions)
        while pending:
            node = pending.pop()
            match node:
                case ir.Select(condition, if_true, if_false):
                    notes += self._reads_if(True, condition, if_true)
                    notes += self._reads_if(False, condition, if_false)
                    pending.append(condition)
                    continue
                case ir.Binary("&&" | "||" as op, left, right):
                    notes += self._reads_if(op == "&&", left, right)
                    pending.append(left)
                    continue
                case Load(array, offset) if array in self._watched and offset != HERE:
                    notes.append(NoteRead(array, index_at(offset)))
                case ir.Element(array, Position(indices, pitch)) if array in self._watched:
                    notes += [*self._read_at(array, indices), *self._if_repitched(array, pitch)]
            pending += children(node)
        return tuple(dict.fromkeys(notes))

    def _reads_if(self, outcome: bool, condition: ir.Expr, operand: ir.Expr) -> ir.Body:
        notes = self._reads([operand])
        return notes and _where(self._values.may_be(outcome, condition, self._known), notes)

    def _read_at(self, array: str, indices: tuple[ir.Expr, ...]) -> ir.Body:
        reach = self._watched[array]
        spans = (reach.west, reach.east), (reach.south, reach.north)
        choices = []
        for axis, (index, (low, high)) in enumerate(zip(indices, spans, strict=True)):
            if value := self._values.value(index, self._known, speculative=True):
                choices.append([value])
            elif max(-low, high) <= _FURTHEST_LISTED:
                steps = range(low, high + 1)
                choices.append([index_at((step,) * len(INDICES))[axis] for step in steps])
            else:
                return (NoteAnywhere(array),)
        return tuple(NoteRead(array, point) for point in product(*choices))

    def _if_repitched(self, array: str, pitch: ir.Expr) -> ir.Body:
        """With rows of another length than the field's, subscripts name other points."""
        stored = self._pitches[array]
        if pitch == stored:
            return ()
        differs = ir.Binary("!=", pitch, stored, ir.Type.BOOL)
        return _where(self._values.may_be(True, differs, self._known), (NoteAnywhere(array),))


def _where(condition: ir.Expr, body: ir.Body) -> ir.Body:
    return (ir.If((ir.Branch(condition, body),)),) if body and condition != TRUE else body


def _ends_in_leave(body: ir.Body | list[ir.Stmt]) -> bool:
    return bool(body) and isinstance(body[-1], ir.Leave)


def _without_dead_code(body: ir.Body) -> ir.Body:
    needed: set[str] = set()
    while True:
        kept = _pruned(body, needed)
        used = {node.name for node in walk(kept) if isinstance(node, ir.Var)}
        if used <= needed:
            return kept
        needed |= used


def _pruned(body: ir.Body, needed: set[str]) -> ir.Body:
    kept: list[ir.Stmt] = []
    for node in body:
        match node:
            case ir.If(branches, otherwise):
                arms = tuple(replace(x, body=_pruned(x.body, needed)) for x in branches)
                node = ir.If(arms, _pruned(otherwise, needed))
            case ir.Do():
                node = replace(node, body=_pruned(node.body, needed))
            case ir.Block(label, inner):
                inner = _pruned(inner, needed)
                # To leave a block from its end changes nothing.
                while inner and not _has_effect(ir.Block(label, inner[-1:]), needed):
                    inner = inner[:-1]
                node = ir.Block(label, inner)
        if _has_effect(node, needed):
            kept.append(node)
    return tuple(kept)


def _has_effect(statement: ir.Stmt, needed: set[str]) -> bool:
    nodes = list(walk(statement))
    own = {node.label for node in nodes if isinstance(node, ir.Block)}
    return bool(needed & assigned([statement])) or any(
        isinstance(node, NoteRead | NoteWrite | NoteAnywhere)
        or (isinstance(node, ir.Leave) and node.label not in own)
        for node in nodes
    )
