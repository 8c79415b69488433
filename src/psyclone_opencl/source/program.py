"""Works out which of the files on the search path make up a program."""

from collections.abc import Container, Iterable, Iterator, Sequence

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.source.bundled import BUNDLED, bundled_modules
from psyclone_opencl.source.outline import outline
from psyclone_opencl.source.sources import SourceFile, Sources


def program_files(
    named: Sequence[SourceFile], sources: Sources, built: Container[str] = ()
) -> list[SourceFile]:
    """The one main program among the `named` files, then the others and all that they need."""
    mains = [file for file in named if outline(file).is_main]
    if not mains:
        cause = f"{' and '.join(str(file.path) for file in named)} hold{'s' * (len(named) == 1)}"
        remedy = "give the file with the main program; its modules are found through `use`"
        raise Refusal(Diagnostic(None, f"{cause} no main program", remedy))
    if len(mains) > 1:
        cause = f"{mains[0].path} and {mains[1].path} both hold a main program"
        raise Refusal(Diagnostic(None, cause, "generate for one program at a time"))
    return with_needed([*mains, *named], sources, built)


def with_needed(
    roots: Iterable[SourceFile], sources: Sources, built: Container[str] = ()
) -> list[SourceFile]:
    """`roots` and what they need, at any depth, except the modules that are already `built`."""
    files = list(dict.fromkeys(roots))
    while needed := list(_used(files, sources, built)) or list(_linked(files, sources)):
        files += dict.fromkeys(needed)
    return files


def _used(
    files: Sequence[SourceFile], sources: Sources, built: Container[str]
) -> Iterator[SourceFile]:
    defined = {name for file in files for name in file.modules}
    bundled = {key: file for name in BUNDLED for key, file in bundled_modules(name).items()}
    names = list(dict.fromkeys(name for file in files for name in file.uses))
    for name in names:
        if name in defined or name in built:
            continue
        found = sources.module(name)
        if found and sources.comes_compiled(found):
            continue
        if found is None and name in bundled:
            # The user may have replaced a module that only the library uses.
            names += [used for used in bundled[name].uses if used not in names]
        if found and outline(found).is_main:
            cause = f"module '{name}' is defined in {found.path}, beside another main program"
            raise Refusal(Diagnostic(None, cause, "move the module to a file of its own"))
        if found:
            _refuse_passing_over_invokes(name, found, sources)
            yield found


def _refuse_passing_over_invokes(name: str, chosen: SourceFile, sources: Sources) -> None:
    """A placeholder chosen over the real module would give a program that does nothing."""
    others = [] if chosen.has_invoke else sources.definitions(name)
    if real := next((file for file in others if file.has_invoke), None):
        cause = (
            f"module '{name}' holds invokes here, but is also defined without any in {chosen.path}"
        )
        remedy = "move the file that you do not want off the search path, or rename its module"
        raise Refusal(Diagnostic(real.at(real.invoke_statements[0].first), cause, remedy))


def _linked(files: Sequence[SourceFile], sources: Sources) -> Iterator[SourceFile]:
    """Files that no `use` names: external procedures that are called, and submodules."""
    outlines = [outline(file) for file in files]
    missing = {name for item in outlines for name in item.references}
    missing -= {name for item in outlines for name in item.procedures}
    submodules = {name for item in outlines for name in item.submodules}
    parents = submodules.union(*(file.modules for file in files))
    pattern = rf"\bsubmodule\b|\b(?:subroutine|function)[\s&]+(?:{'|'.join(sorted(missing))})\b"
    for file in _readable(sources, pattern):
        if sources.comes_compiled(file):
            continue
        item = outline(file)
        extends = {
            name for name, parent in item.submodules.items() if parent in parents
        } - submodules
        if file not in files and not item.is_main and (extends or item.externals & missing):
            missing -= item.externals
            submodules |= extends
            yield file


def _readable(sources: Sources, pattern: str) -> Iterator[SourceFile]:
    """A broken file that the program does not use must not stop its build."""
    for path in sources.matching(pattern):
        try:
            yield sources.file(path)
        except Refusal:
            continue
