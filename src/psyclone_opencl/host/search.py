"""Finds the main programs and external procedures that belong with an algorithm file."""

import re
from collections.abc import Iterable

from psyclone_opencl.host import library
from psyclone_opencl.host.scopes import Names
from psyclone_opencl.source.outline import outline
from psyclone_opencl.source.sources import GAP, SourceFile


def externals(file: SourceFile) -> list[str]:
    """The procedures that a file defines outside modules, found without parsing it."""
    found = outline(file)
    return sorted(found.procedures if found.submodules else found.externals)


def defining(names: Names, procedure: str) -> list[SourceFile]:
    """The files that may hold an external procedure; the program's own come first."""
    own = [file for file in names.preferred if procedure in externals(file)]
    paths = names.sources.matching(rf"\b(subroutine|function|procedure){GAP}{procedure}\b")
    files = (names.sources.file(path) for path in paths)
    return own or [file for file in files if procedure in externals(file) and not file.has_program]


def main_programs(names: Names, algorithms: Iterable[SourceFile]) -> list[SourceFile]:
    """The files on the search path with a main program that may reach one of `algorithms`."""
    found = list(algorithms)
    paths = {file.path.resolve() for file in found}
    for file in found:
        called = externals(file)
        if file.has_program or not (file.modules or called):
            continue
        for path in names.sources.matching(rf"\b({'|'.join([*file.modules, *called])})\b"):
            if path.resolve() not in paths and _refers(names.sources.file(path), file, called):
                paths.add(path.resolve())
                found.append(names.sources.file(path))
    return [file for file in found if file.has_program]


def _refers(user: SourceFile, file: SourceFile, procedures: list[str]) -> bool:
    if set(user.uses) & set(file.modules):
        return True
    wanted = set(procedures) - set(externals(user))
    return any(wanted.intersection(re.findall(r"\w+", s.bare.lower())) for s in user.statements)


def used_files(names: Names, start: Iterable[SourceFile]) -> list[SourceFile]:
    """`start`, and the files of all the modules that they use, directly or not."""
    found = dict.fromkeys(start)
    pending = list(found)
    for file in pending:
        for module in file.uses:
            used = None if library.is_module(module) else names.module_file(module)
            if used and used not in found:
                found[used] = None
                pending.append(used)
    return pending
