"""Decides which preprocessor lines can be carried out when some macros are unknown.

The others stay in the text, with all their branches, for the compiler to carry out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from psyclone_opencl.errors import Location
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.reading import find, numbered, read_text

_DIRECTIVE = re.compile(r"\s*#\s*(\w*)\s*(.*)")
_C_COMMENT = re.compile(r"""('.*?'|".*?"|!.*)|/\*(?s:.*?)\*/""")
_PASTE = "\0"
_DEFINE = re.compile(r"(?m)^[ \t]*#[ \t]*define\b(?:.*\\\n)*.*")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_ALWAYS_KNOWN = {"defined", "__FILE__", "__LINE__"}
OPENING = ("if", "ifdef", "ifndef")


@dataclass(frozen=True)
class Line:
    """A line of a file or of one that it includes. A continued directive is one line."""

    where: Location
    #: For a preprocessor line, such as `#define N 4`: "define" and "N 4".
    directive: str | None = None
    rest: str = ""
    #: Whether it is a directive that must be left to the compiler.
    is_deferred: bool = False

    @property
    def names(self) -> list[str]:
        return [name for name in _NAME.findall(self.rest) if name not in _ALWAYS_KNOWN]


def line_at(where: Location, is_fixed_form: bool = False) -> Line:
    match = None if is_fixed_form and where.text[:6] == "     #" else _DIRECTIVE.match(where.text)
    return Line(where, match[1], match[2].strip()) if match else Line(where)


def flattened(
    path: Path, text: str, folders: Sequence[Path], is_fixed_form: bool, within: Sequence[Path] = ()
) -> Iterator[Line]:
    """The lines without C comments, with the lines of each #include that is found in its place."""
    # An empty comment in a macro stays: compilers join the words on either side of it.
    text = _DEFINE.sub(lambda match: re.sub(r"(?<=\w)/\*\*/(?=\w)", _PASTE, match[0]), text)
    text = _C_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    lines = iter(numbered(path, text))
    for where in lines:
        while line_at(where, is_fixed_form).directive and where.text.endswith("\\"):
            where = replace(where, text=where.text[:-1] + next(lines, Location("", 0)).text)
        line = line_at(replace(where, text=where.text.replace(_PASTE, "/**/")), is_fixed_form)
        found = line.directive == "include" and find(line.rest[1:-1], [path.parent, *folders])
        if not found:
            yield line
        elif found.resolve() not in within:
            inside = [*within, found.resolve()]
            yield from flattened(found, read_text(found), folders, is_fixed_form, inside)


def with_deferred(lines: Sequence[Line], flags: CompilerFlags) -> list[Line]:
    """Mark the directives whose effect depends on a macro or a file that is unknown."""
    macros, result = _Macros(flags), []
    #: For each open #if: whether it is deferred, and whether its lines are certainly read.
    opened: list[tuple[bool, bool]] = []
    for number, line in enumerate(lines):
        inside = any(is_deferred for is_deferred, _ in opened)
        is_deferred = inside and line.directive is not None
        if line.directive in OPENING:
            is_guard = _is_guard(lines[number : number + 2]) and not opened
            tested = (name for test in _tests(lines, number) for name in test.names)
            is_deferred = inside or not (is_guard or all(map(macros.knows, tested)))
            opened.append((is_deferred, is_guard))
        elif line.directive == "endif":
            del opened[-1:]
        elif line.directive in ("define", "undef") and line.names:
            macros.change(line, is_deferred, all(is_read for _, is_read in opened))
        elif line.directive == "include":
            is_deferred |= not flags.is_complete
        result.append(replace(line, is_deferred=is_deferred))
    return result


def _is_guard(lines: Sequence[Line]) -> bool:
    """`#ifndef SIZES_H` and then `#define SIZES_H`, which keep a file from being read twice."""
    return [line.directive for line in lines] == ["ifndef", "define"] and (
        lines[0].rest == lines[1].rest and lines[0].where.path.endswith((".h", ".inc", ".h90"))
    )


def _tests(lines: Sequence[Line], first: int) -> Iterator[Line]:
    """An #if line and its #elif lines."""
    depth = 0
    for number in range(first, len(lines)):
        line = lines[number]
        depth += (line.directive in OPENING) - (line.directive == "endif")
        if depth == 0:
            return
        if number == first or (depth == 1 and line.directive == "elif"):
            yield line


class _Macros:
    """Which macros are known, to be defined or not, at a point of a file."""

    def __init__(self, flags: CompilerFlags) -> None:
        self._is_complete = flags.is_complete
        self._known = dict.fromkeys(flags.macros, True)
        #: The names in each macro's definitions.
        self._bodies = {name: set(_NAME.findall(text or "")) for name, text in flags.macros.items()}

    def change(self, line: Line, is_deferred: bool, is_certain: bool) -> None:
        name, *body = line.names
        if is_deferred or is_certain:
            self._known[name] = not is_deferred
        parameters = re.match(r"\w+\(([^)]*)\)", line.rest)
        own = _NAME.findall(parameters[1]) if parameters else []
        self._bodies.setdefault(name, set()).update(set(body).difference(own))

    def knows(self, name: str) -> bool:
        """The compiler's own macros start with an underscore, and are in no list of flags."""
        names = [name]
        for each in names:
            names += self._bodies.get(each, set()).difference(names)
        return all(self._known.get(x, self._is_complete and x[0] != "_") for x in names)
