"""Turns algorithm files into the files to compile in their place. Writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psyclone.configuration import Config
from psyclone.parse import ModuleManager

from psyclone_opencl.backend.support import standalone_support
from psyclone_opencl.driver.translation import Translation, translate
from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.hooks import write_hooks
from psyclone_opencl.host.invokes import Invoke, invokes_of
from psyclone_opencl.host.plan import HostPlan, plan_host
from psyclone_opencl.host.psy_calls import PsyCall, boundaries_of, psy_name, write_calls
from psyclone_opencl.host.report import Transfer
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.host.scopes import Names
from psyclone_opencl.host.search import used_files
from psyclone_opencl.kernels import opened_copy
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.configuration import load_config
from psyclone_opencl.psyclone_api.metadata import Metadata
from psyclone_opencl.psyclone_api.psy_builder import build_psy, namesake_warnings
from psyclone_opencl.source.layout import standard_form
from psyclone_opencl.source.sources import GENERATED, SourceFile, Sources

__all__ = ["Generation", "generate", "load_config"]

#: Names the support module of the rewritten files that have no PSy layer.
_HOST_TAG = "psy_host_code"


@dataclass
class Generation:
    #: The text of each file, by a name that is the same from run to run.
    files: dict[str, str] = field(default_factory=dict)
    #: The name in `files` to compile in place of each of the user's files.
    replaces: dict[Path, str] = field(default_factory=dict)
    #: Every source file that the result depends on.
    inputs: list[Path] = field(default_factory=list)
    translations: dict[Path, Translation] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)

    def add(self, stem: str, ending: str, text: str) -> str:
        """Add a file. Sources in different folders may have the same name."""
        taken = {name.lower() for name in self.files}
        names = (f"{stem}{f'_{n}' * (n > 1)}{ending}" for n in range(1, len(taken) + 2))
        name = next(name for name in names if name.lower() not in taken)
        is_fortran = ending.endswith(".f90")
        body = text.replace(f"{GENERATED}\n", "")
        self.files[name] = f"{GENERATED}\n{standard_form(body)}" if is_fortran else text
        return name


@dataclass
class _Algorithm:
    file: SourceFile
    psy: Any
    calls: list[PsyCall]


def generate(
    algorithms: Sequence[Path],
    sources: Sources,
    options: Options,
    *,
    backend: str = "opencl",
    distributed: bool = False,
    program: Sequence[Path] = (),
    verify: bool = False,
    script: Callable[[Any], None] | None = None,
) -> Generation:
    """Generate for the files among `algorithms` that hold invokes.

    `program` is all the user's files, when they are known; any of them may then be rewritten.
    `script` is given each PSy layer before it is translated.
    """
    if not Config.has_config_been_initialised():
        load_config(None)
    names = Names(sources)
    names.preferred = list(dict.fromkeys(map(sources.file, [*algorithms, *program])))
    files = [file for file in dict.fromkeys(map(sources.file, algorithms)) if file.has_invoke]
    metadata = Metadata()
    layers = _for_each(files, lambda file: _layer(names, file, metadata, distributed))
    if script:
        ModuleManager.get().add_search_path(list(map(str, (*sources.folders, *sources.trees))))
        for layer in layers:
            script(layer.psy.container.root)
    result, plan = Generation(), HostPlan()
    if backend == "opencl":
        if options.sync == "auto" and layers:
            plan = _plan(names, [call.invoke for layer in layers for call in layer.calls], program)
        translations = _for_each(layers, lambda a: _translate(a, plan, sources, options, verify))
        result.translations = {a.file.path: t for a, t in zip(layers, translations, strict=True)}
        warnings = [warning for translation in translations for warning in translation.warnings]
    else:
        warnings = [w for layer in layers for w in namesake_warnings(layer.psy, layer.calls)]
    _add_files(result, names, layers, plan)
    read = [*names.preferred, *plan.files, *sources.read]
    result.inputs = list(dict.fromkeys(p for file in read for p in (file.path, *file.includes)))
    result.warnings = list(dict.fromkeys([*sources.warnings, *warnings, *plan.warnings]))
    result.transfers = plan.transfers
    return result


def _for_each(items: Sequence[Any], work: Callable[[Any], Any]) -> list[Any]:
    """Go on after a refusal, so that the problems of all the files are reported at once."""
    results, problems = [], list[Diagnostic]()
    for item in items:
        try:
            results.append(work(item))
        except Refusal as refusal:
            problems += refusal.diagnostics
    if problems:
        raise Refusal(*problems)
    return results


def _layer(names: Names, file: SourceFile, metadata: Metadata, distributed: bool) -> _Algorithm:
    invokes = invokes_of(names, file)
    return _Algorithm(file, *build_psy(psy_name(names, file), invokes, metadata, distributed))


def _plan(names: Names, invokes: list[Invoke], program: Sequence[Path]) -> HostPlan:
    files = [names.sources.file(path) for path in program]
    return plan_host(names, invokes, lambda file: file.has_invoke or file in files, files)


def _translate(
    layer: _Algorithm, plan: HostPlan, sources: Sources, options: Options, verify: bool
) -> Translation:
    schedules = [invoke.schedule for invoke in layer.psy.invokes.invoke_list]
    return translate(schedules, options, sources, boundaries_of(layer.calls, plan), verify)


def _add_files(result: Generation, names: Names, layers: list[_Algorithm], plan: HostPlan) -> None:
    rewritten: dict[Path, tuple[str, str]] = {}
    for layer in layers:
        path = layer.file.path
        rewrite = Rewrite(layer.file)
        write_calls(rewrite, layer.calls)
        if translation := result.translations.get(path):
            translation.install()
            write_hooks(rewrite, plan, layer.psy.name)
            result.add(path.stem, ".cl", translation.kernel_source)
        result.add(path.stem, "_psy.f90", str(layer.psy.gen))
        rewritten[path] = "_alg.f90", rewrite.text()
    edited = [file for file in names.preferred if not file.has_invoke and plan.changes(file)]
    provider = _provider(result, names, layers, edited) if edited else ""
    for file in edited:
        rewrite = Rewrite(file)
        write_hooks(rewrite, plan, provider)
        rewritten[file.path] = "_host.f90", rewrite.text()
    for translation in result.translations.values():
        _add_opened(rewritten, translation.module_copies)
    for path, (ending, text) in rewritten.items():
        result.replaces[path] = result.add(path.stem, ending, text)


def _provider(
    result: Generation, names: Names, layers: list[_Algorithm], edited: list[SourceFile]
) -> str:
    """Files without invokes use a PSy file's hooks, unless a PSy file may need them in turn."""
    invokes = [call.invoke for layer in layers for call in layer.calls]
    types = (invoke.kernel_type(kernel.name) for invoke in invokes for kernel in invoke.kernels)
    needed = used_files(names, [each.scope.file for each in types if each and each.scope])
    if set(needed).isdisjoint(edited):
        return layers[0].psy.name
    result.add(_HOST_TAG, ".f90", standalone_support(_HOST_TAG))
    return _HOST_TAG


def _add_opened(rewritten: dict[Path, tuple[str, str]], copies: dict[Path, str]) -> None:
    """A module whose private variables a kernel reads may have been given hooks as well."""
    for path, copy in copies.items():
        if path not in rewritten:
            rewritten[path] = "_opened.f90", copy
        elif rewritten[path][0] != "_opened.f90":
            rewritten[path] = "_opened.f90", opened_copy(SourceFile(path, rewritten[path][1]))
