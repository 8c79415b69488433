"""Rewrites a user's file statement by statement, leaving every other line as it was."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.regions import closing_lines, directives_before
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.layout import standard_form
from psyclone_opencl.source.sources import GENERATED, SourceFile
from psyclone_opencl.source.statements import Statement, closing, pieces

_WHILE = re.compile(r",?\s*\bwhile\s*(?=\()", re.I)


@dataclass
class _Change:
    before: list[str] = field(default_factory=list)
    text: str | None = None
    after: list[str] = field(default_factory=list)

    def round(self, text: str) -> list[str]:
        return [*self.before, self.text or text, *self.after]


class Rewrite:
    """Collects changes to one file; `text` is the result."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._first: list[str] = []
        self._changes: dict[Statement, _Change] = defaultdict(_Change)
        #: Changes to what a one-line IF does, and to the condition of a DO WHILE.
        self._actions: dict[Statement, _Change] = defaultdict(_Change)
        self._conditions: dict[Statement, list[str]] = defaultdict(list)
        self._uses: dict[Statement, dict[str, dict[str, None]]] = defaultdict(dict)

    def _change(self, step: Step) -> _Change:
        in_if = step.parent is not None and step.parent.rule == "If_Stmt"
        return (self._actions if in_if else self._changes)[step.statement]

    def before(self, step: Step, lines: list[str]) -> None:
        self._change(step).before += lines

    def after(self, step: Step, lines: list[str]) -> None:
        change = self._changes[self.file.statement(step.end)] if step.end else self._change(step)
        change.after += lines

    def replace(self, step: Step, text: str) -> None:
        self._change(step).text = text

    def before_each_test(self, loop: Step, lines: list[str]) -> None:
        self._conditions[loop.statement] += lines

    def use(self, step: Step, module: str, name: str) -> None:
        """Import a name into the procedure that holds `step`."""
        self._uses[self.file.statement(step.unit.node)].setdefault(module, {})[name] = None

    def declare(self, variable: Symbol, attribute: str) -> None:
        """Give a variable one more attribute."""
        declaration = self.file.statement(variable.node)
        self._changes[declaration].after.append(f"{attribute} :: {variable.name}")

    def put_first(self, text: str) -> None:
        """Add whole program units at the start of the file."""
        self._first.append(text)

    def text(self) -> str:
        lines: list[list[str]] = [[line] for line in self.file.text.split("\n")]
        changed = {*self._changes, *self._actions, *self._conditions, *self._uses}
        for group in _sharing_lines(self.file.statements):
            if changed.intersection(group):
                self._rewrite(group, lines)
        return standard_form(
            "\n".join([GENERATED, *self._first, *(line for some in lines for line in some)])
        )

    def _rewrite(self, group: list[Statement], lines: list[list[str]]) -> None:
        first, last = group[0].first - 1, group[-1].last - 1
        indent = re.sub(r"\d", " ", re.split(r"[^\s\d]", lines[first][-1])[0])
        new = [line for statement in group for line in self._lines(statement)]
        if len(group) == 1 and str(group[0]) in new:
            at = new.index(str(group[0]))
            top = first - len(directives_before(self.file, group[0]))
            lines[top][:0] = [indent + line for line in new[:at]]
            bottom = last + closing_lines(self.file, group[0])
            lines[bottom] += [indent + line for line in new[at + 1 :]]
        else:
            lines[first : last + 1] = [_remarks(some[-1]) for some in lines[first : last + 1]]
            lines[last] += [indent + line for line in new]

    def _lines(self, statement: Statement) -> list[str]:
        change = self._changes.get(statement, _Change())
        middle = self._split(statement) or [change.text or statement.text]
        lines = [*change.before, *middle, *change.after]
        if statement.label:
            lines = ["continue", *lines] if change.before else lines
            lines[0] = f"{statement.label} {lines[0]}"
        uses = [
            f"  use {module}, only: {', '.join(names)}"
            for module, names in self._uses.get(statement, {}).items()
        ]
        is_heading = re.search(r"\b(program|subroutine|function)\s+\w", statement.bare, re.I)
        return lines + uses if is_heading else uses + lines

    def _split(self, statement: Statement) -> list[str]:
        """A one-line IF or a DO WHILE as several statements, if lines must go inside it."""
        text = self._changes.get(statement, _Change()).text or statement.text
        bare = replace(statement, text=text).bare
        if statement in self._actions:
            end = closing(bare, 0) + 1
            action = self._actions[statement].round(text[end:].strip())
            if len(action) == 1:
                return [f"{text[:end]} {action[0]}"]
            return [f"{text[:end]} then", *(f"  {line}" for line in action), "end if"]
        if statement in self._conditions and (match := _WHILE.search(bare)):
            test = [*self._conditions[statement], f"if (.not. {text[match.end() :]}) exit"]
            return [text[: match.start()], *(f"  {line}" for line in test)]
        return []


def _sharing_lines(statements: list[Statement]) -> list[list[Statement]]:
    groups: list[list[Statement]] = []
    for statement in statements:
        if groups and groups[-1][-1].last == statement.first:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    return groups


def _remarks(line: str) -> list[str]:
    """What is kept of a line whose statement is written anew: its comment."""
    indent = re.split(r"\S", line)[0]
    return [indent + piece for piece, _ in pieces(line) if piece[0] == "!"]
