"""The steps from source files to generated text, which every way in shares.

read_sources -> find_invokes -> plan_host -> translate -> rewrite

Between `find_invokes` and `translate`, PSyclone turns the invokes into schedules: by itself when
it is in charge, and otherwise because `generation` asks it to. No step writes a file.
"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from psyclone_opencl.driver.offloading import Offloading
from psyclone_opencl.driver.reading import SourceView
from psyclone_opencl.driver.translation import PendingTranslation, translate_schedules
from psyclone_opencl.errors import of_kind
from psyclone_opencl.host.exchanges import OwnExchanges
from psyclone_opencl.host.hooks import write_hooks
from psyclone_opencl.host.invokes import Invoke, invokes_of
from psyclone_opencl.host.plan import HostPlan, plan_host
from psyclone_opencl.host.psy_calls import PsyCall, boundaries_of, write_calls
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.host.saved_fields import write_saving
from psyclone_opencl.host.sites import marking_sites
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.options import Options
from psyclone_opencl.psyclone_api.configuration import psyclone_settings
from psyclone_opencl.psyclone_api.kernels import Kernels
from psyclone_opencl.psyclone_api.schedule import ScheduleNode
from psyclone_opencl.semantics.kinds import default_kinds
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.source.sources import SourceFile


class Pipeline:
    """One run over one view of the source. Use it inside `private_fparser`."""

    def __init__(self, view: SourceView, options: Options) -> None:
        self.view = view
        self.options = options
        #: Says what the names in the source mean.
        self.program = Program(view.sources, options.precision, default_kinds(view.sources.flags))
        self.program.saves_locals = view.sources.flags.saves_locals
        self.program.preferred = list(dict.fromkeys([*view.algorithms, *view.program]))
        #: Where host code needs data moved. It is empty until `plan_host` has run.
        self.host_plan = HostPlan()
        #: The host statements that run on the device, which `plan_host` chooses too.
        self.offloading = Offloading(self.program, options, view.is_whole_program)
        #: For the profile: whether the program is told which statement each transfer is for.
        self.marks_sites = False
        #: For `run`: the fields that the main program is to save.
        self.saved_fields: Sequence[str] = ()

    def substitute(self, file: SourceFile, text: str) -> SourceFile:
        """From now on, see `text` in place of what the file holds."""
        changed = SourceFile(file.path, text)
        self.program.preferred = [changed if x is file else x for x in self.program.preferred]
        return changed

    def find_invokes(self, file: SourceFile) -> list[Invoke]:
        """The invokes of a file, in the order in which they are written."""
        return invokes_of(self.program, file)

    def plan_host(self, calls: Sequence[PsyCall], *, may_rewrite: bool = True) -> None:
        """With sync=auto, work out the transfers that the host code round `calls` needs.

        A transfer goes at the statement that needs it if that file may be rewritten, and
        otherwise at the start or end of an invoke.
        """
        files = self.view.program

        def is_rewritable(file: SourceFile) -> bool:
            return may_rewrite and (file.has_invoke or file in files)

        if self.options.sync == "auto" and calls:
            invokes = [call.invoke for call in calls]
            select = self.offloading.select
            self.host_plan = plan_host(self.program, invokes, is_rewritable, files, select)
            self.offloading.keep_if_planned(self.host_plan)
            warnings = map(self.offloading.with_reason, self.host_plan.warnings)
            self.host_plan.warnings = of_kind("transfer", warnings)
            if not psyclone_settings().distributed:
                self.host_plan.exchanges = OwnExchanges()
            self.host_plan.warnings += of_kind("transfer", self.host_plan.exchanges.warnings)

    def boundaries(self, calls: Sequence[PsyCall]) -> dict[str, Boundary]:
        """The transfers that `plan_host` left to each routine of a PSy layer, by its name."""
        return boundaries_of(calls, self.host_plan)

    def translate(
        self,
        schedules: Sequence[ScheduleNode],
        boundaries: Mapping[str, Boundary],
        *,
        verify: bool = False,
        shared_support: str | None = None,
    ) -> PendingTranslation:
        """Turn some schedules of one PSy module into kernels and the code that launches them."""
        sources = self.view.sources
        checks = self.options.check_bounds
        if checks is None:
            checks = sources.flags.checks_bounds or psyclone_settings().debug
        kernels = Kernels(self.program, checks)
        return translate_schedules(
            schedules, self.options, sources, kernels, boundaries, verify, shared_support
        )

    def rewrite(self, file: SourceFile, calls: Sequence[PsyCall], hooks_module: str) -> str:
        """The file's text with `calls` in place of its invokes, and with the planned transfers."""
        rewrite = Rewrite(file)
        write_calls(rewrite, calls)
        with (
            marking_sites(rewrite, self.host_plan, hooks_module)
            if self.marks_sites
            else nullcontext()
        ):
            write_hooks(rewrite, self.host_plan, hooks_module)
        self.host_plan.exchanges.write(rewrite, hooks_module)
        self.offloading.write(rewrite, self.host_plan, hooks_module)
        if self.saved_fields:
            write_saving(rewrite, self.program, self.saved_fields)
        return rewrite.text()

    def files_read(self) -> list[Path]:
        """Every source file that the results so far depend on."""
        read = [*self.program.preferred, *self.host_plan.files, *self.view.sources.read]
        paths = (path for file in read for path in (file.path, *file.includes))
        return list(dict.fromkeys([*(file.path for file in self.view.files), *paths]))
