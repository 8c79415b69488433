"""Run GOcean programs on OpenCL devices.

    from psyclone_opencl import run
    print(run("model.f90", [64, 10]).stdout)

The names in `__all__` and the module `script` are the public Python interface; the rest is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psyclone_opencl.api.explaining import ExplainResult, explain
    from psyclone_opencl.api.generating import GenerateResult, generate
    from psyclone_opencl.api.profiling import ProfileResult, profile
    from psyclone_opencl.api.running import ProgramFailed, RunResult, run
    from psyclone_opencl.api.verifying import VerifyResult, verify
    from psyclone_opencl.errors import Error, FatalWarning, OptionError, Refusal
    from psyclone_opencl.files import MachineError
    from psyclone_opencl.transformations.algorithm import GOOpenCLAlgTrans
    from psyclone_opencl.transformations.opencl import GOOpenCLTrans

__all__ = [
    "Error",
    "ExplainResult",
    "FatalWarning",
    "GOOpenCLAlgTrans",
    "GOOpenCLTrans",
    "GenerateResult",
    "MachineError",
    "OptionError",
    "ProfileResult",
    "ProgramFailed",
    "Refusal",
    "RunResult",
    "VerifyResult",
    "explain",
    "generate",
    "profile",
    "run",
    "verify",
]
__version__ = "0.1.0"

_NAMES_IN = {
    "api.explaining": ("ExplainResult", "explain"),
    "api.generating": ("GenerateResult", "generate"),
    "api.profiling": ("ProfileResult", "profile"),
    "api.running": ("ProgramFailed", "RunResult", "run"),
    "api.verifying": ("VerifyResult", "verify"),
    "errors": ("Error", "FatalWarning", "OptionError", "Refusal"),
    "files": ("MachineError",),
    "transformations.algorithm": ("GOOpenCLAlgTrans",),
    "transformations.opencl": ("GOOpenCLTrans",),
}


def __getattr__(name: str) -> object:
    """Import PSyclone, which takes a second, only for those who need it."""
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
