"""Fortran's intrinsic procedures. Importing the modules of this package fills the table."""

from psyclone_opencl.kernels.intrinsics import (
    arrays,
    bits,
    characters,
    complex_functions,
    inquiry,
    numeric,
    reductions,
)
from psyclone_opencl.kernels.intrinsics.table import TABLE, call, is_known, require

__all__ = [
    "TABLE",
    "arrays",
    "bits",
    "call",
    "characters",
    "complex_functions",
    "inquiry",
    "is_known",
    "numeric",
    "reductions",
    "require",
]
