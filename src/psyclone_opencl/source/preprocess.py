"""Runs a C preprocessor over Fortran, for when there is no compiler to do it."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pcpp

from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.source.directives import Line, flattened, with_deferred
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.reading import read_text
from psyclone_opencl.source.statements import is_code, pieces

_HIDDEN = re.compile(r"@(\d+)@")
_LINE = re.compile(r"@@(\d+)@@")
_LINE_MARKER = re.compile(r"\s*#\s*(\d|line\b|$)")


def preprocess(
    path: Path, text: str, flags: CompilerFlags, folders: Sequence[Path]
) -> tuple[list[Location], list[Path]]:
    """The lines that remain, with macros expanded, and the files that were included.

    Directives that depend on an unknown macro remain too, and then so does each #define.
    """
    processor = _Preprocessor(flags, folders, flags.is_fixed_form(path))
    for definition in filter(None, flags.macros.values()):
        processor.define(processor.hide_literals(definition)[0])
    return processor.run(path, text), list(processor.included)


class _Preprocessor(pcpp.Preprocessor):
    """pcpp reads C, so Fortran's strings, comments and `//` are hidden from it behind numbers."""

    def __init__(self, flags: CompilerFlags, folders: Sequence[Path], is_fixed_form: bool) -> None:
        super().__init__()
        self.path = [str(folder) for folder in folders]
        self.included: dict[Path, None] = {}
        self.rewrite_paths: list[Any] = []
        self._flags, self._folders, self._is_fixed_form = flags, folders, is_fixed_form
        self._hidden: list[str] = []
        self._lines: list[Line] = []
        self._places: dict[tuple[Path, int], Location] = {}

    def run(self, path: Path, text: str) -> list[Location]:
        self.parse(self._hide(path, text), str(path.absolute()))
        _, *found = _LINE.split("".join(token.value for token in iter(self.token, None)))
        lines = [self._lines[int(number)] for number in found[::2]]
        has_deferred = any(line.is_deferred for line in lines)
        self.included.pop(path, None)
        return [
            replace(line.where, text=self._reveal(code.replace("\n", "")).rstrip())
            for line, code in zip(lines, found[1::2], strict=True)
            if has_deferred or line.directive is None
        ]

    def _hide(self, path: Path, text: str) -> str:
        result: list[str] = []
        quote = ""
        lines = list(flattened(path, text, self._folders, self._is_fixed_form))
        for line in with_deferred(lines, self._flags):
            self.included[Path(line.where.path)] = None
            if line.directive is None:
                code, quote = self.hide_literals(line.where.text, quote)
                new = [self._numbered(line, code)]
            else:
                new = self._directive(line)
            for each in new:
                result.append(each)
                self._places[path.resolve(), len(result)] = line.where
        return "\n".join(result) + "\n"

    def _directive(self, line: Line) -> list[str]:
        """What pcpp is to carry out, and a hidden copy where the compiler may need one."""
        text = line.where.text
        if _LINE_MARKER.match(text):
            return []
        defines = line.directive in ("define", "undef") and bool(line.names)
        copy = self._numbered(line, self._number(text))
        text = text.replace("/**/", "##")
        if line.is_deferred:
            return [copy, f"#undef {line.names[0]}"] if defines else [copy]
        return [copy, self._hide_joins(text)] if defines else [self._hide_joins(text)]

    def _numbered(self, line: Line, code: str) -> str:
        self._lines.append(line)
        return f"@@{len(self._lines) - 1}@@{code}"

    def hide_literals(self, line: str, quote: str = "") -> tuple[str, str]:
        """The line as pcpp may see it, and the quote that it leaves open."""
        code, reopened = "", len(quote)
        for piece, still_open in pieces(line, quote):
            code += self._hide_joins(piece) if is_code(piece) else self._number(piece[reopened:])
            quote, reopened = still_open, 0
        return code, quote

    def _hide_joins(self, code: str) -> str:
        if re.match(r"\s*#\s*(if|el|endif|include)", code):
            return code
        return re.sub("//", lambda match: self._number(match[0]), code)

    def _number(self, text: str) -> str:
        self._hidden.append(text)
        return f" @{len(self._hidden) - 1}@ "

    def _reveal(self, code: str) -> str:
        return re.sub(f" ?{_HIDDEN.pattern} ?", lambda match: self._hidden[int(match[1])], code)

    def on_file_open(self, is_system_include: bool, includepath: str) -> io.StringIO:
        path = Path(includepath)
        if not path.is_file():
            raise FileNotFoundError(includepath)
        return io.StringIO(self._hide(path, read_text(path)))

    def on_error(self, file: str, line: int, msg: str) -> None:
        remedy = "check the -D options, and that included files are in a folder given with -d"
        where = self._places.get((Path(file or "").resolve(), line))
        raise Refusal(Diagnostic(where, f"preprocessing failed: {self._reveal(msg)}", remedy))

    def on_directive_unknown(self, directive: Any, toks: Any, *context: Any) -> bool:
        if directive.value not in ("warning", "pragma"):
            text = "".join(token.value for token in toks).strip()
            self.on_error(directive.source, directive.lineno, f"#{directive.value} {text}")
        return True
