"""The source files of the libraries that come with this package."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from psyclone_opencl.source.sources import SourceFile, Sources

BUNDLED = ("dl_timer", "dl_esm_inf", "fortcl")  # In link order.
_HOME = Path(__file__).parent.parent / "runtime" / "bundled"
#: Kernels that programs take from dl_esm_inf's source tree. They are in no library.
BUNDLED_KERNELS = tuple(sorted((_HOME.parent / "kernels").glob("*.f90")))


@cache
def bundled_modules(name: str, switches: tuple[str, ...] = ()) -> Mapping[str, SourceFile]:
    """A bundled library's sources. Each file holds one module and is named after it."""
    sources = Sources(defines=switches)
    return {path.stem: sources.file(path) for path in sorted((_HOME / name).glob("*.[fF]90"))}
