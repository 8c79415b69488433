"""Finds the main programs and modules that belong with an algorithm file."""

import re
from collections.abc import Iterable

from psyclone_opencl.semantics import library
from psyclone_opencl.semantics.program import Program, external_names
from psyclone_opencl.source.sources import SourceFile


def main_programs(program: Program, algorithms: Iterable[SourceFile]) -> list[SourceFile]:
    """The files on the search path with a main program that may reach one of `algorithms`."""
    found = list(algorithms)
    paths = {file.path.resolve() for file in found}
    for file in found:
        called = external_names(file)
        if file.has_program or not (file.modules or called):
            continue
        for path in program.sources.matching(rf"\b({'|'.join([*file.modules, *called])})\b"):
            if path.resolve() not in paths and _refers(program.sources.file(path), file, called):
                paths.add(path.resolve())
                found.append(program.sources.file(path))
    return [file for file in found if file.has_program]


def _refers(user: SourceFile, file: SourceFile, procedures: list[str]) -> bool:
    if set(user.uses) & set(file.modules):
        return True
    wanted = set(procedures) - set(external_names(user))
    return any(wanted.intersection(re.findall(r"\w+", s.bare.lower())) for s in user.statements)


def used_files(program: Program, start: Iterable[SourceFile]) -> list[SourceFile]:
    """`start`, and the files of all the modules that they use, directly or not."""
    found = dict.fromkeys(start)
    pending = list(found)
    for file in pending:
        for module in file.uses:
            used = None if library.is_module(module) else program.module_file(module, file)
            if used and used not in found:
                found[used] = None
                pending.append(used)
    return pending
