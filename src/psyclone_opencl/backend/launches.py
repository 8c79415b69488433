"""Names and numbers the launches of a PSy module. Equal launches share one OpenCL kernel."""

from dataclasses import dataclass, field

from psyclone_opencl.backend.fallbacks import fault_report
from psyclone_opencl.backend.parts import part_descriptions
from psyclone_opencl.backend.set_args import set_args_call, set_args_routine
from psyclone_opencl.backend.text import logical, quoted
from psyclone_opencl.ir.launch import Launch
from psyclone_opencl.ir.plan import CallGroup
from psyclone_opencl.text import NamePool


def label_of(group: CallGroup) -> str:
    """How messages and profiles name a launch."""
    return "+".join(call.name for call in group.calls)


@dataclass
class Launches:
    #: By the name of its OpenCL kernel, each distinct launch; and their set_args routines.
    kernels: dict[str, Launch] = field(default_factory=dict)
    routines: list[list[str]] = field(default_factory=list)
    #: The statement that describes each launch to the support code, and those for their parts.
    definitions: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    queues: int = 1
    _known: dict[Launch, tuple[str, int]] = field(default_factory=dict)
    _names: NamePool = field(default_factory=NamePool)

    def add(self, group: CallGroup, invoke: str) -> tuple[str, str]:
        """The Fortran variable of a new launch, and the statement that sets its arguments."""
        launch = group.launch
        known = self._known.get(launch)
        if known is None:
            name = self._names.new(f"{invoke}_launch" if group.optimised else label_of(group))
            self.kernels[f"{name}_kernel"] = launch
            self.routines.append(set_args_routine(f"{name}_set_args", launch))
            self.routines += [fault_report(f"{name}_fault", launch)] if launch.checks else []
            known = self._known[launch] = name, len(self.kernels)
        name, number = known
        first, variable = group.calls[0], f"ocl_launches({len(self.definitions) + 1})"
        self.queues = max(self.queues, first.queue)
        self.definitions.append(
            f"call ocl_define({variable}, source, '{name}_kernel', {number}, "
            f"{quoted(label_of(group))}, queue={first.queue}, local_size={first.local_size}, "
            f"optimised={logical(launch.distinct)}, "
            f"specialised={logical(launch.specialised)}, compact={logical(launch.space.listed)}"
            f"{', packed=.true.' * launch.packed}{_constants(launch)})"
        )
        self.parts += part_descriptions(variable, launch)
        return variable, set_args_call(f"{name}_set_args", variable, launch)

    def fault_test(self, launch: Launch, variable: str) -> str:
        """For a launch that has been added: see `fallbacks.trap_selection`."""
        if not launch.checks:
            return ""
        return f"if (ocl_found_fault({variable}{{}})) call {self._known[launch][0]}_fault()"


def _constants(launch: Launch) -> str:
    """Their number and size, which a device may limit."""
    size = sum(item.type.bytes * len(item.values) for item in launch.constants)
    return f", constants=[{len(launch.constants)}, {size}]" if launch.constants else ""
