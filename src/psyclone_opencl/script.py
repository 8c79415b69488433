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

from psyclone_opencl.driver.translation import translate
from psyclone_opencl.errors import Error, warn
from psyclone_opencl.host.hooks import write_hooks
from psyclone_opencl.host.invokes import invokes_of
from psyclone_opencl.host.plan import HostPlan, plan_host
from psyclone_opencl.host.psy_calls import (
    boundaries_of,
    psyclone_calls,
    repair_dummies,
    write_calls,
)
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.options import Options, resolve
from psyclone_opencl.psyclone_api.algorithm import (
    changed_text,
    every_branch,
    host_boundaries,
    moved,
    refuse_skipped_invokes,
    replace_by_text,
)
from psyclone_opencl.psyclone_api.search import script_algorithm, script_sources
from psyclone_opencl.source.sources import SourceFile, Sources

__all__ = ["trans", "trans_alg"]

#: What `trans_alg` leaves for `trans`, which PSyclone calls next for the same algorithm file.
#: None if it replaced the invokes but added no transfers.
_planned: dict[Path, dict[str, Boundary] | None] = {}


def trans_alg(psyir: Any, **options: Any) -> None:
    """Put transfers round the host's statements. Apply other algorithm transformations first."""
    with _reported():
        path = script_algorithm(psyir)
        names, file = every_branch(path, script_sources(psyir))
        calls = psyclone_calls(names, file, invokes_of(names, file))
        if (text := changed_text(psyir, path)) is not None:
            names.preferred = [file := SourceFile(path, text)]
            calls = moved(calls, invokes_of(names, file))
        plan = HostPlan()
        if resolve(options).sync == "auto":
            plan = plan_host(names, [call.invoke for call in calls], lambda f: f.has_invoke)
        warn([*names.sources.warnings, *plan.warnings])
        rewrite = Rewrite(file)
        write_calls(rewrite, calls)
        write_hooks(rewrite, plan, calls[0].module)
        replace_by_text(psyir, rewrite.text())
        _planned[path] = boundaries_of(calls, plan) or None


def trans(psyir: Any, **options: Any) -> None:
    """Translate all the invokes of a PSy layer, and write their kernels to the -okern folder."""
    with _reported():
        schedules = psyir.walk(GOInvokeSchedule)
        if not schedules:
            raise Error("there is no GOcean invoke to translate; run psyclone with -api gocean")
        chosen, sources = resolve(options), script_sources(psyir)
        boundaries = _boundaries(script_algorithm(psyir), sources, chosen)
        for schedule in schedules:
            repair_dummies(schedule)
        translation = translate(schedules, chosen, sources, boundaries)
        warn(translation.warnings)
        translation.write(Path(Config.get().kernel_output_dir or "."))
        translation.install()


def _boundaries(path: Path, sources: Sources, options: Options) -> dict[str, Boundary]:
    """Without `trans_alg`, PSyclone writes the algorithm and the invokes do all the transfers."""
    if path not in _planned:
        refuse_skipped_invokes(every_branch(path, sources)[1])
    planned = _planned.pop(path, None)
    if options.sync != "auto":
        return {}
    boundaries, warnings = (planned, []) if planned else host_boundaries(path, sources)
    warn(warnings)
    return boundaries


@contextmanager
def _reported() -> Iterator[None]:
    """PSyclone prints its own errors without a traceback, and exits with status 1."""
    try:
        yield
    except Error as error:
        raise GenerationError(f"\n{error}") from error
