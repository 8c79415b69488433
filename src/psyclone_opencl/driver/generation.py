"""Runs the whole pipeline for the command, and names the files that come of it. Writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from psyclone_opencl.backend.support import standalone_support
from psyclone_opencl.driver.pipeline import Pipeline
from psyclone_opencl.driver.reading import SourceView
from psyclone_opencl.driver.translation import PendingTranslation
from psyclone_opencl.errors import Diagnostic, Location, Refusal
from psyclone_opencl.host.offload.selection import OffloadPlan
from psyclone_opencl.host.psy_calls import psy_name
from psyclone_opencl.host.report import Transfer
from psyclone_opencl.host.sites import site_numbers
from psyclone_opencl.kernels import opened_copy
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.configuration import ensure_config
from psyclone_opencl.psyclone_api.metadata import Metadata
from psyclone_opencl.psyclone_api.psy_builder import PsyLayer, build_psy
from psyclone_opencl.psyclone_api.search import PsyirNode, extend_search_path
from psyclone_opencl.source.fparser_state import private_fparser
from psyclone_opencl.source.layout import standard_form
from psyclone_opencl.source.sources import GENERATED, SourceFile
from psyclone_opencl.source.unknown_macros import first_unknown

T = TypeVar("T")


@dataclass
class GeneratedFiles:
    """The files to compile in place of the user's, and what was learnt in making them."""

    #: The text of each file, by a name that is the same from run to run.
    files: dict[str, str] = field(default_factory=dict)
    #: The name in `files` to compile in place of each of the user's files.
    replaces: dict[Path, str] = field(default_factory=dict)
    #: Every source file that the result depends on.
    inputs: list[Path] = field(default_factory=list)
    #: For each algorithm file; there are none with the Fortran backend.
    translations: dict[Path, PendingTranslation] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    offloaded: OffloadPlan = field(default_factory=OffloadPlan)
    #: The name in `files` of a whole program's support code.
    support: str | None = None
    #: For the profile: the "file:line" of each kernel's name, and of each site's number.
    places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, stem: str, ending: str, text: str) -> str:
        """Add a file and return its name, which is numbered if two sources have the same stem."""
        taken = {name.lower() for name in self.files}
        names = (f"{stem}{f'_{n}' * (n > 1)}{ending}" for n in range(1, len(taken) + 2))
        name = next(name for name in names if name.lower() not in taken)
        is_fortran = ending.endswith(".f90")
        body = text.replace(f"{GENERATED}\n", "")
        self.files[name] = f"{GENERATED}\n{standard_form(body)}" if is_fortran else text
        return name


@private_fparser()
def generate(
    view: SourceView,
    options: Options,
    *,
    backend: str = "opencl",
    distributed: bool = False,
    verify: bool = False,
    profile: bool = False,
    saved_fields: Sequence[str] = (),
    script: Callable[[PsyirNode], None] | None = None,
    support_stem: str | None = None,
) -> GeneratedFiles:
    """Generate for the files in `view` that hold invokes.

    `script` is given each PSy layer before it is translated, as `psyclone -s` would.
    A whole program's support file and its modules are named after `support_stem`. The default,
    the main program's, lets several programs share a folder of module files.
    """
    ensure_config()
    pipeline, metadata, result = Pipeline(view, options), Metadata(), GeneratedFiles()

    pipeline.offloading.verify = verify
    pipeline.marks_sites = profile
    pipeline.saved_fields = saved_fields

    def build(file: SourceFile) -> PsyLayer:
        invokes = pipeline.find_invokes(file)
        return build_psy(psy_name(pipeline.program, file), invokes, metadata, distributed)

    def translate(file: SourceFile) -> PendingTranslation:
        boundaries = pipeline.boundaries(layers[file].calls)
        return pipeline.translate(
            layers[file].schedules, boundaries, verify=verify, shared_support=support
        )

    files = [file for file in view.algorithms if file.has_invoke]
    support = None
    if view.is_whole_program and files and backend == "opencl":
        support = f"{support_stem or view.files[0].path.stem}_support"
        result.support = result.add(support, ".f90", standalone_support(support))
    layers = _for_each(files, build)
    if script:
        extend_search_path([*view.sources.folders, *view.sources.trees])
        for layer in layers.values():
            script(layer.root)
    if backend == "opencl":
        pipeline.plan_host([call for layer in layers.values() for call in layer.calls])
        result.translations = {file.path: x for file, x in _for_each(files, translate).items()}
        warnings = [warning for x in result.translations.values() for warning in x.warnings]
    else:
        warnings = [warning for layer in layers.values() for warning in layer.namesake_warnings()]
    _add_files(result, pipeline, layers, support)
    plan = pipeline.host_plan
    result.inputs = pipeline.files_read()
    result.warnings = list(dict.fromkeys([*view.sources.warnings, *warnings, *plan.warnings]))
    result.offloaded = pipeline.offloading.plan
    result.transfers = plan.transfers
    result.places = _places(result, site_numbers(plan)) if profile else {}
    return result


