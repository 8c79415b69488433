"""Reads a file into the lines that a compiler would see, each with the place it came from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from psyclone_opencl.errors import Diagnostic, Error, Location, Refusal

_INCLUDE = re.compile(r"""\s*include\s*(['"])(.+?)\1\s*(?:!.*)?$""", re.I)
_LINE_MARKER = re.compile(r'#\s*(?:line\s+)?(\d+)\s+"(.*)"')
_OPENMP_LINE = re.compile(r"^(\s*)!\$(?=[\s&])")


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 are kept, and come back when written with surrogateescape."""
    try:
        return path.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error


def numbered(path: Path, text: str) -> list[Location]:
    return [Location(str(path), n, line) for n, line in enumerate(text.split("\n"), 1)]


def is_directive(line: str) -> bool:
    return line.lstrip().startswith("#")


def has_directives(text: str, is_fixed_form: bool) -> bool:
    """In fixed form, a `#` in column 6 marks a continuation line."""
    return bool(re.search(rf"(?m)^{'(?! {5}#)' * is_fixed_form}[ \t]*#", text))


def from_line_markers(path: Path, output: str) -> tuple[list[Location], list[Path]]:
    """The lines that a compiler's preprocessor made of a file, and the files that it included."""
    lines, names = [], dict[str, str]()
    name, number = str(path), 1
    for text in output.split("\n"):
        if marker := _LINE_MARKER.match(text):
            # The first marker names the file itself, as the compiler spells it.
            spelt = re.sub(r"\\(.)", r"\1", marker[2]) if names else str(path)
            name, number = names.setdefault(marker[2], spelt), int(marker[1])
        else:
            lines.append(Location(name, number, "" if text.startswith("#") else text))
            number += 1
    included = (Path(name) for name in names.values() if name != str(path))
    return lines, [other for other in included if other.is_file()]


def with_openmp_lines(lines: list[Location]) -> list[Location]:
    """Under OpenMP, what follows `!$` is code."""
    return [replace(line, text=_OPENMP_LINE.sub(r"\1  ", line.text)) for line in lines]


def with_includes(
    lines: list[Location], folders: Sequence[Path], within: tuple[Path, ...] = ()
) -> list[Location]:
    """Replace each line that includes a file. One that is not found is left to the compiler."""
    result = []
    for line in lines:
        match = _INCLUDE.match(line.text)
        path = match and find(match[2], [Path(line.path).parent, *folders])
        if not path:
            result.append(line)
        elif path.resolve() in within:
            raise Refusal(Diagnostic(line, f"'{path}' includes itself", "remove this line"))
        else:
            included = numbered(path, read_text(path).rstrip("\n"))
            result += with_includes(included, folders, (*within, path.resolve()))
    return result


def find(name: str, folders: Sequence[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)
