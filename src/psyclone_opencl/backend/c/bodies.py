"""Gives the stages that run one Fortran kernel a single text of its body.

Such stages differ only in detail: one reads `a` from memory, another from a register, and each has
its own names for the arguments. The body becomes a macro, with a parameter for each difference:

    b_field[...] = 2 * a_field[...];                #define twice_body(b_here, a_w1, b_stored) { \\
                                           -->        b_here = 2 * a_w1; \\
    q_here = 2 * p_w1; q_changed = true;              b_stored; }

A macro, unlike a function, leaves each launch exactly the code that the passes made for it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from psyclone_opencl.backend.c.launches import Evaluate, LaunchPrinter, citation
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import (
    ConstantDivision,
    Hoisted,
    Launch,
    Load,
    Stage,
    Store,
    register_for,
)
from psyclone_opencl.ir.operands import HERE
from psyclone_opencl.ir.walk import rewrite, spliced, walk
from psyclone_opencl.text import NamePool, indent

#: A name, a number, or `$n`, which stands for a piece of text that is kept in one part.
_WORD = re.compile(r"(\$\d+|[A-Za-z_]\w*|\d(?:[eE][+-]|[\w.])*)")
#: Where a store to a register sets a flag, a store to memory has this.
_NO_FLAG = "(void)0"

#: A division or a function's call, by its kind and its place among those of a stage.
_Site = tuple[str, int]


@dataclass(frozen=True)
class _Word:
    text: str
    #: What to call a parameter that stands for it.
    name: str


@dataclass(frozen=True)
class _Use:
    """A stage's text, cut into words and what lies between them."""

    stage: Stage
    words: tuple[_Word, ...]
    between: tuple[str, ...]


def share_bodies(launches: Mapping[str, Launch]) -> tuple[list[str], dict[str, Launch]]:
    """The macros' lines, and the launches with calls of them in place of their stages' code."""
    macros: list[str] = []
    names, calling = NamePool(), dict[int, Stage]()
    for stages in _by_kernel(launches.values()):
        sites = set[_Site]().union(*(_rewritten_sites(stage) for stage, _ in stages))
        alike: dict[tuple[str, ...], list[_Use]] = defaultdict(list)
        for stage, launch in stages:
            use = _Cutter(launch).cut(stage, sites)
            alike[use.between].append(use)
        for uses in (uses for uses in alike.values() if len(uses) > 1):
            name = f"{names.new(uses[0].stage.name)}_body"
            lines, arguments = _macro(name, uses)
            macros += lines
            for use, texts in zip(uses, arguments, strict=True):
                call = ir.CallStatement(name, tuple(ir.Var(x, ir.Type.I32) for x in texts))
                calling[id(use.stage)] = replace(use.stage, body=(call,), locals=())
    return macros, {
        name: replace(launch, body=_replaced(launch.body, calling))
        for name, launch in launches.items()
    }


def _by_kernel(launches: Iterable[Launch]) -> Iterable[list[tuple[Stage, Launch]]]:
    """The general launches come first, since their arguments have the kernel's own names."""
    found = defaultdict(list)
    for launch in sorted(launches, key=lambda launch: launch.distinct):
        for node in walk(launch.body):
            if isinstance(node, Stage) and node.offset == HERE:
                found[node.name, node.location].append((node, launch))
    return [stages for stages in found.values() if len(stages) > 1]


def _replaced(body: ir.Body, calling: Mapping[int, Stage]) -> ir.Body:
    def new(node: ir.Stmt) -> ir.Stmt:
        match node:
            case ir.Block():
                return replace(node, body=_replaced(node.body, calling))
            case ir.If():
                branches = (replace(x, body=_replaced(x.body, calling)) for x in node.branches)
                return replace(node, branches=tuple(branches))
        return calling.get(id(node), node)

    return tuple(map(new, body))


def _macro(name: str, uses: Sequence[_Use]) -> tuple[list[str], list[list[str]]]:
    """The definition, and the arguments of each use."""
    first = uses[0]
    columns = [tuple(x.text for x in words) for words in zip(*(x.words for x in uses), strict=True)]
    taken = {word for x in set(columns) if len(set(x)) == 1 for word in _WORD.findall(x[0])}
    parameters: dict[tuple[str, ...], str] = {}
    for column, word in zip(columns, first.words, strict=True):
        if len(set(column)) > 1 and column not in parameters:
            parameters[column] = _unused(word.name, taken)
            taken.add(parameters[column])
    words = [*(parameters.get(column, column[0]) for column in columns), ""]
    text = "".join(x + word for x, word in zip(first.between, words, strict=True))
    code = [line for line in text.splitlines() if line.strip() != f"{_NO_FLAG};"]
    opened = [f"#define {name}({', '.join(parameters.values())}) {{", *indent(code)]
    lines = [citation(first.stage), *(f"{line} \\" for line in opened), "}", ""]
    return lines, [[column[number] for column in parameters] for number in range(len(uses))]


