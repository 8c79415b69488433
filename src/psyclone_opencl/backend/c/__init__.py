"""Prints kernel code as OpenCL C."""

from psyclone_opencl.backend.c.definitions import definitions, uses_double
from psyclone_opencl.backend.c.printer import Printer

__all__ = ["Printer", "definitions", "uses_double"]
