"""Reads a file into the lines that a compiler would see, each with the place it came from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from psyclone_opencl.errors import Diagnostic, Error, Location, Refusal

_INCLUDE = re.compile(r"""\s*#?\s*include\s*(['"])(.+?)\1\s*(?:!.*)?$""", re.I)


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


def with_includes(
    lines: list[Location], folders: Sequence[Path], within: tuple[Path, ...] = ()
) -> list[Location]:
    """Replace each line that includes a file. One that is not found is left to the compiler."""
    result = []
    for line in lines:
        match = _INCLUDE.match(line.text)
        path = match and _find(match[2], [Path(line.path).parent, *folders])
        if not path:
            result.append(line)
        elif path.resolve() in within:
            raise Refusal(Diagnostic(line, f"'{path}' includes itself", "remove this line"))
        else:
            included = numbered(path, read_text(path).rstrip("\n"))
            result += with_includes(included, folders, (*within, path.resolve()))
    return result


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def with_directives_joined(lines: list[Location]) -> list[Location]:
    """Put each preprocessor directive that is continued with a backslash on one line."""
    result: list[Location] = []
    for line in lines:
        if result and is_directive(result[-1].text) and result[-1].text.endswith("\\"):
            result[-1] = replace(result[-1], text=result[-1].text[:-1] + line.text)
        else:
            result.append(line)
    return result