def _unused(stem: str, taken: set[str]) -> str:
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


class _Sites:
    """Numbers the nodes that a pass may rewrite, as `rewrite` meets them."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def of(self, node: ir.Node) -> _Site | None:
        """A `Hoisted` comes just after the call that it wraps, and has that call's number."""
        match node:
            case Hoisted():
                return "call", self._counts["call"]
            case ir.Builtin():
                kind = "call"
            case ConstantDivision() | ir.Binary("/", type=ir.Type.F64):
                kind = "division"
            case _:
                return None
        self._counts[kind] += 1
        return kind, self._counts[kind]


def _rewritten_sites(stage: Stage) -> set[_Site]:
    sites, found = _Sites(), set()

    def note(node: ir.Node) -> ir.Node:
        if (site := sites.of(node)) and isinstance(node, Hoisted | ConstantDivision):
            found.add(site)
        return node

    rewrite(stage.body, note)
    return found


class _Cutter:
    """Prints a stage in a form that is the same, but for its words, whatever passes have run."""

    def __init__(self, launch: Launch) -> None:
        self._printer = LaunchPrinter(launch)
        self._flags = {x.name for x in launch.registers if x.type is ir.Type.BOOL}
        self._pieces: dict[str, _Word] = {}

    def cut(self, stage: Stage, rewritten: set[_Site]) -> _Use:
        """`rewritten` are the sites that have been rewritten in any stage of this kernel."""
        sites, left_alone = _Sites(), rewritten - _rewritten_sites(stage)

        def change(node: ir.Node) -> ir.Node:
            return self._expression(node, sites.of(node) in left_alone)

        body = spliced(rewrite(stage.body, change), self._statement)
        lines = [*self._printer.declare(stage.locals), *self._printer.body(body)]
        parts = _WORD.split("\n".join(lines))
        words = (self._pieces.get(x) or _Word(x, _name_for(x)) for x in parts[1::2])
        return _Use(stage, tuple(words), tuple(parts[::2]))

    def _piece(self, text: str, name: str, type: ir.Type = ir.Type.BOOL) -> ir.Var:
        key = f"${len(self._pieces)}"
        self._pieces[key] = _Word(text, name)
        return ir.Var(key, type)

    def _in_memory(self, load: Load) -> ir.Var:
        name = register_for(load.array, load.offset, load.type).name
        return self._piece(self._printer.expr(load), name, load.type)

    def _expression(self, node: ir.Node, is_left_alone: bool) -> ir.Node:
        match node:
            case Load():
                return self._in_memory(node)
            case ConstantDivision(dividend, divisor, inputs):
                return self._division(self._printer.are_built_in(inputs), dividend, divisor)
            case ir.Binary(_, dividend, divisor) if is_left_alone:
                return self._division("false", dividend, divisor)
            case ir.Builtin() if is_left_alone:
                unused = self._piece("0", "computed_before")
                return ir.Call(self._piece("PSY_HERE", "either").name, (unused, node), node.type)
        return node

    def _division(self, built_in: str, dividend: ir.Expr, divisor: ir.Expr) -> ir.Expr:
        test = self._piece(built_in, "is_built_in")
        return ir.Call("psy_divide", (test, dividend, divisor), dividend.type)

    def _statement(self, node: ir.Stmt) -> list[ir.Stmt]:
        match node:
            case Store(array, offset, value):
                target = self._in_memory(Load(array, offset, value.type))
                stored = self._piece(_NO_FLAG, f"{array.rpartition('_')[0]}_stored")
                return [ir.Assign(target, value), Evaluate(stored)]
            case ir.Assign(ir.Var(name)) if name in self._flags:
                (text,) = self._printer.body([node])
                return [Evaluate(self._piece(text.rstrip(";"), name))]
        return [node]


def _name_for(word: str) -> str:
    return "number" if word[0].isdigit() else word.removeprefix("PSY_").lower()
