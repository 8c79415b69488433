"""`python -m psyclone_opencl` is the psyclone-opencl command."""

from psyclone_opencl.cli import main

main(prog_name="psyclone-opencl")
