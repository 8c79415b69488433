"""Which procedures may be given hooks."""

from collections.abc import Callable

from psyclone_opencl.host.needs import Obstacle
from psyclone_opencl.host.order import called_from
from psyclone_opencl.host.program import HostProgram
from psyclone_opencl.host.regions import enclosing_region
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.sources import SourceFile


class Editing:
    """Pure and unparsed procedures take none, nor do those that threads or kernels run."""

    def __init__(self, program: HostProgram, may_edit: Callable[[SourceFile], bool]) -> None:
        self.may_edit = may_edit
        steps = filter(enclosing_region, program.facts)
        threaded = [call.callee for step in steps for call in program.facts[step].calls]
        self._closed = called_from(program, [*threaded, *program.kernels])
        self._closed.update(unit for unit in program.units if unit.unparsed)

    def allows(self, unit: Scope) -> bool:
        is_pure = bool(unit.prefixes & {"pure", "elemental"}) and "impure" not in unit.prefixes
        return self.may_edit(unit.file) and not is_pure and unit not in self._closed

    def obstacle(self, unit: Scope) -> Obstacle:
        return Obstacle.NO_PLACE if self.may_edit(unit.file) else Obstacle.NOT_REWRITTEN
