"""Runs the pipeline where PSyclone is in charge: for the script and the transformations.

PSyclone holds the algorithm layer and the PSy layer as two trees, and offers them one after the
other. Each `prepare_` function changes nothing, and returns what would be done to one of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from psyclone_opencl.driver.pipeline import Pipeline
from psyclone_opencl.driver.reading import Inputs, SourceView, read_sources
from psyclone_opencl.driver.translation import PendingTranslation, module_wide_options
from psyclone_opencl.errors import Diagnostic, Error, warn
from psyclone_opencl.host.invokes import Invoke
from psyclone_opencl.host.plan import check_host
from psyclone_opencl.host.psy_calls import PsyCall, psyclone_calls
from psyclone_opencl.ir.boundary import ALWAYS
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api import algorithm, handover, pairing, search
from psyclone_opencl.psyclone_api.configuration import kernel_output_folder, resolve_options
from psyclone_opencl.psyclone_api.handover import Handover
from psyclone_opencl.psyclone_api.schedule import ScheduleNode, schedule_name
from psyclone_opencl.psyclone_api.search import PsyirNode
from psyclone_opencl.source.fparser_state import private_fparser

_HOST_UNSEEN = Diagnostic(
    None,
    "GOOpenCLTrans cannot see the host code, so sync=auto transfers at every invoke",
    "apply GOOpenCLAlgTrans to the algorithm layer first, once for each PSy layer; or use "
    "psyclone_opencl.script, the psyclone-opencl command, or sync=device",
)
_HOST_UNCHECKED = Diagnostic(
    None,
    "GOOpenCLTrans cannot see the host code, and assumes that once an invoke has run it uses "
    "fields only through get_data, set_data and the library's other device-aware calls",
    "apply GOOpenCLAlgTrans to the algorithm layer first; or give sync=device if that is so",
)

#: What each algorithm file held when it was last transformed, and its invokes.
_planned: dict[Path, tuple[bytes, Sequence[PsyCall]]] = {}


@dataclass(frozen=True)
class AlgorithmChange:
    """The new text of an algorithm layer, and what its PSy layer must then know."""

    node: PsyirNode
    text: str
    handover: Handover
    warnings: Sequence[Diagnostic]
    calls: Sequence[PsyCall]

    def apply(self) -> None:
        if path := self.handover.path:
            _planned[path] = path.read_bytes(), self.calls
        algorithm.replace_by_text(self.node, self.text)
        handover.leave(self.node, self.handover)
        warn(self.warnings)


@dataclass(frozen=True)
class PsyChange:
    """The translation of some schedules of a PSy layer."""

    translation: PendingTranslation
    schedule: ScheduleNode
    warnings: Sequence[Diagnostic]

    def apply(self) -> None:
        """The files come first: if one cannot be written, the tree is left as it was."""
        self.translation.write(kernel_output_folder())
        with private_fparser():
            self.translation.install()
        handover.claim(self.schedule)
        warn(self.warnings)


@private_fparser()
def prepare_algorithm(node: PsyirNode, given: Mapping[str, object]) -> AlgorithmChange:
    """Replace the invokes of an algorithm file by calls, and put transfers round host code."""
    path = algorithm.source_path(node)
    resolved = resolve_options(given)
    pipeline = Pipeline(_view(node, path, resolved.fflags), resolved)
    (file,) = pipeline.view.files
    calls = psyclone_calls(pipeline.program, file, pipeline.find_invokes(file))
    if not calls:
        raise Error(f"no `call invoke` was found in {path}")
    if (text := algorithm.changed_text(node, path)) is not None:
        file = pipeline.substitute(file, text)
        calls = _moved_to(calls, pipeline.find_invokes(file))
    pipeline.plan_host(calls)
    module, routines = calls[0].module, frozenset(call.routine for call in calls)
    options = {**given, "sync": pipeline.options.sync}
    if options["sync"] == "device":
        del options["sync"]  # The host code is as it was, so any kind of PSy layer fits it.
    left = Handover(module, routines, path, options, pipeline.boundaries(calls) or None)
    warnings = [*pipeline.view.sources.warnings, *pipeline.host_plan.warnings]
    if left.boundaries and handover.comes_late(left):
        cause = f"'{module}' was translated before its algorithm layer, and may not fit it"
        warnings.append(Diagnostic(None, cause, "create that PSy layer anew and translate it now"))
    return AlgorithmChange(node, pipeline.rewrite(file, calls, module), left, warnings, calls)


@private_fparser()
def prepare_psy(
    schedules: Sequence[ScheduleNode], given: Mapping[str, object], default_sync: str
) -> PsyChange:
    """Translate some schedules of one PSy module, to suit its algorithm layer."""
    first = schedules[0]
    left = _checked(handover.find(first), first)
    path = left.path if left else search.running_algorithm()
    options = _psy_options(first, given, left, default_sync)
    pipeline = Pipeline(_view(first, path, options.fflags), options)
    boundaries, notes = dict.fromkeys(map(schedule_name, schedules), ALWAYS), []
    if options.sync == "auto" and left and left.boundaries:
        boundaries = dict(left.boundaries)
    elif options.sync == "auto" and path:
        # The host code is compiled as it stands, so the invokes must do all the transfers.
        (file,) = pipeline.view.files
        calls = psyclone_calls(pipeline.program, file, pipeline.find_invokes(file))
        pipeline.plan_host(calls, may_rewrite=False)
        boundaries, notes = pipeline.boundaries(calls), pipeline.host_plan.warnings
    elif options.sync == "auto":
        notes = [_HOST_UNSEEN]
    elif options.sync == "device" and not module_wide_options(first):  # Once for each module.
        is_chosen = _psy_options(first, given, left, "always").sync == "device"
        if path:
            notes = check_host(pipeline.program, pipeline.find_invokes(pipeline.view.files[0]))
        elif not is_chosen:
            notes = [_HOST_UNCHECKED]
    translation = pipeline.translate(schedules, boundaries)
    return PsyChange(translation, first, [*translation.warnings, *notes])


@private_fparser()
def check_invokes_replaced(schedule: ScheduleNode) -> None:
    """Refuse a PSy layer if neither we nor PSyclone will have replaced all its invokes."""
    if handover.find(schedule):
        return
    path = search.running_algorithm()
    if path is None:
        raise Error(
            "the script needs `psyclone -s`; from Python, call trans_alg on the algorithm layer "
            "first, or apply GOOpenCLTrans to each schedule instead"
        )
    algorithm.refuse_skipped_invokes(_view(schedule, path).files[0])


def _checked(left: Handover | None, schedule: ScheduleNode) -> Handover | None:
    """From Python, what is waiting may have been left by another program with the same names.

    Transfers at every invoke are right whichever algorithm the PSy layer is compiled with.
    """
    if left is None or left.path is None or search.generator_run():
        return left
    text, calls = _planned.get(left.path, (b"", ()))
    is_unchanged = not left.path.exists() or left.path.read_bytes() == text
    if is_unchanged and pairing.is_made_from(schedule, calls):
        return left
    return replace(left, path=None, options={"sync": "auto"}, boundaries=None)


def _psy_options(
    schedule: ScheduleNode, given: Mapping[str, object], left: Handover | None, default_sync: str
) -> Options:
    """The algorithm layer's options count as given, unless the module has been given others."""
    fixed, inherited = module_wide_options(schedule), dict(left.options if left else {})
    for name in fixed:
        if name != "sync" or fixed[name] == "device":  # One module may mix auto and always.
            inherited.pop(name, None)
    return resolve_options({**inherited, **given}, **{"sync": default_sync, **fixed})


def _view(node: PsyirNode, path: Path | None, fflags: str | None = None) -> SourceView:
    """PSyclone leaves preprocessing to the compiler, so only `fflags` can state the macros."""
    where = search.search_path(node)
    files = [path] if path else []
    return read_sources(
        Inputs(files, where.trees, None, where.folders, where.include_folders, stated_flags=fflags)
    )


def _moved_to(calls: list[PsyCall], invokes: list[Invoke]) -> list[PsyCall]:
    """The same calls for the invokes of a transformed algorithm; the PSy layer is unchanged."""

    def kernels(invoke: Invoke) -> list[str]:
        return [kernel.name for kernel in invoke.kernels]

    if [kernels(call.invoke) for call in calls] != list(map(kernels, invokes)):
        raise Error("the script has changed the algorithm's invokes, but not their PSy layer")
    return [replace(call, invoke=invoke) for call, invoke in zip(calls, invokes, strict=True)]