def _places(result: GeneratedFiles, sites: Mapping[Location, int]) -> dict[str, list[str]]:
    found = [(str(number), location) for location, number in sites.items()]
    for translation in result.translations.values():
        calls = (call for invoke in translation.plan.invokes for call in invoke.calls())
        found += [(call.name, call.kernel.location) for call in calls]
    for step, operation in result.offloaded.operations:
        found += [(call.name, step.location) for call in operation.plan.calls()]
    places: dict[str, list[str]] = {}
    for name, location in dict.fromkeys(found):
        places.setdefault(name, []).append(str(location))
    return places


def _for_each(files: Sequence[SourceFile], work: Callable[[SourceFile], T]) -> dict[SourceFile, T]:
    """Go on after a refusal, so that the problems of all the files are reported at once."""
    results, problems = {}, list[Diagnostic]()
    for file in files:
        try:
            results[file] = work(file)
        except Refusal as refusal:
            problems += refusal.diagnostics
    if problems:
        raise Refusal(*problems)
    return results


def _add_files(
    result: GeneratedFiles,
    pipeline: Pipeline,
    layers: dict[SourceFile, PsyLayer],
    support: str | None,
) -> None:
    """Add the kernels and the PSy layers, and then the new versions of the user's files."""
    rewritten: dict[Path, tuple[str, str]] = {}  # The ending of each new name, and the text.
    for file, layer in layers.items():
        if translation := result.translations.get(file.path):
            translation.install()
            result.add(file.path.stem, ".cl", translation.kernel_source)
        result.add(file.path.stem, "_psy.f90", layer.text())
        rewritten[file.path] = (
            "_alg.f90",
            pipeline.rewrite(file, layer.calls, support or layer.name),
        )
    for file in pipeline.view.program:
        moves_data = pipeline.host_plan.changes(file) or pipeline.offloading.changes(file)
        saves_fields = pipeline.saved_fields and file.has_program
        if not file.has_invoke and ((support and moves_data) or saves_fields):
            rewritten[file.path] = "_host.f90", pipeline.rewrite(file, (), support or "")
    for file, text in pipeline.offloading.kernel_sources.items() if support else ():
        result.add(file.path.stem, "_statements.cl", text)
    for translation in result.translations.values():
        _add_module_copies(rewritten, translation.module_copies)
    sources = pipeline.view.sources
    if problems := [x for path in rewritten if (x := first_unknown(sources, sources.file(path)))]:
        raise Refusal(*problems)
    for path, (ending, text) in rewritten.items():
        result.replaces[path] = result.add(path.stem, ending, text)


def _add_module_copies(rewritten: dict[Path, tuple[str, str]], copies: dict[Path, str]) -> None:
    """A module whose private variables a kernel reads may have been given transfers as well."""
    for path, copy in copies.items():
        if path not in rewritten:
            rewritten[path] = "_opened.f90", copy
        elif rewritten[path][0] != "_opened.f90":
            rewritten[path] = "_opened.f90", opened_copy(SourceFile(path, rewritten[path][1]))
