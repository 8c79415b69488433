"""Collects the launches of a PSy module, and the kernels that they share."""

from dataclasses import dataclass, field

from psyclone_opencl.backend.opencl import kernel_text
from psyclone_opencl.backend.set_args import set_args_call, set_args_routine
from psyclone_opencl.backend.signature import Names, Signature
from psyclone_opencl.backend.text import logical, quoted
from psyclone_opencl.ir.plan import Launch, ModuleOptions

#: Stands for a kernel's name until it is known whether the kernel is a new one.
_UNNAMED = "\0"


def label_of(launch: Launch) -> str:
    """How messages and profiles name a launch."""
    return "+".join(call.name for call in launch.calls)


@dataclass
class Launches:
    settings: ModuleOptions
    #: Each kernel's C and its set_args routine.
    kernels: list[str] = field(default_factory=list)
    routines: list[list[str]] = field(default_factory=list)
    #: The statement that describes each launch to the support code.
    definitions: list[str] = field(default_factory=list)
    queues: int = 1
    _known: dict[tuple[str, ...], tuple[str, int]] = field(default_factory=dict)
    _names: Names = field(default_factory=Names)

    def add(self, launch: Launch, invoke: str) -> tuple[str, str]:
        """The Fortran variable of a new launch, and the statement that sets its arguments."""
        signature = Signature(launch, self.settings.wp)
        text = kernel_text(_UNNAMED, signature, self.settings)
        routine = set_args_routine(_UNNAMED, signature)
        if (text, *routine) not in self._known:
            name = self._names.new(f"{invoke}_launch" if launch.optimised else label_of(launch))
            self.kernels.append(text.replace(_UNNAMED, f"{name}_kernel"))
            self.routines.append([line.replace(_UNNAMED, f"{name}_set_args") for line in routine])
            self._known[(text, *routine)] = name, len(self.kernels)
        name, number = self._known[(text, *routine)]
        first, variable = launch.calls[0], f"ocl_launches({len(self.definitions) + 1})"
        self.queues = max(self.queues, first.queue)
        self.definitions.append(
            f"call ocl_define({variable}, source, '{name}_kernel', {number}, "
            f"{quoted(label_of(launch))}, queue={first.queue}, local_size={first.local_size}, "
            f"optimised={logical(launch.optimised)}, "
            f"specialised={logical(launch.specialised)}, compact={logical(launch.compact)})"
        )
        return variable, set_args_call(f"{name}_set_args", variable, signature)
