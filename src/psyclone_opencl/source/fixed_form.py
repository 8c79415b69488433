"""Turns fixed-form Fortran into free form, line for line, so that the rest reads only one form.

C     Drag.                      !     Drag.
      D = C * SQRT(U*U +   ->          D = C * SQRT(U*U + &
     1    V*V)                        &    V*V)
"""

import re
from collections.abc import Sequence

from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.statements import is_code

_MARGIN, _STANDARD_LENGTH = 6, 72
_TAB_MARGIN = re.compile(r"([ \d]{0,5})\t([1-9]?)")
#: The start of a line that is code under OpenMP, and of a directive.
_CONDITIONAL = re.compile(r"[c*!]\$(?=[ \d]{3}|[ \d]{0,2}\t)", re.I)
_DIRECTIVE = re.compile(r"[c*!](\$omp|\$acc)(.?)(.*)", re.I)
_PIECE = re.compile(r"""'[^']*'?|"[^"]*"?|!.*|[^'"!]+""")
#: What is put after column 72 on purpose: a card's number, or the `&` of a file for both forms.
_IGNORED_TAIL = re.compile(r"&|[\w ]{4,7}\d")


def free_form(lines: Sequence[str], flags: CompilerFlags) -> tuple[list[str], list[int]]:
    """The lines in free form, and the indices of those whose length had to be guessed."""
    converter = _Converter(flags)
    for line in lines:
        converter.add(line)
    return [code + comment for code, comment in converter.lines], converter.guessed


class _Converter:
    def __init__(self, flags: CompilerFlags) -> None:
        self.lines: list[tuple[str, str]] = []  # The code and the comment of each.
        self.guessed: list[int] = []
        self._flags = flags
        self._last = -1  # The last line of code, which a continuation line continues.
        self._quote = ""  # The quote that it left open.

    def add(self, line: str) -> None:
        if self._flags.has_openmp and _CONDITIONAL.match(line):
            line = "  " + line[2:]
        elif line[:1] in ("d", "D"):
            line = (" " if self._flags.has("-fd-lines-as-code", "-d-lines") else "!") + line[1:]
        if tab := _TAB_MARGIN.match(line):
            line = f"{tab[1]:5}{tab[2]:1}{line[tab.end() :]}"
        start = line[:_STANDARD_LENGTH].lstrip() if self._is_cut(line) else line.lstrip()
        is_continuation = line[:5].isspace() and line[5:6] not in ("", " ", "0")
        if is_continuation and self._last >= 0:
            self._continue()
            self._add_code("     &", line)
        elif start.startswith("#"):
            self.lines.append((line, ""))
        elif directive := _DIRECTIVE.match(line):
            self._add_directive(*directive.groups())
        elif not start or start[0] == "!" or line[0] in "cC*":
            self.lines.append(("", f"!{line[1:]}" if line[:1].strip() else line if start else ""))
        else:
            self._quote = ""
            self._add_code(f"{line[:5].replace(' ', ''):{_MARGIN}}", line)

    def _is_cut(self, line: str) -> bool:
        """Whether the compiler, as far as can be told, reads only the first 72 columns."""
        if length := self._flags.fixed_line_length:
            return length == _STANDARD_LENGTH
        return bool(_IGNORED_TAIL.fullmatch(line[_STANDARD_LENGTH:].rstrip()))

    def _add_code(self, margin: str, line: str) -> None:
        length = _STANDARD_LENGTH if self._is_cut(line) else self._flags.fixed_line_length
        parts = _PIECE.findall(self._quote + line[_MARGIN:length])
        comment = parts.pop() if parts and parts[-1][0] == "!" else ""
        code = margin + "".join(parts)[len(self._quote) :]
        last = parts[-1] if parts else " "
        is_open = not is_code(last) and (len(last) == 1 or last[-1] != last[0])
        self._quote, self._last = last[0] if is_open else "", len(self.lines)
        if length is None and len(code.rstrip()) > _STANDARD_LENGTH:
            self.guessed.append(self._last)
        self.lines.append((code, comment))

    def _continue(self) -> None:
        """A string runs to the last column. A word may be cut there, but is taken to end before."""
        code, comment = self.lines[self._last]
        length = self._flags.fixed_line_length or _STANDARD_LENGTH
        if self._quote:
            code = code.ljust(length if length <= 1000 else 0)
        elif len(code := code.rstrip()) != length:
            code += " "
        self.lines[self._last] = f"{code}&", comment and f" {comment}"

    def _add_directive(self, sentinel: str, mark: str, rest: str) -> None:
        is_continuation = mark.strip() not in ("", "0") and bool(self.lines)
        if is_continuation:
            self.lines[-1] = self.lines[-1][0], f"{self.lines[-1][1]} &"
        self.lines.append(("", f"!{sentinel}{'&' * is_continuation} {rest.rstrip()}"))
