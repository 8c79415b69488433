"""Translates a kernel's Fortran, as fparser2 trees, to typed code for one point."""

from psyclone_opencl.kernels.opened import opened_copy, opened_name
from psyclone_opencl.kernels.reader import KernelReader

__all__ = ["KernelReader", "opened_copy", "opened_name"]
