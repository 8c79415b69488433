"""A whole `psyclone -s` script: `from psyclone_opencl.script import trans, trans_alg`.

Both take the options as keywords, which is how PSyclone passes `--script-kwargs`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from psyclone.configuration import Config
from psyclone.errors import GenerationError
from psyclone.gocean1p0 import GOInvokeSchedule

from psyclone_opencl.analysis.host.invokes import invokes_of
from psyclone_opencl.analysis.host.plan import HostPlan, plan_host
from psyclone_opencl.analysis.host.scopes import Names
from psyclone_opencl.backend import algorithm_psyir
from psyclone_opencl.backend.algorithm import Rewrite
from psyclone_opencl.backend.algorithm_calls import (
    PsyCall,
    boundaries_of,
    drop_intents,
    psyclone_calls,
    write_calls,
)
from psyclone_opencl.backend.algorithm_hooks import write_hooks
from psyclone_opencl.errors import Error, warn
from psyclone_opencl.frontend.sources import SourceFile, Sources
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.options import Options, resolve
from psyclone_opencl.transformations.search import script_algorithm, script_sources
from psyclone_opencl.transformations.translation import translate

__all__ = ["trans", "trans_alg"]

#: What `trans_alg` leaves for `trans`, which PSyclone calls next for the same algorithm file.
_planned: dict[Path, dict[str, Boundary]] = {}


def trans_alg(psyir: Any, **options: Any) -> None:
    """Put transfers round the host's statements. Apply other algorithm transformations first."""
    with _reported():
        path, names = _program(psyir)
        file = names.sources.file(path)
        calls = psyclone_calls(names, file, invokes_of(names, file))
        if (text := algorithm_psyir.changed_text(psyir, path)) is not None:
            file = SourceFile(path, text)
            calls = algorithm_psyir.moved(calls, invokes_of(names, file))
        names.preferred = [file]
        plan = _plan(names, calls, resolve(options), rewrites=True)
        rewrite = Rewrite(file)
        write_calls(rewrite, calls)
        write_hooks(rewrite, plan, calls[0].module)
        algorithm_psyir.replace_by_text(psyir, rewrite.text())
        _planned[path] = boundaries_of(calls, plan)


def trans(psyir: Any, **options: Any) -> None:
    """Translate all the invokes of a PSy layer, and write their kernels to the -okern folder."""
    with _reported():
        chosen = resolve(options)
        schedules = psyir.walk(GOInvokeSchedule)
        if not schedules:
            raise Error("there is no GOcean invoke to translate; run psyclone with -api gocean")
        path, names = _program(psyir)
        boundaries = _planned.pop(path, None)
        if boundaries is None:
            boundaries = _without_edits(names, names.sources.file(path), chosen)
        translation = translate(schedules, chosen, script_sources(psyir), boundaries)
        warn(translation.warnings)
        translation.write(Path(Config.get().kernel_output_dir or "."))
        for schedule in schedules:
            drop_intents(schedule)
        translation.install()


def _program(node: Any) -> tuple[Path, Names]:
    """The macros that the user will compile with are unknown here, so every branch is read."""
    sources = script_sources(node)
    return script_algorithm(node), Names(Sources(sources.folders, sources.trees, defines=None))


def _without_edits(names: Names, file: SourceFile, options: Options) -> dict[str, Boundary]:
    """PSyclone has written the algorithm layer itself, so the invokes do all the transfers."""
    algorithm_psyir.refuse_skipped_invokes(file)
    names.preferred = [file]
    calls = psyclone_calls(names, file, invokes_of(names, file))
    return boundaries_of(calls, _plan(names, calls, options, rewrites=False))


def _plan(names: Names, calls: list[PsyCall], options: Options, rewrites: bool) -> HostPlan:
    if options.sync != "auto":
        return HostPlan()
    invokes = [call.invoke for call in calls]
    plan = plan_host(names, invokes, lambda file: rewrites and file.has_invoke)
    warn([*names.sources.warnings, *plan.warnings])
    return plan


@contextmanager
def _reported() -> Iterator[None]:
    """PSyclone prints its own errors without a traceback, and exits with status 1."""
    try:
        yield
    except Error as error:
        raise GenerationError(f"\n{error}") from error
