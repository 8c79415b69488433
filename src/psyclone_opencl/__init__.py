"""Run GOcean programs on OpenCL devices.

`GOOpenCLTrans` and the module `script` are the public Python interface; the rest is private.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psyclone_opencl.transformations.opencl import GOOpenCLTrans

__all__ = ["GOOpenCLTrans"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import PSyclone, which takes a second, only for those who need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from psyclone_opencl.transformations.opencl import GOOpenCLTrans

    return GOOpenCLTrans
