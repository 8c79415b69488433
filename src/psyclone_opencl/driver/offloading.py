"""The pipeline's steps for host statements that run on the device: choosing, planning, writing."""

from collections.abc import Callable
from dataclasses import replace

from psyclone_opencl.backend.operations import operations_text
from psyclone_opencl.backend.support import support_name
from psyclone_opencl.driver.translation import module_options
from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.host.offload.purity import drop_pure
from psyclone_opencl.host.offload.selection import OffloadPlan, Selector
from psyclone_opencl.host.offload.sites import write_note, write_site
from psyclone_opencl.host.offload.translation import Translator
from psyclone_opencl.host.plan import HostPlan
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.rewrite import Rewrite
from psyclone_opencl.ir.operation import Operation
from psyclone_opencl.kernels.host_code.reader import HostCodeReader
from psyclone_opencl.options import Options
from psyclone_opencl.passes.pipeline import run_passes
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.sources import SourceFile


class Offloading:
    """Empty until the host analysis has called `select`."""

    def __init__(self, program: Program, options: Options, is_whole_program: bool) -> None:
        self._program = program
        self._options = options
        self._is_whole_program = is_whole_program
        #: Whether each operation is to be compared with Fortran.
        self.verify = False
        self.plan = OffloadPlan()
        #: The OpenCL source of each file's operations, once that file has been written.
        self.kernel_sources: dict[SourceFile, str] = {}

    def select(self, host: HostProgram, is_editable: Callable[[Scope], bool]) -> None:
        if not self._options.offload or self._program.has_unknown_branches:
            return
        if host.names_buffers:
            self._options = replace(self._options, sweeps=False)
        reader = HostCodeReader(self._program)
        self.settings = module_options(self._options, reader.wp, self.verify)
        translator = Translator(reader, self._options.fp_mode == "strict", self.verify)
        self.plan = Selector(host, translator, is_editable, self._is_whole_program).select()
        for found in self.plan.sites.values():
            found[:] = [
                replace(x, operation=x.operation and self._optimised(x.operation)) for x in found
            ]

    def _optimised(self, operation: Operation) -> Operation:
        return replace(operation, plan=run_passes(operation.plan, self._options, self.settings))

    def keep_if_planned(self, host_plan: HostPlan) -> None:
        """The analysis starts again, without operations, if it meets a file that it cannot read."""
        if not host_plan.boundaries.keys() >= self.plan.sites.keys():
            self.plan = OffloadPlan()

    def with_reason(self, warning: Diagnostic) -> Diagnostic:
        """A warning of a transfer, saying why its statement does not run on the device."""
        for step, reason in self.plan.reasons.items():
            if any(inner.location == warning.location for inner in step.walk()):
                return replace(warning, cause=f"{warning.cause}; it stays on the host: {reason}")
        return warning

    def changes(self, file: SourceFile) -> bool:
        steps = [*self.plan.sites, *(note.step for note in self.plan.notes)]
        return any(x.file is file for x in (*(s.scope for s in steps), *self.plan.made_impure))

    def write(self, rewrite: Rewrite, host_plan: HostPlan, support: str) -> None:
        """Add a file's operations and the calls of them. `support` is the support modules' tag."""
        file = rewrite.file
        notes = {(x.step, str(x.array)): x for x in self.plan.notes if x.step.scope.file is file}
        for note in notes.values():
            write_note(rewrite, note, support_name(support, "targets"))
        for unit in (unit for unit in self.plan.made_impure if unit.file is file):
            drop_pure(rewrite, unit)
        sites = {step: found for step, found in self.plan.sites.items() if step.scope.file is file}
        if not sites:
            return
        module = support_name(self._program.units(file)[0].name or "main", "statements")
        for step, found in sites.items():
            write_site(rewrite, step, found, host_plan.boundaries[step], module, self.verify)
        operations = [x.operation for found in sites.values() for x in found if x.operation]
        text, self.kernel_sources[file] = operations_text(
            module, operations, self.settings, support
        )
        rewrite.put_first(text)
