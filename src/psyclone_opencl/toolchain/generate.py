"""Turns algorithm files into the files to compile in their place. Writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psyclone.configuration import Config
from psyclone.parse import ModuleManager

from psyclone_opencl.analysis.host.flow import body_of
from psyclone_opencl.analysis.host.invokes import read_invoke
from psyclone_opencl.analysis.host.scopes import Names
from psyclone_opencl.backend.algorithm import Rewrite, standard_form
from psyclone_opencl.backend.algorithm_calls import write_calls
from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.frontend.sources import GENERATED, Sources
from psyclone_opencl.ir.boundary import ALWAYS
from psyclone_opencl.options import Options
from psyclone_opencl.toolchain.generate_config import load_config
from psyclone_opencl.toolchain.generate_metadata import Metadata
from psyclone_opencl.toolchain.generate_psy import build_psy, separate_namesakes

__all__ = ["Generation", "generate", "load_config"]


@dataclass
class Generation:
    files: dict[str, str] = field(default_factory=dict)
    replaces: dict[Path, str] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    translations: dict[Path, Any] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    transfers: list[Any] = field(default_factory=list)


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
    if not Config.has_config_been_initialised():
        load_config(None)
    result, names, metadata = Generation(), Names(sources), Metadata()
    names.preferred = [sources.file(path) for path in algorithms]
    for path in algorithms:
        file = sources.file(path)
        units = names.units(file)
        steps = [s for u in units for p in u.procedures() for s in body_of(p).walk()]
        invokes = [read_invoke(step) for step in steps if step.is_invoke]
        if not invokes:
            continue
        psy, calls = build_psy(units[0].name or "main", invokes, metadata, distributed)
        if script:
            ModuleManager.get().add_search_path(
                [str(p) for p in (*sources.folders, *sources.trees)]
            )
            script(psy.container.root)
        if backend == "opencl":
            from psyclone_opencl.transformations.translation import translate

            schedules = [invoke.schedule for invoke in psy.invokes.invoke_list]
            boundaries = {c.routine: ALWAYS for c in calls} if options.sync == "auto" else {}
            translation = translate(schedules, options, sources, boundaries, verify)
            translation.install()
            result.translations[path] = translation
            result.warnings += translation.warnings
            result.files[f"{path.stem}.cl"] = translation.kernel_source
            for original, copy in translation.module_copies.items():
                result.replaces[original] = f"{original.stem}_opened.f90"
                result.files[result.replaces[original]] = f"{GENERATED}\n{standard_form(copy)}"
        else:
            separate_namesakes(psy)
        rewrite = Rewrite(file)
        write_calls(rewrite, calls)
        result.replaces[path] = f"{path.stem}_alg.f90"
        result.files[f"{path.stem}_alg.f90"] = rewrite.text()
        result.files[f"{path.stem}_psy.f90"] = f"{GENERATED}\n{standard_form(str(psy.gen))}"
    result.inputs = [p for f in (*names.preferred, *sources.read) for p in (f.path, *f.includes)]
    return result
