"""Finds, reads and parses the user's Fortran files, each at most once."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from fparser.common.readfortran import FortranStringReader
from fparser.common.sourceinfo import FortranFormat
from fparser.two.parser import ParserFactory
from fparser.two.utils import FortranSyntaxError

from psyclone_opencl.errors import Diagnostic, Location, Refusal

_SUFFIXES = (".f90", ".x90", ".f95", ".f03", ".f08")
_MODULE = re.compile(r"^[ \t]*module[ \t]+(\w+)[ \t]*(?:[!;].*)?$", re.I | re.M)
_USE = re.compile(r"(?:^|;)[ \t]*use\b[ \t]*(?:,[ \t]*\w+[ \t]*)?(?:::)?[ \t]*(\w+)", re.I | re.M)
_INVOKE = re.compile(r"^[^!\n]*\bcall[ \t]+invoke[ \t]*[(&]", re.I | re.M)


class SourceFile:
    """One file. Its tree is shared, so nobody may change it."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text

    @cached_property
    def modules(self) -> list[str]:
        """The modules that it defines, in lower case."""
        return [name.lower() for name in _MODULE.findall(self.text)]

    @cached_property
    def uses(self) -> list[str]:
        """The modules that it uses, in lower case."""
        return list(dict.fromkeys(name.lower() for name in _USE.findall(self.text)))

    @cached_property
    def has_invoke(self) -> bool:
        return bool(_INVOKE.search(self.text))

    @cached_property
    def tree(self) -> Any:
        """The fparser2 `Program`."""
        reader = FortranStringReader(self.text, include_dirs=[str(self.path.parent)])
        reader.set_format(FortranFormat(True, False))
        try:
            return ParserFactory().create(std="f2008")(reader)
        except FortranSyntaxError as error:
            where = self.at(reader.linecount)
            raise Refusal(Diagnostic(where, "cannot parse this", "correct the syntax")) from error

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def at(self, line: int) -> Location:
        text = self._lines[line - 1] if 0 < line <= len(self._lines) else ""
        return Location(str(self.path), line, text)

    def locate(self, node: Any) -> Location:
        """Where the statement that holds an fparser2 node starts."""
        while getattr(node, "item", None) is None and getattr(node, "content", None):
            node = node.content[0]
        while node is not None and getattr(node, "item", None) is None:
            node = node.parent
        return self.at(node.item.span[0] if node is not None else 1)


class Sources:
    """The Fortran files in `folders` and, at any depth, in `trees`. Earlier ones win."""

    def __init__(self, folders: Iterable[Path] = (), trees: Iterable[Path] = ()) -> None:
        self.folders = tuple(folders)
        self.trees = tuple(trees)
        self._files: dict[Path, SourceFile] = {}

    def file(self, path: Path) -> SourceFile:
        key = path.resolve()
        if key not in self._files:
            self._files[key] = SourceFile(path, path.read_text("utf-8-sig", "surrogateescape"))
        return self._files[key]

    def module(self, name: str) -> SourceFile | None:
        """The file that defines a module, if it is on the search path."""
        return self._modules.get(name.lower())

    @cached_property
    def _modules(self) -> dict[str, SourceFile]:
        paths = [path for folder in self.folders for path in sorted(folder.glob("*"))]
        paths += [path for tree in self.trees for path in sorted(tree.rglob("*"))]
        files = [self.file(path) for path in paths if path.suffix.lower() in _SUFFIXES]
        return {name: file for file in reversed(files) for name in file.modules}
