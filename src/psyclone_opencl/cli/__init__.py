"""Private: the psyclone-opencl command."""
