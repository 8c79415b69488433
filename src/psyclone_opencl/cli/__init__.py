"""The psyclone-opencl command."""

from psyclone_opencl.cli.app import main

__all__ = ["main"]
