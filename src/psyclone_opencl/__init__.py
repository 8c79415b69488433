"""Run GOcean programs on OpenCL devices.

`GOOpenCLTrans`, `GOOpenCLAlgTrans` and the module `script` are the public Python interface; the
rest is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psyclone_opencl.transformations.algorithm import GOOpenCLAlgTrans
    from psyclone_opencl.transformations.opencl import GOOpenCLTrans

__all__ = ["GOOpenCLAlgTrans", "GOOpenCLTrans"]
__version__ = "0.1.0"

_MODULE_OF = {
    "GOOpenCLAlgTrans": "transformations.algorithm",
    "GOOpenCLTrans": "transformations.opencl",
}


def __getattr__(name: str) -> object:
    """Import PSyclone, which takes a second, only for those who need it."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
