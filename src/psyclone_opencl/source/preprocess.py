"""Runs a C preprocessor over Fortran, so that generating code needs no compiler."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pcpp

from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.source.reading import is_directive, numbered, read_text
from psyclone_opencl.source.statements import is_code, pieces

_HIDDEN = re.compile(r"@(\d+)@")
_LINE = re.compile(r"@@(\d+)@@")
_C_COMMENT = re.compile(r"""('.*?'|".*?"|!.*)|/\*(?s:.*?)\*/""")
_LINE_MARKER = re.compile(r"\s*#\s*(\d|line\b|$)")


def preprocess(
    path: Path, text: str, defines: Sequence[str], folders: Sequence[Path]
) -> tuple[list[Location], list[Path]]:
    """The lines that remain, with macros expanded, and the files that were included."""
    processor = _Preprocessor(folders)
    for define in defines:
        name, equals, value = define.partition("=")
        processor.define(f"{name} {processor.hide_literals(value)[0] if equals else 1}")
    return processor.run(path, text), processor.included


class _Preprocessor(pcpp.Preprocessor):
    """pcpp reads C, so Fortran's strings, comments and `//` are hidden from it behind numbers."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__()
        self.path = [str(folder) for folder in folders]
        self.included: list[Path] = []
        self._hidden: list[str] = []
        self._lines: list[Location] = []
        self._places: dict[tuple[Path, int], Location] = {}
        self.rewrite_paths: list[Any] = []

    def run(self, path: Path, text: str) -> list[Location]:
        self.parse(self._hide(path, text), str(path.absolute()))
        _, *found = _LINE.split("".join(token.value for token in iter(self.token, None)))
        return [
            replace(self._lines[int(number)], text=self._reveal(code.replace("\n", "")).rstrip())
            for number, code in zip(found[::2], found[1::2], strict=True)
        ]

    def _hide(self, path: Path, text: str) -> str:
        result, quote, continued = [], "", False
        text = _C_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        for line in numbered(path, text):
            self._places[path.resolve(), line.line] = line
            if continued or is_directive(line.text):
                continued = line.text.endswith("\\")
                result.append("" if _LINE_MARKER.match(line.text) else self._hide_joins(line.text))
            else:
                code, quote = self.hide_literals(line.text, quote)
                result.append(f"@@{len(self._lines)}@@{code}")
                self._lines.append(line)
        return "\n".join(result) + "\n"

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
        self.included.append(path)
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
