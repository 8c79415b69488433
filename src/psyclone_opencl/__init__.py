"""Run GOcean programs on OpenCL devices."""

__version__ = "0.1.0"
